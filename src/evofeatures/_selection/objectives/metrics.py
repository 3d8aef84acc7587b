"""The scorers that the kernels compute, each as a weight and a kind of loss per held-out row."""

from typing import NamedTuple

import numpy as np

from evofeatures._measures.moments import standardised
from evofeatures._measures.row_losses import ABSOLUTE_ERROR, MISCLASSIFIED, SQUARED_ERROR
from evofeatures._selection.dataset import SelectionData
from evofeatures._selection.objectives.folds import Folds

CLASSIFICATION_METRICS = {"accuracy": MISCLASSIFIED, "balanced_accuracy": MISCLASSIFIED}
REGRESSION_METRICS = {
    "r2": SQUARED_ERROR,
    "neg_mean_squared_error": SQUARED_ERROR,
    "neg_mean_absolute_error": ABSOLUTE_ERROR,
}


class Metric(NamedTuple):
    """A scorer in the form that the kernels compute.

    score = ceiling - scale x (the sum over rounds and held-out rows of weight x loss).
    """

    kind: int
    truth: np.ndarray  # float64: class indices, or the standardised target
    weights: list[np.ndarray]  # an array per round
    ceiling: float = 1.0
    scale: float = 1.0


def compiled_metrics(data: SelectionData) -> dict[str, int]:
    return REGRESSION_METRICS if data.classes is None else CLASSIFICATION_METRICS


def make_metric(name: str, data: SelectionData, folds: Folds) -> Metric:
    truth, spread = data.target.astype(np.float64), 1.0
    if data.classes is None:
        truth, _, deviation = standardised(truth)
        spread = float(deviation) or 1.0
    row_weights = np.ones(data.n_rows) if data.weights is None else data.weights
    fold_numbers = [
        np.repeat(np.arange(len(starts) - 1) * (not folds.pooled), np.diff(starts))
        for _, starts in folds.rounds
    ]
    weights = [
        _within_folds(name, truth[rows[: len(fold)]], row_weights[rows[: len(fold)]], fold)
        for (rows, _), fold in zip(folds.rounds, fold_numbers, strict=True)
    ]
    n_scored = sum(
        np.count_nonzero(np.bincount(fold, weight))
        for fold, weight in zip(fold_numbers, weights, strict=True)
    )
    weights = [weight / max(n_scored, 1) for weight in weights]
    kind = compiled_metrics(data)[name]
    if name.startswith("neg_"):
        return Metric(kind, truth, weights, 0.0, spread * (spread if kind == SQUARED_ERROR else 1))
    return Metric(kind, truth, weights)


def _within_folds(
    name: str, truth: np.ndarray, weights: np.ndarray, fold: np.ndarray
) -> np.ndarray:
    """Row weights under which each fold's summed loss is that fold's own score."""
    if name == "balanced_accuracy":
        weights = _shares(weights, fold * (int(truth.max()) + 1) + truth.astype(np.int64))
    weights = _shares(weights, fold)
    if name == "r2":
        deviations = truth - np.bincount(fold, weights * truth)[fold]
        variances = np.bincount(fold, weights * deviations**2)[fold]
        # R2 is undefined on a fold with one value: that fold uses the whole target's variance.
        weights = weights / np.where(variances > 1e-24, variances, 1.0)
    return weights


def _shares(weights: np.ndarray, cells: np.ndarray) -> np.ndarray:
    totals = np.bincount(cells, weights)[cells]
    return weights / np.where(totals > 0, totals, 1.0)
