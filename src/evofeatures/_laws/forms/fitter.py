"""Fits forms, and shortens them: rounds exponents, drops needless terms and regroups factors."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from evofeatures._laws.forms.algebra import (
    Form,
    Free,
    sums,
    tidy,
)
from evofeatures._laws.forms.compiled import CompiledForm, Measurements
from evofeatures._laws.forms.length import ROUNDING, Candidate, CodeLength
from evofeatures._laws.forms.rescaling import rescaled
from evofeatures._laws.forms.rewrites import regroupings, with_tied_coefficients, without_each_term

_STEPS, _ROUGH_STEPS, _FINAL_STEPS = 25, 10, 200  # Of the descent.
_FRACTIONS = ((1, 1.0), (2, 2.2), (3, 12.0), (4, 12.0))  # A denominator, and how much less likely.
_HIGHEST_FRACTION = 5.0
_PLAIN, _OTHER_INTEGER = (0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5), 3.0


@dataclass(frozen=True)
class FormFitter:
    """Fits forms to some rows, and gives each its description length."""

    rows: Measurements
    functions: frozenset[str]  # The functions that a form may use.
    is_scale_free: bool = False  # Whether a coefficient that depends on the units is always fitted.
    work: list[int] = field(default_factory=list)  # Each fit's cost. Threads may append at once.

    @functools.cached_property
    def code(self) -> CodeLength:
        return CodeLength(len(self.rows), len(self.rows.columns))

    def on(self, rows: Measurements) -> "FormFitter":
        return replace(self, rows=rows, work=[])

    def weighted(self, root_weights: np.ndarray) -> "FormFitter":
        return self.on(replace(self.rows, root_weights=root_weights))

    def fit(
        self, form: Form | None, max_steps: int = _STEPS, tolerance: float = 1e-3
    ) -> Candidate | None:
        """Fits a form until a step gains less than `tolerance` of the error.

        None if it uses a function that is not allowed, or has no value on some row.
        """
        if form:
            ones = [1.0] * len(self.rows.columns)
            form = rescaled(form, ones, 1.0) if self.is_scale_free else tidy(form)
        if not form:
            return None
        if not all(name in self.functions for name, _ in sums(form)):
            return None
        compiled = CompiledForm(form, self.rows)
        if not (error := self._fit_counting_work(compiled, max_steps, tolerance)) < math.inf:
            return None
        found = self.code.candidate(compiled, compiled.form(), error)
        return found if found.cost < math.inf else None

    def rough_fit(self, form: Form | None) -> Candidate | None:
        """Fits a form just far enough to rank it."""
        return self.fit(form, _ROUGH_STEPS, 1e-2)

    def converged_fit(self, form: Form | None, max_steps: int = _STEPS) -> Candidate | None:
        """Fits a form until a step hardly changes its description length."""
        return self.fit(form, max_steps, 0.02 / len(self.rows))

    def precise_fit(self, form: Form | None) -> Candidate | None:
        """Fits a form to the last digit that is worth printing."""
        return self.fit(form, _FINAL_STEPS, 1e-9)

    def regrouped_fit(self, form: Form | None) -> Candidate | None:
        """Fits a form to convergence, and regroups its factors the shortest way."""
        found = self.converged_fit(form, 2 * _STEPS)
        if found and (shorter := self.regrouped(found.form)) != found.form:
            return self.fit(shorter, 2) or found
        return found

    def with_rounded_exponents(self, form: Form) -> Iterator[Form]:
        """Rounds the free exponents to simple fractions, nearest first, refitting in between.

        Yields the form with all of them rounded, and the cheapest on the way if that is another.
        """
        compiled = CompiledForm(form, self.rows)
        numbers, first = compiled.numbers, compiled.n_products
        best, least, saved, error = None, math.inf, 0.0, compiled.fit(0)
        while error < math.inf and len(places := first + np.flatnonzero(compiled.is_free[first:])):
            cost = self.code.residual_length(error, int(compiled.is_free.sum())) - saved
            if cost < least:
                best, least = compiled.form(), cost
            nearest = [_nearest_fraction(power) for power in numbers[places].tolist()]
            gaps = np.array([gap for gap, _ in nearest])
            count = max(np.count_nonzero(gaps < 0.01), (len(gaps) + 1) // 3, 1)
            for k in gaps.argsort(kind="stable")[:count].tolist():
                place, power = places[k], nearest[k][1]
                compiled.set_exponent(place, power)
                compiled.is_free[place] = False
                saved += self.code.exponent(Free(power))
                saved -= self.code.exponent(power) if power else -self.code.per_column
            error = self._fit_counting_work(compiled, _ROUGH_STEPS)
        if error < math.inf:
            yield compiled.form()
        if (
            best
            and not self.code.residual_length(error, int(compiled.is_free.sum())) - saved < least
        ):
            yield best

    def with_simplest_exponents(self, form: Form) -> Form | None:
        """Sets the free exponents to the simplest values that their covariance allows.

        These need not be the nearest. Under noise, `x**9*exp(-k/x**1.6)` can move to `exp(-k/x)`
        without fitting worse.
        """
        compiled = CompiledForm(form, self.rows)
        first = compiled.n_products
        while len(places := first + np.flatnonzero(compiled.is_free[first:])):
            root, powers = compiled.exponent_covariance_root(), compiled.numbers[places]
            is_open = np.ones(len(places), bool)
            for _ in range((len(places) + 1) // 2):
                variances = np.einsum("ij,ij->i", root, root) + 1e-300
                options = np.column_stack([np.tile(_PLAIN, (len(places), 1)), powers.round()])
                lengths = np.append(self._plain_lengths, _OTHER_INTEGER)
                gains = -lengths - (options - powers[:, None]) ** 2 / variances[:, None] / 2
                gains = np.where(is_open[:, None], gains + self.code.exponent(Free(1.0)), 0.0)
                k, option = np.unravel_index(np.nan_to_num(gains).argmax(), gains.shape)
                if not gains[k, option] > 0:
                    break
                # Condition the other exponents on this one's new value.
                shares = root @ root[k] / variances[k]
                powers = powers + is_open * shares * (options[k, option] - powers[k])
                root = root - np.outer(shares, root[k])
                powers[k], is_open[k] = options[k, option], False
            if is_open.all():
                break
            for place, power in zip(places.tolist(), powers.tolist(), strict=True):
                compiled.set_exponent(place, power)
            compiled.is_free[places] = is_open
            if not self._fit_counting_work(compiled, _ROUGH_STEPS) < math.inf:
                return None
        return compiled.form()

    @functools.cached_property
    def _plain_lengths(self) -> list[float]:
        return [self.code.exponent(p) if p else -self.code.per_column for p in _PLAIN]

    def _fit_counting_work(
        self, compiled: CompiledForm, max_steps: int, tolerance: float = 1e-3
    ) -> float:
        """Fits a compiled form, and records the work."""
        error = compiled.fit(max_steps, tolerance)
        self.work.append(compiled.work)
        return error

    def pruned(self, found: Candidate) -> Candidate:
        """Backward elimination: drops terms with a small t statistic while the cost falls."""
        while found.n_free:
            compiled = CompiledForm(found.form, self.rows)
            first = compiled.n_products
            errors = compiled.standard_errors()[:first] * math.sqrt(
                1 + ROUNDING / (found.error + 1e-40)
            )
            t_values = np.abs(compiled.numbers[:first]) / (errors + 1e-300)
            cuts = list(without_each_term(found.form))
            weakest = [k for k in t_values.argsort().tolist() if t_values[k] < 6 and cuts[k]]
            shorter = (self.converged_fit(cuts[k]) for k in weakest[:3])
            if not (better := next((c for c in shorter if c and c.cost < found.cost), None)):
                break
            found = better
        return self.tied(found)

    def tied(self, found: Candidate) -> Candidate:
        """Gives two nearly equal coefficients one value, if that lowers the cost."""
        for form in with_tied_coefficients(found.form, self.is_scale_free):
            if (tied := self.converged_fit(form)) and tied.cost < found.cost:
                return tied
        return found

    def regrouped(self, form: Form) -> Form:
        """The same function, with factors moved into or out of brackets where that is shorter."""
        least = self.code.length(form)
        while True:
            others = [own for own in map(tidy, regroupings(form, self.rows)) if own]
            lengths = list(map(self.code.length, others))
            if not others or min(lengths) > least - 1e-9:
                return form
            least, form = min(lengths), others[int(np.argmin(lengths))]


def _nearest_fraction(power: float) -> tuple[float, float]:
    """The distance to the nearest simple fraction, weighted by its rarity, and that fraction."""
    return min(
        (abs(power - round(power * d) / d) * rarity + 1e-4 * d, round(power * d) / d)
        for d, rarity in _FRACTIONS[: None if abs(power) < _HIGHEST_FRACTION else 1]
    )
