"""The pool of fitted forms, and the rounds that extend its most promising ones.

Forms are tried on few rows. More are taken only when what is left to explain is lost in the noise.
"""

import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from evofeatures._core.stored import stored
from evofeatures._core.threads import Threads
from evofeatures._gp.law.dimensions import Dimensions
from evofeatures._gp.law.fitting import Measurements, Trial
from evofeatures._gp.law.forms import FUNCTIONS, Form, filled, free_numbers, shape, tidy
from evofeatures._gp.law.length import ROUNDING, Candidate, Scale
from evofeatures._gp.law.library import Library
from evofeatures._gp.law.moves import edited, grown
from evofeatures._gp.law.noise import Pattern, PatternTest, scatter_roots
from evofeatures._gp.law.seeds import power_laws, seeds
from evofeatures._gp.law.shorten import Judge, loosened

EXACT = 1e-20  # A share of the variance.
FIRST_ROWS = 256
_KEPT, _REFITTED = 400, 40
_LONGEST = 170.0  # In nats.
# What a nat of length must take off the log of the error. Without the high prices, nothing would
# lead back from a long approximation to a short exact form.
_PRICES = (0.0, 0.12, 0.05, 0.25)


class Effort(NamedTuple):
    library_size: int
    seed_depth: int
    breadth: int  # Library entries tried for each family.
    n_refined: int  # Of one form's offspring.
    per_round: int  # Forms extended.
    most_rows: int
    patience: float  # Rounds without gain, for each nat of a form that leaves no pattern.


FULL = Effort(3000, 5, 3, 6, 4, 4096, 0.15)
CHEAP = Effort(800, 2, 1, 3, 2, 1024, 0.0)


@stored("law-pool")
class PoolState(NamedTuple):
    candidates: list[tuple]  # Each one's shape and free numbers, then its other fields.
    extended: list[Form]
    n_rows: int
    roots: np.ndarray
    pattern: tuple[float, bool]
    n_rounds: int
    n_idle: int


