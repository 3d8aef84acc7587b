"""The report's section that sets predictions beside what was observed."""

import warnings
from functools import partial

import numpy as np
import pandas as pd

from evofeatures._estimators.notes import Note
from evofeatures._evaluation.assessment import Assessment
from evofeatures._evaluation.calibration import by_decile, events_by_decile
from evofeatures._evaluation.figures import case_risks
from evofeatures._model.classes import case_class
from evofeatures._report import assessment_plots, fit_plots
from evofeatures._report.response import Response
from evofeatures._report.sections import Plot, Section

_GIVEN = "On the rows given, which flatters the model if it was fitted to them."
_HELD_OUT = "On held-out rows, each predicted by a search that never saw it."


def section(response: Response, assessment: Assessment | None) -> Section:
    """Build the section from held-out predictions, or with no assessment from the rows given."""
    rows = response.predictions() if assessment is None else assessment.predictions
    parts = {"regression": _numbers, "classification": _classes, "survival": _survival}
    notes, plots = parts[response.task](response, rows, _HELD_OUT if assessment else _GIVEN)
    return Section("observed", "Observed against predicted", notes, plots)


def _numbers(response: Response, rows: pd.DataFrame, origin: str) -> tuple[list[Note], list[Plot]]:
    loss, pair = getattr(response.search, "_loss", None), (rows["actual"], rows["predicted"])
    quantile = loss.parameters.get("quantile") if loss else None
    exposure = response.exposure
    if exposure is not None:
        exposure = exposure.reindex(rows["row"]).fillna(exposure.mean())
    table = by_decile(*pair, rows.get("weight"), exposure, quantile)
    label = f"{'mean' if quantile is None else f'{quantile:g} quantile of'} {response.measure}"
    plots = [
        Plot("deciles", "By decile", origin, partial(fit_plots.draw_deciles, table, label=label)),
        Plot("errors", "Residuals", origin, partial(assessment_plots.residuals, *pair)),
    ]
    return [_table_note(f"The {label}, by decile of the prediction", table)], plots


def _classes(response: Response, rows: pd.DataFrame, origin: str) -> tuple[list[Note], list[Plot]]:
    assert response.classes is not None
    labels, actual, weights = response.classes.tolist(), rows["actual"], rows.get("weight")
    errors = partial(assessment_plots.confusion, actual, rows["predicted"])
    notes, plots = [], [Plot("errors", "Confusion", origin, errors)]
    names = {f"probability_{label}": label for label in labels} | {"probability": labels[-1]}
    shares = rows[[name for name in names if name in rows]].rename(columns=names).fillna(0.0)
    case = labels[case_class(labels)] if len(labels) == 2 else labels[-1]
    if shares.shape[1] == 1 and case != labels[-1]:
        shares = (1 - shares).set_axis([case], axis=1)
    if shares.shape[1]:
        caption = f"Each dot is a tenth of the rows, and should lie on the grey line. {origin}"
        draw = partial(fit_plots.calibration, actual, shares, weights)
        plots.insert(0, Plot("calibration", "Calibration", caption, draw))
    if shares.shape[1] == 1:
        draw = partial(fit_plots.roc, actual == case, case_risks(rows, case == labels[1]), weights)
        plots.insert(0, Plot("roc", "ROC curve", f"With {case!r} as positive. {origin}", draw))
        table = by_decile(actual == case, shares.iloc[:, 0], weights)
        notes.append(_table_note(f"The share of {case!r}, by decile of probability", table))
    return notes, plots


def _survival(response: Response, rows: pd.DataFrame, origin: str) -> tuple[list[Note], list[Plot]]:
    # Each fold's risk has its own zero, so only the order within a fold counts.
    folds = rows["fold"] if "fold" in rows else np.zeros(len(rows))
    risks = rows["predicted"].groupby(folds).rank(pct=True)
    draw = partial(fit_plots.risk_groups, rows["actual"], rows["event"], risks, rows.get("weight"))
    caption = f"Kaplan-Meier curves for each quarter of the rows. {origin}"
    plots = [Plot("risk_groups", "Survival by predicted risk", caption, draw)]
    if not hasattr(response.predictor, "predict_survival"):
        return [], plots
    time, event = response.y["time"], response.y["event"]
    horizon = float(f"{time[event].median() if event.any() else time.median():.2g}")
    horizon = min(horizon, response.predictor.follow_up_)
    with warnings.catch_warnings(action="ignore"):
        chances = 1 - response.predictor.predict_survival(response.X, [horizon])[:, 0]
    table = events_by_decile(time, event, chances, horizon, response.weights)
    label = f"chance of an event by {horizon:g}"
    draw = partial(fit_plots.draw_deciles, table, label=label)
    plots.append(Plot("calibration", "Calibration", _GIVEN, draw))
    return [_table_note(f"The {label}, by decile of risk, on the rows given", table)], plots


def _table_note(title: str, table: pd.DataFrame) -> Note:
    """A table from `by_decile` as text, with a column for each decile."""
    rows = [["rows", *(f"{count:,}" for count in table["rows"])]]
    rows += [[name, *map(_figure, table[name])] for name in ("predicted", "observed")]
    if (table["predicted"] > 0).all():
        ratios = table["observed"] / table["predicted"]
        rows.append(["observed / predicted", *(f"{ratio:.2f}" for ratio in ratios)])
    return Note(
        title, (), ["decile" if len(table) == 10 else "group", *map(str, table.index + 1)], rows
    )


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}"
