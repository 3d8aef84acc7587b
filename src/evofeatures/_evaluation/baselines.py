"""The cheap models that evolution has to beat, made to take the same raw tables as ours."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from evofeatures._tables.frames import as_table
from evofeatures._tables.learn import learn_encoding

CHANCE = "chance"
_WIDE = 200


class Encoder(TransformerMixin, BaseEstimator):
    """A raw table as the numbers that our estimators would see."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self.encoding_ = learn_encoding(as_table(X))
        self.unit_ = safe_unit(self.encoding_.transform(as_table(X)))
        return self

    def transform(self, X: Any) -> np.ndarray:
        return self.encoding_.transform(as_table(X)) / self.unit_


def safe_unit(values: np.ndarray) -> np.ndarray:
    """Per column, a power of two that brings huge or tiny numbers near 1; for the rest, 1.

    scikit-learn squares its input, and holds some of it as float32.
    """
    exponent = np.frexp(np.abs(values).max(axis=0))[1] - 1
    return np.ldexp(1.0, np.where(np.abs(exponent) > 60, exponent, 0))


def on_raw_table(learner: Any) -> Pipeline:
    return make_pipeline(Encoder(), clone(learner))


def linear_model(classification: bool, class_weight: Any = None) -> Pipeline:
    if classification:
        logistic = LogisticRegression(max_iter=1000, class_weight=class_weight)
        return make_pipeline(StandardScaler(), logistic)
    return make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 4, 15)))


def chance_model(classification: bool) -> Any:
    return DummyClassifier() if classification else DummyRegressor()


def baseline_models(
    classification: bool, balanced: bool, shape: tuple[int, ...], learner: Any, n_chosen: int | None
) -> dict[str, Any]:
    """Models for encoded features of this shape.

    `learner` is what follows the assessed selector or constructor, or None. `n_chosen` is the
    number of encoded features that evolution used, if that is known.
    """
    class_weight = "balanced" if balanced else None
    linear = linear_model(classification, class_weight)
    models = {
        "logistic regression" if classification else "ridge": linear,
        "histogram boosting": _boosting(classification, class_weight, *shape),
    }
    if n_chosen is not None:
        best = SelectKBest(f_classif if classification else f_regression, k=max(n_chosen, 1))
        models["SelectKBest"] = make_pipeline(best, clone(linear if learner is None else learner))
    if learner is not None:
        models["all columns"] = clone(learner)
    return models


def fit_quietly(model: Any, X: Any, y: np.ndarray) -> Any:
    """The user did not choose a baseline, and can do nothing about its warnings."""
    with warnings.catch_warnings(action="ignore"):
        return model.fit(X, y)


def _boosting(classification: bool, class_weight: Any, n_rows: int, n_features: int) -> Any:
    settings = {
        # The default of 20 rows a leaf allows hardly a split on a small table.
        "min_samples_leaf": min(max(n_rows // 10, 2), 20),
        "max_bins": 255 if n_features <= _WIDE else 16,  # Time grows with features x bins.
        "early_stopping": False,
        "random_state": 0,
    }
    if classification:
        return HistGradientBoostingClassifier(class_weight=class_weight, **settings)
    return HistGradientBoostingRegressor(**settings)
