"""Stability selection: a sparse linear fit to each of many halves of the rows."""

from typing import NamedTuple

import numpy as np

from evofeatures._selection.panel.adjusted import Adjusted

_MOST_FEATURES, _MOST_ROWS = 1000, 3000
_MOST_HALVES, _FEWEST_HALVES, _ROWS_IN_ALL = 200, 10, 40_000
_STEPS, _RATE = 50, 0.15


class Resampled(NamedTuple):
    strengths: np.ndarray  # For each feature, the size of its mean slope, over the largest.
    features: np.ndarray  # Those that took part.
    places: np.ndarray  # (halves, `features`): the place by slope, from 0; infinity if unused.

    def frequencies(self, size: float) -> np.ndarray:
        """For each feature, the share of halves that put it among their first `size`."""
        shares = np.zeros(len(self.strengths))
        shares[self.features] = (self.places < size).mean(axis=0)
        return shares


def resample(adjusted: Adjusted, rng: np.random.Generator) -> Resampled:
    """Fit on random halves of the rows, which come in complementary pairs and keep groups whole."""
    design = adjusted.design
    ranked = np.argsort(-np.square(adjusted.products).sum(axis=1), kind="stable")
    features = ranked[adjusted.is_candidate[ranked]][:_MOST_FEATURES]
    strengths = np.zeros(len(ranked))
    if len(features) == 0:
        return Resampled(strengths, features, np.empty((1, 0)))
    rows = np.sort(rng.permutation(design.n_rows)[:_MOST_ROWS])
    n_halves = np.clip(
        _ROWS_IN_ALL // len(rows) // len(adjusted.targets), _FEWEST_HALVES, _MOST_HALVES
    )
    folds = np.array([design.assign_folds(2, rng)[rows] for _ in range(n_halves // 2)])
    slopes = boosted_slopes(
        adjusted.columns[features][:, rows],
        adjusted.targets[:, rows],
        adjusted.roots[rows],
        np.vstack([folds, 1 - folds]),
        _STEPS + 5 * (len(adjusted.targets) - 1),
    )
    strengths[features] = np.linalg.norm(slopes.mean(axis=0), axis=0)
    sizes = np.linalg.norm(slopes, axis=1)
    places = np.where(sizes > 0, np.argsort(-sizes, axis=1, kind="stable").argsort(axis=1), np.inf)
    return Resampled(strengths / (strengths.max() or 1.0), features, places)


def boosted_slopes(
    columns: np.ndarray, targets: np.ndarray, roots: np.ndarray, masks: np.ndarray, n_steps: int
) -> np.ndarray:
    """(masks, outputs, features) slopes of forward stagewise regression on each mask's rows.

    Its small steps follow nearly the lasso's path, and all masks take theirs in one product.
    """
    columns, targets, roots, masks = (
        np.asarray(part, np.float32) for part in (columns, targets, roots, masks)
    )
    constants = masks * roots / np.sqrt(masks @ np.square(roots) + 1e-30)[:, None]
    means = constants @ columns.T
    lengths = masks @ np.square(columns).T - np.square(means)
    # A column that is nearly constant on these rows would otherwise get a huge slope.
    lengths = np.maximum(lengths, 0.1 * np.square(columns).sum(axis=1) + 1e-12)
    products = np.stack(
        [(masks * t) @ columns.T - (constants @ t)[:, None] * means for t in targets], axis=1
    )
    slopes, each = np.zeros_like(products), np.arange(len(masks))
    for _ in range(n_steps):
        best = (np.einsum("mop,mop->mp", products, products) / lengths).argmax(axis=1)
        steps = _RATE * products[each, :, best] / lengths[each, best, None]
        slopes[each, :, best] += steps
        overlaps = (masks * columns[best]) @ columns.T - means[each, best, None] * means
        products -= steps[:, :, None] * overlaps[:, None]
    return slopes
