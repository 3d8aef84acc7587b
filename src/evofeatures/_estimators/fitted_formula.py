"""A fitted formula estimator: its Pareto front, the formula in use, and the exports."""

import copy
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from evofeatures._effects.record import Record, check_record
from evofeatures._estimators.base import TableEstimator
from evofeatures._estimators.explain import explain
from evofeatures._estimators.fitting import (
    front_row,
)
from evofeatures._estimators.summary import summary
from evofeatures._losses.by_name import LossChoice
from evofeatures._model import describe
from evofeatures._model.assemble import Scored
from evofeatures._model.check import check_formula
from evofeatures._model.formula import Formula, Label
from evofeatures._model.law import LawRecord
from evofeatures._model.reasons import Reasons
from evofeatures._model.training import TrainingSummary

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


class FittedFormula(TransformerMixin, TableEstimator):
    """Base of the estimators whose fitted state is a front of formulas, one of them chosen."""

    _State: ClassVar[type[FormulaState]] = FormulaState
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
    def _n_outputs(self) -> int:
        raise NotImplementedError

    @property
    def _labels(self) -> tuple[Label, ...]:
        """The classes that the outputs score, if they do."""
        return ()

    def _text(self, formula: Formula, digits: int | None = None) -> str:
        return describe.formula_text(formula, self._encoding, digits)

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
