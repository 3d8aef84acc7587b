"""A law beside its measurements: data, curve, band and residuals, on log axes where they suit."""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from evofeatures._evaluation.assessment import Assessment
from evofeatures._report.figures import (
    ACCENT,
    COLOURS,
    MAIN,
    MUTED,
    axes,
    safe_label,
    sample_indices,
)
from evofeatures._report.response import Response
from evofeatures._report.sections import Plot, Section
from evofeatures._tables.dirt import DataWarning

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS, _CURVE_POINTS = 1500, 400
_LOG_RANGE = 30.0  # The least ratio of largest to smallest for a log axis.


def law(model: Any, X: Any, y: Any, ax: "Axes | None" = None, *, y_error: Any = None) -> "Axes":
    """Plot the data and the fitted curve of each batch, in a band of two standard errors.

    If the law has several columns, the data are plotted against the formula's value. `y_error` adds
    error bars.
    """
    errors = None if y_error is None else np.broadcast_to(np.ravel(y_error), len(y))
    return _View(Response(model, X, y), errors).draw_curve(axes(ax))


def law_residuals(model: Any, X: Any, y: Any, ax: "Axes | None" = None) -> "Axes":
    """Plot the residuals along the axis of `law`; in percent, if scatter grows with the target."""
    return _View(Response(model, X, y)).draw_residuals(axes(ax))


def section(response: Response, _: Assessment | None) -> Section | None:
    """The report's section on a law, or None if the model has no equation."""
    found = getattr(response.predictor, "law_", None)
    if not found or not found.equation:
        return None
    view = _View(response)
    caption = "Under the right form they scatter about zero, with no trend."
    band = ". The band is two standard errors of the curve." * view.has_band
    plots = [
        Plot("law_curve", "Data and curve", found.equation + band, view.draw_curve),
        Plot("law_residuals", "Residuals", caption, view.draw_residuals),
    ]
    return Section("law", "The formula and the measurements", (), plots)


def axis_scale(values: np.ndarray) -> Literal["log", "linear"]:
    """Log, if the values are positive, span decades and would crowd one end of a linear axis."""
    if not 0 < _LOG_RANGE * values.min() < values.max():
        return "linear"
    middle = np.median(values) - values.min()
    return "log" if middle < 0.3 * np.ptp(values) else "linear"


class _View:
    """A sample of a law's rows, placed along its one column or else along its fitted values."""

    def __init__(self, response: Response, errors: np.ndarray | None = None) -> None:
        self._response, self._law = response, getattr(response.predictor, "law_", None)
        self._batch = self._law._batch_column if self._law else None
        used = [name for name in response.used if name != self._batch]
        self._name = used[0] if len(used) == 1 else None
        fitted = response.predictions()["predicted"].to_numpy()
        if self._name is not None and response.values(self._name).dtype.kind != "f":
            self._name = None
        along = fitted if self._name is None else response.values(self._name).to_numpy()
        rows = np.flatnonzero(np.isfinite(along))
        rows = rows[sample_indices(len(rows), _MOST_POINTS)]
        self._x, self._y, self._fitted = along[rows], response.y[rows], fitted[rows]
        self._rows, self._errors = rows, None if errors is None else errors[response._rows][rows]
        equation = self._law._record.equation if self._law else None
        self.has_band = bool(self._name is not None and equation and equation.covariance_root)
        label = "the formula's value" if self._name is None else safe_label(self._name)
        self._scale = axis_scale(self._y if self._name is None and self._x.min() > 0 else self._x)
        self._label, positive = label, self._x[self._x > 0]
        # A control at zero gets a short linear stretch beside a log axis.
        is_control = self._x.min() == 0 and len(positive) and axis_scale(positive) == "log"
        self._least_dose = float(positive.min()) if is_control else None

    def draw_curve(self, ax: "Axes") -> "Axes":
        response, space = self._response, np.geomspace if self._scale == "log" else np.linspace
        grid = space(self._x.min(), self._x.max(), _CURVE_POINTS)
        if least := self._least_dose:
            grid = np.union1d(
                grid / self._x.max() * least, np.geomspace(least, grid[-1], len(grid))
            )
        for label, colour, own in self._batches():
            ax.plot(self._x[own], self._y[own], "o", color=colour, label=label, **self._dots())
            if self._errors is not None:
                bars = self._x[own], self._y[own], self._errors[own]
                ax.errorbar(*bars, fmt="none", ecolor=colour, elinewidth=0.8)
            if self._name is not None:
                self._draw_line(ax, grid, self._rows[own][0], colour if label else ACCENT)
        if self._name is None:
            ax.plot(grid, grid, color=ACCENT, linewidth=1.4)
        if 0 < len(ax.get_legend_handles_labels()[1]) <= len(COLOURS):
            ax.legend(title=safe_label(str(self._batch)), frameon=False)
        scale = self._scale if self._name is None else axis_scale(self._y)
        ax.set(ylabel=safe_label(response.target_name), yscale=scale)
        return self._with_x_axis(ax)

    def _with_x_axis(self, ax: "Axes") -> "Axes":
        if self._least_dose:
            ax.set_xscale("symlog", linthresh=self._least_dose)
        else:
            ax.set_xscale(self._scale)
        ax.set_xlabel(self._label)
        return ax

    def _draw_line(self, ax: "Axes", grid: np.ndarray, like: int, colour: str) -> None:
        """Draw the curve over `grid`, with the batch and other columns of the row `like`."""
        response = self._response
        rows = response.X.iloc[np.full(len(grid), like)]
        rows = response._replace(rows, str(self._name), pd.Series(grid))
        ax.plot(grid, response._output(rows)[:, 0], color=colour, linewidth=1.4)
        if self.has_band:
            with warnings.catch_warnings(action="ignore", category=DataWarning):
                curve, error = response.predictor.predict(rows, return_std=True)
            ax.fill_between(
                grid, curve - 2 * error, curve + 2 * error, color=colour, alpha=0.2, lw=0
            )

    def _batches(self) -> Iterator[tuple[str | None, str, np.ndarray]]:
        """Yield each batch's label, its colour and a mask of its points."""
        if self._batch is None:
            yield None, MAIN, np.ones(len(self._x), bool)
            return
        codes, labels = pd.factorize(self._response.values(self._batch).iloc[self._rows], sort=True)
        for code, label in enumerate(labels):
            text = f"{label:g}" if isinstance(label, float) else str(label)
            yield safe_label(text), COLOURS[code % len(COLOURS)], codes == code

    def draw_residuals(self, ax: "Axes") -> "Axes":
        found, residuals = self._law, self._y - self._fitted
        is_relative = found and found._record.is_relative and self._fitted.all()
        residuals = 100 * residuals / np.abs(self._fitted) if is_relative else residuals
        ax.axhline(0, color=MUTED, linewidth=1)
        for _, colour, own in self._batches():
            ax.plot(self._x[own], residuals[own], "o", color=colour, **self._dots())
        ax.set(ylabel="residual, % of the value" if is_relative else "residual")
        return self._with_x_axis(ax)

    def _dots(self) -> dict[str, Any]:
        is_few = len(self._x) < 200
        return {"markersize": 4 if is_few else 2, "alpha": 0.9 if is_few else 0.4, "mew": 0}
