"""Turns held-out outputs into a loss, as a weighted sum over rows; and reads subsets' masks."""

import numpy as np

from evofeatures._core.jit import inlined, kernel

MISCLASSIFIED, SQUARED_ERROR, ABSOLUTE_ERROR, BRIER = range(4)


@inlined
def count_selected(mask: np.ndarray) -> int:
    """`mask.sum()`, in a form that the compiler vectorises."""
    count = np.uint32(0)
    for feature in range(len(mask)):
        count = np.uint32(count + mask[feature])
    return np.int64(count)  # type: ignore[return-value]


@inlined
def list_selected(mask: np.ndarray, out: np.ndarray) -> int:
    """Write the positions that `mask` selects to `out`, one longer than it; return their count."""
    count = 0
    for feature in range(len(mask)):
        out[count] = feature
        count += mask[feature]
    return count


@kernel
def weighted_loss(outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray, kind: int) -> float:
    """Sum the losses of the first `len(weights)` rows.

    `outputs` is (classes, rows), highest wins and the lowest label takes a tie; for regression it
    is (1, rows).
    """
    total = 0.0
    for row in range(len(weights)):
        if kind == MISCLASSIFIED:
            winner = 0
            for label in range(1, len(outputs)):
                if outputs[label, row] > outputs[winner, row]:
                    winner = label
            loss = 1.0 * (winner != truth[row])
        elif kind == BRIER:
            loss = 0.0
            for label in range(len(outputs)):
                loss += (outputs[label, row] - (label == truth[row])) ** 2
        else:
            error = outputs[0, row] - truth[row]
            loss = error * error if kind == SQUARED_ERROR else abs(error)
        total += weights[row] * loss
    return total
