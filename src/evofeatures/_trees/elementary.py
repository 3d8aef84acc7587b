"""Vectorised elementary functions, to the precision of float32 or float64."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from evofeatures._core.jit import inlined, shared_kernel
from evofeatures._core.lanes import (
    HAS_FMA,
    LANES32,
    any_less,
    filled,
    fma,
    lane,
    lane_count,
    larger,
    load,
    magnitude,
    nearest_integer,
    negated_where_odd,
    root,
    smaller,
    split_exponent,
    store,
    where_less,
)
from evofeatures._trees.primitives import (
    HIGHEST_POWER,
    LEAST,
    LOGISTIC,
    LOWEST_POWER,
    POW,
    TANH,
    TINY,
)

# Pi as a rounded head plus what the rounding lost, for each precision.
_PI_TAIL_64 = math.sin(math.pi)
_PI_HEAD_32 = float(np.float32(math.pi))
_PI_TAIL_32 = math.pi - _PI_HEAD_32
# Past these, two parts of pi no longer reduce an argument accurately and libm takes over.
_REDUCIBLE_32, _REDUCIBLE_64 = (1e5, 1e12) if HAS_FMA else (6e3, 1e8)
# Without FMA the head is split again, so that each part times a count of half turns is exact.
_PI_TOP_32, _PI_TOP_64 = (math.floor(math.pi * 2**bits) / 2**bits for bits in (10, 24))
_SINE_SERIES_64 = np.array([(-1) ** k / math.factorial(2 * k + 1) for k in range(11)])
# Chebyshev nodes spread the error evenly, so five terms suffice for float32.
_SINE_SERIES_32 = (
    np.polynomial.Chebyshev.interpolate(lambda u: np.sinc(u**0.5 / np.pi), 4, [0, 1.6**2])
    .convert(kind=np.polynomial.Polynomial)
    .coef
)
_ATANH_SERIES = np.array([2 / (2 * k + 1) for k in range(11)])
_EXP_SERIES = np.array([1 / math.factorial(k + 2) for k in range(11)])  # Of (e**x - 1 - x)/x**2.
# log(2) as a head that is exact in float32, plus the rest.
_LOG_2_HEAD, _LOG_2_TAIL = 0.693359375, -2.121944400546905827679e-4


@inlined
def _polynomial(x: Any, c: np.ndarray, single: bool) -> Any:
    """Five terms for float32, eleven for float64, in pairs: half the latency of Horner's rule."""
    square = x * x
    rest = filled(x, c[4])
    if not single:
        rest = fma(fma(square, c[10], fma(x, c[9], c[8])), square, fma(x, c[7], c[6]))
        rest = fma(rest, square, fma(x, c[5], c[4]))
    return fma(fma(rest, square, fma(x, c[3], c[2])), square, fma(x, c[1], c[0]))


@inlined
def _reduced_sine(x: Any, phase: float, single: bool) -> Any:
    """sin(x + phase * pi)."""
    head, tail = (_PI_HEAD_32, _PI_TAIL_32) if single else (math.pi, _PI_TAIL_64)
    half_turns = nearest_integer(fma(x, 1 / math.pi, phase))
    offset = phase - half_turns
    if not HAS_FMA:
        top = _PI_TOP_32 if single else _PI_TOP_64
        x, head = fma(offset, top, x), head - top
    rest = fma(offset, tail, fma(offset, head, x))
    series = _SINE_SERIES_32 if single else _SINE_SERIES_64
    return negated_where_odd(rest, half_turns) * _polynomial(rest * rest, series, single)


