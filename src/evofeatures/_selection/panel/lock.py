"""Fits a panel's locked model: a ridge-penalised sum of its columns, as a `Formula`.

It is locked as a clinical test is: fixed after training, and applied unchanged to new samples.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evofeatures._linear.glm import Linear, fit_linear
from evofeatures._losses.survival import Cox
from evofeatures._measures.moments import moments
from evofeatures._model.assemble import features_only
from evofeatures._model.formula import (
    UNIT,
    Axis,
    Formula,
    Input,
    Level,
    Lookup,
    Output,
    Program,
    Term,
)
from evofeatures._model.scaling import finite, guard_range
from evofeatures._model.survival import Baseline
from evofeatures._selection.counts import PSEUDOCOUNT
from evofeatures._selection.dataset import SelectionData
from evofeatures._selection.levels import LevelEffects
from evofeatures._selection.panel.adjusted import FIXED_PENALTY
from evofeatures._selection.panel.loss import loss_of
from evofeatures._selection.panel.pairs import quadratic_contrasts
from evofeatures._selection.panel.robust import winsorised
from evofeatures._selection.panel.study import PanelStudy
from evofeatures._selection.prepare import Prepared
from evofeatures._tables.encoding import Encoding

Monomial = tuple[int, ...]  # The features that a term multiplies. A square has one twice.

_REACH = 0.5  # How many standard deviations a new cell may pass the training range by.
_CANCELLING, _REACH_IF_CANCELLING = 10.0, 10.0
_SKEWED = 1.0
_MOST_READS = 1e12  # A new cohort may be sequenced to any depth.
_FAR_TAIL, _CLIPPED_AT = 3.5, 2.5  # In standard deviations of the bulk of a column.
_PRODUCT_LEVEL = 0.01
_MOST_PRODUCTS, _MOST_MULTIPLIED, _ALL_PRODUCTS, _PRODUCT_CELLS = 12, 20, 6, 3e6


class Locked(NamedTuple):
    """A fitted locked model. `baseline` is the baseline hazard, for survival."""

    formula: Formula
    baseline: Baseline | None
    effects: dict[int, np.ndarray]  # For each feature, its slope in each output.


class ModelOptions(NamedTuple):
    """The choices that all the models of one front share."""

    penalty: float
    takes_logs: bool = False
    clips_tails: bool = False
    products: tuple[Monomial, ...] = ()


class _Design(NamedTuple):
    values: np.ndarray  # (rows, terms), standardised.
    penalties: np.ndarray
    terms: list[Term]
    means: np.ndarray
    spreads: np.ndarray
    inputs: list[Input]
    counted: list[int]  # The terms of counts, whose values are less the logarithm of the depth.


class LockedModelFitter:
    """Fits locked models on `data`, which holds the `rows` of the prepared table.

    Counts enter as logarithms of their ratio to the summed counts of the features `references`.
    """

    def __init__(
        self,
        study: PanelStudy,
        encoding: Encoding,
        prepared: Prepared,
        references: np.ndarray,
        data: SelectionData,
        rows: np.ndarray | slice,
    ) -> None:
        self._study, self._encoding, self._encoded = study, encoding, prepared.encoded
        self._data, self._rows, self._references = data, rows, references
        self._levels, self._depth = prepared.level_effects, prepared.depth
        self._counts = set() if prepared.depth is None else set(prepared.depth.features.tolist())
        self.loss, self._center, self._scale = loss_of(data).standardised()
        self.usual = ModelOptions(1e-6 if study.is_numbers else 1.0)

    def fit(self, features: Sequence[int], options: ModelOptions) -> Locked:
        design = self.design(features, options)
        linear = fit_linear(design.values, self.loss, design.penalties)
        spread = np.linalg.norm(linear.scores(design.values).std(axis=0))
        if np.abs(linear.slopes).sum() > _CANCELLING * spread * len(linear.intercepts):
            # Large slopes cancel, as in a spectrum. Clipping one column would undo their balance.
            design = self.design(features, options, _REACH_IF_CANCELLING)
        baseline = None
        if isinstance(self.loss, Cox):
            hazards = self.loss.baseline(linear.scores(design.values)[:, 0])
            baseline = Baseline.thinned(*hazards, float(self.loss.target[:, 0].max()))
        # The effect of a category's level is that of having it; a number's is per deviation.
        kinds = [self._encoding.features[index].kind for index in self._encoded[features]]
        steps = np.where(
            np.isin(kinds, ["equals", "missing"]), 1 / design.spreads[: len(features)], 1.0
        )
        effects = self._scale * linear.slopes[: len(features)] * steps[:, None]
        formula = self._formula(design, linear)
        return Locked(formula, baseline, dict(zip(features, effects, strict=True)))

    def choose_shapes(self, features: Sequence[int]) -> ModelOptions:
        """Choose logs and clipped tails if they fit better, and any significant products."""
        options, (deviance, gradient) = (
            self.usual,
            self._deviance_and_gradient(features, self.usual),
        )
        numbers = [f for f in features if f not in self._counts and f not in self._levels]
        columns = winsorised(self._data.columns[numbers])
        for name, applies in (("takes_logs", _is_skewed), ("clips_tails", _tail_bounds)):
            other = options._replace(**{name: True})  # type: ignore[arg-type]
            if (
                any(map(applies, columns))
                and (trial := self._deviance_and_gradient(features, other))[0] < deviance
            ):
                options, (deviance, gradient) = other, trial
        if not numbers or len(features) > _MOST_MULTIPLIED:
            return options
        monomials, shapes = self._candidate_products(numbers)
        adjusted = self._study.adjusted
        # The columns may have been chosen for one of these products, from among all columns.
        n_tests = len(monomials) + len(adjusted.columns) * len(features)
        for _ in range(_MOST_PRODUCTS if monomials else 0):
            fitted = self.design(features, options).values * adjusted.roots[:, None]
            basis = adjusted.design.basis(fitted.T).T
            left = shapes - (shapes @ basis) @ basis.T
            left *= np.linalg.norm(left, axis=1, keepdims=True) > 1e-3
            targets = gradient.T / adjusted.roots * (np.abs(gradient).max() > 1e-6)
            p_values = adjusted.design.p_values(left, targets, fitted.shape[1])
            if p_values.min() * n_tests > _PRODUCT_LEVEL:
                break
            terms = _with_lower_terms(monomials[p_values.argmin()])
            options = options._replace(products=tuple(dict.fromkeys([*options.products, *terms])))
            gradient = self._deviance_and_gradient(features, options)[1]
        return options

    def design(
        self, features: Sequence[int], options: ModelOptions, reach: float = _REACH
    ) -> _Design:
        """The design matrix: a term for each feature, then for each product of them."""
        columns, weights = winsorised(self._data.columns[features]), self.loss.weights
        counted = [index for index, feature in enumerate(features) if feature in self._counts]
        if counted:
            columns[counted] = self._log_counts([features[i] for i in counted]) - self._log_depth
        centers, scales = moments(columns.T, weights)
        scales = np.where(scales > 0, scales, 1.0)
        with np.errstate(over="ignore"):
            lows, highs = guard_range(columns.T, reach * scales)
        fields = zip(self._encoded[features].tolist(), centers, scales, lows, highs, strict=True)
        inputs = [Input(feature, *map(float, numbers)) for feature, *numbers in fields]
        plain = (columns / 2 - centers[:, None] / 2) / scales[:, None] * 2
        reaches = np.abs(plain).max(axis=1, initial=0) + reach + 1
        place = {feature: index for index, feature in enumerate(features)}
        products = [[place[f] for f in m] for m in options.products if place.keys() >= set(m)]
        values, terms = [], []
        for factors in [*([index] for index in range(len(features))), *products]:
            column, bound_of_product = columns[factors[0]], float(reaches[factors].prod())
            feature = features[factors[0]]
            if feature in self._counts:
                values.append(column)
                terms.append(self._log_sum_term([feature], inputs))
            elif feature in self._levels:
                values.append(column)
                terms.append(_level_term(int(self._encoded[feature]), self._levels[feature]))
            elif len(factors) == 1 and options.takes_logs and _is_skewed(column):
                low, high = float(column.min()) / 4, float(column.max()) * 4
                inputs.append(Input(inputs[factors[0]].feature, 0.0, 1.0, low, high))
                values.append(np.log(column))
                terms.append(Term((len(inputs) - 1, "ln"), math.log(low), math.log(high), 0.0))
            elif len(factors) == 1 and _needs_no_scaling(source := inputs[factors[0]]):
                inputs.append(Input(source.feature, 0.0, 1.0, source.low, source.high))
                program: Program = (len(inputs) - 1,)
                for name, bound in _tail_bounds(column) if options.clips_tails else ():
                    column = (np.maximum if name == "max" else np.minimum)(column, bound)
                    program += (bound, name)
                values.append(column)
                terms.append(Term(program, source.low, source.high, 0.0))
            else:
                values.append(plain[factors].prod(axis=0))
                terms.append(Term(_program(factors), -bound_of_product, bound_of_product, 0.0))
        matrix = np.reshape(values, (len(terms), len(weights))).T
        means, spreads = moments(matrix, weights)
        spreads = np.where(spreads > 1e-12, spreads, 1.0)
        is_fixed = self._data.unit_of[features] == self._data.n_units
        penalties = np.full(len(terms), options.penalty)
        penalties[: len(features)][is_fixed] = min(FIXED_PENALTY, options.penalty)
        return _Design(
            (matrix - means) / spreads, penalties, terms, means, spreads, inputs, counted
        )

    def _log_counts(self, features: Sequence[int]) -> np.ndarray:
        assert self._depth is not None
        return np.log(self._depth.of(features)[:, self._rows] + PSEUDOCOUNT)

    @functools.cached_property
    def _log_depth(self) -> np.ndarray:
        assert self._depth is not None
        return np.log(self._depth.of(self._references)[:, self._rows].sum(axis=0) + PSEUDOCOUNT)

    def _log_sum_term(self, features: Sequence[int], inputs: list[Input]) -> Term:
        """The logarithm of these features' summed counts. It appends their `inputs`."""
        program: list[int | float | str] = []
        for encoded in sorted(self._encoded[list(features)].tolist()):
            inputs.append(Input(encoded, 0.0, 1.0, 0.0, _MOST_READS))
            program += [len(inputs) - 1, *["add"] * bool(program)]
        bounds = math.log(PSEUDOCOUNT), math.log(_MOST_READS * len(features) + PSEUDOCOUNT)
        return Term((*program, PSEUDOCOUNT, "add", "ln"), *bounds, 0.0)

    def _deviance_and_gradient(
        self, features: Sequence[int], options: ModelOptions
    ) -> tuple[float, np.ndarray]:
        design = self.design(features, options)
        scores = fit_linear(design.values, self.loss, design.penalties).scores(design.values)
        return self.loss.deviance(scores), self.loss.gradients(scores)

    def _candidate_products(self, features: Sequence[int]) -> tuple[list[Monomial], np.ndarray]:
        """Squares, and products of two columns or squares; for a few columns, of any number."""
        slopes = self.design(features, self.usual).values.T
        shapes: dict[Monomial, np.ndarray] = {
            (f,): s for f, s in zip(features, slopes, strict=True)
        }
        found: dict[Monomial, np.ndarray] = {
            (f, f): quadratic
            for f, quadratic in zip(features, quadratic_contrasts(slopes), strict=True)
            if quadratic.any()
        }
        few = slopes.size * len(features) * 2 <= _PRODUCT_CELLS
        for (a, left), (b, right) in itertools.combinations(
            (shapes | (found if few else {})).items(), 2
        ):
            if a[0] != b[0]:
                found[a + b] = left * right
        for count in range(3, len(features) + 1 if len(features) <= _ALL_PRODUCTS else 0):
            for factors in itertools.combinations(features, count):
                found[factors] = np.prod([shapes[(f,)] for f in factors], axis=0)
        values = np.reshape(list(found.values()), (len(found), slopes.shape[1]))
        return list(found), self._study.adjusted.adjust(values)

    def _formula(self, design: _Design, linear: Linear) -> Formula:
        """The fit as a formula in the columns' own units, most important term first."""
        weights = linear.slopes / design.spreads[:, None]
        intercepts = self._center + self._scale * (linear.intercepts - design.means @ weights)
        weights = weights * self._scale
        sizes = np.linalg.norm(linear.slopes, axis=1)
        shares = sizes / sizes.sum() if sizes.any() else np.ones(len(sizes)) / max(len(sizes), 1)
        order = np.argsort(-shares, kind="stable").tolist()
        means, inputs, terms = design.means.copy(), list(design.inputs), list(design.terms)
        if design.counted:  # All their ratios share one divisor, which becomes a term of its own.
            terms.append(self._log_sum_term(self._references.tolist(), inputs))
            means = np.append(means, np.average(self._log_depth, weights=self.loss.weights))
            means[design.counted] += means[-1]
            weights = np.vstack([weights, -weights[design.counted].sum(axis=0)])
            shares, order = np.append(shares, 0.0), [*order, len(order)]
        terms = [
            replace(terms[j], importance=float(shares[j]), mean=float(means[j])) for j in order
        ]
        ends = np.array([_range(term) for term in terms]).reshape(-1, 2)
        outputs = []
        for intercept, own in zip(intercepts.tolist(), weights[order].T, strict=True):
            with np.errstate(over="ignore", invalid="ignore"):
                low, high = finite(intercept + np.sort(ends * own[:, None]).sum(axis=0)).tolist()
            outputs.append(Output(intercept, tuple(own.tolist()), low, high))
        formula = features_only([(term, inputs) for term in terms])
        return replace(
            formula, outputs=tuple(outputs), is_sized_as_printed=True, has_near_guards=True
        )


