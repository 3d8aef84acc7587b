"""Weighted ridge regression on standardised features, with closed-form leave-one-out errors.

With Z the features and A = Z'Z + penalty * I = LL', row i has leverage h = w/W + |inv(L) z|^2, and
leaving it out turns its residual r into r / (1 - h). Work over rows is float32. The small matrices
are float64, with one penalty in each SIMD lane, so four penalties share a factorisation pass.
"""

from typing import Any, NamedTuple

import numpy as np

from evofeatures._core.jit import inlined, kernel
from evofeatures._core.lanes import (
    LANES32,
    LANES64,
    MANY_REGISTERS,
    aligned_zeros,
    filled,
    fma,
    larger,
    load,
    load_half,
    padded,
    padded_rows,
    root,
    store,
    total,
)
from evofeatures._measures.gram import TILE, accumulate_tile, gram, whole_tiles

MAX_PENALTIES = 8
_AT_ONCE = LANES64 // 2  # Penalties. Few runs have more, and a whole vector takes twice as long.
# A feature whose spread is below this, absolutely or relative to its mean, is rounding noise.
NOISE_FLOOR = 1e-5
MIN_SLACK = 1e-4  # Floor of 1 - h, below which float32 cannot resolve it.
_CLEARLY_WORSE = 1.0001  # A ratio of two errors that rounding does not explain.


class RidgeProblem(NamedTuple):
    """The rows to fit. Padding has weight 0, and the real rows' weights average 1."""

    target: np.ndarray  # Centred, then multiplied by `root_weights`.
    weights: np.ndarray
    root_weights: np.ndarray
    penalties: np.ndarray
    n_penalties: int
    n_rows: int
    width: int


def ridge_problem(
    target: np.ndarray, weights: np.ndarray, penalties: tuple[float, ...]
) -> RidgeProblem:
    n_rows = len(target)
    weights = weights / weights.mean()
    rows = padded_rows(3, n_rows)
    rows[0, :n_rows] = (target - np.average(target, weights=weights)) * np.sqrt(weights)
    rows[1, :n_rows] = weights
    rows[2, :n_rows] = np.sqrt(weights)
    lanes = np.resize(np.array(penalties, float), MAX_PENALTIES)
    return RidgeProblem(rows[0], rows[1], rows[2], lanes, len(penalties), n_rows, padded(n_rows))


class RidgeScratch(NamedTuple):
    """One thread's working memory. The last axis of a float64 array is the penalty."""

    products: np.ndarray
    covariances: np.ndarray
    scales: np.ndarray
    factor: np.ndarray
    inverse: np.ndarray
    solution: np.ndarray
    slopes: np.ndarray
    whitening: np.ndarray
    errors: np.ndarray


def ridge_scratch(n_features: int, n_rows: int) -> RidgeScratch:
    size = whole_tiles(n_features)
    return RidgeScratch(
        products=np.zeros((size, size)),
        covariances=np.zeros(size),
        scales=np.zeros(size),
        factor=aligned_zeros((size, size + TILE, _AT_ONCE), np.float64),
        inverse=aligned_zeros((size, size + TILE, _AT_ONCE), np.float64),
        solution=aligned_zeros((size, _AT_ONCE), np.float64),
        slopes=np.zeros((_AT_ONCE, size), np.float32),
        whitening=np.zeros((size, size), np.float32),
        errors=padded_rows(_AT_ONCE, n_rows),
    )


@inlined
def _centre(feature: np.ndarray, problem: RidgeProblem) -> tuple[float, float]:
    """Centre and weight a feature in place. Returns its mean and its product with the target."""
    even = odd = filled(feature, 0.0)
    for i in range(0, problem.width, 2 * LANES32):
        even = fma(load(feature, i), load(problem.weights, i), even)
        odd = fma(load(feature, i + LANES32), load(problem.weights, i + LANES32), odd)
    mean = total(even + odd) / problem.n_rows
    covariance = filled(feature, 0.0)
    for i in range(0, problem.width, LANES32):
        centred = (load(feature, i) - mean) * load(problem.root_weights, i)
        store(feature, i, centred)
        covariance = fma(centred, load(problem.target, i), covariance)
    return mean, total(covariance)


