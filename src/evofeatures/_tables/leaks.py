"""Finds columns that give the target away."""

import numpy as np
import pandas as pd

from evofeatures._tables.encoding import Encoding
from evofeatures._tables.frames import Table, slices, take_rows
from evofeatures._tables.target import Target

THRESHOLD = 0.98
_LEAST_ROWS = 20
_MOST_ROWS = 5000
_MOST_CELLS = 20_000_000


def find_leaks(table: Table, target: Target, encoding: Encoding) -> dict[str, float]:
    """The columns that alone explain at least THRESHOLD of the target, with that share.

    `table` holds the rows that have a target. Sorted by a leaking column, neighbouring rows
    have nearly the same target, whatever the form of the relation.
    """
    most = max(min(_MOST_ROWS, _MOST_CELLS // len(encoding.features)), 200)
    # Shuffled, so that ties do not inherit the order of a file that is sorted by its target.
    rows = np.random.default_rng(0).permutation(len(table))[:most]
    values = target.values[rows]
    if len(rows) < _LEAST_ROWS or (values == values[0]).all():
        return {}
    keys = _sort_keys(encoding.transform(take_rows(table, rows)), encoding)
    leaks: dict[str, float] = {}
    for part in slices(keys.shape[1], 1000):
        order = np.argsort(keys[:, part].T, axis=1, kind="stable")
        shares = _explained(values, order, target.task == "classification")
        for column, share in zip(encoding.sources[part], shares.tolist(), strict=True):
            name = encoding.names[column]
            if share >= leaks.get(name, THRESHOLD):
                leaks[name] = min(share, 1.0)
    return leaks


def _sort_keys(features: np.ndarray, encoding: Encoding) -> np.ndarray:
    """The features, with a category's first indicator replaced by a code for all of them."""
    firsts: dict[int, int] = {}
    for index, feature in enumerate(encoding.features):
        first = firsts.setdefault(feature.column, index)
        if first != index and encoding.features[first].kind == "equals":
            features[:, first] += (1 + index - first) * features[:, index]
    return features


def _explained(values: np.ndarray, order: np.ndarray, is_classes: bool) -> np.ndarray:
    """One minus how much neighbours differ, relative to rows in random order."""
    if is_classes:
        shares = np.unique(values, return_counts=True)[1] / len(values)
        unavoidable = len(shares) - 1
        changes = np.count_nonzero(np.diff(values[order]), axis=1)
        by_chance = len(values) * (1 - shares @ shares)
        # With one or two rows outside the main class, a perfect split can be luck.
        enough = by_chance >= 4 * unavoidable + 4
        return 1 - (changes - unavoidable) / by_chance if enough else np.zeros(len(order))
    ranks = pd.Series(values).rank().to_numpy()
    unavoidable = np.mean(np.diff(np.sort(ranks)) ** 2)
    return 1 - (np.mean(np.diff(ranks[order]) ** 2, axis=1) - unavoidable) / (2 * ranks.var())
