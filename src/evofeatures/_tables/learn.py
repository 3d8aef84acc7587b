"""Learns an `Encoding` from the training rows. It never sees the target."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from msgspec.structs import replace

from evofeatures._tables import cells, dates, frames, roles
from evofeatures._tables.date_layouts import date_layouts
from evofeatures._tables.dates import DateOrder
from evofeatures._tables.encoding import (
    ColumnValues,
    Encoding,
    Feature,
    Kind,
    LabelFacts,
    Notation,
    read_column,
)
from evofeatures._tables.frames import SOURCE, Table
from evofeatures._tables.labels import case_matters, fold, usual_spellings
from evofeatures._tables.numbers import NumberFormat
from evofeatures._tables.roles import Role

MAX_CATEGORIES = 64
_MOST_OTHER_LEVELS = 1000
_BLOCK_CELLS = 1 << 22
_MEDIAN_ROWS = 50_000  # In a longer table, a median is that of evenly spaced rows.


class _Column(msgspec.Struct, gc=False):  # Collecting a wide table's would double the time.
    """What was learnt about one source column."""

    role: Role
    features: tuple[Feature, ...]
    n_missing: int = 0
    reason: str = "constant"  # Why it is left out, if it has no features.
    date_order: DateOrder | None = None
    zone: str | None = None
    date_layouts: tuple[str, ...] = ()
    number_format: NumberFormat | None = None
    counts: dict[float | str, int] | None = None  # The rows of each label of a category.
    order: tuple[float | str, ...] = ()
    labels: tuple[float | str, ...] = ()  # Of its "level" feature.
    other_levels: tuple[float | str, ...] | None = None
    facts: LabelFacts | None = None


def learn_encoding(table: Table) -> Encoding:
    """Encode each category as one level code, and add a flag for missing numbers and dates."""
    return _encoding(table, _learn_columns(table))


def learn_one_hot(
    table: Table, *, keeps_many_levels: bool = False, most_levels: int | None = None
) -> Encoding:
    """A one-hot encoding, for a learner that treats every feature as a number.

    Only common levels and gaps get an indicator, and a date has no yearly wave. With
    `keeps_many_levels`, a category of too many levels for indicators keeps its code. With
    `most_levels`, rare levels and gaps get an indicator too, up to so many for a column.
    """
    columns = _learn_columns(table)
    least = 1 if most_levels else least_common_count(len(table))
    for index, column in enumerate(columns):
        if keeps_many_levels and len(column.counts or ()) > MAX_CATEGORIES:
            continue
        if column.counts:
            columns[index] = _with_indicators(column, index, len(table), least, most_levels)
        elif column.n_missing or len(column.features) > 1:
            has_few_gaps = column.n_missing < least
            dropped = [*dates.WAVES, *["missing"] * has_few_gaps]
            column.features = tuple(f for f in column.features if f.kind not in dropped)
    return _encoding(table, columns)


def _column_names(table: Table) -> tuple[str, ...]:
    return frames.column_names(table) or tuple(f"x{column}" for column in range(table.shape[1]))


def _learn_columns(table: Table) -> list[_Column]:
    in_bulk = frames.has_number_type(table)
    if names := frames.column_names(table):
        in_bulk &= ~roles.may_not_be_quantity(table, names)
    learnt = _learn_in_bulk(table, np.flatnonzero(in_bulk))
    for index in np.flatnonzero(~in_bulk).tolist():
        learnt[index] = _learn_column(frames.take_column(table, index), index)
    return [learnt[index] for index in range(table.shape[1])]


def _encoding(table: Table, columns: list[_Column]) -> Encoding:
    """Assemble the `Encoding` from what was learnt about each column."""
    if not any(column.features for column in columns):
        # A search needs one feature, even if it can learn nothing from it.
        columns[0].features = (Feature(0, "missing"),)
    by_name = dict(zip(_column_names(table), columns, strict=True))
    kept = {name: column for name, column in by_name.items() if column.features}
    source = getattr(table, "attrs", {}).get(SOURCE, {})
    in_file = source.get("date_orders", {})
    date_orders = {name: c.date_order or in_file.get(name) for name, c in by_name.items()}
    return Encoding(
        names=tuple(by_name),
        named=frames.column_names(table) is not None,
        roles=tuple(column.role if column.features else "ignored" for column in columns),
        features=tuple(feature for column in columns for feature in column.features),
        ignored={name: column.reason for name, column in by_name.items() if not column.features},
        date_orders={name: order for name, order in date_orders.items() if order},
        orders={name: c.order for name, c in kept.items() if c.order},
        notation=_notation(source, by_name),
        other_levels={n: c.other_levels for n, c in kept.items() if c.other_levels is not None},
        categories={name: c.labels for name, c in kept.items() if c.labels},
        label_facts={name: c.facts for name, c in kept.items() if c.facts},
    )


def _notation(source: dict[str, Any], columns: dict[str, _Column]) -> Notation:
    """The file's notation, completed from the columns that were still text."""
    decimal = source.get("decimal")
    numbers = {name for name, column in columns.items() if column.role == "number"}
    symbols = {name: sign for name, sign in source.get("symbols", {}).items() if name in numbers}
    for name, column in columns.items():
        if column.number_format and column.number_format.symbols:
            (symbols[name],) = column.number_format.symbols.values()
            decimal = decimal or column.number_format.decimal
    zones = {name: c.zone or source.get("zones", {}).get(name) for name, c in columns.items()}
    in_file = source.get("date_layouts", {})
    layouts = {name: c.date_layouts or in_file.get(name) for name, c in columns.items()}
    return Notation(
        decimal,
        source.get("separator"),
        tuple(source.get("missing", ())),
        symbols,
        source.get("first_year"),
        {name: zone for name, zone in zones.items() if zone and zone != "UTC"},
        {name: tuple(own) for name, own in layouts.items() if own},
    )