@kernel
def _standardise(features: np.ndarray, count: int, problem: RidgeProblem, s: RidgeScratch) -> None:
    """Centre the features. Scaling is cheaper to apply to the small matrices, through `scales`."""
    for j in range(count):
        s.scales[j], s.covariances[j] = _centre(features[j], problem)
    gram(features, count, problem.width, s.products)
    for j in range(count):
        spread, mean = np.sqrt(s.products[j, j] / problem.n_rows), s.scales[j]
        s.scales[j] = 1.0 / spread if spread > NOISE_FLOOR * max(abs(mean), 1.0) else 0.0


@inlined
def _less_products(factor: Any, values: Any, sums: Any) -> Any:
    return (
        sums[0] - factor * values[0],
        sums[1] - factor * values[1],
        sums[2] - factor * values[2],
        sums[3] - factor * values[3],
    )


@inlined
def _tile_at(matrix: np.ndarray, row: int, column: int) -> Any:
    return (
        load_half(matrix, (row, column)),
        load_half(matrix, (row, column + 1)),
        load_half(matrix, (row, column + 2)),
        load_half(matrix, (row, column + 3)),
    )


@inlined
def _store_tile(matrix: np.ndarray, row: int, column: int, tile: Any, factor: Any) -> None:
    store(matrix, (row, column), tile[0] * factor)
    store(matrix, (row, column + 1), tile[1] * factor)
    store(matrix, (row, column + 2), tile[2] * factor)
    store(matrix, (row, column + 3), tile[3] * factor)


@kernel
def _solve(count: int, penalties: np.ndarray, s: RidgeScratch) -> None:
    """Fill `factor` with L', `inverse` with inv(L) and `solution` with the coefficients.

    A tile of entries is computed at once, to hide the latency of each entry's serial sum.
    """
    penalty = load_half(penalties, 0)
    zero = filled(penalty, 0.0)
    for j in range(count):
        for k in range(j, count):
            store(s.factor, (j, k), filled(zero, s.products[j, k] * s.scales[k] * s.scales[j]))
        reciprocal = zero
        for k in range(j, count, TILE):
            sums = _tile_at(s.factor, j, k)
            for i in range(j):
                sums = _less_products(load_half(s.factor, (i, j)), _tile_at(s.factor, i, k), sums)
            if k == j:  # In exact arithmetic a pivot is never below the penalty.
                reciprocal = 1.0 / root(larger(sums[0], 0.0) + penalty)
            _store_tile(s.factor, j, k, sums, reciprocal)
        for k in range(0, j, TILE):
            sums = (zero, zero, zero, zero)
            for i in range(k, j):
                sums = _less_products(load_half(s.factor, (i, j)), _tile_at(s.inverse, i, k), sums)
            _store_tile(s.inverse, j, k, sums, reciprocal)
        store(s.inverse, (j, j), reciprocal)
        for k in range(1, TILE):  # The last tiles ran past the diagonal, and past `count`.
            store(s.inverse, (j, j + k), zero)
            store(s.factor, (j, count - 1 + k), zero)
        store(s.solution, j, zero)
        projection = zero
        for k in range(j + 1):
            projection = fma(
                load_half(s.inverse, (j, k)), s.covariances[k] * s.scales[k], projection
            )
        for k in range(j + 1):
            store(
                s.solution,
                k,
                fma(load_half(s.inverse, (j, k)), projection, load_half(s.solution, k)),
            )


@inlined
def _plus_squares(start: Any, tile: Any) -> Any:
    a, b, c, d = tile
    return fma(d, d, fma(c, c, fma(b, b, fma(a, a, start))))


@inlined
def _leverages(
    features: np.ndarray, count: int, problem: RidgeProblem, s: RidgeScratch, left: int, right: int
) -> tuple[Any, Any]:
    """The leverages of the two vectors of rows that start at `left` and at `right`."""
    zero, w = filled(features, 0.0), s.whitening
    left_leverage = load(problem.weights, left) * (1.0 / problem.n_rows)
    right_leverage = load(problem.weights, right) * (1.0 / problem.n_rows)
    for j in range(0, count, TILE):
        left_sums = right_sums = (zero, zero, zero, zero)
        for k in range(min(j + TILE, count)):
            tile = (w[k, j], w[k, j + 1], w[k, j + 2], w[k, j + 3])
            left_sums = accumulate_tile(load(features, (k, left)), tile, left_sums)
            right_sums = accumulate_tile(load(features, (k, right)), tile, right_sums)
        left_leverage = _plus_squares(left_leverage, left_sums)
        right_leverage = _plus_squares(right_leverage, right_sums)
    return left_leverage, right_leverage


