"""One upright SURF descriptor for a region, at a cost that does not depend on its size."""

import math
from collections.abc import Sequence

import numpy as np

from evofeatures._core.jit import kernel
from evofeatures._image.integrals import Chunk
from evofeatures._image.regions import Region

CELLS = 4  # Along each side.
_SAMPLES = 5  # Along each side of a cell.
LENGTH = CELLS * CELLS * 4


def descriptors(chunk: Chunk, regions: Sequence[Region]) -> np.ndarray:
    """(region, image, value). Each has unit length, or is zero where the image is flat."""
    count = chunk.sums.shape[3]
    totals = np.zeros((len(regions), LENGTH, count), np.int64)
    result = np.empty((len(regions), count, LENGTH))
    for (_, x, y, width, height), scratch, out in zip(regions, totals, result, strict=True):
        _describe(chunk.sums, x, y, width, height, scratch, out)
    return result


@kernel
def _describe(
    sums: np.ndarray, x: int, y: int, width: int, height: int, totals: np.ndarray, out: np.ndarray
) -> None:
    """Each cell gives the sums of dx, |dx|, dy and |dy| over its Haar responses."""
    steps, last_y, last_x = CELLS * _SAMPLES, sums.shape[0] - 1, sums.shape[1] - 1
    # A wavelet is two sample steps wide. One that would stick out of the image is moved inside.
    reach_x = min(max((width + steps // 2) // steps, 1), last_x // 2)
    reach_y = min(max((height + steps // 2) // steps, 1), last_y // 2)
    for down in range(steps):
        middle = min(
            max(y + ((2 * down + 1) * height + steps) // (2 * steps), reach_y), last_y - reach_y
        )
        top, level, bottom = sums[middle - reach_y], sums[middle], sums[middle + reach_y]
        for across in range(steps):
            centre = x + ((2 * across + 1) * width + steps) // (2 * steps)
            centre = min(max(centre, reach_x), last_x - reach_x)
            left, right = centre - reach_x, centre + reach_x
            cell = 4 * (down // _SAMPLES * CELLS + across // _SAMPLES)
            a, b, c, d = top[left, 0], top[right, 0], bottom[left, 0], bottom[right, 0]
            _add_response(a, top[centre, 0], b, c, bottom[centre, 0], d, totals[cell:])
            _add_response(a, level[left, 0], c, b, level[right, 0], d, totals[cell + 2 :])
    for image in range(len(out)):
        squares = 0.0
        for value in range(LENGTH):
            squares += np.float64(totals[value, image]) ** 2
        scale = 1 / math.sqrt(max(squares, 1.0))
        for value in range(LENGTH):
            out[image, value] = totals[value, image] * scale


@kernel
def _add_response(
    start: np.ndarray,
    middle: np.ndarray,
    end: np.ndarray,
    far_start: np.ndarray,
    far_middle: np.ndarray,
    far_end: np.ndarray,
    totals: np.ndarray,
) -> None:
    """The second half of a box less its first, from the integrals along its two sides."""
    signed, unsigned = totals[0], totals[1]
    for i in range(len(signed)):
        response = far_end[i] - end[i] - 2 * (far_middle[i] - middle[i]) + far_start[i] - start[i]
        signed[i] += response
        unsigned[i] += abs(response)
