"""All dot products between the rows of a float32 matrix, a tile at a time in registers."""

from typing import Any

import numpy as np

from evofeatures._core.jit import inlined, shared_kernel
from evofeatures._core.lanes import LANES32, MANY_REGISTERS, filled, fma, load, total

TILE = 4
_BLOCK = 1024  # Partial sums move to float64 this often, which bounds their rounding error.


def whole_tiles(count: int) -> int:
    """Round up to a multiple of `TILE`."""
    return -(-count // TILE) * TILE


@inlined
def accumulate_tile(factor: Any, values: Any, sums: Any) -> Any:
    return (
        fma(factor, values[0], sums[0]),
        fma(factor, values[1], sums[1]),
        fma(factor, values[2], sums[2]),
        fma(factor, values[3], sums[3]),
    )


@inlined
def _add_totals(sums: Any, out: np.ndarray, row: int, column: int) -> None:
    out[row, column] += total(sums[0])
    out[row, column + 1] += total(sums[1])
    out[row, column + 2] += total(sums[2])
    out[row, column + 3] += total(sums[3])


@inlined
def _add_large_tile(
    rows: np.ndarray, j: int, k: int, start: int, stop: int, out: np.ndarray
) -> None:
    zero = filled(rows, 0.0)
    first = second = third = fourth = (zero, zero, zero, zero)
    for i in range(start, stop, LANES32):
        others = (
            load(rows, (k, i)),
            load(rows, (k + 1, i)),
            load(rows, (k + 2, i)),
            load(rows, (k + 3, i)),
        )
        first = accumulate_tile(load(rows, (j, i)), others, first)
        second = accumulate_tile(load(rows, (j + 1, i)), others, second)
        third = accumulate_tile(load(rows, (j + 2, i)), others, third)
        fourth = accumulate_tile(load(rows, (j + 3, i)), others, fourth)
    _add_totals(first, out, j, k)
    _add_totals(second, out, j + 1, k)
    _add_totals(third, out, j + 2, k)
    _add_totals(fourth, out, j + 3, k)


@inlined
def _add_small_tile(
    rows: np.ndarray, j: int, k: int, start: int, stop: int, out: np.ndarray
) -> None:
    """Two rows by two. Each sum has the same order, and so the same bits, as in a large tile."""
    a = b = c = d = filled(rows, 0.0)
    for i in range(start, stop, LANES32):
        upper, lower = load(rows, (j, i)), load(rows, (j + 1, i))
        left, right = load(rows, (k, i)), load(rows, (k + 1, i))
        a, b = fma(upper, left, a), fma(upper, right, b)
        c, d = fma(lower, left, c), fma(lower, right, d)
    out[j, k] += total(a)
    out[j, k + 1] += total(b)
    out[j + 1, k] += total(c)
    out[j + 1, k + 1] += total(d)


@shared_kernel
def gram(rows: np.ndarray, count: int, width: int, out: np.ndarray) -> None:
    """Write `rows @ rows.T` for the first `count` rows. Pad both arrays to whole tiles."""
    for j in range(0, count, TILE):
        for row in range(j, j + TILE):
            for column in range(j + TILE):
                out[row, column] = 0.0
    for start in range(0, width, _BLOCK):
        stop = min(start + _BLOCK, width)
        for j in range(0, count, TILE):
            for k in range(0, j + TILE, TILE if MANY_REGISTERS else 2):
                if MANY_REGISTERS:
                    _add_large_tile(rows, j, k, start, stop, out)
                else:  # The second small tile finds rows k and k + 1 in the first-level cache.
                    for upper in range(max(j, k), j + TILE, 2):
                        _add_small_tile(rows, upper, k, start, stop, out)
    for row in range(count):
        for column in range(row):
            out[column, row] = out[row, column]
