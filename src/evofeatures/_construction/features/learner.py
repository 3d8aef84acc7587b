"""The user's learner, cross-validated on the table's own columns and some features."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from evofeatures._construction.features.feature import Feature
from evofeatures._construction.features.training import Training
from evofeatures._core.routing import fit_routed
from evofeatures._core.seeds import derive, generator
from evofeatures._core.stored import stored
from evofeatures._losses.classes import every_score
from evofeatures._measures.moments import moments

_LEARNER_STREAM = 2**31 + 3


class Learner(NamedTuple):
    estimator: Any
    classes: np.ndarray | None  # It is fitted to the user's own labels, which it may name.


@stored("learner-trial")
class Trial(NamedTuple):
    """Some features, and what the learner gets wrong out of fold when it has them."""

    features: tuple[Feature, ...]
    residuals: np.ndarray  # (outputs, rows), of z-scores or of the probabilities of classes.
    errors: np.ndarray  # Each row's weighted squares. Their mean is 1 for the best constant.
    importances: tuple[float, ...]  # How much the mean error rises when a feature is shuffled.

    @property
    def error(self) -> float:
        return float(self.errors.mean())


class CrossValidation:
    """Fits the user's learner on each of the training sample's folds."""

    def __init__(self, learner: Learner, training: Training) -> None:
        self._training, self._classes = training, learner.classes
        seed = derive(training.job.seed, _LEARNER_STREAM) % 2**31
        params = learner.estimator.get_params()
        unseeded = [key for key in params if key.endswith("random_state") and params[key] is None]
        self._estimator = clone(learner.estimator).set_params(**dict.fromkeys(unseeded, seed))
        target = training.target
        if learner.classes is None:
            self._labels, self._truth = target, target[:, None]
        else:
            self._labels = learner.classes[target]
            self._truth = 1.0 * (target[:, None] == np.arange(len(learner.classes)))
        spreads = moments(self._truth, training.weights)[1]
        self._unit = (
            float(spreads[0] if learner.classes is None else np.linalg.norm(spreads)) or 1.0
        )

    def trial(self, features: Sequence[Feature]) -> Trial:
        """The out-of-fold errors with these features, and each one's permutation importance."""
        training = self._training
        residuals, rises = np.empty(self._truth.shape), np.zeros(len(features))
        for fold in np.unique(training.folds).tolist():
            training.job.budget.check()
            is_test = training.folds == fold
            design = np.column_stack(
                [training.passed, *(training.values(f, fold) for f in features)]
            )
            with warnings.catch_warnings(action="ignore"):  # They would repeat for every fit.
                model = self._fit(design[~is_test], ~is_test)
                tests = _with_each_shuffled(design[is_test], len(features), fold)
                predicted = self._predict(model, tests).reshape(
                    len(features) + 1, is_test.sum(), -1
                )
            fold_residuals = self._truth[is_test] / self._unit - predicted / self._unit
            totals = np.square(fold_residuals).sum(axis=2) @ training.weights[is_test]
            residuals[is_test] = fold_residuals[0]
            rises += (totals[1:] - totals[0]) / len(residuals)
        if not np.isfinite(residuals).all():
            raise ValueError("The estimator predicted a value that is not a finite number.")
        errors = np.square(residuals).sum(axis=1) * training.weights
        outputs = residuals.T[-1:] if residuals.shape[1] == 2 else residuals.T
        return Trial(tuple(features), outputs.copy(), errors, tuple(rises.tolist()))

    def _fit(self, design: np.ndarray, rows: np.ndarray) -> Any:
        training = self._training
        weights = training.weights[rows] if np.ptp(training.weights) else None
        groups = None if training.groups is None else training.groups[rows]
        model, labels = clone(self._estimator), self._labels[rows]
        if self._classes is not None and not np.ptp(training.target[rows]):
            model = DummyClassifier()  # The only rows of the other class are in the test fold.
        return fit_routed(model, design, labels, sample_weight=weights, groups=groups)

    def _predict(self, model: Any, design: np.ndarray) -> np.ndarray:
        """A column of numbers, or one of probabilities for each class."""
        if self._classes is None:
            return np.asarray(model.predict(design), float)
        if hasattr(model, "predict_proba"):
            probabilities = model.predict_proba(design)
        elif hasattr(model, "decision_function"):
            scores = model.decision_function(design).reshape(len(design), -1)
            probabilities = softmax(every_score(scores), axis=1)
        else:
            probabilities = np.asarray(model.predict(design))[:, None] == model.classes_
        # A fold's training rows may lack a rare class.
        return probabilities @ (1.0 * (np.asarray(model.classes_)[:, None] == self._classes))


def _with_each_shuffled(design: np.ndarray, n_features: int, seed: int) -> np.ndarray:
    """The rows, and then a copy for each of the last columns, in which that one is shuffled."""
    copies, order = (
        np.tile(design, (n_features + 1, 1, 1)),
        generator(seed).permutation(len(design)),
    )
    for at in range(1, n_features + 1):
        copies[at, :, at - 1 - n_features] = design[order, at - 1 - n_features]
    return copies.reshape(-1, design.shape[1])
