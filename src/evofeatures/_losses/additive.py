"""Losses of the residual, under the identity link: squared error, Huber and quantile."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from evofeatures._losses.base import Loss, Quadratic
from evofeatures._measures.moments import moments

_PILE_SHARE, _PILE_ROWS = 0.05, 20
_HUBER_EPSILON = 1.35  # As in scikit-learn's HuberRegressor.


@dataclass(frozen=True)
class AdditiveLoss(Loss):
    """A loss that depends only on the residual, target minus score."""

    exposure_power: ClassVar[float] = 2.0  # A rate's weight is its exposure to this power.

    def standardised(self) -> tuple[Self, float, float]:
        center, scale = map(float, moments(self.target, self.weights))
        return replace(self, target=(self.target - center) / (scale or 1.0)), center, scale


@dataclass(frozen=True)
class SquaredError(AdditiveLoss):
    """The squared error of predictions that are clipped to `ends`.

    That suits a censored target with many rows at a limit: a zero, a saturated sensor, the top
    grade. Overshooting it costs nothing, so a formula need not spend nodes on a flat stretch.
    """

    ends: tuple[float, float] = (-math.inf, math.inf)

    name = "squared_error"

    @property
    def bounds(self) -> tuple[float, float]:
        return self.ends

    def quadratic(self, scores: np.ndarray) -> Quadratic:
        weights, (low, high) = self.weights, self.ends
        if low > -math.inf or high < math.inf:
            is_free = np.maximum(scores, self.target) <= low
            is_free |= np.minimum(scores, self.target) >= high
            weights = np.where(is_free, 0.0, weights)
        residuals = self.target - scores
        gradient = residuals * weights
        return Quadratic(float(gradient @ residuals) / len(self), gradient, weights)

    def standardised(self) -> tuple[Self, float, float]:
        loss, center, scale = super().standardised()
        low, high = ((end - center) / (scale or 1.0) for end in self.ends)
        return replace(loss, ends=(low, high)), center, scale

    def clipped_at_piles(self) -> Self:
        enough = max(_PILE_SHARE * len(self), _PILE_ROWS)
        low, high = float(self.target.min()), float(self.target.max())
        is_piled = [low < high and np.sum(self.target == end) >= enough for end in (low, high)]
        ends = (low if is_piled[0] else self.ends[0], high if is_piled[1] else self.ends[1])
        return replace(self, ends=ends)


@dataclass(frozen=True)
class Huber(AdditiveLoss):
    """Huber's loss with its scale fitted too, so that it has no threshold in the target's units.

    The deviance is the square of half that objective: the mean squared error, if no row is far out.
    """

    name = "huber"

    def quadratic(self, scores: np.ndarray) -> Quadratic:
        residuals = self.target - scores
        sizes = np.abs(residuals)
        scale = self._scale(sizes)
        capped = np.minimum(sizes, _HUBER_EPSILON * scale)
        objective = (scale + self.weights @ (capped * (2 * sizes - capped)) / len(self) / scale) / 2
        curvature = self.weights * objective / scale * (capped + 1e-300) / (sizes + 1e-300)
        return Quadratic(float(objective**2), curvature * residuals, curvature)

    def _scale(self, sizes: np.ndarray) -> float:
        """Solve mean(min(size/s, epsilon)²) = 1 for the scale s, by growing the set of outliers."""
        squares = self.weights * sizes**2 / len(self)
        scale, n_far = math.sqrt(squares.sum()), 0
        least = 1e-9 * scale + 1e-150
        while (is_far := sizes > _HUBER_EPSILON * scale).sum() > n_far and scale > least:
            room = 1 - _HUBER_EPSILON**2 * (self.weights @ is_far) / len(self)
            scale, n_far = math.sqrt(squares @ ~is_far / max(room, 1e-12)), int(is_far.sum())
        return max(scale, least)


@dataclass(frozen=True)
class Quantile(AdditiveLoss):
    """The pinball loss, doubled. It has no curvature, so a density estimate stands in for it."""

    quantile: float = 0.5

    name = "quantile"
    exposure_power = 1.0

    def quadratic(self, scores: np.ndarray) -> Quadratic:
        residuals = self.target - scores
        sizes = np.abs(residuals)
        gradient = self.weights * (self.quantile - (residuals < 0)) * (sizes > 0)
        bandwidth = 0.5 * self.weights @ sizes / len(self) + 1e-150
        # A kernel estimate of each row's density at its quantile.
        density = 0.75 * bandwidth**2 / (sizes**2 + bandwidth**2) ** 1.5
        return Quadratic(
            2 * float(gradient @ residuals) / len(self), gradient, self.weights * density
        )

    def best_shift(self, scores: np.ndarray) -> float:
        residuals, weights = self.target - scores, self.weights
        return float(np.quantile(residuals, self.quantile, weights=weights, method="inverted_cdf"))
