"""What the engine asks of a fitness, and the fitness of a tree as a classifier."""

from typing import Any

import numpy as np

from evofeatures._core.jit import kernel, summing_kernel
from evofeatures._core.lanes import padded_rows
from evofeatures._gp.single_tree.rows import ClassRows
from evofeatures._trees.interpret import Stack, new_stack, run_tree


class Fitness:
    """Scores trees on `rows`. A loss is never NaN, and a run ends when one reaches `perfect`."""

    rows: ClassRows
    perfect = 0.0

    def scratch(self, max_nodes: int) -> Any:
        """One thread's working memory."""
        return new_stack(np.float64), padded_rows(1, self.rows.width, np.float64)[0]

    def score(self, trees: np.ndarray, scratch: Any, losses: np.ndarray) -> None:
        raise NotImplementedError


class Misclassification(Fitness):
    """1 - (w·TPR + (1 - w)·TNR) of the rule that an output above zero means class `target`.

    `w` is `positive_weight`. None makes it the class's share of the rows: the plain error rate.
    `class_weights` then multiply the cost of each class's mistakes.
    """

    perfect = 1e-6  # Any error below this is on rows of almost no weight.

    def __init__(
        self,
        rows: ClassRows,
        target: int,
        positive_weight: float | None,
        class_weights: np.ndarray | None = None,
    ) -> None:
        self.rows = rows
        self._first, self._last = map(int, rows.bounds[target : target + 2])
        is_own = np.zeros(len(rows.weights), bool)
        is_own[self._first : self._last] = True
        self._costs = rows.weights / rows.weights.sum()
        if positive_weight is not None:
            for side, total in ((is_own, positive_weight), (~is_own, 1 - positive_weight)):
                self._costs[side] *= total / (self._costs[side].sum() or 1.0)
        if class_weights is not None:
            self._costs *= class_weights.repeat(np.diff(rows.bounds))
            self._costs /= self._costs.sum()

    def score(self, trees: np.ndarray, scratch: Any, losses: np.ndarray) -> None:
        columns, width = self.rows.columns, self.rows.width
        stack, values = scratch
        _misclassified(
            trees, columns, width, self._costs, self._first, self._last, stack, values, losses
        )


def one_vs_rest(
    rows: ClassRows, positive_weight: float | None = 0.5, class_weights: np.ndarray | None = None
) -> list[Misclassification]:
    """A fitness for each class; of two classes, for the second alone."""
    targets = range(rows.n_classes) if rows.n_classes > 2 else [1]
    return [Misclassification(rows, target, positive_weight, class_weights) for target in targets]


@summing_kernel
def _cost_where(values: np.ndarray, costs: np.ndarray, is_positive: bool) -> float:
    total = 0.0
    for i in range(len(costs)):
        cost = costs[i]
        total += cost if (values[i] > 0) == is_positive else 0.0
    return total


@kernel
def _misclassified(
    trees: np.ndarray,
    columns: np.ndarray,
    width: int,
    costs: np.ndarray,
    first: int,
    last: int,
    stack: Stack,
    values: np.ndarray,
    losses: np.ndarray,
) -> None:
    for slot in range(len(trees)):
        run_tree(trees[slot], columns, width, stack, values)
        losses[slot] = 0.0
        for start, stop, is_own in (
            (0, first, False),
            (first, last, True),
            (last, len(costs), False),
        ):
            losses[slot] += _cost_where(values[start:stop], costs[start:stop], not is_own)
