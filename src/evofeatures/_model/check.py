"""Checks a formula read from a file. Kernels have no bounds checks, so nothing skips this."""

import math
import sys

from evofeatures._model.formula import Formula, Input, Output, Table, Term
from evofeatures._trees.expression import from_postfix, variables

MAX_TERMS = 1000
_LARGEST_EXPONENT = math.log(sys.float_info.max)


def check_formula(formula: Formula, n_features: int, n_outputs: int) -> None:
    if len(formula.outputs) != n_outputs or len(formula.terms) > MAX_TERMS:
        raise ValueError(f"a formula needs {n_outputs} outputs and at most {MAX_TERMS:,} terms")
    guarded: list[Input | Term | Output] = [*formula.inputs, *formula.terms, *formula.outputs]
    if not all(part.low <= part.high for part in guarded):
        raise ValueError("a range guard is reversed")
    for source in formula.inputs:
        if not (0 <= source.feature < n_features and source.scale > 0):
            raise ValueError("an input has no column or no scale")
    for term in formula.terms:
        if not all(
            0 <= index < len(formula.inputs) for index in variables(from_postfix(term.program))
        ):
            raise ValueError("a term reads an input that does not exist")
        if term.table:
            _check_table(term.table, n_features)
    for output in formula.outputs:
        if len(output.weights) != len(formula.terms):
            raise ValueError("the weights do not match the terms")
        pairs = zip(output.weights, formula.terms, strict=True)
        unit = output.unit
        if not math.isfinite(sum(abs(w) / unit * _reach(t) for w, t in pairs)):
            raise ValueError("the weighted terms can overflow")
        if formula.link == "log" and output.high > _LARGEST_EXPONENT:
            raise ValueError("the guard on a score lets its exponential overflow")
    if (formula.link != "identity" or formula.exposure is not None) and n_outputs != 1:
        raise ValueError("a link or an exposure needs exactly one output")
    if formula.exposure is not None and not 0 <= formula.exposure < n_features:
        raise ValueError("the exposure has no column")


def _check_table(table: Table, n_features: int) -> None:
    levels = [level for effect in table.effects for level in effect.levels]
    if not (table.effects and all(effect.levels for effect in table.effects)):
        raise ValueError("a table, or one of its effects, has no levels")
    if len(set(levels)) < len(levels):
        raise ValueError("a table lists a level twice")
    if not all(0 <= level.feature < n_features for level in levels):
        raise ValueError("a table's level has no column")


def _reach(term: Term) -> float:
    """The largest magnitude that the term can have."""
    table = term.table
    effects = [table.otherwise, *(effect.value for effect in table.effects)] if table else [1.0]
    return max(-term.low, term.high) * max(map(abs, effects))