class Pool:
    """`rows` are in random order. Unless `scatter_is_known`, their weights follow the best fit."""

    def __init__(
        self,
        rows: Measurements,
        effort: Effort,
        dimensions: Dimensions | None = None,
        functions: Iterable[str] = FUNCTIONS,
        scatter_is_known: bool = False,
    ) -> None:
        self.rows, self.effort, self.dimensions = rows, effort, dimensions
        self._given_roots, self._scatter_is_known = rows.roots, scatter_is_known
        self._functions = frozenset(functions)
        self.test = PatternTest(rows.columns)
        self._known_library: Library | None = None
        self.candidates: dict[Form, Candidate] = {}
        self._extended: dict[Form, None] = {}
        self.n_rows = len(rows) if len(rows) < 2 * FIRST_ROWS else FIRST_ROWS
        self.pattern = Pattern(1.0, True)
        self.n_rounds = self._n_idle = 0

    @property
    def best(self) -> Candidate:
        return min(self.candidates.values(), key=lambda found: found.cost)

    @property
    def is_settled(self) -> bool:
        """Whether the best form leaves nothing to explain, and no shorter one has come lately."""
        if not self.candidates:
            return self.n_rounds > 0
        best = self.best
        if best.error < EXACT:
            return self._n_idle >= min(self.effort.patience * (best.length - 45), 3)
        patience = self.effort.patience * (best.length - 15 - 3 * len(self.rows.columns))
        return not self.pattern.is_real and self._n_idle >= patience

    def judge(self, rows: Measurements) -> Judge:
        return Judge(rows, Scale(len(rows), len(rows.columns), self.dimensions), self._functions)

    def play(
        self, threads: Threads, check: Callable[[], None], starts: Iterable[Form] = ()
    ) -> None:
        """One round. `check` may raise to abandon it."""
        judge = self.judge(self.rows.head(self.n_rows))
        before = self.best if self.candidates else None
        parents = self._parents() if self.n_rounds > 1 else []
        results: list[list[Candidate]] = [[] for _ in parents]
        library = self._library(judge.rows) if self.n_rounds else None

        def extend(_: int, index: int, __: int) -> None:
            assert library
            with np.errstate(all="ignore"):
                results[index] = self._offspring(parents[index], judge, library, check)

        with np.errstate(all="ignore"):
            if not library:
                first = [*starts, *power_laws(judge.rows, self.dimensions)]
                results = [self._refined(first, judge, len(first), lambda: None)]
            elif self.n_rounds == 1:
                first = list(seeds(library, self.dimensions, self.effort.seed_depth))
                results = [self._refined(first, judge, 3 * self.effort.n_refined, check)]
            threads.share(extend, len(parents), 1)
            self._extended.update(dict.fromkeys(shape(parent.form) for parent in parents))
            self._admit(found for own in results for found in own)
            self.n_rounds += 1
            if self.candidates:
                is_idle = before and self.best.cost > before.cost - 1
                self._n_idle = self._n_idle + 1 if is_idle else 0
                self._review(has_changed=not is_idle)

    def state(self) -> PoolState:
        candidates = [(k, free_numbers(c.form), *c[1:]) for k, c in self.candidates.items()]
        progress = tuple(self.pattern), self.n_rounds, self._n_idle
        return PoolState(candidates, list(self._extended), self.n_rows, self.rows.roots, *progress)  # type: ignore[arg-type]

    def restore(self, state: PoolState) -> None:
        self.candidates = {
            k: Candidate(filled(k, own), *rest) for k, own, *rest in state.candidates
        }
        self._extended, self.pattern = dict.fromkeys(state.extended), Pattern(*state.pattern)
        self.n_rows, self.n_rounds, self._n_idle = state.n_rows, state.n_rounds, state.n_idle
        self.rows = dataclasses.replace(self.rows, roots=state.roots)

    def _library(self, rows: Measurements) -> Library:
        if not self._known_library or len(self._known_library.rows) != len(rows):
            self._known_library = Library(rows, self.effort.library_size, self.dimensions)
        self._known_library.rows = rows  # With today's weights.
        return self._known_library

    def _parents(self) -> list[Candidate]:
        fresh = [c for key, c in self.candidates.items() if key not in self._extended]
        if not fresh:
            return []
        count = max(round(self.effort.per_round * min(1.5 * FIRST_ROWS / self.n_rows, 1) ** 0.7), 1)
        noise = 0.9 * self.best.error * (1 - self.pattern.share)
        misfits = np.log([max(c.error - noise, 0.05 * noise) + ROUNDING for c in fresh])
        lengths, costs = np.array([(c.length, c.cost) for c in fresh]).T
        chosen: list[int] = []
        for turn in range(min(count, len(fresh))):
            price = _PRICES[((self.n_rounds - 2) * count + turn) % len(_PRICES)]
            merits = (
                misfits + price * lengths if price else costs + 1e6 * (lengths > 0.8 * _LONGEST)
            )
            merits[chosen] = np.inf
            chosen.append(int(merits.argmin()))
        return [fresh[j] for j in chosen]

    def _offspring(
        self, parent: Candidate, judge: Judge, library: Library, check: Callable[[], None]
    ) -> list[Candidate]:
        effort, starts = self.effort, list(edited(parent.form, judge.rows))
        if parent.error > EXACT:
            starts += grown(parent.form, library, effort.breadth, with_curves=False)
            loose = _loosely_fitted(parent.form, judge)
            if loose:
                starts += grown(loose.form, library, (effort.breadth + 1) // 2, with_curves=True)
        return self._refined(starts, judge, effort.n_refined, check)

    def _refined(
        self, starts: list[Form], judge: Judge, count: int, check: Callable[[], None]
    ) -> list[Candidate]:
        """Fits every start briefly. The best few also have their exponents freed, then rounded."""
        tried = []
        for start in dict.fromkeys(starts):
            check()
            if found := judge.fit(start, 10, 1e-2):
                tried.append(found)
        tried = _distinct(tried)
        by_error = sorted(tried, key=lambda c: math.log(c.error + ROUNDING) + 0.01 * c.length)
        by_length = sorted(tried, key=lambda c: math.log(c.error + ROUNDING) + 0.1 * c.length)
        by_cost = sorted(tried, key=lambda c: c.cost)
        ranked = (c for own in zip(by_error, by_length, by_cost, strict=True) for c in own)
        results = by_length[: 3 * count]
        for found in list(dict.fromkeys(ranked))[:count]:
            check()
            forms = list(judge.rounded(found.form))
            if found.error > EXACT and (loose := _loosely_fitted(found.form, judge)):
                forms += judge.rounded(loose.form) if loose.error < 0.9 * found.error else ()
            for form in {shape(own): own for own in map(tidy, forms) if own}.values():
                if settled := judge.settled(form):
                    pruned = judge.pruned(settled)
                    again = None if pruned is settled else judge.settled(pruned.form)
                    results.append(again or pruned)
        return results

    def _admit(self, found: Iterable[Candidate]) -> None:
        for new in found:
            old = self.candidates.get(key := shape(new.form))
            if new.length < _LONGEST and (not old or new.cost < old.cost):
                self.candidates[key] = new
                if old and new.error < 0.5 * old.error:
                    self._extended.pop(key, None)
        kept = _distinct(self.candidates.values())
        if len(kept) > _KEPT:
            kept = nearest_the_front(kept, _KEPT)
        is_kept = set(map(id, kept))
        self.candidates = {key: c for key, c in self.candidates.items() if id(c) in is_kept}

    def _review(self, has_changed: bool) -> None:
        """Tests the best form on every row, and changes the weights or the rows if need be."""
        roots, n_rows = self.rows.roots, self.n_rows
        if has_changed:
            trial = Trial(self.best.form, self.rows)
            error = trial.fit(6)
            fitted = trial.predict()
            if error == math.inf:  # It has no value on some row that it was not fitted to.
                self._discard_undefined()
                return
            if error > EXACT and not self._scatter_is_known:
                roots = self._given_roots * scatter_roots(
                    self.rows.target, fitted, self._given_roots**2
                )
            residuals = (self.rows.target - fitted) * roots
            self.pattern = self.test(residuals, fitted) if error > EXACT else Pattern(0.0, False)
        is_faint = self.pattern.share * n_rows < 60 and self.best.error > 1e-8
        if is_faint and (self.pattern.is_real or self.best.error > 1e-3) and self.n_rounds > 2:
            n_rows = max(min(4 * n_rows, len(self.rows), self.effort.most_rows), n_rows)
        if n_rows > self.n_rows or np.std(np.log(roots / self.rows.roots)) > 0.3:
            if n_rows > self.n_rows:
                self._extended, self._n_idle = {}, 0
            self.rows, self.n_rows = dataclasses.replace(self.rows, roots=roots), n_rows
            judge = self.judge(self.rows.head(n_rows))
            leaders = nearest_the_front(self.candidates.values(), _REFITTED)
            refitted = list(filter(None, (judge.fit(c.form, 10, 0.1 / n_rows) for c in leaders)))
            self.candidates = {}
            self._admit(refitted)

    def _discard_undefined(self) -> None:
        for key, found in sorted(self.candidates.items(), key=lambda item: item[1].cost):
            if np.isfinite(Trial(found.form, self.rows).predict()).all():
                break
            del self.candidates[key]
        if self.candidates:
            self._review(has_changed=True)


def _loosely_fitted(form: Form, judge: Judge) -> Candidate | None:
    """A bracket that is negative somewhere cannot take a free exponent."""
    return judge.fit(loosened(form, judge.rows), 30) or judge.fit(
        loosened(form, judge.rows, frees_brackets=False), 30
    )


def _distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Of forms that fit alike to six digits, the shortest."""
    found: dict[float, Candidate] = {}
    for own in sorted(candidates, key=lambda c: c.length):
        found.setdefault(round(math.log(own.error + ROUNDING), 6), own)
    return list(found.values())


def nearest_the_front(candidates: Iterable[Candidate], count: int) -> list[Candidate]:
    """The forms that the fewest others beat in both length and error."""
    listed = list(candidates)
    lengths, errors = np.array([(c.length, c.error) for c in listed]).T
    n_better = ((lengths <= lengths[:, None]) & (errors <= errors[:, None])).sum(axis=1)
    order = sorted(range(len(listed)), key=lambda j: (n_better[j], listed[j].cost))
    return [listed[j] for j in order[:count]]
