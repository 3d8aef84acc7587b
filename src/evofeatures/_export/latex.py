"""A formula as LaTeX for reading: rounded constants, and no range guards."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from evofeatures._model.formula import Formula, Input, Label, Output, scored_classes
from evofeatures._tables.encoding import Encoding, quote_level
from evofeatures._trees.expression import Expression, Var, from_postfix
from evofeatures._trees.numbers import format_number, shorten

_DIGITS = 4
# How tightly an expression binds. A part that binds less than its place needs gets brackets.
_SUM, _PRODUCT, _FRACTION, _ATOM = range(4)
# For each operator: its template, how the result binds, and what each argument's place needs.
_FORMS = {
    "add": ("{} + {}", _SUM, (_SUM, _SUM)),
    "sub": ("{} - {}", _SUM, (_SUM, _PRODUCT)),
    "mul": (r"{} \cdot {}", _PRODUCT, (_PRODUCT, _PRODUCT)),
    "div": (r"\frac{{{}}}{{{}}}", _FRACTION, (_SUM, _SUM)),
    "aq": (r"\frac{{{}}}{{\sqrt{{1 + {{{}}}^{{2}}}}}}", _FRACTION, (_SUM, _ATOM)),
    "abs": (r"\left|{}\right|", _ATOM, (_SUM,)),
    "neg": ("-{}", _SUM, (_PRODUCT,)),
    "square": ("{{{}}}^{{2}}", _FRACTION, (_ATOM,)),
    "sqrt": (r"\sqrt{{\left|{}\right|}}", _FRACTION, (_SUM,)),
    "log": (r"\log\left|{}\right|", _FRACTION, (_SUM,)),
}
_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "$%_{} "},
        **{"\\": r"\backslash{}", "^": r"\wedge{}", "~": r"\sim{}", "-": "{-}"},
        **dict.fromkeys(map(chr, range(32)), r"\ "),
    }
)


class _Math(NamedTuple):
    text: str
    binding: int

    def within(self, needed: int) -> str:
        return self.text if self.binding >= needed else rf"\left({self.text}\right)"


def to_latex(formula: Formula, encoding: Encoding, classes: Sequence[Label] = ()) -> str:
    """Math without delimiters: the output, or aligned equations for the terms or class scores."""
    inputs = [_input(source, encoding) for source in formula.inputs]
    terms = [_tree(from_postfix(term.program), inputs) for term in formula.terms]
    if not formula.outputs:
        return _aligned([f"f_{{{index}}} &= {term.text}" for index, term in enumerate(terms)])
    outputs = [_output(output, terms) for output in formula.outputs]
    if not classes:
        return outputs[0]
    names = [_upright(str(label)) for label in scored_classes(classes)]
    lines = [f"s_{{{name}}} &= {text}" for name, text in zip(names, outputs, strict=True)]
    if len(classes) == 2:
        return _aligned([*lines, rf"P({names[0]}) &= \frac{{1}}{{1 + e^{{-s_{{{names[0]}}}}}}}"])
    return _aligned([*lines, r"P(c) &= \frac{e^{s_{c}}}{\sum_{k} e^{s_{k}}}"])


def _aligned(lines: list[str]) -> str:
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _output(output: Output, terms: list[_Math]) -> str:
    parts = [_number(output.intercept).text]
    for weight, term in zip(output.weights, terms, strict=True):
        if weight:
            sign = "-" if weight < 0 else "+"
            parts.append(f"{sign} {_apply('mul', [_number(abs(weight)), term]).text}")
    result = _Math(" ".join(parts), _SUM)
    for name, bound in output.shown_bounds:
        result = _apply(name, [result, _number(bound)])
    return result.text


def _tree(node: Expression, inputs: list[_Math]) -> _Math:
    if isinstance(node, tuple):
        return _apply(node[0], [_tree(child, inputs) for child in node[1:]])
    return inputs[node.index] if isinstance(node, Var) else _number(node)


def _apply(name: str, arguments: list[_Math]) -> _Math:
    if name not in _FORMS:
        listed = ", ".join(argument.text for argument in arguments)
        return _Math(rf"\operatorname{{{name.translate(_ESCAPES)}}}\left({listed}\right)", _ATOM)
    template, binding, places = _FORMS[name]
    text = template.format(*map(_Math.within, arguments, places))
    return _Math(text.replace(" + -", " - "), binding)


def _input(source: Input, encoding: Encoding) -> _Math:
    value = _Math(_feature(source.feature, encoding), _ATOM)
    if source.center:
        center = _number(shorten(abs(source.center), _DIGITS, source.scale))
        value = _apply("sub" if source.center > 0 else "add", [value, center])
    return value if source.scale == 1 else _apply("div", [value, _number(source.scale)])


def _feature(index: int, encoding: Encoding) -> str:
    feature = encoding.features[index]
    name = encoding.names[feature.column]
    symbol = f"x_{{{name[1:]}}}" if re.fullmatch(r"x[0-9]+", name) else _upright(name)
    if feature.kind == "equals":
        level = feature.value if isinstance(feature.value, str) else quote_level(feature.value)
        return rf"\left[{symbol} = {_upright(level)}\right]"
    return symbol if feature.kind == "value" else rf"\operatorname{{{feature.kind}}}({symbol})"


def _upright(text: str) -> str:
    def as_text(run: re.Match[str]) -> str:
        return r"\text{" + run[0].replace("#", r"\#").replace("&", r"\&") + "}"

    escaped = re.sub(r"""(?:[^\x00-\x7f]|['"`#&])+""", as_text, text.translate(_ESCAPES))
    return rf"\mathrm{{{escaped}}}"


def _number(value: float) -> _Math:
    mantissa, _, exponent = format_number(value, _DIGITS).partition("e")
    text = rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa
    return _Math(text, _SUM if value < 0 else _PRODUCT if exponent else _ATOM)
