"""Reads `max_features`, `fixed_features` and `feature_groups` into the space to search."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from evofeatures._core.settings import unknown_name
from evofeatures._selection.space import LEFT_OUT, Space

_NAMES_IN_A_HINT = 30


def make_space(
    names: Sequence[str],
    usable: np.ndarray,
    max_features: int | None,
    fixed_features: Any,
    feature_groups: Any,
    covariates: Sequence[int] = (),
) -> Space:
    """`usable` lists the columns that have an encoded feature. A group goes in or out whole.

    `covariates` are fixed columns that take no place under `max_features`.
    """
    group_of = _group_numbers(names, feature_groups)
    sizes = np.bincount(group_of)
    is_fixed = np.zeros(len(sizes), bool)
    if fixed_features is not None:
        is_fixed[group_of[_positions(fixed_features, _index(names), "fixed_features")]] = True
    is_fixed[group_of[list(covariates)]] = True
    n_fixed = int(sizes[is_fixed].sum())
    capacity = (max_features + len(covariates) if max_features else len(names)) - n_fixed
    if capacity < 0:
        raise ValueError(
            f"fixed_features, with their groups, are {n_fixed - len(covariates)} columns: "
            f"more than max_features={max_features}."
        )
    is_usable = np.bincount(group_of[usable], minlength=len(sizes)) > 0
    searched = np.flatnonzero(is_usable & ~is_fixed & (sizes <= capacity))
    if len(searched) == 0 and not (is_usable & is_fixed).any():
        raise ValueError(f"No usable column or group fits within max_features={max_features}.")
    unit_of_group = np.where(is_fixed, len(searched), LEFT_OUT)
    unit_of_group[searched] = np.arange(len(searched))
    costs = sizes[searched]
    return Space(unit_of_group[group_of], costs, int(min(capacity, costs.sum())), n_fixed)


def covariate_columns(names: Sequence[str], covariates: Any) -> list[int]:
    if covariates is None:
        return []
    return np.unique(_positions(covariates, _index(names), "covariates")).tolist()


def _group_numbers(names: Sequence[str], groups: Any) -> np.ndarray:
    """Each column's group. A column in no group is a group of its own."""
    numbers = np.arange(len(names))
    if groups is None:
        return numbers
    listed = list(groups.values() if isinstance(groups, Mapping) else _as_list(groups))
    if isinstance(groups, Mapping) or all(map(_is_collection, listed)):
        index = _index(names)
        for offset, members in enumerate(listed):
            columns = _positions(members, index, "feature_groups")
            if len(taken := columns[numbers[columns] >= len(names)]):
                raise ValueError(f"The column {names[taken[0]]!r} is in two of feature_groups.")
            numbers[columns] = len(names) + offset
    elif len(listed) == len(names) and not any(map(_is_collection, listed)):
        labels = pd.factorize(np.array(listed, dtype=object))[0]
        numbers = np.where(labels < 0, numbers, len(names) + labels)
    else:
        raise ValueError(
            "feature_groups must be lists of columns, a dict of such lists, or a label for each "
            f"of the {len(names)} columns."
        )
    return pd.factorize(numbers)[0]


def _positions(columns: Any, index: dict[str, int], argument: str) -> np.ndarray:
    listed, found = _as_list(columns), []
    if len(listed) == len(index) and all(isinstance(item, bool | np.bool_) for item in listed):
        return np.flatnonzero(listed)
    for column in listed:
        is_position = isinstance(column, numbers.Integral) and not isinstance(column, bool)
        if is_position and -len(index) <= column < len(index):
            found.append(int(column) % len(index))
        elif isinstance(column, str) and column in index:
            found.append(index[column])
        elif isinstance(column, str) and len(index) <= _NAMES_IN_A_HINT:
            raise unknown_name(f"column in {argument}:", column, index)
        else:
            raise ValueError(
                f"{argument} names {column!r}, which is neither a column's name nor a position "
                f"from 0 to {len(index) - 1}."
            )
    return np.array(found, np.int64)


def _index(names: Sequence[str]) -> dict[str, int]:
    return {name: position for position, name in enumerate(names)}


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _as_list(value: Any) -> list[Any]:
    return list(value) if _is_collection(value) else [value]
