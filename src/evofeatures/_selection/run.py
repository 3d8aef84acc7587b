"""Runs one recipe on one job, from its start or from a saved state."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from evofeatures._core.seeds import generator
from evofeatures._core.stored import stored
from evofeatures._search.loop import Budget, Record, StopReason, advance
from evofeatures._search.progress import Progress
from evofeatures._selection import orders
from evofeatures._selection.evaluator import WORST, Archive, Evaluator, Subset
from evofeatures._selection.job import SEARCH_STREAM, SelectionJob
from evofeatures._selection.recipes import SelectionMethod
from evofeatures._selection.searches.base import SearchSettings, SubsetSearch, Turn
from evofeatures._selection.statistics import Statistics

_GRACE_SECONDS = 0.3
_FEW_ROWS = 3


@stored("selection-state")
class WarmState(NamedTuple):
    """All that is needed to continue a search, with none of the data."""

    search: dict[str, Any]  # The attributes of the `SubsetSearch`, less its settings.
    front: list[Subset]
    history: list[Record]


@dataclass
class SelectionState:
    """A search under way."""

    search: SubsetSearch
    archive: Archive = field(default_factory=Archive)
    history: list[Record] = field(default_factory=list)


class _OnlyFixed(SubsetSearch):
    """Stands in for any method when no column is left to choose."""

    def start(self, turn: Turn) -> None:
        turn.scored(np.zeros(0, bool))
        self.finished = True


class Run:
    """One search of one job. `finish()` runs it, and sets `chosen`, `history` and `stop_reason`."""

    chosen: Subset
    history: list[Record]
    stop_reason: StopReason

    def __init__(
        self,
        job: SelectionJob,
        recipe: SelectionMethod,
        settings: SearchSettings,
        warm: WarmState | None = None,
    ) -> None:
        population = job.population_size or recipe.population_for(job.space.n_units)
        self.job = job = recipe.screen(job, settings) if recipe.screen else job
        search = (recipe.search if job.space.n_units else _OnlyFixed)(settings, population)
        self.state = SelectionState(search)
        if warm:
            warm = copy.deepcopy(warm)
            vars(search).update(warm.search)
            self.state.archive.front, self.state.history = warm.front, warm.history
        self.state.search.check_size(job.data)
        self.stats = Statistics(job.data, settings.bins)
        self.plan = recipe.plan(job, self.stats, settings)
        self._name, self._max_iter = recipe.name, job.max_iter or recipe.max_iter
        self._choice = getattr(settings, "choose", "best")
        self._evaluate = self._evaluator(job.budget)
        self.stats.check_time = self._evaluate.check_time
        self._last_scored: tuple[bytes, float, float] | None = None

    def finish(self) -> None:
        state, budget = self.state, self.job.budget
        views = self.warm_state, self._candidates
        try:
            with Progress(self._name, self._max_iter + 1, self.job.verbose) as progress:
                self.stop_reason = advance(
                    self._step, state.history, self._max_iter, budget, progress, *views
                )
        except KeyboardInterrupt:
            if not state.archive.front:
                raise
            budget.interrupt()
            self.stop_reason = "interrupted"
        self.stats.check_time = lambda: None
        if budget.cut_short and self.stop_reason != "interrupted":
            self.stop_reason = budget.cut_short
        budget.finish(self._conclude)

    def _conclude(self) -> None:
        self.chosen = self._best() or self._trim_to_cap()
        # An iteration that was cut short may still have found the result: log it too.
        self.history, final = list(self.state.history), self._describe(self.chosen)
        if not self.history or not final.items() <= self.history[-1].items():
            self.history.append(
                {"iteration": len(self.history), **final, **self._evaluation_counts()}
            )

    def warm_state(self) -> WarmState:
        state = self.state
        search = {name: value for name, value in vars(state.search).items() if name != "settings"}
        return WarmState(search, state.archive.front, state.history)

    def scored_subsets(self) -> list[tuple[Subset, float]]:
        """The chosen subset and then the front, with their scores, for as long as time allows."""
        left = 0.0 if self.stop_reason == "interrupted" else max(self.job.budget.remaining(), 0.0)
        grace, scored = Budget(left + _GRACE_SECONDS), [(self.chosen, self.score(self.chosen))]
        for subset in self.state.search.front or self.state.archive.front:
            if grace.remaining() > 0 and not np.array_equal(subset.mask, self.chosen.mask):
                scored.append((subset, self.score(subset)))
        return scored

    def score(self, subset: Subset) -> float:
        key = (subset.mask.tobytes(), subset.loss)
        if self._last_scored is None or self._last_scored[:2] != key:
            self._last_scored = (*key, float(self.plan.objective.score(subset.loss, subset.mask)))
        return self._last_scored[2]

    def _step(self) -> Record | None:
        state, job = self.state, self.job
        if state.search.finished:
            return None
        iteration = len(state.history)
        rng = generator(job.seed, SEARCH_STREAM, iteration)
        problem = self._evaluate, job.space, self.stats, job.threads
        guided = self.plan.objective, self._evaluate.with_objective
        turn = Turn(*problem, rng, iteration, self._max_iter, job.budget, *guided)
        # The step works on a copy, so that an interruption leaves a state that can be resumed.
        search = copy.deepcopy(state.search)
        self._evaluate.n_asked = self._evaluate.summed_sizes = 0
        self._evaluate.log = [] if job.budget.callback else None
        (search.step if iteration else search.start)(turn)
        if not state.archive.front and self.plan.objective.failure:
            raise self._nothing_scored()
        record = {**self._describe(self._best(search)), **self._evaluation_counts()}
        state.search = search
        return record

    def _best(self, search: SubsetSearch | None = None) -> Subset | None:
        answer, front = (search or self.state.search).answer, self.state.archive.front
        if answer is not None and answer.loss < WORST:
            return answer
        return orders.choose(front, self._choice) if front else None  # type: ignore[arg-type]

    def _candidates(self) -> Iterator[list[str]]:
        """For a callback: the best subset, and then those that the last iteration scored."""
        scored = sorted(self._evaluate.log or (), key=lambda pair: pair[0])
        masks = [mask for _, mask in scored]
        if best := self._best():
            masks = [best.mask, *(mask for mask in masks if not np.array_equal(mask, best.mask))]
        for mask in masks:
            yield [self.job.names[at] for at in np.flatnonzero(self.job.space.support(mask))]

    def _describe(self, best: Subset | None) -> Record:
        if best is None:
            return {"best_score": math.nan, "n_features": math.nan}
        return {"best_score": self.score(best), "n_features": best.size + self.job.space.n_fixed}

    def _evaluation_counts(self) -> Record:
        """The history's columns on how many subsets were scored, and how large they were."""
        history, count = self.state.history, self._evaluate.n_asked
        return {
            "n_evaluations": count + (history[-1]["n_evaluations"] if history else 0),
            "mean_size": self._evaluate.summed_sizes / max(count, 1) + self.job.space.n_fixed,
        }

    def _trim_to_cap(self) -> Subset:
        """The result of a backward search that was stopped before it came down to the cap."""
        space, current = self.job.space, self.state.search.current
        mask = current.mask if isinstance(current, Subset) else np.ones(space.n_units, bool)
        mask, archive = space.best_of(mask, self.stats.usefulness), Archive()
        self._evaluator(Budget(), archive)(mask[None])
        if not archive.front:
            raise self._nothing_scored()
        return archive.front[0]

    def _evaluator(self, budget: Budget, archive: Archive | None = None) -> Evaluator:
        archive = archive or self.state.archive
        return Evaluator(self.plan.objective, self.job.space, archive, self.job.threads, budget)

    def _nothing_scored(self) -> ValueError:
        """The error for a search in which every subset failed."""
        cause = self.plan.objective.failure or "every loss was NaN or too large"
        data, hint = self.job.data, ""
        if data.classes is not None and (counts := np.bincount(data.target)).min() < _FEW_ROWS:
            label, count = data.classes.tolist()[counts.argmin()], int(counts.min())
            hint = (
                f" The class {label!r} has {count} row{'s' * (count != 1)}, too few for the folds."
            )
        return ValueError(f"No subset could be scored: {cause.rstrip('.')}.{hint}")
