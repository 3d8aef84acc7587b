"""Small tables with known answers, and a way to step a search by hand."""

import numpy as np

from evofeatures import FeatureSelector
from evofeatures._core.settings import override
from evofeatures._core.threads import Threads
from evofeatures._selection.dataset import SelectionData
from evofeatures._selection.recipes import RECIPES
from evofeatures._selection.searches.base import Turn
from evofeatures._selection.space import Space
from evofeatures._selection.statistics import Statistics


def shifted(n_rows=60, n_columns=8, n_useful=2, n_classes=2, shift=2.0, seed=0):
    """The first `n_useful` columns move with the class."""
    y = np.arange(n_rows) % n_classes
    X = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    X[:, :n_useful] += shift * y[:, None]
    return X, y


def parity(n_bits, n_noise, n_rows=300, seed=0):
    X = np.random.default_rng(seed).integers(2, size=(n_rows, n_bits + n_noise))
    return X, X[:, :n_bits].sum(axis=1) % 2


def copies_table():
    """Columns 0 to 3 are copies of a strong one, 4 is useful on its own, the rest are noise."""
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    strong, weaker = y ^ (rng.random(400) < 0.15), y ^ (rng.random(400) < 0.25)
    return np.column_stack([strong] * 4 + [weaker, rng.normal(size=(400, 5))]), y


def quick(method, **params):
    """A selector with a budget small enough to run hundreds of times."""
    own = {"pso-lsrg": {"tries": 4}, "pso-lssu": {"tries": 4}, "lcs": {"rows_per_iteration": 20}}
    own["gp-rank"] = {"generations": 2}
    budget = {"max_iter": 3, "population_size": 6, "method_params": own.get(method)}
    return FeatureSelector(method, **{"random_state": 0, **budget, **params})


def selected(selector):
    return selector.get_support(indices=True).tolist()


class Driver:
    """Runs a method's search on `loss(mask)`, and keeps every batch that it asks for."""

    def __init__(self, method, loss, data=20, population=12, max_iter=100, **params):
        X, y = shifted(n_columns=data) if isinstance(data, int) else data
        recipe = RECIPES[method]
        self.search = recipe.search(override(recipe.defaults, params), population)
        self.stats, self.space = Statistics(SelectionData.plain(X, y)), Space.plain(X.shape[1])
        self.loss, self.max_iter, self.iteration, self.batches = loss, max_iter, 0, []
        self.rng = np.random.default_rng(0)

    def turn(self):
        parts = self.space, self.stats, Threads(), self.rng
        return Turn(self._evaluate, *parts, self.iteration, self.max_iter)

    def run(self, n_iterations=1):
        for _ in range(n_iterations):
            if not self.search.finished:
                (self.search.step if self.iteration else self.search.start)(self.turn())
                self.iteration += 1
        return self.search

    def _evaluate(self, masks, cuts=None):
        self.batches.append(masks.copy())
        return np.array([self.loss(mask) for mask in masks], dtype=float)


def constant(mask):
    return 0.5


def distance_to_alternating(mask):
    return np.mean(mask != (np.arange(len(mask)) % 2 == 0))
