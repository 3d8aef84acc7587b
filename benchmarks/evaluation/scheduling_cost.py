"""What the benchmark runner adds to each run: in one process, and through a Dask scheduler.

    python benchmarks/evaluation/scheduling_cost.py

The method does no work, so all the time is overhead. The client and the scheduler are one process
each, so their CPU time per run limits how many workers they can keep busy.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from distributed import Client
from sklearn.datasets import make_friedman1

from evofeatures import bench

RUNS = 1000
DATA = {"friedman": make_friedman1(1000, random_state=0)}


@contextmanager
def cluster(folder: Path) -> Iterator[tuple[str, list[psutil.Process]]]:
    """A scheduler and two workers on loopback."""
    contact = folder / "scheduler.json"
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--nthreads", "1", "--no-nanny"]
    processes = [
        psutil.Popen(
            [sys.executable, "-m", "dask", *role, *shared, "--scheduler-file", contact],
            stderr=subprocess.DEVNULL,
        )
        for role in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        with Client(scheduler_file=str(contact), timeout=60) as client:
            client.wait_for_workers(2)
        yield json.loads(contact.read_text())["address"], processes
    finally:
        for process in processes:
            process.kill()


def measure(label: str, store: Path, others: list[psutil.Process], **where: object) -> None:
    def clocks() -> list[float]:
        return [time.perf_counter(), time.process_time(), *(sum(p.cpu_times()[:2]) for p in others)]

    bench.run(DATA, ["DummyRegressor"], seeds=20, **where)  # Workers import their libraries.
    before = clocks()
    bench.run(DATA, ["DummyRegressor"], seeds=RUNS, store=store, **where)
    wall, client, *rest = (1000 * (b - a) / RUNS for a, b in zip(before, clocks(), strict=True))
    cluster_cost = f", scheduler {rest[0]:.1f}, workers {sum(rest[1:]):.1f}" if rest else ""
    print(f"{label}: {wall:.1f} ms per run; CPU ms per run: client {client:.1f}{cluster_cost}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure("one process", folder / "local", [])
        with cluster(folder) as (address, processes):
            measure("Dask", folder / "dask", processes, scheduler=address)
