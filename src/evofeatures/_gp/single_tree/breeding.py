"""The kernels that make single trees. Each slot has its own random stream, on whichever thread."""

from typing import NamedTuple

import numpy as np

from evofeatures._core.draws import below, restart, uniform
from evofeatures._core.jit import inlined, kernel
from evofeatures._gp.multi_tree.variation import random_point
from evofeatures._trees.generate import Grammar, grow_tree
from evofeatures._trees.nodes import copy_tree, splice

_ATTEMPTS = 4  # At a child within the limits, after which its parent is copied.


class Breeding(NamedTuple):
    grammar: Grammar  # Of the subtrees that mutation grows.
    tournament_size: int
    crossover_rate: float
    mutation_rate: float  # The children made by neither are copies.


@kernel
def fill_at_random(trees: np.ndarray, grammar: Grammar, seed: int, stream: np.ndarray) -> None:
    for slot in range(len(trees)):
        restart(stream, seed, slot)
        grow_tree(grammar, stream, trees[slot])


@inlined
def tournament(count: int, size: int, stream: np.ndarray) -> int:
    """The winner among `count` parents that are sorted best first: the lowest rank drawn."""
    rank = count
    for _ in range(size):
        rank = min(rank, below(stream, count))
    return rank


@inlined
def graft_at_random(
    parent: np.ndarray,
    donor: np.ndarray,
    graft: int,
    grammar: Grammar,
    stream: np.ndarray,
    child: np.ndarray,
) -> bool:
    """Write `parent` with a random subtree replaced by `donor`'s at `graft`, if that fits."""
    return splice(parent, random_point(parent, stream), donor, graft, grammar.max_height, child)


@kernel
def breed(
    nodes: np.ndarray,
    starts: np.ndarray,
    rules: Breeding,
    seed: int,
    start: int,
    stop: int,
    children: np.ndarray,
    stream: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Fill the slots from `start` to `stop`, each by subtree crossover, mutation or copying."""
    for slot in range(start, stop):
        restart(stream, seed, slot)
        parent = nodes[starts[tournament(len(starts), rules.tournament_size, stream)] :]
        mate = nodes[starts[tournament(len(starts), rules.tournament_size, stream)] :]
        draw, fits = uniform(stream), False
        for _ in range(_ATTEMPTS if draw < rules.crossover_rate + rules.mutation_rate else 0):
            if draw < rules.crossover_rate:
                donor, graft = mate, random_point(mate, stream)
            else:
                grow_tree(rules.grammar, stream, spare)
                donor, graft = spare, 0
            fits = graft_at_random(parent, donor, graft, rules.grammar, stream, children[slot])
            if fits:
                break
        if not fits:
            copy_tree(parent, children[slot])


@kernel
def pack(trees: np.ndarray, order: np.ndarray, nodes: np.ndarray) -> None:
    """Copy the trees into `nodes` end to end, in this `order`."""
    start = 0
    for slot in order:
        copy_tree(trees[slot], nodes[start:])
        start += trees[slot, 0].size


@kernel
def unpack(nodes: np.ndarray, starts: np.ndarray, trees: np.ndarray) -> None:
    for slot in range(len(starts)):
        copy_tree(nodes[starts[slot] :], trees[slot])
