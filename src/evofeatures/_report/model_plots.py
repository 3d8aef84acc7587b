"""Plots of one fitted model."""

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evofeatures._report.figures import ACCENT, COLOURS, MAIN, MUTED, axes, bars, literal, thinned
from evofeatures._report.response import Response

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def importance(model: Any, X: Any, y: Any, top: int = 15, ax: "Axes | None" = None) -> "Axes":
    """Each column's share of how far the model's output moves when that column is shuffled."""
    return draw_importance(Response(model, X, y).importance().head(top), axes(ax))


def effect(model: Any, X: Any, y: Any, column: str, ax: "Axes | None" = None) -> "Axes":
    """The model's mean output as `column` varies and the rest stay as they are, over the data."""
    return draw_effect(Response(model, X, y), column, axes(ax))


def pareto_front(model: Any, ax: "Axes | None" = None) -> "Axes":
    """The search's score at each size. The star is the model itself."""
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
    """A column of `history_` per iteration. The default is the search's best so far."""
    history = model.history_.set_index("iteration")
    column = column or next(
        (name for name in history if name.startswith("best")), history.columns[0]
    )
    if column not in history:
        raise ValueError(f"history_ has no column {column!r}; it has {', '.join(history)}.")
    ax = axes(ax)
    ax.plot(history[column], color=MAIN, marker="o" if len(history) < 20 else "")
    ax.set(xlabel="iteration", ylabel=column.replace("_", " "))
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    return ax


def draw_importance(shares: pd.Series, ax: "Axes") -> "Axes":
    return bars(ax, shares, "share of the change in output when shuffled")


def draw_effect(response: Response, column: str, ax: "Axes") -> "Axes":
    curves = response.effect(column)
    is_ordered = curves.index.dtype.kind in "fM"
    at = curves.index if is_ordered else np.arange(len(curves))
    observed = response.values(column)
    if not is_ordered:
        place = observed.astype(str).map(dict(zip(curves.index, at, strict=True)))
        observed = place + np.random.default_rng(0).uniform(-0.15, 0.15, len(place))
        ax.set_xticks(at, [literal(level, 14) for level in curves.index])
        ax.tick_params(axis="x", labelrotation=45 if len(at) > 3 else 0)
    heights, label = response.y, response.target_name
    if response.classes is not None and len(response.classes) == 2:
        curves = curves.iloc[:, 1:]
        heights, label = 1.0 * (response.y == curves.columns[0]), f"P({curves.columns[0]})"
    elif response.classes is not None:
        heights, label = np.full(len(observed), -0.05), "probability"
    shown = thinned(len(observed), 300)
    ax.plot(observed.iloc[shown], heights[shown], ".", color=MUTED, alpha=0.5, markersize=4)
    for (name, curve), colour in zip(curves.items(), cycle(COLOURS)):
        ax.plot(at, curve, "-" if is_ordered else "o", color=colour, label=literal(name, 10))
    if 1 < curves.shape[1] <= len(COLOURS):
        above: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
        ax.legend(frameon=False, fontsize="x-small", ncols=2, handlelength=1, **above)
    if curves.index.dtype.kind == "M":
        ax.tick_params(axis="x", labelrotation=45)
    elif is_ordered:
        ax.locator_params(axis="x", nbins=4, integer=bool((curves.index % 1 == 0).all()))
    ax.set(xlabel=literal(column, 28), ylabel=literal(label, 24))
    return ax
