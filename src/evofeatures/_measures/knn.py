"""Cross-validated k nearest neighbours on many subsets of the columns, with no n x n matrix.

Rows are sorted by fold and stored in panels of 32. Each pair of rows from different folds is
measured once, in a strip of earlier rows against one panel, and offered to both rows. Few offers
beat a row's k-th distance, so one vector comparison rejects the rest. Distances are sums of squared
differences: the faster-looking expansion into dot products cancels badly in float32.
"""

from typing import Any, NamedTuple

import numpy as np

from evofeatures._core.jit import inlined, kernel
from evofeatures._core.lanes import LANES32, MANY_REGISTERS, aligned_zeros, filled, fma, load, store
from evofeatures._measures.lane_masks import (
    KEYS,
    bits_where_less,
    higher,
    insert_sorted,
    lower,
    lowest_bit,
)
from evofeatures._measures.row_losses import list_selected, weighted_loss

PANEL = 2 * LANES32
_TILE_ROWS, _STRIP_ROWS = 4, 256
# A neighbour is one integer that sorts by distance, then by position: (float32 bits << 32) | row.
_NO_NEIGHBOUR = 0x7F7FFFFE << 32
_BLOCK_CELLS = 2**16
_ROW_BITS = 0xFFFFFFFF
_JUST_OVER_ONE, _TINY = 1 + 2.0**-22, 2.0**-126


class KnnData(NamedTuple):
    """The rows to cross-validate, sorted by fold."""

    panels: np.ndarray  # (panels, features, PANEL), float32
    fold_ends: np.ndarray  # for each held-out row, the first row after its fold
    slots: np.ndarray  # the output that a row votes for
    amounts: np.ndarray  # what it adds there: 1 for a class, its target for regression
    n_neighbors: int
    count_ties: bool  # whether all rows as near as the k-th vote too


class KnnScratch(NamedTuple):
    selected: np.ndarray
    packed: np.ndarray  # the panels of the selected features alone
    strip: np.ndarray  # (_STRIP_ROWS, PANEL) distances
    lowest: np.ndarray  # (k, PANEL) distances, ascending
    offers: np.ndarray  # (line of the strip << 32) | a bit for each row of the panel
    nearest: np.ndarray  # (rows, k rounded up to whole vectors), ascending
    limits: np.ndarray  # the distance that an offer to each row must be under
    tie_distances: np.ndarray  # the bits of the distance at which `outputs` and `voters` tie
    voters: np.ndarray
    outputs: np.ndarray


