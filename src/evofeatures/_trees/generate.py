"""Random trees, by ramped half-and-half."""

from typing import NamedTuple

import numpy as np

from evofeatures._core.draws import below, spin, uniform
from evofeatures._core.jit import kernel
from evofeatures._trees.nodes import arity, measure
from evofeatures._trees.primitives import CONSTANT, VARIABLE


class Grammar(NamedTuple):
    """What trees are made of, and how tall they may be."""

    operators: np.ndarray
    leaf_wheel: np.ndarray  # Cumulative weights: one for each variable, then one for constants.
    max_new_height: int
    max_height: int


@kernel
def grow_tree(grammar: Grammar, stream: np.ndarray, out: np.ndarray) -> None:
    """Write a full or a grown tree, at even odds, whose height is drawn up to the grammar's."""
    height = below(stream, grammar.max_new_height + 1)
    while 2 ** (height + 1) - 1 > len(out):
        height -= 1
    n_leaves, n_operators = len(grammar.leaf_wheel), len(grammar.operators)
    leaf_chance = n_leaves / (n_leaves + n_operators) if uniform(stream) < 0.5 else 0.0
    length, depth = 0, 0
    awaiting_second = 0  # Bit d is set while a binary node at depth d - 1 lacks its second child.
    while True:
        node = out[length]
        length += 1
        node.variable, node.value = 0, 0.0
        if depth < height and uniform(stream) >= leaf_chance:
            node.code = grammar.operators[below(stream, n_operators)]
            depth += 1
            awaiting_second |= (arity(node.code) - 1) << depth
            continue
        leaf = spin(stream, grammar.leaf_wheel)
        if leaf < n_leaves - 1:
            node.code, node.variable = VARIABLE, leaf
        else:
            node.code, node.value = CONSTANT, 2.0 * uniform(stream) - 1.0
        if awaiting_second == 0:
            break
        while not awaiting_second >> depth & 1:
            depth -= 1
        awaiting_second ^= 1 << depth
    measure(out, length)
