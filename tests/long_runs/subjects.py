"""Every method at a tiny budget, on data whose bytes are the same on every machine."""

import numpy as np
import pandas as pd

import evofeatures
from evofeatures._search.checkpoint import Checkpoint
from evofeatures._tables.survival import as_structured

METHODS = {f"{method.estimator}-{method.name}": method for method in evofeatures.list_methods()}


def scrambled(*shape):
    index = np.arange(np.prod(shape), dtype=np.int64)
    return ((index**2 * 7919 + index * 104_729) % 1009).reshape(shape) / 256


def subject(key, **params):
    """The estimator, X and y."""
    method = METHODS[key]
    X = scrambled(48, 6)
    y = X[:, 0] * X[:, 1] + X[:, 2] + scrambled(49)[1:]
    if "classification" in method.tasks:
        y = np.argsort(np.argsort(y, kind="stable")) // 16
    elif "survival" in method.tasks:
        y = as_structured(np.column_stack([y.max() - y, scrambled(50)[2:] > 1]))
    if method.estimator == "ImageClassifier":
        X = scrambled(48, 16, 16)
    budget = {"population_size": 6, "max_iter": 4, "random_state": 0}
    if method.name == "gp-rank":
        budget["method_params"] = {"generations": 2}
    return getattr(evofeatures, method.estimator)(method.name, **budget | params), X, y


def fit_with_checkpoint(key, path, **params):
    model, X, y = subject(key, **params)
    model._checkpoint = Checkpoint(path, resume=True)
    return model.fit(X, y)


def dated_subject(name):
    """A table whose date and ordered categories have gained features since version 1."""
    X = pd.DataFrame(scrambled(120, 3) + 1, columns=list("abc"))
    X.insert(0, "sold", pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(120) * 7, "D"))
    X.insert(1, "size", pd.Categorical.from_codes(np.arange(120) % 3 // 2, ["S", "L"], True))
    X.insert(2, "grade", pd.Categorical.from_codes(np.arange(120) // 59, [*"CBA"], True))
    y = X.a * X.b / X.c - 2 * (X["size"] == "L")
    y = y > 2 if name == "EvolutionaryClassifier" else y
    return getattr(evofeatures, name)(max_iter=2, random_state=0), X, y
