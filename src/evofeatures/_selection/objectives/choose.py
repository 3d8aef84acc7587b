"""Turns the user's `objective`, `estimator`, `scoring` and `cv` into an objective."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import get_scorer_names
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from evofeatures._core.settings import unknown_name
from evofeatures._selection.dataset import Scaling, SelectionData
from evofeatures._selection.objectives import compiled
from evofeatures._selection.objectives.any_estimator import EstimatorWrapper
from evofeatures._selection.objectives.base import Objective
from evofeatures._selection.objectives.filters import FILTERS
from evofeatures._selection.objectives.folds import Folds
from evofeatures._selection.objectives.metrics import compiled_metrics, make_metric

_LEARNERS: dict[str, tuple[Any, Any]] = {
    "knn": (KNeighborsClassifier, KNeighborsRegressor),
    "naive_bayes": (GaussianNB, None),
    "ridge": (RidgeClassifier, Ridge),
    "tree": (DecisionTreeClassifier, DecisionTreeRegressor),
    "svm": (SVC, SVR),
}
OBJECTIVES = (*_LEARNERS, *FILTERS)


@dataclass(frozen=True)
class Scoring:
    """How the user wants subsets scored. None leaves the choice to the method."""

    objective: Any = None  # A name, or a function of the columns' names.
    estimator: Any = None
    scoring: Any = None
    cv: Any = None

    @property
    def fits_learner(self) -> bool:
        return not (callable(self.objective) or self.objective in FILTERS)

    def check(self, data: SelectionData) -> None:
        """Refuse a combination that has no meaning."""
        name = self.objective
        if not (name is None or callable(name) or name in OBJECTIVES):
            raise unknown_name("objective", name, OBJECTIVES)
        if name is not None and self.estimator is not None:
            raise ValueError(f"Give objective={name!r} or an estimator, not both.")
        if name == "naive_bayes" and data.classes is None:
            raise ValueError(
                "The objective 'naive_bayes' needs classes; for regression use 'ridge'."
            )
        kind = "A function as objective" if callable(name) else f"The filter {name!r}"
        for argument, value in (("scoring", self.scoring), ("cv", self.cv)):
            if not self.fits_learner and value is not None:
                raise ValueError(f"{kind} fits no learner, so it takes no {argument}.")
        if not self.fits_learner and data.weights is not None and np.ptp(data.weights) > 0:
            raise ValueError(
                f"{kind} cannot honour sample_weight. Leave the weights out, or score subsets by "
                "a learner such as objective='knn'."
            )
        if isinstance(self.scoring, str) and self.scoring not in get_scorer_names():
            raise unknown_name("scoring", self.scoring, get_scorer_names())
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(f"scoring must be one scorer, or its name; got {self.scoring!r}.")


@dataclass(frozen=True)
class Wrapping:
    """A wrapper with every choice made. Call it with the data to score."""

    estimator: Any
    scoring: Any
    folds: Folds
    scaling: Scaling
    count_ties: bool

    def __call__(self, data: SelectionData) -> Objective:
        learner = self.compiled_learner(data)
        if learner is None:
            return EstimatorWrapper(data, self.folds, self.estimator, self.scoring, self.scaling)
        metric = make_metric(self.scoring, data, self.folds)
        return compiled.CompiledWrapper(data, self.folds, learner, metric, self.scaling)

    def compiled_learner(self, data: SelectionData) -> compiled.KernelLearner | None:
        """The kernel that computes the same as the estimator and scorer, if there is one."""
        is_named = isinstance(self.scoring, str) and self.scoring in compiled_metrics(data)
        if not (is_named and self.folds.rounds):
            return None
        kind, estimator = type(self.estimator), self.estimator
        if kind in _LEARNERS["knn"] and _is_plain_knn(estimator, self.folds):
            return compiled.Neighbours(estimator.n_neighbors, self.count_ties)
        if data.weights is not None:
            return None
        if kind is GaussianNB and estimator.priors is None and estimator.var_smoothing > 0:
            return compiled.NaiveBayes(float(estimator.var_smoothing))
        if kind in _LEARNERS["ridge"] and _is_plain_ridge(estimator):
            return compiled.Ridge(float(estimator.alpha))
        return None


def make_wrapping(asked: Scoring, data: SelectionData, folds: Folds, seed: int) -> Wrapping:
    """Fill in the learner and the scorer where the user named none.

    A built-in learner sees scaled columns. A user's estimator sees them as they are.
    """
    scoring = asked.scoring or ("r2" if data.classes is None else "accuracy")
    if asked.estimator is not None:
        return Wrapping(_seeded(asked.estimator, seed), scoring, folds, "none", count_ties=False)
    estimator = built_in_learner(asked.objective or "knn", classify=data.classes is not None)
    if isinstance(estimator, _LEARNERS["knn"]):
        estimator.set_params(n_neighbors=min(estimator.n_neighbors, folds.fewest_training_rows()))
    return Wrapping(_seeded(estimator, seed), scoring, folds, "standard", count_ties=True)


def built_in_learner(name: str, classify: bool) -> Any:
    return _LEARNERS[name][not classify]()


def _seeded(estimator: Any, seed: int) -> Any:
    """A copy that draws nothing from NumPy's global generator."""
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.split("__")[-1] == "random_state" and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed))


def _is_plain_knn(estimator: Any, folds: Folds) -> bool:
    euclidean = estimator.metric == "euclidean" or (estimator.metric, estimator.p) == (
        "minkowski",
        2,
    )
    count = estimator.n_neighbors
    possible = isinstance(count, int | np.integer) and 0 < count <= folds.fewest_training_rows()
    is_uniform = estimator.weights == "uniform" and not estimator.metric_params
    return bool(euclidean and possible and is_uniform)


def _is_plain_ridge(estimator: Any) -> bool:
    is_exact = estimator.solver in ("auto", "cholesky", "svd") and not estimator.positive
    is_penalised = isinstance(estimator.alpha, int | float) and estimator.alpha > 0
    is_unweighted = getattr(estimator, "class_weight", None) is None
    return is_exact and is_penalised and is_unweighted and estimator.fit_intercept
