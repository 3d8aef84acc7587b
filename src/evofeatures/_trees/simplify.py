"""Algebraic rewrites that make an expression shorter without changing its value."""

import math
from collections.abc import Container

from evofeatures._trees.expression import Expression
from evofeatures._trees.primitives import BY_NAME, LIMIT, PARAMETERS

_DEFINITIONS = {name: compile(p.definition, name, "eval") for name, p in BY_NAME.items()}
_NEVER_NEGATIVE = ("abs", "square", "sqrt", "gt", "pow", "root", "exp", "logistic")
_ODD = ("sin", "tanh", "asin", "atan")
_EVEN = ("abs", "square", "sqrt", "log", "cos")


def simplify(expression: Expression, operators: Container[str] = BY_NAME) -> Expression:
    """Fold constants and move them to one side: `c*x` and `x + c`. Introduces only `operators`."""
    if not isinstance(expression, tuple):
        return expression
    node: tuple = (expression[0], *(simplify(part, operators) for part in expression[1:]))
    if all(isinstance(part, float) for part in node[1:]):
        arguments = dict(zip(PARAMETERS, node[1:], strict=False))
        value = float(eval(_DEFINITIONS[node[0]], vars(math), arguments))
        return min(max(value, -LIMIT), LIMIT)
    for shorter in _rewrites(node):
        if not isinstance(shorter, tuple) or shorter[0] in operators:
            return simplify(shorter, operators)
    return node


def strip_affine(expression: Expression) -> tuple[float, Expression, float]:
    """(slope, core, offset) with `expression == slope*core + offset`, for a simplified one."""
    match expression:
        case ("neg", inner):
            slope, offset = -1.0, 0.0
        case ("mul", float(slope), inner):
            offset = 0.0
        case ("add", inner, float(offset)):
            slope = 1.0
        case ("sub", float(offset), inner):
            slope = -1.0
        case _:
            return 1.0, expression, 0.0
    inner_slope, core, inner_offset = strip_affine(inner)
    return slope * inner_slope, core, slope * inner_offset + offset


def _rewrites(node: tuple) -> list[Expression]:
    """The result of the first rewrite rule that matches at the root, in a list; or no result."""
    match node:
        case ("add", a, 0.0) | ("mul", 1.0, a) | ("aq", a, 0.0) | ("neg", ("neg", a)):
            return [a]
        case ("mul" | "div" | "aq" | "div0", 0.0, _):
            return [0.0]
        case ("if_positive", float(c), a, b):
            return [a if c > 0 else b]
        case ("if_positive", _, a, b) if a == b:
            return [a]
        case ("max" | "min", a, b) if a == b:
            return [a]
        case ("sub" | "gt", a, b) if a == b:
            return [0.0]
        case ("add", a, b) if a == b:
            return [("mul", 2.0, a)]
        case ("mul", a, b) if a == b:
            return [("square", a)]
        case ("mul", a, float(c)):
            return [("mul", c, a)]
        case ("add" | "max" | "min" as name, float(c), a):
            return [(name, a, c)]
        case ("sub", a, float(c)):
            return [("add", a, -c)]
        case ("div" | "aq" | "div0" as name, a, float(c)):
            return [("mul", (name, 1.0, c), a)]
        case ("add", ("add", a, float(c)), float(d)):
            return [("add", a, ("add", c, d))]
        case ("add", ("sub", float(c), a), float(d)):
            return [("sub", ("add", c, d), a)]
        case ("sub", float(d), ("add", a, float(c))):
            return [("sub", ("sub", d, c), a)]
        case ("sub", float(d), ("sub", float(c), a)):
            return [("add", a, ("sub", d, c))]
        case ("add" | "sub" as name, ("add", a, float(c)), b):
            return [("add", (name, a, b), c)]
        case ("add" | "sub" as name, a, ("add", b, float(c))):
            return [(name, (name, a, b), c)]
        case ("mul", float(c), ("mul" | "div" | "aq" as name, float(d), a)):
            return [(name, ("mul", c, d), a)]
        case ("mul", a, ("mul", float(c), b)):
            return [("mul", c, ("mul", a, b))]
        case ("mul" | "div" | "aq" as name, ("mul", float(c), a), b):
            return [("mul", c, (name, a, b))]
        case ("add", a, ("neg", b)) | ("add", ("neg", b), a):
            return [("sub", a, b)]
        case ("sub", a, ("neg", b)):
            return [("add", a, b)]
        case ("neg", ("sub", a, b)):
            return [("sub", b, a)]
        case ("neg", ("mul", float(c), a)) | ("mul", float(c), ("neg", a)):
            return [("mul", -c, a)]
        case ("mul" | "div" | "aq" as name, ("neg", a), b) | ("mul" as name, a, ("neg", b)):
            return [("neg", (name, a, b))]
        case (name, ("neg", a)) if name in _ODD:
            return [("neg", (name, a))]
        case ("aq", a, ("neg" | "abs", b)):
            return [("aq", a, b)]
        case (name, ("neg" | "abs", a)) if name in _EVEN:
            return [(name, a)]
        case ("abs", (name, *_) as a) if name in _NEVER_NEGATIVE:
            return [a]
        case ("square", ("sqrt", a)) | ("sqrt" | "root", ("square", a)):
            return [("abs", a)]
        case ("square", ("root", a)):
            return [("max", a, 0.0)]
        case ("square" | "root", ("gt", _, _) as step):
            return [step]
        case ("pow", _, 0.0) | ("pow", 1.0, _):
            return [1.0]
        case ("pow", a, 0.5):
            return [("root", a)]
        case ("gt", ("add", a, float(c)), float(d)):
            return [("gt", a, d - c)]
    return []
