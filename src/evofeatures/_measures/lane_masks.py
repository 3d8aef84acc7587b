"""Vector operations for keeping nearest neighbours: comparison bits and sorted insertion."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

KEYS = 8
"""The int64 keys in one vector."""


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

    Returns the largest of them all, which no longer fits.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def smaller(a: Any, b: Any) -> Any:
            return builder.select(builder.icmp_signed("<", a, b), a, b)

        def larger(a: Any, b: Any) -> Any:
            return builder.select(builder.icmp_signed("<", a, b), b, a)

        vector, index = ir.VectorType(ir.IntType(64), KEYS), ir.IntType(32)
        order = ir.VectorType(index, KEYS)
        array = context.make_array(keys)(context, builder, values[0])
        first = cgutils.get_item_pointer(context, builder, keys, array, values[1:3])
        address = builder.bitcast(first, vector.as_pointer())
        held = builder.load(address, align=8)
        new = builder.insert_element(vector(None), values[3], index(0))
        new = builder.shuffle_vector(new, new, order(None))
        shifted = builder.shuffle_vector(held, new, order([KEYS, *range(KEYS - 1)]))
        builder.store(smaller(held, larger(shifted, new)), address, align=8)
        return larger(builder.extract_element(held, index(KEYS - 1)), values[3])

    return types.int64(keys, types.intp, types.intp, types.int64), generate
