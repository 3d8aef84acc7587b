"""Reads a table from a file as people really save it. docs/tables.md gives the rules."""

import csv
import dataclasses
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from evofeatures._core.files import StrPath
from evofeatures._tables import cells, dates, roles
from evofeatures._tables.blocks import read_blocks
from evofeatures._tables.date_layouts import date_layouts
from evofeatures._tables.encoding import Encoding, Notation
from evofeatures._tables.files.sources import open_bytes
from evofeatures._tables.frames import SOURCE, some_cells
from evofeatures._tables.layout import ANY, ANY_FIRST, Expected, FileLayout
from evofeatures._tables.limits import check_cells
from evofeatures._tables.names import find_column, find_columns, match_names
from evofeatures._tables.numbers import (
    FEW_LABELS,
    NumberFormat,
    differ_as_numbers,
    evidence_of_labels,
    looks_like_number,
)
from evofeatures._tables.sample_sheet import aligned
from evofeatures._tables.totals import without_unlabelled_total

_ROLE_ROWS = 20_000


def read_table(
    path: StrPath,
    *,
    known: Collection[str] = (),
    keys: Collection[str] = (),
    categorical: Collection[str] | None = None,
    numeric: Collection[str] | None = None,
    ignore: Collection[str] | None = None,
    ordered: Collection[str] | None = None,
    fitted: Encoding | None = None,
    **layout: Any,
) -> pd.DataFrame:
    """A whole file, or stdin for "-", with its numbers and dates typed and its rows numbered.

    `known` are column names that help to find the header. They and the `keys` stay text if, as
    numbers, they would lose something. A `fitted` model's columns are read as in its training.
    `layout` holds fields of `FileLayout`. How the cells were written is left in `attrs`.
    """
    options = FileLayout(**layout)
    flags = [*(categorical or ()), *(ignore or ())]
    orders = dict(map(_name_and_levels, ordered or ()))
    texts = [*orders, *flags, *(part for flag in flags for part in flag.split(","))]
    learnt = dict(zip(fitted.names, fitted.roles, strict=True)) if fitted else {}
    texts += [name for name, role in learnt.items() if role == "category"]
    notation = fitted.notation if fitted else Notation()
    expected = Expected(
        names=known,
        texts=texts,
        keys=[*known, *keys],
        notation=notation,
        labels=fitted.text_labels if fitted else (),
        categorical=categorical or (),
    )
    table, number_format = _read_whole(path, options, expected)
    table = table.drop(columns=find_columns(ignore, table.columns))
    amounts = find_columns(numeric, table.columns)
    for name in amounts:
        table[name] = cells.as_numbers(table[name], "", number_format)
    for name in find_columns(categorical, table.columns):
        table[name] = table[name].astype("category")
    for given, levels in orders.items():
        name = find_column(given, table.columns)
        table[name] = in_order(table[name], levels)
    fitted_as = {own: name for name, own in match_names(learnt, table.columns.tolist()).items()}
    targets, date_orders = match_names(known, table.columns.tolist()).values(), {}
    zones, layouts, first_year = {}, {}, options.first_year or notation.first_year
    with_offsets = {}
    for name, dtype in table.dtypes.items():
        role = learnt.get(fitted_as.get(name, ""))
        is_fitted_date = role in ("date", "instant")
        if not is_fitted_date:
            if dtype.kind != "O" or isinstance(dtype, pd.CategoricalDtype) or role == "category":
                continue
            table[name], role = _finish_text(table[name], number_format, name in targets)
        if role in ("date", "instant"):
            # Dates are read here, once, so that every later split of the rows reads them alike.
            assumed = fitted.date_orders.get(fitted_as.get(name, "")) if fitted else None
            date_orders[name] = options.date_order or dates.date_order(table[name], assumed)
            layouts[name] = date_layouts(table[name], date_orders[name])
            zone = zones[name] = dates.zone_of(table[name])
            if not fitted and zone != "UTC" and _has_offsets(table[name]):
                with_offsets[name] = "\0".join(map(str, table[name].fillna("").tolist()))
            zone = fitted.zone(fitted_as[name]) if fitted and is_fitted_date else zone
            table[name] = dates.as_date_series(table[name], date_orders[name], zone, first_year)
    if fitted:
        notation.check_symbols(
            {fitted_as[n]: s for n, s in number_format.symbols.items() if n in fitted_as}
        )
    table = without_unlabelled_total(table)
    table.attrs[SOURCE] = dataclasses.asdict(number_format) | {
        "date_orders": date_orders,
        "zones": zones,
        "date_layouts": layouts,
        "first_year": first_year,
        "numeric": amounts,
        # For older checkpoints, which had these times in UTC. pandas copies `attrs` at every step,
        # and so each column is one string.
        "texts_with_offsets": with_offsets,
    }
    return table


