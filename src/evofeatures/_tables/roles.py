"""Infers a column's role: a number, a category, a date, or an identifier."""

import re
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from evofeatures._tables import cells, dates, frames
from evofeatures._tables.numbers import NUMBER, differ_as_numbers, evidence_of_labels, read_number

# A "code" is a category whose labels are numbers. A "date" counts as its clock is written, and
# an "instant" is first converted to its column's time zone. A "time" is a time of day.
Role = Literal[
    "number", "boolean", "category", "code", "date", "instant", "time", "duration", "ignored"
]

# What a table's rows often are, and so what a "patient_no" or a "Subject" numbers.
_THINGS = (
    "patient|pat|pt|subject|subj|participant|respondent|person|individual|donor|animal|mouse"
    "|specimen|customer|client|member|user|account|employee|student|applicant|household"
    "|policy|invoice|transaction|ticket|accession|study|entry"
)
_NUMBERED = r"[\W_]*(?:(?:no|nr|num|number)\.?|#)"
_ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid))$|[a-z](?:Id|ID)$|^(?i:id[\W_])"
    rf"|(?i:^(?:mrn|(?:{_THINGS})(?:{_NUMBERED}|[\W_]*(?:id|key|code)))$)"
)
_UNNAMED = re.compile(r"|Unnamed: 0(?:\.\d)?|column 1|\.\.\.1")  # An index, as programs name it.
_COUNTER_NAME = re.compile(
    rf"{_UNNAMED.pattern}|index|idx|row_?(?:names?|id)?|seqn?|level_0|__index_level_0__"
    rf"|(?:{_THINGS}|obs|observation|case|record|sample|serial|row)(?:[\W_]*(?:index|idx))?"
    rf"|(?:.*[\W_]|.*(?-i:[a-z](?=N))|row|case|record|sample|serial|s)?{_NUMBERED}",
    re.IGNORECASE,
)
# These number a quantity, such as time, and not the rows.
_ORDINAL_NAME = re.compile(
    r"day|week|month|year|quarter|period|time|cycle|step|trial|round|visit|session|frame|generation"
    r"|passage|dose|floor|atom|mass|carbon|proton|neutron|quantum|mode|wave|reynolds|copy|total",
    re.IGNORECASE,
)
_QUANTITY = re.compile(r"[<>~=$€£¥(]{0,2} ?[-+]?[$€£¥]?\d[\d.,' ]*(?P<unit>[^\d]{0,12})")
_SAMPLE = 1000
_FEW = 10
ADVICE = (
    " Correct the cell, or pass --missing with this value, or --categorical or --ignore with the"
    " column (in Python, give it the category dtype or drop it)."
)


def is_named_as_id(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def is_named_as_counter(name: str) -> bool:
    return _COUNTER_NAME.fullmatch(name) is not None and not _ORDINAL_NAME.search(name)


def is_row_number(name: str, values: np.ndarray) -> bool:
    """Whether a column only numbers the rows: distinct whole numbers, named like a counter."""
    if not is_named_as_counter(name):
        return False
    whole = bool((values == np.round(values)).all())
    distinct = whole and len(np.unique(values)) == len(values)
    is_dense = values.min() >= 0 and np.ptp(values) <= 10 * len(values)
    return distinct and bool(is_dense or _UNNAMED.fullmatch(name))


def may_not_be_quantity(table: frames.Table, names: Sequence[str]) -> np.ndarray:
    """Which columns could be keys, row numbers or dates although they are stored as numbers."""
    suspects = np.array([is_named_as_id(name) or is_named_as_counter(name) for name in names])
    if len(numbers := np.flatnonzero(frames.has_number_type(table))):
        some_rows = frames.take_rows(table, slice(None, None, len(table) // 50 + 1))
        largest = np.fmax.reduce(frames.take_numbers(some_rows, numbers))
        suspects[numbers] |= dates.may_be_digit_date(largest)
    if declared := set(getattr(table, "attrs", {}).get(frames.SOURCE, {}).get("numeric", ())):
        suspects &= [name not in declared for name in names]
    return suspects


def shared_unit(labels: list[str]) -> str | None:
    """The unit, if every label is a number with that same unit after it."""
    units = {match and match["unit"].strip() for match in map(_QUANTITY.fullmatch, labels)}
    return units.pop() if len(units) == 1 else None


def _is_number(text: str) -> bool:
    """Whether text is a number. 1,2 needs a currency or percent sign, as it may be a list."""
    return bool(
        NUMBER.fullmatch(text) or read_number(text, ".") or (read_number(text, ",") or (0, ""))[1]
    )


def _is_season(text: str) -> bool:
    """Whether text such as 2010-11 spans two years, and so may be a season and not a month."""
    match = re.fullmatch(r"(\d{4})[-/](\d\d)", text)
    return bool(match and (int(match[1]) + 1) % 100 == int(match[2]))


def infer_role(column: pd.Series) -> Role:
    """The role that a column's type and cells suggest. Raises for numbers with a stray word."""
    kind = column.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: column {column.name!r}.")
    if kind == "M":
        return "instant" if dates.is_instant(column) else "date"
    if kind in "iu" and is_named_as_id(str(column.name)) and (column >= 2**53).any():
        return "category"  # As floats, such keys would merge.
    if kind in "iuf" and not is_named_as_id(str(column.name)) and dates.are_digit_dates(column):
        return "date"
    if kind in "biufm":
        return {"b": "boolean", "m": "duration"}.get(kind, "number")  # type: ignore[return-value]

    codes, texts = cells.distinct_texts(column)
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    # Evenly spaced distinct values stand for all: a text column may hold a million of them.
    step = len(texts) // _SAMPLE + 1
    sample = {
        text: int(count)
        for text, count in zip(texts[::step], counts[::step], strict=True)
        if not cells.is_missing_mark(text)
    }
    if not sample:
        return "category"

    def share(test: Callable[[str], object]) -> float:
        return sum(count for text, count in sample.items() if test(text)) / sum(sample.values())

    if share(lambda text: text.lower() in cells.BOOLEANS) == 1:
        return "boolean"
    if isinstance(column.dtype, pd.CategoricalDtype) or is_named_as_id(str(column.name)):
        is_numeric = all(map(NUMBER.fullmatch, texts)) and not differ_as_numbers(texts)
        return "code" if is_numeric else "category"
    if evidence_of_labels(texts, len(column)):
        return "category"
    # A few times, such as the starts of shifts, are labels.
    filled = (text for text in texts if not cells.is_missing_mark(text))
    if len(sample) > _FEW and all(dates.hours(text) is not None for text in filled):
        return "time"
    if share(dates.looks_like_date) > 0.5 and share(_is_season) < 1:
        return "instant" if dates.is_instant(column) else "date"
    numeric, quantities = share(_is_number), share(_QUANTITY.fullmatch)
    words = [text for text in sample if not _is_number(text)]
    units = {match["unit"].strip() for match in map(_QUANTITY.fullmatch, words) if match}
    varied = len(sample) > min(_FEW, max(len(column) // 2, 3))  # Unlike "36 months", "60 months".
    mostly_numbers = numeric > 0.5 and (len(words) <= _FEW or quantities >= 0.9)
    numbers_with_units = quantities >= 0.9 and varied and len(units) <= 2
    if mostly_numbers or numbers_with_units:
        values = pd.Series(cells.as_numbers(column, ADVICE), name=column.name)
        return "date" if dates.are_digit_dates(values) else "number"
    return "category"
