"""Writes operators in SQL, leaving out the guards that the arguments' ranges make needless.

An argument that an operator uses twice, or that is deeply nested, is computed once in an earlier
step of the query. That keeps the text, and the database's plan, linear in the formula's size.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from evofeatures._export.sql.dialects import Dialect, case, number
from evofeatures._export.sql.steps import BEFORE_ALL, INPUTS, PARTS, Step, Steps
from evofeatures._trees.definitions import Rules, translate
from evofeatures._trees.primitives import HIGHEST_POWER, LEAST, LIMIT, LOWEST_POWER, WIDE_LIMIT
from evofeatures._trees.printing import ATOM, PRODUCT, SUM
from evofeatures._trees.ranges import RANGE_RULES, Range, is_less

# Before release 3.46, SQLite's parser overflows at about 20 nested calls.
_MOST_NESTING = 8
# PostgreSQL raises an error where others round a product to zero. `x + c - c` makes x zero if it is
# under c * 1e-16, and two values above that cannot underflow.
FLUSH = 1e-130
UNBOUNDED = Range(-math.inf, math.inf)
_SAFE = 1e-305
_LAST_BIT = 2.0**-54
_SMALLEST = math.ulp(0.0)
_FUNCTIONS = {"log": "LN"} | {
    name: name.upper() for name in ("sin", "cos", "abs", "sqrt", "exp", "tanh", "asin", "atan")
}


class Value(NamedTuple):
    """An SQL expression, with what is known of its value and of where it can be used."""

    text: str
    range: Range
    step: Step = BEFORE_ALL  # The last step whose columns the text reads.
    least: float = _SMALLEST  # The least magnitude that it can have, other than zero.
    binding: int = ATOM
    nesting: int = 0
    is_float: bool = True  # A database does arithmetic between bare literals in decimals.

    @property
    def floor(self) -> float:
        """A lower bound on its magnitude when it is not zero."""
        return max(self.least, self.range.low, -self.range.high)

    @property
    def is_constant(self) -> bool:
        return self.range.low == self.range.high

    def within(self, binding: int) -> str:
        """The text, in brackets if its precedence is below `binding`."""
        return self.text if self.binding >= binding else f"({self.text})"


def constant(value: float) -> Value:
    binding = SUM if value < 0 else ATOM  # Two minus signs in a row would start a comment.
    least = abs(value) or 1.0
    return Value(number(value), Range(value, value), least=least, binding=binding, is_float=False)


class Arithmetic:
    """Builds `Value`s, tracking their ranges by interval arithmetic."""

    def __init__(self, dialect: Dialect, steps: Steps, is_wide: bool = False) -> None:
        self._dialect, self._steps, self._is_wide = dialect, steps, is_wide
        self.limit = WIDE_LIMIT if is_wide else LIMIT
        self._n_parts = 0
        self._rules: Rules = {
            "number": constant,
            **{sign: partial(self.add, sign=sign) for sign in "+-"},
            "*": self.multiply,
            "/": self.divide,
            "neg": self._negate,
            "square": self._square,
            "if_less": self._choose,
            "max": partial(self._extreme, "max"),
            "min": partial(self._extreme, "min"),
            **{name: partial(self.function, name) for name in _FUNCTIONS},
        }

    def apply(self, name: str, arguments: Sequence[Value], is_clipped_later: bool = False) -> Value:
        """Apply an operator with its guards, and clamp the result unless `is_clipped_later`."""
        slots = [own._replace(text=chr(i), binding=ATOM) for i, own in enumerate(arguments)]
        pattern = self._operator(name, slots).text
        arguments = [
            self.part(own) if own.nesting >= (1 if pattern.count(chr(i)) > 1 else _MOST_NESTING)
            else own
            for i, own in enumerate(arguments)
        ]  # fmt: skip
        result = self._operator(name, arguments)
        return result if is_clipped_later else self.clip(result, -self.limit, self.limit)

    def named(self, value: Value, stage: int, *words: object) -> Value:
        """`value` as a column of the first step of `stage` that can compute it."""
        step = value.step.followed_in(stage)
        name = self._steps.add(step, value.text, *words)
        return value._replace(text=name, step=step, binding=ATOM, nesting=0)

    def cases(self, branches: Sequence[tuple[str, Value]], otherwise: Value) -> Value:
        """The value of the first test that holds. The tests may read the cells and the inputs."""
        if not branches:
            return otherwise
        values = [otherwise, *(value for _, value in branches)]
        text = case(((test, value.text) for test, value in branches), otherwise.text)
        bounds = Range(min(v.range.low for v in values), max(v.range.high for v in values))
        result = _derived(text, bounds, min(value.floor for value in values), values)
        is_float = any(value.is_float for value in values)
        return result._replace(step=max(result.step, Step(INPUTS)), is_float=is_float)

    def clip(self, value: Value, low: float, high: float) -> Value:
        return self._extreme("min", self._extreme("max", value, constant(low)), constant(high))

    def add(self, a: Value, b: Value, sign: str = "+") -> Value:
        bounds = RANGE_RULES[sign](a.range, b.range)
        if b.is_constant and b.range.low < 0:
            sign, b = "-" if sign == "+" else "+", constant(-b.range.low)
        a = self.as_float(a, b)
        # What is left of an addend that is never zero is at least its last bit.
        sure = [own.floor for own in (a, b) if own.range.low > 0 or own.range.high < 0]
        least = max(sure, default=min(a.floor, b.floor)) * _LAST_BIT
        return _derived(f"{a.text} {sign} {b.within(PRODUCT)}", bounds, least, [a, b], SUM)

    def multiply(self, a: Value, b: Value) -> Value:
        if a.floor * b.floor < _SAFE and a.is_constant:  # A weight must stay, however small.
            b = self.flushed(b, max(FLUSH, _SAFE / a.floor))
        elif a.floor * b.floor < _SAFE:
            a, b = self.flushed(a, FLUSH), self.flushed(b, FLUSH)
        a = self.as_float(a, b)
        first = a.text if a.is_constant and not a.is_float else a.within(PRODUCT)
        bounds = RANGE_RULES["*"](a.range, b.range)
        return _derived(f"{first} * {b.within(ATOM)}", bounds, a.floor * b.floor, [a, b], PRODUCT)

    def divide(self, a: Value, b: Value) -> Value:
        largest = max(map(abs, b.range))
        if a.floor / largest < _SAFE:
            a = self.flushed(a, max(FLUSH, largest * _SAFE))
        a, bounds = self.as_float(a, b), RANGE_RULES["/"](a.range, b.range)
        text = f"{a.within(PRODUCT)} / {b.within(ATOM)}"
        return _derived(text, bounds, a.floor / largest, [a, b], PRODUCT)

    def function(self, name: str, a: Value) -> Value:
        if name == "abs" and a.range.low >= 0:
            return a
        least = {"sqrt": math.sqrt(a.floor), "abs": a.floor, "log": 1e-20, "cos": 1e-20}
        text = f"{_FUNCTIONS[name]}({self.as_float(a).text})"
        return _derived(
            text, RANGE_RULES[name](a.range), least.get(name, min(a.floor / 2, 1e-20)), [a]
        )

    def flushed(self, value: Value, size: float) -> Value:
        """Flush tiny values to zero, if the database would raise an underflow on their products."""
        is_safe = value.floor >= size * _LAST_BIT
        if is_safe or not self._dialect.raises_on_underflow:
            return value
        text = f"{self.as_float(value).text} + {number(size)} - {number(size)}"
        low, high = (end + size - size for end in value.range)
        return _derived(text, Range(low, high), size * _LAST_BIT, [value], SUM)

    def _operator(self, name: str, arguments: Sequence[Value]) -> Value:
        if name == "pow" and not self._is_wide and (power := self._plain_power(*arguments)):
            return power
        return translate(name, arguments, self._rules, is_wide=self._is_wide)

    def _plain_power(self, a: Value, b: Value) -> Value | None:
        """POWER(a, b), unless the exponential that defines it needs its guard."""
        base = self._extreme("max", a, constant(LEAST))
        power = RANGE_RULES["*"](b.range, RANGE_RULES["log"](base.range))
        if not LOWEST_POWER <= power.low <= power.high <= HIGHEST_POWER:
            return None
        text = f"POWER({self.as_float(base).text}, {b.text})"
        return _derived(text, RANGE_RULES["exp"](power), 0.0, [base, b])

    def _negate(self, a: Value) -> Value:
        bounds = RANGE_RULES["neg"](a.range)
        return _derived(f"-{self.as_float(a).within(ATOM)}", bounds, a.floor, [a], SUM)

    def _square(self, a: Value) -> Value:
        a = self.as_float(self.flushed(a, FLUSH))
        return _derived(f"POWER({a.text}, 2)", RANGE_RULES["square"](a.range), a.floor**2, [a])

    def _extreme(self, name: str, a: Value, b: Value) -> Value:
        for lower, upper in ((b, a), (a, b)) if name == "max" else ((a, b), (b, a)):
            if lower.range.high <= upper.range.low:
                return upper if name == "max" else lower
        function = self._dialect.greatest if name == "max" else self._dialect.least
        text = f"{function}({self.as_float(a, b).text}, {b.text})"
        return _derived(text, RANGE_RULES[name](a.range, b.range), min(a.floor, b.floor), [a, b])

    def _choose(self, p: Value, q: Value, then: Value, otherwise: Value) -> Value:
        if (is_settled := is_less(p.range, q.range)) is not None:
            return then if is_settled else otherwise
        test = f"{q.text} > {p.text}" if q.is_float and not p.is_float else f"{p.text} < {q.text}"
        value = _derived(
            f"CASE WHEN {test} THEN {then.text} ELSE {otherwise.text} END",
            RANGE_RULES["if_less"](p.range, q.range, then.range, otherwise.range),
            min(then.floor, otherwise.floor),
            [p, q, then, otherwise],
        )
        return value._replace(is_float=then.is_float or otherwise.is_float)

    def as_float(self, value: Value, beside: Value | None = None) -> Value:
        """Cast to a float, unless the value or the operand `beside` it is one."""
        if value.is_float or (beside and beside.is_float):
            return value
        text, nesting = self._dialect.to_float(value.text), value.nesting + 1
        return value._replace(text=text, binding=ATOM, nesting=nesting, is_float=True)

    def part(self, value: Value) -> Value:
        """`value` as a column, to be used more than once."""
        self._n_parts += 1
        return self.named(value, PARTS, "part", self._n_parts)


def _derived(
    text: str, bounds: Range, least: float, arguments: list[Value], binding: int = ATOM
) -> Value:
    """The `Value` of an expression over these arguments."""
    step, nesting = max(a.step for a in arguments), max(a.nesting for a in arguments) + 1
    return Value(text, bounds, step, max(least, _SMALLEST), binding, nesting)
