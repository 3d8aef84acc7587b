"""The objectives of the high-dimensional swarms: cached distances, class margin and cut points."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evofeatures._core.threads import Threads
from evofeatures._measures import pair_sums
from evofeatures._selection.dataset import SelectionData
from evofeatures._selection.objectives.base import KernelObjective, Objective
from evofeatures._selection.statistics import Statistics

MAX_PAIRED_ROWS = 3000
MOST_PARTICLES = 300


class PairedRows(KernelObjective[pair_sums.PairSums]):
    """Leave-one-out 1-NN error, class margin, or a mix, from cached n x n matrices.

    A mask costs time in proportion to how much it differs from a recent one, which suits local
    search. `n_matrices` is the number of subsets that are searched side by side.
    """

    def __init__(
        self,
        stats: Statistics,
        error_weights: np.ndarray,
        manhattan: bool,
        margin_weight: float = 0.0,
        n_matrices: int = 1,
    ) -> None:
        self._data, self._error_weights = stats.data, error_weights * (1 - margin_weight)
        self._manhattan, self._margin_weight = manhattan, margin_weight
        self._columns = pair_sums.on_grid(stats.unit_range)
        shape = len(stats.unit_range), stats.data.n_rows
        operations = stats.unit_range.size * stats.data.n_rows / 4
        super().__init__(lambda: pair_sums.new_pair_sums(*shape, n_matrices), operations)

    def seconds(self, mask: np.ndarray) -> float:
        return 1e-10 * self._data.n_rows**2 * int(self._data.feature_masks(mask[None]).sum())

    def fill(self, scratch: pair_sums.PairSums, masks: np.ndarray, losses: np.ndarray) -> None:
        features, labels = self._data.feature_masks(masks), self._data.labels
        mix = self._manhattan, self._error_weights, self._margin_weight
        pair_sums.paired_losses(scratch, self._columns, labels, features, *mix, losses)


class WithMargin(Objective):
    """Any wrapper, mixed with the class margin."""

    def __init__(self, wrapper: Objective, stats: Statistics, margin_weight: float) -> None:
        self._wrapper, self._wrapper_weight = wrapper, 1 - margin_weight
        no_errors = np.zeros(stats.data.n_rows)
        self._margin = PairedRows(stats, no_errors, True, margin_weight, MOST_PARTICLES)
        self.is_compiled = wrapper.is_compiled

    def seconds(self, mask: np.ndarray) -> float:
        return self._wrapper.seconds(mask) + self._margin.seconds(mask)

    def losses(self, masks: np.ndarray, threads: Threads) -> np.ndarray:
        errors = self._wrapper.losses(masks, threads)
        return self._wrapper_weight * errors + self._margin.losses(masks, threads)


class Binarised(Objective):
    """A wrapper on the bits `value > cut`. Cuts are shares of a feature's range."""

    def __init__(self, stats: Statistics, wrap: Callable[[SelectionData], Objective]) -> None:
        self._stats, self._wrap = stats, wrap
        self._data = replace(stats.data, columns=stats.unit_range)
        self._fixed_cuts = stats.entropy_cuts[0][stats.data.unit_of == stats.data.n_units]
        sample = wrap(self._data.with_units(np.arange(min(stats.data.n_units, 1))))
        self.ceiling, self.scale = sample.ceiling, sample.scale
        self.is_compiled = sample.is_compiled

    def seconds(self, mask: np.ndarray) -> float:
        subset = self._data.with_units(np.flatnonzero(mask))
        return self._wrap(subset).seconds(np.ones(subset.n_units, bool))

    def losses(self, masks: np.ndarray, threads: Threads) -> np.ndarray:
        return self.losses_at(masks, np.broadcast_to(self._stats.unit_cuts, masks.shape), threads)

    def losses_at(self, masks: np.ndarray, cuts: np.ndarray, threads: Threads) -> np.ndarray:
        losses, alone = np.empty(len(masks)), Threads()

        def work(_: int, index: int, __: int) -> None:
            bits = self.binarise(masks[index], cuts[index])
            wrapper = self._wrap(bits)
            losses[index] = wrapper.losses(np.ones((1, bits.n_units), bool), alone)[0]
            self.failure = wrapper.failure or self.failure

        threads.share(work, len(masks), 1)
        return losses

    def binarise(self, mask: np.ndarray, cuts: np.ndarray) -> SelectionData:
        subset = self._data.with_units(np.flatnonzero(mask))
        searched = subset.unit_of[subset.unit_of < subset.n_units]
        feature_cuts = np.concatenate([cuts[mask][searched], self._fixed_cuts])
        return replace(subset, columns=(subset.columns > feature_cuts[:, None]).astype(np.float64))
