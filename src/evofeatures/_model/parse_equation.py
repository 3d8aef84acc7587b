"""Reads a user's equation, in which a name that is no column is a constant to be fitted."""

import ast
import re
from collections.abc import Callable, Mapping

from evofeatures._core.settings import unknown_name
from evofeatures._model.law import PI
from evofeatures._model.parse import FormulaReader
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.expression import Expression, Var
from evofeatures._trees.primitives import UNPROTECTED, WIDE_LIMIT

_IN_BACKTICKS = r"`(?:[^`]|``)*`"
_LEFT_SIDE = re.compile(rf"\s*(?:{_IN_BACKTICKS}|\w+)\s*=(?!=)")
_CARET = re.compile(rf"({_IN_BACKTICKS})|\^")
_FUNCTIONS: dict[str, Callable[[Expression], Expression]] = {
    **{name: lambda a, name=name: (name, a) for name in ("exp", "ln", "sin", "cos", "tanh", "abs")},
    **{name: lambda a, name=name: (name, a) for name in ("asin", "atan", "logistic")},
    **{name: lambda a, plain=plain: (plain, a) for name, plain in UNPROTECTED.items()},
    "log10": lambda a: ("div", ("ln", a), ("ln", 10.0)),
    "log2": lambda a: ("div", ("ln", a), ("ln", 2.0)),
    "tan": lambda a: ("div", ("sin", a), ("cos", a)),
    "sinh": lambda a: ("div", ("sub", ("exp", a), ("exp", ("neg", a))), 2.0),
    "cosh": lambda a: ("div", ("add", ("exp", a), ("exp", ("neg", a))), 2.0),
}
_OF_TWO = ("max", "min")


class EquationReader(FormulaReader):
    """Parses an equation. Its variables index `names`: the columns and constants, as first met.

    `columns` gives the position of the column that each name stands for.
    """

    _limit = WIDE_LIMIT

    def __init__(self, encoding: Encoding, columns: Mapping[str, int]) -> None:
        super().__init__(encoding, ())
        self._columns = columns
        self.names: list[str] = []

    def read(self, text: str) -> Expression:
        """Parse an equation. `^` is a power, and a left side such as `y =` is dropped."""
        text = text[found.end() :] if (found := _LEFT_SIDE.match(text)) else text
        return super().read(_CARET.sub(lambda match: match[1] or "**", text))

    def _placeholder(self, match: re.Match[str], tables: object) -> str:
        if match["kept"] or (match["call"] and match["name"] in _FUNCTIONS):
            return match[0]
        if match["call"] or not (name := match["name"]):
            raise unknown_name("function", match[0].rstrip("( "), [*_FUNCTIONS, *_OF_TWO])
        if name.startswith("`"):
            name = name[1:-1].replace("``", "`")
            if name not in self._columns:
                raise unknown_name("column", name, self._encoding.names)
        is_base = re.match(r"\s*\*\*", match.string[match.end() :])
        if name not in self._columns and (name == "pi" or (name == "e" and is_base)):
            return f" {name} "
        if name not in self.names:
            self.names.append(name)
        return f" _{self.names.index(name)} "

    def _scaled_column(self, node: ast.expr) -> None:
        return None

    def _convert(self, node: ast.expr) -> Expression:
        """Translate a node of Python's syntax tree, allowing an equation's extra functions."""
        match node:
            case ast.Name(name) if name == "pi" or re.fullmatch(r"_\d+", name):
                return PI if name == "pi" else Var(int(name[1:]))
            case ast.BinOp(ast.Name("e"), ast.Pow(), power):
                return ("exp", self._convert(power))
            case ast.BinOp(left, ast.Pow(), right):
                base, exponent = self._convert(left), self._convert(right)
                return ("square", base) if exponent == 2 else ("pow", base, exponent)
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                return _FUNCTIONS[name](self._convert(argument))
            case ast.Call(ast.Name(name)) if name in _FUNCTIONS:
                raise ValueError(f"{name} takes 1 argument")
            case ast.Call(ast.Name(name)) if name not in _OF_TWO:
                raise unknown_name("function", name, [*_FUNCTIONS, *_OF_TWO])
        return super()._convert(node)
