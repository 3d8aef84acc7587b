"""One search for a form, in rounds that each extend the most promising forms so far.

Forms are tried on few rows. More are taken only when what is left to explain is lost in the noise.
"""

import dataclasses
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from evofeatures._core.stored import stored
from evofeatures._core.threads import Threads
from evofeatures._laws.forms.algebra import Form, filled, free_numbers, shape, sums
from evofeatures._laws.forms.compiled import CompiledForm, Measurements
from evofeatures._laws.forms.dimensions import Dimensions
from evofeatures._laws.forms.fitter import FormFitter
from evofeatures._laws.forms.length import EXACT, Candidate
from evofeatures._laws.residuals.patterns import Pattern, PatternTest
from evofeatures._laws.residuals.scatter import likeliest_noise_model
from evofeatures._laws.search.archive import Archive
from evofeatures._laws.search.library import Library
from evofeatures._laws.search.offspring import Breeder, SearchSize
from evofeatures._laws.search.seeds import power_laws

FIRST_ROWS, _ENOUGH_ROWS, _SHORT_TABLE = 256, 50, 1000
OPENING_ROUNDS = 3  # Power laws, then seeds, then the first enumeration.
_REFITTED, _MOST_IDLE = 40, 12
_WORK_PER_ROUND = 30_000  # As `CompiledForm.work`.
_ENUMERATION_PERIOD = 6  # In rounds. Each enumeration uses parts of the best forms so far.


@stored("law-pool")
class PoolState(NamedTuple):
    """A pool as plain data, for a checkpoint. Its field names are stored."""

    candidates: list[tuple]  # Each one's shape and free numbers, then its other fields.
    extended: list[Form]
    n_rows: int
    roots: np.ndarray  # The square roots of the rows' weights.
    pattern: tuple[float, bool]
    n_rounds: int
    n_idle: int
    seeding_round: int
    work: int


