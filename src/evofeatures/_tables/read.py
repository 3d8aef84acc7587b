"""Reads a table from a file as people really save it. docs/tables.md gives the rules."""

import csv
import warnings
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from evofeatures._core.files import StrPath
from evofeatures._tables import cells, dates, roles
from evofeatures._tables.files.blocks import FileLayout, read_blocks
from evofeatures._tables.files.columns import Expected
from evofeatures._tables.names import find_column, find_columns, listed, loose, match_names


def read_table(
    path: StrPath,
    *,
    known: Collection[str] = (),
    categorical: Collection[str] | None = None,
    numeric: Collection[str] | None = None,
    ignore: Collection[str] | None = None,
    ordered: Collection[str] | None = None,
    **layout: Any,
) -> pd.DataFrame:
    """A whole file, or stdin for "-", with its numbers and dates typed and its rows numbered.

    `known` are column names that help to find the header. `layout` holds fields of `FileLayout`.
    """
    options = FileLayout(**layout)
    flags = [*(categorical or ()), *(ignore or ())]
    orders = dict(map(_name_and_levels, ordered or ()))
    texts = [*orders, *flags, *(part for flag in flags for part in flag.split(","))]
    table = pd.concat(read_blocks(path, options, Expected(names=known, texts=texts)))
    table = table.drop(columns=find_columns(ignore, table.columns))
    for name in find_columns(numeric, table.columns):
        table[name] = cells.as_numbers(table[name])
    for name in find_columns(categorical, table.columns):
        table[name] = table[name].astype("category")
    for given, levels in orders.items():
        name = find_column(given, table.columns)
        table[name] = _in_order(table[name], levels)
    for name, dtype in table.dtypes.items():
        if dtype.kind == "O" and not isinstance(dtype, pd.CategoricalDtype):
            table[name] = _finish_text(table[name], options)
    return _without_totals(table)


def read_training_table(
    path: StrPath,
    target: str,
    *,
    labels: StrPath | None = None,
    also: Iterable[str | None] = (),
    **options: Any,
) -> tuple[pd.DataFrame, pd.Series]:
    """X and y. With `labels`, y and the columns in `also` come from that second file."""
    if labels is None:
        table = read_table(path, known=[target], **options)
        if options.get("transpose") and not match_names([target], table.columns.tolist()):
            raise ValueError(f"No row is named {target!r}. Pass --labels FILE if it is elsewhere.")
        table, y = _split_off(table, find_column(target, table.columns))
    else:
        shared = {key: options.get(key) for key in ("missing", "date_order")}
        table, about = _join(
            read_table(path, **options), read_table(labels, known=[target], **shared)
        )
        y = about[find_column(target, about.columns, "The labels file")]
        for name in match_names(filter(None, also), about.columns.tolist()).values():
            table[name] = about[name]
    if table.shape[1] == 0:
        raise ValueError(f"The table has no column besides the target {y.name!r}.")
    is_whole = y.dtype.kind == "f" and y.abs().max() < 2**53 and (y % 1 == 0).all()
    return table, y.astype(np.int64) if is_whole else y  # So that classes show as 1, not 1.0.


def _name_and_levels(flag: str) -> tuple[str, list[str]]:
    name, equals, text = flag.partition("=")
    levels = [level.strip() for level in next(csv.reader([text], skipinitialspace=True), [])]
    if not equals or len(levels) < 2 or len(set(levels)) < len(levels):
        raise ValueError(f"--ordered takes COLUMN=low,mid,high, each level once; got {flag!r}.")
    return name, levels


def _in_order(column: pd.Series, levels: list[str]) -> pd.Categorical:
    codes, texts = cells.distinct_texts(column)
    unlisted = [text not in levels and not cells.is_missing_mark(text) for text in texts]
    if any(unlisted):
        problem = "is not among the levels that --ordered lists."
        raise cells.cell_error(column, cells.first_row(codes, unlisted), problem)
    ranks = np.append(pd.Index(levels).get_indexer(texts), -1)
    return pd.Categorical.from_codes(ranks[codes], levels, ordered=True)


