"""A calibrated blend of stable classifiers, for a formula to learn from.

Each member scores every training row without having seen it. The blend is fitted to those scores,
so its probabilities are calibrated and its deviance is an estimate for new rows.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from evofeatures._gp.auto.classes.sample import Labelled
from evofeatures._measures.moments import moments
from evofeatures._search.loop import Budget

Predictor = Callable[[np.ndarray], np.ndarray]
Kernel = Callable[[np.ndarray, np.ndarray], np.ndarray]

_BATCHES, _TREES_PER_BATCH = 5, 20
_NOISE_LEVELS = np.logspace(-3, 1.5, 10)
_BANDWIDTHS = (0.06, 0.25, 1.0)
_TUNING_ROWS = 400
_FOLDS, _MOST_FOLDED_ROWS = 8, 800
_BLEND_PRIOR = 2.0  # The standard deviation of a member's weight, before the evidence.


class Teacher(NamedTuple):
    predict: Predictor
    deviance: float


class _Member(NamedTuple):
    predict: Predictor
    held_out: np.ndarray


def train_teacher(rows: Labelled, seed: int, budget: Budget) -> Teacher:
    """Extra trees, and kernel ridge with a linear and with a radial kernel."""
    center, spread = moments(rows.features, rows.weights)
    spread = np.where(spread > 0, spread, 1.0)
    points = (rows.features - center) / spread
    aims, weights, random = rows.chances - rows.priors, rows.weights, np.random.default_rng(seed)
    forest, relevance = _extra_trees(points, rows, seed, budget)
    flat = np.full(points.shape[1], 1 / points.shape[1])
    # Among so many columns some match by luck, which leave-one-out would then take for skill.
    is_wide = 2 * points.shape[1] > len(points)
    emphases = [flat] if is_wide else [relevance**power for power in (1, 3)]
    radial = [_radial(emphasis, width) for emphasis in emphases for width in _BANDWIDTHS]
    members = [forest]
    for kernels in ([_linear(flat)], radial):
        members.append(_kernel_ridge(kernels, points, aims, weights, random, budget))
    if is_wide and len(points) <= _MOST_FOLDED_ROWS:
        members += _marker_ridges(points, rows, random, budget)
    slopes, intercepts = _blend(np.array([member.held_out for member in members]), rows)

    def blended(scores: list[np.ndarray]) -> np.ndarray:
        return softmax(np.tensordot(slopes, scores, 1) + intercepts, axis=1)

    def predict(features: np.ndarray) -> np.ndarray:
        new_points = (features - center) / spread
        return blended([member.predict(new_points) for member in members])

    optimism = 2 * (np.count_nonzero(slopes) + len(intercepts) - 1) / len(points)
    return Teacher(predict, rows.deviance(blended([m.held_out for m in members])) + optimism)


def explained_shares(points: np.ndarray, chances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each column and class, the share of the variance that class against the rest explains."""
    shares = weights / weights.sum()
    centred, priors = points - shares @ points, shares @ chances
    covariances = centred.T @ ((chances - priors) * shares[:, None])
    return covariances**2 / (np.outer(shares @ centred**2, priors * (1 - priors)) + 1e-12)


def _blend(held_out: np.ndarray, rows: Labelled) -> tuple[np.ndarray, np.ndarray]:
    """A slope of zero or more for each member's scores, and an intercept for each class."""
    held_out = held_out - held_out.mean(axis=2, keepdims=True)
    count, units = len(held_out), np.ptp(held_out, axis=2).mean(axis=1) + 1e-12
    scores, weights = held_out / units[:, None, None], rows.weights[:, None]

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = parameters[:count]
        logs = log_softmax(np.tensordot(slopes, scores, 1) + parameters[count:], axis=1)
        misses, shrinkage = (np.exp(logs) - rows.chances) * weights, slopes / _BLEND_PRIOR**2
        gradient = np.append(np.tensordot(scores, misses, 2) + shrinkage, misses.sum(axis=0))
        return slopes @ shrinkage / 2 - (logs * rows.chances * weights).sum(), gradient

    start = np.append(np.zeros(count), np.log(rows.priors))
    bounds = [(0, None)] * count + [(None, None)] * len(rows.priors)
    best = minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": 100}).x
    return best[:count] / units, best[count:]


