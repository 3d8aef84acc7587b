"""Describes how a training column wrote its dates, for the SQL export.

A layout covers a date without its time of day: `%d/%m/%Y`. `%y` is a year of two digits, `%b` and
`%B` a month's short and long name, `%q` a quarter, and `?` a letter that says nothing, as of a
weekday. The empty layout stands for dates that cannot be described so.
"""

import re

import pandas as pd

from evofeatures._tables.cells import distinct_texts
from evofeatures._tables.date_text import date_match, in_order

ISO = "%Y-%m-%d"
_SAMPLE = 1000
_CODES = {"year": "%Y", "month": "%m", "day": "%d", "name": "%b", "quarter": "%q"}


def date_layouts(column: pd.Series, order: str | None) -> tuple[str, ...]:
    """The layouts found in a sample of the cells, other than ISO 8601."""
    if column.dtype.kind == "M":
        return ()
    texts = distinct_texts(column.dropna().iloc[:: len(column) // _SAMPLE + 1])[1]
    layouts = {_layout(match, order) for match in filter(None, map(date_match, texts))}
    return tuple(sorted(layouts - {ISO}))


def _layout(match: re.Match[str], order: str | None) -> str:
    """The layout of one matched date, such as `%d/%m/%Y`; empty if it has none."""
    text, groups = match.string, {name: part for name, part in match.groupdict().items() if part}
    # `in_order` says which group is which field, if each holds its own name.
    named = {name: name for name in groups}
    is_short = len(groups.get("third", "")) == 2
    roles = in_order(named | {"third": "3r"} if is_short else named, order)
    spans = sorted(
        (match.span("third" if roles[field] == "3r" else roles[field]), code)
        for field, code in _CODES.items()
        if roles.get(field)
    )
    end = len(text[: match.start("hour")].rstrip(" ,:_T")) if "hour" in groups else len(text)
    if "week" in groups or end < spans[-1][0][0]:
        return ""
    layout, at = "", 0
    for (start, stop), code in spans:
        code = {("%Y", 2): "%y"}.get((code, stop - start), code)
        layout += _filler(text[at:start]) + ("%B" if code == "%b" and stop - start > 3 else code)
        at = stop
    return layout + _filler(text[at:end])


def _filler(text: str) -> str:
    return re.sub(r"[a-z]{2,}", lambda word: "?" * len(word[0]), text.lower())
