"""Runs a single-tree search for an estimator's job."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evofeatures._gp.inputs import single_tree_inputs
from evofeatures._gp.single_tree.engine import Generation, TreeSearch
from evofeatures._gp.single_tree.fitness import Fitness
from evofeatures._gp.single_tree.rows import ClassRows, class_rows
from evofeatures._gp.single_tree.settings import (
    ARITHMETIC,
    GENERATIONS,
    POPULATION,
    TreeSettings,
    tree_plan,
)
from evofeatures._model.sample import Sample
from evofeatures._search.job import FormulaJob
from evofeatures._search.loop import Record, StopReason, advance
from evofeatures._search.progress import Progress
from evofeatures._trees.expression import Expression, from_nodes

WarmState = tuple[tuple[Generation, ...], list[Record]]
_FINISHING_ROWS = 20_000
_FRONT_STEP = 0.8  # Each size limit on the front is this share of the last size.


class SingleTreeMethod(NamedTuple):
    """A single-tree method: its fitnesses, one for each run, and its defaults."""

    settings: TreeSettings
    fitnesses: Callable[[ClassRows], Sequence[Fitness]]
    max_nodes: int | None = None
    population_size: int = POPULATION
    operators: tuple[str, ...] = ARITHMETIC


class Evolved(NamedTuple):
    """The outcome of a search: each run's last generation, and rows for the final fit."""

    sample: Sample  # To finish the model on: of a long table, sampled rows and the extreme ones.
    codes: np.ndarray  # The classes of its rows.
    generations: tuple[Generation, ...]
    history: list[Record]
    stop_reason: StopReason

    @property
    def warm_state(self) -> WarmState | None:
        """The state to resume from; None if Ctrl-C fell between a generation and its record."""
        is_resumable = max(g.number for g in self.generations) == len(self.history) - 1
        return (self.generations, self.history) if is_resumable else None

    def by_falling_size(self) -> Iterator[tuple[list[Expression], list[float]]]:
        """Each run's best tree and its loss, and then the best under falling size limits."""
        limit = float("inf")
        while True:
            within = [[e for e in g.front if len(e[1]) <= limit] for g in self.generations]
            if not all(within):
                return
            losses, trees = zip(*(entries[0] for entries in within), strict=True)
            yield list(map(from_nodes, trees)), list(losses)
            limit = _FRONT_STEP * max(map(len, trees))


def evolve(job: FormulaJob, recipe: SingleTreeMethod, warm: WarmState | None) -> Evolved:
    """Run the search. The terminals are the columns as z-scores; a 0/1 column stays as it is."""
    n_columns, part = job.features.shape[1], job.part(_FINISHING_ROWS)
    sampled = job
    if part:
        rows, weights = part
        sampled = dataclasses.replace(
            job, features=job.features[rows], target=job.target[rows], weights=weights
        )
    sample, own = sampled.prepare(single_tree_inputs(sampled.features, sampled.weights))
    plan = tree_plan(
        recipe.settings,
        n_columns,
        job.population_size or recipe.population_size,
        job.operators or recipe.operators,
        recipe.max_nodes,
        own,
    )
    fitnesses = recipe.fitnesses(class_rows(sample.inputs, job.features, job.target, job.weights))
    state, history = (warm[0], list(warm[1])) if warm else ((), [])
    search = TreeSearch(fitnesses, plan, job.seed, job.threads, job.budget, state)
    max_iter = job.max_iter or GENERATIONS

    def warm_state() -> WarmState:
        return search.state, history

    def trees() -> Iterator[list[str]]:
        """Those of one rank, from each run."""
        for rank in range(min(len(run.losses) for run in search.state)):
            yield [sample.text(run.tree(rank), job.encoding) for run in search.state]

    with Progress("Evolving", max_iter + 1 - len(history), job.verbose) as progress:
        stop_reason = advance(
            search.step, history, max_iter, job.budget, progress, warm_state, trees
        )
    return Evolved(sample, sampled.target, search.state, history, stop_reason)
