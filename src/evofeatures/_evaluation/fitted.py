"""Questions that an assessment or a report asks of a fitted estimator or pipeline."""

import math
import warnings
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from evofeatures._evaluation.baselines import linear_model
from evofeatures._model import surprises
from evofeatures._model.formula import Formula
from evofeatures._selection.panel.cautions import PanelWarning
from evofeatures._tables.dirt import DataWarning
from evofeatures._tables.encoding import Encoding


def steps(model: Any) -> list[Any]:
    """The steps of a pipeline, or a list of the one estimator."""
    return [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]


def predicts(model: Any) -> bool:
    """Whether the model is a predictor. A selector does not count, though it has `predict`."""
    return hasattr(model, "predict") and not hasattr(steps(model)[-1], "get_support")


def is_panel(model: Any) -> bool:
    """Whether it is a fitted selector whose columns were chosen for its own locked model."""
    return getattr(model, "_is_for_locked_model", False)


def formula_of(model: Any) -> tuple[Formula, Encoding] | None:
    """The formula and encoding of the first step that has a formula, if any has."""
    owners = [step for step in steps(model) if hasattr(step, "expressions_")]
    return (owners[0]._formula, owners[0]._encoding) if owners else None


def silence_fold_warnings() -> None:
    """Ignore warnings about a fold's model, which would read as if about the user's own."""
    warnings.filterwarnings("ignore", r"Found (\d+ distinct|no feature)")
    warnings.filterwarnings("ignore", category=PanelWarning)
    warnings.filterwarnings("ignore", category=DataWarning)


def used_columns(model: Any) -> np.ndarray | None:
    """A mask of the table's columns that the model reads, or None if it does not say."""
    first = steps(model)[0]
    if hasattr(first, "get_support"):
        return first.get_support()
    if not hasattr(first, "_formula"):
        return None
    formula, encoding = first._formula, first._encoding
    mask = np.zeros(len(encoding.names), bool)
    mask[list(surprises.used_columns(replace(formula, exposure=None), encoding))] = True
    return mask


def output(transformer: Any, X: Any) -> Any:
    """`transform(X)`, but selected columns keep the names and types that say how to encode them."""
    if hasattr(transformer, "get_support") and isinstance(X, pd.DataFrame):
        return X.loc[:, transformer.get_support()]
    return transformer.transform(X)


def training_output(transformer: Any, X: Any) -> Any:
    """The `output` for its own training rows, with a constructor's effects cross-fitted."""
    own = getattr(transformer, "_training_output", None)
    return own(X) if own else output(transformer, X)


def search_score(model: Any) -> tuple[float, Any]:
    """The score that the search gave its result, and the scoring that it is a value of, if any."""
    for step in steps(model):
        if hasattr(step, "search_score_"):
            kind = getattr(step, "_search_scoring", "r2" if hasattr(step, "_formula") else None)
            return float(step.search_score_), kind
    return math.nan, None


def learner_after(transformer: Any, task: str) -> Any:
    """The learner that scores a selector or constructor: the one it searched with, if any."""
    last = steps(transformer)[-1]
    if is_panel(last) or task == "survival":
        return linear_model(task)
    if hasattr(last, "_own_learner") and (own := last._own_learner(task)) is not None:
        return own
    if hasattr(last, "_learner"):
        return last._learner()
    if task == "classification" and hasattr(last, "get_support"):
        return make_pipeline(StandardScaler(), KNeighborsClassifier())
    return linear_model(task)
