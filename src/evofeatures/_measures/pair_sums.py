"""Distances between all pairs of rows, updated for only the columns that changed.

Values are whole numbers, so the sums are exact: they depend on the subset alone, never on the
subsets scored before it.
"""

from typing import NamedTuple

import numpy as np

from evofeatures._core.jit import inlined, kernel, summing_kernel

GRID = 2.0**16
"""The steps into which a column's range is divided."""

_MARGIN_STEEPNESS = 5.0


class PairSums(NamedTuple):
    sums: np.ndarray  # (rows, rows); only the part below the diagonal is kept
    held: np.ndarray  # the mask that the sums are for
    changed: np.ndarray
    nearest: np.ndarray  # (2, rows): scratch for distances


def new_pair_sums(n_features: int, n_rows: int) -> PairSums:
    return PairSums(
        sums=np.zeros((n_rows, n_rows)),
        held=np.zeros(n_features, np.bool_),
        changed=np.empty(n_features + 1, np.int32),
        nearest=np.empty((2, n_rows)),
    )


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
        move_to(state, columns, masks[index], manhattan)
        losses[index] = _nearest_row_loss(state, labels, error_weights)
        if margin_weight:
            margin = _class_margin(state, labels) / GRID / masks[index].sum()
            losses[index] += margin_weight / (1 + np.exp(_MARGIN_STEEPNESS * margin))


@summing_kernel
def move_to(state: PairSums, columns: np.ndarray, mask: np.ndarray, manhattan: bool) -> None:
    """Make `state` hold the Manhattan or squared Euclidean distances over `mask`."""
    n_changed = 0
    for feature in range(len(mask)):
        n_changed += mask[feature] != state.held[feature]
    if n_changed > mask.sum():
        state.sums[:] = 0.0
        state.held[:] = False
    n_changed = 0
    for feature in range(len(mask)):
        state.changed[n_changed] = feature
        n_changed += mask[feature] != state.held[feature]
        state.held[feature] = mask[feature]
    for first in range(0, n_changed, 4):
        _add_four(state, columns, state.changed[first : min(first + 4, n_changed)], manhattan)


@inlined
def _signed(state: PairSums, features: np.ndarray, place: int) -> tuple[int, float]:
    if place >= len(features):
        return features[0], 0.0
    return features[place], 1.0 if state.held[features[place]] else -1.0


@summing_kernel
def _add_four(state: PairSums, columns: np.ndarray, features: np.ndarray, manhattan: bool) -> None:
    """Add or subtract up to four columns in one pass over the sums."""
    (a, sign_a), (b, sign_b) = _signed(state, features, 0), _signed(state, features, 1)
    (c, sign_c), (d, sign_d) = _signed(state, features, 2), _signed(state, features, 3)
    n_rows = len(state.sums)
    for i in range(1, n_rows):
        at_a, at_b, at_c, at_d = columns[a, i], columns[b, i], columns[c, i], columns[d, i]
        # Whole vectors are faster than the exact triangle.
        for j in range(min((i + 7) & ~7, n_rows)):
            p, q = columns[a, j] - at_a, columns[b, j] - at_b
            r, s = columns[c, j] - at_c, columns[d, j] - at_d
            if manhattan:
                p, q, r, s = abs(p), abs(q), abs(r), abs(s)
            else:
                p, q, r, s = p * p, q * q, r * r, s * s
            state.sums[i, j] += sign_a * p + sign_b * q + sign_c * r + sign_d * s


@kernel
def _nearest_row_loss(state: PairSums, labels: np.ndarray, weights: np.ndarray) -> float:
    """The weighted leave-one-out error of 1-NN. The earlier row takes a tie."""
    distance, guess = state.nearest[0], state.nearest[1]
    distance[:] = np.inf
    for i in range(1, len(labels)):
        for j in range(i):
            apart = state.sums[i, j]
            if apart < distance[i]:
                distance[i], guess[i] = apart, labels[j]
            if apart < distance[j]:
                distance[j], guess[j] = apart, labels[i]
    loss = 0.0
    for row in range(len(labels)):
        loss += weights[row] * (guess[row] != labels[row])
    return loss


@kernel
def _class_margin(state: PairSums, labels: np.ndarray) -> float:
    """Mean distance to the nearest row of another class, less that to the farthest of the same."""
    nearest_other, farthest_same = state.nearest[0], state.nearest[1]
    nearest_other[:] = np.inf
    farthest_same[:] = 0.0
    for i in range(1, len(labels)):
        for j in range(i):
            apart = state.sums[i, j]
            if labels[i] == labels[j]:
                farthest_same[i] = max(farthest_same[i], apart)
                farthest_same[j] = max(farthest_same[j], apart)
            else:
                nearest_other[i] = min(nearest_other[i], apart)
                nearest_other[j] = min(nearest_other[j], apart)
    return (nearest_other.sum() - farthest_same.sum()) / len(labels)
