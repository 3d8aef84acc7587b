"""Micro variation: subtree crossover and mutation on the trees of multi-tree individuals."""

from typing import NamedTuple

import numpy as np

from evofeatures._core.draws import below, uniform
from evofeatures._core.jit import inlined, kernel
from evofeatures._gp.multi_tree.population import Population, model_size
from evofeatures._trees.generate import Grammar, grow_tree
from evofeatures._trees.nodes import argument_at, arity, copy_tree, splice
from evofeatures._trees.primitives import CONSTANT

# How a crossover chooses one tree of an individual.
AT_RANDOM, BY_IMPORTANCE, SELF_COMPETITIVE = range(3)


class Variation(NamedTuple):
    tree_choice: int
    n_crossovers: int
    crossover_rate: float
    mutation_rate: float


@kernel
def choose_trees(importance: np.ndarray, tree_choice: int, stream: np.ndarray) -> tuple[int, int]:
    """The tree of one individual that receives a subtree, and the tree that gives one."""
    if tree_choice == SELF_COMPETITIVE:
        least = most = 0
        for j in range(len(importance)):
            least = j if importance[j] < importance[least] else least
            most = j if importance[j] > importance[most] else most
        return least, most
    chosen = below(stream, len(importance))
    if tree_choice == BY_IMPORTANCE:
        running = 0.0
        for j in range(len(importance)):  # A roulette wheel in one pass.
            running += importance[j]
            if uniform(stream) * running < importance[j]:
                chosen = j
    return chosen, chosen


@inlined
def random_point(tree: np.ndarray, stream: np.ndarray) -> int:
    return below(stream, tree[0].size)


@kernel
def cross(
    children: Population,
    pair: np.ndarray,
    variation: Variation,
    max_height: int,
    stream: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Exchange subtrees between two individuals, in place. A tree that would not fit is kept."""
    first, second = children.trees[pair[0]], children.trees[pair[1]]
    for _ in range(variation.n_crossovers):
        if uniform(stream) >= variation.crossover_rate:
            continue
        a_takes, a_gives = choose_trees(children.importance[pair[0]], variation.tree_choice, stream)
        b_takes, b_gives = choose_trees(children.importance[pair[1]], variation.tree_choice, stream)
        a, b = first[a_takes], second[b_takes]
        a_cut, b_cut = random_point(a, stream), random_point(b, stream)
        a_graft = a_cut if a_gives == a_takes else random_point(first[a_gives], stream)
        b_graft = b_cut if b_gives == b_takes else random_point(second[b_gives], stream)
        a_fits = splice(a, a_cut, second[b_gives], b_graft, max_height, spare[0])
        b_fits = splice(b, b_cut, first[a_gives], a_graft, max_height, spare[1])
        if a_fits:
            copy_tree(spare[0], a)
        if b_fits:
            copy_tree(spare[1], b)


@kernel
def mutate(
    trees: np.ndarray, rate: float, grammar: Grammar, stream: np.ndarray, spare: np.ndarray
) -> None:
    """Try m times, each with probability `rate`, to give a random tree a random new subtree."""
    for _ in range(len(trees)):
        if uniform(stream) < rate:
            tree = trees[below(stream, len(trees))]
            grow_tree(grammar, stream, spare[1])
            if splice(tree, random_point(tree, stream), spare[1], 0, grammar.max_height, spare[0]):
                copy_tree(spare[0], tree)


@kernel
def trim(trees: np.ndarray, max_size: int, stream: np.ndarray) -> None:
    """Replace random trees by a branch of theirs, or a leaf by a constant, until the model fits."""
    while model_size(trees) > max_size:
        tree = trees[below(stream, len(trees))]
        if tree[0].size == 1:
            tree[0].code = CONSTANT
        else:
            branch = argument_at(tree, 0, below(stream, arity(tree[0].code)))
            for i in range(tree[branch].size):
                tree[i] = tree[branch + i]
