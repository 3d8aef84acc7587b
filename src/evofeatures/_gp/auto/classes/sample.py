"""Training rows in the form that one class's formula is fitted to."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, rel_entr

from evofeatures._model.formula import Formula, Input
from evofeatures._model.predict import predict
from evofeatures._model.sample import Draft, Sample

_RESOLUTION = 0.05  # A deviance below this is not worth more digits in the constants.
_WIDEST_LOGIT = 30.0


@dataclass(frozen=True)
class ClassSample(Sample):
    """`target` is the class's probability, and a formula plus `offsets` is its log-odds.

    The target stays within `ends`, short of 0 and 1, so that separable classes have a finite
    best fit. As at a regression's piled ends, overshooting costs nothing.
    """

    offsets: np.ndarray = field(kw_only=True)  # What the other classes' scores take away.

    def error(self, formula: Formula) -> float:
        chances = self._chances(predict(formula, self.features)[:, 0])
        return float(np.average(self._deviances(chances), weights=self.weights)) + _RESOLUTION

    def newton_step(self, draft: Draft) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The draft's scores, how far each row would have its own move, and with what weight."""
        scores = self.predict(draft)
        chances = self._chances(scores)
        misses = self.target - chances
        # The curvature vanishes on a confident mistake, which would then ask for a huge move.
        least = misses**2 / np.maximum(self._deviances(chances), 1e-12)
        curvature = np.maximum(chances * (1 - chances), least)
        is_free = misses == 0
        raw = expit(np.clip(scores + self.offsets, -_WIDEST_LOGIT, _WIDEST_LOGIT))
        return (
            scores,
            misses / curvature,
            self.weights * np.where(is_free, raw * (1 - raw), curvature),
        )

    def _chances(self, scores: np.ndarray) -> np.ndarray:
        chances = expit(np.clip(scores + self.offsets, -_WIDEST_LOGIT, _WIDEST_LOGIT))
        low, high = self.ends
        is_free = (np.maximum(chances, self.target) <= low) | (
            np.minimum(chances, self.target) >= high
        )
        return np.where(is_free, self.target, chances)

    def _deviances(self, chances: np.ndarray) -> np.ndarray:
        return 2 * (rel_entr(self.target, chances) + rel_entr(1 - self.target, 1 - chances))


@dataclass(frozen=True)
class Labelled:
    """Rows with a probability for each class: 0 or 1 if they are real."""

    inputs: tuple[Input, ...]
    features: np.ndarray
    chances: np.ndarray
    weights: np.ndarray  # With a mean of 1.
    counts: np.ndarray  # The real rows of each class.

    def of_class(self, code: int, offsets: np.ndarray | None = None) -> ClassSample:
        """The ends are Platt's: no probability is more certain than its rows can show."""
        own, rest = self.counts[code], self.counts.sum() - self.counts[code]
        ends = 1 / (rest + 2), (own + 1) / (own + 2)
        target = np.clip(self.chances[:, code], *ends)
        offsets = np.zeros(len(target)) if offsets is None else offsets
        return ClassSample(
            self.inputs, self.features, target, self.weights, 0.0, 1.0, ends, offsets=offsets
        )

    def deviance(self, predicted: np.ndarray) -> float:
        """Twice the mean log loss of these probabilities."""
        losses = -(self.chances * np.log(np.maximum(predicted, 1e-15))).sum(axis=1)
        return 2 * float(np.average(losses, weights=self.weights))

    @property
    def priors(self) -> np.ndarray:
        return np.average(self.chances, axis=0, weights=self.weights)
