"""The geometric semantic macro-crossover: which m of two parents' 2m trees make the child.

Both variants read the trees' semantics (outputs on the training rows) as directions from the
target, and prefer important trees that point different ways.
"""

from typing import NamedTuple

import numpy as np

from evofeatures._core.draws import mix, spin
from evofeatures._core.jit import inlined, kernel
from evofeatures._core.lanes import LANES32, load, padded_rows, store
from evofeatures._gp.multi_tree.kernel_pca import kernel_pca
from evofeatures._measures.gram import gram, whole_tiles
from evofeatures._measures.ridge import RidgeProblem


class Candidates(NamedTuple):
    """Scratch memory for the parents' 2m trees. The picked ones go to the front of `order`."""

    importance: np.ndarray
    cosines: np.ndarray
    order: np.ndarray
    cells: np.ndarray  # Each tree's cell in the MAP-Elites grid.
    wheel: np.ndarray  # Cumulative importances, for roulette selection.
    coordinates: np.ndarray  # On the first two kernel principal components.
    pca_scratch: np.ndarray


def new_candidates(n_trees: int) -> Candidates:
    count = 2 * n_trees
    return Candidates(
        importance=np.zeros(count),
        cosines=np.zeros((whole_tiles(count), whole_tiles(count))),
        order=np.zeros(count, np.int64),
        cells=np.zeros(count, np.int64),
        wheel=np.zeros(count),
        coordinates=padded_rows(2, count, np.float64),
        pca_scratch=padded_rows(count + 1, count, np.float64),
    )


@kernel
def measure_angles(
    outputs: np.ndarray, problem: RidgeProblem, semantics: np.ndarray, c: Candidates
) -> None:
    """Write `outputs`, centred on the target, to `semantics`, and fill `cosines`."""
    count = len(c.order)
    for j in range(count):
        for i in range(0, problem.width, LANES32):
            weighted = load(outputs, (j, i)) * load(problem.root_weights, i)
            store(semantics, (j, i), weighted - load(problem.target, i))
    gram(semantics, count, problem.width, c.cosines)
    for j in range(count):
        c.wheel[j] = 1.0 / np.sqrt(c.cosines[j, j]) if c.cosines[j, j] > 0.0 else 0.0
    for j in range(count):
        for k in range(count):
            c.cosines[j, k] *= c.wheel[j] * c.wheel[k]


@inlined
def _move(values: np.ndarray, source: int, target: int) -> None:
    """Move one value towards the front, keeping the order of the rest."""
    value = values[source]
    for i in range(source, target, -1):
        values[i] = values[i - 1]
    values[target] = value


@kernel
def _rank_by_importance(c: Candidates) -> None:
    for j in range(len(c.order)):
        c.order[j], place = j, j
        while place > 0 and c.importance[c.order[place - 1]] < c.importance[j]:
            place -= 1
        _move(c.order, j, place)


@kernel
def _assign_cells(members: np.ndarray, grid_size: int, c: Candidates) -> None:
    """Put each of `members` in a square grid over their first two kernel principal components."""
    kernel_pca(c.cosines, members, c.pca_scratch, c.coordinates)
    for tree in members:
        c.cells[tree] = 0
    for axis in range(2):
        position = c.coordinates[axis]
        low = high = position[0]
        for j in range(len(members)):
            low, high = min(low, position[j]), max(high, position[j])
        cells_per_unit = grid_size / (high - low) if high - low > 1e-9 else 0.0
        for j in range(len(members)):
            cell = min(int((position[j] - low) * cells_per_unit), grid_size - 1)
            c.cells[members[j]] = c.cells[members[j]] * grid_size + cell


@kernel
def pick_by_map_elites(c: Candidates, grid_size: int) -> None:
    """Take each grid cell's most important tree. If too few, repeat on the trees that remain."""
    _rank_by_importance(c)
    n_wanted, n_taken = len(c.order) // 2, 0
    while n_taken < n_wanted:
        round_start = n_taken
        _assign_cells(c.order[round_start:], grid_size, c)
        for j in range(round_start, len(c.order)):
            is_elite = True
            for k in range(round_start, n_taken):
                is_elite &= c.cells[c.order[k]] != c.cells[c.order[j]]
            if is_elite:
                _move(c.order, j, n_taken)
                n_taken += 1


@kernel
def _move_distinct_to_front(
    semantics: np.ndarray, n_rows: int, c: Candidates, hashes: np.ndarray
) -> int:
    """Move one tree of each distinct semantics to the front of `order`, and count them."""
    n_distinct = 0
    for j in range(len(c.order)):
        bits = semantics[c.order[j]].view(np.uint32)
        digest = np.uint64(0)
        for i in range(n_rows):
            digest += mix(np.uint64(bits[i]) + np.uint64(i << 32))
        is_new = True
        for k in range(n_distinct):
            is_new &= hashes[k] != digest
        if is_new:
            hashes[n_distinct] = digest
            _move(c.order, j, n_distinct)
            n_distinct += 1
    return n_distinct


@kernel
def pick_by_angle(
    c: Candidates, semantics: np.ndarray, n_rows: int, stream: np.ndarray, hashes: np.ndarray
) -> None:
    """Draw a tree by importance, pair it with the one at the widest angle, and repeat.

    Trees with equal semantics count once. They fill the child only if nothing else is left.
    """
    _rank_by_importance(c)
    n_distinct = _move_distinct_to_front(semantics, n_rows, c, hashes)
    for taken in range(min(len(c.order) // 2, n_distinct)):
        choice = taken
        if taken % 2 == 0:
            running = 0.0
            for j in range(taken, n_distinct):
                running += c.importance[c.order[j]]
                c.wheel[j] = running
            choice += spin(stream, c.wheel[taken:n_distinct])
        else:
            cosines = c.cosines[c.order[taken - 1]]
            for j in range(taken, n_distinct):
                if cosines[c.order[j]] < cosines[c.order[choice]]:
                    choice = j
        _move(c.order, choice, taken)
