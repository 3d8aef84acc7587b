"""Words for what a term multiplies a prediction, the odds or the hazard by."""

import math
from typing import Any, NamedTuple

from evofeatures._model.describe import DIGITS, brief_text
from evofeatures._model.levels import INDICATORS
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.expression import Var
from evofeatures._trees.numbers import format_number, round_to

_LONGEST_UNIT = 24  # A unit of a longer expression means nothing to a reader.


class Change(NamedTuple):
    """A rise of a curve by `size`, and the words for it, such as `per 100 units`."""

    size: float
    words: str


def readable_change(curve: Any, slope: float, width: float, encoding: Encoding) -> Change | None:
    """A change whose multiplier, at this slope, is neither huge nor too near 1 to read.

    `width` is that of the curve's range.
    """
    if curve == 1.0:
        return Change(1.0, "")
    if _is_flag(curve, encoding):
        return Change(1.0, "if so")
    match curve:
        case ("ln" | "log", Var()):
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
        case _ if len(text := brief_text(curve, encoding, DIGITS)) <= _LONGEST_UNIT:
            where = f" of {text}"
        case _:
            return None
    # A column of whole numbers, such as 0 and 1, has no tenth of a unit.
    if 0.005 <= abs(slope) <= (20 if width >= 1 else 2) or abs(slope) < 1e-300:
        return Change(1.0, f"per unit{where}")
    size = 10.0 ** math.floor(math.log10(0.5 / abs(slope)))
    return Change(size, f"per {size:g} units{where}")


def times(exponent: float) -> str:
    """`x1.25`."""
    if abs(exponent) > 700:
        return f"x exp({exponent:.3g})"
    return f"x{round_to(math.exp(exponent), 3 + (0 < exponent < 0.1)):g}"


def _is_flag(curve: Any, encoding: Encoding) -> bool:
    if isinstance(curve, Var):
        feature = encoding.features[curve.index]
        return feature.kind in INDICATORS or encoding.roles[feature.column] == "boolean"
    if not isinstance(curve, tuple):
        return False
    is_product = curve[0] == "mul" and all(_is_flag(factor, encoding) for factor in curve[1:])
    return curve[0] == "gt" or is_product
