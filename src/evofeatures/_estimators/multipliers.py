"""Words for what a term multiplies a prediction, the odds or the hazard by."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from evofeatures._model.describe import DIGITS, brief_text
from evofeatures._model.formula import Level, Table, Term
from evofeatures._model.levels import INDICATORS, known_levels, level_names, table_feature
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.expression import Var
from evofeatures._trees.numbers import format_number, round_to


class Change(NamedTuple):
    """A rise in a term's expression by `size`, and the words for it, such as `per 100 units`."""

    size: float
    words: str


def term_multiplier(
    term: Term, curve: Any, weight: float, encoding: Encoding, is_flag: bool = False
) -> tuple[str, Change | None]:
    """Describe a term's multiplier in words, and return the change in `curve` that it is for.

    A term with no natural unit is described by the least and the most that it multiplies by.
    `is_flag` says that the curve was 0 or 1 on every training row.
    """
    if term.lookup:
        return _between(weight * value for value in term.lookup.values), None
    if term.table and not term.has_curve and (pair := two_levels(term.table, encoding)):
        (under, least), (over, most) = sorted(pair, key=lambda level: weight * level[1])
        return f"{times(weight * (most - least))} for {over} against {under}", None
    coefficient, curve = _without_coefficient(curve)
    table = term.table
    effects = [table.otherwise, *(own.value for own in table.effects)] if table else [1.0]
    slopes = [weight * coefficient * effect for effect in effects]
    low, high = term.span if term.span and not table else (term.low, term.high)
    width = (high - low) / abs(coefficient)
    change = _readable_change(curve, max(map(abs, slopes)), width, encoding)
    if is_flag and not _is_flag(curve, encoding):
        change = Change(1.0, "if 1")
    if change is None:
        return _between(weight * end for end in term.span) if term.span else "", None
    words = f"{_between(slope * change.size for slope in slopes)} {change.words}".strip()
    return words, change._replace(size=change.size * coefficient)


def two_levels(table: Table, encoding: Encoding) -> list[tuple[str, float]]:
    """The names and effects of a table's levels, if it has two and gives any other 0."""
    named = [(level, effect.value) for effect in table.effects for level in effect.levels]
    if len(named) != 2 or table.otherwise:
        return []
    feature = table_feature(table, encoding)
    if set(known_levels(feature, encoding)) != {level for level, _ in named}:
        return []
    names = level_names([level for level, _ in named], [feature], encoding)
    return sorted(zip(names, (value for _, value in named), strict=True))


def _between(exponents: Iterable[float]) -> str:
    """The least and the greatest multiplier, as in `x0.8 to x1.25`."""
    ordered = sorted(exponents)
    return " to ".join(dict.fromkeys(map(times, (ordered[0], ordered[-1]))))


def _without_coefficient(curve: Any) -> tuple[float, Any]:
    """Split an expression into its constant factor and the rest."""
    match curve:
        case ("mul", float(coefficient), rest) | ("mul", rest, float(coefficient)) if coefficient:
            return coefficient, rest
    return 1.0, curve


def _readable_change(curve: Any, slope: float, width: float, encoding: Encoding) -> Change | None:
    """Choose a unit of change whose multiplier, at this slope, is neither huge nor nearly 1.

    `width` is that of the curve's range.
    """
    if curve == 1.0:
        return Change(1.0, "")
    if _is_flag(curve, encoding):
        return Change(1.0, "if so")
    # A column of whole numbers, such as 0 and 1, has no tenth of a unit.
    suits_a_unit = 0.005 <= slope <= (20 if width >= 1 else 2) or slope < 1e-300
    match curve:
        case ("ln" | "log", Var() | ("div", Var(), float()) | ("div" | "mul", Var(), Var())):
            return Change(math.log(2), "per doubling")
        case Var(index) | ("sub" | "add", Var(index), float()) if (
            encoding.features[index].kind == "days" and abs(slope) < 0.005
        ):
            return Change(365.25, "per year")
        case Var() | ("sub" | "add", Var(), float()):
            where = ""
        case ("max", Var(), float(knot)) | ("max", ("sub", Var(), float(knot)), 0.0):
            where = f" above {format_number(knot, DIGITS)}"
        case ("max", ("add", Var(), float(shift)), 0.0):
            where = f" above {format_number(-shift, DIGITS)}"
        case ("max", ("sub", float(knot), Var()), 0.0):
            where = f" below {format_number(knot, DIGITS)}"
        case ("min", Var(), float(knot)):
            where = f" up to {format_number(knot, DIGITS)}"
        case (str(), Var()) if suits_a_unit:
            where = f" of {brief_text(curve, encoding, DIGITS)}"
        case _:
            return None
    if suits_a_unit:
        return Change(1.0, f"per unit{where}")
    size = 10.0 ** math.floor(math.log10(0.5 / abs(slope)))
    return Change(size, f"per {size:g} units{where}")


def times(exponent: float) -> str:
    """The multiplier `exp(exponent)` as text, such as `x1.25`."""
    if abs(exponent) > 700:
        return f"x exp({exponent:.3g})"
    return f"x{round_to(math.exp(exponent), 3 + (0 < exponent < 0.1)):g}"


def _is_flag(curve: Any, encoding: Encoding) -> bool:
    """Whether an expression can only be 0 or 1."""
    if isinstance(curve, Var):
        feature = encoding.features[curve.index]
        return feature.kind in INDICATORS or encoding.roles[feature.column] == "boolean"
    if not isinstance(curve, tuple):
        return isinstance(curve, Level)
    is_product = curve[0] == "mul" and all(_is_flag(factor, encoding) for factor in curve[1:])
    return curve[0] == "gt" or is_product
