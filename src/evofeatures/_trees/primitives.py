"""The one table of operators. Printing, parsing and every export read it.

An operator is defined by a Python expression in `a`, `b` and `c` that uses only + - * /, unary
minus, `x if p < q else y`, and the functions sin, cos, abs, sqrt, log, exp, tanh, asin, atan, max
and min. Exports, ranges and monotonicity translate that small language once, and so support every
row. A new operator needs its row, and a branch in `interpret.py`.
"""

import math
from typing import NamedTuple

# Every operator's result is clamped to ±LIMIT, so no tree can overflow or give NaN.
LIMIT = 1e15
# Division and the logarithm treat an argument nearer to zero than this as this; `div0` as zero.
TINY = 1e-6
# `ln` and `pow` treat a smaller argument as this.
LEAST = 1 / LIMIT
# An exponential's argument is cut to these, so its result lies within 1e-30 and LIMIT.
LOWEST_POWER, HIGHEST_POWER = -69.0, 34.5
# A law's formula is wide: each of these limits gives way to one that float64 can still square.
WIDE_LIMIT = 1e150
WIDER = {TINY: 1 / WIDE_LIMIT, LEAST: 1 / WIDE_LIMIT, LOWEST_POWER: -345.0, HIGHEST_POWER: 345.0}
WIDER[-TINY] = -WIDER[TINY]

# The kernels' opcodes. Checkpoints store them, so a new one goes at the end.
VARIABLE, CONSTANT = 0, 1
ADD, SUB, MUL, AQ, DIV, MAX, MIN, SIN, COS, ABS, NEG, SQUARE, SQRT, LOG = range(2, 16)
DIV0, IF_POSITIVE = 16, 17
GT, POW, LN, ROOT, EXP, TANH, LOGISTIC, ASIN, ATAN = range(18, 27)
PARAMETERS = "abc"


class Primitive(NamedTuple):
    code: int
    name: str
    arity: int
    display: str
    definition: str
    can_grow: bool = False  # Whether the result can pass LIMIT when the arguments do not.
    # What a mathematician would write, if not `definition`. It may also use `**`.
    unguarded: str | None = None
    domain: tuple[float, float] = (-math.inf, math.inf)  # Where `a` needs no guard.


def _exponential(power: str) -> str:
    return f"exp(min(max({power}, {LOWEST_POWER}), {HIGHEST_POWER}))"


PRIMITIVES = (
    Primitive(ADD, "add", 2, "{} + {}", "a + b", can_grow=True),
    Primitive(SUB, "sub", 2, "{} - {}", "a - b", can_grow=True),
    Primitive(MUL, "mul", 2, "{}*{}", "a * b", can_grow=True),
    Primitive(AQ, "aq", 2, "aq({}, {})", "a / sqrt(1 + b * b)"),
    Primitive(
        DIV,
        "div",
        2,
        "{}/{}",
        f"a / (min(b, -{TINY}) if b < 0 else max(b, {TINY}))",
        can_grow=True,
        unguarded="a / b",
    ),
    Primitive(MAX, "max", 2, "max({}, {})", "max(a, b)"),
    Primitive(MIN, "min", 2, "min({}, {})", "min(a, b)"),
    Primitive(SIN, "sin", 1, "sin({})", "sin(a)"),
    Primitive(COS, "cos", 1, "cos({})", "cos(a)"),
    Primitive(ABS, "abs", 1, "abs({})", "abs(a)"),
    Primitive(NEG, "neg", 1, "-{}", "-a"),
    Primitive(SQUARE, "square", 1, "{}**2", "a * a", can_grow=True),
    Primitive(SQRT, "sqrt", 1, "sqrt(abs({}))", "sqrt(abs(a))"),
    Primitive(LOG, "log", 1, "log(abs({}))", f"log(max(abs(a), {TINY}))"),
    Primitive(
        DIV0,
        "div0",
        2,
        "div0({}, {})",
        # Some exports evaluate both branches of a choice, so neither may divide by zero.
        f"(0 if abs(b) < {TINY} else a) / (1 if abs(b) < {TINY} else b)",
        can_grow=True,
    ),
    Primitive(IF_POSITIVE, "if_positive", 3, "if_positive({}, {}, {})", "b if 0 < a else c"),
    Primitive(GT, "gt", 2, "({} > {})", "1 if b < a else 0"),
    Primitive(
        POW,
        "pow",
        2,
        "{}**{}",
        _exponential(f"b * log(max(a, {LEAST}))"),
        unguarded="a ** b",
        domain=(LEAST, math.inf),
    ),
    Primitive(
        LN,
        "ln",
        1,
        "log({})",
        f"log(max(a, {LEAST}))",
        unguarded="log(a)",
        domain=(LEAST, math.inf),
    ),
    Primitive(
        ROOT, "root", 1, "sqrt({})", "sqrt(max(a, 0))", unguarded="sqrt(a)", domain=(0.0, math.inf)
    ),
    Primitive(
        EXP,
        "exp",
        1,
        "exp({})",
        _exponential("a"),
        unguarded="exp(a)",
        domain=(-math.inf, HIGHEST_POWER),
    ),
    Primitive(TANH, "tanh", 1, "tanh({})", "tanh(a)"),
    Primitive(
        LOGISTIC,
        "logistic",
        1,
        "logistic({})",
        f"1 / (1 + {_exponential('-a')})",
        unguarded="1 / (1 + exp(-a))",
    ),
    Primitive(
        ASIN,
        "asin",
        1,
        "asin({})",
        "asin(min(max(a, -1), 1))",
        unguarded="asin(a)",
        domain=(-1.0, 1.0),
    ),
    Primitive(ATAN, "atan", 1, "atan({})", "atan(a)"),
)
BY_NAME = {primitive.name: primitive for primitive in PRIMITIVES}
# `log` and `sqrt` take the absolute value first. Their twins need a positive argument.
UNPROTECTED = {"log": "ln", "sqrt": "root"}
BY_CODE = {primitive.code: primitive for primitive in PRIMITIVES}
