"""Scales columns to a range of 0 to 1. Safe from 1e-300 to 1e300."""

import numpy as np

from evofeatures._core.jit import kernel


@kernel
def to_unit_range(columns: np.ndarray, low: np.ndarray, high: np.ndarray, out: np.ndarray) -> None:
    for feature in range(len(columns)):
        # Halves cannot overflow when they are subtracted.
        start, width = low[feature] / 2, high[feature] / 2 - low[feature] / 2
        width = width if width > 0 else 1.0
        for row in range(columns.shape[1]):
            out[feature, row] = (columns[feature, row] / 2 - start) / width
