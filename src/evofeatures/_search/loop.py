"""The one loop: steps a search until it ends, time runs out or the user interrupts."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from evofeatures._search.progress import Progress

StopReason = Literal["max_iter", "converged", "max_time", "interrupted"]
Record = dict[str, float]


class OutOfTime(Exception):
    """Abandons a step that cannot finish within `max_time`."""


@dataclass
class Budget:
    """The wall-clock time of one `fit`, shared by all its stages, and why it was cut short."""

    max_time: float | None = None
    cut_short: Literal["max_time", "interrupted"] | None = None
    _started: float = field(default_factory=time.perf_counter)

    def remaining(self) -> float:
        if self.max_time is None:
            return math.inf
        return self.max_time - (time.perf_counter() - self._started)

    def interrupt(self) -> None:
        self.cut_short = "interrupted"
        warnings.warn("Interrupted: keeping the best result so far.", stacklevel=2)


def advance(
    step: Callable[[], Record | None],
    history: list[Record],
    max_iter: int,
    budget: Budget,
    progress: Progress,
) -> StopReason:
    """Append `step()`'s records to `history` until it holds iterations 0 to `max_iter`.

    Iteration 0 scores the starting population and always runs, so there is always a result.
    `step` returns None when the search has nothing left to try. It must publish its new state
    last, so that an interruption leaves the previous iteration whole.
    """
    last_step_seconds = 0.0
    try:
        while len(history) <= max_iter:
            if history and budget.remaining() < last_step_seconds:
                budget.cut_short = "max_time"
            if history and budget.cut_short:
                return budget.cut_short
            started = time.perf_counter()
            record = step()
            if record is None:
                return "converged"
            # The first steps may include compilation, which says nothing about the next one.
            last_step_seconds = time.perf_counter() - started if len(history) > 1 else 0.0
            history.append({"iteration": len(history), **record})
            progress.advance()
    except OutOfTime:
        budget.cut_short = "max_time"
        return "max_time"
    except KeyboardInterrupt:
        if not history:
            raise
        budget.interrupt()
        return "interrupted"
    return "max_iter"
