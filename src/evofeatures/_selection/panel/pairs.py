"""Screens pairs of columns for an interaction with no main effects, as in XOR or epistasis."""

import math

import numpy as np

from evofeatures._selection.dataset import scaled

_MOST_FEATURES, _OPERATIONS = 2000, 2e10


def most_paired(targets: np.ndarray) -> int:
    """How many features a scan can afford."""
    return min(math.isqrt(int(_OPERATIONS / (4 * targets.size))), _MOST_FEATURES)


def pair_evidence(columns: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each pair, a chi-squared statistic with four degrees of freedom for each target."""
    shapes, targets = tertile_contrasts(columns), targets.astype(np.float32)
    evidence = np.zeros((len(columns), len(columns)), np.float32)
    for target in targets / np.maximum(np.linalg.norm(targets, axis=1, keepdims=True), 1e-9):
        for left in shapes:
            for right in shapes:
                evidence += np.square((left * target) @ right.T)
    np.fill_diagonal(evidence, 0)
    return evidence


def tertile_contrasts(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The linear and the quadratic contrast of each column, once it is cut at its tertiles."""
    low, high = np.quantile(columns, [1 / 3, 2 / 3], axis=1, keepdims=True, method="nearest")
    # Counting both comparisons keeps the levels of a discrete column apart.
    levels = (columns > low) * 1.0 + (columns >= high)
    levels = np.where(low == high, np.sign(columns / 2 - low / 2), levels)
    slopes = scaled(levels, "standard")
    return slopes.astype(np.float32), quadratic_contrasts(slopes).astype(np.float32)


def quadratic_contrasts(slopes: np.ndarray) -> np.ndarray:
    """The part of each standardised row's square that is orthogonal to it; zero for two values."""
    squares = slopes**2 - (slopes**2).mean(axis=1, keepdims=True)
    rest = squares - slopes * (squares * slopes).mean(axis=1, keepdims=True)
    spread = rest.std(axis=1, keepdims=True)
    return np.where(spread > 1e-6, rest / np.maximum(spread, 1e-6), 0)
