"""Performance metrics of fixed predictions, with cluster-bootstrap intervals.

A figure is one such metric, as a function of the rows' weights, so that a resample is just another
set of weights.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from evofeatures._evaluation.uncertainty import CONFIDENCE

Figure = Callable[[np.ndarray], float]  # A score, as a function of the rows' weights.

AUC, AT_SPECIFICITY = "AUC", "sensitivity at 90% specificity"
_MOST_RESAMPLES, _FEWEST_RESAMPLES, _RESAMPLED_ROWS = 1000, 100, 5_000_000
_FEWEST_RANKED = 4
_GRID = np.linspace(0, 1, 2001)


class Proportion:
    """A proportion: the weighted share of the rows `among` for which `is_right` holds."""

    def __init__(self, is_right: np.ndarray, among: np.ndarray | None = None) -> None:
        self.among = np.ones(len(is_right), bool) if among is None else among
        self._is_right = is_right & self.among

    def __call__(self, weights: np.ndarray) -> float:
        return weights[self._is_right].sum() / weights[self.among].sum()

    def variances(self, codes: np.ndarray) -> np.ndarray:
        """The binomial variance at each true proportion on a grid, for Wilson's interval."""
        return _GRID * (1 - _GRID) / len(np.unique(codes[self.among]))


class Roc:
    """A ROC curve. Calling it gives the area under the curve, in which tied risks count half."""

    def __init__(self, is_case: np.ndarray, risks: np.ndarray) -> None:
        self._is_case, self._ranks = is_case, np.unique(-risks, return_inverse=True)[1]

    def curve(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The false and the true positive rate, as the threshold falls."""
        false, true = (
            np.append(0, np.bincount(self._ranks, weights * own).cumsum())
            for own in (~self._is_case, self._is_case)
        )
        return false / false[-1], true / true[-1]

    def __call__(self, weights: np.ndarray) -> float:
        false, true = self.curve(weights)
        return float(np.diff(false) @ (true[1:] + true[:-1]) / 2)

    def at_specificity(self, weights: np.ndarray) -> float:
        """The sensitivity at a specificity of 90%."""
        false, true = self.curve(weights)
        return float(true[false <= 0.1 + 1e-12].max(initial=0) + 0 * false[-1])  # NaN stays.

    def variances(self, codes: np.ndarray) -> np.ndarray:
        """The AUC's variance at each true value on a grid: Hanley-McNeil, in Newcombe's form."""
        m, n = (len(np.unique(codes[own])) for own in (self._is_case, ~self._is_case))
        tails = (1 - _GRID) / (2 - _GRID) + _GRID / (1 + _GRID)
        return _GRID * (1 - _GRID) * (1 + ((m + n) / 2 - 1) * tails) / (m * n)


def case_risks(predictions: pd.DataFrame, is_second: bool) -> np.ndarray:
    """Each row's risk of being a case, for a ROC curve, from the second class's `probability`.

    Each fold has its own model, so the risks are ranks within a fold, unless folds are tiny.
    """
    risks = predictions["probability"] * (1 if is_second else -1)
    if "fold" not in predictions or predictions["fold"].value_counts().max() < _FEWEST_RANKED:
        return risks.to_numpy()
    by_fold = risks.groupby(predictions["fold"])
    return ((by_fold.rank() - 0.5) / by_fold.transform("size")).to_numpy()


def two_class_figures(
    is_case: np.ndarray, is_positive: np.ndarray, risks: np.ndarray | None
) -> dict[str, Figure]:
    """Sensitivity and specificity, and with `risks` the figures of the ROC curve."""
    figures: dict[str, Figure] = {
        "sensitivity": Proportion(is_positive, is_case),
        "specificity": Proportion(~is_positive, ~is_case),
    }
    if risks is None:
        return figures
    roc = Roc(is_case, risks)
    return {AUC: roc, **figures, AT_SPECIFICITY: roc.at_specificity}


def with_intervals(
    figures: Mapping[str, Figure], weights: np.ndarray, codes: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """Tabulate each figure's `value`, and the `low` and `high` ends of its bootstrap interval.

    Rows that share one of `codes` are resampled together.
    """
    codes = np.unique(codes, return_inverse=True)[1]
    n_groups = int(codes.max()) + 1
    count = np.clip(_RESAMPLED_ROWS // len(codes), _FEWEST_RESAMPLES, _MOST_RESAMPLES)
    resampled = np.full((count, len(figures)), math.nan)
    with np.errstate(all="ignore"):  # A resample may lack a class.
        values = [figure(weights) for figure in figures.values()]
        for row in resampled if n_groups > 1 else ():
            draws = np.bincount(rng.integers(n_groups, size=n_groups), minlength=n_groups)
            row[:] = [figure(weights * draws[codes]) for figure in figures.values()]
    tails = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
    ends = pd.DataFrame(np.where(np.isfinite(resampled), resampled, np.nan)).quantile(tails)
    rows = {
        name: (value, *_widened_to_score_interval(figure, value, ends[index].tolist(), codes))
        for index, ((name, figure), value) in enumerate(zip(figures.items(), values, strict=True))
    }
    return pd.DataFrame.from_dict(rows, "index", columns=["value", "low", "high"])


def _widened_to_score_interval(
    figure: Any, value: float, ends: list[float], codes: np.ndarray
) -> list[float]:
    """Widen a bootstrap interval to cover the score (Wilson) interval, if the figure has one.

    If a few rows are all predicted correctly, so is every resample, and the interval has no width.
    """
    if not hasattr(figure, "variances") or math.isnan(value):
        return ends
    z = stats.norm.ppf((1 + CONFIDENCE) / 2)
    inside = [value, *_GRID[np.square(_GRID - value) <= z**2 * figure.variances(codes)]]
    return [np.fmin(ends[0], min(inside)), np.fmax(ends[1], max(inside))]
