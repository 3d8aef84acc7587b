"""Proposes a sine of one or two columns, in place of the curves and tables that would trace it.

A wave gives a search no slope to climb until its frequencies are nearly right, so a periodogram
tries a grid of them: phases a*x on each column, and a*x + b*y + c*x*y on each pair of the leading
columns.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from evofeatures._additive.model import Model
from evofeatures._additive.propose.sample import importance_sample
from evofeatures._additive.settings import CONSTANT, UNUSUAL
from evofeatures._trees.expression import Expression, Var

_COLUMNS, _ROWS, _WAVES = 6, 500, 2
_LINEAR = np.arange(-2.7, 2.8, 0.36)  # Radians to a standard deviation. Neither grid holds zero.
_CROSSED = np.arange(-1.05, 1.1, 0.3)
# A wave is worth a fit if it leaves clearly less than the model does, plus what the grid's
# coarseness may lose of the effects that it replaces.
_MOST_LEFT, _GRID_LOSS = 0.9, 0.25
_BINS, _PADDING = 2048, 4  # Of one column's range. Padding makes the frequencies so much finer.
_CYCLES = 3  # Sines in one line.
_LEAST_CYCLES, _CYCLE_VALUES = 1.5, 2.5  # Turns over the range, and distinct values in a turn.


def cycles(model: Model, feature: int) -> Iterator[Expression]:
    """Ever longer sums of one column's strongest sines, each with and without a straight line."""
    x, key = Var(feature), ("line", (feature,))
    rows = model.columns.is_ordinary(x)
    values, weights = model.columns.values([x])[0][rows], model.gram.curvature[rows]
    if not len(values) or not np.ptp(values) > 0:
        return
    own = model.values([key] if key in model.effects else [])[rows]
    sums = model.posterior.working.gradient[rows] + weights * own  # Of the partial residuals.
    total = weights.sum() + 1e-300
    centred = values - weights @ values / total
    slope = float(sums @ centred / (weights @ centred**2 + 1e-300))
    sums -= weights * (sums.sum() / total + slope * centred)
    least = model.criterion.worth(UNUSUAL.plus(CONSTANT, 2))
    found: Expression | None = None
    for _ in range(_CYCLES):
        amplitude, rate, phase = _best_cycle(values, sums / total)
        if total * amplitude**2 / 2 <= least:
            return
        wave = ("sin", ("add", ("mul", rate, x), phase))
        if found is None:  # The line's own weight stands for the first amplitude.
            found, unit = wave, amplitude
        else:
            found = ("add", found, ("mul", amplitude / unit, wave))
        yield from (found, ("add", found, ("mul", slope / unit, x)))
        sums -= weights * amplitude * np.sin(rate * values + phase)


def _best_cycle(values: np.ndarray, sums: np.ndarray) -> tuple[float, float, float]:
    """The amplitude, rate and phase at a periodogram's peak. `sums` are weighted to give means."""
    low, span = float(values.min()), float(np.ptp(values))
    bins = np.rint((values - low) / span * _BINS).astype(int)
    most = np.count_nonzero(np.bincount(bins)) / _CYCLE_VALUES
    first, last = round(_PADDING * _LEAST_CYCLES), round(_PADDING * most)
    if last <= 2 * first:
        return 0.0, 0.0, 0.0
    spectrum = np.fft.rfft(np.bincount(bins, sums), _PADDING * _BINS)
    best = first + int(np.abs(spectrum[first:last]).argmax())
    rate = 2 * np.pi * best / (_PADDING * span)
    phase = (np.angle(spectrum[best]) + 1.5 * np.pi - rate * low) % (2 * np.pi) - np.pi
    return float(2 * np.abs(spectrum[best])), rate, float(phase)


def waves(model: Model, numbers: list[int]) -> list[Expression]:
    """The few most promising, of the first of `numbers`."""
    if len(numbers := numbers[:_COLUMNS]) < 2:
        return []
    rows, columns, response, weights = importance_sample(model, _ROWS)
    weights = weights / weights.sum()
    values = columns.values(list(map(Var, numbers)))
    means = values @ weights
    spreads = np.sqrt((values - means[:, None]) ** 2 @ weights)
    spreads *= [len(np.unique(own)) > 2 for own in values]
    standard = (values - means[:, None]) / np.where(spreads > 0, spreads, 1.0)[:, None]
    effects = {key: model.values([key])[rows] for key in model.effects}
    found: list[tuple[float, int, Expression]] = []
    for pair in map(list, itertools.combinations(np.flatnonzero(spreads).tolist(), 2)):
        features = {numbers[k] for k in pair}
        own = (effects[k] for k, e in model.effects.items() if features.issuperset(e.features))
        effect = sum(own, np.zeros(len(rows)))
        effect -= weights @ effect
        left, wave = _best_wave(standard[pair[0]], standard[pair[1]], response + effect, weights)
        if (
            share := left / (weights @ (_MOST_LEFT * response**2 + _GRID_LOSS * effect**2) + 1e-300)
        ) < 1:
            inputs = [Var(numbers[k]) for k in pair]
            found.append(
                (share, len(found), _as_expression(inputs, means[pair], spreads[pair], *wave))
            )
    return [expression for *_, expression in sorted(found)[:_WAVES]]


def _as_expression(
    inputs: list[Var],
    means: np.ndarray,
    spreads: np.ndarray,
    a: float,
    b: float,
    c: float,
    phase: float,
) -> Expression:
    """In the columns' own units. a*x + b*y + c*x*y is c*(x + b/c)*(y + a/c) - a*b/c."""
    shifts = (np.array([b, a]) / c * spreads - means).tolist()
    x, y = (("add", own, shift) for own, shift in zip(inputs, shifts, strict=True))
    start = float((phase - a * b / c + np.pi) % (2 * np.pi) - np.pi)
    return ("sin", ("add", ("mul", float(c / spreads.prod()), ("mul", x, y)), start))


def _best_wave(
    x: np.ndarray, y: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> tuple[float, tuple[float, float, float, float]]:
    """The least mean square that a sine and a constant leave, and that sine's a, b, c and phase."""
    grids = (_LINEAR[_LINEAR > 0], _LINEAR, _CROSSED)
    along_x, along_y, crossed = (
        np.exp(1j * np.outer(grid, values)).astype(np.complex64)
        for grid, values in zip(grids, (x, y, x * y), strict=True)
    )
    lines, target = (along_x[:, None] * along_y).reshape(-1, len(x)), target - weights @ target
    mean, overlap = (
        lines @ (crossed * w.astype(np.float32)).T for w in (weights, weights * target)
    )
    # The variances of the cosine and sine, and their covariance, follow from these two.
    total = 1.001 - np.abs(mean) ** 2
    twist = lines**2 @ (crossed**2 * weights.astype(np.float32)).T - mean**2
    slopes = 2 * (total * overlap - twist * overlap.conj()) / (total**2 - np.abs(twist) ** 2)
    gains = (slopes * overlap.conj()).real
    best = int(gains.argmax())
    places = np.unravel_index(best, [len(grid) for grid in grids])
    a, b, c = (float(grid[place]) for grid, place in zip(grids, places, strict=True))
    phase = np.pi / 2 - float(np.angle(slopes.flat[best]))
    return float(weights @ target**2 - gains.flat[best]), (a, b, c, phase)
