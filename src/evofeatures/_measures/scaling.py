"""Scales columns to a range of 0 to 1, or to unit deviation. Safe from 1e-300 to 1e300."""

import numpy as np

from evofeatures._core.jit import kernel, summing_kernel


@kernel
def to_unit_range(columns: np.ndarray, low: np.ndarray, high: np.ndarray, out: np.ndarray) -> None:
    for feature in range(len(columns)):
        # Halves cannot overflow when they are subtracted.
        start, width = low[feature] / 2, high[feature] / 2 - low[feature] / 2
        width = width if width > 0 else 1.0
        for row in range(columns.shape[1]):
            out[feature, row] = (columns[feature, row] / 2 - start) / width


@summing_kernel
def standardise(columns: np.ndarray) -> None:
    """In place, for columns that run from 0 to 1. A column of zeros stays so."""
    n_rows = columns.shape[1]
    for feature in range(len(columns)):
        mean = squares = 0.0
        for row in range(n_rows):
            mean += columns[feature, row]
        mean /= n_rows
        for row in range(n_rows):
            squares += (columns[feature, row] - mean) ** 2
        deviation = np.sqrt(squares / n_rows) if squares > 0 else 1.0
        for row in range(n_rows):
            columns[feature, row] = (columns[feature, row] - mean) / deviation
