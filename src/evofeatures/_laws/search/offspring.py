"""Makes the new forms of a round: starting points from each source, then fitted and shortened."""

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from evofeatures._laws.forms.algebra import Form, shape, tidy
from evofeatures._laws.forms.fitter import FormFitter
from evofeatures._laws.forms.length import EXACT, ROUNDING, Candidate
from evofeatures._laws.forms.rewrites import over_one_divisor, with_freed_numbers
from evofeatures._laws.search.archive import Archive, distinct
from evofeatures._laws.search.enumeration import enumerated
from evofeatures._laws.search.library import Library
from evofeatures._laws.search.moves import edited, grown
from evofeatures._laws.search.seeds import seeds

_WORK_PER_SEEDING, _WORK_PER_ENUMERATION = 1000, 500  # As `CompiledForm.work`.


class SearchSize(NamedTuple):
    """How much work a search does. `FULL` is for `method="law"`, and `BRIEF` for `auto`."""

    library_size: int
    seed_depth: int
    n_parts: int  # Products that short forms are enumerated from.
    n_transforms: int  # Transforms of the target that they are enumerated for.
    breadth: int  # Library entries tried for each family.
    n_refined: int  # Of one form's offspring.
    n_parents: int  # In a round.
    most_rows: int
    patience: float  # Rounds without gain, for each nat of a form that leaves no pattern.


FULL = SearchSize(3000, 5, 32, 5, 3, 6, 4, 4096, 0.3)
BRIEF = SearchSize(800, 2, 12, 2, 1, 3, 2, 1024, 0.05)


@dataclass(frozen=True)
class Breeder:
    """Makes and fits new forms. It only reads the archive, so threads may share it."""

    fitter: FormFitter
    archive: Archive
    size: SearchSize
    check: Callable[[], None]  # May raise, to abandon the round.

    def seeded(self, library: Library) -> list[Candidate]:
        self.fitter.work.append(_WORK_PER_SEEDING * len(self.fitter.rows))
        return self.refined(seeds(library, self.size.seed_depth), 3 * self.size.n_refined)

    def enumerated(self, library: Library) -> list[Candidate]:
        size, archive = self.size, self.archive
        self.fitter.work.append(_WORK_PER_ENUMERATION * size.n_parts**2)
        front = sorted(archive.front(), key=lambda c: c.length)
        leaders = [c.form for c in front if c.length <= archive.best.length]
        starts = enumerated(library, self.fitter.code, leaders, size.n_parts, size.n_transforms)
        return self.refined(starts, 2 * size.n_refined)

    def children(self, library: Library, parent: Candidate) -> list[Candidate]:
        """The best fitted forms that one edit or one library entry makes of `parent`."""
        breadth, starts = self.size.breadth, list(edited(parent.form, self.fitter.rows))
        if parent.error > EXACT:
            starts += grown(parent.form, library, breadth, with_curves=False)
            if loose := self._with_free_exponents(parent.form):
                starts += grown(loose.form, library, (breadth + 1) // 2, with_curves=True)
        return self.refined(starts, self.size.n_refined)

    def refined(self, starts: Iterable[Form], count: int) -> list[Candidate]:
        """Fits every start briefly. The best `count` have their exponents freed and rounded."""
        fitter, tried = self.fitter, []
        for start in dict.fromkeys(starts):
            self.check()
            if found := fitter.rough_fit(start):
                tried.append(fitter.tied(found))
        tried = distinct(tried)
        by_error, by_length = (
            sorted(tried, key=lambda c: math.log(c.error + ROUNDING) + penalty * c.length)
            for penalty in (0.01, 0.1)
        )
        by_cost = sorted(tried, key=lambda c: c.cost)
        ranked = (c for own in zip(by_error, by_length, by_cost, strict=True) for c in own)
        results = by_length[: 3 * count]
        least = min((c.error for c in (*tried, *self.archive)), default=0.0)
        for found in list(dict.fromkeys(ranked))[:count]:
            self.check()
            variants = map(tidy, self._variants(found, least))
            for form in {shape(own): own for own in variants if own}.values():
                if settled := fitter.regrouped_fit(form):
                    pruned = fitter.pruned(settled)
                    again = None if pruned is settled else fitter.regrouped_fit(pruned.form)
                    results.append(again or pruned)
        return results

    def _variants(self, found: Candidate, least_error: float) -> list[Form]:
        """The form with rounded exponents; and, if it is among the best, over a common divisor."""
        fitter = self.fitter
        forms = list(fitter.with_rounded_exponents(found.form))
        if found.error > EXACT and (loose := self._with_free_exponents(found.form)):
            forms += (
                fitter.with_rounded_exponents(loose.form) if loose.error < 0.9 * found.error else ()
            )
            if loose.error < 2 * least_error:
                forms += filter(None, [fitter.with_simplest_exponents(loose.form)])
        if found.error < 1.1 * least_error + EXACT:
            forms += itertools.islice(over_one_divisor(found.form), 2)
        return forms

    def _with_free_exponents(self, form: Form) -> Candidate | None:
        """Refits with free exponents. If a bracket is negative somewhere, only on the columns."""
        fitter = self.fitter
        return fitter.fit(with_freed_numbers(form, fitter.rows)) or fitter.fit(
            with_freed_numbers(form, fitter.rows, frees_brackets=False)
        )
