"""Translates loops over a range and array subscripts, most of any kernel, to few instructions.

Numba spends 90 on a loop and 30 to 70 on a subscript, which LLVM must then read and remove. The
meaning is the same, and all else is left to Numba.
"""

import functools
import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, lowering, types
from numba.np.arrayobj import load_item, store_item

from evofeatures._core.pointers import (
    DATA,
    SHAPE,
    SIZE,
    STRIDES,
    element_pointer,
    index_types,
    index_values,
)

_NO_OVERFLOW = ["nsw"]


def _is_integer_subscript(array: Any, index: Any) -> bool:
    whole = [isinstance(part, types.Integer) for part in index_types(index)]
    return isinstance(array, types.Array) and bool(whole) and all(whole)


@functools.cache
def _operator(typing_context: Any, op: Any, operands: tuple[Any, ...]) -> tuple[Any, Any]:
    function = typing_context.resolve_value_type(op)
    return function, function.get_call_type(typing_context, operands, {})


class LeanLower(lowering.Lower):
    """Numba's translation to LLVM, with shorter code for `range` loops and integer subscripts."""

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        builder = self.builder
        if expr.op in ("pair_first", "pair_second"):
            pair = self.loadvar(expr.value.name)
            return builder.extract_value(pair, int(expr.op == "pair_second"))
        if expr.op in ("getiter", "iternext"):
            kind = self.typeof(expr.value.name)
            if isinstance(kind, types.RangeType) and kind.dtype.signed:
                return self._start_loop(resty, self.loadvar(expr.value.name))
            if isinstance(kind, types.RangeIteratorType) and kind.yield_type.signed:
                return self._next_iteration(resty, self.loadvar(expr.value.name))
        if expr.op == "static_getitem" and expr.index_var is not None:
            kinds = self.typeof(expr.value.name), self.typeof(expr.index_var.name)
            if _is_integer_subscript(*kinds):
                return self._item(resty, expr.value, expr.index_var)
        return super().lower_expr(resty, expr)

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        if op in (operator.pow, operator.ipow):  # Numba multiplies out a constant power.
            return super().lower_binop(resty, expr, op)
        signature = self.fndesc.calltypes[expr]
        function, exact = _operator(self.context.typing_context, op, signature.args)
        operands = tuple(map(self._cast_var, (expr.lhs, expr.rhs), signature.args))
        result = self.context.get_function(function, exact)(self.builder, operands)
        return self.context.cast(self.builder, result, signature.return_type, resty)

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        if _is_integer_subscript(self.typeof(value.name), self.typeof(index.name)):
            return self._item(resty, value, index)
        return super().lower_getitem(resty, expr, value, index, signature)

    def lower_setitem(self, target: Any, index: Any, value: Any, signature: Any) -> Any:
        kind, index_kind = self.typeof(target.name), self.typeof(index.name)
        if not _is_integer_subscript(kind, index_kind) or len(index_types(index_kind)) < kind.ndim:
            return super().lower_setitem(target, index, value, signature)
        item = self._cast_var(value, kind.dtype)
        return store_item(self.context, self.builder, kind, item, self._pointer(target, index))

    def delvar(self, name: str) -> None:
        """Kernels count no references, so there is nothing to release."""

    def _start_loop(self, resty: Any, bounds: Any) -> Any:
        start, stop, step = cgutils.unpack_tuple(self.builder, bounds, 3)
        return self._pack(resty, [cgutils.alloca_once_value(self.builder, start), stop, step])

    def _next_iteration(self, resty: Any, loop: Any) -> Any:
        builder = self.builder
        counter, stop, step = cgutils.unpack_tuple(builder, loop, 3)
        now = builder.load(counter)
        builder.store(builder.add(now, step, flags=_NO_OVERFLOW), counter)
        rises = builder.icmp_signed(">", step, step.type(0))
        before, after = (builder.icmp_signed(sign, now, stop) for sign in "<>")
        return self._pack(resty, [now, builder.select(rises, before, after)])

    def _pointer(self, array: Any, index: Any) -> Any:
        builder, value, kind = self.builder, self.loadvar(array.name), self.typeof(index.name)
        indices = index_values(self.context, builder, kind, self.loadvar(index.name))
        for axis, (i, part) in enumerate(zip(indices, index_types(kind), strict=True)):
            if part.signed and getattr(part, "literal_value", -1) < 0:
                from_end = builder.add(i, builder.extract_value(value, [SHAPE, axis]))
                indices[axis] = builder.select(builder.icmp_signed("<", i, i.type(0)), from_end, i)
        return element_pointer(builder, self.typeof(array.name), value, indices)

    def _item(self, resty: Any, array: Any, index: Any) -> Any:
        builder, kind, pointer = self.builder, self.typeof(array.name), self._pointer(array, index)
        used = len(index_types(self.typeof(index.name)))
        if used == kind.ndim:
            item = load_item(self.context, builder, kind, pointer)
            return self.context.cast(builder, item, kind.dtype, resty)
        fields = cgutils.unpack_tuple(builder, self.loadvar(array.name), STRIDES + 1)
        shape, strides = (
            cgutils.unpack_tuple(builder, fields[field])[used:] for field in (SHAPE, STRIDES)
        )
        fields[SIZE], fields[DATA] = functools.reduce(builder.mul, shape), pointer
        fields[SHAPE:] = (cgutils.pack_array(builder, part) for part in (shape, strides))
        return self._pack(resty, fields)

    def _pack(self, kind: Any, fields: list[Any]) -> Any:
        packed = ir.Constant(self.context.get_value_type(kind), ir.Undefined)
        for position, field in enumerate(fields):
            packed = self.builder.insert_value(packed, field, position)
        return packed
