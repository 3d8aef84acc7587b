"""The default method's selection criterion: a loss, a penalty per unit and a held-out test."""

import functools
import math
from typing import Any

import numpy as np

from evofeatures._core.seeds import derive, generator
from evofeatures._linear.folds import Split, assign_folds, fold_splits
from evofeatures._selection.auto.blend import Blend, BlendFit
from evofeatures._selection.auto.shortlist import AutoSelectionSettings, ShortlistedJob
from evofeatures._selection.dataset import SelectionData, sample_rows
from evofeatures._selection.job import FOLD_STREAM, LEARNER_STREAM, SCREEN_STREAM
from evofeatures._selection.objectives.base import Objective
from evofeatures._selection.objectives.folds import list_folds, shuffled_folds
from evofeatures._selection.statistics import Statistics

_FOLDS_FROM_ROWS = {4000: 2, 600: 3, 0: 5}  # More rows need fewer folds for as sure a loss.
_MOST_SPLITS = 10
# Half of Akaike's penalty, and all of it. A cross-validated loss already charges for overfitting.
_PENALTY_IF_SUPPORTED, _LEAST_PENALTY = 1.0, 2.0
# With more rows, the penalty would fall below the change in loss that refitting trees makes.
_MOST_COUNTED_ROWS = 4000
SURROGATE_FOLDS = 5
_HELD_OUT_PART, _MOST_BLOCKS, _BLOCK_ROWS = 4, 10, 6
# By how many standard errors a challenger must win on the held-out rows, which the start has the
# advantage of having seen. Among more columns than rows, it must be the margin of a test.
_MARGIN, _MARGIN_IF_WIDE = 1.0, 3.0


