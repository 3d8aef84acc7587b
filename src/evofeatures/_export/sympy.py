"""A formula as SymPy expressions, without its range guards."""

import builtins
import itertools
import keyword
import operator
from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

import sympy
from sympy.core.parameters import distribute
from sympy.printing.str import StrPrinter

from evofeatures._model import levels
from evofeatures._model.describe import brief_leaf
from evofeatures._model.formula import (
    Axis,
    Formula,
    Input,
    Label,
    Level,
    Lookup,
    Output,
    Table,
    Term,
)
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.definitions import Rules, translate
from evofeatures._trees.expression import Expression, Var, from_postfix
from evofeatures._trees.primitives import BY_NAME, LIMIT, TINY
from evofeatures._trees.ranges import expression_range, input_range

Symbolic: TypeAlias = sympy.Expr | list[sympy.Expr] | dict[Label, sympy.Expr]


def to_sympy(formula: Formula, encoding: Encoding, classes: Sequence[Label] = ()) -> Symbolic:
    """The output; with none, a list of the terms; with `classes`, each one's probability.

    A numeric column's symbol has the column's name. Any other feature's has its label, such as
    `(island = 'Dream')`.
    """
    # Multiplying out `(x - center) / scale` would lose digits on a column such as a timestamp.
    with distribute(False):
        terms = list(map(_Terms(formula, encoding).term, formula.terms))
        if not formula.outputs:
            return terms
        outputs = [_output(output, terms) for output in formula.outputs]
        if classes:
            return dict(zip(classes, _softmax(outputs), strict=True))
        result = _function(sympy.exp, outputs[0]) if formula.link == "log" else outputs[0]
        return result if formula.exposure is None else _symbol(formula.exposure, encoding) * result


class _Terms:
    """Translates a formula's terms into SymPy."""

    def __init__(self, formula: Formula, encoding: Encoding) -> None:
        self._formula, self._encoding = formula, encoding
        self._inputs = [self._input(source) for source in formula.inputs]

    def term(self, term: Term) -> sympy.Expr:
        if term.lookup:
            return self._lookup(term.lookup)
        value = self._tree(from_postfix(term.program))
        value = self._table(term.table) * value if term.table else value
        for table in term.offsets:
            value += -self._table(table) if table.operator == "sub" else self._table(table)
        exceptions = [(effect.levels, _number(effect.value)) for effect in term.exceptions]
        return self._by_group(exceptions, value)

    def _table(self, table: Table) -> sympy.Expr:
        if not all(self._has_flag(level) for effect in table.effects for level in effect.levels):
            groups = [(group, _number(value)) for group, value in levels.groups(table)]
            return self._by_group(groups, _number(table.otherwise))
        parts = [
            _number(value - table.otherwise) * self._flag(level)
            for group, value in levels.groups(table)
            for level in group
        ]
        return sympy.Add(_number(table.otherwise), *parts)

    def _lookup(self, lookup: Lookup) -> sympy.Expr:
        width, values = lookup.axes[-1].n_entries, list(map(_number, lookup.values))
        starts = range(0, len(values), width)
        rows = [self._along(lookup.axes[-1], values[at : at + width]) for at in starts]
        return rows[0] if len(lookup.axes) == 1 else self._along(lookup.axes[0], rows)

    def _along(self, axis: Axis, entries: list[sympy.Expr]) -> sympy.Expr:
        own, grouped = entries[: axis.first_group], entries[axis.first_group :]
        if axis.program:
            x, cuts = self._tree(from_postfix(axis.program)), list(map(_number, axis.knots))
            if axis.is_curve:
                points = itertools.pairwise(zip(cuts, own, strict=True))
                own = [
                    a + (x - left) / (right - left) * (b - a) for (left, a), (right, b) in points
                ]
                cuts = cuts[1:-1]
            own = [_by_cut(x, cuts, own)]
        return self._by_group(list(zip(axis.groups, grouped, strict=True)), own[0])

    def _by_group(
        self, groups: Sequence[tuple[Sequence[Level], sympy.Expr]], otherwise: sympy.Expr
    ) -> sympy.Expr:
        cases = [(value, self._is_among(group)) for group, value in groups]
        return sympy.Piecewise(*cases, (otherwise, True), evaluate=False) if cases else otherwise

    def _is_among(self, group: Sequence[Level]) -> sympy.Basic:
        """The condition that a row is in a group. Labels use 0/1 symbols; other levels use `Eq`."""
        flags = [self._flag(level) for level in group if self._has_flag(level)]
        tests = [sympy.Gt(sympy.Add(*flags), 0, evaluate=False)] if flags else []
        for level in itertools.filterfalse(self._has_flag, group):
            symbol = _symbol(level.feature, self._encoding)
            tests.append(sympy.Eq(symbol, _number(level.value), evaluate=False))
        return sympy.Or(*tests, evaluate=False) if len(tests) > 1 else tests[0]

    def _has_flag(self, level: Level) -> bool:
        kind = self._encoding.features[level.feature].kind
        return kind == "level" or (kind in levels.INDICATORS and level.value == 1)

    def _flag(self, level: Level) -> sympy.Expr:
        if self._has_flag(level):
            return sympy.Symbol(brief_leaf(level, self._encoding))
        return self._by_group([([level], sympy.S.One)], sympy.S.Zero)

    def _input(self, source: Input) -> sympy.Expr:
        if source.level is None:
            value = _symbol(source.feature, self._encoding)
        else:
            value = self._flag(Level(source.feature, source.level))
        return (value - _number(source.center)) / _number(source.scale)

    def _tree(self, node: Expression) -> sympy.Expr:
        if not isinstance(node, tuple):
            return self._inputs[node.index] if isinstance(node, Var) else _number(node)
        arguments = [self._tree(child) for child in node[1:]]
        # The guard on a denominator repeats it, which doubles the printed size at each level.
        if node[0] == "div" and not arguments[1].is_number:
            return arguments[0] / arguments[1]
        if node[0] == "div0" and not arguments[1].is_number:
            return _div0(*arguments)
        is_constant = all(own.is_number for own in arguments)
        is_guarded = node[0] == "div" or is_constant or self._may_leave_domain(node)
        return translate(
            node[0], arguments, _RULES, guarded=is_guarded, is_wide=self._formula.is_wide
        )

    def _may_leave_domain(self, node: tuple) -> bool:
        """Whether the operator's argument can leave its domain within the inputs' range guards."""
        primitive, inputs = BY_NAME[node[0]], self._formula.inputs
        if not (self._formula.has_near_guards and primitive.unguarded):
            return False
        (low, high), result = (
            expression_range(own, lambda var: input_range(inputs[var.index]))
            for own in (node[1], node)
        )
        return low < primitive.domain[0] or high > primitive.domain[1] or result.high > LIMIT / 2


