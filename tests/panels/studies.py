"""Small simulated studies. The markers are the first columns."""

import warnings

import numpy as np
import pandas as pd

from evofeatures import FeatureSelector, PanelWarning


def genes(n_rows, n_columns, seed=0):
    values = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    return pd.DataFrame(values, columns=[f"g{number}" for number in range(n_columns)])


def cases(n_rows=80, n_columns=100, shifts=(1.8, -1.8), seed=0):
    X, is_case = genes(n_rows, n_columns, seed), np.arange(n_rows) % 2
    X.iloc[:, : len(shifts)] += np.outer(is_case, shifts)
    return X, pd.Series(np.where(is_case, "case", "control"), name="status")


def of_task(task, n_rows=120, n_columns=40, seed=0):
    """g0 raises the target or the risk, g1 lowers it, and the covariates age and site matter."""
    X, rng = genes(n_rows, n_columns, seed), np.random.default_rng(seed + 100)
    X["age"], X["site"] = rng.normal(60, 10, n_rows), rng.choice(["a", "b", "c"], n_rows)
    signal = 1.5 * X.g0 - 1.5 * X.g1 + (X.age - 60) / 10 + (X.site == "b")
    if task == "survival":
        time, end = rng.exponential(np.exp(-signal)), rng.exponential(5, n_rows)
        return X, pd.DataFrame({"time": np.minimum(time, end), "event": time < end})
    y = (signal + rng.normal(size=n_rows)).rename("outcome")
    if task == "three classes":
        return X, pd.cut(y, [-np.inf, -1, 1.5, np.inf], labels=["low", "mid", "top"]).astype(str)
    return X, y if task == "regression" else (y > 0).map({True: "ill", False: "healthy"})


def panel(X, y, groups=None, sample_weight=None, **params):
    with warnings.catch_warnings(action="ignore", category=PanelWarning):
        return FeatureSelector(random_state=0, **params).fit(X, y, groups, sample_weight)


TASKS = ("regression", "two classes", "three classes", "survival")
