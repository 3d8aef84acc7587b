"""What no gain can buy: the user's limits and constraints, and categories kept out of curves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evofeatures._gp.auto.settings import TERM_LIMIT
from evofeatures._gp.auto.terms.shapes import Levels, as_printed, factors, leaves, unwrapped
from evofeatures._gp.auto.terms.variables import Variables
from evofeatures._trees.expression import Expression, Var, size, substitute, subtrees
from evofeatures._trees.monotony import direction
from evofeatures._trees.ranges import Range, input_range


@dataclass(frozen=True)
class Rules:
    variables: Variables
    size: int  # Of one output's formula.
    n_terms: int
    term_size: int
    operators: frozenset[str]
    directions: Mapping[int, int]  # By the table's column: 1 if the score must never fall with it.
    shared: tuple[Expression, ...] = ()  # The other outputs' terms, if `n_terms` counts them too.
    is_additive: bool = False  # Whether scans leave out the terms of several columns.

    @property
    def splits_sums(self) -> bool:
        """A sum reads better as two terms, unless terms are scarce."""
        return self.n_terms >= TERM_LIMIT

    def has_room_for(self, terms: Sequence[Expression]) -> bool:
        return self.n_terms >= len(terms) + len(self.shared) or (
            self.n_terms >= len(set(map(as_printed, terms)) | set(self.shared))
        )

    def allows(self, term: Expression) -> bool:
        """Whether a new term is within the limits, and has flags and levels only as factors."""
        nodes = list(subtrees(term))
        if len(nodes) > self.term_size:
            return False
        parts = factors(term[1] if isinstance(term, tuple) and term[0] == "div" else term)
        n_levels = sum(isinstance(part, Levels) for part in factors(term))
        n_outside = sum(self.is_flag(_unshifted(part)) for part in parts)
        return (
            all(node[0] in self.operators for node in nodes if isinstance(node, tuple))
            and sum(map(self.is_flag, nodes)) == n_outside
            and sum(isinstance(node, Levels) for node in nodes) == n_levels <= 1
        )

    def has_room_in(self, term: Expression, growth: int) -> bool:
        return size(term) + growth <= self.term_size

    def sign(self, term: Expression) -> int | None:
        """The sign that the term's slope must have: 0 for any, and None if none will do.

        A sum of terms that each move the right way is monotone for all inputs, since guards hold
        the inputs to the ranges for which this is proved, and clipping keeps a direction.
        """
        signs = {0}
        for leaf in set(leaves(term)) if self.directions else ():
            if wanted := self.directions.get(int(self.variables.sources[leaf.index])):
                if (own := self._direction(unwrapped(term), leaf)) is None:
                    return None
                signs.add(own * wanted)
        return None if len(signs) > 2 else sum(signs)

    def breaches(self, terms: Sequence[Expression], slopes: np.ndarray) -> list[int]:
        """The terms that move against a constraint."""
        signs = map(self.sign, terms) if self.directions else ()
        return [j for j, sign in enumerate(signs) if sign is None or sign * slopes[j] < 0]

    def _direction(self, term: Expression, leaf: Var) -> int | None:
        variables = self.variables
        if leaf.index in variables.seasons:
            return None
        if isinstance(leaf, Levels):
            category = variables.categories[leaf.index]
            is_upper = leaf.codes == tuple(range(leaf.codes[0], len(category.levels)))
            if not (category.is_ordered and is_upper):
                return None
        elif any(leaf.index == x.feature for c in variables.categories.values() for x in c.levels):
            return None
        elif leaf.index in variables.gaps:
            return 0

        def range_of(var: Var) -> Range:
            if var.index < 0 or var.index in variables.indicators:
                return Range(0.0, 1.0)
            return input_range(variables.inputs[var.index])

        plain = substitute(term, lambda var: Var(-1) if isinstance(var, Levels) else var)
        return direction(plain, Var(-1) if isinstance(leaf, Levels) else leaf, range_of)

    def is_flag(self, node: Expression) -> bool:
        if isinstance(node, Levels):
            return True
        return isinstance(node, Var) and bool(self.variables.is_flag[node.index])


def _unshifted(node: Expression) -> Expression:
    match node:
        case ("add", Var() as leaf, float()) if not isinstance(leaf, Levels):
            return leaf
    return node
