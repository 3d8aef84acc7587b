"""Reads a user's formula, written as `expressions_` writes them. Nothing in it is executed."""

import ast
import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from evofeatures._core.settings import unknown_name
from evofeatures._model import levels
from evofeatures._model.check import check_term
from evofeatures._model.describe import OTHERWISE
from evofeatures._model.formula import UNIT, Axis, Effect, Input, Level, Lookup, Table, Term
from evofeatures._model.parse_levels import (
    LEVEL,
    NAME,
    NUMBER,
    PART,
    QUOTED,
    SUBJECT,
    Entry,
    LevelReader,
    is_number,
    read_entries,
    read_value,
    split,
)
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.expression import (
    Expression,
    Var,
    check_constants,
    from_postfix,
    to_postfix,
    variables,
)
from evofeatures._trees.primitives import BY_NAME, LIMIT, UNPROTECTED

MAX_LENGTH = 100_000  # Of the arithmetic in a formula, apart from its tables.
_TOKEN = re.compile(
    rf"""(?P<kept> {NUMBER} | (?:{"|".join(BY_NAME)})(?=\s*\() )
       | (?P<kind>effect|count|mean)\(\s* (?:by\s*=\s*)? (?P<subject>{SUBJECT})
         (?P<entries>(?:{QUOTED}|[^'()]|\({NAME}\))*+) \)
       | \(\s* (?P<column>{SUBJECT}) \s*==?\s* (?P<level>{LEVEL}) \s*\)
       | {PART}\({NAME}\)
       | (?P<name>{NAME}) (?P<call>\s*\()?""",
    re.VERBOSE,
)
_QUOTED_OR_COMMENT = re.compile(rf"({QUOTED}|`[^`]*`)|#[^\n]*")
# A printed line that is a lookup, or a term with exceptions, after any sign and weight.
_LINE = re.compile(
    rf"(?P<sign>[-+]?)\s*(?:(?P<weight>{NUMBER})\s*\*\s*)?"
    r"(?P<head>curve|bands|effect|)\((?P<arguments>.*)\)",
    re.DOTALL,
)
_SHAPED = re.compile(r"(curve|bands|effect)\((.*)\)", re.DOTALL)
_BINARY = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "pow"}
_TABLE = "table"  # What stands for a table in the text that Python parses.


class Request(NamedTuple):
    """A line that a user wrote. The term's programs index the reader's `inputs`.

    Without values, the fit is to find them. A lookup then has none, its numbers have no knots,
    and each level of a category is a group. A table gives each level an effect of zero.
    """

    term: Term
    has_values: bool = True
    weight: float = 1.0  # What was written before a lookup or a term with exceptions.


