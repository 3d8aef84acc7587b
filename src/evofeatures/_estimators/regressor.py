"""The regressor: evolved features under a linear head."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from evofeatures._core.settings import override, unknown_name
from evofeatures._estimators.base import TrainingData
from evofeatures._estimators.formulas import FormulaEstimator
from evofeatures._gp.auto.method import run_auto
from evofeatures._gp.auto.settings import AutoSettings
from evofeatures._gp.job import FormulaJob, FormulaResult
from evofeatures._gp.multi_tree.published import run_published
from evofeatures._gp.multi_tree.recipes import RECIPES
from evofeatures._model import describe, predict


class EvolutionaryRegressor(RegressorMixin, FormulaEstimator):
    """Evolves a readable formula, a weighted sum of constructed features, that predicts `y`.

    Parameters
    ----------
    method : "auto", our best, or a published method from `list_methods()`.
    method_params : the method's own settings, such as `{"macro_rate": 0.5}`.
    n_components : the most constructed features; None is the method's own number.
    max_size : a hard limit on `model_size_`.
    operators : names of the operators to build with, such as `["add", "mul", "log"]`.
    initial_features : formulas of your own to start from, such as `["mass / height**2"]`.
    population_size, max_iter : None is the method's own. `max_iter` counts over warm starts.
    max_time : seconds after which the best model so far is kept. Such a fit is not reproducible.
    warm_start : whether `fit` on the same data continues the last search.
    n_jobs : threads; None is one and -1 is every core. The result does not depend on it.
    random_state : the seed.
    verbose : None shows progress on long fits, 0 never and 1 always.

    Attributes
    ----------
    formula_, expressions_, model_size_, feature_importances_, pareto_front_, search_score_,
    history_, n_iter_, stop_reason_, n_features_in_, feature_names_in_, ignored_features_
    """

    _n_outputs = 1

    def __init__(
        self,
        method: str = "auto",
        *,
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
    ) -> None:
        self.method = method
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._evolve(X, y, sample_weight, "regression")

    def predict(self, X: Any) -> np.ndarray:
        return predict.predict(self._formula, self._encode(X))[:, 0]

    def transform(self, X: Any) -> np.ndarray:
        """The constructed features: a column for each of `expressions_`."""
        return predict.term_values(self._formula, self._encode(X))

    @property
    def formula_(self) -> str:
        """The whole prediction formula over your columns, without its range guards."""
        return describe.formula_text(self._formula, self._encoding.label)

    def _search(self, job: FormulaJob, data: TrainingData, warm_state: Any) -> FormulaResult:
        if self.method == "auto":
            return run_auto(job, override(AutoSettings(), self.method_params), warm_state)
        if not isinstance(self.method, str) or self.method not in RECIPES:
            raise unknown_name("method", self.method, ["auto", *RECIPES])
        recipe = RECIPES[self.method]
        return run_published(job, recipe, override(recipe.defaults, self.method_params), warm_state)
