"""ReliefF: a column is useful when it differs more from near misses than from near hits."""

import numpy as np

from evofeatures._core.jit import inlined, kernel, summing_kernel

BLOCK = 4
"""Query rows that share one pass over the table."""


@kernel
def add_relief_weights(
    rows: np.ndarray,
    labels: np.ndarray,
    priors: np.ndarray,
    queries: np.ndarray,
    distances: np.ndarray,
    nearest: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Add the contributions of the rows `queries` to `weights`.

    `rows` is (rows, features), scaled so that a difference is at most 1. Scratch: `distances` is
    (BLOCK, rows) and `nearest` is (classes, neighbours). The earlier row takes a tie.
    """
    for first in range(0, len(queries), BLOCK):
        block = queries[first : first + BLOCK]
        _manhattan(rows, block, distances)
        for place, query in enumerate(block):
            _nearest_of_each_class(distances[place], labels, query, nearest)
            own = labels[query]
            for label in range(len(priors)):
                share = -1.0 if label == own else priors[label] / (1 - priors[own])
                _add_mean_difference(rows, query, nearest[label], share, weights)


@summing_kernel
def _manhattan(rows: np.ndarray, block: np.ndarray, out: np.ndarray) -> None:
    last = len(block) - 1
    a, b = rows[block[0]], rows[block[min(1, last)]]
    c, d = rows[block[min(2, last)]], rows[block[last]]
    for other in range(len(rows)):
        row = rows[other]
        to_a = to_b = to_c = to_d = 0.0
        for feature in range(len(row)):
            to_a += abs(row[feature] - a[feature])
            to_b += abs(row[feature] - b[feature])
            to_c += abs(row[feature] - c[feature])
            to_d += abs(row[feature] - d[feature])
        out[0, other], out[1, other], out[2, other], out[3, other] = to_a, to_b, to_c, to_d


@inlined
def _nearest_of_each_class(
    distances: np.ndarray, labels: np.ndarray, query: int, nearest: np.ndarray
) -> None:
    nearest[:] = -1
    last = nearest.shape[1] - 1
    for other in range(len(distances)):
        found, place = nearest[labels[other]], last
        if other == query or (found[last] >= 0 and distances[other] >= distances[found[last]]):
            continue
        while place and (found[place - 1] < 0 or distances[other] < distances[found[place - 1]]):
            found[place] = found[place - 1]
            place -= 1
        found[place] = other


@inlined
def _add_mean_difference(
    rows: np.ndarray, query: int, others: np.ndarray, share: float, weights: np.ndarray
) -> None:
    count = 0
    for other in others:
        count += other >= 0
    for other in others[:count]:
        left, right, step = rows[query], rows[other], share / count
        for feature in range(len(weights)):
            weights[feature] += step * abs(left[feature] - right[feature])
