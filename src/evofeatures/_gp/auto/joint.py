"""A formula for each output. Each is improved while the others are held still."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evofeatures._core.stored import stored
from evofeatures._gp.auto.polish.constants import Fitter
from evofeatures._gp.auto.polish.polisher import Fit, Polisher
from evofeatures._gp.auto.problem import Problem
from evofeatures._gp.auto.propose.scan import Scanner
from evofeatures._gp.auto.terms.price import Pricing
from evofeatures._gp.auto.terms.rows import Rows
from evofeatures._gp.auto.terms.rules import Rules
from evofeatures._gp.auto.terms.shapes import split_levels
from evofeatures._losses.base import Loss
from evofeatures._model.sample import Draft

_GIVEN_BACK = 0.25


@stored("archived-formula")
class Archived(NamedTuple):
    drafts: tuple[Draft, ...]
    error: float


class Joint:
    """`archive` has the cheapest formulas seen of each printed size."""

    def __init__(
        self,
        problem: Problem,
        drafts: Sequence[Draft],
        pricings: Sequence[Pricing],
        lessons: tuple[Rows, Loss] | None = None,
    ) -> None:
        """`lessons` are rows and a loss to fit in place of the problem's own."""
        self.problem, self.drafts, self.pricings = problem, list(drafts), list(pricings)
        self.rows, self.loss = lessons or (problem.rows, problem.loss)
        self.scores = np.column_stack([self.rows.scores(draft) for draft in drafts])
        self.archive: dict[int, Archived] = {}
        self._scanner = Scanner(self.rows) if lessons else problem.scanner

    @property
    def outputs(self) -> range:
        return range(len(self.drafts))

    def outputs_in_time(self) -> Iterator[int]:
        """The first, and the others while there is time: each costs a pass over all of them."""
        for output in self.outputs:
            if output and self.problem.job.budget.remaining() < 0:
                return
            yield output

    @property
    def size(self) -> int:
        """As printed."""
        return self.problem.overhead + sum(map(self.size_of, self.outputs))

    def size_of(self, output: int) -> int:
        return self.pricings[output].total(self.drafts[output].expressions).nodes

    def has_room(self) -> bool:
        """Whether the terms are within `n_components`."""
        rules = self._rules(0, self.problem.rules.size)
        return not self.problem.limits.n_terms or rules.has_room_for(self.drafts[0].expressions)

    def cost(self, formula: Archived | None = None) -> float:
        drafts, error = formula or (self.drafts, self.loss.deviance(self.scores))
        fees = (p.fee(p.total(d.expressions)) for p, d in zip(self.pricings, drafts, strict=True))
        return float(self.pricings[0].length(error) + sum(fees))

    def put(self, output: int, draft: Draft) -> None:
        self.scores[:, output], self.drafts[output] = self.rows.scores(draft), draft

    def put_all(self, drafts: Sequence[Draft]) -> None:
        for output, draft in enumerate(drafts):
            self.put(output, draft)

    def fitter(self, output: int) -> Fitter:
        """A term that several outputs may share must keep its constants."""
        return Fitter(self.rows, self.loss.given(self.scores, output), not self._shares_terms)

    def open(
        self,
        output: int,
        random: np.random.Generator,
        size: int | None = None,
        is_additive: bool = False,
    ) -> tuple[Polisher, Fit]:
        """A polisher of one output, which may grow to `size`, and that output as it stands."""
        problem, others = self.problem, self.size - self.size_of(output)
        rules = self._rules(output, min(size or problem.rules.size, problem.size_limit - others))
        rules = dataclasses.replace(rules, is_additive=is_additive)
        common = (self.pricings[output], rules, problem.job.budget, random)
        polisher = Polisher(self.fitter(output), self._scanner, *common)
        start = polisher.fit(self.drafts[output], max_steps=0)
        rest = self.loss.deviance(self.scores) - start.error if len(self.drafts) > 1 else 0.0

        def record(fit: Fit) -> None:
            drafts = (*self.drafts[:output], fit.draft, *self.drafts[output + 1 :])
            new, old = Archived(drafts, rest + fit.error), self.archive.get(others + fit.size)
            if fit.point and start.point and (old is None or self.cost(new) < self.cost(old)):
                self.archive[others + fit.size] = new

        record(start)
        return dataclasses.replace(polisher, record=record), start

    def refit(self, sweeps: int, max_steps: int = 20) -> None:
        """Fit the constants closely, an output at a time, for as long as there is time."""
        if self._is_constant:
            nulls = self.loss.null_scores().tolist()
            self.put_all([Draft((), np.zeros(0), null) for null in nulls])
            return
        for output in list(self.outputs) * (sweeps if len(self.drafts) > 1 else 1):
            if output and self.problem.job.budget.remaining() < 0:
                return
            draft, _, point = self.fitter(output).fit(self.drafts[output], max_steps, settled=1e-3)
            if point and not self.problem.rules.breaches(draft.expressions, draft.slopes):
                self.put(output, draft)

    def shrink(self) -> None:
        """A term that was chosen for its gain owes some of it to luck, so its slope is too large.

        Each slope gives back the share of its chi-square that luck could explain.
        """
        for output in () if self._is_constant else self.outputs_in_time():
            draft = self.drafts[output]
            pricing, loss = self.pricings[output], self.loss.given(self.scores, output)
            prices = map(pricing.term, draft.expressions)
            lucks = np.array([(p.in_table if p.table else p.alone).luck for p in prices])
            fitter = Fitter(self.rows, loss, False, _GIVEN_BACK * lucks / (draft.slopes**2 + 1e-60))
            shrunk, _, point = fitter.fit(draft, max_steps=4, settled=1e-3)
            if point and not self.problem.rules.breaches(shrunk.expressions, shrunk.slopes):
                self.put(output, shrunk)

    @property
    def _is_constant(self) -> bool:
        """The best constants are known. Fitted a class at a time, smoothed targets would drift."""
        return not any(draft.expressions for draft in self.drafts)

    @property
    def _shares_terms(self) -> bool:
        limits = self.problem.limits
        return len(self.drafts) > 1 and limits.n_terms is not None and limits.are_shared

    def _rules(self, output: int, size: int) -> Rules:
        rules = dataclasses.replace(self.problem.rules, size=size)
        if not self._shares_terms:
            return rules
        theirs = [(k, t) for k in self.outputs if k != output for t in self.drafts[k].expressions]
        tables = {(k, table) for k, t in theirs if (table := self.pricings[k].term(t).table)}
        shared = tuple(dict.fromkeys(term for _, term in theirs if not split_levels(term)[0]))
        return dataclasses.replace(rules, n_terms=rules.n_terms - len(tables), shared=shared)
