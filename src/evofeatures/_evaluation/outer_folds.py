"""The outer folds of an assessment, and the permutations of the target that suit them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evofeatures._core.seeds import derive, generator
from evofeatures._estimators.searching import is_integer
from evofeatures._evaluation import permutations
from evofeatures._linear.folds import Split, assign_folds, forward_splits, shuffled_splits
from evofeatures._tables import dates, frames, roles
from evofeatures._tables.copies import merge_groups
from evofeatures._tables.encoding import read_column


@dataclass(frozen=True)
class OuterFolds:
    """How an assessment splits its rows.

    `cv` is a count, a splitter or a list of splits. The arrays are integer codes.

    Rows that share a code in `copies` are never on both sides of a split, whatever `cv` is. Rows
    whose `time` is -1 are on neither side. `series` tells apart the rows that share a time.
    """

    cv: Any
    n_repeats: int
    groups: np.ndarray | None
    time: np.ndarray | None
    stratified: bool
    seed: int
    copies: np.ndarray | None = None
    series: np.ndarray | None = None

    def __post_init__(self) -> None:
        if not is_integer(self.n_repeats) or self.n_repeats < 1:
            raise ValueError(f"n_repeats must be an integer of 1 or more; got {self.n_repeats!r}.")
        if not is_integer(self.cv) and (self.n_repeats > 1 or self.time is not None):
            raise ValueError("n_repeats and time need cv to be a number of folds.")
        if self.time is not None and self.n_repeats > 1:
            raise ValueError("Folds in time order cannot be repeated.")

    @property
    def kind(self) -> str:
        """The name of the scheme, as `Assessment.folds` gives it."""
        if not is_integer(self.cv):
            return "given"
        if self.time is None:
            return "shuffled" if self.groups is None else "grouped"
        return "forward" if self.groups is None else "grouped forward"

    def split(self, X: Any, y: np.ndarray) -> list[Split]:
        """List the (train, test) rows of every fold, validated."""
        y = y["event"] if y.dtype.names else y
        if isinstance(self.cv, list):
            splits = self.cv
        elif not is_integer(self.cv):
            splits = list(self.cv.split(X, y, self.groups))
        elif self.time is not None:
            splits = self._forward(self.time)
        else:
            strata, groups = y if self.stratified else None, merge_groups(self.groups, self.copies)
            seeds = [derive(self.seed, repeat) for repeat in range(self.n_repeats)]
            repeats = (shuffled_splits(len(y), self.cv, seed, strata, groups) for seed in seeds)
            splits = [split for repeat in repeats for split in repeat]
        _check_splits(splits)
        if (copies := self.copies) is not None:
            splits = [
                (train[~np.isin(copies[train], copies[test])], test) for train, test in splits
            ]
            _check_splits(splits)
        return splits

    def _forward(self, time: np.ndarray) -> list[Split]:
        """Split in time order, so that each fold trains on the past.

        Of the groups that have rows on both sides, half stay to train and half to be tested.
        """
        dated, groups, splits = np.flatnonzero(time >= 0), self.groups, []
        for number, (past, following) in enumerate(forward_splits(time[dated], self.cv)):
            train, test = dated[past], dated[following]
            if groups is not None:
                shared = np.intersect1d(groups[train], groups[test])
                halves = assign_folds(np.zeros(len(shared)), 2, generator(self.seed, number))
                train = train[~np.isin(groups[train], shared[halves == 0])]
                test = test[~np.isin(groups[test], shared[halves == 1])]
            splits.append((train, test))
        return splits

    def groups_with_one_target(self, y: np.ndarray) -> np.ndarray | None:
        """Each row's group, if the target is constant within groups and copies; otherwise None."""
        if (groups := merge_groups(self.groups, self.copies)) is None:
            return None
        _, first_rows, members = np.unique(groups, return_index=True, return_inverse=True)
        return members if (y == y[first_rows][members]).all() else None

    def permutation(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For each row, the row whose target it gets in one run of the permutation test."""
        owners = self.groups_with_one_target(y)
        if self.time is not None:
            if owners is None or self.groups is None:
                series = np.zeros(len(y), np.int64) if self.series is None else self.series
                return permutations.shift_in_time(
                    self.time, np.where(self.time < 0, -2, series), rng
                )
            first_rows = np.unique(owners, return_index=True)[1]
            return first_rows[permutations.shift_in_time(self.time[first_rows], None, rng)][owners]
        if owners is not None:
            return permutations.permute_groups(owners, rng)
        if (groups := merge_groups(self.groups, self.copies)) is None:
            return rng.permutation(len(y))
        return permutations.permute_within_and_between(groups, rng)


def on_kept_rows(cv: Any, kept: np.ndarray, n_rows: int) -> Any:
    """Renumber explicit splits for the rows that are `kept`. Any other `cv` is returned as is."""
    if is_integer(cv) or (hasattr(cv, "split") and not isinstance(cv, str)):
        return cv
    if isinstance(cv, str) or not isinstance(cv, Iterable):
        raise ValueError(f"cv must be a number of folds, a splitter or splits; got {cv!r}.")
    new_number = np.full(n_rows, -1)
    new_number[kept] = np.arange(len(kept))
    renumbered = [(new_number[train], new_number[test]) for train, test in cv]
    return [(train[train >= 0], test[test >= 0]) for train, test in renumbered]


def codes(name: str, values: Any, kept: np.ndarray, n_rows: int) -> np.ndarray | None:
    """Validate `groups` or `time`, and code its kept rows as integers; times in their order."""
    if values is None:
        return None
    if isinstance(values, str) or len(values) != n_rows:
        raise ValueError(f"{name} needs one value for each of the {n_rows:,} rows.")
    column = frames.as_series(values).iloc[kept]
    if name == "time":
        role = roles.infer_role(column)
        if role not in ("number", "date", "instant", "duration"):
            raise ValueError(f"time must hold numbers or dates; found {column.iloc[0]!r}.")
        order = dates.date_order(column) if role in ("date", "instant") else None
        column = pd.Series(read_column(column, role, order))
    result = pd.factorize(column, sort=name == "time")[0]
    if (result < 0).any():
        raise ValueError(f"{name} has no value in row {kept[result.argmin()] + 1:,}.")
    return result


def _check_splits(splits: list[Split]) -> None:
    if not splits:
        raise ValueError("cv gave no splits. A generator can be used only once.")
    for number, (train, test) in enumerate(splits, 1):
        if not (len(train) and len(test)):
            raise ValueError(
                f"Fold {number} has no training rows or no test rows: use fewer folds."
            )
        if np.isin(test, train).any():
            raise ValueError(f"Fold {number} tests on rows that it also trains on.")
