"""Turns a forecast into the edits that are worth trying, best first."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evofeatures._gp.auto.polish.constants import Point
from evofeatures._gp.auto.polish.edits import Change, Edit, Move, Site, changed
from evofeatures._gp.auto.polish.forecast import Forecast
from evofeatures._gp.auto.propose.regroup import regroup
from evofeatures._gp.auto.propose.scan import LevelSums
from evofeatures._gp.auto.terms.price import CONSTANT_LUCK, OPERATOR_EFFORT, Price, Pricing
from evofeatures._gp.auto.terms.rules import Rules
from evofeatures._gp.auto.terms.shapes import Fixed, Levels, as_term, product, split_levels
from evofeatures._model.sample import Draft
from evofeatures._trees.expression import Expression

_BATCH = 12
_PEER_SHARE = 0.25  # A term joins a batch if it gains this share of the first one's gain per node.
_NOTHING = Price(0, 0.0, 0.0)
_NOVEL, _MOST_DOUBT = 0.06, 10.0


@dataclass
class Chooser:
    """For one fitted formula."""

    draft: Draft
    error: float
    point: Point
    pricing: Pricing
    rules: Rules

    def __post_init__(self) -> None:
        terms = self.draft.expressions
        self._price = self.pricing.total(terms)
        self._cost = self.pricing.cost(self.error, self._price)
        self._room = self.rules.size - self._price.nodes
        self._tables = [self.pricing.term(term).table for term in terms]

    def edits(
        self,
        forecast: Forecast,
        library: Sequence[Expression],
        sites: Sequence[tuple[int, Site]],
        tables: Sequence[LevelSums],
    ) -> list[Edit]:
        """Edits that add no nodes come first, and the rest by their gain per node."""
        prices = np.array([self._price_of(term, 0) for term in library], float).reshape(-1, 3).T
        prices[1] *= forecast.inflation
        with np.errstate(all="ignore"):
            edits = [*self._swaps(forecast, library, Price(*prices)), *self._inner(forecast, sites)]
            edits += self._plateaus()
            gains = self._gain(forecast.additions()[0], Price(*prices))
            per_node = float(np.nan_to_num(gains / prices[0]).max(initial=0.0))
            edits += [edit for sums in tables for edit in self._regrouped(sums, per_node)]
            rival = max((e.gain / e.growth for e in edits if e.growth > 0), default=0.0)
            edits += self._additions(forecast, library, Price(*prices), rival)
        edits = [edit for edit in edits if edit.gain > 0]
        return sorted(edits, key=lambda e: (e.growth > 0, -e.gain / max(e.growth, 1)))

    def cheapest_cuts(self, forecast: Forecast, sites: Sequence[tuple[int, Site]]) -> list[Edit]:
        """The edits that save nodes, by what each node saved costs."""
        with np.errstate(all="ignore"):
            edits = [
                *self._swaps(forecast, [], Price(*np.zeros((3, 0)))),
                *self._inner(forecast, sites, -math.inf),
            ]
        return sorted((e for e in edits if e.growth < 0), key=lambda e: e.gain / e.growth)

    def _gain(self, change: float | np.ndarray, more: Price, less: Price = _NOTHING) -> np.ndarray:
        price = Price(*(a + b - c for a, b, c in zip(self._price, more, less, strict=True)))
        return self._cost - self.pricing.cost(np.maximum(self.error + change, 0), price)

    def _price_of(self, term: Expression, n_own: int) -> Price:
        """`n_own` is 1 for a term of the formula, and 0 for a new one."""
        alone, table, in_table = self.pricing.term(term)
        return in_table if table and self._tables.count(table) > n_own else alone

    def _is_allowed(self, term: Expression, slope: float) -> bool:
        sign = self.rules.sign(term)
        return sign is not None and sign * slope >= 0 and self.rules.allows(term)

    def _overlaps_a_table(self, term: Expression) -> bool:
        """The groups of an unordered table share no level, so only regrouping changes them."""
        table = self.pricing.term(term).table
        return (
            table in self._tables
            and table is not None
            and not self.rules.variables.categories[table[0]].is_ordered
        )

    def _best(
        self, merits: np.ndarray, library: Sequence[Expression], slopes: np.ndarray
    ) -> int | None:
        merits = np.nan_to_num(merits)
        for j in (-merits).argsort(kind="stable")[: np.count_nonzero(merits > 0)].tolist():
            if not self._overlaps_a_table(library[j]) and self._is_allowed(library[j], slopes[j]):
                return j
        return None

    def _additions(
        self, forecast: Forecast, library: Sequence[Expression], prices: Price, rival: float
    ) -> list[Edit]:
        """A batch of terms that complement each other, then its first alone, then the greatest."""
        changes, slopes = forecast.additions()
        gains = self._gain(changes, _doubted(prices, forecast, changes, slopes))
        gains *= prices.nodes <= self._room
        if (greatest := self._best(gains, library, slopes)) is None:
            return []
        single = ((0.0, library[greatest]),)
        largest = Edit(Move.ADD, (), single, gains[greatest], int(prices.nodes[greatest]))
        batch: list[Edit] = []
        spent, change, gain = np.zeros(3), 0.0, 0.0
        free = self.rules.n_terms - len(self.draft.expressions)
        while len(batch) < max(min(_BATCH, free), 1):
            changes, slopes = forecast.additions()
            doubted = np.array(_doubted(prices, forecast, changes, slopes))
            total = Price(*(doubted + spent[:, None]))
            gains = (self._gain(change + changes, total) - gain) * (total.nodes <= self._room)
            merits = gains / np.sqrt(prices.nodes)
            j = self._best(merits, library, slopes)
            if j is None or (batch and gains[j] / prices.nodes[j] < _PEER_SHARE * rival):
                break
            rival = max(rival, gains[j] / prices.nodes[j])
            batch.append(Edit(Move.ADD, (), ((0.0, library[j]),), gains[j], int(prices.nodes[j])))
            spent, change, gain = (
                spent + doubted[:, j],
                change + changes[j],
                gain + gains[j],
            )
            forecast.assume(j)
        added = tuple(edit.added[0] for edit in batch)
        whole = [batch[0]._replace(added=added)] if len(batch) > 1 else []
        return [*whole, *batch[:1], largest]

    def _swaps(
        self, forecast: Forecast, library: Sequence[Expression], prices: Price
    ) -> Iterator[Edit]:
        additions = forecast.additions()
        alone = self._gain(additions[0], _doubted(prices, forecast, *additions))
        alone *= prices.nodes <= self._room
        for place, term in enumerate(self.draft.expressions):
            if isinstance(term, Fixed):
                continue
            own, (change, changes, slopes) = self._price_of(term, 1), forecast.without(place)
            dropped = float(self._gain(change, _NOTHING, own))
            yield Edit(Move.DROP, (place,), (), dropped, -own.nodes)
            growths = prices.nodes - own.nodes
            doubted = _doubted(prices, forecast, changes - change, slopes)
            gains = self._gain(changes, doubted, own) * (growths <= self._room)
            # A swap must beat both the drop and the addition that it is made of.
            least = np.maximum(alone, max(dropped, 0.3 * self.pricing.per_luck))
            j = self._best(gains * (gains > least), library, slopes) if len(library) else None
            if j is not None:
                yield Edit(Move.SWAP, (place,), ((0.0, library[j]),), gains[j], int(growths[j]))

    def _plateaus(self) -> Iterator[Edit]:
        """A line and a hinge that nearly cancels it may be the opposite hinge alone."""
        terms, slopes = self.draft.expressions, self.draft.slopes
        for place, term in enumerate(terms):
            match as_term(term)[1]:
                case ("max" | "min" as side, x, float(knot)) if x in terms:
                    line, opposite = terms.index(x), ("min" if side == "max" else "max", x, knot)
                    is_flat = abs(slopes[line] + as_term(term)[0] * slopes[place]) < abs(
                        slopes[line]
                    )
                    if is_flat and self._is_allowed(opposite, slopes[line]):
                        added, own = ((slopes[line], opposite),), self._price_of(x, 1)
                        gain = float(self._gain(0.0, _NOTHING, own))
                        yield Edit(Move.MERGE, (line, place), added, gain, -own.nodes)

    def _inner(
        self, forecast: Forecast, sites: Sequence[tuple[int, Site]], least: float = 0.0
    ) -> Iterator[Edit]:
        """A cheap bound on each edit's gain comes before its exact price."""
        owns = [self.pricing.term(self.draft.expressions[place]).alone for place, _ in sites]
        is_cut = np.array([site.change >= Change.FREEZE for _, site in sites], bool)
        saved = np.array(owns, float).reshape(-1, 3).T * is_cut
        efforts = [OPERATOR_EFFORT["pow"] * (site.change == Change.POWER) for _, site in sites]
        least_price = Price(2 * ~is_cut, CONSTANT_LUCK * ~is_cut, np.array(efforts))
        bounds = self._gain(forecast.at_sites, least_price, Price(*saved))
        for j in np.flatnonzero(bounds > least).tolist():
            place, site = sites[j]
            term = changed(self.draft.expressions[place], site, float(forecast.typical[j]))
            price = self.pricing.term(term).alone
            gain, growth = (
                float(self._gain(forecast.at_sites[j], price, owns[j])),
                price.nodes - owns[j].nodes,
            )
            if gain > least and growth <= max(self._room, 0) and growth:
                move = Move.PRUNE if is_cut[j] else Move.GROW
                yield Edit(move, (place,), ((self.draft.slopes[place], term),), gain, growth)

    def _regrouped(self, sums: LevelSums, per_node: float) -> Iterator[Edit]:
        """`per_node` is what the best new term gains, which a group must compete with."""
        terms, (_, pull, curvature) = self.draft.expressions, self.point.quadratic
        places = [j for j, table in enumerate(self._tables) if table == (sums.category, sums.curve)]
        if any(isinstance(terms[j], Fixed) for j in places):
            return
        current = np.zeros(len(sums.pull))
        for place in places:
            current[list(split_levels(terms[place])[0].codes)] += self.draft.slopes[place]  # type: ignore[union-attr]
        lone = self.pricing.term(product([Levels(sums.category, (0,)), sums.curve]))
        most = self._room + len(places) - (0 if places else lone.alone.nodes - 1)
        fee = -float(self._gain(0.0, lone.in_table))
        per_length = len(pull) * (
            1.0 if self.pricing.floor is None else self.error + self.pricing.floor
        )
        noise = pull @ pull / (curvature.sum() + 1e-300) * self.pricing.repeats[sums.category]
        least_gain = per_length * (fee + _PEER_SHARE * min(per_node, 0.2))
        groups, change = regroup(sums, current, noise, least_gain, most)
        added = tuple(
            (effect, product([Levels(sums.category, codes), sums.curve]))
            for codes, effect in groups
        )
        if {term for _, term in added} == {terms[j] for j in places}:
            return
        if not all(itertools.starmap(self._is_allowed, (pair[::-1] for pair in added))):
            return
        before, after = (
            self.pricing.total([terms[j] for j in places]),
            self.pricing.total([t for _, t in added]),
        )
        gain = float(self._gain(change / len(pull), after, before))
        yield Edit(Move.REGROUP, tuple(places), added, gain, after.nodes - before.nodes)


def _doubted(prices: Price, forecast: Forecast, changes: np.ndarray, slopes: np.ndarray) -> Price:
    """A term that the others mostly repeat needs more evidence, as they would then cancel it.

    Its luck is doubled if only a share of `_NOVEL` is new. `(x > 62)` beside `(x > 61)` is such.
    """
    novelty = np.abs(changes) / (slopes**2 * forecast.variances + 1e-300)
    return prices._replace(luck=prices.luck * np.fmin(1 + (_NOVEL / novelty) ** 2, _MOST_DOUBT))
