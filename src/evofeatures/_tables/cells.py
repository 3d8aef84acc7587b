"""Reads a column's cells as text, numbers or booleans, naming any cell that does not fit."""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

from evofeatures._tables.numbers import NUMBER, NumberFormat, numbers_among

# What people and programs write for "no value". Among numbers, booleans and dates these are
# always missing; among text they may be labels.
MISSING_MARKS = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"}
    | {"?", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)
BOOLEANS = {"true": 1.0, "false": 0.0}


def cell_error(column: pd.Series, position: int, problem: str) -> ValueError:
    """An error that names a cell. Its row is the index's label: for a file, the row number."""
    value = column.iloc[position]
    shown = repr(str(value)[:60]) if isinstance(value, str) else str(value)
    return ValueError(f"Row {column.index[position]}, column {column.name!r}: {shown} {problem}")


def first_row(codes: np.ndarray, flagged: Any) -> int:
    """The position of the first cell whose distinct value is flagged."""
    return int(np.append(flagged, False)[codes].argmax())


def distinct_texts(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Factorise a column as stripped text: each cell's code, -1 if blank, and the texts."""
    try:
        codes, values = pd.factorize(column)
    except TypeError:
        raise TypeError(
            f"Column {column.name!r} holds lists or other containers: each argument must be a "
            "string, a number, a boolean or a date."
        ) from None
    originals = values.tolist()
    texts = [(v.strip(" ") if type(v) is str else _text(v)) or None for v in originals]
    if texts == originals:
        return codes, originals
    merged, distinct = pd.factorize(np.array(texts, dtype=object))
    return np.append(merged, -1)[codes], distinct.tolist()


def is_missing_mark(text: str) -> bool:
    return text.lower() in MISSING_MARKS


def as_numbers(
    column: pd.Series, advice: str = "", number_format: NumberFormat | None = None
) -> np.ndarray:
    """The column as float64, with NaN for missing; it may be a view. `advice` ends an error."""
    if column.dtype.kind in "biuf":
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    elif (values := numbers_and_words(column, number_format or NumberFormat())).dtype == object:
        first = next(at for at, value in enumerate(values) if isinstance(value, str))
        raise cell_error(column, first, f"is not a number.{advice}")
    if np.isinf(values).any():
        problem = "is infinite. Leave the cell empty to mark it as missing."
        raise cell_error(column, int(np.isinf(values).argmax()), problem)
    return values


def numbers_and_words(column: pd.Series, number_format: NumberFormat) -> np.ndarray:
    """Text as float64 or, if some cells are words, as objects. Raises for a misspelt number."""
    codes, texts = distinct_texts(column)
    stripped, name = list(map(str.strip, texts)), str(column.name)
    if any(mark in "".join(texts) for mark in number_format.ambiguous_marks):
        number_format.learn(stripped)
    gaps = {"", *number_format.missing, *numbers_among(number_format.missing)}
    values: list[float | str] = []
    for at, text in enumerate(stripped):
        value = (
            math.nan if text in gaps or is_missing_mark(text) else number_format.read(text, name)
        )
        if isinstance(value, str):
            raise cell_error(column, int((codes == at).argmax()), value)
        if value is None:
            values.append(BOOLEANS.get(text.lower(), text))
        else:
            values.append(math.nan if value in gaps else value)
    if number_format.symbols.get(name) == "%" and any(text.endswith("%") for text in stripped):
        pairs = zip(stripped, values, strict=True)
        bare = ["%" not in text and isinstance(v, float) and 0 < abs(v) <= 1 for text, v in pairs]
        if any(bare):
            problem = "is ambiguous among percentages: it may be a fraction. Write it with its %."
            raise cell_error(column, first_row(codes, bare), problem)
    has_words = any(isinstance(value, str) for value in values)
    return np.array([*values, math.nan], dtype=object if has_words else np.float64)[codes]


def without_values(table: Any, missing: Collection[str]) -> Any:
    """A frame or array in which the cells that equal one of `missing` are missing."""
    if not missing:
        return table
    if isinstance(table, np.ndarray):
        return np.where(np.isin(table, numbers_among(missing)), np.nan, table)
    return table.mask(table.isin([*missing, *numbers_among(missing)]))


def as_booleans(column: pd.Series) -> np.ndarray:
    spellings = {**BOOLEANS, "1": 1.0, "0": 0.0}
    return parse_cells(column, lambda text: spellings.get(text.lower()), "is not true or false.")


def as_codes(column: pd.Series) -> np.ndarray:
    """Read a category whose labels are numbers. Other text is an unseen label, and gives inf."""
    return parse_cells(column, lambda text: float(text) if NUMBER.fullmatch(text) else math.inf, "")


def as_seconds(column: pd.Series) -> np.ndarray:
    """Durations in seconds. Numbers are taken to be seconds already."""
    if column.dtype.kind in "iuf":
        return as_numbers(column)
    return parse_cells(column, _seconds, "is not a duration.")


def parse_cells(
    column: pd.Series, parse: Callable[[str], float | None], problem: str
) -> np.ndarray:
    """Parse each distinct text once. `parse` returns None for a text that has the `problem`."""
    codes, texts = distinct_texts(column)
    values = [math.nan if is_missing_mark(text) else parse(text) for text in texts]
    if None in values:
        raise cell_error(column, first_row(codes, [value is None for value in values]), problem)
    return np.array([*values, math.nan], dtype=np.float64)[codes]


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))  # pandas turns 3 into 3.0 when a column has a gap.
    return (
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    ).strip(" ")


def _seconds(text: str) -> float | None:
    try:
        return float(text) if NUMBER.fullmatch(text) else pd.Timedelta(text).total_seconds()
    except ValueError:
        return None
