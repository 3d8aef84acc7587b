"""The default fit, from first step to last. docs/auto.md describes it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from evofeatures._additive import settings as limits
from evofeatures._additive.finish.front import front_of
from evofeatures._additive.fixed import add_fixed, check_directions, read_own_terms
from evofeatures._additive.model import Model
from evofeatures._additive.problem import Problem
from evofeatures._additive.propose.contrasts import Screen
from evofeatures._additive.search import Search
from evofeatures._additive.settings import AdditiveSettings
from evofeatures._additive.state import StoredModel, restore, store
from evofeatures._additive.steps.discount import discount
from evofeatures._additive.steps.gaps import unshrink_gaps
from evofeatures._additive.steps.joint import add_pairs, add_waves, offer
from evofeatures._additive.steps.ridge import add_ridge
from evofeatures._construction.evolve import evolve
from evofeatures._construction.laws import with_law
from evofeatures._core.seeds import generator
from evofeatures._core.stored import stored
from evofeatures._gp.features import mean_rates
from evofeatures._losses.by_name import loss_title
from evofeatures._model.describe import term_texts
from evofeatures._search.job import FormulaJob, FormulaResult
from evofeatures._search.loop import OutOfTime, Record, advance
from evofeatures._search.progress import Progress

_SCORE_NAMES = {"squared_error": "R2", "log_loss": "share of the log loss explained"}
_RESERVE, _LONG_RESERVE = 0.15, 0.6  # Shares of `max_time`, for finishing and for a long table.
Move = Callable[[Search], object]


@stored("additive-state")
class State(NamedTuple):
    """All that a warm start needs."""

    models: tuple[StoredModel, ...]
    history: list[Record]
    is_whole: bool = True  # False if iteration 0 was cut short, and so must be done again.
    inherited: tuple[str, ...] = ()  # More initial features, from an earlier release's checkpoint.


def run_auto(
    job: FormulaJob, settings: AdditiveSettings, warm: Any, tries_laws: bool = False
) -> FormulaResult:
    problem, budget = Problem(job, settings), job.budget
    budget.reserve = (budget.max_time or 0.0) * (_LONG_RESERVE if problem.is_sampled else _RESERVE)
    fit = _Fit(problem, warm)
    max_iter = limits.ROUNDS if job.max_iter is None else job.max_iter
    history = fit.state.history
    with Progress("Evolving", max_iter + 1 - len(history), job.verbose) as progress:
        stop_reason = advance(
            fit.step, history, max_iter, budget, progress, lambda: fit.state, fit.formulas
        )
    budget.reserve = (budget.max_time or 0.0) * _RESERVE * problem.is_sampled
    models = budget.finish(fit.on_all_rows)
    budget.reserve = 0.0
    front, chosen = budget.finish(lambda: front_of(models, problem))
    deviance = f"share of the {loss_title(job.loss.name)} deviance explained"
    kind = f"{_SCORE_NAMES.get(job.loss.name, deviance)} on the training rows (optimistic)"
    result = FormulaResult(front, chosen, kind, history, stop_reason, fit.state)
    if tries_laws and settings.shape == "curves" and not budget.cut_short and problem.scale:
        result = budget.finish(
            lambda: result if budget.cut_short else with_law(result, models[0], problem)
        )
    return result._replace(stop_reason=budget.cut_short or stop_reason)


class _Fit:
    """Iteration 0 draws no random numbers. Each later one is a round of evolution."""

    def __init__(self, problem: Problem, warm: Any) -> None:
        self._problem, self._job = problem, problem.job
        self._screen = Screen(problem.searched.columns.features)
        self.state = State((), [])
        if isinstance(warm, State) and warm.is_whole:
            self.state = warm._replace(history=list(warm.history))
        initial = (*self._job.initial_features, *self.state.inherited)
        own = replace(self._job, initial_features=initial)
        self._fixed, self._offered = read_own_terms(own, problem.columns)
        self._searches: list[Search] = []
        if self.state.history and not self.state.models:  # Such a checkpoint has no models.
            self._begin()
            self._publish([], is_whole=not self._job.budget.cut_short)

    def step(self) -> Record | None:
        problem, number = self._problem, len(self.state.history)
        if number == 0:
            self._begin()
            return self._publish([], is_whole=not self._job.budget.cut_short)
        if not problem.settings.generations or self.state.history[-1]["best_fitness"] < 1e-11:
            return None
        self._open(restore(self.state.models, problem, problem.searched), self._screen)
        random, rates = generator(self._job.seed, number), []
        before = [search.kept for search in self._searches]
        self._each(lambda search: rates.append(evolve(search, self._job, random)))
        if before == [search.kept for search in self._searches]:
            return self.state.history[-1] | {"iteration": number} | mean_rates(rates)
        return self._publish(rates)

    def formulas(self) -> list[list[str]]:
        """For a callback: the lines of the formula so far, and then of its shorter versions."""
        problem = self._problem
        front, chosen = front_of(restore(self.state.models, problem, problem.searched), problem)
        return [term_texts(row.formula, self._job.encoding) for row in front[chosen::-1]]

    def on_all_rows(self) -> list[Model]:
        """What was found on a sample is judged again, and every column gets another chance."""
        problem, budget = self._problem, self._job.budget
        is_late = budget.remaining() < 0 or budget.cut_short == "interrupted"
        if problem.is_sampled and not is_late:
            self._open(
                restore(self.state.models, problem, problem.whole), Screen(self._job.features)
            )
            self._each(Search.refit)
            self._until_stopped([lambda search: search.sweep(2)] * (self._job.max_iter != 0))
            self._each(lambda search: check_directions(search, self._fixed))
        else:
            self._open(restore(self.state.models, problem, problem.searched), self._screen)
        if not is_late:
            self._each(discount)
            self._each(unshrink_gaps)
        return [search.kept for search in self._searches]

    def _begin(self) -> None:
        problem = self._problem
        self._open(problem.null_models(problem.searched), self._screen)
        if self._fixed:
            self._each(lambda search: add_fixed(search, self._fixed))
        moves: list[Move] = [
            lambda search: offer(search, self._offered, len(self._offered)),
            Search.open,
            Search.sweep,
            add_waves,
            add_pairs,
            add_ridge,
            Search.sweep,
        ]
        if self._job.max_iter != 0 and problem.null_deviance > 0:
            self._until_stopped(moves)
        self._each(lambda search: check_directions(search, self._fixed))

    def _open(self, models: Sequence[Model], screen: Screen) -> None:
        self._searches = [Search(model, screen) for model in models]

    def _each(self, move: Move) -> None:
        """Make a move in each output's search, with the other outputs held still."""
        for output, search in enumerate(self._searches):
            self._problem.renew_loss(search.model, [each.kept for each in self._searches], output)
            move(search)

    def _until_stopped(self, moves: Sequence[Move]) -> None:
        """However soon time runs out or the user interrupts, what was found until then stays."""
        budget = self._job.budget
        try:
            for move in moves:
                self._each(move)
        except OutOfTime:
            budget.cut_short = "max_time"
            for search in self._searches:
                search.refit(2)
        except KeyboardInterrupt:
            budget.interrupt()

    def _publish(self, rates: list[Record], is_whole: bool = True) -> Record:
        models = [search.kept for search in self._searches]
        self.state = self.state._replace(models=tuple(map(store, models)), is_whole=is_whole)
        n_lines = sum(len(model.effects) for model in models)
        return {
            "best_fitness": self._problem.unexplained(models),
            "size": n_lines,
            **mean_rates(rates),
        }
