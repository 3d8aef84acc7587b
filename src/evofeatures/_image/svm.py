"""A linear SVM on SURF descriptors, small enough to train thousands of times a second.

It minimises the squared hinge loss by dual coordinate descent, one class against the rest, with the
intercept penalised like a weight. That is the problem that scikit-learn's LinearSVC solves.
"""

import numpy as np

from evofeatures._core.draws import below, new_stream
from evofeatures._core.jit import kernel
from evofeatures._core.lanes import LANES32, filled, fma, load, store, total
from evofeatures._image.surf import LENGTH

_TOLERANCE = 1e-4


def fit_svm(
    rows: np.ndarray, labels: np.ndarray, costs: np.ndarray, n_classes: int, passes: int
) -> np.ndarray:
    """A row of weights, then the intercept, for each class; of two classes, for the second.

    `rows` are float32 descriptors. One with a cost of zero is left out.
    """
    machines = np.zeros((n_classes if n_classes > 2 else 1, LENGTH + 1), np.float32)
    order = np.flatnonzero(costs)
    scratch = np.empty((len(rows), 2))
    _train(rows, labels, costs, order, passes, new_stream(), scratch, machines)
    return machines


def vote(margins: np.ndarray) -> np.ndarray:
    """From (region, image, machine) margins, each class's votes.

    The summed margins add less than a third of a vote, so they only break ties.
    """
    if margins.shape[2] == 1:
        margins = np.concatenate([-margins, margins], axis=2)
    votes = (margins.argmax(axis=2)[:, :, None] == np.arange(margins.shape[2])).sum(axis=0)
    summed = margins.sum(axis=0, dtype=np.float64)
    return votes + summed / (3 * (np.abs(summed) + 1))


@kernel
def _train(
    rows: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
    order: np.ndarray,
    passes: int,
    stream: np.ndarray,
    scratch: np.ndarray,
    machines: np.ndarray,
) -> None:
    for machine in range(len(machines)):
        weights, positive = machines[machine], machine if len(machines) > 1 else 1
        for i in order:
            scratch[i, 0], scratch[i, 1] = 0.0, 0.5 / costs[i]
        for _ in range(passes):
            for place in range(len(order) - 1, 0, -1):
                other = below(stream, place + 1)
                order[place], order[other] = order[other], order[place]
            worst = 0.0
            for i in order:
                row, sign = rows[i], 1.0 if labels[i] == positive else -1.0
                products = filled(row, 0.0)
                for start in range(0, LENGTH, LANES32):
                    products = fma(load(row, start), load(weights, start), products)
                alpha, softness = scratch[i, 0], scratch[i, 1]
                slope = sign * (total(products) + weights[LENGTH]) - 1.0 + softness * alpha
                if alpha == 0 and slope >= 0:
                    continue
                worst = max(worst, abs(slope))
                # A row and its intercept have a squared length of 2, or less if it is flat.
                scratch[i, 0] = max(alpha - slope / (2.0 + softness), 0.0)
                step = sign * (scratch[i, 0] - alpha)
                for start in range(0, LENGTH, LANES32):
                    store(weights, start, fma(load(row, start), step, load(weights, start)))
                weights[LENGTH] += step
            if worst < _TOLERANCE:
                break
