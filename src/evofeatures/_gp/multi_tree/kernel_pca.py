"""The two leading kernel principal components of a small set, by power iteration."""

import numpy as np

from evofeatures._core.jit import kernel
from evofeatures._core.lanes import LANES64, filled, fma, load, store, total

_GOLDEN = 0.6180339887498949
_MAX_STEPS = 500
_TOLERANCE = 1e-10  # On the squared change of a unit vector; the grid has only ten cells a side.


@kernel
def _centred_kernel(
    similarity: np.ndarray, members: np.ndarray, means: np.ndarray, out: np.ndarray
) -> None:
    count = len(members)
    grand_mean = 0.0
    for j in range(count):
        row_sum = 0.0
        for k in range(count):
            out[j, k] = similarity[members[j], members[k]]
            row_sum += out[j, k]
        means[j] = row_sum / count
        grand_mean += means[j] / count
    for j in range(count):
        for k in range(count):
            out[j, k] += grand_mean - means[j] - means[k]
        store(out, (j, count), 0.0)


@kernel
def _extract_leading(
    matrix: np.ndarray, count: int, product: np.ndarray, vector: np.ndarray
) -> None:
    """Write the leading eigenvector, or zeros if none is left, and deflate `matrix` by it."""
    for j in range(count):
        vector[j] = (j + 1) * (j + 1) * _GOLDEN % 1.0 - 0.5  # Any irregular start will do.
    store(vector, count, 0.0)
    eigenvalue, zero = 0.0, filled(matrix, 0.0)
    for _ in range(_MAX_STEPS):
        squares = change = zero
        for k in range(0, count, LANES64):
            even = odd = zero  # Two sums, as each must wait for its last addition.
            for j in range(0, count, 2):
                even = fma(load(matrix, (j, k)), vector[j], even)
                odd = fma(load(matrix, (min(j + 1, count - 1), k)), vector[j + 1], odd)
            store(product, k, even + odd)
            squares = fma(even + odd, even + odd, squares)
        eigenvalue = np.sqrt(total(squares))
        scale = 1.0 / eigenvalue if eigenvalue > 1e-9 else 0.0
        for k in range(0, count, LANES64):
            unit = load(product, k) * scale
            move = unit - load(vector, k)
            change = fma(move, move, change)
            store(vector, k, unit)
        if total(change) < _TOLERANCE:
            break
    for j in range(count):
        for k in range(count):
            matrix[j, k] -= eigenvalue * vector[j] * vector[k]


@kernel
def kernel_pca(
    similarity: np.ndarray, members: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> None:
    """Write the coordinates of `members` in the two rows of `out`, each scaled to unit length.

    Both arrays have padded rows, and `scratch` one more than there are members.
    """
    count = len(members)
    _centred_kernel(similarity, members, scratch[count], scratch)
    for axis in range(2):
        _extract_leading(scratch, count, scratch[count], out[axis])
