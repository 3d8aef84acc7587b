"""The subsets that a search may return: the columns of each unit, and the cap on their number."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

LEFT_OUT = -1


@dataclass(frozen=True)
class Space:
    unit_of_column: np.ndarray  # `LEFT_OUT`, a searched unit, or `n_units` for a fixed column
    costs: np.ndarray  # the number of columns in each searched unit
    capacity: int  # the number of columns that the searched units may add to the fixed ones
    n_fixed: int = 0

    @classmethod
    def plain(cls, n_columns: int, max_features: int | None = None) -> Self:
        capacity = min(max_features or n_columns, n_columns)
        return cls(np.arange(n_columns), np.ones(n_columns, np.int64), capacity)

    @property
    def n_units(self) -> int:
        return len(self.costs)

    @property
    def is_capped(self) -> bool:
        return bool(self.capacity < self.costs.sum())

    def sizes(self, masks: np.ndarray) -> np.ndarray:
        """The number of columns in each subset, fixed ones not counted."""
        if self._has_groups:
            return masks @ self.costs
        return np.bitwise_count(np.packbits(masks, axis=-1)).sum(axis=-1, dtype=np.int64)

    @cached_property
    def _has_groups(self) -> bool:
        return bool((self.costs > 1).any())

    def support(self, mask: np.ndarray) -> np.ndarray:
        """The user's columns that a subset keeps."""
        return np.append(mask, [True, False])[self.unit_of_column]

    def with_units(self, units: np.ndarray) -> Self:
        """Only `units`, renumbered in that order."""
        renumbered = np.full(self.n_units + 2, LEFT_OUT)
        renumbered[np.append(units, self.n_units)] = np.arange(len(units) + 1)
        costs = self.costs[units]
        capacity = min(self.capacity, int(costs.sum()))
        return type(self)(renumbered[self.unit_of_column], costs, capacity, self.n_fixed)

    def repair(self, masks: np.ndarray, priority: np.ndarray) -> np.ndarray:
        """Make every subset valid: within the cap and not empty. High priority is kept."""
        masks, sizes = masks.copy(), self.sizes(masks)
        for row in np.flatnonzero(sizes > self.capacity):
            units = np.flatnonzero(masks[row])
            units = units[np.argsort(-priority[row, units], kind="stable")]
            masks[row, units[np.cumsum(self.costs[units]) > self.capacity]] = False
        if self.n_fixed == 0:
            empty = np.flatnonzero(sizes == 0)
            masks[empty, priority[empty].argmax(axis=1)] = True
        return masks

    def repair_at_random(
        self, masks: np.ndarray, rng: np.random.Generator, inherited: np.ndarray | None = None
    ) -> np.ndarray:
        """`repair` for bit strings, which have no priority of their own.

        On wide data, mutation alone adds many times the cap, and trimming at random would erase
        all that the parents passed on. So only one newcomer competes with `inherited` units.
        """
        sizes = self.sizes(masks)
        if sizes.min() > 0 and sizes.max() <= self.capacity:
            return masks
        priority = rng.random(masks.shape, np.float32)
        if inherited is not None:
            rows = np.arange(len(masks))
            newcomer = np.where(masks & ~inherited, priority, -1).argmax(axis=1)
            priority += inherited
            priority[rows, newcomer] = 1 + rng.random(len(masks))
        return self.repair(masks, priority)

    def best_of(self, mask: np.ndarray, priority: np.ndarray) -> np.ndarray:
        """`repair` for one subset."""
        return self.repair(mask[None], priority[None])[0]
