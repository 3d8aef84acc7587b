"""The interface of an objective, which gives each subset a loss."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from evofeatures._core.threads import Threads

_CHUNK_OPERATIONS = 2e8
Scratch = TypeVar("Scratch")


class Objective:
    """Maps masks over units to losses. About 0 is perfect and about 1 is useless."""

    ceiling = 1.0
    scale = 1.0
    failure = ""  # Why a loss was last NaN.
    is_compiled = True  # If so, the first call may be slow for that reason alone.

    def losses(self, masks: np.ndarray, threads: Threads) -> np.ndarray:
        raise NotImplementedError

    def losses_at(self, masks: np.ndarray, cuts: np.ndarray, threads: Threads) -> np.ndarray:
        """The losses when each unit is turned into a bit at its cut."""
        raise NotImplementedError

    def score(self, loss: float, mask: np.ndarray) -> float:
        """The figure shown to the user for a mask with this loss. Higher is better."""
        return self.ceiling - self.scale * loss

    def seconds(self, mask: np.ndarray) -> float:
        """Roughly how long a kernel takes on this mask, where that grows faster than the table.

        It is reckoned from sizes, so that every machine refuses the same searches.
        """
        return 0.0


class KernelObjective(Objective, Generic[Scratch]):
    """An objective whose masks are shared among threads, each with its own scratch."""

    def __init__(self, new_scratch: Callable[[], Scratch], operations_per_mask: float) -> None:
        self._new_scratch = new_scratch
        self._scratches: dict[int, Scratch] = {}
        self._longest_chunk = max(int(_CHUNK_OPERATIONS / operations_per_mask), 1)

    def fill(self, scratch: Scratch, masks: np.ndarray, losses: np.ndarray) -> None:
        """Write the masks' losses over the zeros in `losses`."""
        raise NotImplementedError

    def losses(self, masks: np.ndarray, threads: Threads) -> np.ndarray:
        losses = np.zeros(len(masks))

        def work(member: int, start: int, stop: int) -> None:
            if member not in self._scratches:
                self._scratches[member] = self._new_scratch()
            self.fill(self._scratches[member], masks[start:stop], losses[start:stop])

        threads.share(work, len(masks), self._longest_chunk, taper=True)
        return losses


class Guided(Objective):
    """Steers the search by one objective and reports the scores of another."""

    def __init__(self, searched: Objective, reported: Objective) -> None:
        self._searched, self._reported = searched, reported
        self.ceiling, self.scale = reported.ceiling, reported.scale
        self.is_compiled, self._alone = searched.is_compiled, Threads()

    def losses(self, masks: np.ndarray, threads: Threads) -> np.ndarray:
        losses = self._searched.losses(masks, threads)
        self.failure = self._searched.failure or self._reported.failure
        return losses

    def score(self, loss: float, mask: np.ndarray) -> float:
        return self._reported.score(self._reported.losses(mask[None], self._alone)[0], mask)

    def seconds(self, mask: np.ndarray) -> float:
        return self._searched.seconds(mask)
