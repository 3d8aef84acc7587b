"""Random trees, by ramped half-and-half."""

from typing import NamedTuple

import numpy as np

from evofeatures._core.draws import below, spin, uniform
from evofeatures._core.jit import shared_kernel
from evofeatures._trees.nodes import arity, measure
from evofeatures._trees.primitives import CONSTANT, VARIABLE


class Grammar(NamedTuple):
    """What trees are made of, and how tall they may be."""

    operators: np.ndarray
    leaf_wheel: np.ndarray  # Cumulative weights: one for each variable, then one for constants.
    max_new_height: int
    max_height: int
    min_new_height: int = 0  # No leaf of a new tree is nearer to the root, if there is room.


@shared_kernel
def grow_tree(grammar: Grammar, stream: np.ndarray, out: np.ndarray) -> None:
    """Write a random tree of random height to `out`, by the full or grow method at even odds."""
    lowest = grammar.min_new_height
    height = lowest + below(stream, grammar.max_new_height - lowest + 1)
    while (2 << height) - 1 > len(out):
        height -= 1
    n_leaves, n_operators = len(grammar.leaf_wheel), len(grammar.operators)
    leaf_chance = n_leaves / (n_leaves + n_operators) if uniform(stream) < 0.5 else 0.0
    length, depth, promised = 0, 0, 1  # `promised` counts the nodes written and those still due.
    due = 0  # Bits 2d and 2d + 1 count the arguments that the operator at depth d - 1 still lacks.
    while True:
        node = out[length]
        length += 1
        node.variable, node.value = 0, 0.0
        if depth < height and (depth < lowest or uniform(stream) >= leaf_chance):
            node.code = grammar.operators[below(stream, n_operators)]
            if promised + arity(node.code) <= len(out):
                promised += arity(node.code)
                depth += 1
                due += (arity(node.code) - 1) << 2 * depth
                continue
        leaf = spin(stream, grammar.leaf_wheel)
        if leaf < n_leaves - 1:
            node.code, node.variable = VARIABLE, leaf
        else:
            node.code, node.value = CONSTANT, 2.0 * uniform(stream) - 1.0
        if due == 0:
            break
        while not due >> 2 * depth & 3:
            depth -= 1
        due -= 1 << 2 * depth
    measure(out, length)
