"""One constructed feature, and the formula that a set of them makes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evofeatures._additive.columns import SIGNED, Columns
from evofeatures._core.stored import stored
from evofeatures._model.assemble import features_only
from evofeatures._model.describe import model_size
from evofeatures._model.formula import UNIT, Formula, Input, Table, Term
from evofeatures._model.predict import term_values
from evofeatures._trees.expression import Expression, subtrees, to_postfix, variables
from evofeatures._trees.numbers import round_outward
from evofeatures._trees.primitives import LIMIT

N_COMPONENTS = 10

stored("formula-input")(Input)


@stored("constructed-feature")
class Feature(NamedTuple):
    """A constructed feature: a term, with the inputs that it reads."""

    term: Term
    inputs: tuple[Input, ...]
    arithmetic: Expression | None = None  # If it is no more than that, it can be part of another.
    response: int | None = None  # Which of `Training.responses` its effects were fitted to.

    @property
    def size(self) -> int:
        return model_size(self.formula)

    @property
    def formula(self) -> Formula:
        return Formula(self.inputs, (self.term,), (), is_sized_as_printed=True)

    def values(self, features: np.ndarray) -> np.ndarray:
        return term_values(self.formula, features)[:, 0]


def of_term(term: Term, inputs: Sequence[Input]) -> Feature:
    formula = features_only([(term, inputs)])
    return Feature(formula.terms[0], formula.inputs)


def of_table(table: Table, response: int | None = None) -> Feature:
    return Feature(Term(UNIT, 1.0, 1.0, 0.0, table), (), response=response)


def of_expression(
    expression: Expression,
    columns: Columns,
    offsets: tuple[Table, ...] = (),
    response: int | None = None,
) -> Feature:
    """An expression, plus any tables in `offsets`, as a feature.

    A column that is divided by, or under a log, keeps in new rows the sign that it had.
    """
    nodes = (node for node in subtrees(expression) if isinstance(node, tuple))
    signed = {j for node in nodes if node[0] in SIGNED for j in variables(node[SIGNED[node[0]]])}
    used = sorted(variables(expression))
    inputs = tuple(columns.signed_input(j) if j in signed else columns.input(j) for j in used)
    program = tuple(used.index(x) if type(x) is int else x for x in to_postfix(expression))
    term = Term(program, -LIMIT, LIMIT, 0.0, offsets=offsets)
    return Feature(term, inputs, None if offsets else expression, response)


def guarded(feature: Feature, features: np.ndarray) -> Feature:
    """Clip a ratio to near its range on these rows, since a small divisor would make it huge."""
    if "div" not in feature.term.program or feature.term.tables:
        return feature
    values = feature.values(features)
    low, high = float(values.min()), float(values.max())
    low, high = round_outward(low - (high - low), high + (high - low))
    return feature._replace(term=replace(feature.term, low=max(low, -LIMIT), high=min(high, LIMIT)))


def joined(features: Sequence[Feature], gains: Sequence[float]) -> Formula:
    """The features as one formula, each with its share of the gains as its importance."""
    terms = [
        (replace(feature.term, importance=gain / sum(gains)), feature.inputs)
        for feature, gain in zip(features, gains, strict=True)
    ]
    return replace(features_only(terms), is_sized_as_printed=True)
