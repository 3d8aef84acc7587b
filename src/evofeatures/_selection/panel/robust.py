"""Keeps a few outliers, or a skewed column, from deciding a selection."""

import numpy as np
from scipy import special, stats

from evofeatures._selection.dataset import scaled

_FEWEST_ROWS = 20
_OUTLYING = 2.0  # An outlier lies this many ranges of the other cells beyond their end.
_FENCE = 2.5  # In standard deviations, as the middle 80% of a column gives them.


def winsorised(columns: np.ndarray) -> np.ndarray:
    """(features, rows), with up to 1% of outliers at each end moved to the end of the others."""
    n_rows = columns.shape[1]
    if n_rows < _FEWEST_ROWS:
        return columns
    tail = max(n_rows // 100, 2)
    ends = np.partition(columns, [tail, n_rows - 1 - tail], axis=1)
    low, high = ends[:, tail, None], ends[:, -1 - tail, None]
    with np.errstate(over="ignore"):
        reach = np.where(low < high, _OUTLYING * (high - low), np.inf)
        is_outlier = (columns - high > reach) | (low - columns > reach)
    return (
        np.where(is_outlier, np.clip(columns, low, high), columns) if is_outlier.any() else columns
    )


def robust_scores(columns: np.ndarray) -> np.ndarray:
    """Each of (features, rows) as the mean of its normal scores and its winsorised z-scores.

    Ranks suit skewed intensities, and distances a column of two modes or a rare class's marker.
    """
    n_rows = columns.shape[1]
    order = np.argsort(columns, axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    by_rank = special.ndtri(np.arange(1, 2 * n_rows + 1) / (2 * n_rows + 2))  # At half steps.
    normal = np.empty(columns.shape)
    np.put_along_axis(normal, order, by_rank[1::2], axis=1)
    if (is_tied := (ordered[:, 1:] == ordered[:, :-1]).any(axis=1)).any():
        normal[is_tied] = by_rank[(2 * stats.rankdata(columns[is_tied], axis=1)).astype(int) - 1]
    places = [n_rows // 10, n_rows // 2, n_rows - 1 - n_rows // 10]
    low, middle, high = ordered[:, places].T[:, :, None] / 2
    with np.errstate(over="ignore"):
        reach = np.where(low < high, (high - low) * (_FENCE / 2.56), np.inf)
        held = np.clip(columns / 2, np.fmin(middle - reach, low), np.fmax(middle + reach, high))
    return (scaled(normal, "standard") + scaled(held, "standard")) / 2