@dataclasses.dataclass
class Pool:
    """An archive of forms, with the rows and weights that they are fitted on."""

    fitter: FormFitter  # On all the rows, which are in random order, with their present weights.
    test: PatternTest
    size: SearchSize
    learns_weights: bool  # Whether the weights follow the scatter that the best forms leave.
    guesses: list[Form]  # The first round starts from these too.
    dimensions: Dimensions | None = None

    def __post_init__(self) -> None:
        self.archive, self.pattern = Archive(), Pattern(1.0, True)
        self.n_rounds = self._n_idle = self.work = 0
        self._given_rows = rows = self.rows
        self._n_rows = len(rows) if len(rows) < 2 * FIRST_ROWS else FIRST_ROWS
        self._seeding_round = 1  # Seeds are drawn again if the weights change much.
        self._library: Library | None = None

    @property
    def rows(self) -> Measurements:
        return self.fitter.rows

    @property
    def has_converged(self) -> bool:
        """Whether the best form leaves no pattern, and no cheaper one has been found lately."""
        if not self.archive:
            return self.n_rounds > 0
        best, patience = self.archive.best, self.size.patience
        if best.error < EXACT:
            return self._n_idle >= min(patience * (best.length - 45), OPENING_ROUNDS)
        if self.pattern.is_significant:
            return False
        (_, factors), *others = best.form
        is_product = factors and not others and len(list(sums(best.form))) == 1
        if is_product and best.n_free == 1 and len(self.rows) >= _ENOUGH_ROWS:
            return True  # No other form is much shorter than a product of exact powers.
        excess = best.length - 10 - 3 * len(self.rows.columns)
        if len(self.rows) < _ENOUGH_ROWS:  # A pattern would hardly show, and rivals abound.
            excess = max(excess, _MOST_IDLE)
        return self.n_rounds >= OPENING_ROUNDS and self._n_idle >= min(
            patience * excess, _MOST_IDLE
        )

    def run_round(self, threads: Threads, check: Callable[[], None]) -> None:
        """Makes and admits one round of forms. `check` may raise to abandon any round but the
        first.
        """
        archive, fitter = self.archive, self.fitter.on(self.rows.head(self._n_rows))
        before = archive.best if archive else None
        breeder = Breeder(fitter, archive, self.size, check if self.n_rounds else lambda: None)
        with np.errstate(all="ignore"):
            parents = self._parents() if self.n_rounds > 1 else []
            tasks = self._tasks(breeder, parents)
            results: list[list[Candidate]] = [[] for _ in tasks]

            def run(_: int, index: int, __: int) -> None:
                with np.errstate(all="ignore"):  # Each thread has its own setting.
                    results[index] = tasks[index]()

            threads.share(run, len(tasks), 1)
            archive.extended.update(dict.fromkeys(shape(parent.form) for parent in parents))
            archive.admit(found for own in results for found in own)
            self.n_rounds += 1
            self.work += _WORK_PER_ROUND + sum(fitter.work)
            if archive:
                is_idle = before and archive.best.cost > before.cost - 1
                self._n_idle = self._n_idle + 1 if is_idle else 0
                self._review(has_changed=not is_idle)

    def state(self) -> PoolState:
        items = self.archive.by_shape.items()
        return PoolState(
            [(key, free_numbers(c.form), *c[1:]) for key, c in items],
            list(self.archive.extended),
            self._n_rows,
            self.rows.root_weights,
            (self.pattern.share, self.pattern.is_significant),
            self.n_rounds,
            self._n_idle,
            self._seeding_round,
            self.work,
        )

    def restore(self, state: PoolState, has_same_rows: bool = True) -> None:
        """Continues from a state. Unless it `has_same_rows` in the same order, refits its forms."""
        self.archive.by_shape = {
            key: Candidate(filled(key, own), *rest) for key, own, *rest in state.candidates
        }
        self.archive.extended, self.pattern = dict.fromkeys(state.extended), Pattern(*state.pattern)
        self.n_rounds, self._n_idle = state.n_rounds, state.n_idle
        self._seeding_round, self.work = state.seeding_round, state.work
        if has_same_rows:
            self._n_rows, self.fitter = state.n_rows, self.fitter.weighted(state.roots)
        else:
            with np.errstate(all="ignore"):
                self._refit(self.rows.root_weights, min(state.n_rows, len(self.rows)))
                self._review(has_changed=True)

    def _tasks(
        self, breeder: Breeder, parents: list[Candidate]
    ) -> list[Callable[[], list[Candidate]]]:
        """The parts of a round, which are independent of each other."""
        rows = breeder.fitter.rows
        if not self.n_rounds:
            starts = [*self.guesses, *power_laws(rows, self.dimensions)]
            return [partial(breeder.refined, starts, len(starts))]
        if not self._library or len(self._library.rows) != len(rows):
            self._library = Library(rows, self.size.library_size, self.dimensions)
        library, age = self._library, self.n_rounds - self._seeding_round
        library.rows = rows  # With the present weights.
        tasks: list[Callable[[], list[Candidate]]] = []
        if age == 0:
            tasks.append(partial(breeder.seeded, library))
        if age % _ENUMERATION_PERIOD == 1 and self.archive.best.error > EXACT:
            tasks.append(partial(breeder.enumerated, library))
        return tasks + [partial(breeder.children, library, parent) for parent in parents]

    def _parents(self) -> list[Candidate]:
        """The forms to extend in this round: fewer on more rows, where each costs more."""
        count = max(round(self.size.n_parents * min(FIRST_ROWS / self._n_rows, 1) ** 0.5), 1)
        noise = 0.9 * self.archive.best.error * (1 - self.pattern.share)
        return self.archive.parents(count, (self.n_rounds - 2) * count, noise)

    def _review(self, has_changed: bool) -> None:
        """Tests the best form on every row, and changes the weights or the rows if need be."""
        root_weights, n_rows = self.rows.root_weights, self._n_rows
        if has_changed or len(self.rows) < _SHORT_TABLE:
            self._discard_undefined()
            if self.archive:
                root_weights = self._test_best()
        if not self.archive:
            return
        error = self.archive.best.error
        is_faint = self.pattern.share * n_rows < 60 and error > 1e-8
        if (
            is_faint
            and (self.pattern.is_significant or error > 1e-3)
            and self.n_rounds >= OPENING_ROUNDS
        ):
            n_rows = max(min(4 * n_rows, len(self.rows), self.size.most_rows), n_rows)
        change = _change(self.rows.root_weights, root_weights)
        if change > 0.8 and self._seeding_round < _ENUMERATION_PERIOD:
            self._seeding_round = self.n_rounds
        if n_rows > self._n_rows:
            self.archive.extended, self._n_idle = {}, 0
        if n_rows > self._n_rows or change > 0.3:
            self._refit(root_weights, n_rows)

    def _test_best(self) -> np.ndarray:
        """Sets `pattern` from the best form under the likeliest weights. Returns their roots."""
        best, root_weights = self.archive.best, self.rows.root_weights
        form = best.form
        if best.error > EXACT and self.learns_weights:
            leaders: Iterable[Candidate] = [best]
            if len(self.rows) < _SHORT_TABLE:
                leaders = dict.fromkeys([*self.archive.by_cost()[:8], *self.archive.front(8)])
            if scatter := likeliest_noise_model(leaders, self._given_rows, self.test):
                _, form, root_weights = scatter
        compiled = CompiledForm(form, dataclasses.replace(self.rows, root_weights=root_weights))
        self.pattern = self.test.of_fit(compiled)
        return root_weights

    def _refit(self, root_weights: np.ndarray, n_rows: int) -> None:
        """Changes the weights or the number of rows, and refits the forms nearest the front."""
        self.fitter, self._n_rows = self.fitter.weighted(root_weights), n_rows
        fitter = self.fitter.on(self.rows.head(n_rows))
        refitted = [fitter.converged_fit(c.form) for c in self.archive.front(_REFITTED)]
        self.archive.by_shape = {}
        self.archive.admit(filter(None, refitted))

    def _discard_undefined(self) -> None:
        """Drops the best forms until one has a value on all rows, fitted to or not."""
        for key, found in sorted(self.archive.by_shape.items(), key=lambda item: item[1].cost):
            if CompiledForm(found.form, self.rows).fit(0) < math.inf:
                break
            del self.archive.by_shape[key]


def _change(old: np.ndarray, new: np.ndarray) -> float:
    """The standard deviation of the log ratio of two sets of weights; 1 if the outliers differ."""
    if not np.array_equal(old > 0, new > 0):
        return 1.0
    return float(np.std(np.log(new[old > 0] / old[old > 0])))
