"""For each thing that can have an effect, the forms that it could take beside the other effects."""

import math
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from evofeatures._additive import settings
from evofeatures._additive.bases import Dense, Grid, rests_on_enough
from evofeatures._additive.effect import Effect, Form
from evofeatures._additive.finish.thinning import thin_curve
from evofeatures._additive.forms import plain, priors
from evofeatures._additive.forms.axes import (
    knot_count,
    level_axis,
    middle_axis,
    number_axis,
    ordered_entries,
)
from evofeatures._additive.forms.constants import constants_of, fit_constants
from evofeatures._additive.forms.monotone import (
    axis_direction,
    chains_of,
    constrain,
    keeps_direction,
    never_falls,
)
from evofeatures._additive.model import Model
from evofeatures._additive.posterior import Fit, Likelihood, Posterior
from evofeatures._additive.settings import CURVE, JOINT_ROWS, LEAST_ROWS, Price
from evofeatures._model.formula import Axis
from evofeatures._trees.expression import Expression, Var, from_postfix, size, subtrees

_NEAR = 0.8  # A plain form is fitted exactly if at the knots it gains this share of a curve's gain.
_FEWEST_KNOTS = 3  # Of a number in a pair, however many levels its partner has.
_LEAST_PHASE = math.pi / 2 / math.sqrt(12)  # The spread of phases that evenly cover a quarter turn.


class Option(NamedTuple):
    cost: float  # Of the whole model with this effect.
    effect: Effect


class _Curve(NamedTuple):
    """What is known of a number's curve before any effect is fitted."""

    basis: Grid
    masses: np.ndarray
    bends: list[np.ndarray]
    shapes: list[plain.Shape]  # The straight line comes first.
    roots: np.ndarray  # A column for each shape, and a last one for a line over the ranks.
    n_trends: int


