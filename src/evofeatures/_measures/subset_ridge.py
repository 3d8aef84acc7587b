"""Cross-validated ridge regression, with an intercept, on many subsets of the columns.

Rows are sorted by fold: fold f is `starts[f]:starts[f + 1]` and trains on every other row. One
product matrix per subset serves all folds. It is taken over columns or over rows, whichever are
fewer.
"""

from typing import NamedTuple

import numpy as np

from evofeatures._core.jit import inlined, summing_kernel
from evofeatures._measures.row_losses import list_selected, weighted_loss


class RidgeData(NamedTuple):
    columns: np.ndarray  # (features, rows), each with mean 0
    targets: np.ndarray  # (outputs, rows)
    starts: np.ndarray
    alpha: float


class SubsetRidgeScratch(NamedTuple):
    selected: np.ndarray
    products: np.ndarray
    system: np.ndarray
    means: np.ndarray
    solution: np.ndarray
    outputs: np.ndarray


def ridge_scratch(data: RidgeData) -> SubsetRidgeScratch:
    side = min(data.columns.shape)
    return SubsetRidgeScratch(
        selected=np.empty(len(data.columns) + 1, np.int32),
        products=np.empty((side, side)),
        system=np.empty((side, side)),
        means=np.empty(side),
        solution=np.empty(side),
        outputs=np.empty_like(data.targets),
    )


@summing_kernel
def ridge_losses(
    data: RidgeData,
    scratch: SubsetRidgeScratch,
    masks: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    kind: int,
    losses: np.ndarray,
) -> None:
    """Add the cross-validated loss of each subset in `masks` to `losses`."""
    for index in range(len(masks)):
        selected = scratch.selected[: list_selected(masks[index], scratch.selected)]
        by_columns = len(selected) <= data.columns.shape[1]
        if by_columns:
            _column_products(data.columns, selected, scratch.products)
        else:
            _row_products(data.columns, selected, scratch.products)
        for fold in range(len(data.starts) - 1):
            start, stop = data.starts[fold], data.starts[fold + 1]
            if by_columns:
                _predict_primal(data, scratch, selected, start, stop)
            else:
                _predict_dual(data, scratch, start, stop)
        losses[index] += weighted_loss(scratch.outputs, truth, weights, kind)


@summing_kernel
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@inlined
def _column_products(columns: np.ndarray, selected: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(selected)):
        for j in range(i + 1):
            out[i, j] = _dot(columns[selected[i]], columns[selected[j]])


@inlined
def _row_products(columns: np.ndarray, selected: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        products = out[i]
        products[:] = 0.0
        for feature in selected:
            column, value = columns[feature], columns[feature, i]
            for j in range(len(products)):
                products[j] += value * column[j]


@summing_kernel
def _predict_primal(
    data: RidgeData, scratch: SubsetRidgeScratch, selected: np.ndarray, start: int, stop: int
) -> None:
    """Predict one fold from the normal equations, which have one unknown for each column."""
    columns, means, solution = data.columns, scratch.means, scratch.solution
    size, n_train = len(selected), columns.shape[1] - (stop - start)
    for i in range(size):
        held_out = columns[selected[i], start:stop]
        means[i] = -held_out.sum() / n_train
        for j in range(i + 1):
            removed = _dot(held_out, columns[selected[j], start:stop])
            scratch.system[i, j] = scratch.products[i, j] - removed - n_train * means[i] * means[j]
    _factorise(scratch.system, size, data.alpha)
    for output in range(len(data.targets)):
        target, out = data.targets[output], scratch.outputs[output, start:stop]
        target_sum = target[:start].sum() + target[stop:].sum()
        for i in range(size):
            column = columns[selected[i]]
            product = _dot(column[:start], target[:start]) + _dot(column[stop:], target[stop:])
            solution[i] = product - means[i] * target_sum
        _solve(scratch.system, solution[:size])
        out[:] = target_sum / n_train
        for i in range(size):
            held_out = columns[selected[i], start:stop]
            for row in range(len(out)):
                out[row] += solution[i] * (held_out[row] - means[i])


@summing_kernel
def _predict_dual(data: RidgeData, scratch: SubsetRidgeScratch, start: int, stop: int) -> None:
    """Predict one fold by kernel ridge regression, which has one unknown for each row."""
    products, means, solution = scratch.products, scratch.means, scratch.solution
    gap = stop - start
    n_train = len(products) - gap
    for row in range(len(products)):
        means[row] = (products[row, :start].sum() + products[row, stop:].sum()) / n_train
    grand_mean = (means[:start].sum() + means[stop:].sum()) / n_train
    for i in range(n_train):
        row = i + gap * (i >= start)
        for j in range(i + 1):
            other = j + gap * (j >= start)
            scratch.system[i, j] = products[row, other] - means[row] - means[other] + grand_mean
    _factorise(scratch.system, n_train, data.alpha)
    for output in range(len(data.targets)):
        target = data.targets[output]
        intercept = (target[:start].sum() + target[stop:].sum()) / n_train
        for i in range(n_train):
            solution[i] = target[i + gap * (i >= start)] - intercept
        _solve(scratch.system, solution[:n_train])
        for row in range(start, stop):
            total = intercept
            for j in range(n_train):
                other = j + gap * (j >= start)
                centred = products[row, other] - means[row] - means[other] + grand_mean
                total += solution[j] * centred
            scratch.outputs[output, row] = total


@summing_kernel
def _factorise(lower: np.ndarray, size: int, alpha: float) -> None:
    """Overwrite the lower triangle of A with the Cholesky factor of A + alpha I."""
    for i in range(size):
        for j in range(i):
            lower[i, j] = (lower[i, j] - _dot(lower[i, :j], lower[j, :j])) / lower[j, j]
        # Rounding can take the pivot of a duplicated column below its true floor, alpha.
        floor = max(alpha, 1e-13 * lower[i, i])
        lower[i, i] = np.sqrt(max(lower[i, i] + alpha - _dot(lower[i, :i], lower[i, :i]), floor))


@summing_kernel
def _solve(lower: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = (values[i] - _dot(lower[i, :i], values[:i])) / lower[i, i]
    for i in range(len(values) - 1, -1, -1):
        solved = values[i] / lower[i, i]
        values[i] = solved
        for j in range(i):
            values[j] -= solved * lower[i, j]
