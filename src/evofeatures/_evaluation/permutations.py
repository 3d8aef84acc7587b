"""Reorders the target for a permutation test, keeping the dependence between its rows.

A plain shuffle would make the rows independent. The true target, whose rows are not, would then
score unlike the shuffled ones even where the features say nothing about it.
"""

import numpy as np


def permute_within_and_between(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Swap groups of equal size, and shuffle the rows within each.

    Like the other functions here, it returns for each row the row whose target it gets.
    """
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    places = rng.permutation(len(sizes))
    order = np.empty(len(groups), np.int64)
    order[np.lexsort((members, sizes[members]))] = np.lexsort(
        (rng.random(len(groups)), places[members], sizes[members])
    )
    return order


def permute_groups(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Permute whole groups, for a target that has one value in each. Any two groups can swap."""
    _, first_rows, members = np.unique(groups, return_index=True, return_inverse=True)
    return rng.permutation(first_rows)[members]


def shift_in_time(
    time: np.ndarray, series: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Shift a drifting target along time, by the same random share of each series' length.

    A series is continued by its mirror image. Joining its end to its start would add a jump that
    the true target lacks.
    """
    series = np.zeros(len(time), np.int64) if series is None else series
    rows = np.lexsort((time, series))
    _, starts, lengths = np.unique(series[rows], return_index=True, return_counts=True)
    start, length = starts.repeat(lengths), lengths.repeat(lengths)
    shift = (rng.random() * 2 * length).astype(np.int64)
    place = (np.arange(len(rows)) - start + shift) % (2 * length)
    order = np.empty(len(rows), np.int64)
    order[rows] = rows[start + np.minimum(place, 2 * length - 1 - place)]
    return order
