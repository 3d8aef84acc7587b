"""What the estimators that evolve formulas share: parameters, fitting, the front and exports."""

import copy
import warnings
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from evofeatures._construction.methods import STEERING, FormulaMethod, find_method
from evofeatures._core.settings import override, unknown_name
from evofeatures._core.threads import Threads, single_threaded_libraries
from evofeatures._effects.observations import Observations
from evofeatures._effects.record import Record, check_record, front_records
from evofeatures._estimators.base import TableEstimator, TrainingData
from evofeatures._estimators.explain import explain
from evofeatures._estimators.fitting import (
    front_row,
    row_weights,
    starting_point,
    unchanged_on_failure,
)
from evofeatures._estimators.searching import is_integer
from evofeatures._estimators.steering import column_directions
from evofeatures._estimators.summary import summary
from evofeatures._losses.by_name import LOSS_OF_TASK, LossChoice
from evofeatures._migrations.auto_terms import Rows
from evofeatures._migrations.checkpoints import FormulaMigration
from evofeatures._model import describe
from evofeatures._model.assemble import Scored
from evofeatures._model.check import MAX_TERMS, check_formula
from evofeatures._model.explain import with_means
from evofeatures._model.formula import Formula, Label
from evofeatures._model.law import LawRecord
from evofeatures._model.reasons import Reasons
from evofeatures._model.training import TrainingSummary, watched_features
from evofeatures._search.job import FormulaJob, FormulaResult
from evofeatures._search.loop import Budget
from evofeatures._tables.copies import are_counts
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.frames import Table, check_same_rows
from evofeatures._tables.learn import learn_encoding, learn_one_hot
from evofeatures._trees.primitives import BY_NAME

_TABLE_DIGITS = 4


