"""Finds outliers in a column: missing-value codes such as -999, and likely typing errors."""

import re
from itertools import takewhile
from typing import NamedTuple

import numpy as np

_LEAST_ROWS = 12
_MOST_FAR_VALUES = 5
_FAR = 4  # Times the range of the other cells, for a column with light tails.
_VERY_FAR = 20
_MOST_OUTLYING = 0.1  # A larger share of the rows is a part of the data.
_CODE = re.compile(r"-[1-9]|-?(?:9+[6-9]|88+|77+|666+)(?:\.9+)?")
_MOST_CODES = 4  # At one end of a column, as with 997, 998 and 999.


class Outliers(NamedTuple):
    """The outliers at one end of a column."""

    rows: np.ndarray  # Positions, the farthest cell first.
    is_code: bool  # Whether they look like a missing-value code.
    others: tuple[float, float]  # The range of the column's other cells.


def find_outliers(values: np.ndarray, strictness: float = 1.0) -> list[Outliers]:
    """The codes and outliers at each end. `strictness` multiplies the gap an outlier needs."""
    if len(values) < _LEAST_ROWS:
        return []
    distinct, counts = np.unique(values, return_counts=True)
    found: list[tuple[np.ndarray, bool]] = []
    with np.errstate(all="ignore"):
        # Codes go first, since one would widen the range that an outlier is measured against.
        for sign in (-1, 1):
            if n_codes := _count_codes(distinct[::sign], counts[::sign]):
                found.append((distinct[::sign][::-1][:n_codes], True))
                distinct, counts = (a[::sign][:-n_codes][::sign] for a in (distinct, counts))
        for sign in (-1, 1):
            if n_far := _count_far(sign * distinct[::sign], counts[::sign], strictness):
                found.append((distinct[::sign][::-1][:n_far], False))
                distinct, counts = (a[::sign][:-n_far][::sign] for a in (distinct, counts))
    others = (float(distinct[0]), float(distinct[-1]))
    return [
        Outliers(np.concatenate([np.flatnonzero(values == v) for v in cells]), is_code, others)
        for cells, is_code in found
    ]


def mistyped_rows(target: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Which rows have an outlying target although none of their features is extreme."""
    is_outlier = np.zeros(len(target), bool)
    for outliers in find_outliers(target):
        is_outlier[outliers.rows] = True
    if not 0 < is_outlier.mean() <= _MOST_OUTLYING:
        return np.zeros_like(is_outlier)
    is_other = ~is_outlier[:, None]
    low = features.min(axis=0, where=is_other, initial=np.inf)
    high = features.max(axis=0, where=is_other, initial=-np.inf)
    with np.errstate(all="ignore"):
        is_far = np.abs(features[is_outlier] - (low + high) / 2) > 1.5 * (high - low)
    is_outlier[is_outlier] = ~is_far.any(axis=1)
    return is_outlier


def is_usual_code(value: float) -> bool:
    """Whether surveys and loggers often write this number for "unknown"."""
    return _CODE.fullmatch(f"{value:.12g}") is not None


def _count_codes(distinct: np.ndarray, counts: np.ndarray) -> int:
    """How many of the last values stand for missing. Of several, each must be a usual code."""
    n_usual = sum(1 for _ in takewhile(is_usual_code, distinct[::-1][:_MOST_CODES]))
    for n_codes in range(max(n_usual, 1), 0, -1):
        end = len(distinct) - n_codes + 1
        if _is_code(distinct[:end], counts[:end]):
            return n_codes
    return 0


def _is_code(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the last of these values, which are in either order, stands for missing."""
    if len(distinct) < 3:
        return False
    value, is_repeated = distinct[-1], counts[-1] > 1
    gap, span = abs(value - distinct[-2]), abs(distinct[-2] - distinct[0])
    steps = np.abs(np.diff(distinct[-7:-1]))
    is_apart = gap > 5 * steps.max()
    is_only_negative = value < 0 <= distinct[-2] and value % 1 == 0 and len(distinct) > 5
    # A single -1, or a 77 a little beyond the rest, is often real.
    if is_usual_code(value) and (is_repeated or abs(value) >= 99 or value == -9):
        is_far = gap > span * (0.5 if abs(value) >= 99 or value == -9 else 2)
        return bool(is_apart and (is_far or is_only_negative))
    is_round = value != 0 and value % 1 == 0 and len(distinct) > 10
    return bool(is_repeated and is_apart and (is_only_negative or (is_round and gap > _FAR * span)))


def _count_far(distinct: np.ndarray, counts: np.ndarray, strictness: float) -> int:
    """How many of the largest values lie far beyond the others, given how heavy their tail is."""
    for n_far in range(min(_MOST_FAR_VALUES, len(distinct) - 2), 0, -1):
        rest, weights = distinct[:-n_far], counts[:-n_far]
        gap = (distinct[-n_far] - rest[-1]) / (rest[-1] - rest[0])
        is_few = counts[-n_far:].sum() <= max(1 + weights.sum() // 50, 1)
        if not (gap > _FAR * strictness and is_few and weights.sum() - weights.max() >= 5):
            continue
        unit = (distinct - rest[0]) / (rest[-1] - rest[0])
        low, median, high = np.quantile(unit[:-n_far], [0.1, 0.5, 0.9])
        mean = np.average(unit[:-n_far], weights=weights)
        # At most 1 for a bell curve.
        heaviness = max(1 / (2 * (high - low)) ** 2, 1 / (4 * mean), 1 / (4 * median))
        squares = counts * (unit - mean) ** 2
        # In a long table, a cell must be farther out before it moves a fit.
        matters = gap > _VERY_FAR or 2 * squares[-n_far:].sum() > squares[:-n_far].sum()
        if matters and gap > _FAR * strictness * heaviness:
            return n_far
    return 0
