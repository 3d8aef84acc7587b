"""Writes a form as an expression."""

import functools
from collections.abc import Callable
from typing import Any

from evofeatures._laws.forms.algebra import GROUP, Factor, Form
from evofeatures._trees.expression import Expression, Var


class Writer:
    """Turns a form into an expression tree, in which a column is `Var(its index)`.

    `spell` writes a number without its sign.
    """

    def __init__(self, spell: Callable[[Any], Any] = abs) -> None:
        self._spell = spell

    def sum(self, form: Form) -> Expression:
        (c, factors), *rest = sorted(form, key=lambda product: (product[0] < 0, not product[1]))
        total = self.product(c, factors, is_negated=c < 0)
        for c, factors in rest:
            total = ("sub" if c < 0 else "add", total, self.product(c, factors))
        return total

    def product(
        self, c: float, factors: tuple[Factor, ...], is_negated: bool = False
    ) -> Expression:
        above, below = [self._spell(c)], []
        match above[0]:
            case ("div", numerator, denominator) if factors:
                above, below = [numerator], _factors_of(denominator)
        for base, power in factors:
            (below if power < 0 else above).append(self._raised(base, power))
        above = [part for part in above if part != 1.0] or [1.0]
        if is_negated:
            above[0] = -above[0] if isinstance(above[0], float) else ("neg", above[0])
        return ("div", _multiplied(above), _multiplied(below)) if below else _multiplied(above)

    def _raised(self, base: Any, power: float) -> Expression:
        """The base to the absolute value of `power`."""
        inner = Var(base) if type(base) is int else self.sum(base[1])
        if type(base) is tuple and base[0] != GROUP:
            inner = (base[0], inner)
        plain = {1.0: inner, 2.0: ("square", inner), 0.5: ("root", inner)}
        return plain.get(abs(power)) or ("pow", inner, self._spell(power))


def _factors_of(node: Expression) -> list[Expression]:
    return [*_factors_of(node[1]), node[2]] if type(node) is tuple and node[0] == "mul" else [node]


def _multiplied(parts: list[Expression]) -> Expression:
    return functools.reduce(lambda a, b: ("mul", a, b), parts)
