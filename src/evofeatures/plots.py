"""The HTML report and its plots. A plot takes an optional `ax` and returns the axes it drew on."""

from evofeatures._report.assessment_plots import (
    baselines,
    confusion,
    residuals,
    score_by_size,
    selection_frequency,
)
from evofeatures._report.bench_plots import curves, significance, trade_off
from evofeatures._report.fit_plots import calibration, deciles, risk_groups, roc
from evofeatures._report.image_plots import regions
from evofeatures._report.law_plots import law, law_residuals
from evofeatures._report.model_plots import convergence, effect, importance, pareto_front
from evofeatures._report.page import write_report

__all__ = [
    "baselines",
    "calibration",
    "confusion",
    "convergence",
    "curves",
    "deciles",
    "effect",
    "importance",
    "law",
    "law_residuals",
    "pareto_front",
    "regions",
    "residuals",
    "risk_groups",
    "roc",
    "score_by_size",
    "selection_frequency",
    "significance",
    "trade_off",
    "write_report",
]
