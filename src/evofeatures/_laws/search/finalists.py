"""Fits the search's best forms precisely, snaps their numbers to simple ones, and ranks them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from evofeatures._laws.forms.algebra import Form, mapped
from evofeatures._laws.forms.compiled import CompiledForm
from evofeatures._laws.forms.customary import customary
from evofeatures._laws.forms.dimensions import Dimensions
from evofeatures._laws.forms.fitter import FormFitter
from evofeatures._laws.forms.length import EXACT, Candidate
from evofeatures._laws.forms.snapping import simplest, snapped
from evofeatures._laws.search.archive import fit_key
from evofeatures._laws.search.driver import LawSearch
from evofeatures._laws.search.pool import FIRST_ROWS, Pool
from evofeatures._search.loop import Budget

# In nats: the odds against a table whose units make a law's coefficients exact. A form pays this
# once, and then nothing for the 1 in `x + 1`. Otherwise that 1 costs what any constant does.
_NATURAL_UNITS = 8.0
_HOPELESS = 40.0  # A form this many nats behind the best is dropped.


class Finalist(NamedTuple):
    found: Candidate  # In the table's units.
    cost: float  # Its description length, with any penalty for relying on the table's units.


class Finalists:
    """Refits the pools' forms under one set of weights: those given, or else the search's own."""

    def __init__(
        self, search: LawSearch, budget: Budget, root_weights: np.ndarray | None = None
    ) -> None:
        self._search, self._budget = search, budget
        if root_weights is None:
            root_weights = min(
                search.pools, key=lambda pool: pool.pattern.is_significant
            ).rows.root_weights
        self.fitter = search.fitter.weighted(root_weights)

    def best(self, count: int) -> list[Finalist]:
        """Up to `count` forms from each pool, the cheapest first."""
        results: list[Finalist] = []
        for pool in self._search.pools:
            fitter, ranked = self._fitter(pool), pool.archive.by_cost()
            for start in varied(ranked, 3)[:count]:
                if results and (self._is_late() or start.cost > ranked[0].cost + _HOPELESS):
                    break
                if not (found := fitter.regrouped_fit(start.form)):
                    continue
                if all(found.cost < other.cost + _HOPELESS for other in results):
                    results += self._finalist(_shortened(found, fitter), pool, may_snap=True)
        distinct: dict[float, Finalist] = {}
        for result in sorted(results, key=lambda own: own.cost):
            distinct.setdefault(fit_key(result.found.error), result)
        return list(distinct.values())

    def simpler(self, count: int) -> Iterator[Finalist]:
        """Forms for the Pareto front: the best of each length, and of each number of constants."""
        for pool in self._search.pools:
            fitter, archive = self._fitter(pool), pool.archive
            chosen = [
                *archive.front(count),
                *self._partial_sums(archive.best.form, fitter.on(fitter.rows.head(FIRST_ROWS))),
                *{c.n_free: c for c in sorted(archive, key=lambda c: -c.error)}.values(),
            ]
            for place, start in enumerate(sorted(dict.fromkeys(chosen), key=lambda c: c.length)):
                if place > 1 and self._is_late():
                    break
                if found := fitter.converged_fit(start.form, max(50_000 // len(fitter.rows), 2)):
                    yield from self._finalist(found, pool, may_snap=False)

    def _fitter(self, pool: Pool) -> FormFitter:
        root_weights = self.fitter.rows.root_weights
        return pool.fitter.weighted(root_weights / root_weights.max())

    def _is_late(self) -> bool:
        return self._budget.remaining() < 0 or self._budget.cut_short == "interrupted"

    def _finalist(self, start: Candidate, pool: Pool, may_snap: bool) -> Iterator[Finalist]:
        """Yields a pool's form refitted in the table's units, or nothing if it overflows there."""
        search, fitter = self._search, self.fitter
        form, dimensions = search.in_table_units(pool, start.form), search.natural.dimensions
        if form and may_snap:
            found = fitter.precise_fit(_with_measured_free(form, fitter, dimensions))
        else:
            found = fitter.fit(form, 0)
        if not found:
            return
        if search.has_origins:  # The 273.15 of a temperature may merge with a constant.
            found = fitter.pruned(fitter.regrouped_fit(found.form) or found)
        if may_snap:
            is_open = ~_has_unit(found.form, dimensions) | (found.error < EXACT)
            found = snapped(found, fitter, is_open)
        cost = found.cost + _NATURAL_UNITS
        cost = min(cost, start.cost) if pool is search.scale_free else cost
        yield Finalist(as_customary(found, fitter), cost)

    def _partial_sums(self, form: Form, fitter: FormFitter) -> Iterator[Candidate]:
        """Drops the least useful term repeatedly. A short search has not met these sums."""
        while len(form) > 1 and not self._is_late():
            cuts = (fitter.rough_fit(form[:j] + form[j + 1 :]) for j in range(len(form)))
            found = min(filter(None, cuts), key=lambda c: c.error, default=None)
            if not found or len(found.form) >= len(form):
                return
            form = found.form
            yield found


def varied(ranked: Iterable[Candidate], most: int) -> list[Candidate]:
    """Keeps the first `most` of each set of forms that differ only in their numbers."""
    seen: Counter[Form] = Counter()
    kept = []
    for found in ranked:
        seen[outline := mapped(found.form, lambda _: 0.0)] += 1
        if seen[outline] <= most:
            kept.append(found)
    return kept


def as_customary(found: Candidate, fitter: FormFitter) -> Candidate:
    """The candidate written the customary way, if that needs no more constants."""
    if (usual := customary(found.form)) != found.form:
        same = fitter.fit(usual, 2)
        if same and same.n_free == found.n_free:
            return found._replace(form=same.form)
    return found


def _shortened(found: Candidate, fitter: FormFitter) -> Candidate:
    """Drops needless terms, and snaps the exponents that the rows allow."""
    found = snapped(fitter.pruned(fitter.precise_fit(found.form) or found), fitter, np.False_)
    shorter = fitter.regrouped_fit(fitter.pruned(found).form)
    if shorter and shorter.cost < found.cost:
        return snapped(fitter.precise_fit(shorter.form) or shorter, fitter, np.False_)
    return found


def _has_unit(form: Form, dimensions: Dimensions | None) -> np.ndarray:
    """Whether each coefficient must carry a unit."""
    if not dimensions:
        return np.array(False)
    return np.array([not np.allclose(own, 0) for own in dimensions.of_coefficients(form)])


def _with_measured_free(form: Form, fitter: FormFitter, dimensions: Dimensions | None) -> Form:
    """Frees each coefficient that has a unit: it is measured, even if the search took it for 1.

    A 2 or a pi that the search has put in is also freed, and must snap back as any other would.
    """
    compiled = CompiledForm(form, fitter.rows)
    sizes = np.abs(compiled.numbers[: compiled.n_products]).tolist()
    is_simple = [size != 1 and simplest(size, 0.0) is not None for size in sizes]
    compiled.is_free[: compiled.n_products] |= _has_unit(form, dimensions) | np.array(is_simple)
    return compiled.form()
