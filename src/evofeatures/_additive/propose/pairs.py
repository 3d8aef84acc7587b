"""Finds the pairs of columns that may act together, and the features that two columns make."""

import itertools
from collections.abc import Iterator

import numpy as np

from evofeatures._additive.bases import Grid
from evofeatures._additive.forms import priors
from evofeatures._additive.model import Model
from evofeatures._additive.propose.contrasts import residual, score_tests, winsorised
from evofeatures._model.formula import Axis
from evofeatures._trees.expression import Expression, Var

Pair = tuple[int, int]

_CONTRASTS = 3  # For each number.
_VARIANCE_RATIOS = (0.3, 3.0, 30.0, 1000.0)
_WIDE_PRODUCTS = 3e9  # Rows times pairs, in the scan of a wide table.
_ALIKE, _LIKE_PAIRS = 0.6, 40  # A correlation, and how many of the pairs above it are tested.
_COPIES = 0.9  # A correlation.
# Columns are added or subtracted if their spreads and their sizes differ by less than this factor.
_SAME_SCALE = 2.5


class PairScan:
    """Keeps a few contrasts of each column, whose products stand for the pairs' tables."""

    def __init__(self, model: Model, axes: dict[int, Axis]) -> None:
        self._features, blocks = list(axes), []
        for axis in axes.values():
            basis = Grid((axis,), model.columns)
            masses = model.gram.mass(basis) + 1e-3 * model.gram.total / basis.size
            root = priors.independent(masses)
            if axis.program:
                root = priors.ordered_prior(masses, slice(axis.first_group)).rough
            root = priors.principal(root, masses)[:, : _CONTRASTS if axis.program else None]
            blocks.append(np.zeros((root.shape[1], len(model.columns))))
            for row, direction in zip(blocks[-1], root.T, strict=True):
                basis.add_to(row, direction)
        self._starts = np.cumsum([0, *map(len, blocks[:-1])])
        self._contrasts = np.vstack(blocks, dtype=np.float32)
        squares = self._contrasts**2
        shares = (model.gram.curvature / model.gram.total).astype(np.float32)
        self._precisions = ((squares * shares) @ squares.T).astype(float)

    def ranked(self, model: Model) -> list[tuple[float, Pair]]:
        """Each pair's approximate log evidence, the greatest first."""
        sums = ((self._contrasts * residual(model)) @ self._contrasts.T).astype(float)
        squares = sums**2 / (model.gram.total * model.criterion.dispersion)
        best = np.zeros((len(self._starts),) * 2)
        for ratio in _VARIANCE_RATIOS:
            inflations = 1 + ratio * self._precisions
            evidence = (ratio * squares / inflations - np.log(inflations)) / 2
            for axis in (0, 1):
                evidence = np.add.reduceat(evidence, self._starts, axis)
            best = np.maximum(best, evidence)
        places = itertools.combinations(range(len(best)), 2)
        found = [(float(best[i, j]), (self._features[i], self._features[j])) for i, j in places]
        return sorted(found, key=lambda each: -each[0])


def wide_pairs(model: Model, contrasts: np.ndarray, numbers: list[int], count: int) -> list[Pair]:
    """Among many numbers, the pairs whose plain product best fits what the model leaves."""
    numbers = numbers[: int(np.sqrt(_WIDE_PRODUCTS / len(contrasts)))][:2000]
    values = contrasts[:, numbers]
    sums = np.abs(np.triu((values.T * residual(model)) @ values, 1)).ravel()
    best = np.argpartition(-sums, min(count, len(sums) - 1))[:count]
    places = (divmod(int(place), len(numbers)) for place in best[np.argsort(-sums[best])])
    return [(numbers[i], numbers[j]) for i, j in places if i < j]


def like_pairs(model: Model, contrasts: np.ndarray, numbers: list[int], count: int) -> list[Pair]:
    """Of columns that are much alike, the difference or the ratio may matter more than either.

    Gives the most alike, and those whose difference or ratio best fits what the model leaves.
    """
    values = contrasts[:, numbers]
    correlations = np.triu(values.T @ values / len(values), 1).ravel()
    best = np.argsort(-correlations, kind="stable")[:_LIKE_PAIRS]
    places = (divmod(int(place), len(numbers)) for place in best[correlations[best] > _ALIKE])
    if not (pairs := [(numbers[i], numbers[j]) for i, j in places]):
        return []
    made = [(name, Var(a), Var(b)) for a, b in pairs for name in ("sub", "div")]
    tests = score_tests(winsorised(model.columns.values(made).T), model).reshape(-1, 2).max(axis=1)
    tested = [pairs[k] for k in np.argsort(-tests, kind="stable")[:count]]
    return list(dict.fromkeys([*tested, *pairs[: count // 2]]))


def are_copies(contrasts: np.ndarray, pair: Pair) -> bool:
    """Whether nearly all rows would lie on the diagonal of the pair's table."""
    return bool(abs(contrasts[:, pair[0]] @ contrasts[:, pair[1]]) > _COPIES * len(contrasts))


def products(model: Model, pair: Pair) -> list[Expression]:
    """The product and the ratio of two numbers."""
    return list(itertools.islice(constructed(model, pair), 2))


def constructed(model: Model, pair: Pair) -> Iterator[Expression]:
    """The product and the ratio of two numbers, and on a like scale their difference and sum."""
    columns, (a, b) = model.columns, map(Var, pair)
    first, second = (columns.values([x])[0][columns.is_ordinary(x)] for x in (a, b))
    if not (len(first) and len(second)):
        return
    yield ("mul", a, b)
    if min(len(np.unique(own[:1000])) for own in (first, second)) <= 2:
        return
    yield ("div", a, b) if second.min() > 0 else ("div", b, a)
    is_one_unit = len({(own.center, own.scale) for own in map(columns.input, pair)}) == 1
    sizes = np.array([[own.std(), np.abs(own).mean()] for own in (first, second)])
    if is_one_unit and (sizes.max(axis=0) < _SAME_SCALE * sizes.min(axis=0)).all():
        yield ("sub", a, b) if first.mean() >= second.mean() else ("sub", b, a)
        yield ("add", a, b)
