"""Reads dates in SQL, by the layouts that training had. A cell in any other is an error.

The databases' own parsers differ, and some pass over what they do not understand, such as PM. So a
cell is matched against patterns, and rewritten as `2020-12-31 23:59:59` before it is cast.
"""

import itertools
import re
from collections.abc import Callable, Iterator

from evofeatures._export.sql.dialects import Dialect, case, is_among, literal
from evofeatures._model.levels import MONTHS
from evofeatures._tables.date_layouts import ISO
from evofeatures._tables.date_text import FIRST_YEAR, YEARS_IN_DOUBT, utc_offset
from evofeatures._tables.dates import LOCAL
from evofeatures._tables.encoding import Encoding

_DIGIT, _LETTER = "[0-9]", "[a-z]"
_WIDTHS = {"%Y": [4], "%y": [2], "%m": [2, 1], "%d": [2, 1], "%q": [1], "%b": [3]}
_WIDTHS["%B"] = [9, 8, 7, 6, 5, 4]
_OF_ORDER = {"dmy": ("%d/%m/%Y",), "mdy": ("%m/%d/%Y",)}  # For a model that recorded no layouts.
_MOST_PATTERNS = 500


class DateReader:
    """Adds the steps that read one column. `add` names an expression, which the next can read."""

    def __init__(
        self, encoding: Encoding, name: str, dialect: Dialect, add: Callable[[str, str], str]
    ) -> None:
        self._name, self._dialect, self._add = name, dialect, add
        self._zone, self._first_year = encoding.zone(name), encoding.notation.first_year
        fallback = _OF_ORDER.get(encoding.date_orders.get(name, ""), ())
        self._layouts = encoding.notation.date_layouts.get(name, fallback)

    def read(self, text: str, has_lost_clock: str) -> str:
        """The timestamp of the lower-case `text`, or NULL if it is not a date that can be read.

        `has_lost_clock` tests for a type that keeps an instant but not its local time.
        """
        dated = self._add(self._date(text), "date")
        if any("%b" in layout.lower() for layout in self._layouts):
            numbers = (
                (literal(name), f"SUBSTR({dated}, 1, 5) || '{at:02}' || SUBSTR({dated}, 9)")
                for at, name in enumerate(map(str.lower, MONTHS), 1)
            )
            dated = self._add(case(numbers, dated, f"SUBSTR({dated}, 6, 3)"), "date")
        rest = f"LTRIM(SUBSTR({dated}, 11), 't:_, ')"
        is_short = self._starts(rest, [_DIGIT, "[:. ap]"])
        rest = self._add(case([(is_short, f"'0' || {rest}")], rest), "time")
        timed = self._add(f"SUBSTR({dated}, 1, 10) || ' ' || {self._clock(rest)}", "clock")
        tail = self._add(f"REPLACE(REPLACE(SUBSTR({timed}, 20), ' ', ''), '.', '')", "tail")
        half, hour = f"SUBSTR({tail}, 1, 2)", f"SUBSTR({timed}, 12, 2)"
        halves = [(f"{half} = 'pm' AND {hour} < '12'", "43200")]
        halves.append((f"{half} = 'am' AND {hour} = '12'", "-43200"))
        zone = case([(is_among(half, ["am", "pm"]), f"SUBSTR({tail}, 3)")], tail)
        zone = self._add(
            f"REPLACE(REPLACE(REPLACE({zone}, 'utc', 'z'), 'gmt', 'z'), ':', '')", "zone"
        )
        clock = self._shifted(
            self._dialect.timestamp.format(f"SUBSTR({timed}, 1, 19)"), case(halves, "0")
        )
        return self._in_zone(self._add(clock, "local"), zone, has_lost_clock)

    def _date(self, text: str) -> str:
        """`text` with the date that starts it as 2020-12-31, or as 2020-dec-31."""
        usable = [layout for layout in self._layouts if "%y" in layout.lower()]
        patterns = (own for layout in (ISO, *usable) for own in self._patterns(layout, text))
        branches = list(itertools.islice(patterns, _MOST_PATTERNS))
        if len(usable) < len(self._layouts) or len(branches) == _MOST_PATTERNS:
            raise ValueError(
                f"SQL cannot read the dates of the column {self._name!r} as training spelt them. "
                "Fit on dates such as 2020-12-31, or export to Python."
            )
        branches.sort(key=lambda branch: -len(branch[0]))  # 1/2/20 also starts 1/2/2021.
        return case(dict.fromkeys((self._starts(text, own), iso) for own, iso in branches))

    def _patterns(self, layout: str, text: str) -> Iterator[tuple[list[str], str]]:
        """For each width that its fields can have: a class for each character, and the ISO text."""
        parts = re.findall("%.|.", layout)
        is_packed = re.search("%[Yymd]%[Yymd]", layout)
        options = (_WIDTHS.get(part, [1]) for part in parts)
        for widths in itertools.product(*(own[:1] if is_packed else own for own in options)):
            classes: list[str] = []
            fields = {"%m": "'01'", "%d": "'01'"}
            for part, width in zip(parts, widths, strict=True):
                if part in _WIDTHS:
                    fields |= self._field(part, text, len(classes) + 1, width)
                classes += [_character_class(part)] * width
            iso = " || '-' || ".join(fields[part] for part in ("%Y", "%m", "%d"))
            yield classes, f"{iso} || SUBSTR({text}, {len(classes) + 1})"

    def _field(self, part: str, text: str, start: int, width: int) -> dict[str, str]:
        cut = f"SUBSTR({text}, {start}, {min(width, 3) if part == '%B' else width})"
        if part == "%y":
            return {"%Y": f"{self._century(cut)} || {cut}"}
        if part == "%q":
            return {"%m": f"SUBSTR('01040710', 2 * NULLIF(CAST({cut} AS INTEGER), 0) - 1, 2)"}
        return {"%m" if part in ("%b", "%B") else part: f"'0' || {cut}" if width == 1 else cut}

    def _century(self, year: str) -> str:
        """SQL for a two-digit year's century; NULL where `predict` refuses it as ambiguous."""
        century, first = divmod(self._first_year or FIRST_YEAR, 100)
        sure = first if self._first_year else YEARS_IN_DOUBT.start
        earlier, later = f"{year} >= '{first:02}' THEN '{century}'", f"{year} < '{sure:02}'"
        return f"CASE WHEN {earlier} WHEN {later} THEN '{century + 1}' END"

    def _clock(self, rest: str) -> str:
        """`rest` with the time of day that starts it as 23:59:59."""
        two, colon = [_DIGIT] * 2, ["[:.]"]

        def clock(minute: int, second: int, end: int) -> str:
            fields = [f"SUBSTR({rest}, {at}, 2)" if at else "'00'" for at in (1, minute, second)]
            tail = f"SUBSTR({rest}, {end})"
            tail = f"LTRIM({tail}, '.,0123456789')" if second else tail
            return " || ':' || ".join(fields) + f" || {tail}"

        branches = [
            (is_among(rest, ["", ".0"]), "'00:00:00'"),  # 20201231 may be stored as a float.
            (self._starts(rest, two + colon + two + colon + two), clock(4, 7, 9)),
            (self._starts(rest, two + colon + two), clock(4, 0, 6)),
            (self._starts(rest, two * 3), clock(3, 5, 7)),
            (self._starts(rest, two * 2), clock(3, 0, 5)),
            (self._starts(f"REPLACE({rest}, ' ', '')", [*two, "[ap]"]), clock(0, 0, 3)),
        ]
        return case(branches)

    def _in_zone(self, clock: str, zone: str, has_lost_clock: str) -> str:
        """The clock time, converted if the cell has a `zone` and the model counts in another."""
        signed, digits = f"LTRIM({zone}, 'z')", f"LTRIM({zone}, 'z+-')"
        padded = f"CASE WHEN LENGTH({digits}) IN (1, 3) THEN '0' ELSE '' END || {digits} || '0000'"
        hours, minutes = (f"CAST(SUBSTR({padded}, {at}, 2) AS INTEGER)" for at in (1, 3))
        is_offset = (
            f"{self._starts(signed, ['[-+]', _DIGIT])} AND RTRIM({digits}, '0123456789') = ''"
        )
        sign = f"CASE WHEN {signed} LIKE '-%' THEN -60 ELSE 60 END"
        offsets = [(f"{zone} = 'z'", "0"), (is_offset, f"{sign} * (60 * {hours} + {minutes})")]
        offset = self._add(case(offsets), "offset")
        if self._zone in (None, LOCAL):
            is_name = f"LENGTH({zone}) <= 5 AND RTRIM({zone}, 'abcdefghijklmnopqrstuvwxyz') = ''"
            usable = f"({offset} IS NOT NULL OR {is_name}) AND NOT {has_lost_clock}"
            usable += f" AND COALESCE({offset}, 1) <> 0" * (self._zone == LOCAL)
            return case([(usable, clock)])
        return case([(f"{zone} = ''", clock)], self._converted(clock, offset, str(self._zone)))

    def _converted(self, clock: str, offset: str, zone: str) -> str:
        if "/" not in zone and (fixed := utc_offset(zone)) is not None:
            return self._shifted(clock, f"{fixed} - {offset}")
        if not self._dialect.in_zone:
            raise ValueError(
                f"SQLite has no time zones, and the column {self._name!r} counts in {zone}. "
                "Fit on local times without a zone, or use another dialect."
            )
        return self._dialect.in_zone.format(self._shifted(clock, f"-{offset}"), literal(zone))

    def _shifted(self, timestamp: str, seconds: str) -> str:
        return self._dialect.shifted.format(timestamp, seconds)

    def _starts(self, text: str, classes: list[str]) -> str:
        return self._dialect.starts.format(text, "".join(classes))


def _character_class(part: str) -> str:
    """The pattern for one character of a layout, valid in both GLOB and regular expressions."""
    if part in ("%b", "%B", "?"):
        return _LETTER
    if part in _WIDTHS:
        return _DIGIT
    if part in "-/.":
        return "[-/.]"
    if not (part.isalpha() or part in " ,"):
        raise ValueError(f"A layout of dates cannot hold {part!r}.")
    return part
