"""Vectorised sine, cosine and logarithm, to the precision of float32 or float64."""

import math
from typing import Any

import numpy as np

from evofeatures._core.jit import inlined, kernel
from evofeatures._core.lanes import (
    BYTES,
    any_less,
    filled,
    fma,
    lane,
    larger,
    load,
    magnitude,
    nearest_integer,
    split_exponent,
    store,
    where_less,
)
from evofeatures._trees.primitives import TINY

# Pi as a rounded head plus what the rounding lost, for each precision.
_PI_TAIL_64 = math.sin(math.pi)
_PI_HEAD_32 = float(np.float32(math.pi))
_PI_TAIL_32 = math.pi - _PI_HEAD_32
# Past these, two parts of pi no longer reduce an argument accurately and libm takes over.
_REDUCIBLE_32, _REDUCIBLE_64 = 1e5, 1e12
_SINE_SERIES = np.array([(-1) ** k / math.factorial(2 * k + 1) for k in range(11)])
_ATANH_SERIES = np.array([2 / (2 * k + 1) for k in range(11)])


@inlined
def _odd_series(x: Any, coefficients: np.ndarray, n_terms: int) -> Any:
    square = x * x
    result = filled(x, coefficients[n_terms - 1])
    for k in range(n_terms - 2, -1, -1):
        result = fma(result, square, coefficients[k])
    return result * x


@kernel
def sine(source: np.ndarray, target: np.ndarray, count: int, is_cosine: bool) -> None:
    single = source.itemsize == 4
    step = BYTES // source.itemsize
    head, tail = (_PI_HEAD_32, _PI_TAIL_32) if single else (math.pi, _PI_TAIL_64)
    reducible = _REDUCIBLE_32 if single else _REDUCIBLE_64
    phase = 0.5 if is_cosine else 0.0
    for i in range(0, count, step):
        x = load(source, i)
        half_turns = nearest_integer(fma(x, 1 / math.pi, phase))
        offset = phase - half_turns
        reduced = fma(offset, tail, fma(offset, head, x))
        odd = magnitude(fma(nearest_integer(half_turns * 0.5), -2.0, half_turns))
        result = _odd_series(reduced * fma(odd, -2.0, 1.0), _SINE_SERIES, 6 if single else 11)
        store(target, i, result)
        if any_less(reducible, magnitude(x)):
            for k in range(step):
                large = np.float64(lane(x, k))
                if abs(large) > reducible:
                    target[i + k] = math.cos(large) if is_cosine else math.sin(large)


@kernel
def protected_log(source: np.ndarray, target: np.ndarray, count: int) -> None:
    for i in range(0, count, BYTES // source.itemsize):
        mantissa, exponent = split_exponent(larger(magnitude(load(source, i)), TINY))
        anchor = where_less(mantissa, math.sqrt(2), 1.0, 2.0)
        ratio = (mantissa - anchor) / (mantissa + anchor)
        fraction = _odd_series(ratio, _ATANH_SERIES, 5 if source.itemsize == 4 else 11)
        store(target, i, fma(exponent + (anchor - 1.0), math.log(2), fraction))
