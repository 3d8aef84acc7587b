"""Reads a table's columns and its target in the form that the tests for structure take."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from evofeatures._losses.by_name import LossChoice
from evofeatures._tables import dates, frames, roles
from evofeatures._tables.encoding import read_column
from evofeatures._tables.frames import Table
from evofeatures._tables.target import Target

# These two bound the time on a wide table, which holds measurements and no more identifiers.
_MOST_NUMBER_COLUMNS = 200
_MOST_COMPARED_COLUMNS = 20


class Column(NamedTuple):
    """A column reduced to its kind and the rank of each row's value."""

    name: str
    kind: Literal["label", "whole number", "number", "date"]
    codes: np.ndarray  # Each row's value as an integer from 0, in the values' order; -1 if missing.
    is_feature: bool
    is_numbered: bool = False  # Whether all labels hold a digit, as P01 and P02 do.

    @property
    def n_values(self) -> int:
        return int(self.codes.max()) + 1


def read_columns(table: Table, row_info: pd.DataFrame | None) -> list[Column]:
    """The columns that vary, with the levels of a frame's index and the columns of `row_info`."""
    found = [_read(column, True) for column in _features(table)]
    if isinstance(table, pd.DataFrame) and not isinstance(table.index, pd.RangeIndex):
        levels = map(table.index.get_level_values, range(table.index.nlevels))
        found += [
            _read(pd.Series(level, name=level.name or "the index"), False) for level in levels
        ]
    if row_info is not None:
        found += [_read(column, False) for _, column in row_info.items()]
    return [column for column in found if column and column.n_values > 1]


def ranked_features(columns: list[Column], besides: Column | None) -> np.ndarray:
    """A (rows, columns) matrix of the ranks of some numeric features, evenly chosen."""
    numeric = [c for c in columns if c.is_feature and "number" in c.kind and c is not besides]
    chosen = numeric[:: len(numeric) // _MOST_COMPARED_COLUMNS + 1]
    return np.array([c.codes for c in chosen], float).reshape(-1, len(columns[0].codes)).T


def target_scores(target: Target, exposure: np.ndarray | None) -> np.ndarray:
    """The target as a (rows, outputs) matrix: class indicators, or ranks of numbers or rates.

    For survival it is the martingale residual, which does not depend on the length of follow-up.
    """
    values = target.values
    if target.classes is not None:
        return np.eye(len(target.classes))[values]
    if target.task == "survival":
        cox = LossChoice("cox").on(values, np.ones(len(values)))
        return cox.gradients(np.zeros((len(values), 1)))
    return pd.DataFrame(values if exposure is None else values / exposure).rank().to_numpy()


def _features(table: Table) -> Iterator[pd.Series]:
    """The columns to examine: all but numbers, of which a wide table gives a sample."""
    is_read = ~frames.has_number_type(table)
    numbers, names = np.flatnonzero(~is_read), frames.column_names(table) or ()
    is_read[numbers[:: len(numbers) // _MOST_NUMBER_COLUMNS + 1]] = True
    is_read[[*numbers[:5], *numbers[-5:]]] = True
    is_read[[at for at, name in enumerate(names) if roles.is_named_as_id(name)]] = True
    return (frames.take_column(table, column) for column in np.flatnonzero(is_read).tolist())


def _read(column: pd.Series, is_feature: bool) -> Column | None:
    name = str(column.name)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    try:
        role = roles.infer_role(column)
        order = dates.date_order(column) if role in ("date", "instant") else None
        values = pd.Series(read_column(column, role, order))
    except ValueError:  # If it is a feature, the fit will name the cell.
        return None
    codes, distinct = pd.factorize(values, sort=True)
    if role in ("date", "instant"):
        return Column(name, "date", codes, is_feature)
    if role in ("category", "code"):
        is_numbered = bool(distinct.astype(str).str.contains(r"\d").all())
        return Column(name, "label", codes, is_feature, is_numbered)
    is_whole = bool((np.asarray(distinct, float) % 1 == 0).all())
    return Column(name, "whole number" if is_whole else "number", codes, is_feature)
