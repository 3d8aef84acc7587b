"""Reads a user's formula, written as `expressions_` writes them. Nothing in it is executed."""

import ast
import functools
import math
import re
from collections.abc import Sequence

import msgspec

from evofeatures._core.settings import unknown_name
from evofeatures._model import levels
from evofeatures._model.formula import Effect, Input, Level, Table
from evofeatures._tables.encoding import Encoding, quote_level, quote_name
from evofeatures._trees.expression import Expression, Var, from_postfix, to_postfix
from evofeatures._trees.primitives import BY_NAME

MAX_LENGTH = 100_000
_NAME = r"(?:`(?:[^`]|``)*`|[^\W\d]\w*)"
_QUOTED = r"'(?:[^']|'')*'"
_LEVEL = rf"(?:{_QUOTED}|[-+.\w]+)"
_PART = r"(?:missing|days|month|weekday|hour|year_sin|year_cos)"
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(
    rf"""(?P<kept> {_NUMBER} | (?:{"|".join(BY_NAME)})(?=\s*\() )
       | effect\(\s* (?P<subject>{_PART}\({_NAME}\)|{_NAME}) (?P<entries>(?:{_QUOTED}|[^'()])*) \)
       | \(\s* (?P<column>{_NAME}) \s*==?\s* (?P<level>{_LEVEL}) \s*\)
       | {_PART}\({_NAME}\)
       | (?P<comment>\#[^\n]*)
       | (?P<name>{_NAME}) (?P<call>\s*\()?""",
    re.VERBOSE,
)
_ENTRY = re.compile(rf"\s*,\s*({_LEVEL}(?:\s*\|\s*{_LEVEL})*)\s*:\s*([-+]?{_NUMBER})")
_BINARY = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "pow"}
_TABLE = "table"  # What stands for a table in the text that Python parses.


