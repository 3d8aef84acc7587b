"""Training rows in the form that formulas are fitted to."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evofeatures._core.stored import stored
from evofeatures._model.formula import Formula, Input
from evofeatures._model.predict import evaluate, predict
from evofeatures._model.scaling import moments, scaled_columns
from evofeatures._trees.expression import Expression, size
from evofeatures._trees.nodes import NODES_PER_WEIGHT


@stored("draft")
class Draft(NamedTuple):
    """`intercept + slopes @ expressions` predicts a sample's standardised target."""

    expressions: tuple[Expression, ...]
    slopes: np.ndarray
    intercept: float

    @property
    def size(self) -> int:
        return 1 + sum(size(term) + NODES_PER_WEIGHT for term in self.expressions)


@dataclass(frozen=True)
class Sample:
    """`target` is a z-score: the user's target is `center + scale * target`."""

    inputs: tuple[Input, ...]
    features: np.ndarray
    target: np.ndarray
    weights: np.ndarray  # With a mean of 1.
    center: float
    scale: float
    ends: tuple[float, float] = (
        -math.inf,
        math.inf,
    )  # Predictions of `target` are clipped to these.

    def __len__(self) -> int:
        return len(self.target)

    @functools.cached_property
    def columns(self) -> np.ndarray:
        return scaled_columns(self.inputs, self.features, np.float64)

    def values(self, expressions: Sequence[Expression]) -> np.ndarray:
        """A row of unguarded values for each expression."""
        return evaluate(expressions, self.columns, len(self))

    def predict(self, draft: Draft) -> np.ndarray:
        return draft.intercept + draft.slopes @ self.values(draft.expressions)

    def error(self, formula: Formula) -> float:
        """The share of the target's variance that a finished formula leaves unexplained."""
        predictions = (predict(formula, self.features)[:, 0] - self.center) / (self.scale or 1.0)
        return float(np.average((predictions - self.target) ** 2, weights=self.weights))

    def with_extremes(self, whole: "Sample") -> "Sample":
        """This part of `whole`, plus weightless rows that give it the same ranges."""
        ends = [
            end(a, axis=0) for a in (whole.features, whole.target) for end in (np.argmin, np.argmax)
        ]
        rows = np.unique(np.hstack(ends))
        return replace(
            self,
            features=np.concatenate([self.features, whole.features[rows]]),
            target=np.concatenate([self.target, whole.target[rows]]),
            weights=np.concatenate([self.weights, np.zeros(len(rows))]),
        )

    def at_most(self, n_rows: int, random: np.random.Generator) -> "Sample":
        """This sample, or so many of its rows drawn at random."""
        if len(self) <= n_rows:
            return self
        rows = random.choice(len(self), n_rows, replace=False)
        weights = self.weights[rows] / self.weights[rows].mean()
        return replace(
            self, features=self.features[rows], target=self.target[rows], weights=weights
        )


def make_sample(
    inputs: tuple[Input, ...], features: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> Sample:
    center, scale = map(float, moments(target, weights))
    z_scores = (target - center) / (scale or 1.0)
    return Sample(inputs, features, z_scores, weights / weights.mean(), center, scale)
