"""Prints a fitted formula as text, and counts its nodes.

A printed expression is an expression over encoded features. Its leaves may also be the flag of a
`Level`, a `Table`, a `PrintedLookup` or a `WithExceptions`.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from evofeatures._model import levels
from evofeatures._model.formula import (
    Axis,
    Effect,
    Formula,
    Input,
    Label,
    Level,
    Lookup,
    Output,
    Program,
    Table,
    Term,
    scored_classes,
    split_outputs,
)
from evofeatures._model.reading import DIGITS, rounded
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.expression import Expression, Var, from_postfix, substitute, subtrees
from evofeatures._trees.nodes import NODES_PER_WEIGHT
from evofeatures._trees.numbers import format_number
from evofeatures._trees.printing import PRODUCT, SUM, TEXT, Printed, render, without_minus

OTHERWISE = "otherwise"
_SHOWN_AS_TWO_NODES = ("square", "sqrt", "log")  # a**2, sqrt(abs(a)) and log(abs(a)).


class Addend(NamedTuple):
    """A line of a printed sum: the intercept, or a term with its weight."""

    term: int | None
    is_subtracted: bool
    expression: Any


@dataclass(frozen=True)
class PrintedLookup:
    """A lookup as a leaf of a printed expression."""

    lookup: Lookup
    numbers: tuple[Any, ...]  # What each axis looks up; None for a category.

    @property
    def name(self) -> str:
        first = self.lookup.axes[0]
        return "curve" if first.is_curve else "bands" if first.is_stepped else "effect"

    def rows(self) -> list[tuple[float, ...]]:
        """For each entry of the second axis, the values along the first. One axis has one row."""
        values = self.lookup.values
        count = len(values) // self.lookup.axes[0].n_entries
        return [values[start::count] for start in range(count)]


@dataclass(frozen=True)
class WithExceptions:
    expression: Any
    exceptions: tuple[Effect, ...]


def model_size(formula: Formula) -> int:
    """The number of nodes. `Formula.is_sized_as_printed` says how they are counted."""
    if not formula.is_sized_as_printed:
        trees = sum(len(term.program) for term in formula.terms)
        n_weights = sum(weight != 0 for head in formula.outputs for weight in head.weights)
        return trees + len(formula.outputs) + NODES_PER_WEIGHT * n_weights
    terms = printed_terms(formula)
    total = 0 if formula.outputs else sum(map(printed_size, terms))
    for output in formula.outputs:
        first, *rest = addends(output, terms)
        total += printed_size(through_link(formula, output, first.expression))
        total += sum(1 + printed_size(addend.expression) for addend in rest)
        # A leading minus is part of the weight, if there is one.
        total += first.is_subtracted and output.weights[first.term or 0] == -1
    return total


def printed_size(node: Any) -> int:
    """Count a printed expression's nodes: one for a flag, and one for each value of a table."""
    if isinstance(node, PrintedLookup):
        return sum(map(printed_size, node.numbers)) + len(node.lookup.values)
    if isinstance(node, WithExceptions):
        return printed_size(node.expression) + len(node.exceptions)
    if isinstance(node, tuple):
        return 1 + (node[0] in _SHOWN_AS_TWO_NODES) + sum(map(printed_size, node[1:]))
    return len(levels.groups(node)) + 1 if isinstance(node, Table) else 1


def printed_curves(formula: Formula, digits: int | None = None) -> list[Any]:
    """Each term's program, with each input's scaling written out."""
    formula = rounded(formula, digits)
    return [_unscaled(term.program, formula) for term in formula.terms]


def printed_terms(formula: Formula, digits: int | None = None) -> list[Any]:
    """Each term as a printed expression, rounded to `digits` if that is given."""
    formula = rounded(formula, digits)
    return [_printed_term(term, formula) for term in formula.terms]


def _printed_term(term: Term, formula: Formula) -> Any:
    if term.lookup:
        programs = (axis.program for axis in term.lookup.axes)
        numbers = (_unscaled(program, formula) if program else None for program in programs)
        return PrintedLookup(term.lookup, tuple(numbers))
    curve = _unscaled(term.program, formula)
    usual = _times(term.table, curve) if term.table else curve
    for table in term.offsets:
        usual = (table.operator, usual, table)
    return WithExceptions(usual, term.exceptions) if term.exceptions else usual


def _unscaled(program: Program, formula: Formula) -> Expression:
    return substitute(from_postfix(program), lambda var: _scaling(formula.inputs[var.index]))


