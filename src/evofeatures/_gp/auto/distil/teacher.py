"""A blend of smooth, stable learners, for a formula to learn from.

Choosing terms on a small noisy table is a gamble that these learners do not take. Each scores every
row without having seen it. They are blended under the loss by those scores, so the blend is
calibrated and its deviance is an estimate for new rows.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from evofeatures._gp.auto.problem import explained_shares, null_responses
from evofeatures._losses.base import Loss
from evofeatures._measures.moments import moments
from evofeatures._search.loop import Budget

Predictor = Callable[[np.ndarray], np.ndarray]
Kernel = Callable[[np.ndarray, np.ndarray], np.ndarray]

_BATCHES, _TREES_PER_BATCH = 3, 20
_NOISE_LEVELS = np.logspace(-4, 2, 13)
_BANDWIDTHS = (0.03, 0.12, 0.5)
_TUNING_ROWS = 400
_FOLDS, _MOST_FOLDED_ROWS = 8, 800
_LOW_QUANTILE, _LEAST_RATIO = 0.05, 0.1  # Floors for a ridge's mean, which can be negative.
_RADIAL_AT_BEST = 0.6  # The share of the deviance left if the radial kernel helps greatly.
# The standard deviation of a member's weight before the evidence. Log-odds need more than an even
# share of a step from the null, which is all that the members predict.
_BLEND_PRIOR, _LIKELIHOOD_BLEND_PRIOR = 0.2, 1.0


class Teacher(NamedTuple):
    predict: Predictor  # A column of scores for each output.
    deviance: float


class _Member(NamedTuple):
    predict: Predictor
    held_out: np.ndarray


def train_teacher(
    features: np.ndarray,
    loss: Loss,
    random: np.random.Generator,
    is_needed: Callable[[float], bool],
    budget: Budget,
) -> Teacher | None:
    """Extra trees, and kernel ridge with a linear and with a radial kernel.

    Returns None, where possible before the costly part, if its deviance would not be `is_needed`.
    """
    weights, (aims, as_moves) = loss.weights, _aims(loss)
    center, spread = moments(features, weights)
    spread = np.where(spread > 0, spread, 1.0)
    points, flat = (features - center) / spread, np.ones(features.shape[1])
    forest, relevance = _extra_trees(points, aims, weights, random, budget)
    members = [forest, _kernel_ridge([_linear(flat)], points, aims, weights, random, budget)]
    if not is_needed(_blend([as_moves(m.held_out) for m in members], loss)[2] * _RADIAL_AT_BEST):
        return None
    # Among so many columns some match by luck, which leave-one-out would then take for skill.
    is_wide = 2 * points.shape[1] > len(points)
    emphases = [flat] if is_wide else [relevance, relevance**3]
    radial = [_radial(emphasis, width) for emphasis in emphases for width in _BANDWIDTHS]
    members.append(_kernel_ridge(radial, points, aims, weights, random, budget))
    if is_wide and len(points) <= _MOST_FOLDED_ROWS:
        members += _marker_ridges(points, aims, loss, random, budget)
    slopes, intercepts, deviance = _blend([as_moves(m.held_out) for m in members], loss)

    def predict(new_features: np.ndarray) -> np.ndarray:
        new_points = (new_features - center) / spread
        moves = [as_moves(member.predict(new_points)) for member in members]
        return np.tensordot(slopes, moves, 1) + intercepts

    return Teacher(predict, deviance) if is_needed(deviance) else None


def _aims(loss: Loss) -> tuple[np.ndarray, Predictor]:
    """What the members fit, and what turns a prediction of that into a move from the null score.

    Under a log link they fit the mean itself. Taken as a score, that would overshoot large targets.
    """
    if loss.link != "log":
        return null_responses(loss), lambda moves: moves
    ratios = loss.target[:, None] / np.exp(loss.null_scores())
    least = max(float(np.quantile(ratios, _LOW_QUANTILE)), _LEAST_RATIO)
    return ratios - 1, lambda excess: np.log(np.maximum(1 + excess, least))


def _blend(moves: list[np.ndarray], loss: Loss) -> tuple[np.ndarray, np.ndarray, float]:
    """A slope of zero or more for each member, an intercept for each output, and the deviance."""
    held_out, count, n_rows = np.array(moves), len(moves), len(loss)
    nulls, prior = loss.null_scores(), _LIKELIHOOD_BLEND_PRIOR
    noise = 1.0
    if not loss.is_likelihood:
        prior, noise = _BLEND_PRIOR, loss.deviance(held_out.mean(axis=0) + nulls) + 1e-12

    def scores_of(parameters: np.ndarray) -> np.ndarray:
        return np.tensordot(parameters[:count], held_out, 1) + parameters[count:]

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scores, excess = scores_of(parameters), (parameters[:count] - 1 / count) / prior
        pulls = -2 * loss.pulls(scores) / noise
        gradient = np.append(
            np.tensordot(held_out, pulls, 2) + 2 * excess / prior, pulls.sum(axis=0)
        )
        return n_rows * loss.deviance(scores) / noise + excess @ excess, gradient

    start = np.append(np.full(count, 1 / count), nulls)
    bounds = [(0, None)] * count + [(None, None)] * len(nulls)
    best = minimize(objective, start, jac=True, bounds=bounds, options={"maxiter": 60}).x
    optimism = 2 * noise * np.count_nonzero(best[:count]) / n_rows * loss.is_likelihood
    return best[:count], best[count:], loss.deviance(scores_of(best)) + optimism


def _extra_trees(
    points: np.ndarray,
    aims: np.ndarray,
    weights: np.ndarray,
    random: np.random.Generator,
    budget: Budget,
) -> tuple[_Member, np.ndarray]:
    from sklearn.ensemble import ExtraTreesRegressor

    forest = ExtraTreesRegressor(
        min_samples_leaf=2,
        max_features=min(points.shape[1], max(15, math.isqrt(points.shape[1]))),
        bootstrap=True,
        warm_start=True,
        random_state=int(random.integers(2**31)),
    )
    narrow, target = points.astype(np.float32), aims if aims.shape[1] > 1 else aims[:, 0]
    for batch in range(1, _BATCHES + 1):
        budget.check()
        forest.set_params(n_estimators=batch * _TREES_PER_BATCH, oob_score=batch == _BATCHES)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Some inputs do not have OOB")  # A heavy row may not.
            forest.fit(narrow, target, None if np.ptp(weights) == 0 else weights)
    held_out = forest.oob_prediction_.reshape(aims.shape)
    member = _Member(lambda new: forest.predict(new).reshape(len(new), -1), held_out)
    return member, forest.feature_importances_ + 1e-12


def _linear(emphasis: np.ndarray) -> Kernel:
    return lambda a, b: (a * (emphasis / emphasis.sum())) @ b.T + 1


def _radial(emphasis: np.ndarray, bandwidth: float) -> Kernel:
    stretch = np.sqrt(bandwidth * emphasis / emphasis.sum())

    def kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        a, b = a * stretch, b * stretch
        return np.exp(2 * a @ b.T - (a * a).sum(axis=1)[:, None] - (b * b).sum(axis=1)) + 1

    return kernel


def _kernel_ridge(
    kernels: list[Kernel],
    points: np.ndarray,
    aims: np.ndarray,
    weights: np.ndarray,
    random: np.random.Generator,
    budget: Budget,
) -> _Member:
    """With the kernel and noise level of greatest marginal likelihood on some of the rows."""
    roots, some = np.sqrt(weights)[:, None], random.permutation(len(points))[:_TUNING_ROWS]
    deviances = []
    for kernel in kernels:
        budget.check()
        spectrum, basis = np.linalg.eigh(
            kernel(points[some], points[some]) * roots[some] * roots[some].T
        )
        variances = np.maximum(spectrum, 0) + _NOISE_LEVELS[:, None]
        squares = (1 / variances) @ (basis.T @ (aims * roots)[some]) ** 2 + 1e-300
        deviances.append(len(some) * np.log(squares).mean(axis=1) + np.log(variances).sum(axis=1))
    best, level = divmod(int(np.argmin(deviances)), len(_NOISE_LEVELS))
    kernel, similarity = kernels[best], kernels[best](points, points) * roots * roots.T
    similarity[np.diag_indices(len(points))] += _NOISE_LEVELS[level]
    budget.check()
    whitening = lapack.dtrtri(np.linalg.cholesky(similarity), lower=True)[0]
    duals = whitening.T @ (whitening @ (aims * roots))
    held_out = aims - duals / (whitening**2).sum(axis=0)[:, None] / (roots + 1e-150)
    return _Member(lambda new_points: kernel(new_points, points) @ (duals * roots), held_out)


def _marker_ridges(
    points: np.ndarray, aims: np.ndarray, loss: Loss, random: np.random.Generator, budget: Budget
) -> Iterator[_Member]:
    """Ridge that favours the columns which alone tell the most. Each fold finds its own."""
    folds, weights = (
        np.lexsort((random.random(len(loss)), loss.strata())).argsort() % _FOLDS,
        loss.weights,
    )
    parts = [folds != fold for fold in range(_FOLDS)] + [folds >= 0]
    merits = [explained_shares(points[p], aims[p], weights[p]).max(axis=1) for p in parts]
    for power in (1, 4):
        held_out = np.zeros_like(aims)
        for part, merit in zip(parts, merits, strict=True):
            budget.check()
            predict = _ridge(_linear(merit**power + 1e-30), points[part], aims[part], weights[part])
            held_out[~part] = predict(points[~part])
        yield _Member(predict, held_out)


def _ridge(kernel: Kernel, points: np.ndarray, aims: np.ndarray, weights: np.ndarray) -> Predictor:
    duals = np.linalg.solve(kernel(points, points) + np.diag(1 / (weights + 1e-12)), aims)
    return lambda new_points: kernel(new_points, points) @ duals
