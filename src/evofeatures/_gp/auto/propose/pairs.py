"""Proposes columns that matter only together, and so give a search no slope to climb.

Three matrix products score every product and ratio of two columns against what a formula still
gets wrong. A Walsh transform does the same for every product of flags.
"""

import numpy as np

from evofeatures._gp.auto.terms.rows import Rows
from evofeatures._gp.auto.terms.shapes import product, shifted
from evofeatures._losses.base import Quadratic
from evofeatures._trees.expression import Expression, Var
from evofeatures._trees.numbers import round_to

_BEST_OF_EACH = 8
_MOST_ROWS, _MOST_FLAGS = 2500, 14


def propose_pairs(
    rows: Rows, quadratic: Quadratic, cells: float, random: np.random.Generator
) -> list[Expression]:
    """`cells` is how many pairs times rows may be visited."""
    variables, searched = rows.variables, rows.variables.searched
    if len(searched) < 2:
        return []
    some, weights, moves = telling_rows(quadratic, _MOST_ROWS, random)
    weights = (weights / weights.sum()).astype(np.float32)
    pull = (weights * (moves - weights @ moves)).astype(np.float32)
    columns = rows.columns[searched[:, None], some]
    means, spreads = variables.means[searched], variables.spreads[searched]
    standard = ((columns - means[:, None]) / spreads[:, None]).astype(np.float32)
    firsts = random.permutation(len(searched))[: max(int(cells / columns.size), 1)]

    def centred(place: int) -> Expression:
        center = round_to(float(means[place]), 2, float(spreads[place]))
        return shifted(Var(int(searched[place])), center)

    found: list[Expression] = []
    for i, j in _best_pairs(standard[firsts], standard, pull, weights):
        plain = (Var(int(searched[firsts[i]])), Var(int(searched[j])))
        found += [("mul", centred(firsts[i]), centred(j)), ("mul", *plain)]
    if len(divisors := np.flatnonzero(variables.lows[searched] > 1e-5)):
        pairs = _best_pairs(columns[firsts], 1 / columns[divisors], pull, weights)
        found += [
            ("div", Var(int(searched[firsts[i]])), Var(int(searched[divisors[j]])))
            for i, j in pairs
        ]
    flags = random.permutation(np.flatnonzero(variables.is_flag[searched]))[:_MOST_FLAGS]
    if len(flags) > 2:
        members = flags[_best_parity(columns[flags], pull)]
        found.append(product(shifted(Var(j), 0.5) for j in np.sort(searched[members]).tolist()))
    return found


def telling_rows(
    quadratic: Quadratic, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """About `count` rows, drawn by how much they matter; weights that undo that; their moves."""
    weights = quadratic.curvature + 1e-3 * quadratic.curvature.mean() + 1e-300
    moves = quadratic.pull / weights
    priorities = weights * (1 + np.abs(moves))
    chances = np.minimum(count * priorities / priorities.sum(), 1.0) if len(moves) > count else 1.0
    rows = np.flatnonzero(random.random(len(weights)) < chances)
    weights = (weights / chances)[rows]
    return rows, weights / weights.mean(), moves[rows]


def _best_pairs(
    left: np.ndarray, right: np.ndarray, pull: np.ndarray, weights: np.ndarray
) -> list[tuple[int, int]]:
    """The pairs of rows whose product has the greatest weighted correlation with the moves."""
    with np.errstate(all="ignore"):
        squares = (left * left * weights) @ (right * right).T
        variances = squares - ((left * weights) @ right.T) ** 2
        gains = ((left * pull) @ right.T) ** 2 / (variances + 1e-5 * squares)
    gains = np.nan_to_num(gains, posinf=0).ravel()
    best = np.argpartition(-gains, min(_BEST_OF_EACH, len(gains) - 1))[:_BEST_OF_EACH]
    return [divmod(index, len(right)) for index in sorted(best.tolist())]


def _best_parity(flags: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """Which flags, by whether an even or an odd number of them is set, best match the pull."""
    bits = 1 << np.arange(len(flags))
    spectrum = np.bincount((bits @ flags).astype(int), pull, 2 * bits[-1])
    for bit in bits.tolist():
        unset, is_set = spectrum.reshape(-1, 2, bit).transpose(1, 0, 2)
        spectrum = np.stack([unset + is_set, unset - is_set], axis=1).ravel()
    return (int(np.abs(spectrum[1:]).argmax()) + 1) & bits > 0
