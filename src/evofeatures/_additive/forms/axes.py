"""Where a number's knots or cuts lie, and which levels of a category have entries."""

import numpy as np
from msgspec.structs import replace

from evofeatures._additive.columns import Columns
from evofeatures._additive.settings import (
    BAND_ROWS,
    CODES,
    KNOTS,
    LEAST_BAND,
    LEAST_ROWS,
    SEARCH_ROWS,
)
from evofeatures._model.formula import Axis, Level
from evofeatures._trees.expression import Expression, from_postfix, to_postfix
from evofeatures._trees.numbers import round_between


def number_axis(
    subject: Expression, values: np.ndarray, columns: Columns, n_knots: int, is_stepped: bool
) -> Axis | None:
    """A curve's axis, or that of bands. None if the number does not vary.

    All special values share one entry, since their own effects belong to their columns.
    """
    ordered = np.sort(values[columns.is_ordinary(subject)])
    if not len(ordered) or ordered[-1] - ordered[0] <= 1e-12 * abs(ordered[0]):
        return None
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    distinct, counts = ordered[starts], np.diff(starts, append=len(ordered))
    knots = _cuts(distinct, counts, n_knots) if is_stepped else _knots(distinct, counts, n_knots)
    special = columns.exceptions(subject)
    groups = (special,) if special else ()
    return Axis(to_postfix(subject), tuple(knots), is_stepped, groups) if knots else None


def knot_count(values: np.ndarray) -> int:
    """For a curve. A few whole numbers may be the codes of a category, so each gets a knot."""
    some = values[:: -(-len(values) // SEARCH_ROWS)]
    if (some % 1).any():
        return KNOTS
    counts = np.unique(some, return_counts=True)[1]
    return CODES if len(counts) <= CODES and counts.min() >= LEAST_ROWS else KNOTS


def middle_axis(subject: Expression, columns: Columns) -> Axis | None:
    """A curve's axis with one knot between its ends, if the number has values on both sides."""
    values = columns.values([subject])[0]
    axis = number_axis(subject, values, columns, 3, is_stepped=False)
    if not axis or len(axis.knots) < 3:
        return None
    return replace(axis, knots=(axis.knots[0], axis.knots[len(axis.knots) // 2], axis.knots[-1]))


def level_axis(feature: int, columns: Columns) -> Axis:
    """An entry for each level that has rows, and for every level of an order."""
    return Axis(groups=tuple((Level(feature, code),) for code in columns.levels(feature)))


def ordered_entries(axis: Axis) -> slice:
    """A number's points or bands, or the levels of an ordered category that have a place in it."""
    if axis.program:
        return slice(axis.first_group)
    return slice(1, 1 + sum(group[0].value >= 0 for group in axis.groups))


def widened(axis: Axis, columns: Columns) -> Axis:
    """A curve's axis that was made on a sample, with its ends moved out to cover these rows."""
    if not axis.is_curve:
        return axis
    subject, (first, *inner, last) = from_postfix(axis.program), axis.knots
    values = columns.values([subject])[0][columns.is_ordinary(subject)]
    low, high = float(values.min()), float(values.max())
    slack = ((inner or [last])[0] - first) / 4, (last - (inner or [first])[-1]) / 4
    if low < first:
        first = round_between(max(low - slack[0], low / 2 if low >= 0 else -np.inf), low)
    last = round_between(high, high + slack[1]) if high > last else last
    return replace(axis, knots=(first, *inner, last))


def _knots(distinct: np.ndarray, counts: np.ndarray, n_knots: int) -> list[float]:
    """Round numbers near the quantiles, which lie closer together in the tails."""
    n_rows = int(counts.sum())
    n_knots = min(n_knots, n_rows // LEAST_ROWS + 2)
    places = np.arange(len(distinct))
    if len(distinct) > n_knots:
        # A value that many rows share gets one knot, and leaves the others to the rest.
        ranks = np.minimum(counts, max(n_rows // n_knots, 1)).cumsum()
        shares = np.linspace(0, 1, n_knots)
        shares = (shares + (1 - np.cos(np.pi * shares)) / 2) / 2
        places = np.unique(ranks.searchsorted(shares * ranks[-1]).clip(0, len(distinct) - 1))
        spikes = np.flatnonzero(counts > 2 * n_rows / n_knots)
        places = np.union1d(places, np.append(spikes, spikes + 1).clip(0, len(distinct) - 1))
    chosen = distinct[places]
    slack = np.diff(chosen) / 4 * (np.diff(places) > 1)
    slack = np.minimum(np.append(slack, np.inf), np.append(np.inf, slack))
    lows, highs = chosen - slack, chosen + slack
    highs[0], lows[-1] = chosen[0], chosen[-1]
    stored = np.minimum(1e-7 * np.abs(chosen), 1e-3 * np.diff(chosen).min())  # 60.3 in 32 bits.
    lows, highs = np.minimum(lows, chosen - stored), np.maximum(highs, chosen + stored)
    if chosen[0] >= 0:  # The first knot keeps its sign, for logs and roots.
        lows[0] = max(lows[0], chosen[0] / 2)
    return sorted(set(map(round_between, lows.tolist(), highs.tolist())))


def _cuts(distinct: np.ndarray, counts: np.ndarray, n_bands: int) -> list[float]:
    """Round numbers that lie between the values, and leave no band thin."""
    below, cuts, passed = counts.cumsum(), [], 0
    least = max(max(LEAST_BAND, 1 / n_bands) * below[-1], min(BAND_ROWS, below[-1] / 10))
    least = 1 if len(distinct) == 2 else least  # A flag is as a category: it has no cut to choose.
    while (first := below.searchsorted(passed + least)) < len(distinct) - 1:
        last = min(
            max(int(below.searchsorted(passed + 1.5 * least)), int(first) + 1), len(distinct) - 1
        )
        widest = int(below.searchsorted(below[-1] - least, side="right"))
        last = min(max(widest, int(first) + 1), int(last))
        low, high = distinct[first].item(), distinct[int(last)].item()
        cut = round_between(low, high - 1e-6 * (high - low))
        above = distinct[distinct.searchsorted(cut, side="right")].item()
        if above - cut < 1e-6 * (high - low):  # Such as 0.6 stored in 32 bits, which is above 0.6.
            cut = round_between(above, high - 1e-6 * (high - low))
        passed = below[distinct.searchsorted(cut, side="right") - 1]
        if below[-1] - passed < least:
            break
        cuts.append(cut)
    return cuts
