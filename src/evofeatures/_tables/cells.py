"""Reads a column's cells as text, numbers or booleans, naming any cell that does not fit."""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

from evofeatures._tables.numbers import NUMBER, Spelling, read_number

# What people and programs write for "no value". Among numbers, booleans and dates these are
# always missing; among text they may be labels.
MISSING_MARKS = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"}
    | {"?", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)
BOOLEANS = {"true": 1.0, "false": 0.0}


def cell_error(column: pd.Series, position: int, problem: str) -> ValueError:
    """Rows are named by the column's index, which for a file holds its row numbers."""
    value = column.iloc[position]
    shown = repr(str(value)[:60]) if isinstance(value, str) else str(value)
    return ValueError(f"Row {column.index[position]}, column {column.name!r}: {shown} {problem}")


def first_row(codes: np.ndarray, flagged: Any) -> int:
    """The position of the first cell whose distinct value is flagged."""
    return int(np.append(flagged, False)[codes].argmax())


def distinct_texts(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's index into the distinct texts, without their padding; -1 is missing or blank."""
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


def as_numbers(column: pd.Series, advice: str = "", spelling: Spelling | None = None) -> np.ndarray:
    """float64 with NaN for missing. May be a view of the column."""
    if column.dtype.kind in "biuf":
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    elif (values := numbers_and_words(column, spelling or Spelling())).dtype == object:
        first = next(at for at, value in enumerate(values) if isinstance(value, str))
        raise cell_error(column, first, f"is not a number.{advice}")
    if np.isinf(values).any():
        problem = "is infinite. Leave the cell empty to mark it as missing."
        raise cell_error(column, int(np.isinf(values).argmax()), problem)
    return values


def numbers_and_words(column: pd.Series, spelling: Spelling) -> np.ndarray:
    """Text as float64 or, if some cells are words, as objects. Raises for a misspelt number."""
    codes, texts = distinct_texts(column)
    stripped, name = list(map(str.strip, texts)), str(column.name)
    if any(mark in "".join(texts) for mark in spelling.doubted):
        spelling.learn(stripped)
    gaps = {"", *spelling.missing, *_as_floats(spelling.missing)}
    values: list[float | str] = []
    for at, text in enumerate(stripped):
        value = math.nan if text in gaps or is_missing_mark(text) else spelling.read(text, name)
        if isinstance(value, str):
            raise cell_error(column, int((codes == at).argmax()), value)
        if value is None:
            values.append(BOOLEANS.get(text.lower(), text))
        else:
            values.append(math.nan if value in gaps else value)
    if spelling.symbols.get(name) == "%" and any(text.endswith("%") for text in stripped):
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
        return np.where(np.isin(table, _as_floats(missing)), np.nan, table)
    return table.mask(table.isin([*missing, *_as_floats(missing)]))


def as_booleans(column: pd.Series) -> np.ndarray:
    spellings = {**BOOLEANS, "1": 1.0, "0": 0.0}
    return parse_cells(column, lambda text: spellings.get(text.lower()), "is not true or false.")


def as_codes(column: pd.Series) -> np.ndarray:
    """Categories that are numbers. Any other text is a category never seen, and gives infinity."""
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


def _as_floats(texts: Collection[str]) -> list[float]:
    return [number[0] for text in texts if (number := read_number(text, "."))]


def _seconds(text: str) -> float | None:
    try:
        return float(text) if NUMBER.fullmatch(text) else pd.Timedelta(text).total_seconds()
    except ValueError:
        return None
