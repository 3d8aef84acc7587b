"""Cuts numeric columns into the few levels that information and rough-set measures need."""

from collections.abc import Callable

import numpy as np
from scipy.special import xlogy
from scipy.stats import rankdata

from evofeatures._core.jit import inlined, kernel

MAX_LEVELS = 255
DISCRETE_LEVELS = 10
"""A column with this many values or fewer, each seen twice on average, is already discrete."""

_BLOCK_CELLS = 2**19


def equal_frequency(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Number the quantile bins of one column from 0. Equal values share a bin."""
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= n_bins:
        return codes
    bins = ((rankdata(values) - 0.5) * n_bins / len(values)).astype(np.int64)
    return np.unique(bins, return_inverse=True)[1]


def supervised_levels(
    columns: np.ndarray, labels: np.ndarray, between_blocks: Callable[[], None] = lambda: None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Discretise (features, rows) by Fayyad and Irani's minimum description length rule.

    Returns the codes, each column's best single cut, and that cut's information gain in bits.
    """
    n_features, n_rows = columns.shape
    codes = np.empty(columns.shape, np.uint8)
    cuts, gains = np.empty(n_features), np.empty(n_features)
    counts = np.empty((3, labels.max() + 1), np.int64)
    ends = np.empty(n_rows + 1, np.int64)
    x_log_x = xlogy(np.arange(n_rows + 1), np.arange(n_rows + 1)) / np.log(2)
    step = max(_BLOCK_CELLS // n_rows, 1)
    for start in range(0, n_features, step):
        between_blocks()
        block = slice(start, start + step)
        order = np.argsort(columns[block], axis=1)
        values = np.take_along_axis(columns[block], order, axis=1)
        levels = np.empty(values.shape, np.uint8)
        _cut_columns(
            values, labels[order], x_log_x, counts, ends, levels, cuts[block], gains[block]
        )
        np.put_along_axis(codes[block], order, levels, axis=1)
    return codes, cuts, gains


@kernel
def _cut_columns(
    sorted_values: np.ndarray,
    sorted_labels: np.ndarray,
    x_log_x: np.ndarray,
    counts: np.ndarray,
    ends: np.ndarray,
    levels: np.ndarray,
    cuts: np.ndarray,
    gains: np.ndarray,
) -> None:
    for feature in range(len(levels)):
        values, labels, out = sorted_values[feature], sorted_labels[feature], levels[feature]
        split, gains[feature], _ = _best_split(values, labels, x_log_x, counts)
        cuts[feature] = values[split - 1] / 2 + values[split] / 2 if split else values[-1]
        if _number_discrete_values(values, out):
            continue
        # Intervals are split depth first, leftmost first; `ends` is the stack of their ends.
        start, depth, level = 0, 0, 0
        ends[0] = len(values)
        while depth >= 0:
            stop = ends[depth]
            split, _, is_accepted = _best_split(
                values[start:stop], labels[start:stop], x_log_x, counts
            )
            if is_accepted:
                depth += 1
                ends[depth] = start + split
            else:
                out[start:stop] = min(level, MAX_LEVELS - 1)
                start, depth, level = stop, depth - 1, level + 1


@inlined
def _number_discrete_values(values: np.ndarray, out: np.ndarray) -> bool:
    """Number a sorted column's distinct values in `out`. Return False if there are too many."""
    level = 0
    out[0] = 0
    for row in range(1, len(values)):
        level += values[row] != values[row - 1]
        if level >= max(min(DISCRETE_LEVELS, len(values) // 2), 3):
            return False
        out[row] = level
    return True


@kernel
def _best_split(
    values: np.ndarray, labels: np.ndarray, x_log_x: np.ndarray, counts: np.ndarray
) -> tuple[int, float, bool]:
    """The best cut's left size, its information gain, and whether the MDL rule accepts it."""
    n_rows, whole, left, right = len(values), counts[0], counts[1], counts[2]
    counts[:] = 0
    for label in labels:
        whole[label] += 1
        right[label] += 1
    entropy, n_classes = _entropy(whole, x_log_x)
    split, best = 0, np.inf
    sum_n_log_n = x_log_x[n_rows] - n_rows * entropy
    for size in range(1, n_rows):
        label = labels[size - 1]
        sum_n_log_n += x_log_x[left[label] + 1] - x_log_x[left[label]]
        sum_n_log_n += x_log_x[right[label] - 1] - x_log_x[right[label]]
        left[label] += 1
        right[label] -= 1
        remaining = x_log_x[size] + x_log_x[n_rows - size] - sum_n_log_n
        if values[size] != values[size - 1] and remaining < best - 1e-9:
            split, best = size, remaining
    if split == 0:
        return 0, 0.0, False
    counts[1:] = 0
    for row in range(n_rows):
        counts[1 if row < split else 2, labels[row]] += 1
    left_entropy, left_classes = _entropy(left, x_log_x)
    right_entropy, right_classes = _entropy(right, x_log_x)
    saved = n_classes * entropy - left_classes * left_entropy - right_classes * right_entropy
    cost = np.log2(n_rows - 1.0) + np.log2(3.0 ** min(n_classes, 600) - 2) - saved
    gain = entropy - best / n_rows
    return split, max(gain, 0.0), gain > max(cost / n_rows, 1e-12)


@inlined
def _entropy(counts: np.ndarray, x_log_x: np.ndarray) -> tuple[float, int]:
    """Entropy in bits, and the number of classes present."""
    total, sum_n_log_n, present = 0, 0.0, 0
    for count in counts:
        total += count
        sum_n_log_n += x_log_x[count]
        present += count > 0
    return (x_log_x[total] - sum_n_log_n) / total, present
