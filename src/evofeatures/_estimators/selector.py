"""The public selector: validates its input, runs a recipe and keeps the result."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

from evofeatures._core.settings import override, unknown_name
from evofeatures._core.threads import Threads, single_threaded_libraries
from evofeatures._estimators.fitting import (
    row_weights,
    starting_point,
    unchanged_on_failure,
)
from evofeatures._estimators.searching import is_integer
from evofeatures._estimators.subsets import SubsetEstimator
from evofeatures._search.loop import Budget
from evofeatures._selection.dataset import SelectionData, as_columns
from evofeatures._selection.job import SelectionJob
from evofeatures._selection.objectives.choose import Scoring
from evofeatures._selection.objectives.folds import restrict_cv
from evofeatures._selection.objectives.metrics import REGRESSION_METRICS
from evofeatures._selection.recipes import RECIPES, SelectionMethod
from evofeatures._selection.result import make_result
from evofeatures._selection.run import Run
from evofeatures._selection.space import LEFT_OUT, Space
from evofeatures._selection.units import make_space


class FeatureSelector(SubsetEstimator):
    """Select a small subset of a table's columns. docs/selection.md describes every method.

    Parameters
    ----------
    method : str, default="auto"
        A name from `list_methods()`.
    estimator : estimator, optional
        The learner whose cross-validated score rates a subset. It sees the columns unscaled.
    objective : str, optional
        Instead of an estimator, a built-in learner ("knn", "naive_bayes", "ridge", "tree",
        "svm") or a filter ("mutual_information", "group_entropy", "rough_set",
        "probabilistic_rough_set", "consistency"). The default is the method's own.
    cv : int, splitter or iterable of splits, optional
        The default is ten shuffled folds, stratified for classes.
    scoring : str or callable, optional
        A scikit-learn scorer. The default is accuracy or R2.
    max_features : int, optional
        A hard cap on the number of columns, fixed ones included.
    fixed_features : list of names or positions, optional
        Columns that are always selected.
    feature_groups : lists of columns, dict of such lists, or a label per column, optional
        Columns that are kept or dropped together.
    task : {"auto", "classification", "regression"}, default="auto"
        "auto" follows `estimator` or `scoring` where they tell, and otherwise the target.
    method_params : dict, optional
        The method's own settings.
    population_size, max_iter : int, optional
        None is the method's own. `max_iter` is the total over warm starts.
    max_time : float, optional
        Seconds after which the best subset so far is kept. Such a fit is not reproducible.
    warm_start : bool, default=False
        Continue the previous search on the same data.
    n_jobs : int, optional
        Threads, or processes for an estimator with no kernel. It does not change the result.
    random_state : int or NumPy generator, optional
    verbose : int, optional
        None shows a progress bar on long fits in a terminal; 0 never; 1 always.
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        estimator: Any = None,
        objective: str | None = None,
        cv: Any = None,
        scoring: Any = None,
        max_features: int | None = None,
        fixed_features: Any = None,
        feature_groups: Any = None,
        task: str = "auto",
        method_params: dict[str, Any] | None = None,
        population_size: int | None = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int | None = None,
    ) -> None:
        self.method = method
        self.estimator = estimator
        self.objective = objective
        self.cv = cv
        self.scoring = scoring
        self.max_features = max_features
        self.fixed_features = fixed_features
        self.feature_groups = feature_groups
        self.task = task
        self.method_params = method_params
        self.population_size = population_size
        self.max_iter = max_iter
        self.max_time = max_time
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Search for a subset. `groups` go to the splitter, weights to the learner and scorer.

        A fit that fails leaves the selector as it was.
        """
        self._check_common_params()
        recipe, task = self._checked_recipe(), self._checked_task()
        budget = Budget(self.max_time)
        with unchanged_on_failure(self):
            table = self._learn_table(X, y, task)
            if table.task not in recipe.tasks:
                raise ValueError(f"{recipe.name!r} needs classes; for regression use 'relieff'.")
            n_rows, names, sources = (
                len(np.asarray(y)),
                self._encoding.names,
                self._encoding.sources,
            )
            space = make_space(
                names, sources, self.max_features, self.fixed_features, self.feature_groups
            )
            features = np.flatnonzero(space.unit_of_column[sources] != LEFT_OUT)
            data = SelectionData(
                columns=as_columns(table.features, features),
                target=table.target,
                classes=table.classes,
                unit_of=space.unit_of_column[sources[features]],
                n_units=space.n_units,
                one_hot=np.array([f.kind == "equals" for f in self._encoding.features])[features],
                weights=None
                if sample_weight is None
                else row_weights(sample_weight, n_rows, table.rows),
                groups=None if groups is None else _row_groups(groups, n_rows)[table.rows],
            )
            cv = restrict_cv(self.cv, table.rows, n_rows)
            del table  # On wide data its features are the largest array of the fit.
            self._search(recipe, data, space, cv, features, budget)
        return self

    def _search(
        self,
        recipe: SelectionMethod,
        data: SelectionData,
        space: Space,
        cv: Any,
        features: np.ndarray,
        budget: Budget,
    ) -> None:
        settings = override(recipe.defaults, self.method_params)
        asked = Scoring(self.objective, self.estimator, self.scoring, cv)
        asked.check(data)
        groups = None if data.groups is None else pd.factorize(data.groups, sort=True)[0]
        problem = (data.columns, data.target, data.weights, groups, data.unit_of, features)
        start = starting_point(self, problem, budget)
        with Threads(self.n_jobs) as threads, single_threaded_libraries():
            job = SelectionJob(
                data,
                space,
                asked,
                start.seed,
                threads,
                budget,
                population_size=self.population_size and int(self.population_size),
                max_iter=self.max_iter and int(self.max_iter),
                verbose=self.verbose,
            )
            run = Run(job, recipe, settings, start.state)
            run.finish()
            self._result = make_result(run, features)
        self._warm = start._replace(state=run.warm_state())
        self._history, self.stop_reason_ = run.history, run.stop_reason
        self.n_iter_ = max(len(run.history) - 1, 1)

    def _checked_recipe(self) -> SelectionMethod:
        if not isinstance(self.method, str) or self.method not in RECIPES:
            raise unknown_name("method", self.method, RECIPES)
        cap = self.max_features
        if not (cap is None or (is_integer(cap) and cap >= 1)):
            raise ValueError(f"max_features must be None or an integer of 1 or more; got {cap!r}.")
        return RECIPES[self.method]

    def _checked_task(self) -> str:
        estimator = self.estimator
        if estimator is None:
            by_scoring = isinstance(self.scoring, str) and self.scoring in REGRESSION_METRICS
            return "regression" if by_scoring and self.task == "auto" else self.task
        is_instance = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
        if not (is_instance and hasattr(estimator, "fit")):
            raise ValueError(f"estimator must be a scikit-learn estimator; got {estimator!r}.")
        if not (is_classifier(estimator) or is_regressor(estimator)):
            return self.task
        own = "classification" if is_classifier(estimator) else "regression"
        if self.task not in ("auto", own):
            raise ValueError(f"task is {self.task!r}, but {type(estimator).__name__} is for {own}.")
        return own


def _row_groups(groups: Any, n_rows: int) -> np.ndarray:
    values = np.asarray(groups)
    if values.shape != (n_rows,):
        raise ValueError(
            f"groups needs one value for each of the {n_rows} rows; got {values.shape}."
        )
    if pd.isna(values).any():
        raise ValueError("groups has a missing value: every row needs a group.")
    return values
