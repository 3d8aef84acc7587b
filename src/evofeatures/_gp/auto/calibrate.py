"""Measures, from a fit's residuals, how much a term could gain by luck."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from evofeatures._core.stored import stored
from evofeatures._gp.auto.problem import Problem
from evofeatures._gp.auto.terms.price import EXACT, Pricing
from evofeatures._gp.auto.terms.shapes import leaves
from evofeatures._losses.base import Loss
from evofeatures._model.sample import Draft

# Where many terms have proved real, the next one likely is too. A short formula gets no such trust.
_FEW_TERMS, _MOST_LENIENT = 4, 0.55


@stored("calibration")
class Calibration(NamedTuple):
    """The fields of a `Pricing` that depend on the residuals."""

    per_luck: float
    per_effort: float
    floor: float | None
    repeats: np.ndarray
    n_used: int


def calibrate(
    problem: Problem, loss: Loss, scores: np.ndarray, null_score: float, draft: Draft
) -> Calibration:
    """For the loss of one output."""
    deviance, pull, curvature = loss.quadratic(scores)
    null = loss.quadratic(np.full(len(loss), null_score))
    repeats, total = _repeats(problem, pull), curvature.sum() + 1e-300
    used = {problem.variables.sources[x.index] for term in draft.expressions for x in leaves(term)}
    leniency = max(math.sqrt(_FEW_TERMS / max(len(draft.expressions), _FEW_TERMS)), _MOST_LENIENT)
    per_row = leniency / len(loss)
    if loss.is_likelihood:
        dispersion = loss.weights @ null.curvature / (null.curvature.sum() + 1e-300)
        return Calibration(
            dispersion * per_row, 4 * null.curvature.mean(), None, repeats, len(used)
        )
    floor = EXACT * null.deviance + 1e-300
    dispersion = (pull @ pull / total + floor) / (deviance + floor)
    return Calibration(max(dispersion, 0.5) * per_row, 1.0, floor, repeats, len(used))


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
