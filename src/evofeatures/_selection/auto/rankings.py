"""Rankings that see what single columns hide: complements, interactions and local structure.

Each lists up to `length` units.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from evofeatures._core.threads import Threads
from evofeatures._measures.moments import standardised
from evofeatures._search.loop import Budget
from evofeatures._selection.dataset import SelectionData, scaled
from evofeatures._selection.panel import pairs
from evofeatures._selection.statistics import relief_weights

_RELIEF_QUERIES, _RELIEF_NEIGHBOURS = 400, 10
_TREES = 60
_PAIRED_TARGETS = 3
_MOST_FITTED_CLASSES = 50
SIGNIFICANCE = 0.05


class Ranking(NamedTuple):
    units: np.ndarray  # Best first.
    significant: np.ndarray = np.empty(0, np.int64)  # Those that pass the ranking's own test.


def by_least_squares(data: SelectionData, length: int) -> Ranking:
    """Forward selection for a linear model: each unit best explains what the others left."""
    columns = scaled(data.columns, "standard") / math.sqrt(data.n_rows)
    targets = _targets(data, _MOST_FITTED_CLASSES)
    # What is left of each column, and of its product with the targets, outside the basis so far.
    remaining, products = np.square(columns).sum(axis=1), columns @ targets.T
    basis, explained = np.empty((0, data.n_rows)), []
    order: list[int] = []
    fixed = np.flatnonzero(data.unit_of == data.n_units).tolist()
    while len(order) < min(length + len(fixed), data.n_rows // 2):
        usable = remaining > 1e-8
        gains = np.where(usable, np.square(products).sum(axis=1) / np.maximum(remaining, 1e-8), -1)
        best = next((feature for feature in fixed if usable[feature]), int(gains.argmax()))
        if not usable[best]:
            break
        direction = columns[best] - (basis @ columns[best]) @ basis
        norm = np.linalg.norm(direction)
        overlaps = columns @ (direction / norm)
        products -= np.outer(overlaps, products[best] / norm)
        remaining -= overlaps**2
        basis = np.vstack([basis, direction / norm])
        order.append(best)
        explained.append(gains[best])
    residuals = np.maximum(np.square(targets).sum() - np.cumsum(explained), 1e-12 * data.n_rows)
    free_rows, n_targets = data.n_rows - 2 - np.arange(len(order)), max(data.n_outputs - 1, 1)
    p_values = stats.f.sf(explained / residuals * free_rows, n_targets, n_targets * free_rows)
    features = np.array(order, np.int64)
    return _ranking(data, features, length, p_values < SIGNIFICANCE / len(columns))


def by_relief(
    data: SelectionData, length: int, rng: np.random.Generator, threads: Threads, budget: Budget
) -> Ranking:
    """ReliefF, repeated on its best quarter: neighbours get truer as the noise is removed."""
    units = np.arange(data.n_units)
    dropped: list[np.ndarray] = []
    while True:
        queries = rng.permutation(data.n_rows)[:_RELIEF_QUERIES]
        weights = relief_weights(data, _RELIEF_NEIGHBOURS, queries, threads, budget)
        order = np.argsort(-weights, kind="stable")
        if len(units) <= 30:
            return Ranking(np.concatenate([units[order], *reversed(dropped)])[:length])
        kept = order[: max(len(units) // 4, 20)]
        dropped.append(units[order[len(kept) :]])
        units, data = units[kept], data.with_units(kept)


def by_trees(data: SelectionData, length: int, seed: int) -> Ranking:
    """Importance in extremely randomised trees."""
    kind = ExtraTreesRegressor if data.classes is None else ExtraTreesClassifier
    tried = min(2 * math.isqrt(len(data.columns)), len(data.columns))
    forest = kind(_TREES, max_features=tried, min_samples_leaf=2, random_state=seed)
    target = standardised(data.target)[0] if data.classes is None else data.target
    forest.fit(scaled(data.columns, "minmax").T, target)
    return _ranking(data, np.argsort(-forest.feature_importances_, kind="stable"), length)


def by_pairs(data: SelectionData, length: int, strengths: np.ndarray) -> Ranking:
    """Pairs whose product with the target is far from zero, as in XOR or epistasis.

    Where there are too many pairs, only the columns with the highest `strengths` take part.
    """
    targets = _targets(data, _PAIRED_TARGETS if data.n_outputs > 2 else 1).astype(np.float32)
    count = pairs.most_paired(targets)
    features = np.argsort(-np.append(strengths, np.inf)[data.unit_of], kind="stable")[:count]
    evidence = pairs.pair_evidence(data.columns[features], targets)
    best = np.argsort(-evidence.max(axis=1), kind="stable")
    with_partners = np.column_stack([best, evidence[best].argmax(axis=1)]).ravel()
    p_values = stats.chi2.sf(evidence.max(axis=1)[best].repeat(2), 4 * len(targets))
    return _ranking(data, features[with_partners], length, p_values < SIGNIFICANCE / evidence.size)


def _targets(data: SelectionData, most_classes: int) -> np.ndarray:
    """Centred rows: the target, or membership of each of the commonest classes."""
    if data.classes is None:
        return standardised(data.target)[0][None]
    commonest = np.argsort(-np.bincount(data.target), kind="stable")[:most_classes]
    members = data.target == commonest[:, None]
    return members - members.mean(axis=1, keepdims=True)


def _ranking(
    data: SelectionData, features: np.ndarray, length: int, significant: Any = False
) -> Ranking:
    """From features in order, and a flag for each, to searched units without repeats."""
    units = data.unit_of[features]
    firsts = np.sort(np.unique(units, return_index=True)[1])
    firsts = firsts[units[firsts] < data.n_units][:length]
    return Ranking(units[firsts], units[firsts][np.broadcast_to(significant, units.shape)[firsts]])
