"""Ends a search: chooses a form, fits it to every row, and gives its verdict."""

import dataclasses
import functools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from evofeatures._laws import formula as formulas
from evofeatures._laws.equations.fit import Fit
from evofeatures._laws.experiment import TESTED_ROWS, Experiment
from evofeatures._laws.forms.compiled import Measurements
from evofeatures._laws.forms.fitter import FormFitter
from evofeatures._laws.forms.length import Candidate, is_short
from evofeatures._laws.forms.naming import named
from evofeatures._laws.forms.snapping import snapped_coefficients
from evofeatures._laws.record import record
from evofeatures._laws.residuals.patterns import PatternTest
from evofeatures._laws.residuals.scatter import likeliest_noise_model
from evofeatures._laws.residuals.verdict import Diagnostics, Finding, among_rivals, verdict_of
from evofeatures._laws.search.across_batches import best_across_batches
from evofeatures._laws.search.driver import LawSearch
from evofeatures._laws.search.finalists import Finalist, Finalists, varied
from evofeatures._laws.units import without_unit
from evofeatures._model.assemble import Scored
from evofeatures._model.describe import model_size
from evofeatures._model.formula import Formula
from evofeatures._model.law import LawRecord, measured
from evofeatures._model.predict import predict
from evofeatures._search.job import FormulaJob
from evofeatures._trees.expression import from_postfix, subtrees
from evofeatures._trees.primitives import UNPROTECTED

RIVAL_MARGIN = 5.0  # A form within so many nats of the best is its rival. That is odds of 150 to 1.
_MOST_RIVALS = 4


class Conclusion(NamedTuple):
    """The chosen formula, with the record and the fit behind it."""

    chosen: Scored
    others: list[Scored]  # For the front.
    law: LawRecord
    is_refuted: bool
    fit: Fit
    length: float  # Of the form, in nats.


def conclude(
    search: LawSearch, experiment: Experiment, n_finalists: int, has_front: bool = True
) -> Conclusion | None:
    """Chooses among the search's best forms. None if none keeps to the user's limits."""
    finalists = Finalists(search, experiment.job.budget)
    fitter, best = finalists.fitter, finalists.best(n_finalists)
    simpler = finalists.simpler(n_finalists) if has_front else ()
    usable = dict(
        _usable(sorted([*best, *simpler], key=lambda finalist: finalist.cost), fitter, experiment)
    )
    if not usable:
        return None
    rows, least = fitter.rows, next(iter(usable)).cost

    @functools.cache
    def finding_of(finalist: Finalist) -> Finding:
        fit = _fit(finalist.found, rows, experiment)
        return judge(fit, experiment, is_short(finalist.found, len(rows)), search.test)

    # Take the cheapest close form that the residual tests do not refute, or else the cheapest.
    close = [
        finalist
        for finalist in usable
        if finalist.cost == least or (finalist in best and finalist.cost < least + RIVAL_MARGIN)
    ]
    unrefuted = [finalist for finalist in close if not finding_of(finalist).is_refuted]
    first = (unrefuted or close)[0]
    found, formula, finding = first.found, usable.pop(first), finding_of(first)
    rivals = varied((finalist.found for finalist in unrefuted[1:]), 1)[:_MOST_RIVALS]
    finding = among_rivals(
        finding, (finalist.cost - first.cost for finalist in unrefuted if finalist.found in rivals)
    )
    if len(experiment.rows) > len(rows) and experiment.job.budget.remaining() > 0:
        whole = _fitter_on_every_row(found, fitter, search.test, experiment)
        refitted = whole.converged_fit(found.form)
        if refitted and (final := formulas.of_form(refitted, whole.rows, experiment)):
            found, formula, rows = refitted, final, whole.rows
    remarks = [
        f"{exact:.4g} is taken as exact: it fits as {' +/- '.join(measured(value, error))}."
        for exact, value, error in snapped_coefficients(found, rows)
        if finding.verdict != "exact"
    ]
    fit = _fit(found, rows, experiment)
    law = record(
        fit, finding, experiment, remarks, [_fit(finalist, rows, experiment) for finalist in rivals]
    )
    front = [scored(finalist, experiment) for finalist in usable.values()] if has_front else []
    chosen = scored(formula, experiment, len(experiment.job.target))
    length = found.length + first.cost - first.found.cost
    return Conclusion(chosen, front, law, finding.is_refuted, fit, length)


def simpler_formulas(search: LawSearch, experiment: Experiment, count: int) -> list[Scored]:
    """Shorter forms for the Pareto front, after `conclude` was called with `has_front=False`."""
    finalists = Finalists(search, experiment.job.budget)
    usable = _usable(list(finalists.simpler(count)), finalists.fitter, experiment)
    return [scored(formula, experiment) for _, formula in usable]


