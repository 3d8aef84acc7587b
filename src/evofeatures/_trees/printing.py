"""Expressions as infix text, with no more brackets than their structure needs."""

from collections.abc import Callable

from evofeatures._trees.expression import Expression, Var
from evofeatures._trees.numbers import format_number
from evofeatures._trees.primitives import BY_NAME

_SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(5)
# How tightly an operator binds, then how tightly each of its arguments must.
_BINDING = {
    "add": (_SUM, _SUM, _PRODUCT),
    "sub": (_SUM, _SUM, _PRODUCT),
    "mul": (_PRODUCT, _PRODUCT, _POWER),
    "div": (_PRODUCT, _PRODUCT, _POWER),
    "neg": (_SIGN, _POWER),
    "square": (_POWER, _ATOM),
}
_CALL = (_ATOM, _SUM, _SUM, _SUM)
_OPPOSITE = {"add": "sub", "sub": "add"}


def to_text(expression: Expression, label: Callable[[int], str], digits: int | None = None) -> str:
    def show(node: Expression, at_least: int) -> str:
        if isinstance(node, Var):
            return label(node.index)
        if not isinstance(node, tuple):
            text, binding = format_number(node, digits), _SIGN if node < 0 else _ATOM
        else:
            name, *arguments = node
            if name in _OPPOSITE and (flipped := without_minus(arguments[1])) is not None:
                name, arguments[1] = _OPPOSITE[name], flipped
            binding, *needs = _BINDING.get(name, _CALL)
            text = BY_NAME[name].display.format(*map(show, arguments, needs))
        return text if binding >= at_least else f"({text})"

    return show(expression, _SUM)


def without_minus(node: Expression) -> Expression | None:
    """The negation of a term that would be printed with a leading minus sign."""
    if isinstance(node, tuple) and node[0] in ("mul", "div"):
        first = without_minus(node[1])
        return None if first is None else (node[0], first, node[2])
    return -node if isinstance(node, float) and node < 0 else None
