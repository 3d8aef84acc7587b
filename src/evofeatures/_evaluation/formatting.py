"""Writes scores and their intervals as text."""

import math

import pandas as pd

from evofeatures._estimators.multipliers import times
from evofeatures._trees.numbers import format_number, round_to


def number(value: float, sign: str = "") -> str:
    """A score to three decimals, or to two digits if it is tiny or huge. `sign` may be "+"."""
    return format(value, sign + (".3f" if value == 0 or 1e-3 <= abs(value) < 1e3 else ".2g"))


def with_interval(value: float, low: float, high: float) -> str:
    interval = span(low, high)
    return number(value) + (f" (95% interval {interval})" if interval else "")


def span(low: float, high: float, sign: str = "") -> str:
    """An interval as `low to high`, or "" if there is none."""
    return "" if math.isnan(low) else f"{number(low, sign)} to {number(high, sign)}"


def amount(value: float) -> str:
    """A count, an exposure or a total as text, or "" for NaN."""
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def effect_text(effect: float, factor: str) -> str:
    """An effect as text; as a multiplier, if there is a `factor` that it multiplies."""
    if math.isnan(effect):
        return ""
    return times(effect) if factor else format_number(round_to(effect, 4), None)


def interval_text(low: float, high: float, factor: str) -> str:
    """An effect's interval as text, or "" if it is missing or has no width."""
    if not low < high:
        return ""
    ends = (
        times(end) if factor else format_number(round_to(end, 2, high - low), None)
        for end in (low, high)
    )
    return " to ".join(ends)


def level_labels(table: pd.DataFrame) -> list[tuple[str, str]]:
    """For each row of a table by levels, its term unless that repeats, and its level."""
    terms, levels = table["term"], table["level"]
    if "class" in table:
        terms = table["class"].astype(str) + ": " + terms
    if "by" in table:
        levels = levels.where(table["by"] == "", levels + " and " + table["by"])
    return list(zip(terms.where(terms != terms.shift(), ""), levels, strict=True))
