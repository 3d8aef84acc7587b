"""Finishes the search's formula and the best of each smaller size, as the rows of a front."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from evofeatures._gp.auto.finish.formula import finish, over_table
from evofeatures._gp.auto.finish.rounding import rounded
from evofeatures._gp.auto.joint import Joint
from evofeatures._gp.auto.rounds import bare, ladder
from evofeatures._model.assemble import Scored, pareto_front, trusted_reach
from evofeatures._model.classes import join_outputs
from evofeatures._model.describe import model_size
from evofeatures._model.formula import Formula
from evofeatures._model.predict import scores
from evofeatures._model.sample import Draft
from evofeatures._trees.numbers import is_short, round_to

_LAW_LIKE = 1e-3  # A formula that leaves less unexplained may be trusted below zero.
_LEAST_NOISE = 1e-4  # As a share of the variance. Below it lie only the errors of rounding.
_REFIT_CARE = 1e3  # A user who only refits their own terms wants to compare the weights.


def front_of(best: Joint, drafts: Sequence[Draft]) -> tuple[tuple[Scored, ...], int]:
    """The front, and the place in it of `drafts`, or of the best that `max_size` admits."""
    problem, budget = best.problem, best.problem.job.budget
    rows = [scored(Joint(problem, drafts, best.pricings), is_chosen=True)]
    for smaller in _smaller(best, model_size(rows[0].formula)):
        is_late = budget.remaining() < 0 or budget.cut_short == "interrupted"
        if is_late and len(drafts) > 1 and model_size(rows[-1].formula) <= problem.size_limit:
            break
        joint = Joint(problem, smaller, best.pricings)
        joint.refit(sweeps=1, max_steps=0 if is_late else 5)
        rows.append(scored(joint))
    allowed = [row for row in rows if model_size(row.formula) <= (problem.limits.size or math.inf)]
    if not allowed:
        raise ValueError(
            f"max_size must be at least {model_size(rows[-1].formula)} for this model."
        )
    chosen, size = allowed[0], model_size(allowed[0].formula)
    lesser = [row for row in allowed if row.score < chosen.score and model_size(row.formula) < size]
    front = pareto_front(lesser, chosen)
    return front, front.index(chosen)


def scored(joint: Joint, is_chosen: bool = False) -> Scored:
    """The score is the share of the deviance that the finished formula explains."""
    problem, job, loss = joint.problem, joint.problem.job, joint.loss
    unexplained = max(1 - loss.explained(joint.scores), 0.0)
    care = _REFIT_CARE if job.max_iter == 0 else 1.0
    floored = job.is_never_negative and unexplained > _LAW_LIKE
    singles = []
    for output, draft in enumerate(joint.drafts):
        if draft.expressions and job.budget.remaining() > -0.2:
            draft = rounded(draft, joint.fitter(output), problem, unexplained, care)
        single = finish(draft, problem, trusted_reach(unexplained), floored)
        singles.append(_with_short_intercept(single, problem.scale, unexplained / care))
    formula = singles[0] if len(singles) == 1 else join_outputs(singles)
    fitted = (scores(formula, joint.rows.features) - problem.center) / (problem.scale or 1.0)
    formula = over_table(formula, problem)
    if loss.keeps_total or (formula.link == "log" and not formula.terms):
        # With six decimals, the predictions add up to the observed total within a millionth.
        on_all = is_chosen and len(problem.whole) > len(loss) and job.budget.remaining() > 0
        every = scores(formula, job.features) - problem.center if on_all else fitted
        shift = (problem.whole if on_all else loss).best_shift(every[:, 0])
        head = formula.outputs[0]
        intercept = head.intercept + shift
        intercept = intercept if np.ptp(job.target) == 0 else round(intercept, 6)
        fitted = fitted + (intercept - head.intercept)
        formula = replace(formula, outputs=(replace(head, intercept=intercept),))
    if model_size(formula) > problem.size_limit:
        formula = _without_extras(formula)
    return Scored(formula, loss.explained(fitted))


def _with_short_intercept(formula: Formula, scale: float, unexplained: float) -> Formula:
    """One that stands alone, or that took in a column's scale, has not been rounded yet."""
    (head,), noise = formula.outputs, scale * math.sqrt(max(unexplained, _LEAST_NOISE))
    if is_short(head.intercept):
        return formula
    return replace(formula, outputs=(replace(head, intercept=round_to(head.intercept, 4, noise)),))


def _smaller(best: Joint, full_size: int) -> Iterator[Sequence[Draft]]:
    """The cheapest formula within each rung of the ladder, falling, and last the constants."""
    problem, previous = best.problem, None
    costs = {size: best.cost(formula) for size, formula in best.archive.items()}
    for rung in reversed(ladder(full_size)[:-1]):
        size = min((size for size in costs if size <= rung), key=costs.__getitem__, default=None)
        if size is not None and size != previous:
            yield best.archive[previous := size].drafts
    if problem.job.max_iter != 0:
        yield [bare(problem.fixed, null) for null in problem.loss.null_scores()]


def _without_extras(formula: Formula) -> Formula:
    """The same predictions in fewer nodes: bounds become guards, and a constant needs no link."""
    heads = tuple(replace(head, shows_low=False, shows_high=False) for head in formula.outputs)
    if formula.link == "log" and not formula.terms:
        value = round_to(math.exp(heads[0].intercept), 7)
        head = replace(heads[0], intercept=value, low=value, high=value)
        return replace(formula, outputs=(head,), link="identity")
    return replace(formula, outputs=heads)
