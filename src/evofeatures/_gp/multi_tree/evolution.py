"""One run of multi-tree GP: a generation at a time, on threads, with no Python per individual."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evofeatures._core.seeds import derive, generator
from evofeatures._core.stored import stored
from evofeatures._core.threads import Threads
from evofeatures._gp.multi_tree import breeding
from evofeatures._gp.multi_tree.breeding import (
    ANGLE_DRIVEN,
    ELITE,
    LEXICASE,
    BreedingRules,
    Matings,
    RidgeData,
)
from evofeatures._gp.multi_tree.lexicase import lexicase_scratch
from evofeatures._gp.multi_tree.plan import Plan
from evofeatures._gp.multi_tree.population import (
    Population,
    add_leaf_weights,
    copy_individual,
    empty_population,
    mark_repeats,
    model_size,
)
from evofeatures._measures.ridge import ridge_problem
from evofeatures._model.sample import Sample
from evofeatures._model.scaling import scaled_columns
from evofeatures._search.loop import Budget, Record
from evofeatures._trees.expression import Expression, from_nodes, to_nodes
from evofeatures._trees.generate import Grammar

_SEEN_CAPACITY = 1 << 17
_MAX_BREEDING_ROUNDS = 5  # A tiny search space runs out of new genotypes.
_CELLS_PER_CALL = 5_000_000  # Tree outputs; about 10 ms, so that Ctrl-C is prompt.


def make_dataset(sample: Sample, penalties: tuple[float, ...]) -> RidgeData:
    columns = scaled_columns(sample.inputs, sample.features, np.float32)
    return RidgeData(columns, ridge_problem(sample.target, sample.weights, penalties))


@stored("population")
@dataclass(frozen=True)
class Snapshot:
    """All that a run needs to go on exactly as if it had not stopped."""

    nodes: np.ndarray  # All the trees, end to end.
    sizes: np.ndarray  # (individual, tree)
    seen: np.ndarray  # Hashes of the genotypes that have been bred: see `mark_repeats`.
    generation: int
    best: int


class _Generation(NamedTuple):
    number: int
    population: Population
    seen: np.ndarray


class Evolution:
    """`step` scores the starting population, and after that breeds a generation per call."""

    def __init__(
        self, plan: Plan, dataset: RidgeData, seed: int, threads: Threads, budget: Budget
    ) -> None:
        self._budget = budget
        self._plan, self._dataset, self._seed, self._threads = plan, dataset, seed, threads
        shape, n_rows = (plan.population_size, plan.n_trees, plan.max_nodes), dataset.problem.n_rows
        self._buffers = [empty_population(*shape, n_rows) for _ in range(2)]
        by_angle = plan.grid_size == ANGLE_DRIVEN and plan.macro_rate > 0
        self._workspaces = [
            breeding.new_workspace(plan.n_trees, plan.max_nodes, n_rows, by_angle)
            for _ in range(threads.count)
        ]
        by_lexicase = plan.pressure.tournament_size == LEXICASE
        self._lexicase = [
            lexicase_scratch(plan.population_size, n_rows) if by_lexicase else None
            for _ in range(threads.count)
        ]
        self._now = _Generation(-1, self._buffers[1], np.zeros(_SEEN_CAPACITY, np.uint64))

    @property
    def population(self) -> Population:
        return self._now.population

    def best(self) -> int:
        """The fittest individual so far. Elitism keeps it in the population."""
        return int(self.population.fitness.argmin())

    def expressions(self, individual: int) -> list[Expression]:
        return [from_nodes(tree) for tree in self.population.trees[individual]]

    def step(self) -> Record:
        number = self._now.number + 1
        children = self._buffers[number % 2]
        seen = self._now.seen.copy()  # An interrupted generation must leave no trace.
        if number == 0:
            self._start(children, seen)
            macro = micro = math.nan
        else:
            macro, micro = self._breed(number, children, seen)
        record = _record(children, macro, micro)
        self._now = _Generation(number, children, seen)
        return record

    def salvage_start(self) -> Record | None:
        """After an interrupted first `step`, make do with the individuals that it had scored."""
        population = self._buffers[0]
        if not np.isfinite(population.fitness).any():
            return None
        self._now = _Generation(0, population, self._now.seen)
        return _record(population, math.nan, math.nan)

    def snapshot(self) -> Snapshot:
        trees = self.population.trees
        sizes = trees["size"][:, :, 0].copy()
        return Snapshot(trees[_in_use(sizes)], sizes, self._now.seen, self._now.number, self.best())

    def resume(self, snapshot: Snapshot) -> None:
        population = self._buffers[snapshot.generation % 2]
        population.trees[_in_use(snapshot.sizes)] = snapshot.nodes
        self._score(population, first=snapshot.best)
        self._now = _Generation(snapshot.generation, population, snapshot.seen)

    def _start(self, population: Population, seen: np.ndarray) -> None:
        plan, stream, seed = self._plan, self._workspaces[0].stream, derive(self._seed, 0)
        breeding.fill_at_random(population.trees, self._grammar(plan.leaf_prior), seed, stream)
        own = to_nodes(plan.initial_features)
        population.trees[::2, : len(own), : own.shape[1]] = own
        slots = np.arange(plan.population_size)
        breeding.trim_and_hash(slots, population, plan.max_size, seed, stream)
        mark_repeats(population.hashes, slots, seen, np.zeros(len(slots), bool))
        self._score(population)

    def _breed(self, number: int, children: Population, seen: np.ndarray) -> tuple[float, float]:
        """Fill `children`, breeding again in place of any genotype that has been seen before.

        Returns the success rates of macro and of micro variation: the shares of their children that
        are fitter than all their parents.
        """
        parents, size = self.population, self._plan.population_size
        rules, random = functools.cache(self._rules), generator(self._seed, number)
        by_macro, parent_fitness = np.zeros(size, bool), np.zeros(size)
        vacant = np.arange(1, size)
        for _ in range(_MAX_BREEDING_ROUNDS):
            matings = self._draw_matings(vacant, random)
            self._mate(matings, children, rules)
            by_macro[matings.slots] = matings.n_macro_children[:, None] > 0
            parent_fitness[matings.slots] = parents.fitness[matings.parents].min(
                axis=1, keepdims=True
            )
            is_repeat = np.zeros(len(vacant), bool)
            mark_repeats(children.hashes, vacant, seen, is_repeat)
            vacant = vacant[is_repeat]
            if not len(vacant):
                break
        elite = self.best()
        copy_individual(parents, elite, children, ELITE)
        children.errors[ELITE] = parents.errors[elite]
        children.fitness[ELITE] = parents.fitness[elite]
        improved, by_macro = (children.fitness < parent_fitness)[1:], by_macro[1:]
        return _rate(improved[by_macro]), _rate(improved[~by_macro])

    def _draw_matings(self, vacant: np.ndarray, random: np.random.Generator) -> Matings:
        """Draw matings until their children fill the `vacant` slots."""
        per_macro = 2 if self._plan.sequential else 1
        n_macro_children = per_macro * (random.random(len(vacant)) < self._plan.macro_rate)
        ends = np.cumsum(2 - (n_macro_children == 1))
        count = int(ends.searchsorted(len(vacant))) + 1
        first_and_last = np.column_stack([np.append(0, ends[: count - 1]), ends[:count] - 1])
        slots = np.append(vacant, ELITE)[first_and_last]
        parents = np.zeros((count, 4), np.int64)
        return Matings(slots, n_macro_children[:count], parents, int(random.integers(2**63)))

    def _mate(
        self, matings: Matings, children: Population, rules: Callable[[], BreedingRules]
    ) -> None:
        """Select the parents of all the matings, and then breed them, each on all threads."""
        parents, size = self.population, self._plan.pressure.tournament_size

        def select(member: int, tickets: np.ndarray, stop: int) -> None:
            if member == 0:
                rules()  # Serial work, which the other threads need not wait for.
            stream, scratch = self._workspaces[member].stream, self._lexicase[member]
            breeding.select_parents(matings, tickets, stop, parents, size, stream, scratch)

        def breed(member: int, tickets: np.ndarray, stop: int) -> None:
            self._budget.check()
            w = self._workspaces[member]
            breeding.breed(matings, tickets, stop, parents, children, self._dataset, ready, w)

        self._threads.share_by_ticket(select, len(matings.slots), self._matings_per_call())
        ready = rules()
        self._threads.share_by_ticket(breed, len(matings.slots), self._matings_per_call())

    def _score(self, population: Population, first: int = 0) -> None:
        """Score everyone. Past the deadline, those not yet scored keep an infinite fitness."""
        slots = np.roll(np.arange(self._plan.population_size), -first)

        def work(member: int, start: int, stop: int) -> None:
            if start > 0 and self._budget.remaining() < 0:
                return
            w = self._workspaces[member]
            breeding.score(
                slots[start:stop],
                population,
                self._dataset,
                self._plan.pressure,
                w.stack,
                w.semantics,
                w.ridge,
                False,
            )

        self._threads.share(work, len(slots), self._matings_per_call(), taper=True)

    def _matings_per_call(self) -> int:
        cells_per_mating = 2 * self._plan.n_trees * self._dataset.problem.n_rows
        return max(_CELLS_PER_CALL // cells_per_mating, 1)

    def _rules(self) -> BreedingRules:
        """This generation's rules. With `learn_leaves`, new leaves follow the fitter half's."""
        plan, weights = self._plan, self._plan.leaf_prior.copy()
        if plan.learn_leaves:
            ranking = self.population.fitness.argsort(kind="stable")
            add_leaf_weights(self.population, ranking[: len(ranking) // 2], weights)
        grammar = self._grammar(weights)
        return BreedingRules(plan.variation, grammar, plan.grid_size, plan.max_size, plan.pressure)

    def _grammar(self, leaf_weights: np.ndarray) -> Grammar:
        plan = self._plan
        return Grammar(plan.operators, leaf_weights.cumsum(), plan.initial_depth, plan.max_depth)


def _record(population: Population, macro_success: float, micro_success: float) -> Record:
    best = int(population.fitness.argmin())
    return {
        "best_fitness": float(population.fitness[best]),
        "size": model_size(population.trees[best]),
        "macro_success": macro_success,
        "micro_success": micro_success,
    }


def _in_use(sizes: np.ndarray) -> tuple[np.ndarray, ...]:
    """The index of every node that belongs to a tree."""
    return np.nonzero(np.arange(sizes.max()) < sizes[:, :, None])


def _rate(flags: np.ndarray) -> float:
    return np.count_nonzero(flags) / len(flags) if len(flags) else math.nan
