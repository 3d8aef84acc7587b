"""The default criterion, which scores a subset by the blend of ridge and boosting."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from evofeatures._core.routing import score_routed
from evofeatures._core.threads import Threads
from evofeatures._measures.moments import standardised
from evofeatures._selection.auto.blend import BlendFit
from evofeatures._selection.auto.criterion import Criterion
from evofeatures._selection.auto.lookup import LookupLoss
from evofeatures._selection.auto.shortlist import AutoSelectionSettings, ShortlistedJob
from evofeatures._selection.objectives import compiled
from evofeatures._selection.objectives.any_estimator import loss_scale
from evofeatures._selection.objectives.base import Objective
from evofeatures._selection.objectives.metrics import make_metric
from evofeatures._selection.statistics import Statistics

_SURROGATE_SLACK = 0.05  # Of the loss of a constant.


class BlendCriterion(Criterion):
    """The loss is the blend's squared error over a constant's, or comes from the user's scorer."""

    def __init__(
        self, job: ShortlistedJob, stats: Statistics, settings: AutoSelectionSettings
    ) -> None:
        super().__init__(job, stats, settings)
        self._row_losses: dict[bytes, np.ndarray] = {}
        self._ridge_penalties: dict[bytes, float | None] = {}
        if job.asked.scoring is not None:
            null_score = self._score(np.zeros(job.space.n_units, bool), 0.0)
            self.ceiling, self.scale = loss_scale(job.asked.scoring, null_score)

    def losses(self, masks: np.ndarray, threads: Threads) -> np.ndarray:
        if self.job.asked.scoring is None:
            return np.array([self._by_row(mask).mean() for mask in masks])
        scores = np.array([self._score(mask, self._recorded_fit(mask).blended) for mask in masks])
        return (self.ceiling - scores) / self.scale

    def ridge_penalty(self, mask: np.ndarray) -> float | None:
        """The subset's best ridge penalty; None unless ridge beats both trees and a constant."""
        self._by_row(mask)
        return self._ridge_penalties[mask.tobytes()]

    def _make_surrogate(self, start: np.ndarray) -> Objective:
        """Ridge or a lookup table, since the blend is too slow for thousands of subsets."""
        penalty, data = self.ridge_penalty(start), self._surrogate_data(self._settings.max_rows)
        if penalty is None or self.data.n_outputs > 2:
            return LookupLoss(data, list(self._surrogate_folds(data).splits()))
        folds = self._surrogate_folds(data)
        data = replace(data, classes=None, target=data.target * 1.0)
        ridge, metric = compiled.Ridge(penalty * data.n_rows), make_metric("r2", data, folds)
        return compiled.CompiledWrapper(data, folds, ridge, metric, "standard")

    def is_promising(self, surrogate_loss: float, incumbent: np.ndarray) -> bool:
        """Whether the surrogate's loss, which is optimistic, about matches the incumbent's."""
        return bool(surrogate_loss < self._by_row(incumbent).mean() + _SURROGATE_SLACK)

    def block_losses(self, mask: np.ndarray) -> np.ndarray:
        by_row = np.bincount(self.blend.rows, self._by_row(mask), self.data.n_rows)
        return np.array([by_row[block].mean() for block in self._blocks])

    def standard_error(self, first: np.ndarray, second: np.ndarray) -> float:
        if self.job.asked.scoring is not None:
            return 0.0
        rows, groups = self.blend.rows, self.data.groups
        gaps = self._by_row(first) - self._by_row(second)
        codes = rows if groups is None else np.unique(groups, return_inverse=True)[1][rows]
        return float(np.linalg.norm(np.bincount(codes, gaps - gaps.mean()))) / len(rows)

    def _by_row(self, mask: np.ndarray) -> np.ndarray:
        if mask.tobytes() not in self._row_losses:
            self._recorded_fit(mask)
        return self._row_losses[mask.tobytes()]

    def _recorded_fit(self, mask: np.ndarray) -> BlendFit:
        """Fit the subset, and cache its row losses and its ridge penalty."""
        fit, key = self.blend_fit(mask), mask.tobytes()
        linear, boosted = (self.blend.row_losses(own).mean() for own in (fit.linear, fit.boosted))
        is_linear = linear < min(boosted, 1 - 3 * self.least_gains(1.0)[mask].sum())
        self._ridge_penalties[key] = fit.penalty if is_linear else None
        self._row_losses[key] = self.blend.row_losses(fit.blended)
        return fit

    def _score(self, mask: np.ndarray, change: Any) -> float:
        """The user's scorer, on all the out-of-fold predictions at once."""
        data, rows, outputs = self.data, self.blend.rows, self.blend.predictions(change)
        if data.classes is None:
            _, mean, spread = standardised(data.target)
            model, y = _GivenNumbers(mean + spread * outputs[:, 0]), data.target[rows]
        else:
            model, y = _GivenProbabilities(outputs, data.classes), data.classes[data.target[rows]]
        table = data.columns[data.feature_masks(mask[None])[0]].T[rows]
        scorer = get_scorer(self.job.asked.scoring)
        weights = None if data.weights is None else data.weights[rows]
        if not math.isfinite(score := score_routed(scorer, model, table, y, weights)):
            self.failure = "the scorer gave NaN"
        return score


class _GivenNumbers(RegressorMixin, BaseEstimator):
    """Hands predictions that are already made to a scikit-learn scorer."""

    def __init__(self, numbers: np.ndarray) -> None:
        self.numbers = numbers

    def predict(self, X: Any) -> np.ndarray:
        return self.numbers


class _GivenProbabilities(ClassifierMixin, BaseEstimator):
    def __init__(self, outputs: np.ndarray, classes: np.ndarray) -> None:
        self.outputs, self.classes, self.classes_ = outputs, classes, classes

    def predict_proba(self, X: Any) -> np.ndarray:
        is_binary = len(self.classes_) == 2
        probabilities = np.hstack([1 - self.outputs, self.outputs]) if is_binary else self.outputs
        probabilities = np.maximum(
            probabilities, 1e-3
        )  # A line may reach 0, which no class deserves.
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
