"""A formula as LaTeX for reading: rounded constants, and no range guards."""

import re
from collections.abc import Sequence
from typing import Any

from evofeatures._export.latex_text import upright
from evofeatures._model import describe, levels
from evofeatures._model.describe import PrintedLookup, WithExceptions
from evofeatures._model.formula import Formula, Label, Level, Output, Table, scored_classes
from evofeatures._model.reading import DIGITS, rounded
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.numbers import format_number
from evofeatures._trees.printing import (
    ATOM,
    PRODUCT,
    SIGN,
    SUM,
    TYPESET_BINDINGS,
    Printed,
    Style,
    render,
)

# In widths of a digit. The text of an article is 69 wide.
_LINE_WIDTH, _TERM_WIDTH = 62, 48
_PAGE_LINES = 28
_TOO_TALL = "% To break across pages, set these lines in align*, under \\allowdisplaybreaks.\n"
_TOKEN = re.compile(r"\\[a-zA-Z]+|\\?.", re.DOTALL)
_WIDTHS = {
    **dict.fromkeys(["{", "}", " ", "^", "_", r"\mathrm", r"\operatorname", r"\text"], 0.0),
    **dict.fromkeys([r"\left", r"\right", r"\frac", "&"], 0.2),
    **dict.fromkeys(["+", "-", "=", "<", ">", r"\times", r"\mapsto", r"\leq", r"\sqrt"], 2.7),
    **dict.fromkeys([*"ABCDEFGHKLMNOPQRSTUVWXYZmw", r"\cdot"], 1.6),
    **dict.fromkeys(".,ijlt", 0.7),
}
_LAYOUTS = {
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": r"{} \cdot {}",
    "div": r"\frac{{{}}}{{{}}}",
    "aq": r"\frac{{{}}}{{\sqrt{{1 + {{{}}}^{{2}}}}}}",
    "abs": r"\left|{}\right|",
    "neg": "-{}",
    "square": "{{{}}}^{{2}}",
    "pow": "{{{}}}^{{{}}}",
    "sqrt": r"\sqrt{{\left|{}\right|}}",
    "root": r"\sqrt{{{}}}",
    "log": r"\log\left|{}\right|",
    "gt": r"\left[{} > {}\right]",
    "lt": r"\left[{} < {}\right]",
}


def to_latex(formula: Formula, encoding: Encoding, classes: Sequence[Label] = ()) -> str:
    """Math without delimiters: the output, or aligned equations for the terms or class scores.

    To fit a page, a long sum has a term to a line, and the values of tables and the parts of a
    long term follow below.
    """
    formula, writer = rounded(formula, DIGITS), _Writer(encoding)
    terms = describe.printed_terms(formula)
    if not formula.outputs:
        lines = [f"f_{{{index}}} &= {writer.term(term)}" for index, term in enumerate(terms)]
    elif not classes:
        lines = [f"&{line}" for line in writer.output(formula, formula.outputs[0], terms)]
        if len(lines) == 1 and not writer.below:
            return lines[0][1:]
    else:
        lines, names = [], [upright(str(label)) for label in scored_classes(classes)]
        for name, output in zip(names, formula.outputs, strict=True):
            first, *rest = writer.output(formula, output, terms, f"s_{{{name}}} = ")
            lines += [f"&{line}" for line in (first, *rest)]
        if len(classes) == 2:
            lines.append(rf"&P({names[0]}) = \frac{{1}}{{1 + e^{{-s_{{{names[0]}}}}}}}")
        else:
            lines.append(r"&P(c) = \frac{e^{s_{c}}}{\sum_{k} e^{s_{k}}}")
    lines += [f"&{line}" for line in writer.below]
    advice = _TOO_TALL * (sum(map(_height, lines)) > _PAGE_LINES)
    return advice + "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def equation_latex(expression: Any, names: Sequence[str], constants: Sequence[str]) -> str:
    """`names[0] = expression`, whose variables are the other names and then the constants."""
    target, *symbols = map(_column, names)
    symbols += map(_constant, constants)
    return f"{target} = {render(expression, _STYLE, lambda var: symbols[var.index])}"


