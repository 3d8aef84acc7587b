"""Weighted least squares for rows with gaps.

A row that lacks a number has that number's unknown effect in its noise. If the effect is strong, a
few such rows hold most of the residual variance. With equal weights, their chance pattern would
then pass for evidence about the other columns.
"""

import numpy as np

from evofeatures._additive.model import Model
from evofeatures._losses.base import Loss
from evofeatures._trees.expression import Var

_NEGLIGIBLE = 0.5  # Extra variance, as a share of the noise, that is not worth a weight.
_LEAST_WEIGHT = 1e-8


def weighted_for_gaps(loss: Loss, model: Model) -> Loss:
    """The loss with each row's weight divided by its variance, as far as its gaps explain that."""
    columns, hidden = model.columns, dict[int, float]()
    for key, effect in model.effects.items():
        for j in filter(columns.has_gaps, effect.features if key[0] == "line" else ()):
            hidden[j] = hidden.get(j, 0.0) + model.sum_of_squares(key) / len(loss)
    if not hidden:
        return loss
    _, gradient, curvature = loss.quadratic(model.scores)
    squares = gradient**2 / (curvature * loss.weights + 1e-300)  # Of the Pearson residuals.
    extra = np.zeros(len(loss))
    for j, variance in hidden.items():
        is_known = columns.is_ordinary(Var(j))
        if isinstance(is_known, np.ndarray) and is_known.any() and not is_known.all():
            # A gap may mean "does not apply" and hide nothing, so the residuals have a say.
            seen = squares[~is_known].mean() - squares[is_known].mean()
            extra[~is_known] += np.clip(seen, 0.0, variance)
    extra -= extra.min()
    noise = squares[extra <= np.median(extra)].mean()
    if extra.max() <= _NEGLIGIBLE * noise:
        return loss
    noise = max(noise, _LEAST_WEIGHT * extra.max())
    return loss.take(np.arange(len(loss)), loss.weights * noise / (noise + extra))