@kernel
def _residuals(
    features: np.ndarray, count: int, problem: RidgeProblem, n_penalties: int, s: RidgeScratch
) -> None:
    """Write each penalty's residuals to its row of `errors`, in one pass over the features."""
    for choice in range(n_penalties):
        for k in range(count):
            s.slopes[choice, k] = -s.solution[k, choice] * s.scales[k]
    for i in range(0, problem.width, 2 * LANES32):
        for choice in range(n_penalties):
            left, right = load(problem.target, i), load(problem.target, i + LANES32)
            for k in range(count):
                left = fma(load(features, (k, i)), s.slopes[choice, k], left)
                right = fma(load(features, (k, i + LANES32)), s.slopes[choice, k], right)
            store(s.errors, (choice, i), left)
            store(s.errors, (choice, i + LANES32), right)


@kernel
def _leave_one_out(
    features: np.ndarray,
    count: int,
    problem: RidgeProblem,
    choice: int,
    to_beat: float,
    s: RidgeScratch,
) -> float:
    """Turn one penalty's residuals into weighted squared errors, and return their mean.

    A residual is a cheap lower bound on its row's leave-one-out error. Returns infinity as soon as
    these bounds show that the mean must exceed `to_beat`.
    """
    to_come = filled(features, 0.0)
    for i in range(0, problem.width, LANES32):
        residual = load(s.errors, (choice, i))
        to_come = fma(residual, residual, to_come)
    limit = to_beat * problem.n_rows * _CLEARLY_WORSE
    if total(to_come) > limit:
        return np.inf
    for k in range(count):
        for j in range(k, count):
            s.whitening[k, j] = s.inverse[j, k, choice] * s.scales[k]
        for j in range(count, s.whitening.shape[1]):
            s.whitening[k, j] = 0.0
    error_sum = filled(features, 0.0)
    for left in range(0, problem.width, 2 * LANES32):
        right = left + LANES32
        if MANY_REGISTERS:
            left_leverage, right_leverage = _leverages(features, count, problem, s, left, right)
        else:  # Two at once would spill. The compiler drops the half that is not used.
            left_leverage = _leverages(features, count, problem, s, left, left)[0]
            right_leverage = _leverages(features, count, problem, s, right, right)[0]
        left_error, right_error = load(s.errors, (choice, left)), load(s.errors, (choice, right))
        to_come = to_come - fma(left_error, left_error, right_error * right_error)
        left_error = left_error / larger(1.0 - left_leverage, MIN_SLACK)
        right_error = right_error / larger(1.0 - right_leverage, MIN_SLACK)
        store(s.errors, (choice, left), left_error * left_error)
        store(s.errors, (choice, right), right_error * right_error)
        error_sum = fma(left_error, left_error, fma(right_error, right_error, error_sum))
        if total(error_sum + to_come) > limit:
            return np.inf
    return total(error_sum) / problem.n_rows


@kernel
def fit_ridge(
    features: np.ndarray,
    problem: RidgeProblem,
    scratch: RidgeScratch,
    errors: np.ndarray,
    coefficients: np.ndarray,
) -> float:
    """Fit with the penalty whose mean leave-one-out error is least, and return that error.

    Writes each row's error and each standardised feature's coefficient. Overwrites `features`.
    """
    count = len(coefficients)
    _standardise(features, count, problem, scratch)
    least = np.inf
    for i in range(0, problem.width, LANES32):
        store(errors, i, 1e30)
    for j in range(count):
        coefficients[j] = 0.0
    for first in range(0, problem.n_penalties, _AT_ONCE):
        n_penalties = min(problem.n_penalties - first, _AT_ONCE)
        _solve(count, problem.penalties[first:], scratch)
        _residuals(features, count, problem, n_penalties, scratch)
        for choice in range(n_penalties):
            error = _leave_one_out(features, count, problem, choice, least, scratch)
            if error < least:
                least = error
                for i in range(0, problem.width, LANES32):
                    store(errors, i, load(scratch.errors, (choice, i)))
                for j in range(count):
                    coefficients[j] = scratch.solution[j, choice]
    return least
