"""Tiny fits that compile every kernel, for each type of argument that it takes."""

import warnings
from typing import Any, NamedTuple

import numpy as np

import evofeatures
from evofeatures._estimators.methods import list_methods
from evofeatures._selection.objectives.choose import OBJECTIVES
from evofeatures._tables.survival import as_structured

_ROWS, _COLUMNS, _PIXELS = 120, 6, 16


class WarmUpFit(NamedTuple):
    """One tiny fit: an estimator's name, a task and the parameters."""

    estimator: str
    task: str
    params: dict[str, Any]


def warm_up_fits() -> dict[str, list[WarmUpFit]]:
    """List the fits by family. Families share few kernels, so each can have its own process."""
    families: dict[str, list[WarmUpFit]] = {}
    for method in list_methods():
        if method.estimator == "FeatureSelector":
            family = "selection"
        elif method.estimator == "ImageClassifier":
            family = "images"
        else:
            family = "formulas"
        families.setdefault(family, []).extend(
            WarmUpFit(method.estimator, task, {"method": method.name}) for task in method.tasks
        )
    families["selection"] += [
        WarmUpFit("FeatureSelector", task, {"method": "ga", "objective": objective})
        for objective in OBJECTIVES
        for task in ("classification", "regression")
        if (objective, task) != ("naive_bayes", "regression")
    ]
    return families


def warm_up(name: str, family: list[WarmUpFit]) -> str:
    """Run a family's fits on random data, and return its name."""
    random = np.random.default_rng(0)
    table = random.uniform(1, 2, (_ROWS, _COLUMNS))
    number = table[:, 0] * table[:, 1] + np.abs(table[:, 2] - 1.5) + random.normal(0, 0.1, _ROWS)
    targets = {
        "regression": number,
        "classification": number > np.median(number),
        "survival": as_structured(np.column_stack([number, random.random(_ROWS) < 0.8])),
    }
    pictures = random.random((_ROWS, _PIXELS, _PIXELS)) + number[:, None, None]
    for estimator, task, params in family:
        kind = getattr(evofeatures, estimator)
        model = kind(**params, population_size=8, max_iter=2, random_state=0, verbose=0)
        X = pictures if estimator == "ImageClassifier" else table
        with warnings.catch_warnings(action="ignore"):
            model.fit(X, targets[task])
            (model.transform if hasattr(model, "transform") else model.predict)(X)
    return name
