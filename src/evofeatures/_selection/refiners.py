"""Local search: small changes to a good subset, at random or guided by information measures."""

from collections.abc import Callable

import numpy as np

from evofeatures._measures import information
from evofeatures._selection.orders import improves
from evofeatures._selection.searches.base import Turn
from evofeatures._selection.statistics import Statistics

Change = Callable[[np.ndarray, float, Turn], None]
"""Changes masks in place, given the share of each to change."""


def climb(
    masks: np.ndarray, losses: np.ndarray, change: Change, share: float, tries: int, turn: Turn
) -> None:
    """Hill-climb each mask in place for `tries` steps. A tie goes to the smaller subset."""
    sizes = turn.space.sizes(masks)
    for _ in range(tries):
        tried = masks.copy()
        change(tried, share, turn)
        tried = turn.space.repair_at_random(tried, turn.rng, masks)
        changed = np.flatnonzero((tried != masks).any(axis=1))
        if not len(changed):
            continue
        tried = tried[changed]
        tried_losses, tried_sizes = turn.evaluate(tried), turn.space.sizes(tried)
        kept = improves(
            "error-then-size", tried_losses, tried_sizes, losses[changed], sizes[changed]
        )
        for values, new in ((masks, tried), (losses, tried_losses), (sizes, tried_sizes)):
            values[changed[kept]] = new[kept]


def flip_at_random(masks: np.ndarray, share: float, turn: Turn) -> None:
    for mask in masks:
        mask[turn.rng.choice(len(mask), max(round(share * len(mask)), 1), replace=False)] ^= True


def flip_by_uncertainty(masks: np.ndarray, share: float, turn: Turn) -> None:
    """Among random units, drop redundant members and add outsiders of above-average relevance."""
    stats, stream = turn.stats, turn.rng.integers(2**63, size=1, dtype=np.uint64)
    known = stats.discrete, stats.usefulness, stats.most_useful_first
    drawn = np.empty(masks.shape[1], np.int64)
    information.flip_by_uncertainty(*known, masks, share, stream, stats.table, drawn)


def redundant_by_information(
    units: np.ndarray, positions: np.ndarray, stats: Statistics
) -> np.ndarray:
    """The units whose redundancy exceeds their relevance, worst first.

    Both are mutual information. Their difference is divided by the unit's position in the particle.
    """
    shared = np.zeros(len(units))
    informative = np.flatnonzero(stats.discrete.levels[units] > 1)
    for rank, place in enumerate(informative):
        earlier = informative[:rank]
        with_earlier = stats.information_with(units[place], units[earlier])
        shared[place] += with_earlier.sum()
        shared[earlier] += with_earlier
    worth = stats.discrete.relevance[units] - shared / max(len(units) - 1, 1)
    worth /= positions[units]
    return units[np.argsort(worth, kind="stable")[: np.count_nonzero(worth < -1e-12)]]


def linear_ranking(count: int, pressure: float) -> np.ndarray:
    """Each rank's probability of selection, best first. The best has `pressure` times the mean."""
    chances = np.linspace(pressure, 2 - pressure, count)
    return chances / chances.sum()


def add_by_rank(mask: np.ndarray, pressure: float, turn: Turn) -> None:
    """Add one unit in place, drawn by the rank of its relevance."""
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
