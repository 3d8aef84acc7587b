"""Expressions as MathML, which browsers and notebooks typeset with no script or network."""

from collections.abc import Callable
from html import escape

from evofeatures._trees.expression import Expression, Var
from evofeatures._trees.numbers import format_number
from evofeatures._trees.printing import without_minus

_DIGITS = 4
_MINUS = "<mo>&minus;</mo>"
_SIGN = '<mo form="prefix">&minus;</mo>'
_SUM, _PRODUCT, _FRACTION, _ATOM = range(4)
_BARS = "<mrow><mo>|</mo>{}<mo>|</mo></mrow>"
# How tightly an operator binds, how tightly each argument must, and its layout. Any operator that
# is not listed is set as a function call.
_LAYOUTS = {
    "add": (_SUM, (_SUM, _PRODUCT), "{}<mo>+</mo>{}"),
    "sub": (_SUM, (_SUM, _PRODUCT), "{}" + _MINUS + "{}"),
    "neg": (_SUM, (_PRODUCT,), _SIGN + "{}"),
    "mul": (_PRODUCT, (_PRODUCT, _PRODUCT), "{}<mo>&middot;</mo>{}"),
    "div": (_FRACTION, (_SUM, _SUM), "<mfrac>{}{}</mfrac>"),
    "aq": (
        _FRACTION,
        (_SUM, _ATOM),
        "<mfrac>{}<msqrt><mn>1</mn><mo>+</mo><msup>{}<mn>2</mn></msup></msqrt></mfrac>",
    ),
    "square": (_FRACTION, (_ATOM,), "<msup>{}<mn>2</mn></msup>"),
    "abs": (_ATOM, (_SUM,), _BARS),
    "sqrt": (_FRACTION, (_SUM,), f"<msqrt>{_BARS}</msqrt>"),
    "log": (_FRACTION, (_SUM,), "<mi>log</mi>" + _BARS),
}
_OPPOSITE = {"add": "sub", "sub": "add"}


def to_mathml(expression: Expression, label: Callable[[int], str]) -> str:
    """One `<math>` element, with constants rounded for reading."""

    def show(node: Expression, at_least: int) -> str:
        if isinstance(node, Var):
            return f"<mtext>{escape(label(node.index))}</mtext>"
        if not isinstance(node, tuple):
            binding, markup = _number(node)
        else:
            name, *arguments = node
            if (positive := without_minus(node)) is not None:
                name, arguments = "neg", [positive]
            elif name in _OPPOSITE and (positive := without_minus(arguments[1])) is not None:
                name, arguments[1] = _OPPOSITE[name], positive
            binding, needs, layout = _LAYOUTS.get(name) or _call(name, len(arguments))
            markup = layout.format(*map(show, arguments, needs))
        return f"<mrow>{markup}</mrow>" if binding >= at_least else _bracketed(markup)

    return f'<math displaystyle="true">{show(expression, _SUM)}</math>'


def _call(name: str, arity: int) -> tuple[int, tuple[int, ...], str]:
    arguments = _bracketed("<mo>,</mo>".join(["{}"] * arity))
    return _FRACTION, (_SUM,) * arity, f"<mi>{name}</mi>{arguments}"


def _number(value: float) -> tuple[int, str]:
    digits, _, exponent = format_number(abs(value), _DIGITS).partition("e")
    binding, markup = _ATOM, f"<mn>{digits}</mn>"
    if exponent:
        power = f"<msup><mn>10</mn><mn>{int(exponent)}</mn></msup>"
        binding, markup = _PRODUCT, f"{markup}<mo>&times;</mo>{power}"
    return (_SUM, _SIGN + markup) if value < 0 else (binding, markup)


def _bracketed(markup: str) -> str:
    return f"<mrow><mo>(</mo>{markup}<mo>)</mo></mrow>"
