"""What every table estimator shares: checking, learning and encoding its table."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from evofeatures._estimators.display import ShowsResult
from evofeatures._estimators.searching import SearchingEstimator
from evofeatures._model.formula import Formula
from evofeatures._model.predict import predict
from evofeatures._model.surprises import Surprises
from evofeatures._tables.copies import copy_groups, group_codes, merge_groups
from evofeatures._tables.dirt import refuse_coded_target, warn_of_suspect_data
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.frames import Table, as_table, check_same_rows, take_rows
from evofeatures._tables.learn import learn_one_hot
from evofeatures._tables.target import Task, read_target


class TrainingData(NamedTuple):
    """The rows of a fit that have a target, encoded. The estimator owns these arrays."""

    features: np.ndarray  # Finite, C-ordered float64; described by the estimator's `_encoding`.
    target: np.ndarray  # float64 for regression; int64 indices into `classes` otherwise.
    classes: np.ndarray | None
    task: Task
    rows: np.ndarray  # Positions in the user's table, for picking weights and groups.
    # A code for each set of rows that are not independent: the user's groups, joined with exact
    # copies for a method that asks. None if every row stands alone.
    groups: np.ndarray | None
    n_observations: float | None = None  # The sum of the weights, if those are counts of rows.


class TableEstimator(ShowsResult, SearchingEstimator):
    """Base of the estimators that take a table. Their `fit` calls `_learn_table`."""

    _encoding: Encoding

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags

    def _learn_table(
        self, X: Any, y: Any, task: str, groups: Any = None, *, group_copies: bool = False
    ) -> TrainingData:
        """Validate the training data, learn its encoding and encode it.

        The estimator counts as unfitted from here until `fit` sets `n_iter_`, so a failed refit
        cannot leave a new encoding in front of an old model.
        """
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        table = as_table(X)
        if len(table) < 2:
            raise ValueError("Found 1 sample, but a fit needs at least 2 rows.")
        target = read_target(y, task)
        check_consistent_length(table, np.asarray(y))
        check_same_rows(table, y)
        check_same_rows(table, groups, ("X", "groups"))
        if getattr(self, "loss", "auto") == "auto":
            refuse_coded_target(y, target)
        codes = None if groups is None else group_codes(groups, len(table))[target.rows]
        if len(target.rows) < 2:
            raise ValueError("Fewer than 2 rows have a target: a fit needs more than 1 sample.")
        if dropped := len(table) - len(target.rows):
            message = f"Left out {dropped:,} of {len(table):,} rows, which have no target."
            warnings.warn(message, stacklevel=3)
            table = take_rows(table, target.rows)
        encoding = self._learn_encoding(table)
        features = encoding.transform(table)
        warn_of_suspect_data(table, y, target, encoding, features, copies_grouped=group_copies)
        validate_data(self, table, y, skip_check_array=True)
        self.__dict__.pop("n_iter_", None)
        self._adopt_encoding(encoding)
        if group_copies:
            codes = merge_groups(codes, copy_groups(features, target.values, encoding.sources))
        return TrainingData(features, *target, codes)

    def _learn_encoding(self, table: Table) -> Encoding:
        """Learn how to turn the table's columns into numbers: by default, with indicators."""
        return learn_one_hot(table)

    def _adopt_encoding(self, encoding: Encoding) -> None:
        """Keep `encoding`, and set the attributes that describe the input columns."""
        self._encoding = encoding
        self.n_features_in_ = len(encoding.names)
        self.ignored_features_ = dict(encoding.ignored)
        if encoding.named:
            self.feature_names_in_ = np.array(encoding.names, dtype=object)

    def _check_table(self, X: Any) -> Table:
        """Check that new rows have the columns of the fit, as scikit-learn does."""
        check_is_fitted(self)
        table = as_table(X)
        validate_data(self, table, reset=False, skip_check_array=True)
        return table

    def _encode(self, X: Any) -> np.ndarray:
        """Encode new rows, and warn of values that training did not see."""
        table = self._check_table(X)
        with Surprises(self._encoding, getattr(self, "_formula", None)) as surprises:
            return surprises.encode(table)

    def _predict(self, X: Any, formula: Formula) -> np.ndarray:
        """The formula's outputs for new rows."""
        # MAPIE probes a model with a row of zeros, and takes a refusal to mean that it is unfitted.
        is_probe = isinstance(X, np.ndarray) and X.shape == (1, self.n_features_in_)
        if is_probe and np.array_equal(X, np.zeros(X.shape)) and self._refuses_zeros(formula):
            return predict(formula, np.zeros((1, len(self._encoding.features))))
        table = self._check_table(X)
        with Surprises(self._encoding, formula) as surprises:
            return surprises.predict(table)

    def _refuses_zeros(self, formula: Formula) -> bool:
        """Whether a row of zeros is invalid input, as it is for an exposure or a date."""
        return formula.exposure is not None or bool({"date", "instant"} & set(self._encoding.roles))
