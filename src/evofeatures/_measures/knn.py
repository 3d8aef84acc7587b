"""Cross-validated k nearest neighbours on many subsets of the columns, with no n x n matrix.

Rows are sorted by fold and stored in panels of 32. Each pair of rows from different folds is
measured once, in a tile that stays in registers, and offered to both rows. Few offers beat a row's
k-th distance, so one vector comparison rejects the rest. Distances are sums of squared
differences: the faster-looking expansion into dot products cancels badly in float32.
"""

from typing import Any, NamedTuple

import numpy as np

from evofeatures._core.jit import inlined, kernel
from evofeatures._core.lanes import LANES32, aligned_zeros, filled, fma, load, store
from evofeatures._measures.lane_masks import KEYS, bits_where_less, insert_sorted, lowest_bit
from evofeatures._measures.row_losses import list_selected, weighted_loss

PANEL = 2 * LANES32
_TILE_ROWS = 4
# A neighbour is one integer that sorts by distance, then by position: (float32 bits << 32) | row.
_NO_NEIGHBOUR = 0x7F7FFFFE << 32
_ROW_BITS = 0xFFFFFFFF


class KnnData(NamedTuple):
    panels: np.ndarray  # (panels, features, PANEL), float32
    fold_ends: np.ndarray  # for each held-out row, the first row after its fold
    slots: np.ndarray  # the output that a row votes for
    amounts: np.ndarray  # what it adds there: 1 for a class, its target for regression
    n_neighbors: int
    count_ties: bool  # whether all rows as near as the k-th vote too


class KnnScratch(NamedTuple):
    selected: np.ndarray
    packed: np.ndarray  # the panels of the selected features alone
    tile: np.ndarray
    nearest: np.ndarray  # (rows, k rounded up to whole vectors), ascending
    limits: np.ndarray  # the distance that an offer to each row must be under
    tie_distances: np.ndarray  # the bits of the distance at which `outputs` and `voters` tie
    voters: np.ndarray
    outputs: np.ndarray


def to_panels(columns: np.ndarray) -> np.ndarray:
    """Lay out (features, rows) of centred values for `knn_losses`."""
    n_features, n_rows = columns.shape
    # A power of two changes no comparison. This one uses float32's range without overflowing it.
    exponent = 48 - np.frexp(max(columns.max(), -columns.min()))[1]
    panels = aligned_zeros((-(-n_rows // PANEL), n_features, PANEL), np.float32)
    for index, panel in enumerate(panels):
        rows = columns[:, index * PANEL : (index + 1) * PANEL]
        panel[:, : rows.shape[1]] = np.ldexp(rows, exponent)
    return panels


def knn_scratch(data: KnnData, n_outputs: int) -> KnnScratch:
    n_rows = len(data.slots)
    return KnnScratch(
        selected=np.empty(data.panels.shape[1] + 1, np.int32),
        packed=aligned_zeros(data.panels.shape, np.float32),
        tile=aligned_zeros((_TILE_ROWS, PANEL), np.float32),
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
    """Add each mask's loss to `losses`."""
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
    for panel in range(len(data.panels)):
        start = panel * PANEL
        stop = min(start + PANEL, n_rows)
        for place, feature in enumerate(selected):
            for half in (0, LANES32):
                store(
                    scratch.packed, (panel, place, half), load(data.panels, (panel, feature, half))
                )
        for first in range(0, n_held_out, _TILE_ROWS):
            if data.fold_ends[first] >= stop:
                break
            _measure_tile(scratch.packed, len(selected), first, panel, scratch.tile)
            # Read once per tile: a vector load would wait for each insertion's store.
            limits = load(scratch.limits, start), load(scratch.limits, start + LANES32)
            for row in range(first, min(first + _TILE_ROWS, n_held_out)):
                own_fold = min(max(data.fold_ends[np.uint64(row)] - start, 0), PANEL)
                others = ((1 << (stop - start)) - 1) >> own_fold << own_fold
                _offer_row(data, scratch, row, start, others, limits)


@inlined
def _measure_tile(
    panels: np.ndarray, n_features: int, first: int, panel: int, tile: np.ndarray
) -> None:
    """Squared distances from the four rows at `first` to the rows of `panel`."""
    home, place = np.uint64(first // PANEL), np.uint64(first % PANEL)
    a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = filled(tile, 0.0)
    for feature in range(n_features):
        low, high = load(panels, (panel, feature, 0)), load(panels, (panel, feature, LANES32))
        values = panels[home, feature]
        a0, a1 = _add_squares(low, high, values[place], a0, a1)
        b0, b1 = _add_squares(low, high, values[place + np.uint64(1)], b0, b1)
        c0, c1 = _add_squares(low, high, values[place + np.uint64(2)], c0, c1)
        d0, d1 = _add_squares(low, high, values[place + np.uint64(3)], d0, d1)
    _store_row(tile, 0, a0, a1)
    _store_row(tile, 1, b0, b1)
    _store_row(tile, 2, c0, c1)
    _store_row(tile, 3, d0, d1)


@inlined
def _add_squares(low: Any, high: Any, value: float, low_sum: Any, high_sum: Any) -> tuple[Any, Any]:
    low, high = low - value, high - value
    return fma(low, low, low_sum), fma(high, high, high_sum)


@inlined
def _store_row(tile: np.ndarray, line: int, low: Any, high: Any) -> None:
    store(tile, (line, 0), low)
    store(tile, (line, LANES32), high)


@inlined
def _offer_row(
    data: KnnData, scratch: KnnScratch, row: int, start: int, others: int, limits: tuple[Any, Any]
) -> None:
    """Offer `row` and the panel's rows in the bit set `others` to each other."""
    tile, line = scratch.tile, row & (_TILE_ROWS - 1)
    low, high = load(tile, (line, 0)), load(tile, (line, LANES32))
    own = filled(tile, scratch.limits[np.uint64(row)])
    to_row = bits_where_less(low, own) | bits_where_less(high, own) << LANES32
    to_others = bits_where_less(low, limits[0]) | bits_where_less(high, limits[1]) << LANES32
    # One loop for both directions halves the mispredicted exits.
    offers = (others & to_row) | (others & to_others) << PANEL
    while offers:
        bit = lowest_bit(offers)
        offers &= offers - 1
        other = start + (bit & (PANEL - 1))
        receiver = row + (other - row) * (bit // PANEL)
        _insert(data, scratch, receiver, row + other - receiver, tile[line, bit & (PANEL - 1)])


@inlined
def _insert(data: KnnData, scratch: KnnScratch, receiver: int, other: int, distance: float) -> None:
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
    for row in range(len(data.fold_ends)):
        if scratch.tie_distances[row] != scratch.nearest[row, data.n_neighbors - 1] >> 32:
            _clear_votes(scratch, row)
        for key in scratch.nearest[row, : data.n_neighbors]:
            if key != _NO_NEIGHBOUR:
                _add_vote(data, scratch, row, key & _ROW_BITS)
        for slot in range(len(scratch.outputs)):
            scratch.outputs[slot, row] /= scratch.voters[row]
