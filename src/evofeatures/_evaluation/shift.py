"""Finds the columns of a new cohort whose level or spread is not that of training."""

import numpy as np
import pandas as pd
from scipy import stats

from evofeatures._model.training import TrainingSummary

_LEAST_SHIFT, _LEAST_RATIO = 0.5, 2.0
_ALPHA = 0.01  # For all columns together.


def shifted_columns(before: TrainingSummary, after: TrainingSummary) -> pd.DataFrame:
    """Tabulate the columns whose mean or spread has changed both much and significantly.

    `shift` is the change of the mean, in standard deviations of training.
    """
    labels = [label for label in after.moments if before.moments.get(label, (0, 0))[1] > 0]
    (old_mean, old_spread), (mean, spread) = (
        np.reshape([rows.moments[label] for label in labels], (-1, 2)).T for rows in (before, after)
    )
    with np.errstate(over="ignore", divide="ignore"):
        shifts, ratios = (mean - old_mean) / old_spread, spread / old_spread
        log_ratios = np.abs(np.log(ratios))
    margin = stats.norm.isf(_ALPHA / 4 / max(len(labels), 1)) * np.sqrt(
        1 / before.n_independent + 1 / after.n_independent
    )
    is_shifted = np.abs(shifts) > max(_LEAST_SHIFT, margin)
    # A rare label is absent from a small cohort by chance, and its mean says all there is to say.
    is_indicator = np.isclose(
        old_spread, np.sqrt(np.clip(old_mean, 0, 1) * np.clip(1 - old_mean, 0, 1))
    )
    is_shifted |= (log_ratios > np.log(_LEAST_RATIO) + margin) & ~is_indicator
    table = pd.DataFrame(
        {"training_mean": old_mean, "mean": mean, "shift": shifts, "spread_ratio": ratios},
        pd.Index(labels, object, name="column"),
    )
    return table[is_shifted].sort_values("shift", key=abs, ascending=False)
