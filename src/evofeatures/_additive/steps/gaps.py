"""Weighted least squares for rows with gaps.

A row that lacks a number has that number's unknown effect in its noise. If the effect is strong, a
few such rows hold most of the residual variance. With equal weights, their chance pattern would
then pass for evidence about the other columns.
"""

import math
from dataclasses import replace

import numpy as np

from evofeatures._additive.model import Model
from evofeatures._additive.search import Search
from evofeatures._additive.settings import FLAT, Price
from evofeatures._losses.base import Loss
from evofeatures._trees.expression import Var

_NEGLIGIBLE = 0.5  # Extra variance, as a share of the noise, that is not worth a weight.
_LEAST_WEIGHT = 1e-8


def weighted_for_gaps(loss: Loss, model: Model) -> Loss:
    """The loss with each row's weight divided by its variance, as far as its gaps explain that."""
    if not (gaps := _gaps(model)):
        return loss
    _, gradient, curvature = loss.quadratic(model.scores)
    squares = gradient**2 / (curvature * loss.weights + 1e-300)  # Of the Pearson residuals.
    extra = np.zeros(len(loss))
    for feature, is_gap in gaps.items():
        lines = (key for key in model.effects if key[0] == "line" and feature in key[1])
        hidden = sum(map(model.sum_of_squares, lines)) / len(loss)
        # A gap may mean "does not apply" and hide nothing, so the residuals have a say.
        extra[is_gap] += np.clip(squares[is_gap].mean() - squares[~is_gap].mean(), 0.0, hidden)
    extra -= extra.min()
    noise = squares[extra <= np.median(extra)].mean()
    if extra.max() <= _NEGLIGIBLE * noise:
        return loss
    noise = max(noise, _LEAST_WEIGHT * extra.max())
    return loss.take(np.arange(len(loss)), loss.weights * noise / (noise + extra))


def unshrink_gaps(search: Search) -> None:
    """Fit the gaps whose rows count for less without shrinkage.

    The intercept must keep the target's total, and would else spread their error over all rows.
    """
    model, before, weights = search.model, search.model.posterior, search.model.loss.weights
    for feature, is_gap in _gaps(model).items():
        if (1 + _NEGLIGIBLE) * weights[is_gap].mean() < weights[~is_gap].mean():
            key = ("special", (feature,))
            rest = model.posterior.without([key])
            ((_, effect),) = search.forms.of_special_values(feature, rest, Price())
            spread = math.sqrt(FLAT / (model.gram.curvature[is_gap].sum() or 1.0))
            root = spread * np.eye(effect.basis.size)[:, 1:]
            model.posterior = rest.plus(key, replace(effect, root=root))
    if model.posterior is not before:
        search.refit()


def _gaps(model: Model) -> dict[int, np.ndarray]:
    """For each number that a line reads and some rows lack, a mask of those rows."""
    read = {j for family, features in model.effects if family == "line" for j in features}
    columns, gaps = model.columns, {}
    for feature in sorted(filter(columns.has_gaps, read), key=columns.encoding.label):
        is_gap = np.ones(len(columns), bool)
        is_gap[columns.is_ordinary(Var(feature))] = False
        if is_gap.any() and not is_gap.all():
            gaps[feature] = is_gap
    return gaps
