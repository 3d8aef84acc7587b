"""Seeds. Every random stream is named by (run, generation, slot), never by thread or worker."""

import numbers
from typing import Any

import numpy as np


def run_seed(random_state: Any) -> int:
    """Turn an estimator's `random_state` into a 63-bit seed without touching global state."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**63, dtype=np.int64))
    is_seed = isinstance(random_state, numbers.Integral) and int(random_state) >= 0
    if not (is_seed or random_state is None or isinstance(random_state, np.random.Generator)):
        raise ValueError(
            "random_state must be None, an integer of 0 or more, or a NumPy random generator; "
            f"got {random_state!r}."
        )
    return int(np.random.default_rng(random_state).integers(2**63))


def generator(seed: int, *path: int) -> np.random.Generator:
    """The independent stream that `path`, such as (generation, slot), names within a run."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=path))


def derive(seed: int, *path: int) -> int:
    """A seed for the sub-task that `path` names, small enough for scikit-learn."""
    return int(generator(seed, *path).integers(2**31))
