"""Rows with a target, in the forms that intervals and refits need."""

import functools
from dataclasses import dataclass

import numpy as np

from evofeatures._additive.working import dispersion_of
from evofeatures._losses.base import Loss, Quadratic
from evofeatures._losses.by_name import LossChoice
from evofeatures._losses.classes import LogLoss


@dataclass(frozen=True)
class Observations:
    """Rows with their target, weights and loss."""

    features: np.ndarray  # Encoded.
    target: np.ndarray  # Numbers, class codes, or the columns time and event.
    weights: np.ndarray  # The user's own, in their own unit.
    choice: LossChoice
    exposure: int | None = None  # The encoded feature.
    groups: np.ndarray | None = None
    n_observations: float | None = None  # The sum of the weights, if those are counts of rows.
    class_weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.weights)

    @functools.cached_property
    def masses(self) -> np.ndarray:
        """Each row's weight times its exposure."""
        exposure = 1.0 if self.exposure is None else self.features[:, self.exposure]
        return self.weights * exposure

    @functools.cached_property
    def standardised(self) -> tuple[Loss, float, float]:
        """The loss, a center and a scale. A formula's scores are `center + scale` times its."""
        weights = self.weights / self.weights.max()
        if self.class_weights is not None:
            weights = weights * self.class_weights[self.target]
        exposure = None if self.exposure is None else self.features[:, self.exposure]
        loss, center, scale = self.choice.on(self.target, weights, exposure).standardised()
        return loss, center, scale or 1.0

    @property
    def trials_per_row(self) -> float | None:
        """The mean frequency weight, if a likelihood's dispersion is known from it; else None."""
        is_known = self.n_observations and self.standardised[0].is_likelihood
        return self.n_observations / len(self) if self.n_observations and is_known else None

    def loss_of(self, output: int, scores: np.ndarray) -> Loss:
        """One output's loss, with the other columns of `scores` held fixed."""
        loss = self.standardised[0]
        return loss.exact_given(scores, output) if isinstance(loss, LogLoss) else loss

    def dispersion(self, loss: Loss, quadratic: Quadratic, by_group: bool = True) -> float:
        if self.trials_per_row:
            return 1 / self.trials_per_row
        return dispersion_of(loss, quadratic, self.groups if by_group else None)
