"""Reads the target: which rows have one, what the task is, and its values as numbers."""

import sys
from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from evofeatures._core.settings import unknown_name
from evofeatures._tables import cells, frames, roles
from evofeatures._tables.labels import case_matters, respellings, usual_spellings
from evofeatures._tables.survival import is_survival, read_survival

Task = Literal["regression", "classification", "survival"]
TASKS = ("auto", "regression", "classification", "survival")


class Target(NamedTuple):
    """The target as numbers, for the rows that have one."""

    values: np.ndarray  # Numbers, int64 indices into `classes`, or the columns time and event.
    classes: np.ndarray | None
    task: Task
    rows: np.ndarray  # The positions of the rows that have a target.


def read_target(y: Any, task: str) -> Target:
    """Encode `y` as numbers, and infer the task if it is "auto". Missing targets are dropped."""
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
    if is_text and isinstance(labels[0], str):
        labels = _in_usual_spelling(labels)
        if not isinstance(column.dtype, pd.CategoricalDtype):
            is_gap = pd.Series(labels).isin(_missing_marks(set(labels))).to_numpy()
            labels, rows = labels[~is_gap], rows[~is_gap]
    codes, classes = pd.factorize(labels, sort=True)
    if classes.dtype.kind == "f" and len(classes) > 2 and (classes % 1 != 0).any():
        raise ValueError(
            f"Unknown label type: continuous. The target {column.name!r} has fractions, so it "
            "cannot be classes; use the task 'regression'."
        )
    if len(classes) < 2:
        raise ValueError(f"The target has only one class, {classes.tolist()[0]!r}.")
    return Target(codes.astype(np.int64), np.asarray(classes), "classification", rows)


def as_known_classes(labels: Iterable[Any], classes: Iterable[Any]) -> list[Any]:
    """`labels`, with any other spelling of one of a model's `classes` replaced by that class.

    A boolean and its text, as a file has it, are spellings of each other.
    """
    spellable = str | bool | np.bool_
    known = {str(each).strip(" "): each for each in classes if isinstance(each, spellable)}
    labels = list(labels)
    texts = {label: str(label).strip(" ") for label in set(labels) if isinstance(label, spellable)}
    spelt = respellings(texts.values(), known, not case_matters(known))
    same = {label: known.get(spelt[text], label) for label, text in texts.items()}
    return [same.get(label, label) for label in labels]


def _in_usual_spelling(labels: np.ndarray) -> np.ndarray:
    """Each class as most of its rows spell it."""
    codes, texts = pd.factorize(labels, sort=True)
    counts, own = np.bincount(codes), dict[str, str]()
    stripped = Counter[str]()
    for at in np.argsort(-counts, kind="stable"):
        stripped[texts[at].strip(" ")] += counts[at]
        own.setdefault(texts[at].strip(" "), texts[at])
    usual = usual_spellings(stripped)
    return np.array([own[usual[text.strip(" ")]] for text in texts], dtype=object)[codes]


def _missing_marks(labels: set[str]) -> set[str]:
    """The labels that mean missing, such as ? and n/a. None, - and NA can be real classes."""
    marks = {label for label in labels if cells.is_missing_mark(label.strip(" "))}
    marks -= {label for label in marks if label.strip(" -").lower() in ("", "none", "nat")}
    if all(label.isupper() for label in labels - marks):
        marks.discard("NA")
    return marks - {"Na"} if len(labels - marks) >= 2 else set()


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
