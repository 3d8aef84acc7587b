"""Orders and samples rows so that the result does not depend on how the table was sorted."""

import numpy as np

from evofeatures._tables.frames import slices

_BLOCK_CELLS = 1 << 16
_ODD = np.uint64(0x9E3779B97F4A7C15)


def canonical_order(features: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sort the rows by a hash of their cells, which ignores the order of rows and columns."""
    outcomes = _mixed(_bits(weights) + np.uint64(1))
    for part in np.reshape(target, (len(features), -1)).T:
        outcomes = _mixed(outcomes + _bits(part))
    blocks = list(slices(len(features), max(_BLOCK_CELLS // features.shape[1], 1)))
    # A column is known by its cells and their targets, and not by its place.
    salts = np.zeros(features.shape[1], np.uint64)
    for rows in blocks:
        salts += outcomes[rows] @ _mixed(_bits(features[rows]))
    for rows in blocks:
        outcomes[rows] += _mixed(_bits(features[rows]) + salts).sum(axis=1)
    return outcomes.argsort()


def systematic_sample(
    sizes: np.ndarray, count: int, start: float = 0.5
) -> tuple[np.ndarray, np.ndarray]:
    """Systematic sampling of about `count` rows, with probabilities proportional to `sizes`.

    Returns their positions and inclusion probabilities. `start`, from 0 to 1, shifts the steps.
    """
    chances = np.minimum(sizes * (count / sizes.sum()), 1.0)
    rows = np.flatnonzero(np.diff(np.floor(chances.cumsum() + start), prepend=0) > 0)
    return rows, chances[rows]


def _bits(values: np.ndarray) -> np.ndarray:
    return np.add(values, 0.0, dtype=np.float64).view(np.uint64)


def _mixed(bits: np.ndarray) -> np.ndarray:
    bits = (bits ^ (bits >> np.uint64(32))) * _ODD
    return bits ^ (bits >> np.uint64(29))
