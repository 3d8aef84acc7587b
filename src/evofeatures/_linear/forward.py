"""Forward selection for weighted least squares."""

import numpy as np
from scipy import linalg

from evofeatures._measures.moments import standardised

_LEAST_NEW = 1e-3  # The share of a column's variance that those in the fit must leave.
_WINSORISED = 4  # Rows.


class ForwardSelection:
    """Says what each column would add to a linear fit of the targets, as columns join the fit.

    `columns`, `targets` and `given` have a row for each weight. The fit starts with an intercept
    and the columns of `given`. The caller chooses what to `add`, and when to stop.
    """

    def __init__(
        self,
        columns: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        given: np.ndarray | None = None,
    ) -> None:
        # Both are kept as residuals from the fit so far.
        self._columns, self._targets = (_unit_length(own, weights) for own in (columns, targets))
        if given is not None and given.shape[1]:
            given = _unit_length(given, weights)
            inverse = linalg.pinvh(given.T @ given, rtol=1e-12)
            for own in (self._columns, self._targets):
                own -= given @ (inverse @ (given.T @ own))

    @property
    def unexplained(self) -> float:
        """One minus the fit's R2, as a mean over the targets."""
        return float(np.square(self._targets).sum(axis=0).mean())

    def gains(self) -> np.ndarray:
        """The R2 that each column would add; -1 for one that is nearly in the fit already."""
        new = np.einsum("ij,ij->j", self._columns, self._columns)
        gains = np.square(self._targets.T @ self._columns).mean(axis=0) / np.maximum(
            new, _LEAST_NEW
        )
        return np.where(new > _LEAST_NEW, gains, -1.0)

    def support(self) -> np.ndarray:
        """Each column's score statistic with White's robust variance: the largest over targets.

        The largest contributions are winsorised, so a few rows can neither make a gain nor hide
        one.
        """
        by_target, kept = [], max(len(self._columns) - _WINSORISED - 1, 0)
        for target in self._targets.T:
            products = self._columns * target[:, None]
            limits = np.partition(np.abs(products), kept, axis=0)[kept]
            products = products.clip(-limits, limits)
            by_target.append(products.sum(axis=0) ** 2 / (np.square(products).sum(axis=0) + 1e-300))
        return np.max(by_target, axis=0)

    def add(self, column: int) -> None:
        """Put a column in the fit, by projecting it out of the other columns and the targets."""
        direction = self._columns[:, column] / np.linalg.norm(self._columns[:, column])
        for own in (self._columns, self._targets):
            own -= np.outer(direction, direction @ own)


def _unit_length(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return standardised(values, weights)[0] * np.sqrt(weights / weights.sum())[:, None]