def _split_off(table: pd.DataFrame, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """As `pop`, which takes seconds on a wide frame."""
    return table.drop(columns=name), table[name]


def _finish_text(column: pd.Series, layout: FileLayout) -> pd.Series:
    """Dates are read here, once, so that every later split of the rows reads them alike."""
    role = roles.infer_role(column)
    if role in ("date", "instant"):
        return dates.as_date_series(column, layout.date_order or dates.date_order(column))
    if role == "boolean":
        return column.map(lambda cell: str(cell).capitalize(), na_action="ignore")
    if role == "category":
        _warn_of_doubtful_labels(column)
    return column


def _warn_of_doubtful_labels(column: pd.Series) -> None:
    labels = cells.distinct_texts(column)[1]
    if 1 < len(labels) <= 1000 and (unit := roles.shared_unit(labels)):
        message = f"Column {column.name!r} is read as categories, since its cells hold {unit!r}."
        warnings.warn(message, stacklevel=2)
    first_spelling: dict[str, str] = {}
    for label in labels if len(labels) <= 1000 else ():
        if (twin := first_spelling.setdefault(loose(label).rstrip("."), label)) != label:
            message = f"Column {column.name!r} has both {twin!r} and {label!r}, as two categories."
            warnings.warn(message, stacklevel=2)
            return


def _without_totals(table: pd.DataFrame) -> pd.DataFrame:
    """Drop a last row that has no label but adds up every column of numbers that it fills."""
    numbers = table.iloc[:, :50].select_dtypes("number")
    last = numbers.iloc[-1].to_numpy(dtype=float)
    filled = ~np.isnan(last) & (last != 0)
    if len(table) < 10 or filled.sum() < 2:
        return table
    with np.errstate(all="ignore"):
        sums = numbers.iloc[:-1].sum().to_numpy(dtype=float)
        if not np.allclose(sums[filled], last[filled], rtol=1e-6, atol=0):
            return table
    if (numbers.iloc[:-1, filled].fillna(0) != 0).sum().min() < 5:
        return table  # In sparse columns, a match may be chance.
    warnings.warn(f"Skipped row {table.index[-1]}, which holds totals.", stacklevel=2)
    return table.iloc[:-1]


def _join(table: pd.DataFrame, about: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Align the labels file by sample name: the table's first column, or header if transposed."""
    if table.index.name:
        names = table.index.to_series()
    else:
        table, names = _split_off(table, table.columns[0])
    samples = _keys(names)
    overlaps = {name: samples.dropna().isin(_keys(about[name])).sum() for name in about}
    key = max(overlaps, key=overlaps.__getitem__)
    if overlaps[key] == 0:
        examples = listed(list(map(str, names)), 3)
        hint = "" if table.index.name else " Pass --transpose if the samples are columns."
        raise ValueError(f"No column of the labels file holds the sample names {examples}.{hint}")
    about = about.set_axis(_keys(about[key])).drop_duplicates()
    about = about[about.index.notna()]
    if about.index.has_duplicates:
        repeated = about[key][about.index.duplicated()].iloc[0]
        raise ValueError(f"The labels file lists the sample {repeated!r} twice.")
    if unlabelled := [str(name) for name in names[~samples.isin(about.index)]]:
        warnings.warn(f"The labels file does not list {listed(unlabelled, 5)}.", stacklevel=2)
    return table, about.reindex(samples).set_axis(table.index)


def _keys(names: pd.Series) -> pd.Index:
    """Sample names as text. One file may have read 007 as a number, so numbers are respelt."""
    codes, texts = cells.distinct_texts(names)
    keys = [text.lstrip("0") or "0" if text.isdigit() else text for text in texts]
    return pd.Index(np.array([*keys, None], dtype=object)[codes])
