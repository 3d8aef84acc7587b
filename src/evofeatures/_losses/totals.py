"""Calibration in the large: the intercepts at which predictions add up to the observed total."""

import numpy as np
from scipy import optimize

from evofeatures._losses.additive import SquaredError
from evofeatures._losses.base import Loss
from evofeatures._losses.classes import LogLoss
from evofeatures._losses.multiplicative import Tweedie

# The losses that predict a mean or a probability, and so have a total to meet.
MEAN_LOSSES = ("squared_error", "poisson", "gamma", "tweedie", "log_loss")
_MOST_SWEEPS, _TOLERANCE = 100, 1e-6


def balancing_shifts(
    loss: Loss, masses: np.ndarray, scores: np.ndarray, bounds: tuple[float, float]
) -> np.ndarray:
    """What to add to each column of `scores`, which will then be clipped to `bounds`.

    `masses` has each row's weight times its exposure. A loss that predicts no mean, such as a
    quantile's, gets its own best shift.
    """
    if isinstance(loss, LogLoss):
        return _class_shifts(loss, scores)
    shares, own = masses / masses.max(), scores[:, 0]
    shares /= shares.sum()
    if isinstance(loss, Tweedie):
        top = own.max()
        return np.log([shares @ loss.target / (shares @ np.exp(own - top))]) - top
    if not isinstance(loss, SquaredError):
        return np.array([loss.best_shift(own)])
    mean, shift = shares @ loss.target, shares @ (loss.target - own)
    low, high = bounds
    if low < mean < high and not low <= own.min() + shift <= own.max() + shift <= high:
        ends = mean - own.max() - 1, mean - own.min() + 1
        shift = optimize.brentq(lambda x: shares @ np.clip(own + x, low, high) - mean, *ends)
    return np.array([shift])


def _class_shifts(loss: LogLoss, scores: np.ndarray) -> np.ndarray:
    shifts = np.zeros(loss.n_outputs)
    for _ in range(_MOST_SWEEPS if loss.n_outputs > 1 else 1):
        before = shifts.copy()
        for output in range(loss.n_outputs):
            moved = scores + shifts
            shifts[output] += loss.exact_given(moved, output).best_shift(moved[:, output])
        if np.abs(shifts - before).max() < _TOLERANCE:
            break
    return shifts
