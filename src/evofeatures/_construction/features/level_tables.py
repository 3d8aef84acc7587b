"""Tables that give each level of a category a number: its count, a mean, or a shrunken effect."""

from typing import Literal

import numpy as np

from evofeatures._model.formula import Effect, Level, Table
from evofeatures._trees.numbers import round_to

# A level with fewer rows counts as unseen, so that no table names a single person.
_LEAST_ROWS = 3
_DIGITS = 3


class Category:
    """One categorical feature, from which tables of counts, means and effects are made."""

    def __init__(self, feature: int, features: np.ndarray, weights: np.ndarray) -> None:
        self.feature, self._weights = feature, weights
        self.levels, self.codes = np.unique(features[:, feature], return_inverse=True)
        self._counts, self._level_weights = (
            np.bincount(self.codes),
            np.bincount(self.codes, weights),
        )
        self._has_enough_rows = self._counts >= _LEAST_ROWS

    def count_table(self) -> Table | None:
        return self._table(self._counts.astype(float), 1.0, "count")

    def mean_table(self, values: np.ndarray) -> Table | None:
        means = np.bincount(self.codes, self._weights * values) / self._level_weights
        mean, spread = (
            float(self._level_weights @ means / self._level_weights.sum()),
            float(values.std()),
        )
        rounded = np.array([round_to(x, _DIGITS, spread) for x in means.tolist()])
        return self._table(rounded, round_to(mean, _DIGITS, spread), "mean")

    def effect_table(self, response: np.ndarray) -> Table | None:
        """The rounded `effects` as a table, or None if the levels differ no more than by chance."""
        effects = self.effects(response)
        largest = float(np.abs(effects).max())
        rounded = np.array([round_to(x, _DIGITS, largest) for x in effects.tolist()])
        return self._table(rounded, 0.0, "effect")

    def effects(self, response: np.ndarray) -> np.ndarray:
        """How far each level's mean lies from that of all rows, shrunk towards zero."""
        centred = response - np.average(response, weights=self._weights)
        sums = np.bincount(self.codes, self._weights * centred)
        return self._has_enough_rows * sums / (self._level_weights + self._prior_weight(centred))

    def held_out_effects(self, response: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """The `effects` from the rows outside two folds: an array of (fold, fold, level)."""
        centred = response - np.average(response, weights=self._weights)
        n_folds, n_levels = int(folds.max()) + 1, len(self.levels)

        def outside(values: np.ndarray | None) -> np.ndarray:
            own = np.bincount(folds * n_levels + self.codes, values, n_folds * n_levels)
            own = own.reshape(n_folds, n_levels)
            is_other = ~np.eye(n_folds, dtype=bool)[:, :, None]
            return own.sum(axis=0) - own[:, None] - own[None, :] * is_other

        level_weights = np.maximum(outside(self._weights) + self._prior_weight(centred), 1e-12)
        return (outside(None) >= _LEAST_ROWS) * outside(self._weights * centred) / level_weights

    def _prior_weight(self, centred: np.ndarray) -> float:
        """The variance within levels over that between them, by a one-way analysis of variance."""
        level_weights, n_levels, total = (
            self._level_weights,
            len(self.levels),
            self._level_weights.sum(),
        )
        between = float(
            np.square(np.bincount(self.codes, self._weights * centred)) @ (1 / level_weights)
        )
        within = max(self._weights @ centred**2 - between, 0.0) / max(len(centred) - n_levels, 1)
        excess = between - (n_levels - 1) * within
        return (
            within * (total - level_weights @ level_weights / total) / excess
            if excess > 0
            else np.inf
        )

    def _table(
        self, values: np.ndarray, otherwise: float, kind: Literal["effect", "count", "mean"]
    ) -> Table | None:
        """A table of each level's value, in which levels with one value share an entry."""
        is_listed = self._has_enough_rows & (values != otherwise)
        by_value: dict[float, list[Level]] = {}
        for level, value in np.column_stack([self.levels, values])[is_listed].tolist():
            by_value.setdefault(value, []).append(Level(self.feature, level))
        effects = (Effect(tuple(by_value[x]), x) for x in sorted(by_value, reverse=True))
        return Table(tuple(effects), otherwise, kind) if by_value else None
