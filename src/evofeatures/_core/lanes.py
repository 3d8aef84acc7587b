"""An explicit SIMD type for kernels: 64 bytes of float32 or float64 that live in registers.

LLVM's automatic vectoriser handles only innermost loops, which rules out register-blocked matrix
products. With `Lanes` a kernel says what is vectorised, and LLVM maps it to whatever the processor
has. `+ - * /` work between lanes, or lanes and a scalar. Nothing here checks bounds: allocate rows
with `padded_rows`.
"""

import operator
import platform
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from evofeatures._core.pointers import element_pointer, index_values

BYTES = 64
LANES32, LANES64 = BYTES // 4, BYTES // 8
_HOST_FEATURES = binding.get_host_cpu_features().flatten()
_FEATURES = _HOST_FEATURES if config.CPU_FEATURES is None else config.CPU_FEATURES
# AVX-512 holds 32 vectors in registers and AVX2 holds 8, so a tile that suits one wastes the other.
MANY_REGISTERS = "+avx512f" in _FEATURES.split(",")
HAS_FMA = "+fma" in _FEATURES.split(",") or platform.machine().lower() not in ("x86_64", "amd64")
_INDEX = ir.IntType(32)


def padded(count: int) -> int:
    """Round up to two whole vectors, the step of the widest kernels."""
    return -(-count // (2 * LANES32)) * 2 * LANES32


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    n_bytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(n_bytes + BYTES, np.uint8)
    start = -memory.ctypes.data % BYTES
    return memory[start : start + n_bytes].view(dtype).reshape(shape)


def padded_rows(n_rows: int, length: int, dtype: Any = np.float32) -> np.ndarray:
    """Aligned rows of at least `padded(length)` zeros."""
    # The spare vector keeps the stride off the powers of two at which rows evict each other.
    return aligned_zeros((n_rows, padded(length) + LANES32), dtype)


class Lanes(types.Type):
    """The Numba type of one SIMD vector."""

    def __init__(self, dtype: Any, n_bytes: int = BYTES) -> None:
        self.dtype = dtype
        self.count = n_bytes * 8 // dtype.bitwidth
        super().__init__(name=f"Lanes({dtype}, {self.count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _lanes_among(operands: Any) -> Lanes | None:
    return next((operand for operand in operands if isinstance(operand, Lanes)), None)


def _as_vector(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, given, lanes.dtype)
    first = builder.insert_element(empty, scalar, _INDEX(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INDEX, lanes.count)(None))


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """A code generator that broadcasts scalar operands, then calls `emit(builder, *vectors)`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes: Any = _lanes_among(signature.args)
        operands = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair, lanes) for pair in operands))

    return generate


def _typed(emit: Callable[..., Any], *operands: Any) -> Any:
    """The signature and code generator of an intrinsic that returns a vector."""
    lanes: Any = _lanes_among(operands)
    return lanes(*operands), _lanewise(emit)


def _bits(vector: Any) -> int:
    return 32 if vector.type.element == ir.FloatType() else 64


def _llvm(name: str) -> Callable[..., Any]:
    """An `emit` function that calls the LLVM intrinsic `name`."""

    def emit(builder: Any, *vectors: Any) -> Any:
        kind = vectors[0].type
        full_name = f"llvm.{name}.v{kind.count}f{_bits(vectors[0])}"
        signature = ir.FunctionType(kind, [kind] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, signature, full_name)
        return builder.call(function, vectors)

    return emit


def _register_arithmetic(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a, b: _lanes_among((a, b)))
    for operands in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(function, *operands)(_lanewise(emit))


_register_arithmetic(operator.add, ir.IRBuilder.fadd)
_register_arithmetic(operator.sub, ir.IRBuilder.fsub)
_register_arithmetic(operator.mul, ir.IRBuilder.fmul)
_register_arithmetic(operator.truediv, ir.IRBuilder.fdiv)


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: Lanes) -> Any:
    array_type, index_type = signature.args[:2]
    indices = index_values(context, builder, index_type, values[1])
    pointer = element_pointer(builder, array_type, values[0], indices)
    return builder.bitcast(pointer, context.get_value_type(lanes).as_pointer())


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address = _address(context, builder, signature, values, signature.return_type)
    return builder.load(address, align=4)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at `array[index]`. Omitted trailing indices are 0."""
    return Lanes(array.dtype)(array, index), _load


@intrinsic
def load_half(_: Any, array: Any, index: Any) -> Any:
    """A vector of half the length, which mixes only with scalars and with its own kind."""
    return Lanes(array.dtype, BYTES // 2)(array, index), _load


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector, or a scalar in every lane of a whole one, from `array[index]` on."""
    lanes = _lanes_among([vector]) or Lanes(array.dtype)
    assert lanes.dtype == array.dtype

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        value = _as_vector(context, builder, values[2], vector, lanes)
        builder.store(value, _address(context, builder, signature, values, lanes), align=4)

    return types.none(array, index, vector), generate


@intrinsic
def filled(_: Any, like: Any, scalar: Any) -> Any:
    """`scalar` in every lane, in the precision of the array or vector `like`."""
    lanes = _lanes_among([like]) or Lanes(like.dtype)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _as_vector(context, builder, values[1], scalar, lanes)

    return lanes(like, scalar), generate


@intrinsic
def lane_count(_: Any, array: Any) -> Any:
    """How many of the array's elements fill a vector. Unlike `itemsize`, it is a constant."""
    count = Lanes(array.dtype).count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    """One element of a vector."""
    return vector.dtype(vector, index), lambda _, builder, __, args: builder.extract_element(*args)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once if `HAS_FMA`. To do that in software would take ten times as long."""
    return _typed(_llvm("fma" if HAS_FMA else "fmuladd"), a, b, c)


@intrinsic
def root(_: Any, a: Any) -> Any:
    """The square root of each lane."""
    return _typed(_llvm("sqrt"), a)


@intrinsic
def magnitude(_: Any, a: Any) -> Any:
    """The absolute value of each lane."""
    return _typed(_llvm("fabs"), a)


def _shifter(x: Any) -> Any:
    """Adding this rounds a number below 2**22 or 2**51, and leaves its units in the lowest bit."""
    return x.type([1.5 * 2.0 ** (23 if _bits(x) == 32 else 52)] * x.type.count)


@intrinsic
def nearest_integer(_: Any, a: Any) -> Any:
    """Round numbers below 2**22 (float32) or 2**51. The oldest x86-64 has no such instruction."""
    return _typed(lambda builder, x: builder.fsub(builder.fadd(x, _shifter(x)), _shifter(x)), a)


def _where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return _where_less(builder, b, a, a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return _where_less(builder, a, b, a, b)


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b, and `otherwise` in the rest."""
    return _typed(_where_less, a, b, then, otherwise)


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    return _typed(_larger, a, b)


@intrinsic
def smaller(_: Any, a: Any, b: Any) -> Any:
    return _typed(_smaller, a, b)


@intrinsic
def any_less(_: Any, a: Any, b: Any) -> Any:
    def emit(builder: Any, x: Any, y: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered("<", x, y), ir.IntType(x.type.count))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(a, b), _lanewise(emit)


def _reduction(combine: Callable[..., Any], vector: Any) -> Any:
    """Reduce a vector to a scalar by combining halves, in the same order on every processor."""

    def emit(builder: Any, x: Any) -> Any:
        while (half := x.type.count // 2) >= 1:
            low, high = (
                builder.shuffle_vector(x, x, ir.VectorType(_INDEX, half)(list(range(i, i + half))))
                for i in (0, half)
            )
            x = combine(builder, low, high)
        return builder.extract_element(x, _INDEX(0))

    return vector.dtype(vector), _lanewise(emit)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    return _reduction(ir.IRBuilder.fadd, vector)


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    return _reduction(_larger, vector)


@intrinsic
def smallest(_: Any, vector: Any) -> Any:
    return _reduction(_smaller, vector)


@intrinsic
def negated_where_odd(_: Any, vector: Any, whole_numbers: Any) -> Any:
    """Flip the sign in the lanes where a whole number, below 2**22 or 2**51, is odd."""

    def emit(builder: Any, x: Any, whole: Any) -> Any:
        count = x.type.count
        integers = ir.VectorType(ir.IntType(_bits(x)), count)
        units = builder.bitcast(builder.fadd(whole, _shifter(x)), integers)
        signs = builder.shl(units, integers([_bits(x) - 1] * count))
        return builder.bitcast(builder.xor(builder.bitcast(x, integers), signs), x.type)

    return _typed(emit, vector, whole_numbers)


@intrinsic
def split_exponent(_: Any, vector: Any) -> Any:
    """(m, e) with m in [1, 2) and m * 2**e equal to a positive, normal `vector`."""
    result = types.UniTuple(vector, 2)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        x = values[0]
        shift, bias = (23, 127) if _bits(x) == 32 else (52, 1023)
        integers = ir.VectorType(ir.IntType(_bits(x)), vector.count)
        shifts, biases = (integers([number] * vector.count) for number in (shift, bias))
        bits = builder.bitcast(x, integers)
        exponent = builder.sub(builder.lshr(bits, shifts), biases)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shifts)), x.type)
        return context.make_tuple(builder, result, (mantissa, builder.sitofp(exponent, x.type)))

    return result(vector), generate
