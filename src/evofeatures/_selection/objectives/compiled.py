"""Wrappers that run in kernels: k nearest neighbours, naive Bayes and ridge."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from evofeatures._measures import knn, naive_bayes, subset_ridge
from evofeatures._selection.dataset import Scaling, SelectionData, scaled
from evofeatures._selection.objectives.base import KernelObjective
from evofeatures._selection.objectives.folds import Folds, Round
from evofeatures._selection.objectives.metrics import Metric


class KernelLearner:
    """Connects one kernel to `CompiledWrapper`."""

    losses: ClassVar[Any]

    def arrange(
        self, columns: np.ndarray, truth: np.ndarray, data: SelectionData, fold: Round
    ) -> Any:
        """The kernel's data for one round. `columns` and `truth` are in the round's order."""
        raise NotImplementedError

    def scratch(self, arranged: Any, data: SelectionData) -> Any:
        raise NotImplementedError

    def seconds(self, n_features: int, fold: Round) -> float:
        """One round's part of `Objective.seconds`."""
        return 0.0


@dataclass(frozen=True)
class Neighbours(KernelLearner):
    n_neighbors: int = 5
    count_ties: bool = False
    losses = staticmethod(knn.knn_losses)

    def arrange(
        self, columns: np.ndarray, truth: np.ndarray, data: SelectionData, fold: Round
    ) -> Any:
        classify = data.classes is not None
        return knn.KnnData(
            panels=knn.to_panels(columns),
            fold_ends=np.repeat(fold.starts[1:], np.diff(fold.starts)),
            slots=(truth * classify).astype(np.uint32),
            amounts=np.ones(len(truth)) if classify else truth,
            n_neighbors=int(self.n_neighbors),
            count_ties=self.count_ties,
        )

    def scratch(self, arranged: Any, data: SelectionData) -> Any:
        return knn.knn_scratch(arranged, data.n_outputs)

    def seconds(self, n_features: int, fold: Round) -> float:
        n_rows, n_held_out = len(fold.rows), int(fold.starts[-1])
        return 2.6e-11 * n_held_out * (n_rows - n_held_out / 2) * (n_features + 16)


@dataclass(frozen=True)
class NaiveBayes(KernelLearner):
    smoothing: float = 1e-9
    losses = staticmethod(naive_bayes.bayes_losses)

    def arrange(
        self, columns: np.ndarray, truth: np.ndarray, data: SelectionData, fold: Round
    ) -> Any:
        columns = np.ldexp(columns, -np.frexp(np.abs(columns).max())[1])
        labels = truth.astype(np.int64)
        return naive_bayes.bayes_data(columns, labels, data.n_outputs, fold.starts, self.smoothing)

    def scratch(self, arranged: Any, data: SelectionData) -> Any:
        return naive_bayes.bayes_scratch(arranged)


@dataclass(frozen=True)
class Ridge(KernelLearner):
    alpha: float = 1.0
    losses = staticmethod(subset_ridge.ridge_losses)

    def arrange(
        self, columns: np.ndarray, truth: np.ndarray, data: SelectionData, fold: Round
    ) -> Any:
        targets = truth[None]
        if data.classes is not None:
            targets = np.where(np.arange(data.n_outputs)[:, None] == truth, 1.0, -1.0)
        centred = columns - columns.mean(axis=1, keepdims=True)
        return subset_ridge.RidgeData(centred, targets, fold.starts, self.alpha)

    def scratch(self, arranged: Any, data: SelectionData) -> Any:
        return subset_ridge.ridge_scratch(arranged)

    def seconds(self, n_features: int, fold: Round) -> float:
        side, other = sorted((n_features, len(fold.rows)))
        return 2e-10 * side**2 * (other + (len(fold.starts) - 1) * side / 6)


class CompiledWrapper(KernelObjective[list[Any]]):
    """The cross-validated loss of a compiled learner."""

    def __init__(
        self,
        data: SelectionData,
        folds: Folds,
        learner: KernelLearner,
        metric: Metric,
        scaling: Scaling,
    ) -> None:
        self._data, self._folds, self._learner, self._metric = data, folds, learner, metric
        self.ceiling, self.scale = metric.ceiling, metric.scale
        columns = scaled(data.columns, scaling)
        self._truths = [metric.truth[fold.rows] for fold in folds.rounds]
        self._rounds = rounds = [
            learner.arrange(columns.take(fold.rows, axis=1), truth, data, fold)
            for fold, truth in zip(folds.rounds, self._truths, strict=True)
        ]
        super().__init__(
            lambda: [learner.scratch(arranged, data) for arranged in rounds],
            len(rounds) * columns.size * data.n_rows / 8,
        )

    def seconds(self, mask: np.ndarray) -> float:
        n_features = int(self._data.feature_masks(mask[None]).sum())
        return sum(self._learner.seconds(n_features, fold) for fold in self._folds.rounds)

    def fill(self, scratch: list[Any], masks: np.ndarray, losses: np.ndarray) -> None:
        features = self._data.feature_masks(masks)
        rounds = zip(self._rounds, scratch, self._truths, self._metric.weights, strict=True)
        for arranged, own, truth, weights in rounds:
            self._learner.losses(arranged, own, features, truth, weights, self._metric.kind, losses)
