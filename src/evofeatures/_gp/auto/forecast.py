"""A linear forecast of what every possible edit would do to a fitted formula's error.

With J the Jacobian of the current parameters, an edit that adds a parameter with derivative u
lowers the squared error by (r'u)^2 / u'u, once J is projected out of u. An edit that removes nodes
shifts the predictions by some u, and costs what the remaining parameters cannot make up for.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from evofeatures._core.lanes import padded_rows
from evofeatures._gp.auto.constants import BLOCK, Layout, Tape, linearise, record_block
from evofeatures._gp.auto.edits import Kind
from evofeatures._gp.auto.rows import Rows
from evofeatures._trees.interpret import new_stack, run_trees
from evofeatures._trees.nodes import NODES_PER_WEIGHT
from evofeatures._trees.primitives import PRIMITIVES

_ARITIES = np.bincount([p.code for p in PRIMITIVES], [p.arity for p in PRIMITIVES])
_DAMPING = 1e-5
_NOVELTY = 1e-4  # The least share of a new direction that must lie outside J.


class Library(NamedTuple):
    """Trees that may become terms, with their centred values."""

    trees: np.ndarray
    values: np.ndarray


def make_library(trees: np.ndarray, rows: Rows) -> Library:
    values = padded_rows(len(trees), rows.n_rows)
    run_trees(trees, rows.columns, rows.width, new_stack(np.float32), values)
    values -= values[:, : rows.n_rows].mean(axis=1, keepdims=True)
    return Library(trees, values)


class Forecast(NamedTuple):
    """A row for each possible edit."""

    kind: np.ndarray
    node: np.ndarray  # For ADD_TERM, a row of the library.
    argument: np.ndarray  # FREEZE's constant, MIX's variable, or HOIST's parent.
    error_change: np.ndarray
    size_change: np.ndarray


def forecast(layout: Layout, rows: Rows, tape: Tape, library: Library) -> Forecast | None:
    """None if the formula's derivatives overflow."""
    here = linearise(layout, rows, tape)
    nodes, n_nodes = layout.nodes, len(layout.nodes)
    parents, sizes = _parents(nodes), nodes["size"].astype(int)
    typical, partners = _typical_values_and_partners(layout, rows, tape)
    n_directions = 5 * n_nodes + len(library.trees)
    overlaps, norms = np.zeros((len(here.descent) + 1, n_directions)), np.zeros(n_directions)
    for start in range(0, rows.width, BLOCK):
        record_block(layout, rows, start, tape)
        count = min(BLOCK, rows.width - start)
        values, adjoints = tape.values[:n_nodes, :count], tape.adjoints[:n_nodes, :count]
        directions = np.concatenate(
            [
                adjoints,
                adjoints * values,
                adjoints * (typical[:, None] - values),
                adjoints[parents] * (values - values[parents]),
                adjoints * rows.columns[partners, start : start + count],
                library.values[:, start : start + count] * tape.jacobian[0, :count],
            ]
        )
        overlaps += tape.jacobian[: len(overlaps), :count] @ directions.T
        norms += np.einsum("ij,ij->i", directions, directions)
    try:
        factor = np.linalg.cholesky(here.curvature + np.diag(_DAMPING * here.scales))
    except np.linalg.LinAlgError:
        return None
    whitening = solve_triangular(factor, np.eye(len(factor)), lower=True, check_finite=False)
    within = whitening @ overlaps[:-1]
    outside = np.maximum(norms - (within**2).sum(axis=0), 0)
    alignment = overlaps[-1] - (whitening @ here.descent) @ within
    change = -(alignment**2) / (outside + _NOVELTY * norms + 1e-30)
    removals = slice(Kind.FREEZE * n_nodes, (Kind.HOIST + 1) * n_nodes)
    lost = _lost_parameters(layout, parents, whitening, within[:, removals])
    change[removals] = (outside - 2 * alignment)[removals] + lost
    freeze_saves = sizes - 1
    freeze_saves[layout.roots] += 1 + NODES_PER_WEIGHT
    each, in_library = np.ones(n_nodes, int), np.arange(len(library.trees))
    term_sizes = library.trees["size"][:, 0] + NODES_PER_WEIGHT
    return Forecast(
        kind=np.repeat(list(Kind), [n_nodes] * 5 + [len(in_library)]),
        node=np.concatenate([*[np.arange(n_nodes)] * 5, in_library]),
        argument=np.concatenate([each, each, typical, parents, partners, in_library]),
        error_change=change / rows.n_rows,
        size_change=np.concatenate(
            [2 * each, 2 * each, -freeze_saves, sizes - sizes[parents], 4 * each, term_sizes]
        ),
    )


def _parents(nodes: np.ndarray) -> np.ndarray:
    """A root is its own parent."""
    parents = np.arange(len(nodes))
    operators, children = parents.copy(), parents + 1
    for number in range(int(_ARITIES.max())):
        has_more = _ARITIES[nodes["code"][operators]] > number
        operators, children = operators[has_more], children[has_more]
        parents[children] = operators
        children = children + nodes["size"][children]
    return parents


def _typical_values_and_partners(
    layout: Layout, rows: Rows, tape: Tape
) -> tuple[np.ndarray, np.ndarray]:
    """For each node, the constant that best replaces it and the variable best added to it."""
    n_nodes = len(layout.nodes)
    sums = np.zeros((2, n_nodes))
    alignment, norms = np.zeros((2, n_nodes, len(rows.columns)))
    for start in range(0, rows.width, BLOCK):
        record_block(layout, rows, start, tape)
        count = min(BLOCK, rows.width - start)
        adjoints, columns = tape.adjoints[:n_nodes, :count], rows.columns[:, start:][:, :count]
        influence = adjoints**2
        sums += (influence * tape.values[:n_nodes, :count]).sum(axis=1), influence.sum(axis=1)
        alignment += adjoints @ (columns * tape.jacobian[len(layout.parameters), :count]).T
        norms += influence @ (columns**2).T
    typical = np.nan_to_num(sums[0] / (sums[1] + 1e-30), posinf=0, neginf=0).astype(np.float32)
    return typical, (alignment**2 / (norms + 1e-30)).argmax(axis=1)


def _lost_parameters(
    layout: Layout, parents: np.ndarray, whitening: np.ndarray, within: np.ndarray
) -> np.ndarray:
    """For each FREEZE and HOIST, the part of the repair that needed a parameter it removes."""
    reliance = (whitening.T @ within)[1:] ** 2 / (whitening**2).sum(axis=0)[1:, None]
    node = np.arange(len(layout.nodes))
    homes = np.concatenate([layout.roots, layout.constants])[:, None]
    below = (node <= homes) & (homes < node + layout.nodes["size"])
    below_parent_only = below[:, parents] & ~below
    slopes = slice(len(layout.roots))
    below_parent_only[slopes] = False
    return (reliance * np.hstack([below, below_parent_only])).sum(axis=0)