def least_common_count(n_rows: int) -> int:
    """How many rows a category, or being missing, needs to get a one-hot indicator."""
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


def _learn_column(column: pd.Series, index: int) -> _Column:
    """Infer one column's role, and choose its features and the values that fill missing cells."""
    role, name = roles.infer_role(column), str(column.name)
    order = dates.date_order(column) if role in ("date", "instant") else None
    zone = dates.zone_of(column) if role in ("date", "instant") else None
    number_format = NumberFormat()
    values = read_column(column, role, order, number_format)
    present = values[~pd.isna(values)]
    if role == "number" and len(present) > 1:
        if roles.is_row_number(name, present):
            return _Column(role, (), reason="row number")
        if roles.is_named_as_id(name) and (present == np.round(present)).all():
            role = "code"
    if role in ("category", "code"):
        return _learn_category(column, index, role, present)
    parts: dict[Kind, np.ndarray] = {"value": values}
    if role in ("date", "instant"):
        waves = dates.WAVES if dates.shows_seasons(present) else {}
        parts = {part: dates.date_part(values, part) for part in dates.PARTS | waves}
    _, varying, medians = _summarise(np.column_stack(list(parts.values())))
    summaries = zip(parts, varying, medians, strict=True)
    features = [Feature(index, kind, median) for kind, varies, median in summaries if varies]
    learnt = _finish(role, features, index, len(present), len(column))
    if role in ("date", "instant"):
        learnt.date_layouts = date_layouts(column, order)
    return replace(learnt, date_order=order, zone=zone, number_format=number_format)


def _finish(role: Role, features: list[Feature], index: int, present: int, n_rows: int) -> _Column:
    """Add the flag of missing cells, if there are any."""
    if present == 0:
        return _Column(role, (), reason="empty")
    if present < n_rows:
        features.append(Feature(index, "missing"))
    return _Column(role, tuple(features), n_rows - present)


