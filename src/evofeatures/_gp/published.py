"""Runs a published method: one evolution, and its best individual as the model."""

from collections.abc import Iterator

import numpy as np

from evofeatures._gp.evolution import Evolution, Snapshot, make_dataset
from evofeatures._gp.job import Job, Outcome
from evofeatures._gp.plan import Shape, make_plan
from evofeatures._gp.recipes import (
    PAPER_GENERATIONS,
    PAPER_OPERATORS,
    PAPER_TREES,
    GPSettings,
    Recipe,
    paper_population,
)
from evofeatures._model.assemble import Scored, assemble, pareto_front
from evofeatures._model.head import fit_head
from evofeatures._model.sample import Draft, Sample
from evofeatures._model.scaling import UNGUARDED_REACH, standard_inputs
from evofeatures._search.loop import Record, advance
from evofeatures._search.progress import Progress
from evofeatures._trees.expression import Expression, size

SCORE_KIND = "leave-one-out R2 on the training rows (optimistic)"


def run_published(
    job: Job, recipe: Recipe, settings: GPSettings, warm: tuple[Snapshot, list[Record]] | None
) -> Outcome:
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
        return None if history and history[-1]["best_fitness"] == 0 else evolution.step()

    with Progress("Evolving", max_iter + 1 - len(history), job.verbose) as progress:
        stop_reason = advance(
            step, history, max_iter, job.budget, progress, lambda: (evolution.snapshot(), history)
        )
    best = evolution.expressions(evolution.best())
    refits = _shorter_and_shorter(best, sample, settings, reach)
    candidates = [next(refits)]
    while job.budget.remaining() > 0 and (shorter := next(refits, None)):
        candidates.append(shorter)
    front = pareto_front(candidates, candidates[0])
    snapshot = evolution.snapshot()
    # An interruption can fall between a generation and its record.
    warm_state = (snapshot, history) if snapshot.generation == len(history) - 1 else None
    return Outcome(front, front.index(candidates[0]), SCORE_KIND, history, stop_reason, warm_state)


def _shorter_and_shorter(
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
        worth = np.abs(head.slopes) * head.spreads / np.sqrt(list(map(size, expressions)))
        weakest = int(worth.argmin())
        expressions = expressions[:weakest] + expressions[weakest + 1 :]
        values = np.delete(values, weakest, axis=0)
