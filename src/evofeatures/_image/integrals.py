"""Integral images and integral histograms, from which four look-ups give any box's total.

Pixels are rounded to whole levels and every table holds integers. So a total is exact: a flat
region is exactly flat, and no pixel outside a region leaks into it through rounding. The images of
a chunk lie along the last axis, so that one look-up serves them all.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from evofeatures._core.jit import kernel
from evofeatures._core.lanes import LANES32
from evofeatures._image.regions import N_BINS

LEVELS = 255 * 1024  # From the darkest training pixel to the brightest. 8-bit steps stay even.
REACH = 3  # How many times that range a new pixel may lie outside it before it is clipped.
MAX_PIXELS = 2**22  # With the two above, this keeps every total within 63 bits.
VOTES_PER_LEVEL = 1024
ALL_BINS = N_BINS  # The channel of `gradients` that holds the sum of the others.
_CHANNELS = {"sums": 1, "squares": 1, "gradients": N_BINS + 1}


class Chunk(NamedTuple):
    """Some images. A table is (row, column, channel, image), and empty if nothing needs it."""

    pixels: np.ndarray  # (row, column, image) levels, the last axis padded to whole vectors.
    sums: np.ndarray
    squares: np.ndarray
    gradients: np.ndarray


def bytes_per_pixel(tables: Collection[str]) -> int:
    return 4 + 8 * sum(_CHANNELS[name] for name in _integrals(tables))


def make_chunk(images: np.ndarray, low: float, high: float, tables: Collection[str]) -> Chunk:
    count, height, width = images.shape
    with np.errstate(over="ignore"):  # Halves, since the difference of two floats can overflow.
        shares = (images.astype(np.float64) / 2 - low / 2) / (high / 2 - low / 2 or 1.0)
    pixels = np.zeros((height, width, -(-count // LANES32) * LANES32), np.float32)
    pixels[:, :, :count] = np.rint(shares.clip(-REACH, 1 + REACH) * LEVELS).transpose(1, 2, 0)
    wanted = _integrals(tables)
    sums, squares, gradients = (
        np.zeros(((height + 1) * (name in wanted), width + 1, channels, count), np.int64)
        for name, channels in _CHANNELS.items()
    )
    if len(sums):
        sums[1:, 1:, 0] = pixels[:, :, :count]
    if len(squares):
        np.square(sums, out=squares)
    if len(gradients):
        _cast_votes(pixels, gradients)
    for table in (sums, squares, gradients):
        _integrate(table.reshape(len(table), width + 1, table.shape[2] * count))
    return Chunk(pixels, sums, squares, gradients)


def _integrals(tables: Collection[str]) -> set[str]:
    return {*tables, *(["sums"] if "squares" in tables else [])} - {"pixels"}


@kernel
def _cast_votes(pixels: np.ndarray, votes: np.ndarray) -> None:
    """Share each pixel's central-difference gradient between the two nearest directions."""
    height, width = pixels.shape[:2]
    for y in range(height):
        for x in range(width):
            left, right = pixels[y, max(x - 1, 0)], pixels[y, min(x + 1, width - 1)]
            above, below = pixels[max(y - 1, 0), x], pixels[min(y + 1, height - 1), x]
            bins = votes[y + 1, x + 1]
            for i in range(bins.shape[1]):
                dx, dy = np.float64(right[i] - left[i]), np.float64(below[i] - above[i])
                strength = np.int64(math.sqrt(dx * dx + dy * dy) * VOTES_PER_LEVEL + 0.5)
                direction = math.atan2(dy, dx) * (N_BINS / (2 * math.pi)) + N_BINS
                lower = int(direction)
                upper_share = np.int64(strength * (direction - lower) + 0.5)
                bins[lower % N_BINS, i] = strength - upper_share
                bins[(lower + 1) % N_BINS, i] = upper_share
                bins[ALL_BINS, i] = strength


@kernel
def _integrate(table: np.ndarray) -> None:
    """Replace each cell by the total of those above it and to its left, itself included."""
    for y in range(1, table.shape[0]):
        for x in range(1, table.shape[1]):
            cell, left = table[y, x], table[y, x - 1]
            above, diagonal = table[y - 1, x], table[y - 1, x - 1]
            for i in range(len(cell)):
                cell[i] += left[i] + above[i] - diagonal[i]
