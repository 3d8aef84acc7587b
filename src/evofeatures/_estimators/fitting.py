"""Steps that the `fit` and `pick` of every searching estimator share."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import joblib
import numpy as np
from sklearn.utils import check_array

from evofeatures._core.seeds import run_seed
from evofeatures._estimators.base import is_integer

_FREE_IN_WARM_START = ("max_iter", "max_time", "warm_start", "n_jobs", "verbose", "random_state")


class WarmStart(NamedTuple):
    problem: str  # A digest of the data and the settings.
    seed: int
    state: Any = None


def starting_point(estimator: Any, data: Any) -> WarmStart:
    """The search that `estimator._warm` holds, if it is to be continued, or else a new one."""
    fixed = {k: v for k, v in estimator.get_params().items() if k not in _FREE_IN_WARM_START}
    problem = joblib.hash((data, re.sub(r" at 0x\w+", "", repr(fixed))))
    if not (estimator.warm_start and estimator._warm):
        return WarmStart(problem, run_seed(estimator.random_state))
    if estimator._warm.problem != problem:
        raise ValueError(
            "warm_start continues a search on the same data with the same settings, but they "
            "have changed. Set warm_start=False to start again."
        )
    return estimator._warm


@contextlib.contextmanager
def unchanged_on_failure(estimator: Any) -> Iterator[None]:
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def row_weights(sample_weight: Any, n_rows: int, rows: np.ndarray) -> np.ndarray:
    """The checked weights of `rows`, out of a table of `n_rows`."""
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but {(n_rows,)} was expected.")
    if (weights < 0).any():
        raise ValueError("sample_weight must not be negative.")
    if np.count_nonzero(weights[rows]) < 2:
        raise ValueError("sample_weight must be above zero for at least 2 rows.")
    return weights[rows]


def front_row(row: Any, n_rows: int) -> int:
    if not (is_integer(row) and -n_rows <= row < n_rows):
        raise ValueError(f"row must be a row of pareto_front_, 0 to {n_rows - 1}; got {row!r}.")
    return int(row) % n_rows
