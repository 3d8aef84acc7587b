"""The default search's rounds, for one class against the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evofeatures._core.seeds import generator
from evofeatures._gp.auto.classes.proposals import propose
from evofeatures._gp.auto.classes.sample import ClassSample
from evofeatures._gp.auto.forecast import Library
from evofeatures._gp.auto.rounds import Rounds
from evofeatures._model.predict import evaluate
from evofeatures._model.sample import Draft, Sample
from evofeatures._trees.expression import Expression, Var, size, variables

_EVOLUTION_ROWS, _SCAN_ROWS = 1000, 2500
_SCAN_STREAM = 2**31 + 2  # Apart from the rounds' streams.


@dataclass(frozen=True)
class ClassRounds(Rounds):
    """GSMX keeps its ridge head, and polishing minimises the deviance.

    From nothing, the ridge target is the coded label. Around a formula it is that formula's
    Newton step, which weighs most the rows that are still in doubt.
    """

    sample: ClassSample
    scan_cells: float  # Pairs times rows that one scan for proposals may visit.

    def _residual(self, draft: Draft) -> np.ndarray:
        _, moves, weights = self.sample.newton_step(draft)
        return moves * weights

    def _draw(self, draft: Draft, random: np.random.Generator) -> Sample:
        sample = self.sample
        scores, moves, weights = sample.newton_step(draft)
        rows, weights = _telling_rows(moves, weights, _EVOLUTION_ROWS, random)
        target = (scores + moves)[rows]
        return Sample(sample.inputs, sample.features[rows], target, weights, 0.0, 1.0)

    def _library(self, draft: Draft, evolved: Sequence[Expression]) -> Library:
        return super()._library(draft, [*evolved, *self._proposals(draft, len(evolved))])

    def _proposals(self, draft: Draft, salt: int) -> list[Expression]:
        """First factors are the draft's terms and columns, then as many others as time allows."""
        random = generator(self.seed, _SCAN_STREAM, draft.size, salt)
        _, moves, weights = self.sample.newton_step(draft)
        rows, weights = _telling_rows(moves, weights, _SCAN_ROWS, random)
        every_row, limits = self.polisher.rows, self.polisher.limits
        columns = every_row.columns[:, rows]
        terms = [term for term in draft.expressions if 1 < size(term) <= limits.term_size - 2]
        used = sorted(set().union(*map(variables, draft.expressions)))
        others = random.permutation(len(columns))[: int(self.scan_cells / columns.size)]
        indices = list(dict.fromkeys([*used, *others.tolist()]))
        term_values = evaluate(terms, every_row.columns, every_row.n_rows)[:, rows]
        firsts, values = [*terms, *map(Var, indices)], np.vstack([term_values, columns[indices]])
        found = propose(columns, firsts, values, moves[rows], weights, limits.operators)
        return [tree for tree in found if size(tree) <= limits.term_size]


def _telling_rows(
    moves: np.ndarray, weights: np.ndarray, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """At most about `count` rows, drawn by how much they matter, and weights that undo the bias."""
    weights = weights + 1e-3 * weights.mean()
    priorities = weights * (1 + np.abs(moves))
    chances = np.minimum(count * priorities / priorities.sum(), 1.0)
    if len(weights) <= count // 4:
        chances[:] = 1.0
    rows = np.flatnonzero(random.random(len(weights)) < chances)
    weights = weights[rows] / chances[rows]
    return rows, weights / weights.mean()