class _Writer:
    """Writes expressions, and collects the lines that define what they refer to."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self._names: dict[Any, str] = {}
        self._n_parts = 0
        self.below: list[str] = []

    def output(
        self, formula: Formula, output: Output, terms: list[Any], start: str = ""
    ) -> list[str]:
        """The lines of one output, the first of which begins with `start`."""
        parts = [
            _STYLE.signs[addend.is_subtracted] + self.term(addend.expression, PRODUCT)
            for addend in describe.addends(output, terms)
        ]

        def joined(gap: str, style: Style) -> str:
            total = Printed(gap.join(parts).removeprefix(style.signs[0]), SUM)
            linked = describe.through_link(formula, output, total)
            return start + render(linked, style, self._leaf, DIGITS)

        if _width(whole := joined(" ", _STYLE)) <= _LINE_WIDTH:
            return [whole]
        return joined("\n\\quad ", _BROKEN_STYLE).split("\n")

    def term(self, node: Any, binding: int = SUM) -> str:
        return render(self._fitted_to_line(node), _STYLE, self._leaf, DIGITS, binding)

    def _fitted_to_line(self, node: Any) -> Any:
        """Replace the widest subexpressions by names, defined below, until the node fits a line."""
        if not isinstance(node, tuple):
            return node

        def width(part: Any) -> float:
            return _width(render(part, _STYLE, self._leaf, DIGITS))

        name, *parts = node[0], *map(self._fitted_to_line, node[1:])
        for at in sorted(range(len(parts)), key=lambda at: -width(parts[at])):
            if width((name, *parts)) > _TERM_WIDTH and isinstance(parts[at], tuple):
                parts[at] = Printed(self._part(render(parts[at], _STYLE, self._leaf, DIGITS)))
        return (name, *parts)

    def _part(self, markup: str) -> str:
        self._n_parts += 1
        self.below.append(f"u_{{{self._n_parts}}} = {markup}")
        return f"u_{{{self._n_parts}}}"

    def _leaf(self, node: Any) -> str:
        if isinstance(node, Table | PrintedLookup | WithExceptions):
            if node not in self._names:
                self._names[node] = self._define(node)
            return self._names[node]
        if isinstance(node, Level):
            return self._flag(node)
        feature = self._encoding.features[node.index]
        is_indicator = feature.kind == "equals"
        return self._flag(Level(node.index)) if is_indicator else self._feature(node.index)

    def _define(self, node: Table | PrintedLookup | WithExceptions) -> str:
        """List a table's or lookup's values below, and return its name in the formula."""
        encoding = self._encoding
        if isinstance(node, Table):
            name = self._function(node.kind, [self._subject(levels.table_feature(node, encoding))])
            named = levels.names_by_effect(node, encoding).items()
            self._list(f"{name}:", [x for value, own in named for x in _entry(own, value)])
            return name
        if isinstance(node, WithExceptions):
            name = self._part(self.term(node.expression))
            pairs = zip(describe.exception_names(node, encoding), node.exceptions, strict=True)
            self._list(r"\quad\text{except}", [x for own, e in pairs for x in _entry(own, e.value)])
            return name
        subjects, keys = [], []
        for axis, number in zip(node.lookup.axes, node.numbers, strict=True):
            knots = describe.knot_names(axis, lambda knot: format_number(knot, DIGITS))
            own = [[knot] for knot in knots] if axis.program else [[levels.ANY_OTHER]]
            keys.append(own + describe.group_names(axis, number, encoding))
            if number is None:
                subjects.append(self._subject(levels.subject_feature(axis.groups, encoding)))
            else:
                subjects.append(self.term(number))
        name = self._function(node.name, subjects)
        rows = [
            [x for own, value in zip(keys[0], row, strict=True) for x in _entry(own, value)]
            for row in node.rows()
        ]
        self._list(f"{name}:", rows[0] if len(keys) == 1 else [])
        for names, row in zip(keys[1], rows, strict=True) if len(keys) == 2 else ():
            *first, last = _keys(names)
            self._list(r"\quad\text{for}", [*first, f"{last}:", *row])
        return name

    def _function(self, name: str, subjects: list[str]) -> str:
        """A table's name and arguments, numbered if another class has a table of the same name."""
        most = (_TERM_WIDTH - 8) / len(subjects)
        subjects = [self._part(x) if _width(x) > most else x for x in subjects]
        head, tail = rf"\operatorname{{{name}}}", f"({', '.join(subjects)})"
        count = sum(x.startswith(head) and x.endswith(tail) for x in self._names.values())
        return head + f"_{{{count + 1}}}" * bool(count) + tail

    def _list(self, title: str, pieces: list[str]) -> None:
        self.below.append(title)
        for piece in pieces:
            if _width(rf"{self.below[-1]}\ {piece}") > _LINE_WIDTH:
                self.below.append(r"\quad")
            self.below[-1] += rf"\ {piece}"
        self.below[-1] = self.below[-1].removesuffix(";")

    def _subject(self, feature: int) -> str:
        own = self._encoding.features[feature]
        is_indicator = own.kind in levels.INDICATORS
        return _column(self._encoding.names[own.column]) if is_indicator else self._feature(feature)

    def _feature(self, index: int) -> str:
        feature = self._encoding.features[index]
        symbol, part = _column(self._encoding.names[feature.column]), feature.kind
        if part in ("value", "level"):
            return symbol
        return r"\operatorname{" + part.replace("_", r"\_") + f"}}({symbol})"

    def _flag(self, level: Level) -> str:
        (key,) = _keys([levels.level_text(level, self._encoding)])
        return rf"\left[{self._subject(level.feature)} = {key}\right]"


