"""A mixed table that no law explains, and the default fit's parts set up on any table."""

import numpy as np
import pandas as pd
import pytest

from evofeatures import EvolutionaryClassifier, EvolutionaryRegressor
from evofeatures._additive.problem import Problem

QUICK = {"population_size": 20, "max_iter": 1, "random_state": 0}
REGIONS = {"north": 1.0, "west": 1.0, "south": 0.0, "east": 0.0, "coast": -1.0, "hills": -1.0}


def customers(n_rows, seed=0):
    """The table, and a score with a logarithm, a hinge, a step and three groups of levels."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": random.lognormal(3, 0.8, n_rows),
            "age": random.integers(18, 80, n_rows),
            "claims": random.integers(0, 6, n_rows),
            "noise": random.normal(size=n_rows),
            "region": random.choice(list(REGIONS), n_rows),
        }
    )
    curves = np.log(table.income) + 0.06 * np.maximum(table.age - 50, 0) - (table.claims > 2)
    return table, curves + table.region.map(REGIONS) - 3


def with_noise(score, spread=0.3):
    return score + np.random.default_rng(9).normal(0, spread, len(score))


def null_model(table, target):
    """The model of a constant that the fit would start from, for classes or under squared error."""
    is_classes = np.asarray(target).dtype == bool
    estimator = (
        EvolutionaryClassifier() if is_classes else EvolutionaryRegressor(loss="squared_error")
    )
    found = []

    def stop(job, settings):
        problem = Problem(job, settings)
        found.extend(problem.null_models(problem.searched))
        raise StopIteration

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evofeatures._construction.auto.Problem", stop)
        with pytest.raises(StopIteration):
            estimator.fit(table, target)
    return found[0]
