"""What an assessment predicts: the task, the loss that models are fitted by, and its score."""

import math
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import get_scorer

from evofeatures._losses.base import Loss
from evofeatures._losses.by_name import LossChoice
from evofeatures._measures.concordance import concordance
from evofeatures._tables import cells
from evofeatures._tables.frames import Table, take_column, take_rows
from evofeatures._tables.target import Task

CONCORDANCE = "concordance"
_LEAST_SHARE = 1e-9  # Of the mean: stands for a prediction of zero or less under a log link.


class Rows(NamedTuple):
    """A table with its target, and any weights and groups."""

    X: Table
    y: np.ndarray  # Numbers, labels, or records of event and time.
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Rows":
        by_row = (None if values is None else values[rows] for values in self[2:])
        return Rows(take_rows(self.X, rows), self.y[rows], *by_row)

    def with_targets_of(self, order: np.ndarray, exposure: int | None) -> "Rows":
        """Give each row the target, weight and exposure of its row in `order`."""
        X = self.X
        if exposure is not None:
            X, moved = X.copy(), take_column(X, exposure).to_numpy()[order]
            if isinstance(X, np.ndarray):
                X[:, exposure] = moved
            else:
                X.isetitem(exposure, moved)
        weights = None if self.weights is None else self.weights[order]
        return Rows(X, self.y[order], weights, self.groups)


class Problem(NamedTuple):
    task: Task
    loss: LossChoice
    exposure: int | None = None  # A column of the table.

    @property
    def is_classes(self) -> bool:
        return self.task == "classification"

    @property
    def is_plain(self) -> bool:
        """Whether scikit-learn's usual models fit this problem as it is."""
        return self.loss.name in ("squared_error", "log_loss") and self.exposure is None

    @property
    def own_scoring(self) -> str:
        """The name of the default score for this loss."""
        usual = {"squared_error": "r2", "log_loss": "accuracy", "cox": CONCORDANCE}
        return usual.get(self.loss.name, f"d2_{self.loss.name}")

    def exposures(self, X: Table) -> np.ndarray | None:
        return None if self.exposure is None else cells.as_numbers(take_column(X, self.exposure))

    def scorer(self, scoring: Any) -> Any:
        """The scorer for `scoring`. Raises ValueError for a name that does not suit the task."""
        if scoring == self.own_scoring == CONCORDANCE:
            return _concordance
        if self.task == "survival" and not callable(scoring):
            raise ValueError(
                f"Survival is scored by {CONCORDANCE!r} or a callable; got {scoring!r}."
            )
        is_deviance = scoring == self.own_scoring and scoring.startswith("d2_")
        return self._explained if is_deviance else get_scorer(scoring)

    def _explained(self, model: Any, X: Any, y: np.ndarray, sample_weight: Any = None) -> float:
        """The share of deviance explained, against the best constant for these rows, as R2 is."""
        exposure = self.exposures(X)
        loss = bind_loss(self.loss, y, sample_weight, exposure)
        if np.ptp(loss.target) == 0:
            return math.nan
        scores = model.predict(X) / (1.0 if exposure is None else exposure)
        if loss.link == "log":
            scores = np.log(np.maximum(scores, _LEAST_SHARE * loss.target.mean()))
        loss, center, scale = loss.standardised()
        return loss.explained((scores - center) / scale)


def bind_loss(
    loss: LossChoice, y: np.ndarray, weights: np.ndarray | None, exposure: np.ndarray | None
) -> Loss:
    """Build the loss for a target in scikit-learn's form, with any weights and exposure."""
    target = np.column_stack([y["time"], y["event"]]) if y.dtype.names else y
    return loss.on(target, np.ones(len(y)) if weights is None else weights, exposure)


def _concordance(model: Any, X: Any, y: np.ndarray, sample_weight: Any = None) -> float:
    return concordance(y["time"], y["event"], model.predict(X), sample_weight)
