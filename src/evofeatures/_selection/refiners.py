"""Refiners make small, informed changes to one good subset."""

from collections.abc import Callable

import numpy as np

from evofeatures._selection.evaluator import Subset
from evofeatures._selection.orders import improves
from evofeatures._selection.searches.base import Turn
from evofeatures._selection.statistics import Statistics

Change = Callable[[np.ndarray, float, Turn], np.ndarray]
"""Takes a mask and the share of it to change; returns a changed copy."""


def climb(subset: Subset, change: Change, share: float, tries: int, turn: Turn) -> Subset:
    """Keep each change that is better, or equal and smaller."""
    for _ in range(tries):
        mask = change(subset.mask, share, turn)
        tried = turn.scored(turn.space.repair_at_random(mask[None], turn.rng, subset.mask)[0])
        if improves("error-then-size", tried.loss, tried.size, subset.loss, subset.size):
            subset = tried
    return subset


def flip_at_random(mask: np.ndarray, share: float, turn: Turn) -> np.ndarray:
    changed = mask.copy()
    changed[turn.rng.choice(len(mask), max(round(share * len(mask)), 1), replace=False)] ^= True
    return changed


def flip_by_uncertainty(mask: np.ndarray, share: float, turn: Turn) -> np.ndarray:
    """Among random candidates, drop redundant members and add outsiders of above-average use."""
    rng, usefulness = turn.rng, turn.stats.usefulness
    inside, outside = np.flatnonzero(mask), np.flatnonzero(~mask)
    count = max(round(share * len(inside)), 2)
    n_inside = min(rng.integers(1, count + 1), len(inside))
    members = rng.choice(inside, n_inside, replace=False)
    outsiders = rng.choice(outside, min(count - n_inside, len(outside)), replace=False)
    changed = mask.copy()
    changed[turn.stats.redundant_among(members)] = False
    changed[outsiders[usefulness[outsiders] > usefulness[members].sum() / max(n_inside, 1)]] = True
    return changed


def weakest_by_information(
    units: np.ndarray, positions: np.ndarray, stats: Statistics, divisions: int
) -> int | None:
    """The unit whose redundancy most outweighs its relevance, allowing for its position."""
    if len(units) < 2:
        return None
    shared = np.zeros(len(units))
    informative = np.flatnonzero(stats.discrete.levels[units] > 1)
    for rank, place in enumerate(informative):
        earlier = informative[:rank]
        information = stats.information_with(units[place], units[earlier])
        shared[place] += information.sum()
        shared[earlier] += information
    worth = stats.discrete.relevance[units] - shared / (len(units) - 1) ** divisions
    worth /= positions[units]
    return int(units[worth.argmin()]) if worth.min() < -1e-12 else None


def linear_ranking(count: int, pressure: float) -> np.ndarray:
    """The chance of each place, best first. The best has `pressure` times the mean."""
    chances = np.linspace(pressure, 2 - pressure, count)
    return chances / chances.sum()


def add_by_rank(mask: np.ndarray, pressure: float, turn: Turn) -> None:
    if not mask.all():
        mask[_draw_by_usefulness(np.flatnonzero(~mask), pressure, turn)] = True


def delete_blanketed(mask: np.ndarray, pressure: float, turn: Turn) -> None:
    """Draw a member and drop all for which it is an approximate Markov blanket, or else itself."""
    members, usefulness = np.flatnonzero(mask), turn.stats.usefulness
    if len(members) < 2:
        return
    strong = _draw_by_usefulness(members, pressure, turn)
    weaker = members[(members != strong) & (usefulness[members] <= usefulness[strong])]
    covered = weaker[turn.stats.uncertainty_with(strong, weaker) >= usefulness[weaker]]
    mask[covered if len(covered) else strong] = False


def _draw_by_usefulness(units: np.ndarray, pressure: float, turn: Turn) -> int:
    ranked = units[np.argsort(-turn.stats.usefulness[units], kind="stable")]
    return int(turn.rng.choice(ranked, p=linear_ranking(len(ranked), pressure)))
