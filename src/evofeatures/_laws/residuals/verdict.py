"""Says how well a form fits: exactly, down to the noise, or as an approximation.

The first two are claims about the form. They take a form that is short for the data, that leaves no
pattern, and that predicts the rows at the ends of each column's range from the others. Under
noise it must also be likelier than all its rivals together.
"""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, chdtrc, fdtri

from evofeatures._laws.equations.fit import Fit
from evofeatures._laws.residuals.patterns import SIGNIFICANCE, PatternTest, trend
from evofeatures._laws.search.library import orthonormal
from evofeatures._model.law import Verdict

# Under enough noise any smooth curve leaves residuals that look white, so a law must leave little.
MOST_UNEXPLAINED = 0.05
# Shares of the variance: what the arithmetic leaves, and what cells of seven digits do.
_ARITHMETIC, _ROUNDED_CELLS = 1e-23, 1e-13
_SPARE_ROWS, _FEW_ROWS = 3, 20
_END = 0.15  # The share of a column's distinct values that is left out at each end.


class Finding(NamedTuple):
    """A verdict, with the sentences that explain it."""

    verdict: Verdict
    sentences: list[str]
    is_refuted: bool = False  # Then the rows rule out the form, and its rivals too.


class Diagnostics(NamedTuple):
    """What the residual tests need besides the fit."""

    test: PatternTest
    others: Mapping[str, np.ndarray]  # Regressors from each column that the form cannot use.
    has_error_bars: bool  # Then the weighted residuals are in units of the error bars.


def verdict_of(
    fit: Fit, diagnostics: Diagnostics, is_short: bool, is_given: bool = False
) -> Finding:
    """The verdict on a fit. A form that `is_given` by the user needs only one spare point."""
    rows = fit.rows
    dof, n_points = fit.dof, _n_points(fit)
    if not (is_given or fit.curve.reads_columns(fit.curve.expression)):
        return Finding("none", ["No law: no formula of the columns fits better than a constant."])
    if n_points <= fit.n_free or (dof < _SPARE_ROWS and not is_given):
        return _approximation("there are too few rows to test a law.")
    relative = np.abs(rows.target - fit.fitted) / (np.abs(fit.fitted) + np.finfo(float).tiny)
    typical = math.sqrt(rows.n_used / dof) * float(np.median(relative))
    size = f"The typical residual is {_percent(typical)} of the value"
    if _outliers_are_alike(fit, diagnostics):
        shared = "the rows that the form misses share a column's value, so they are no accident."
        return _approximation(shared)._replace(is_refuted=True)
    if fit.error > _ARITHMETIC and (cause := _refutation(fit, diagnostics)):
        return _approximation(f"{cause}. {size}.")._replace(is_refuted=True)
    if not is_given:
        is_exact = fit.error < _ARITHMETIC and fit.n_free <= math.log2(n_points)
        if not (is_exact or (is_short and 2 * fit.n_free <= n_points)):
            return _approximation(f"the form is long for the data, so others fit as well. {size}.")
    if fit.error < _ROUNDED_CELLS:
        return Finding("exact", ["An exact fit: only rounding is left."])
    if (unexplained := fit.error * (rows.n_used - 1) / dof) > MOST_UNEXPLAINED:
        return _approximation(
            f"the scatter is too wide to tell one form from another. {size}, and "
            f"{_percent(unexplained)} of the variance is unexplained."
        )
    sentences = [f"A fit down to the noise: the residuals show no pattern. {size}."]
    if len(rows) < _FEW_ROWS:
        sentences.append(f"With {len(rows)} rows, only a gross pattern could show.")
    return Finding("noise", sentences)


def among_rivals(finding: Finding, leads: Iterable[float]) -> Finding:
    """Lowers the verdict "noise" to "approximation" if the rivals together are likelier.

    `leads` says by how many nats the form beats each rival that the rows do not refute.
    """
    if finding.verdict == "noise" and sum(math.exp(-lead) for lead in leads) > 1:
        cause = "other forms also fit down to the noise, and together they are likelier than this."
        return _approximation(f"{cause} Measure more precisely, or over a wider range.")
    return finding


