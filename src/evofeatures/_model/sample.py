"""Training rows in the form that formulas are fitted to."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evofeatures._model.formula import Input
from evofeatures._model.predict import evaluate
from evofeatures._model.scaling import moments, scaled_columns
from evofeatures._trees.expression import Expression


@dataclass(frozen=True)
class Sample:
    """`target` is a z-score: the user's target is `center + scale * target`."""

    inputs: tuple[Input, ...]
    features: np.ndarray
    target: np.ndarray
    weights: np.ndarray  # Positive, with a mean of 1.
    center: float
    scale: float

    def __len__(self) -> int:
        return len(self.target)

    @functools.cached_property
    def columns(self) -> np.ndarray:
        return scaled_columns(self.inputs, self.features, np.float64)

    def values(self, expressions: Sequence[Expression]) -> np.ndarray:
        """A row of unguarded values for each expression."""
        return evaluate(expressions, self.columns, len(self))

    def take(self, rows: np.ndarray) -> "Sample":
        weights = self.weights[rows] / self.weights[rows].mean()
        features, target = self.features[rows], self.target[rows]
        return Sample(self.inputs, features, target, weights, self.center, self.scale)


def make_sample(
    inputs: tuple[Input, ...], features: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> Sample:
    center, scale = map(float, moments(target, weights))
    z_scores = (target - center) / (scale or 1.0)
    return Sample(inputs, features, z_scores, weights / weights.mean(), center, scale)
