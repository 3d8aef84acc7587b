"""Local search on one formula: keep each edit that pays for its nodes, and refit the constants."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evofeatures._core.stored import stored
from evofeatures._gp.auto.constants import Layout, fit_constants, lay_out, new_tape
from evofeatures._gp.auto.edits import OPERATORS_NEEDED, Edit, Kind, apply, tidy
from evofeatures._gp.auto.forecast import Forecast, Library, forecast
from evofeatures._gp.auto.rows import Rows
from evofeatures._gp.auto.tariff import Limits, Tariff
from evofeatures._model.predict import divide_by_zero
from evofeatures._model.sample import Draft
from evofeatures._search.loop import Budget
from evofeatures._trees.expression import Expression, flatten, from_nodes
from evofeatures._trees.nodes import MAX_HEIGHT

_TRIAL_STEPS, _FULL_STEPS = 6, 20
_EDITS_PER_PASS = 150
_FAILURES_PER_KIND = 2  # In one pass. The forecast is linear, so some promises are false.
_TALLEST_TO_GROW = MAX_HEIGHT // 2


@stored("fit")
class Fit(NamedTuple):
    draft: Draft
    error: float
    cost: float


class Polisher:
    def __init__(self, rows: Rows, tariff: Tariff, limits: Limits, budget: Budget) -> None:
        self.rows, self.tariff, self.limits, self.budget = rows, tariff, limits, budget
        self.archive: dict[int, Fit] = {}  # The most accurate formula seen at each size.
        self._tape = new_tape(0, rows.n_rows)
        operators = set(limits.operators)
        self._kinds = [kind for kind in Kind if OPERATORS_NEEDED.get(kind, set()) <= operators]

    def fit(self, draft: Draft, max_steps: int = _FULL_STEPS, to_beat: float = math.inf) -> Fit:
        """Simplify a draft, less any term that divides by zero, and fit its constants."""
        unsound = divide_by_zero(draft.expressions, self.rows.columns, self.rows.n_rows)
        pairs = zip(draft.expressions, unsound, strict=True)
        sound = tuple(0.0 if is_unsound else term for term, is_unsound in pairs)
        draft = tidy(draft._replace(expressions=sound), self.limits.operators)
        size = draft.size
        if size >= len(self._tape.values):
            self._tape = new_tape(2 * size, self.rows.n_rows)
        affordable = self.tariff.error_at(to_beat, size)
        draft, error = fit_constants(draft, self.rows, self._tape, max_steps, affordable)
        fit = Fit(draft, error, float(self.tariff.cost(error, size)))
        if size not in self.archive or error < self.archive[size].error:
            self.archive[size] = fit
        return fit

    def polish(self, draft: Draft, library: Library, max_passes: int) -> Fit:
        """Stops at the deadline, but a formula with no terms yet always gets one pass."""
        best = self.fit(draft)
        failed: set[tuple] = set()
        for _ in range(max_passes):
            timed = bool(best.draft.expressions)
            if timed and self.budget.remaining() <= 0:
                break
            start, best = best, self._try_edits(best, library, failed, timed)
            if best is start:
                break
        return self.fit(best.draft)

    def _try_edits(self, best: Fit, library: Library, failed: set[tuple], timed: bool) -> Fit:
        """One pass over one forecast. It goes stale, so a term is edited at most once."""
        unedited: list[int | None] = list(range(len(best.draft.expressions)))
        failures: Counter[Kind] = Counter()
        for edit, signature in self._promising(best, library):
            is_addition = edit.kind == Kind.ADD_TERM
            if timed and self.budget.remaining() <= 0:
                break
            if failures[edit.kind] >= _FAILURES_PER_KIND or signature in failed:
                continue
            if not (is_addition or edit.term in unedited):
                continue
            place = len(unedited) if is_addition else unedited.index(edit.term)
            # Each refit simplifies every term, and now and then that reshapes an unedited one.
            if (
                not is_addition
                and _shape(best.draft.expressions[place : place + 1]) != signature[2]
            ):
                continue
            draft = apply(best.draft, edit._replace(term=place))
            if draft.size > self.limits.size or len(draft.expressions) > self.limits.terms:
                continue
            trial = self.fit(draft, _TRIAL_STEPS, best.cost)
            if trial.cost < best.cost - 1e-9:
                is_dropped = len(trial.draft.expressions) < len(best.draft.expressions)
                unedited[place : place + 1] = [] if is_dropped else [None]
                best = trial
            else:
                failures[edit.kind] += 1
                failed.add(signature)
        return best

    def _promising(self, fit: Fit, library: Library) -> Iterator[tuple[Edit, tuple]]:
        """Edits forecast to lower the cost, best first, each with a key that outlives a refit."""
        if fit.error == math.inf:
            return
        layout, size = lay_out(fit.draft), fit.draft.size
        with np.errstate(all="ignore"):
            edits = forecast(layout, self.rows, self._tape, library)
            if edits is None:
                return
            error = np.maximum(fit.error + edits.error_change, 0)
            costs = self.tariff.cost(error, size + edits.size_change)
        room = self.limits.size - size
        is_open = (edits.size_change != 0) & (edits.size_change <= room) & (costs < fit.cost)
        rows = np.flatnonzero(is_open & np.isin(edits.kind, self._kinds))
        # Equal forecasts are one edit in disguise: copies of a tree, or either side of a sum.
        rows = rows[np.unique(costs[rows].round(8), return_index=True)[1]]
        for row in rows[:_EDITS_PER_PASS]:
            yield from self._describe(edits, row, layout, library)

    def _describe(
        self, edits: Forecast, row: int, layout: Layout, library: Library
    ) -> Iterator[tuple[Edit, tuple]]:
        kind, node, argument = Kind(edits.kind[row]), int(edits.node[row]), edits.argument[row]
        if kind == Kind.ADD_TERM:
            yield Edit(kind, -1, 0, from_nodes(library.trees[node])), (kind, node)
            return
        term = int(layout.roots.searchsorted(node, side="right")) - 1
        root, growth = int(layout.roots[term]), edits.size_change[row]
        tree = layout.nodes[root : root + layout.nodes["size"][root]]
        is_full = len(tree) + growth > self.limits.term_size or tree["height"][0] > _TALLEST_TO_GROW
        signature = (kind, node - root, tree["code"].tobytes(), tree["variable"].tobytes())
        if kind == Kind.HOIST:
            branch, start = 1, int(argument) + 1
            while start < node:
                branch, start = branch + 1, start + int(layout.nodes["size"][start])
            yield Edit(kind, term, int(argument) - root, branch), signature
        elif growth < 0 or not is_full:
            yield Edit(kind, term, node - root, float(argument)), signature


def _shape(terms: Sequence[Expression]) -> bytes:
    return flatten(terms)[0]["code"].tobytes()
