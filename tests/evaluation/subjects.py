"""Small data sets, and estimators that misbehave on purpose. Workers import this module."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge


def linear_table(seed, rows=60):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)).round(4), columns=["a", "b", "c"])
    return table.assign(target=(2 * table.a - table.b + rng.normal(0, 0.3, rows)).round(4))


def linear_sets(count):
    tables = {f"set{index}": linear_table(index) for index in range(count)}
    return {name: (table.drop(columns="target"), table.target) for name, table in tables.items()}


def raw_table(rows=150):
    """Text, an ID, a date and empty cells, with a target that is not linear."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "noise"])
    table["site"] = rng.choice(["north", "south", "east"], rows)
    table["id"] = [f"s{row}" for row in range(rows)]
    table["day"] = pd.date_range("2024-01-01", periods=rows).strftime("%d/%m/%Y")
    y = 3 * table.a * table.b + 2 * (table.site == "north") + rng.normal(0, 0.2, rows)
    table.loc[::7, "noise"] = np.nan
    return table, y.rename("yield")


class Probe(RegressorMixin, BaseEstimator):
    """Ridge that logs each fit as a file in `log`, and does `mishap` when its seed is `at`."""

    def __init__(
        self,
        log=None,
        mishap=None,
        at=1,
        pause=0.0,
        max_iter=2,
        warm_start=False,
        random_state=None,
    ):
        self.log = log
        self.mishap = mishap
        self.at = at
        self.pause = pause
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.random_state = random_state

    def fit(self, X, y):
        if self.log:
            Path(self.log, f"{os.getpid()}-{time.monotonic_ns()}").touch()
        time.sleep(self.pause)
        mishap = self.mishap if self.random_state == self.at else None
        if mishap == "raise":
            raise ArithmeticError("no luck")
        if mishap == "die":
            os._exit(7)
        self.stop_reason_ = "interrupted" if mishap == "interrupt" else "max_iter"
        self.ridge_ = Ridge(
            alpha=(1 + (self.random_state or 0)) * (1e6 if self.max_iter == 1 else 1)
        ).fit(X, y)
        self.model_size_ = 13
        self.history_ = pd.DataFrame({"iteration": [0, 1, 2], "macro_success": [np.nan, 0.5, 0.4]})
        return self

    def predict(self, X):
        return self.ridge_.predict(X)
