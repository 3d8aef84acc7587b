"""Times `mapmx-p` at the paper's budget: phases, threads, memory, a first fit, and the peer.

    python benchmarks/regression/speed.py 623_fri_c4_1000_10.tsv.gz [--peer PYTHON]

PYTHON is the interpreter of an environment with the GSMX authors' package, evolutionary-forest.
"""

import argparse
import cProfile
import json
import os
import pstats
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from evofeatures import EvolutionaryRegressor

REPEATS = 5
PHASES = {
    "score": "trees and ridge",
    "macro_vary": "GSMX",
    "select_parents": "lexicase",
    "micro_vary": "crossover and mutation",
    "seal": "size limit and hashing",
    "add_leaf_weights": "leaf distribution",
}


def fit(split: dict, seed: int = 0, n_jobs: int = 1) -> tuple[EvolutionaryRegressor, float, float]:
    """The model, and the wall and CPU seconds of its fit."""
    model = EvolutionaryRegressor("mapmx-p", random_state=seed, n_jobs=n_jobs, verbose=0)
    wall, cpu = time.perf_counter(), time.process_time()
    model.fit(split["X_train"], split["y_train"])
    return model, time.perf_counter() - wall, time.process_time() - cpu


def threads(split: dict) -> None:
    ratios = []
    for seed in range(REPEATS):
        (one, one_seconds, _), (two, two_seconds, _) = (fit(split, seed, n) for n in (1, 2))
        identical = one.formula_ == two.formula_ and one.history_.equals(two.history_)
        print(f"seed {seed}: {one_seconds:.2f} s, two threads {two_seconds:.2f} s, {identical=}")
        ratios.append(one_seconds / two_seconds)
    print(f"Two threads against one: {statistics.median(ratios):.2f}x")


def phases(split: dict) -> None:
    with cProfile.Profile() as profile:
        _, rest, _ = fit(split)
    calls = pstats.Stats(profile).stats
    for function, label in PHASES.items():
        seconds = sum(entry[2] for (_, _, name), entry in calls.items() if name == function)
        print(f"  {label:24}{seconds:5.2f} s")
        rest -= seconds
    print(f"  {'everything else':24}{rest:5.2f} s")


def first_fit(table: Path) -> None:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, __file__, table, "--only", "fit"]
        for label in ("First fit ever", "Warm fit in a new process"):
            print(f"{label}: ", end="", flush=True)
            subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)


def beside_peer(split: dict, python: str) -> None:
    """We run before and after the peer, so that a drift in the machine's speed hits both."""
    ours = [fit(split, seed) for seed in range(3)]
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "split.npz"), **split)
        command = [python, Path(__file__).resolve().with_name("peer_gsmx.py"), "split.npz", "100"]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        output = subprocess.check_output(command, cwd=folder, env=one_thread)
    peer = json.loads(output.splitlines()[-1])
    ours += [fit(split, seed) for seed in range(3, 6)]
    seconds = statistics.median(cpu for _, _, cpu in ours)
    r2 = statistics.median(model.score(split["X_test"], split["y_test"]) for model, _, _ in ours)
    print(f"Peer: {peer['seconds']:.0f} CPU s, test R2 {peer['r2']:.4f}")
    print(f"Ours: {seconds:.2f} CPU s, test R2 {r2:.4f}: {peer['seconds'] / seconds:.0f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--peer")
    parser.add_argument("--only", choices=["fit", "threads", "first-fit", "peer"])
    options = parser.parse_args()
    table = pd.read_csv(options.table, sep="\t")
    y = table.pop("target").to_numpy()
    parts = train_test_split(table.to_numpy(), y, train_size=0.75, random_state=860)
    split = dict(zip(("X_train", "X_test", "y_train", "y_test"), parts, strict=True))
    _, seconds, _ = fit(split)
    if options.only == "fit":
        # `getrusage` would report the parent's peak.
        megabytes = (
            int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
        )
        print(f"{seconds:.1f} s, peak memory {megabytes:.0f} MB")
    if options.only in (None, "threads"):
        phases(split)
        threads(split)
    if options.only in (None, "first-fit"):
        first_fit(options.table)
    if options.only in (None, "peer") and options.peer:
        beside_peer(split, options.peer)


if __name__ == "__main__":
    main()
