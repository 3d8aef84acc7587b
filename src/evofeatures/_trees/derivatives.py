"""Reverse-mode differentiation of a weighted sum of trees, on one block of rows.

The trees lie end to end in one array of nodes, so a node's index names its row of `values` (its
output) and of `adjoints` (the derivative of the sum with respect to that output).
"""

import numpy as np

from evofeatures._core.jit import kernel, shared_kernel
from evofeatures._core.lanes import (
    fma,
    lane_count,
    larger,
    load,
    magnitude,
    root,
    smaller,
    store,
    where_less,
)
from evofeatures._trees.elementary import logarithm, sine
from evofeatures._trees.interpret import apply_binary, apply_if, apply_unary
from evofeatures._trees.nodes import argument_at, arity
from evofeatures._trees.primitives import (
    ABS,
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
    LEAST,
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
    TANH,
    TINY,
    VARIABLE,
)


@shared_kernel
def forward(
    nodes: np.ndarray, columns: np.ndarray, start: int, count: int, values: np.ndarray
) -> None:
    """Write every node's output on `count` rows from `start`, in float32 or float64."""
    vectors = range(0, count, lane_count(values))
    for j in range(len(nodes) - 1, -1, -1):
        code = nodes[j].code
        if code == VARIABLE:
            for i in vectors:
                store(values, (j, i), load(columns, (nodes[j].variable, start + i)))
        elif code == CONSTANT:
            for i in vectors:
                store(values, (j, i), nodes[j].value)
        elif arity(code) == 1:
            apply_unary(code, values[j + 1], values[j], count)
        elif arity(code) == 2:
            apply_binary(code, values[j + 1], values[argument_at(nodes, j, 1)], values[j], count)
        else:
            second, third = argument_at(nodes, j, 1), argument_at(nodes, j, 2)
            apply_if(values[j + 1], values[second], values[third], values[j], count)


@kernel
def backward(nodes: np.ndarray, count: int, values: np.ndarray, adjoints: np.ndarray) -> None:
    """Pass the roots' adjoints, which the caller has set, down to every node."""
    for j in range(len(nodes)):
        code = nodes[j].code
        if arity(code) == 0:
            continue
        first, second = j + 1, j + 1 + nodes[j + 1].size
        if SIN <= code <= COS:
            sine(values[first], adjoints[first], count, code == SIN)
        elif code == POW:
            logarithm(values[first], adjoints[second], count, False)
        for i in range(0, count, lane_count(values)):
            a, result = load(values, (first, i)), load(values, (j, i))
            above = smaller(larger(load(adjoints, (j, i)), -LIMIT), LIMIT)
            to_a = above
            if arity(code) == 2:
                b, to_b = load(values, (second, i)), above
                if code == SUB:
                    to_b = 0.0 - above
                elif code == MUL:
                    to_a, to_b = above * b, above * a
                elif code == AQ:
                    shrink = 1.0 / root(fma(b, b, 1.0))
                    to_a, to_b = above * shrink, above * (0.0 - result) * (b * shrink * shrink)
                elif code == DIV:
                    to_a = above / where_less(b, 0.0, smaller(b, -TINY), larger(b, TINY))
                    to_b = where_less(magnitude(b), TINY, 0.0, (0.0 - to_a) * result)
                elif code == DIV0:
                    to_a = where_less(magnitude(b), TINY, 0.0, above / b)
                    to_b = (0.0 - to_a) * result
                elif code == MAX:
                    to_a, to_b = where_less(b, a, above, 0.0), where_less(b, a, 0.0, above)
                elif code == MIN:
                    to_a, to_b = where_less(a, b, above, 0.0), where_less(a, b, 0.0, above)
                elif code == GT:
                    to_a = to_b = above * 0.0
                elif code == POW:
                    slope = smaller(larger(b * result / a, -LIMIT), LIMIT)
                    to_a = where_less(a, LEAST, 0.0, above * slope)
                    to_b = above * result * load(adjoints, (second, i))
                store(adjoints, (second, i), to_b)
            elif code == IF_POSITIVE:
                to_a = above * 0.0
                store(adjoints, (second, i), where_less(0.0, a, above, 0.0))
                store(adjoints, (second + nodes[second].size, i), where_less(0.0, a, 0.0, above))
            elif code == SIN:
                to_a = above * load(adjoints, (first, i))
            elif code == COS:
                to_a = (0.0 - above) * load(adjoints, (first, i))
            elif code == ABS:
                to_a = where_less(a, 0.0, 0.0 - above, above)
            elif code == NEG:
                to_a = 0.0 - above
            elif code == SQUARE:
                to_a = above * (a + a)
            elif code == SQRT:
                to_a = where_less(magnitude(a), TINY, 0.0, above * result / (a + a))
            elif code == LOG:
                to_a = where_less(magnitude(a), TINY, 0.0, above / a)
            elif code == LN:
                to_a = where_less(a, LEAST, 0.0, above / a)
            elif code == ROOT:
                to_a = where_less(a, LEAST, 0.0, above / (result + result))
            elif code == EXP:
                to_a = above * result
            elif code == TANH:
                to_a = above * (1.0 - result * result)
            elif code == LOGISTIC:
                to_a = above * (result - result * result)
            elif code == ASIN:
                to_a = where_less(magnitude(a), 1.0, above / root((1.0 - a) * (1.0 + a)), 0.0)
            elif code == ATAN:
                to_a = above / fma(a, a, 1.0)
            store(adjoints, (first, i), to_a)
