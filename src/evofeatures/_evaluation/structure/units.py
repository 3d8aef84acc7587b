"""Finds the columns that identify a unit with several rows, such as a patient.

A model that trains on some of a unit's rows can recognise the others. A category such as a
postcode differs from a unit in that its rows are alike in the target alone, and only in part.

A column is a unit if it is named for a subject. Otherwise the target's intraclass correlation over
its values must be significant. That is enough for a column that is named as an ID and has few rows
for each value. Any other needs nearly the same target within each value, or like features too.
"""

import re
from typing import NamedTuple

import numpy as np

from evofeatures._evaluation.structure.columns import Column, ranked_features
from evofeatures._evaluation.structure.correlation import (
    cluster_means,
    intraclass_correlation,
    median_correlation,
)
from evofeatures._tables import roles
from evofeatures._tables.copies import merge_groups

_SUBJECT = "patient|subject|participant|individual|respondent|donor|animal|mouse|customer|client"
# Alone, these may be a measurement, such as a family's size.
_PERHAPS_SUBJECT = "pat|pt|u?subj|person|rat|student|user|household|family"
_SUBJECT_NAME = re.compile(
    rf"{_SUBJECT}|mrn|(?:.*[\W_])?(?:{_SUBJECT}|{_PERHAPS_SUBJECT})[\W_]?"
    r"(?:id|no|nr|num|number|code|key|name)\.?",
    re.IGNORECASE,
)
_LEAST_UNITS = 6  # Fewer values are a category, unless the name says that they are subjects.
_FEW_ROWS = 20  # An identifier's values hardly repeat: at most this often, on average.
_TIED_ROWS = 1.5  # Numbers with fewer rows each, on average, are measurements with some ties.
_LARGEST_SHARE = 0.25  # Of the rows. A value that is commoner is no unit.
_SIGNIFICANCE = 0.001
# Intraclass correlations: the rows are somewhat, mostly or closely alike, or the same.
_SOMEWHAT, _MOSTLY, _CLOSELY, _SAME = 0.2, 0.5, 0.75, 0.98
_SMOOTH = 1 / 3  # The correlation of neighbouring values' means, above which they are amounts.


class Units(NamedTuple):
    names: list[str]
    codes: np.ndarray  # Each row's unit, from 0.


def find_units(columns: list[Column], scores: np.ndarray) -> Units | None:
    """Find the columns that identify repeated units, and each row's unit, if there are any.

    `scores` is the target, from `target_scores`. Several identifiers are joined, if enough units
    remain.
    """
    found = [c for c in columns if _repeats(c) and _is_unit(c, columns, scores)]
    found.sort(key=lambda column: (not _is_subject(column), column.n_values))
    if not found:
        return None
    units = Units([found[0].name], _unit_codes(found[0]))
    for column in found[1:]:
        joined = merge_groups(units.codes, _unit_codes(column))
        assert joined is not None
        if joined.max() < units.codes.max() and _has_no_large_unit(joined):
            units = Units([*units.names, column.name], joined)
    return units


def _unit_codes(column: Column) -> np.ndarray:
    """Each row's unit. A row with no identifier is a unit of its own."""
    is_missing = column.codes < 0
    return np.where(is_missing, column.n_values + is_missing.cumsum() - 1, column.codes)


def _repeats(column: Column) -> bool:
    return column.kind != "number" and column.n_values < int((column.codes >= 0).sum())


def _mean_rows(column: Column) -> float:
    return float(np.count_nonzero(column.codes >= 0) / column.n_values)


def _has_no_large_unit(codes: np.ndarray) -> bool:
    return bool(np.bincount(codes[codes >= 0]).max() <= _LARGEST_SHARE * len(codes))


def _is_subject(column: Column) -> bool:
    """Whether a column's name and values say that it identifies subjects, such as patients.

    Not `customer` with the values new and returning, nor `subject` with maths and history.
    """
    if not _SUBJECT_NAME.fullmatch(column.name):
        return False
    if roles.is_named_as_id(column.name) or column.is_numbered:
        return column.n_values > 2
    is_numbers_or_names = column.kind == "whole number" or _mean_rows(column) <= _FEW_ROWS
    return is_numbers_or_names and column.n_values >= _LEAST_UNITS


def _is_unit(column: Column, columns: list[Column], scores: np.ndarray) -> bool:
    """Whether a column identifies units, by its name or by how alike their rows are."""
    if _is_subject(column):
        return True
    # A column with a value for each class is the target under another name.
    least = max(_LEAST_UNITS, 2 * scores.shape[1])
    if column.n_values < least or not _has_no_large_unit(column.codes):
        return False
    is_named, hardly_repeats = roles.is_named_as_id(column.name), _mean_rows(column) <= _FEW_ROWS
    is_numbered = column.is_numbered or column.kind == "whole number"
    if not (is_named or hardly_repeats or is_numbered):
        return False
    may_be_amount = column.kind != "label" and not is_named
    if may_be_amount and _mean_rows(column) < _TIED_ROWS:
        return False
    alike = intraclass_correlation(scores, column.codes)
    if alike.p_value > _SIGNIFICANCE:
        return False
    if is_named and hardly_repeats:
        return True
    if alike.value < _SOMEWHAT:
        return False
    features = ranked_features(columns, column)
    if median_correlation(features, column.codes) >= (_CLOSELY if may_be_amount else _MOSTLY):
        return not (may_be_amount and _is_quantity(column, features))
    return alike.value >= _SAME and not (may_be_amount and _is_quantity(column, scores))


def _is_quantity(column: Column, values: np.ndarray) -> bool:
    """Whether neighbouring numbers have like `values`, as neighbouring ages or doses have."""
    known = column.codes >= 0
    means = cluster_means(values[known], column.codes[known])[0]
    means -= means.mean(axis=0)
    return bool((means[1:] * means[:-1]).mean() > _SMOOTH * np.square(means).mean())
