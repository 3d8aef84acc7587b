"""Learns an `Encoding` from the training rows. It never sees the target."""

from typing import Any

import msgspec
import numpy as np
import pandas as pd

from evofeatures._tables import cells, dates, frames, roles
from evofeatures._tables.dates import DateOrder
from evofeatures._tables.encoding import (
    ColumnValues,
    Encoding,
    Feature,
    Kind,
    Notation,
    read_column,
)
from evofeatures._tables.frames import Table
from evofeatures._tables.numbers import Spelling
from evofeatures._tables.roles import Role

MAX_CATEGORIES = 64
# The key, in the `attrs` of a frame that was read from a file, of how its cells were written.
SOURCE = "evofeatures"
_MOST_OTHER_LEVELS = 1000
_BLOCK_CELLS = 1 << 22
_MEDIAN_ROWS = 50_000  # In a longer table, a median is that of evenly spaced rows.


class _Column(msgspec.Struct, gc=False):  # Collecting a wide table's would double the time.
    role: Role
    features: tuple[Feature, ...]
    reason: str = "constant"  # Why it is left out, if it has no features.
    date_order: DateOrder | None = None
    order: tuple[float | str, ...] = ()
    other_levels: tuple[float | str, ...] | None = None
    spelling: Spelling | None = None


def learn_encoding(
    table: Table,
    *,
    every_ordered_level: bool = False,
    unseen_levels: bool = False,
    seasons: bool = False,
) -> Encoding:
    """With `every_ordered_level`, each level of an ordered category gets an indicator.

    With `unseen_levels`, so do the levels of its order that no row has. With `seasons`, dates that
    span a year get a yearly wave.
    """
    given = frames.column_names(table)
    names = given or tuple(f"x{column}" for column in range(table.shape[1]))
    in_bulk = frames.has_number_type(table)
    if given:
        in_bulk &= [not (roles.is_named_as_id(n) or roles.is_named_as_counter(n)) for n in names]
    learnt = _learn_in_bulk(table, np.flatnonzero(in_bulk))
    for index in np.flatnonzero(~in_bulk).tolist():
        column = frames.take_column(table, index)
        learnt[index] = _learn_column(column, index, every_ordered_level, unseen_levels, seasons)
    columns = [learnt[index] for index in range(len(names))]
    if not any(column.features for column in columns):
        # A search needs one feature, even if it can learn nothing from it.
        columns[0].features = (Feature(0, "missing"),)
    by_name = dict(zip(names, columns, strict=True))
    source = getattr(table, "attrs", {}).get(SOURCE, {})
    in_file = source.get("date_orders", {})
    date_orders = {name: c.date_order or in_file.get(name) for name, c in by_name.items()}
    return Encoding(
        names=names,
        named=given is not None,
        roles=tuple(column.role if column.features else "ignored" for column in columns),
        features=tuple(feature for column in columns for feature in column.features),
        ignored={name: column.reason for name, column in by_name.items() if not column.features},
        date_orders={name: order for name, order in date_orders.items() if order},
        orders={name: c.order for name, c in by_name.items() if c.order and c.features},
        notation=_notation(source, by_name),
        other_levels={
            name: c.other_levels
            for name, c in by_name.items()
            if c.other_levels is not None and c.features
        },
    )


def _notation(source: dict[str, Any], columns: dict[str, _Column]) -> Notation:
    """That of the file, with what the columns that were still text have shown."""
    decimal = source.get("decimal")
    numbers = {name for name, column in columns.items() if column.role == "number"}
    symbols = {name: sign for name, sign in source.get("symbols", {}).items() if name in numbers}
    for name, column in columns.items():
        if column.spelling and column.spelling.symbols:
            (symbols[name],) = column.spelling.symbols.values()
            decimal = decimal or column.spelling.decimal
    return Notation(decimal, source.get("separator"), tuple(source.get("missing", ())), symbols)


