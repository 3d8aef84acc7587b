"""What the default search builds with: a variable for each encoded feature, and its kind.

Variables are in the user's own units, so a term is as long in the search as it is in print. Only
a column that float32 and the operators' protections could not hold is shifted or scaled.
"""

import itertools
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evofeatures._measures.moments import moments
from evofeatures._model.formula import Input, Level
from evofeatures._model.scaling import UNGUARDED_REACH, finite
from evofeatures._tables.dates import PARTS, WAVES
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.numbers import round_outward, round_to

_SMALLEST, _LARGEST = 1e-2, 2e6  # A column whose greatest magnitude lies between is not scaled.
_FAR_FROM_ZERO, _FARTHEST_CENTER = 10, 1e4  # In standard deviations.
_CONSTRAINED_REACH = 0.25  # As a share of the training range.
_CYCLES = ("month", "weekday")
_SEASONS = {*PARTS, *WAVES} - {"days"}


class Category(NamedTuple):
    """A row's code is the place of its level, or `len(levels)` for any other."""

    levels: tuple[Level, ...]  # Their `feature` is a variable's index.
    is_ordered: bool

    @property
    def first(self) -> int:
        return self.levels[0].feature


@dataclass(frozen=True)
class Variables:
    """Every array has an entry per variable, in the units of its input."""

    inputs: tuple[Input, ...]  # Their `feature` is a variable's own index.
    features: np.ndarray  # Its place in the encoded table.
    sources: np.ndarray  # The table's column.
    lows: np.ndarray
    highs: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    is_flag: np.ndarray  # Only 0 or 1. A flag may multiply a curve, but never stands inside one.
    indicators: frozenset[int]  # The flags that the encoding made, which no new row can exceed.
    gaps: frozenset[int]  # The flags of a missing cell.
    trends: frozenset[int]  # A date's count of days, which new rows will take past its range.
    seasons: frozenset[int]  # A date's other parts, which rise and fall as it goes on.
    searched: np.ndarray  # The indices of the numbers and flags that new terms may use.
    categories: dict[int, Category]  # By first variable.

    def is_far_from_zero(self, index: int) -> bool:
        """Such a column, a year for one, is read best as its distance from a knot or a centre."""
        return bool(abs(self.means[index]) > _FAR_FROM_ZERO * self.spreads[index])

    def printed_nodes(self, index: int) -> int:
        source = self.inputs[index]
        return (
            1 + 2 * bool(source.center) + 2 * (source.scale != 1 and not is_foldable(source.scale))
        )


def is_foldable(scale: float) -> bool:
    """Whether a scale can move into a term's weight and constants, and so cost no nodes."""
    return scale != 1 and 1e-9 <= scale <= 1e12


def learn_variables(
    encoding: Encoding,
    features: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    searched: Collection[int],
    is_constrained: bool,
) -> Variables:
    """`values` has a column for each of the encoded `features`, of which some are `searched`."""
    means, spreads = moments(values, weights)
    lows, highs = values.min(axis=0), values.max(axis=0)
    is_far = np.abs(means) / _FARTHEST_CENTER > np.where(spreads > 0, spreads, np.inf)
    centers = np.zeros(len(means))
    centers[is_far] = list(
        map(round_to, means[is_far].tolist(), itertools.repeat(1), spreads[is_far])
    )
    # Two codes such as 1 and 2 are a flag.
    is_flag = (highs <= lows + 1) & (lows == lows.round()) & (np.abs(lows) < _LARGEST)
    is_flag[is_flag] = ((values == lows) | (values == lows + 1))[:, is_flag].all(axis=0)
    is_flag &= (highs > lows) | (lows == 0)
    centers[is_flag] = lows[is_flag]
    largest = np.maximum(np.abs(lows - centers), np.abs(highs - centers))
    is_plain = (largest == 0) | ((largest >= _SMALLEST) & (largest <= _LARGEST))
    exponents = np.floor(np.log10(np.where(is_plain, 1.0, largest))).astype(int)
    scales = np.array([float(f"1e{max(exponent, -307)}") for exponent in exponents.tolist()])
    guards = _guards(lows, highs, spreads, is_constrained)
    fields = (np.arange(len(features)), centers, scales, *guards)
    categories = _categories(encoding, features, values)
    in_tables = {level.feature for category in categories for level in category.levels}
    kinds = [encoding.features[feature].kind for feature in features.tolist()]
    is_open = np.isin(features, list(searched))
    return Variables(
        inputs=tuple(map(Input, *(field.tolist() for field in fields))),
        features=features,
        sources=encoding.sources[features],
        lows=(lows - centers) / scales,
        highs=(highs - centers) / scales,
        means=(means - centers) / scales,
        spreads=spreads / scales,
        is_flag=is_flag,
        indicators=frozenset(j for j, kind in enumerate(kinds) if kind in ("equals", "missing")),
        gaps=frozenset(j for j, kind in enumerate(kinds) if kind == "missing"),
        trends=frozenset(j for j, kind in enumerate(kinds) if kind == "days"),
        seasons=frozenset(j for j, kind in enumerate(kinds) if kind in _SEASONS),
        searched=np.setdiff1d(np.flatnonzero(is_open & (spreads > 0)), list(in_tables)),
        categories={category.first: category for category in categories},
    )


def _guards(
    lows: np.ndarray, highs: np.ndarray, spreads: np.ndarray, is_constrained: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A term's direction is proved within these, so under constraints a column keeps its sign."""
    with np.errstate(over="ignore"):
        margin = (
            _CONSTRAINED_REACH * (highs - lows) if is_constrained else UNGUARDED_REACH * spreads
        )
        below, above = finite(lows - margin), finite(highs + margin)
    if is_constrained:
        below = np.where(lows >= 0, np.maximum(below, lows / 2), below)
        above = np.where(highs <= 0, np.minimum(above, highs / 2), above)
    ends = np.reshape(list(map(round_outward, below.tolist(), above.tolist())), (-1, 2))
    return ends[:, 0], ends[:, 1]


def _categories(encoding: Encoding, features: np.ndarray, values: np.ndarray) -> list[Category]:
    """Columns of two or more indicators, and a date's month and weekday."""
    found = []
    described = [encoding.features[feature] for feature in features.tolist()]
    for column, group in itertools.groupby(range(len(features)), lambda j: described[j].column):
        places = list(group)
        order = encoding.orders.get(encoding.names[column], ())
        named = {described[j].value: j for j in places if described[j].kind == "equals"}
        if order and len(named) > 1:
            found.append(Category(tuple(Level(named[v]) for v in order if v in named), True))
        elif named and len(places) > 1:
            found.append(Category(tuple(map(Level, places)), False))
        for j in places:
            if described[j].kind in _CYCLES:
                cycle = np.unique(values[:, j]).tolist()
                found.append(Category(tuple(Level(j, value) for value in cycle), False))
    return found
