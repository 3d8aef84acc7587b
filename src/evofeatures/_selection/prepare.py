"""Readies a table for the default method: its rows, its order of columns, its levels and counts."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from evofeatures._core.seeds import generator
from evofeatures._measures.moments import standardised
from evofeatures._selection import counts
from evofeatures._selection.dataset import SelectionData
from evofeatures._selection.levels import LevelEffects, encode_levels
from evofeatures._selection.panel.robust import winsorised
from evofeatures._selection.space import Space
from evofeatures._tables.encoding import Encoding

Normalise = Literal["auto", "counts", "none"]
_LEVEL_STREAM, _COUNT_STREAM = 20, 21
_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class Depth:
    """The raw counts of a table. `features` says which of its features they are."""

    features: np.ndarray
    counts: np.ndarray
    size_factors: np.ndarray

    def of(self, features: Any) -> np.ndarray:
        """The raw counts of some of `features`."""
        return self.counts[np.searchsorted(self.features, features)]

    def references(self, markers: list[int]) -> np.ndarray:
        """The features whose summed counts stand for depth. Markers serve only if few remain."""
        eligible = np.flatnonzero(~np.isin(self.features, markers))
        eligible = eligible if len(eligible) >= 2 else np.arange(len(self.features))
        return self.features[counts.reference_genes(self.counts, self.size_factors, eligible)]


@dataclass(frozen=True)
class Prepared:
    """What a search sees, and what the locked model needs to get there from a new table."""

    data: SelectionData
    space: Space
    encoded: np.ndarray  # The encoded feature behind each feature of `data`.
    rows: np.ndarray  # The positions of its rows among those given.
    model_weights: np.ndarray | None  # The weights with those of each row's copies added.
    level_effects: dict[int, LevelEffects] = field(default_factory=dict)  # By feature.
    depth: Depth | None = None

    @classmethod
    def unchanged(cls, data: SelectionData, space: Space, encoded: np.ndarray) -> "Prepared":
        """For a named method, which sees the table as it is."""
        return cls(data, space, encoded, np.arange(data.n_rows), data.weights)

    def identity(self, labels: np.ndarray | None) -> tuple[Any, ...]:
        """The arrays that tell whether a search can be continued, given the user's groups."""
        data = self.data
        codes = None if labels is None else pd.factorize(labels, sort=True)[0]
        target = data.target if data.survival is None else data.survival
        return data.columns, target, data.weights, codes, data.unit_of, self.encoded


def prepare(given: Prepared, encoding: Encoding, normalise: Normalise, seed: int) -> Prepared:
    """Merge copied rows, order the units, normalise counts and encode many-level categories."""
    prepared = _in_canonical_order(_without_copies(given), encoding)
    features = [encoding.features[index] for index in prepared.encoded]
    is_number = np.array([encoding.roles[f.column] == "number" for f in features])
    kinds = np.array([feature.kind for feature in features])
    if normalise != "none":
        is_searched = prepared.data.unit_of < prepared.data.n_units
        numbers = np.flatnonzero(is_number & (kinds == "value") & is_searched)
        prepared = _with_depth_removed(prepared, numbers, normalise, seed)
    return _with_level_effects(prepared, np.flatnonzero(kinds == "level"), seed)


def _without_copies(prepared: Prepared) -> Prepared:
    """Keep one of each set of identical rows. `model_weights` gets the set's total weight."""
    data = prepared.data
    if not data.groups_are_copies or data.groups is None:
        return prepared
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    heaviest_first = np.argsort(-weights, kind="stable")
    rows = np.sort(heaviest_first[np.unique(data.groups[heaviest_first], return_index=True)[1]])
    totals = np.bincount(data.groups, weights)[data.groups[rows]]
    distinct = replace(data.with_rows(rows), groups=None, groups_are_copies=False)
    return replace(prepared, data=distinct, rows=rows, model_weights=totals)


def _in_canonical_order(prepared: Prepared, encoding: Encoding) -> Prepared:
    """Orders the units by their cells, so that ties and random draws ignore the user's order.

    The key is a hash of where a column rises and falls, which no change of unit alters.
    """
    data = prepared.data
    salts = pd.util.hash_array(np.arange(data.n_rows - 1)).view(np.int64)
    keys, step = np.empty(len(data.columns), np.int64), max(_BLOCK_CELLS // data.n_rows, 1)
    for start in range(0, len(keys), step):
        block = data.columns[start : start + step]
        rises, falls = block[:, 1:] > block[:, :-1], block[:, 1:] < block[:, :-1]
        keys[start : start + step] = (rises.view(np.int8) - falls.view(np.int8)) @ salts
    names = np.array(encoding.names)[encoding.sources[prepared.encoded]]
    by_key = np.lexsort((names, keys))
    units = pd.unique(data.unit_of[by_key])
    units = units[units < data.n_units]
    place = np.append(np.argsort(units), data.n_units)
    order = by_key[np.argsort(place[data.unit_of[by_key]], kind="stable")]
    ordered = replace(
        data,
        columns=data.columns[order],
        one_hot=data.one_hot[order],
        unit_of=place[data.unit_of[order]],
    )
    space = prepared.space.with_units(units)
    return replace(prepared, data=ordered, space=space, encoded=prepared.encoded[order])


def _with_depth_removed(
    prepared: Prepared, numbers: np.ndarray, normalise: Normalise, seed: int
) -> Prepared:
    """Replace raw sequencing counts by quantile residuals, in place, if `normalise` says so."""
    columns = prepared.data.columns
    is_count = counts.are_counts(columns)[numbers]
    if normalise == "auto" and not (is_count.any() and counts.looks_sequenced(columns[numbers])):
        return prepared
    features = numbers[is_count]
    if len(features) < 2:
        raise ValueError(
            "normalise='counts' needs columns of raw counts: whole numbers, none of them negative. "
            "Round estimated counts, or use normalise='none' if the table is already normalised."
        )
    raw = columns[features]
    depth = Depth(features, raw, counts.size_factors(raw))
    rng = generator(seed, _COUNT_STREAM)
    columns[features] = counts.quantile_residuals(raw, depth.size_factors, rng)
    return replace(prepared, depth=depth)


def _with_level_effects(prepared: Prepared, features: np.ndarray, seed: int) -> Prepared:
    """Replace the codes of many-level categories by their target encoding, in place."""
    data, effects = prepared.data, {}
    if len(features) == 0:
        return prepared
    weights = np.ones(data.n_rows) if data.weights is None else data.weights / data.weights.mean()
    target = standardised(winsorised(data.target[None] * 1.0)[0])[0]
    target -= np.average(target, weights=weights)
    fixed_levels = data.columns[features[data.unit_of[features] == data.n_units]]
    for feature in features.tolist():
        data.columns[feature], effects[feature] = encode_levels(
            data.columns[feature], target, weights, data.groups, generator(seed, _LEVEL_STREAM)
        )
    return replace(prepared, data=replace(data, fixed_levels=fixed_levels), level_effects=effects)
