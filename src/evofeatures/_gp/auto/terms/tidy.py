"""Puts a new term in the one form that the search keeps, which is also the shortest to print."""

import math
from collections.abc import Container

from evofeatures._gp.auto.terms.shapes import Fixed, as_term, product, split_levels
from evofeatures._trees.expression import Expression
from evofeatures._trees.primitives import LIMIT
from evofeatures._trees.simplify import simplify, strip_affine


def tidy(
    term: Expression, operators: Container[str], splits_sums: bool, shortens_hinges: bool = True
) -> tuple[list[tuple[float, Expression]], float]:
    """Weighted terms and an offset whose sum is `term`. Outer scales and shifts move to those."""
    if isinstance(term, Fixed):
        return [(1.0, term)], 0.0
    slope, core, offset = strip_affine(simplify(term, operators))
    factor, core = _pulled(core)
    inner_slope, core, inner_offset = strip_affine(core)
    slope, offset = slope * factor * inner_slope, offset + slope * factor * inner_offset
    if isinstance(core, float):
        return [], offset + slope * core
    if splits_sums and isinstance(core, tuple) and core[0] in ("add", "sub"):
        (left, a), (right, b) = (tidy(side, operators, True) for side in core[1:])
        sign = slope if core[0] == "add" else -slope
        parts = [(slope * k, t) for k, t in left] + [(sign * k, t) for k, t in right]
        return parts, offset + slope * a + sign * b
    if isinstance(core, tuple) and core[0] == "ln" and (inner := _pulled(core[1]))[0] > 0:
        core, offset = ("ln", inner[1]), offset + slope * math.log(inner[0])
    levels, curve = split_levels(core)
    if levels:
        return [(slope, product([levels, curve]))], offset
    k, short, shift = as_term(core)
    if not shortens_hinges or (isinstance(short, tuple) and short[0] not in operators):
        return [(slope, core)], offset
    return [(slope * k, short)], offset + slope * shift


def _pulled(node: Expression) -> tuple[float, Expression]:
    """(k, e) with node == k*e, where e has lost the constant factors that can leave it."""
    match node:
        case ("mul", float(k), a) if abs(k) > 1 / LIMIT:
            j, a = _pulled(a)
            return k * j, a
        case ("mul" | "div" as name, a, b) if not isinstance(b, float):
            (j, a), (k, b) = _pulled(a), _pulled(b)
            return (j * k if name == "mul" else j / k), (name, a, b)
        case ("square" | "abs" as name, a):
            k, a = _pulled(a)
            return (k * k if name == "square" else abs(k)), (name, a)
        case ("root", a) | ("pow", a, float()):
            (k, inner), power = _pulled(a), node[2] if node[0] == "pow" else 0.5
            if k > 0 and abs(power * math.log(k)) < 100:
                return k**power, (node[0], inner, *node[2:])
        case ("gt", a, float(c)) | ("gt", float(c), a):
            k, inner = _pulled(a)
            if k > 0 and abs(c) < LIMIT * k:
                return 1.0, ("gt", inner, c / k) if a is node[1] else ("gt", c / k, inner)
        case ("add" | "max" | "min" as name, a, float(c)):
            k, inner = _pulled(a)
            if (k > 0 or name == "add") and abs(c) < LIMIT * abs(k):
                return k, (name, inner, c / k)
        case ("sub", float(c), a):
            k, inner = _pulled(a)
            if k > 0 and abs(c) < LIMIT * k:
                return k, ("sub", c / k, inner)
    return 1.0, node
