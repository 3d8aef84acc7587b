"""Writes a form as a scientist would: exact numbers in place, and the others by name."""

import math
from collections.abc import Collection, Iterator
from itertools import count, starmap

import numpy as np

from evofeatures._laws.equations.curve import Curve
from evofeatures._laws.forms.algebra import (
    GROUP,
    Factor,
    Form,
    Free,
    Product,
    call,
    derived,
    is_free,
    rewritten,
    sums,
)
from evofeatures._laws.forms.compiled import CompiledForm, Measurements
from evofeatures._laws.forms.snapping import simplest
from evofeatures._laws.forms.writing import Writer
from evofeatures._model.law import PI
from evofeatures._trees.expression import Expression, Var, substitute


class _Named(float):
    """A number that has a name. It never equals 1, 2 or a half, which the writer would hide."""

    place: int  # Among a `CompiledForm`'s numbers.

    def __abs__(self) -> float:
        return math.pi


def named(form: Form, rows: Measurements, taken: Collection[str]) -> tuple[Curve, np.ndarray]:
    """The form as a curve, and the values of its constants.

    The constants are positive, and named c1, c2, ... in reading order, skipping the names `taken`.
    """
    compiled, n_columns = CompiledForm(_with_scales(form, rows), rows), len(rows.columns)
    marked = compiled.numbers.tolist()
    for place in np.flatnonzero(compiled.is_free).tolist():
        marked[place] = _Named(marked[place])
        marked[place].place = place

    def spell(number: float) -> Expression:
        return Var(n_columns + number.place) if isinstance(number, _Named) else _exact(abs(number))

    order: dict[int, int] = {}

    def numbered(leaf: Var) -> Var:
        if leaf.index < n_columns:
            return leaf
        return Var(n_columns + order.setdefault(leaf.index - n_columns, len(order)))

    expression = substitute(Writer(spell).sum(compiled.with_numbers(marked)), numbered)
    names: Iterator[str] = (name for k in count(1) if (name := f"c{k}") not in taken)
    curve = Curve(expression, n_columns, tuple(next(names) for _ in order))
    return curve, np.abs(compiled.numbers[list(order)])


def _with_scales(form: Form, rows: Measurements) -> Form:
    """`(k/x)**p` for `k/x**p` inside a bracket, so that k is a half-way point in the unit of x."""
    top = len(list(sums(form))) - 1

    def scaled(c: float, factors: tuple[Factor, ...]) -> Product:
        match factors:
            case [(int(column), power)] if is_free(c) and power % 1 and abs(power) > 0.5:
                if rows.is_positive[column]:
                    inner = Free(abs(c) ** (1 / abs(power))), ((column, math.copysign(1.0, power)),)
                    return math.copysign(1.0, c), (
                        call(GROUP, inner, power=derived(abs(power), power)),
                    )
        return c, factors

    return rewritten(
        form, lambda place, name, own: (name, own if place == top else tuple(starmap(scaled, own)))
    )


def _exact(value: float) -> Expression:
    """An exact number as a fraction, a root or a multiple of pi, unless a decimal is plainer."""
    found = simplest(value, 0.0)
    if not found or (found[1].denominator in (5, 10) and found[1][2:] == (0, False)):
        return float(value)
    numerator, denominator, pi_power, is_root = found[1]
    pi = PI if abs(pi_power) == 1 else ("square", PI)

    def side(number: int, has_pi: bool) -> Expression:
        part = (pi if number == 1 else ("mul", float(number), pi)) if has_pi else float(number)
        return ("root", part) if is_root and part != 1.0 else part

    above, below = side(numerator, pi_power > 0), side(denominator, pi_power < 0)
    return above if below == 1.0 else ("div", above, below)