def _entry(names: list[str], value: float) -> list[str]:
    """`a, b -> 0.5;` in pieces, between which a line may break."""
    *first, last = _keys(names)
    return [*first, rf"{last} \mapsto {_number(format_number(value, DIGITS)).markup};"]


def _keys(names: list[str]) -> list[str]:
    """Levels or knots, as the page names them, with a comma after all but the last."""
    keys = []
    for name in levels.abbreviated(names):
        if knot := re.fullmatch(r"(<=|>|)(-?\d[\d.]*(?:e[-+]\d+)?)", name):
            sign = {"<=": r"{\leq}", ">": "{>}", "": ""}[knot[1]]
            keys.append(f"{sign}{{{_number(knot[2]).markup}}}")
        else:
            keys.append(upright(name[1:-1].replace("''", "'") if name[0] == "'" else name))
    return [*(f"{key}," for key in keys[:-1]), keys[-1]]


def _width(markup: str) -> float:
    """An upper estimate of the typeset width: a fraction's two parts count side by side."""
    return sum(_WIDTHS.get(token, 1.0) for token in _TOKEN.findall(markup))


def _height(markup: str) -> float:
    """An estimate of the typeset height, in lines."""
    return 1 + 0.7 * markup.count(r"\frac") + 0.3 * markup.count(r"\sqrt")


def _constant(name: str) -> str:
    """`c_{1}` for c1."""
    if numbered := re.fullmatch(r"([a-zA-Z])(\d*)", name):
        return numbered[1] + f"_{{{numbered[2]}}}" * bool(numbered[2])
    return r"\pi" if name == "pi" else _column(name)


def _column(name: str) -> str:
    return f"x_{{{name[1:]}}}" if re.fullmatch(r"x[0-9]+", name) else upright(name)


def _call(name: str, arguments: list[str], left: str = r"\left", right: str = r"\right") -> str:
    escaped = name.replace("_", r"\_")
    return rf"\operatorname{{{escaped}}}{left}({', '.join(arguments)}{right})"


def _number(text: str) -> Printed:
    mantissa, _, exponent = text.partition("e")
    if exponent:
        return Printed(rf"{mantissa} \times 10^{{{int(exponent)}}}", PRODUCT)
    return Printed(text, SIGN if text.startswith("-") else ATOM)


_STYLE = Style(_LAYOUTS, TYPESET_BINDINGS, _call, _number, r"\left({}\right)")
# \left and \right cannot reach across lines.
_BROKEN_STYLE = _STYLE._replace(
    call=lambda name, arguments: _call(name, arguments, r"\bigl", r"\bigr"),
    brackets=r"\bigl({}\bigr)",
)
