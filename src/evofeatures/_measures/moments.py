"""Weighted means and standard deviations."""

import numpy as np


def moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation along axis 0, exact for constants and safe near 1e±300."""
    unit = np.ldexp(1.0, np.frexp(np.abs(values).max(axis=0))[1] - 1)
    offsets = values / unit
    origin = offsets[0].copy()
    offsets -= origin
    shares = weights / weights.sum()
    mean = np.einsum("i,i...->...", shares, offsets)
    offsets -= mean
    spread = np.sqrt(np.einsum("i,i...,i...->...", shares, offsets, offsets))
    return (origin + mean) * unit, spread * unit
