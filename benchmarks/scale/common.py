"""What the scale benchmarks share: a generated table, and a fresh process for each measurement."""

import multiprocessing
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import evofeatures
from evofeatures._report.bench_files import markdown_table


def friedman(n_rows: int, n_columns: int = 20, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Friedman's first function of five of the columns, with noise of variance 1."""
    random = np.random.default_rng(seed)
    X = random.random((n_rows, n_columns))
    a, b, c, d, e = X[:, :5].T
    signal = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    return X, signal + random.normal(size=n_rows)


def compiled_subject(name: str, n_rows: int, n_columns: int, **params: Any) -> tuple[Any, ...]:
    """An estimator named as `Class:method`, with its kernels loaded, and X and y for it."""
    estimator, method = name.split(":")
    tasks = next(
        m.tasks for m in evofeatures.list_methods() if (m.estimator, m.name) == (estimator, method)
    )

    def data(n_rows: int, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
        X, y = friedman(n_rows, n_columns)
        is_numeric = "regression" in tasks and estimator != "FeatureSelector"
        return X, y if is_numeric else y > np.median(y)

    make = getattr(evofeatures, estimator)
    make(method, max_iter=2, population_size=10, verbose=0).fit(*data(100, 5))
    return make(method, **{"random_state": 0, "verbose": 0} | params), *data(n_rows, n_columns)


def peak_megabytes() -> int:
    """Of this process, on Linux. `getrusage` would include the parent's peak."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) // 1024


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def show(rows: dict[Any, dict[str, Any]]) -> None:
    print(markdown_table(pd.DataFrame(rows).T), end="\n\n", flush=True)