class Criterion(Objective):
    """An objective that also penalises size, and tests a new subset against the best so far.

    A quarter of the rows is held out from evolution, which sees only a surrogate: a faster loss on
    the other rows.
    """

    is_compiled = False

    def __init__(
        self, job: ShortlistedJob, stats: Statistics, settings: AutoSelectionSettings
    ) -> None:
        self.job, self._stats, self._settings = job, stats, settings
        self.data = job.data  # The rows that its losses are of.
        self.n_surrogate_rows = job.data.n_rows
        self._last_fit: BlendFit | None = None
        self._surrogate: Objective | None = None

    def surrogate_from(self, start: Any) -> Objective:
        """The loss that evolution from the subset `start` minimises, without the held-out rows."""
        self._surrogate = self._surrogate or self._make_surrogate(start)
        return self._surrogate

    def _make_surrogate(self, start: np.ndarray) -> Objective:
        raise NotImplementedError

    def block_losses(self, mask: np.ndarray) -> np.ndarray:
        """The loss on each block of the held-out rows."""
        raise NotImplementedError

    def standard_error(self, first: np.ndarray, second: np.ndarray) -> float:
        """The standard error of the difference between two subsets' losses; 0 if not known."""
        return 0.0

    def is_promising(self, surrogate_loss: float, incumbent: np.ndarray) -> bool:
        """Whether a subset with this surrogate loss is worth a full evaluation."""
        return True

    @property
    def can_hold_out(self) -> bool:
        return len(self._blocks) >= 2

    def confirms(self, challenger: np.ndarray, incumbent: np.ndarray) -> bool:
        """Whether `challenger` is clearly better on the held-out rows, by a paired t statistic.

        A smaller subset is credited with the penalty of the units that it spares.
        """
        losses = self.block_losses(incumbent)
        gains = losses - self.block_losses(challenger)
        losses, gains = losses[np.isfinite(gains)], gains[np.isfinite(gains)]
        if len(gains) < 2:
            return False
        penalties = self.least_gains(abs(losses.mean()))
        gains += max(penalties[incumbent].sum() - penalties[challenger].sum(), 0)
        margin = _MARGIN_IF_WIDE if self.job.starts_from_panel else _MARGIN
        return bool(gains.mean() > margin * gains.std(ddof=1) / math.sqrt(len(gains)) + 1e-12)

    def penalised(self, losses: Any, masks: np.ndarray, n_rows: int | None = None) -> Any:
        """An information criterion: log(loss), plus a penalty for each unit."""
        n_rows = min(n_rows or self.data.n_rows, _MOST_COUNTED_ROWS)
        # A user's scorer may pass 1, making the loss negative; there the curve goes on straight.
        fit = np.log(np.maximum(losses, 0) + 1 / n_rows) + np.minimum(losses, 0) * n_rows
        return fit + masks @ self._penalties / n_rows

    def least_gains(self, loss: float) -> np.ndarray:
        """By how much each unit must lower this loss to earn its penalty."""
        n_rows = min(self.data.n_rows, _MOST_COUNTED_ROWS)
        return (loss + 1 / n_rows) * self._penalties / n_rows

    @functools.cached_property
    def _penalties(self) -> np.ndarray:
        """Each unit's penalty. If unsupported, it is what the best of many gains by chance."""
        by_chance = math.log(max(self.job.n_candidates, 1)) / max(self.data.n_outputs - 1, 1)
        repeats = 1.0
        if (groups := self.data.groups) is not None and not self.job.varies_within_groups:
            repeats = len(groups) / len(np.unique(groups))
        penalties = np.where(
            self.job.is_supported, _PENALTY_IF_SUPPORTED, max(by_chance, _LEAST_PENALTY)
        )
        return self._settings.parsimony * repeats * penalties

    @functools.cached_property
    def blend(self) -> Blend:
        job = self.job
        boosts = not job.starts_from_panel or len(job.nonlinear) > 0
        seed = derive(job.seed, LEARNER_STREAM) % 2**32
        return Blend(job.data, self._blend_splits(), seed, boosts, lambda: self._stats.check_time())

    def blend_fit(self, mask: np.ndarray) -> BlendFit:
        if self._last_fit is None or not np.array_equal(self._last_fit.mask, mask):
            self._last_fit = self.blend.fit(mask)
        return self._last_fit

    def _blend_splits(self) -> list[Split]:
        """The blend's cross-validation splits: the user's, merged down to ten, or our own."""
        data, rng = self.job.data, generator(self.job.seed, FOLD_STREAM)
        if self.job.asked.cv is None:
            if data.groups is not None and len(np.unique(data.groups)) < 2:
                raise ValueError("groups must hold at least 2 different groups.")
            n_folds = next(n for rows, n in _FOLDS_FROM_ROWS.items() if data.n_rows >= rows)
            splits = fold_splits(assign_folds(data.strata, n_folds, rng, data.groups))
        else:
            folds = list_folds(self.job.asked.cv, data)
            splits = list(folds.splits())
            if len(splits) > _MOST_SPLITS and len(folds.rounds) == 1:  # Such as leave-one-out.
                rows = folds.rounds[0].rows
                tests = [
                    np.concatenate([test for _, test in splits[first::_MOST_SPLITS]])
                    for first in range(_MOST_SPLITS)
                ]
                splits = [(np.setdiff1d(rows, test), test) for test in tests]
        # The first rows of a test set then are a fair sample of it.
        return [(train, rng.permutation(test)) for train, test in splits[:_MOST_SPLITS]]

    @functools.cached_property
    def _blocks(self) -> list[np.ndarray]:
        """The held-out rows, in stratified blocks of whole groups."""
        data, rng = self.data, generator(self.job.seed, FOLD_STREAM, 1)
        count = min(data.n_rows // (_HELD_OUT_PART * _BLOCK_ROWS), _MOST_BLOCKS)
        folds = assign_folds(data.strata, max(count, 1) * _HELD_OUT_PART, rng, data.groups)
        held_out = np.unique(folds)[_HELD_OUT_PART - 1 :: _HELD_OUT_PART]
        return [np.flatnonzero(folds == fold) for fold in held_out]

    def _surrogate_data(self, most_rows: int) -> SelectionData:
        """A sample of the rows that are not held out."""
        rows = np.setdiff1d(np.arange(self.data.n_rows), np.concatenate(self._blocks))
        data = self.data.with_rows(rows)
        data = data.with_rows(sample_rows(data, most_rows, generator(self.job.seed, SCREEN_STREAM)))
        self.n_surrogate_rows = data.n_rows
        return data

    def _surrogate_folds(self, data: SelectionData, count: int = SURROGATE_FOLDS) -> Any:
        return shuffled_folds(data, generator(self.job.seed, FOLD_STREAM, 2), count)
