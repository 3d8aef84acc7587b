"""What every table estimator shares: reading its input, common parameters, and saved state."""

import numbers
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import msgspec
import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from evofeatures._estimators.display import ShowsResult
from evofeatures._search.loop import Record, StopReason
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.frames import Table, as_table, take_rows
from evofeatures._tables.learn import learn_encoding
from evofeatures._tables.target import Task, read_target


class TrainingData(NamedTuple):
    """The rows of a fit that have a target, encoded. The estimator owns these arrays."""

    features: np.ndarray  # Finite, C-ordered float64; described by the estimator's `_encoding`.
    target: np.ndarray  # float64 for regression; int64 indices into `classes` otherwise.
    classes: np.ndarray | None
    task: Task
    rows: np.ndarray  # Positions in the user's table, for picking weights and groups.


@dataclass(frozen=True)
class Unsaved:
    """Stands, in a loaded model, for a parameter that was an object such as an estimator."""

    description: str


class TableEstimator(ShowsResult):
    """Base of the estimators that take a table.

    A subclass writes its own `__init__`. Its `fit` calls `_check_common_params` and
    `_learn_table`, and sets `_history`, `n_iter_` and `stop_reason_`.

    `save` stores the parameters and those attributes. For the rest, the subclass names a
    msgspec Struct as `_State` and implements `_dump_state` and `_restore_state`.
    """

    _State: ClassVar[type[msgspec.Struct]]
    _encoding: Encoding
    _history: list[Record]
    n_iter_: int
    stop_reason_: StopReason

    @property
    def history_(self) -> pd.DataFrame:
        """A row per iteration of the search; row 0 is the starting population."""
        check_is_fitted(self)
        return pd.DataFrame(self._history)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")

    def _dump_state(self) -> Any:
        """This model's own fitted state, as a `_State`. JSON has no NaN or infinity."""
        raise NotImplementedError

    def _restore_state(self, state: Any) -> None:
        """Take up a `_State` read from a file, after `_encoding` and `_history` are set.

        Types are already checked, but nothing else is: raise ValueError for an index out of
        range, a malformed program or anything else that a fit could not have produced.
        """
        raise NotImplementedError

    def _learn_table(self, X: Any, y: Any, task: str) -> TrainingData:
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
        if len(target.rows) < 2:
            raise ValueError("Fewer than 2 rows have a target: a fit needs more than 1 sample.")
        if dropped := len(table) - len(target.rows):
            message = f"Left out {dropped:,} of {len(table):,} rows, which have no target."
            warnings.warn(message, stacklevel=3)
            table = take_rows(table, target.rows)
        encoding = learn_encoding(table)
        features = encoding.transform(table)
        validate_data(self, table, y, skip_check_array=True)
        self.__dict__.pop("n_iter_", None)
        self._adopt_encoding(encoding)
        return TrainingData(features, target.values, target.classes, target.task, target.rows)

    def _adopt_encoding(self, encoding: Encoding) -> None:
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
        """New rows as encoded features. For blocks, pass parts of `_check_table(X)` instead."""
        table = self._check_table(X)
        return self._encoding.transform(table)

    def _check_common_params(self) -> None:
        params = self.get_params(deep=False)
        for name, value in params.items():
            if isinstance(value, Unsaved):
                raise ValueError(
                    f"A model file holds only a description of {name} ({value.description}). "
                    f"To refit, pass it again with set_params({name}=...)."
                )
        for name, (is_valid, expected) in _COMMON_PARAMS.items():
            value = params[name]
            if not ((value is None and name != "warm_start") or is_valid(value)):
                raise ValueError(f"{name} must be {expected}; got {value!r}.")


def is_integer(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


_COMMON_PARAMS: dict[str, tuple[Any, str]] = {
    "method_params": (lambda v: isinstance(v, Mapping), "None or a dict"),
    "population_size": (lambda v: is_integer(v) and v >= 2, "None or an integer of 2 or more"),
    "max_iter": (lambda v: is_integer(v) and v >= 1, "None or an integer of 1 or more"),
    "max_time": (lambda v: isinstance(v, numbers.Real) and float(v) > 0, "None or seconds above 0"),
    "warm_start": (lambda v: isinstance(v, bool | np.bool_), "True or False"),
    "n_jobs": (lambda v: is_integer(v) and v != 0, "None or an integer other than 0"),
    "verbose": (lambda v: isinstance(v, numbers.Integral) and int(v) >= 0, "None or 0 or more"),
}
