"""Fits a formula's slopes and the constants inside its trees, by Levenberg-Marquardt."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from evofeatures._core.jit import kernel
from evofeatures._core.lanes import (
    LANES32,
    filled,
    fma,
    larger,
    load,
    padded_rows,
    smaller,
    store,
    where_less,
)
from evofeatures._gp.auto.rows import Rows
from evofeatures._measures.gram import gram, whole_tiles
from evofeatures._measures.ridge import NOISE_FLOOR
from evofeatures._model.sample import Draft
from evofeatures._trees.derivatives import backward, forward
from evofeatures._trees.expression import flatten, unflatten
from evofeatures._trees.primitives import CONSTANT, LIMIT

BLOCK = 512
_ROUNDING = 3e-7  # Of a float32 product: directions weaker than this are not resolved.


class Layout(NamedTuple):
    """A formula's nodes. Its parameters are the intercept, the slopes, then the constants."""

    nodes: np.ndarray
    roots: np.ndarray
    constants: np.ndarray
    parameters: np.ndarray


def lay_out(draft: Draft) -> Layout:
    nodes, roots = flatten(draft.expressions)
    constants = np.flatnonzero(nodes["code"] == CONSTANT)
    parameters = np.concatenate([[draft.intercept], draft.slopes, nodes["value"][constants]])
    return Layout(nodes, roots, constants, parameters)


class Tape(NamedTuple):
    """One block's values and adjoints, and its `jacobian`, whose last row is the residual."""

    values: np.ndarray
    adjoints: np.ndarray
    jacobian: np.ndarray
    products: np.ndarray


def new_tape(n_nodes: int, n_rows: int) -> Tape:
    """Room for a formula of up to `n_nodes`, counting its head."""
    size, length = whole_tiles(n_nodes + 1), min(n_rows, BLOCK)
    values, adjoints, jacobian = (padded_rows(size, length) for _ in range(3))
    return Tape(values, adjoints, jacobian, np.zeros((size, size)))


@kernel
def _weigh_squares(
    rows: Rows, start: int, count: int, weights: np.ndarray, out: np.ndarray
) -> None:
    """Turn the predictions in `out` into weighted residuals, and write the root weights."""
    for i in range(0, count, LANES32):
        prediction, target = load(out, i), load(rows.target, start + i)
        weight = load(rows.root_weights, start + i)
        weight = where_less(larger(prediction, target), rows.floor, 0.0, weight)
        weight = where_less(rows.ceiling, smaller(prediction, target), 0.0, weight)
        store(weights, i, weight)
        store(out, i, (target - prediction) * weight)


@kernel
def _weigh_logistic(
    rows: Rows, start: int, count: int, weights: np.ndarray, out: np.ndarray
) -> float:
    """Likewise for a Newton step on the deviance, as in `ClassSample`. Returns the deviance."""
    total, lowest, highest = (
        0.0,
        np.log(rows.floor / (1 - rows.floor)),
        np.log(rows.ceiling / (1 - rows.ceiling)),
    )
    for i in range(count):
        target, weight = np.float64(rows.target[start + i]), rows.root_weights[start + i]
        logit = np.float64(out[i]) + rows.offsets[start + i]
        is_free = (target < rows.floor and logit < lowest) or (
            target > rows.ceiling and logit > highest
        )
        if is_free or weight == 0:
            weights[i] = out[i] = 0.0
            continue
        odds = np.exp(-abs(logit))
        miss = target - (1.0 if logit > 0 else odds) / (1.0 + odds)
        loss = np.log(1.0 + odds) + max(logit, 0.0) - target * logit
        deviance = max(2.0 * (loss - rows.entropies[start + i]), 0.0)
        least = miss * miss / (deviance + 1e-6)
        root_curvature = np.sqrt(max(odds / (1.0 + odds) ** 2, least) + 1e-30)
        weights[i], out[i] = weight * root_curvature, weight * miss / root_curvature
        total += weight * weight * deviance
    return total


