"""A formula as LaTeX for reading: rounded constants, and no range guards."""

import re
from collections.abc import Sequence
from typing import Any

from evofeatures._model import levels
from evofeatures._model.describe import output_markup, printed_terms
from evofeatures._model.formula import Formula, Label, Level, Table, scored_classes
from evofeatures._tables.encoding import Encoding, quote_level
from evofeatures._trees.expression import Var
from evofeatures._trees.printing import (
    ATOM,
    PRODUCT,
    SIGN,
    TYPESET_BINDINGS,
    Printed,
    Style,
    render,
)

_DIGITS = 4
_MOST_TERMS_ON_A_LINE = 5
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
_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "$%_{} "},
        **{"\\": r"\backslash{}", "^": r"\wedge{}", "~": r"\sim{}", "-": "{-}"},
        **dict.fromkeys(map(chr, range(32)), r"\ "),
    }
)


def to_latex(formula: Formula, encoding: Encoding, classes: Sequence[Label] = ()) -> str:
    """Math without delimiters: the output, or aligned equations for the terms or class scores.

    A long sum has a term to a line.
    """

    def leaf(node: Var | Table) -> str:
        return _table(node, encoding) if isinstance(node, Table) else _feature(node.index, encoding)

    if not formula.outputs:
        terms = [render(term, _STYLE, leaf, _DIGITS) for term in printed_terms(formula, _DIGITS)]
        return _aligned([f"f_{{{index}}} &= {term}" for index, term in enumerate(terms)])
    is_long = formula.is_sized_as_printed and len(formula.terms) > _MOST_TERMS_ON_A_LINE
    style, gap = (_BROKEN_STYLE, " \\\\\n&\\quad ") if is_long else (_STYLE, " ")
    outputs = [output_markup(formula, own, style, leaf, _DIGITS, gap) for own in formula.outputs]
    if not classes:
        return _aligned([f"&{outputs[0]}"]) if is_long else outputs[0]
    names = [_upright(str(label)) for label in scored_classes(classes)]
    lines = [f"s_{{{name}}} &= {text}" for name, text in zip(names, outputs, strict=True)]
    if len(classes) == 2:
        return _aligned([*lines, rf"P({names[0]}) &= \frac{{1}}{{1 + e^{{-s_{{{names[0]}}}}}}}"])
    return _aligned([*lines, r"P(c) &= \frac{e^{s_{c}}}{\sum_{k} e^{s_{k}}}"])


def equation_latex(expression: Any, names: Sequence[str], constants: Sequence[str]) -> str:
    """`names[0] = expression`, whose variables are the other names and then the constants."""
    target, *symbols = map(_column, names)
    symbols += [r"\pi" if name == "pi" else f"c_{{{name[1:]}}}" for name in constants]
    return f"{target} = {render(expression, _STYLE, lambda var: symbols[var.index])}"


def _aligned(lines: list[str]) -> str:
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _table(table: Table, encoding: Encoding) -> str:
    feature = levels.table_feature(table)
    own = encoding.features[feature]
    is_category = own.kind in ("equals", "missing")
    subject = _column(encoding.names[own.column]) if is_category else _feature(feature, encoding)
    cases = [
        (
            group.value,
            rf"{subject} \in \{{{', '.join(_level(v, encoding) for v in group.levels)}\}}",
        )
        for group in levels.groups(table)
    ]
    cases.append((table.otherwise, r"\text{otherwise}"))
    rows = (f"{render(value, _STYLE, str, _DIGITS)} & {when}" for value, when in cases)
    # Closed by a brace, so that a factor after it does not seem to be part of a case.
    return r"\left.\begin{cases} " + r" \\ ".join(rows) + r" \end{cases}\right\}"


def _level(level: Level, encoding: Encoding) -> str:
    value = encoding.features[level.feature].value
    return _upright(value if isinstance(value, str) else levels.level_text(level, encoding))


def _column(name: str) -> str:
    return f"x_{{{name[1:]}}}" if re.fullmatch(r"x[0-9]+", name) else _upright(name)


def _feature(index: int, encoding: Encoding) -> str:
    feature = encoding.features[index]
    symbol = _column(encoding.names[feature.column])
    if feature.kind == "equals":
        level = feature.value if isinstance(feature.value, str) else quote_level(feature.value)
        return rf"\left[{symbol} = {_upright(level)}\right]"
    part = feature.kind.replace("_", r"\_")
    return symbol if feature.kind == "value" else rf"\operatorname{{{part}}}({symbol})"


def _upright(text: str) -> str:
    def as_text(run: re.Match[str]) -> str:
        return r"\text{" + run[0].replace("#", r"\#").replace("&", r"\&") + "}"

    escaped = re.sub(r"""(?:[^\x00-\x7f]|['"`#&])+""", as_text, text.translate(_ESCAPES))
    return rf"\mathrm{{{escaped}}}"


def _call(name: str, arguments: list[str], left: str = r"\left", right: str = r"\right") -> str:
    return rf"\operatorname{{{name.translate(_ESCAPES)}}}{left}({', '.join(arguments)}{right})"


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
