"""What a model remembers of its training rows, so that a new cohort can be compared with them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from evofeatures._measures.moments import moments
from evofeatures._model.describe import brief_leaf
from evofeatures._model.formula import Formula, Level
from evofeatures._model.levels import known_levels
from evofeatures._model.surprises import used_columns
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.numbers import round_between

_MOST_ROWS = 20_000


class TrainingSummary(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`moments` has the mean and standard deviation of encoded features, by their label.

    `bins` has, for a number, round cuts near its deciles and the share of the rows between them.
    """

    n_independent: Annotated[int, msgspec.Meta(ge=1)]  # Rows, or groups of them.
    moments: dict[str, tuple[float, float]]
    # The labels of raw counts: markers, described by their ratio to depth, and what sums to depth.
    counted: tuple[str, ...] = ()
    references: tuple[str, ...] = ()
    bins: dict[str, tuple[tuple[float, ...], tuple[float, ...]]] = {}

    def __post_init__(self) -> None:
        if any(len(shares) != len(cuts) + 1 for cuts, shares in self.bins.values()):
            raise ValueError("a column's bins do not match their cuts")

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        labels: Mapping[Any, str],
        groups: np.ndarray | None,
        counted: tuple[str, ...] = (),
        references: tuple[str, ...] = (),
    ) -> Self:
        """`labels` names the columns of `values`, and the levels of them, to describe."""
        count = len(values) if groups is None else len(set(groups.tolist()))
        values = values[:: -(-len(values) // _MOST_ROWS)]
        watched = np.empty((len(values), len(labels)))
        for at, key in enumerate(labels):
            is_level = isinstance(key, Level)
            watched[:, at] = values[:, key.feature] == key.value if is_level else values[:, key]
        names = list(labels.values())
        if references:
            is_counted, is_reference = np.isin(names, counted), np.isin(names, references)
            depths = np.maximum(watched[:, is_reference].sum(axis=1, keepdims=True), 1)
            watched[:, is_counted] = np.log(np.maximum(watched[:, is_counted], 0.5) / depths)
            names = [f"log({name}/depth)" if name in counted else name for name in names]
            is_described = is_counted | ~is_reference
            watched, names = watched[:, is_described], list(compress(names, is_described))
        means, spreads = (part.tolist() for part in moments(watched, np.ones(len(values))))
        pairs = zip(means, spreads, strict=True)
        described = dict(zip(names, pairs, strict=True))
        amounts = {label for key, label in labels.items() if not isinstance(key, Level)}
        bins = {
            name: (cuts := _decile_cuts(own), tuple(bin_shares(own, cuts).round(6).tolist()))
            for name, own in zip(names, watched.T, strict=True)
            if name in amounts
        }
        return cls(min(count, len(values)), described, counted, references, bins)


def bin_shares(values: np.ndarray, cuts: Sequence[float]) -> np.ndarray:
    """The share of the values in each bin. A value that equals a cut lies in the bin below it."""
    return np.bincount(np.searchsorted(cuts, values), minlength=len(cuts) + 1) / len(values)


def _decile_cuts(values: np.ndarray) -> tuple[float, ...]:
    """Round cuts near the deciles, each between two values. A common maximum gets its own bin."""
    ordered = np.sort(values)
    deciles = ordered[np.arange(1, 10) * len(ordered) // 10]
    ends = np.where(
        deciles == ordered[-1],
        ordered.searchsorted(deciles),
        ordered.searchsorted(deciles, "right"),
    )
    ends = np.unique(ends[ends > 0])
    lows, highs = ordered[ends - 1], ordered[ends]
    return tuple(
        map(round_between, (lows * 0.9 + highs * 0.1).tolist(), (lows * 0.1 + highs * 0.9).tolist())
    )


def watched_features(formulas: Iterable[Formula], encoding: Encoding) -> dict[Any, str]:
    """The labels of the encoded features of the columns that any of the formulas reads.

    A category's code is no amount, so the flag of each common `Level` stands in its place.
    """
    columns = set().union(*(used_columns(formula, encoding) for formula in formulas))
    watched: dict[int | Level, str] = {}
    for feature in np.flatnonzero(np.isin(encoding.sources, list(columns))).tolist():
        if encoding.features[feature].kind != "level":
            watched[feature] = encoding.label(feature)
            continue
        rare = set(encoding.facts(encoding.features[feature].column).rare_codes)
        common = (level for level in known_levels(feature, encoding) if level.value not in rare)
        watched |= {level: brief_leaf(level, encoding) for level in common}
    return watched
