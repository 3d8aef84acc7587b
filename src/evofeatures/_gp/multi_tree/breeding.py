"""The phases that turn parents into scored children. Each kernel runs a range of matings.

A mating has its own random stream in each phase, so it does not matter which thread runs it.
"""

from typing import NamedTuple

import numpy as np

from evofeatures._core.draws import below, new_stream, restart
from evofeatures._core.jit import kernel
from evofeatures._core.lanes import padded_rows
from evofeatures._gp.multi_tree.gsmx import (
    Candidates,
    measure_angles,
    new_candidates,
    pick_by_angle,
    pick_by_map_elites,
)
from evofeatures._gp.multi_tree.lexicase import LexicaseScratch, lexicase, lexicase_scratch
from evofeatures._gp.multi_tree.population import (
    Population,
    copy_individual,
    individual_hash,
    model_size,
)
from evofeatures._gp.multi_tree.variation import Variation, cross, mutate, trim
from evofeatures._measures.gram import whole_tiles
from evofeatures._measures.ridge import RidgeProblem, RidgeScratch, fit_ridge, ridge_scratch
from evofeatures._trees.generate import Grammar, grow_tree
from evofeatures._trees.interpret import Stack, new_stack, run_trees
from evofeatures._trees.nodes import NODE, copy_tree

ELITE = 0  # The elite's slot. Until the elite is copied there, it takes any unwanted second child.
ANGLE_DRIVEN = 0  # As a grid size.
LEXICASE = 0  # As a tournament size.
_N_PHASES = 4


class Matings(NamedTuple):
    """A row for each mating."""

    slots: np.ndarray  # Where its two children go. Parallel macro-crossover has only the first.
    n_macro_children: np.ndarray  # 0; 1 in parallel mode; 2 in sequential mode.
    parents: np.ndarray  # Four, of which only sequential macro-crossover uses the last two.
    seed: int


class SizePressure(NamedTuple):
    """Fitness is (error + floor) * exp(price * size).

    The defaults are no pressure, as in the published methods.
    """

    price: float = 0.0
    floor: float = 0.0
    tournament_size: int = LEXICASE  # Lexicase reads the errors alone, and so ignores size.


class Workspace(NamedTuple):
    """One thread's scratch memory."""

    stream: np.ndarray
    stack: Stack
    semantics: np.ndarray
    spare: np.ndarray
    lexicase: LexicaseScratch
    candidates: Candidates
    ridge: RidgeScratch


def new_workspace(shape: tuple[int, ...], n_rows: int) -> Workspace:
    n_individuals, n_trees, max_nodes = shape
    return Workspace(
        stream=new_stream(),
        stack=new_stack(np.float32),
        semantics=padded_rows(whole_tiles(2 * n_trees), n_rows),
        spare=np.zeros((2, max_nodes), NODE),
        lexicase=lexicase_scratch(n_individuals, n_rows),
        candidates=new_candidates(n_trees),
        ridge=ridge_scratch(n_trees, n_rows),
    )


@kernel
def fill_at_random(trees: np.ndarray, grammar: Grammar, seed: int, stream: np.ndarray) -> None:
    for individual in range(len(trees)):
        restart(stream, seed, individual)
        for j in range(trees.shape[1]):
            grow_tree(grammar, stream, trees[individual, j])


@kernel
def select_parents(
    matings: Matings,
    start: int,
    stop: int,
    parents: Population,
    tournament_size: int,
    stream: np.ndarray,
    scratch: LexicaseScratch,
) -> None:
    for mating in range(start, stop):
        restart(stream, matings.seed, _N_PHASES * mating)
        chosen = matings.parents[mating]
        for k in range(4 if matings.n_macro_children[mating] == 2 else 2):
            if tournament_size == LEXICASE:
                chosen[k] = lexicase(parents.errors, parents.fitness, stream, scratch)
            for entrant in range(tournament_size):
                rival = below(stream, len(parents.fitness))
                if entrant == 0 or parents.fitness[rival] < parents.fitness[chosen[k]]:
                    chosen[k] = rival
        if matings.n_macro_children[mating] < 2:
            chosen[2] = chosen[3] = chosen[0]


@kernel
def macro_vary(
    matings: Matings,
    start: int,
    stop: int,
    parents: Population,
    children: Population,
    columns: np.ndarray,
    problem: RidgeProblem,
    grid_size: int,
    stream: np.ndarray,
    stack: Stack,
    semantics: np.ndarray,
    candidates: Candidates,
) -> None:
    n_trees = parents.trees.shape[1]
    for mating in range(start, stop):
        restart(stream, matings.seed, _N_PHASES * mating + 1)
        for child in range(matings.n_macro_children[mating]):
            pair, slot = matings.parents[mating][2 * child :], matings.slots[mating, child]
            for k in range(2):
                outputs = semantics[k * n_trees :]
                run_trees(parents.trees[pair[k]], columns, problem.width, stack, outputs)
                for j in range(n_trees):
                    candidates.importance[k * n_trees + j] = parents.importance[pair[k], j]
            measure_angles(semantics, problem, candidates)
            if grid_size == ANGLE_DRIVEN:
                pick_by_angle(candidates, semantics, problem.n_rows, stream)
            else:
                pick_by_map_elites(candidates, grid_size)
            for j in range(n_trees):
                picked = candidates.order[j]
                source = parents.trees[pair[picked // n_trees], picked % n_trees]
                copy_tree(source, children.trees[slot, j])
                children.importance[slot, j] = candidates.importance[picked]


@kernel
def micro_vary(
    matings: Matings,
    start: int,
    stop: int,
    parents: Population,
    children: Population,
    variation: Variation,
    grammar: Grammar,
    stream: np.ndarray,
    spare: np.ndarray,
) -> None:
    for mating in range(start, stop):
        if matings.n_macro_children[mating] == 1:
            continue
        restart(stream, matings.seed, _N_PHASES * mating + 2)
        pair = matings.slots[mating]
        if matings.n_macro_children[mating] == 0:
            for k in range(2):
                copy_individual(parents, matings.parents[mating, k], children, pair[k])
        cross(children, pair, variation, grammar.max_height, stream, spare)
        for slot in pair:
            mutate(children.trees[slot], variation.mutation_rate, grammar, stream, spare)


@kernel
def seal(
    slots: np.ndarray, population: Population, max_size: int, seed: int, stream: np.ndarray
) -> None:
    """Bring new individuals within the size limit, and hash them."""
    for slot in slots:
        restart(stream, seed, _N_PHASES * slot + 3)
        trim(population.trees[slot], max_size, stream)
        population.hashes[slot] = individual_hash(population.trees[slot])


@kernel
def score(
    slots: np.ndarray,
    population: Population,
    columns: np.ndarray,
    problem: RidgeProblem,
    pressure: SizePressure,
    stack: Stack,
    semantics: np.ndarray,
    scratch: RidgeScratch,
) -> None:
    for slot in slots:
        run_trees(population.trees[slot], columns, problem.width, stack, semantics)
        importance = population.importance[slot]
        errors = population.errors[slot]
        error = fit_ridge(semantics, problem, scratch, errors, importance)
        surcharge = np.exp(pressure.price * model_size(population.trees[slot]))
        population.fitness[slot] = (error + pressure.floor) * surcharge
        for j in range(len(importance)):
            importance[j] = abs(importance[j])
