"""Training rows in the form that formulas are fitted to."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evofeatures._core.stored import stored
from evofeatures._measures.moments import moments
from evofeatures._model.describe import term_texts
from evofeatures._model.formula import Formula, Input, Term
from evofeatures._model.predict import evaluate
from evofeatures._model.scaling import scaled_columns
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.expression import Expression, Var, substitute, to_postfix, variables
from evofeatures._trees.primitives import LIMIT

_BLOCK_ROWS = 2048
_MOST_CACHED_INPUTS = 5000  # Of a wider table, only the columns in use are scaled.


@stored("draft")
class Draft(NamedTuple):
    """`intercept + slopes @ expressions` predicts a sample's standardised target."""

    expressions: tuple[Expression, ...]
    slopes: np.ndarray
    intercept: float


@dataclass(frozen=True)
class Sample:
    """Training rows. `target` is a z-score: the user's target is `center + scale * target`."""

    inputs: tuple[Input, ...]
    features: np.ndarray
    target: np.ndarray
    weights: np.ndarray  # With a mean of 1.
    center: float
    scale: float

    def __len__(self) -> int:
        return len(self.target)

    @functools.cached_property
    def columns(self) -> np.ndarray:
        return scaled_columns(self.inputs, self.features, np.float64)

    def values(self, expressions: Sequence[Expression]) -> np.ndarray:
        """A row of unguarded values for each expression."""
        if len(self.inputs) <= _MOST_CACHED_INPUTS:
            return evaluate(expressions, self.columns, len(self))
        used = {index: k for k, index in enumerate(set().union(*map(variables, expressions)))}
        columns = scaled_columns([self.inputs[i] for i in used], self.features, np.float64)
        renumbered = [substitute(e, lambda var: Var(used[var.index])) for e in expressions]
        return evaluate(renumbered, columns, len(self))

    def text(self, expression: Expression, encoding: Encoding) -> str:
        """An expression over the inputs, as `expressions_` would show it."""
        term = Term(to_postfix(expression), -LIMIT, LIMIT, 0.0)
        return term_texts(Formula(self.inputs, (term,), ()), encoding)[0]

    def take(self, part: "Subsample") -> "Sample":
        rows, weights = part
        return replace(
            self, features=self.features[rows], target=self.target[rows], weights=weights
        )


class Subsample(NamedTuple):
    """Some rows of a table, and their weights."""

    rows: np.ndarray
    weights: np.ndarray


def representative_part(
    features: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    n_rows: int,
    random: np.random.Generator,
) -> Subsample:
    """A random sample of rows, plus the extreme rows at zero weight, to keep the table's ranges."""
    rows = random.choice(len(target), n_rows, replace=False)
    extremes = np.union1d(extreme_rows(features), [target.argmin(), target.argmax()])
    shares = np.append(weights[rows] / weights[rows].mean(), np.zeros(len(extremes)))
    return Subsample(np.append(rows, extremes), shares)


def extreme_rows(features: np.ndarray) -> np.ndarray:
    """The rows with each column's least and greatest value. Blocks keep the pass in the cache."""
    columns, ends = np.arange(features.shape[1]), []
    for start in range(0, len(features), _BLOCK_ROWS):
        block = np.ascontiguousarray(features[start : start + _BLOCK_ROWS].T)
        ends += [start + block.argmin(axis=1), start + block.argmax(axis=1)]
    rows = np.array(ends)
    values = features[rows, columns]
    return rows[[values.argmin(axis=0), values.argmax(axis=0)], columns]


def make_sample(
    inputs: tuple[Input, ...], features: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> Sample:
    """Build a `Sample`: standardise the target, and scale the weights to a mean of 1."""
    center, scale = map(float, moments(target, weights))
    z_scores = (target - center) / (scale or 1.0)
    return Sample(inputs, features, z_scores, weights / weights.mean(), center, scale)
