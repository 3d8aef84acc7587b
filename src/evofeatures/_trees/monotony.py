"""Proves that an expression is monotonic in one variable, by interval arithmetic."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from evofeatures._trees.definitions import Rules, translate
from evofeatures._trees.expression import Expression, Var
from evofeatures._trees.ranges import RANGE_RULES, RISING, Range, is_less

Direction = int | None


class _Behaviour(NamedTuple):
    """A subexpression's range, and its direction in the variable."""

    range: Range
    direction: Direction


def direction(expression: Expression, variable: Var, range_of: Callable[[Var], Range]) -> Direction:
    """1 if it never falls as `variable` grows, -1 if it never rises, 0 if it does not change.

    That holds while every variable is within its range. None means that there is no proof: each
    occurrence of a variable is taken alone, so `x/(1 + x)` has none and `1 - 1/(1 + x)` has one.
    """

    def follow(node: Expression) -> _Behaviour:
        if isinstance(node, Var):
            return _Behaviour(range_of(node).clamped(), int(node == variable))
        if not isinstance(node, tuple):
            return _Behaviour(Range(node, node), 0)
        bounds, trend = translate(node[0], [follow(argument) for argument in node[1:]], _RULES)
        return _Behaviour(bounds.clamped(), trend)

    return follow(expression).direction


def required_direction(
    expression: Expression, wanted: Mapping[int, int], range_of: Callable[[Var], Range]
) -> Direction:
    """The way that a function of the expression must go, for each variable to go its `wanted` way.

    0 if any function will do, and None if neither way can be shown to.
    """
    ways = (
        _times(direction(expression, Var(index), range_of), way)
        for index, way in wanted.items()
        if way
    )
    return _combined(*ways)


def _combined(*trends: Direction) -> Direction:
    """The direction of a function that increases in each argument, given the arguments' own."""
    moving = set(trends) - {0}
    return None if len(moving) > 1 else next(iter(moving), 0)


def _times(trend: Direction, sign: Direction) -> Direction:
    return 0 if 0 in (trend, sign) else None if trend is None or sign is None else trend * sign


def _sign(values: Range) -> Direction:
    return 1 if values.low >= 0 else -1 if values.high <= 0 else None


def _product(a: _Behaviour, b: _Behaviour) -> Direction:
    return _combined(_times(a.direction, _sign(b.range)), _times(b.direction, _sign(a.range)))


def _quotient(a: _Behaviour, b: _Behaviour) -> Direction:
    if b.direction != 0 and b.range.low <= 0 <= b.range.high:
        return None
    return _product(a, b._replace(direction=_times(b.direction, -1)))


def _choice(p: _Behaviour, q: _Behaviour, then: _Behaviour, otherwise: _Behaviour) -> Direction:
    if (is_settled := is_less(p.range, q.range)) is not None:
        return (then if is_settled else otherwise).direction
    towards_then = _combined(q.direction, _times(p.direction, -1))
    jump = _times(towards_then, _sign(RANGE_RULES["-"](then.range, otherwise.range)))
    return _combined(then.direction, otherwise.direction, jump)


def _extreme(is_max: bool) -> Callable[[_Behaviour, _Behaviour], Direction]:
    def rule(a: _Behaviour, b: _Behaviour) -> Direction:
        for lower, upper in ((a, b), (b, a)):
            if lower.range.high <= upper.range.low:
                return (upper if is_max else lower).direction
        return _combined(a.direction, b.direction)

    return rule


def _sinusoid(peak: float) -> Callable[[_Behaviour], Direction]:
    """The rule for sin or cos, with a maximum at `peak`: monotonic only within a half period."""

    def rule(a: _Behaviour) -> Direction:
        first, last = (math.floor((end - peak) / math.pi) for end in a.range)
        return _times(a.direction, None if first != last else 1 if first % 2 else -1)

    return rule


_DIRECTIONS: Rules = {
    "+": lambda a, b: _combined(a.direction, b.direction),
    "-": lambda a, b: _combined(a.direction, _times(b.direction, -1)),
    "*": _product,
    "/": _quotient,
    "neg": lambda a: _times(a.direction, -1),
    **dict.fromkeys(("square", "abs"), lambda a: _times(a.direction, _sign(a.range))),
    "if_less": _choice,
    "sin": _sinusoid(math.pi / 2),
    "cos": _sinusoid(0.0),
    **dict.fromkeys(RISING, lambda a: a.direction),
    "max": _extreme(is_max=True),
    "min": _extreme(is_max=False),
}


def _with_range(name: str) -> Callable[..., _Behaviour]:
    def rule(*arguments: _Behaviour) -> _Behaviour:
        bounds = RANGE_RULES[name](*(argument.range for argument in arguments))
        return _Behaviour(bounds, _DIRECTIONS[name](*arguments))

    return rule


_RULES: Rules = {
    "number": lambda value: _Behaviour(Range(value, value), 0),
    **{name: _with_range(name) for name in _DIRECTIONS},
}
