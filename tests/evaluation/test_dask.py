"""Against a real `dask scheduler` and two `dask worker` processes on loopback."""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from evofeatures import assess, bench
from tests.evaluation.subjects import Probe, linear_sets, linear_table

distributed = pytest.importorskip("distributed")
ROOT = Path(__file__).parents[2]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    contact = folder / "scheduler.json"
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *shared, "--scheduler-file", contact]
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        processes.append(subprocess.Popen(command, cwd=folder, env=environment))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny")
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_killing_a_worker_midway_changes_no_score(cluster, tmp_path, monkeypatch):
    address, (victim, survivor) = cluster
    # Relative paths, which the workers cannot resolve: they need no shared disk.
    monkeypatch.chdir(tmp_path)
    for folder in ("data", "log"):
        Path(folder).mkdir()
    for index in range(2):
        linear_table(index).to_csv(f"data/set{index}.csv", index=False)

    def kill_inside_its_second_run():
        wait_until(lambda: len(list((tmp_path / "log").glob(f"{victim.pid}-*"))) >= 2)
        victim.kill()

    killer = threading.Thread(target=kill_inside_its_second_run)
    killer.start()
    slow = Probe(str(tmp_path / "log"), pause=0.25)
    results = bench.run("data", [slow], seeds=10, scheduler=address, store="store")
    killer.join()

    assert victim.wait() != 0
    assert any((tmp_path / "log").glob(f"{survivor.pid}-*"))
    assert results.error.isna().all()
    assert list(results.r2_test) == list(bench.run(linear_sets(2), [Probe()], seeds=10).r2_test)
    assert len(bench.load("store")) == 20


def test_assess_on_the_cluster_equals_a_local_one(cluster):
    X, y = linear_sets(1)["set0"]
    here, there = (assess(Probe(), X, y, cv=3, scheduler=at) for at in (None, cluster[0]))
    assert here.fold_scores.equals(there.fold_scores)
