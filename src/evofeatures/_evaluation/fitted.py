"""Questions that an assessment or a report asks of a fitted estimator or pipeline."""

import math
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from evofeatures._evaluation.baselines import linear_model


def steps(model: Any) -> list[Any]:
    return [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]


def used_columns(model: Any) -> np.ndarray | None:
    """A mask of the table's columns that the model reads, or None if it does not say."""
    first = steps(model)[0]
    if hasattr(first, "get_support"):
        return first.get_support()
    if not hasattr(first, "_formula"):
        return None
    formula, encoding = first._formula, first._encoding
    inputs = {token for term in formula.terms for token in term.program if isinstance(token, int)}
    mask = np.zeros(len(encoding.names), bool)
    mask[encoding.sources[[formula.inputs[index].feature for index in inputs]]] = True
    return mask


def output(transformer: Any, X: Any) -> Any:
    """`transform(X)`, but selected columns keep the names and types that say how to encode them."""
    if hasattr(transformer, "get_support") and isinstance(X, pd.DataFrame):
        return X.loc[:, transformer.get_support()]
    return transformer.transform(X)


def search_score(model: Any) -> tuple[float, Any]:
    """The score that the search gave its result, and the scoring that it is a value of, if any."""
    for step in steps(model):
        if hasattr(step, "search_score_"):
            kind = getattr(step, "_search_scoring", "r2" if hasattr(step, "_formula") else None)
            return float(step.search_score_), kind
    return math.nan, None


def learner_after(transformer: Any, classification: bool) -> Any:
    """The learner that scores a selector or constructor: the one it searched with, if any."""
    last = steps(transformer)[-1]
    if hasattr(last, "_learner"):
        return last._learner()
    if classification and hasattr(last, "get_support"):
        return make_pipeline(StandardScaler(), KNeighborsClassifier())
    return linear_model(classification)