def _level_term(feature: int, levels: LevelEffects) -> Term:
    """A table of a category's levels. One that it does not list has the mean effect, 0."""
    groups = tuple((Level(feature, code),) for code in levels.codes.tolist())
    lookup = Lookup((Axis(groups=groups),), (0.0, *levels.effects.tolist()))
    return Term(UNIT, 1.0, 1.0, 0.0, lookup=lookup)


def _range(term: Term) -> tuple[float, float]:
    if term.lookup:
        return min(term.lookup.values), max(term.lookup.values)
    return term.low, term.high


def _needs_no_scaling(source: Input) -> bool:
    """Whether a weight can multiply the column as it is, with no digits lost to its offset."""
    return 1e-6 < source.scale < 1e6 and abs(source.center) < 1e4 * source.scale


def _is_skewed(column: np.ndarray) -> bool:
    """Whether it is positive, with a long upper tail that its logarithm has not."""
    if not (column.min() > 1e-9 and column.max() < 1e12):
        return False
    plain, logged = (_skew(values) for values in (column, np.log(column)))
    return plain > _SKEWED and abs(logged) < plain / 2


def _tail_bounds(column: np.ndarray) -> list[tuple[str, float]]:
    """The operators that clip each far tail, with their bounds, which are round numbers."""
    low, middle, high = np.quantile(column, [0.1, 0.5, 0.9]) / 2
    if not 1e-6 < (spread := (high - low) / 1.28) < 1e6:  # A normal's standard deviation.
        return []
    digits, middle = 1 - math.floor(math.log10(spread)), 2 * middle
    sides = (("max", -1, column.min()), ("min", 1, column.max()))
    return [
        (name, round(float(middle + sign * _CLIPPED_AT * spread), digits))
        for name, sign, end in sides
        if sign * (end - middle) > _FAR_TAIL * spread
    ]


def _skew(values: np.ndarray) -> float:
    centred = values - values.mean()
    return float(np.mean(centred**3) / (np.mean(centred**2) ** 1.5 + 1e-300))


def _with_lower_terms(monomial: Monomial) -> list[Monomial]:
    """The product and, if it has a square, the lower-order products that it was tested beyond."""
    distinct = tuple(dict.fromkeys(monomial))
    if len(distinct) == len(monomial):
        return [tuple(sorted(monomial))]
    powers = itertools.product(*(range(monomial.count(f) + 1) for f in distinct))
    lower = (sorted(np.repeat(distinct, own).tolist()) for own in powers)
    return [tuple(factors) for factors in lower if len(factors) > 1]


def _program(factors: list[int]) -> Program:
    program: list[int | str] = []
    for count, index in enumerate(dict.fromkeys(factors)):
        program += [index, *["square"] * (factors.count(index) - 1), *["mul"] * (count > 0)]
    return tuple(program)
