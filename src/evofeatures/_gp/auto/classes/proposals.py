"""Small terms that a scan finds sooner than evolution would: products, ratios and folds.

A pair of columns may tell the classes apart though neither does alone, and so give evolution no
slope to climb. Three matrix products score every pair against what a formula still gets wrong.
"""

from collections.abc import Container, Sequence

import numpy as np

from evofeatures._trees.expression import Expression, Var
from evofeatures._trees.primitives import TINY

_BEST_OF_EACH = 12


def propose(
    columns: np.ndarray,
    firsts: Sequence[Expression],
    first_values: np.ndarray,
    moves: np.ndarray,
    weights: np.ndarray,
    operators: Container[str],
) -> list[Expression]:
    """The best of `first*x`, `first/x` and `abs(x)` to fit `moves` with, over all columns x."""
    weights = (weights / weights.sum()).astype(np.float32)
    pull = (weights * (moves - weights @ moves)).astype(np.float32)
    found: list[Expression] = []
    if "mul" in operators:
        pairs = _best_pairs(first_values, columns, pull, weights)
        found += [("mul", firsts[i], Var(j)) for i, j in pairs]
    divisors = np.flatnonzero((columns.min(axis=1) > TINY) | (columns.max(axis=1) < -TINY))
    if "div" in operators and len(divisors):
        pairs = _best_pairs(first_values, 1 / columns[divisors], pull, weights)
        found += [("div", firsts[i], Var(int(divisors[j]))) for i, j in pairs]
    if "abs" in operators:
        pairs = _best_pairs(np.ones_like(columns[:1]), np.abs(columns), pull, weights)
        found += [("abs", Var(j)) for _, j in pairs]
    return found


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
