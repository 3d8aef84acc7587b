"""What the three predictors add to a formula: the effect table, a refit and a scorecard."""

import copy
import math
import numbers
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from msgspec.structs import replace
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from evofeatures._core.threads import single_threaded_libraries
from evofeatures._effects.record import make_record
from evofeatures._effects.refit import refitted
from evofeatures._effects.scorecard import Scale, Scorecard, make_scorecard
from evofeatures._effects.table import effect_table, term_effects
from evofeatures._estimators.arguments import column_directions
from evofeatures._estimators.base import TrainingData
from evofeatures._estimators.fitted_formula import FormulaState
from evofeatures._estimators.fitting import row_weights
from evofeatures._estimators.formulas import FormulaEstimator, rows_with_weight
from evofeatures._estimators.loss_choice import winsorised_target
from evofeatures._estimators.summary import multiplied_quantity
from evofeatures._losses.by_name import LOSS_OF_TASK, loss_title
from evofeatures._model.classes import class_number
from evofeatures._model.surprises import used_columns
from evofeatures._model.training import TrainingSummary, watched_features
from evofeatures._tables.copies import are_counts, copy_groups, group_codes, merge_groups
from evofeatures._tables.dirt import DataWarning, refuse_coded_target
from evofeatures._tables.exposure import check_exposure
from evofeatures._tables.frames import Table, as_table, check_same_rows, take_rows
from evofeatures._tables.names import listed
from evofeatures._tables.novelty import Novelty
from evofeatures._tables.target import Target, as_known_classes, read_target

_TASK_OF_LOSS = {loss: task for task, loss in LOSS_OF_TASK.items()}


