"""Plots of one fitted model."""

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evofeatures._evaluation.calibration import equal_groups
from evofeatures._report.figures import (
    ACCENT,
    COLOURS,
    MAIN,
    MUTED,
    axes,
    bars,
    safe_label,
    sample_indices,
)
from evofeatures._report.response import Response

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def importance(model: Any, X: Any, y: Any, top: int = 15, ax: "Axes | None" = None) -> "Axes":
    """Plot the permutation importance of the `top` most important columns.

    It is each column's share of how far the model's output moves when that column is shuffled.
    """
    return draw_importance(Response(model, X, y).importance().head(top), axes(ax))


def effect(model: Any, X: Any, y: Any, column: str, ax: "Axes | None" = None) -> "Axes":
    """Plot partial dependence: the mean output as `column` varies and the rest stay as they are."""
    return draw_effect(Response(model, X, y), column, axes(ax))


def pareto_front(model: Any, ax: "Axes | None" = None) -> "Axes":
    """Plot the search's score at each size. The star is the model itself."""
    front = model.pareto_front_.sort_values("size")
    is_selector = hasattr(model, "get_support")
    size = model.get_support().sum() if is_selector else model.model_size_
    ax = axes(ax)
    ax.plot(front["size"], front["score"], "o-", color=MAIN, drawstyle="steps-post", markersize=4)
    own = front["score"][front["size"] == size]
    score = own.max() if len(own) else model.search_score_
    ax.plot(size, score, "*", color=ACCENT, markersize=14, label="this model")
    ax.set(xlabel="columns" if is_selector else "nodes in the formula", ylabel="search score")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.legend(frameon=False, loc="lower right")
    return ax


def convergence(model: Any, column: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """Plot a `column` of `history_` by iteration. The default is the search's best so far."""
    history = model.history_.set_index("iteration")
    column = column or next(
        (name for name in history if name.startswith("best")), history.columns[0]
    )
    if column not in history:
        raise ValueError(f"history_ has no column {column!r}; it has {', '.join(history)}.")
    ax = axes(ax)
    ax.plot(history[column], color=MAIN, marker="o" if len(history) < 20 else "")
    ax.set(xlabel="iteration", ylabel=column.replace("_", " "))
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    return ax


def draw_importance(shares: pd.Series, ax: "Axes") -> "Axes":
    return bars(ax, shares, "share of the change in output when shuffled")


def draw_effect(response: Response, column: str, ax: "Axes") -> "Axes":
    """Draw a column's partial dependence over the data."""
    curves = response.effect(column)
    is_ordered = curves.index.dtype.kind in "fM"
    at = curves.index if is_ordered else np.arange(len(curves))
    observed = response.values(column)
    if not is_ordered:
        place = observed.astype(str).map(dict(zip(curves.index, at, strict=True)))
        observed = place
        ax.set_xticks(at, [safe_label(level, 14) for level in curves.index])
        if len(at) > 3:
            for tick in ax.get_xticklabels():
                tick.set(rotation=45, ha="right", rotation_mode="anchor", fontsize="small")
    if response.classes is not None and len(response.classes) == 2:
        curves = curves.iloc[:, 1:]
    label = _draw_data(response, observed, curves, is_ordered, ax)
    for (name, curve), colour in zip(curves.items(), cycle(COLOURS)):
        style = "-" if is_ordered else "o"
        ax.plot(at, curve, style, color=colour, markersize=4, label=safe_label(name, 10))
    if 1 < curves.shape[1] <= len(COLOURS):
        above: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
        ax.legend(frameon=False, fontsize="x-small", ncols=2, handlelength=1, **above)
    if curves.index.dtype.kind == "M":
        _date_axis(ax)
    elif is_ordered:
        ax.locator_params(axis="x", nbins=4, integer=bool((curves.index % 1 == 0).all()))
    n_levels = 0 if is_ordered else response.values(column).nunique()
    some = f" ({len(at)} of {n_levels} levels)" if n_levels > len(at) else ""
    ax.set(xlabel=safe_label(column, 28) + some, ylabel=safe_label(label, 24))
    return ax


def _draw_data(
    response: Response, places: pd.Series, curves: pd.DataFrame, is_ordered: bool, ax: "Axes"
) -> str:
    """Draw the rows under an effect's curves, and return the label of the vertical axis."""
    if is_ordered and len(curves) > 1:  # A far outlier would squeeze the curve into a corner.
        low, high = curves.index[0], curves.index[-1]
        places = places.where(places.between(low - (high - low) / 10, high + (high - low) / 10))
    known = np.flatnonzero(places.notna())
    shown = known[sample_indices(len(known), 300)]
    spread = places.iloc[shown]
    if not is_ordered:
        spread = spread + np.random.default_rng(0).uniform(-0.2, 0.2, len(shown))
    if response.task == "regression":
        heights, label = response.outcomes(), response.measure
        ax.plot(spread, heights[shown], ".", color=MUTED, alpha=0.4, markersize=3)
        if 0 < heights.min() < heights.max() / 30 or response.exposure is not None:
            _log_axis(ax)
    else:
        rug = ax.get_xaxis_transform()
        ax.plot(spread, np.full(len(shown), 0.02), "|", color=MUTED, alpha=0.4, transform=rug)
        if response.task == "survival":
            ax.axhline(1, color=MUTED, linewidth=0.8)
            _log_axis(ax)
            return "relative hazard"
        if curves.shape[1] > 1:
            return "probability"
        heights, label = 1.0 * (response.y == curves.columns[0]), f"P({curves.columns[0]})"
    if len(known):
        rows = pd.DataFrame({"place": places, "observed": heights, "fitted": response.fitted()})
        _draw_means(rows.iloc[known], response.masses()[known], is_ordered, ax)
    return label


def _draw_means(rows: pd.DataFrame, masses: np.ndarray, is_ordered: bool, ax: "Axes") -> None:
    """Draw the observed and the fitted mean in each level or decile of the column.

    Where columns are correlated, partial dependence departs from the data, but fitted means do not.
    """
    groups = equal_groups(rows["place"].rank(), 10) if is_ordered else rows["place"].to_numpy()
    shares = masses / pd.Series(masses).groupby(groups).transform("sum").to_numpy()
    means = rows[["observed", "fitted"]].mul(shares, axis=0).groupby(groups).sum(min_count=1)
    at = rows["place"].groupby(groups).mean()
    ax.plot(at, means["observed"], "o", color="#555", fillstyle="none", markersize=5)
    ax.plot(at, means["fitted"], "+", color=ACCENT, markersize=4)


def _date_axis(ax: "Axes") -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    locator = AutoDateLocator(minticks=2, maxticks=6)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))


def _log_axis(ax: "Axes") -> None:
    """Make the vertical axis logarithmic, with plain numbers as labels."""
    from matplotlib.ticker import LogFormatter

    class Plain(LogFormatter):
        def __call__(self, x: float, pos: int | None = None) -> str:
            text = f"{x:,g}" if 1e-3 <= x < 1e6 else f"{x:.3g}".replace("e+0", "e")
            return super().__call__(x, pos) and text.replace("e-0", "e-")

    ax.set_yscale("log", nonpositive="mask")
    ax.yaxis.set_major_formatter(Plain())
    ax.yaxis.set_minor_formatter(Plain(labelOnlyBase=False, minor_thresholds=(1.5, 0.3)))
