"""Observed against predicted, in groups of rows: for numbers, classes and survival."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evofeatures._evaluation.calibration import by_decile, equal_groups, kaplan_meier, row_frame
from evofeatures._evaluation.figures import Roc
from evofeatures._report.figures import ACCENT, COLOURS, MAIN, MUTED, axes, safe_label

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
    """Plot the mean observed and predicted value in each tenth of the rows, by prediction.

    With an `exposure`, these are rates.
    """
    return draw_deciles(by_decile(actual, predicted, sample_weight, exposure), axes(ax))


def calibration(
    actual: Any, probabilities: pd.DataFrame, sample_weight: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Plot how often each class occurs against its predicted probability.

    `probabilities` has a column for each class, named by its label.
    """
    ax = axes(ax)
    ax.plot([0, 1], [0, 1], color=MUTED, linewidth=1)
    shown = probabilities.iloc[:, : len(COLOURS)]
    for (label, shares), colour in zip(shown.items(), COLOURS, strict=False):
        table = by_decile(np.asarray(actual) == label, shares, sample_weight)
        points = table["predicted"], table["observed"]
        ax.plot(*points, "o-", color=colour, markersize=4, label=safe_label(label, 20))
    ax.set(xlabel="predicted probability", ylabel="observed share")
    _legend(ax, "upper left")
    return ax


def roc(is_case: Any, risk: Any, sample_weight: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Plot the ROC curve for the rows where `is_case` is true. A higher `risk` suggests a case."""
    rows, ax = row_frame(case=is_case, risk=risk, weight=sample_weight), axes(ax)
    false, true = Roc(rows["case"].to_numpy(bool), rows["risk"].to_numpy()).curve(
        rows["weight"].to_numpy()
    )
    kept = np.unique(np.linspace(0, len(false) - 1, _MOST_STEPS).round().astype(int))
    ax.plot([0, 1], [0, 1], color=MUTED, linewidth=1)
    ax.plot(false[kept], true[kept], color=MAIN)
    ax.set(xlabel="1 - specificity", ylabel="sensitivity", aspect="equal")
    return ax


def risk_groups(
    time: Any, event: Any, risk: Any, sample_weight: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Plot Kaplan-Meier curves of `time` and `event`, for each quarter of the rows by `risk`."""
    rows = row_frame(time=time, event=event, weight=sample_weight)
    groups = equal_groups(risk, 4)
    names = _QUARTERS if groups.max() == 3 else [f"group {n + 1} by risk" for n in range(4)]
    return survival_curves(rows, pd.Categorical.from_codes(groups, names), axes(ax))


def survival_curves(rows: pd.DataFrame, groups: Any, ax: "Axes") -> "Axes":
    """Draw the first few groups' Kaplan-Meier curves, from the columns time, event and weight."""
    for (name, own), colour in zip(rows.groupby(groups, observed=True), COLOURS, strict=False):
        curve = kaplan_meier(own)
        kept = np.unique(np.linspace(0, len(curve) - 1, _MOST_STEPS).round().astype(int))
        times, shares = [0, *curve.index[kept]], [1, *curve.iloc[kept]]
        ax.step(times, shares, where="post", color=colour, label=safe_label(name, 20))
    ax.set(xlabel="time", ylabel="share with no event")
    _legend(ax, "lower left")
    return ax


def draw_deciles(table: pd.DataFrame, ax: "Axes", label: str = "mean") -> "Axes":
    """Draw a table from `by_decile`."""
    at = np.arange(1, len(table) + 1)
    ax.plot(at, table["predicted"], "-", marker="_", color=MAIN, label="predicted")
    ax.plot(at, table["observed"], "o", color=ACCENT, markersize=5, label="observed")
    values = table[["predicted", "observed"]].to_numpy()
    if 0 < values.min() < values.max() / 100:
        ax.set_yscale("log")
    ax.set(xlabel="rows in groups, by prediction", ylabel=safe_label(label, 32), xticks=at)
    _legend(ax, "upper left")
    return ax


def _legend(ax: "Axes", place: Any) -> None:
    # Given outright, since Matplotlib would skip a class whose name starts with an underscore.
    lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    ax.legend(lines, [str(line.get_label()) for line in lines], frameon=False, loc=place)