def chi_square(fit: Fit) -> tuple[float, int, str]:
    """The chi-square statistic, its degrees of freedom, and a sentence that reports both."""
    value, dof = float(fit.residuals @ fit.residuals), fit.dof
    sentence = f"Chi-square is {value:.4g} for {dof:,} degrees of freedom"
    if dof < 1:
        return value, dof, f"{sentence}."
    if chdtr(dof, value) < SIGNIFICANCE:
        return value, dof, f"{sentence}, so the error bars are larger than the scatter."
    return value, dof, f"{sentence} (p = {chdtrc(dof, value):.2g})."


def _approximation(cause: str) -> Finding:
    return Finding("approximation", [f"An approximation: {cause}"])


def _n_points(fit: Fit) -> int:
    """The number of distinct design points. Replicates say nothing more about the form."""
    rows = fit.rows
    batches = rows.batch_codes * (not fit.is_shared.all())
    points = np.vstack([rows.columns[fit.curve.columns], batches]).T
    return len(np.unique(points[rows.root_weights > 0], axis=0))


def _outliers_are_alike(fit: Fit, diagnostics: Diagnostics) -> bool:
    """Whether all outliers have one value in some column, and chance is unlikely to do that."""
    if len(outliers := np.flatnonzero(fit.rows.root_weights == 0)) < 2:
        return False
    columns = np.vstack([fit.rows.columns, *diagnostics.others.values()])
    is_same = columns == columns[:, outliers[:1]]
    chances = is_same[is_same[:, outliers].all(axis=1)].mean(axis=1) ** (len(outliers) - 1)
    return bool((chances < SIGNIFICANCE / len(columns)).any())


def _refutation(fit: Fit, diagnostics: Diagnostics) -> str | None:
    """How the rows rule the form out, if they do."""
    residuals, dof = fit.residuals, fit.dof
    scaled = residuals / np.abs(residuals).max()
    for name, regressors in diagnostics.others.items():
        basis = orthonormal(regressors - regressors.mean(axis=1, keepdims=True))
        if trend(basis, scaled, SIGNIFICANCE / len(diagnostics.others)).is_significant:
            return f"the residuals depend on {name!r}, which the form leaves out"
    if diagnostics.test(residuals, fit.fitted).is_significant:
        return "the residuals follow a pattern, so the form is wrong or a column is missing"
    if diagnostics.has_error_bars and chdtrc(dof, residuals @ residuals) < SIGNIFICANCE:
        return "the residuals exceed the error bars, so the form is wrong or the bars too small"
    if not _predicts_the_ends(fit):
        return "fitted without the ends of the range, the form misses the rows there"
    return None


def _predicts_the_ends(fit: Fit) -> bool:
    """Chow's forecast test on the linearised fit, without both ends of each column in turn.

    On a long table a slightly wider scatter at the ends would fail it, so the errors there must
    also be twice as large as expected.
    """
    is_used = fit.rows.root_weights > 0
    residuals, jacobian = fit.residuals[is_used], fit.jacobian[is_used]
    jacobian /= np.abs(jacobian).max(axis=0, initial=np.finfo(float).tiny)

    def left(rows: np.ndarray | slice) -> tuple[float, int]:
        step, _, rank, _ = np.linalg.lstsq(jacobian[rows], residuals[rows])
        rest = residuals[rows] - jacobian[rows] @ step
        return float(rest @ rest), len(rest) - rank

    whole, dof = left(slice(None))
    for column in fit.rows.columns[fit.curve.columns][:, is_used]:
        values = np.unique(column)
        count = round(_END * len(values))
        inner, inner_dof = left((values[count] <= column) & (column <= values[-1 - count]))
        if 0 < inner_dof < dof:
            n_forecast, alpha = dof - inner_dof, 10 * SIGNIFICANCE / len(fit.curve.columns)
            most = max(fdtri(n_forecast, inner_dof, 1 - alpha), 2**2)
            if (whole - inner) / n_forecast > most * inner / inner_dof:
                return False
    return True


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"
