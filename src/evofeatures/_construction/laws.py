"""A law as one more candidate of the default fit, judged by the same criterion on all rows."""

import dataclasses
import math

import numpy as np
from msgspec.structs import replace

from evofeatures._additive.bases import rests_on_enough
from evofeatures._additive.model import Model
from evofeatures._additive.prices import cost_of
from evofeatures._additive.problem import Problem
from evofeatures._additive.settings import LEAST_ROWS, OPERATOR, Price
from evofeatures._laws.propose import Proposal, propose_laws
from evofeatures._losses.by_name import LossChoice
from evofeatures._model.assemble import Scored, pareto_front
from evofeatures._model.describe import model_size
from evofeatures._model.formula import Input
from evofeatures._model.predict import predict, term_values
from evofeatures._search.job import FormulaResult

_SAMPLING_LOSS = 3  # In nats on the sample, for each constant. The mean is a half.
_REASON = "The loss was chosen because the target follows a law."


def with_law(result: FormulaResult, model: Model, problem: Problem) -> FormulaResult:
    """The result with a law in place of its formula, if there is one that costs less."""
    job = problem.job
    is_alike = job.loss.name == "squared_error"  # A law is fitted by least squares.
    if not (is_alike or (job.loss.reason and job.loss.name != "huber")):
        return result
    if problem.is_sampled and not _has_a_chance(model, problem):
        return result
    for law in propose_laws(job):
        inputs = tuple(_guarded(source, problem) for source in law.formula.inputs)
        law = law._replace(formula=replace(law.formula, inputs=inputs))
        values = term_values(law.formula, problem.searched.columns.features)
        if not all(rests_on_enough(own, LEAST_ROWS - 1) for own in values.T):
            continue
        predictions = predict(law.formula, job.features)[:, 0]
        if _cost(law, predictions, model, problem) >= cost_of(model):
            continue
        squares = LossChoice().on(job.target, job.weights)
        loss, center, scale = squares.standardised()
        row = Scored(law.formula, loss.explained((predictions - center) / scale))
        rows = [*law.others(), *(result.front if is_alike else ())]
        smaller = [r for r in rows if model_size(r.formula) < model_size(law.formula)]
        front = pareto_front(smaller, row)
        return result._replace(
            front=front,
            chosen=front.index(row),
            score_kind="R2 on the training rows (optimistic)",
            law=law.record(),
            loss=None if is_alike else LossChoice(reason=_REASON),
        )
    return result


def _has_a_chance(model: Model, problem: Problem) -> bool:
    """Whether a law that is fitted to a long table's sample comes near enough to fit it to all."""
    job, rows = problem.job, problem.search_rows
    sample = dataclasses.replace(
        job,
        features=job.features[rows],
        target=job.target[rows],
        weights=job.weights[rows],
        groups=None,
    )
    return any(
        _cost(law, predict(law.formula, job.features)[:, 0], model, problem)
        < cost_of(model) + _SAMPLING_LOSS * law.n_constants * len(job.target) / len(rows)
        for law in propose_laws(sample)
    )


def _guarded(source: Input, problem: Problem) -> Input:
    """A cell far outside the training range is held and reported, as in any other default fit."""
    far = problem.columns.input(source.feature)
    return replace(source, low=max(source.low, far.low), high=min(source.high, far.high))


def _cost(law: Proposal, predictions: np.ndarray, model: Model, problem: Problem) -> float:
    if problem.loss.link == "log":
        predictions = np.log(np.maximum(predictions, 1e-300))
    scores, criterion = (predictions - problem.center) / problem.scale, model.criterion
    left = 1 - problem.explained(scores)
    rows = problem.search_rows if model.context is problem.searched else np.arange(len(scores))
    deviance = problem.loss.take(rows, model.loss.weights).deviance(scores[rows])
    own = model.loss.deviance(model.scores)
    # The working problem's sum of squares is in proportion to the deviance.
    unexplained = deviance * (criterion.unexplained / own if own > 0 else len(rows))
    # The less noise there is, the more digits each constant takes to state.
    log_determinant = -law.n_constants * math.log(min(max(left, 1e-12), 1.0))
    price = Price(law.length, OPERATOR.complexity * model_size(law.formula) / 2)
    return float(criterion.cost(unexplained, log_determinant, price))
