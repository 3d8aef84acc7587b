"""The default's linear head: ridge on coded labels, its choice of features, and its calibration."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax

from evofeatures._measures.moments import standardised

_PENALTY_OF_ONE_IMAGE = 1.4  # For features of unit variance. It falls with the root of the count.
_LEAST_SPREAD = 1e-9
_LEAST_GAIN = 1e-12
_LEAST_FACTOR = 0.02  # Above zero, so that the scores still rank the images.
_MOST_CALIBRATION_ROWS = 20_000


class Targets(NamedTuple):
    """The images' classes and weights."""

    labels: np.ndarray
    weights: np.ndarray  # They sum to 1.
    n_classes: int

    @property
    def penalty(self) -> float:
        return _PENALTY_OF_ONE_IMAGE / np.sqrt(len(self.labels))

    @property
    def shares(self) -> np.ndarray:
        return np.bincount(self.labels, self.weights, self.n_classes)

    def coded(self) -> np.ndarray:
        """A centred column for each class, each row scaled by the root of its weight."""
        is_own = self.labels[:, None] == np.arange(self.n_classes)
        return (is_own - self.shares) * np.sqrt(self.weights)[:, None]


def unit_rows(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Standardise weighted features to length 1. Returns them, their means and their factors."""
    scores, means, spreads = standardised(values.T, weights)
    varies = spreads > _LEAST_SPREAD
    rows = scores.T * np.sqrt(weights) * varies[:, None]
    return rows, means, varies / np.maximum(spreads, _LEAST_SPREAD)


def exchange(
    values: np.ndarray, targets: Targets, n_members: int, joining: int, room: int
) -> tuple[np.ndarray, float]:
    """Forward selection of up to `joining` features, then backward elimination down to `room`.

    Each row of `values` is a feature, and the first `n_members` are in from the start.

    Returns the rows kept, and the share of the variance that they explain after the penalty.
    """
    features, coded = unit_rows(values, targets.weights)[0], targets.coded()
    moments, penalty = features @ coded, targets.penalty
    # A Cholesky factor of the penalised Gram matrix, one column for each row taken. `left` and
    # `unexplained` are then what is left of each row's variance and of its moments.
    factor = np.zeros((n_members + joining, len(values)))
    left = np.einsum("ij,ij->i", features, features) + penalty
    unexplained, products = moments.copy(), features[:n_members] @ features.T
    kept: list[int] = []
    for step in range(min(len(factor), len(values))):
        if step < n_members:
            taken, overlap = step, products[step]
        else:
            gains = np.einsum("ij,ij->i", unexplained, unexplained) / left
            gains[kept] = -1.0
            if gains[taken := int(gains.argmax())] < _LEAST_GAIN and kept:
                break
            overlap = features @ features[taken]
        pivot = np.sqrt(left[taken])
        factor[step] = (overlap - factor[:step, taken] @ factor[:step]) / pivot
        unexplained -= np.outer(factor[step], unexplained[taken] / pivot)
        left = np.maximum(left - factor[step] ** 2, penalty)
        kept.append(taken)
    rows = np.array(kept)
    inverse = np.linalg.inv(features[rows] @ features[rows].T + penalty * np.eye(len(rows)))
    while len(rows) > room:
        losses = ((inverse @ moments[rows]) ** 2).sum(axis=1) / np.diag(inverse)
        worst = losses.argmin()
        stays = np.arange(len(rows)) != worst
        inverse = inverse - np.outer(inverse[worst], inverse[worst] / inverse[worst, worst])
        rows, inverse = rows[stays], inverse[np.ix_(stays, stays)]
    explained = np.sum(moments[rows] * (inverse @ moments[rows]))
    return rows, float(explained / max(np.sum(coded**2), _LEAST_GAIN))


def calibrated_head(values: np.ndarray, targets: Targets) -> tuple[np.ndarray, ...]:
    """Weights and intercepts that give log odds, and the features from most to least important.

    Of two classes there is one row, for the second.
    """
    features, means, factors = unit_rows(values, targets.weights)
    coded = targets.coded()
    inverse = np.linalg.inv(features @ features.T + targets.penalty * np.eye(len(features)))
    slopes = inverse @ (features @ coded)
    leverage = np.einsum("ij,ij->j", features, inverse @ features) + targets.weights
    errors = (coded - features.T @ slopes) / np.maximum(1 - leverage, _LEAST_SPREAD)[:, None]
    leave_one_out = (coded - errors) / np.sqrt(targets.weights)[:, None]
    slope, offsets = _calibration(leave_one_out, targets)
    weights = slope * slopes.T * factors
    intercepts = offsets - weights @ means
    if targets.n_classes == 2:
        weights, intercepts = np.diff(weights, axis=0), np.diff(intercepts)
    return weights, intercepts, np.argsort(-(slopes**2).sum(axis=1), kind="stable")


def shrinkage(scores: np.ndarray, held_out: Targets, prior: np.ndarray) -> float:
    """The factor that shrinks `scores` towards the `prior` with the least held-out log loss."""
    if scores.shape[1] == 1:
        scores, prior = np.pad(scores, ((0, 0), (1, 0))), np.append(0.0, prior)
    rows = np.arange(len(scores))

    def loss(factor: float) -> float:
        logs = log_softmax(prior + factor * (scores - prior), axis=1)
        return -float(held_out.weights @ logs[rows, held_out.labels])

    return float(minimize_scalar(loss, bounds=(_LEAST_FACTOR, 1), method="bounded").x)


def _calibration(scores: np.ndarray, targets: Targets) -> tuple[float, np.ndarray]:
    """Platt scaling: a factor, and an offset per class, that turn `scores` into log odds."""
    some = slice(None, None, len(scores) // _MOST_CALIBRATION_ROWS + 1)
    labels, n_classes = targets.labels[some], targets.n_classes
    scores, weights = scores[some], targets.weights[some, None] / targets.weights[some].sum()
    # Label smoothing worth one image keeps separable classes from infinite odds.
    smoothing, prior = 1 / (len(labels) + 1), np.log(targets.shares)
    smoothed_labels = (1 - smoothing) * (
        labels[:, None] == np.arange(n_classes)
    ) + smoothing * targets.shares

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        shifts = point[1:]
        logs = log_softmax(point[0] * scores + prior + shifts, axis=1)
        excess = weights * (np.exp(logs) - smoothed_labels)
        value = smoothing * shifts @ shifts / 2 - np.sum(weights * smoothed_labels * logs)
        return value, np.append(np.sum(excess * scores), excess.sum(axis=0) + smoothing * shifts)

    # The factor stays above zero, so that the head never says the opposite of the ridge.
    bounds = [(1.0, None)] + [(None, None)] * n_classes
    start = np.append(n_classes, np.zeros(n_classes))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(best[0]), prior + best[1:]
