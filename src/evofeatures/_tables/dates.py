"""Recognises and reads dates, and takes them apart. It never guesses the order of day and month."""

import datetime
import math
import re
import zoneinfo
from collections.abc import Callable
from typing import Literal

import numpy as np
import pandas as pd

from evofeatures._tables.cells import (
    cell_error,
    distinct_texts,
    first_row,
    is_missing_mark,
    parse_cells,
)
from evofeatures._tables.date_text import (
    FIRST_YEAR,
    YEARS_IN_DOUBT,
    ZONE,
    clock_time,
    date_fields,
    in_order,
    utc_offset,
)
from evofeatures._tables.frames import some_cells
from evofeatures._tables.numbers import read_number

DateOrder = Literal["dmy", "mdy", "ymd"]
DatePart = Literal["days", "month", "weekday", "hour", "year_sin", "year_cos"]

# In place of a zone: dates came with offsets such as +10:00, and each counts by its own clock.
LOCAL = "local"

_CLOCK = re.compile(r"(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,]\d+)?)?\s*(?:([AP])M)?", re.IGNORECASE)
_SECONDS_A_DAY = 86_400
# A spreadsheet counts days from here. Only the years 1927 to 2119 are told from other numbers.
_SERIAL_START, _SERIALS = np.datetime64("1899-12-30", "s"), (10_000, 80_000)
_ISO = r"^(\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?)(?:\.\d{3,})?"
_NOT_LOCAL = "is in UTC, but the model was fitted on local times. Give it in its local zone."
_PERIOD_NAME = re.compile(r"date|month|period|ym|yyyy|time", re.IGNORECASE)

