"""Lists the arithmetic that people do by hand on two numbers, and on the best results again."""

import itertools
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evofeatures._additive.columns import Columns
from evofeatures._trees.expression import Expression, Var, size, subtrees, variables
from evofeatures._trees.numbers import round_to
from evofeatures._trees.primitives import LIMIT, TINY

LONGEST = 15  # In nodes.
_SIMILAR_SPREAD = 6.0  # Two numbers may be in one unit if their spreads are within this factor.
_NARROW = 12.0  # In standard deviations from zero.
_SLOPES = (0.4, 1.0, 2.5)  # Of a rotation, on z-scores: about 22, 45 and 68 degrees.
_EXTENDED = 6  # So many of the best results are combined with a third number.
_BLOCK_CELLS = 1 << 22

Measure = Callable[[np.ndarray], np.ndarray]  # A gain for each row of values.


class Number(NamedTuple):
    """A column, or a feature of columns, as an operand."""

    expression: Expression
    mean: float
    spread: float
    divisor: Expression | None  # Its form as a divisor, if it keeps one sign.
    is_date: bool

    @property
    def is_narrow(self) -> bool:
        """Whether it varies little beside its size, as a latitude or a year does."""
        return abs(self.mean) > _NARROW * self.spread


def ranked_arithmetic(
    operands: Sequence[Expression], columns: Columns, operators: Container[str], measure: Measure
) -> dict[Expression, float]:
    """Expressions of two or three of the operands with their gains, the best first."""
    numbers = _numbers(operands, columns)

    def measured(pairs: Iterable[tuple[Number, Number]]) -> dict[Expression, float]:
        listed = (own for pair in pairs for own in _of_two(*pair))
        allowed = [own for own in listed if size(own) <= LONGEST and uses_only(own, operators)]
        return gains_of(allowed, columns, measure)

    gains = measured(itertools.combinations(numbers, 2))
    best: dict[frozenset[int], Expression] = {}
    for expression in sorted(gains, key=gains.__getitem__, reverse=True):
        best.setdefault(frozenset(variables(expression)), expression)
    extended = _numbers(list(best.values())[:_EXTENDED], columns)
    gains |= measured(itertools.product(extended, numbers))
    if "add" in operators:
        gains |= gains_of(list(_sums_of_three(numbers)), columns, measure)
    return dict(sorted(gains.items(), key=lambda pair: -pair[1]))


def gains_of(
    expressions: Sequence[Expression], columns: Columns, measure: Measure
) -> dict[Expression, float]:
    gains: dict[Expression, float] = {}
    step = max(_BLOCK_CELLS // len(columns), 1)
    for start in range(0, len(expressions), step):
        block = expressions[start : start + step]
        gains.update(zip(block, measure(columns.values(block)).tolist(), strict=True))
    return gains


def uses_only(expression: Expression, operators: Container[str]) -> bool:
    return all(node[0] in operators for node in subtrees(expression) if isinstance(node, tuple))


def _of_two(a: Number, b: Number) -> Iterator[Expression]:
    """The products, ratios, sums and differences that make sense for these two numbers."""
    x, y = a.expression, b.expression
    is_similar = 1 / _SIMILAR_SPREAD < a.spread / b.spread < _SIMILAR_SPREAD
    if a.is_date and b.is_date:
        yield ("sub", x, y) if a.mean > b.mean else ("sub", y, x)
    if a.is_date or b.is_date or variables(x) & variables(y):
        return
    if not (a.is_narrow and b.is_narrow):  # Else a product or a ratio is a sum in disguise.
        yield ("mul", x, y)
        if b.divisor is not None:
            yield ("div", x, b.divisor)
        if a.divisor is not None:
            yield ("div", y, a.divisor)
    if not (_is_linear(x) and _is_linear(y)):
        if is_similar and not (_is_linear(x) or _is_linear(y)):
            yield from (("add", x, y), ("sub", x, y))
        return
    factors = [round_to(slope * a.spread / b.spread, 2) for slope in _SLOPES]
    if is_similar:  # The plain sum takes the place of the rotation that is nearest to it.
        factors[int(np.abs(np.log(factors)).argmin())] = 1.0
    for factor, sign in itertools.product(factors, ("add", "sub")):
        if factor < LIMIT:
            yield (sign, x, y if factor == 1 else ("mul", factor, y))


def _sums_of_three(numbers: Sequence[Number]) -> Iterator[Expression]:
    """Sums of three columns of similar spread, which may matter though no two of them show it."""
    columns = [own for own in numbers if isinstance(own.expression, Var) and not own.is_date]
    for a, b, c in itertools.combinations(columns, 3):
        if max(a.spread, b.spread, c.spread) < _SIMILAR_SPREAD * min(a.spread, b.spread, c.spread):
            yield ("add", ("add", a.expression, b.expression), c.expression)


def _is_linear(expression: Expression) -> bool:
    """Whether it is a weighted sum of columns. A ratio plus a column would mean nothing."""
    match expression:
        case ("add" | "sub", left, right):
            return _is_linear(left) and _is_linear(right)
        case ("mul", float(), inner):
            return _is_linear(inner)
    return not isinstance(expression, tuple)


def _numbers(operands: Sequence[Expression], columns: Columns) -> list[Number]:
    numbers = []
    for operand, values in zip(operands, columns.values(operands) if operands else (), strict=True):
        if (spread := float(values.std())) > TINY:
            kind = isinstance(operand, Var) and columns.encoding.features[operand.index].kind
            mean, divisor = float(values.mean()), _divisor(operand, values)
            numbers.append(Number(operand, mean, spread, divisor, kind == "days"))
    return numbers


def _divisor(operand: Expression, values: np.ndarray) -> Expression | None:
    """The operand as a divisor, or None if it can be negative or is a difference.

    An amount that can be zero has a little added: 1, if it is a count.
    """
    is_difference = any(isinstance(node, tuple) and node[0] == "sub" for node in subtrees(operand))
    if is_difference or values.min() < 0:
        return None
    if values.min() > 10 * TINY:
        return operand
    is_count = (values == values.round()).all()
    return ("add", operand, 1.0 if is_count else round_to(float(values.mean()) / 10, 1))
