"""Chooses one form for several batches, among those that the search found in one of them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evofeatures._laws.equations.batches import separate_fit, with_shared_constants
from evofeatures._laws.equations.fit import Fit
from evofeatures._laws.experiment import Experiment
from evofeatures._laws.forms.compiled import CompiledForm, Measurements
from evofeatures._laws.forms.length import Candidate, CodeLength
from evofeatures._laws.forms.naming import named
from evofeatures._laws.residuals.scatter import reweighted
from evofeatures._laws.search.archive import distinct, fit_key
from evofeatures._laws.search.driver import LawSearch
from evofeatures._laws.search.finalists import as_customary
from evofeatures._laws.search.pool import FIRST_ROWS

_LEAST_ROWS = 8  # Of a batch that is searched alone.
_SCREENED, _SCREENING_BATCHES, _PER_COUNT = 60, 8, 3


class BatchedForm(NamedTuple):
    found: Candidate  # In the batch that was searched.
    fit: Fit
    cost: float


def searched_rows(rows: Measurements) -> Measurements:
    """The rows to search on: the largest batch, or all rows as one if every batch is small."""
    sizes = np.bincount(rows.batch_codes)
    if sizes.max() >= _LEAST_ROWS:
        return rows.batch(int(sizes.argmax()))
    return replace(rows, batches=None, n_batches=1)


def best_across_batches(
    search: LawSearch, experiment: Experiment, root_weights: np.ndarray | None = None
) -> list[BatchedForm]:
    """Fits the search's forms to all the batches, and returns them cheapest first.

    Without `root_weights`, the weights are learnt from the best form's residuals. Forms are
    screened with every constant fitted per batch. That overcharges a form whose constants can be
    shared, so the best few of each number of constants go on.
    """
    rows, forms = experiment.tested_rows, distinct(_forms(search))

    def screened() -> list[Candidate]:
        parts = [rows.batch(code).head(FIRST_ROWS) for code in range(rows.n_batches)]
        costs = {found: _separate_cost(found, parts[:_SCREENING_BATCHES]) for found in forms}
        return sorted((found for found in costs if costs[found] < math.inf), key=costs.__getitem__)

    def fitted(found: Candidate) -> Fit:
        curve, constants = named(found.form, search.fitter.rows, experiment.names)
        return separate_fit(curve, rows, [constants])

    if root_weights is None and experiment.scatter == "auto" and (ranked := screened()):
        root_weights = reweighted(fitted(ranked[0])).rows.root_weights
    rows = rows if root_weights is None else replace(rows, root_weights=root_weights)
    code, ranked = CodeLength(len(rows), len(rows.columns)), screened()
    results: list[BatchedForm] = []
    for place, found in enumerate(ranked):
        if results and experiment.job.budget.remaining() < 0:
            break
        n_alike = sum(other.n_free == found.n_free for other in ranked[:place])
        if n_alike >= _PER_COUNT or found.n_free > ranked[0].n_free + 2:
            continue
        if (fit := fitted(found)).error < math.inf:
            fit = with_shared_constants(fit)
            length = code.length(found.form) + code.per_constant * (fit.n_free - found.n_free)
            results.append(
                BatchedForm(found, fit, length + code.residual_length(fit.error, fit.n_free))
            )
    by_fit: dict[float, BatchedForm] = {}
    for own in sorted(results, key=lambda own: own.cost):
        by_fit.setdefault(fit_key(own.fit.error), own)
    return list(by_fit.values())


def _forms(search: LawSearch) -> Iterator[Candidate]:
    """The search's cheapest forms and its Pareto front, in the table's units."""
    fitter = search.fitter
    for pool in search.pools:
        archive = pool.archive
        for start in dict.fromkeys([*archive.by_cost()[:_SCREENED], *archive.front(_SCREENED)]):
            # What is exact in one batch need not be so in the others.
            form = search.in_table_units(pool, start.form, is_scale_free=True)
            if found := fitter.fit(form, 0):
                yield as_customary(found, fitter)


def _separate_cost(found: Candidate, parts: list[Measurements]) -> float:
    """A form's description length when all its constants are fitted to each part alone."""
    squares = sum(CompiledForm(found.form, part).fit() * part.squares for part in parts)
    code = CodeLength(sum(map(len, parts)), len(parts[0].columns))
    n_free = min(found.n_free * len(parts), code.n_rows - 2)
    length = code.length(found.form) + code.per_constant * (n_free - found.n_free)
    return length + code.residual_length(squares / sum(part.squares for part in parts), n_free)
