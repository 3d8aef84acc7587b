"""Reads a user's formula, written as `expressions_` writes them. Nothing in it is executed."""

import ast
import math
import re
from collections.abc import Mapping, Sequence

import msgspec

from evofeatures._core.settings import unknown_name
from evofeatures._model.formula import Input
from evofeatures._tables.encoding import quote_name
from evofeatures._trees.expression import Expression, Var, from_postfix, to_postfix
from evofeatures._trees.primitives import BY_NAME

MAX_LENGTH = 100_000
_NAME = r"(?:`(?:[^`]|``)*`|[^\W\d]\w*)"
_TOKEN = re.compile(
    rf"""(?P<kept> (?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)? | (?:{"|".join(BY_NAME)})(?=\s*\() )
       | \(\s* (?P<column>{_NAME}) \s*==?\s* (?P<level>'(?:[^']|'')*'|[-+.\w]+) \s*\)
       | (?:missing|days|month|weekday|hour)\({_NAME}\)
       | (?P<name>{_NAME}) (?P<call>\s*\()?""",
    re.VERBOSE,
)
_BINARY = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}


class FormulaReader:
    """Reads formulas over `labels`, in the user's units, adding the inputs they need to `inputs`.

    `inputs` starts with one for each label, whose range guards the added ones share.
    """

    def __init__(
        self, labels: Sequence[str], inputs: Sequence[Input], ignored: Mapping[str, str]
    ) -> None:
        self._ignored = {quote_name(name): reason for name, reason in ignored.items()}
        self._features = {label: index for index, label in enumerate(labels)}
        self.inputs = list(inputs)

    def read(self, text: str) -> Expression:
        try:
            if len(text) > MAX_LENGTH:
                raise ValueError(f"it is over {MAX_LENGTH:,} characters long")
            tree = ast.parse(_TOKEN.sub(self._placeholder, text).strip(), mode="eval")
            return from_postfix(to_postfix(self._convert(tree.body)))  # Checks the limits.
        except (SyntaxError, RecursionError, MemoryError):
            cause = "it is not a well-formed expression, or is nested too deeply"
        except (ValueError, OverflowError) as error:
            cause = str(error).rstrip(".")
        raise ValueError(f"Cannot read the formula {text[:80]!r}: {cause}.")

    def _placeholder(self, match: re.Match[str]) -> str:
        if match["kept"]:
            return match[0]
        if match["call"]:
            raise unknown_name("operator", match["name"], BY_NAME)
        label = match[0]
        if match["column"]:
            label = f"({_respelled(match['column'])} = {match['level']})"
        elif match["name"]:
            label = _respelled(label)
        if label in self._ignored:
            raise ValueError(f"the column {label} was left out: {self._ignored[label]}")
        if label not in self._features:
            raise unknown_name("column", label, self._features)
        return f" _{self._features[label]} "

    def _convert(self, node: ast.expr) -> Expression:
        if (number := _number(node)) is not None:
            return number
        if (source := self._scaled_column(node)) is not None:
            if source not in self.inputs:
                self.inputs.append(source)
            return Var(self.inputs.index(source))
        match node:
            case ast.UnaryOp(ast.USub(), operand):
                return ("neg", self._convert(operand))
            case ast.BinOp(left, ast.Pow(), right) if _number(right) in (0.5, 2, 3):
                base = self._convert(left)
                powers = {
                    0.5: ("sqrt", base),
                    2: ("square", base),
                    3: ("mul", base, ("square", base)),
                }
                return powers[_number(right) or 2]
            case ast.BinOp(left, operator, right) if type(operator) in _BINARY:
                return (_BINARY[type(operator)], self._convert(left), self._convert(right))
            case ast.Call(
                ast.Name("sqrt" | "log" as name), [ast.Call(ast.Name("abs"), [inner], [])], []
            ):
                return (name, self._convert(inner))
            case ast.Call(ast.Name(name), arguments, []) if name in BY_NAME:
                if len(arguments) != BY_NAME[name].arity:
                    raise ValueError(f"{name} takes {BY_NAME[name].arity} argument(s)")
                return (name, *map(self._convert, arguments))
        raise ValueError(
            f"it may use only + - * /, the powers 0.5, 2 and 3, and {', '.join(BY_NAME)}"
        )

    def _scaled_column(self, node: ast.expr) -> Input | None:
        """The input that `x`, `x - c`, `x/s` or `(x - c)/s` stands for."""
        center, scale = 0.0, 1.0
        match node:
            case ast.BinOp(left, ast.Div(), right) if (number := _number(right)) and number > 0:
                node, scale = left, number
        match node:
            case ast.BinOp(left, ast.Sub() | ast.Add() as sign, right) if number := _number(right):
                node, center = left, number if isinstance(sign, ast.Sub) else -number
        if not (isinstance(node, ast.Name) and re.fullmatch(r"_\d+", node.id)):
            return None
        return msgspec.structs.replace(self.inputs[int(node.id[1:])], center=center, scale=scale)


def _number(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(int() | float() as value) if math.isfinite(value):
            return float(value)
        case ast.UnaryOp(ast.USub(), ast.Constant() as operand) if number := _number(operand):
            return -number
    return None


def _respelled(name: str) -> str:
    """Backticks are allowed around any name, and needed only around some."""
    return quote_name(name[1:-1].replace("``", "`") if name.startswith("`") else name)