def _by_cut(x: sympy.Expr, cuts: list[sympy.Expr], pieces: list[sympy.Expr]) -> sympy.Expr:
    """The first piece whose cut `x` is not above, or else the last."""
    result, pairs = pieces[-1], list(zip(cuts, pieces, strict=False))
    if x.is_number or x.has(sympy.Piecewise) or not cuts:
        for cut, piece in reversed(pairs):
            result = _if_less(cut, x, result, piece)
        return result
    cases = ((piece, sympy.Le(x, cut, evaluate=False)) for cut, piece in pairs)
    return sympy.Piecewise(*cases, (result, True), evaluate=False)


def _output(output: Output, terms: list[sympy.Expr]) -> sympy.Expr:
    weighted = [_number(w) * term for w, term in zip(output.weights, terms, strict=True) if w]
    result = sympy.Add(_number(output.intercept), *weighted)
    for name, bound in output.shown_bounds:
        result = _RULES[name](result, _number(bound))
    return result


def _softmax(outputs: list[sympy.Expr]) -> list[sympy.Expr]:
    """The softmax, as 1/(1 + exp(other - own) + ...), which stays right on overflow."""
    scores = outputs if len(outputs) > 1 else [sympy.S.Zero, *outputs]
    return [
        1
        / sympy.Add(
            1, *(_function(sympy.exp, rival - own) for rival in scores[:k] + scores[k + 1 :])
        )
        for k, own in enumerate(scores)
    ]


def _symbol(index: int, encoding: Encoding) -> sympy.Symbol:
    feature = encoding.features[index]
    is_plain = feature.kind == "value"
    return sympy.Symbol(encoding.names[feature.column] if is_plain else encoding.label(index))


def _number(value: float) -> sympy.Expr:
    """The shortest decimal, held to 17 digits so that printed code gets the same float back."""
    is_small_integer = abs(value) < 1000 and value == int(value)
    return sympy.Integer(int(value)) if is_small_integer else sympy.Float(repr(float(value)), 17)


def _function(head: type, *arguments: sympy.Expr) -> sympy.Expr:
    """Apply a SymPy function, evaluated only for numbers: nested Max and Abs take minutes."""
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
