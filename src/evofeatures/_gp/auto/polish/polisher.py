"""Local search on one formula: keep each edit that pays its price, and refit the constants."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evofeatures._gp.auto.polish.choose import Chooser
from evofeatures._gp.auto.polish.constants import Fitter, Point
from evofeatures._gp.auto.polish.edits import Edit, Move, Site, simpler_products, sites
from evofeatures._gp.auto.polish.forecast import Forecast
from evofeatures._gp.auto.propose.scan import Scan, Scanner
from evofeatures._gp.auto.terms.price import Pricing
from evofeatures._gp.auto.terms.rules import Rules
from evofeatures._gp.auto.terms.shapes import Fixed, as_factor, leaves, split_levels
from evofeatures._gp.auto.terms.tidy import tidy
from evofeatures._model.sample import Draft
from evofeatures._search.loop import Budget
from evofeatures._trees.expression import Expression, Var
from evofeatures._trees.numbers import round_to

_TRIAL_STEPS, _FULL_STEPS = 5, 20
_FAILURES_PER_MOVE = 2  # In one pass. The forecast is linear, so some promises are false.
_EDITS_PER_PASS = 14
_SLIGHT = 2.0  # A pass that gains less chi-square than this is the last.


class Fit(NamedTuple):
    draft: Draft
    error: float
    cost: float
    size: int
    point: Point | None


@dataclass(frozen=True)
class Polisher:
    fitter: Fitter
    scanner: Scanner
    pricing: Pricing
    rules: Rules
    budget: Budget
    random: np.random.Generator
    record: Callable[[Fit], None] = lambda _: None  # Is shown each improvement.

    def fit(
        self,
        draft: Draft,
        max_steps: int = _FULL_STEPS,
        near: Point | None = None,
        to_beat: float = math.inf,
    ) -> Fit:
        """Fit a draft's constants, less any term whose slope then goes against a constraint."""
        while True:
            price = self.pricing.total(draft.expressions)
            affordable = self.pricing.error_at(to_beat, price) if to_beat < math.inf else math.inf
            draft, error, point = self.fitter.fit(draft, max_steps, near, affordable)
            if not point or not (breaches := self.rules.breaches(draft.expressions, draft.slopes)):
                return Fit(draft, error, float(self.pricing.cost(error, price)), price.nodes, point)
            draft, near = self.edited(draft, breaches, ()), point

    def edited(
        self, draft: Draft, removed: Iterable[int], added: Iterable[tuple[float, Expression]]
    ) -> Draft:
        """The remaining terms keep their order, and the new ones follow in their tidy form."""
        gone = set(removed)
        pairs = enumerate(zip(draft.expressions, draft.slopes.tolist(), strict=True))
        slopes, intercept = (
            {term: slope for j, (term, slope) in pairs if j not in gone},
            draft.intercept,
        )
        for slope, term in added:
            is_near = not any(self.rules.variables.is_far_from_zero(x.index) for x in leaves(term))
            term = term if is_near else as_factor(term)
            parts, offset = tidy(term, self.rules.operators, self.rules.splits_sums, is_near)
            intercept += slope * offset
            for factor, part in parts:
                if split_levels(part)[0]:  # No fit moves, or later rounds, a table's constants.
                    part = _rounded(part, self.rules.variables.spreads)
                slopes[part] = slopes.get(part, 0.0) + slope * factor
        return Draft(tuple(slopes), np.array(list(slopes.values())), intercept)

    def polish(
        self, fit: Fit, library: Sequence[Expression], max_passes: int, scans: bool = True
    ) -> Fit:
        """Stops at the deadline. With `scans`, each pass adds fresh candidates to `library`."""
        failed: set[tuple] = set()
        for _ in range(max_passes):
            if not fit.point or (fit.draft.expressions and self.budget.remaining() <= 0):
                break
            start, fit = fit, self._try(fit, self._edits(fit, library, scans), failed)
            if (
                start.cost - fit.cost
                < _SLIGHT * self.pricing.per_luck * (fit.size == start.size) + 1e-9
            ):
                break
        return fit

    def best_additions(
        self, fit: Fit, library: Sequence[Expression], count: int
    ) -> list[Expression]:
        """The terms of a scan and of `library` that would each lower the error most."""
        assert fit.point
        scan = self.scanner.scan(fit.draft.expressions, fit.point.quadratic, self.random)
        terms = [
            term for term in dict.fromkeys([*library, *scan.terms]) if not isinstance(term, Fixed)
        ]
        forecast = Forecast.of(self.fitter, fit.draft, fit.point, terms, [])
        order = forecast.additions()[0].argsort(kind="stable").tolist() if forecast else []
        return [terms[j] for j in order[:count]]

    def cut_to(self, fit: Fit, size: int) -> Fit:
        """Remove what costs least per node, until the formula is within `size` or cannot shrink."""
        while fit.point and not self._is_within(fit.draft, size):
            places = self._sites(fit)
            forecast = Forecast.of(self.fitter, fit.draft, fit.point, [], places)
            cuts = self._chooser(fit).cheapest_cuts(forecast, places) if forecast else []
            trials = (self._after(fit, several) for several in _cut_sets(cuts, fit.size - size))
            smaller = next((t for t in trials if t.point and t.size < fit.size), None)
            if smaller is None:
                terms = fit.draft.expressions
                free = [j for j, term in enumerate(terms) if not isinstance(term, Fixed)]
                if not free:
                    break
                smaller = self.fit(self.edited(fit.draft, free[-1:], ()), near=fit.point)
            fit = smaller
            self.record(fit)
        return fit

    def _after(self, fit: Fit, edits: Sequence[Edit]) -> Fit:
        removed = [place for edit in edits for place in edit.removed]
        draft = self.edited(fit.draft, removed, [pair for edit in edits for pair in edit.added])
        return self.fit(draft, _TRIAL_STEPS, fit.point)

    def _is_within(self, draft: Draft, size: int) -> bool:
        terms = draft.expressions
        return self.pricing.total(terms).nodes <= size and self.rules.has_room_for(terms)

    def _sites(self, fit: Fit) -> list[tuple[int, Site]]:
        terms = enumerate(fit.draft.expressions)
        return [(place, site) for place, term in terms for site in sites(term, self.rules)]

    def _chooser(self, fit: Fit) -> Chooser:
        assert fit.point
        return Chooser(fit.draft, fit.error, fit.point, self.pricing, self.rules)

    def _edits(self, fit: Fit, given: Sequence[Expression], scans: bool) -> list[Edit]:
        assert fit.point
        terms, scan = fit.draft.expressions, Scan([], [])
        if scans:
            scan = self.scanner.scan(
                terms, fit.point.quadratic, self.random, self.rules.is_additive
            )
        simpler = [part for term in terms for part in simpler_products(term)]
        offered = dict.fromkeys([*given, *scan.terms, *simpler, *self.rules.shared])
        library, places = [term for term in offered if term not in terms], self._sites(fit)
        forecast = Forecast.of(self.fitter, fit.draft, fit.point, library, places)
        return self._chooser(fit).edits(forecast, library, places, scan.tables) if forecast else []

    def _try(self, best: Fit, edits: list[Edit], failed: set[tuple]) -> Fit:
        """One pass over one forecast. It goes stale, so a term is edited at most once."""
        first, places = best.draft.expressions, list(range(len(best.draft.expressions)))
        failures: Counter[Move] = Counter()
        n_tried = 0
        for edit in edits:
            key = (edit.move, _rough([first[j] for j in edit.removed] + [t for _, t in edit.added]))
            if failures[edit.move] >= _FAILURES_PER_MOVE or key in failed:
                continue
            if not set(edit.removed) <= set(places):
                continue
            removed = [places.index(j) for j in edit.removed]
            draft = self.edited(best.draft, removed, edit.added)
            if not self._is_within(draft, max(self.rules.size, best.size)):
                continue
            if (n_tried := n_tried + 1) > _EDITS_PER_PASS or (
                first and self.budget.remaining() <= 0
            ):
                break
            trial = self.fit(draft, _TRIAL_STEPS, best.point, best.cost)
            if not (
                trial.cost < best.cost - 1e-9 and self.rules.has_room_for(trial.draft.expressions)
            ):
                failures[edit.move] += 1
                failed.update([key] * (best.draft.expressions is first))
                continue
            best = trial
            self.record(best)
            if edit.move == Move.ADD:
                failures[Move.ADD] = _FAILURES_PER_MOVE  # The other additions were its stand-ins.
            if len(trial.draft.expressions) < len(draft.expressions):
                break
            places = [j for j in places if j not in edit.removed]
            places += [-1] * (len(draft.expressions) - len(places))
        return best


def _cut_sets(cuts: list[Edit], excess: int) -> list[list[Edit]]:
    """Several cuts at once while the formula is far too large, and else each of the best alone."""
    together: dict[int, Edit] = {}
    for cut in cuts[: excess // 12]:
        together.setdefault(cut.removed[0], cut)
    return [list(together.values())] * (len(together) > 1) + [[cut] for cut in cuts[:3]]


def _rounded(node: Expression, spreads: np.ndarray) -> Expression:
    """A knot or a shift keeps two digits of its column's spread. A step is round already."""
    if not isinstance(node, tuple) or node[0] == "gt":
        return round_to(node, 3) if isinstance(node, float) else node
    match node:
        case ("add" | "sub" | "max" | "min", *pair) if Var in map(type, pair):
            spread = float(spreads[leaves(node)[0].index])
            return (node[0], *(round_to(x, 2, spread) if isinstance(x, float) else x for x in pair))
    return (node[0], *(_rounded(part, spreads) for part in node[1:]))


def _rough(node: object) -> object:
    """Without the digits that each refit changes."""
    if isinstance(node, tuple | list):
        return tuple(map(_rough, node))
    return f"{node:.2g}" if isinstance(node, float) else node
