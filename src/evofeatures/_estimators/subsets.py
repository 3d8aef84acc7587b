"""A fitted selector: a front of subsets of the columns, one of them chosen."""

import copy
from typing import Any, Self

import msgspec
import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from evofeatures._estimators.base import TableEstimator
from evofeatures._estimators.fitting import (
    front_row,
)
from evofeatures._estimators.searching import Unsaved
from evofeatures._selection.cuts import as_bits
from evofeatures._selection.objectives.choose import built_in_learner
from evofeatures._selection.objectives.filters import FILTERS
from evofeatures._selection.result import FUNCTION, NO_SEARCH, Learner, Panel, Result


class SubsetEstimator(SelectorMixin, TableEstimator):
    """Base of `FeatureSelector`: `transform`, the Pareto front and `pick`."""

    _State = Result
    _result: Result
    estimator: Any
    method_params: dict[str, Any] | None
    scoring: Any

    def transform(self, X: Any) -> Any:
        """Return the selected columns of `X` as they are: text and missing cells are kept.

        Under the `discretise` setting of "pso-dfs", a number is 1 above its cut and otherwise 0.
        """
        support, cuts = self.get_support(indices=True), self._applied_cuts
        if issparse(X) and not cuts:
            validate_data(self, X, reset=False, skip_check_array=True)
            return X.tocsr()[:, support]
        table = self._check_table(X)
        if cuts:
            table = as_bits(table, self._encoding, cuts)
        if isinstance(table, np.ndarray):
            return table[:, support]
        configured = getattr(self, "_sklearn_output_config", {})
        output = configured.get("transform", get_config()["transform_output"])
        if output == "polars" and type(X).__module__.startswith("polars") and not cuts:
            return X[:, support.tolist()]
        columns = table.iloc[:, support]
        return columns.copy() if output == "pandas" else _as_array(columns)

    @property
    def search_score_(self) -> float:
        """The chosen subset's score in the search. It is optimistic: use `assess` for accuracy."""
        return self._panel.score

    @property
    def pareto_front_(self) -> pd.DataFrame:
        """A table of the best subsets found, from small to large, or with `costs` cheap to dear.

        `pick` takes a row's number.
        """
        check_is_fitted(self)
        front, names = self._result.front, self._encoding.names
        costs = {} if front[0].cost is None else {"cost": [panel.cost for panel in front]}
        return pd.DataFrame(
            {
                "size": [len(panel.columns) for panel in front],
                **costs,
                "score": [panel.score for panel in front],
                "score_kind": self._result.score_kind,
                "chosen": np.arange(len(front)) == self._result.chosen,
                "features": [[names[column] for column in panel.columns] for panel in front],
            }
        )

    @property
    def hypervolume_(self) -> float:
        """The hypervolume of the Pareto front: the area that it dominates. Larger is better.

        The axes are the share of the columns and the error, and the reference point is (1, 1).
        """
        check_is_fitted(self)
        return self._result.hypervolume

    @property
    def scores_(self) -> np.ndarray:
        """Each column's weight, for the methods that rank. NaN if it was not searched."""
        check_is_fitted(self)
        if self._result.weights is None:
            raise AttributeError(
                "Only the methods that rank give scores_: 'relief', 'relieff', 'lcs', "
                "'lcs-pittsburgh', 'gp' and 'gp-rank'."
            )
        return np.array(self._result.weights, dtype=np.float64)

    @property
    def cut_points_(self) -> np.ndarray:
        """Each column's threshold under "pso-dfs". NaN if it is not selected or not a number."""
        if (cuts := self._panel.cuts) is None:
            raise AttributeError("Only 'pso-dfs' gives cut_points_.")
        by_column = np.full(self.n_features_in_, np.nan)
        for index, cut in cuts:
            if (feature := self._encoding.features[index]).kind == "value":
                by_column[feature.column] = cut
        return by_column

    def pick(self, row: int) -> Self:
        """Return a fitted copy that keeps the subset in `row` of `pareto_front_`."""
        check_is_fitted(self)
        row = front_row(row, len(self._result.front))
        picked = copy.copy(self)  # Fitted state is replaced, never changed, so it can be shared.
        picked._result = msgspec.structs.replace(self._result, chosen=row)
        if hasattr(self, "_sklearn_output_config"):
            picked._sklearn_output_config = dict(self._sklearn_output_config)
        return picked

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _panel(self) -> Panel:
        check_is_fitted(self)
        return self._result.front[self._result.chosen]

    @property
    def _applied_cuts(self) -> tuple[tuple[int, float], ...]:
        """The cuts at which `transform` turns numbers into bits."""
        return (self._panel.cuts or ()) if (self.method_params or {}).get("discretise") else ()

    def _get_support_mask(self) -> np.ndarray:
        columns = list(self._panel.columns)
        mask = np.zeros(self.n_features_in_, bool)
        mask[columns] = True
        return mask

    @property
    def _search_scoring(self) -> Any:
        """The scorer that `search_score_` is a value of; None for a filter."""
        kind = self._result.score_kind
        if kind == "custom":
            return None if isinstance(self.scoring, Unsaved) else self.scoring
        return None if kind in (*FILTERS, FUNCTION, NO_SEARCH) else kind

    def _learner(self) -> Any:
        """An unfitted copy of the learner that the search wrapped, or the usual one."""
        if self.estimator is not None and not isinstance(self.estimator, Unsaved):
            return clone(self.estimator)
        learner = self._result.learner or Learner("knn", "standard")
        if learner.name == "boosting":
            kinds = HistGradientBoostingRegressor, HistGradientBoostingClassifier
            return kinds[self._result.classify](min_samples_leaf=10, random_state=0)
        estimator = built_in_learner(learner.name, self._result.classify)
        scaler = MinMaxScaler() if learner.scaling == "minmax" else StandardScaler()
        return make_pipeline(scaler, estimator.set_params(**learner.params))

    def _dump_state(self) -> Result:
        return self._result

    def _restore_state(self, state: Result) -> None:
        state.validate(self.n_features_in_, len(self._encoding.features))
        self._result = state


def _as_array(columns: pd.DataFrame) -> np.ndarray:
    """Numbers, nullable ones too, become a numeric array; anything else keeps its objects."""
    if all(dtype.kind in "biuf" for dtype in columns.dtypes):
        values = columns.to_numpy(copy=True)
        return columns.to_numpy(np.float64, na_value=np.nan) if values.dtype == object else values
    return columns.to_numpy(object, copy=True)
