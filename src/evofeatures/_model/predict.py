"""Runs a fitted formula on encoded features, in float64 and in blocks of rows."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from evofeatures._core.lanes import padded, padded_rows
from evofeatures._model.formula import Formula, Table, Term
from evofeatures._model.lookups import EffectFinder, LookupFinder
from evofeatures._model.scaling import input_table, scale_into
from evofeatures._model.wide import wide_terms
from evofeatures._trees.expression import Expression, from_postfix, subtrees, to_nodes
from evofeatures._trees.interpret import new_stack, run_trees
from evofeatures._trees.primitives import TINY

_BLOCK_ROWS = 8192
_PROTECTED = ("div", "log")


def evaluate(expressions: Sequence[Expression], columns: np.ndarray, n_rows: int) -> np.ndarray:
    """Unguarded values on `scaled_columns`: a row for each expression."""
    values = padded_rows(len(expressions), n_rows, columns.dtype)
    run_trees(to_nodes(expressions), columns, padded(n_rows), new_stack(columns.dtype), values)
    return values[:, :n_rows]


def divide_by_zero(
    expressions: Sequence[Expression], columns: np.ndarray, n_rows: int
) -> list[bool]:
    """Which expressions divide by, or take the log of, a value near zero on some row.

    Dividing by a 0/1 column makes a handy switch, but not a formula that anyone can read.
    """
    risks = [
        [node[-1] for node in subtrees(e) if isinstance(node, tuple) and node[0] in _PROTECTED]
        for e in expressions
    ]
    arguments = list(dict.fromkeys(itertools.chain(*risks)))
    if not arguments:
        return [False] * len(expressions)
    least = np.abs(evaluate(arguments, columns, n_rows)).min(axis=1)
    zeros = set(itertools.compress(arguments, least < TINY))
    return [not zeros.isdisjoint(own) for own in risks]


def term_values(formula: Formula, features: np.ndarray) -> np.ndarray:
    """The constructed features: a column for each term."""
    result = np.empty((len(features), len(formula.terms)))
    for rows, values in term_blocks(formula, features):
        result[rows] = values.T
    return result


def predict(formula: Formula, features: np.ndarray) -> np.ndarray:
    """A column for each output: the scores, through the link and times the exposure."""
    result = scores(formula, features)
    if formula.link == "log":
        result = np.exp(result)
    return result if formula.exposure is None else result * features[:, [formula.exposure]]


def scores(formula: Formula, features: np.ndarray) -> np.ndarray:
    """A column for each output, before the link."""
    result = np.empty((len(features), len(formula.outputs)))
    for rows, values in term_blocks(formula, features):
        for column, output in enumerate(formula.outputs):
            # Term by term, unlike BLAS, so that a row's result does not depend on its batch.
            unit = output.unit
            total = np.full(values.shape[1], output.intercept / unit)
            for weight, term in zip(output.weights, values, strict=True):
                total += weight / unit * term
            result[rows, column] = np.clip(total, output.low / unit, output.high / unit) * unit
    return result


def look_up(table: Table, features: np.ndarray) -> np.ndarray:
    """Each row's effect."""
    return EffectFinder(table.effects).find(features, table.otherwise)


def term_blocks(formula: Formula, features: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Some rows at a time, with a row of values for each term."""
    features = np.require(features, np.float64, ["C", "W"])
    if formula.is_wide:
        for start in range(0, len(features), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            yield rows, wide_terms(formula, features[rows])
        return
    trees = to_nodes([from_postfix(p) for term in formula.terms for p in term.programs])
    inputs, stack = input_table(formula.inputs), new_stack(np.float64)
    terms = [_TermRunner(term) for term in formula.terms]
    columns = padded_rows(len(inputs), min(len(features), _BLOCK_ROWS), np.float64)
    values = padded_rows(len(trees), min(len(features), _BLOCK_ROWS), np.float64)
    for start in range(0, len(features), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        block = features[rows]
        scale_into(inputs, block, columns)
        run_trees(trees, columns, padded(len(block)), stack, values)
        numbers, result = iter(values[:, : len(block)]), np.empty((len(terms), len(block)))
        for index, term in enumerate(terms):
            result[index] = term.run(block, numbers)
        yield rows, result


class _TermRunner:
    """A term, with its levels indexed once for all blocks of rows."""

    def __init__(self, term: Term) -> None:
        self._term = term
        self._lookup = LookupFinder(term.lookup) if term.lookup else None
        self._bounds = term.lookup.bounds if term.lookup else None
        self._table = EffectFinder(term.table.effects) if term.table else None
        self._offsets = [(table, EffectFinder(table.effects)) for table in term.offsets]
        self._exceptions = EffectFinder(term.exceptions) if term.exceptions else None

    def run(self, features: np.ndarray, numbers: Iterator[np.ndarray]) -> np.ndarray:
        """The term's values. `numbers` yields the values of each of its programs."""
        term = self._term
        if self._lookup:
            found = self._lookup.find(features, numbers)
            return found.clip(*self._bounds) if self._bounds else found
        values = np.clip(next(numbers), term.low, term.high)
        if self._table and term.table:
            values *= self._table.find(features, term.table.otherwise)
        for table, finder in self._offsets:
            offset = finder.find(features, table.otherwise)
            values += -offset if table.operator == "sub" else offset
        return self._exceptions.find(features, values) if self._exceptions else values
