"""Parses dates in many formats. It uses only the standard library, as exports copy its source."""

import datetime
import re

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_MONTH_NAMES = "|".join(["sept", *_MONTHS, *(month[:3] for month in _MONTHS)])
_PARTS = {
    "year": r"(?P<year>\d{4})",
    "recent": r"(?P<year>(?:1[6-9]|2[01])\d\d)",  # Where little else shows that this is a date.
    "any_year": r"(?P<year>\d{4}|\d\d)",
    "month": r"(?P<month>\d\d?)",
    "mm": r"(?P<month>0[1-9]|1[0-2])",
    "name": rf"(?P<name>{_MONTH_NAMES})\.?",
    "day": r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?",
    "weekday": r"(?:[a-z]{3,9},? )?",
    # Which of these is the day and which the year depends on the column's order.
    "first": r"(?P<first>\d\d?)",
    "third": r"(?P<third>\d{4}|\d\d)",
    "clock": r"(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,]\d+)?)?"
    r"|(?= ?[ap]\.?m))(?:\s*(?P<half>[ap])\.?m\.?)?",
    "zone": r"(?P<zone>(?:UTC|GMT)? ?[-+]\d\d?(?::?\d\d)?|Z|UTC|(?-i:[A-Z]{1,4}T|MSK|MES?Z))",
}
_PARTS["time"] = r"(?:(?:[T:_]|,?\s+(?:at )?){clock}\s*{zone}?)?".format(**_PARTS)
_FORMATS = [
    re.compile(pattern.format(**_PARTS), re.IGNORECASE)
    for pattern in (
        r"{first}[-/.] ?(?P<middle>\d\d?)[-/.] ?{third}{time}",  # 19/08/2022
        r"{year}[-/._年] ?{month}[-/._月] ?(?P<day>\d\d?)日?{time}",  # 2022-08-19
        r"{weekday}{first}(?:st|nd|rd|th|\.)?[- /]?{name},?[- /]?{third}{time}",  # 19AUG2022
        r"{weekday}{name}[- /]{day},?[- /]{any_year}{time}",  # Aug 19, 2022
        r"{year}[- /]?{name}[- /]?{day}{time}",  # 2022-Aug-19
        r"{weekday}{name} +{day} {clock} (?:{zone} )?{year}",  # Fri Aug 19 10:00:00 EST 2022
        r"{recent}{mm}(?P<day>[0-3]\d){time}",  # 20220819
        r"{recent}{mm}(?P<day>[0-3]\d)[T_ ]?(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?{zone}?",
        r"{recent}[-/M]?{mm}",  # 2022-08
        r"{recent}[M年]{month}月?",
        r"(?P<month>0?[1-9]|1[0-2])[-/]{recent}",  # 08/2022
        r"{name},?[- /]?{recent}",  # Aug 2022
        r"{name}(?:-| ?')(?P<year>\d\d)",  # Aug-22, as a spreadsheet shows a month.
        r"{recent}[- /]?{name}",
        r"{recent}[- /]?Q(?P<quarter>[1-4])",  # 2022Q3
        r"Q(?P<quarter>[1-4])[- /]?{recent}",
        r"{recent}-?W(?P<week>[0-5]\d)",  # 2022-W33
    )
]
ZONE = re.compile(_PARTS["zone"], re.IGNORECASE)
# Unless the user says otherwise, two-digit years start here, as in POSIX.
FIRST_YEAR = 1969
# As two digits, these years are as likely to be a birth in 19xx as a due date in 20xx.
YEARS_IN_DOUBT = range(35, 69)


def date_match(text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(text) for pattern in _FORMATS)), None)


def date_fields(text: str) -> dict[str, str] | None:
    """The named parts of a date, as they are written. None if `text` is no date."""
    match = date_match(text)
    return match and {name: part for name, part in match.groupdict().items() if part}


def in_order(fields: dict[str, str], order: str | None) -> dict[str, str]:
    """Assign ambiguous fields to year, month and day, by the `order` dmy, mdy or ymd."""
    if "first" not in fields:
        return fields
    first, middle, third = fields["first"], fields.get("middle", ""), fields["third"]
    if order == "ymd" and (middle or len(third) == 2):
        return fields | {"year": first, "month": middle, "day": third}
    day, month = (middle, first) if order == "mdy" and middle else (first, middle)
    return fields | {"year": third, "month": month, "day": day}


def clock_time(fields: dict[str, str], first_year: int = FIRST_YEAR) -> datetime.datetime | None:
    """The time that the fields from `in_order` give, without its zone. None if it is invalid.

    A month, quarter or week stands for its first day.
    """
    year = int(fields["year"])
    if len(fields["year"]) <= 2:
        year = first_year + (year - first_year) % 100
    if "name" in fields:
        month = [name[:3] for name in _MONTHS].index(fields["name"][:3].casefold()) + 1
    else:
        month = int(fields.get("month") or 3 * int(fields.get("quarter", 1)) - 2)
    hour, minute, second = (int(fields.get(name, 0)) for name in ("hour", "minute", "second"))
    if "half" in fields and hour <= 12:
        hour = hour % 12 + 12 * (fields["half"] in "Pp")
    try:
        if "week" in fields:
            return datetime.datetime.fromisocalendar(year, int(fields["week"]), 1)
        return datetime.datetime(year, month, int(fields.get("day", 1)), hour, minute, second)
    except ValueError:
        return None


def utc_offset(zone: str) -> int | None:
    """Seconds east of UTC. None for an abbreviation such as CST, which several zones share."""
    if zone.upper() in ("Z", "UTC", "GMT"):
        return 0
    if match := re.search(r"([-+])(\d\d??):?(\d\d)?$", zone):
        return int(f"{match[1]}1") * (3600 * int(match[2]) + 60 * int(match[3] or 0))
    return None
