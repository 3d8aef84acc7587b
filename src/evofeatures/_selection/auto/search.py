"""The default method's search: takes the best simple answer, and lets evolution try to beat it."""

from typing import Any, cast

import numpy as np

from evofeatures._search.loop import OutOfTime
from evofeatures._selection.auto.criterion import Criterion
from evofeatures._selection.auto.elimination import eliminate
from evofeatures._selection.auto.user_criteria import DirectCriterion
from evofeatures._selection.evaluator import WORST, Subset
from evofeatures._selection.searches.base import SubsetSearch, Turn, tournament

_PANEL_SIZES = (*range(1, 13), 15, 20, 30, 50, 100)  # Those that a panel's front lists.
# By how many standard errors more units must lower the loss: one that a test supports, and units
# for which only that loss speaks.
_MARGIN_IF_SUPPORTED, _MARGIN_OF_OTHERS = 1.5, 2.5
_PATHS_BY_COST = 3
_CROSSOVER_RATE = 0.5
_RANK_OFFSET = 10  # A unit is proposed in proportion to 1 / (its rank + this).
_TEST_INTERVAL = 10  # Iterations.


class AutoSelection(SubsetSearch):
    """Iteration 0 proposes simple subsets and chooses one. Later iterations evolve others.

    `front` holds the subsets that `answer` is chosen from. Evolution is a (mu + lambda) search
    whose `masks` and surrogate `losses` are kept best first. Its leader joins the front only by
    beating the answer on held-out rows.
    """

    def __init__(self, settings: Any, population: int) -> None:
        super().__init__(settings, population)
        self.front: list[Subset] = []
        self.masks, self.losses = np.empty((0, 0), bool), np.empty(0)
        self.score_of_all, self.stalled = np.inf, 0
        self.start_mask: np.ndarray | None = None
        self.inherited: list[np.ndarray] = []  # Seeds from a checkpoint, as masks over columns.

    def start(self, turn: Turn) -> None:
        criterion, space = _criterion(turn), turn.space
        job, self.ranking = criterion.job, np.arange(space.n_units)
        # The panel is scored first, since there may be time for nothing else.
        self.answer = self._propose(space.first_of(self.ranking, job.panel_size), turn)
        self.is_panel = job.starts_from_panel and self.answer.loss < WORST
        try:
            self._propose_simple_answers(turn)
        except OutOfTime:
            turn.budget.cut_short = turn.budget.cut_short or "max_time"
        if job.tolerance is not None or not self.is_panel:
            self.answer = self._choose(self.front, criterion)
        self.start_mask = self.answer.mask
        self.finished = not (job.evolves and criterion.can_hold_out and space.n_units > 1)

    def step(self, turn: Turn) -> None:
        if self.start_mask is None:  # The state is an earlier release's.
            self.start(turn)
        if self.finished:
            return
        self._keep_fittest(self._offspring(turn) if len(self.masks) else self._seeds(turn), turn)
        is_direct = isinstance(_criterion(turn), DirectCriterion)
        self.stalled += 1
        if (is_direct or turn.iteration % _TEST_INTERVAL == 0) and self._try_leader(turn):
            self.stalled = 0
        self.finished = self.stalled >= self.settings.patience

    def _propose(self, mask: np.ndarray, turn: Turn) -> Subset:
        """Score a subset and add it to the front, unless it is there already."""
        known = next((old for old in self.front if np.array_equal(old.mask, mask)), None)
        if known is None:
            self.front.append(known := turn.scored(mask))
        return known

    def _propose_simple_answers(self, turn: Turn) -> None:
        """Propose the panel's first markers, or the path of backward elimination."""
        criterion, space = _criterion(turn), turn.space
        job = criterion.job
        if job.tolerance is not None:
            everything = turn.scored(np.ones(space.n_units, bool))
            self.score_of_all = criterion.score(everything.loss, everything.mask)
        if job.starts_from_panel:
            # An estimator may refuse so few columns, and then more are tried.
            longest = job.panel_size if self.is_panel else space.n_units
            for count in (count for count in _PANEL_SIZES if count < longest):
                self._propose(space.first_of(self.ranking, count), turn)
        else:
            self._propose_by_elimination(turn)
            self._propose_with_nonlinear_markers(turn)
        if job.tolerance is not None:
            self._bisect_to_tolerance(turn)

    def _propose_by_elimination(self, turn: Turn) -> None:
        """Propose the subsets on the path of backward elimination.

        With costs, further paths rank units by gain per cost, and leave out the most costly ones: a
        cheap substitute for a costly unit looks useless for as long as that unit is there.
        """
        space, criterion = turn.space, _criterion(turn)
        is_open, rankings = np.ones(space.n_units, bool), []
        for costs in [None, *[space.costs] * _PATHS_BY_COST * (space.costs is not None)]:
            for ranking, count in eliminate(criterion, is_open, costs, turn.rng):
                mask = space.first_of(ranking, count)
                if count <= 2 * mask.sum():
                    self._propose(mask, turn)
            rankings.append(ranking)
            if costs is not None:
                usable = [subset for subset in self.front if is_open[subset.mask].all()]
                is_open &= costs < costs[self._choose(usable, criterion).mask].max(initial=0) / 2
                if not is_open.any():
                    break
        chosen = self._choose(self.front, criterion).mask
        self.ranking = max(rankings, key=lambda own: chosen[own[: chosen.sum()]].sum())

    def _propose_with_nonlinear_markers(self, turn: Turn) -> None:
        """Propose the choice so far plus the panel's curves and pairs, which trees can miss."""
        criterion = _criterion(turn)
        chosen = self.ranking[self._choose(self.front, criterion).mask[self.ranking]]
        if len(missed := np.setdiff1d(criterion.job.nonlinear, chosen)):
            units = np.append(
                criterion.job.nonlinear, chosen[~np.isin(chosen, criterion.job.nonlinear)]
            )
            self._propose(turn.space.first_of(units, len(chosen) + len(missed)), turn)

    def _bisect_to_tolerance(self, turn: Turn) -> None:
        """Try the sizes that were stepped over, just under the smallest within the tolerance."""
        criterion = _criterion(turn)
        enough = int(self._choose(self.front, criterion).mask.sum())
        counts = (int(subset.mask.sum()) for subset in self.front)
        too_few = max((count for count in counts if count < enough), default=0)
        while enough - too_few > 1:
            middle = (enough + too_few) // 2
            tried = self._propose(turn.space.first_of(self.ranking, middle), turn)
            is_enough = self._is_tolerated(tried, criterion)
            too_few, enough = (too_few, middle) if is_enough else (middle, enough)

    def _is_tolerated(self, subset: Subset, criterion: Criterion) -> bool:
        if (tolerance := criterion.job.tolerance) is None:
            return False
        return criterion.score(subset.loss, subset.mask) >= self.score_of_all - tolerance

    def _choose(self, subsets: list[Subset], criterion: Criterion) -> Subset:
        """The cheapest within the tolerance, or else the smallest that is as good as the best."""
        scored = [subset for subset in subsets if subset.loss < WORST] or subsets
        if tolerated := [subset for subset in scored if self._is_tolerated(subset, criterion)]:
            return min(tolerated, key=lambda s: (criterion.job.space.cost(s.mask), s.size, s.loss))
        best = min(scored, key=lambda s: (criterion.penalised(s.loss, s.mask), s.size))
        if criterion.job.tolerance is not None:
            return best
        close = (subset for subset in scored if _is_as_good(subset, best, criterion))
        return min(close, key=lambda s: (s.size, s.loss), default=best)

    def _seeds(self, turn: Turn) -> np.ndarray:
        """The simple answers, and random subsets, some of which may hold a whole interaction."""
        shape = 2 * self.population, turn.space.n_units
        drawn = turn.rng.random(shape) < turn.rng.uniform(0.2, 0.8, (shape[0], 1))
        drawn &= self._draw_weights(turn) > 0
        known = [subset.mask for subset in self.front]
        units = np.arange(turn.space.n_units)
        known += [np.isin(units, turn.space.unit_of_column[own]) for own in self.inherited]
        return turn.space.repair_at_random(np.vstack([*known, drawn]), turn.rng)

    def _draw_weights(self, turn: Turn) -> np.ndarray:
        """Each unit's weight when one is drawn to join a subset."""
        ranks = np.argsort(self.ranking)
        is_open = (ranks < self.settings.ranking_length) | isinstance(
            _criterion(turn), DirectCriterion
        )
        return is_open / (ranks + _RANK_OFFSET)

    def _offspring(self, turn: Turn) -> np.ndarray:
        """Children by tournament selection, uniform crossover and one mutation each."""
        rng, count = turn.rng, self.population
        mothers, fathers = self.masks[
            tournament(rng, np.arange(len(self.masks)), 2 * count, 3).reshape(2, -1)
        ]
        is_crossed = rng.random((count, 1)) < _CROSSOVER_RATE
        children = np.where(is_crossed & (rng.random(mothers.shape) < 0.5), fathers, mothers)
        # A third each gain a unit, lose one, or swap one.
        move = rng.integers(3, size=count)
        draws = rng.exponential(size=children.shape)
        added = np.where(children, np.inf, draws / (self._draw_weights(turn) + 1e-12)).argmin(
            axis=1
        )
        dropped = np.where(children, draws, np.inf).argmin(axis=1)
        inherited = children.copy()
        children[move != 0, dropped[move != 0]] = False
        children[move != 1, added[move != 1]] = True
        return turn.space.repair_at_random(children, rng, inherited)

    def _keep_fittest(self, newcomers: np.ndarray, turn: Turn) -> None:
        """Keep the best distinct subsets among the population and `newcomers`."""
        criterion = _criterion(turn)
        new_losses = turn.evaluate_with(criterion.surrogate_from(self.start_mask), newcomers)
        masks, losses = np.vstack([*self.masks, newcomers]), np.append(self.losses, new_losses)
        distinct = np.unique(np.packbits(masks, axis=1), axis=0, return_index=True)[1]
        masks, losses, counts = masks[distinct], losses[distinct], masks[distinct].sum(axis=1)
        fitness = criterion.penalised(losses, masks, criterion.n_surrogate_rows)
        is_too_costly = np.zeros(len(masks), bool)
        if self.answer and self._is_tolerated(
            self.answer, criterion
        ):  # Only a cheaper one can win.
            is_too_costly = masks @ turn.space.unit_costs >= turn.space.cost(self.answer.mask)
        kept = np.lexsort((counts, fitness, is_too_costly))[: self.population]
        self.masks, self.losses = masks[kept], losses[kept]

    def _try_leader(self, turn: Turn) -> bool:
        """Make evolution's best subset the answer if held-out rows confirm it. True if so."""
        criterion, incumbent = _criterion(turn), cast(Subset, self.answer)
        if any(np.array_equal(self.masks[0], subset.mask) for subset in self.front):
            return False
        if not criterion.is_promising(self.losses[0], incumbent.mask):
            return False
        challenger = turn.scored(self.masks[0])
        if self._choose([incumbent, challenger], criterion) is not challenger:
            return False
        if incumbent.loss < WORST and not criterion.confirms(challenger.mask, incumbent.mask):
            return False
        self.front.append(challenger)
        self.answer, self.is_panel = challenger, False
        return True


def _is_as_good(smaller: Subset, best: Subset, criterion: Criterion) -> bool:
    """Whether `best` leads `smaller` by so few standard errors that chance can explain it."""
    if smaller.mask.sum() >= best.mask.sum():
        return False
    n_supported = (best.mask & ~smaller.mask & criterion.job.is_supported).sum()
    margin = _MARGIN_IF_SUPPORTED / n_supported**0.5 if n_supported else _MARGIN_OF_OTHERS
    return bool(
        smaller.loss - best.loss <= margin * criterion.standard_error(smaller.mask, best.mask)
    )


def _criterion(turn: Turn) -> Criterion:
    return cast(Criterion, turn.objective)