def _learn_category(column: pd.Series, index: int, role: Role, present: ColumnValues) -> _Column:
    """Learn a category's labels, their order and which are rare; or leave the column out."""
    if not len(present):
        return _Column(role, (), reason="empty")
    tally = pd.Series(present).value_counts(sort=False)
    is_declared = isinstance(column.dtype, pd.CategoricalDtype)
    hardly_repeats = 2 * len(tally) >= len(present)
    if hardly_repeats and not is_declared and (reason := _lacks_common(tally, len(column))):
        return _Column(role, (), reason=reason)
    counts = dict(zip(tally.index.tolist(), tally.tolist(), strict=True))
    order, ignores_case = _ordered_levels(column, role), False
    if role == "category":
        counts, order, ignores_case = _merge_spellings(counts, order)
    learnt = _Column(role, (), len(column) - len(present), counts=counts, order=order)
    if len(counts) > 1 or learnt.n_missing:
        learnt.features = (Feature(index, "level"),)
        learnt.labels = learnt.order or tuple(sorted(counts))
    least = least_common_count(len(column))
    rare = {at: n for at, x in enumerate(learnt.labels) if 0 < (n := counts.get(x, 0)) < least}
    share = sum(rare.values()) / len(column)
    learnt.facts = LabelFacts(ignores_case, learnt.n_missing > 0, share, tuple(rare))
    return learnt


def _merge_spellings(
    counts: dict[Any, int], order: tuple[Any, ...]
) -> tuple[dict[Any, int], tuple[Any, ...], bool]:
    """The counts and the order with one spelling for each label, and whether case was ignored."""
    texts = dict.fromkeys(order, 0) | counts
    # An order that ranks `a` apart from `A` says that they differ.
    ignores_case = not case_matters(texts) and len(set(map(fold, order))) == len(order)
    usual, merged = usual_spellings(texts, ignores_case), Counter[str]()
    for text, count in counts.items():
        merged[usual[text]] += count
    return merged, tuple(dict.fromkeys(usual[text] for text in order)), ignores_case


def _lacks_common(counts: Collection[int], n_rows: int) -> str | None:
    """The reason to leave out a column that has no common label; otherwise None."""
    if len(counts) == 1 or max(counts) >= least_common_count(n_rows):
        return None
    kind = "identifier" if max(counts) == 1 else "identifier or free text"
    return f"{kind}: {len(counts):,} values, none of them common"


def _ordered_levels(column: pd.Series, role: Role) -> tuple[float | str, ...]:
    """Every level of an ordered category, lowest first, even if no row has it; else nothing."""
    if not (isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered):
        return ()
    each = read_column(pd.Series(column.cat.categories, dtype=column.dtype), role, None)
    return tuple(pd.Series(each).dropna().drop_duplicates().tolist())


def _with_indicators(
    column: _Column, index: int, n_rows: int, least: int, most: int | None
) -> _Column:
    """One-hot encode a category: the levels, and missing, that have at least `least` rows."""
    counts = column.counts or {}
    seen = tuple(level for level in column.order if level in counts)
    order = seen if 2 <= len(seen) <= MAX_CATEGORIES else ()
    if not most and (reason := _lacks_common(counts.values(), n_rows)):
        return _Column(column.role, (), reason=reason)
    common = (level for level, count in counts.items() if count >= least)
    levels = sorted(common, key=lambda level: (-counts[level], level))[: most or MAX_CATEGORIES]
    # Where one indicator says it all, the most common category is the baseline.
    if has_gaps := column.n_missing >= least:
        is_enough = len(counts) == 1 and not cells.is_missing_mark(str(next(iter(counts))))
    else:
        is_enough = len(counts) == len(levels) <= 2
    levels = levels[1:] if is_enough else levels
    features = [Feature(index, "equals", level) for level in sorted(levels)]
    features += [Feature(index, "missing")] * has_gaps
    others = counts.keys() - levels
    is_base = len(others) == 1 and min(counts.values()) >= least
    share = 0.0 if is_base else sum(counts[level] for level in others) / n_rows
    facts = replace(column.facts or LabelFacts(), rare_share=share, rare_codes=())
    kept = tuple(sorted(others)) if len(others) <= _MOST_OTHER_LEVELS else None
    return _Column(column.role, tuple(features), order=order, other_levels=kept, facts=facts)
