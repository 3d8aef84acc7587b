"""A term's design matrix: multiplied by the term's values, it gives the term on each row.

The columns are those of `term_values.unit_terms`, held sparsely: a row has at most four entries,
however many levels the term has.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from scipy import sparse

from evofeatures._additive.term_values import count_values, without_factor
from evofeatures._model.assemble import features_only
from evofeatures._model.describe import term_features
from evofeatures._model.formula import Effect, Formula, Term
from evofeatures._model.lookups import AxisFinder, GroupFinder
from evofeatures._model.predict import term_values


def terms_of(formula: Formula, output: int) -> list[int]:
    """The places of an output's terms. With one output, a weight of zero still counts."""
    weights = formula.outputs[output].weights
    return [j for j, weight in enumerate(weights) if weight or len(formula.outputs) == 1]


def without_exceptions(term: Term) -> Term:
    """The term without its exceptions, and without the weight that such a term holds."""
    has_factor = bool(term.exceptions) and not term.table
    program = without_factor(term.program)[1] if has_factor else term.program
    return replace(term, program=program, exceptions=())


def program_values(formula: Formula, term: Term, features: np.ndarray) -> list[np.ndarray]:
    """The values of each of the term's programs."""
    ends = (-np.inf, np.inf) if term.lookup else (term.low, term.high)
    parts = [
        (Term(program, *ends, 0.0), formula.inputs) for program in without_exceptions(term).programs
    ]
    if not (term.lookup or term.has_curve):
        return [np.ones(len(features))]
    own = features_only(parts)
    narrow = replace(formula, inputs=own.inputs, terms=own.terms, outputs=())
    return list(term_values(narrow, features).T) if parts else []


def design_of(formula: Formula, term: Term, features: np.ndarray) -> sparse.csr_array:
    """The term's design matrix on these rows: a column for each of its values."""
    numbers = iter(program_values(formula, term, features))
    if term.lookup:
        entries = [(np.zeros(len(features), np.intp), np.ones(len(features)))]
        for axis in term.lookup.axes:
            at = AxisFinder(axis).find(features, next(numbers) if axis.program else None)
            own = [(at.lower, np.ones(len(features)))]
            if at.fraction is not None:
                own = [(at.lower, 1 - at.fraction), (at.upper, at.fraction)]
            entries = [(i * axis.n_entries + j, a * b) for i, a in entries for j, b in own]
    else:
        places, values = (
            _first_match(term.table.effects if term.table else (), features),
            next(numbers),
        )
        exception = _first_match(term.exceptions, features)
        is_usual = exception == len(term.exceptions)
        places = np.where(is_usual, places, count_values(term) - len(term.exceptions) + exception)
        entries = [(places, np.where(is_usual, values, 1.0))]
    places, values = (np.column_stack(part).ravel() for part in zip(*entries, strict=True))
    starts = np.arange(len(features) + 1) * len(entries)
    return sparse.csr_array((values, places, starts), shape=(len(features), count_values(term)))


def margin_constraints(
    formula: Formula, term: Term, others: Sequence[Term], masses: np.ndarray
) -> np.ndarray:
    """Sum-to-zero constraints, one in each row, on a change to an interaction's values.

    They apply along each axis that also has a main effect among `others`. Without them the two
    terms are not identifiable. `masses` has the rows' total weight at each value.
    """
    constraints = [np.empty((0, count_values(term)))]
    if not term.lookup or len(term.lookup.axes) == 1:
        return constraints[0]
    shape = [axis.n_entries for axis in term.lookup.axes]
    read_alone = [set(term_features(formula, other)) for other in others if other is not term]
    for axis, entries in zip(term.lookup.axes, np.indices(shape), strict=True):
        alone = replace(term, lookup=replace(term.lookup, axes=(axis,)))
        if set(term_features(formula, alone)) in read_alone:
            own = (entries.ravel() == np.arange(axis.n_entries)[:, None]) * masses
            constraints.append(own / np.maximum(own.sum(axis=1, keepdims=True), 1e-300))
    return np.vstack(constraints)


def _first_match(effects: Sequence[Effect], features: np.ndarray) -> np.ndarray:
    return GroupFinder([effect.levels for effect in effects]).find(features)
