"""Writes each effect as a line of the formula: thinned, rounded and in the user's units."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evofeatures._additive import settings
from evofeatures._additive.bases import Dense, Given, Grid
from evofeatures._additive.effect import Effect, Key
from evofeatures._additive.finish.thinning import merge_neighbours, thin_curve
from evofeatures._additive.forms.axes import ordered_entries
from evofeatures._additive.forms.monotone import axis_direction, nearest_monotone
from evofeatures._additive.model import Model
from evofeatures._additive.term_values import with_values
from evofeatures._model import formula
from evofeatures._model.formula import UNIT, Axis, Level, Lookup, Table, Term
from evofeatures._trees.expression import Expression, from_postfix, to_postfix
from evofeatures._trees.numbers import round_between
from evofeatures._trees.primitives import LIMIT

# What the rounding of one line may cost: in nats, and as a share of the noise's variance.
_ROUNDING_NATS, _ROUNDING_SHARE = 0.02, 4e-6
_FINEST_STEP = 1e-7  # As a share of the target's spread.
_LEAST_MASS = 0.05  # Rows that the loss is sure of still count so much in thinning.


class Line(NamedTuple):
    term: Term  # Its programs index the variables of `Columns`.
    weight: float


class Writer:
    """Scores in the user's units are `scale` times the model's.

    `tolerance` is the sum of squares that a point or a group must be worth, beyond its price.
    """

    def __init__(self, model: Model, scale: float, tolerance: float = 0.0) -> None:
        self._model, self._columns, criterion = model, model.columns, model.criterion
        self._is_shortening = tolerance > 0
        self._least = max(criterion.worth(settings.ENTRY), tolerance)
        self._least_band = max(criterion.worth(settings.BAND), tolerance)
        self._least_of_many = max(criterion.worth(settings.EXTRA_POINT), tolerance)
        # A program's constants have a limited range, so an extreme unit goes into the weight.
        self._unit = 1.0 if 1e-6 < scale < 1e9 else 10.0 ** math.floor(math.log10(scale))
        self._scale = scale / self._unit
        squares = criterion.dispersion * (2 * _ROUNDING_NATS + _ROUNDING_SHARE * len(model.loss))
        step = math.sqrt(12 * squares / model.gram.total)
        self.step = self._scale * float(np.clip(step, _FINEST_STEP, 0.1))
        self._decimals = -math.floor(math.log10(self.step))

    def lines(self, weights: dict[Key, np.ndarray]) -> dict[Key, Line]:
        """A line for each effect that has `weights`, unless nothing is left of it."""
        effects = self._model.effects
        coefficients = {key: effects[key].coefficients(u) for key, u in weights.items()}
        lines: dict[Key, Line] = {}
        for key, own in coefficients.items():
            if isinstance(basis := effects[key].basis, Given):
                given = (self._given(*each) for each in basis.values(own))
                lines |= {(key[0], (number,)): line for number, line in enumerate(given)}
                continue
            special: dict[Level, float] = {}
            if key[0] == "line" and (partner := ("special", key[1])) in coefficients:
                special = _special_values(effects[partner], coefficients[partner])
            if key[0] != "special" and (line := self._line(effects[key], own, special)):
                lines[key] = line
        for key, own in coefficients.items():
            if key[0] == "special" and ("line", key[1]) not in lines:
                values = _special_values(effects[key], own).items()
                if line := self._table([((level,), value) for level, value in values], 0.0):
                    lines[key] = line
        return lines

    def _line(
        self, effect: Effect, coefficients: np.ndarray, special: dict[Level, float]
    ) -> Line | None:
        basis = effect.basis
        if isinstance(basis, Dense):
            mean, spread = basis.means[0], basis.spreads[0]
            return self._plain(basis.design[0], coefficients[0] / spread, mean, spread, special)
        masses = self._model.gram.mass(basis)
        rows = basis.masses(self._model.loss.weights) * (
            self._model.gram.total / len(self._columns)
        )
        masses = masses + _LEAST_MASS * rows + 1e-9 * masses.sum() + 1e-200
        if effect.form == "pair":
            return self._pair(basis, coefficients, masses)
        if effect.form == "table":
            coefficients = coefficients - rows @ coefficients / rows.sum()
        if effect.form == "ridge" and not self._is_shortening:  # Its bends are weak, but many.
            return self._curve(basis.axes[0], coefficients[:3], basis, masses, special)
        axis, values = self._thinned(basis.axes[0], coefficients[:, None], masses)
        if effect.form == "table":
            return self._table(list(zip(axis.groups, values[1:, 0].tolist(), strict=True)), 0.0)
        line = self._curve(axis, values[: axis.first_group, 0], basis, masses, special)
        if not line and effect.is_fixed and axis.is_stepped:  # It stays, though it is flat.
            return self._lookup((axis,), (0.0,) * axis.n_entries)
        return line

    def _curve(
        self,
        axis: Axis,
        values: np.ndarray,
        basis: Grid,
        masses: np.ndarray,
        special: dict[Level, float],
    ) -> Line | None:
        """With two points, that is a straight line."""
        if axis.is_curve and len(values) == 2:
            slope, knots = (
                np.diff(values)[0] / np.diff(axis.knots)[0],
                np.array(basis.axes[0].knots),
            )
            shares = masses[: len(knots)] / masses[: len(knots)].sum()
            spread = math.sqrt(shares @ (knots - shares @ knots) ** 2)
            # The number at which the line is 0, as it is on the special values.
            zero = axis.knots[0] - values[0] / slope if slope else 0.0
            return self._plain(from_postfix(axis.program), slope, zero, spread, special)
        groups = _by_value(axis.groups[0] if axis.groups else (), special, 0.0, self._rounded)
        entries = (*map(self._rounded, values.tolist()), *groups)
        if len(set(entries)) == 1:
            return None
        return self._lookup((replace(axis, groups=tuple(groups.values())),), entries)

    def _plain(
        self,
        expression: Expression,
        slope: float,
        zero: float,
        spread: float,
        special: dict[Level, float],
    ) -> Line | None:
        columns, slope = self._columns, float(slope)
        weight, way = self._rounded_slope(slope, spread), columns.direction_along(expression)
        if not weight or way is None or way * weight < 0:
            return None
        if not (levels := columns.exceptions(expression)):
            return Line(Term(to_postfix(expression), -LIMIT, LIMIT, 0.0), weight * self._unit)
        groups = _by_value(levels, special, weight / self._scale * zero, self._rounded)
        exceptions = tuple(formula.Effect(own, value) for value, own in groups.items())
        is_reciprocal = isinstance(expression, tuple) and expression[:2] == ("div", 1.0)
        whole = ("div", weight, expression[2]) if is_reciprocal else ("mul", weight, expression)  # type: ignore[index]
        program = to_postfix(whole)
        return Line(Term(program, -LIMIT, LIMIT, 0.0, exceptions=exceptions), self._unit)

    def _pair(self, basis: Grid, coefficients: np.ndarray, masses: np.ndarray) -> Line | None:
        """Each axis is thinned as if the two columns were independent."""
        shape = basis.axes[1].n_entries, basis.axes[0].n_entries
        values, masses = coefficients.reshape(shape).T, masses.reshape(shape).T
        across = np.sqrt(masses.sum(axis=0) / masses.sum())
        first, thinned = self._thinned(basis.axes[0], values * across, masses.sum(axis=1))
        share = np.sqrt(1 / first.n_entries)
        second, values = self._thinned(
            basis.axes[1], (thinned / across).T * share, masses.sum(axis=0)
        )
        entries = tuple(map(self._rounded, (values.T / share).ravel().tolist()))
        return self._lookup((first, second), entries) if len(set(entries)) > 1 else None

    def _given(self, term: Term, slopes: np.ndarray, spreads: np.ndarray) -> Line:
        """Such terms may all but cancel, as powers of a year do, so each keeps enough digits."""
        values = list(map(self._rounded_slope, slopes.tolist(), spreads.tolist()))
        term, weight = with_values(term, values)
        return Line(term, (weight or self._scale * float(slopes[0])) * self._unit)

    def _thinned(
        self, axis: Axis, values: np.ndarray, masses: np.ndarray
    ) -> tuple[Axis, np.ndarray]:
        """The axis with fewer entries, and their values."""
        feature = axis.groups[0][0].feature if axis.groups else 0
        if axis.program or self._columns.is_ordered(feature):
            order = np.arange(axis.n_entries)[ordered_entries(axis)]
        else:  # Levels lie in the order of their main way of differing.
            main = np.linalg.svd(values[1:] * np.sqrt(masses[1:, None]), full_matrices=False)[2][0]
            order = 1 + (values[1:] @ main * np.sign(main[np.abs(main).argmax()])).argsort(
                kind="stable"
            )
        width, own = values.shape[1] ** 0.5, values[order]
        if direction := axis_direction(axis, self._columns):
            own = np.apply_along_axis(nearest_monotone, 0, own, masses[order], direction)

        def tolerance(count: int) -> float:
            is_many = bool(axis.program) and count > settings.PRINTED_POINTS
            least = self._least_band if axis.is_stepped else self._least
            return width * (max(self._least_of_many, least) if is_many else least)

        others = values[order.max() + 1 :]
        if axis.is_curve:
            kept, own = thin_curve(np.array(axis.knots), own, masses[order], tolerance)
            if direction:
                own = np.apply_along_axis(nearest_monotone, 0, own, np.ones(len(own)), direction)
            return replace(axis, knots=tuple(axis.knots[k] for k in kept)), np.vstack([own, others])
        starts, own = merge_neighbours(own, masses[order], tolerance)
        if axis.program:
            cuts = tuple(axis.knots[k - 1] for k in starts[1:])
            return replace(axis, knots=cuts), np.vstack([own, others])
        merged = (sorted(part.tolist()) for part in np.split(order, starts[1:]))
        groups = tuple(
            tuple(level for k in part for level in axis.groups[k - 1]) for part in merged
        )
        groups += axis.groups[order.max() :]
        return Axis(groups=groups), np.vstack([values[:1], own, others])

    def _table(
        self, groups: list[tuple[tuple[Level, ...], float]], otherwise: float
    ) -> Line | None:
        effects = tuple(formula.Effect(own, self._rounded(value)) for own, value in groups)
        if not any(effect.value != otherwise for effect in effects):
            return None
        return Line(Term(UNIT, 1.0, 1.0, 0.0, Table(effects, otherwise)), self._unit)

    def _lookup(self, axes: tuple[Axis, ...], entries: tuple[float, ...]) -> Line:
        lookup = Lookup(axes, entries, self._columns.curve_reach(axes))
        return Line(Term(UNIT, 1.0, 1.0, 0.0, lookup=lookup), self._unit)

    def _rounded(self, value: float) -> float:
        return round(value * self._scale, self._decimals) + 0.0

    def _rounded_slope(self, slope: float, spread: float) -> float:
        slope, slack = slope * self._scale, self.step / (2 * float(spread))
        return round_between(slope - slack, slope + slack)


def _special_values(effect: Effect, coefficients: np.ndarray) -> dict[Level, float]:
    assert isinstance(effect.basis, Grid)
    levels = (group[0] for group in effect.basis.axes[0].groups)
    return dict(zip(levels, (coefficients[1:] - coefficients[0]).tolist(), strict=True))


def _by_value(
    levels: tuple[Level, ...],
    special: dict[Level, float],
    usual: float,
    rounded: Callable[[float], float],
) -> dict[float, tuple[Level, ...]]:
    """Special levels by their effect, which is `usual` plus any of their own."""
    groups: dict[float, tuple[Level, ...]] = {}
    for level in levels:
        value = rounded(float(usual) + special.get(level, 0.0))
        groups[value] = (*groups.get(value, ()), level)
    return groups
