"""Distances between all pairs of rows, updated for only the columns that changed.

Values are whole numbers, so the sums are exact: they depend on the subset alone, never on the
subsets scored before it.
"""

from typing import NamedTuple

import numpy as np

from evofeatures._core.jit import inlined, kernel
from evofeatures._core.lanes import LANES64, aligned_zeros, fma, load, magnitude, store
from evofeatures._measures.row_losses import count_selected

GRID = 2.0**16
"""The steps into which a column's range is divided."""

_MARGIN_STEEPNESS = 5.0
_MOST_BYTES = 2**26  # Of one thread's matrices, if it keeps several.
_FEW_FEATURES = 64  # Summing so few afresh costs less than looking for a matrix to start from.


class PairSums(NamedTuple):
    """A ring of distance matrices, so that each of several changing subsets can reuse its own."""

    sums: np.ndarray  # (matrices, rows, padded rows); only the part below the diagonal is kept
    held: np.ndarray  # the mask that each matrix is for
    latest: np.ndarray  # one element: the matrix used last
    changed: np.ndarray
    nearest: np.ndarray  # (2, rows): scratch for distances


def on_grid(unit_range: np.ndarray) -> np.ndarray:
    """Round columns that run from 0 to 1 to whole steps of `GRID`, in padded rows."""
    n_features, n_rows = unit_range.shape
    columns = aligned_zeros((n_features, _whole_vectors(n_rows)), np.float64)
    np.rint(unit_range * GRID, out=columns[:, :n_rows])
    return columns


def new_pair_sums(n_features: int, n_rows: int, n_matrices: int = 1) -> PairSums:
    width = _whole_vectors(n_rows)
    n_matrices = max(min(n_matrices, _MOST_BYTES // (8 * n_rows * width + n_features)), 1)
    return PairSums(
        sums=aligned_zeros((n_matrices, n_rows, width), np.float64),
        held=np.zeros((n_matrices, n_features), np.bool_),
        latest=np.zeros(1, np.int64),
        changed=np.empty(n_features + 1, np.int32),
        nearest=np.empty((2, n_rows)),
    )


def _whole_vectors(count: int) -> int:
    return -(-count // LANES64) * LANES64


@kernel
def paired_losses(
    state: PairSums,
    columns: np.ndarray,
    labels: np.ndarray,
    masks: np.ndarray,
    manhattan: bool,
    error_weights: np.ndarray,
    margin_weight: float,
    losses: np.ndarray,
) -> None:
    """The weighted error of 1-NN, plus `margin_weight` x a sigmoid that falls as classes part."""
    for index in range(len(masks)):
        sums = state.sums[move_to(state, columns, masks[index], manhattan)]
        losses[index] = _nearest_row_loss(sums, state.nearest, labels, error_weights)
        if margin_weight:
            size = count_selected(masks[index])
            margin = _class_margin(sums, state.nearest, labels) / GRID / size
            losses[index] += margin_weight / (1 + np.exp(_MARGIN_STEEPNESS * margin))


@inlined
def _count_differences(first: np.ndarray, second: np.ndarray) -> int:
    count = np.uint32(0)
    for feature in range(len(first)):
        count = np.uint32(count + (first[feature] != second[feature]))
    return np.int64(count)  # type: ignore[return-value]


@inlined
def _matrix_near(state: PairSums, mask: np.ndarray, size: int) -> int:
    """The next matrix whose mask is much like `mask`, or else simply the next."""
    count = len(state.held)
    for step in range(1, count + 1 if size > _FEW_FEATURES else 0):
        matrix = (state.latest[0] + step) % count
        if 2 * _count_differences(mask, state.held[matrix]) < size:
            return matrix
    return (state.latest[0] + (size > _FEW_FEATURES)) % count


@kernel
def move_to(state: PairSums, columns: np.ndarray, mask: np.ndarray, manhattan: bool) -> int:
    """Update a matrix to `mask`'s Manhattan or squared Euclidean distances; return its index."""
    size = count_selected(mask)
    matrix = state.latest[0] = _matrix_near(state, mask, size)
    sums, held = state.sums[matrix], state.held[matrix]
    if _count_differences(mask, held) > size:
        sums[:] = 0.0
        held[:] = False
    n_changed = 0
    for feature in range(len(mask)):
        if mask[feature] != held[feature]:
            state.changed[n_changed], held[feature] = feature, mask[feature]
            n_changed += 1
    for first in range(0, n_changed, 4):
        _add_four(sums, held, columns, state.changed[first : min(first + 4, n_changed)], manhattan)
    return matrix


@inlined
def _signed(held: np.ndarray, features: np.ndarray, place: int) -> tuple[int, float]:
    if place >= len(features):
        return features[0], 0.0
    return features[place], 1.0 if held[features[place]] else -1.0


@kernel
def _add_four(
    sums: np.ndarray, held: np.ndarray, columns: np.ndarray, features: np.ndarray, manhattan: bool
) -> None:
    """Add or subtract up to four columns in one pass over the sums."""
    (a, sign_a), (b, sign_b) = _signed(held, features, 0), _signed(held, features, 1)
    (c, sign_c), (d, sign_d) = _signed(held, features, 2), _signed(held, features, 3)
    for i in range(1, len(sums)):
        at_a, at_b, at_c, at_d = columns[a, i], columns[b, i], columns[c, i], columns[d, i]
        for j in range(0, i, LANES64):
            p, q = load(columns, (a, j)) - at_a, load(columns, (b, j)) - at_b
            r, s = load(columns, (c, j)) - at_c, load(columns, (d, j)) - at_d
            if manhattan:
                p, q, r, s = magnitude(p), magnitude(q), magnitude(r), magnitude(s)
            else:
                p, q, r, s = p * p, q * q, r * r, s * s
            total = fma(p, sign_a, fma(q, sign_b, load(sums, (i, j))))
            store(sums, (i, j), fma(r, sign_c, fma(s, sign_d, total)))


@kernel
def _nearest_row_loss(
    sums: np.ndarray, scratch: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> float:
    """The weighted leave-one-out error of 1-NN. The earlier row takes a tie."""
    distance, guess = scratch[0], scratch[1]
    distance[:] = np.inf
    for i in range(1, len(labels)):
        for j in range(i):
            apart = sums[i, j]
            if apart < distance[i]:
                distance[i], guess[i] = apart, labels[j]
            if apart < distance[j]:
                distance[j], guess[j] = apart, labels[i]
    loss = 0.0
    for row in range(len(labels)):
        loss += weights[row] * (guess[row] != labels[row])
    return loss


@kernel
def _class_margin(sums: np.ndarray, scratch: np.ndarray, labels: np.ndarray) -> float:
    """Mean distance to the nearest row of another class, less that to the farthest of the same."""
    nearest_other, farthest_same = scratch[0], scratch[1]
    nearest_other[:] = np.inf
    farthest_same[:] = 0.0
    for i in range(1, len(labels)):
        for j in range(i):
            apart = sums[i, j]
            if labels[i] == labels[j]:
                farthest_same[i] = max(farthest_same[i], apart)
                farthest_same[j] = max(farthest_same[j], apart)
            else:
                nearest_other[i] = min(nearest_other[i], apart)
                nearest_other[j] = min(nearest_other[j], apart)
    return (nearest_other.sum() - farthest_same.sum()) / len(labels)
