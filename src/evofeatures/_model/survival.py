"""The baseline hazard that turns a Cox formula's risk scores into survival curves."""

from typing import Any, Self

import msgspec
import numpy as np

MAX_STEPS = 2000


class Baseline(msgspec.Struct, frozen=True):
    """The log of the cumulative hazard of a risk score of 0, which steps up at each of `times`."""

    times: tuple[float, ...]
    log_hazards: tuple[float, ...]
    follow_up: float  # The longest time of the training rows, censored or not.

    @classmethod
    def thinned(cls, times: np.ndarray, log_hazards: np.ndarray, follow_up: float) -> Self:
        """The baseline cut to at most `MAX_STEPS` steps, so a model's size does not grow with rows.

        A step goes only if it multiplies the cumulative hazard by little, so large ones stay.
        """
        kept = np.arange(len(times))
        if len(times) > MAX_STEPS:
            marks = np.linspace(log_hazards[0], log_hazards[-1], MAX_STEPS)
            kept = np.unique(log_hazards.searchsorted(marks))
        return cls(tuple(times[kept].tolist()), tuple(log_hazards[kept].tolist()), follow_up)

    def survival(self, scores: np.ndarray, times: Any) -> np.ndarray:
        """The chance of no event up to and at each time: a row per score, a column per time."""
        asked = _checked_times(times)
        if asked.max() > self.follow_up:
            raise ValueError(
                f"No training row was followed past {self.follow_up:g}, so the survival at "
                f"{asked.max():g} is unknown. Ask for times up to that."
            )
        steps = np.searchsorted(self.times, asked, side="right")
        log_hazards = np.array([-np.inf, *self.log_hazards])[steps]
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(scores.reshape(-1, 1) + log_hazards))

    def cumulative_hazards(self, scores: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Each row's expected number of events by its own time, or by the end of follow-up."""
        steps = np.searchsorted(self.times, times, side="right")
        return np.exp(np.minimum(scores + np.array([-np.inf, *self.log_hazards])[steps], 700))

    def validate(self) -> None:
        if not 0 < len(self.times) == len(self.log_hazards):
            raise ValueError("the baseline's times and hazards do not match")
        if (np.diff(self.times) <= 0).any() or (np.diff(self.log_hazards) < 0).any():
            raise ValueError("the baseline hazard does not rise with time")


def _checked_times(times: Any) -> np.ndarray:
    asked = np.atleast_1d(times)
    if asked.dtype.kind not in "iuf" or asked.ndim > 1 or not (asked.size and (asked >= 0).all()):
        raise ValueError(f"times must be one or more numbers of 0 or more; got {times!r}.")
    return asked.astype(float)
