"""The regressor: a weighted sum of constructed features."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from evofeatures._estimators.arguments import column_index, given_loss
from evofeatures._estimators.base import TrainingData
from evofeatures._estimators.law import Law, batch_encoding, error_bars, with_errors
from evofeatures._estimators.loss_choice import chosen_loss, winsorised_target
from evofeatures._estimators.predictor import FormulaPredictor
from evofeatures._losses import own
from evofeatures._losses.by_name import LossChoice, OwnLossChoice
from evofeatures._model import describe, predict
from evofeatures._search.callback import Callback
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.exposure import check_exposure, with_exposure
from evofeatures._tables.frames import Table


class EvolutionaryRegressor(RegressorMixin, FormulaPredictor):
    """Evolves a readable formula, a weighted sum of constructed features, that predicts `y`.

    When it predicts, the model holds its columns, terms and output within bounds that it learnt in
    training. These are its range guards: `summary()` lists them, and `formula_` leaves them out.

    Parameters
    ----------
    method : "auto", the recommended search; "law", which looks for an equation behind measurements;
        or a published method from `list_methods()`.
    loss : "squared_error", "poisson", "gamma", "tweedie", "huber" or "quantile". Poisson, gamma and
        Tweedie predict the exp of the sum. "auto" chooses from the training rows, and for a named
        method is squared error. Or a loss of your own: see `extend.Loss`.
    power : the variance power of the Tweedie loss, from 1 (Poisson) to 2 (gamma).
    quantile : the quantile that the quantile loss predicts, between 0 and 1.
    exposure : a column of X, such as years at risk, that multiplies the prediction and is not used
        as a feature.
    monotonic_cst : a dict from column to 1 if the prediction may only rise with it, or -1 if it may
        only fall; or 1, -1 or 0 for each column.
    fixed_features : terms that stay in the model, such as `["log(age)"]`. With `max_iter=0` there
        is no search, and only their weights are fitted.
    method_params : the method's own settings, such as `{"macro_rate": 0.5}`.
    n_components : the greatest number of terms; None is the method's default.
    max_size : a hard limit on `model_size_`.
    operators : names of the operators to build with, such as `["add", "mul", "log"]`.
    initial_features : formulas of your own to start from, such as `["mass / height**2"]`.
    population_size : the number of candidates in each iteration; None is the method's default.
    max_iter : the limit on iterations, counted over all warm starts; None is the method's default.
    max_time : seconds after which the best model so far is kept. Such a fit is not reproducible.
    warm_start : whether `fit` on the same data continues the last search.
    n_jobs : the number of threads; None is one and -1 is every core. It does not change the result.
    random_state : the seed.
    verbose : None shows progress on long fits, 0 never and 1 always.
    callback : a function that is given an `extend.Step` after each iteration. True stops the fit.

    Attributes
    ----------
    formula_ : the prediction as text, over your columns.
    expressions_, term_importances_ : its terms, most important first, and each one's importance.
    feature_importances_ : each column's importance, as a share of the model.
    model_size_ : the number of operators, columns and constants in the formula.
    loss_, loss_reason_ : the loss that it was fitted by, and why "auto" chose that.
    law_ : the verdict, constants and rival forms, if the formula was found as a law; else None.
    pareto_front_ : formulas from small to large, with their scores. `pick` takes a row.
    search_score_ : the score that the search gave the formula, which is optimistic.
    history_, n_iter_ : a row for each iteration, and their number.
    stop_reason_ : "max_iter", "converged", "max_time", "interrupted" or "callback".
    n_features_in_, feature_names_in_ : the number of columns of X, and their names if it had any.
    ignored_features_ : a dict from each column that was left out to the reason.
    """

    _estimator_name = "EvolutionaryRegressor"
    _n_outputs = 1

    def __init__(
        self,
        method: str = "auto",
        *,
        loss: str | own.Loss = "auto",
        power: float = 1.5,
        quantile: float = 0.5,
        exposure: str | int | None = None,
        monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None,
        fixed_features: Sequence[str] | None = None,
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
        self.loss = loss
        self.power = power
        self.quantile = quantile
        self.exposure = exposure
        self.monotonic_cst = monotonic_cst
        self.fixed_features = fixed_features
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

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, y_error: Any = None
    ) -> Self:
        """Search for the formula, on a raw table `X` and its target `y`.

        Rows with no target, or a `sample_weight` of 0, are left out.
        Rows that share a label in `groups`, such as a patient's, are not independent. For a law,
        `y_error` is the standard deviation of each `y`, or one for all.
        """
        self._check_common_params()
        given_loss(self.loss, self.power, self.quantile)
        if y_error is not None:
            y_error, sample_weight = error_bars(self.method, y_error, y, sample_weight)
        return self._evolve(X, y, "regression", sample_weight, groups, y_error)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the target in its own units, with the link function and any exposure applied.

        With `return_std`, a law also gives the standard error of its curve at each row.
        """
        predicted = self._predict(X, self._formula)[:, 0]
        return with_errors(predicted, self.law_, self._check_table(X)) if return_std else predicted

    def transform(self, X: Any) -> np.ndarray:
        """Compute the constructed features, with a column for each of `expressions_`."""
        return predict.term_values(self._formula, self._encode(X))

    @property
    def formula_(self) -> str:
        """The whole prediction formula as text, without its range guards."""
        return describe.formula_text(self._formula, self._encoding)

    @property
    def loss_(self) -> str:
        """The name of the loss that the formula was fitted by."""
        return self._loss.name

    @property
    def loss_reason_(self) -> str:
        """Why `loss="auto"` chose `loss_`, in a sentence. Empty if it had no choice."""
        return self._loss.reason

    @property
    def _loss(self) -> LossChoice:
        """The fitted loss. A file holds only the name of a user's loss, so `loss` supplies that."""
        stored = super()._loss
        given = OwnLossChoice.of(self.loss) if isinstance(self.loss, own.Loss) else stored
        return given if given.name == stored.name and not stored.is_available else stored

    @property
    def _search_scoring(self) -> str | None:
        return "r2" if self.loss_ == "squared_error" and self.exposure is None else None

    @property
    def law_(self) -> Law | None:
        """The verdict, constants and rivals, if the formula was found as a law and not picked."""
        check_is_fitted(self)
        record = self._state.law if self._picked_size is None else None
        return Law(record, self._encoding, self._target_name) if record else None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma", "tweedie")
        return tags

    def _learn_encoding(self, table: Table) -> Encoding:
        if self.method == "law" and (by := (self.method_params or {}).get("by")) is not None:
            return batch_encoding(table, by)
        encoding = super()._learn_encoding(table)
        if self.exposure is None:
            return encoding
        return with_exposure(
            encoding, table, column_index("exposure", self.exposure, encoding.names)
        )

    def _loss_and_exposure(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[LossChoice, int | None]:
        """The loss and the exposure's column that a fit to these rows would use, with no search."""
        self._check_common_params()
        self._refuse_unsupported(groups=None)
        problem = self._problem(*self._weighted_rows(X, y, "regression", sample_weight, groups))
        feature = problem["exposure"]
        return problem["loss"], None if feature is None else int(self._encoding.sources[feature])

    def _problem(self, data: TrainingData, weights: np.ndarray) -> dict[str, Any]:
        encoding, feature, exposure = self._encoding, None, None
        if self.exposure is not None:
            column = column_index("exposure", self.exposure, encoding.names)
            feature = int(encoding.sources.searchsorted(column))
            check_exposure(encoding, feature, data.features)
            exposure = data.features[:, feature]
        loss = given_loss(self.loss, self.power, self.quantile)
        is_automatic = loss is None and "loss" not in self._unsupported
        target = data.target
        if is_automatic:
            loss, target = chosen_loss(data, weights, encoding, feature)
        loss = loss or LossChoice()
        loss.on(target, weights, exposure).check()
        return {
            "loss": loss,
            "exposure": feature,
            "is_never_negative": is_automatic and bool(target.min() >= 0),
            "target": winsorised_target(data, target) if loss.name == "huber" else target,
        }
