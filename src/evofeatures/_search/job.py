"""What an estimator asks of a formula method, and what it gets back."""

import warnings
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from evofeatures._core.seeds import generator
from evofeatures._core.threads import Threads
from evofeatures._losses.by_name import LossChoice
from evofeatures._measures.moments import moments
from evofeatures._model.assemble import Scored
from evofeatures._model.formula import Input
from evofeatures._model.law import LawRecord
from evofeatures._model.parse import FormulaReader
from evofeatures._model.predict import divide_by_zero
from evofeatures._model.sample import Sample, Subsample, make_sample, representative_part
from evofeatures._search.loop import Budget, Record, StopReason
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.expression import Expression
from evofeatures._trees.primitives import TINY

_PART_STREAM = 2**31 + 1  # Apart from the iterations' streams.
_SMALLEST_SPREAD = 1e-3  # Well above what the ridge fit takes for rounding noise.


@dataclass(frozen=True)
class FormulaJob:
    """The data and the estimator's parameters. None stands for the method's own default."""

    features: np.ndarray
    target: np.ndarray
    weights: np.ndarray
    encoding: Encoding
    population_size: int | None
    max_iter: int | None
    n_components: int | None
    max_size: int | None
    operators: tuple[str, ...] | None
    initial_features: tuple[str, ...]
    seed: int
    budget: Budget
    threads: Threads
    verbose: int | None
    # The problem beyond the table, which only the default fit can honour.
    loss: LossChoice = field(default_factory=LossChoice)
    exposure: int | None = None  # The encoded feature that multiplies the prediction.
    groups: np.ndarray | None = None  # A code from 0 for each row; a group's rows are dependent.
    directions: dict[int, int] = field(default_factory=dict)  # A table column's sign, 1 or -1.
    fixed_features: tuple[str, ...] = ()
    is_never_negative: bool = False  # Whether to hold predictions at zero or more.
    target_name: str = "y"
    n_observations: float | None = None  # The sum of the weights, if those are counts of rows.
    y_error: np.ndarray | None = None  # The standard deviation of each target, for a law.

    def part(self, n_rows: int) -> Subsample | None:
        """A representative sample of `n_rows` rows, or None if the table has no more than that."""
        if len(self.target) <= n_rows:
            return None
        random = generator(self.seed, _PART_STREAM)
        return representative_part(self.features, self.target, self.weights, n_rows, random)

    def prepare(self, inputs: tuple[Input, ...]) -> tuple[Sample, tuple[Expression, ...]]:
        """The sample, and the parsed `initial_features`. Any inputs that they need are added."""
        reader = FormulaReader(self.encoding, inputs)
        own = [reader.read(text) for text in self.initial_features]
        sample = make_sample(tuple(reader.inputs), self.features, self.target, self.weights)
        for text, feature in zip(self.initial_features, own, strict=True):
            if divide_by_zero([feature], sample.columns, len(sample))[0]:
                message = f"{text!r} divides by, or takes the log of, values within {TINY} of zero."
                warnings.warn(f"{message} Shift or rescale its columns.", stacklevel=2)
        if own:
            spreads = moments(sample.values(own).T, sample.weights)[1].tolist()
            own = [
                ("mul", 1 / spread, feature) if 1e-15 < spread < _SMALLEST_SPREAD else feature
                for feature, spread in zip(own, spreads, strict=True)
            ]
        return sample, tuple(own)


class FormulaResult(NamedTuple):
    """A Pareto front of formulas, the index of the chosen one, and the search's history."""

    front: tuple[Scored, ...]
    chosen: int
    score_kind: str
    history: list[Record]
    stop_reason: StopReason
    warm_state: Any  # Passed back to the same method by a warm start.
    law: LawRecord | None = None  # Of the chosen formula.
    loss: LossChoice | None = None  # If the method fitted by another than the job's.
    # A constructor's features that used the target: by their place, their cross-fitted values.
    held_out: dict[int, np.ndarray] | None = None
