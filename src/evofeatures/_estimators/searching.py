"""What every estimator shares: its common parameters, its history and its saved state."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import msgspec
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from evofeatures._search.checkpoint import Checkpoint, WarmStart
from evofeatures._search.loop import Record, StopReason


@dataclass(frozen=True)
class Unsaved:
    """Stands, in a loaded model, for a parameter that was an object such as an estimator."""

    description: str


class SearchingEstimator(BaseEstimator):
    """Base of the public estimators.

    A subclass writes its own `__init__`. Its `fit` calls `_check_common_params` and
    `starting_point`, and sets `_warm`, `_history`, `n_iter_` and `stop_reason_`.

    `save` stores the parameters and the last three. For the rest, the subclass names a
    msgspec Struct as `_State` and implements `_dump_state` and `_restore_state`.
    """

    _State: ClassVar[type[msgspec.Struct]]
    _warm: WarmStart | None = None
    _checkpoint: Checkpoint | None = None  # Set by the command line.
    _history: list[Record]
    n_iter_: int
    stop_reason_: StopReason

    @property
    def history_(self) -> pd.DataFrame:
        """A row per iteration of the search; row 0 is the starting population."""
        check_is_fitted(self)
        return pd.DataFrame(self._history)

    @property
    def _least_max_iter(self) -> int:
        """The least valid `max_iter`: 0 if there is something to fit without a search, else 1."""
        return 1

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")

    def _dump_state(self) -> Any:
        """This model's own fitted state, as a `_State`. JSON has no NaN or infinity."""
        raise NotImplementedError

    def _restore_state(self, state: Any) -> None:
        """Take up a `_State` read from a file, after everything else is set.

        Types are already checked, but nothing else is: raise ValueError for an index out of
        range, a malformed program or anything else that a fit could not have produced.
        """
        raise NotImplementedError

    def _check_common_params(self) -> None:
        """Validate the parameters that every estimator has."""
        params = self.get_params(deep=False)
        for name, value in params.items():
            if isinstance(value, Unsaved):
                raise ValueError(
                    f"A model file holds only a description of {name} ({value.description}). "
                    f"To refit, pass it again with set_params({name}=...)."
                )
        for name, (is_valid, expected) in _COMMON_PARAMS.items():
            value = params[name]
            if name == "max_iter" and is_integer(value) and value == self._least_max_iter:
                continue
            if not ((value is None and name != "warm_start") or is_valid(value)):
                raise ValueError(f"{name} must be {expected}; got {value!r}.")


def is_integer(value: Any) -> bool:
    """Whether `value` is an integer, and not a bool."""
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


_COMMON_PARAMS: dict[str, tuple[Any, str]] = {
    "method_params": (lambda v: isinstance(v, Mapping), "None or a dict"),
    "population_size": (lambda v: is_integer(v) and v >= 2, "None or an integer of 2 or more"),
    "max_iter": (
        lambda v: is_integer(v) and v >= 1,
        "None or an integer of 1 or more (0 refits a formula's fixed_features alone)",
    ),
    "max_time": (lambda v: isinstance(v, numbers.Real) and float(v) > 0, "None or seconds above 0"),
    "warm_start": (lambda v: isinstance(v, bool | np.bool_), "True or False"),
    "n_jobs": (lambda v: is_integer(v) and v != 0, "None or an integer other than 0"),
    "callback": (callable, "None or a function of one argument"),
    "verbose": (lambda v: isinstance(v, numbers.Integral) and int(v) >= 0, "None or 0 or more"),
}
