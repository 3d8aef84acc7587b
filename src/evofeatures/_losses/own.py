"""The public base class of a user's loss, and its adapter to the internal `Loss`."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar

from evofeatures._core.extension import Extension
from evofeatures._losses import base
from evofeatures._losses.base import Link, Quadratic
from evofeatures._measures.moments import moments

_BANDWIDTH = 0.5  # Of the second difference, as a share of the mean absolute error.
_STEP = 1e-4  # Of the first difference, as a share of that bandwidth.
_LEAST_CURVATURE = 1e-3  # Of a row, as a share of the mean.
_OVERFLOW = 1e100  # Stands for a loss that is not finite, so that such a step is turned down.


class Loss(Extension):
    """A loss for numbers. Subclass it, and pass an instance as `EvolutionaryRegressor(loss=...)`.

    Attributes
    ----------
    link : "identity" to predict a sum of terms, or "log" to predict its exp, which is positive.
    """

    link: Link = "identity"

    def by_row(self, actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Each row's loss: 0 for a perfect prediction, and never less.

        It must be continuous in the prediction. The fit works out the derivatives.
        """
        raise NotImplementedError(f"{type(self).__name__} must define by_row(actual, predicted).")


@dataclass(frozen=True)
class OwnLoss(base.Loss):
    """A user's loss on some rows, divided by `unit`.

    `target` stays in the user's units, where a score is `center + scale` times ours. An exposure
    multiplies the prediction.
    """

    definition: Loss
    exposure: np.ndarray
    center: float = 0.0
    scale: float = 1.0
    unit: float = 1.0

    name = "own"

    @property
    def link(self) -> Link:  # type: ignore[override]
        return self.definition.link

    def check(self) -> None:
        """Raise ValueError if the user's loss has a bad link, or is undefined or negative here."""
        title = f"The loss {type(self.definition).__name__}"
        if self.link not in ("identity", "log"):
            raise ValueError(f"{title} has the link {self.link!r}. Use 'identity' or 'log'.")
        if self.link == "log" and not self.weights @ self.target > 0:
            raise ValueError(f"{title} has the log link, which needs a target with a mean above 0.")
        mean = (self._typical_scores()[0] - self.center) / self.scale
        losses = self._of_user(self._predicted(np.full(len(self), mean)))
        if n_wrong := np.count_nonzero(~np.isfinite(losses)):
            raise ValueError(
                f"{title} is NaN or infinite on {n_wrong:,} of {len(self):,} rows, when the "
                "prediction is the target's mean."
            )
        lowest = np.full(len(self), -np.abs(self.target).mean())
        if self.link == "identity" and np.isnan(self._of_user(lowest)).any():
            raise ValueError(
                f"{title} is NaN for a negative prediction, which a sum of terms can give. Set its "
                "link to 'log'."
            )
        if losses.min() < -1e-9 * np.abs(losses).max():
            raise ValueError(
                f"{title} is negative on some rows. Subtract the loss of a perfect prediction."
            )

    def deviance(self, scores: np.ndarray) -> float:
        return float(self.weights @ self._losses(scores.reshape(len(self)))) / len(self)

    def quadratic(self, scores: np.ndarray) -> Quadratic:
        """Estimate the derivatives by central differences.

        The second is taken over about the size of the errors. So a corner, such as that of the
        absolute error, gives the density of the errors there, and not zero or infinity.
        """
        losses, width = self._losses(scores), self._bandwidth(scores)
        step = _STEP * width
        slopes = (self._losses(scores + step) - self._losses(scores - step)) / (2 * step)
        curvatures = (
            self._losses(scores + width) - 2 * losses + self._losses(scores - width)
        ) / width**2
        # Next to an overflow, the differences say nothing.
        slopes[np.abs(slopes) * step > _OVERFLOW / 4] = 0
        curvatures[(curvatures < 0) | (curvatures * width**2 > _OVERFLOW / 4)] = 0
        curvatures += _LEAST_CURVATURE * curvatures.mean() or 1 / width
        weights = self.weights
        return Quadratic(
            float(weights @ losses) / len(self), -weights * slopes / 2, weights * curvatures / 2
        )

    def best_shift(self, scores: np.ndarray) -> float:
        """Find the best constant to add by Brent's method, which needs no curvature."""
        center, spread = self._typical_scores()
        start = (center - self.center) / self.scale - float(self.weights @ scores) / len(self)
        width = (spread or 1.0) / self.scale
        found = minimize_scalar(lambda x: self.deviance(scores + (start + width * x)), (-0.1, 0.0))
        return start + width * float(found.x) if found.success else start

    def standardised(self) -> tuple[Self, float, float]:
        center, scale = self._typical_scores()
        loss = replace(self, center=center, scale=scale or 1.0, unit=1.0)
        return replace(loss, unit=loss.deviance(np.zeros(len(self))) or 1.0), center, scale

    def take(self, rows: np.ndarray, weights: np.ndarray | None = None) -> Self:
        return replace(super().take(rows, weights), exposure=self.exposure[rows])

    def _typical_scores(self) -> tuple[float, float]:
        """The center and the spread of the scores in the user's units, as the target suggests."""
        mean, spread = map(float, moments(self.target / self.exposure, self.weights))
        return (math.log(max(mean, 1e-300)), 1.0) if self.link == "log" else (mean, spread)

    def _bandwidth(self, scores: np.ndarray) -> float:
        """The step of the second difference, in our scores. Rounding error never swamps it."""
        predicted = self._predicted(scores)
        errors = np.abs(self.target - predicted)
        if self.link == "log":
            error = self.weights @ np.minimum(errors / (predicted + 1e-300), 1) / len(self)
        else:
            error = self.weights @ (errors / self.exposure) / len(self) / self.scale
        return max(_BANDWIDTH * float(error), 1e-7 * (1 + abs(self.center) / self.scale))

    def _predicted(self, scores: np.ndarray) -> np.ndarray:
        sums = self.center + self.scale * scores
        return self.exposure * (np.exp(np.minimum(sums, 600)) if self.link == "log" else sums)

    def _losses(self, scores: np.ndarray) -> np.ndarray:
        losses = self._of_user(self._predicted(scores))
        return np.where(np.isfinite(losses), np.maximum(losses, 0) / self.unit, _OVERFLOW)

    def _of_user(self, predicted: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            losses = self.definition.by_row(self.target.copy(), predicted)
        if np.shape(losses) != self.target.shape:
            raise ValueError(
                f"{type(self.definition).__name__}.by_row must return a number for each row, but "
                f"gave the shape {np.shape(losses)} for {len(self):,} rows."
            )
        return np.asarray(losses, float)
