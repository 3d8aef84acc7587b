"""The kernels that select parents, vary them and score the children.

Threads take matings from a shared counter, `tickets`. A mating has its own random stream in each
phase, so it does not matter which thread runs it.
"""

from typing import NamedTuple

import numpy as np

from evofeatures._core.draws import below, new_stream, restart
from evofeatures._core.jit import kernel, shared_kernel
from evofeatures._core.lanes import LANES32, load, padded_rows, store
from evofeatures._core.memory import take_ticket
from evofeatures._gp.multi_tree.gsmx import (
    Candidates,
    measure_angles,
    new_candidates,
    pick_by_angle,
    pick_by_map_elites,
)
from evofeatures._gp.multi_tree.lexicase import LexicaseScratch, lexicase
from evofeatures._gp.multi_tree.population import (
    Population,
    copy_individual,
    individual_hash,
    model_size,
    prefetch_trees,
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
_N_PHASES = 4  # Selection, macro-crossover, micro variation and trimming.


class Matings(NamedTuple):
    """A row for each mating."""

    slots: np.ndarray  # Where its two children go. Parallel macro-crossover has only the first.
    n_macro_children: np.ndarray  # 0; 1 in parallel mode; 2 in sequential mode.
    parents: np.ndarray  # Four, of which only sequential macro-crossover uses the last two.
    seed: int


class SizePressure(NamedTuple):
    """Parsimony pressure: fitness is (error + floor) * exp(price * size).

    The defaults are no pressure, as in the published methods.
    """

    price: float = 0.0
    floor: float = 0.0
    tournament_size: int = LEXICASE  # Lexicase reads the errors alone, and so ignores size.


class RidgeData(NamedTuple):
    columns: np.ndarray  # float32, from `scaled_columns`.
    problem: RidgeProblem


class BreedingRules(NamedTuple):
    variation: Variation
    grammar: Grammar
    grid_size: int
    max_size: int
    pressure: SizePressure


class Workspace(NamedTuple):
    """One thread's scratch memory. Numba does not compile the code for a field that is None."""

    stream: np.ndarray
    stack: Stack
    parent_outputs: np.ndarray  # Of both parents' trees, in a macro-crossover.
    semantics: np.ndarray
    spare: np.ndarray
    candidates: Candidates
    hashes: np.ndarray | None  # For the angle-driven macro-crossover.
    ridge: RidgeScratch


def new_workspace(n_trees: int, max_nodes: int, n_rows: int, by_angle: bool) -> Workspace:
    return Workspace(
        stream=new_stream(),
        stack=new_stack(np.float32),
        parent_outputs=padded_rows(2 * n_trees, n_rows),
        semantics=padded_rows(whole_tiles(2 * n_trees), n_rows),
        spare=np.zeros((2, max_nodes), NODE),
        candidates=new_candidates(n_trees),
        hashes=np.zeros(2 * n_trees, np.uint64) if by_angle else None,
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
    tickets: np.ndarray,
    stop: int,
    parents: Population,
    tournament_size: int,
    stream: np.ndarray,
    scratch: LexicaseScratch | None,
) -> None:
    """Fill `matings.parents` by lexicase selection or, if `scratch` is None, by tournaments."""
    while True:
        mating = take_ticket(tickets)
        if mating >= stop:
            return
        restart(stream, matings.seed, _N_PHASES * mating)
        chosen = matings.parents[mating]
        for k in range(4 if matings.n_macro_children[mating] == 2 else 2):
            if scratch is not None:
                chosen[k] = lexicase(parents.errors, parents.fitness, stream, scratch)
            for entrant in range(tournament_size):
                rival = below(stream, len(parents.fitness))
                if entrant == 0 or parents.fitness[rival] < parents.fitness[chosen[k]]:
                    chosen[k] = rival
        if matings.n_macro_children[mating] < 2:
            chosen[2] = chosen[3] = chosen[0]


@kernel
def breed(
    matings: Matings,
    tickets: np.ndarray,
    stop: int,
    parents: Population,
    children: Population,
    data: RidgeData,
    rules: BreedingRules,
    w: Workspace,
) -> None:
    """Make and score the children of the matings below `stop`.

    One kernel does both, so that a child is scored while it is in the processor's cache.
    """
    while True:
        mating = take_ticket(tickets)
        if mating >= stop:
            return
        pair, chosen = matings.slots[mating], matings.parents[mating]
        n_macro_children = matings.n_macro_children[mating]
        for k in range(2):
            prefetch_trees(parents.trees[chosen[k]])
            prefetch_trees(children.trees[pair[k]])
        restart(w.stream, matings.seed, _N_PHASES * mating + 1)
        for k in range(n_macro_children):
            mates = chosen[2 * k], chosen[2 * k + 1]
            _run_parent_trees(parents, mates, data, w.stack, w.parent_outputs, w.candidates)
            measure_angles(w.parent_outputs, data.problem, w.semantics, w.candidates)
            _pick_trees(
                w.candidates, w.semantics, data.problem.n_rows, rules.grid_size, w.stream, w.hashes
            )
            _inherit_picks(parents, mates, w.candidates, children, pair[k])
        if n_macro_children == 0:
            for k in range(2):
                copy_individual(parents, chosen[k], children, pair[k])
        if n_macro_children != 1:
            restart(w.stream, matings.seed, _N_PHASES * mating + 2)
            micro_vary(children, pair, rules.variation, rules.grammar, w.stream, w.spare)
        new_slots = pair[: 1 if n_macro_children == 1 or pair[1] == ELITE else 2]
        # A parallel macro-crossover changes no tree, so their outputs are known.
        has_outputs = (
            n_macro_children == 1 and model_size(children.trees[pair[0]]) <= rules.max_size
        )
        for j in range(children.trees.shape[1] * has_outputs):
            for i in range(0, data.problem.width, LANES32):
                store(w.semantics, (j, i), load(w.parent_outputs, (w.candidates.order[j], i)))
        trim_and_hash(new_slots, children, rules.max_size, matings.seed, w.stream)
        score(new_slots, children, data, rules.pressure, w.stack, w.semantics, w.ridge, has_outputs)


@kernel
def _run_parent_trees(
    parents: Population,
    mates: tuple[int, int],
    data: RidgeData,
    stack: Stack,
    parent_outputs: np.ndarray,
    candidates: Candidates,
) -> None:
    """Write the outputs and the importances of both parents' trees."""
    n_trees = parents.trees.shape[1]
    for k in range(2):
        outputs = parent_outputs[k * n_trees :]
        run_trees(parents.trees[mates[k]], data.columns, data.problem.width, stack, outputs)
        for j in range(n_trees):
            candidates.importance[k * n_trees + j] = parents.importance[mates[k], j]


@kernel
def _pick_trees(
    candidates: Candidates,
    semantics: np.ndarray,
    n_rows: int,
    grid_size: int,
    stream: np.ndarray,
    hashes: np.ndarray | None,
) -> None:
    if hashes is None:
        pick_by_map_elites(candidates, grid_size)
    else:
        pick_by_angle(candidates, semantics, n_rows, stream, hashes)


@kernel
def _inherit_picks(
    parents: Population,
    mates: tuple[int, int],
    candidates: Candidates,
    children: Population,
    slot: int,
) -> None:
    """Copy the trees that the macro-crossover picked into the child at `slot`."""
    n_trees = parents.trees.shape[1]
    for j in range(n_trees):
        picked = candidates.order[j]
        is_second = picked >= n_trees
        source = parents.trees[mates[1] if is_second else mates[0], picked - is_second * n_trees]
        copy_tree(source, children.trees[slot, j])
        children.importance[slot, j] = candidates.importance[picked]


@shared_kernel
def micro_vary(
    children: Population,
    pair: np.ndarray,
    variation: Variation,
    grammar: Grammar,
    stream: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Apply subtree crossover and then mutation to a pair of children, in place."""
    cross(children, pair, variation, grammar.max_height, stream, spare)
    for slot in pair:
        mutate(children.trees[slot], variation.mutation_rate, grammar, stream, spare)


@shared_kernel
def trim_and_hash(
    slots: np.ndarray, population: Population, max_size: int, seed: int, stream: np.ndarray
) -> None:
    """Bring new individuals within the size limit, and hash them."""
    for slot in slots:
        restart(stream, seed, _N_PHASES * slot + 3)
        trim(population.trees[slot], max_size, stream)
        population.hashes[slot] = individual_hash(population.trees[slot])


@shared_kernel
def score(
    slots: np.ndarray,
    population: Population,
    data: RidgeData,
    pressure: SizePressure,
    stack: Stack,
    semantics: np.ndarray,
    scratch: RidgeScratch,
    has_outputs: bool,
) -> None:
    """Write the fitness, row errors and tree importances of the individuals at `slots`.

    With `has_outputs`, `semantics` already holds the outputs of one individual's trees.
    """
    columns, problem = data.columns, data.problem
    for slot in slots:
        if not has_outputs:
            run_trees(population.trees[slot], columns, problem.width, stack, semantics)
        importance = population.importance[slot]
        errors = population.errors[slot]
        error = fit_ridge(semantics, problem, scratch, errors, importance)
        size_penalty = np.exp(pressure.price * model_size(population.trees[slot]))
        population.fitness[slot] = (error + pressure.floor) * size_penalty
        for j in range(len(importance)):
            importance[j] = abs(importance[j])
