"""Cross-validated Gaussian naive Bayes on many subsets of the columns.

Rows are sorted by fold: fold f is `starts[f]:starts[f + 1]` and trains on every other row. Its
class moments are those of all rows less its own.
"""

from typing import NamedTuple

import numpy as np

from evofeatures._core.jit import inlined, summing_kernel
from evofeatures._measures.row_losses import list_selected, weighted_loss


class BayesData(NamedTuple):
    columns: np.ndarray  # (features, rows), centred
    labels: np.ndarray
    starts: np.ndarray
    class_counts: np.ndarray
    class_moments: np.ndarray  # (features, 2, classes): sums and sums of squares
    smoothing: float


class BayesScratch(NamedTuple):
    selected: np.ndarray
    counts: np.ndarray
    moments: np.ndarray
    outputs: np.ndarray


def bayes_data(
    columns: np.ndarray, labels: np.ndarray, n_classes: int, starts: np.ndarray, smoothing: float
) -> BayesData:
    members = np.eye(n_classes)[labels]
    moments = np.stack([columns @ members, np.square(columns) @ members], axis=1)
    return BayesData(columns, labels, starts, members.sum(axis=0), moments, smoothing)


def bayes_scratch(data: BayesData) -> BayesScratch:
    n_features, n_rows = data.columns.shape
    return BayesScratch(
        selected=np.empty(n_features + 1, np.int32),
        counts=np.empty_like(data.class_counts),
        moments=np.empty_like(data.class_moments),
        outputs=np.empty((len(data.class_counts), n_rows)),
    )


@summing_kernel
def bayes_losses(
    data: BayesData,
    scratch: BayesScratch,
    masks: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    kind: int,
    losses: np.ndarray,
) -> None:
    """Add the cross-validated loss of each subset in `masks` to `losses`."""
    for index in range(len(masks)):
        selected = scratch.selected[: list_selected(masks[index], scratch.selected)]
        for fold in range(len(data.starts) - 1):
            start, stop = data.starts[fold], data.starts[fold + 1]
            widest = _training_moments(data, scratch, selected, start, stop)
            _log_posteriors(data, scratch, selected, start, stop, data.smoothing * widest)
        losses[index] += weighted_loss(scratch.outputs, truth, weights, kind)


@inlined
def _training_moments(
    data: BayesData, scratch: BayesScratch, selected: np.ndarray, start: int, stop: int
) -> float:
    """Fill the scratch's counts and moments; return the largest variance of a selected column."""
    counts, n_train = scratch.counts, len(data.labels) - (stop - start)
    for label in range(len(counts)):
        counts[label] = data.class_counts[label]
    for row in range(start, stop):
        counts[data.labels[row]] -= 1
    widest = 0.0
    for place, feature in enumerate(selected):
        sums, squares = scratch.moments[place, 0], scratch.moments[place, 1]
        for label in range(len(counts)):
            sums[label] = data.class_moments[feature, 0, label]
            squares[label] = data.class_moments[feature, 1, label]
        for row in range(start, stop):
            value = data.columns[feature, row]
            sums[data.labels[row]] -= value
            squares[data.labels[row]] -= value * value
        widest = max(widest, squares.sum() / n_train - (sums.sum() / n_train) ** 2)
    return widest


@summing_kernel
def _log_posteriors(
    data: BayesData,
    scratch: BayesScratch,
    selected: np.ndarray,
    start: int,
    stop: int,
    added_variance: float,
) -> None:
    for label, count in enumerate(scratch.counts):
        out = scratch.outputs[label, start:stop]
        out[:] = np.log(count)
        if count == 0 or added_variance <= 0:
            continue
        for place, feature in enumerate(selected):
            mean = scratch.moments[place, 0, label] / count
            variance = max(scratch.moments[place, 1, label] / count - mean**2, 0.0) + added_variance
            offset, precision = 0.5 * np.log(variance), 0.5 / variance
            values = data.columns[feature, start:stop]
            for row in range(len(out)):
                out[row] -= offset + precision * (values[row] - mean) ** 2
