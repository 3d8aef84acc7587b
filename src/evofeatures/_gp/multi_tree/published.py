"""Runs a published method: one evolution, and its best individual as the model."""

import dataclasses
import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from evofeatures._core.seeds import derive
from evofeatures._gp.multi_tree.evolution import Evolution, Snapshot, make_dataset
from evofeatures._gp.multi_tree.plan import Shape, make_plan
from evofeatures._gp.multi_tree.recipes import (
    PAPER_GENERATIONS,
    PAPER_OPERATORS,
    PAPER_TREES,
    GPSettings,
    MultiTreeMethod,
    paper_population,
)
from evofeatures._model.assemble import Scored, assemble, features_only, pareto_front
from evofeatures._model.formula import Formula
from evofeatures._model.head import fit_head
from evofeatures._model.sample import Draft, Sample
from evofeatures._model.scaling import UNGUARDED_REACH, standard_inputs
from evofeatures._search.job import FormulaJob, FormulaResult
from evofeatures._search.loop import Record, advance
from evofeatures._search.progress import Progress
from evofeatures._trees.expression import Expression, size

SCORE_KIND = "leave-one-out R2 on the training rows (optimistic)"
_MANY_ROWS, _MOST_GIGABYTES = 100_000, 8
_SECONDS_PER_ROW = 2e-6  # A generous figure for one float64 refit.
_HURRIED_ROWS = 20_000  # A fit that was cut short refits on no more.


def run_published(
    job: FormulaJob,
    recipe: MultiTreeMethod,
    settings: GPSettings,
    warm: tuple[Snapshot, list[Record]] | None,
) -> FormulaResult:
    """Evolve, from the state `warm` if there is one, and refit the best individual in float64."""
    reach = 0.0 if settings.range_guards else UNGUARDED_REACH
    sample, own_features = job.prepare(standard_inputs(job.features, job.weights, reach))
    n_columns = job.features.shape[1]
    shape = Shape(
        job.population_size or paper_population(n_columns),
        job.n_components or max(PAPER_TREES, len(own_features)),
        job.operators or PAPER_OPERATORS,
        job.max_size,
        own_features,
    )
    _check_scale(len(sample), shape.population_size)
    leaf_prior = np.append(np.arange(len(sample.inputs)) < n_columns, 1.0)
    plan = make_plan(settings, recipe.mode == "sequential", shape, leaf_prior)
    evolution = Evolution(
        plan, make_dataset(sample, settings.penalties), job.seed, job.threads, job.budget
    )
    history: list[Record] = []
    if warm:
        evolution.resume(warm[0])
        history += warm[1]
    max_iter = job.max_iter or PAPER_GENERATIONS

    def step() -> Record | None:
        if history:
            return None if history[-1]["best_fitness"] == 0 else evolution.step()
        try:
            return evolution.step()
        except KeyboardInterrupt:  # On a long table, the start alone takes a while.
            if record := evolution.salvage_start():
                job.budget.interrupt()
                return record
            raise

    def state() -> tuple[Snapshot, list[Record]]:
        return evolution.snapshot(), history

    def individuals() -> Iterator[list[str]]:
        for individual in evolution.population.fitness.argsort(kind="stable").tolist():
            yield [sample.text(tree, job.encoding) for tree in evolution.expressions(individual)]

    with Progress("Evolving", max_iter + 1 - len(history), job.verbose) as progress:
        stop_reason = advance(step, history, max_iter, job.budget, progress, state, individuals)
    best = evolution.expressions(evolution.best())
    candidates = job.budget.finish(lambda: _final_fits(job, best, sample, settings, reach))
    stop_reason = job.budget.cut_short or stop_reason
    front = pareto_front(candidates, candidates[0])
    snapshot = evolution.snapshot()
    # An interruption can fall within the start, or between a generation and its record.
    is_resumable = 0 < snapshot.generation == len(history) - 1
    warm_state = (snapshot, history) if is_resumable else None
    return FormulaResult(
        front, front.index(candidates[0]), SCORE_KIND, history, stop_reason, warm_state
    )


def construct_published(
    job: FormulaJob, recipe: MultiTreeMethod, settings: GPSettings, warm: Any
) -> FormulaResult:
    """The same run, whose features are kept without their ridge model.

    For classes, which the paper leaves open, the target is the working response of the log loss
    at the classes' shares: an indicator, up to scale. More than two classes get a run each.
    """
    targets = [job.target]
    if job.loss.name == "log_loss":
        n_classes = int(job.target.max()) + 1
        targets = [1.0 * (job.target == code) for code in range(n_classes == 2, n_classes)]
    if len(targets) == 1:
        result = run_published(dataclasses.replace(job, target=targets[0]), recipe, settings, warm)
        front = tuple(
            replace(row, formula=replace(row.formula, outputs=())) for row in result.front
        )
        return result._replace(front=front)
    return _run_for_each_class(job, targets, recipe, settings, warm)


