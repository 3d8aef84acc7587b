"""Finds an order in time along which the target drifts.

Rows that are close in time then have like targets, and any other column that drifts predicts a
held-out row from its neighbours, whether or not it has to do with the target.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from evofeatures._evaluation.structure.columns import Column, ranked_features
from evofeatures._evaluation.structure.correlation import (
    cluster_means,
    intraclass_correlation,
    median_correlation,
)

_TIME_NAME = re.compile(
    r"t|(?:.*[\W_])?(?:time|timestamp|date|day|week|month|quarter|year|period)s?(?:[\W_].*)?",
    re.IGNORECASE,
)
_BIRTH_NAME = re.compile(r"birth|born|(?:^|[\W_])dob(?:$|[\W_])", re.IGNORECASE)
_PERIOD = 7  # Successive times that are compared. Seven days cancel the effect of the weekday.
_LEAST_TIMES = 8
_SIGNIFICANCE = 0.001
_LEAST_DRIFT = 0.05  # The share of the target's variance; less can hardly inflate a score.
_SMOOTH = 0.7  # The correlation of successive rows, above which undated rows are a series.
_NEARLY_ALL = 0.9


class Drift(NamedTuple):
    name: str | None  # The column that gives the time, or None for the order of the rows.
    time: np.ndarray  # Integers in time order; -1 for a row with no date.


def find_drift(columns: list[Column], scores: np.ndarray, units: np.ndarray | None) -> Drift | None:
    """Find the date, or else the order of rows, along which the target drifts most, if any.

    `scores` is the target, from `target_scores`. Likeness within one of the `units` is not drift.
    """
    dated = [column for column in columns if _is_date_of_row(column)]
    strengths = [_drift_over(column.codes, columns, scores, units) for column in dated]
    if max(strengths, default=0) >= _LEAST_DRIFT:
        strongest = dated[int(np.argmax(strengths))]
        return Drift(strongest.name, strongest.codes)
    return _undated_series(columns, scores) if units is None else None


def find_series(columns: list[Column], time: np.ndarray) -> np.ndarray | None:
    """If rows share times, the labels that tell their series apart, such as those of shops."""
    series = None
    labels = [column for column in columns if column.kind in ("label", "whole number")]
    for column in sorted(labels, key=lambda column: column.n_values):
        if _share_distinct(time, series) > _NEARLY_ALL:
            break
        if column.n_values * _LEAST_TIMES <= len(time) and _is_panel_key(column.codes, time):
            series = _pairs(column.codes, series)
    return series


def _is_panel_key(labels: np.ndarray, time: np.ndarray) -> bool:
    """Whether the labels divide each time's rows into cells that are nearly all of one size."""
    cells = _pairs(labels, time)
    rows_in_cell = np.bincount(cells)[cells]
    is_regular = np.bincount(rows_in_cell).max() > _NEARLY_ALL * len(time)
    return bool(is_regular and cells.max() + 1 > 1.5 * len(np.unique(time)))


def _share_distinct(time: np.ndarray, series: np.ndarray | None) -> float:
    """The number of distinct pairs of time and series, as a share of the rows."""
    return (int(_pairs(time, series).max()) + 1) / len(time)


def _pairs(first: np.ndarray, second: np.ndarray | None) -> np.ndarray:
    """A code from 0 for each combination of two codes, which are -1 or more."""
    return pd.factorize(first if second is None else first * (second.max() + 2) + second)[0]


def _is_date_of_row(column: Column) -> bool:
    """Whether a column is a date that can put the rows in time order.

    A date of birth stands for an age. A date that most rows lack cannot order them.
    """
    is_usable = column.n_values >= _LEAST_TIMES and (column.codes >= 0).mean() > 0.5
    return column.kind == "date" and is_usable and not _BIRTH_NAME.search(column.name)


def _drift_over(
    time: np.ndarray, columns: list[Column], scores: np.ndarray, units: np.ndarray | None
) -> float:
    """The share of the target's variance that lies between periods, or 0 if chance explains it."""
    length = min(_PERIOD, max((time.max() + 1) // _LEAST_TIMES, 1))
    periods = time // length  # Still -1 with no date.
    if units is not None:
        is_repeat = pd.Series(_pairs(periods, units)).duplicated().to_numpy()
        tests = [intraclass_correlation(scores, np.where(is_repeat, -1, periods))]
    else:
        tests = [intraclass_correlation(scores, periods)]
        if (series := find_series(columns, time)) is not None:  # Each may drift its own way.
            means, _, members = cluster_means(scores, series)
            own_periods = np.where(time < 0, -1, _pairs(periods, series))
            tests.append(intraclass_correlation(scores - means[members], own_periods))
    return max((test.value for test in tests if test.p_value < _SIGNIFICANCE), default=0.0)


def _undated_series(columns: list[Column], scores: np.ndarray) -> Drift | None:
    """Find a time series with no date: an order in which both target and features drift.

    The order is that of a number that is named as a time, or else that of the rows.

    A table that was merely sorted looks the same, so the order of the rows counts only if neither
    the target nor a feature is sorted.
    """
    n_rows = len(scores)
    clocks = [
        column
        for column in columns
        if "number" in column.kind
        and column.n_values == n_rows
        and _TIME_NAME.fullmatch(column.name)
    ]
    for clock in clocks:
        if _is_series(clock.codes, scores, ranked_features(columns, clock)):
            return Drift(clock.name, clock.codes)
    rows = np.arange(n_rows)
    # A row counter is sorted too, and is no sign that anything else was.
    others = [c for c in columns if c.kind != "whole number" or c.n_values < n_rows]
    varied = [column for column in others if column.n_values >= _LEAST_TIMES]
    if not varied or not _is_series(rows, scores, ranked_features(varied, None)):
        return None
    target = scores[:, 0] if scores.shape[1] == 1 else scores.argmax(axis=1)
    keys = [target, *(column.codes for column in others if column.is_feature)]
    return None if any(map(_is_sorted, keys)) else Drift(None, rows)


def _is_series(time: np.ndarray, scores: np.ndarray, features: np.ndarray) -> bool:
    """Whether successive rows are alike, both in the target and in the typical feature."""
    target = intraclass_correlation(scores, time // 2)
    is_smooth = target.value >= _SMOOTH and target.p_value < _SIGNIFICANCE
    return is_smooth and median_correlation(features, time // 2) >= _SMOOTH


def _is_sorted(values: np.ndarray) -> bool:
    """Whether nearly all steps go one way, or a few values come in runs, class after class."""
    steps = np.sign(np.diff(values))
    n_changes, n_values = np.count_nonzero(steps), len(np.unique(values))
    is_in_runs = n_changes < 2 * n_values and 2 * n_values < len(values) / _PERIOD
    return bool(is_in_runs or max((steps > 0).sum(), (steps < 0).sum()) >= _NEARLY_ALL * n_changes)
