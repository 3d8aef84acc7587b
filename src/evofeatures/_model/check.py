"""Checks a formula read from a file. Kernels have no bounds checks, so nothing skips this."""

import itertools
import math
import sys

from evofeatures._model.formula import UNIT, Axis, Formula, Input, Lookup, Output, Table, Term
from evofeatures._tables.encoding import UNSEEN_LEVEL, Encoding
from evofeatures._trees.expression import check_constants, from_postfix

MAX_TERMS = 1000
_LARGEST_EXPONENT = math.log(sys.float_info.max)


def check_formula(formula: Formula, n_features: int, n_outputs: int) -> None:
    """Raise ValueError unless the formula's indices, sizes and numbers are safe to run."""
    if len(formula.outputs) != n_outputs or len(formula.terms) > MAX_TERMS:
        raise ValueError(f"a formula needs {n_outputs} outputs and at most {MAX_TERMS:,} terms")
    guarded: list[Input | Term | Output] = [*formula.inputs, *formula.terms, *formula.outputs]
    if not all(part.low <= part.high for part in guarded):
        raise ValueError("a range guard is reversed")
    for source in formula.inputs:
        if not (0 <= source.feature < n_features and source.scale > 0):
            raise ValueError("an input has no column or no scale")
    for term in formula.terms:
        check_term(term, len(formula.inputs), n_features)
        check_constants(itertools.chain(*term.programs), formula.limit)
        if formula.is_wide and (term.lookup or term.exceptions):
            raise ValueError("a law has no lookups or exceptions")
    if formula.batch is not None and all(own.feature != formula.batch for own in formula.levels()):
        raise ValueError("no term names a batch")
    if formula.outputs and any(term.offsets for term in formula.terms):
        raise ValueError("only a constructor's terms can have offsets")
    for output in formula.outputs:
        if len(output.weights) != len(formula.terms):
            raise ValueError("the weights do not match the terms")
        pairs = zip(output.weights, formula.terms, strict=True)
        unit = output.unit
        if not math.isfinite(sum(abs(w) / unit * _largest_magnitude(t) for w, t in pairs)):
            raise ValueError("the weighted terms can overflow")
        if formula.link == "log" and output.high > _LARGEST_EXPONENT:
            raise ValueError("the guard on a score lets its exponential overflow")
    if (formula.link != "identity" or formula.exposure is not None) and n_outputs != 1:
        raise ValueError("a link or an exposure needs exactly one output")
    if formula.exposure is not None and not 0 <= formula.exposure < n_features:
        raise ValueError("the exposure has no column")


def check_levels(formula: Formula, encoding: Encoding) -> None:
    """Raise ValueError unless each level of a category is a label, missing or "unseen"."""
    for level in formula.levels():
        feature = encoding.features[level.feature]
        if feature.kind == "level":
            n_labels = len(encoding.categories[encoding.names[feature.column]])
            if level.value % 1 or not UNSEEN_LEVEL <= level.value < n_labels:
                raise ValueError("a level is none of its column's labels")


def check_term(term: Term, n_inputs: int, n_features: int) -> None:
    """Raise ValueError unless the term's programs, tables and lookup are well formed."""
    for program in term.programs:
        from_postfix(program)
    if not all(0 <= index < n_inputs for index in term.inputs):
        raise ValueError("a term reads an input that does not exist")
    if not all(0 <= level.feature < n_features for level in term.levels()):
        raise ValueError("a table's level has no column")
    if not all(effect.levels for effect in term.exceptions):
        raise ValueError("an exception has no levels")
    for table in term.tables:
        _check_table(table)
    if term.lookup:
        if term.tables or term.exceptions or repr(term.program) != repr(UNIT):
            raise ValueError("a lookup shares its term with something else")
        _check_lookup(term.lookup)


def _check_table(table: Table) -> None:
    levels = [level for effect in table.effects for level in effect.levels]
    if not (table.effects and all(effect.levels for effect in table.effects)):
        raise ValueError("a table, or one of its effects, has no levels")
    if len(set(levels)) < len(levels):
        raise ValueError("a table lists a level twice")


def _check_lookup(lookup: Lookup) -> None:
    if len(lookup.axes) not in (1, 2):
        raise ValueError("a lookup needs one axis or two")
    for axis in lookup.axes:
        _check_axis(axis)
    if lookup.reach is not None and not 0 <= lookup.reach < 1e6:
        raise ValueError("the guard of a lookup is out of range")
    if len(lookup.values) != math.prod(axis.n_entries for axis in lookup.axes):
        raise ValueError("a lookup's values do not match its axes")


def _check_axis(axis: Axis) -> None:
    if not all(axis.groups):
        raise ValueError("a group of a lookup has no levels")
    if not axis.program:
        if axis.knots or axis.is_stepped or not axis.groups:
            raise ValueError("an axis with no number needs groups, and takes no knots")
    elif axis.first_group < 2:
        raise ValueError("a curve needs two points, and bands need a cut")
    if not all(0 < b - a < math.inf for a, b in itertools.pairwise(axis.knots)):
        raise ValueError("a lookup's knots do not rise")


def _largest_value(table: Table) -> float:
    return max(abs(table.otherwise), *(abs(effect.value) for effect in table.effects))


def _largest_magnitude(term: Term) -> float:
    """The largest magnitude that the term can have; of a curve, between its points."""
    if term.lookup:
        return max(map(abs, term.lookup.values))
    usual = max(-term.low, term.high) * (_largest_value(term.table) if term.table else 1.0)
    return max([usual, *(abs(effect.value) for effect in term.exceptions)])
