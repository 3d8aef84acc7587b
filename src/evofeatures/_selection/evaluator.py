"""Scores masks for a search: skips repeats, watches the clock and remembers the best."""

import hashlib
import math
from typing import NamedTuple

import numpy as np

from evofeatures._core.clock import search_clock
from evofeatures._core.stored import stored
from evofeatures._core.threads import Threads
from evofeatures._search.loop import Budget, OutOfTime
from evofeatures._selection.objectives.base import Objective
from evofeatures._selection.space import Space

WORST = 1e9
"""The loss of an empty or failed subset. It is finite, so that differences stay numbers."""

_CACHE_ENTRIES = 30_000  # About 4 MB.
_SECONDS_BETWEEN_CHECKS = 0.2
_LONGEST_EVALUATION = 1.5  # Seconds. A kernel cannot be interrupted.


@stored("subset")
class Subset(NamedTuple):
    mask: np.ndarray
    loss: float
    size: int
    cuts: np.ndarray | None = None  # One for each selected unit.


class Archive:
    """The Pareto front of size and loss over all valid subsets seen, smallest first."""

    def __init__(self) -> None:
        self.front: list[Subset] = []

    def offer(
        self, masks: np.ndarray, losses: np.ndarray, sizes: np.ndarray, cuts: np.ndarray | None
    ) -> None:
        """Add the subsets that nothing on the front dominates, and drop those that they do."""
        to_beat = np.array([WORST, *(subset.loss for subset in self.front)])
        place = np.searchsorted([subset.size for subset in self.front], sizes, side="right")
        for row in np.flatnonzero(losses < to_beat[place]):
            loss, size = float(losses[row]), int(sizes[row])
            if not any(old.size <= size and old.loss <= loss for old in self.front):
                mask = masks[row].copy()
                new = Subset(mask, loss, size, None if cuts is None else cuts[row, mask])
                kept = [old for old in self.front if old.size < size or old.loss < loss]
                self.front = sorted([*kept, new], key=lambda subset: subset.size)


class Evaluator:
    """Gives the losses of masks, and offers each to the archive. It is `Turn.evaluate`."""

    def __init__(
        self, objective: Objective, space: Space, archive: Archive, threads: Threads, budget: Budget
    ) -> None:
        self._objective, self._space, self._archive = objective, space, archive
        self._threads, self._budget = threads, budget
        self._cache: dict[bytes, float] = {}
        self._seconds_per_mask = self._expected_seconds = 0.0
        self._has_scored = False  # The first call may compile, which says nothing of the next.
        self._others: dict[Objective, Evaluator] = {}
        self.n_asked = self.summed_sizes = 0
        self.log: list[tuple[float, np.ndarray]] | None = None  # A list gets each loss and mask.

    def __call__(self, masks: np.ndarray, cuts: np.ndarray | None = None) -> np.ndarray:
        """The masks' losses. A mask over the cap is scored, but can never be the result."""
        masks = self._checked(masks)
        sizes, losses = self._space.sizes(masks), np.empty(len(masks))
        if len(masks) and not self._has_begun:
            self._refuse_if_too_slow(masks[sizes.argmax()])
        start = 0
        while start < len(masks):
            self.check_time()
            count = int(_SECONDS_BETWEEN_CHECKS / (self._seconds_per_mask or math.inf))
            part = slice(start, start + max(count // self._threads.count, 1) * self._threads.count)
            own_cuts = None if cuts is None else cuts[part]
            losses[part] = self._look_up(masks[part], sizes[part], own_cuts)
            valid_losses = np.where(self._space.allows(masks[part]), losses[part], WORST)
            self._archive.offer(masks[part], valid_losses, sizes[part], own_cuts)
            start = part.stop
        if self.log is not None:
            self.log += zip(losses.tolist(), masks.copy(), strict=True)
        self.n_asked += len(masks)
        self.summed_sizes += int(sizes.sum())
        return losses

    def with_objective(self, objective: Objective, masks: np.ndarray) -> np.ndarray:
        """The masks' losses under another objective. They are counted, but not archived."""
        if objective not in self._others:
            parts = self._space, Archive(), self._threads, self._budget
            self._others[objective] = Evaluator(objective, *parts)
        self.check_time()
        losses = self._others[objective](masks)
        if self.log is not None:
            self.log += zip(losses.tolist(), masks.copy(), strict=True)
        self.n_asked += len(masks)
        self.summed_sizes += int(self._space.sizes(masks).sum())
        return losses

    def check_time(self) -> None:
        """Raise OutOfTime if one more evaluation would not fit. The first is always made."""
        needed = self._seconds_per_mask or self._expected_seconds
        if self._has_begun and (self._budget.cut_short or self._budget.remaining() < needed):
            raise OutOfTime

    @property
    def _has_begun(self) -> bool:
        return bool(self._archive.front) or self._has_scored

    def _checked(self, masks: np.ndarray) -> np.ndarray:
        """Refuse masks of the wrong type or shape, since the kernels check no bounds."""
        masks, width = np.ascontiguousarray(masks), self._space.n_units
        if masks.dtype != bool or masks.shape[1:] != (width,):
            raise ValueError(
                f"evaluate takes booleans, with a row of {width:,} for each subset; got "
                f"{masks.dtype} of shape {masks.shape}."
            )
        return masks

    def _refuse_if_too_slow(self, mask: np.ndarray) -> None:
        if (seconds := self._objective.seconds(mask)) > _LONGEST_EVALUATION:
            raise ValueError(
                f"This search does not scale to this table: scoring one subset of "
                f"{self._space.sizes(mask) + self._space.n_fixed:,} columns would take about "
                f"{seconds:,.0f} s, and it needs thousands. Use 'auto' with its default settings: "
                "it searches a sample of the rows and a shortlist of the columns."
            )
        self._expected_seconds = seconds

    def _look_up(
        self, masks: np.ndarray, sizes: np.ndarray, cuts: np.ndarray | None
    ) -> list[float]:
        """The masks' losses, computing only those that are not in the cache."""
        if cuts is not None:
            return self._compute(masks, cuts)
        if len(self._cache) > _CACHE_ENTRIES:
            self._cache.clear()
        keys = [hashlib.blake2b(row, digest_size=16).digest() for row in np.packbits(masks, axis=1)]
        unseen = {
            key: row
            for row, key in enumerate(keys)
            if key not in self._cache and (sizes[row] or self._space.n_fixed)
        }
        if unseen:
            self._cache.update(
                zip(unseen, self._compute(masks[list(unseen.values())]), strict=True)
            )
        return [self._cache.get(key, WORST) for key in keys]

    def _compute(self, masks: np.ndarray, cuts: np.ndarray | None = None) -> list[float]:
        started = search_clock()
        if cuts is None:
            losses = self._objective.losses(masks, self._threads)
        else:
            losses = self._objective.losses_at(masks, cuts, self._threads)
        if self._has_scored or not self._objective.is_compiled:
            self._seconds_per_mask = (search_clock() - started) / len(masks)
        self._has_scored = True
        # Rounding makes equal error counts equal losses, whatever order they were summed in.
        return [round(loss, 13) if abs(loss) < WORST else WORST for loss in losses.tolist()]
