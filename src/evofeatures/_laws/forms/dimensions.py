"""Dimensional analysis: the unit of each constant, and the products of columns that need none."""

import functools
import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evofeatures._laws.forms.algebra import GROUP, Call, Form, is_free

_MOST_TRIED = 200_000
_SAME = 1e-9


@dataclass(frozen=True)
class Dimensions:
    """The dimension of each column and of the target, as exponents of some base units."""

    columns: np.ndarray  # Shape (columns, base units).
    target: np.ndarray
    # A bracket such as `t + 273.15`, which counts as a column, and its exponents.
    absolutes: dict[Call, np.ndarray] = field(default_factory=dict)

    def of_coefficients(self, form: Form) -> list[np.ndarray]:
        """The dimension that each coefficient needs for consistency, in the order of `sums`.

        A function takes a pure number, and so does the power in `(k/x)**p`. Any other bracket has
        the unit of its first exact term.
        """
        nothing = np.zeros(len(self.target))
        found: list[np.ndarray] = []

        def of_base(base: Any) -> np.ndarray:
            if type(base) is not tuple:
                return self.columns[base]
            if base in self.absolutes:
                found.extend((nothing, nothing))
                return self.absolutes[base]
            is_pure = base[0] != GROUP or (len(base[1]) == 1 and is_free(base[1][0][0]))
            return visit(base[1], nothing if is_pure else None)

        def visit(products: Form, wanted: np.ndarray | None) -> np.ndarray:
            owns = [sum((p * of_base(base) for base, p in own), nothing) for _, own in products]
            if wanted is None:
                wanted = owns[min(range(len(owns)), key=lambda j: is_free(products[j][0]))]
            found.extend(wanted - own for own in owns)
            return wanted

        visit(form, self.target)
        return found

    @functools.cached_property
    def pure_numbers(self) -> np.ndarray:
        """The exponents of the dimensionless groups, shortest first."""
        return self._solutions(np.zeros(len(self.target)))[1:]

    @functools.cached_property
    def like_target(self) -> np.ndarray:
        """The exponents of products that have the target's dimension, shortest first."""
        return self._solutions(self.target)

    def _solutions(self, wanted: np.ndarray) -> np.ndarray:
        """The exponents of the columns whose product has the `wanted` dimension, shortest first.

        It tries small integers for the columns outside a basis, and solves for those in it.
        """
        basis: list[int] = []
        for j in range(len(self.columns)):
            if np.linalg.matrix_rank(self.columns[[*basis, j]]) > len(basis):
                basis.append(j)
        others = [j for j in range(len(self.columns)) if j not in basis]
        reach = next((r for r in (4, 3, 2) if (2 * r + 1) ** len(others) <= _MOST_TRIED), 1)
        chosen = list(itertools.product(range(-reach, reach + 1), repeat=len(others)))
        powers = np.zeros((len(chosen), len(self.columns)))
        powers[:, others] = chosen
        solved = (wanted - powers @ self.columns) @ np.linalg.pinv(self.columns[basis])
        powers[:, basis] = np.round(2 * solved) / 2 + 0.0
        powers = powers[np.abs(powers @ self.columns - wanted).max(axis=1) < _SAME]
        lengths = (np.abs(powers) + (powers != 0) + 2 * (powers % 1)).sum(axis=1)
        return powers[np.argsort(lengths, kind="stable")]
