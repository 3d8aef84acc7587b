"""Neshatian's fitness: the entropy of the classes within one class's interval along a feature."""

import math
from typing import Any, NamedTuple

import numpy as np

from evofeatures._core.jit import inlined, kernel, summing_kernel
from evofeatures._gp.single_tree.fitness import Fitness
from evofeatures._gp.single_tree.rows import ClassRows
from evofeatures._measures.ridge import NOISE_FLOOR
from evofeatures._trees.interpret import Stack, run_tree
from evofeatures._trees.primitives import LIMIT

NORMAL = -1  # As a number of rows to trim: the interval is the mean ± 3 standard deviations.


class _Rule(NamedTuple):
    target: int
    n_trimmed: int
    most_entropy: float


class IntervalEntropy(Fitness):
    """The entropy, in bits, of the classes of the rows within the interval of class `target`.

    Entropy is also low where another class dominates the interval. So a tree for which `target` is
    not the largest class there ranks after all the others, by the share of `target`. Last come the
    trees that are constant or overflow.
    """

    def __init__(self, rows: ClassRows, target: int, trim: float | None) -> None:
        """`trim` is the share of the class's rows to cut from each end. None is the normal rule."""
        self.rows = rows
        count = int(rows.bounds[target + 1] - rows.bounds[target])
        n_trimmed = NORMAL if trim is None else math.floor(trim * count + 1e-9)
        self._rule = _Rule(target, n_trimmed, math.log2(rows.n_classes))

    def scratch(self, max_nodes: int) -> Any:
        return *super().scratch(max_nodes), np.zeros(self.rows.width)

    def score(self, trees: np.ndarray, scratch: Any, losses: np.ndarray) -> None:
        stack, values, spare = scratch
        _interval_losses(trees, self.rows, self._rule, stack, values, spare, losses)


@inlined
def _nth_lowest(values: np.ndarray, sign: float, heap: np.ndarray) -> float:
    """The n-th lowest of `sign * values`, where n is `len(heap)`, by a max-heap."""
    for i in range(len(heap)):
        heap[i] = np.inf
    for i in range(len(values)):
        value, place = sign * values[i], 0
        if value >= heap[0]:
            continue
        while 2 * place + 1 < len(heap):
            child = 2 * place + 1
            if child + 1 < len(heap) and heap[child + 1] > heap[child]:
                child += 1
            if heap[child] <= value:
                break
            heap[place], place = heap[child], child
        heap[place] = value
    return heap[0]


@summing_kernel
def _moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """The mean, the standard deviation, and how many values are at the overflow limit."""
    origin, total, first, second, overflows = values[0], 0.0, 0.0, 0.0, 0.0
    for i in range(len(weights)):
        offset = values[i] - origin
        total += weights[i]
        first += weights[i] * offset
        second += weights[i] * offset * offset
        overflows += 1.0 if abs(values[i]) >= LIMIT else 0.0
    mean = first / total
    return origin + mean, np.sqrt(max(second / total - mean * mean, 0.0)), overflows


@summing_kernel
def _weight_within(values: np.ndarray, weights: np.ndarray, low: float, high: float) -> float:
    total = 0.0
    for i in range(len(weights)):
        weight = weights[i]
        total += weight if (values[i] >= low) & (values[i] <= high) else 0.0
    return total


@inlined
def _loss(values: np.ndarray, rows: ClassRows, rule: _Rule, heap: np.ndarray) -> float:
    first, last = rows.bounds[rule.target], rows.bounds[rule.target + 1]
    mean, spread, overflows = _moments(values, rows.weights)
    if first == last or overflows > 0 or spread <= NOISE_FLOOR * max(abs(mean), 1.0):
        return rule.most_entropy + 3.0
    own = values[first:last]
    if rule.n_trimmed == NORMAL:
        mean, spread, _ = _moments(own, rows.weights[first:last])
        low, high = mean - 3 * spread, mean + 3 * spread
    else:
        low = _nth_lowest(own, 1.0, heap[: rule.n_trimmed + 1])
        high = -_nth_lowest(own, -1.0, heap[: rule.n_trimmed + 1])
    total = information = largest = own_weight = 0.0
    for c in range(len(rows.bounds) - 1):
        start, stop = rows.bounds[c], rows.bounds[c + 1]
        weight = _weight_within(values[start:stop], rows.weights[start:stop], low, high)
        if weight > 0:
            total += weight
            information += weight * np.log2(weight)
            largest = max(largest, weight)
            own_weight = weight if c == rule.target else own_weight
    if own_weight < largest:
        return rule.most_entropy + 2.0 - own_weight / total
    return 0.0 if own_weight == total else np.log2(total) - information / total


@kernel
def _interval_losses(
    trees: np.ndarray,
    rows: ClassRows,
    rule: _Rule,
    stack: Stack,
    values: np.ndarray,
    heap: np.ndarray,
    losses: np.ndarray,
) -> None:
    for slot in range(len(trees)):
        run_tree(trees[slot], rows.columns, rows.width, stack, values)
        losses[slot] = _loss(values, rows, rule, heap)
