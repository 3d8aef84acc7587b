"""The public selector: validates its input, runs a recipe and keeps the result."""

import numbers
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self, get_args

import msgspec
import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

from evofeatures._core.settings import override, unknown_name
from evofeatures._core.threads import Threads, single_threaded_libraries
from evofeatures._estimators.base import TrainingData
from evofeatures._estimators.fitting import (
    row_weights,
    starting_point,
    unchanged_on_failure,
)
from evofeatures._estimators.panel import PanelEstimator
from evofeatures._estimators.searching import is_integer
from evofeatures._losses.survival import Cox
from evofeatures._migrations.selections import SelectionMigration
from evofeatures._migrations.training_rows import FitArguments
from evofeatures._search.callback import Callback
from evofeatures._search.checkpoint import WarmStart
from evofeatures._search.loop import Budget
from evofeatures._selection.dataset import SelectionData, as_columns
from evofeatures._selection.job import SelectionJob
from evofeatures._selection.objectives.choose import Scoring
from evofeatures._selection.objectives.folds import restrict_cv
from evofeatures._selection.objectives.metrics import REGRESSION_METRICS
from evofeatures._selection.panel.cautions import PanelWarning
from evofeatures._selection.panel.conclude import Conclusion
from evofeatures._selection.prepare import Normalise, Prepared, prepare
from evofeatures._selection.recipes import RECIPES, SelectionMethod, own_method
from evofeatures._selection.result import Result, empty_result, make_result
from evofeatures._selection.run import Run
from evofeatures._selection.searches.base import SubsetSearch
from evofeatures._selection.space import LEFT_OUT
from evofeatures._selection.units import covariate_columns, make_space
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.frames import Table, check_same_rows
from evofeatures._tables.learn import learn_one_hot
from evofeatures._tables.target import Target

_ONLY_FOR_AUTO = ("fdr", "covariates", "tolerance", "costs", "max_cost")
_NO_SEARCH = {
    "iteration": 0,
    "best_score": 0.0,
    "n_features": 0,
    "n_evaluations": 0,
    "mean_size": 0,
}