class FormulaState(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The fitted state that a model file stores: a Pareto front, and the row that is in use."""

    front: tuple[Scored, ...]
    chosen: int
    score_kind: str
    # A file of version 1 has none of the rest.
    loss: LossChoice = LossChoice()
    target_name: str = "y"
    recommended: int = -1  # The row that the search chose, whichever was picked since.
    law: LawRecord | None = None  # Of that row.
    training: TrainingSummary | None = None
    effects: tuple[Record, ...] = ()  # For each row of the front.


class FormulaEstimator(TransformerMixin, TableEstimator):
    """Base of the estimators whose fitted state is a front of formulas, one of them chosen."""

    _State: ClassVar[type[FormulaState]] = FormulaState
    _estimator_name: ClassVar[str]  # As the table of methods has it.
    _state: FormulaState

    @property
    def expressions_(self) -> list[str]:
        """The constructed features, most important first, with constants at full precision."""
        return describe.term_texts(self._formula, self._encoding)

    @property
    def model_size_(self) -> int:
        """The number of operators, columns and constants in the printed formula.

        Range guards are not counted. The published methods count as their papers do, without input
        scaling.
        """
        return describe.model_size(self._formula)

    @property
    def term_importances_(self) -> np.ndarray:
        """The importance of each of `expressions_`, as shares that sum to 1."""
        return np.array([term.importance for term in self._formula.terms])

    @property
    def feature_importances_(self) -> np.ndarray:
        """The importance of each input column. A term's is split equally among its columns."""
        formula, shares = self._formula, np.zeros(self.n_features_in_)
        for term in formula.terms:
            columns = np.unique(self._encoding.sources[describe.term_features(formula, term)])
            shares[columns] += term.importance / max(len(columns), 1)
        return shares

    @property
    def search_score_(self) -> float:
        """The score that the search gave the model. It is optimistic: use `assess` for accuracy."""
        check_is_fitted(self)
        return self._state.front[self._state.chosen].score

    @property
    def pareto_front_(self) -> pd.DataFrame:
        """A table of the best formulas found, from small to large, with their sizes and scores.

        Its constants are rounded. `pick` takes a row's number.
        """
        check_is_fitted(self)
        front = self._state.front
        return pd.DataFrame(
            {
                "size": [describe.model_size(row.formula) for row in front],
                "score": [row.score for row in front],
                "score_kind": self._state.score_kind,
                "chosen": np.arange(len(front)) == self._state.chosen,
                "formula": [self._text(row.formula, _TABLE_DIGITS) for row in front],
            }
        )

    def summary(self) -> str:
        """Describe the model as text: its formula with a term to a line, its tables and its guards.

        The guards are the bounds within which columns, terms and the prediction are held, and the
        values that stand in for missing cells.
        """
        return summary(self)

    def explain(self, X: Any, reasons: int = 0, towards: Any = None) -> pd.DataFrame:
        """Compute each term's contribution to each row's score. With the intercept, they sum to it.

        The score is the prediction before the link function and the exposure are applied. `reasons`
        is a number of columns to add, which name why a row differs from the average row. With
        `towards`, they name what pushes each row towards that outcome: a class, or for a number
        "higher" or "lower".
        """
        return explain(self, X, reasons, towards)

    def pick(self, row: int) -> Self:
        """Return a fitted copy that uses the formula in `row` of `pareto_front_`."""
        check_is_fitted(self)
        chosen = front_row(row, len(self._state.front))
        picked = copy.deepcopy(self)
        picked._state = msgspec.structs.replace(self._state, chosen=chosen)
        return picked

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of `transform`: `f0`, `f1`, ..., for each of `expressions_`."""
        names = [f"f{index}" for index in range(len(self._formula.terms))]
        self._check_input_features(input_features)
        return np.array(names, dtype=object)

    def to_sympy(self) -> Any:
        """Export the formula to SymPy, without range guards; for classes, their probabilities."""
        from evofeatures._export.sympy import to_sympy

        return to_sympy(self._formula, self._encoding, self._labels)

    def to_latex(self) -> str:
        """Export the formula as LaTeX, with rounded constants."""
        from evofeatures._export.latex import to_latex

        return to_latex(self._formula, self._encoding, self._labels)

    def to_python(self) -> str:
        """Export the source of a NumPy-only module that computes the model from raw columns."""
        from evofeatures._export.python import to_python

        return to_python(self._formula, self._encoding, self._labels)

    def to_sql(
        self,
        table: str = "data",
        dialect: str = "duckdb",
        keep: Sequence[str] = (),
        reasons: int = 0,
        towards: Any = None,
    ) -> str:
        """Export a SELECT that computes the model from the raw `table`, after the `keep` columns.

        `dialect` is "duckdb", "postgresql" or "sqlite". `reasons` and `towards` are as for
        `explain`.
        """
        from evofeatures._export.sql import to_sql

        why = Reasons.of(self._formula, self._encoding, self._labels, reasons, towards)
        return to_sql(self._formula, self._encoding, table, dialect, keep, self._labels, why)

    @property
    def _formula(self) -> Formula:
        check_is_fitted(self)
        return self._state.front[self._state.chosen].formula

    @property
    def _record(self) -> Record:
        """What the chosen formula's effect table needs from training. Empty if none was stored."""
        check_is_fitted(self)
        return self._state.effects[self._state.chosen] if self._state.effects else ()

    @property
    def _loss(self) -> LossChoice:
        check_is_fitted(self)
        return self._state.loss

    @property
    def _target_name(self) -> str:
        return self._state.target_name

    @property
    def _picked_size(self) -> int | None:
        """The size of the formula, if it was picked in place of the search's own choice."""
        if not self.__sklearn_is_fitted__():
            return None
        state = self._state
        return None if state.chosen == state.recommended % len(state.front) else self.model_size_

    @property
    def _method(self) -> FormulaMethod:
        return find_method(self._estimator_name, self.method)

    @property
    def _declined(self) -> set[str]:
        """The names of the arguments that this method does not support."""
        return set(STEERING) - set(self._method.honours)

    @property
    def _least_max_iter(self) -> int:
        return 0 if getattr(self, "fixed_features", None) is not None else 1

    @property
    def _n_outputs(self) -> int:
        raise NotImplementedError

    @property
    def _labels(self) -> tuple[Label, ...]:
        """The classes that the outputs score, if they do."""
        return ()

    def _text(self, formula: Formula, digits: int | None = None) -> str:
        return describe.formula_text(formula, self._encoding, digits)

    def _evolve(
        self, X: Any, y: Any, task: str, sample_weight: Any, groups: Any, y_error: Any = None
    ) -> Self:
        """Validate, search and store the result. A failure leaves the estimator as it was."""
        self._check_common_params()
        self._refuse_declined(groups)
        budget = Budget(self.max_time)
        name = getattr(y, "name", None)
        name = name if name and isinstance(name, str) else "y"
        with unchanged_on_failure(self):
            data, weights = self._weighted_rows(X, y, task, sample_weight, groups)
            errors = None if y_error is None else y_error[data.rows]
            result, state = self._run(data, weights, groups is not None, budget, name, errors)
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
        data = self._learn_table(X, y, task, groups, group_copies="groups" not in self._declined)
        check_same_rows(X, sample_weight, ("X", "sample_weight"))
        if sample_weight is None:
            return data, np.ones(len(data.rows))
        data, weights = rows_with_weight(
            data, row_weights(sample_weight, len(np.asarray(y)), data.rows)
        )
        if are_counts(data.features, data.target, weights):
            data = data._replace(n_observations=float(weights.sum()))
        return data, weights / weights.max()

    def _refuse_declined(self, groups: Any) -> None:
        """Raise ValueError for an argument that was given, and that the method does not support."""
        params = self.get_params(deep=False) | {"groups": groups}
        if params.get("loss") in ("auto", "squared_error"):
            del params["loss"]
        for name in STEERING:
            if name in self._declined and params.get(name) is not None:
                shown = f"the loss {params[name]!r}" if name == "loss" else name
                raise ValueError(
                    f"The method {self.method!r} cannot honour {shown}. Use the method 'auto', "
                    "or leave that out."
                )

    def _run(
        self,
        data: TrainingData,
        weights: np.ndarray,
        has_own_groups: bool,
        budget: Budget,
        target_name: str,
        y_error: np.ndarray | None,
    ) -> tuple[FormulaResult, FormulaState]:
        """Build the method's job and run it, from any warm start or checkpoint."""
        method, shape = self._method, self._checked_shape()
        settings = override(method.defaults, self.method_params)
        arrays = (data.features, data.target, weights)
        grouping = (data.groups,) if has_own_groups else ()  # Copies follow from the arrays.
        with Threads(self.n_jobs) as threads, single_threaded_libraries():
            problem = self._problem(data, weights)
            start = starting_point(
                self,
                (*arrays, self._encoding.labels, *grouping, data.n_observations, y_error),
                budget,
                self._migration(data, weights, grouping, problem.get("exposure")),
            )
            job = FormulaJob(
                data.features,
                problem.pop("target", data.target),
                weights,
                encoding=self._encoding,
                population_size=self.population_size and int(self.population_size),
                max_iter=self.max_iter and int(self.max_iter),
                **shape,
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
        grouping: tuple[Any, ...],
        exposure: int | None,
    ) -> FormulaMigration:
        """Reads a checkpoint of an earlier version, should there be one."""
        table = (data.table, data.labelled_rows, data.rows)
        rows = Rows(self._encoding, data.features, data.target, weights)
        return FormulaMigration(self.method, *table, rows, grouping, exposure)

    def _learn_encoding(self, table: Table) -> Encoding:
        """Encode a category as codes for the default fit, and as indicators for other methods."""
        is_default = "monotonic_cst" not in self._declined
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

    def _checked_shape(self) -> dict[str, Any]:
        """Validate the parameters that limit or seed a formula, and return them as job fields."""
        n_components, max_size = self.n_components, self.max_size
        if not (
            n_components is None or (is_integer(n_components) and 1 <= n_components <= MAX_TERMS)
        ):
            raise ValueError(
                f"n_components must be None or 1 to {MAX_TERMS}; got {n_components!r}."
            )
        if not (max_size is None or (is_integer(max_size) and max_size >= 1)):
            raise ValueError(f"max_size must be None or an integer of 1 or more; got {max_size!r}.")
        operators = _texts("operators", self.operators)
        if self.operators is not None and not operators:
            raise ValueError(f"operators is empty. Valid: {', '.join(BY_NAME)}.")
        for name in operators:
            if name not in BY_NAME:
                raise unknown_name("operator", name, BY_NAME)
        own = _texts("initial_features", self.initial_features)
        fixed = _texts("fixed_features", getattr(self, "fixed_features", None))
        for name, texts in (("initial_features", own), ("fixed_features", fixed)):
            if len(texts) > (n_components or MAX_TERMS):
                raise ValueError(f"There are {len(texts)} {name}, more than n_components.")
        return {
            "n_components": n_components and int(n_components),
            "max_size": max_size and int(max_size),
            "operators": tuple(name for name in BY_NAME if name in operators) or None,
            "initial_features": own,
            "fixed_features": fixed,
        }

    def _check_input_features(self, input_features: Any) -> None:
        if input_features is None:
            return
        if len(input_features) != self.n_features_in_:
            raise ValueError(
                "input_features should have length equal to number of features "
                f"({self.n_features_in_}), got {len(input_features)}"
            )
        if self._encoding.named and tuple(input_features) != self._encoding.names:
            raise ValueError("input_features is not equal to feature_names_in_")

    def _dump_state(self) -> FormulaState:
        return msgspec.structs.replace(self._state, loss=self._state.loss.as_stored())

    def _restore_state(self, state: FormulaState) -> None:
        if not (
            0 <= state.chosen < len(state.front) and -1 <= state.recommended < len(state.front)
        ):
            raise ValueError("the chosen formula is not in the front")
        for row in state.front:
            check_formula(row.formula, len(self._encoding.features), self._n_outputs)
        if len(state.effects) not in (0, len(state.front)):
            raise ValueError("the records of the effects do not match the front")
        for row, record in zip(state.front, state.effects, strict=False):
            check_record(row.formula, record)
        if state.law:
            state.law.validate(len(self._encoding.features))
        self._state = state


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


def _texts(name: str, value: Any) -> tuple[str, ...]:
    """Validate a parameter that is None or a list of strings."""
    if value is None:
        return ()
    is_list = isinstance(value, Collection) and not isinstance(value, str)
    if not (is_list and all(isinstance(item, str) for item in value)):
        raise ValueError(f"{name} must be None or a list of strings; got {value!r}.")
    return tuple(value)
