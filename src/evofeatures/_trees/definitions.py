"""Translates an operator's definition into another language, such as SQL or interval arithmetic."""

import ast
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from evofeatures._trees.primitives import BY_NAME, PARAMETERS, WIDER

# How the target language writes each construct of a definition: "number", "+", "-", "*", "/", "**"
# (only if unguarded), "neg", "square" (x * x), "if_less" (p, q, then, otherwise), and each function
# by name.
Rules = Mapping[str, Callable[..., Any]]

_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}


def translate(
    name: str,
    arguments: Sequence[Any],
    rules: Rules,
    *,
    guarded: bool = True,
    is_wide: bool = False,
) -> Any:
    """Apply the operator `name` to arguments that are already translated.

    Unless `guarded`, the plain mathematical form is used. `is_wide` selects the limits in `WIDER`.
    """
    row = BY_NAME[name]
    text = row.definition if guarded else row.unguarded or row.definition

    def number(value: float) -> Any:
        return rules["number"](WIDER.get(value, value) if is_wide else value)

    return _visit(_parse(text), arguments, rules, number)


def _visit(
    node: ast.expr, arguments: Sequence[Any], rules: Rules, number: Callable[[float], Any]
) -> Any:
    # A closure that called itself would keep the arguments, which may be long arrays, alive.
    visit = functools.partial(_visit, arguments=arguments, rules=rules, number=number)
    match node:
        case ast.Name(parameter):
            return arguments[PARAMETERS.index(parameter)]
        case ast.Constant(int(value) | float(value)):
            return number(float(value))
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
            return number(-float(value))
        case ast.UnaryOp(ast.USub(), operand):
            return rules["neg"](visit(operand))
        case ast.BinOp(ast.Name(left) as base, ast.Mult(), ast.Name(right)) if left == right:
            return rules["square"](visit(base))
        case ast.BinOp(left, operator, right):
            return rules[_SYMBOLS[type(operator)]](visit(left), visit(right))
        case ast.IfExp(ast.Compare(left, [ast.Lt()], [right]), then, otherwise):
            return rules["if_less"](*map(visit, (left, right, then, otherwise)))
        case ast.Call(ast.Name(function), operands):
            return rules[function](*map(visit, operands))
    raise NotImplementedError(f"{ast.unparse(node)} is outside the definition language")


@functools.cache
def _parse(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body
