"""Observed against predicted: in groups of rows, and as a slope."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats

from evofeatures._evaluation.uncertainty import CONFIDENCE
from evofeatures._losses.base import Loss

_NEARLY_EXACT = 1e-4  # As a share of the constant's deviance.


def slope(loss: Loss, scores: np.ndarray, groups: np.ndarray) -> tuple[float, float, float]:
    """The calibration slope and its 95% interval, from a cluster-robust standard error.

    The slope is the coefficient of the scores in a regression of the target on them, under `loss`.
    """
    spread, n_groups = scores.std(), int(groups.max()) + 1
    # Rounding in their mean gives equal scores a spread.
    if not (np.ptp(scores) > 0 and 0 < spread < math.inf and n_groups > 2):
        return math.nan, math.nan, math.nan
    values = (scores - scores.mean()) / spread

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        deviance, gradient, _ = loss.quadratic(point[0] + point[1] * values)
        return deviance, -2 * np.array([gradient.mean(), gradient @ values / len(values)])

    point = optimize.minimize(cost, [loss.null_scores()[0], 0.0], jac=True).x
    deviance, gradient, curvature = loss.quadratic(point[0] + point[1] * values)
    if loss.name == "log_loss" and deviance <= _NEARLY_EXACT * loss.null_deviance():
        return math.nan, math.nan, math.nan  # The classes are apart, so any steep slope fits.
    centred = values - curvature @ values / curvature.sum()
    error = np.linalg.norm(np.bincount(groups, gradient * centred)) / (curvature @ centred**2)
    margin = error * math.sqrt(n_groups / (n_groups - 2))
    margin *= stats.t.ppf((1 + CONFIDENCE) / 2, n_groups - 2)
    return point[1] / spread, (point[1] - margin) / spread, (point[1] + margin) / spread


def by_decile(
    actual: Any,
    predicted: Any,
    weights: Any = None,
    exposure: Any = None,
    quantile: float | None = None,
    count: int = 10,
) -> pd.DataFrame:
    """Compare predicted with observed values, in `count` groups of rows by their prediction.

    The columns are `rows`, `predicted` and `observed`, which is the mean or else the `quantile`.
    """
    rows = row_frame(observed=actual, predicted=predicted, weight=weights, exposure=exposure)
    groups = equal_groups(rows["predicted"] / rows["exposure"], count)
    # Shares of each group's weight, so that the sums cannot overflow.
    shares = rows["weight"] / (rows["weight"] * rows["exposure"]).groupby(groups).transform("sum")
    table = rows[["predicted", "observed"]].mul(shares, axis=0).groupby(groups).sum()
    if quantile is not None:
        table["observed"] = (rows["observed"] / rows["exposure"]).groupby(groups).quantile(quantile)
    table.insert(0, "rows", np.bincount(groups))
    return table


def events_by_decile(
    time: Any, event: Any, predicted: Any, horizon: float, weights: Any = None, count: int = 10
) -> pd.DataFrame:
    """As `by_decile`, for the chance of an event by `horizon`, with censored rows allowed for."""
    rows = row_frame(time=time, event=event, weight=weights)
    table = by_decile(event, predicted, weights, count=count)
    curves = (kaplan_meier(own) for _, own in rows.groupby(equal_groups(predicted, count)))
    table["observed"] = [
        1 - curve[curve.index <= horizon].to_numpy().min(initial=1) for curve in curves
    ]
    return table


def kaplan_meier(rows: pd.DataFrame) -> pd.Series:
    """The Kaplan-Meier survival curve, indexed by time, from the columns time, event and weight."""
    sums = rows.assign(ended=rows["event"] * rows["weight"]).groupby("time").sum()
    at_risk = sums["weight"][::-1].cumsum()[::-1]
    return (1 - (sums["ended"] / at_risk).fillna(0)).cumprod()


def equal_groups(values: Any, count: int) -> np.ndarray:
    """Assign the values to `count` quantile groups, numbered from 0 for the lowest.

    Equal values stay together, so there may be fewer groups.
    """
    ranks = pd.Series(np.asarray(values, float)).rank().to_numpy() - 0.5
    return np.unique((ranks * count / len(ranks)).astype(int), return_inverse=True)[1]


def row_frame(**columns: Any) -> pd.DataFrame:
    """A frame of these columns as floats, aligned by position. None becomes a column of 1."""
    return pd.DataFrame({k: 1.0 if v is None else np.asarray(v, float) for k, v in columns.items()})
