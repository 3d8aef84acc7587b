"""Runs `method="law"`: searches for a form, and turns to the default fit if none will do."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evofeatures._core.stored import stored
from evofeatures._laws.conclude import Conclusion, conclude, conclude_batches
from evofeatures._laws.experiment import WHAT_IT_TAKES, Experiment
from evofeatures._laws.forms.length import CodeLength
from evofeatures._laws.own_form import conclude_own_form, fit_own_form
from evofeatures._laws.search.across_batches import searched_rows
from evofeatures._laws.search.driver import LawSearch
from evofeatures._laws.search.offspring import FULL
from evofeatures._laws.search.pool import OPENING_ROUNDS, PoolState
from evofeatures._laws.settings import LawSettings
from evofeatures._model.assemble import pareto_front
from evofeatures._model.describe import model_size
from evofeatures._model.formula import Formula
from evofeatures._model.law import LawRecord
from evofeatures._model.predict import predict
from evofeatures._search.job import FormulaJob, FormulaResult
from evofeatures._search.loop import Budget, Record, StopReason, advance
from evofeatures._search.progress import Progress

ITERATIONS, WORK_PER_ITERATION = 20, 800_000  # See `CompiledForm.work`.
_FINALISTS = 12
_RESERVE = 0.2  # The share of `max_time` for the final fits and any approximation.
_APPROXIMATION_SIZE = 50  # Nodes.
_NODE_LENGTH = 3.0  # Nats for each node of the default fit's formula. About a third are constants.
_SCORE_KIND = "R2 on the training rows (optimistic)"
_NO_FORM = "An approximation: no short form fits, so this is the default fit's sum."
_NO_LAW = f"No law: that takes {WHAT_IT_TAKES}."

Fallback = Callable[[FormulaJob], FormulaResult]


@stored("law-state")
class LawState(NamedTuple):
    """All that a warm start needs."""

    forms: PoolState | None  # The natural pool.
    history: list[Record]
    scale_free: PoolState | None = None


def run_law(
    job: FormulaJob, settings: LawSettings, warm: LawState | None, fallback: Fallback
) -> FormulaResult:
    """Fits the user's form, or searches for one.

    `fallback` is the default fit. It runs only if no form is found, or the residuals refute the
    best.
    """
    with np.errstate(all="ignore"):
        if not (experiment := Experiment.of(job, settings)):
            law = LawRecord("none", (_NO_LAW,))
            return _approximation(job, fallback)._replace(warm_state=None, law=law)
        given = experiment.curve and job.budget.finish(lambda: fit_own_form(experiment))
        search = LawSearch(experiment, searched_rows(experiment.tested_rows), FULL)
        state, stop_reason = _search(search, job, warm, is_brief=bool(given))

        def concluded() -> Conclusion | None:
            if given:
                return conclude_own_form(*given, search, experiment)
            if experiment.batch_feature is not None:
                return conclude_batches(search, experiment)
            return conclude(search, experiment, _FINALISTS) if search.pools else None

        conclusion = job.budget.finish(concluded)
    has_no_fallback = given or experiment.batch_feature is not None
    if has_no_fallback and not conclusion:
        raise ValueError(
            "No form was found that has a value in every batch and keeps to the limits."
        )
    if conclusion and (has_no_fallback or not conclusion.is_refuted):
        chosen, candidates, law = conclusion.chosen, conclusion.others, conclusion.law
    else:
        default = _approximation(job, fallback)
        chosen, candidates = default.front[default.chosen], list(default.front)
        law = LawRecord("approximation", (_NO_FORM, *experiment.remarks()))
        if conclusion:
            candidates += [conclusion.chosen, *conclusion.others]
            if _is_better(conclusion, chosen.formula, experiment):
                chosen, law = conclusion.chosen, conclusion.law
    if law.verdict == "exact":
        candidates = [
            row for row in candidates if model_size(row.formula) < model_size(chosen.formula)
        ]
    front, stop_reason = pareto_front(candidates, chosen), job.budget.cut_short or stop_reason
    place = front.index(chosen)
    return FormulaResult(front, place, _SCORE_KIND, state.history, stop_reason, state, law)


def _search(
    search: LawSearch, job: FormulaJob, warm: LawState | None, is_brief: bool
) -> tuple[LawState, StopReason]:
    """Runs the search. Iteration 0 is the opening rounds; each other is a fixed amount of work."""
    history, budget = list(warm.history) if warm else [], job.budget
    max_iter = job.max_iter or (1 if is_brief else ITERATIONS)
    if warm and warm.forms:
        # A migrated state has one pool, whose rows were in another order.
        search.natural.restore(warm.forms, has_same_rows=warm.scale_free is not None)
        if warm.scale_free:
            search.scale_free.restore(warm.scale_free)

    def step() -> Record | None:
        if not history:
            search.open([math.inf] * OPENING_ROUNDS, n_pools=1 if is_brief else 2)
        elif search.has_converged:
            return None
        search.extend(len(history) * WORK_PER_ITERATION)
        return search.record()

    def state() -> LawState:
        return LawState(search.natural.state(), history, search.scale_free.state())

    budget.reserve = _RESERVE * (budget.max_time or 0.0)
    with Progress("Evolving", max_iter + 1 - len(history), job.verbose) as progress:
        stop_reason = advance(step, history, max_iter, budget, progress, state, search.texts)
    budget.reserve = 0.0
    return state(), stop_reason


def _approximation(job: FormulaJob, fallback: Fallback) -> FormulaResult:
    """A short default fit in the time that is left. It writes no checkpoint."""
    seconds = None if job.budget.max_time is None else max(job.budget.remaining(), 0.0)
    budget = Budget(0.0 if job.budget.cut_short == "interrupted" else seconds)
    max_size = job.max_size or _APPROXIMATION_SIZE
    brief = dataclasses.replace(job, max_size=max_size, max_iter=1, budget=budget, verbose=0)
    result = fallback(brief)
    job.budget.cut_short = job.budget.cut_short or budget.cut_short
    return result


def _is_better(conclusion: Conclusion, formula: Formula, experiment: Experiment) -> bool:
    """Whether to report a refuted form in place of the default fit's formula.

    The user asked for an equation, so the form wins unless its residuals are twice as large and its
    description length is greater too. Its outliers count, as the default fit may explain them.
    """
    weights = conclusion.fit.rows.root_weights
    fit = conclusion.fit.weighted(np.where(weights > 0, weights, np.median(weights)))
    rows = fit.rows
    features = experiment.job.features[experiment.table.order[: len(rows)]]
    residuals = (rows.target - predict(formula, features)[:, 0]) * rows.root_weights
    error, code = residuals @ residuals / rows.squares, CodeLength(len(rows), len(rows.columns))
    cost = _NODE_LENGTH * model_size(formula) + code.residual_length(error, len(formula.terms) + 1)
    return (
        fit.error < 2**2 * error
        or conclusion.length + code.residual_length(fit.error, fit.n_free) < cost
    )
