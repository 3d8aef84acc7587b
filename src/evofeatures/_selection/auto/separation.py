"""Ranks units by how far apart they hold the classes, one at a time. The most stable ranking."""

import numpy as np
from scipy import stats

from evofeatures._measures.moments import standardised
from evofeatures._selection.auto.rankings import SIGNIFICANCE, Ranking
from evofeatures._selection.dataset import SelectionData, scaled

_CLIPPED_SHARE = 0.05
_REDUNDANCY_DISCOUNT = 0.1
_MOST_PAIRED_CLASSES = 50
_BLOCK_CELLS = 2**20


def rank_by_separation(data: SelectionData, length: int) -> tuple[Ranking, np.ndarray]:
    """Order units by F statistic, with two changes; also return every unit's statistic.

    A unit gains less for a pair of classes that earlier units already separate, and a little less
    for being correlated with one of them.
    """
    step = max(_BLOCK_CELLS // data.n_rows, 1)
    blocks = (data.columns[start : start + step] for start in range(0, len(data.columns), step))
    by_feature = np.concatenate([_f_statistics(_clipped(block), data) for block in blocks])
    strengths = data.best_per_unit(by_feature)
    ranked = np.argsort(-by_feature, kind="stable")
    ranked = ranked[data.unit_of[ranked] < data.n_units]
    firsts = np.sort(np.unique(data.unit_of[ranked], return_index=True)[1])
    candidates = ranked[firsts[: max(2 * length, 100)]]
    order = _spread_over_classes(
        _clipped(data.columns[candidates]), by_feature[candidates], data, length
    )
    p_values = np.nan_to_num(stats.f.sf(strengths, *_degrees_of_freedom(data)), nan=1.0)
    significant = np.flatnonzero(stats.false_discovery_control(p_values) < SIGNIFICANCE)
    return Ranking(data.unit_of[candidates[order]], significant), strengths


def _clipped(columns: np.ndarray) -> np.ndarray:
    """Standardised columns with their tails pulled in, so that one outlier decides nothing."""
    tail = min(max(round(_CLIPPED_SHARE * columns.shape[1]), 1), (columns.shape[1] - 1) // 2)
    ordered = np.sort(columns, axis=1)
    low, high = ordered[:, tail, None], ordered[:, -1 - tail, None]
    return scaled(np.where(low < high, np.clip(columns, low, high), columns), "standard")


def _degrees_of_freedom(data: SelectionData) -> tuple[int, int]:
    between = 1 if data.classes is None else max(len(np.unique(data.target)) - 1, 1)
    return between, max(data.n_rows - between - 1, 1)


def _class_means(columns: np.ndarray, data: SelectionData) -> tuple[np.ndarray, np.ndarray]:
    """(features, classes) means, and each class's share of the rows."""
    counts = np.bincount(data.target)
    present = np.flatnonzero(counts)
    starts = np.cumsum(counts[present]) - counts[present]
    sums = np.add.reduceat(columns[:, np.argsort(data.target, kind="stable")], starts, axis=1)
    return sums / counts[present], counts[present] / data.n_rows


def _f_statistics(columns: np.ndarray, data: SelectionData) -> np.ndarray:
    if data.classes is None:
        explained = (columns @ standardised(data.target)[0] / data.n_rows) ** 2
    else:
        means, shares = _class_means(columns, data)
        explained = means**2 @ shares
    between, within = _degrees_of_freedom(data)
    return explained / np.maximum(1 - explained, 1e-12) * within / between


def _spread_over_classes(
    columns: np.ndarray, strengths: np.ndarray, data: SelectionData, length: int
) -> list[int]:
    gaps, weights = strengths[:, None], np.ones(1)
    if 2 < data.n_outputs <= _MOST_PAIRED_CLASSES:
        means, shares = _class_means(columns, data)
        first, second = np.triu_indices(len(shares), 1)
        variances = np.maximum(1 - means**2 @ shares, 1e-12)
        gaps = (means[:, first] - means[:, second]) ** 2 / variances[:, None]
        weights = shares[first] * shares[second]
    covered, overlap = np.zeros(len(weights)), np.zeros(len(columns))
    order: list[int] = []
    for _ in range(min(length, len(columns))):
        gains = gaps * (1 - _REDUNDANCY_DISCOUNT * overlap[:, None]) ** 2
        worth = np.sqrt(covered + gains) @ weights
        worth[order] = -np.inf
        order.append(best := int(worth.argmax()))
        covered += gains[best]
        overlap = np.maximum(overlap, (columns @ columns[best] / data.n_rows) ** 2)
    return order
