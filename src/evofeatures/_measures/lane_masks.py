"""Vector operations for keeping nearest neighbours: minima, comparison bits, sorted insertion."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

KEYS = 8
"""The int64 keys in one vector."""


def _extreme(builder: Any, which: str, a: Any, b: Any) -> Any:
    """The "min" or "max" of two vectors that hold no NaN.

    LLVM turns a comparison that is stored over its own operand into a masked store, which takes
    dozens of cycles on AMD's AVX2. It leaves this form alone.
    """
    bits = 64 if isinstance(a.type.element, ir.DoubleType) else 32
    name, signature = (
        f"llvm.{which}num.v{a.type.count}f{bits}",
        ir.FunctionType(a.type, [a.type] * 2),
    )
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, [a, b], fastmath=("nnan", "nsz"))


@intrinsic
def lower(_: Any, a: Any, b: Any) -> Any:
    return a(a, b), lambda _, builder, __, vectors: _extreme(builder, "min", *vectors)


@intrinsic
def higher(_: Any, a: Any, b: Any) -> Any:
    return a(a, b), lambda _, builder, __, vectors: _extreme(builder, "max", *vectors)


@intrinsic
def bits_where_less(_: Any, a: Any, b: Any) -> Any:
    """An integer with bit i set where lane i of `a` is less than lane i of `b`."""

    def generate(context: Any, builder: Any, signature: Any, vectors: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *vectors), ir.IntType(a.count))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, b), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit of a non-zero integer."""
    return bits(bits), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(1))


@intrinsic
def insert_sorted(_: Any, keys: Any, row: Any, start: Any, key: Any) -> Any:
    """Put `key` in its place among the ascending `keys[row, start:start + KEYS]`, with no branch.

    Returns the largest of them all, which no longer fits. Keys are compared as float64, for which
    AVX2 has a minimum and a maximum, so their bits must be those of finite, positive numbers.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, index = ir.VectorType(ir.DoubleType(), KEYS), ir.IntType(32)
        order = ir.VectorType(index, KEYS)
        array = context.make_array(keys)(context, builder, values[0])
        first = cgutils.get_item_pointer(context, builder, keys, array, values[1:3])
        address = builder.bitcast(first, vector.as_pointer())
        held = builder.load(address, align=8)
        key = builder.bitcast(values[3], vector.element)
        new = builder.insert_element(vector(None), key, index(0))
        new = builder.shuffle_vector(new, new, order(None))
        shifted = builder.shuffle_vector(held, new, order([KEYS, *range(KEYS - 1)]))
        moved = _extreme(builder, "max", shifted, new)
        builder.store(_extreme(builder, "min", held, moved), address, align=8)
        largest = builder.extract_element(_extreme(builder, "max", held, new), index(KEYS - 1))
        return builder.bitcast(largest, ir.IntType(64))

    return types.int64(keys, types.intp, types.intp, types.int64), generate
