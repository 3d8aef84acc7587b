"""Interval arithmetic: where an expression lies, given where its variables do."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

from evofeatures._trees.definitions import Rules, translate
from evofeatures._trees.expression import Expression, Var
from evofeatures._trees.primitives import LIMIT


class Range(NamedTuple):
    low: float
    high: float

    @property
    def passes_limit(self) -> bool:
        return max(-self.low, self.high) > LIMIT

    def clamped(self) -> "Range":
        return Range(*(min(max(end, -LIMIT), LIMIT) for end in self))


class _Scaled(Protocol):
    """A column that is cut to `low` and `high`, then centred and scaled."""

    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...
    @property
    def center(self) -> float: ...
    @property
    def scale(self) -> float: ...


def input_range(source: _Scaled) -> Range:
    """The range of an input after it is centred and scaled."""
    return Range(*((end - source.center) / source.scale for end in (source.low, source.high)))


def operator_range(name: str, arguments: list[Range]) -> Range:
    """Where the result lies, before its clamp, for arguments within ±LIMIT."""
    return translate(name, arguments, RANGE_RULES)


def expression_range(expression: Expression, range_of: Callable[[Var], Range]) -> Range:
    """Bounds on the expression, up to rounding. They are loose where a variable occurs twice."""
    if isinstance(expression, Var):
        return range_of(expression).clamped()
    if not isinstance(expression, tuple):
        return Range(expression, expression)
    arguments = [expression_range(argument, range_of) for argument in expression[1:]]
    return operator_range(expression[0], arguments).clamped()


def is_less(p: Range, q: Range) -> bool | None:
    """Whether p < q for all values in the ranges, or for none. None if it depends on the values."""
    return True if p.high < q.low else False if p.low >= q.high else None


def _hull(*values: float) -> Range:
    return Range(min(values), max(values))


def _divide(a: Range, b: Range) -> Range:
    if b.low <= 0 <= b.high:
        return Range(-math.inf, math.inf)
    return _hull(*(x / y for x in a for y in b))


def _absolute(a: Range) -> Range:
    return Range(max(a.low, -a.high, 0.0), max(-a.low, a.high))


def _choose(p: Range, q: Range, then: Range, otherwise: Range) -> Range:
    return {True: then, False: otherwise, None: _hull(*then, *otherwise)}[is_less(p, q)]


def _rising(function: Callable[[float], float]) -> Callable[[Range], Range]:
    return lambda a: Range(function(a.low), function(a.high))


RISING = ("sqrt", "log", "exp", "tanh", "asin", "atan")
RANGE_RULES: Rules = {
    "number": lambda value: Range(value, value),
    "+": lambda a, b: Range(a.low + b.low, a.high + b.high),
    "-": lambda a, b: Range(a.low - b.high, a.high - b.low),
    "*": lambda a, b: _hull(*(x * y for x in a for y in b)),
    "/": _divide,
    "neg": lambda a: Range(-a.high, -a.low),
    "square": lambda a: Range(*(end * end for end in _absolute(a))),
    "if_less": _choose,
    "sin": lambda _: Range(-1.0, 1.0),
    "cos": lambda _: Range(-1.0, 1.0),
    "abs": _absolute,
    **{name: _rising(getattr(math, name)) for name in RISING},
    "max": lambda a, b: Range(*map(max, a, b)),
    "min": lambda a, b: Range(*map(min, a, b)),
}
