"""Fits the estimators that evolve formulas: builds a method's job, and runs it."""

import warnings
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
import pandas as pd

from evofeatures._construction.methods import STEERING, FormulaMethod, find_method
from evofeatures._core.settings import override
from evofeatures._core.threads import Threads, single_threaded_libraries
from evofeatures._effects.observations import Observations
from evofeatures._effects.record import Record, front_records
from evofeatures._estimators.arguments import column_directions, formula_limits
from evofeatures._estimators.base import TrainingData
from evofeatures._estimators.fitted_formula import FittedFormula, FormulaState
from evofeatures._estimators.fitting import (
    row_weights,
    starting_point,
    unchanged_on_failure,
)
from evofeatures._losses.by_name import LOSS_OF_TASK, LossChoice
from evofeatures._migrations.auto_terms import Rows
from evofeatures._migrations.checkpoints import FormulaMigration
from evofeatures._migrations.training_rows import FitArguments
from evofeatures._model.explain import with_means
from evofeatures._model.training import TrainingSummary, watched_features
from evofeatures._search.job import FormulaJob, FormulaResult
from evofeatures._search.loop import Budget
from evofeatures._tables.copies import are_counts
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.frames import Table, check_same_rows
from evofeatures._tables.learn import learn_encoding, learn_one_hot


