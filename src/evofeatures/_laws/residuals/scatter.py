"""Chooses a noise model: whether the error grows with the target, and which rows are outliers.

The likeliest weights depend on the form, and the best form on the weights, so several forms are
tried under each.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evofeatures._laws.equations.fit import Fit
from evofeatures._laws.forms.algebra import Form
from evofeatures._laws.forms.compiled import CompiledForm, Measurements
from evofeatures._laws.forms.length import EXACT, Candidate
from evofeatures._laws.residuals.patterns import PatternTest

# Penalties in nats: for unequal weights on a narrow target, a fitted noise floor, and each outlier.
_UNEQUAL, _FLOOR, _OUTLIER = 8.0, 2.0, 4.0
_MOST_OUTLIERS, _ROWS_PER_OUTLIER = 5, 10
_STEPS = 8
_ROUNDING = 1e-11  # A share of the largest value. So small a residual is no scatter.
_FAR = 5.0  # In standard deviations of the other rows.


class NoiseModel(NamedTuple):
    """A weight for each row, with the form that was fitted under those weights."""

    length: float  # Of the form and the residuals, in nats.
    form: Form
    root_weights: np.ndarray  # Zero for an outlier.


def likeliest_noise_model(
    candidates: Iterable[Candidate], rows: Measurements, test: PatternTest
) -> NoiseModel | None:
    """The candidate and weights with the least description length.

    `rows` has the user's weights. None if no form has a value on every row.
    """
    starts = [replace(rows, root_weights=root_weights) for root_weights in _starting_weights(rows)]
    whole: list[NoiseModel] = []
    trimmed: list[NoiseModel] = []
    for found in candidates:
        own = (_weighted(found, start, rows) for start in starts)
        if best := min(filter(None, own), key=_length, default=None):
            whole.append(best)
            trimmed += _without_outliers(best, rows)
    if not whole:
        return None
    best, rival = min(whole, key=_length), min(trimmed, key=_length, default=None)
    if not rival or rival.length >= best.length:
        return best
    # If a pattern is left, the form is wrong, and the rows that it misses are not outliers.
    pattern = test.of_fit(CompiledForm(rival.form, replace(rows, root_weights=rival.root_weights)))
    return best if pattern.is_significant else rival


def reweighted(fit: Fit) -> Fit:
    """Refits under the likeliest weights, given its residuals. No row is left out."""
    if not EXACT < fit.error < math.inf:
        return fit
    starts = [
        fit.weighted(root_weights).optimised() for root_weights in _starting_weights(fit.rows)
    ]
    options = [_likeliest_weights(fit.rows, own.fitted, fit.n_free) for own in starts]
    best = int(np.argmin([length for length, _ in options]))
    root_weights = options[best][1]
    return (
        fit
        if np.array_equal(root_weights, fit.rows.root_weights)
        else starts[best].weighted(root_weights).optimised()
    )


def _starting_weights(rows: Measurements) -> Iterator[np.ndarray]:
    """The given weights; and relative ones if the target has one sign and a wide range."""
    yield rows.root_weights
    sizes = np.abs(rows.target)
    if 0 < 4 * sizes.min() < sizes.max() and _has_one_sign(rows):
        yield rows.root_weights * sizes.min() / sizes


def _has_one_sign(rows: Measurements) -> bool:
    return bool(abs(np.sign(rows.target).sum()) == len(rows))


def _length(scatter: NoiseModel) -> float:
    return scatter.length


def _residual_length(squares: np.ndarray, root_weights: np.ndarray, n_free: int) -> float:
    """The negative log likelihood under these weights, less one row's share per free number."""
    share = max(1 - n_free / len(root_weights), 0.1)
    return share * float(
        len(root_weights) / 2 * np.log(squares @ root_weights**2) - np.log(root_weights).sum()
    )


def _weighted(found: Candidate, start: Measurements, given: Measurements) -> NoiseModel | None:
    """Fits a candidate under the weights of `start`, and then chooses the likeliest weights."""
    compiled = CompiledForm(found.form, start)
    if not compiled.fit(_STEPS) < math.inf:
        return None
    length, root_weights = _likeliest_weights(given, compiled.predict(), found.n_free)
    return NoiseModel(found.length + length, compiled.form(), root_weights)


def _likeliest_weights(
    rows: Measurements, fitted: np.ndarray, n_free: int
) -> tuple[float, np.ndarray]:
    """The residuals' least description length, and the root weights that give it.

    The standard deviation is constant, in proportion to the fitted value, that with a floor, or in
    proportion to its square root, as for counts.
    """
    sizes = np.abs(fitted)
    squares = rows.root_weights**2 * ((rows.target - fitted) ** 2 + (_ROUNDING * sizes.max()) ** 2)
    options = [(np.ones(len(rows)), 0.0)]
    least = max(sizes.min(), np.abs(rows.target).min(), _ROUNDING * sizes.max())
    if 0 < 2 * least < sizes.max():
        penalty = max(_UNEQUAL - 2 * _has_one_sign(rows) * math.log(sizes.max() / least), 0.0)
        penalty += 0.02 * len(rows)
        relative, *floored = (
            level / np.hypot(level, sizes) for level in np.geomspace(least / 5, sizes.max(), 12)
        )
        options.append((relative, penalty))
        options += [(own, penalty + _FLOOR) for own in (*floored, np.sqrt(relative))]
    lengths = [
        _residual_length(squares, root_weights, n_free) + penalty
        for root_weights, penalty in options
    ]
    best = int(np.argmin(lengths))
    return lengths[best], rows.root_weights * options[best][0]


def _without_outliers(start: NoiseModel, rows: Measurements) -> Iterator[NoiseModel]:
    """Yields noise models that leave out the worst row, the worst two, and so on.

    In the likelihood, a row that is left out has a standard deviation as large as its residual.
    """
    form, root_weights, outliers = start.form, start.root_weights.copy(), []
    fitted = CompiledForm(form, rows).predict()
    floor = _ROUNDING * np.abs(fitted).max()
    sizes = first = (np.abs(rows.target - fitted) + floor) * start.root_weights
    for _ in range(min(len(rows) // _ROWS_PER_OUTLIER, _MOST_OUTLIERS)):
        worst = int(np.argmax(sizes * (root_weights > 0)))
        # A row at either end may be the only sign of a bend.
        is_inside = fitted.min() < fitted[worst] < fitted.max() and all(
            x.min() < x[worst] < x.max() or np.count_nonzero(x == x[worst]) > 1
            for x in rows.columns
        )
        if not (is_inside and sizes[worst] > _FAR * np.median(sizes)):
            return
        root_weights[worst] = 0.0
        outliers.append(worst)
        compiled = CompiledForm(form, replace(rows, root_weights=root_weights.copy()))
        if not compiled.fit(_STEPS) < math.inf:
            return
        form, fitted, n_free = compiled.form(), compiled.predict(), int(compiled.is_free.sum())
        sizes = (np.abs(rows.target - fitted) + floor) * start.root_weights
        spread = math.sqrt(
            np.sum(sizes[root_weights > 0] ** 2) / max(len(rows) - len(outliers) - n_free, 1)
        )
        if sizes[outliers].min() > _FAR * spread:
            own = np.where(root_weights > 0, 1.0, spread / sizes)
            gain = _residual_length(first**2, np.ones(len(rows)), n_free) - _residual_length(
                sizes**2, own, n_free
            )
            length = start.length - gain + len(outliers) * (_OUTLIER + math.log(len(rows)))
            yield NoiseModel(length, form, root_weights.copy())
