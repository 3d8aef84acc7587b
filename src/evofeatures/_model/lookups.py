"""Finds each row's value in a table or a lookup, in a time that does not grow with the levels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from evofeatures._model.formula import Axis, Effect, Level, Lookup

_FEW = 8  # Up to so many comparisons with a whole column are quicker than a search for each row.


class GroupFinder:
    """Says which of some groups of levels each row belongs to."""

    def __init__(self, groups: Sequence[Sequence[Level]]) -> None:
        self._n_groups = len(groups)
        by_feature: dict[int, dict[float, int]] = defaultdict(dict)
        for number, group in enumerate(groups):
            for level in group:
                by_feature[level.feature].setdefault(float(level.value), number)
        self._indexes = [
            (feature, pd.Index(list(own)), np.array([*own.values(), len(groups)]))
            for feature, own in by_feature.items()
        ]

    def find(self, features: np.ndarray) -> np.ndarray:
        """Each row's first matching group by number, or the number of groups if it has none."""
        found = np.full(len(features), self._n_groups)
        for feature, values, numbers in self._indexes:
            column = features[:, feature]
            if len(values) == 1:
                own = np.where(column == values[0], numbers[0], self._n_groups)
            else:
                own = numbers[values.get_indexer(column)]
            np.minimum(found, own, out=found)
        return found


class EffectFinder:
    """Gives each row the value of the first effect that names one of its levels."""

    def __init__(self, effects: Sequence[Effect]) -> None:
        self._groups = GroupFinder([effect.levels for effect in effects])
        self._values = np.array([*(effect.value for effect in effects), 0.0])

    def find(self, features: np.ndarray, otherwise: float | np.ndarray) -> np.ndarray:
        found = self._groups.find(features)
        return np.where(found < len(self._values) - 1, self._values[found], otherwise)


class Position(NamedTuple):
    """Where rows lie on an axis: `fraction` of the way from entry `lower` to entry `upper`."""

    lower: np.ndarray
    upper: np.ndarray
    fraction: np.ndarray | None  # None unless the axis is a curve.


class AxisFinder:
    """Finds each row's `Position` on one axis of a lookup."""

    def __init__(self, axis: Axis) -> None:
        self._axis, self._groups = axis, GroupFinder(axis.groups)
        self._knots = np.array(axis.knots, float)

    def find(self, features: np.ndarray, numbers: np.ndarray | None) -> Position:
        """`numbers` are the values of the axis' program, if it has one."""
        axis, knots, fraction = self._axis, self._knots, None
        if numbers is None:
            lower = upper = np.zeros(len(features), np.intp)
        elif axis.is_stepped:
            lower = upper = _count_below(knots, numbers)
        else:
            lower = _count_below(knots[1:-1], numbers)
            upper = lower + 1
            fraction = (numbers - knots[lower]) / np.diff(knots)[lower]
        if axis.groups:
            group = self._groups.find(features)
            in_group, entry = group < len(axis.groups), axis.first_group + group
            lower, upper = np.where(in_group, entry, lower), np.where(in_group, entry, upper)
        return Position(lower, upper, fraction)


class LookupFinder:
    """Finds each row's value in a lookup, interpolating along curves."""

    def __init__(self, lookup: Lookup) -> None:
        self._axes = [(AxisFinder(axis), bool(axis.program)) for axis in lookup.axes]
        self._values, self._width = np.array(lookup.values, float), lookup.axes[-1].n_entries

    def find(self, features: np.ndarray, numbers: Iterator[np.ndarray]) -> np.ndarray:
        """Takes from `numbers` the values of each axis that has a program."""
        with np.errstate(over="ignore", invalid="ignore"):
            *rows, columns = (
                axis.find(features, next(numbers) if has_program else None)
                for axis, has_program in self._axes
            )
            result = self._along(columns, rows[0].lower * self._width if rows else 0)
            if rows and rows[0].fraction is not None:
                result += rows[0].fraction * (
                    self._along(columns, rows[0].upper * self._width) - result
                )
        return result if np.isfinite(result).all() else np.nan_to_num(result)

    def _along(self, position: Position, start: np.ndarray | int) -> np.ndarray:
        """The values in the row that begins at `start`."""
        lower = self._values[start + position.lower]
        if position.fraction is None:
            return lower
        return lower + position.fraction * (self._values[start + position.upper] - lower)


def _count_below(knots: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    if len(knots) > _FEW:
        return knots.searchsorted(numbers)
    return (numbers > knots[:, None]).sum(axis=0, dtype=np.uint8).astype(np.intp)
