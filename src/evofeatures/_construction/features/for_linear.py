"""Features for a linear model: the default fit's terms, picked one by one for what they add."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from evofeatures._additive.settings import AutoSettings
from evofeatures._construction.auto import run_auto
from evofeatures._construction.features.feature import (
    N_COMPONENTS,
    Feature,
    guarded,
    joined,
    of_expression,
    of_term,
)
from evofeatures._construction.features.passthrough import indicated_levels, passed_columns
from evofeatures._construction.features.proposals import Proposals
from evofeatures._construction.features.training import Training
from evofeatures._linear.forward import ForwardSelection
from evofeatures._measures.moments import standardised
from evofeatures._model.assemble import Scored
from evofeatures._model.formula import Formula
from evofeatures._model.predict import scores
from evofeatures._search.job import FormulaJob, FormulaResult
from evofeatures._trees.expression import Var

_SCORE_KIND = "R2 of a linear fit{} on the training rows (optimistic)"
_LEAST_GAIN = 1e-5  # In R2.
_LEAST_SUPPORT = 6.0  # In chi-square, which neither chance nor a handful of rows reaches.
_MOST_GIVEN = 600  # Columns, beyond which rare levels are left out for speed.
_LEAST_CHI_SQUARE = 20.0  # Of the thousands of listed expressions, one reaches about 15 by chance.


def run_for_linear(
    job: FormulaJob, settings: AutoSettings, passthrough: bool, warm: Any
) -> FormulaResult:
    result = run_auto(dataclasses.replace(job, n_components=None, max_size=None), settings, warm)
    smaller = result.front[: result.chosen] if job.max_size else ()
    formulas = [row.formula for row in (result.front[result.chosen], *smaller[::-1])]
    front, held_out = job.budget.finish(lambda: _front(job, settings, formulas, passthrough))
    kind = _SCORE_KIND.format(" of the working response" * (job.loss.name == "log_loss"))
    return result._replace(front=front, chosen=len(front) - 1, score_kind=kind, held_out=held_out)


def _front(
    job: FormulaJob, settings: AutoSettings, formulas: list[Formula], passthrough: bool
) -> tuple[tuple[Scored, ...], dict[int, np.ndarray]]:
    """Pick features by forward selection, with a row of the front after each pick.

    Also returns the cross-fitted values of the features that have effects.
    """
    training, empty = Training(job), (Scored(joined([], []), 0.0),)
    if not np.ptp(job.target):
        return empty, {}
    fitted, residuals, curvature = _working_fit(training, formulas[0])
    proposals, rows = Proposals(training, settings), training.rows
    weights = training.weights * curvature[rows]
    pool = [*proposals.initial_features(), *_terms(training, formulas, residuals)]
    if not job.budget.cut_short:
        pool += _significant(proposals, training, residuals[rows], weights)
    if passthrough:
        pool = [
            own for own in pool if len(own.term.program) > 1 or own.term.lookup or own.term.table
        ]
    else:
        pool += [of_expression(Var(j), training.columns) for j in proposals.leading_numbers()]
    if not (pool := list(dict.fromkeys(pool))):
        return empty, {}
    given = _passed_through(training) if passthrough else None
    values = np.column_stack([own.values(training.sample.features) for own in pool])
    forward = ForwardSelection(values, (fitted + residuals)[rows], weights, given)
    sizes, room = np.array([own.size for own in pool]), job.max_size or math.inf
    # The values of a curve or a pair were fitted to these rows, and so each asks for more support.
    n_values = np.array([len(own.term.lookup.values) if own.term.lookup else 0 for own in pool])
    # Few rows can give little, and of well-separated classes only those near the boundary count.
    n_effective = weights.sum() ** 2 / (weights @ weights)
    needed = np.minimum(_LEAST_SUPPORT + n_values / 2, n_effective / 20)
    front, picked, gains = [], list[Feature](), list[float]()
    while len(picked) < (job.n_components or N_COMPONENTS):
        open_gains = np.where(sizes <= room, forward.gains(), -1.0)
        is_supported = forward.support() > needed
        sound_gains = np.where(is_supported & (open_gains > _LEAST_GAIN), open_gains, -1.0)
        # Without passthrough, a learner needs at least one column.
        if picked or passthrough or sound_gains.max() > 0:
            open_gains = sound_gains
        if open_gains[best := int(open_gains.argmax())] < 0:
            break
        forward.add(best)
        room -= sizes[best]
        picked.append(guarded(pool[best], job.features))
        gains.append(max(float(open_gains[best]), _LEAST_GAIN))
        front.append(Scored(joined(picked, gains), 1 - forward.unexplained))
    return tuple(front) or empty, training.cross_fitted(picked)


def _passed_through(training: Training) -> np.ndarray | None:
    """The columns that `passthrough` gives, or fewer if so many would explain everything."""
    job, features = training.job, training.sample.features
    levels, most = (
        indicated_levels(job.encoding, job.features),
        min(len(features) // 2, _MOST_GIVEN),
    )
    if len(levels) + features.shape[1] < most:
        return passed_columns(job.encoding, features, levels)
    return training.passed if 2 * training.passed.shape[1] < len(features) else None


def _working_fit(training: Training, formula: Formula) -> tuple[np.ndarray, ...]:
    """The default fit's scores and working residuals, a column for each output; and row weights.

    Near that fit, the log loss is a sum of squares of the scores plus the residuals.
    """
    job = training.job
    fitted = scores(formula, job.features)
    if not training.is_classes:
        return fitted, job.target[:, None] - fitted, np.ones(len(fitted))
    loss = job.loss.on(job.target, np.ones(len(fitted)))
    outputs = [loss.given(fitted, k).quadratic(fitted[:, k]) for k in range(fitted.shape[1])]
    curvature = np.mean([own.curvature for own in outputs], axis=0) + 1e-3
    return (
        fitted,
        np.column_stack([own.gradient for own in outputs]) / curvature[:, None],
        curvature,
    )


def _terms(training: Training, formulas: list[Formula], residuals: np.ndarray) -> Iterator[Feature]:
    """The formulas' terms. A table of effects comes with the response that it was fitted to."""
    features = training.job.features
    for formula in formulas:
        for at, term in enumerate(formula.terms):
            feature = of_term(term, formula.inputs)
            if not term.table or term.has_curve:
                yield feature
            elif formula is formulas[0]:
                output = next(k for k, own in enumerate(formula.outputs) if own.weights[at])
                partial = (
                    feature.values(features)
                    + residuals[:, output] / formula.outputs[output].weights[at]
                )
                training.responses.append(partial)
                yield feature._replace(response=len(training.responses) - 1)


def _significant(
    proposals: Proposals, training: Training, residuals: np.ndarray, weights: np.ndarray
) -> list[Feature]:
    """The products and ratios that explain some of what the default fit leaves."""
    gradients = standardised(residuals, weights)[0] * weights[:, None]

    def chi_squares(values: np.ndarray) -> np.ndarray:
        centred = standardised(values.T, weights)[0].T
        return ((centred @ gradients) ** 2 / (centred**2 @ gradients**2 + 1e-300)).max(axis=1)

    listed = proposals.arithmetic(proposals.operands(), chi_squares)
    return [own for own in listed if chi_squares(training.values(own)[None])[0] > _LEAST_CHI_SQUARE]