class FormulaReader:
    """Reads formulas in the user's units, adding the inputs they need to `inputs`.

    `inputs` starts with one for each encoded feature, whose range guards the added ones share.
    """

    def __init__(self, encoding: Encoding, inputs: Sequence[Input]) -> None:
        self._encoding = encoding
        self._ignored = {quote_name(name): reason for name, reason in encoding.ignored.items()}
        self._features = {label: index for index, label in enumerate(encoding.labels)}
        self.inputs = list(inputs)

    def read(self, text: str) -> Expression:
        """A formula with no table, whose `x - c` and `x/s` become inputs of their own."""
        return self._read(text, None)

    def read_term(self, text: str) -> tuple[Table | None, Expression]:
        """A table, if there is one, and the expression that it multiplies.

        `effect(cut)`, or `cut` alone, gives each level an effect of its own, all of them zero.
        """
        tables: list[Table] = []
        expression = self._read(text, tables)
        return tables[0] if tables else None, expression

    def _read(self, text: str, tables: list[Table] | None) -> Expression:
        try:
            if len(text) > MAX_LENGTH:
                raise ValueError(f"it is over {MAX_LENGTH:,} characters long")
            code = _TOKEN.sub(lambda match: self._placeholder(match, tables), text)
            tree = ast.parse(" ".join(code.split()), mode="eval").body
            expression = self._convert(_without_table(tree) if tables else tree)
            return from_postfix(to_postfix(expression))  # Checks the limits.
        except (SyntaxError, RecursionError, MemoryError):
            cause = "it is not a well-formed expression, or is nested too deeply"
        except (ValueError, OverflowError) as error:
            cause = str(error).rstrip(".")
        raise ValueError(f"Cannot read the formula {text[:80]!r}: {cause}.")

    def _placeholder(self, match: re.Match[str], tables: list[Table] | None) -> str:
        if match["kept"]:
            return match[0]
        if match["comment"]:
            return ""
        if match["call"]:
            raise unknown_name("operator", match["name"], BY_NAME)
        if match["column"]:
            return self._flag(_respelled(match["column"]), match["level"])
        label = _respelled(match["subject"] or match[0])
        if label in self._features and not match["subject"]:
            return f" _{self._features[label]} "
        feature = self._subject(label)
        if tables is None:
            example = self._encoding.label(feature)
            raise ValueError(f"this method takes no table of effects: use a flag such as {example}")
        tables.append(self._table(feature, match["entries"] or ""))
        return f" {_TABLE} "

    @functools.cached_property
    def _subjects(self) -> dict[str, int]:
        """A feature of each category, and each part of a date that has levels."""
        encoding = self._encoding
        return {
            levels.subject(index, encoding): index
            for index, feature in enumerate(encoding.features)
            if feature.kind in ("equals", "month", "weekday", "hour")
            or encoding.roles[feature.column] in ("category", "code")
        }

    def _subject(self, label: str) -> int:
        if label in self._ignored:
            raise ValueError(f"the column {label} was left out: {self._ignored[label]}")
        if label in self._subjects:
            return self._subjects[label]
        if label in self._features:
            raise ValueError(f"{label} is a number, and has no levels")
        if f"days({label})" in self._features:
            raise ValueError(f"{label} is a date: use days({label}) or effect(month({label}))")
        if label in (f"missing({quote_name(name)})" for name in self._encoding.names):
            raise ValueError(f"too few training rows have a missing cell to fit {label}")
        raise unknown_name("column", label, {**self._features, **self._subjects})

    def _levels(self, feature: int) -> dict[str, Level | None]:
        """By name. None is for a training level that has no indicator."""
        encoding = self._encoding
        named = {levels.level_text(v, encoding): v for v in levels.known_levels(feature, encoding)}
        return dict.fromkeys(map(quote_level, levels.unencoded_levels(feature, encoding))) | named

    def _flag(self, column: str, level: str) -> str:
        if (label := f"({column} = {level})") in self._features:
            return f" _{self._features[label]} "
        known = self._levels(self._subject(column))
        if level not in known:
            raise unknown_name(f"level of {column}", level, known)
        if own := known[level]:
            return f" _{own.feature} "
        if list(known.values()).count(None) > 1:
            raise ValueError(f"the level {level} of {column} is too rare to have a flag")
        return f" (1 - {' - '.join(f'_{v.feature}' for v in known.values() if v)}) "

    def _table(self, feature: int, text: str) -> Table:
        known, name = self._levels(feature), levels.subject(feature, self._encoding)
        if _ENTRY.sub("", text).strip():
            raise ValueError("a table is written as effect(column, 'a'|'b': 0.5, otherwise: 0)")
        entries = [(re.findall(_LEVEL, keys), float(value)) for keys, value in _ENTRY.findall(text)]
        entries = entries or [([key], 0.0) for key in known]
        keys = [key for own, _ in entries for key in own]
        for key in keys:
            if key not in known and key != "otherwise":
                raise unknown_name(f"level of {name}", key, known)
        if len(set(keys)) < len(keys) or not all(math.isfinite(value) for _, value in entries):
            raise ValueError(f"the table of {name} lists a level twice, or an infinite effect")
        # A level with no indicator is told from the others only by being none of them.
        rest = {value for own, value in entries if not all(map(known.get, own))} or {0.0}
        if len(rest) > 1:
            raise ValueError(f"the base and rare levels of {name} take the effect of `otherwise`")
        effects = [
            Effect(own_levels, value)
            for own, value in entries
            if (own_levels := tuple(filter(None, map(known.get, own))))
        ]
        otherwise = rest.pop()
        unlisted = tuple(level for key, level in known.items() if level and key not in keys)
        unlisted_effect = otherwise if "otherwise" in keys else 0.0
        if unlisted and (unlisted_effect != otherwise or not effects):
            effects.append(Effect(unlisted, unlisted_effect))
        return Table(tuple(effects), otherwise)

    def _convert(self, node: ast.expr) -> Expression:
        if (number := _number(node)) is not None:
            return number
        if (source := self._scaled_column(node)) is not None:
            if source not in self.inputs:
                self.inputs.append(source)
            return Var(self.inputs.index(source))
        match node:
            case ast.Name(name) if name == _TABLE:
                raise ValueError(
                    "a term has at most one table, which multiplies the rest of it. Elsewhere, "
                    "write a level of a category as (column = 'level')"
                )
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._convert(operand)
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
            case ast.Compare(left, [ast.Gt() | ast.Lt() | ast.GtE() | ast.LtE() as sign], [right]):
                a, b = self._convert(left), self._convert(right)
                step = ("gt", a, b) if isinstance(sign, ast.Gt | ast.LtE) else ("gt", b, a)
                return step if isinstance(sign, ast.Gt | ast.Lt) else ("sub", 1.0, step)
            case ast.Call(
                ast.Name("sqrt" | "log" as name), [ast.Call(ast.Name("abs"), [inner], [])], []
            ):
                return (name, self._convert(inner))
            case ast.Call(ast.Name(name), arguments, []) if name in BY_NAME:
                if len(arguments) != BY_NAME[name].arity:
                    raise ValueError(f"{name} takes {BY_NAME[name].arity} argument(s)")
                return (name, *map(self._convert, arguments))
        raise ValueError(f"it may use only + - * / ** < > and {', '.join(BY_NAME)}")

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


def _without_table(node: ast.expr) -> ast.expr:
    """A product, with the factor that is a table left out."""
    match node:
        case ast.Name(name) if name == _TABLE:
            return ast.Constant(1.0)
        case ast.UnaryOp(sign, operand):
            return ast.UnaryOp(sign, _without_table(operand))
        case ast.BinOp(left, ast.Mult() | ast.Div() as operator, right):
            is_left = any(getattr(part, "id", "") == _TABLE for part in ast.walk(left))
            if is_left:
                left = _without_table(left)
            elif isinstance(operator, ast.Mult):
                right = _without_table(right)
            if isinstance(operator, ast.Mult) and 1 in (_number(left), _number(right)):
                return right if _number(left) == 1 else left
            return ast.BinOp(left, operator, right)
    return node


def _number(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(int() | float() as value) if math.isfinite(value):
            return float(value)
        case ast.UnaryOp(ast.USub(), ast.Constant() as operand) if number := _number(operand):
            return -number
        case ast.UnaryOp(ast.UAdd(), ast.Constant() as operand):
            return _number(operand)
    return None


def _respelled(name: str) -> str:
    """Backticks are allowed around any name, and needed only around some."""
    if part := re.fullmatch(rf"({_PART})\((.*)\)", name, re.DOTALL):
        return f"{part[1]}({_respelled(part[2])})"
    return quote_name(name[1:-1].replace("``", "`") if name.startswith("`") else name)