def _has_offsets(column: pd.Series) -> bool:
    """Whether a column of text has times that end in an offset from UTC, such as +09:00."""
    texts = some_cells(column.dropna(), 200).astype(str)
    return column.dtype.kind == "O" and bool(texts.str.contains(r":\d\d.*[-+]\d\d").any())


def read_training_table(
    path: StrPath,
    target: str,
    *,
    labels: StrPath | None = None,
    also: Iterable[str | None] = (),
    **options: Any,
) -> tuple[pd.DataFrame, pd.Series]:
    """X and y. With `labels`, y and the columns in `also` come from that second file."""
    named = list(filter(None, also))
    if labels is None:
        table = read_table(path, known=[target], keys=named, **options)
        if options.get("transpose") and not match_names([target], table.columns.tolist()):
            raise ValueError(f"No row is named {target!r}. Pass --labels FILE if it is elsewhere.")
        table, y = _split_off(table, find_column(target, table.columns))
    else:
        table, y = _with_sheet(path, labels, target, named, options)
    if table.shape[1] == 0:
        raise ValueError(f"The table has no column besides the target {y.name!r}.")
    if isinstance(y.dtype, pd.Int64Dtype):
        y = y.astype(object if y.hasnans else np.int64)
    is_whole = y.dtype.kind == "f" and y.abs().max() < 2**53 and (y % 1 == 0).all()
    return table, y.astype(np.int64) if is_whole else y  # So that classes show as 1, not 1.0.


def _with_sheet(
    path: StrPath, labels: StrPath, target: str, also: list[str], options: dict[str, Any]
) -> tuple[pd.DataFrame, pd.Series]:
    """X from `path`, and y from the sample sheet `labels`, matched by sample name."""
    for_both = ("missing", "date_order", "first_year", "fitted")
    shared: dict[str, Any] = {key: options.get(key) for key in for_both}
    sheet = read_table(labels, known=[target], keys=[ANY], **shared)
    target = find_column(target, sheet.columns, "The labels file")
    taken = list(match_names(also, sheet.columns.tolist()).values())
    # A flag that names a column of the sheet is for that file.
    own: dict[str, Any] = {}
    for option in ("categorical", "numeric", "ordered"):
        flags = options.get(option) or []
        if option != "ordered":
            flags = [name for flag in flags for name in _split_if_any(flag, [target, *taken])]
        own[option] = [f for f in flags if match_names([f.partition("=")[0]], [target, *taken])]
        options = options | {option: [flag for flag in flags if flag not in own[option]]}
    if any(own.values()):
        with warnings.catch_warnings(action="ignore"):
            sheet = read_table(labels, known=[target], keys=[ANY], **shared | own)
    table = read_table(path, keys=[ANY_FIRST, *also], **options)
    if table.index.name:
        names = table.index.to_series()
    else:
        table, names = _split_off(table, table.columns[0])
    sheet = aligned(sheet, names)
    for name in taken:
        table[name] = sheet[name]
    return table, sheet[target]


def _split_if_any(flag: str, columns: list[str]) -> list[str]:
    """A flag's names, if it lists one of `columns`; otherwise the flag whole."""
    return flag.split(",") if match_names(flag.split(","), columns) else [flag]


def _name_and_levels(flag: str) -> tuple[str, list[str]]:
    name, equals, text = flag.partition("=")
    levels = [level.strip() for level in next(csv.reader([text], skipinitialspace=True), [])]
    if not equals or len(levels) < 2 or len(set(levels)) < len(levels):
        raise ValueError(f"--ordered takes COLUMN=low,mid,high, each level once; got {flag!r}.")
    return name, levels


