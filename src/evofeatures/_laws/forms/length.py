"""Description length, in nats: what it takes to write a form down, and then its residuals."""

import functools
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from evofeatures._laws.forms.algebra import FUNCTIONS, GROUP, Form, Free, columns_of
from evofeatures._laws.forms.compiled import CompiledForm

EXACT = 1e-20  # A fit that leaves a smaller share of the variance is exact.
ROUNDING = 1e-24  # A share of the variance that float64 cannot tell from none.
# The length of each part of a form, in nats.
_FUNCTIONS = {GROUP: 1.0, "exp": 2.0, "ln": 2.5, "sin": 3.0, "cos": 3.0, "tanh": 4.0}
_RARE_FUNCTION, _NESTING = 5.0, 2.0
_EXPONENTS = {1.0: 0.0, -1.0: 0.3, 2.0: 1.0, -2.0: 1.2, 0.5: 1.2, -0.5: 1.4}
_PRODUCT, _COLUMN, _FREE_COEFFICIENT, _FREE_EXPONENT = 1.0, 0.7, 1.0, 3.0
_HEIGHT = 2.5  # For each factor of e by which an exponent passes 4.
_STRETCH = 1.5  # For a fractional power, unless the form is one product of powers.
_ODD_POWER = 3.0  # For an exact exponent that may only stand in for a fitted one.
_POLE = 8.0  # For a fitted pole between the rows.
_SHORT, _SHORT_PER_COLUMN, _SHORT_PER_LOG_ROW = 15.0, 5.0, 3.0
_WAVES = [FUNCTIONS.index("sin"), FUNCTIONS.index("cos")]


class Candidate(NamedTuple):
    """A fitted form with its description length."""

    form: Form
    error: float  # One minus the weighted R2.
    length: float  # The description length of the form alone.
    cost: float  # That of the form and its residuals. The search minimises it.
    n_free: int


def is_short(found: Candidate, n_rows: int) -> bool:
    """Whether so many rows can single out a form of this length from others that fit as well."""
    columns = _SHORT_PER_COLUMN * len(columns_of(found.form))
    return found.length <= _SHORT + columns + _SHORT_PER_LOG_ROW * math.log(n_rows)


@functools.cache
def exact_length(number: float) -> float:
    """The length of an exact number: an integer, a simple fraction, or else one with pi in it."""
    fraction = Fraction(abs(number)).limit_denominator(12)
    if not math.isclose(fraction, abs(number)):
        return 3.5
    return 0.0 if fraction == 1 else 1 + math.log(max(fraction.numerator, 1) * fraction.denominator)


@dataclass(frozen=True)
class CodeLength:
    """Gives description lengths for a table of so many rows and columns."""

    n_rows: int
    n_columns: int

    @functools.cached_property
    def per_column(self) -> float:
        return _COLUMN + math.log(self.n_columns)

    @functools.cached_property
    def per_constant(self) -> float:
        return _FREE_COEFFICIENT + math.log(self.n_rows) / 2

    def exponent(self, power: float) -> float:
        if type(power) is not Free and power in _EXPONENTS:
            return _EXPONENTS[power]
        # A high power is more often an exponential in disguise than a law.
        height = _HEIGHT * math.log(abs(power) / 4) if abs(power) > 4 else 0.0
        if type(power) is Free:
            return _FREE_EXPONENT + math.log(self.n_rows) / 2 + height
        return exact_length(power) + _EXPONENTS[-1.0] + height + _ODD_POWER * (2 * power % 1 != 0)

    def length(self, form: Form) -> float:
        return self._length(form, 0, False)

    def residual_length(self, error: float, n_free: int) -> float:
        """The residuals' length: their negative log likelihood, counted in degrees of freedom."""
        dof = self.n_rows - n_free
        if dof < 2 and n_free > 1:
            return math.inf
        dof = max(dof, 1)
        return dof / 2 * math.log((error + ROUNDING) * self.n_rows / dof)

    def candidate(self, compiled: CompiledForm, form: Form, error: float) -> Candidate:
        n_free = int(np.count_nonzero(compiled.is_free))
        length = self.length(form) + (_flexibility(compiled) if n_free > 1 else 0.0)
        return Candidate(form, error, length, length + self.residual_length(error, n_free), n_free)

    def _length(self, form: Form, depth: int, is_inside: bool) -> float:
        total = 0.0
        for c, factors in form:
            total += _PRODUCT
            if type(c) is Free:
                total += self.per_constant
            elif abs(c) != 1:
                total += exact_length(c)
            is_bent = is_inside or len(form) > 1 or any(type(base) is tuple for base, _ in factors)
            for base, power in factors:
                total += self.exponent(power)
                if type(base) is int:
                    total += self.per_column + _STRETCH * (is_bent and power % 1 != 0)
                else:
                    is_curve = base[0] != GROUP
                    total += _FUNCTIONS.get(base[0], _RARE_FUNCTION) + _NESTING * depth * is_curve
                    total += self._length(base[1], depth + is_curve, True)
                    if type(power) is not Free and power not in _EXPONENTS:
                        total += _ODD_POWER * any(type(k) is Free for k, _ in base[1])
        return total


def _flexibility(compiled: CompiledForm) -> float:
    """The extra length of a fast wave or a pole between the rows, either of which can fit noise."""
    tape, total, n_columns = compiled.tape, 0.0, len(compiled.rows.columns)
    if len(tape.functions) == 1:
        return total
    compiled.predict()
    for place, slot in enumerate(tape.slots.tolist(), compiled.n_products):
        own = slot - n_columns
        if own < 0 or not compiled.is_free[slice(*tape.first_products[own : own + 2])].any():
            continue
        if compiled.numbers[place] < 0 and tape.values[slot].min() < 0 < tape.values[slot].max():
            total += _POLE
        if tape.functions[own] in _WAVES:
            cycles = float(tape.adjoints[own].std()) / 2
            total += math.log1p(cycles) if cycles < len(compiled.rows) / 3 else math.inf
    return total
