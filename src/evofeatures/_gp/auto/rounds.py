"""The search: rounds of GSMX, each followed by polishing its best individual."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evofeatures._core.seeds import derive, generator
from evofeatures._core.stored import stored
from evofeatures._core.threads import Threads
from evofeatures._gp.auto.forecast import Library, make_library
from evofeatures._gp.auto.polish import Fit, Polisher
from evofeatures._gp.auto.settings import SearchSettings
from evofeatures._gp.multi_tree.breeding import SizePressure
from evofeatures._gp.multi_tree.evolution import Evolution, make_dataset
from evofeatures._gp.multi_tree.plan import Plan, Shape, make_plan
from evofeatures._gp.multi_tree.recipes import MapElitesSettings
from evofeatures._model.head import fit_head
from evofeatures._model.predict import divide_by_zero
from evofeatures._model.sample import Draft, Sample
from evofeatures._search.loop import Record
from evofeatures._trees.expression import Expression, Var, from_nodes, size, subtrees, to_nodes

EMPTY = Draft((), np.zeros(0), 0.0)
RATES = ("macro_success", "micro_success")
_TREES, _DEPTH, _PENALTY = 10, 6, (0.1,)
_OPEN_TERMS = 4  # How many terms of a formula too large for one individual a round may change.
_EVOLUTION_ROWS = 1500  # Each round draws its own.
_TOURNAMENT = 4
_PRICE_SHARE = 0.3  # GSMX sees unfitted constants, so a node's worth has not all shown yet.
_LEADERS, _LIBRARY_COLUMNS = 30, 500
_PASSES = 8
_LARGE_SIZE = 120  # A formula past this took too long to build for a fresh start to overtake it.


@stored("standing")
class Standing(NamedTuple):
    """Where a search stands between rounds."""

    rounds: int
    best: Fit
    current: Fit | None  # What the next round builds on. None starts afresh.
    stalled: tuple[Fit, ...]  # Where each earlier start ended.


@dataclass(frozen=True)
class Rounds:
    """Each round evolves a new population around the current formula, until that stalls."""

    sample: Sample
    polisher: Polisher
    settings: SearchSettings
    population_size: int
    own_features: tuple[Expression, ...]
    seed: int
    threads: Threads

    def begin(self, draft: Draft) -> Standing:
        """Polish `draft` with the plain columns and the user's own features to choose from."""
        start = self._polish(draft, self._library(draft, []), 3 * _PASSES)
        return Standing(0, start, start, ())

    def play(self, standing: Standing) -> tuple[Standing, Record]:
        current, stalled = standing.current, standing.stalled
        base = current.draft if current else EMPTY
        champion, leaders, record = self._evolve(base, standing.rounds)
        library = self._library(base, leaders)
        found = self._polish(champion, library, _PASSES)
        is_large = len(base.expressions) > _TREES or base.size > _LARGE_SIZE
        if current and not is_large:
            found = _cheaper(found, self._polish(base, library, _PASSES))
        elif not current:
            found = _cheaper(found, self.regrow(standing.best.draft, leaders))
        best = _cheaper(standing.best, found)
        if current and is_large:
            found = _cheaper(current, found)
        elif current and found.cost > current.cost - 2 * self.polisher.tariff.price:
            return Standing(standing.rounds + 1, best, None, (*stalled, found)), record
        return Standing(standing.rounds + 1, best, found, stalled), record

    def regrow(self, draft: Draft, evolved: Sequence[Expression] = ()) -> Fit:
        """Build a formula from nothing out of the parts of others. It may find a shorter way."""
        parts = [part for term in (*draft.expressions, *evolved) for part in subtrees(term)]
        branches = [part for part in parts if isinstance(part, tuple)]
        return self._polish(EMPTY, self._library(EMPTY, branches), _PASSES)

    def _polish(self, draft: Draft, library: Library, passes: int) -> Fit:
        if self.settings.polish:
            return self.polisher.polish(draft, library, passes)
        return self.polisher.fit(draft, max_steps=0)

    def _library(self, draft: Draft, evolved: Sequence[Expression]) -> Library:
        """Candidate terms. Of a wide table's columns, those that best match the residual."""
        rows, sample = self.polisher.rows, self.sample
        columns = np.arange(len(sample.inputs))
        if len(columns) > _LIBRARY_COLUMNS:
            residual = self._residual(draft).astype(np.float32)
            match = np.abs(rows.columns[:, : rows.n_rows] @ residual)
            columns = np.argsort(-match, kind="stable")[:_LIBRARY_COLUMNS]
        trees = list(dict.fromkeys([*self.own_features, *map(Var, columns.tolist()), *evolved]))
        sound = np.logical_not(divide_by_zero(trees, rows.columns, rows.n_rows))
        return make_library(to_nodes(trees)[sound], rows)

    def _residual(self, draft: Draft) -> np.ndarray:
        return (self.sample.target - self.sample.predict(draft)) * self.sample.weights

    def _draw(self, draft: Draft, random: np.random.Generator) -> Sample:
        """The rows of one round's GSMX, and the target that its ridge head is to fit."""
        sample = self.sample.at_most(_EVOLUTION_ROWS, random)
        target = self.polisher.rows.uncensored(sample.target, sample.predict(draft))
        return dataclasses.replace(sample, target=target)

    def _evolve(self, draft: Draft, number: int) -> tuple[Draft, list[Expression], Record]:
        """Run GSMX on what the terms that stay fixed this round leave unexplained."""
        random = generator(self.seed, number)
        sample = self._draw(draft, random)
        opened, fixed = _split(draft, random)
        rest = dataclasses.replace(sample, target=sample.target - sample.predict(fixed))
        plan = self._plan(opened, fixed, len(sample))
        dataset, seed = make_dataset(rest, _PENALTY), derive(self.seed, number)
        evolution = Evolution(plan, dataset, seed, self.threads, self.polisher.budget)
        records = [evolution.step() for _ in range(self.settings.generations + 1)][1:]
        champion, population = evolution.expressions(evolution.best()), evolution.population
        head = fit_head(rest.values(champion), rest.target, rest.weights, _PENALTY)
        slopes = np.append(fixed.slopes, head.slopes)
        leaders = population.trees[population.fitness.argsort(kind="stable")[:_LEADERS]]
        return (
            Draft((*fixed.expressions, *champion), slopes, head.intercept),
            [from_nodes(tree) for tree in leaders.reshape(-1, plan.max_nodes)],
            {key: mean_rate([r[key] for r in records]) for key in RATES},
        )

    def _plan(self, opened: tuple[Expression, ...], fixed: Draft, n_rows: int) -> Plan:
        limits, tariff = self.polisher.limits, self.polisher.tariff
        room = limits.size - (fixed.size - 1)
        n_trees = max(min(_TREES, limits.terms - len(fixed.expressions), room // 4), len(opened), 1)
        planted = (opened or self.own_features)[:n_trees]
        shape = Shape(self.population_size, n_trees, limits.operators, room, planted)
        settings = MapElitesSettings(max_depth=_DEPTH, macro_rate=self.settings.macro_rate)
        plan = make_plan(settings, False, shape, np.ones(len(self.sample.inputs) + 1))
        price = _PRICE_SHARE * tariff.price * len(self.sample) / n_rows
        return dataclasses.replace(
            plan,
            max_nodes=max([min(plan.max_nodes, limits.term_size), *map(size, planted)]),
            pressure=SizePressure(price, tariff.floor, _TOURNAMENT),
        )


def _split(draft: Draft, random: np.random.Generator) -> tuple[tuple[Expression, ...], Draft]:
    """The terms that a round may change, and a draft of the others."""
    order = random.permutation(len(draft.expressions))
    opened, fixed = np.split(order, [len(order) if len(order) <= _TREES else _OPEN_TERMS])
    opened_terms, fixed_terms = (tuple(draft.expressions[j] for j in js) for js in (opened, fixed))
    return opened_terms, Draft(fixed_terms, draft.slopes[fixed], 0.0)


def _cheaper(first: Fit, second: Fit) -> Fit:
    return second if second.cost < first.cost else first


def mean_rate(rates: list[float]) -> float:
    known = [rate for rate in rates if not math.isnan(rate)]
    return sum(known) / len(known) if known else math.nan
