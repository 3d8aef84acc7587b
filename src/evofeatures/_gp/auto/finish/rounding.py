"""Gives a formula's constants as few digits as its accuracy allows.

They are rounded one at a time, and those still open move to make up for each.
"""

import math
from collections.abc import Iterator

import numpy as np

from evofeatures._gp.auto.polish.constants import Fitter, Point, with_values
from evofeatures._gp.auto.problem import Problem
from evofeatures._gp.auto.terms.rows import Rows
from evofeatures._gp.auto.terms.shapes import is_hinge
from evofeatures._model.sample import Draft
from evofeatures._trees.expression import Expression
from evofeatures._trees.numbers import round_to
from evofeatures._trees.primitives import LIMIT

# What rounding one constant may cost: in chi-square, but within these shares of the deviance.
_CHI_SQUARE, _SHARES = 0.03, (1e-5, 1e-4)
_RESOLUTION = 1e-11  # Of the null deviance. The search runs in float32.
_LEAST_DOUBT = 0.3  # Classes that a formula parts cleanly do not make its constants exact.
_NO_BEARING, _CERTAIN = 1e-50, 0.01
_OFFSET_CHI_SQUARE, _CLEAN = 3.0, 0.05  # A clean fit loses an offset that the data cannot see.


def rounded(
    draft: Draft, fitter: Fitter, problem: Problem, unexplained: float, care: float = 1.0
) -> Draft:
    """The slopes and the intercept are round in the user's units. More `care` keeps more digits."""
    terms = tuple(_with_plain_knots(term, fitter.rows) for term in draft.expressions)
    formula = fitter.parameters(draft := draft._replace(expressions=terms))
    if (point := fitter.point(formula)) is None:
        return draft
    system = fitter.linearise(draft, formula, point.quadratic)
    if problem.loss.is_likelihood and system.scales.min() < _NO_BEARING:
        # Rows that are classed with certainty have no curvature, and would place no constant.
        curvature = np.maximum(point.quadratic.curvature, _CERTAIN * fitter.loss.weights)
        point = point._replace(quadratic=point.quadratic._replace(curvature=curvature))
        system = fitter.linearise(draft, formula, point.quadratic)
    uncentre = np.eye(len(formula.values))
    uncentre[0] -= system.centers
    with np.errstate(all="ignore"):
        units = np.sqrt(np.outer(system.scales, system.scales))
        if not np.isfinite(scaled := system.curvature / units).all():
            return draft
        covariance = uncentre @ (np.linalg.pinv(scaled, hermitian=True) / units) @ uncentre.T
    noise = fitter.dispersion(point.quadratic.deviance)
    noise = max(noise, _LEAST_DOUBT * problem.loss.is_likelihood)
    least = _RESOLUTION * noise / max(unexplained, _RESOLUTION) + 1e-13
    allowance = noise * np.clip(_CHI_SQUARE / len(problem.whole), *_SHARES) / care + least
    offset_allowance = allowance
    if unexplained < _CLEAN and care == 1:
        offset_allowance += _OFFSET_CHI_SQUARE * noise / len(problem.whole)
    for share in (1.0, 1e-2, 1e-4):
        allowances = share * allowance, share * offset_allowance
        with np.errstate(all="ignore"):
            spread = covariance * len(point.scores)
            values = _in_turn(formula.values, spread, len(formula.roots), problem, *allowances)
        result = with_values(draft, formula._replace(values=values.clip(-LIMIT, LIMIT)))
        harm = _harm(fitter.point(fitter.parameters(result)), point)
        is_faithful = harm < 2 * (len(values) * allowance + offset_allowance)
        if is_faithful and not problem.rules.breaches(result.expressions, result.slopes):
            return result
    return draft


def _with_plain_knots(node: Expression, rows: Rows) -> Expression:
    """The same values on the rows, for the knots that no fit can place.

    A step's knot takes the fewest digits that it can. A hinge that no row reaches is a line.
    """
    if not isinstance(node, tuple):
        return node
    node = (node[0], *(_with_plain_knots(part, rows) for part in node[1:]))
    if is_hinge(node):
        plainer = [node[1]]
    elif node[0] == "gt":
        plainer = [
            ("gt", *(round_to(x, digits) if isinstance(x, float) else x for x in node[1:]))
            for digits in range(2, 9)
        ]
    else:
        return node
    *values, own = rows.values([*plainer, node])[:, : rows.n_rows]
    return next((form for form, v in zip(plainer, values, strict=True) if (v == own).all()), node)


def _in_turn(
    values: np.ndarray,
    covariance: np.ndarray,
    n_terms: int,
    problem: Problem,
    allowance: float,
    offset_allowance: float,
) -> np.ndarray:
    """The constants inside the terms come first, then the slopes, then the intercept."""
    values, center, scale = values.copy(), problem.center, problem.scale or 1.0

    def settle(j: int, choices: Iterator[float], allowance: float) -> bool:
        variance = max(covariance[j, j], 1e-300)
        choice = next((c for c in choices if (c - values[j]) ** 2 <= allowance * variance), None)
        if choice is not None:
            gains = covariance[j] / variance * is_open
            values[:] += gains * (choice - values[j])
            covariance[:] -= np.outer(gains, covariance[j])
            values[j], is_open[j] = choice, False
        return choice is not None

    is_open = np.ones(len(values), bool)
    has_no_offset = problem.loss.link == "identity" and settle(
        0, iter([-center / scale]), offset_allowance
    )
    for j in range(1 + n_terms, len(values)):
        settle(j, _roundings(float(values[j])), allowance)
    for j in range(n_terms, 0, -1):
        settle(j, (value / scale for value in _roundings(scale * float(values[j]))), allowance)
    if not has_no_offset:
        choices = _roundings(center + scale * float(values[0]))
        settle(0, ((value - center) / scale for value in choices), allowance)
    return values


def _roundings(value: float) -> Iterator[float]:
    return (round_to(value, digits) for digits in range(2, 17) if math.isfinite(value))


def _harm(moved: Point | None, point: Point) -> float:
    """About what the deviance would rise by, were `point` the best fit."""
    if moved is None:
        return math.inf
    return float(np.mean(point.quadratic.curvature * (moved.scores - point.scores) ** 2))