class FormulaEstimator(FittedFormula):
    """Base of the estimators that evolve formulas. Their `fit` calls `_evolve`."""

    _estimator_name: ClassVar[str]  # As the table of methods has it.

    @property
    def _method(self) -> FormulaMethod:
        return find_method(self._estimator_name, self.method)

    @property
    def _unsupported(self) -> set[str]:
        """The names of the arguments that this method does not support."""
        return set(STEERING) - set(self._method.honours)

    @property
    def _least_max_iter(self) -> int:
        return 0 if getattr(self, "fixed_features", None) is not None else 1

    def _evolve(
        self, X: Any, y: Any, task: str, sample_weight: Any, groups: Any, y_error: Any = None
    ) -> Self:
        """Validate, search and store the result. A failure leaves the estimator as it was."""
        self._check_common_params()
        self._refuse_unsupported(groups)
        budget = Budget(self.max_time)
        name = getattr(y, "name", None)
        name = name if name and isinstance(name, str) else "y"
        with unchanged_on_failure(self):
            data, weights = self._weighted_rows(X, y, task, sample_weight, groups)
            errors = None if y_error is None else y_error[data.rows]
            given = FitArguments(X, y, sample_weight, groups)
            result, state = self._run(data, weights, given, budget, name, errors)
        watched = watched_features((row.formula for row in state.front), self._encoding)
        training = TrainingSummary.of(data.features, watched, data.groups)
        effects = self._effects_of(state, data, sample_weight, bool(budget.cut_short))
        self._state = msgspec.structs.replace(
            state, target_name=name, training=training, effects=effects
        )
        self._history, self.stop_reason_ = result.history, result.stop_reason
        self.n_iter_ = 0 if self.max_iter == 0 else max(len(result.history) - 1, 1)
        if self.n_components and (found := len(self._formula.terms)) < self.n_components:
            message = (
                f"Found {found} distinct, useful features of the {self.n_components} asked for."
            )
            warnings.warn(message, stacklevel=3)
        return self

    def _effects_of(
        self, state: FormulaState, data: TrainingData, sample_weight: Any, is_hurried: bool
    ) -> tuple[Record, ...]:
        """What the effect table of each formula of the front needs from the training rows."""
        formulas, weights = [row.formula for row in state.front], np.ones(len(data.rows))
        if not formulas[0].outputs:
            return ()
        if sample_weight is not None:
            weights = row_weights(sample_weight, len(np.asarray(sample_weight)), data.rows)
        rows = self._rows(data, weights, state.loss, formulas[0].exposure)
        with single_threaded_libraries():
            return front_records(formulas, state.chosen, rows, is_hurried, self.method == "auto")

    def _rows(
        self, data: TrainingData, weights: np.ndarray, loss: LossChoice, exposure: int | None
    ) -> Observations:
        """The training rows in the form that the effect table and a refit take."""
        return Observations(
            data.features, data.target, weights, loss, exposure, data.groups, data.n_observations
        )

    def _weighted_rows(
        self, X: Any, y: Any, task: str, sample_weight: Any, groups: Any
    ) -> tuple[TrainingData, np.ndarray]:
        """Encode the rows that have a target and a weight. The weights are scaled to at most 1."""
        data = self._learn_table(X, y, task, groups, group_copies="groups" not in self._unsupported)
        check_same_rows(X, sample_weight, ("X", "sample_weight"))
        if sample_weight is None:
            return data, np.ones(len(data.rows))
        data, weights = rows_with_weight(
            data, row_weights(sample_weight, len(np.asarray(y)), data.rows)
        )
        if are_counts(data.features, data.target, weights):
            data = data._replace(n_observations=float(weights.sum()))
        return data, weights / weights.max()

    def _refuse_unsupported(self, groups: Any) -> None:
        """Raise ValueError for an argument that was given, and that the method does not support."""
        params = self.get_params(deep=False) | {"groups": groups}
        if params.get("loss") in ("auto", "squared_error"):
            del params["loss"]
        for name in STEERING:
            if name in self._unsupported and params.get(name) is not None:
                shown = f"the loss {params[name]!r}" if name == "loss" else name
                raise ValueError(
                    f"The method {self.method!r} cannot honour {shown}. Use the method 'auto', "
                    "or leave that out."
                )

    def _run(
        self,
        data: TrainingData,
        weights: np.ndarray,
        given: FitArguments,
        budget: Budget,
        target_name: str,
        y_error: np.ndarray | None,
    ) -> tuple[FormulaResult, FormulaState]:
        """Build the method's job and run it, from any warm start or checkpoint."""
        method, limits = self._method, formula_limits(self)
        settings = override(method.defaults, self.method_params)
        arrays = (data.features, data.target, weights)
        grouping = () if given.groups is None else (data.groups,)  # Copies follow from the arrays.
        with Threads(self.n_jobs) as threads, single_threaded_libraries():
            problem = self._problem(data, weights)
            start = starting_point(
                self,
                (*arrays, self._encoding.labels, *grouping, data.n_observations, y_error),
                budget,
                self._migration(data, weights, given, problem.get("exposure")),
            )
            job = FormulaJob(
                data.features,
                problem.pop("target", data.target),
                weights,
                encoding=self._encoding,
                population_size=self.population_size and int(self.population_size),
                max_iter=self.max_iter and int(self.max_iter),
                **limits,
                seed=start.seed,
                budget=budget,
                threads=threads,
                verbose=self.verbose,
                groups=data.groups,
                n_observations=data.n_observations,
                target_name=target_name,
                y_error=y_error,
                directions=column_directions(
                    getattr(self, "monotonic_cst", None), self._encoding, problem.get("exposure")
                ),
                **problem,
            )
            result = method.run(job, settings, *self._run_options(job, data), start.state)
            state = self._state_of(result, job, data)
        self._warm = start._replace(state=result.warm_state)
        return result, state

    def _migration(
        self,
        data: TrainingData,
        weights: np.ndarray,
        given: FitArguments,
        exposure: int | None,
    ) -> FormulaMigration:
        """Reads a checkpoint of an earlier version, should there be one."""
        rows = Rows(self._encoding, data.features, data.target, weights)
        return FormulaMigration(self.method, data.task, given, rows, exposure)

    def _learn_encoding(self, table: Table) -> Encoding:
        """Encode a category as codes for the default fit, and as indicators for other methods."""
        is_default = "monotonic_cst" not in self._unsupported
        return learn_encoding(table) if is_default else learn_one_hot(table)

    def _problem(self, data: TrainingData, weights: np.ndarray) -> dict[str, Any]:
        """The job's loss, validated against the target. The regressor adds fields of its own."""
        loss = LossChoice(LOSS_OF_TASK[data.task])
        loss.on(data.target, weights).check()
        return {"loss": loss}

    def _run_options(self, job: FormulaJob, data: TrainingData) -> tuple[Any, ...]:
        """What this estimator's methods take besides the job: see `FormulaMethod`."""
        return ()

    def _state_of(self, result: FormulaResult, job: FormulaJob, data: TrainingData) -> FormulaState:
        """The fitted state for a search's result, with each term's training mean filled in."""
        chosen = result.chosen
        front = tuple(
            msgspec.structs.replace(row, formula=with_means(row.formula, job.features, job.weights))
            for row in result.front
        )
        loss, law = result.loss or job.loss, result.law
        return FormulaState(front, chosen, result.score_kind, loss, recommended=chosen, law=law)


def rows_with_weight(data: TrainingData, weights: np.ndarray) -> tuple[TrainingData, np.ndarray]:
    """Drop the rows of weight zero, and any class that has no other rows."""
    if (kept := weights > 0).all():
        return data, weights
    data = data._replace(
        features=data.features[kept], target=data.target[kept], rows=data.rows[kept]
    )
    if data.groups is not None:
        data = data._replace(groups=pd.factorize(data.groups[kept])[0])
    if data.classes is not None:
        present, codes = np.unique(data.target, return_inverse=True)
        if len(present) < 2:
            raise ValueError("Only one class has rows with a sample_weight above zero.")
        data = data._replace(target=codes, classes=data.classes[present])
    return data, weights[kept]