class FeatureSelector(PanelEstimator):
    """Selects a small subset of a table's columns. docs/selection-methods.md has the methods.

    The selected columns are also called markers, and the subset a panel. Unless the subset is too
    large, `fit` ends by fitting a formula to it: the locked model, which `predict` uses.

    Parameters
    ----------
    method : "auto", the recommended search; a published method from `list_methods()`; or an
        instance of your own `extend.SubsetSearch`.
    estimator : the learner whose cross-validated score rates a subset. It sees unscaled columns.
    objective : instead of an estimator, a built-in learner ("knn", "naive_bayes", "ridge", "tree",
        "svm") or a filter ("mutual_information", "group_entropy", "rough_set",
        "probabilistic_rough_set", "consistency"). Or a function that takes a list of the columns'
        names and returns their score, higher being better. None is the method's default.
    cv : a number of folds, a splitter or splits. None is shuffled folds, stratified by class.
    scoring : a scikit-learn scorer, or its name. None is R2, or for classes accuracy; "auto" with
        its own learner takes the R2 of its probabilities.
    max_features : a hard cap on the number of columns, fixed ones included.
    tolerance : asks for the fewest columns whose score is within this much of that of all columns.
        With `costs`, it asks for the cheapest.
    costs : a dict of what columns, or named groups, cost; or a cost for each column. A column that
        is not listed costs 1. `pareto_front_` then runs over cost.
    max_cost : a hard cap on the summed cost, that of fixed columns and covariates included.
    fixed_features : names or positions of columns that are always selected.
    feature_groups : columns that are kept or dropped together: lists of columns, a dict of such
        lists, or a label for each column.
    fdr : the false discovery rate that the markers must pass. The panel may then be empty.
    covariates : names or positions of columns, such as age or batch, that are always in the model
        and take no place under `max_features`. Markers are chosen for what they add to them.
    normalise : "counts" takes sequencing depth out of columns of raw counts, "none" never does, and
        "auto" does where the table looks like such counts.
    task : "classification", "regression" or "survival". "auto" follows `estimator` or `scoring`
        where they tell, and otherwise the target.
    method_params : the method's own settings.
    population_size : the number of candidates in each iteration; None is the method's default.
    max_iter : the limit on iterations, counted over all warm starts; None is the method's default.
    max_time : seconds after which the best subset so far is kept. Such a fit is not reproducible.
    warm_start : whether `fit` on the same data continues the last search.
    n_jobs : the number of threads, or of processes for an estimator that has no compiled
        equivalent here. It does not change the result.
    random_state : the seed.
    verbose : None shows progress on long fits, 0 never and 1 always.
    callback : a function that is given an `extend.Step` after each iteration. True stops the fit.

    Attributes
    ----------
    classes_ : for a target of classes, the labels, sorted.
    history_ : a row for each iteration: the `best_score` and `n_features` of the result so far, the
        `n_evaluations` in all, and the `mean_size` of the subsets tried.
    n_iter_, stop_reason_, n_features_in_, feature_names_in_, ignored_features_ : as for
        `EvolutionaryRegressor`.
    """

    def __init__(
        self,
        method: str | SubsetSearch = "auto",
        *,
        estimator: Any = None,
        objective: str | Callable[[list[str]], float] | None = None,
        cv: Any = None,
        scoring: Any = None,
        max_features: int | None = None,
        tolerance: float | None = None,
        costs: Any = None,
        max_cost: float | None = None,
        fixed_features: Any = None,
        feature_groups: Any = None,
        fdr: float | None = None,
        covariates: Any = None,
        normalise: Normalise = "auto",
        task: str = "auto",
        method_params: dict[str, Any] | None = None,
        population_size: int | None = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int | None = None,
        callback: Callback | None = None,
    ) -> None:
        self.method = method
        self.estimator = estimator
        self.objective = objective
        self.cv = cv
        self.scoring = scoring
        self.max_features = max_features
        self.tolerance = tolerance
        self.costs = costs
        self.max_cost = max_cost
        self.fixed_features = fixed_features
        self.feature_groups = feature_groups
        self.fdr = fdr
        self.covariates = covariates
        self.normalise = normalise
        self.task = task
        self.method_params = method_params
        self.population_size = population_size
        self.max_iter = max_iter
        self.max_time = max_time
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Search for a subset. Rows that share a label in `groups` are never split.

        A fit that fails leaves the selector as it was.
        """
        self._check_common_params()
        recipe, task = self._checked_recipe(), self._checked_task()
        budget = Budget(self.max_time)
        with unchanged_on_failure(self):
            table = self._learn_table(X, y, task, groups, group_copies=self._is_default)
            self._check_task(recipe, table.task)
            covariates = covariate_columns(self._encoding.names, self.covariates)
            n_rows, rows = len(np.asarray(y)), table.rows
            check_same_rows(X, sample_weight, ("X", "sample_weight"))
            weights = None if sample_weight is None else row_weights(sample_weight, n_rows, rows)
            labels = None if groups is None else np.asarray(groups)[rows]
            prepared = self._prepared(table, self._encoding, weights, labels)
            task, codes = table.task, table.groups
            del table  # On wide data its features are the largest array of the fit.
            asked = Scoring(self.objective, self.estimator, self.scoring, self.cv)
            asked.check(prepared.data)

            def prepare_earlier(
                features: np.ndarray, target: Target, encoding: Encoding
            ) -> tuple[Prepared, np.ndarray | None]:
                own = target.rows
                table = TrainingData(features, *target, codes)
                weights = None if sample_weight is None else row_weights(sample_weight, n_rows, own)
                labels = None if groups is None else np.asarray(groups)[own]
                return self._prepared(table, encoding, weights, labels), labels

            given = FitArguments(X, y, sample_weight, groups)
            migration = SelectionMigration(task, given, self._encoding, prepared, prepare_earlier)
            start = starting_point(self, prepared.identity(labels), budget, migration)
            del migration  # It would keep a second copy of the table.
            with Threads(self.n_jobs) as threads, single_threaded_libraries():
                if self._is_default:
                    prepared = prepare(prepared, self._encoding, self.normalise, start.seed)
                job = SelectionJob(
                    prepared.data,
                    prepared.space,
                    replace(asked, cv=restrict_cv(self.cv, rows[prepared.rows], n_rows)),
                    start.seed,
                    threads,
                    budget,
                    population_size=self.population_size and int(self.population_size),
                    max_iter=self.max_iter and int(self.max_iter),
                    verbose=self.verbose,
                    fdr=self.fdr and float(self.fdr),
                    has_covariates=bool(covariates),
                    tolerance=None if self.tolerance is None else float(self.tolerance),
                    names=self._encoding.names,
                )
                result = self._search(recipe, job, start, prepared, covariates)
            name = getattr(y, "name", None)
            name = name if name and isinstance(name, str) else "y"
            self._adopt_result(msgspec.structs.replace(result, target_name=name), job.data.classes)
            self.n_iter_ = max(len(self._history) - 1, 1)
        for caution in result.cautions:
            warnings.warn(caution, PanelWarning, stacklevel=2)
        return self

    @property
    def _is_default(self) -> bool:
        return self.method == "auto"

    def _learn_encoding(self, table: Table) -> Encoding:
        return learn_one_hot(table, keeps_many_levels=self._is_default)

    def _prepared(
        self,
        table: TrainingData,
        encoding: Encoding,
        weights: np.ndarray | None,
        labels: np.ndarray | None,
    ) -> Prepared:
        """Arrange the table for the search, as searched and fixed features.

        `labels` are the user's groups.
        """
        names, sources = encoding.names, encoding.sources
        shape = self.max_features, self.fixed_features, self.feature_groups
        covariates = covariate_columns(names, self.covariates)
        space = make_space(names, sources, *shape, covariates, self.costs, self.max_cost)
        features = np.flatnonzero(space.unit_of_column[sources] != LEFT_OUT)
        target, survival = table.target, None
        if table.task == "survival":
            survival, loss = target, Cox(target, np.ones(len(target)))
            loss.check()
            target = loss.quadratic(np.zeros(len(target))).gradient
        # A splitter gets the user's own labels, unless copies have joined some of them.
        is_own = labels is not None and len(pd.unique(labels)) == len(np.unique(table.groups))  # type: ignore[arg-type]
        data = SelectionData(
            columns=as_columns(table.features, features),
            target=target,
            classes=table.classes,
            unit_of=space.unit_of_column[sources[features]],
            n_units=space.n_units,
            one_hot=np.array([f.kind == "equals" for f in encoding.features])[features],
            weights=weights,
            groups=labels if is_own else table.groups,
            groups_are_copies=labels is None and table.groups is not None,
            survival=survival,
        )
        return Prepared.unchanged(data, space, features)

    def _search(
        self,
        recipe: SelectionMethod,
        job: SelectionJob,
        start: WarmStart,
        prepared: Prepared,
        covariates: list[int],
    ) -> Result:
        """Run the search, and then add the markers' evidence and the locked model."""
        settings, budget = override(recipe.defaults, self.method_params), job.budget
        run = None
        if job.fdr is None or job.study.panel or (job.data.unit_of == job.data.n_units).any():
            run = Run(job, recipe, settings, start.state)
            run.finish()

        def conclude() -> Result:
            classify = job.data.classes is not None
            result = make_result(run, prepared.encoded) if run else empty_result(classify)
            conclusion = Conclusion(job.study, self._encoding, prepared, covariates, result)
            return conclusion.of(result, self._is_default, is_hurried=bool(budget.cut_short))

        result = budget.finish(conclude)
        self._warm = start._replace(state=run and run.warm_state())
        self._history = run.history if run else [_NO_SEARCH]
        self.stop_reason_ = run.stop_reason if run else "converged"
        if budget.cut_short == "interrupted":
            self.stop_reason_ = "interrupted"
        return result

    def _check_task(self, recipe: SelectionMethod, task: str) -> None:
        if task == "survival":
            if not self._is_default:
                raise ValueError(f"The method {self.method!r} cannot honour survival. Use 'auto'.")
            for name in ("estimator", "objective", "scoring"):
                if getattr(self, name) is not None:
                    raise ValueError(
                        f"A survival panel is chosen by Cox's model: leave out {name}."
                    )
        elif task not in recipe.tasks:
            raise ValueError(f"{recipe.name!r} needs classes; for regression use 'relieff'.")

    def _checked_recipe(self) -> SelectionMethod:
        """Validate the selector's own parameters, and return the method to run."""
        is_own = isinstance(self.method, SubsetSearch)
        if not (is_own or isinstance(self.method, str)):
            raise ValueError(
                f"method must be a name, or an instance of extend.SubsetSearch; "
                f"got {self.method!r}."
            )
        if not is_own and self.method not in RECIPES:
            raise unknown_name("method", self.method, RECIPES)
        cap = self.max_features
        if not (cap is None or (is_integer(cap) and cap >= 1)):
            raise ValueError(f"max_features must be None or an integer of 1 or more; got {cap!r}.")
        if not (
            self.fdr is None or (isinstance(self.fdr, numbers.Real) and 0 < float(self.fdr) < 1)
        ):
            raise ValueError(f"fdr must be None or between 0 and 1, such as 0.1; got {self.fdr!r}.")
        for name in ("tolerance", "max_cost"):
            value = getattr(self, name)
            if not (value is None or (isinstance(value, numbers.Real) and float(value) >= 0)):
                raise ValueError(f"{name} must be None or a number of 0 or more; got {value!r}.")
        if not (isinstance(self.normalise, str) and self.normalise in get_args(Normalise)):
            raise unknown_name("normalise", self.normalise, get_args(Normalise))
        if self.fdr is not None and callable(self.objective):
            raise ValueError("With fdr, tests choose the markers: leave out the objective.")
        given = [name for name in _ONLY_FOR_AUTO if getattr(self, name) is not None]
        for name in given + ["normalise='counts'"] * (self.normalise == "counts"):
            if not self._is_default:
                raise ValueError(
                    f"The method {self.method!r} cannot honour {name}. Use the method 'auto', or "
                    "leave that out."
                )
        return RECIPES[self.method] if isinstance(self.method, str) else own_method(self.method)

    def _checked_task(self) -> str:
        """The task, as far as `task`, `estimator` and `scoring` settle it; otherwise "auto"."""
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
