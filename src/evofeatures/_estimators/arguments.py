"""Validates the arguments that constrain a formula, and converts them for the search."""

import numbers
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from evofeatures._core.settings import unknown_name
from evofeatures._estimators.searching import is_integer
from evofeatures._losses import own
from evofeatures._losses.by_name import REGRESSION_LOSSES, LossChoice, OwnLossChoice
from evofeatures._model.check import MAX_TERMS
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.primitives import BY_NAME

_TWEEDIE_ENDS = {0: "squared_error", 1: "poisson", 2: "gamma"}


def given_loss(name: Any, power: Any, quantile: Any) -> LossChoice | None:
    """The loss that the arguments name, or None for "auto"."""
    if isinstance(name, own.Loss):
        return OwnLossChoice.of(name)
    if not isinstance(name, str):
        raise ValueError(f"loss must be a name, or an instance of extend.Loss; got {name!r}.")
    names = ["auto", *(loss.name for loss in REGRESSION_LOSSES)]
    if name not in names:
        raise unknown_name("loss", name, names)
    if not (isinstance(power, numbers.Real) and (power == 0 or 1 <= float(power) <= 2)):
        raise ValueError(f"power must lie from 1 (Poisson) to 2 (gamma); got {power!r}.")
    if not (isinstance(quantile, numbers.Real) and 0 < float(quantile) < 1):
        raise ValueError(f"quantile must lie strictly between 0 and 1; got {quantile!r}.")
    if name == "tweedie" and power in _TWEEDIE_ENDS:
        return LossChoice(_TWEEDIE_ENDS[int(float(power))])
    parameters = {"tweedie": {"power": float(power)}, "quantile": {"quantile": float(quantile)}}
    return None if name == "auto" else LossChoice(name, parameters.get(name, {}))


def column_index(argument: str, column: Any, names: tuple[str, ...]) -> int:
    """The position of a column that `argument` gives by name or by position."""
    if is_integer(column) and 0 <= column < len(names):
        return int(column)
    if not isinstance(column, str):
        raise ValueError(
            f"{argument} takes a column of X: its name, or a position from 0 to {len(names) - 1}; "
            f"got {_brief(column)}."
        )
    if column not in names:
        raise unknown_name(f"{argument} column", column, names)
    return names.index(column)


def column_directions(
    monotonic_cst: Any, encoding: Encoding, exposure: int | None
) -> dict[int, int]:
    """1 or -1 for each constrained column of the table that the encoding uses."""
    directions = {}
    for key, sign in _signs(monotonic_cst, len(encoding.names)).items():
        column = column_index("monotonic_cst", key, encoding.names)
        name, role = encoding.names[column], encoding.roles[column]
        if not (isinstance(sign, numbers.Real) and sign in (-1, 0, 1)):
            raise ValueError(f"monotonic_cst for {name!r} must be 1, -1 or 0; got {sign!r}.")
        if sign == 0 or role == "ignored":
            continue
        if role in ("category", "code") and name not in encoding.orders:
            raise ValueError(
                f"Column {name!r} is a category with no order, so it cannot be monotonic. Give it "
                "an ordered category dtype, or on the command line --ordered."
            )
        if exposure is not None and column == encoding.sources[exposure]:
            raise ValueError(f"Column {name!r} is the exposure, so it takes no monotonic_cst.")
        directions[column] = int(float(sign))
    return directions


def formula_limits(estimator: Any) -> dict[str, Any]:
    """Validate the parameters that limit or seed a formula, and return them as job fields."""
    n_components, max_size = estimator.n_components, estimator.max_size
    if not (n_components is None or (is_integer(n_components) and 1 <= n_components <= MAX_TERMS)):
        raise ValueError(f"n_components must be None or 1 to {MAX_TERMS}; got {n_components!r}.")
    if not (max_size is None or (is_integer(max_size) and max_size >= 1)):
        raise ValueError(f"max_size must be None or an integer of 1 or more; got {max_size!r}.")
    operators = _texts("operators", estimator.operators)
    if estimator.operators is not None and not operators:
        raise ValueError(f"operators is empty. Valid: {', '.join(BY_NAME)}.")
    for name in operators:
        if name not in BY_NAME:
            raise unknown_name("operator", name, BY_NAME)
    own = _texts("initial_features", estimator.initial_features)
    fixed = _texts("fixed_features", getattr(estimator, "fixed_features", None))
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


def _texts(name: str, value: Any) -> tuple[str, ...]:
    """Validate a parameter that is None or a list of strings."""
    if value is None:
        return ()
    is_list = isinstance(value, Collection) and not isinstance(value, str)
    if not (is_list and all(isinstance(item, str) for item in value)):
        raise ValueError(f"{name} must be None or a list of strings; got {value!r}.")
    return tuple(value)


def _signs(monotonic_cst: Any, n_columns: int) -> Mapping[Any, Any]:
    """`monotonic_cst` as a mapping from column to sign, however it was given."""
    if monotonic_cst is None or isinstance(monotonic_cst, Mapping):
        return monotonic_cst or {}
    if np.shape(monotonic_cst) != (n_columns,):
        raise ValueError(
            "monotonic_cst must be a dict from column to 1, -1 or 0, or one such value for each of "
            f"the {n_columns:,} columns; got {_brief(monotonic_cst)}."
        )
    is_named = isinstance(monotonic_cst, pd.Series)
    return dict(monotonic_cst.items() if is_named else enumerate(monotonic_cst))


def _brief(value: Any) -> str:
    return f"values of shape {np.shape(value)}" if np.ndim(value) else repr(value)