def _extra_trees(
    points: np.ndarray, rows: Labelled, seed: int, budget: Budget
) -> tuple[_Member, np.ndarray]:
    from sklearn.ensemble import ExtraTreesClassifier

    n_columns, codes = points.shape[1], rows.chances.argmax(axis=1)
    forest = ExtraTreesClassifier(
        max_features=min(n_columns, max(15, math.isqrt(n_columns))),
        bootstrap=True,
        warm_start=True,
        random_state=seed,
    )
    weights, narrow = None if np.ptp(rows.weights) == 0 else rows.weights, points.astype(np.float32)
    for batch in range(1, _BATCHES + 1):
        budget.check()
        forest.set_params(n_estimators=batch * _TREES_PER_BATCH, oob_score=batch == _BATCHES)
        with warnings.catch_warnings():
            # A heavy row may never be out of the bag, and a class may have a single row.
            warnings.filterwarnings("ignore", "Some inputs do not have OOB|The number of unique")
            forest.fit(narrow, codes, weights)

    def scores(votes: np.ndarray) -> np.ndarray:
        return np.log(np.nan_to_num(votes) + 0.04 * rows.priors)

    member = _Member(
        lambda new_points: scores(forest.predict_proba(new_points)),
        scores(forest.oob_decision_function_),
    )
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
    """With the kernel and noise level whose leave-one-out error on some of the rows is least."""
    roots, some = np.sqrt(weights)[:, None], random.permutation(len(points))[:_TUNING_ROWS]
    errors = []
    for kernel in kernels:
        budget.check()
        similarity = kernel(points[some], points[some]) * roots[some] * roots[some].T
        spectrum, basis = np.linalg.eigh(similarity)
        rotated = basis.T @ (aims * roots)[some]
        for noise in _NOISE_LEVELS:
            inverses = 1 / (np.maximum(spectrum, 0) + noise)[:, None]
            errors.append(((basis @ (inverses * rotated) / (basis**2 @ inverses)) ** 2).sum())
    best, level = divmod(int(np.argmin(errors)), len(_NOISE_LEVELS))
    kernel, similarity = kernels[best], kernels[best](points, points) * roots * roots.T
    similarity[np.diag_indices(len(points))] += _NOISE_LEVELS[level]
    budget.check()
    whitening = lapack.dtrtri(np.linalg.cholesky(similarity), lower=True)[0]
    duals = whitening.T @ (whitening @ (aims * roots))
    held_out = aims - duals / (whitening**2).sum(axis=0)[:, None] / roots
    return _Member(lambda new_points: kernel(new_points, points) @ (duals * roots), held_out)


def _marker_ridges(
    points: np.ndarray, rows: Labelled, random: np.random.Generator, budget: Budget
) -> Iterator[_Member]:
    """Ridge that favours the columns which alone tell classes apart. Each fold finds its own."""
    codes = rows.chances.argmax(axis=1)
    folds = np.lexsort((random.random(len(codes)), codes)).argsort() % _FOLDS
    parts = [folds != fold for fold in range(_FOLDS)] + [folds >= 0]
    merits = [
        explained_shares(points[part], rows.chances[part], rows.weights[part]).max(axis=1)
        for part in parts
    ]
    for power in (1, 4):
        held_out = np.zeros_like(rows.chances)
        for part, merit in zip(parts, merits, strict=True):
            budget.check()
            predict = _ridge(_linear(merit**power + 1e-30), points[part], rows, part)
            held_out[~part] = predict(points[~part])
        yield _Member(predict, held_out)


def _ridge(kernel: Kernel, points: np.ndarray, rows: Labelled, part: np.ndarray) -> Predictor:
    similarity = kernel(points, points) + np.diag(1 / rows.weights[part])
    duals = np.linalg.solve(similarity, rows.chances[part] - rows.priors)
    return lambda new_points: kernel(new_points, points) @ duals
