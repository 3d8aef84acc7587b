"""Harrell's concordance, in O(n log n)."""

import math

import numpy as np

from evofeatures._core.jit import inlined, kernel


def concordance(
    time: np.ndarray, event: np.ndarray, risk: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """The share of comparable pairs whose earlier event has the higher risk; NaN without pairs.

    An event is comparable with every later time, and with a row censored at its own time. Equal
    risks count half. A pair weighs the product of its rows' weights.
    """
    is_event = np.asarray(event, bool)
    weights = np.ones(len(is_event)) if weights is None else np.asarray(weights, float)
    risks, ranks = np.unique(risk, return_inverse=True)
    # Latest first, so that a row meets exactly those that outlived it.
    places = 2 * np.unique(time, return_inverse=True)[1] + ~is_event
    order = np.argsort(-places)
    totals = np.zeros(2)
    rows = (places[order], ranks[order].astype(np.int64), weights[order] / weights.max())
    _count_pairs(*rows, np.zeros(len(risks) + 1), totals)
    return float(totals[0] / totals[1]) if totals[1] > 0 else math.nan


@kernel
def _count_pairs(
    places: np.ndarray, ranks: np.ndarray, weights: np.ndarray, tree: np.ndarray, totals: np.ndarray
) -> None:
    """Add the concordant and the comparable weight to `totals`. An even place is an event.

    `tree` is a Fenwick tree of the weight that has been met at each rank of risk.
    """
    n_met, weight_met = 0, 0.0
    for row in range(len(places)):
        while places[n_met] > places[row]:
            node = ranks[n_met] + 1
            while node < len(tree):
                tree[node] += weights[n_met]
                node += node & -node
            weight_met += weights[n_met]
            n_met += 1
        if places[row] % 2 == 0:
            lower = _weight_below(tree, ranks[row]) + _weight_below(tree, ranks[row] + 1)
            totals[0] += weights[row] * lower / 2
            totals[1] += weights[row] * weight_met


@inlined
def _weight_below(tree: np.ndarray, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total