def addends(output: Output, terms: Sequence[Any]) -> list[Addend]:
    """The lines of an output's sum: the intercept, then each term with its weight and sign."""
    result = []
    for index, (weight, term) in enumerate(zip(output.weights, terms, strict=True)):
        if weight == 1 and (negated := without_minus(term)) is not None:
            result.append(Addend(index, True, negated))
        elif weight:
            product = term if abs(weight) == 1 else _times(abs(weight), term)
            result.append(Addend(index, weight < 0, product))
    if output.intercept or not result:
        result.insert(0, Addend(None, False, output.intercept))
    return result


def expression_text(expression: Any, encoding: Encoding, digits: int | None = None) -> str:
    return render(expression, TEXT, partial(_full_leaf, encoding=encoding, digits=digits), digits)


def brief_text(expression: Any, encoding: Encoding, digits: int | None = None) -> str:
    """As text, with each table or lookup as `effect(cut)` or `curve(age)`, without its values."""
    return render(expression, TEXT, partial(brief_leaf, encoding=encoding, digits=digits), digits)


def brief_leaf(node: Any, encoding: Encoding, digits: int | None = DIGITS) -> str:
    """A leaf of a printed expression as text, without the values of a table or lookup."""
    match node:
        case Table():
            subject = levels.subject(levels.table_feature(node, encoding), encoding)
            return f"{node.kind}({'by=' * (node.kind == 'mean')}{subject})"
        case PrintedLookup():
            return f"{node.name}({', by='.join(axis_subjects(node, encoding, digits))})"
        case WithExceptions(expression):
            usual = brief_text(expression, encoding, digits)
            return f"({usual}, {exceptions_text(node, encoding, digits)})"
        case Level():
            text = levels.flag_text(node, encoding)
            return text if levels.is_missing_level(node, encoding) else f"({text})"
    return encoding.label(node.index)


def _full_leaf(node: Any, encoding: Encoding, digits: int | None) -> str:
    match node:
        case Table():
            return table_text(node, encoding, digits)
        case PrintedLookup():
            return _lookup_text(node, encoding, digits)
        case WithExceptions(expression):
            usual = expression_text(expression, encoding, digits)
            return f"({usual}, {exceptions_text(node, encoding, digits)})"
    return brief_leaf(node, encoding, digits)


def term_names(formula: Formula, encoding: Encoding, digits: int | None = DIGITS) -> list[str]:
    """Short, distinct names for the terms."""
    names = [brief_text(term, encoding, digits) for term in printed_terms(formula, digits)]
    seen: Counter[str] = Counter()
    for index, name in enumerate(names):
        seen[name] += 1
        names[index] += f" #{seen[name]}" if seen[name] > 1 else ""
    return names


def term_features(formula: Formula, term: Term) -> list[int]:
    """The encoded features that a term reads, those of a table first."""
    named = [level.feature for level in term.levels()]
    read = sorted({formula.inputs[index].feature for index in term.inputs})
    return list(dict.fromkeys(named[:1] + read + named if term.table else read + named))


def term_texts(formula: Formula, encoding: Encoding, digits: int | None = None) -> list[str]:
    return [expression_text(term, encoding, digits) for term in printed_terms(formula, digits)]


def formula_text(
    formula: Formula, encoding: Encoding, digits: int | None = None, gap: str = " "
) -> str:
    """The prediction; or, with no output, the terms."""
    if not formula.outputs:
        return "; ".join(term_texts(formula, encoding, digits))
    formula = rounded(formula, digits)
    output, leaf = formula.outputs[0], partial(_full_leaf, encoding=encoding, digits=digits)
    parts = [
        TEXT.signs[addend.is_subtracted] + render(addend.expression, TEXT, leaf, digits, PRODUCT)
        for addend in addends(output, printed_terms(formula))
    ]
    total = Printed(gap.join(parts).removeprefix(TEXT.signs[0]), SUM)
    return render(through_link(formula, output, total), TEXT, leaf, digits)


def score_texts(
    formula: Formula,
    classes: Sequence[Label],
    encoding: Encoding,
    digits: int | None = None,
    gap: str = " ",
) -> list[str]:
    """A classifier's outputs, each as `score('class') = ...`."""
    pairs = zip(scored_classes(classes), split_outputs(formula), strict=True)
    return [f"score({name!r}) = {formula_text(one, encoding, digits, gap)}" for name, one in pairs]


