"""Measures, from a fit's residuals, how much a term could gain by luck."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from evofeatures._core.stored import stored
from evofeatures._gp.auto.polish.constants import Fitter
from evofeatures._gp.auto.polish.forecast import Forecast
from evofeatures._gp.auto.problem import Problem
from evofeatures._gp.auto.terms.price import EXACT, Pricing
from evofeatures._gp.auto.terms.rows import Rows
from evofeatures._gp.auto.terms.shapes import leaves
from evofeatures._losses.base import Loss
from evofeatures._model.sample import Draft
from evofeatures._trees.expression import Expression, Var

# A term is proved if it gains this many times its full luck, and modest if less than the second.
_PROVED, _MODEST = 1.3, 12.0
_STRICTEST, _MOST_LENIENT, _FEW_TERMS = 1.15, 0.44, 1.6
_HALF_TRUSTED_ROWS = 500  # On few rows, each lucky term makes the next look real.
_CLOSE_FIT, _DEAREST_PAGE = 0.025, 4.0  # With so little unexplained, a share of it is worth less.
_ALIKE = 0.98  # A rank correlation.


@stored("calibration")
class Calibration(NamedTuple):
    """The fields of a `Pricing` that depend on the residuals."""

    per_luck: float
    per_effort: float
    floor: float | None
    repeats: np.ndarray
    n_used: float = 0.0
    per_page: float = 1.0
    twins: tuple[int, ...] = ()


def calibrate(
    problem: Problem,
    loss: Loss,
    scores: np.ndarray,
    null_score: float,
    draft: Draft,
    twins: tuple[int, ...] = (),
) -> Calibration:
    """For the loss of one output.

    Where many modest terms have proved real, the next one likely is too, and luck costs less. Only
    terms that would pay the full price count, so that lucky ones cannot let more of their kind in.
    """
    full = _at_full_price(problem, loss, scores, null_score)
    merits = _merits(Fitter(problem.rows, loss), draft, pricing_of(problem, full))
    proved = [term for term, merit in merits.items() if merit > _PROVED]
    modest = [term for term in proved if merits[term] < _MODEST]
    used = {problem.variables.sources[x.index] for term in modest for x in leaves(term)}
    leniency = max(1 / math.sqrt(1 + len(modest) / _FEW_TERMS), _MOST_LENIENT)
    trust = len(loss) ** 2 / (len(loss) ** 2 + _HALF_TRUSTED_ROWS**2)
    leaders = sorted(proved, key=merits.__getitem__, reverse=True)
    return full._replace(
        per_luck=_STRICTEST * leniency**trust * full.per_luck,
        n_used=(len(used) + 1) ** trust,
        twins=_twins(problem.rows, leaders, twins),
    )


def _twins(rows: Rows, terms: list[Expression], known: tuple[int, ...]) -> tuple[int, ...]:
    """The variables that rank the rows almost as one does that a formula took first."""
    twins = set(known)
    for j in dict.fromkeys(x.index for term in terms for x in leaves(term) if type(x) is Var):
        if j not in twins:
            twins.update(
                {*np.flatnonzero(np.abs(rows.ranks @ rows.ranks[j]) > _ALIKE).tolist()} - {j}
            )
    return tuple(sorted(twins))


def _at_full_price(
    problem: Problem, loss: Loss, scores: np.ndarray, null_score: float
) -> Calibration:
    deviance, pull, curvature = loss.quadratic(scores)
    null = loss.quadratic(np.full(len(loss), null_score))
    repeats, total = _repeats(problem, pull), curvature.sum() + 1e-300
    if loss.is_likelihood:
        dispersion = loss.weights @ null.curvature / (null.curvature.sum() + 1e-300)
        return Calibration(dispersion / len(loss), 4 * null.curvature.mean(), None, repeats)
    floor = EXACT * null.deviance + 1e-300
    dispersion = (pull @ pull / total + floor) / (deviance + floor)
    per_page = min(1 + (_CLOSE_FIT * null.deviance / (deviance + floor)) ** 2, _DEAREST_PAGE)
    return Calibration(max(dispersion, 0.5) / len(loss), 1.0, floor, repeats, per_page=per_page)


def _merits(fitter: Fitter, draft: Draft, pricing: Pricing) -> dict[Expression, float]:
    """What the formula would lose without each term, over the price of that term's luck."""
    _, error, point = fitter.fit(draft, max_steps=0)
    if not (point and (forecast := Forecast.of(fitter, draft, point, [], []))):
        return {}
    merits = {}
    for place, term in enumerate(draft.expressions):
        gain = pricing.length(error + max(forecast.without(place)[0], 0.0)) - pricing.length(error)
        merits[term] = gain / (pricing.per_luck * pricing.term(term).alone.luck + 1e-300)
    return merits


def pricing_of(problem: Problem, calibration: Calibration) -> Pricing:
    job, weights, parsimony = problem.job, problem.loss.weights, problem.settings.parsimony
    return Pricing(
        problem.variables,
        len(set(job.encoding.sources.tolist())),
        calibration.n_used,
        float(weights.sum() ** 2 / (weights @ weights)),
        parsimony * float(calibration.per_luck),
        parsimony * float(calibration.per_effort),
        calibration.floor,
        calibration.repeats,
        calibration.per_page,
        frozenset(calibration.twins),
        problem.rules.operators if job.operators else frozenset(),
    )


def _repeats(problem: Problem, pull: np.ndarray) -> np.ndarray:
    """For each variable, the variance of its slope with the rows in groups, over that without."""
    variables, rows, groups = problem.variables, problem.rows, problem.groups
    if groups is None:
        return np.ones(len(variables.inputs))
    membership = csr_array((pull, (groups, np.arange(len(groups)))))
    centred = rows.columns[: len(variables.inputs), : rows.n_rows].T - variables.means
    ratios = ((membership @ centred) ** 2).sum(axis=0) / (pull**2 @ centred**2 + 1e-300)
    for first, category in variables.categories.items():
        ratios[first] = ratios[[level.feature for level in category.levels]].mean()
    return np.maximum(ratios, 1.0)
