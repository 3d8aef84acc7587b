"""Target encoding: turns a category of many levels into each level's shrunken mean target."""

from typing import NamedTuple

import numpy as np

from evofeatures._linear.folds import assign_folds

_N_BLOCKS = 30
_LEAST_PRIOR_ROWS, _MOST_PRIOR_ROWS = 0.5, 100.0


class LevelEffects(NamedTuple):
    """The shrunken mean target of each level. A level that is not listed has the effect 0."""

    codes: np.ndarray
    effects: np.ndarray


def encode_levels(
    codes: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None,
    rng: np.random.Generator,
) -> tuple[np.ndarray, LevelEffects]:
    """A number for each training row, and the effects for new rows. `target` has a mean of 0.

    The rows are put in random blocks, and a row's number comes from earlier blocks alone. It then
    owes nothing to the row's own target, and can be tested as any other column is.
    """
    levels, level_of = np.unique(codes, return_inverse=True)
    prior_rows = _prior_rows(level_of, target, weights)
    blocks = assign_folds(np.zeros(len(codes)), _N_BLOCKS, rng, groups)
    sums, counts, numbers = np.zeros(len(levels)), np.zeros(len(levels)), np.zeros(len(codes))
    for block in range(_N_BLOCKS):
        rows = np.flatnonzero(blocks == block)
        numbers[rows] = (sums / (counts + prior_rows))[level_of[rows]]
        sums += np.bincount(level_of[rows], weights[rows] * target[rows], len(levels))
        counts += np.bincount(level_of[rows], weights[rows], len(levels))
    return numbers, LevelEffects(levels, sums / (counts + prior_rows))


def _prior_rows(level_of: np.ndarray, target: np.ndarray, weights: np.ndarray) -> float:
    """The variance within levels over that between them, by one-way analysis of variance."""
    counts = np.bincount(level_of, weights)
    explained = float((np.bincount(level_of, weights * target) ** 2 / (counts + 1e-300)).sum())
    within = (weights @ target**2 - explained) / max(len(target) - len(counts), 1)
    between = (explained - within * (len(counts) - 1)) / counts.sum()
    ratio = within / between if between > 0 else np.inf
    return float(np.clip(ratio, _LEAST_PRIOR_ROWS, _MOST_PRIOR_ROWS))