def _run_for_each_class(
    job: FormulaJob,
    targets: list[np.ndarray],
    recipe: MultiTreeMethod,
    settings: GPSettings,
    warm: Any,
) -> FormulaResult:
    """A run for each class against the rest, sharing the budget. Their features are pooled."""
    states, results = list(warm or [None] * len(targets)), []
    n_trees = job.n_components or PAPER_TREES
    if job.max_size and job.max_size < len(targets):
        raise ValueError(f"max_size must be at least {len(targets)}, a node for each class.")
    for code, budget in enumerate(job.budget.shares(states)):
        own = dataclasses.replace(
            job,
            target=targets[code],
            n_components=max(math.ceil(n_trees / len(targets)), len(job.initial_features)),
            max_size=job.max_size and job.max_size // len(targets),
            seed=derive(job.seed, code),
            budget=budget,
        )
        results.append(run_published(own, recipe, settings, states[code]))
        states[code] = results[-1].warm_state
    rows = [result.front[result.chosen] for result in results]
    score = sum(row.score for row in rows) / len(rows)
    front = (Scored(_most_important([row.formula for row in rows], n_trees), score),)
    history = _mean_history([result.history for result in results])
    reasons = [result.stop_reason for result in results]
    unfinished = next((own for own in reasons if own != "converged"), reasons[0])
    kind = f"mean over the classes of the {SCORE_KIND}"
    return FormulaResult(front, 0, kind, history, job.budget.cut_short or unfinished, states)


def _most_important(formulas: list[Formula], count: int) -> Formula:
    """At most `count` distinct terms of the formulas, as features. Each one's best come first."""
    ranked = sorted(
        ((rank, term, own.inputs) for own in formulas for rank, term in enumerate(own.terms)),
        key=lambda entry: (entry[0], -entry[1].importance),
    )
    terms = features_only([entry[1:] for entry in ranked])
    distinct = {repr(term.program): term for term in terms.terms[::-1]}
    kept = [term for term in terms.terms if distinct[repr(term.program)] is term][:count]
    total = sum(term.importance for term in kept)
    shared = [(replace(term, importance=term.importance / total), terms.inputs) for term in kept]
    return replace(features_only(shared), has_near_guards=True)


def _mean_history(histories: list[list[Record]]) -> list[Record]:
    """The mean record of each generation. A run that ended early repeats its last record."""
    return [
        {
            key: float(np.mean([own[min(number, len(own) - 1)][key] for own in histories]))
            for key in histories[0][0]
        }
        | {"iteration": number}
        for number in range(max(map(len, histories)))
    ]


def _final_fits(
    job: FormulaJob, best: list[Expression], sample: Sample, settings: GPSettings, reach: float
) -> list[Scored]:
    """The model, then as many of its shorter forms as there is time for."""
    budget, fits = job.budget, []
    is_hurried = budget.cut_short or budget.remaining() < _SECONDS_PER_ROW * len(sample)
    if is_hurried and (part := job.part(_HURRIED_ROWS)):
        sample, budget.cut_short = sample.take(part), budget.cut_short or "max_time"
    for scored in _backward_elimination(best, sample, settings, reach):
        fits.append(scored)
        if budget.remaining() < _SECONDS_PER_ROW * len(sample):
            break
    return fits


def _check_scale(n_rows: int, population_size: int) -> None:
    """Refuse a table whose errors, one per individual and row, would not fit in memory."""
    gigabytes = 8e-9 * n_rows * population_size
    advice = "method='auto' searches on samples and fits a million rows in seconds."
    if gigabytes > _MOST_GIGABYTES:
        raise ValueError(
            f"A population of {population_size:,} on {n_rows:,} rows needs {gigabytes:.0f} GB, "
            f"over this method's limit of {_MOST_GIGABYTES}; {advice}"
        )
    if n_rows > _MANY_ROWS:
        warnings.warn(f"This method is slow on {n_rows:,} rows; {advice}", stacklevel=2)


def _backward_elimination(
    expressions: list[Expression], sample: Sample, settings: GPSettings, reach: float
) -> Iterator[Scored]:
    """The whole model, then refits that each drop the feature with least importance per node."""
    values = sample.values(expressions)
    while True:
        head = fit_head(values, sample.target, sample.weights, settings.penalties)
        draft = Draft(tuple(expressions), head.slopes, head.intercept)
        yield Scored(assemble(draft, sample, reach), 1.0 - head.error)
        if len(expressions) == 1:
            return
        importance_per_size = (
            np.abs(head.slopes) * head.spreads / np.sqrt(list(map(size, expressions)))
        )
        weakest = int(importance_per_size.argmin())
        expressions = expressions[:weakest] + expressions[weakest + 1 :]
        values = np.delete(values, weakest, axis=0)
