"""Reads the caps, costs, fixed columns and groups that the user gave into the space to search."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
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
    costs: Any = None,
    max_cost: float | None = None,
) -> Space:
    """Bundle the columns into units, and work out the limits on a subset of them.

    `usable` lists the columns that have an encoded feature. A group goes in or out whole.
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
    group_costs = _group_costs(names, group_of, feature_groups, costs)
    fixed_cost = float(group_costs[is_fixed].sum())
    # The slack lets costs such as 0.1 and 0.2 fit a budget of 0.3.
    budget = math.inf if max_cost is None else max_cost * (1 + 1e-12) - fixed_cost
    if budget < 0:
        raise ValueError(
            f"fixed_features and covariates cost {fixed_cost:g}: more than max_cost={max_cost:g}."
        )
    fits = (sizes <= capacity) & (group_costs <= budget)
    searched = np.flatnonzero(is_usable & ~is_fixed & fits)
    if len(searched) == 0 and not (is_usable & is_fixed).any():
        limits = {"max_features": max_features, "max_cost": max_cost}
        given = " and ".join(f"{name}={v}" for name, v in limits.items() if v is not None)
        raise ValueError(f"No usable column or group fits within {given}.")
    unit_of_group = np.where(is_fixed, len(searched), LEFT_OUT)
    unit_of_group[searched] = np.arange(len(searched))
    widths = sizes[searched]
    space = Space(unit_of_group[group_of], widths, int(min(capacity, widths.sum())), n_fixed)
    if costs is None and max_cost is None:
        return space
    return replace(space, costs=group_costs[searched], budget=budget, fixed_cost=fixed_cost)


def covariate_columns(names: Sequence[str], covariates: Any) -> list[int]:
    if covariates is None:
        return []
    return np.unique(_positions(covariates, _index(names), "covariates")).tolist()


def _group_costs(names: Sequence[str], group_of: np.ndarray, groups: Any, costs: Any) -> np.ndarray:
    """Each group's cost: what `costs` gives for its name, or else the sum over its columns."""
    if isinstance(costs, pd.Series):
        costs = costs.to_dict()
    if costs is not None and not isinstance(costs, Mapping):
        if len(listed := _as_list(costs)) != len(names):
            raise ValueError(
                f"costs must be a dict by column or group, or a cost for each of the {len(names)} "
                "columns."
            )
        costs = dict(enumerate(listed))
    index, members = _index(names), _named_groups(groups)
    by_column, by_group = np.ones(len(names)), {}
    for key, cost in (costs or {}).items():
        if not (isinstance(cost, numbers.Real) and 0 <= float(cost) < math.inf):
            raise ValueError(f"The cost of {key!r} must be a number of 0 or more; got {cost!r}.")
        if key in members and isinstance(key, str):
            by_group[group_of[_positions(members[key], index, "feature_groups")[0]]] = float(cost)
        else:
            by_column[_positions([key], index, "costs")] = cost
    totals = np.bincount(group_of, by_column)
    totals[list(by_group)] = list(by_group.values())
    return totals


def _named_groups(groups: Any) -> Mapping[Any, Any]:
    """The columns of each group that has a name: a key of a dict, or a label."""
    if isinstance(groups, Mapping):
        return groups
    members: dict[str, list[int]] = {}
    for position, label in enumerate(() if groups is None else _as_list(groups)):
        if isinstance(label, str):
            members.setdefault(label, []).append(position)
    return members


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
    """The positions of columns that are given by name, by position or as a boolean mask."""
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
