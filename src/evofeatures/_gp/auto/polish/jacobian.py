"""A formula's scores on the rows, and their derivatives by its parameters, a block at a time."""

from typing import NamedTuple

import numpy as np

from evofeatures._core.jit import inlined, kernel, shared_kernel
from evofeatures._core.lanes import (
    LANES32,
    filled,
    fma,
    lane,
    larger,
    load,
    padded_rows,
    smaller,
    store,
    total,
)
from evofeatures._measures.gram import gram, whole_tiles
from evofeatures._trees.derivatives import backward, forward

BLOCK = 512


class Parameters(NamedTuple):
    """A formula as kernels see it. `values` are the intercept, the slopes, then the constants."""

    nodes: np.ndarray
    roots: np.ndarray
    constants: np.ndarray  # The nodes whose values are fitted.
    watched: np.ndarray  # The nodes that must stay within an operator's domain.
    values: np.ndarray


class Tape(NamedTuple):
    """One block's values and adjoints, and its `jacobian`, whose last row is the residual.

    `reaches` has each term's greatest squared distance from its centre, over the blocks so far.
    """

    values: np.ndarray
    adjoints: np.ndarray
    jacobian: np.ndarray
    products: np.ndarray
    reaches: np.ndarray


def new_tape(n_nodes: int) -> Tape:
    """Room for a formula of up to `n_nodes`."""
    size = whole_tiles(n_nodes + 2)
    values, adjoints, jacobian = (padded_rows(size, BLOCK) for _ in range(3))
    return Tape(values, adjoints, jacobian, np.zeros((size, size)), np.zeros(size))


@inlined
def _forward(formula: Parameters, columns: np.ndarray, start: int, count: int, tape: Tape) -> None:
    for k in range(len(formula.constants)):
        formula.nodes[formula.constants[k]].value = formula.values[1 + len(formula.roots) + k]
    forward(formula.nodes, columns, start, count, tape.values)


@kernel
def score_rows(
    formula: Parameters,
    columns: np.ndarray,
    first: int,
    stop: int,
    tape: Tape,
    scores: np.ndarray,
    ranges: np.ndarray,
) -> None:
    """Write the scores, and widen `ranges` to each watched node's least and greatest value."""
    for start in range(first, stop, BLOCK):
        count = min(BLOCK, stop - start)
        _forward(formula, columns, start, count, tape)
        for i in range(0, count, LANES32):
            score = filled(columns, formula.values[0])
            for k in range(len(formula.roots)):
                score = fma(load(tape.values, (formula.roots[k], i)), formula.values[1 + k], score)
            store(scores, start + i, score)
        for k in range(len(formula.watched)):
            low = high = load(tape.values, (formula.watched[k], 0))
            for i in range(0, count, LANES32):
                value = load(tape.values, (formula.watched[k], i))
                low, high = smaller(low, value), larger(high, value)
            for i in range(LANES32):
                ranges[k, 0] = min(ranges[k, 0], lane(low, i))
                ranges[k, 1] = max(ranges[k, 1], lane(high, i))


@shared_kernel
def record_block(
    formula: Parameters,
    columns: np.ndarray,
    start: int,
    count: int,
    weighing: np.ndarray,
    centers: np.ndarray,
    tape: Tape,
) -> None:
    """Fill the tape for one block. `weighing` has the root weights, then the weighted residuals.

    Adjoints and `jacobian` carry the root weights. Each derivative is less its entry of `centers`,
    which the block at 0 sets: float32 could not otherwise tell a year from the intercept.
    """
    n_terms, last = len(formula.roots), len(formula.values)
    _forward(formula, columns, start, count, tape)
    for i in range(0, count, LANES32):
        weight = load(weighing, (0, start + i))
        store(tape.jacobian, (0, i), weight)
        store(tape.jacobian, (last, i), load(weighing, (1, start + i)))
        for k in range(n_terms):
            store(tape.adjoints, (formula.roots[k], i), weight * formula.values[1 + k])
    backward(formula.nodes, count, tape.values, tape.adjoints)
    for j in range(1, last):
        is_slope = j <= n_terms
        source = tape.values if is_slope else tape.adjoints
        node = formula.roots[j - 1] if is_slope else formula.constants[j - 1 - n_terms]
        if start == 0:
            overlap = norm = filled(columns, 0.0)
            for i in range(0, count, LANES32):
                weight, raw = load(tape.jacobian, (0, i)), load(source, (node, i))
                overlap = fma(raw * weight if is_slope else raw, weight, overlap)
                norm = fma(weight, weight, norm)
            centers[j] = np.float32(total(overlap) / (total(norm) + 1e-30))
        for i in range(0, count, LANES32):
            weight, raw = load(tape.jacobian, (0, i)), load(source, (node, i))
            centred = (raw - centers[j]) * weight if is_slope else fma(weight, -centers[j], raw)
            store(tape.jacobian, (j, i), centred)


@kernel
def add_products(
    formula: Parameters,
    columns: np.ndarray,
    first: int,
    stop: int,
    weighing: np.ndarray,
    centers: np.ndarray,
    tape: Tape,
    out: np.ndarray,
) -> None:
    """Add these rows' products between all the derivatives and the residual."""
    for start in range(first, stop, BLOCK):
        count = min(BLOCK, stop - start)
        record_block(formula, columns, start, count, weighing, centers, tape)
        gram(tape.jacobian, len(out), count, tape.products)
        for k in range(len(formula.roots)):
            reach = filled(columns, tape.reaches[k] if start else 0.0)
            for i in range(0, count, LANES32):
                distance = load(tape.values, (formula.roots[k], i)) - centers[1 + k]
                reach = larger(reach, distance * distance)
            tape.reaches[k] = 0.0
            for i in range(LANES32):
                tape.reaches[k] = max(tape.reaches[k], lane(reach, i))
        for j in range(len(out)):
            for k in range(len(out)):
                out[j, k] += tape.products[j, k]
