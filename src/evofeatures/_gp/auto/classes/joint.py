"""The classes' formulas together: each is refitted given the scores of the others."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from evofeatures._gp.auto.classes.rounds import ClassRounds
from evofeatures._gp.auto.classes.sample import ClassSample, Labelled
from evofeatures._gp.auto.polish import Polisher
from evofeatures._gp.auto.rows import make_rows
from evofeatures._gp.auto.tariff import Tariff
from evofeatures._model.classes import every_score, probabilities
from evofeatures._model.head import means_and_spreads
from evofeatures._model.sample import Draft
from evofeatures._model.scaling import UNGUARDED_REACH, standard_inputs
from evofeatures._trees.expression import Expression, Var, size
from evofeatures._trees.nodes import NODES_PER_WEIGHT


class Joint:
    """A draft for each output, on some rows. Their scores go through a softmax.

    With the others held still, one class's part of that likelihood is a logistic one with an
    offset, so the machinery for one class improves the whole.
    """

    def __init__(
        self, rows: Labelled, drafts: Sequence[Draft], searches: Sequence[ClassRounds]
    ) -> None:
        self.rows, self.drafts, self._searches = rows, list(drafts), searches
        self._any_class = rows.of_class(0)
        self._outputs = np.column_stack([self._any_class.predict(draft) for draft in drafts])

    def probabilities(self) -> np.ndarray:
        return probabilities(self._outputs)

    def sample(self, output: int) -> ClassSample:
        scores = every_score(self._outputs)
        code = output + scores.shape[1] - len(self.drafts)
        return self.rows.of_class(code, -logsumexp(np.delete(scores, code, axis=1), axis=1))

    def rounds(self, output: int, tariff: Tariff | None = None) -> ClassRounds:
        search, sample = self._searches[output], self.sample(output)
        before = search.polisher
        polisher = Polisher(
            make_rows(sample), tariff or before.tariff, before.limits, before.budget
        )
        return dataclasses.replace(search, sample=sample, polisher=polisher)

    def put(self, output: int, draft: Draft) -> None:
        self._outputs[:, output] = self._any_class.predict(draft)
        self.drafts[output] = draft

    def refit(self, sweeps: int) -> None:
        """Fit the constants, a class at a time."""
        for _ in range(sweeps if len(self.drafts) > 1 else 1):
            for output, draft in enumerate(self.drafts):
                self.put(output, self.rounds(output).polisher.fit(draft).draft)

    def within(self, n_terms: int, max_size: int | None) -> "Joint":
        """With only the terms of greatest effect, which all classes then share if there is room."""
        effects: dict[Expression, float] = defaultdict(float)
        for draft in self.drafts:
            values = self._any_class.values(draft.expressions)
            spreads = means_and_spreads(values, self.rows.weights)[1]
            for term, effect in zip(draft.expressions, abs(draft.slopes) * spreads, strict=True):
                effects[term] += effect
        if len(effects) <= n_terms:
            return self
        kept = sorted(effects, key=lambda term: -effects[term])[:n_terms]
        full_size = sum(map(size, kept)) + len(self.drafts) * (1 + NODES_PER_WEIGHT * n_terms)
        shares = full_size <= (max_size or full_size)
        # As columns of a table, the terms keep their constants, and so stay the same in each class.
        values = np.ascontiguousarray(self._any_class.values(kept).T)
        inputs = standard_inputs(values, self.rows.weights, UNGUARDED_REACH)
        own = [
            tuple(Var(j) for j, term in enumerate(kept) if shares or term in draft.expressions)
            for draft in self.drafts
        ]
        linear = Joint(
            dataclasses.replace(self.rows, inputs=inputs, features=values),
            [Draft(terms, np.zeros(len(terms)), 0.0) for terms in own],
            self._searches,
        )
        linear.refit(sweeps=3)
        drafts = []
        for draft in linear.drafts:
            used = [inputs[var.index] for var in draft.expressions if isinstance(var, Var)]
            slopes = draft.slopes / [source.scale for source in used]
            intercept = draft.intercept - slopes @ [source.center for source in used]
            drafts.append(Draft(tuple(kept[source.feature] for source in used), slopes, intercept))
        return Joint(self.rows, drafts, self._searches)
