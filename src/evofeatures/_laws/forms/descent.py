"""Evaluates a form, and fits its numbers by Levenberg-Marquardt, in float64.

With less precision, an exact form could not be told from a good one. The outer coefficients are
solved for at every step, as in variable projection, so they need no starting values.
"""

import math
from typing import NamedTuple

import numpy as np

from evofeatures._core.jit import shared_kernel, summing_kernel

_EXP, _LN, _SIN, _COS, _TANH, _ASIN, _ATAN = range(1, 8)  # Places in `algebra.FUNCTIONS`.
NEAR_ZERO = 1e-60  # Stands for zero, so that it has a logarithm and can be divided by.


class Tape(NamedTuple):
    """A form as arrays, and its values on some rows. A slot is a column, or after them a sum."""

    functions: np.ndarray  # By sum.
    first_products: np.ndarray  # By sum, and one more.
    first_factors: np.ndarray  # By product, and one more.
    slots: np.ndarray  # By factor.
    numbers: np.ndarray  # The coefficients, then the exponents.
    values: np.ndarray  # By slot.
    logs: np.ndarray  # By slot.
    adjoints: np.ndarray  # By sum: the weighted derivative of the form by it.
    products: np.ndarray  # Without their coefficients.
    jacobian: np.ndarray  # By free number, weighted. The residuals follow.


@shared_kernel
def evaluate(tape: Tape) -> None:
    """Fill in `values` and `products`, and leave each function's argument in `adjoints`."""
    functions, first_products, first_factors, slots, numbers, values, logs, arguments = tape[:8]
    n_products, n = len(first_factors) - 1, values.shape[1]
    n_columns = len(values) - len(functions)
    for s in range(len(functions)):
        argument, out = arguments[s], values[n_columns + s]
        for i in range(n):
            argument[i] = 0.0
        for t in range(first_products[s], first_products[s + 1]):
            product, has_logs = tape.products[t], False
            for i in range(n):
                product[i], out[i] = 1.0, 0.0
            for f in range(first_factors[t], first_factors[t + 1]):
                power, base, log = numbers[n_products + f], values[slots[f]], logs[slots[f]]
                if power == math.floor(power) and abs(power) <= 8:
                    for _ in range(int(power)):
                        for i in range(n):
                            product[i] *= base[i]
                    for _ in range(int(-power)):
                        for i in range(n):
                            product[i] /= base[i]
                    continue
                has_logs = True
                if slots[f] >= n_columns:
                    for i in range(n):
                        log[i] = math.log(base[i])
                for i in range(n):
                    out[i] += power * log[i]
            if has_logs:
                for i in range(n):
                    product[i] *= math.exp(out[i])
            coefficient = numbers[t]
            for i in range(n):
                argument[i] += coefficient * product[i]
        function = functions[s]
        for i in range(n):
            x = argument[i]
            if function == _EXP:
                x = math.exp(x)
            elif function == _LN:
                x = math.log(x)
            elif function == _SIN:
                x = math.sin(x)
            elif function == _COS:
                x = math.cos(x)
            elif function == _TANH:
                x = math.tanh(x)
            elif function == _ASIN:
                x = math.asin(x)
            elif function == _ATAN:
                x = math.atan(x)
            out[i] = x if x != 0 else NEAR_ZERO


@shared_kernel
def differentiate(
    tape: Tape, places: np.ndarray, root_weights: np.ndarray, centers: np.ndarray
) -> None:
    """Reverse-mode differentiation, after `evaluate`: fills in `adjoints` and `jacobian`.

    `places` gives each number's row of `jacobian`, or -1. The derivative by an exponent uses the
    log of its base less `centers`, which keeps it nearly independent of the coefficient's.
    """
    functions, first_products, first_factors, slots, numbers, values, logs, adjoints = tape[:8]
    n_products, n = len(first_factors) - 1, values.shape[1]
    n_columns = len(values) - len(functions)
    for s in range(len(functions)):
        adjoint, value, function = adjoints[s], values[n_columns + s], functions[s]
        for i in range(n):
            x, slope = adjoint[i], 1.0
            if function == _EXP:
                slope = value[i]
            elif function == _LN:
                slope = 1 / x
            elif function == _SIN:
                slope = math.cos(x)
            elif function == _COS:
                slope = -math.sin(x)
            elif function == _TANH:
                slope = 1 - value[i] * value[i]
            elif function == _ASIN:
                slope = 1 / math.sqrt(1 - x * x + 1e-16)
            elif function == _ATAN:
                slope = 1 / (1 + x * x)
            adjoint[i] = slope * root_weights[i] if s == len(functions) - 1 else slope
    for s in range(len(functions) - 1, -1, -1):
        adjoint = adjoints[s]
        for t in range(first_products[s], first_products[s + 1]):
            product, coefficient = tape.products[t], numbers[t]
            if places[t] >= 0:
                row = tape.jacobian[places[t]]
                for i in range(n):
                    row[i] = adjoint[i] * product[i]
            for f in range(first_factors[t], first_factors[t + 1]):
                base, log, place = values[slots[f]], logs[slots[f]], places[n_products + f]
                if slots[f] >= n_columns:
                    inner, scale = adjoints[slots[f] - n_columns], coefficient
                    scale *= numbers[n_products + f]
                    for i in range(n):
                        inner[i] *= scale * adjoint[i] * product[i] / base[i]
                    if place >= 0:
                        for i in range(n):
                            log[i] = math.log(abs(base[i]))
                if place >= 0:
                    row, center = tape.jacobian[place], centers[slots[f]] * (places[t] >= 0)
                    for i in range(n):
                        row[i] = coefficient * adjoint[i] * product[i] * (log[i] - center)


