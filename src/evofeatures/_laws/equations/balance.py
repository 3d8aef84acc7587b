"""Dimensional analysis of a curve: how each constant scales with the columns and the target.

The terms of a sum have one dimension, and a function's argument has none. In logarithms these rules
are linear equations. Solving them gives each constant its unit, and an order of magnitude for its
starting values.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evofeatures._laws.equations.curve import Curve
from evofeatures._model.law import PI
from evofeatures._trees.expression import Expression, Var, subtrees, variables

_ALIKE = ("add", "sub", "max", "min", "gt")  # Operators whose arguments are of one size.
_POWERS = {"square": 2.0, "root": 0.5, "sqrt": 0.5, "neg": 1.0, "abs": 1.0}
_LARGEST_PURE = 10  # A whole or half number up to this is taken to have no unit.


class Balance(NamedTuple):
    """Each constant is about `exp(offsets)` times these `powers` of the columns and the target."""

    powers: np.ndarray
    offsets: np.ndarray
    # Whether the powers give its unit. A number written in the form, such as 8.314, may hide one.
    has_unit: np.ndarray


def exponent_constants(curve: Curve) -> list[int]:
    """The constants that appear in an exponent, as n does in `x**n`."""
    powers = (node for node in subtrees(curve.expression) if _is_power(node, curve))
    found = {index - curve.n_columns for node in powers for index in variables(node[2])}  # type: ignore[index]
    return sorted(k for k in found if k >= 0)


def balance(curve: Curve, constants: Sequence[float] | np.ndarray) -> Balance:
    """Solves for each constant's dimension. Of `constants`, only the exponents are read."""
    n_columns, n_constants = curve.n_columns, len(curve.names)
    # A size is a vector: the powers of the columns, the constants and the target, then the log of
    # the written numbers that have no unit, and the log of those that may have one.
    unit = np.eye(n_columns + n_constants + 3)
    target, pure, other = unit[-3:]
    equations: list[np.ndarray] = []

    def size(node: Expression) -> np.ndarray:
        if isinstance(node, Var):
            return math.log(math.pi) * pure if node == PI else unit[node.index]
        if not isinstance(node, tuple):
            is_pure = (2 * node).is_integer() and abs(node) <= _LARGEST_PURE
            return math.log(abs(node) or 1.0) * (pure if is_pure else other)
        name, first, *rest = node[0], *map(size, node[1:])
        if name in ("mul", "div"):
            return first + rest[0] if name == "mul" else first - rest[0]
        if name in _POWERS:
            return _POWERS[name] * first
        if _is_power(node, curve):
            equations.append(rest[0] * ~pure.astype(bool))
            power = curve.evaluate([0.0] * n_columns, constants, part=node[2])[0]
            return np.nan_to_num(power, posinf=0.0, neginf=0.0) * first
        if name not in _ALIKE:
            equations.extend([first, *rest])
            return 0 * first
        equations.append(first - rest[0])
        return (name != "gt") * (first if curve.reads_columns(node[1]) else rest[0])

    equations.append(size(curve.expression) - target)
    table, of_constants = np.array(equations), slice(n_columns, n_columns + n_constants)
    unknown, known = table[:, of_constants], np.delete(table, of_constants, axis=1)
    inverse = np.linalg.pinv(unknown)
    solution = -inverse @ known
    is_met = np.isclose((unknown @ solution + known)[:, :-2], 0).all(axis=1)
    has_unit = np.isclose(np.diag(inverse @ unknown), 1) & np.isclose(solution[:, -1], 0)
    has_unit &= ~unknown[~is_met].any(axis=0)
    return Balance(solution[:, :-2], solution[:, -2:].sum(axis=1), has_unit)


def _is_power(node: Expression, curve: Curve) -> bool:
    """Whether the node is a power such as `x**n`, and not an exponential such as `b**x`."""
    return isinstance(node, tuple) and node[0] == "pow" and not curve.reads_columns(node[2])
