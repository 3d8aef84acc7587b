"""Snaps a fitted constant to a simple number, such as 2 or 4*pi/3, if the two fit equally well."""

import math
from typing import NamedTuple

import numpy as np

from evofeatures._laws.forms.compiled import CompiledForm, Measurements
from evofeatures._laws.forms.fitter import FormFitter
from evofeatures._laws.forms.length import ROUNDING, Candidate

_DENOMINATORS = (1, 2, 3, 4, 5, 6, 8, 9, 10, 12, 16, 32, 180)
# A power of pi, whether the whole stands under a root, and the length of saying so, in nats.
_KINDS = ((0, False, 0.0), (1, False, 1.5), (-1, False, 1.5), (2, False, 4.0), (-2, False, 4.0))
_KINDS += ((0, True, 3.5), (1, True, 4.0), (-1, True, 4.0))  # type: ignore[assignment]
# The nats that snapping must save. A coefficient changes with the units, so it is more often near
# a simple number by coincidence.
_EXPONENT_MARGIN, _COEFFICIENT_MARGIN = 1.5, 3.5
_FARTHEST = 3.0  # In standard errors.
_PRECISION = 1e-11


class Simple(NamedTuple):
    """`numerator/denominator*pi**pi_power`, or the root of that."""

    numerator: int
    denominator: int
    pi_power: int
    is_root: bool

    @property
    def value(self) -> float:
        inner = self.numerator / self.denominator * math.pi**self.pi_power
        return math.sqrt(inner) if self.is_root else inner


def simplest(
    value: float, error: float, is_exponent: bool = False, is_alone: bool = True
) -> tuple[float, Simple] | None:
    """The nats saved by the best simple number near `abs(value)`, and that number; or None.

    `error` is the value's standard error. A coefficient beside other measured constants is likely a
    measured one too, so unless it `is_alone` it needs more evidence.
    """
    value, found, strictness = abs(value), [], 1 if is_alone or is_exponent else 2
    error = max(error, _PRECISION * value)
    margin = _EXPONENT_MARGIN if is_exponent else _COEFFICIENT_MARGIN
    if not (1e-4 < value < 1e4 and error < value):
        return None
    for pi_power, is_root, length in _KINDS[: 1 if is_exponent else None]:
        rational = value ** (1 + is_root) / math.pi**pi_power
        most = 12 if is_exponent else 36 if length else 10_000
        for denominator in _DENOMINATORS:
            if not 0 < (numerator := round(rational * denominator)) <= most:
                continue
            simple = Simple(numerator, denominator, pi_power, is_root)
            if (distance := abs(simple.value - value) / error) < _FARTHEST:
                spent = strictness * length + 1.5 * math.log(numerator * denominator) + distance**2
                found.append((math.log(value / error) - spent - margin, simple))
    return best if found and (best := max(found))[0] > 0 else None


def snapped(found: Candidate, fitter: FormFitter, may_snap: np.ndarray | np.bool_) -> Candidate:
    """Snaps free numbers one at a time, the surest first, and refits the rest after each.

    `may_snap` marks the coefficients that may be snapped; any exponent may. Together they may add
    no more to the error than moving one number by `_FARTHEST` standard errors would.
    """
    compiled, error, n_rows = CompiledForm(found.form, fitter.rows), found.error, len(fitter.rows)
    allowed = error * (1 + _FARTHEST**2 / max(n_rows - found.n_free, 1)) + 100 * ROUNDING
    is_open = compiled.is_free.copy()
    is_open[: compiled.n_products] &= may_snap
    while is_open.any():
        errors = compiled.standard_errors() * math.sqrt(1 + ROUNDING / (error + 1e-40))
        first, is_alone = compiled.n_products, compiled.is_free.sum() == 1
        options = {
            k: simplest(compiled.numbers[k], errors[k], k >= first, is_alone)
            for k in np.flatnonzero(is_open).tolist()
        }
        if not (ranked := [(*option, k) for k, option in options.items() if option]):
            break
        _, simple, place = max(ranked)
        before = compiled.numbers.copy()
        compiled.numbers[place] = math.copysign(simple.value, before[place])
        compiled.is_free[place] = is_open[place] = False
        after = compiled.fit(tolerance=1e-3 / n_rows)
        if after <= allowed:
            error = after
        else:
            compiled.numbers[:], compiled.is_free[place] = before, True
    return fitter.code.candidate(compiled, compiled.form(), error)


def snapped_coefficients(found: Candidate, rows: Measurements) -> list[tuple[float, float, float]]:
    """For each snapped coefficient but 1: its value, its estimate if freed, and its error."""
    compiled = CompiledForm(found.form, rows)
    exact = np.abs(compiled.numbers)
    places = [
        k
        for k in range(compiled.n_products)
        if not compiled.is_free[k] and exact[k] != 1 and simplest(exact[k], 0.0)
    ]
    compiled.is_free[places] = True
    compiled = CompiledForm(compiled.form(), rows)
    if not (places and compiled.fit(tolerance=1e-3 / len(rows)) < math.inf):
        return []
    errors = compiled.standard_errors()
    return [(exact[k], abs(compiled.numbers[k]), errors[k]) for k in places if errors[k] < exact[k]]
