"""Selection on large generated tables with ten markers, each shifted by one deviation.

default: `method="auto"` on wide and on tall tables, each fit in a new process.
growth: ten times the rows, columns or iterations, for a method of each family.
stopping: how late a fit ends after `max_time` and after Ctrl-C. Run it on an idle machine.
"""

import argparse
import contextlib
import multiprocessing
import resource
import signal
import threading
import time
import tracemalloc
import warnings
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd
from common import show
from scipy import sparse
from sklearn.base import clone

from evofeatures import FeatureSelector

N_MARKERS = 10
NEVER_STALL = {"patience": 10**6}
FAMILIES: dict[str, dict[str, Any]] = {
    "auto": {"method_params": NEVER_STALL},
    "relieff": {},
    "sfs": {"max_iter": 5, "method_params": NEVER_STALL},
    "ga": {},
    "ga, ridge": {"objective": "ridge"},
    "ga, rough set": {"objective": "rough_set"},
    "mbega": {"population_size": 30},
    "pso": {},
    "pso-cluster": {},
    "pso-lssu": {"population_size": 30, "method_params": {"tries": 5}},
    "nsga2": {},
    "aco": {},
    "de": {},
    "abc": {},
    "lcs": {},
}
STOPPED = {
    (200, 100_000): ("auto", "relieff", "sffs", "mbega", "pso-cluster", "pso-lssu", "aco"),
    (10_000, 200): ("relieff", "nsga2"),
    (100_000, 200): ("auto",),
    (1_000_000, 20): ("auto", "ga, ridge", "ga, rough set"),
}


def planted(n_rows: int, n_columns: int, seed: int = 0) -> tuple[Any, np.ndarray, np.ndarray]:
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % 2
    X = rng.normal(size=(n_rows, n_columns))
    markers = rng.choice(n_columns, N_MARKERS, replace=False)
    X[:, markers] += y[:, None]
    return X, y, markers


def compiled(label: str, **params: Any) -> FeatureSelector:
    """The selector of that label, with its kernels loaded."""
    selector = FeatureSelector(label.split(",")[0], random_state=0, **params)
    small = clone(selector).set_params(max_iter=1, population_size=4, max_time=None)
    small.fit(*planted(50, 20)[:2])
    return selector


def cpu_seconds(selector: FeatureSelector, X: Any, y: np.ndarray) -> float:
    started = time.process_time()
    selector.fit(X, y)
    return time.process_time() - started


def fit_default(n_rows: int, n_columns: int, is_sparse: bool, seed: int) -> dict[str, Any]:
    selector = compiled("auto").set_params(random_state=seed)
    X, y, markers = planted(n_rows, n_columns, seed)
    if is_sparse:
        X[X < 1.65] = 0  # One cell in twenty is left.
        X = sparse.csr_array(X)
    return {
        "table": f"{n_rows:,} x {n_columns:,}" + ", sparse" * is_sparse,
        "CPU seconds": cpu_seconds(selector, X, y),
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        "markers found": selector.get_support()[markers].sum(),
        "columns kept": selector.get_support().sum(),
    }


def default(given: Namespace) -> pd.DataFrame:
    cases = [(200, width, False, seed) for width in (10_000, 100_000) for seed in range(5)]
    cases += [(10_000, 200, False, 0), (100_000, 200, False, 0), (100_000, 200, True, 0)]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        runs = pd.DataFrame(pool.starmap(fit_default, cases, chunksize=1))
    summary = dict.fromkeys(runs.columns[1:], "mean") | {"peak GB": "max"}
    return runs.groupby("table", sort=False).agg(summary)


def peak_megabytes(selector: FeatureSelector, X: Any, y: np.ndarray) -> float:
    tracemalloc.start()
    selector.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def growth(given: Namespace) -> pd.DataFrame:
    rows, base = {}, planted(150, 400)[:2]
    for label in given.methods or FAMILIES:
        params = {"max_iter": 10} | FAMILIES[label]
        usual = compiled(label, **params)
        longer = compiled(label, **params | {"max_iter": 10 * params["max_iter"]})
        seconds = min(cpu_seconds(usual, *base) for _ in range(2))
        rows[label] = {
            "CPU seconds": seconds,
            "10 x rows": cpu_seconds(usual, *planted(1500, 400)[:2]) / seconds,
            "10 x columns": cpu_seconds(usual, *planted(150, 4000)[:2]) / seconds,
            "10 x iterations": cpu_seconds(longer, *base) / seconds,
            "peak MB": peak_megabytes(usual, *base),
            "peak MB, 10 x iterations": peak_megabytes(longer, *base),
        }
    return pd.DataFrame(rows).T.rename_axis("method")


def seconds_after_ctrl_c(selector: FeatureSelector, X: Any, y: np.ndarray, delay: float) -> float:
    main = threading.main_thread().ident
    timer = threading.Timer(delay, signal.pthread_kill, (main, signal.SIGINT))
    started = time.perf_counter()
    timer.start()
    with contextlib.suppress(KeyboardInterrupt):
        selector.fit(X, y)
        timer.cancel()
    return time.perf_counter() - started - delay


def stopping(given: Namespace) -> pd.DataFrame:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    warnings.filterwarnings("ignore", "Interrupted")
    rows = []
    for shape, labels in STOPPED.items():
        X, y, _ = planted(*shape)
        for label in (label for label in labels if label in (given.methods or labels)):
            selector = compiled(label, objective=FAMILIES.get(label, {}).get("objective"))
            row = {"table": "{:,} x {:,}".format(*shape), "method": label}
            for limit in (1, 3):
                started = time.perf_counter()
                selector.set_params(max_time=limit).fit(X, y)
                row[f"seconds, max_time={limit}"] = time.perf_counter() - started
            row["seconds after Ctrl-C"] = seconds_after_ctrl_c(
                selector.set_params(max_time=None), X, y, delay=2.5
            )
            rows.append(row)
    return pd.DataFrame(rows).set_index("table")


if __name__ == "__main__":
    studies = {study.__name__: study for study in (default, growth, stopping)}
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("study", choices=studies)
    options.add_argument("--methods", nargs="+", help="only these rows of growth or stopping")
    arguments = options.parse_args()
    show(arguments.study, studies[arguments.study](arguments))
