"""Evaluates trees on columns of float32 or float64, dispatching once per node and block of rows."""

from typing import Any, NamedTuple

import numpy as np

from evofeatures._core.jit import inlined, kernel, shared_kernel
from evofeatures._core.lanes import (
    fma,
    lane_count,
    larger,
    load,
    magnitude,
    padded_rows,
    root,
    smaller,
    store,
    where_less,
)
from evofeatures._trees.elementary import arc, exponential, logarithm, sine
from evofeatures._trees.nodes import MAX_HEIGHT, arity
from evofeatures._trees.primitives import (
    ABS,
    ADD,
    AQ,
    ASIN,
    ATAN,
    CONSTANT,
    COS,
    DIV,
    DIV0,
    EXP,
    GT,
    IF_POSITIVE,
    LIMIT,
    LN,
    LOG,
    LOGISTIC,
    MAX,
    MIN,
    MUL,
    NEG,
    POW,
    ROOT,
    SIN,
    SQRT,
    SQUARE,
    SUB,
    TINY,
    VARIABLE,
)

BLOCK = 1024  # Rows at a time: a few stack levels of this length stay in the first-level cache.
_COMPUTED = -1
_LEVELS = 2 * MAX_HEIGHT + 2  # At each depth, two arguments may be waiting for a third.


class Stack(NamedTuple):
    """One thread's evaluation stack. A variable is read in place, never copied to `values`."""

    values: np.ndarray
    variables: np.ndarray


def new_stack(dtype: Any) -> Stack:
    return Stack(padded_rows(_LEVELS, BLOCK, dtype), np.zeros(_LEVELS, np.int64))


@inlined
def _clamped(x: Any) -> Any:
    return smaller(larger(x, -LIMIT), LIMIT)


@inlined
def apply_binary(code: int, a: np.ndarray, b: np.ndarray, out: np.ndarray, count: int) -> None:
    vectors = range(0, count, lane_count(out))
    if code == ADD:
        for i in vectors:
            store(out, i, _clamped(load(a, i) + load(b, i)))
    elif code == SUB:
        for i in vectors:
            store(out, i, _clamped(load(a, i) - load(b, i)))
    elif code == MUL:
        for i in vectors:
            store(out, i, _clamped(load(a, i) * load(b, i)))
    elif code == AQ:
        for i in vectors:
            store(out, i, load(a, i) / root(fma(load(b, i), load(b, i), 1.0)))
    elif code == DIV:
        for i in vectors:
            y = load(b, i)
            divisor = where_less(y, 0.0, smaller(y, -TINY), larger(y, TINY))
            store(out, i, _clamped(load(a, i) / divisor))
    elif code == MAX:
        for i in vectors:
            store(out, i, larger(load(a, i), load(b, i)))
    elif code == MIN:
        for i in vectors:
            store(out, i, smaller(load(a, i), load(b, i)))
    elif code == DIV0:
        for i in vectors:
            y = load(b, i)
            store(out, i, where_less(magnitude(y), TINY, 0.0, _clamped(load(a, i) / y)))
    elif code == GT:
        for i in vectors:
            store(out, i, where_less(load(b, i), load(a, i), 1.0, 0.0))
    elif code == POW:
        exponential(a, b, out, count, code)


@inlined
def apply_if(a: np.ndarray, b: np.ndarray, c: np.ndarray, out: np.ndarray, count: int) -> None:
    for i in range(0, count, lane_count(out)):
        store(out, i, where_less(0.0, load(a, i), load(b, i), load(c, i)))


@inlined
def apply_unary(code: int, a: np.ndarray, out: np.ndarray, count: int) -> None:
    vectors = range(0, count, lane_count(out))
    if SIN <= code <= COS:
        sine(a, out, count, code == COS)
    elif code == ABS:
        for i in vectors:
            store(out, i, magnitude(load(a, i)))
    elif code == NEG:
        for i in vectors:
            store(out, i, 0.0 - load(a, i))
    elif code == SQUARE:
        for i in vectors:
            store(out, i, smaller(load(a, i) * load(a, i), LIMIT))
    elif code == SQRT:
        for i in vectors:
            store(out, i, root(magnitude(load(a, i))))
    elif code == ROOT:
        for i in vectors:
            store(out, i, root(larger(load(a, i), 0.0)))
    elif (code == LOG) | (code == LN):
        logarithm(a, out, count, code == LOG)
    elif EXP <= code <= LOGISTIC:
        exponential(a, a, out, count, code)
    elif ASIN <= code <= ATAN:
        arc(a, out, count, code == ASIN)


@kernel
def run_tree(
    tree: np.ndarray, columns: np.ndarray, width: int, stack: Stack, out: np.ndarray
) -> None:
    """Evaluate the tree on the first `width` rows of `columns`. `width` must be `padded`."""
    for start in range(0, width, BLOCK):
        count = min(BLOCK, width - start)
        vectors = range(0, count, lane_count(out))
        top = -1
        for position in range(tree[0].size - 1, -1, -1):
            node = tree[position]
            level = top + 1 - arity(node.code)
            result = out[start:] if position == 0 else stack.values[level]
            if node.code == CONSTANT:
                value = node.value
                for i in vectors:
                    store(result, i, value)
            elif node.code != VARIABLE:
                a, b = stack.variables[top], stack.variables[level]
                first = stack.values[top] if a == _COMPUTED else columns[a][start:]
                last = stack.values[level] if b == _COMPUTED else columns[b][start:]
                if level == top:
                    apply_unary(node.code, first, result, count)
                elif node.code == IF_POSITIVE:
                    c = stack.variables[top - 1]
                    middle = stack.values[top - 1] if c == _COMPUTED else columns[c][start:]
                    apply_if(first, middle, last, result, count)
                else:
                    apply_binary(node.code, first, last, result, count)
            elif position == 0:
                for i in vectors:
                    store(result, i, load(columns, (node.variable, start + i)))
            stack.variables[level] = node.variable if node.code == VARIABLE else _COMPUTED
            top = level


@shared_kernel
def run_trees(
    trees: np.ndarray, columns: np.ndarray, width: int, stack: Stack, out: np.ndarray
) -> None:
    for index in range(len(trees)):
        run_tree(trees[index], columns, width, stack, out[index])
