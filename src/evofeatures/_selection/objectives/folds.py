"""Lists a user's splits once, and rearranges them into the layout that the kernels need."""

import numbers
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    LeaveOneOut,
    PredefinedSplit,
    StratifiedGroupKFold,
    check_cv,
)

from evofeatures._linear.folds import Split, stratified_order
from evofeatures._selection.dataset import SelectionData

DEFAULT_FOLDS = 10


class Round(NamedTuple):
    """Splits that share out one set of rows.

    Fold f holds out `rows[starts[f]:starts[f + 1]]` and trains on the rest of `rows`. Rows after
    the last fold only train. K-fold is one round; a shuffle or time-series split is one each.
    """

    rows: np.ndarray
    starts: np.ndarray


class Folds(NamedTuple):
    """Cross-validation splits, as `rounds` for the kernels and, if given as such, `listed`."""

    rounds: list[Round]  # Empty if a split repeats a row, which the kernels cannot do.
    listed: list[Split] | None = None
    pooled: bool = False  # Leave-one-out is scored over all rows at once, not fold by fold.

    def splits(self) -> Iterator[Split]:
        if self.listed is not None:
            yield from self.listed
            return
        for rows, starts in self.rounds:
            for start, stop in pairwise(starts):
                yield np.sort(np.concatenate([rows[:start], rows[stop:]])), rows[start:stop]

    def fewest_training_rows(self) -> int:
        if not self.rounds:
            return min(len(train) for train, _ in self.splits())
        return min(len(rows) - int(np.diff(starts).max()) for rows, starts in self.rounds)


def leave_one_out(n_rows: int) -> Folds:
    return Folds([Round(np.arange(n_rows), np.arange(n_rows + 1))], pooled=True)


def shuffled_folds(
    data: SelectionData, rng: np.random.Generator, most: int = DEFAULT_FOLDS
) -> Folds:
    """The default: shuffled folds, stratified for classes, that never split a group."""
    if data.groups is not None:
        n_groups = len(np.unique(data.groups))
        if n_groups < 2:
            raise ValueError("groups must hold at least 2 different groups.")
        return list_folds(GroupKFold(min(most, n_groups)), data)
    # Each fold needs two rows for R2, and one of every class for most other scores.
    rarest = data.n_rows // 2 if data.classes is None else np.bincount(data.target).min()
    n_folds = most if data.classes is not None and rarest < 3 else rarest
    n_folds = min(max(n_folds, 2), most, data.n_rows)
    order = stratified_order(np.zeros(data.n_rows) if data.classes is None else data.target, rng)
    tests = [rng.permutation(order[fold::n_folds]) for fold in range(n_folds)]
    return Folds([Round(np.concatenate(tests), np.cumsum([0, *map(len, tests)]))])


def list_folds(cv: Any, data: SelectionData) -> Folds:
    """Read `cv` as scikit-learn does. With groups, a number of folds keeps each group whole."""
    classify = data.classes is not None
    copies = data.groups if data.groups_are_copies else None
    if isinstance(cv, LeaveOneOut) and copies is None:
        return leave_one_out(data.n_rows)
    if isinstance(cv, numbers.Integral) and data.groups is not None:
        cv = StratifiedGroupKFold(cv) if classify else GroupKFold(cv)
    groups = (
        data.groups if copies is None or isinstance(cv, GroupKFold | StratifiedGroupKFold) else None
    )
    splitter = check_cv(cv, data.target, classifier=classify)
    splits = [
        (_checked_rows(train, data.n_rows), _checked_rows(test, data.n_rows))
        for train, test in splitter.split(data.columns.T, data.target, groups)
    ]
    if copies is not None:
        splits = [(train[~np.isin(copies[train], copies[test])], test) for train, test in splits]
        if not all(len(train) for train, _ in splits):
            raise ValueError("A split of cv trains only on copies of the rows that it tests on.")
    if not splits:
        raise ValueError("cv gave no splits. A generator can be used only once: pass a list.")
    return Folds(_into_rounds(splits, data.n_rows), splits)


def restrict_cv(cv: Any, rows: np.ndarray, n_rows: int) -> Any:
    """`cv` for a table that keeps only `rows` of its `n_rows`. Only given splits must change."""
    if isinstance(cv, PredefinedSplit):
        cv = cv.split()
    if not isinstance(cv, Iterable) or isinstance(cv, str):
        return cv
    position = np.full(n_rows, -1)
    position[rows] = np.arange(len(rows))
    moved = ([position[_checked_rows(part, n_rows)] for part in split] for split in cv)
    kept = ((train[train >= 0], test[test >= 0]) for train, test in moved)
    return [(train, test) for train, test in kept if len(train) and len(test)]


def _checked_rows(given: Any, n_rows: int) -> np.ndarray:
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or len(rows) == 0:
        raise ValueError("Every split of cv needs at least one training row and one test row.")
    if rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows:
        raise ValueError(f"The splits of cv must hold row positions from 0 to {n_rows - 1}.")
    return rows.astype(np.int64)


def _into_rounds(splits: list[Split], n_rows: int) -> list[Round]:
    """Gather consecutive splits of the same rows into rounds; none if a split repeats a row."""
    drafts: list[tuple[np.ndarray, np.ndarray, list[np.ndarray]]] = []
    for train, test in splits:
        uses = np.bincount(np.concatenate([train, test]), minlength=n_rows)
        if uses.max() > 1:
            return []
        if not (drafts and np.array_equal(uses, drafts[-1][0]) and drafts[-1][1][test].all()):
            drafts.append((uses, uses > 0, []))
        _, only_train, tests = drafts[-1]
        only_train[test] = False
        tests.append(test)
    return [
        Round(
            np.concatenate([*tests, np.flatnonzero(only_train)]), np.cumsum([0, *map(len, tests)])
        )
        for _, only_train, tests in drafts
    ]
