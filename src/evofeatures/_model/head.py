"""The linear head of a finished model: the search's ridge fit, repeated in float64."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evofeatures._measures.moments import moments
from evofeatures._measures.ridge import MIN_SLACK, NOISE_FLOOR


class Head(NamedTuple):
    """A fitted ridge regression of the target on a formula's terms."""

    intercept: float
    slopes: np.ndarray
    spreads: np.ndarray  # Each feature's standard deviation; 0 if it counts as constant.
    error: float  # The weighted mean of the squared leave-one-out errors.


def means_and_spreads(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each row of `values`. Mere rounding noise gives 0."""
    means, spreads = moments(values.T, weights)
    return means, np.where(spreads > NOISE_FLOOR * np.maximum(np.abs(means), 1), spreads, 0.0)


def fit_head(
    values: np.ndarray, target: np.ndarray, weights: np.ndarray, penalties: Sequence[float]
) -> Head:
    """Ridge on the standardised rows of `values`, with the penalty of least leave-one-out error."""
    means, spreads = means_and_spreads(values, weights)
    scales = np.divide(1.0, spreads, out=np.zeros_like(spreads), where=spreads > 0)
    target_mean, roots = np.average(target, weights=weights), np.sqrt(weights)
    design = (values - means[:, None]) * scales[:, None] * roots
    centred = (target - target_mean) * roots
    eigenvalues, rotation = np.linalg.eigh(design @ design.T)
    rotated = rotation.T @ design
    inverses = 1.0 / (np.maximum(eigenvalues, 0) + np.array(penalties)[:, None])
    solutions = inverses * (rotated @ centred)
    slack = 1.0 - weights / weights.sum() - inverses @ rotated**2
    errors = (((centred - solutions @ rotated) / np.maximum(slack, MIN_SLACK)) ** 2).mean(axis=1)
    slopes = rotation @ solutions[errors.argmin()] * scales
    return Head(float(target_mean - slopes @ means), slopes, spreads, float(errors.min()))
