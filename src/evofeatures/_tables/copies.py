"""Finds duplicated rows, which must count as one observation and stay in one fold."""

from typing import Any

import numpy as np
import pandas as pd

from evofeatures._tables.frames import Table, slices
from evofeatures._tables.learn import learn_one_hot

_LEAST_DISTINCT_ROWS = 20  # Fewer are the levels of a design, and too few to split.
_NEGLIGIBLE_SHARE = 0.005  # So few copies move no score.
_MARGIN = 5  # Chance is estimated roughly, so copies must exceed it this many times.
_MOST_TESTED_COLUMNS = 40
_BLOCK_CELLS = 1 << 16


def copy_groups(
    features: np.ndarray, target: np.ndarray, sources: np.ndarray | None = None
) -> np.ndarray | None:
    """A code for each row, from 0, that exact copies share. None if chance explains the copies.

    `target` may have several columns. `sources` gives each feature's column in the user's table.
    A table of a few discrete columns repeats rows naturally, and each of those is evidence.
    """
    outcome = _hashes(np.reshape(target, (len(features), -1)), features.shape[1])
    # Most tables are settled by a few columns.
    if _equal_pairs(outcome + _hashes(features[:, :3])) == 0:
        return None
    inputs = _hashes(features)
    codes, distinct = pd.factorize(inputs + outcome)
    if not _LEAST_DISTINCT_ROWS <= len(distinct) < (1 - _NEGLIGIBLE_SHARE) * len(codes):
        return None
    sources = np.arange(features.shape[1]) if sources is None else sources
    edges = np.flatnonzero(np.diff(sources, prepend=-1, append=-1)).tolist()
    tested = range(0, len(edges) - 1, -(-(len(edges) - 1) // _MOST_TESTED_COLUMNS))
    columns = [_hashes(features[:, edges[i] : edges[i + 1]], edges[i]) for i in tested]
    by_chance = _pairs_by_chance(inputs, outcome, columns)
    return codes if _equal_pairs(codes) > _MARGIN * by_chance else None


def are_counts(features: np.ndarray, target: np.ndarray, weights: np.ndarray) -> bool:
    """Whether the weights look like frequency weights, and not survey weights.

    They are then whole numbers, and no row repeats although the columns are coarse enough to.
    """
    if (weights % 1).any() or weights.max() == 1:
        return False
    cells = np.column_stack([features, target])
    if _equal_pairs(_hashes(cells)):
        return False
    agreements = [np.sum(np.unique(own, return_counts=True)[1] ** 2.0) for own in cells.T]
    by_chance = len(cells) ** 2 / 2 * np.prod(np.divide(agreements, len(cells) ** 2))
    shares_inputs = pd.Series(_hashes(features)).duplicated(keep=False)
    return bool(by_chance > _MARGIN or shares_inputs.mean() > 0.5)


def group_codes(groups: Any, n_rows: int) -> np.ndarray:
    """The user's groups, checked, as codes from 0 in sorted order."""
    values = np.asarray(groups)
    if values.shape != (n_rows,):
        raise ValueError(
            f"groups needs one value for each of the {n_rows} rows; got {values.shape}."
        )
    codes = pd.factorize(values, sort=True)[0]
    if (codes < 0).any():
        raise ValueError("groups has a missing value: every row needs a group.")
    return codes


def table_copy_groups(table: Table, target: np.ndarray) -> np.ndarray | None:
    """`copy_groups` for rows that are not yet encoded. Identifiers do not set copies apart."""
    encoding = learn_one_hot(table)
    return copy_groups(encoding.transform(table), target, encoding.sources)


def merge_groups(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    """Groups in which rows are together if either grouping, or a chain of both, joins them."""
    if first is None or second is None:
        return second if first is None else first
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    left, right = (pd.factorize(g)[0] for g in (first, second))
    right = right + left.max() + 1
    links = coo_array((np.ones(len(left), bool), (left, right)), shape=(right.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][left].astype(np.int64)


def _pairs_by_chance(inputs: np.ndarray, outcome: np.ndarray, columns: list[np.ndarray]) -> float:
    """The expected number of pairs of equal rows, if the rows were independent draws.

    It is estimated from the pairs that differ in a single column. Where rows coincide by chance,
    those are far more common, however the columns depend on each other.
    """
    rows = inputs + outcome
    equal, distinct = _equal_pairs(rows), ~pd.Series(rows).duplicated().to_numpy()
    n_pairs = distinct.sum() * (distinct.sum() - 1) / 2
    # A target that the features decide changes along with any of them, so it is left aside.
    is_decided = _equal_pairs(inputs) == equal
    estimates = [0.0]
    for column in columns if is_decided else [*columns, outcome]:
        agreement = _equal_pairs(column[distinct]) / n_pairs
        if 0 < agreement < 1:
            near = _equal_pairs((inputs if is_decided else rows) - column) - equal
            estimates.append(near * agreement / (1 - agreement))
    return max(estimates)


def _equal_pairs(values: np.ndarray) -> float:
    """The number of pairs of equal values."""
    counts = np.bincount(pd.factorize(values)[0]).astype(float)
    return float(counts @ (counts - 1) / 2)


def _hashes(matrix: np.ndarray, first_column: int = 0) -> np.ndarray:
    """A hash of each row. It is a sum over the cells, so a column's share can be taken out."""
    salts = pd.util.hash_array(first_column + np.arange(matrix.shape[1]))
    result = np.empty(len(matrix), np.uint64)
    for rows in slices(len(matrix), _BLOCK_CELLS // len(salts)):
        cells = np.add(matrix[rows], 0.0, dtype=np.float64, order="C").view(np.uint64) + salts
        result[rows] = pd.util.hash_array(cells.ravel()).reshape(cells.shape).sum(axis=1)
    return result
