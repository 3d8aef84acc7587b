"""Interval arithmetic, which proves most clamps needless and so keeps them out of an export."""

import math
from typing import NamedTuple

from evofeatures._export.definitions import Rules, translate
from evofeatures._model.formula import Input
from evofeatures._trees.primitives import LIMIT


class Range(NamedTuple):
    low: float
    high: float

    @property
    def passes_limit(self) -> bool:
        return max(-self.low, self.high) > LIMIT

    def clamped(self) -> "Range":
        return Range(*(min(max(end, -LIMIT), LIMIT) for end in self))


def input_range(source: Input) -> Range:
    return Range(*((end - source.center) / source.scale for end in (source.low, source.high)))


def operator_range(name: str, arguments: list[Range]) -> Range:
    """Where the result lies, before its clamp, for arguments within ±LIMIT."""
    return translate(name, arguments, _RULES)


def _hull(*values: float) -> Range:
    return Range(min(values), max(values))


def _divide(a: Range, b: Range) -> Range:
    if b.low <= 0 <= b.high:
        return Range(-math.inf, math.inf)
    return _hull(*(x / y for x in a for y in b))


def _absolute(a: Range) -> Range:
    return Range(max(a.low, -a.high, 0.0), max(-a.low, a.high))


_RULES: Rules = {
    "number": lambda value: Range(value, value),
    "+": lambda a, b: Range(a.low + b.low, a.high + b.high),
    "-": lambda a, b: Range(a.low - b.high, a.high - b.low),
    "*": lambda a, b: _hull(*(x * y for x in a for y in b)),
    "/": _divide,
    "neg": lambda a: Range(-a.high, -a.low),
    "square": lambda a: Range(*(end * end for end in _absolute(a))),
    "if_less": lambda _p, _q, then, otherwise: _hull(*then, *otherwise),
    "sin": lambda _: Range(-1.0, 1.0),
    "cos": lambda _: Range(-1.0, 1.0),
    "abs": _absolute,
    "sqrt": lambda a: Range(*map(math.sqrt, a)),
    "log": lambda a: Range(*map(math.log, a)),
    "max": lambda a, b: Range(*map(max, a, b)),
    "min": lambda a, b: Range(*map(min, a, b)),
}
