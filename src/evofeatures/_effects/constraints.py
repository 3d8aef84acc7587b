"""Which of a term's values a monotone constraint puts in order."""

import itertools
from collections.abc import Mapping

import numpy as np

from evofeatures._additive.term_values import values_of
from evofeatures._effects.design import without_exceptions
from evofeatures._model.formula import Formula, Program, Term
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.expression import Var, from_postfix
from evofeatures._trees.monotony import direction
from evofeatures._trees.ranges import Range, input_range

ZERO = -1  # Stands for the number 0, with which a slope is compared.


def ordered_pairs(
    formula: Formula, term: Term, weight: float, encoding: Encoding, directions: Mapping[int, int]
) -> list[tuple[int, int]]:
    """Index pairs (i, j) for which the constraints require value i <= value j of the term.

    `directions` has 1 or -1 for each constrained column.
    """
    values = weight * values_of(term)
    pairs: list[tuple[int, int]] = []

    def range_of(variable: Var) -> Range:
        return input_range(formula.inputs[variable.index])

    def required_direction(program: Program, now: float) -> int:
        """The sign that the constraint needs. Without a proof, the term keeps its fitted sign."""
        for index in sorted({token for token in program if type(token) is int}):
            if wanted := directions.get(int(encoding.sources[formula.inputs[index].feature])):
                sign = direction(from_postfix(program), Var(index), range_of)
                return int(np.sign(now)) if sign is None else sign * wanted
        return 0

    def add(chain: list[int], sign: int) -> None:
        steps = itertools.pairwise(chain[:: sign or 1])
        pairs.extend((low, high) for low, high in steps if sign and low != high)

    if term.lookup:  # Of a pair, only the first axis can be constrained.
        axis = term.lookup.axes[0]
        entries = np.arange(len(values)).reshape(axis.n_entries, -1)[: axis.first_group]
        for chain in entries.T.tolist() if axis.program else ():
            add(chain, required_direction(axis.program, values[chain[-1]] - values[chain[0]]))
        return pairs
    effects = term.table.effects if term.table else ()
    for slope in range(len(effects) + 1) if term.has_curve else ():
        add([ZERO, slope], required_direction(without_exceptions(term).program, values[slope]))
    places = {level: j for j, effect in enumerate(effects) for level in effect.levels}
    for feature in {level.feature for level in places if not term.has_curve}:
        column = int(encoding.sources[feature])
        if encoding.features[feature].kind == "level":
            by_code = {level.value: j for level, j in places.items() if level.feature == feature}
            codes = range(len(encoding.orders.get(encoding.names[column], ())))
            add([by_code.get(code, len(effects)) for code in codes], directions.get(column, 0))
    return pairs