@kernel
def record_block(layout: Layout, rows: Rows, start: int, tape: Tape) -> float:
    """Fill the tape for the block at `start`. Adjoints and `jacobian` carry the root weights.

    Returns the block's deviance if the loss is logistic.
    """
    count, last = min(BLOCK, rows.width - start), len(layout.parameters)
    n_terms = len(layout.roots)
    for k in range(len(layout.constants)):
        layout.nodes[layout.constants[k]].value = layout.parameters[1 + n_terms + k]
    forward(layout.nodes, rows.columns, start, count, tape.values)
    for i in range(0, count, LANES32):
        prediction = filled(rows.columns, layout.parameters[0])
        for k in range(n_terms):
            term = load(tape.values, (layout.roots[k], i))
            prediction = fma(term, layout.parameters[1 + k], prediction)
        store(tape.jacobian, (last, i), prediction)
    deviance = 0.0
    if rows.is_logistic:
        deviance = _weigh_logistic(rows, start, count, tape.jacobian[0], tape.jacobian[last])
    else:
        _weigh_squares(rows, start, count, tape.jacobian[0], tape.jacobian[last])
    for i in range(0, count, LANES32):
        weight = load(tape.jacobian, (0, i))
        for k in range(n_terms):
            store(tape.jacobian, (1 + k, i), load(tape.values, (layout.roots[k], i)) * weight)
            store(tape.adjoints, (layout.roots[k], i), weight * layout.parameters[1 + k])
    backward(layout.nodes, count, tape.values, tape.adjoints)
    for k in range(len(layout.constants)):
        for i in range(0, count, LANES32):
            store(
                tape.jacobian, (1 + n_terms + k, i), load(tape.adjoints, (layout.constants[k], i))
            )
    return deviance


@kernel
def _add_products(tape: Tape, count: int, out: np.ndarray) -> None:
    gram(tape.jacobian, len(out), count, tape.products)
    for j in range(len(out)):
        for k in range(len(out)):
            out[j, k] += tape.products[j, k]


@kernel
def _regularise(
    products: np.ndarray, layout: Layout, n_rows: int, curvature: np.ndarray, scales: np.ndarray
) -> float:
    """Turn the products into a Gauss-Newton system for `Linearised.error`, and return that."""
    last = len(layout.parameters)
    squares = products[last, last]
    prior = 0.0
    for j in range(last):
        for k in range(last):
            curvature[j, k] = products[j, k]
        variance = max(products[j, j] - products[0, j] ** 2 / (products[0, 0] + 1e-9), 0.0) / n_rows
        scales[j] = variance * n_rows + NOISE_FLOOR**2
        curvature[j, j] += _ROUNDING * products[j, j] + NOISE_FLOOR**2
        if 1 <= j <= len(layout.roots):
            prior += variance * layout.parameters[j] ** 2
            curvature[j, j] += variance * squares / n_rows
            products[last, j] -= variance * squares / n_rows * layout.parameters[j]
    return squares / n_rows * (1.0 + prior / n_rows)


class Linearised(NamedTuple):
    """`error` is the mean squared error or deviance, raised by a prior on standardised slopes.

    The prior is nothing next to real evidence, but rules out huge terms that cancel each other.
    """

    error: float
    curvature: np.ndarray
    descent: np.ndarray
    scales: np.ndarray


def linearise(layout: Layout, rows: Rows, tape: Tape) -> Linearised:
    size = len(layout.parameters)
    products, curvature, scales = np.zeros((size + 1,) * 2), np.empty((size,) * 2), np.empty(size)
    deviance = 0.0
    for start in range(0, rows.width, BLOCK):
        deviance += record_block(layout, rows, start, tape)
        _add_products(tape, min(BLOCK, rows.width - start), products)
    if rows.is_logistic:
        products[size, size] = deviance
    error = _regularise(products, layout, rows.n_rows, curvature, scales)
    is_sound = math.isfinite(error + products.trace())
    return Linearised(error if is_sound else math.inf, curvature, products[size, :size], scales)


def fit_constants(
    draft: Draft, rows: Rows, tape: Tape, max_steps: int, to_beat: float = math.inf
) -> tuple[Draft, float]:
    """The improved draft and its error. Gives up early once `to_beat` is out of reach."""
    layout, n_rows = lay_out(draft), rows.n_rows
    here, damping = linearise(layout, rows, tape), 1e-5
    for _ in range(max_steps if here.error < math.inf else 0):
        _, step, failed = dposv(here.curvature + np.diag(damping * here.scales), here.descent)
        promised = math.inf if failed else step @ here.descent / n_rows
        if promised < 0.02 * here.error / n_rows or here.error - 2 * promised > to_beat:
            break
        moved = layout._replace(parameters=np.clip(layout.parameters + step, -LIMIT, LIMIT))
        there = here if failed else linearise(moved, rows, tape)
        if there.error < here.error:
            layout, here, damping = moved, there, damping / 5
        else:
            damping = max(damping * 10, 1e-3)
    slopes, constants = np.split(layout.parameters[1:], [len(layout.roots)])
    layout.nodes["value"][layout.constants] = constants
    return Draft(unflatten(layout.nodes), slopes, layout.parameters[0]), here.error
