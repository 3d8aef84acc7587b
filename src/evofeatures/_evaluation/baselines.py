"""The simple models that a search is compared with, wrapped so that they take raw tables."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from evofeatures._estimators.base import TableEstimator
from evofeatures._evaluation.encoder import Encoder
from evofeatures._evaluation.loss_models import (
    BoostingModel,
    ConstantModel,
    LinearModel,
)
from evofeatures._evaluation.problem import Problem, Rows
from evofeatures._losses.by_name import LossChoice

CHANCE, COVARIATES = "chance", "covariates only"
_WIDE, _FEW_BINS = 200, 16  # The time of boosting grows with features times bins.
_LINEAR_NAMES = {
    "squared_error": "ridge",
    "log_loss": "logistic regression",
    "cox": "Cox regression",
    "poisson": "Poisson GLM",
    "gamma": "gamma GLM",
    "tweedie": "Tweedie GLM",
    "huber": "Huber regression",
}


def on_raw_table(learner: Any, exposure: int | None = None) -> Pipeline:
    """A pipeline with a copy of `learner`, after an `Encoder` unless it encodes tables itself."""
    parts = (learner, *learner.get_params().values())
    if any(isinstance(part, TableEstimator | ColumnTransformer) for part in parts):
        return make_pipeline(clone(learner))
    return make_pipeline(Encoder(exposure, is_classifier(learner)), clone(learner))


def linear_model(task: str, class_weight: Any = None) -> Any:
    """The standard linear model for a task: ridge, logistic or Cox regression."""
    if task == "survival":
        return LinearModel(LossChoice("cox"))
    if task == "classification":
        logistic = LogisticRegression(max_iter=1000, class_weight=class_weight)
        return make_pipeline(StandardScaler(), logistic)
    return make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 4, 15)))


def chance_model(problem: Problem) -> Any:
    """A model that predicts a constant, or with an exposure a constant rate."""
    if problem.is_plain:
        return DummyClassifier() if problem.is_classes else DummyRegressor()
    return on_raw_table(ConstantModel(problem.loss, _exposure_position(problem)), problem.exposure)


def baseline_models(
    problem: Problem, train: Rows, balanced: bool, learner: Any, used: np.ndarray | None
) -> dict[str, Any]:
    """The default baselines by name, unfitted, under the problem's loss.

    `learner` is what follows the assessed selector or constructor, or None. `used` marks the
    columns that evolution used, if that is known.
    """
    sources = Encoder(is_classes=problem.is_classes).fit(train.X, train.y).sources_
    loss, class_weight = problem.loss, "balanced" if balanced else None
    count = 1 if used is None else max(int(used[sources].sum()), 1)
    if problem.is_plain:
        linear = linear_model(problem.task, class_weight)
        best = SelectKBest(f_classif if problem.is_classes else f_regression, k=count)
        few = make_pipeline(best, clone(linear if learner is None else learner))
    else:
        linear, few = (
            LinearModel(loss, _exposure_position(problem)),
            LinearModel(loss, _exposure_position(problem), count),
        )
    name = _LINEAR_NAMES.get(loss.name, f"{loss.name} regression")
    models = {
        name: on_raw_table(linear, problem.exposure),
        "histogram boosting": _boosting(problem, train, class_weight),
    }
    if used is not None:
        models["SelectKBest"] = on_raw_table(few, problem.exposure)
    if learner is not None:
        models["all columns"] = on_raw_table(learner, problem.exposure)
    return models


def _boosting(problem: Problem, train: Rows, class_weight: str | None) -> Pipeline:
    """Histogram gradient boosting, with settings that suit the table's size."""
    # The trees skip a level that has under ten rows in a node, so many levels go by their means.
    encoder = Encoder(problem.exposure, problem.is_classes, as_codes=True, max_levels=_FEW_BINS)
    codes = np.flatnonzero(clone(encoder).fit(train.X, train.y).is_code_)
    settings = {
        "categorical_features": codes.tolist() or None,
        # The default of 20 rows a leaf allows hardly a split on a small table.
        "min_samples_leaf": min(max(len(train.y) // 10, 2), 20),
        "max_bins": 255 if train.X.shape[1] <= _WIDE else _FEW_BINS,
        "early_stopping": False,
        "random_state": 0,
    }
    if problem.is_classes:
        trees = HistGradientBoostingClassifier(class_weight=class_weight, **settings)
        return make_pipeline(encoder, trees)
    trees = HistGradientBoostingRegressor(**settings)
    if not problem.is_plain:
        trees = BoostingModel(problem.loss, _exposure_position(problem), trees)
    return make_pipeline(encoder, trees)


def _exposure_position(problem: Problem) -> int | None:
    """The position of the exposure in an `Encoder`'s output, or None."""
    return None if problem.exposure is None else -1