# Each takes whole seconds since 1970, none of them missing.
PARTS: dict[DatePart, Callable[[np.ndarray], np.ndarray]] = {
    "days": lambda seconds: seconds / _SECONDS_A_DAY,
    "month": lambda seconds: seconds.astype("M8[s]").astype("M8[M]").astype(np.int64) % 12 + 1,
    "weekday": lambda seconds: (seconds // _SECONDS_A_DAY + 3) % 7 + 1,  # Monday is 1.
    "hour": lambda seconds: seconds // 3600 % 24,
}
# A smooth yearly cycle. Without it, a search bends the trend to fit what `month` leaves.
SECONDS_A_YEAR = 31_556_952
WAVES: dict[DatePart, Callable[[np.ndarray], np.ndarray]] = {
    "year_sin": lambda seconds: np.sin(seconds * (math.tau / SECONDS_A_YEAR)),
    "year_cos": lambda seconds: np.cos(seconds * (math.tau / SECONDS_A_YEAR)),
}


def looks_like_date(text: str) -> bool:
    """Whether one text is a date. Plain digits are left to `are_digit_dates`."""
    return not text.isdigit() and date_fields(text) is not None


def may_be_digit_date(values: np.ndarray) -> np.ndarray:
    """Which numbers lie where 202208, 20220819, 202208191030 or 20220819103000 would."""
    return np.any([(values >= 1900 * 10**n) & (values < 2100 * 10**n) for n in (2, 4, 8, 10)], 0)


def are_digit_dates(column: pd.Series) -> bool:
    """Whether every number of a column spells a date, such as 20220819, or a month."""
    values = column.to_numpy(float, na_value=np.nan)
    values = values[~np.isnan(values)]
    if not (len(values) and may_be_digit_date(values[:100]).all() and (values % 1 == 0).all()):
        return False
    values, is_named = np.unique(values), _PERIOD_NAME.search(str(column.name))
    if not may_be_digit_date(values).all() or values[-1] > 2 * values[0]:
        return False
    # One amount in eight ends as a month does, so months must show more than days.
    is_plain = len(np.unique(values % 100)) == 12 if values[0] < 1e6 else len(values) > 2
    spelt = (date_fields(f"{value:.0f}") for value in values[:: len(values) // 5000 + 1])
    return bool(is_plain or is_named) and all(fields and clock_time(fields) for fields in spelt)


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


def zone_of(column: pd.Series) -> str | None:
    """The zone in which a training column's dates count: a name, an offset, `LOCAL` or none."""
    if column.dtype.kind == "M":
        return None if column.dt.tz is None else _zone_name(column.dt.tz)
    texts = some_cells(column.dropna(), 200).astype(str).str.strip().unique()
    zones = {zone.upper() for text in texts if (zone := (date_fields(text) or {}).get("zone"))}
    offsets = set(map(utc_offset, zones))
    if zones & {"Z", "UTC"} or offsets == {0}:
        return "UTC"
    return LOCAL if zones and 0 not in offsets else None


def is_instant(column: pd.Series) -> bool:
    """Whether the dates have one zone, to which others can be converted."""
    return zone_of(column) not in (None, LOCAL)


def date_order(column: pd.Series, assumed: DateOrder | None = None) -> DateOrder | None:
    """Infer dmy, mdy or ymd for dates such as 03/04/2020. Raises if they are ambiguous.

    An `assumed` order is kept if the dates allow it.
    """
    if column.dtype.kind != "O":
        return assumed
    codes, texts = distinct_texts(column)
    others = np.flatnonzero(~pd.Series(texts, dtype=str).str.match(_ISO).to_numpy(bool))
    spelt = {at: f for at in others.tolist() if "first" in (f := date_fields(texts[at]) or {})}
    if not spelt:
        return assumed
    numbers = [(f["first"], f.get("middle", -1), f["third"]) for f in spelt.values()]
    first, middle, third = np.array(numbers).astype(int).T
    is_named = middle < 0  # As in 19-Aug-22.
    fitting: dict[DateOrder, int] = {
        "dmy": np.sum((first >= 1) & (first <= 31) & (middle <= 12)),
        "mdy": np.sum((first >= 1) & (first <= np.where(is_named, 31, 12)) & (middle <= 31)),
        "ymd": np.sum((third >= 1) & (third <= 31) & (middle <= 12)),
    }
    orders = [order for order, count in fitting.items() if count == max(fitting.values())]
    if assumed in orders:
        return assumed
    if fitting[orders[0]] < len(spelt):  # Reading will name the cell that does not fit.
        return orders[0]
    if "ymd" in orders and len(orders) > 1:
        # A field that reaches 30 or 31, where the other does not, is the day.
        starts_as_day, ends_as_day = first.max() >= 30, third.max() >= 30
        if not ends_as_day and (starts_as_day or is_named.all()):
            orders.remove("ymd")
        elif ends_as_day and not starts_as_day and len(set(third)) > 2 * len(set(first)):
            orders = ["ymd"]
    differs = ("ymd" in orders) | (~is_named & (first != middle))
    if len(orders) == 1 or not differs.any():
        return orders[0] if len(orders) == 1 else None
    raise cell_error(
        column,
        first_row(codes, np.isin(np.arange(len(texts)), np.array(list(spelt))[differs])),
        f"is an ambiguous date: its order could be {' or '.join(orders)}. Pass --date-order with "
        "one, or --categorical if it is no date (in Python, use pandas.to_datetime).",
    )


def as_dates(
    column: pd.Series,
    order: DateOrder | None,
    zone: str | None = None,
    first_year: int | None = None,
) -> np.ndarray:
    """The dates in local time, as datetime64 in whole seconds. NaT is missing.

    A date with a zone of its own is converted to `zone`, if that is a name or an offset.
    Two-digit years start at `first_year`.
    """
    if column.dtype.kind == "M":
        return _typed_dates(column, zone)
    codes, texts = distinct_texts(column)

    def refuse(flagged: np.ndarray, problem: str) -> None:
        if flagged.any():
            raise cell_error(column, first_row(codes, flagged), problem)

    dates, zones, is_in_doubt = _clock_times(texts, order, first_year or FIRST_YEAR)
    bad = np.isnat(dates)
    bad[bad] = [not is_missing_mark(texts[at]) for at in np.flatnonzero(bad)]
    refuse(bad, f"is not a date{f' in the order {order}' if order else ''}.")
    refuse(
        is_in_doubt & (first_year is None),
        "could be in either century. Pass --first-year with the earliest year that two digits can "
        "mean, such as 1930 (in Python, write the years in full).",
    )
    zone_codes, own_zones = pd.factorize(zones)
    for code, own in enumerate(own_zones if zone else ()):
        rows, offset = zone_codes == code, utc_offset(own)
        if zone == LOCAL:
            refuse(rows & (offset == 0), _NOT_LOCAL)
        elif zone and own:
            refuse(rows & (offset is None), f"cannot be converted to {zone}. Write its offset.")
            in_utc = pd.Series(dates[rows] - np.timedelta64(offset, "s")).dt.tz_localize("UTC")
            dates[rows] = _typed_dates(in_utc, zone)
    return np.append(dates, np.datetime64("NaT", "s"))[codes]


def as_date_series(
    column: pd.Series, order: DateOrder | None, zone: str | None, first_year: int | None
) -> pd.Series:
    """As `as_dates`, for a column that is yet to be encoded."""
    if column.dtype.kind == "M":
        return column
    series = pd.Series(as_dates(column, order, zone, first_year), column.index, name=column.name)
    return series.dt.tz_localize("UTC") if zone == "UTC" else series


def date_part(dates: np.ndarray, part: DatePart) -> np.ndarray:
    missing, compute = np.isnat(dates), (PARTS | WAVES)[part]
    return np.where(missing, np.nan, compute(np.where(missing, 0, dates.view(np.int64))))


def shows_seasons(dates: np.ndarray) -> bool:
    """Whether the dates, none missing, span a year and enough months to fit a yearly cycle."""
    if len(np.unique(date_part(dates, "month"))) < 4:
        return False
    return bool(np.ptp(dates.view(np.int64)) >= SECONDS_A_YEAR)


def _clock_times(
    texts: list[str], order: DateOrder | None, first_year: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each text: its time or NaT, its zone or "", and whether its century is in doubt."""
    # ISO 8601 is read in bulk. What follows it must be a zone.
    spelt = pd.Series(texts, dtype=str)
    codes, endings = pd.factorize(spelt.str.replace(_ISO + " ?", "", regex=True))
    is_iso = np.array([not end or bool(ZONE.fullmatch(end)) for end in endings.tolist()], bool)
    clocks = spelt.str.replace(_ISO + ".*", r"\1", regex=True) if any(endings) else spelt
    stamps = pd.to_datetime(
        clocks.where(is_iso[codes]), format="ISO8601", errors="coerce", cache=False
    )
    dates = stamps.to_numpy().astype("M8[s]")
    zones = np.where(is_iso, endings.to_numpy(object), "")[codes]
    is_in_doubt = np.zeros(len(texts), bool)
    for at in np.flatnonzero(np.isnat(dates)).tolist():
        if fields := date_fields(texts[at]):
            fields = in_order(fields, order)
            dates[at], zones[at] = clock_time(fields, first_year), fields.get("zone", "")
            is_in_doubt[at] = int(fields["year"]) in YEARS_IN_DOUBT
        else:
            dates[at] = _from_serial(texts[at])
    return dates, zones, is_in_doubt


def _typed_dates(column: pd.Series, zone: str | None) -> np.ndarray:
    if not isinstance(column.dtype, np.dtype | pd.DatetimeTZDtype):  # Held by Arrow.
        column = pd.Series(column.tolist(), column.index, name=column.name).pipe(pd.to_datetime)
    if column.dt.tz is not None:
        if zone == LOCAL and _zone_name(column.dt.tz) == "UTC" and column.notna().any():
            raise cell_error(column, int(column.notna().argmax()), _NOT_LOCAL)
        if zone and zone != LOCAL:
            column = column.dt.tz_convert(_time_zone(zone))
        column = column.dt.tz_localize(None)
    return column.to_numpy().astype("M8[s]")


def _zone_name(zone: datetime.tzinfo) -> str:
    if (offset := zone.utcoffset(None)) is not None:
        return str(datetime.timezone(offset)).removeprefix("UTC") or "UTC"
    return getattr(zone, "key", None) or getattr(zone, "zone", LOCAL)  # zoneinfo's, or pytz's.


def _time_zone(name: str) -> datetime.tzinfo:
    if (offset := utc_offset(name)) is not None and ZONE.fullmatch(name):
        return datetime.timezone(datetime.timedelta(seconds=offset))
    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, OSError):
        raise ValueError(f"This machine does not know the time zone {name!r}.") from None


def _from_serial(text: str) -> np.datetime64 | None:
    """The date of a spreadsheet's serial day number, or None."""
    number = read_number(text.replace(",", "."), ".")
    if number is None or not _SERIALS[0] <= number[0] <= _SERIALS[1]:
        return None
    return _SERIAL_START + np.timedelta64(round(number[0] * _SECONDS_A_DAY), "s")
