"""The second stage of the default method: evolves the seeds, charging a price for each column."""

import contextlib
import math
from dataclasses import replace
from typing import Any

import numpy as np

from evofeatures._measures.row_losses import BRIER
from evofeatures._search.loop import OutOfTime
from evofeatures._selection.auto.shortlist import AutoSelectionSettings, Shortlist
from evofeatures._selection.evaluator import WORST, Subset
from evofeatures._selection.job import SelectionJob
from evofeatures._selection.objectives import plans
from evofeatures._selection.objectives.base import Guided
from evofeatures._selection.objectives.compiled import CompiledWrapper, Neighbours
from evofeatures._selection.objectives.filters import FILTERS
from evofeatures._selection.objectives.metrics import make_metric
from evofeatures._selection.panel.study import LARGEST_PANEL
from evofeatures._selection.searches.base import SubsetSearch, Turn, tournament
from evofeatures._selection.statistics import Statistics

_CROSSOVER_RATE = 0.5
_AKAIKE_PRICE = 2.0
_LUCK, _FEW_UNITS = 1.5, 5
_NESTED_SIZES = (*range(1, 13), 15, 20, 30, 50, 100)
_RANK_OFFSET = 10  # A unit is proposed in proportion to 1 / (its best rank + this).


def smooth_plan(job: SelectionJob, stats: Statistics, settings: Any) -> plans.ObjectivePlan:
    """The usual objective, but kNN is steered by a loss with less luck in it.

    Tied neighbours all vote, and unless a scorer is named the loss is the Brier score of the
    votes, which moves with every neighbour where accuracy moves only with the majority.
    """
    if job.asked.objective in FILTERS:
        return plans.usual(job, stats, settings)
    data, wrapping = job.data, plans.usual_wrapping(job)
    learner = wrapping.compiled_learner(data)
    if not isinstance(learner, Neighbours):
        return plans.ObjectivePlan(wrapping(data), wrapping)
    metric = make_metric(wrapping.scoring, data, wrapping.folds)
    if job.asked.scoring is None and data.classes is not None:
        metric = metric._replace(kind=BRIER)
    guide = CompiledWrapper(
        data, wrapping.folds, replace(learner, count_ties=True), metric, wrapping.scaling
    )
    return plans.ObjectivePlan(Guided(guide, wrapping(data)), wrapping)


