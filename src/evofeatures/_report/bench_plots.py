"""Plots of a table of benchmark runs."""

from itertools import cycle, product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evofeatures._evaluation import statistics
from evofeatures._report.figures import ACCENT, COLOURS, MAIN, MUTED, axes, safe_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def history_columns(results: pd.DataFrame) -> list[str]:
    """The names of the columns that any run's history has."""
    histories = results["history"].dropna() if "history" in results else []
    return list(dict.fromkeys(name for history in histories for name in history))


def curves(results: pd.DataFrame, column: str = "best_fitness", ax: "Axes | None" = None) -> "Axes":
    """Plot each method's median of a history `column` by iteration, with the interquartile range.

    Columns such as `r2_test` show convergence, and `macro_success` an operator's success rate.
    """
    if column not in history_columns(results):
        raise ValueError(f"No run's history has {column!r}; found {history_columns(results)}.")
    ax = axes(ax)
    styles = cycle(product(("-", "--", ":"), COLOURS))
    for (method, runs), (dash, colour) in zip(
        results.groupby("method", sort=False), styles, strict=False
    ):
        traces = [history[column] for history in runs["history"].dropna() if column in history]
        table = pd.DataFrame(traces, dtype=float).dropna(axis=1, how="all")
        if not table.empty:
            low, middle, high = table.quantile([0.25, 0.5, 0.75]).to_numpy()
            ax.plot(table.columns, middle, dash, color=colour, label=safe_label(method))
            ax.fill_between(table.columns, low, high, color=colour, alpha=0.12, linewidth=0)
    ax.set(xlabel="iteration", ylabel=safe_label(column))
    if ax.lines:
        ax.legend(frameon=False, fontsize="small")
    return ax


def trade_off(
    results: pd.DataFrame,
    cost: str = "model_size",
    metric: str | None = None,
    floor: float | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot each method's mean score against its median `cost`: a size, or `cpu_seconds`."""
    metric = statistics.choose_metric(results, metric)
    scores = statistics.summary(results, metric, floor)["mean"]
    costs = statistics.medians(results, cost).median()
    points = pd.DataFrame({"cost": costs, "score": scores}).dropna()
    ax = axes(ax)
    ax.scatter(points["cost"], points["score"], color=MAIN)
    slant = 50 if len(points) > 8 else 0  # Good methods crowd along one line at the top.
    for method, at in points.iterrows():
        beside: dict[str, Any] = {"xytext": (3, 3), "textcoords": "offset points"}
        ax.annotate(safe_label(method), tuple(at), fontsize=8, rotation=slant, **beside)
    ax.set(xlabel=f"median {cost}", ylabel=f"mean of median {metric}")
    if (points["cost"] > 0).all():
        ax.set_xscale("log")
    ax.margins(0.12)
    return ax


def significance(
    results: pd.DataFrame, metric: str | None = None, alpha: float = 0.05, ax: "Axes | None" = None
) -> "Axes":
    """Plot which methods differ over the data sets, after the Benjamini-Hochberg correction."""
    outcomes = statistics.significant_outcomes(results, metric, alpha)
    side = 2.8 + 0.2 * len(outcomes)
    ax = axes(ax, (side, side))
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    legend = {"row is worse": ACCENT, "no difference shown": MUTED, "row is better": MAIN}
    shades = ListedColormap(list(legend.values()))
    ax.pcolormesh(outcomes.to_numpy(), cmap=shades, vmin=-1, vmax=1, edgecolors="white")
    ticks, names = np.arange(len(outcomes)) + 0.5, [safe_label(name, 24) for name in outcomes]
    ax.set_xticks(ticks, names, rotation=90, fontsize=8)
    ax.set_yticks(ticks, names, fontsize=8)
    ax.invert_yaxis()
    handles = [Patch(color=colour, label=label) for label, colour in legend.items()]
    ax.legend(
        handles=handles,
        ncols=3,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize=7,
    )
    return ax