@summing_kernel
def _multiply(rows: np.ndarray, size: int, out: np.ndarray) -> None:
    """Puts in `out` the lower triangle of the Gram matrix of the first `size + 1` rows."""
    for j in range(size + 1):
        first = rows[j]
        for k in range(j + 1):
            second, total = rows[k], 0.0
            for i in range(len(first)):
                total += first[i] * second[i]
            out[j, k] = total


@summing_kernel
def _solve(gram: np.ndarray, size: int, n_linear: int, damping: float, out: np.ndarray) -> float:
    """Puts the damped step in row `size` of `out`, by Cholesky. Returns the predicted reduction."""
    for j in range(size + 1):
        for k in range(min(j + 1, size)):
            total = gram[j, k]
            for m in range(k):
                total -= out[j, m] * out[k, m]
            if k < j:
                out[j, k] = total / out[k, k]
            else:
                # Damping is relative to what the linear numbers leave of this direction.
                left = gram[j, j]
                for m in range(min(n_linear, j)):
                    left -= out[j, m] * out[j, m]
                ridge = 1e-14 * gram[j, j] + (damping * abs(left) if j >= n_linear else 0.0)
                out[j, j] = math.sqrt(max(total, 0.0) + ridge + 1e-300)
    predicted = 0.0
    for j in range(size - 1, -1, -1):
        total = out[size, j]
        predicted += total * total
        for k in range(j + 1, size):
            total -= out[k, j] * out[size, k]
        out[size, j] = total / out[j, j]
    return predicted


@summing_kernel
def descend(
    tape: Tape,
    places: np.ndarray,
    n_linear: int,
    target: np.ndarray,
    root_weights: np.ndarray,
    centers: np.ndarray,
    max_steps: int,
    tolerance: float,
    scratch: np.ndarray,
) -> tuple[float, int]:
    """Fits `tape.numbers`. Returns the weighted sum of squares and the number of steps taken.

    The sum is infinite outside the domain. The free outer coefficients have the first `n_linear`
    places. `scratch` is three square arrays.
    """
    numbers, jacobian, first_factors = tape.numbers, tape.jacobian, tape.first_factors
    gram, factor, small, kept = scratch[0], scratch[1], scratch[2], scratch[2, -1]
    n_products, n, size = len(first_factors) - 1, len(target), 0
    for place in places:
        size += place >= 0
    outer, fitted = tape.first_products[-2], tape.values[-1]
    best, damping = math.inf, 1e-3
    for step in range(max_steps + 1):
        evaluate(tape)
        residuals = jacobian[n_linear]
        for i in range(n):
            residuals[i] = target[i] * root_weights[i]
        for t in range(outer, n_products):
            product = tape.products[t]
            if places[t] >= 0:
                row = jacobian[places[t]]
                for i in range(n):
                    row[i] = product[i] * root_weights[i]
            else:
                for i in range(n):
                    residuals[i] -= numbers[t] * product[i] * root_weights[i]
        for t in range(outer, n_products):
            if places[t] >= 0:
                numbers[t] = 0.0
        for _ in range(1 + (n_linear > 1)):  # The second pass recovers the digits that were lost.
            _multiply(jacobian, n_linear, small)
            _solve(small, n_linear, n_linear, 0.0, factor)
            for t in range(outer, n_products):
                if places[t] >= 0:
                    row, change = jacobian[places[t]], factor[n_linear, places[t]]
                    numbers[t] += change
                    for i in range(n):
                        residuals[i] -= change * row[i]
        squares = 0.0
        for i in range(n):
            squares += residuals[i] * residuals[i]
            fitted[i] = residuals[i]
        if squares < best:
            is_slow = best - squares < tolerance * squares and damping < 0.1
            best, damping = squares, damping / 8
            for k in range(len(numbers)):
                kept[k] = numbers[k]
            if is_slow or size == n_linear or step == max_steps:
                break
            differentiate(tape, places, root_weights, centers)
            for i in range(n):
                jacobian[size, i] = fitted[i]
            _multiply(jacobian, size, gram)
        elif step == 0:
            return math.inf, 1
        else:
            damping = max(10 * damping, 1e-4)
        if not _solve(gram, size, n_linear, damping, factor) > 0.1 * tolerance * best:
            break
        for t in range(n_products):
            shift = 0.0
            for f in range(first_factors[t], first_factors[t + 1]):
                place = places[n_products + f]
                if place >= 0:
                    numbers[n_products + f] = kept[n_products + f] + factor[size, place]
                    shift += factor[size, place] * centers[tape.slots[f]]
            if places[t] >= 0:
                numbers[t] = (kept[t] + factor[size, places[t]]) * math.exp(-shift)
    for k in range(len(numbers)):
        numbers[k] = kept[k]
    return best, step + 1
