"""The report's section on a marker panel: the evidence for each marker, and each by group."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evofeatures._estimators.panel import markers_note
from evofeatures._evaluation.assessment import Assessment
from evofeatures._evaluation.calibration import equal_groups
from evofeatures._report import assessment_plots, fit_plots
from evofeatures._report.figures import COLOURS, MUTED, axes, safe_label, sample_indices
from evofeatures._report.response import Response
from evofeatures._report.sections import Plot, Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MARKERS, _MOST_LEVELS, _MOST_DOTS = 20, 12, 200
_THIRDS = ("low", "middle", "high")


def section(response: Response, assessment: Assessment | None) -> Section | None:
    """Build the section, or None if the model has no markers."""
    markers = getattr(response.search, "markers_", None)
    if markers is None or markers.empty:
        return None
    plots = []
    if assessment is not None and len(assessment.score_by_size) > 1:
        caption = "Held out, with its 95% interval. Where it levels off, more markers add nothing."
        draw = partial(assessment_plots.score_by_size, assessment)
        plots.append(Plot("sizes", "Score against panel size", caption, draw))
    each = [
        Plot(f"marker-{number}", name, "", partial(_draw_marker, response, name))
        for number, name in enumerate(markers.index[:_MOST_MARKERS], 1)
    ]
    caption = (
        "Each marker as measured, before any adjustment. These rows chose the markers, so the "
        "differences look larger than they will on new rows."
    )
    return Section(
        "markers", "Markers", [markers_note(response.search, False)], plots, caption, each
    )


def _draw_marker(response: Response, name: str, ax: "Axes") -> "Axes":
    """Draw one marker against the target, in the way that suits the types of both."""
    values, ax = response.values(name), axes(ax)
    is_known = values.notna().to_numpy()
    values, y = values[is_known], response.y[is_known]
    is_number = values.dtype.kind in "fM" and values.nunique() > 2
    if values.dtype.kind == "M":
        values = (values - values.min()) / pd.Timedelta(days=1)
    if response.task == "survival":
        groups = values.astype(str).to_numpy()
        if is_number:
            groups = pd.Categorical.from_codes(equal_groups(values, 3), _THIRDS)
        fit_plots.survival_curves(y.assign(weight=1.0), groups, ax)
    elif response.task == "classification" and is_number:
        _dots_by_group(values.to_numpy(float), np.asarray(y), ax)
    elif response.task == "classification":
        _shares_by_group(values.astype(str).to_numpy(), np.asarray(y), ax)
    elif is_number:
        shown = sample_indices(len(values), 2 * _MOST_DOTS)
        ax.plot(values.iloc[shown], y[shown], ".", color=COLOURS[0], alpha=0.5, markersize=4)
    else:
        _dots_by_group(y, values.astype(str).to_numpy(), ax)
    if response.task == "regression":
        ax.set_ylabel(safe_label(response.target_name, 24))
    ax.set_title(safe_label(name, 28), fontsize="medium")
    return ax


def _dots_by_group(heights: np.ndarray, groups: np.ndarray, ax: "Axes") -> None:
    labels, rng = _commonest(groups), np.random.default_rng(0)
    for place, label in enumerate(labels):
        own, colour = heights[groups == label], COLOURS[place % len(COLOURS)]
        dots = own[sample_indices(len(own), _MOST_DOTS)]
        ax.plot(
            place + rng.uniform(-0.2, 0.2, len(dots)),
            dots,
            ".",
            color=colour,
            alpha=0.45,
            markersize=4,
        )
        lines: dict[str, Any] = {"boxprops": {"color": MUTED}, "medianprops": {"color": "black"}}
        ax.boxplot(
            own, positions=[place], widths=0.6, whis=0, showfliers=False, showcaps=False, **lines
        )
    _name_groups(labels, ax)


def _shares_by_group(levels: np.ndarray, groups: np.ndarray, ax: "Axes") -> None:
    labels = _commonest(groups)
    shares, bottom = (
        pd.crosstab(groups, levels, normalize="index").loc[labels],
        np.zeros(len(labels)),
    )
    shown = _commonest(levels)[: len(COLOURS)]
    bars = []
    for level, colour in zip(shown, COLOURS, strict=False):
        bars.append(ax.bar(range(len(labels)), shares[level], 0.7, bottom, color=colour))
        bottom = bottom + shares[level].to_numpy()
    names = [safe_label(level, 10) for level in shown]
    ax.legend(
        bars, names, frameon=False, fontsize="x-small", loc="upper left", bbox_to_anchor=(1, 1)
    )
    ax.yaxis.set_major_formatter("{x:.0%}")
    _name_groups(labels, ax)


def _commonest(groups: np.ndarray) -> list:
    return sorted(pd.Series(groups).value_counts().index[:_MOST_LEVELS])


def _name_groups(labels: list, ax: "Axes") -> None:
    names = [safe_label(label, 12) for label in labels]
    ax.set_xticks(range(len(names)), names, rotation=90 if len(names) > 3 else 0)
