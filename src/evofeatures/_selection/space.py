"""The subsets that a search may return: the columns of each unit, and the limits on a subset."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

LEFT_OUT = -1


@dataclass(frozen=True)
class Space:
    """The units of a search, with the cap on a subset's columns and the budget for its cost."""

    unit_of_column: np.ndarray  # `LEFT_OUT`, a searched unit, or `n_units` for a fixed column
    widths: np.ndarray  # the number of columns in each searched unit
    capacity: int  # the number of columns that the searched units may add to the fixed ones
    n_fixed: int = 0
    costs: np.ndarray | None = None  # of each searched unit, if the user gave costs or a budget
    budget: float = math.inf  # what the searched units may cost, beyond the fixed columns
    fixed_cost: float = 0.0

    @classmethod
    def plain(cls, n_columns: int, max_features: int | None = None) -> Self:
        capacity = min(max_features or n_columns, n_columns)
        return cls(np.arange(n_columns), np.ones(n_columns, np.int64), capacity)

    @property
    def n_units(self) -> int:
        return len(self.widths)

    @property
    def is_capped(self) -> bool:
        return bool(self.capacity < self.widths.sum())

    @property
    def unit_costs(self) -> np.ndarray:
        """Each unit's cost. Without the user's costs, every column costs 1."""
        return self.widths if self.costs is None else self.costs

    def sizes(self, masks: np.ndarray) -> np.ndarray:
        """The number of columns in each subset, fixed ones not counted."""
        if self._has_groups:
            return masks @ self.widths
        return np.bitwise_count(np.packbits(masks, axis=-1)).sum(axis=-1, dtype=np.int64)

    def cost(self, mask: np.ndarray) -> float:
        """What one subset costs, fixed columns not counted."""
        return float(self.unit_costs[mask].sum())

    def allows(self, masks: np.ndarray) -> np.ndarray:
        """Whether each subset is within the cap and the budget."""
        fits = self.sizes(masks) <= self.capacity
        return fits if self.costs is None else fits & (masks @ self.costs <= self.budget)

    @cached_property
    def _has_groups(self) -> bool:
        return bool((self.widths > 1).any())

    def support(self, mask: np.ndarray) -> np.ndarray:
        """The user's columns that a subset keeps."""
        return np.append(mask, [True, False])[self.unit_of_column]

    def with_units(self, units: np.ndarray) -> Self:
        """The same space with only `units`, renumbered in that order."""
        renumbered = np.full(self.n_units + 2, LEFT_OUT)
        renumbered[np.append(units, self.n_units)] = np.arange(len(units) + 1)
        return replace(
            self,
            unit_of_column=renumbered[self.unit_of_column],
            widths=self.widths[units],
            capacity=min(self.capacity, int(self.widths[units].sum())),
            costs=None if self.costs is None else self.costs[units],
        )

    def repair(self, masks: np.ndarray, priority: np.ndarray) -> np.ndarray:
        """Make every subset valid: within the limits and not empty. High priority is kept."""
        masks, sizes = masks.copy(), self.sizes(masks)
        for row in np.flatnonzero(~self.allows(masks)):
            units = np.flatnonzero(masks[row])
            units = units[np.argsort(-priority[row, units], kind="stable")]
            masks[row] = False
            masks[row, self._first_that_fit(units)] = True
        if self.n_fixed == 0:
            empty = np.flatnonzero(sizes == 0)
            masks[empty, priority[empty].argmax(axis=1)] = True
        return masks

    def _first_that_fit(self, units: np.ndarray) -> np.ndarray:
        """The first of `units` up to the cap, passing over any that would exceed the budget."""
        if self.costs is not None:
            affordable, left = [], self.budget
            for unit in units:
                if self.costs[unit] <= left:
                    affordable.append(unit)
                    left -= self.costs[unit]
            units = np.array(affordable, np.int64)
        return units[np.cumsum(self.widths[units]) <= self.capacity]

    def repair_at_random(
        self, masks: np.ndarray, rng: np.random.Generator, inherited: np.ndarray | None = None
    ) -> np.ndarray:
        """`repair` for bit strings, which have no priority of their own.

        On wide data, mutation alone adds many times the cap, and trimming at random would erase
        all that the parents passed on. So only one newcomer competes with `inherited` units.
        """
        if masks.any(axis=1).all() and self.allows(masks).all():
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

    def first_of(self, ranking: np.ndarray, count: int) -> np.ndarray:
        """The valid subset of the first `count` units of `ranking`."""
        priority = np.zeros(self.n_units)
        priority[ranking] = np.arange(len(ranking), 0, -1)
        return self.best_of(priority > max(len(ranking) - count, 0), priority)
