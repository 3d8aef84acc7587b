"""The survival model: a formula for the log of the hazard ratio, in Cox's model."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from msgspec.structs import asdict, replace
from sklearn.utils.validation import check_consistent_length

from evofeatures._estimators.base import TrainingData
from evofeatures._estimators.fitted_formula import FormulaState
from evofeatures._estimators.fitting import row_weights
from evofeatures._estimators.predictor import FormulaPredictor
from evofeatures._losses.survival import Cox
from evofeatures._measures.concordance import concordance
from evofeatures._model import describe, predict
from evofeatures._model.assemble import Scored
from evofeatures._model.survival import Baseline
from evofeatures._search.callback import Callback
from evofeatures._search.job import FormulaJob, FormulaResult
from evofeatures._tables.frames import check_same_rows
from evofeatures._tables.survival import read_survival


class SurvivalState(FormulaState, frozen=True, kw_only=True):
    baselines: tuple[Baseline, ...]  # One for each row of the front.


class EvolutionarySurvival(FormulaPredictor):
    """Evolves a readable formula for the risk of an event, from times that may be censored.

    The formula is the log of the hazard ratio in Cox's model, with Efron's rule for tied times.
    `y` is a frame with the columns time and event, or a structured array with a boolean event and
    a time, as scikit-survival takes. `survival_target` makes one from other spellings.

    Parameters
    ----------
    method : "auto", the only one.
    monotonic_cst : a dict from column to 1 if the risk may only rise with it, or -1 if it may only
        fall; or 1, -1 or 0 for each column.
    fixed_features : terms that stay in the model, such as `["treated"]`.
    method_params, n_components, max_size, operators, initial_features, population_size, max_iter,
    max_time, warm_start, n_jobs, random_state, verbose, callback : as for `EvolutionaryRegressor`.

    Attributes
    ----------
    formula_ : the risk score, over your columns.
    follow_up_ : the longest time of the training rows, and so of `predict_survival`.
    expressions_, term_importances_, feature_importances_, model_size_, pareto_front_,
    search_score_, history_, n_iter_, stop_reason_, n_features_in_, feature_names_in_,
    ignored_features_ : as for `EvolutionaryRegressor`.
    """

    _State = SurvivalState
    _state: SurvivalState
    _estimator_name = "EvolutionarySurvival"
    _n_outputs = 1
    _search_scoring = None

    def __init__(
        self,
        method: str = "auto",
        *,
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search for the formula, on a raw table `X` and its times and events `y`.

        Rows with no target, or a `sample_weight` of 0, are left out.
        Rows that share a label in `groups`, such as a patient's, are not independent.
        """
        return self._evolve(X, y, "survival", sample_weight, groups)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the risk score, the log of the hazard ratio. Higher means an earlier event."""
        return self._predict(X, self._formula)[:, 0]

    def predict_survival(self, X: Any, times: Any) -> np.ndarray:
        """Predict the probability of no event by each of `times`, with a column for each."""
        scores = self.predict(X)
        return self._state.baselines[self._state.chosen].survival(scores, times)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute Harrell's concordance: 0.5 is chance, and 1 orders every pair correctly."""
        check_same_rows(X, y)
        risks, (values, rows) = self.predict(X), read_survival(y)
        check_consistent_length(risks, np.empty(len(y)))
        weights = None if sample_weight is None else row_weights(sample_weight, len(y), rows)
        if math.isnan(result := concordance(values[:, 0], values[:, 1], risks[rows], weights)):
            raise ValueError("The concordance needs an event that another row outlives.")
        return result

    def transform(self, X: Any) -> np.ndarray:
        """Compute the constructed features, with a column for each of `expressions_`."""
        return predict.term_values(self._formula, self._encode(X))

    def to_python(self) -> str:
        """Export the source of a NumPy-only module with `predict` and `predict_survival`."""
        from evofeatures._export.python import to_python

        formula, baseline = self._formula, self._state.baselines[self._state.chosen]
        return to_python(formula, self._encoding, baseline=baseline)

    @property
    def formula_(self) -> str:
        """The risk score's formula as text, without its range guards."""
        return describe.formula_text(self._formula, self._encoding)

    @property
    def follow_up_(self) -> float:
        """The longest time of the training rows. Survival beyond it is unknown."""
        return self._state.baselines[self._state.chosen].follow_up

    def _state_of(
        self, result: FormulaResult, job: FormulaJob, data: TrainingData
    ) -> SurvivalState:
        common = asdict(super()._state_of(result, job, data))
        return SurvivalState(**common, baselines=_baselines(result.front, data, job.weights))

    def _refitted_state(self, state: Any, data: TrainingData, weights: np.ndarray) -> SurvivalState:
        return replace(state, baselines=_baselines(state.front, data, weights / weights.max()))

    def _restore_state(self, state: SurvivalState) -> None:  # type: ignore[override]
        if len(state.baselines) != len(state.front):
            raise ValueError("the baselines do not match the front")
        for baseline in state.baselines:
            baseline.validate()
        super()._restore_state(state)


def _baselines(
    front: Sequence[Scored], data: TrainingData, weights: np.ndarray
) -> tuple[Baseline, ...]:
    """Estimate the baseline hazard for each formula of the front."""
    loss, follow_up = Cox(data.target, weights), float(data.target[:, 0].max())
    all_scores = (predict.scores(row.formula, data.features)[:, 0] for row in front)
    return tuple(Baseline.thinned(*loss.baseline(scores), follow_up) for scores in all_scores)
