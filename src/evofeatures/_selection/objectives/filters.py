"""Filters: objectives that measure discretised columns and fit no learner."""

import numpy as np

from evofeatures._measures import information, partitions
from evofeatures._selection.objectives.base import KernelObjective, Objective
from evofeatures._selection.statistics import Statistics

_JOINT_MEASURES = {
    "group_entropy": partitions.GROUP_ENTROPY,
    "rough_set": partitions.ROUGH_SET,
    "probabilistic_rough_set": partitions.PROBABILISTIC_ROUGH_SET,
    "consistency": partitions.CONSISTENCY,
}
FILTERS = ("mutual_information", *_JOINT_MEASURES)


def make_filter(name: str, stats: Statistics, relevance_weight: float, purity: float) -> Objective:
    data = stats.discrete
    if name == "mutual_information":
        return _Pairwise(data, relevance_weight)
    if name == "group_entropy":
        best = relevance_weight * data.label_entropy
        return _Joint(data, partitions.GROUP_ENTROPY, relevance_weight, best)
    best = 2.0 if name == "probabilistic_rough_set" else 1.0
    return _Joint(data, _JOINT_MEASURES[name], purity, best)


def _with_fixed(masks: np.ndarray, data: information.Discrete) -> np.ndarray:
    full = np.ones((len(masks), len(data.codes)), bool)
    full[:, : masks.shape[1]] = masks
    return full


class _Pairwise(KernelObjective[tuple[np.ndarray, np.ndarray]]):
    """Relevance less redundancy, both as sums of pairwise mutual information."""

    def __init__(self, data: information.Discrete, weight: float) -> None:
        self._data, self._weight, self._memory = data, weight, information.pair_memory(data)
        self.ceiling = self.scale = weight * float(data.relevance.sum()) or 1.0
        width = len(data.codes)
        super().__init__(
            lambda: (information.pair_table(), np.empty(width + 1, np.int32)), width**2
        )

    def seconds(self, mask: np.ndarray) -> float:
        n_cut = np.count_nonzero(self._data.levels[: len(mask)][mask] > 1)
        return 5e-10 * n_cut**2 * len(self._data.labels)

    def fill(
        self, scratch: tuple[np.ndarray, np.ndarray], masks: np.ndarray, losses: np.ndarray
    ) -> None:
        masks = _with_fixed(masks, self._data)
        information.pairwise_fitness(
            self._data, masks, self._weight, self._memory, *scratch, losses
        )
        losses[:] = 1 - losses / self.scale


class _Joint(KernelObjective[partitions.PartitionScratch]):
    """A measure of the partition of the rows by the joint values of the subset's columns."""

    def __init__(self, data: information.Discrete, measure: int, alpha: float, best: float) -> None:
        self._data, self._measure, self._alpha = data, measure, float(alpha)
        self.ceiling = self.scale = best or 1.0
        super().__init__(lambda: partitions.partition_scratch(data), 10 * data.codes.size)

    def fill(
        self, scratch: partitions.PartitionScratch, masks: np.ndarray, losses: np.ndarray
    ) -> None:
        masks = _with_fixed(masks, self._data)
        partitions.joint_fitness(self._data, scratch, masks, self._measure, self._alpha, losses)
        losses[:] = 1 - losses / self.scale