def table_text(table: Table, encoding: Encoding, digits: int | None = None) -> str:
    """`effect(cut, 'Fair': -0.3, 'Good'|'Ideal': 0.1, otherwise: 0)`."""
    feature, groups = levels.table_feature(table, encoding), levels.groups(table)
    keys = ["|".join(levels.level_names(group.levels, [feature], encoding)) for group in groups]
    values = [*(group.value for group in groups), table.otherwise]
    listed = _entries([*keys, OTHERWISE], [format_number(value, digits) for value in values])
    return f"{brief_leaf(table, encoding)[:-1]}, {listed})"


def exceptions_text(node: WithExceptions, encoding: Encoding, digits: int | None) -> str:
    """`missing: -1.8, -999: 0.4`."""
    keys = ["|".join(names) for names in exception_names(node, encoding)]
    return _entries(keys, [format_number(effect.value, digits) for effect in node.exceptions])


def exception_names(node: WithExceptions, encoding: Encoding) -> list[list[str]]:
    beside = read_features(node.expression)
    return [levels.level_names(effect.levels, beside, encoding) for effect in node.exceptions]


def axis_subjects(node: PrintedLookup, encoding: Encoding, digits: int | None) -> list[str]:
    """The name of the column or expression on each axis of a lookup."""
    return [
        levels.subject(levels.subject_feature(axis.groups, encoding), encoding)
        if number is None
        else brief_text(number, encoding, digits)
        for axis, number in zip(node.lookup.axes, node.numbers, strict=True)
    ]


def group_names(axis: Axis, number: Any, encoding: Encoding) -> list[list[str]]:
    """The levels of each group. Among knots, a special code is written as `age = -999`."""
    if number is None:
        beside = [levels.subject_feature(axis.groups, encoding)]
        return [levels.level_names(group, beside, encoding) for group in axis.groups]
    return [
        [
            name if levels.is_missing_level(level, encoding) else levels.flag_text(level, encoding)
            for level, name in zip(
                group, levels.level_names(group, read_features(number), encoding), strict=True
            )
        ]
        for group in axis.groups
    ]


def knot_names(axis: Axis, show: Callable[[float], str]) -> list[str]:
    """The names of an axis' points or bands: `18`, or `<=25` and at last `>60`."""
    knots = list(map(show, axis.knots))
    return [*(f"<={knot}" for knot in knots), f">{knots[-1]}"] if axis.is_stepped else knots


def read_features(expression: Any) -> list[int]:
    """The encoded features of a printed expression's columns and flags."""
    leaves = [node for node in subtrees(expression) if isinstance(node, Var | Level)]
    return [node.index if isinstance(node, Var) else node.feature for node in leaves]


def _lookup_text(node: PrintedLookup, encoding: Encoding, digits: int | None) -> str:
    """`curve(age, 18: 0.5, 60: 0)`, or `curve(age, by=sex, 'F': (18: 0.5, 60: 0), ...)`."""

    def along(index: int, values: list[str]) -> str:
        axis, number = node.lookup.axes[index], node.numbers[index]
        groups = ["|".join(names) for names in group_names(axis, number, encoding)]
        if number is None:
            return _entries([*groups, OTHERWISE], [*values[1:], values[0]])
        return _entries(knot_names(axis, partial(format_number, digits=digits)) + groups, values)

    rows = [along(0, [format_number(value, digits) for value in row]) for row in node.rows()]
    listed = rows[0] if len(node.numbers) == 1 else along(1, [f"({row})" for row in rows])
    return f"{brief_leaf(node, encoding, digits)[:-1]}, {listed})"


def _entries(keys: list[str], values: list[str]) -> str:
    return ", ".join(f"{key}: {value}" for key, value in zip(keys, values, strict=True))


def through_link(formula: Formula, output: Output, total: Any) -> Any:
    """Wrap the printed sum `total` in the output's shown bounds, the link and the exposure."""
    for name, bound in output.shown_bounds:
        total = (name, total, bound)
    if formula.link == "log":
        total = ("exp", total)
    return total if formula.exposure is None else ("mul", Var(formula.exposure), total)


def _times(factor: float | Table, term: Any) -> Any:
    """Multiply without brackets: `factor*a*b`, not `factor*(a*b)`; `factor/a`, not `factor*1/a`."""
    if isinstance(term, tuple) and term[0] in ("mul", "div"):
        return (term[0], _times(factor, term[1]), term[2])
    return factor if term == 1.0 else ("mul", factor, term)


def _scaling(source: Input) -> Any:
    column = Var(source.feature) if source.level is None else Level(source.feature, source.level)
    shifted = ("sub", column, source.center) if source.center else column
    return shifted if source.scale == 1 else ("div", shifted, source.scale)
