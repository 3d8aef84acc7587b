"""Screens features cheaply, by how much of a residual a step function of each would explain."""

import numpy as np

_BINS = (32, 16, 8, 4)  # Each is half the last.
_BIN_PENALTY = 2.0  # In chi-square, as in Akaike's criterion.
_BLOCK_CELLS = 1 << 18


def step_gains(values: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """For each row of `values`, the penalised chi-square of the residuals' means in its bins.

    Bins hold equal numbers of rows, and the best count of bins is taken. `residuals` has a row for
    each output. A bin's variance is half its own and half that of all rows, so that neither a few
    wild rows nor a noisy region passes for a gain. Ties may fall in several bins, so the order of
    the rows must say nothing about them.
    """
    n_rows = values.shape[1]
    starts = np.arange(_BINS[0]) * n_rows // _BINS[0]
    centred = residuals - residuals.mean(axis=1, keepdims=True)
    variances = (centred**2 + (centred**2).mean(axis=1, keepdims=True)) / 2 + 1e-300
    gains, block = np.empty(len(values)), max(_BLOCK_CELLS // n_rows, 1)
    for start in range(0, len(values), block):
        order = values[start : start + block].argsort(axis=1)
        sums, masses = (
            np.array([np.add.reduceat(row.take(order), starts, axis=1) for row in own])
            for own in (centred, variances)
        )
        by_count = []
        for count in _BINS:
            by_count.append((sums**2 / masses - _BIN_PENALTY * (1 - 1 / count)).sum(axis=(0, 2)))
            sums, masses = (own[:, :, ::2] + own[:, :, 1::2] for own in (sums, masses))
        gains[start : start + block] = np.max(by_count, axis=0)
    return gains


def without_steps(values: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """What is left of the residuals once their mean in each bin of `values` is taken out."""
    bins = values.argsort(kind="stable").argsort() * _BINS[1] // len(values)
    counts = np.maximum(np.bincount(bins), 1)
    return np.array([own - (np.bincount(bins, own) / counts)[bins] for own in residuals])