def least_common_count(n_rows: int) -> int:
    """How many rows a category, or being missing, needs to get an indicator."""
    return max(min(max(n_rows // 20, 2), 5), n_rows // 200)


def _learn_in_bulk(table: Table, indices: np.ndarray) -> dict[int, _Column]:
    learnt = {}
    for part in frames.slices(len(indices), _BLOCK_CELLS // len(table)):
        block = frames.take_numbers(table, indices[part])
        for index in indices[part][np.isinf(block).any(axis=0)]:
            cells.as_numbers(frames.take_column(table, index))  # Raises, naming the cell.
        summaries = zip(indices[part].tolist(), *_summarise(block), strict=True)
        for index, present, varies, median in summaries:
            features = [Feature(index, "value", median)] if varies else []
            learnt[index] = _finish("number", features, index, present, len(table))
    return learnt


def _summarise(block: np.ndarray) -> tuple[list[int], list[bool], list[float]]:
    """For each column: how many cells it has, whether they vary, and their lower median."""
    columns = np.ascontiguousarray(block.T)
    present = len(block) - np.count_nonzero(np.isnan(columns), axis=1)
    low, high = np.fmin.reduce(columns, axis=1), np.fmax.reduce(columns, axis=1)
    sample = np.sort(columns[:, :: -(-len(block) // _MEDIAN_ROWS)], axis=1)  # NaN goes last.
    sampled = sample.shape[1] - np.count_nonzero(np.isnan(sample), axis=1)
    medians = np.where(sampled, sample[np.arange(len(sample)), (sampled - 1) // 2], low)
    return present.tolist(), (low < high).tolist(), medians.tolist()


def _learn_column(
    column: pd.Series, index: int, every_ordered_level: bool, unseen_levels: bool, seasons: bool
) -> _Column:
    role, name = roles.infer_role(column), str(column.name)
    order = dates.date_order(column) if role in ("date", "instant") else None
    spelling = Spelling()
    values = read_column(column, role, order, spelling)
    present = values[~pd.isna(values)]
    if role == "number" and len(present) > 1:
        if roles.is_row_number(name, present):
            return _Column(role, (), "row number")
        if roles.is_named_as_id(name) and (present == np.round(present)).all():
            role = "code"
    if role in ("category", "code"):
        levels = _ordered_levels(column, values)
        if unseen_levels and levels:
            each = pd.Series(column.cat.categories, dtype=column.dtype)
            levels = _ordered_levels(each, read_column(each, role, order, spelling)) or levels
        if every_ordered_level and levels:
            features = [Feature(index, "equals", level) for level in sorted(levels)]
            learnt = _finish(role, features, index, len(present), len(column))
            learnt.other_levels = ()
        else:
            learnt = _learn_categories(role, present, index, len(column))
        return msgspec.structs.replace(learnt, order=levels)
    parts: dict[Kind, np.ndarray] = {"value": values}
    if role in ("date", "instant"):
        waves = dates.WAVES if seasons and dates.shows_seasons(present) else {}
        parts = {part: dates.date_part(values, part) for part in dates.PARTS | waves}
    _, varying, medians = _summarise(np.column_stack(list(parts.values())))
    summaries = zip(parts, varying, medians, strict=True)
    features = [Feature(index, kind, median) for kind, varies, median in summaries if varies]
    learnt = _finish(role, features, index, len(present), len(column))
    return msgspec.structs.replace(learnt, date_order=order, spelling=spelling)


def _ordered_levels(column: pd.Series, values: ColumnValues) -> tuple[float | str, ...]:
    """The levels that an ordered category takes in training, lowest first; else nothing."""
    if not (isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered):
        return ()
    first_rows = np.unique(column.cat.codes, return_index=True)[1]
    levels = pd.Series(values[first_rows]).dropna().drop_duplicates().tolist()
    return tuple(levels) if 2 <= len(levels) <= MAX_CATEGORIES else ()


def _learn_categories(role: Role, present: ColumnValues, index: int, n_rows: int) -> _Column:
    counts = pd.Series(present).value_counts()
    common = counts[counts >= least_common_count(n_rows)]
    if len(counts) > 1 and common.empty:
        reason = "identifier" if counts.max() == 1 else "identifier or free text"
        return _Column(role, (), f"{reason}: {len(counts):,} values, none of them common")
    by_frequency = sorted(common.items(), key=lambda item: (-item[1], item[0]))
    levels = [level for level, _ in by_frequency[:MAX_CATEGORIES]]
    # Where one indicator says it all, the most common category is the baseline.
    has_gaps = n_rows - len(present) >= least_common_count(n_rows)
    if has_gaps:
        is_enough = len(counts) == 1 and not cells.is_missing_mark(str(counts.index[0]))
    else:
        is_enough = len(counts) == len(levels) <= 2
    levels = levels[1:] if is_enough else levels
    features = [Feature(index, "equals", level) for level in sorted(levels)]
    learnt = _finish(role, features, index, len(present), n_rows)
    if len(counts) - len(levels) <= _MOST_OTHER_LEVELS:
        learnt.other_levels = tuple(sorted(set(counts.index.tolist()) - set(levels)))
    return learnt


def _finish(role: Role, features: list[Feature], index: int, present: int, n_rows: int) -> _Column:
    """Add the indicator of missing cells, where there are enough of them."""
    if present == 0:
        return _Column(role, (), "empty")
    if present < n_rows and n_rows - present >= least_common_count(n_rows):
        features.append(Feature(index, "missing"))
    return _Column(role, tuple(features))
