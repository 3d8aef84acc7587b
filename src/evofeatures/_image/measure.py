"""Computes measurements on a chunk of images.

The cost of a box is constant, and that of a circle grows with its diameter. Only the median,
minimum and maximum read every pixel.
"""

import math
from typing import Any

import numpy as np

from evofeatures._core.jit import inlined, kernel
from evofeatures._core.lanes import (
    LANES32,
    any_less,
    filled,
    lane,
    larger,
    load,
    nearest_integer,
    smaller,
    where_less,
)
from evofeatures._image.integrals import ALL_BINS, LEVELS, VOTES_PER_LEVEL, Chunk
from evofeatures._image.regions import (
    BIN,
    CIRCLE,
    CONTRAST,
    DISTANCE,
    EDGES,
    FIRST_REGION,
    HEIGHT,
    HOG,
    KIND,
    MEAN,
    MEDIAN,
    MIN,
    N_BINS,
    SD,
    SECOND_REGION,
    SHAPE,
    WIDTH,
    X,
    Y,
)


def new_totals(chunk: Chunk) -> np.ndarray:
    """The scratch space of `measure_rows`."""
    return np.empty((4, chunk.sums.shape[3]), np.int64)


@inlined
def _span(region: np.ndarray, line: int) -> tuple[int, int]:
    """The columns that the region covers in one of its lines: the first, and one past the last."""
    width, inset = np.int64(region[WIDTH]), 0
    if region[SHAPE] == CIRCLE:  # A pixel counts if its centre is inside.
        inset = math.ceil((width - 1 - math.sqrt(width**2 - (2 * line + 1 - width) ** 2)) / 2)
    return region[X] + inset, region[X] + width - inset


@kernel
def _total(table: np.ndarray, channel: Any, region: np.ndarray, out: np.ndarray) -> int:
    """Write the region's total in each image, and return its area."""
    for i in range(len(out)):
        out[i] = 0
    area, step = 0, 1 if region[SHAPE] == CIRCLE else np.int64(region[HEIGHT])
    for line in range(0, region[HEIGHT], step):
        left, right = _span(region, line)
        top, bottom = region[Y] + line, region[Y] + line + step
        a, b = table[top, left, channel], table[top, right, channel]
        c, d = table[bottom, left, channel], table[bottom, right, channel]
        for i in range(len(out)):
            out[i] += d[i] - c[i] - b[i] + a[i]
        area += int(step * (right - left))
    return area


@inlined
def _extremes(pixels: np.ndarray, region: np.ndarray, first: int, floor: Any) -> Any:
    """Of a vector of images: the least level that is above `floor`, and the greatest level."""
    least, most = filled(pixels, np.inf), filled(pixels, -np.inf)
    for line in range(region[HEIGHT]):
        left, right = _span(region, line)
        for x in range(left, right):
            level = load(pixels, (region[Y] + line, x, first))
            least = smaller(least, where_less(floor, level, level, np.inf))
            most = larger(most, level)
    return least, most


@inlined
def _count_up_to(pixels: np.ndarray, region: np.ndarray, first: int, bound: Any) -> Any:
    count = filled(pixels, 0.0)
    for line in range(region[HEIGHT]):
        left, right = _span(region, line)
        for x in range(left, right):
            count = count + where_less(bound, load(pixels, (region[Y] + line, x, first)), 0.0, 1.0)
    return count


@kernel
def _order_statistic(
    pixels: np.ndarray, kind: Any, region: np.ndarray, count: int, out: np.ndarray
) -> None:
    for first in range(0, count, LANES32):
        low, high = _extremes(pixels, region, first, filled(pixels, -np.inf))
        if kind == MEDIAN:
            # Bisection over the levels has no branch on a pixel, so the images share each pass.
            half = _count_up_to(pixels, region, first, high) * 0.5
            while any_less(low, high):
                middle = nearest_integer((low + high) * 0.5 - 0.25)
                reached = _count_up_to(pixels, region, first, middle)
                low = where_less(reached, half, middle + 1.0, low)
                high = where_less(reached, half, high, middle)
            reached = _count_up_to(pixels, region, first, low)
            upper = where_less(half, reached, low, _extremes(pixels, region, first, low)[0])
            high = (low + upper) * 0.5
        result = low if kind == MIN else high
        for i in range(min(LANES32, count - first)):
            out[first + i] = np.float64(lane(result, i)) / LEVELS


@inlined
def _share(part: int, whole: int) -> float:
    return part / max(whole, 1)


@kernel
def measure_rows(rows: np.ndarray, chunk: Chunk, totals: np.ndarray, values: np.ndarray) -> None:
    """Write a row of `values` for each measurement, with a column for each image."""
    part, whole, other_part, other_whole = totals[0], totals[1], totals[2], totals[3]
    images, gradients = range(len(part)), chunk.gradients
    first_channel, all_bins = np.int64(0), np.int64(ALL_BINS)  # Literals would compile apart.
    for index in range(len(rows)):
        row, out = rows[index], values[index]
        kind, region = np.int64(row[KIND]), row[FIRST_REGION:]
        if kind == MEAN:
            area = _total(chunk.sums, first_channel, region, part)
            for i in images:
                out[i] = part[i] / (area * LEVELS)
        elif kind == SD:
            area = _total(chunk.sums, first_channel, region, part)
            _total(chunk.squares, first_channel, region, whole)
            for i in images:
                # About a whole level near the mean, the sum of squares is still an exact integer.
                centre = np.int64(part[i] / area)
                rest = part[i] - centre * area
                variance = (whole[i] - centre * (part[i] + rest)) / area - (rest / area) ** 2
                out[i] = math.sqrt(max(variance, 0.0)) / LEVELS
        elif kind == CONTRAST:
            area = _total(gradients, all_bins, region, whole)
            for i in images:
                out[i] = whole[i] / (area * 2.0 * LEVELS * VOTES_PER_LEVEL)
        elif kind == DISTANCE:
            _total(gradients, all_bins, region, whole)
            _total(gradients, all_bins, row[SECOND_REGION:], other_whole)
            for i in images:
                out[i] = 0.0
            for channel in range(N_BINS):
                _total(gradients, channel, region, part)
                _total(gradients, channel, row[SECOND_REGION:], other_part)
                for i in images:
                    out[i] += (
                        _share(part[i], whole[i]) - _share(other_part[i], other_whole[i])
                    ) ** 2
            for i in images:
                out[i] = math.sqrt(out[i])
        elif HOG <= kind <= EDGES:
            _total(gradients, all_bins, region, whole)
            _total(gradients, np.int64(row[BIN]), region, part)
            if kind == EDGES:
                _total(gradients, row[BIN] + N_BINS // 2, region, other_part)
                for i in images:
                    part[i] += other_part[i]
            for i in images:
                out[i] = _share(part[i], whole[i])
        else:
            _order_statistic(chunk.pixels, kind, region, len(part), out)