def in_order(column: pd.Series, levels: Sequence[float | str]) -> pd.Categorical:
    """The column as an ordered category with these `levels`. Raises for any other label."""
    codes, texts = cells.distinct_texts(column)
    places, names = cells.distinct_texts(pd.Series(levels))
    names = [names[place] for place in places]
    unlisted = [text not in names and not cells.is_missing_mark(text) for text in texts]
    if any(unlisted):
        problem = "is not among the levels that --ordered lists."
        raise cells.cell_error(column, cells.first_row(codes, unlisted), problem)
    ranks = np.append(pd.Index(names).get_indexer(texts), -1)
    return pd.Categorical.from_codes(ranks[codes], list(levels), ordered=True)


def _split_off(table: pd.DataFrame, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """The table without a column, and that column. `pop` takes seconds on a wide frame."""
    return table.drop(columns=name), table[name]


def _read_whole(
    path: StrPath, layout: FileLayout, expected: Expected
) -> tuple[pd.DataFrame, NumberFormat]:
    with open_bytes(path) as file:
        table, number_format = _joined_blocks(file, layout, expected)
        # A column that began as numbers and turned out to be labels is read again, as typed.
        objects = (name for name, dtype in table.dtypes.items() if dtype == np.dtype(object))
        mixed = [
            name for name in objects if pd.api.types.infer_dtype(table[name]).startswith("mixed")
        ]
        if labels := [name for name in mixed if roles.infer_role(table[name]) == "category"]:
            with warnings.catch_warnings(action="ignore"):
                expected = dataclasses.replace(expected, texts=[*expected.texts, *labels])
                return _joined_blocks(file, layout, expected)
    return table, number_format


def _joined_blocks(
    file: Any, layout: FileLayout, expected: Expected
) -> tuple[pd.DataFrame, NumberFormat]:
    blocks, n_cells = [], 0
    for block in read_blocks(file, layout, expected):
        check_cells(n_cells := n_cells + block.table.size)
        blocks.append(block)
    return pd.concat([block.table for block in blocks]), blocks[-1].number_format


def _finish_text(
    column: pd.Series, number_format: NumberFormat, is_target: bool
) -> tuple[pd.Series | np.ndarray, roles.Role]:
    """Convert a text column that holds numbers or booleans. Returns it with its role."""
    if _holds_numbers(column, is_target):
        column = pd.Series(
            cells.numbers_and_words(column, number_format), column.index, name=column.name
        )
    # Some rows are enough to tell labels from dates, and a fit looks at them all in any case.
    role = roles.infer_role(some_cells(column, _ROLE_ROWS))
    if role not in ("category", "date") and len(column) >= _ROLE_ROWS:
        role = roles.infer_role(column)
    if role == "boolean":
        return column.map(lambda cell: str(cell).capitalize(), na_action="ignore"), role
    labels = column.head(5000).dropna().astype(str).unique().tolist() if role == "category" else []
    if len(labels) > 1 and (unit := roles.shared_unit(labels)):
        message = f"Column {column.name!r} is read as categories, since its cells hold {unit!r}."
        warnings.warn(message, stacklevel=2)
    is_key = is_target or roles.is_named_as_id(str(column.name))
    if (
        not is_key
        and all(map(looks_like_number, labels))
        and (sign := evidence_of_labels(labels, len(column)))
    ):
        message = f"Column {column.name!r} is read as categories, since it has {sign}."
        warnings.warn(f"{message} For numbers, pass --numeric.", stacklevel=2)
    return column, role


def _holds_numbers(column: pd.Series, is_target: bool) -> bool:
    """Whether a key that was left as text holds numbers, and loses nothing as such."""
    top = Counter(cell for cell in column.head(1000).tolist() if isinstance(cell, str))
    filled = {cell: count for cell, count in top.items() if not cells.is_missing_mark(cell)}
    if 2 * sum(n for cell, n in filled.items() if looks_like_number(cell)) <= sum(filled.values()):
        return False
    texts = [text for text in cells.distinct_texts(column)[1] if not cells.is_missing_mark(text)]
    if not all(map(looks_like_number, texts)):
        return (
            is_target
            and pd.api.types.infer_dtype(column) == "string"
            and any("," in t for t in texts)
        )
    return not differ_as_numbers(texts) or (is_target and len(texts) > FEW_LABELS)
