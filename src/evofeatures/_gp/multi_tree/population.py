"""A population of multi-tree individuals, and the kernels that read it whole.

Its trees are one array of (individual, tree, node). An individual's trees are evaluated into a
thread's own buffer and not cached, so a mating is bred and scored without touching shared state.
"""

from typing import NamedTuple

import numpy as np

from evofeatures._core.jit import inlined, kernel
from evofeatures._core.lanes import padded_rows
from evofeatures._core.memory import prefetch
from evofeatures._trees.nodes import NODE, NODES_PER_WEIGHT, copy_tree, genotype_hash
from evofeatures._trees.primitives import CONSTANT, VARIABLE

_USUAL_NODES, _NODES_PER_LINE = 16, 4


class Population(NamedTuple):
    """Every array has an individual in each row."""

    trees: np.ndarray  # (individual, tree, node)
    importance: np.ndarray  # The absolute coefficient of each standardised tree.
    errors: np.ndarray  # The fitness cases: squared leave-one-out errors.
    fitness: np.ndarray  # Their mean; lower is better.
    hashes: np.ndarray


def empty_population(size: int, n_trees: int, max_nodes: int, n_rows: int) -> Population:
    return Population(
        trees=np.zeros((size, n_trees, max_nodes), NODE),
        importance=np.zeros((size, n_trees)),
        errors=padded_rows(size, n_rows),
        fitness=np.full(size, np.inf),
        hashes=np.zeros(size, np.uint64),
    )


@inlined
def prefetch_trees(trees: np.ndarray) -> None:
    """Prefetch the start of each tree. They lie too far apart for the processor to predict."""
    for j in range(len(trees)):
        for node in range(0, _USUAL_NODES, _NODES_PER_LINE):
            prefetch(trees, (j, node))


@kernel
def copy_individual(source: Population, row: int, target: Population, slot: int) -> None:
    """Copy the trees and their importance. The scores are left to the next evaluation."""
    for j in range(source.trees.shape[1]):
        copy_tree(source.trees[row, j], target.trees[slot, j])
        target.importance[slot, j] = source.importance[row, j]


@kernel
def model_size(trees: np.ndarray) -> int:
    """Nodes in `intercept + weight*tree + ...`. A tree that is a bare constant drops out."""
    size = 1
    for j in range(len(trees)):
        if trees[j, 0].code != CONSTANT:
            size += trees[j, 0].size + NODES_PER_WEIGHT
    return size


@kernel
def individual_hash(trees: np.ndarray) -> np.uint64:
    """A hash that ignores the order of the trees, as the ridge fit does."""
    digest = np.uint64(0)
    for j in range(len(trees)):
        digest += genotype_hash(trees[j])
    return digest


@kernel
def mark_repeats(
    hashes: np.ndarray, slots: np.ndarray, seen: np.ndarray, is_repeat: np.ndarray
) -> None:
    """Flag the individuals whose hash is in `seen`, and add the others to it.

    `seen` is a table of fixed size, in which a newer hash may displace an older.
    """
    for i in range(len(slots)):
        digest = hashes[slots[i]]
        place = digest % np.uint64(len(seen))
        is_repeat[i] = seen[place] == digest
        seen[place] = digest


@kernel
def add_leaf_weights(population: Population, chosen: np.ndarray, weights: np.ndarray) -> None:
    """Add each tree's importance to the weight of each of its leaves. Constants come last."""
    for k in range(len(chosen)):
        prefetch_trees(population.trees[chosen[min(k + 1, len(chosen) - 1)]])
        for j in range(population.trees.shape[1]):
            tree, importance = population.trees[chosen[k], j], population.importance[chosen[k], j]
            for i in range(tree[0].size):  # An operator adds 0, which is faster than a branch.
                code, variable = tree[i].code, tree[i].variable
                leaf = variable if code == VARIABLE else len(weights) - 1
                weights[leaf] += importance * (code <= CONSTANT)
