"""Plots of an assessment, and of predictions."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evofeatures._evaluation.assessment import Assessment, most_chosen
from evofeatures._evaluation.baselines import COVARIATES
from evofeatures._report.figures import ACCENT, MAIN, MUTED, axes, bars, safe_label, sample_indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def baselines(assessment: Assessment, ax: "Axes | None" = None) -> "Axes":
    """Plot the held-out score of the search and of each baseline: a dot per fold, and the mean."""
    scores = assessment.fold_scores
    ax = axes(ax)
    for row, (_, folds) in enumerate(scores.items()):
        colour = ACCENT if row == 0 else MAIN
        ax.plot(folds, np.full(len(folds), row), "o", color=colour, alpha=0.3, markersize=5)
        ax.plot(folds.mean(), row, "|", color=colour, markersize=18, markeredgewidth=3)
    ax.axvspan(*assessment.interval, color=ACCENT, alpha=0.08, linewidth=0)
    ax.set_yticks(range(scores.shape[1]), scores.columns)
    ax.set(xlabel=f"held-out {assessment.scoring}", ylim=(scores.shape[1] - 0.5, -0.5))
    return ax


def selection_frequency(assessment: Assessment, top: int = 15, ax: "Axes | None" = None) -> "Axes":
    """Plot the share of outer folds that used each of the `top` most used columns."""
    ax = bars(axes(ax), most_chosen(assessment, top), "share of folds that used the column")
    ax.set_xlim(0, 1)
    return ax


def score_by_size(assessment: Assessment, ax: "Axes | None" = None) -> "Axes":
    """Plot a selector's held-out score and its interval against the most markers allowed."""
    sizes, ax = assessment.score_by_size, axes(ax)
    ax.fill_between(sizes.index, sizes["low"], sizes["high"], color=MAIN, alpha=0.12, linewidth=0)
    ax.plot(sizes["score"], "o-", color=MAIN, markersize=4, label="panel")
    for name, style in (("lasso", ":"), (COVARIATES, "--")):
        if name in assessment.baselines:
            ax.axhline(assessment.baselines[name], color=ACCENT, linestyle=style, label=name)
    ax.set(xlabel="markers", ylabel=f"held-out {assessment.scoring}")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0)
    return ax


def residuals(actual: Any, predicted: Any, ax: "Axes | None" = None) -> "Axes":
    """Plot residuals against predictions, such as an assessment's held-out `predictions`."""
    shown = sample_indices(len(actual), 1500)
    actual, predicted = np.asarray(actual, float)[shown], np.asarray(predicted, float)[shown]
    ax = axes(ax)
    ax.axhline(0, color=MUTED, linewidth=1)
    ax.plot(predicted, actual - predicted, ".", color=MAIN, alpha=0.5)
    ax.set(xlabel="predicted", ylabel="actual - predicted")
    return ax


def confusion(actual: Any, predicted: Any, ax: "Axes | None" = None) -> "Axes":
    """Plot the confusion matrix, with each count shaded by its share of the actual class."""
    counts = pd.crosstab(np.asarray(actual), np.asarray(predicted))
    classes = counts.index.union(counts.columns)
    cells = counts.reindex(index=classes, columns=classes, fill_value=0).to_numpy()
    shares = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)
    ax = axes(ax)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    for (row, column), count in np.ndenumerate(cells if len(classes) <= 12 else []):
        ink = "white" if shares[row, column] > 0.5 else "black"
        ax.text(column, row, str(count), ha="center", va="center", color=ink)
    names = [safe_label(name, 14) for name in classes]
    ax.set_xticks(range(len(names)), names, rotation=90 if len(names) > 4 else 0)
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="predicted", ylabel="actual")
    return ax
