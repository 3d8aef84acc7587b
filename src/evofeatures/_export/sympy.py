"""A formula as SymPy expressions, without its range guards."""

import builtins
import keyword
import operator
from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

import sympy
from sympy.core.parameters import distribute
from sympy.printing.str import StrPrinter

from evofeatures._model import levels
from evofeatures._model.formula import Formula, Input, Label, Output, Table, Term
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.definitions import Rules, translate
from evofeatures._trees.expression import Expression, Var, from_postfix
from evofeatures._trees.primitives import TINY

Symbolic: TypeAlias = sympy.Expr | list[sympy.Expr] | dict[Label, sympy.Expr]


def to_sympy(formula: Formula, encoding: Encoding, classes: Sequence[Label] = ()) -> Symbolic:
    """The output; with none, a list of the terms; with `classes`, each one's probability.

    A numeric column's symbol has the column's name. Any other feature's has its label, such as
    `(island = 'Dream')`.
    """
    # Multiplying out `(x - center) / scale` would lose digits on a column such as a timestamp.
    with distribute(False):
        inputs = [_input(source, encoding) for source in formula.inputs]
        # Only the published methods take the root or logarithm of what may be negative.
        guarded = not formula.is_sized_as_printed
        terms = [_term(term, inputs, encoding, guarded) for term in formula.terms]
        if not formula.outputs:
            return terms
        outputs = [_output(output, terms) for output in formula.outputs]
        if classes:
            return dict(zip(classes, _softmax(outputs), strict=True))
        result = _function(sympy.exp, outputs[0]) if formula.link == "log" else outputs[0]
        return result if formula.exposure is None else _symbol(formula.exposure, encoding) * result


def _term(term: Term, inputs: list[sympy.Expr], encoding: Encoding, guarded: bool) -> sympy.Expr:
    curve = _tree(from_postfix(term.program), inputs, guarded)
    return _table(term.table, encoding) * curve if term.table else curve


def _table(table: Table, encoding: Encoding) -> sympy.Expr:
    """An indicator is a symbol that is 1 or 0. A month, weekday or hour is compared."""
    parts = []
    for group, value in levels.groups(table):
        for feature, wanted in ((level.feature, level.value) for level in group):
            flag = _symbol(feature, encoding)
            if not (wanted == 1 and encoding.features[feature].kind in levels.INDICATORS):
                flag = sympy.Piecewise((1, sympy.Eq(flag, _number(wanted))), (0, True))
            parts.append(_number(value - table.otherwise) * flag)
    return sympy.Add(_number(table.otherwise), *parts)


def _output(output: Output, terms: list[sympy.Expr]) -> sympy.Expr:
    weighted = [_number(w) * term for w, term in zip(output.weights, terms, strict=True) if w]
    result = sympy.Add(_number(output.intercept), *weighted)
    for name, bound in output.shown_bounds:
        result = _RULES[name](result, _number(bound))
    return result


def _softmax(outputs: list[sympy.Expr]) -> list[sympy.Expr]:
    """As 1/(1 + exp(rival - own) + ...), which stays right where an exponential overflows."""
    scores = outputs if len(outputs) > 1 else [sympy.S.Zero, *outputs]
    return [
        1
        / sympy.Add(
            1, *(_function(sympy.exp, rival - own) for rival in scores[:k] + scores[k + 1 :])
        )
        for k, own in enumerate(scores)
    ]


def _input(source: Input, encoding: Encoding) -> sympy.Expr:
    return (_symbol(source.feature, encoding) - _number(source.center)) / _number(source.scale)


def _symbol(index: int, encoding: Encoding) -> sympy.Symbol:
    feature = encoding.features[index]
    is_plain = feature.kind == "value"
    return sympy.Symbol(encoding.names[feature.column] if is_plain else encoding.label(index))


def _tree(node: Expression, inputs: list[sympy.Expr], guarded: bool) -> sympy.Expr:
    if not isinstance(node, tuple):
        return inputs[node.index] if isinstance(node, Var) else _number(node)
    arguments = [_tree(child, inputs, guarded) for child in node[1:]]
    # The guard on a denominator repeats it, which doubles the printed size at each level.
    if node[0] == "div" and not arguments[1].is_number:
        return arguments[0] / arguments[1]
    if node[0] == "div0" and not arguments[1].is_number:
        return _div0(*arguments)
    is_guarded = guarded or node[0] == "div" or all(own.is_number for own in arguments)
    return translate(node[0], arguments, _RULES, guarded=is_guarded)


def _number(value: float) -> sympy.Expr:
    """The shortest decimal, held to 17 digits so that printed code gets the same float back."""
    is_small_integer = abs(value) < 1000 and value == int(value)
    return sympy.Integer(int(value)) if is_small_integer else sympy.Float(repr(float(value)), 17)


def _function(head: type, *arguments: sympy.Expr) -> sympy.Expr:
    """SymPy takes minutes to simplify nested Max and Abs, so only numbers are evaluated."""
    return head(*arguments, evaluate=all(argument.is_Number for argument in arguments))


def _if_less(p: sympy.Expr, q: sympy.Expr, then: sympy.Expr, otherwise: sympy.Expr) -> sympy.Expr:
    if p.is_number and q.is_number:
        return then if p < q else otherwise
    if not (p.has(sympy.Piecewise) or q.has(sympy.Piecewise)):
        condition = sympy.Lt(p, q, evaluate=False)
        return sympy.Piecewise((then, condition), (otherwise, True), evaluate=False)
    # SymPy would expand a Piecewise inside a condition into every combination of cases.
    is_less = _RULES["max"](_function(sympy.sign, q - p), sympy.S.Zero)
    return is_less * then + (1 - is_less) * otherwise


def _div0(a: sympy.Expr, b: sympy.Expr) -> sympy.Expr:
    size, tiny = _RULES["abs"](b), _number(TINY)
    if not b.has(sympy.Piecewise):
        return _if_less(size, tiny, sympy.S.Zero, a / b)
    # The same but for a divisor that is tiny and yet not zero.
    return a * b / _RULES["max"](_RULES["square"](b), tiny**2)


_HEADS = {
    "sin": sympy.sin,
    "cos": sympy.cos,
    "abs": sympy.Abs,
    "log": sympy.log,
    "exp": sympy.exp,
    "tanh": sympy.tanh,
    "asin": sympy.asin,
    "atan": sympy.atan,
    "**": sympy.Pow,
    "max": sympy.Max,
    "min": sympy.Min,
}
_RULES: Rules = {
    **{name: partial(_function, head) for name, head in _HEADS.items()},
    "number": _number,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "neg": operator.neg,
    "square": lambda a: _function(sympy.Pow, a, sympy.Integer(2)),
    "sqrt": lambda a: _function(sympy.Pow, a, sympy.S.Half),
    "if_less": _if_less,
}


def sympy_text(expression: Symbolic) -> str:
    """Text that `sympy.sympify` reads back, whatever the columns are named."""
    return _Printer({"order": "none", "full_prec": False}).doprint(expression)


class _Printer(StrPrinter):
    def _print_dict(self, probabilities: dict[Label, sympy.Expr]) -> str:
        items = (f"{label!r}: {self._print(value)}" for label, value in probabilities.items())
        return "{" + ",\n ".join(items) + "}"

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        name = symbol.name
        is_taken = hasattr(sympy, name) or hasattr(builtins, name) or keyword.iskeyword(name)
        is_plain = name.isascii() and name.isidentifier() and not is_taken
        return name if is_plain else f"Symbol({name!r})"