def conclude_batches(search: LawSearch, experiment: Experiment) -> Conclusion | None:
    """As `conclude`, for one form in several batches."""
    ranked = best_across_batches(search, experiment)
    written = {place: formulas.of_fit(own.fit, experiment) for place, own in enumerate(ranked)}
    usable = {j: own for j, own in written.items() if own and is_allowed(own, experiment.job)}
    if not usable:
        return None
    first, *others = (ranked[place] for place in usable)
    finding = judge(first.fit, experiment, is_short(first.found, len(first.fit.rows)))
    close = [
        own for own in others if own.cost < first.cost + RIVAL_MARGIN and not finding.is_refuted
    ]
    close = close[:_MOST_RIVALS]
    finding = among_rivals(finding, (own.cost - first.cost for own in close))
    fit = on_every_row(first.fit, experiment)
    formula = formulas.of_fit(fit, experiment) or next(iter(usable.values()))
    chosen = scored(formula, experiment, len(experiment.job.target))
    law = record(fit, finding, experiment, rivals=[own.fit for own in close])
    front = [scored(own, experiment) for own in usable.values()]
    return Conclusion(chosen, front, law, finding.is_refuted, fit, first.found.length)


def judge(
    fit: Fit, experiment: Experiment, is_short: bool, test: PatternTest | None = None
) -> Finding:
    """The verdict on a fit, from the tests of its residuals."""
    others = experiment.table.others(len(fit.rows), experiment.batch_feature)
    diagnostics = Diagnostics(
        test or PatternTest(fit.rows.columns), others, experiment.scatter == "given"
    )
    return verdict_of(fit, diagnostics, is_short, is_given=experiment.curve is not None)


def on_every_row(fit: Fit, experiment: Experiment) -> Fit:
    """Refits a fit of the tested rows to the whole table, interpolating its weights by size."""
    rows = experiment.rows
    if len(rows) == len(fit.rows):
        return fit
    whole = dataclasses.replace(fit, rows=rows)
    sizes, shares = np.abs(fit.fitted), fit.rows.root_weights / experiment.tested_rows.root_weights
    order = sizes.argsort()
    root_weights = rows.root_weights * np.interp(np.abs(whole.fitted), sizes[order], shares[order])
    return whole.weighted(root_weights).optimised(0.1 / len(rows))


def scored(formula: Formula, experiment: Experiment, n_rows: int = TESTED_ROWS) -> Scored:
    """The formula with its R2, on at most `n_rows` rows and only on rows of known batches."""
    job, order = experiment.job, experiment.table.order
    is_whole = len(job.target) <= n_rows and experiment.batch_feature is None
    rows = slice(None) if is_whole else order[:n_rows]
    target, weights = job.target[rows], job.weights[rows]
    spread = weights @ (target - np.average(target, weights=weights)) ** 2
    squares = weights @ (target - predict(formula, job.features[rows])[:, 0]) ** 2
    return Scored(formula, max(float(1 - squares / spread), -np.finfo(float).max))


def is_allowed(formula: Formula, job: FormulaJob) -> bool:
    """Whether the formula keeps to the job's `operators`, `max_size` and `n_components`."""
    nodes = (node for term in formula.terms for node in subtrees(from_postfix(term.program)))
    used = {node[0] for node in nodes if isinstance(node, tuple)}
    return (
        used <= {UNPROTECTED.get(name, name) for name in job.operators or used}
        and model_size(formula) <= (job.max_size or math.inf)
        and len(formula.terms) <= (job.n_components or math.inf)
    )


def _usable(
    ranked: list[Finalist], fitter: FormFitter, experiment: Experiment
) -> Iterable[tuple[Finalist, Formula]]:
    """Each finalist that has a formula within the user's limits, with that formula."""
    for own in ranked:
        formula = formulas.of_form(own.found, fitter.rows, experiment)
        if formula and is_allowed(formula, experiment.job):
            yield own, formula


def _fit(found: Candidate, rows: Measurements, experiment: Experiment) -> Fit:
    """The candidate as a fit with named constants."""
    job = experiment.job
    taken = [without_unit(name) for name in (*job.encoding.names, job.target_name)]
    curve, constants = named(found.form, rows, taken)
    return Fit.at(curve, rows, constants)


def _fitter_on_every_row(
    found: Candidate, fitter: FormFitter, test: PatternTest, experiment: Experiment
) -> FormFitter:
    """A fitter for the whole table, with the weights that suit the candidate's residuals."""
    rows = experiment.rows
    if experiment.scatter == "auto" and (scatter := likeliest_noise_model([found], rows, test)):
        rows = dataclasses.replace(rows, root_weights=scatter.root_weights)
    return fitter.on(rows)
