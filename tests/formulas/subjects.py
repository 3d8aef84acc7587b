"""A small table, and every formula estimator at a budget that takes a moment."""

import numpy as np
import pandas as pd

from evofeatures import (
    EvolutionaryClassifier,
    EvolutionaryRegressor,
    FeatureConstructor,
    list_methods,
)

REGRESSORS = [m.name for m in list_methods() if m.estimator == "EvolutionaryRegressor"]
CLASS_METHODS = ["auto", "single-tree", "class-interval", "subtrees", "tran"]

_random = np.random.default_rng(0)
X = pd.DataFrame(_random.uniform(1, 5, (120, 4)), columns=list("abcd"))
y = X.a * X.b + 3 * np.sin(X.c) + _random.normal(0, 0.1, 120)
LAWLESS = y + 2 * (X.d > 3) + np.abs(X.a - X.c) + np.random.default_rng(1).normal(0, 0.4, 120)
TWO = pd.Series(np.where((X.a - 3) * (X.b - 3) > 0, "same", "other's"))
THREE = pd.cut(X.a * X.b, [0, 6, 11, 25], labels=["low", "mid", "<high>"]).astype(str)


def quick(name, **params):
    budget = {"population_size": 20, "max_iter": 2, "random_state": 0}
    if name in ("auto", "constructor", "passthrough"):
        budget["method_params"] = {"generations": 3}
    if name in REGRESSORS:
        return EvolutionaryRegressor(name, **budget | params)
    return FeatureConstructor(passthrough=name == "passthrough", **budget | params)


def for_classes(name, **params):
    """A classifier, or a published constructor: "tran" is its `single-tree`."""
    budget = {"population_size": 60, "max_iter": 5, "random_state": 0}
    if name == "auto":
        budget |= {"population_size": 20, "max_iter": 1, "method_params": {"generations": 3}}
    if name in ("auto", "single-tree"):
        return EvolutionaryClassifier(name, **budget | params)
    return FeatureConstructor(name.replace("tran", "single-tree"), **budget | params)


def output(model, table):
    return model.predict(table) if hasattr(model, "predict") else model.transform(table)
