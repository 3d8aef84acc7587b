"""Looks up a loss by name, and applies it to rows."""

from typing import Any, Self

import msgspec
import numpy as np

from evofeatures._losses import own
from evofeatures._losses.additive import Huber, Quantile, SquaredError
from evofeatures._losses.base import Loss
from evofeatures._losses.classes import LogLoss
from evofeatures._losses.multiplicative import Gamma, Poisson, Tweedie
from evofeatures._losses.survival import Cox

REGRESSION_LOSSES = (SquaredError, Poisson, Gamma, Tweedie, Huber, Quantile)
LOSS_OF_TASK = {
    "regression": SquaredError.name,
    "classification": LogLoss.name,
    "survival": Cox.name,
}
_MAKERS: dict[str, Any] = {
    **{kind.name: kind for kind in (*REGRESSION_LOSSES, Cox)},
    LogLoss.name: LogLoss.of_codes,
}
_PROPER_NAMES = (Poisson.name, Tweedie.name, Huber.name, Cox.name)


def loss_title(name: str) -> str:
    """A loss's name for use in a sentence."""
    if name not in _MAKERS:
        return name
    return name.title() if name in _PROPER_NAMES else name.replace("_", " ")


class LossChoice(msgspec.Struct, frozen=True):
    """A loss's name and parameters, without any rows, as a model file holds it."""

    name: str = SquaredError.name
    parameters: dict[str, float] = {}  # The `power` of tweedie, or the `quantile`.
    reason: str = ""  # Why `auto` chose it.

    @property
    def is_available(self) -> bool:
        """False for a user's loss that was read from a model file, without its code."""
        return self.name in _MAKERS

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments of `EvolutionaryRegressor` that select this loss."""
        return {"loss": self.name, **self.parameters}

    def as_stored(self) -> "LossChoice":
        return LossChoice(self.name, self.parameters, self.reason)

    def on(
        self, target: np.ndarray, weights: np.ndarray, exposure: np.ndarray | None = None
    ) -> Loss:
        """This loss on some rows. `target` is numbers, class codes, or time and event.

        With an `exposure`, the loss is that of the rate, weighted so that its best fit is that of
        `exposure * prediction` to the target. (For Huber, only where no row is far out.)
        """
        if not self.is_available:
            raise ValueError(
                f"A model file holds only the name of the loss {self.name}. Pass it again with "
                "set_params(loss=...)."
            )
        make = _MAKERS[self.name]
        if exposure is not None:
            power = make(target, weights, **self.parameters).exposure_power
            target, weights = target / exposure, weights * (exposure / exposure.max()) ** power
        return make(target, weights / weights.mean(), **self.parameters)


class OwnLossChoice(LossChoice, frozen=True, kw_only=True):
    """A user's loss, with its code. It is named after its class."""

    definition: own.Loss

    @classmethod
    def of(cls, definition: own.Loss) -> Self:
        name = type(definition).__name__
        return cls(f"own_{name}" if name in _MAKERS else name, definition=definition)

    @property
    def is_available(self) -> bool:
        return True

    @property
    def arguments(self) -> dict[str, Any]:
        return {"loss": self.definition}

    def on(
        self, target: np.ndarray, weights: np.ndarray, exposure: np.ndarray | None = None
    ) -> Loss:
        exposure = np.ones(len(target)) if exposure is None else exposure
        return own.OwnLoss(target, weights / weights.mean(), self.definition, exposure)