def to_panels(columns: np.ndarray) -> np.ndarray:
    """Lay out (features, rows) of centred values for `knn_losses`."""
    n_features, n_rows = columns.shape
    # A power of two changes no comparison. This one uses float32's range without overflowing it.
    exponent = 48 - int(np.frexp(max(columns.max(), -columns.min()))[1])
    panels = aligned_zeros((-(-n_rows // PANEL), n_features, PANEL), np.float32)
    # In two factors, since one could overflow. `ldexp` on every value would be ten times slower.
    factors = 2.0 ** (exponent // 2), 2.0 ** (exponent - exponent // 2)
    height, width = max(_BLOCK_CELLS // n_rows, 1), len(panels) * PANEL
    for top in range(0, n_features, height):
        block = np.zeros((min(height, n_features - top), width), np.float32)
        block[:, :n_rows] = columns[top : top + height] * factors[0] * factors[1]
        panels[:, top : top + height] = block.reshape(len(block), -1, PANEL).swapaxes(0, 1)
    return panels


def knn_scratch(data: KnnData, n_outputs: int) -> KnnScratch:
    n_rows = len(data.slots)
    return KnnScratch(
        selected=np.empty(data.panels.shape[1] + 1, np.int32),
        packed=aligned_zeros(data.panels.shape, np.float32),
        strip=aligned_zeros((_STRIP_ROWS, PANEL), np.float32),
        lowest=aligned_zeros((data.n_neighbors, PANEL), np.float32),
        offers=np.empty((2, _STRIP_ROWS), np.int64),
        nearest=aligned_zeros((n_rows, -(-data.n_neighbors // KEYS) * KEYS), np.int64),
        limits=aligned_zeros((len(data.panels) * PANEL,), np.float32),
        tie_distances=np.empty(n_rows, np.int64),
        voters=np.empty(n_rows),
        outputs=np.empty((n_outputs, n_rows)),
    )


@kernel
def knn_losses(
    data: KnnData,
    scratch: KnnScratch,
    masks: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    kind: int,
    losses: np.ndarray,
) -> None:
    """Add the cross-validated loss of each subset in `masks` to `losses`."""
    for index in range(len(masks)):
        count = list_selected(masks[index], scratch.selected)
        _find_neighbours(data, scratch, scratch.selected[:count])
        _vote(data, scratch)
        losses[index] += weighted_loss(scratch.outputs, truth, weights, kind)


@kernel
def _find_neighbours(data: KnnData, scratch: KnnScratch, selected: np.ndarray) -> None:
    n_rows, n_held_out = len(data.slots), len(data.fold_ends)
    scratch.nearest[:] = _NO_NEIGHBOUR
    scratch.tie_distances[:] = -1
    scratch.limits[:n_held_out] = np.inf
    scratch.limits[n_held_out:] = -1.0
    n_earlier = 0  # The held-out rows whose fold ends before the panel does.
    for panel in range(len(data.panels)):
        start = panel * PANEL
        stop = min(start + PANEL, n_rows)
        for place, feature in enumerate(selected):
            for half in range(0, PANEL, LANES32):
                store(
                    scratch.packed, (panel, place, half), load(data.panels, (panel, feature, half))
                )
        while n_earlier < n_held_out and data.fold_ends[n_earlier] < stop:
            n_earlier += 1
        for first in range(0, n_earlier, _STRIP_ROWS):
            count = min(n_earlier - first, _STRIP_ROWS)
            _measure_strip(data, scratch, len(selected), first, count, panel)
            if first == 0:
                _lower_first_limits(scratch, count, start)
            _offer_strip(data, scratch, first, count, start)


@inlined
def _measure_strip(
    data: KnnData, scratch: KnnScratch, n_features: int, first: int, count: int, panel: int
) -> None:
    """Distances from `count` rows to a panel; infinite within a fold and past the last row."""
    start, strip = panel * PANEL, scratch.strip
    for line in range(0, count, _TILE_ROWS):
        row = first + line
        if MANY_REGISTERS and data.fold_ends[row] < start + LANES32:
            _measure_wide_tile(scratch.packed, n_features, row, panel, strip, line)
            continue
        for half in range(0, PANEL, LANES32):
            if data.fold_ends[row] < start + half + LANES32:
                _measure_tile(scratch.packed, n_features, row, panel, half, strip, line)
    line = count - 1
    while line >= 0 and data.fold_ends[first + line] > start:
        strip[line, : data.fold_ends[first + line] - start] = np.inf
        line -= 1
    if len(data.slots) < start + PANEL:
        strip[:count, len(data.slots) - start :] = np.inf


@inlined
def _measure_tile(
    panels: np.ndarray,
    n_features: int,
    row: int,
    panel: int,
    half: int,
    strip: np.ndarray,
    line: int,
) -> None:
    """Four rows against half a panel: more sums would not fit in AVX2's sixteen registers."""
    home, place = np.uint64(row // PANEL), np.uint64(row % PANEL)
    a = b = c = d = filled(strip, 0.0)
    for feature in range(n_features):
        others, values = load(panels, (panel, feature, half)), panels[home, feature]
        a = _add_square(others - values[place], a)
        b = _add_square(others - values[place + np.uint64(1)], b)
        c = _add_square(others - values[place + np.uint64(2)], c)
        d = _add_square(others - values[place + np.uint64(3)], d)
    store(strip, (line, half), a)
    store(strip, (line + 1, half), b)
    store(strip, (line + 2, half), c)
    store(strip, (line + 3, half), d)


@inlined
def _measure_wide_tile(
    panels: np.ndarray, n_features: int, row: int, panel: int, strip: np.ndarray, line: int
) -> None:
    """Four rows against a whole panel: AVX-512 needs eight sums to keep its units busy."""
    home, place = np.uint64(row // PANEL), np.uint64(row % PANEL)
    zeros = filled(strip, 0.0)
    a = b = c = d = (zeros, zeros)
    for feature in range(n_features):
        others = load(panels, (panel, feature, 0)), load(panels, (panel, feature, LANES32))
        values = panels[home, feature]
        a = _add_squares(others, values[place], a)
        b = _add_squares(others, values[place + np.uint64(1)], b)
        c = _add_squares(others, values[place + np.uint64(2)], c)
        d = _add_squares(others, values[place + np.uint64(3)], d)
    for offset, (low, high) in enumerate((a, b, c, d)):
        store(strip, (line + offset, 0), low)
        store(strip, (line + offset, LANES32), high)


@inlined
def _add_squares(others: Any, value: float, totals: Any) -> Any:
    return _add_square(others[0] - value, totals[0]), _add_square(others[1] - value, totals[1])


@inlined
def _add_square(difference: Any, total: Any) -> Any:
    return fma(difference, difference, total)


@inlined
def _lower_first_limits(scratch: KnnScratch, count: int, start: int) -> None:
    """Bound the k-th distance of a panel's rows, which have no neighbours yet, without a branch.

    The bound is the k-th lowest among the minima of every four lines. It halves the insertions.
    """
    strip, lowest = scratch.strip, scratch.lowest
    for half in range(0, PANEL, LANES32):
        for rank in range(len(lowest)):
            store(lowest, (rank, half), np.inf)
        for line in range(0, count - 3, 4):
            carried = lower(
                lower(load(strip, (line, half)), load(strip, (line + 1, half))),
                lower(load(strip, (line + 2, half)), load(strip, (line + 3, half))),
            )
            for rank in range(len(lowest)):
                held = load(lowest, (rank, half))
                store(lowest, (rank, half), lower(held, carried))
                carried = higher(held, carried)
        bound = fma(load(lowest, (len(lowest) - 1, half)), _JUST_OVER_ONE, _TINY)
        store(scratch.limits, start + half, lower(load(scratch.limits, start + half), bound))


@inlined
def _offer_strip(data: KnnData, scratch: KnnScratch, first: int, count: int, start: int) -> None:
    """Update the neighbours of the strip's rows and of the panel's from their distances."""
    strip, offers = scratch.strip, scratch.offers
    limits = load(scratch.limits, start), load(scratch.limits, start + LANES32)
    n_to_strip = n_to_panel = 0
    for line in range(count):
        low, high = load(strip, (line, 0)), load(strip, (line, LANES32))
        own = filled(strip, scratch.limits[np.uint64(first + line)])
        bits = bits_where_less(low, own) | bits_where_less(high, own) << LANES32
        offers[0, np.uint64(n_to_strip)] = line << 32 | bits
        n_to_strip += bits != 0
        bits = bits_where_less(low, limits[0]) | bits_where_less(high, limits[1]) << LANES32
        offers[1, np.uint64(n_to_panel)] = line << 32 | bits
        n_to_panel += bits != 0
    _take_offers(data, scratch, offers[0], n_to_strip, first, start, False)
    _take_offers(data, scratch, offers[1], n_to_panel, first, start, True)


@inlined
def _take_offers(
    data: KnnData,
    scratch: KnnScratch,
    offers: np.ndarray,
    count: int,
    first: int,
    start: int,
    to_panel: bool,
) -> None:
    """Insert the candidates, one from each line per pass, which avoids mispredicted branches."""
    while count:
        n_left = 0
        for offer in offers[:count]:
            line, place = offer >> 32, lowest_bit(offer)
            distance = scratch.strip[np.uint64(line), np.uint64(place)]
            if to_panel:
                _insert(data, scratch, start + place, first + line, distance)
            else:
                _insert(data, scratch, first + line, start + place, distance)
            offer &= offer - 1
            offers[np.uint64(n_left)] = offer
            n_left += (offer & _ROW_BITS) != 0
        count = n_left


@inlined
def _insert(data: KnnData, scratch: KnnScratch, receiver: int, other: int, distance: float) -> None:
    """Insert `other` among the neighbours of `receiver`, and keep the votes of tied rows."""
    row = np.uint64(receiver)
    key = np.int64(np.float32(distance).view(np.int32)) << 32 | other
    kth = np.uint64(data.n_neighbors - 1)
    dropped, carried = (
        max(scratch.nearest[row, kth], key),
        insert_sorted(scratch.nearest, receiver, 0, key),
    )
    for start in range(KEYS, data.n_neighbors, KEYS):
        carried = insert_sorted(scratch.nearest, receiver, start, carried)
    kept = scratch.nearest[row, kth]
    scratch.limits[row] = np.int32((kept >> 32) + data.count_ties).view(np.float32)
    if data.count_ties and dropped >> 32 == kept >> 32 and dropped != _NO_NEIGHBOUR:
        if scratch.tie_distances[row] != dropped >> 32:
            scratch.tie_distances[row] = dropped >> 32
            _clear_votes(scratch, receiver)
        _add_vote(data, scratch, receiver, dropped & _ROW_BITS)


@inlined
def _clear_votes(scratch: KnnScratch, row: int) -> None:
    scratch.voters[row] = 0.0
    for slot in range(len(scratch.outputs)):
        scratch.outputs[slot, row] = 0.0


@inlined
def _add_vote(data: KnnData, scratch: KnnScratch, row: int, voter: Any) -> None:
    scratch.voters[row] += 1.0
    scratch.outputs[data.slots[voter], row] += data.amounts[voter]


@kernel
def _vote(data: KnnData, scratch: KnnScratch) -> None:
    """Write each held-out row's vote shares, or its neighbours' mean target, to `outputs`."""
    for row in range(len(data.fold_ends)):
        if scratch.tie_distances[row] != scratch.nearest[row, data.n_neighbors - 1] >> 32:
            _clear_votes(scratch, row)
        for key in scratch.nearest[row, : data.n_neighbors]:
            if key != _NO_NEIGHBOUR:
                _add_vote(data, scratch, row, key & _ROW_BITS)
        for slot in range(len(scratch.outputs)):
            scratch.outputs[slot, row] /= scratch.voters[row]