class FormulaPredictor(FormulaEstimator):
    """Base of the regressor, the classifier and the survival model."""

    def effect_table(self) -> pd.DataFrame:
        """Tabulate the effect on the score of each term's levels, bands or points.

        An effect is relative to the term's base level.

        `low` and `high` bound a 95% interval, which takes the terms, cut points and merged levels
        as given. `weight` is the training rows behind the level, times their weight and exposure.
        Under a log or logit link, and for survival, there are multipliers too.
        """
        return self._effect_table()

    def refit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Return a copy with the same terms, cut points and merged levels, fitted to these rows.

        A level with few rows stays near its old effect, and a new label gets the mean effect.
        `groups` is as for `fit`.
        """
        check_is_fitted(self)
        if self.method == "law":
            raise ValueError(
                "A law's constants are not linear, so it has no refit. To keep its form, fit again "
                'with method_params={"form": ...}, or on the command line --form.'
            )
        formula, encoding = self._formula, self._encoding
        data, weights = self._new_rows(X, y, sample_weight, groups)
        rows = self._rows(data, weights, self._loss, formula.exposure)
        rows.choice.on(rows.target, rows.weights).check()
        wanted = getattr(self, "monotonic_cst", None)
        with single_threaded_libraries():
            row = refitted(formula, rows, encoding, column_directions(wanted, encoding, None))
            record = make_record(row.formula, rows, self._record)
        watched = watched_features([row.formula], encoding)
        name = self._loss.name
        kind = (
            "R2"
            if name == "squared_error"
            else f"share of the {loss_title(name)} deviance explained"
        )
        result = copy.deepcopy(self)
        state = replace(
            self._state,
            front=(row,),
            chosen=0,
            recommended=0,
            score_kind=f"{kind} on the rows of the refit (optimistic)",
            law=None,
            training=TrainingSummary.of(data.features, watched, data.groups),
            effects=(record,),
        )
        result._state, result._warm = self._refitted_state(state, data, weights), None
        return result

    def _effect_table(self, is_short: bool = False) -> pd.DataFrame:
        parts = self._formula, self._encoding, self._labels, self._record
        return effect_table(*parts, bool(multiplied_quantity(self)), is_short)

    def _refitted_state(self, state: Any, data: TrainingData, weights: np.ndarray) -> FormulaState:
        """Update `state` with anything else that this estimator learns from its rows."""
        return state

    def _new_rows(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[TrainingData, np.ndarray]:
        """Validate and encode the rows of a refit, and return them with their unscaled weights."""
        table, encoding = as_table(X), self._encoding
        names = encoding.names if encoding.named and isinstance(table, pd.DataFrame) else ()
        if missing := [name for name in names if name not in table]:
            raise ValueError(f"X lacks {listed(missing)}, which the model was fitted with.")
        table = self._check_table(table)
        target = read_target(y, _TASK_OF_LOSS.get(self._loss.name, "regression"))
        check_consistent_length(table, np.asarray(y))
        for name, other in (("y", y), ("sample_weight", sample_weight), ("groups", groups)):
            check_same_rows(table, other, ("X", name))
        if getattr(self, "loss", "auto") == "auto":
            refuse_coded_target(y, target)
        if len(target.rows) < 2:
            raise ValueError("Fewer than 2 rows have a target: a refit needs more than 1 sample.")
        if dropped := len(table) - len(target.rows):
            message = f"Left out {dropped:,} of {len(table):,} rows, which have no target."
            warnings.warn(message, stacklevel=3)
        features = self._encode_and_warn(take_rows(table, target.rows) if dropped else table)
        check_exposure(encoding, self._formula.exposure, features)
        values = known_class_codes(target, list(self._labels)) if self._labels else target.values
        codes = None if groups is None else group_codes(groups, len(table))[target.rows]
        codes = merge_groups(codes, copy_groups(features, values, encoding.sources))
        rows = target.rows
        data = TrainingData(features, values, None, target.task, rows, codes)
        weights = np.ones(len(values))
        if sample_weight is not None:
            data, weights = rows_with_weight(
                data, row_weights(sample_weight, len(table), data.rows)
            )
            if are_counts(data.features, data.target, weights):
                data = data._replace(n_observations=float(weights.sum()))
        if absent := [str(x) for k, x in enumerate(self._labels) if k not in data.target]:
            raise ValueError(f"A refit needs every class, and no row has {listed(absent, 5)}.")
        if self._loss.name == "huber":
            data = data._replace(target=winsorised_target(data, data.target))
        return data, weights

    def _encode_and_warn(self, table: Table) -> np.ndarray:
        """Encode rows, and warn of unfamiliar values. Unlike `predict`, of every new label too."""
        novelty = Novelty(self._encoding, used_columns(self._formula, self._encoding))
        features = novelty.encode(table)
        told = [
            remark.text for remark in novelty.remarks() if remark.is_notable or remark.is_of_labels
        ]
        if told:
            advice = " A new label gets the mean effect: fit again to give it its own."
            message = f"Of the refit's {len(table):,} rows: {'; '.join(told)}."
            has_labels = any(remark.is_of_labels for remark in novelty.remarks())
            warnings.warn(message + advice * has_labels, DataWarning, stacklevel=4)
        return features


def scorecard_of(model: Any, points: Any, odds: Any, doubling: Any, good: Any) -> Scorecard:
    """Validate the arguments of `scorecard`, and build the card."""
    formula, labels = model._formula, model._labels
    if len(labels) != 2:
        raise ValueError(f"A scorecard needs two classes, and this model has {len(labels)}.")
    for name, value, least in (
        ("points", points, -math.inf),
        ("odds", odds, 0),
        ("doubling", doubling, 0),
    ):
        if not (isinstance(value, numbers.Real) and least < float(value) < math.inf):
            raise ValueError(f"{name} must be a number{' above 0' * (least == 0)}; got {value!r}.")
    terms = term_effects(formula, model._encoding, model._record)
    number = commoner_class(model) if good is None else class_number("good", good, labels)
    scale = Scale(float(points), float(odds), float(doubling))
    return make_scorecard(terms, formula.outputs[0], labels, number, scale, model._encode)


def commoner_class(model: Any) -> int:
    """The index of whichever of two classes was commoner in training.

    If the counts were not stored, it is the class that the average row's score favours.
    """
    if counts := model._record and model._record[0].class_weights:
        return int(counts[1] > counts[0])
    head, terms = model._formula.outputs[0], model._formula.terms
    means = (weight * (term.mean or 0.0) for weight, term in zip(head.weights, terms, strict=True))
    return int(head.intercept + sum(means) > 0)


def known_class_codes(target: Target, labels: list[Any]) -> np.ndarray:
    """Each row's place in `labels`. A file may give as text what the model has as numbers."""
    assert target.classes is not None
    places = {key: place for place, label in enumerate(labels) for key in (str(label), label)}
    given = as_known_classes(target.classes.tolist(), labels)
    found = [places.get(label, places.get(str(label), -1)) for label in given]
    if unknown := [str(label) for label, place in zip(given, found, strict=True) if place < 0]:
        raise ValueError(
            f"The target has {listed(unknown, 5)}, but the model's classes are "
            f"{listed(list(map(str, labels)), 8)}. Relabel those rows, or leave their target empty."
        )
    return np.array(found)[target.values]
