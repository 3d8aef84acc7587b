"""Losses under the log link, for counts and amounts: Poisson, gamma, and Tweedie between them."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import logsumexp, xlogy

from evofeatures._losses.base import RowLoss

_WIDEST_SCORE = 700.0  # Past this, exp overflows.


@dataclass(frozen=True)
class Tweedie(RowLoss):
    """The variance grows as the mean to this `power`, which lies strictly between 1 and 2."""

    power: float = 1.5

    name = "tweedie"
    link = "log"

    @property
    def exposure_power(self) -> float:
        """A rate's weight is its exposure to this power."""
        return 2 - self.power

    def check(self) -> None:
        if n_negative := np.count_nonzero(self.target < 0):
            raise ValueError(
                f"The loss {self.name!r} needs a target of 0 or more, but {n_negative:,} of "
                f"{len(self):,} rows are negative. Use 'squared_error'."
            )
        if not self.target.any():
            raise ValueError(f"The loss {self.name!r} needs a target above 0, but every row is 0.")

    def by_row(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scores, power = np.clip(scores, -_WIDEST_SCORE, _WIDEST_SCORE), self.power
        observed, expected = (
            self.target * np.exp((1 - power) * scores),
            np.exp((2 - power) * scores),
        )
        halves = self._constants - observed / (1 - power) + expected / (2 - power)
        return np.maximum(2 * halves, 0), observed - expected, expected

    @functools.cached_property
    def _constants(self) -> np.ndarray:
        return self.target ** (2 - self.power) / ((1 - self.power) * (2 - self.power))

    def best_shift(self, scores: np.ndarray) -> float:
        observed = logsumexp((1 - self.power) * scores, b=self.weights * self.target)
        shift = observed - logsumexp((2 - self.power) * scores, b=self.weights)
        return max(float(shift), -_WIDEST_SCORE)

    def standardised(self) -> tuple[Self, float, float]:
        largest = float(self.target.max())
        mean = largest * float(np.average(self.target / largest, weights=self.weights))
        return replace(self, target=self.target / mean), math.log(mean), 1.0

    def strata(self) -> np.ndarray:
        return (self.target > 0).astype(np.int64)


@dataclass(frozen=True)
class Poisson(Tweedie):
    """The Poisson deviance, for counts: the variance is proportional to the mean."""

    power: float = 1.0

    name = "poisson"

    def by_row(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        means = np.exp(np.minimum(scores, _WIDEST_SCORE))
        halves = self._constants - self.target * scores + means
        return np.maximum(2 * halves, 0), self.target - means, means

    @functools.cached_property
    def _constants(self) -> np.ndarray:
        return xlogy(self.target, self.target) - self.target


@dataclass(frozen=True)
class Gamma(Tweedie):
    """The gamma deviance, for positive amounts: the variance grows as the mean squared."""

    power: float = 2.0

    name = "gamma"

    def check(self) -> None:
        if n_low := np.count_nonzero(self.target <= 0):
            other = "'squared_error'" if self.target.min() < 0 else "'tweedie' or 'poisson'"
            raise ValueError(
                f"The loss 'gamma' needs a target above 0, but {n_low:,} of {len(self):,} rows "
                f"are not. Use {other}."
            )

    def by_row(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        logs = np.minimum(self._constants - scores, _WIDEST_SCORE)
        gradient = np.exp(logs) - 1
        return np.maximum(2 * (gradient - logs), 0), gradient, np.ones(len(self))

    @functools.cached_property
    def _constants(self) -> np.ndarray:
        return np.log(self.target)
