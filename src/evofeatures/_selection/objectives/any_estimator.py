"""The wrapper for any scikit-learn estimator and scorer, run through joblib."""

import math
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import check_scoring

from evofeatures._core.routing import fit_routed, score_routed
from evofeatures._core.threads import Threads
from evofeatures._selection.dataset import Scaling, SelectionData, scaled
from evofeatures._selection.objectives.base import Objective
from evofeatures._selection.objectives.folds import Folds


class EstimatorWrapper(Objective):
    """The cross-validated loss of any estimator, under any scorer.

    A subset on which the estimator or scorer fails has a loss of NaN; `failure` says why.
    """

    is_compiled = False

    def __init__(
        self, data: SelectionData, folds: Folds, estimator: Any, scoring: Any, scaling: Scaling
    ) -> None:
        self._data = data
        self._columns = data.columns if scaling == "none" else scaled(data.columns, scaling)
        self._validation = _Validation(data, folds, estimator, scoring)
        self.ceiling, self.scale = loss_scale(scoring, self._validation.null_score())

    def losses(self, masks: np.ndarray, threads: Threads) -> np.ndarray:
        tables = (self._columns[features].T for features in self._data.feature_masks(masks))
        if threads.count == 1:
            results = [self._validation.score(table) for table in tables]
        else:
            jobs = (joblib.delayed(self._validation.score)(table) for table in tables)
            results = joblib.Parallel(threads.count)(jobs)
        scores, failures = zip(*results, strict=True)
        self.failure = next(filter(None, failures), self.failure)
        return (self.ceiling - np.array(scores)) / self.scale


def loss_scale(scoring: Any, null_score: float) -> tuple[float, float]:
    """The `ceiling` and `scale` of an objective, from the score of a constant prediction.

    Losses are compared with tolerances, so they must not depend on the target's unit.
    """
    is_negated_loss = str(scoring).startswith("neg_") or "greater_is_better=False" in repr(scoring)
    return (0.0, -null_score) if null_score < (0.0 if is_negated_loss else -1e-9) else (1.0, 1.0)


class _Validation:
    """All that a worker process needs besides the subset's columns."""

    def __init__(self, data: SelectionData, folds: Folds, estimator: Any, scoring: Any) -> None:
        self._y = data.target if data.classes is None else data.classes[data.target]
        self._folds, self._estimator = folds, estimator
        self._weights, self._groups = data.weights, data.groups
        self._scorer = check_scoring(estimator, scoring)

    def score(self, X: np.ndarray) -> tuple[float, str]:
        try:
            score = self._cross_validate(X)
        except Exception as error:  # Such as a PCA step with more components than columns.
            return math.nan, f"{type(error).__name__}: {' '.join(str(error).split())}"
        if not math.isfinite(score):
            return math.nan, "the scorer gave NaN, as it does when a test fold lacks a class"
        return score, ""

    def null_score(self) -> float:
        """The score of a constant prediction, or 0 if the scorer cannot give one."""
        dummy = DummyClassifier() if is_classifier(self._estimator) else DummyRegressor()
        X = np.zeros((len(self._y), 1))
        try:
            score = float(self._scorer(dummy.fit(X, self._y), X, self._y))
        except Exception:  # The search reports a scorer's failures.
            return 0.0
        return score if math.isfinite(score) else 0.0

    def _cross_validate(self, X: np.ndarray) -> float:
        y, scores = self._y, []
        for train, test in self._folds.splits():
            by_row = {
                "sample_weight": _at(self._weights, train),
                "groups": _at(self._groups, train),
            }
            model = fit_routed(clone(self._estimator), X[train], y[train], **by_row)
            weights = _at(self._weights, test)
            scores.append(score_routed(self._scorer, model, X[test], y[test], weights))
        return float(np.mean(scores))


def _at(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[rows]
