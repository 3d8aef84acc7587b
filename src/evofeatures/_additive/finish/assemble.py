"""Joins the outputs' lines into one formula, and fits its intercepts and bounds on all rows."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from evofeatures._additive.columns import SIGNED, Columns
from evofeatures._additive.finish.lines import Line
from evofeatures._additive.problem import Problem
from evofeatures._losses.totals import balancing_shifts
from evofeatures._model.assemble import Scored
from evofeatures._model.formula import Formula, Input, Output, Program, Term
from evofeatures._model.predict import term_blocks
from evofeatures._model.scaling import finite
from evofeatures._trees.expression import Expression, from_postfix, subtrees, variables
from evofeatures._trees.numbers import round_between, round_outward

_WIDEST = 1e300  # Stands for no bound, in a file.
_LOG_REACH, _LARGEST_LOG = math.log(10), 700.0  # Of the guard on a score under the log link.
_TOTALS, _COUNTS = 1e-5, 5e-7  # How closely the rounded intercept keeps a total, or one of counts.


def draft(outputs: Sequence[Sequence[Line]], problem: Problem) -> Formula:
    """The formula with a stand-in for each intercept. It is at least as large as the final one."""
    used: dict[Input, int] = {}
    terms = [_over_inputs(line.term, problem.columns, used) for own in outputs for line in own]
    low, high = _bounds(problem)
    heads, start = [], 0
    for own in outputs:
        weights = [0.0] * len(terms)
        weights[start : start + len(own)] = (float(finite(line.weight)) for line in own)
        shown = low > -math.inf and bool(own), high < math.inf and bool(own)
        heads.append(Output(1.0 * problem.loss.has_intercept, tuple(weights), low, high, *shown))
        start += len(own)
    link, exposure = problem.loss.link, problem.job.exposure
    return Formula(
        tuple(used), tuple(terms), tuple(heads), link, exposure, is_sized_as_printed=True
    )


def assemble(formula: Formula, problem: Problem, means: np.ndarray, step: float) -> Scored:
    """`means` has about each output's mean score, and `step` is the rounding of the lines."""
    job, loss, scale = problem.job, problem.loss, problem.scale or 1.0
    weights = np.array([head.weights for head in formula.outputs]) / scale
    shares, sums = loss.weights / len(loss), np.zeros((len(loss), len(weights)))
    first, moments = None, np.zeros((2, len(formula.terms)))
    for rows, values in term_blocks(formula, job.features) if formula.terms else ():
        sums[rows] = (weights @ values).T
        first = values[:, :1].copy() if first is None else first
        values = values - first
        moments += values @ shares[rows], values**2 @ shares[rows]
    shifts = _shifts(problem, sums, means - shares @ sums)
    slack = _COUNTS if loss.name == "poisson" else _TOTALS
    if loss.link == "identity" and not loss.is_likelihood:
        size = max(abs(problem.center), problem.scale) if loss.name == "squared_error" else math.inf
        slack = min(step / 2, _TOTALS * size)
    if not formula.terms:  # A constant target is predicted exactly.
        slack = min(slack, 1e-6 * problem.scale * math.sqrt(problem.null_deviance))
    exact = (problem.center + problem.scale * shifts).tolist()
    intercepts = [round_between(x - slack, x + slack) * loss.has_intercept for x in exact]
    scores = sums + (np.array(intercepts) - problem.center) / scale
    heads = [
        _with_bounds(replace(head, intercept=float(finite(intercept))), own, problem)
        for head, intercept, own in zip(formula.outputs, intercepts, scores.T, strict=True)
    ]
    for own, head in zip(scores.T, heads, strict=True):
        np.clip(own, *((end - problem.center) / scale for end in (head.low, head.high)), out=own)
    spreads = np.sqrt(np.maximum(moments[1] - moments[0] ** 2, 0)) * np.abs(weights).sum(axis=0)
    term_means = moments[0] + (0 if first is None else first[:, 0])
    order = np.argsort(-spreads, kind="stable").tolist()
    importances = spreads / spreads.sum() if spreads.any() else spreads + 1 / max(len(spreads), 1)
    terms = tuple(
        replace(formula.terms[j], importance=float(importances[j]), mean=float(term_means[j]))
        for j in order
    )
    heads = [replace(head, weights=tuple(head.weights[j] for j in order)) for head in heads]
    return Scored(replace(formula, terms=terms, outputs=tuple(heads)), problem.explained(scores))


def _shifts(problem: Problem, sums: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The intercepts. Where the loss predicts a mean, they make its total the observed one."""
    job, scale = problem.job, problem.scale or 1.0
    masses = job.weights * (1 if job.exposure is None else job.features[:, job.exposure])
    low, high = ((end - problem.center) / scale for end in _bounds(problem))
    return start + balancing_shifts(problem.loss, masses, sums + start, (low, high))


def _bounds(problem: Problem) -> tuple[float, float]:
    """The bounds that the page may show, in the user's units."""
    low, high = problem.piled_ends
    if problem.job.is_never_negative and problem.loss.link == "identity":
        low = max(low, 0.0)
    return low, high


def _with_bounds(head: Output, scores: np.ndarray, problem: Problem) -> Output:
    """A bound is printed if training rows pass it by more than the noise. Else it goes."""
    least, most = (problem.center + problem.scale * float(x) for x in (scores.min(), scores.max()))
    if problem.loss.link == "log":
        reach = max((most - least) / 4, _LOG_REACH)
        low, high = round_outward(least - reach, most + reach)
        return replace(head, low=low, high=min(high, max(_LARGEST_LOG, most)))
    noise = 1e-6 * problem.scale
    shows_low, shows_high = least < head.low - noise, most > head.high + noise
    low = head.low if shows_low else min(-_WIDEST, float(finite(least * 1e3)))
    high = head.high if shows_high else max(_WIDEST, float(finite(most * 1e3)))
    return replace(head, low=low, high=high, shows_low=shows_low, shows_high=shows_high)


def _signed_variables(expression: Expression, columns: Columns) -> set[int]:
    """Those that must keep their sign: for an operator, or for a constraint to hold."""
    if columns.direction_along(expression, is_signed=False) is None:
        return set(variables(expression))
    nodes = (node for node in subtrees(expression) if isinstance(node, tuple))
    return {j for node in nodes if node[0] in SIGNED for j in variables(node[SIGNED[node[0]]])}


def _over_inputs(term: Term, columns: Columns, used: dict[Input, int]) -> Term:
    def renumbered(program: Program) -> Program:
        if not program:
            return program
        signed = _signed_variables(from_postfix(program), columns)
        inputs = {j: columns.input(j) for j in program if type(j) is int}
        inputs |= {j: columns.signed_input(j) for j in signed}
        return tuple(
            used.setdefault(inputs[token], len(used)) if type(token) is int else token
            for token in program
        )

    if not term.lookup:
        return replace(term, program=renumbered(term.program))
    axes = tuple(replace(axis, program=renumbered(axis.program)) for axis in term.lookup.axes)
    return replace(term, lookup=replace(term.lookup, axes=axes))
