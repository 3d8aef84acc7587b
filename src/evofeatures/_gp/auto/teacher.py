"""A blend of smooth, stable learners, and invented rows on which a formula can learn from it.

Choosing terms on a small noisy table is a gamble that these learners do not take. Each gives an
honest error without refitting: leave-one-out for the kernel models, out-of-bag for the trees.
"""

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from evofeatures._measures.moments import moments
from evofeatures._model.sample import Sample
from evofeatures._search.loop import Budget

Predictor = Callable[[np.ndarray], np.ndarray]

_N_TREES = 60
_NOISE_LEVELS = np.logspace(-4, 2, 13)
_BANDWIDTHS = (0.03, 0.12, 0.5)
_PROCESS_AT_BEST = 0.6  # The share of the error left if the Gaussian process helps greatly.
_NUDGE = 0.25
_BLEND_SHRINKAGE = 10.0  # In rows: pulls a small table's blend towards equal shares.


class Teacher(NamedTuple):
    predict: Predictor
    error: float


class _Member(NamedTuple):
    predict: Predictor
    held_out: np.ndarray


def train_teacher(
    sample: Sample, seed: int, is_needed: Callable[[float], bool], budget: Budget
) -> Teacher | None:
    """Ridge, extra trees and a Gaussian process, blended by their held-out errors.

    Returns None, where possible before the costly part, if its error would not satisfy `is_needed`.
    """
    center, spread = moments(sample.features, sample.weights)
    spread = np.where(spread > 0, spread, 1.0)
    points = (sample.features - center) / spread
    forest, relevance = _extra_trees(points, sample, seed)
    members = [_ridge(points, sample), forest]
    if not is_needed(_blend(members, sample)[1] * _PROCESS_AT_BEST):
        return None
    if 2 * points.shape[1] > len(points):
        # Among so many columns some match by luck, which leave-one-out would then take for skill.
        relevance = np.full(points.shape[1], 1 / points.shape[1])
    members.append(_gaussian_process(points, relevance, sample, budget))
    shares, error = _blend(members, sample)

    def predict(features: np.ndarray) -> np.ndarray:
        new_points = (features - center) / spread
        return shares @ np.array([member.predict(new_points) for member in members])

    return Teacher(predict, error) if is_needed(error) else None


def invent_rows(features: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Real rows, nudged in rank by a share of the gap between two others.

    Working in ranks keeps each column's skew and levels, and a gap between real rows keeps the
    columns' correlations.
    """
    n_rows = len(features)
    ranks = rankdata(features, axis=0) - 1
    base, towards, away = np.arange(count) % n_rows, *random.integers(n_rows, size=(2, count))
    moved = ranks[base] + _NUDGE * (ranks[towards] - ranks[away])
    reflected = n_rows - 1 - np.abs(n_rows - 1 - np.abs(moved))
    return np.take_along_axis(np.sort(features, axis=0), reflected.round().astype(int), axis=0)


def _blend(members: list[_Member], sample: Sample) -> tuple[np.ndarray, float]:
    """The shares, positive and summing to 1, with the least held-out error, and that error."""
    misses = np.array([member.held_out - sample.target for member in members])
    covariance = (misses * sample.weights) @ misses.T / len(sample)
    shrunk = covariance + np.diag(_BLEND_SHRINKAGE / len(sample) * covariance.diagonal() + 1e-12)
    factor = np.linalg.cholesky(shrunk)
    shares = nnls(factor.T, np.linalg.solve(factor, np.ones(len(members))))[0]
    shares /= shares.sum()
    return shares, float(shares @ covariance @ shares)


def _extra_trees(points: np.ndarray, sample: Sample, seed: int) -> tuple[_Member, np.ndarray]:
    from sklearn.ensemble import ExtraTreesRegressor

    forest = ExtraTreesRegressor(
        _N_TREES,
        min_samples_leaf=2,
        max_features=min(points.shape[1], max(15, math.isqrt(points.shape[1]))),
        bootstrap=True,
        oob_score=True,
        random_state=seed,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Some inputs do not have OOB")  # A heavy row may not.
        forest.fit(points, sample.target, None if np.ptp(sample.weights) == 0 else sample.weights)
    return _Member(forest.predict, forest.oob_prediction_), forest.feature_importances_


def _ridge(points: np.ndarray, sample: Sample) -> _Member:
    def similarity(new_points: np.ndarray) -> np.ndarray:
        return new_points @ points.T / points.shape[1]

    roots = np.sqrt(sample.weights)[:, None]
    basis, singular_values, _ = np.linalg.svd(
        np.hstack([points / math.sqrt(points.shape[1]) * roots, roots]), full_matrices=False
    )
    return _kernel_model(similarity, singular_values**2, basis, sample)[1]


def _gaussian_process(
    points: np.ndarray, relevance: np.ndarray, sample: Sample, budget: Budget
) -> _Member:
    """A radial kernel whose distance weighs each column by its relevance to the trees."""
    stretch, roots = np.sqrt(relevance), np.sqrt(sample.weights)
    candidates = []
    for bandwidth in _BANDWIDTHS:
        budget.check()

        def similarity(new_points: np.ndarray, bandwidth: float = bandwidth) -> np.ndarray:
            return np.exp(-bandwidth * cdist(new_points * stretch, points * stretch, "sqeuclidean"))

        spectrum, basis = np.linalg.eigh((similarity(points) + 1) * np.outer(roots, roots))
        candidates.append(_kernel_model(similarity, np.maximum(spectrum, 0), basis, sample))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _kernel_model(
    similarity: Predictor, spectrum: np.ndarray, basis: np.ndarray, sample: Sample
) -> tuple[float, _Member]:
    """The model at the noise level of greatest marginal likelihood, and minus twice its log.

    `spectrum` and `basis` decompose the weighted `similarity + 1`, and may omit its null space.
    """
    roots = np.sqrt(sample.weights)
    target, noise = sample.target * roots, _NOISE_LEVELS[:, None]
    gains = spectrum / (spectrum + noise)
    residuals = target - (gains * (target @ basis)) @ basis.T
    deviances = len(target) * np.log(residuals @ target) - np.log1p(-gains).sum(axis=1)
    best = int(deviances.argmin())
    duals = roots * residuals[best] / _NOISE_LEVELS[best]
    held_out = sample.target - residuals[best] / (1 - basis**2 @ gains[best]) / roots
    return deviances[best], _Member(lambda points: (similarity(points) + 1) @ duals, held_out)
