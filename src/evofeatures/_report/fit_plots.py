"""Observed against predicted, in groups of rows: for numbers, classes and survival."""

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evofeatures._report.figures import ACCENT, COLOURS, MAIN, MUTED, axes, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_QUARTERS = ("lowest risk", "low", "high", "highest risk")
_MOST_STEPS = 300


def deciles(
    actual: Any,
    predicted: Any,
    sample_weight: Any = None,
    exposure: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The mean observed and predicted value in each tenth of the rows, from the lowest prediction.

    With an `exposure`, these are rates.
    """
    return draw_deciles(by_decile(actual, predicted, sample_weight, exposure), axes(ax))


def calibration(
    actual: Any, probabilities: pd.DataFrame, sample_weight: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """How often a class occurs against its probability. `probabilities` has a column per class."""
    ax = axes(ax)
    ax.plot([0, 1], [0, 1], color=MUTED, linewidth=1)
    shown = probabilities.iloc[:, : len(COLOURS)]
    for (label, shares), colour in zip(shown.items(), COLOURS, strict=False):
        table = by_decile(np.asarray(actual) == label, shares, sample_weight)
        points = table["predicted"], table["observed"]
        ax.plot(*points, "o-", color=colour, markersize=4, label=literal(label, 20))
    ax.set(xlabel="predicted probability", ylabel="observed share")
    _legend(ax, "upper left")
    return ax


def risk_groups(
    time: Any, event: Any, risk: Any, sample_weight: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Kaplan-Meier curves for each quarter of the rows by risk."""
    rows = _frame(time=time, event=event, weight=sample_weight)
    groups, ax = equal_groups(risk, 4), axes(ax)
    names = _QUARTERS if groups.max() == 3 else [f"group {n + 1} by risk" for n in range(4)]
    for (group, own), colour in zip(rows.groupby(groups), cycle(COLOURS)):
        curve = kaplan_meier(own)
        kept = np.unique(np.linspace(0, len(curve) - 1, _MOST_STEPS).round().astype(int))
        times, shares = [0, *curve.index[kept]], [1, *curve.iloc[kept]]
        ax.step(times, shares, where="post", color=colour, label=names[group])
    ax.set(xlabel="time", ylabel="share with no event")
    _legend(ax, "lower left")
    return ax


def by_decile(
    actual: Any,
    predicted: Any,
    weights: Any = None,
    exposure: Any = None,
    quantile: float | None = None,
) -> pd.DataFrame:
    """`rows`, `predicted` and `observed`, which is the mean or else the `quantile`."""
    rows = _frame(observed=actual, predicted=predicted, weight=weights, exposure=exposure)
    groups = equal_groups(rows["predicted"] / rows["exposure"], 10)
    # Shares of each group's weight, so that the sums cannot overflow.
    shares = rows["weight"] / (rows["weight"] * rows["exposure"]).groupby(groups).transform("sum")
    table = rows[["predicted", "observed"]].mul(shares, axis=0).groupby(groups).sum()
    if quantile is not None:
        table["observed"] = (rows["observed"] / rows["exposure"]).groupby(groups).quantile(quantile)
    table.insert(0, "rows", np.bincount(groups))
    return table


def events_by_decile(
    time: Any, event: Any, predicted: Any, horizon: float, weights: Any = None
) -> pd.DataFrame:
    """As `by_decile`, for the chance of an event by `horizon`, with censored rows allowed for."""
    rows = _frame(time=time, event=event, weight=weights)
    table = by_decile(event, predicted, weights)
    curves = (kaplan_meier(own) for _, own in rows.groupby(equal_groups(predicted, 10)))
    table["observed"] = [
        1 - curve[curve.index <= horizon].to_numpy().min(initial=1) for curve in curves
    ]
    return table


def draw_deciles(table: pd.DataFrame, ax: "Axes", label: str = "mean") -> "Axes":
    at = np.arange(1, len(table) + 1)
    ax.plot(at, table["predicted"], "-", marker="_", color=MAIN, label="predicted")
    ax.plot(at, table["observed"], "o", color=ACCENT, markersize=5, label="observed")
    values = table[["predicted", "observed"]].to_numpy()
    if 0 < values.min() < values.max() / 100:
        ax.set_yscale("log")
    ax.set(xlabel="rows in groups, by prediction", ylabel=literal(label, 32), xticks=at)
    _legend(ax, "upper left")
    return ax


def kaplan_meier(rows: pd.DataFrame) -> pd.Series:
    """By time, from the columns time, event and weight."""
    sums = rows.assign(ended=rows["event"] * rows["weight"]).groupby("time").sum()
    at_risk = sums["weight"][::-1].cumsum()[::-1]
    return (1 - (sums["ended"] / at_risk).fillna(0)).cumprod()


def equal_groups(values: Any, count: int) -> np.ndarray:
    """Codes from 0 for the lowest values. Equal values stay together, so there may be fewer."""
    ranks = pd.Series(np.asarray(values, float)).rank().to_numpy() - 0.5
    return np.unique((ranks * count / len(ranks)).astype(int), return_inverse=True)[1]


def _frame(**columns: Any) -> pd.DataFrame:
    """By position. None is 1 for every row."""
    return pd.DataFrame({k: 1.0 if v is None else np.asarray(v, float) for k, v in columns.items()})


def _legend(ax: "Axes", place: Any) -> None:
    # Given outright, since Matplotlib would skip a class whose name starts with an underscore.
    lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    ax.legend(lines, [str(line.get_label()) for line in lines], frameon=False, loc=place)
