"""The one table of operators. Printing, parsing and every export read it.

An operator is defined by a Python expression in `a`, `b` and `c` that uses only + - * /, unary
minus, `x if p < q else y`, and the functions sin, cos, abs, sqrt, log, max and min. An export
translates that small language once, and so supports every row.
"""

from typing import NamedTuple

# Every operator's result is clamped to ±LIMIT, so no tree can overflow or give NaN.
LIMIT = 1e15
# Division and the logarithm treat an argument nearer to zero than this as this; `div0` as zero.
TINY = 1e-6

# The kernels' opcodes. Checkpoints store them, so a new one goes at the end.
VARIABLE, CONSTANT = 0, 1
ADD, SUB, MUL, AQ, DIV, MAX, MIN, SIN, COS, ABS, NEG, SQUARE, SQRT, LOG = range(2, 16)
DIV0, IF_POSITIVE = 16, 17
FIRST_UNARY, LAST_UNARY = SIN, LOG
PARAMETERS = "abc"


class Primitive(NamedTuple):
    code: int
    name: str
    arity: int
    display: str
    definition: str
    can_grow: bool = False  # Whether the result can pass LIMIT when the arguments do not.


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
)
BY_NAME = {primitive.name: primitive for primitive in PRIMITIVES}
BY_CODE = {primitive.code: primitive for primitive in PRIMITIVES}
