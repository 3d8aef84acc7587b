"""Recognises and reads dates, and takes them apart. It never guesses the order of day and month."""

import datetime
import math
import re
from collections.abc import Callable
from typing import Literal

import numpy as np
import pandas as pd
from dateutil import parser

from evofeatures._tables.cells import (
    cell_error,
    distinct_texts,
    first_row,
    is_missing_mark,
    parse_cells,
)
from evofeatures._tables.numbers import read_number

DateOrder = Literal["dmy", "mdy", "ymd"]
DatePart = Literal["days", "month", "weekday", "hour", "year_sin", "year_cos"]

_TIME = r"(?:(?:T|,?\s+)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[AP]M)?\s*(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"  # noqa: E501
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_YEAR = r"(?:\d{4}|\d\d)"
_DATE = re.compile(
    r"(?:(?P<iso>\d{4}[-/.]\d\d?[-/.]\d\d?)"
    rf"|(?P<first>\d\d?)[-/.] ?(?P<second>\d\d?)[-/.] ?(?P<third>{_YEAR})"
    rf"|(?:[a-z]{{3,9}},? )?(?:{_DAY}[- /]?{_MONTH},?[- /]?{_YEAR}|{_MONTH}[- ]{_DAY},?[- ]{_YEAR})"
    rf"|\d{{4}}[- ]{_MONTH}[- ]\d\d?){_TIME}",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,]\d+)?)?\s*(?:([AP])M)?", re.IGNORECASE)
_SECONDS_A_DAY = 86_400
# A spreadsheet counts days from here. Only the years 1927 to 2119 are told from other numbers.
_SERIAL_START, _SERIALS = np.datetime64("1899-12-30", "s"), (10_000, 80_000)
_ISO_START = r"\d{4}-\d\d-\d\d"

