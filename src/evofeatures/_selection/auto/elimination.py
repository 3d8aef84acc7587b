"""Backward elimination: fits the blend, drops the units that it needs least, and fits it again."""

from collections.abc import Iterator

import numpy as np

from evofeatures._selection.auto.blend import BlendFit
from evofeatures._selection.auto.criterion import Criterion

_FAR_WORSE = 1.15  # A subset with this many times the least loss is only wanted for the front.


def eliminate(
    criterion: Criterion, is_open: np.ndarray, costs: np.ndarray | None, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, int]]:
    """Yield each step's ranking of all units, and how many of its first are still in.

    With `costs`, a unit is ranked by what it adds for its cost.
    """
    space = criterion.job.space
    ranking, count, least_loss = np.argsort(~is_open, kind="stable"), int(is_open.sum()), np.inf
    while count:
        mask = np.isin(np.arange(space.n_units), ranking[:count])
        fit = criterion.blend_fit(mask)
        loss = float(criterion.blend.row_losses(fit.blended).mean())
        is_allowed = bool(space.allows(mask))
        least_loss = min(loss, least_loss) if is_allowed else least_loss
        if loss > _FAR_WORSE * least_loss + 1e-3 and costs is None:
            yield ranking, count
            count //= 2
            continue
        order, n_useful = _ranked(criterion, fit, criterion.least_gains(loss), costs, rng)
        ranking = np.append(order, ranking[count:])
        yield ranking, count
        prefixes = np.argsort(ranking) < np.arange(1, count + 1)[:, None]
        n_allowed = int(space.allows(prefixes).sum())
        count = _next_count(count, n_useful, n_allowed)


def _next_count(count: int, n_useful: int, n_allowed: int) -> int:
    """How many units to keep next. Up to half go if useless; useful ones go a quarter at a time."""
    wanted = n_useful if n_useful < count else count * 3 // 4
    if count > 2 * n_allowed:
        wanted = min(wanted, count * 3 // 5)
    wanted = min(max(wanted, (count + 1) // 2), count - max(count // 8, 1))
    return n_allowed if wanted < n_allowed < count else wanted


def _ranked(
    criterion: Criterion,
    fit: BlendFit,
    least_gains: np.ndarray,
    costs: np.ndarray | None,
    rng: np.random.Generator,
) -> tuple[np.ndarray, int]:
    """The subset's units, best first, and how many are left once the useless ones have gone.

    Ridge is refitted after each removal, in closed form. Of two copies, each looks useless until
    the other has gone.
    """
    by_trees = np.zeros(len(fit.mask))
    if fit.boosted_weight:
        by_trees = fit.boosted_weight * criterion.blend.tree_importances(fit, rng)
    gram, products = criterion.blend.normal_equations(fit)
    inverse = np.linalg.inv(gram)
    slopes, left = inverse @ products, np.flatnonzero(fit.mask)
    least = 1 / np.diag(gram)  # The inverse's diagonal is never lower, except by rounding.
    removed, n_useful = [], 0
    while len(left):
        by_column = np.square(slopes).sum(axis=1) / np.maximum(np.diag(inverse), least)
        by_ridge = np.bincount(fit.units, by_column, len(fit.mask) + 1)
        surplus = by_trees[left] + fit.linear_weight * by_ridge[left] - least_gains[left]
        worth = surplus if costs is None else _per_cost(surplus, costs[left])
        place = len(left) - 1 - int(worth[::-1].argmin())  # Of equals, the later goes first.
        if surplus[place] > 0:
            n_useful = max(n_useful, len(left))
        for column in np.flatnonzero(fit.units == left[place]):
            pivot = inverse[column] / max(inverse[column, column], least[column])
            slopes -= np.outer(pivot, slopes[column])
            inverse -= np.outer(pivot, inverse[column])
            inverse[column] = inverse[:, column] = slopes[column] = 0.0
        removed.append(left[place])
        left = np.delete(left, place)
    return np.array(removed[::-1]), n_useful


def _per_cost(surplus: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Rank useful units by gain per cost, and put the most costly useless unit last."""
    costs = costs / (costs.max() or 1.0) + 1e-9
    return np.where(surplus > 0, surplus / costs, surplus * costs)
