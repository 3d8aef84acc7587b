"""The whole search: a pool of forms that holds in any units, and one in the table's own.

The scale-free pool sees each column divided by its typical size, so nothing in it depends on the
units. There `x - y` and `sin(x)` need a fitted constant each. They have none in the natural pool,
which takes the numbers as they are. That one runs only while the first has no short form that fits.
"""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np

from evofeatures._laws.experiment import Experiment
from evofeatures._laws.forms.algebra import FUNCTIONS, GROUP, Form, shift_of, with_column
from evofeatures._laws.forms.compiled import Measurements, typical_logs
from evofeatures._laws.forms.fitter import FormFitter
from evofeatures._laws.forms.length import is_short
from evofeatures._laws.forms.rescaling import rescaled
from evofeatures._laws.forms.writing import Writer
from evofeatures._laws.residuals.patterns import PatternTest
from evofeatures._laws.search.guesses import guesses
from evofeatures._laws.search.offspring import SearchSize
from evofeatures._laws.search.pool import OPENING_ROUNDS, Pool
from evofeatures._model.describe import printed_size
from evofeatures._search.loop import OutOfTime, Record
from evofeatures._trees.printing import to_text


class LawSearch:
    """Runs the two pools in turn. Temperatures in degrees are made absolute for the search."""

    def __init__(self, experiment: Experiment, rows: Measurements, size: SearchSize) -> None:
        table, units = experiment.table, experiment.units
        learns_weights = experiment.scatter == "auto"
        self._job = job = table.job
        self._features = table.features
        self._origins = units.origins if units else [0.0] * len(rows.columns)
        functions = frozenset(f for f in FUNCTIONS if f in (GROUP, *(job.operators or FUNCTIONS)))
        self.fitter, self.test = FormFitter(rows, functions), PatternTest(rows.columns)

        columns = rows.columns + np.array(self._origins)[:, None]
        is_positive = tuple(map(any, zip(rows.is_positive, self._origins, strict=True)))
        absolute = dataclasses.replace(rows, columns=columns, is_positive=is_positive)
        starts = list(guesses(table, self._origins))
        dimensions = units.dimensions if units else None
        self.natural = Pool(
            FormFitter(absolute, functions), self.test, size, learns_weights, starts, dimensions
        )

        sizes = np.exp(typical_logs(np.vstack([columns, rows.target])))
        *self._sizes, self._target_size = sizes.tolist()
        scaled = Measurements(
            columns / sizes[:-1, None],
            rows.target / sizes[-1],
            rows.root_weights / rows.root_weights.max(),
            is_positive,
        )
        *inverses, target_inverse = (1 / sizes).tolist()
        starts = list(filter(None, (rescaled(own, inverses, target_inverse) for own in starts)))
        self.scale_free = Pool(
            FormFitter(scaled, functions, is_scale_free=True),
            self.test,
            size,
            learns_weights,
            starts,
        )

    @property
    def pools(self) -> list[Pool]:
        """The pools that hold any form."""
        return [pool for pool in (self.scale_free, self.natural) if pool.archive]

    @property
    def has_origins(self) -> bool:
        return any(self._origins)

    @property
    def has_converged(self) -> bool:
        return self._next_pool() is None

    def open(self, limits: Iterable[float], n_pools: int = 2) -> None:
        """Runs each pool's opening rounds, one for each of `limits`.

        A pool stops early if its best form leaves more of the variance than the next limit. The
        very first round runs however short the time.
        """
        limits = list(limits)
        try:
            for pool in (self.scale_free, self.natural)[:n_pools]:
                for limit in limits:
                    if pool.n_rounds and (pool.has_converged or pool.archive.best.error > limit):
                        break
                    self._run_round(pool)
                if self._has_short_fit():
                    break
        except OutOfTime:
            self._job.budget.cut_short = "max_time"
        except KeyboardInterrupt:
            self._job.budget.interrupt()

    def extend(self, work: int) -> None:
        """Runs rounds until the search has converged, or its total work reaches `work`."""
        while self.scale_free.work + self.natural.work < work and (pool := self._next_pool()):
            self._run_round(pool)

    def record(self) -> Record:
        """The best form's share of unexplained variance, and its printed size."""
        if not self.pools:
            return {"best_fitness": 1.0, "size": 1}
        best = min((pool.archive.best for pool in self.pools), key=lambda found: found.error)
        return {"best_fitness": best.error, "size": printed_size(Writer().sum(best.form))}

    def texts(self) -> Iterator[list[str]]:
        """For a callback: the pools' forms over the user's columns, the least costly first."""
        held = [(found, pool) for pool in self.pools for found in pool.archive]
        labels = [self._job.encoding.label(feature) for feature in self._features]
        for found, pool in sorted(held, key=lambda pair: pair[0].cost):
            if form := self.in_table_units(pool, found.form):
                yield [to_text(Writer().sum(form), labels.__getitem__)]

    def in_table_units(self, pool: Pool, form: Form, is_scale_free: bool = False) -> Form | None:
        """Converts one of a pool's forms to the units of the user's columns and target.

        With `is_scale_free`, coefficients that are exact only in those units become free.
        """
        result: Form | None = form
        if pool is self.scale_free:
            result = rescaled(form, self._sizes, self._target_size)
        elif is_scale_free:
            result = rescaled(form, [1.0] * len(self._sizes), 1.0)
        for column, origin in enumerate(self._origins):
            if result and origin:
                result = with_column(result, column, shift_of(column, origin))
        return result

    def _has_short_fit(self) -> bool:
        """Whether the scale-free pool has a short form that leaves no pattern."""
        pool = self.scale_free
        if not pool.archive or pool.pattern.is_significant:
            return False
        return is_short(pool.archive.best, len(pool.rows))

    def _next_pool(self) -> Pool | None:
        """The pool that runs the next round, or None if the search has converged."""
        free, natural = self.scale_free, self.natural
        if free.n_rounds < OPENING_ROUNDS and not free.has_converged:
            return free
        if self._has_short_fit():
            return None if free.has_converged else free
        if natural.has_converged:
            return None
        is_natural_next = (
            free.has_converged or not natural.pattern.is_significant or natural.work <= free.work
        )
        return natural if is_natural_next else free

    def _run_round(self, pool: Pool) -> None:
        if self.scale_free.n_rounds:
            self._job.budget.check()
        pool.run_round(self._job.threads, self._job.budget.check)
