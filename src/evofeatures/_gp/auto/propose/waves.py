"""Proposes a sine of two columns, in place of the many hinges and steps that would trace it.

A wave gives a search no slope to climb until its frequencies are nearly right, so a periodogram
tries a grid of phases a*x + b*y + c*x*y on each pair of a formula's leading columns.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from evofeatures._gp.auto.propose.pairs import telling_rows
from evofeatures._gp.auto.terms.rows import Rows
from evofeatures._gp.auto.terms.shapes import Fixed, leaves, shifted
from evofeatures._gp.auto.terms.variables import Variables
from evofeatures._losses.base import Quadratic
from evofeatures._model.sample import Draft
from evofeatures._trees.expression import Expression, Var

_COLUMNS, _ROWS, _PAIRS = 6, 500, 2
_LINEAR = np.arange(-2.7, 2.8, 0.36)  # Radians to a standard deviation. Neither grid holds zero.
_CROSSED = np.arange(-1.05, 1.1, 0.3)
# A wave is worth a fit if it leaves less than twice the formula's error, plus what the grid's
# coarseness may lose of the effect that it replaces.
_MOST_LEFT, _GRID_LOSS = 2.0, 0.25


def formulas_with_a_wave(
    rows: Rows, draft: Draft, quadratic: Quadratic, random: np.random.Generator
) -> Iterator[list[Expression]]:
    """The formula's terms, with a wave in place of all those that use two of its columns.

    The pair that most terms share comes first.
    """
    variables, terms = rows.variables, draft.expressions
    some, weights, moves = telling_rows(quadratic, _ROWS, random)
    weights = weights / weights.sum()
    effects = rows.values(terms)[:, some] * draft.slopes[:, None]
    effects -= (effects @ weights)[:, None]
    owned = [
        set() if isinstance(term, Fixed) else {x.index for x in leaves(term) if type(x) is Var}
        for term in terms
    ]

    def effect_of(*columns: int) -> np.ndarray:
        return effects[[bool(own.intersection(columns)) for own in owned]].sum(axis=0)

    numbers = sorted(j for j in set().union(*owned) if not variables.is_flag[j])
    leading = sorted(numbers, key=lambda j: -weights @ effect_of(j) ** 2)[:_COLUMNS]
    standard = {
        j: (rows.columns[j, some] - variables.means[j]) / variables.spreads[j] for j in leading
    }
    found = []
    for pair in itertools.combinations(leading, 2):
        x, y = (standard[j] for j in pair)
        left, wave = _best_wave(x, y, moves + (effect := effect_of(*pair)), weights)
        if left < weights @ (_MOST_LEFT * moves**2 + _GRID_LOSS * effect**2):
            joint_terms = sum(own.issuperset(pair) for own in owned)
            found.append((-joint_terms, left, pair, wave))
    for *_, pair, wave in sorted(found)[:_PAIRS]:
        others = (term for term, own in zip(terms, owned, strict=True) if own.isdisjoint(pair))
        yield [_as_term(variables, pair, *wave), *others]


def _as_term(
    variables: Variables, pair: tuple[int, int], a: float, b: float, c: float, phase: float
) -> Expression:
    """In the columns' own units. a*x + b*y + c*x*y is c*(x + b/c)*(y + a/c) - a*b/c."""
    x, y = (
        shifted(Var(j), float(variables.means[j] - shift * variables.spreads[j]))
        for j, shift in zip(pair, (b / c, a / c), strict=True)
    )
    rate = float(c / variables.spreads[list(pair)].prod())
    start = float((phase - a * b / c + np.pi) % (2 * np.pi) - np.pi)
    return ("sin", ("add", ("mul", rate, ("mul", x, y)), start))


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
