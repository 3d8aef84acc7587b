"""Translates the operators' definitions, so that an export supports every one that is added."""

import ast
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from evofeatures._trees.primitives import BY_NAME, PARAMETERS

# An export's way to write each construct of the definition language: "number", "+", "-", "*",
# "/", "neg", "square" (x * x), "if_less" (p, q, then, otherwise), and each function by name.
Rules = Mapping[str, Callable[..., Any]]

_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}


def translate(name: str, arguments: Sequence[Any], rules: Rules) -> Any:
    """Apply the operator `name` to arguments that are already translated."""

    def visit(node: ast.expr) -> Any:
        match node:
            case ast.Name(parameter):
                return arguments[PARAMETERS.index(parameter)]
            case ast.Constant(int(value) | float(value)):
                return rules["number"](float(value))
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
                return rules["number"](-float(value))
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

    return visit(_parse(name))


@functools.cache
def _parse(name: str) -> ast.expr:
    return ast.parse(BY_NAME[name].definition, mode="eval").body
