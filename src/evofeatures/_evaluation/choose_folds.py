"""Chooses outer folds that suit the structure of the rows, and says why."""

import dataclasses
from typing import NamedTuple

import numpy as np

from evofeatures._evaluation.outer_folds import OuterFolds
from evofeatures._evaluation.structure.columns import Column
from evofeatures._evaluation.structure.drift import Drift, find_drift, find_series
from evofeatures._evaluation.structure.units import Units, find_units

OVERRULE = "To overrule this, pass auto_folds=False (--no-auto-folds)."


class FoldChoice(NamedTuple):
    """The outer folds, the reason for them in words, and the structure that was found."""

    folds: OuterFolds
    reason: str
    drift: Drift | None = None  # If it was found, and not given.
    units: Units | None = None  # Likewise.


def choose_folds(
    asked: OuterFolds, columns: list[Column], scores: np.ndarray, auto: bool
) -> FoldChoice:
    """Adapt the folds that were `asked` for to any repeated units or drift in the table.

    With `auto`, look for whichever of groups and time was not given. Given splits stand.
    """
    if asked.kind == "given":
        return FoldChoice(asked, "The folds are those given as cv.")
    folds, units, drift = asked, None, None
    if auto and asked.groups is None:
        units = find_units([column for column in columns if column.kind != "date"], scores)
    if auto and asked.time is None:
        drift = find_drift(columns, scores, units.codes if units else asked.groups)
    if auto and asked.kind == "shuffled" and not (units or drift):
        units = find_units([column for column in columns if column.kind == "date"], scores)
    if units:  # A fold needs two units, or a target that belongs to them would not vary in it.
        n_folds = min(folds.cv, max((int(units.codes.max()) + 1) // 2, 2))
        folds = dataclasses.replace(folds, cv=n_folds, groups=units.codes)
    if drift:
        n_folds = min(asked.cv, int(drift.time.max()))
        folds = dataclasses.replace(folds, cv=n_folds, n_repeats=1, time=drift.time)
    if folds.time is not None:
        folds = dataclasses.replace(folds, series=find_series(columns, folds.time))
    reasons = [_grouping(folds, units), _ordering(folds, drift, asked.n_repeats)]
    if folds.kind == "shuffled":
        why = ": no repeated unit and no drift over time was found" if auto else ", as asked"
        reasons = [f"The folds are shuffled{why}."]
    if units or drift:
        reasons.append(OVERRULE)
    return FoldChoice(folds, " ".join(filter(None, reasons)), drift, units)


def _grouping(folds: OuterFolds, units: Units | None) -> str | None:
    """The sentence on which rows the folds keep together, if any."""
    if folds.groups is None:
        return None
    count = len(np.unique(folds.groups))
    if units is None:
        return f"The folds keep each of the {count:,} given groups on one side."
    return (
        f"Rows that share {' or '.join(map(repr, units.names))} are not independent, so the folds "
        f"keep each of those {count:,} units on one side, and the score is for new units."
    )


def _ordering(folds: OuterFolds, drift: Drift | None, n_repeats: int) -> str | None:
    """The sentence on the folds' order in time, if they have one."""
    if folds.time is None:
        return None
    if drift is None:
        return "Each fold trains on the past and tests on what follows, by the given time."
    order = "from row to row, as the features do" if drift.name is None else f"over {drift.name!r}"
    text = f"The target drifts {order}, so each fold trains on the past and tests on what follows."
    if n_undated := np.count_nonzero(drift.time < 0):
        text += f" The {n_undated:,} rows with no date are left out."
    return text + " Such folds cannot be repeated." * (n_repeats > 1)
