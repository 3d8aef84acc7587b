"""Runs serial `nogil` kernels on our own threads, which survive fork and nesting."""

import functools
import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from typing import Self

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is one thread and -1 is every core."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, int | np.integer):
        raise ValueError(f"n_jobs must be None or an integer; got {n_jobs!r}.")
    return n_jobs if n_jobs > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1)


def single_threaded_libraries() -> AbstractContextManager[object]:
    """Hold BLAS and OpenMP to one thread, whose sums do not depend on the number of cores."""
    return _thread_pools().limit(limits=1)


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # Finding the libraries takes milliseconds.


class Threads:
    """A thread pool that lives for one `with` block. The calling thread is member 0."""

    def __init__(self, n_jobs: int | None = None) -> None:
        self.count = thread_count(n_jobs)
        self._pool = ThreadPoolExecutor(max(self.count - 1, 1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown()

    def share(
        self, work: Callable[[int, int, int], object], n_items: int, chunk: int, taper: bool = False
    ) -> None:
        """Call `work(member, start, stop)` until every item is done, `chunk` items at a time.

        Ctrl-C takes effect between calls, so choose `chunk` to keep one call short. With
        `taper`, chunks shrink towards the end, so that the threads finish together.
        """
        bounds = [0]
        while left := n_items - bounds[-1]:
            fair = max(left // (2 * self.count), 2) if taper and self.count > 1 else left
            bounds.append(bounds[-1] + min(chunk, fair, left))
        chunks = list(itertools.pairwise(bounds))[::-1]

        def take_chunks(member: int) -> None:
            try:
                while True:
                    try:
                        start, stop = chunks.pop()
                    except IndexError:
                        return
                    work(member, start, stop)
            finally:
                chunks.clear()  # After a failure, the other members stop too.

        members = range(1, min(self.count, len(chunks)))
        others = [self._pool.submit(take_chunks, member) for member in members]
        try:
            take_chunks(0)
        except BaseException:
            wait(others)
            raise
        for other in others:
            other.result()

    def share_by_ticket(
        self, work: Callable[[int, np.ndarray, int], object], n_items: int, chunk: int
    ) -> None:
        """Like `share`, for a kernel that claims its items one by one from an atomic counter.

        `work(member, tickets, stop)` calls `take_ticket(tickets)` until that returns `stop` or
        more. The threads then finish within one item of each other, and return to Python once
        for about `chunk` items.
        """
        step = chunk * self.count
        for start in range(0, n_items, step):
            tickets, stop = np.array([start]), min(start + step, n_items)
            self.share(
                lambda member, *_, tickets=tickets, stop=stop: work(member, tickets, stop),
                min(self.count, stop - start),
                chunk=1,
            )