class Forms:
    """Keeps the bases of single columns, so that their Gram blocks are computed once.

    Each method takes the `rest` of the model, and the price of a line that reads those columns.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._columns, context = model, model.columns, model.context
        self._operators, self._is_banded = context.operators, context.settings.shape == "bands"
        self.has_curves = self._is_banded or bool({"max", "min"} & context.operators)
        self._curves: dict[Expression, _Curve | None] = {}
        self._tables: dict[int, Grid] = {}

    def prepare(self, features: list[int]) -> None:
        """Build the curves of a long table's numbers side by side."""
        if len(self._columns) > settings.SEARCH_ROWS:
            numbers = [Var(j) for j in features if not self._columns.is_category(j)]
            self._model.context.threads.share(
                lambda _, k, __: self._curve(numbers[k]), len(numbers), 1
            )

    def forget(self) -> None:
        """Free the bases that no effect uses, but for those of a short table's columns."""
        used = {effect.subject for effect in self._model.posterior.effects.values()}
        is_short = len(self._columns) <= settings.SEARCH_ROWS
        self._curves = {
            subject: curve
            for subject, curve in self._curves.items()
            if subject in used or (is_short and isinstance(subject, Var))
        }

    def of_number(
        self, subject: Expression, rest: Posterior, price: Price, is_given: bool = False
    ) -> Iterator[Option]:
        """A line, a curve and the best plain form, of a column or a constructed feature.

        Bands cannot fit a subject's constants, so they take one only if it `is_given` by the user.
        """
        if size(subject) > self._model.context.most_nodes:
            return
        if constants_of(subject) and not (is_given and self._is_banded):
            if not self._is_banded:
                subject = fit_constants(subject, rest, self._columns)
                yield from self._exact(subject, subject, rest, price)
            return
        if self._columns.direction_along(subject) is None or not (curve := self._curve(subject)):
            return
        features, basis = self._columns.features_of(subject), curve.basis
        likelihood, chains = rest.likelihood(basis), chains_of(basis, self._columns)

        def option(fit: Fit, own: Price) -> Option:
            return _option("curve", features, basis, likelihood, fit, price.plus(own), subject)

        def is_allowed(fit: Fit) -> bool:
            if len(features) > 1 and not rests_on_enough(
                fit.coefficients, JOINT_ROWS, curve.masses
            ):
                return False
            return never_falls(fit.coefficients, chains)

        fits = likelihood.fit_each(curve.roots)
        if curve.shapes and is_allowed(fits[0]):
            yield option(fits[0], Price())
        if basis.axes[0].first_group <= 2 and curve.shapes:
            return
        # A curve bends away from a line over the ranks, or from a plain trend whose price it pays.
        trends = [(fits[-1], Price())]
        trends += [(fits[k], curve.shapes[k].price) for k in range(curve.n_trends)]
        trend, trend_price = min(trends, key=lambda each: likelihood.cost(*each))
        bent = _best(likelihood, [likelihood.fit_after(trend, root) for root in curve.bends])
        gain = likelihood.rest.unexplained - bent.unexplained
        if not self._is_banded and bent.root.shape[1] > settings.PRINTED_POINTS:
            few = _with_few_points(bent, likelihood, basis.axes[0], rest.working.gram.mass(basis))
            # The data chose the points, so having fewer must not make the evidence look better.
            optimism = likelihood.cost(bent, Price()) - likelihood.cost(few, Price())
            bent, trend_price = few, trend_price.plus(Price(max(optimism, 0.0)))
        kept = constrain(bent, likelihood, curve.masses, chains)
        if kept and self.has_curves and is_allowed(kept):
            yield option(kept, Price() if self._is_banded else CURVE.plus(trend_price))
        costs = [
            likelihood.cost(*each)
            for each in zip(fits, (s.price for s in curve.shapes), strict=False)
        ]
        best = next(
            (k for k in np.argsort(costs, kind="stable").tolist() if is_allowed(fits[k])), 0
        )
        cost, unexplained = costs[best] if best else 0.0, fits[best].unexplained
        is_near = likelihood.rest.unexplained - unexplained > _NEAR * gain or not self.has_curves
        if best and cost < rest.cost and (is_near or len(chains)):
            shape = curve.shapes[best]
            expression = self._fitted(shape, subject, basis, rest)
            yield from self._exact(expression, subject, rest, price.plus(shape.price))

    def of_category(self, feature: int, rest: Posterior, price: Price) -> Iterator[Option]:
        basis = self.table(feature)
        likelihood, masses = rest.likelihood(basis), basis.masses(self._model.loss.weights)
        apart = priors.independent(masses)
        fit: Fit | None = likelihood.fit(apart)
        if self._columns.is_ordered(feature):
            prior = priors.ordered_prior(masses, ordered_entries(basis.axes[0]))
            (trend,) = likelihood.fit_each(prior.ranks)
            roots = [np.hstack([prior.rough, share * apart]) for share in (0.2, 1.0)]
            fit = _best(likelihood, [likelihood.fit_after(trend, root) for root in roots])
            fit = constrain(fit, likelihood, masses, chains_of(basis, self._columns))
        if fit:
            yield _option("table", (feature,), basis, likelihood, fit, price)

    def of_special_values(self, feature: int, rest: Posterior, price: Price) -> Iterator[Option]:
        """An effect for a number's gaps, and one for each of its special codes."""
        levels = self._columns.special_levels([feature])
        basis = self._grid((Axis(groups=tuple((level,) for level in levels)),))
        likelihood = rest.likelihood(basis)
        fit = likelihood.fit(np.eye(basis.size)[:, 1:])
        yield _option("special", (feature,), basis, likelihood, fit, price)

    def of_pair(self, axes: tuple[Axis, ...], rest: Posterior, price: Price) -> Iterator[Option]:
        """A small table of what two columns do together, beyond what each does alone.

        A constraint is kept term by term, so a constrained number's table holds the number's own
        effect too. Only a free category can be its partner: two curves could cross past the data.
        """
        first, second = (axis_direction(axis, self._columns) for axis in axes)
        if second or (first and (axes[1].program or not axes[0].program)):
            return
        basis = self._grid(axes)
        likelihood, masses = rest.likelihood(basis), basis.masses(self._model.loss.weights)
        roots = priors.pair_roots(axes, masses, has_main_effect=bool(first))
        free = _best(likelihood, [likelihood.fit(root) for root in roots])
        fit = constrain(free, likelihood, masses, chains_of(basis, self._columns))
        features = tuple(sorted({j for axis in axes for j in self._features_of(axis)}))
        if fit and rests_on_enough(fit.coefficients, JOINT_ROWS, masses):
            yield _option("pair", features, basis, likelihood, fit, price.plus(CURVE))

    def of_ridge(self, rest: Posterior, _: Price) -> Iterator[Option]:
        """For each number with no line, a slope and perhaps a bend, all of one prior variance."""
        columns = self._columns
        features = [j for j in columns.numbers if ("line", (j,)) not in rest.effects]
        features = sorted(filterfalse(columns.direction, features), key=columns.encoding.label)
        is_quick = len(columns) * len(features) <= settings.SEARCH_ROWS * settings.RIDGE_LINES
        if not (2 < len(features) <= settings.RIDGE_LINES and is_quick):
            return
        lines: list[Expression] = list(map(Var, features))
        middles = filter(None, (middle_axis(line, columns) for line in lines if self.has_curves))
        bends = [("abs", ("sub", from_postfix(axis.program), axis.knots[1])) for axis in middles]
        is_short = len(columns) <= settings.RIDGE_ROWS * len(features)
        share = Price().plus(settings.RIDGE, 1 / self._model.context.n_outputs)
        for expressions in [lines, *([lines + bends] if bends and is_short else [])]:
            basis = Dense(expressions, columns)
            likelihood = rest.likelihood(basis)
            fit = likelihood.fit(np.eye(basis.size))
            price = share.plus(settings.RIDGE_LINE, basis.size)
            price = price if expressions is lines else price.plus(CURVE)
            effect = Effect("ridge", tuple(features), basis, fit.root, price)
            yield Option(likelihood.cost(fit, price), effect)

    def table(self, feature: int) -> Grid:
        if feature not in self._tables:
            self._tables[feature] = self._grid((level_axis(feature, self._columns),))
        return self._tables[feature]

    def pair_axes(self, pair: Iterable[int]) -> tuple[Axis, ...]:
        """The axes of a pair's table, or none. A number comes first, and of two the finer one.

        To keep the table small, a number gives up points before a category merges levels.
        """
        columns, effects = self._columns, self._model.posterior.effects.values()
        used = sum(effect.root.shape[1] for effect in effects if effect.form == "pair")
        room = max(settings.PAIR_ENTRIES - used, settings.PAIR_KNOTS**2)

        def count(j: int) -> int:
            return len(columns.levels(j)) if columns.is_category(j) else settings.PAIR_KNOTS

        first, second = sorted(pair, key=lambda j: (columns.is_category(j), count(j)))
        fewest = math.isqrt(room) if columns.is_category(first) else _FEWEST_KNOTS
        n_first = min(count(first), max(room // count(second), fewest))
        found = [self.pair_axis(first, n_first), self.pair_axis(second, room // n_first)]
        axes = sorted(filter(None, found), key=lambda axis: (not axis.program, -axis.n_entries))
        return tuple(axes) if len(axes) == 2 else ()

    def pair_axis(self, feature: int, n_entries: int) -> Axis | None:
        """An axis with about so many points or groups of levels at most."""
        if not self._columns.is_category(feature):
            values = self._columns.values([Var(feature)])[0]
            n_knots = min(n_entries, settings.PAIR_KNOTS)
            return number_axis(Var(feature), values, self._columns, n_knots, self._is_banded)
        basis, model = self.table(feature), self._model
        levels, masses = basis.axes[0].groups, basis.masses(self._model.loss.weights)[1:]
        if len(levels) <= n_entries:
            return basis.axes[0]
        # Levels with like effects share an entry. With no effect, rare levels do.
        key = ("line", (feature,))
        effect = model.effects.get(key)
        order = effect.coefficients(model.weights[key])[1:] if effect else -masses
        order = order.argsort(kind="stable")
        shares = (masses[order].cumsum() - masses[order] / 2) / masses.sum()
        bands = (shares * n_entries).astype(int)
        groups = (np.sort(order[bands == band]).tolist() for band in np.unique(bands))
        return Axis(groups=tuple(tuple(levels[k][0] for k in own) for own in groups))

    def _features_of(self, axis: Axis) -> set[int]:
        if axis.program:
            return {self._columns.input(j).feature for j in axis.program if type(j) is int}
        return {axis.groups[0][0].feature}

    def _grid(self, axes: tuple[Axis, ...]) -> Grid:
        known = (effect.basis for effect in self._model.posterior.effects.values())
        same = (basis for basis in known if isinstance(basis, Grid) and basis.axes == axes)
        return next(same, None) or Grid(axes, self._columns)

    def _curve(self, subject: Expression) -> _Curve | None:
        if subject not in self._curves:
            self._curves[subject] = self._new_curve(subject)
        return self._curves[subject]

    def _new_curve(self, subject: Expression) -> _Curve | None:
        columns = self._columns
        if not self._columns.is_sound(subject):
            return None
        known = (e.basis for e in self._model.effects.values() if e.subject == subject)
        if not (basis := next((b for b in known if isinstance(b, Grid)), None)):
            values = columns.values([subject])[0]
            n_knots = round(1 / settings.LEAST_BAND) if self._is_banded else knot_count(values)
            axis = number_axis(subject, values, columns, n_knots, self._is_banded)
            if not axis:
                return None
            basis = Grid((axis,), columns, values)
        (axis,) = basis.axes
        masses, places, knots = (
            basis.masses(self._model.loss.weights),
            slice(axis.first_group),
            np.array(axis.knots),
        )
        prior = priors.ordered_prior(masses, places)
        trends, bends = [], []
        if not self._is_banded:
            trends = [plain.Shape(subject, knots, Price(), ()), *plain.trends(subject, knots)]
            bends = plain.bends(subject, knots, masses[places])
        if isinstance(subject, Var) and columns.is_date(columns.input(subject.index).feature):
            trends, bends = trends[:1], [shape for shape in bends if "pow" not in shape.operators]
        trends, bends = (
            [shape for shape in own if self._operators.issuperset(shape.operators)]
            for own in (trends, bends)
        )
        shapes = trends + bends
        roots = np.zeros((basis.size, len(shapes)))
        if shapes:
            own = np.array([shape.values for shape in shapes]).T
            roots[places] = own - masses[places] @ own / masses[places].sum()
        roots = np.hstack([roots, prior.ranks])
        return _Curve(basis, masses, prior.bends(), shapes, roots, len(trends))

    def _fitted(
        self, shape: plain.Shape, subject: Expression, basis: Grid, rest: Posterior
    ) -> Expression:
        """The shape with its constant fitted to the rows."""
        expression, model, columns = shape.expression, self._model, self._columns
        if not shape.is_fitted:
            return expression
        assert isinstance(expression, tuple)
        if expression[0] != "gt":
            return fit_constants(expression, rest, columns)
        knots, gram = basis.axes[0].knots, model.gram
        place, ordinary = knots.index(expression[2]), columns.is_ordinary(subject)
        gradients = rest.working.gradient + gram.curvature * model.values(model.absent_from(rest))
        values, weights = columns.values([subject])[0][ordinary], gram.curvature[ordinary]
        low, high = knots[max(place - 1, 0)], knots[min(place + 2, len(knots) - 1)]
        return ("gt", subject, plain.best_cut(values, gradients[ordinary], weights, low, high))

    def _has_true_waves(self, expression: Expression) -> bool:
        """Over a short arc, a huge sine only disguises a line or a square."""
        nodes = (node for node in subtrees(expression) if isinstance(node, tuple))
        phases = [node[1] for node in nodes if node[0] in ("sin", "cos")]
        if not phases:
            return True
        values = self._columns.values(phases)[:, self._columns.is_ordinary(expression)]
        return bool(values.std(axis=1).min() > _LEAST_PHASE)

    def _exact(
        self, expression: Expression, subject: Expression, rest: Posterior, price: Price
    ) -> Iterator[Option]:
        """One weight times an expression, unless a handful of rows would decide that weight."""
        known = (e.basis for e in self._model.posterior.effects.values() if e.form == "plain")
        basis = next((b for b in known if b.design == [expression]), None)
        if not basis:
            if size(expression) > self._model.context.most_nodes or not self._columns.is_sound(
                expression
            ):
                return
            if not self._has_true_waves(expression):
                return
            basis = Dense([expression], self._columns)
            n_read = len(self._columns.features_of(expression))
            if not rests_on_enough(basis.matrix[0], JOINT_ROWS if n_read > 1 else LEAST_ROWS - 1):
                return
        likelihood, features = rest.likelihood(basis), self._columns.features_of(expression)
        (fit,) = likelihood.fit_each(np.ones((1, 1)))
        option = _option("plain", features, basis, likelihood, fit, price, subject)
        if keeps_direction(option.effect, fit.coefficients, self._columns):
            yield option


def _with_few_points(fit: Fit, likelihood: Likelihood, axis: Axis, masses: np.ndarray) -> Fit:
    """A curve that needs more points than a reader would accept is fitted on the best of them."""
    criterion, knots = likelihood.criterion, np.array(axis.knots)
    least = criterion.worth(settings.EXTRA_POINT)
    masses = masses[: len(knots)] + 1e-3 * masses.mean()
    kept, _ = thin_curve(
        knots,
        fit.coefficients[: len(knots), None],
        masses,
        lambda count: least if count > settings.PRINTED_POINTS else -1.0,
    )
    hats = np.array([np.interp(knots, knots[kept], unit) for unit in np.eye(len(kept))])
    root = fit.root.copy()
    own = root[: len(knots)]
    own[:] = hats.T @ np.linalg.solve((hats * masses) @ hats.T, (hats * masses) @ own)
    # A variance fitted anew to points that the data chose would blow up their chance zigzags.
    return likelihood.fit(root, is_scaled=True)


def _best(likelihood: Likelihood, fits: list[Fit]) -> Fit:
    return min(fits, key=lambda fit: likelihood.cost(fit, Price()))


def _option(
    form: Form,
    features: tuple[int, ...],
    basis: Grid | Dense,
    likelihood: Likelihood,
    fit: Fit,
    price: Price,
    subject: Expression | None = None,
) -> Option:
    price = price.plus(likelihood.collinearity(fit))
    effect = Effect(form, features, basis, fit.root, price, subject)
    return Option(likelihood.cost(fit, price), effect)
