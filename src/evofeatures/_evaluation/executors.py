"""Runs independent jobs in this process, in worker processes, or on a Dask cluster."""

import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass
from itertools import islice
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

from evofeatures._core.extras import import_extra
from evofeatures._core.threads import thread_count

# Jobs handed to a Dask scheduler ahead of their results. It bounds the tables held there.
DASK_BACKLOG = 2000

# A job is (data, task). Neighbouring jobs share one `data` object, which a cluster receives once.
Job = tuple[Any, Any]
Work = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Crash:
    """Stands for the result of a job that killed the process it ran in."""

    cause: str


def execute(
    work: Work, jobs: Iterable[Job], n_jobs: int | None, scheduler: str | None
) -> Iterator[tuple[Any, Any]]:
    """Yield `(task, work(data, task))` as jobs finish, reading `jobs` only a little ahead."""
    if scheduler is not None:
        return _on_dask(work, iter(jobs), scheduler)
    if n_jobs is not None:
        return _in_processes(work, iter(jobs), thread_count(n_jobs))
    return ((task, work(data, task)) for data, task in jobs)


def _in_processes(work: Work, jobs: Iterator[Job], count: int) -> Iterator[tuple[Any, Any]]:
    # A pool per worker: a shared pool fails every job when one dies, and hides which one it was.
    idle = [ProcessPoolExecutor(max_workers=1) for _ in range(count)]
    running: dict[Future[Any], tuple[ProcessPoolExecutor, Any]] = {}
    try:
        while True:
            for data, task in islice(jobs, len(idle)):
                pool = idle.pop()
                running[pool.submit(work, data, task)] = (pool, task)
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                pool, task = running.pop(future)
                if isinstance(future.exception(), BrokenExecutor):
                    pool.shutdown(kill_workers=True)
                    idle.append(ProcessPoolExecutor(max_workers=1))
                    yield task, Crash(" ".join(str(future.exception()).split()))
                else:
                    idle.append(pool)
                    yield task, future.result()
    finally:
        for pool in idle + [pool for pool, _ in running.values()]:
            pool.shutdown(kill_workers=True)


def _on_dask(work: Work, jobs: Iterator[Job], address: str) -> Iterator[tuple[Any, Any]]:
    distributed = import_extra("distributed", "dask", "A scheduler")
    with distributed.Client(address, set_as_default=False) as client:
        _check_workers(client.nthreads())
        submitted = _submit(client, work, jobs)
        tasks = dict(islice(submitted, DASK_BACKLOG))
        finishing = distributed.as_completed(list(tasks), loop=client.loop)
        for future in finishing:
            try:
                result = future.result()
            except distributed.KilledWorker as error:
                result = Crash(f"It killed {error.allowed_failures + 1} Dask workers.")
            yield tasks.pop(future), result
            for following, task in islice(submitted, 1):
                tasks[following] = task
                finishing.add(following)


def _submit(client: Any, work: Work, jobs: Iterator[Job]) -> Iterator[tuple[Any, Any]]:
    """Submit each job to Dask as it is asked for, and send each table only once."""
    latest = remote = None
    for data, task in jobs:
        if data is not latest:
            # A task, not `scatter`: the scheduler can repeat it if the worker holding it dies.
            latest, remote = data, client.submit(_hold, data, key=f"table-{uuid.uuid4().hex}")
        yield client.submit(work, remote, task, key=f"run-{uuid.uuid4().hex}"), task


def _hold(data: Any) -> Any:
    return data


def _check_workers(threads: dict[str, int]) -> None:
    if not threads:
        warnings.warn("The Dask scheduler has no workers yet: waiting for one.", stacklevel=2)
    elif max(threads.values()) > 1:
        warnings.warn(
            "Start Dask workers with --nthreads 1: runs that share a process share its CPU clock.",
            stacklevel=2,
        )
