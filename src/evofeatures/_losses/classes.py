"""The log loss of two or more classes."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import entr, log_softmax, logit, softmax

from evofeatures._losses.base import Loss, Quadratic, RowLoss


def every_score(outputs: np.ndarray) -> np.ndarray:
    """A column for each class. Two classes have one output, and the first then scores zero."""
    return outputs if outputs.shape[1] > 1 else np.hstack([np.zeros_like(outputs), outputs])


@dataclass(frozen=True)
class Logistic(RowLoss):
    """One class against the rest: `target` is its probability, and `scores + offsets` its logit.

    The target stays within `ends`, and overshooting an end costs nothing. With ends short of 0
    and 1, separable classes have a finite best fit.
    """

    offsets: np.ndarray | float = 0.0
    ends: tuple[float, float] = (0.0, 1.0)

    name = "log_loss"
    is_likelihood = True

    def by_row(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        (low, high), (is_low, is_high, entropies) = self.ends, self._constants
        logits = scores + self.offsets
        lowest, highest = logit(low), logit(high)
        is_past = (is_low & (logits < lowest)) | (is_high & (logits > highest))
        clipped = np.where(is_past, logits.clip(lowest, highest), logits)
        odds = np.exp(-np.abs(clipped))
        halves = np.log(1 + odds) + np.maximum(clipped, 0) - self.target * clipped - entropies
        share = 1 / (1 + odds)
        gradient = self.target - 0.5 - np.copysign(share - 0.5, clipped)
        is_unclipped = ~is_past
        return (
            np.maximum(2 * halves, 0),
            gradient * is_unclipped,
            odds * share * share * is_unclipped,
        )

    @functools.cached_property
    def _constants(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row, whether its target is at either end, and its least possible log loss."""
        (low, high), target = self.ends, self.target
        return target <= low, target >= high, entr(target) + entr(1 - target)

    def block(self, rows: slice) -> Self:
        return replace(super().block(rows), offsets=np.broadcast_to(self.offsets, len(self))[rows])

    def take(self, rows: np.ndarray, weights: np.ndarray | None = None) -> Self:
        offsets = np.broadcast_to(self.offsets, len(self))[rows]
        return replace(super().take(rows, weights), offsets=offsets)


@dataclass(frozen=True)
class LogLoss(Loss):
    """The multinomial log loss. `target` has a column for each class, with its probability."""

    counts: np.ndarray  # The real rows of each class.

    name = "log_loss"
    is_likelihood = True

    @classmethod
    def of_codes(cls, codes: np.ndarray, weights: np.ndarray) -> Self:
        counts = np.bincount(codes)
        return cls(codes[:, None] == np.arange(len(counts)), weights, counts)

    @property
    def n_outputs(self) -> int:
        return len(self.counts) if len(self.counts) > 2 else 1

    def deviance(self, scores: np.ndarray) -> float:
        if self.n_outputs == 1:
            logits = scores.reshape(len(self))
            losses = np.logaddexp(0, logits) - self.target[:, 1] * logits
            return 2 * float(self.weights @ losses) / len(self)
        logs = log_softmax(scores, axis=1)
        return -2 * float(self.weights @ (logs * self.target).sum(axis=1)) / len(self)

    def quadratic(self, scores: np.ndarray) -> Quadratic:
        """For two classes only. For more, use `given`."""
        return Logistic(self.target[:, 1].astype(float), self.weights).quadratic(scores)

    def gradients(self, scores: np.ndarray) -> np.ndarray:
        residuals = self.target - softmax(every_score(scores), axis=1)
        return (residuals * self.weights[:, None])[:, -self.n_outputs :]

    def given(self, scores: np.ndarray, output: int) -> Logistic:
        """One class against the rest, with Platt's smoothed targets in place of 0 and 1."""
        code = output + len(self.counts) - self.n_outputs
        own, rest = self.counts[code], self.counts.sum() - self.counts[code]
        ends = 1 / (rest + 2), (own + 1) / (own + 2)
        offsets: np.ndarray | float = 0.0
        if self.n_outputs > 1:
            others = np.delete(scores, code, axis=1)
            top = others.max(axis=1)
            offsets = -top - np.log(np.exp(others - top[:, None]).sum(axis=1))
        target = np.clip(self.target[:, code].astype(float), *ends)
        return Logistic(target, self.weights, offsets, ends)

    def exact_given(self, scores: np.ndarray, output: int) -> Logistic:
        """Like `given`, with the targets left at 0 and 1."""
        target = self.target[:, output - self.n_outputs].astype(float)
        return replace(self.given(scores, output), target=target, ends=(0.0, 1.0))

    def null_scores(self) -> np.ndarray:
        logs = np.log(np.maximum(self.weights @ self.target / len(self), 1e-300))
        return logs - logs.mean() if self.n_outputs > 1 else np.diff(logs)

    def strata(self) -> np.ndarray:
        return self.target.argmax(axis=1)
