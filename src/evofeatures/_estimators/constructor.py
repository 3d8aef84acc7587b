"""The transformer that constructs a few features for any learner."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from sklearn.base import clone, is_classifier, is_regressor

from evofeatures._construction.features.learner import Learner
from evofeatures._construction.features.passthrough import (
    indicated_levels,
    most_indicators,
    passed_columns,
    passed_names,
)
from evofeatures._estimators.base import TrainingData
from evofeatures._estimators.fitted_formula import FormulaState
from evofeatures._estimators.formulas import FormulaEstimator
from evofeatures._estimators.learners import NAMES, named_learner
from evofeatures._estimators.searching import Unsaved
from evofeatures._gp.multi_tree.recipes import RECIPES
from evofeatures._model import predict
from evofeatures._model.formula import Level
from evofeatures._search.callback import Callback
from evofeatures._search.job import FormulaJob, FormulaResult
from evofeatures._tables.encoding import MISSING_LEVEL, Encoding
from evofeatures._tables.frames import Table
from evofeatures._tables.learn import learn_encoding, learn_one_hot


class ConstructorState(FormulaState, frozen=True, forbid_unknown_fields=True):
    # The levels that `passthrough` indicates; None in a file that was saved without it.
    indicated: tuple[Level, ...] | None = ()


class HeldOut(NamedTuple):
    """The cross-fitted values of the features that used the target, by each feature's place."""

    rows: np.ndarray  # Those of the training table that took part in the fit.
    values: dict[int, np.ndarray]