class FormulaReader:
    """Reads formulas in the user's units, adding the inputs they need to `inputs`.

    `inputs` starts with one for each encoded feature, whose range guards the added ones share.
    With `takes_offsets`, a term may end by adding tables, as a constructed feature can.
    """

    _limit = LIMIT  # Of a number.

    def __init__(
        self, encoding: Encoding, inputs: Sequence[Input], takes_offsets: bool = False
    ) -> None:
        self._takes_offsets = takes_offsets
        self._encoding, self._levels = encoding, LevelReader(encoding)
        self._is_protected = True  # Whether log(x) and sqrt(x) take the absolute value of x.
        self.inputs = list(inputs)

    def read(self, text: str) -> Expression:
        """Parse a formula that has no table. Each `x - c` and `x/s` becomes an input of its own."""
        with self._reading(text, is_protected=True) as line:
            return self._expression(line, None)

    def read_term(self, text: str) -> tuple[Table | None, Expression]:
        """A table, if there is one, and the expression that it multiplies.

        `effect(cut)`, or `cut` alone, gives each level an effect of its own, all of them zero.
        """
        tables: list[Table] = []
        with self._reading(text, is_protected=True) as line:
            expression = self._expression(line, tables)
        return tables[0] if tables else None, expression

    def read_request(self, text: str) -> Request:
        """Parse a line of `expressions_` or of the printed formula, with or without values."""
        with self._reading(text, is_protected=False) as line:
            match = _LINE.fullmatch(line)
            first, *rest = split(match["arguments"], ",") if match else [line]
            by = re.fullmatch(r"by\s*=(.*)", rest[0], re.DOTALL) if rest else None
            if match and (by or match["head"] in ("curve", "bands")):
                subjects = [(match["head"], first), *([("", by[1].strip())] if by else [])]
                lookup = self._lookup(subjects, read_entries(rest[bool(by) :]))
                request = Request(Term(UNIT, 1.0, 1.0, 0.0, lookup=lookup), bool(lookup.values))
            elif match and rest and not match["head"]:
                request = self._with_exceptions(self._product(first), read_entries(rest))
            else:
                return self._product(line)
            if request.has_values:
                check_term(request.term, len(self.inputs), len(self._encoding.features))
            return request._replace(weight=read_value(match["sign"] + (match["weight"] or "1")))

    @contextlib.contextmanager
    def _reading(self, text: str, is_protected: bool) -> Iterator[str]:
        """Yield the text without comments, and turn any error into one that quotes it."""
        self._is_protected = is_protected
        try:
            yield _QUOTED_OR_COMMENT.sub(lambda match: match[1] or "", text).strip()
            return
        except (SyntaxError, RecursionError, MemoryError):
            cause = "it is not a well-formed expression, or is nested too deeply"
        except (ValueError, OverflowError) as error:
            cause = str(error).rstrip(".")
        raise ValueError(f"Cannot read the formula {text[:80]!r}: {cause}.") from None

    def _product(self, text: str) -> Request:
        tables: list[Table] = []
        tree = self._syntax_tree(text, tables)
        tree, offsets = _without_offsets(tree, tables) if self._takes_offsets else (tree, ())
        program = to_postfix(self._table_multiplier(tree, tables))
        term = Term(program, -LIMIT, LIMIT, 0.0, tables[0] if tables else None, offsets=offsets)
        return Request(term, not tables or len(re.sub(rf"{QUOTED}|`[^`]*`|[^:]", "", text)) > 0)

    def _with_exceptions(self, usual: Request, entries: list[Entry]) -> Request:
        beside = [self.inputs[index].feature for index in usual.term.inputs]
        exceptions = (Effect(self._levels.group(k, beside), read_value(v)) for k, v in entries)
        return usual._replace(term=msgspec.structs.replace(usual.term, exceptions=(*exceptions,)))

    def _lookup(self, subjects: list[tuple[str, str]], entries: list[Entry]) -> Lookup:
        """`subjects` has each axis' shape, if one was named, and what it looks up."""
        if len(subjects) == 2 and (shaped := _SHAPED.fullmatch(subjects[1][1])):
            subjects = [subjects[0], (shaped[1], shaped[2].strip())]
        if not entries:
            is_stepped = subjects[0][0] == "bands"
            return Lookup(tuple(self._open_axis(*own, is_stepped) for own in subjects), ())
        last, texts = self._axis(*subjects[-1], entries)
        if len(subjects) == 1:
            return Lookup((last,), tuple(map(read_value, texts)))
        if not all(text.startswith("(") and text.endswith(")") for text in texts):
            raise ValueError("a pair is written as curve(age, by=sex, 'F': (18: 1, 60: 0), ...)")
        rows = [self._axis(*subjects[0], read_entries(split(text[1:-1], ","))) for text in texts]
        if len({axis for axis, _ in rows}) > 1:
            raise ValueError("the brackets of a pair must all list the same entries")
        columns = zip(*(values for _, values in rows), strict=True)
        return Lookup((rows[0][0], last), tuple(read_value(x) for own in columns for x in own))

    def _open_axis(self, shape: str, subject: str, is_stepped: bool) -> Axis:
        """An axis whose knots, or groups of levels, are left to the fit."""
        if shape == "effect" or (not shape and self._levels.category(subject) is not None):
            known = levels.known_levels(self._levels.subject(subject), self._encoding)
            return Axis(groups=tuple((level,) for level in known))
        program = to_postfix(self._expression(subject, None))
        return Axis(program, is_stepped=shape == "bands" if shape else is_stepped)

    def _axis(self, shape: str, subject: str, entries: list[Entry]) -> tuple[Axis, list[str]]:
        """The axis that the entries' keys describe, and their values in its order."""
        others = [value for keys, value in entries if keys == [OTHERWISE]]
        is_label = any(keys[0].startswith("'") for keys, _ in entries)
        if shape == "effect" or (not shape and (others or is_label)):
            if len(others) != 1:
                raise ValueError(f"the levels of {subject} need one entry for `otherwise`")
            beside = [self._levels.subject(subject, takes_numbers=True)]
            named = [entry for entry in entries if entry[0] != [OTHERWISE]]
            groups = tuple(self._levels.group(keys, beside) for keys, _ in named)
            return Axis(groups=groups), [*others, *(value for _, value in named)]
        number = self._expression(subject, None)
        beside = [self.inputs[index].feature for index in variables(number)]
        placed = [e for e in entries if len(e[0]) == 1 and is_number(e[0][0].lstrip("<=> "))]
        named = [entry for entry in entries if entry not in placed]
        signs = [re.sub(r"[^<=>]", "", keys[0]) for keys, _ in placed]
        knots = [float(keys[0].lstrip("<=> ")) for keys, _ in placed]
        is_stepped = shape == "bands" if shape else any(signs)
        if is_stepped:
            if signs != ["<="] * (len(signs) - 1) + [">"] or [knots.pop()] != knots[-1:]:
                raise ValueError("bands are written as bands(age, <=25: 0.5, <=60: 0.1, >60: 0)")
        elif any(signs):
            raise ValueError("a curve is written as curve(age, 18: 0.5, 60: 0, missing: 0.2)")
        groups = tuple(self._levels.group(keys, beside) for keys, _ in named)
        axis = Axis(to_postfix(number), tuple(knots), is_stepped, groups)
        return axis, [value for _, value in placed + named]

    def _expression(self, text: str, tables: list[Table] | None) -> Expression:
        return self._table_multiplier(self._syntax_tree(text, tables), tables)

    def _syntax_tree(self, text: str, tables: list[Table] | None) -> ast.expr:
        code = _TOKEN.sub(lambda match: self._placeholder(match, tables), text)
        if len(code) > MAX_LENGTH:
            raise ValueError(f"it is over {MAX_LENGTH:,} characters long")
        return ast.parse(" ".join(code.split()), mode="eval").body

    def _table_multiplier(self, tree: ast.expr, tables: list[Table] | None) -> Expression:
        """The expression that multiplies the table, or the whole expression if there is none."""
        expression = self._convert(_without_table(tree) if tables else tree)
        check_constants(to_postfix(expression), self._limit)
        return from_postfix(to_postfix(expression))  # Checks the depth and the length.

    def _placeholder(self, match: re.Match[str], tables: list[Table] | None) -> str:
        """Rewrite a token so that Python can parse it: a column or a flag becomes `_<input>`."""
        if match["kept"]:
            return match[0]
        if match["call"] and match["name"] in ("curve", "bands"):
            raise ValueError(f"{match['name']}() is a whole term of the method 'auto'")
        if match["call"]:
            raise unknown_name("operator", match["name"], BY_NAME)
        if match["column"]:
            return self._flag(match["column"], match["level"])
        label = self._levels.label(match["subject"] or match[0])
        if label in self._levels.amounts and not match["subject"]:
            return f" _{self._levels.amounts[label]} "
        if label.startswith("missing(") and self._levels.category(label[8:-1]) is not None:
            return self._flag(label[8:-1], levels.MISSING)
        before, *entries = split(match["entries"] or "", ",")
        feature = self._levels.subject(label, takes_numbers=bool(entries))
        if tables is None:
            first = levels.known_levels(feature, self._encoding) or [Level(feature)]
            example = levels.flag_text(first[0], self._encoding)
            raise ValueError(
                f"a table of effects cannot stand here: use a flag such as ({example})"
            )
        table = self._levels.table(feature, read_entries([before] * bool(before) + entries))
        if match["kind"] in ("count", "mean") and not entries:
            raise ValueError(f"{match['kind']}() needs its values, as `expressions_` lists them")
        tables.append(msgspec.structs.replace(table, kind=match["kind"] or "effect"))
        return f" {_TABLE} "

    def _flag(self, column: str, key: str) -> str:
        if (label := f"({self._levels.label(column)} = {key})") in self._levels.amounts:
            return f" _{self._levels.amounts[label]} "
        feature = self._levels.subject(column, takes_numbers=is_number(key))
        if level := self._levels.level(key, [feature]):
            return f" _{self._flag_input(level)} "
        others = (f"_{self._flag_input(level)}" for level in self._levels.others_of(feature))
        return f" (1 - {' - '.join(others)}) "

    def _flag_input(self, level: Level) -> int:
        if self._encoding.features[level.feature].kind in levels.INDICATORS:
            return level.feature
        return self._index_of(Input(level.feature, 0.0, 1.0, 0.0, 1.0, level.value))

    def _index_of(self, source: Input) -> int:
        if source not in self.inputs:
            self.inputs.append(source)
        return self.inputs.index(source)

    def _convert(self, node: ast.expr) -> Expression:
        """Translate a node of Python's syntax tree into an expression."""
        if (number := _number(node)) is not None:
            return number
        if (source := self._scaled_column(node)) is not None:
            return Var(self._index_of(source))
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
                    0.5: (self._operator("sqrt"), base),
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
                return (self._operator(name), *map(self._convert, arguments))
        raise ValueError(f"it may use only + - * / ** < > and {', '.join(BY_NAME)}")

    def _operator(self, name: str) -> str:
        return name if self._is_protected else UNPROTECTED.get(name, name)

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


def _without_offsets(node: ast.expr, tables: list[Table]) -> tuple[ast.expr, tuple[Table, ...]]:
    """A sum without the tables of values that end it, and those. They are taken out of `tables`."""
    offsets: list[Table] = []
    while isinstance(node, ast.BinOp) and getattr(node.right, "id", "") == _TABLE:
        last = tables[-1]
        has_values = last.otherwise or any(effect.value for effect in last.effects)
        if not has_values or _BINARY.get(type(node.op)) != last.operator:
            break
        offsets.insert(0, tables.pop())
        node = node.left
    return node, tuple(offsets)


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
