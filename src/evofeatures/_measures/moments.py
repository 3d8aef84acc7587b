"""Weighted means, standard deviations and z-scores, exact for constants and safe near 1e±300."""

import numpy as np


def moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation along axis 0."""
    _, mean, spread, unit = _centred(values, weights)
    return mean * unit, spread * unit


def standardised(
    values: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The z-scores along axis 0, then the `moments`. A constant's z-scores are 0."""
    weights = np.ones(len(values)) if weights is None else weights
    offsets, mean, spread, unit = _centred(values, weights)
    offsets /= np.where(spread > 0, spread, np.inf)
    return offsets, mean * unit, spread * unit


def _centred(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The deviations, mean and standard deviation, in a unit that avoids overflow; and the unit."""
    unit = np.ldexp(1.0, np.frexp(np.abs(values).max(axis=0))[1] - 1)
    offsets = values / unit
    origin = offsets[0].copy()
    offsets -= origin
    shares = weights / weights.sum()
    mean = np.einsum("i,i...->...", shares, offsets)
    offsets -= mean
    spread = np.sqrt(np.einsum("i,i...,i...->...", shares, offsets, offsets))
    return offsets, origin + mean, spread, unit
