"""An expression with named constants: its values and derivatives, exactly as it is written."""

import functools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evofeatures._trees.definitions import Rules, translate
from evofeatures._trees.expression import Expression, Var, variables

# A dual number for forward-mode differentiation: a value, and its derivative by each constant that
# was asked for and that it depends on.
Dual = tuple[Any, dict[int, Any]]


@dataclass(frozen=True)
class Curve:
    """An expression whose variables are the columns, then the named constants, or `PI`."""

    expression: Expression
    n_columns: int
    names: tuple[str, ...]
    bounds: dict[int, tuple[float, float]] = field(default_factory=dict)  # By constant.

    @functools.cached_property
    def limits(self) -> np.ndarray:
        """The lowest and the highest value of each constant."""
        pairs = [self.bounds.get(k, (-math.inf, math.inf)) for k in range(len(self.names))]
        return np.array(pairs, float).reshape(-1, 2).T

    @functools.cached_property
    def linear(self) -> list[int]:
        """The constants in which the curve is jointly linear, so that least squares gives them."""
        found: list[int] = []
        for k in range(len(self.names)):
            if _degree(self.expression, {self.n_columns + j for j in (*found, k)}) <= 1:
                found.append(k)
        return found

    @functools.cached_property
    def nonlinear(self) -> list[int]:
        return [k for k in range(len(self.names)) if k not in self.linear]

    def evaluate(
        self,
        columns: Sequence[Any] | np.ndarray,
        constants: Sequence[Any] | np.ndarray,
        by: Collection[int] = (),
        part: Expression | None = None,
    ) -> Dual:
        """The value of the curve, or of a `part` of it, and its derivatives `by` some constants.

        Columns and constants are broadcast together. A value outside the domain is NaN.
        """
        leaves: list[Dual] = [(column, {}) for column in columns]
        leaves += [(value, {k: 1.0} if k in by else {}) for k, value in enumerate(constants)]
        leaves.append((np.float64(math.pi), {}))  # `PI` has the index -1.

        def visit(node: Expression) -> Dual:
            if isinstance(node, tuple):
                return translate(node[0], list(map(visit, node[1:])), _RULES, guarded=False)
            return leaves[node.index] if isinstance(node, Var) else (np.float64(node), {})

        with np.errstate(all="ignore"):
            return visit(self.expression if part is None else part)

    @property
    def columns(self) -> list[int]:
        """The columns that the expression reads."""
        return sorted(index for index in variables(self.expression) if 0 <= index < self.n_columns)

    def reads_columns(self, part: Expression) -> bool:
        return any(0 <= index < self.n_columns for index in variables(part))


def _degree(node: Expression, unknowns: set[int]) -> int:
    """The node's degree as a polynomial in `unknowns`. Anything but a polynomial counts as 2."""
    if not isinstance(node, tuple):
        return int(isinstance(node, Var) and node.index in unknowns)
    degrees = [_degree(argument, unknowns) for argument in node[1:]]
    if node[0] == "mul":
        return sum(degrees)
    if node[0] in ("add", "sub", "neg") or (node[0] == "div" and not degrees[1]):
        return max(degrees)
    return 2 * any(degrees)


def _chain(value: Any, *parts: tuple[Dual, Any]) -> Dual:
    """The chain rule. Each argument comes with a function that gives the slope along it."""
    derivatives: dict[int, Any] = {}
    for (_, partials), slope_of in parts:
        slope = slope_of() if partials else None
        for k, derivative in partials.items():
            step = slope * derivative
            derivatives[k] = derivatives[k] + step if k in derivatives else step
    return value, derivatives


def _function(function: Any, slope: Any) -> Any:
    """The dual-number rule for a function whose derivative is `slope(argument, value)`."""

    def apply(a: Dual) -> Dual:
        value = function(a[0])
        return _chain(value, (a, lambda: slope(a[0], value)))

    return apply


def _quotient(a: Dual, b: Dual) -> Dual:
    value = a[0] / b[0]
    return _chain(value, (a, lambda: 1 / b[0]), (b, lambda: -value / b[0]))


def _power(a: Dual, b: Dual) -> Dual:
    value = a[0] ** b[0]
    return _chain(
        value,
        (a, lambda: b[0] * a[0] ** (b[0] - 1)),
        (b, lambda: np.where(value == 0, 0.0, value * np.log(np.abs(a[0])))),
    )


def _if_less(p: Dual, q: Dual, then: Dual, otherwise: Dual) -> Dual:
    is_less = p[0] < q[0]
    value = np.where(is_less, then[0], otherwise[0])
    return _chain(value, (then, lambda: 1.0 * is_less), (otherwise, lambda: 1.0 - is_less))


_RULES: Rules = {
    "number": lambda value: (np.float64(value), {}),
    "+": lambda a, b: _chain(a[0] + b[0], (a, lambda: 1.0), (b, lambda: 1.0)),
    "-": lambda a, b: _chain(a[0] - b[0], (a, lambda: 1.0), (b, lambda: -1.0)),
    "*": lambda a, b: _chain(a[0] * b[0], (a, lambda: b[0]), (b, lambda: a[0])),
    "/": _quotient,
    "**": _power,
    "if_less": _if_less,
    "max": lambda a, b: _if_less(a, b, b, a),
    "min": lambda a, b: _if_less(b, a, b, a),
    "neg": _function(np.negative, lambda x, y: -1.0),
    "square": _function(np.square, lambda x, y: 2 * x),
    "abs": _function(np.abs, lambda x, y: np.sign(x)),
    "sqrt": _function(np.sqrt, lambda x, y: 0.5 / y),
    "exp": _function(np.exp, lambda x, y: y),
    "log": _function(np.log, lambda x, y: 1 / x),
    "sin": _function(np.sin, lambda x, y: np.cos(x)),
    "cos": _function(np.cos, lambda x, y: -np.sin(x)),
    "tanh": _function(np.tanh, lambda x, y: 1 - y * y),
    "asin": _function(np.arcsin, lambda x, y: 1 / np.sqrt(1 - x * x)),
    "atan": _function(np.arctan, lambda x, y: 1 / (1 + x * x)),
}