@shared_kernel
def sine(source: np.ndarray, target: np.ndarray, count: int, is_cosine: bool) -> None:
    """The sine or cosine of the first `count` values."""
    step = lane_count(source)
    single = step == LANES32
    reducible = _REDUCIBLE_32 if single else _REDUCIBLE_64
    phase = 0.5 if is_cosine else 0.0
    i = 0
    while i < count:
        # This loop calls nothing, so its constants stay in registers.
        while i < count:
            left, right = load(source, i), load(source, i + step)
            if any_less(reducible, larger(magnitude(left), magnitude(right))):
                break
            left, right = _reduced_sine(left, phase, single), _reduced_sine(right, phase, single)
            store(target, i, left)
            store(target, i + step, right)
            i += 2 * step
        for k in range(i, min(i + 2 * step, count)):
            x = np.float64(source[k])
            if abs(x) > reducible:
                target[k] = math.cos(x) if is_cosine else math.sin(x)
            else:  # The same bits as in a batch without large arguments.
                target[k] = lane(_reduced_sine(filled(source, x), phase, single), 0)
        i += 2 * step


@inlined
def _logarithm(x: Any, single: bool) -> Any:
    mantissa, exponent = split_exponent(x)
    anchor = where_less(mantissa, math.sqrt(2), 1.0, 2.0)
    ratio = (mantissa - anchor) / (mantissa + anchor)
    fraction = ratio * _polynomial(ratio * ratio, _ATANH_SERIES, single)
    return fma(exponent + (anchor - 1.0), math.log(2), fraction)


@shared_kernel
def logarithm(source: np.ndarray, target: np.ndarray, count: int, of_magnitude: bool) -> None:
    """log(max(abs(x), TINY)), or log(max(x, LEAST))."""
    step = lane_count(source)
    for i in range(0, count, step):
        x = load(source, i)
        x = larger(magnitude(x), TINY) if of_magnitude else larger(x, LEAST)
        store(target, i, _logarithm(x, step == LANES32))


@intrinsic
def _power_of_two(_: Any, whole_numbers: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        bits, count = whole_numbers.dtype.bitwidth, whole_numbers.count
        shift, bias = (23, 127) if bits == 32 else (52, 1023)
        # Adding this leaves the biased exponent in the lowest bits.
        shifted = builder.fadd(values[0], values[0].type([2.0**shift + bias] * count))
        integers = ir.VectorType(ir.IntType(bits), count)
        exponent = builder.shl(builder.bitcast(shifted, integers), integers([shift] * count))
        return builder.bitcast(exponent, values[0].type)

    return whole_numbers(whole_numbers), generate


@shared_kernel
def exponential(a: np.ndarray, b: np.ndarray, target: np.ndarray, count: int, code: int) -> None:
    """EXP, TANH or LOGISTIC of `a`, or POW of `a` and `b`. One loop compiles faster than four."""
    step = lane_count(a)
    single = step == LANES32
    factor = 2.0 if code == TANH else -1.0 if code == LOGISTIC else 1.0
    for i in range(0, count, step):
        x = load(a, i) * factor
        if code == POW:
            x = load(b, i) * _logarithm(larger(x, LEAST), single)
        x = smaller(larger(x, LOWEST_POWER), 2 * HIGHEST_POWER if code == TANH else HIGHEST_POWER)
        doublings = nearest_integer(x * (1 / math.log(2)))
        rest = fma(doublings, -_LOG_2_TAIL, fma(doublings, -_LOG_2_HEAD, x))
        scale = _power_of_two(doublings)
        excess = scale * fma(rest * rest, _polynomial(rest, _EXP_SERIES, single), rest)
        if code == TANH:
            result = (excess + (scale - 1.0)) / (excess + (scale + 1.0))
        elif code == LOGISTIC:
            result = 1.0 / (excess + (scale + 1.0))
        else:
            result = excess + scale
        store(target, i, result)


@shared_kernel
def arc(source: np.ndarray, target: np.ndarray, count: int, is_sine: bool) -> None:
    """The arcsine or arctangent. The angle is halved three times, so a short series suffices."""
    step = lane_count(source)
    for i in range(0, count, step):
        x = load(source, i)
        if is_sine:
            x = smaller(larger(x, -1.0), 1.0)
        x = x / (1.0 + root((1.0 - x) * (1.0 + x) if is_sine else fma(x, x, 1.0)))
        for _ in range(2):
            x = x / (1.0 + root(fma(x, x, 1.0)))
        store(target, i, 4.0 * x * _polynomial(0.0 - x * x, _ATANH_SERIES, step == LANES32))
