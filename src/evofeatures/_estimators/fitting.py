"""Steps that the `fit` and `pick` of every searching estimator share."""

import contextlib
import inspect
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_array

from evofeatures._core.seeds import run_seed
from evofeatures._estimators.searching import is_integer
from evofeatures._migrations.checkpoints import SameState
from evofeatures._search.checkpoint import Migration, Problem, WarmStart, digest
from evofeatures._search.loop import Budget

# The parameters that may change when a search is resumed from a checkpoint, or warm-started.
_MAY_CHANGE = ("max_time", "warm_start", "n_jobs", "verbose", "callback")
_MAY_CHANGE_IN_WARM_START = (*_MAY_CHANGE, "max_iter", "random_state")
_NEGLIGIBLE = 1e-15  # A weight below this share of another is lost when the two are added.


def starting_point(
    estimator: Any,
    data: Sequence[Any],
    budget: Budget,
    migration: Migration | None = None,
) -> WarmStart:
    """Return the state to search from: a warm start's, a checkpoint's, or else a new one.

    `data` is the arrays, and any plain values, that the search depends on beyond the parameters.
    `budget` is set to run the callback, and to keep any checkpoint. `migration` reads a
    checkpoint of an earlier version, if its data or state can differ from today's.
    """
    budget.callback = estimator.callback
    problem = Problem(digest(data), _changed_params(estimator, _MAY_CHANGE_IN_WARM_START))
    if estimator.warm_start and estimator._warm:
        if estimator._warm.problem != problem:
            raise ValueError(
                "warm_start continues a search on the same data with the same settings, but they "
                "have changed. Set warm_start=False to start again."
            )
        return estimator._warm
    start = WarmStart(problem, run_seed(estimator.random_state))
    if not estimator._checkpoint:
        return start
    settings = {"estimator": type(estimator).__name__, **_changed_params(estimator, _MAY_CHANGE)}
    whole_run = start._replace(problem=Problem(problem.data, settings))
    resumed = estimator._checkpoint.attach(whole_run, budget, migration or SameState(data))
    return resumed._replace(problem=problem)


def _changed_params(estimator: Any, ignored: tuple[str, ...]) -> dict[str, str]:
    """The text of each parameter that differs from its default, except those in `ignored`.

    Defaults are left out, so that a parameter added later leaves old checkpoints valid.
    """
    declared = inspect.signature(type(estimator)).parameters
    defaults = {name: repr(parameter.default) for name, parameter in declared.items()}
    params = {
        name: repr(dict(sorted(value.items(), key=str)) if isinstance(value, dict) else value)
        for name, value in estimator.get_params().items()
        if name not in ignored and not (name == "method_params" and not value)
    }
    return {
        name: re.sub(r" at 0x\w+", "", text)
        for name, text in params.items()
        if text != defaults.get(name)
    }


@contextlib.contextmanager
def unchanged_on_failure(estimator: Any) -> Iterator[None]:
    """Restore the estimator's attributes if the block raises."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def row_weights(sample_weight: Any, n_rows: int, rows: np.ndarray) -> np.ndarray:
    """Validate `sample_weight` for a table of `n_rows`, and return the weights of `rows`."""
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but {(n_rows,)} was expected.")
    if (weights < 0).any():
        raise ValueError("sample_weight must not be negative.")
    if np.count_nonzero(weights[rows]) < 2:
        raise ValueError("sample_weight must be above zero for at least 2 rows.")
    second, largest = np.partition(weights[rows], -2)[-2:]
    if second < _NEGLIGIBLE * largest:
        raise ValueError(
            f"One sample_weight of {largest:g} outweighs all others, the largest of which is "
            f"{second:g}: a fit needs at least 2 rows that count."
        )
    return weights[rows]


def front_row(row: Any, n_rows: int) -> int:
    """Validate the argument of `pick`, and return it as an index of 0 or more."""
    if not (is_integer(row) and -n_rows <= row < n_rows):
        raise ValueError(f"row must be a row of pareto_front_, 0 to {n_rows - 1}; got {row!r}.")
    return int(row) % n_rows