class FeatureConstructor(FormulaEstimator):
    """Constructs a few new features from a table's columns, as a scikit-learn transformer.

    The features are named `f0`, `f1` and so on, and `expressions_` gives their formulas.

    Parameters
    ----------
    method : "auto", the recommended search; one of the GSMX paper's "mapmx-p", "mapmx-s", "admx-p",
        "admx-s" and "std-gp"; or for classes "class-interval", "subtrees" or "single-tree".
    estimator : the learner that the features are for: any scikit-learn regressor or classifier,
        or "boosting", "forest", "tree", "knn" or "linear". Features are kept only if they lower
        its cross-validated error beside the table's own columns. None serves a linear model.
    task : "regression", "classification", or "auto" to tell from the estimator or the target.
    n_components : the most features to construct; None is up to 10 for "auto".
    passthrough : whether `transform` puts the table's own encoded columns first. The new
        features are then chosen for what they add to those. None is True with an `estimator`.
    method_params, max_size, operators, initial_features, population_size, max_iter,
    max_time, warm_start, n_jobs, random_state, verbose, callback : as for `EvolutionaryRegressor`.

    Attributes
    ----------
    term_importances_ : each feature's share of the gain in fit, or of what the estimator loses
        when one is shuffled. A method for classes goes by each feature's R2 with the classes.
    expressions_, feature_importances_, model_size_, pareto_front_, search_score_, history_,
    n_iter_, stop_reason_, n_features_in_, feature_names_in_, ignored_features_ : as for
        `EvolutionaryRegressor`.
    """

    _State = ConstructorState
    _estimator_name = "FeatureConstructor"
    _n_outputs = 0
    _state: ConstructorState
    _held_out: HeldOut | None = None

    def __init__(
        self,
        method: str = "auto",
        *,
        estimator: Any = None,
        task: str = "auto",
        passthrough: bool | None = None,
        method_params: Mapping[str, Any] | None = None,
        n_components: int | None = None,
        max_size: int | None = None,
        operators: Sequence[str] | None = None,
        initial_features: Sequence[str] | None = None,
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
        self.task = task
        self.passthrough = passthrough
        self.method_params = method_params
        self.n_components = n_components
        self.max_size = max_size
        self.operators = operators
        self.initial_features = initial_features
        self.population_size = population_size
        self.max_iter = max_iter
        self.max_time = max_time
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search for features of the raw table `X` that help to predict `y`.

        Rows with no target, or a `sample_weight` of 0, are left out.
        Rows that share a label in `groups`, such as a patient's, are not independent.
        """
        if not isinstance(self.passthrough, bool | np.bool_ | None):
            raise ValueError(f"passthrough must be True, False or None; got {self.passthrough!r}.")
        self._check_estimator()
        self._evolve(X, y, self._implied_task(), sample_weight, groups)
        if self.estimator is not None and not (self._formula.terms or self.n_components):
            is_cut = self.stop_reason_ in ("max_time", "interrupted")
            warnings.warn(
                "Found no feature that lowers the estimator's cross-validated error"
                f"{' before the search was cut short' * is_cut}.",
                stacklevel=2,
            )
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Compute the constructed features, with a column for each of `expressions_`.

        With `passthrough`, the table's own encoded columns come first.
        """
        return self._output(X, None)

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> np.ndarray:
        """Fit, and return the training rows' features, with the effects of categories cross-fitted.

        The effect of a category's level is learnt from the target. Here each row gets an effect
        that was fitted to other rows, so train a learner on this output: `transform` would leak
        each training row's own target to it. `sample_weight` and `groups` are as for `fit`.
        """
        return self.fit(X, y, sample_weight, groups)._training_output(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns that `transform` returns.

        With `passthrough`, an input column that is itself called `f0` becomes `f0 (input)`.
        """
        constructed = super().get_feature_names_out(input_features)
        if not self._keeps_columns:
            return constructed
        columns = self._encoding.names if input_features is None else input_features
        names, taken = passed_names(self._encoding, self._indicated, columns), set(constructed)
        names = [f"{name} (input)" if name in taken else name for name in names]
        return np.array([*names, *constructed], dtype=object)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the training rows' cross-fitted values out of a pickle or a copy."""
        return {key: own for key, own in super().__getstate__().items() if key != "_held_out"}

    def _training_output(self, X: Any) -> np.ndarray:
        """What `fit_transform` gives. `X` is the table of the last fit."""
        return self._output(X, self._held_out)

    def _output(self, X: Any, held_out: HeldOut | None) -> np.ndarray:
        """The transformed rows, with any `held_out` values in place of the computed ones."""
        features = self._encode(X)
        constructed = predict.term_values(self._formula, features)
        if held_out:
            for place, values in held_out.values.items():
                constructed[held_out.rows, place] = values
        if not self._keeps_columns:
            return constructed
        n_new = constructed.shape[1]
        result = passed_columns(self._encoding, features, self._indicated, n_new)
        result[:, result.shape[1] - n_new :] = constructed
        return result

    @property
    def _keeps_columns(self) -> bool:
        """Whether the output starts with the table's own columns."""
        asked = self.estimator is not None if self.passthrough is None else self.passthrough
        return bool(asked) or (self.method_params or {}).get("outputs") == "columns+root"

    @property
    def _indicated(self) -> tuple[Level, ...]:
        """The levels of categories that `passthrough` gives an indicator column."""
        if self._state.indicated is None or self._encoding.has_forgotten_columns:
            raise ValueError("This model was saved without passthrough. Fit it again with it.")
        return self._state.indicated

    def _own_learner(self, task: str) -> Any:
        """An unfitted copy of the learner that the features are for, or None."""
        if isinstance(self.estimator, str):
            return named_learner(self.estimator, task == "classification")
        return None if isinstance(self.estimator, Unsaved | None) else clone(self.estimator)

    def _check_estimator(self) -> None:
        estimator = self.estimator
        if isinstance(estimator, Unsaved | None):
            return
        if self._method.info.name != "auto":
            raise ValueError(
                f"The method {self.method!r} cannot honour estimator. Use the method 'auto', or "
                "leave that out."
            )
        if isinstance(estimator, str):
            named_learner(estimator, False)
        elif isinstance(estimator, type) or not all(
            hasattr(estimator, name) for name in ("fit", "predict", "get_params")
        ):
            raise ValueError(
                "estimator must be None, a scikit-learn regressor or classifier, or one of "
                f"{', '.join(NAMES)}; got {estimator!r}."
            )

    def _implied_task(self) -> str:
        """The task, as far as `task`, the estimator and the method settle it; otherwise "auto"."""
        task, tasks = self.task, self._method.info.tasks
        if task in ("regression", "survival") and len(tasks) == 1:
            raise ValueError(f"{self.method} needs classes. For {task}, use the method 'auto'.")
        if hasattr(self.estimator, "__sklearn_tags__"):
            kinds = {"regression": is_regressor, "classification": is_classifier}
            tasks = tuple(name for name, is_kind in kinds.items() if is_kind(self.estimator))
            if tasks and task in kinds and task not in tasks:
                raise ValueError(f"task is {task!r}, but the estimator is for {tasks[0]}.")
        return tasks[0] if task == "auto" and len(tasks) == 1 else task

    def _learn_encoding(self, table: Table) -> Encoding:
        if self.method == "auto":
            return learn_encoding(table)
        keeps_levels = self.passthrough and self.method in RECIPES
        return learn_one_hot(
            table, most_levels=most_indicators(len(table)) if keeps_levels else None
        )

    def _run_options(self, job: FormulaJob, data: TrainingData) -> tuple[Any, ...]:
        if self.method != "auto":
            return (bool(self.passthrough),)
        estimator = self._own_learner(data.task)
        return self._keeps_columns, None if estimator is None else Learner(estimator, data.classes)

    def _state_of(self, result: FormulaResult, job: FormulaJob, data: TrainingData) -> FormulaState:
        self._held_out = HeldOut(data.rows, result.held_out) if result.held_out else None
        common = msgspec.structs.asdict(super()._state_of(result, job, data))
        return ConstructorState(**common, indicated=indicated_levels(job.encoding, job.features))

    def _dump_state(self) -> FormulaState:
        """The state to save. Without `passthrough`, it omits the labels that indicators need."""
        if self._keeps_columns or not self._state.indicated:
            return self._state
        return msgspec.structs.replace(self._state, indicated=None)

    def _restore_state(self, state: Any) -> None:
        encoding = self._encoding
        n_labels = {
            index: len(encoding.categories[encoding.names[feature.column]])
            for index, feature in enumerate(encoding.features)
            if feature.kind == "level"
        }
        for level in state.indicated or ():
            if level.value % 1 or not MISSING_LEVEL <= level.value < n_labels.get(
                level.feature, -1
            ):
                raise ValueError("an indicator of passthrough is none of its column's labels")
        super()._restore_state(state)