class SeededSearch(SubsetSearch):
    """A (mu + lambda) search. `masks` and `losses` are kept in order of cost, lowest first."""

    def __init__(
        self, settings: AutoSelectionSettings, population: int, shortlist: Shortlist
    ) -> None:
        super().__init__(settings, population)
        self.shortlist, self.stalled = shortlist, 0
        self.panel: Subset | None = None  # The joint panel, for as long as it stands.
        self.nested: list[Subset] = []  # Its first marker, its first two, and so on.

    def start(self, turn: Turn) -> None:
        shortlist, space = self.shortlist, turn.space
        best_rank = np.full(space.n_units, np.inf)
        for ranking in shortlist.rankings:
            best_rank[ranking] = np.minimum(best_rank[ranking], np.arange(len(ranking)))
        self.appeal = 1 / (best_rank + _RANK_OFFSET)
        # Scored first, since there may be time for nothing else.
        strongest = shortlist.rankings[0]
        size = shortlist.panel_size
        if not shortlist.has_panel:
            size = shortlist.significant[strongest[:LARGEST_PANEL]].sum() or 1
        first = turn.scored(shortlist.prefix(strongest, size, space))
        if shortlist.has_panel:
            self.answer = self.panel = first
            sizes = [count for count in _NESTED_SIZES if count < size]
            self.nested = [first]
            # Running out of time must not abandon this step, and the panel with it.
            with contextlib.suppress(OutOfTime):
                for count in sizes:
                    self.nested.append(turn.scored(shortlist.prefix(strongest, count, space)))
        if shortlist.is_final:
            self.finished = True
            return
        self.masks, self.losses = np.empty((0, space.n_units), bool), np.empty(0)
        with contextlib.suppress(*[OutOfTime] * shortlist.has_panel):
            self._admit(shortlist.seeds(space), turn)

    def step(self, turn: Turn) -> None:
        if not len(self.masks):  # The start ran out of time.
            self._admit(self.shortlist.seeds(turn.space), turn)
        rng, count = turn.rng, self.population
        mothers, fathers = self.masks[
            tournament(rng, np.arange(len(self.masks)), 2 * count, 3).reshape(2, -1)
        ]
        is_crossed = rng.random((count, 1)) < _CROSSOVER_RATE
        children = np.where(is_crossed & (rng.random(mothers.shape) < 0.5), fathers, mothers)
        # A third each gain a unit, lose one, or swap one.
        move = rng.integers(3, size=count)
        draws = rng.exponential(size=children.shape)
        added = np.where(children, np.inf, draws / self.appeal).argmin(axis=1)
        dropped = np.where(children, draws, np.inf).argmin(axis=1)
        inherited = children.copy()
        children[move != 0, dropped[move != 0]] = False
        children[move != 1, added[move != 1]] = True
        leader = self.masks[0]
        self._admit(turn.space.repair_at_random(children, rng, inherited), turn)
        self.stalled = self.stalled + 1 if np.array_equal(leader, self.masks[0]) else 0
        self.finished = self.stalled >= self.settings.patience

    def _admit(self, newcomers: np.ndarray, turn: Turn) -> None:
        masks = np.vstack([self.masks, newcomers])
        losses = np.append(self.losses, turn.evaluate(newcomers))
        sizes = turn.space.sizes(masks)
        distinct = np.unique(np.packbits(masks, axis=1), axis=0, return_index=True)[1]
        costs = self._costs(losses[distinct], masks[distinct], turn)
        kept = distinct[np.lexsort((sizes[distinct], costs))[: self.population]]
        self.masks, self.losses = masks[kept], losses[kept]
        if self.panel and self._is_clearly_beaten(self.panel, losses, masks.sum(axis=1), turn):
            self.panel, self.nested = None, []
        self.answer = self.panel or Subset(
            self.masks[0], float(self.losses[0]), int(sizes[kept[0]])
        )

    def _costs(self, losses: np.ndarray, masks: np.ndarray, turn: Turn) -> np.ndarray:
        """An information criterion: n log(loss), plus a price for each unit."""
        data = turn.stats.data
        price, floor = _AKAIKE_PRICE, 1 / data.n_rows
        if data.classes is None:  # The best of D useless columns gains about 2 log D.
            price = max(math.log(data.n_rows), 2 * math.log(self.shortlist.n_candidates))
        # A user's scorer may pass 1, making the loss negative; there the curve goes on straight.
        fit = np.log(np.maximum(losses, 0) + floor) + np.minimum(losses, 0) / floor
        prices = price * masks.sum(axis=1) + [self._surcharge(mask, turn) for mask in masks]
        return data.n_rows * fit + self.settings.parsimony * prices

    def _surcharge(self, mask: np.ndarray, turn: Turn) -> float:
        """The extra price of units for which no test speaks.

        A column of noise reshuffles neighbours or splits, which moves n log(loss) by about the
        root of n. It does so less the more columns are there already, and the more like them it is.
        """
        significant = self.shortlist.significant
        doubtful = np.flatnonzero(mask & ~significant)
        units = np.concatenate([np.flatnonzero(mask & significant), doubtful])
        similarities = turn.stats.all_similarities[np.ix_(doubtful, units)]
        to_earlier = np.tril(similarities, len(units) - len(doubtful) - 1).max(axis=1, initial=0)
        luck = _LUCK * math.sqrt(turn.stats.data.n_rows) / max(len(units) / _FEW_UNITS, 1)
        return luck * float((1 - to_earlier**2).sum())

    def _is_clearly_beaten(
        self, panel: Subset, losses: np.ndarray, counts: np.ndarray, turn: Turn
    ) -> bool:
        """By more than the luckiest of all subsets of that size could, by Hoeffding's bound."""
        choices = counts * math.log(self.shortlist.n_candidates)
        luck = np.sqrt(choices / (2 * (self.shortlist.n_independent or turn.stats.data.n_rows)))
        return panel.loss == WORST or bool((losses + luck < panel.loss).any())
