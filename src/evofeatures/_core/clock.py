"""The clock that enforces `max_time`. It does not count the time spent compiling kernels."""

import time

from numba.core import event

_compiling = event.TimingListener()
event.register("numba:compile", _compiling)


def search_clock() -> float:
    """Seconds from an arbitrary start."""
    return time.perf_counter() - (_compiling.duration if _compiling.done else 0.0)
