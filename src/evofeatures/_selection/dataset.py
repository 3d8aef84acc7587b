"""The training data of a selection, and the units into which its features are bundled."""

import functools
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from evofeatures._linear.folds import stratified_order
from evofeatures._measures.discretise import equal_frequency
from evofeatures._measures.moments import standardised
from evofeatures._measures.scaling import to_unit_range

Scaling = Literal["standard", "minmax", "none"]

_TARGET_BINS = 5
_BLOCK_CELLS = 2**17
_TILE_CELLS, _TILE_SIDE = 2**15, 128


@dataclass(frozen=True)
class SelectionData:
    """The features and the target of a selection, with each feature's unit.

    A unit is what a search keeps or drops whole: a column's features, or a group of columns. Units
    0 to `n_units - 1` are searched. Features of unit `n_units` are fixed: always selected.
    """

    columns: np.ndarray  # (features, rows), float64
    target: np.ndarray  # class indices, or float64 for regression
    classes: np.ndarray | None
    unit_of: np.ndarray  # each feature's unit
    n_units: int
    one_hot: np.ndarray  # which features are levels of a category
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    groups_are_copies: bool = False  # If so, the user gave none, and no splitter expects them.
    survival: np.ndarray | None = None  # Times and events. `target` is then martingale residuals.
    fixed_levels: np.ndarray | None = None  # The codes of fixed categories of many levels.

    @classmethod
    def plain(cls, X: np.ndarray, y: np.ndarray, classify: bool = True) -> Self:
        """A numeric table with one unit per column."""
        classes, target = np.unique(y, return_inverse=True) if classify else (None, y.astype(float))
        columns, width = np.array(X.T, np.float64, order="C"), X.shape[1]
        return cls(columns, target, classes, np.arange(width), width, np.zeros(width, bool))

    @property
    def n_rows(self) -> int:
        return len(self.target)

    @property
    def n_outputs(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @functools.cached_property
    def is_plain(self) -> bool:
        """Whether features and units are the same thing."""
        return np.array_equal(self.unit_of, np.arange(self.n_units))

    @functools.cached_property
    def labels(self) -> np.ndarray:
        """Classes for measures that need them: a regression target is cut into quantiles."""
        if self.classes is not None:
            return self.target
        return equal_frequency(self.target, min(_TARGET_BINS, max(self.n_rows // 4, 2)))

    @property
    def strata(self) -> np.ndarray:
        """A code for each row that folds and samples should share evenly: its class or event."""
        if self.survival is not None:
            return self.survival[:, 1].astype(np.int64)
        return np.zeros(self.n_rows, np.int64) if self.classes is None else self.target

    def feature_masks(self, masks: np.ndarray) -> np.ndarray:
        """Expand masks over units into C-ordered masks over features, the fixed ones included."""
        if self.is_plain:
            return np.ascontiguousarray(masks)
        return np.column_stack([masks, np.ones(len(masks), bool)]).take(self.unit_of, axis=1)

    def best_per_unit(self, values: np.ndarray) -> np.ndarray:
        """Give each searched unit the highest value among its features."""
        best = np.full(self.n_units + 1, -np.inf)
        np.maximum.at(best, self.unit_of, values)
        return best[:-1]

    def with_units(self, units: np.ndarray) -> Self:
        """The same rows with only `units`, renumbered in that order, and the fixed features."""
        renumbered = np.full(self.n_units + 1, -1)
        renumbered[np.append(units, self.n_units)] = np.arange(len(units) + 1)
        unit_of = renumbered[self.unit_of]
        kept = np.flatnonzero(unit_of >= 0)
        kept = kept[np.argsort(unit_of[kept], kind="stable")]
        columns, one_hot = self.columns[kept], self.one_hot[kept]
        return replace(
            self, columns=columns, one_hot=one_hot, unit_of=unit_of[kept], n_units=len(units)
        )

    def with_rows(self, rows: np.ndarray) -> Self:
        """The same data with only `rows`, which must be ascending."""
        if len(rows) == self.n_rows:
            return self
        return replace(
            self,
            columns=self.columns.take(rows, axis=1),
            target=self.target[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            survival=None if self.survival is None else self.survival[rows],
            fixed_levels=None if self.fixed_levels is None else self.fixed_levels[:, rows],
        )


def sample_rows(data: SelectionData, count: int, rng: np.random.Generator) -> np.ndarray:
    """A stratified sample of about `count` rows with weight, in order. Rare classes get more."""
    rows = np.arange(data.n_rows) if data.weights is None else np.flatnonzero(data.weights)
    if len(rows) <= count:
        return rows
    rows = rows[stratified_order(data.strata[rows], rng)]
    sizes = np.unique(data.strata[rows], return_counts=True)[1]
    quotas = np.maximum(sizes * count // len(rows), max(count // (4 * len(sizes)), 1))
    places = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.sort(rows[places < np.repeat(quotas, sizes)])


def scaled(columns: np.ndarray, scaling: Scaling) -> np.ndarray:
    """A copy of (features, rows), shifted to near zero and scaled. Safe from 1e-300 to 1e300."""
    out = np.empty(columns.shape)
    step = max(_BLOCK_CELLS // columns.shape[1], 1)
    for start in range(0, len(columns), step):
        block = np.require(columns[start : start + step], np.float64, ["C", "W"])
        part = out[start : start + step]
        if scaling == "none":
            # Subtracting one of its own values keeps a column of whole numbers exact.
            middle = block.shape[1] // 2
            np.subtract(block, np.partition(block, middle)[:, middle, None], out=part)
            continue
        to_unit_range(block, block.min(axis=1), block.max(axis=1), part)
        if scaling == "standard":
            part[:] = standardised(part.T)[0].T
    return out


def as_columns(table: np.ndarray, features: np.ndarray) -> np.ndarray:
    """`table.T[features]` in C order, by tiles that stay in the cache."""
    out = np.empty((len(features), len(table)))
    height = min(len(table), max(_TILE_CELLS // len(features), _TILE_SIDE))
    width = _TILE_CELLS // height
    for top in range(0, len(table), height):
        for left in range(0, len(features), width):
            tile = table[top : top + height, features[left : left + width]]
            out[left : left + width, top : top + height] = tile.T
    return out
