"""The one printer: expressions in infix form, with no more brackets than their structure needs.

A `Style` says how text, LaTeX or MathML spells each part.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from evofeatures._trees.expression import Expression
from evofeatures._trees.numbers import format_number
from evofeatures._trees.primitives import BY_NAME

SUM, PRODUCT, SIGN, POWER, ATOM = range(5)
# An operator's precedence, then the least that each argument needs to go without brackets.
_BINDING = {
    "add": (SUM, SUM, PRODUCT),
    "sub": (SUM, SUM, PRODUCT),
    "mul": (PRODUCT, PRODUCT, POWER),
    "div": (PRODUCT, PRODUCT, POWER),
    "neg": (SIGN, POWER),
    "square": (POWER, ATOM),
    "pow": (POWER, ATOM, ATOM),
}
_CALL = (ATOM, SUM, SUM, SUM)
_OPPOSITE = {"add": "sub", "sub": "add"}


@dataclass(frozen=True)
class Printed:
    """Finished markup. It can stand as a leaf of another expression."""

    markup: str
    binding: int = ATOM


class Style(NamedTuple):
    """How one output format writes operators, calls, numbers and brackets."""

    layouts: Mapping[str, str]  # For each operator that is not set as a call.
    bindings: Mapping[str, tuple[int, ...]]  # Where a layout binds otherwise than in text.
    call: Callable[[str, list[str]], str]
    number: Callable[[str], Printed]  # From a number's text.
    brackets: str
    signs: tuple[str, str] = ("+ ", "- ")  # Before each addend of a long sum.
    group: str = "{}"


TEXT = Style(
    layouts={name: primitive.display for name, primitive in BY_NAME.items()} | {"lt": "({} < {})"},
    bindings={},
    call=lambda name, arguments: f"{name}({', '.join(arguments)})",
    number=lambda text: Printed(text, SIGN if text.startswith("-") else ATOM),
    brackets="({})",
)
# Set as mathematics, a fraction, a root or an exponent needs no brackets within.
TYPESET_BINDINGS = {
    "div": (POWER, SUM, SUM),
    "aq": (POWER, SUM, ATOM),
    "pow": (POWER, ATOM, SUM),
    **dict.fromkeys(("sqrt", "root", "log"), (POWER, SUM)),
}


def render(
    expression: Any,
    style: Style,
    leaf: Callable[[Any], str],
    digits: int | None = None,
    binding: int = SUM,
) -> str:
    """Print an expression, in brackets if its precedence is below `binding`.

    `leaf` prints the nodes that are neither operators nor numbers.
    """

    def show(node: Any, at_least: int) -> str:
        if isinstance(node, tuple):
            printed = operator(*node)
        elif isinstance(node, int | float):
            printed = style.number(format_number(node, digits))
        else:
            printed = node if isinstance(node, Printed) else Printed(leaf(node))
        around = style.group if printed.binding >= at_least else style.brackets
        return around.format(printed.markup)

    def operator(name: str, *arguments: Any) -> Printed:
        if name in _OPPOSITE and (flipped := without_minus(arguments[1])) is not None:
            name, arguments = _OPPOSITE[name], (arguments[0], flipped)
        if name == "gt" and isinstance(arguments[0], float) and not isinstance(arguments[1], float):
            name, arguments = "lt", arguments[::-1]
        binding, *needs = style.bindings.get(name) or _BINDING.get(name, _CALL)
        parts = list(map(show, arguments, needs))
        if name in style.layouts:
            return Printed(style.layouts[name].format(*parts), binding)
        return Printed(style.call(TEXT.layouts.get(name, name).partition("(")[0], parts), binding)

    return show(expression, binding)


def to_text(expression: Expression, label: Callable[[int], str], digits: int | None = None) -> str:
    return render(expression, TEXT, lambda variable: label(variable.index), digits)


def without_minus(node: Expression) -> Expression | None:
    """The negation of a term that would be printed with a leading minus sign; otherwise None."""
    if isinstance(node, tuple) and node[0] in ("mul", "div"):
        first = without_minus(node[1])
        return None if first is None else (node[0], first, node[2])
    return -node if isinstance(node, float) and node < 0 else None
