"""The priors of curves, tables and pairs. A root R gives a prior the covariance R @ R.T."""

from typing import NamedTuple

import numpy as np

from evofeatures._additive.settings import KNOTS
from evofeatures._model.formula import Axis

_WAVES = np.arange(1, 7)
_PAIR_DIRECTIONS = 8
_PAIR_PRIORS = (("line", "stiff"), ("stiff", "line"), ("stiff", "stiff"), ("rough", "rough"))
_ROUGHNESS = (0.15, 0.6)  # Of a random walk, beside smooth waves of size 1.


class AxisPrior(NamedTuple):
    """Each is centred and of unit variance over the rows, and is zero on entries with no order."""

    ranks: np.ndarray  # A straight line over the ranks, as one column.
    smooth: np.ndarray  # A few waves over the ranks.
    rough: np.ndarray  # A random walk over the ranks.

    def bends(self) -> list[np.ndarray]:
        """The roots among which the evidence chooses a curve's."""
        return [*(np.hstack([self.smooth, share * self.rough]) for share in _ROUGHNESS), self.rough]


def ordered_prior(masses: np.ndarray, places: slice) -> AxisPrior:
    """`masses` has the rows on each entry, and `places` selects the entries that are in order."""
    own = masses[places]
    widths = np.clip(own / (own.sum() or 1.0), 0.1 / KNOTS, 3 / min(len(own), KNOTS))
    ranks = (widths.cumsum() - widths / 2) / widths.sum()
    waves = np.cos(np.pi * np.outer(ranks, _WAVES)) / _WAVES**1.5
    walk = np.tri(len(own), len(own) - 1, -1) * np.sqrt(np.diff(ranks))
    return AxisPrior(*(unit(root, masses, places) for root in (ranks[:, None], waves, walk)))


def unit(root: np.ndarray, masses: np.ndarray, places: slice) -> np.ndarray:
    """A root over some entries as one over all: centred, of unit variance, and elsewhere zero."""
    shares = masses[places] / (masses[places].sum() or 1.0)
    result = np.zeros((len(masses), root.shape[1]))
    result[places] = centred = root - shares @ root
    return result / (np.sqrt(np.sum(shares @ centred**2)) or 1.0)


def independent(masses: np.ndarray) -> np.ndarray:
    """Levels with no order. One that has no rows gets the mean effect."""
    return unit(np.eye(len(masses))[:, masses > 0], masses, slice(None)) * (masses > 0)[:, None]


def principal(root: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """The same prior in directions that are uncorrelated over the rows, the largest first."""
    return root @ np.linalg.svd(root * np.sqrt(masses)[:, None], full_matrices=False)[2].T


def pair_roots(
    axes: tuple[Axis, ...], masses: np.ndarray, has_main_effect: bool
) -> list[np.ndarray]:
    """Products of the two axes' priors, from a slope that varies to a rough surface.

    With `has_main_effect`, all levels of the second axis also share an effect of the first.
    """
    table = masses.reshape(axes[1].n_entries, axes[0].n_entries)
    first, second = map(_side_roots, axes, (table.sum(axis=0), table.sum(axis=1)))
    if has_main_effect:
        second = dict.fromkeys(second, np.insert(second["line"], 0, 1.0, axis=1))
    # A category has one prior for all kinds, so some of the products are the same.
    distinct = {(id(first[i]), id(second[j])): (first[i], second[j]) for i, j in _PAIR_PRIORS}
    return [np.kron(across, along) for along, across in distinct.values()]


def _side_roots(axis: Axis, masses: np.ndarray) -> dict[str, np.ndarray]:
    """The priors of one axis of a pair, by kind. A category has the same one for all."""
    if not axis.program:
        return dict.fromkeys(("line", "stiff", "rough"), independent(masses))
    places = slice(axis.first_group)
    prior = ordered_prior(masses, places)
    line = unit(np.array(axis.knots)[:, None], masses, places) if axis.is_curve else prior.ranks
    stiff = principal(np.hstack([prior.ranks, 0.3 * prior.rough]), masses)[:, :_PAIR_DIRECTIONS]
    rough = principal(prior.rough, masses)[:, :_PAIR_DIRECTIONS]
    return {"line": line, "stiff": stiff, "rough": rough}
