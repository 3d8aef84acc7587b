"""Intervals for cross-validated scores, and the stability of a selection."""

import math

import numpy as np
from scipy import stats

CONFIDENCE = 0.95


def corrected_error(fold_values: np.ndarray, test_to_train: float) -> float:
    """Nadeau and Bengio's (2003) standard error of a mean over folds.

    Folds share training rows, so the usual variance of a mean, s²/n, is too small. It is replaced
    by s²(1/n + test rows/training rows), which repeats cannot shrink to zero.
    """
    return float(np.std(fold_values, ddof=1)) * math.sqrt(1 / len(fold_values) + test_to_train)


def corrected_interval(fold_values: np.ndarray, test_to_train: float) -> tuple[float, float]:
    """The 95% t interval of a mean over folds, from `corrected_error`."""
    count = len(fold_values)
    if count < 2:
        return math.nan, math.nan
    error = corrected_error(fold_values, test_to_train)
    margin = stats.t.ppf((1 + CONFIDENCE) / 2, count - 1) * error
    return float(np.mean(fold_values) - margin), float(np.mean(fold_values) + margin)


def lead_from_ratios(
    errors: np.ndarray, other_errors: np.ndarray, test_to_train: float
) -> tuple[float, float]:
    """The interval of `other_errors - errors`, from that of the logarithm of their ratio.

    Where the target drifts, the folds' errors differ by orders of magnitude. Their differences are
    then too skewed for a t interval to show any lead, however large.
    """
    own, other = np.maximum(errors, 1e-12), np.maximum(other_errors, 1e-12)
    ends = corrected_interval(np.log(other / own), test_to_train)
    low, high = -other.mean() * np.expm1(-np.array(ends))
    lead = other.mean() - own.mean()
    return float(np.minimum(low, lead)), float(np.maximum(high, lead))


def widen_for_accuracy(
    interval: tuple[float, float], accuracy: float, n_tested: int
) -> tuple[float, float]:
    """Widen an accuracy's interval to cover Wilson's, since a few folds can agree by chance."""
    wilson = stats.binomtest(round(accuracy * n_tested), n_tested).proportion_ci(
        CONFIDENCE, "wilson"
    )
    low, high = np.fmin(interval[0], wilson.low), np.fmax(interval[1], wilson.high)
    return max(float(low), 0.0), min(float(high), 1.0)


def nogueira_stability(masks: np.ndarray) -> float:
    """Nogueira, Sechidis and Brown's (2018) index for a row of chosen columns per fold.

    It is 1 if every fold chose the same, and about 0 for random subsets of the same sizes. It is
    NaN for one fold, or if all folds chose all columns.
    """
    share = masks.mean()
    if len(masks) < 2 or share in (0, 1):
        return math.nan
    return float(1 - masks.var(axis=0, ddof=1).mean() / (share * (1 - share)))
