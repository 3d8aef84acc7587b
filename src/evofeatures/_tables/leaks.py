"""Finds target leakage: columns that alone predict the target almost perfectly."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from evofeatures._tables.encoding import MISSING_LEVEL, Encoding
from evofeatures._tables.frames import Table, slices, take_rows
from evofeatures._tables.learn import learn_encoding
from evofeatures._tables.names import listed
from evofeatures._tables.target import Target

THRESHOLD = 0.98
_LEAST_ROWS = 20
_LEAST_FILLED = 0.25  # Of the rows.
_MOST_ROWS = 5000
_MOST_CELLS = 20_000_000


def find_leaks(table: Table, target: Target) -> dict[str, float]:
    """The columns that alone explain at least THRESHOLD of the target, with that share.

    `table` holds the rows that have a target. Sorted by a leaking column, neighbouring rows
    have nearly the same target, whatever the form of the relation. A column with gaps is also
    judged on its filled cells alone. For survival, the time and the event can each leak.
    """
    most = max(min(_MOST_ROWS, _MOST_CELLS // table.shape[1]), 200)
    # Shuffled, so that ties do not inherit the order of a file that is sorted by its target.
    rows = np.random.default_rng(0).permutation(len(table))[:most]
    encoding = learn_encoding(table)
    features, values = encoding.transform(take_rows(table, rows)), target.values[rows]
    targets = [(values, target.task == "classification")]
    if target.task == "survival":
        targets = [(values[:, 0], False), (values[:, 1], True)]
    leaks: dict[str, float] = {}
    for own_rows, part in _blocks(features, encoding):
        order = np.argsort(features[own_rows, part].T, axis=1, kind="stable")
        shares = np.max([_explained(y[own_rows], order, kind) for y, kind in targets], axis=0)
        for column, share in zip(encoding.sources[part], shares.tolist(), strict=True):
            name = encoding.names[column]
            if share >= leaks.get(name, THRESHOLD):
                leaks[name] = min(share, 1.0)
    return {name: leaks[name] for name in encoding.names if name in leaks}


def describe_leaks(leaks: dict[str, float]) -> str:
    """What `find_leaks` found, and what to do about it."""
    who, it = ("it", "it") if len(leaks) == 1 else ("each", "them")
    return (
        f"{listed(list(leaks), 5)} may leak the target: alone, {who} explains "
        f"{min(leaks.values()):.0%} of it. Unless you will know {it} before the target, no score "
        f"means anything: drop {it} (--ignore) and run this again."
    )


def _blocks(features: np.ndarray, encoding: Encoding) -> Iterator[tuple[np.ndarray | slice, slice]]:
    """The rows and features to test: all rows, then the filled ones of each column with gaps."""
    for part in slices(features.shape[1], 1000):
        yield slice(None), part
    for index, feature in enumerate(encoding.features):
        if feature.kind in ("missing", "level"):
            gap = MISSING_LEVEL if feature.kind == "level" else 1
            is_filled = features[:, index] != gap
            if _LEAST_FILLED <= is_filled.mean() < 1:
                first = int(np.searchsorted(encoding.sources, feature.column))
                yield is_filled, slice(first, first + 1)


def _explained(values: np.ndarray, order: np.ndarray, is_classes: bool) -> np.ndarray:
    """For each sort order, 1 minus how much neighbouring targets differ relative to chance."""
    if len(values) < _LEAST_ROWS or (values == values[0]).all():
        return np.zeros(len(order))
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
