"""Reads the target: which rows have one, what the task is, and its values as numbers."""

import sys
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from evofeatures._core.settings import unknown_name
from evofeatures._tables import cells, frames, roles
from evofeatures._tables.survival import is_survival, read_survival

Task = Literal["regression", "classification", "survival"]
TASKS = ("auto", "regression", "classification", "survival")


class Target(NamedTuple):
    values: np.ndarray  # Numbers, int64 indices into `classes`, or the columns time and event.
    classes: np.ndarray | None
    task: Task
    rows: np.ndarray  # The positions of the rows that have a target.


def read_target(y: Any, task: str) -> Target:
    if task not in TASKS:
        raise unknown_name("task", task, TASKS)
    if task == "survival" or (task == "auto" and is_survival(y)):
        values, rows = read_survival(y)
        return Target(values, None, "survival", rows)
    if is_survival(y):
        raise ValueError(
            f"y holds a time and an event, which is not {task}: use EvolutionarySurvival."
        )
    column = _as_column(y)
    is_text = column.dtype.kind in "OUS"
    rows = np.flatnonzero(cells.distinct_texts(column)[0] >= 0 if is_text else column.notna())
    if len(rows) == 0:
        raise ValueError("Input y contains NaN only: no row has a target.")
    column = column.iloc[rows]
    if task == "regression" or (task == "auto" and _is_regression(column)):
        values = cells.as_numbers(column, " A regression target must be numeric.")
        known = ~np.isnan(values)
        return Target(values[known], None, "regression", rows[known])
    column = column.astype(object) if column.dtype.kind in "US" else column  # Text held by Arrow.
    labels = column.to_numpy() if is_text else np.array(column.tolist())
    if not is_text:
        cells.as_numbers(column)  # Refuses infinity.
    elif len(set(map(type, labels))) > 1:
        labels = labels.astype(str).astype(object)
    codes, classes = pd.factorize(labels, sort=True)
    if classes.dtype.kind == "f" and len(classes) > 2 and (classes % 1 != 0).any():
        raise ValueError(
            f"Unknown label type: continuous. The target {column.name!r} has fractions, so it "
            "cannot be classes; use the task 'regression'."
        )
    if len(classes) < 2:
        raise ValueError(f"The target has only one class, {classes.tolist()[0]!r}.")
    return Target(codes.astype(np.int64), np.asarray(classes), "classification", rows)


def _is_regression(column: pd.Series) -> bool:
    """The rule for task="auto", as docs/tables.md states it."""
    if roles.infer_role(column) in ("boolean", "category", "code"):
        return False
    numbers = cells.as_numbers(column, " A regression target must be numeric.")
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if len(values) < 2 or (values % 1 != 0).any():
        return True
    few = len(values) <= min(10, max(len(column) // 2, 2))
    small = len(values) <= min(20, len(column) // 10) and values[0] >= 0 and values[-1] <= 30
    numbered = values[0] in (0, 1) and values[-1] - values[0] + 1 == len(values)
    return not (few or small or (numbered and len(values) <= 50 and counts.min() >= 5))


def _as_column(y: Any) -> pd.Series:
    polars = sys.modules.get("polars")
    if not (isinstance(y, pd.Series | pd.Categorical) or (polars and isinstance(y, polars.Series))):
        from sklearn.utils import column_or_1d

        array = np.asarray(y)
        if isinstance(y, list | tuple) and array.dtype.kind == "U":
            array = np.array(y, dtype=object)  # Or NaN among labels would become "nan".
        y = column_or_1d(array, warn=True)
    column = frames.as_series(y).infer_objects()
    return column if isinstance(column.name, str) else column.rename("y")