# Each takes whole seconds since 1970, none of them missing.
PARTS: dict[DatePart, Callable[[np.ndarray], np.ndarray]] = {
    "days": lambda seconds: seconds / _SECONDS_A_DAY,
    "month": lambda seconds: seconds.astype("M8[s]").astype("M8[M]").astype(np.int64) % 12 + 1,
    "weekday": lambda seconds: (seconds // _SECONDS_A_DAY + 3) % 7 + 1,  # Monday is 1.
    "hour": lambda seconds: seconds // 3600 % 24,
}
# A smooth season. Without it, a search fits what `month` leaves over by bending the trend.
SECONDS_A_YEAR = 31_556_952
WAVES: dict[DatePart, Callable[[np.ndarray], np.ndarray]] = {
    "year_sin": lambda seconds: np.sin(seconds * (math.tau / SECONDS_A_YEAR)),
    "year_cos": lambda seconds: np.cos(seconds * (math.tau / SECONDS_A_YEAR)),
}


def looks_like_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def hours(text: str) -> float | None:
    """A time of day as hours since midnight: 8:30 PM is 20.5. None for any other text."""
    if (match := _CLOCK.fullmatch(text)) is None:
        return None
    hour, minute, second = (int(field or 0) for field in match.groups()[:3])
    if match[4]:
        hour = hour % 12 + 12 * (match[4].upper() == "P")
    return (3600 * hour + 60 * minute + second) / 3600


def as_hours(column: pd.Series) -> np.ndarray:
    return parse_cells(column, hours, "is not a time of day such as 08:30.")


def has_time_zone(column: pd.Series) -> bool:
    first = column.dropna().head(1).astype(str).tolist()
    return any((match := _DATE.fullmatch(text.strip())) and match["zone"] for text in first)


def date_order(column: pd.Series, assumed: DateOrder | None = None) -> DateOrder | None:
    """The order that a column's dates such as 03/04/2020 prove, or else the `assumed` one."""
    if column.dtype.kind == "M":
        return assumed
    column = column[~column.astype(str).str.match(_ISO_START, na=False)]
    if column.empty:
        return assumed
    codes, texts = distinct_texts(column)
    matches = [_DATE.fullmatch(text) for text in texts]
    pairs = np.array(
        [(int(m["first"] or 0), int(m["second"] or 0)) if m else (0, 0) for m in matches]
    )
    first, second = pairs.reshape(-1, 2).T
    if (first > 31).any():
        return "ymd"
    if assumed == "ymd" or not first.any():
        return assumed
    if (first > 12).any() or (second > 12).any():
        return "dmy" if (first > 12).sum() >= (second > 12).sum() else "mdy"
    if assumed is None and (first != second).any():
        raise cell_error(
            column,
            first_row(codes, first != second),
            "is an ambiguous date: the day or the month could come first. Pass --date-order dmy "
            "or mdy, or --categorical if it is no date (in Python, use pandas.to_datetime).",
        )
    return assumed


def as_dates(column: pd.Series, order: DateOrder | None) -> np.ndarray:
    """datetime64 in whole seconds, and in UTC where a zone is given. NaT is missing."""
    if column.dtype.kind == "M":
        return _to_seconds(pd.to_datetime(column, utc=True, cache=False))
    codes, texts = distinct_texts(column)
    spelt = pd.Series(texts, dtype=str)
    others = np.flatnonzero(~spelt.str.match(_ISO_START).to_numpy(bool)).tolist()
    if others:
        spelt.iloc[others] = [_year_first(texts[at], order) or "" for at in others]
    dates = _to_seconds(
        pd.to_datetime(spelt, format="ISO8601", errors="coerce", utc=True, cache=False)
    )
    # Only month names, 12-hour clocks and far years are left for the slow parser.
    for at in np.flatnonzero(np.isnat(dates)).tolist():
        serial = _from_serial(texts[at])
        dates[at] = _parse(spelt.iloc[at]) if serial is None else serial
    bad = np.isnat(dates)
    bad[bad] = [not is_missing_mark(texts[at]) for at in np.flatnonzero(bad)]
    if bad.any():
        in_order = f" in the order {order}" if order else ""
        raise cell_error(column, first_row(codes, bad), f"is not a date{in_order}.")
    return np.append(dates, np.datetime64("NaT", "s"))[codes]


def as_date_series(column: pd.Series, order: DateOrder | None) -> pd.Series:
    series = pd.Series(as_dates(column, order), index=column.index, name=column.name)
    return series.dt.tz_localize("UTC") if has_time_zone(column) else series


def date_part(dates: np.ndarray, part: DatePart) -> np.ndarray:
    missing, compute = np.isnat(dates), (PARTS | WAVES)[part]
    return np.where(missing, np.nan, compute(np.where(missing, 0, dates.view(np.int64))))


def shows_seasons(dates: np.ndarray) -> bool:
    """Whether dates, none missing, span a year and fall in enough months to trace a wave."""
    if len(np.unique(date_part(dates, "month"))) < 4:
        return False
    return bool(np.ptp(dates.view(np.int64)) >= SECONDS_A_YEAR)


def _to_seconds(stamps: pd.Series) -> np.ndarray:
    return stamps.dt.tz_convert(None).to_numpy().astype("M8[s]")


def _full_year(year: int) -> int:
    """The POSIX rule, which unlike dateutil's own does not move with today's date."""
    return year if year >= 100 else year + (2000 if year < 69 else 1900)


class _FixedCentury(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year if century_specified else _full_year(year)


_PARSER = parser.parser(_FixedCentury())


def _parse(text: str) -> np.datetime64:
    try:
        moment = _PARSER.parse(text if looks_like_date(text) else "", datetime.datetime(1970, 1, 1))
        return np.datetime64(
            moment.replace(tzinfo=None) - (moment.utcoffset() or datetime.timedelta()), "s"
        )
    except (ValueError, OverflowError):
        return np.datetime64("NaT", "s")


def _from_serial(text: str) -> np.datetime64 | None:
    number = read_number(text.replace(",", "."), ".")
    if number is None or not _SERIALS[0] <= number[0] <= _SERIALS[1]:
        return None
    return _SERIAL_START + np.timedelta64(round(number[0] * _SECONDS_A_DAY), "s")


def _year_first(text: str, order: DateOrder | None) -> str | None:
    """Respell an all-digit date so that it has one reading. None if `text` is no date."""
    match = _DATE.fullmatch(text)
    if match is None or not match["first"]:
        return text if match else None
    fields = dict(zip(order or "dmy", match.group("first", "second", "third"), strict=True))
    year, month, day = (int(fields[letter]) for letter in "ymd")
    if month > 12 or day > 31:
        return None
    return f"{_full_year(year):04}-{month:02}-{day:02}{text[match.end('third') :]}"
