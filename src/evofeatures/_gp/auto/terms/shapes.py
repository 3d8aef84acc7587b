"""The shapes that the default search's terms take, and the leaves that only it has."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

from evofeatures._core.stored import stored
from evofeatures._trees.expression import Expression, Var, subtrees


@stored("levels")
@dataclass(frozen=True, slots=True)
class Levels(Var):
    """1 where the category whose first variable is `index` has one of these codes, else 0.

    Terms that differ only in their `Levels` are printed as one table of effects.
    """

    codes: tuple[int, ...]


@stored("fixed-term")
@dataclass(frozen=True, slots=True)
class Fixed(Var):
    """A term of the user's, which stays in the model as written. Only its weight is fitted."""

    expression: Expression


def unwrapped(term: Expression) -> Expression:
    return term.expression if isinstance(term, Fixed) else term


def leaves(term: Expression) -> list[Var]:
    return [node for node in subtrees(unwrapped(term)) if isinstance(node, Var)]


def factors(term: Expression) -> list[Expression]:
    match term:
        case ("mul", first, second):
            return factors(first) + factors(second)
    return [term]


def product(parts: Iterable[Expression]) -> Expression:
    """Levels come first. The product of nothing is 1."""
    ordered = sorted((p for p in parts if p != 1.0), key=lambda part: not isinstance(part, Levels))
    return functools.reduce(lambda a, b: ("mul", a, b), ordered) if ordered else 1.0


def split_levels(term: Expression) -> tuple[Levels | None, Expression]:
    """The term's levels, if it has any, and the curve that they multiply."""
    parts = factors(unwrapped(term))
    for place, part in enumerate(parts):
        if isinstance(part, Levels):
            return part, product(parts[:place] + parts[place + 1 :])
    return None, unwrapped(term)


def as_printed(term: Expression) -> Expression:
    """The groups of a table are one term."""
    levels, curve = split_levels(term)
    return ("table", levels.index, curve) if levels else term


def shifted(expression: Expression, center: float) -> Expression:
    return ("add", expression, -center) if center else expression


def rising_hinge(x: Expression, knot: float) -> Expression:
    return ("max", shifted(x, knot), 0.0)


def falling_hinge(x: Expression, knot: float) -> Expression:
    return ("max", ("sub", knot, x), 0.0)


def is_hinge(node: Expression) -> bool:
    return isinstance(node, tuple) and node[0] in ("max", "min") and isinstance(node[2], float)


def as_factor(term: Expression) -> Expression:
    """`max(x, c)` is the short way to write a hinge alone. In a product it must start from zero."""
    match term:
        case ("max", Var() as x, float(knot)):
            return rising_hinge(x, knot)
        case ("min", Var() as x, float(knot)):
            return falling_hinge(x, knot)
    return term


def as_term(factor: Expression) -> tuple[float, Expression, float]:
    """(slope, term, offset) with `factor == slope*term + offset`: the reverse of `as_factor`."""
    match factor:
        case ("max", ("add", Var() as x, float(shift)), float(floor)):
            return 1.0, ("max", x, floor - shift), shift
        case ("max", ("sub", float(knot), Var() as x), float(floor)):
            return -1.0, ("min", x, knot - floor), knot
    return 1.0, factor, 0.0
