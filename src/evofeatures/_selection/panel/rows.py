"""Tests of association that allow for weights, unequal variances and groups of dependent rows."""

import numpy as np
from scipy import sparse, special

from evofeatures._linear.folds import assign_folds

_FEWEST_PATIENTS = 15  # Fewer groups, each with several targets, are sites: blocks of rows.
MANY_COLUMNS = 20  # Enough to tell what variances they share.
_UNEQUAL = 1.0  # By so many standard errors, a column's variance is not that of the others.
_CONSTANT = 0.02  # Below this share of its variance within groups, a target is the group's own.


class RowDesign:
    """Which rows are independent, and the tests and folds that follow from that.

    `targets` is (outputs, rows). Like every array here, it is multiplied by the square roots of the
    weights.
    """

    def __init__(
        self,
        targets: np.ndarray,
        strata: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray | None,
    ) -> None:
        self.n_rows, self._weights = len(weights), weights
        # Each row's variance in a typical column, with a mean of 1. Weights say whom a row stands
        # for and do not make it more precise, so they count as variance.
        self.variances = weights
        self._codes = np.arange(self.n_rows)
        if groups is not None:
            self._codes = np.unique(groups, return_inverse=True)[1]
        self.n_groups = int(self._codes.max()) + 1
        self.is_grouped = self.n_groups < self.n_rows
        self._strata = strata
        self.n_independent = float(self.n_groups)
        self.varies_within = False
        if self.is_grouped:
            place = np.arange(self.n_rows), self._codes
            self._totals = np.bincount(self._codes, weights)
            self._members = sparse.csr_array((np.ones(self.n_rows), place))
            self._to_means = sparse.csr_array((np.sqrt(weights) / self._totals[place[1]], place))
            within = np.square(self._split(targets)[1]).sum()
            self.varies_within = bool(within > _CONSTANT * np.square(targets).sum())
            if self.varies_within:
                self.n_independent = max(self.n_groups, self.n_rows / 4)

    def assign_folds(self, n_folds: int, rng: np.random.Generator) -> np.ndarray:
        return assign_folds(self._strata, n_folds, rng, self._codes)

    def basis(self, values: np.ndarray, beside: np.ndarray | None = None) -> np.ndarray:
        """An orthonormal basis for `values`, with separate rows between and within groups.

        One slope for both would carry a chance redundancy between patients into the test within
        them. With the basis `beside`, these rows span only what it does not.
        """
        values = unit_rows(values.astype(np.float64))
        if self.is_grouped and len(values):
            rest = self._split(values)[1]
            values = np.vstack([values - rest, rest])
        if beside is not None:
            values = values - (values @ beside.T) @ beside
        squares, rotation = np.linalg.eigh(values @ values.T)
        is_spanned = squares > 1e-10
        return (rotation[:, is_spanned] / np.sqrt(squares[is_spanned])).T @ values

    def residuals(self, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        """The residuals of each row of `values` after a regression on the rows of `known`."""
        basis = self.basis(unit_rows(known, 1e-4))
        return values - (values @ basis.T) @ basis

    def z_scores(self, columns: np.ndarray, targets: np.ndarray, n_fitted: int) -> np.ndarray:
        """The z score of each column's association with each output, as (columns, outputs).

        Both arrays are residuals of a regression on `n_fitted` others. With groups, their means are
        one test and the rows' departures from those another.
        """
        columns = columns.astype(np.float64)
        if not self.is_grouped:
            squares = np.square(targets)
            inflation = np.maximum(squares @ self.variances / (squares.sum(axis=1) + 1e-300), 1)
            return _correlation_z(columns, targets, self.n_rows - 2 - n_fitted, inflation)
        (means, rest), (target_means, target_rest) = self._split(columns), self._split(targets)
        means, target_means = (m - m.mean(axis=1, keepdims=True) for m in (means, target_means))
        n_free = self.n_groups - 2 - n_fitted
        between = _correlation_z(means, target_means, n_free)
        if not self.varies_within:
            return between
        if self.n_groups < _FEWEST_PATIENTS:
            within = _correlation_z(rest, target_rest, self.n_rows - self.n_groups - 1 - n_fitted)
        else:
            within = np.column_stack([_mean_z((rest * t) @ self._members) for t in target_rest])
        shares = np.array([np.square(target_means).sum(axis=1), np.square(target_rest).sum(axis=1)])
        shares[0] *= n_free > 0
        first, second = np.sqrt(shares / (shares.sum(axis=0) + 1e-300))
        return first * between + second * within

    def p_values(self, columns: np.ndarray, targets: np.ndarray, n_fitted: int) -> np.ndarray:
        """Each column's two-sided p-value. Several outputs are joined by Simes's rule."""
        p = np.sort(2 * special.ndtr(-np.abs(self.z_scores(columns, targets, n_fitted))), axis=1)
        return (p * len(targets) / np.arange(1, len(targets) + 1)).min(axis=1)

    def _split(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each group's mean, and each row's departure from its group's mean."""
        means = values @ self._to_means
        rest = values - means[:, self._codes] * np.sqrt(self._weights)
        size = np.abs(values).max(axis=1, keepdims=True)
        return means, np.where(np.abs(rest) > 1e-5 * size, rest, 0.0)  # Or rounding is tested.


def unit_rows(values: np.ndarray, least: np.ndarray | float = 1e-150) -> np.ndarray:
    """Each row at a length of 1, or of 0 if it is shorter than `least`."""
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values))
    return values * np.where(lengths > least, 1 / np.maximum(lengths, 1e-150), 0.0)[:, None]


def _correlation_z(
    columns: np.ndarray, targets: np.ndarray, n_free: int, inflation: np.ndarray | float = 1.0
) -> np.ndarray:
    """The t test of each correlation, as a normal deviate, allowing for unequal variances and skew.

    `inflation` is a known factor on the variance of a correlation. A further one that the columns
    share, as when one class is noisier, is known well and costs no degrees of freedom. A column
    whose own factor is clearly higher must pass Welch's test too.
    """
    columns, targets = unit_rows(columns), unit_rows(targets)
    correlations = columns @ targets.T
    explained = np.minimum(np.square(correlations), 1 - 1e-12)
    t_squared = explained / (1 - explained) * max(n_free, 0)
    own = _variance_factors(columns, targets, correlations) / (1 - explained)
    shared = np.maximum(inflation, np.median(own, axis=0) if len(own) >= MANY_COLUMNS else 1.0)
    z = _t_as_z(t_squared / shared, n_free)
    # A sparse column and a rare class meet by chance far more often than the t test allows. Their
    # skews give that of the statistic under permutation, which Wilson and Hilferty's root removes.
    cubes = [np.einsum("ij,ij,ij->i", part, part, part) for part in (columns, targets)]
    skew = np.maximum(np.outer(*cubes) * columns.shape[1] ** 0.5 * np.sign(correlations), 1e-6)
    z = np.minimum(z, 6 / skew * (np.cbrt(1 + skew * z / 2) - 1) + skew / 6)
    # The fewer rows carry a target, as a small class does, the less sure a column's own factor is.
    even = 1 / columns.shape[1]
    concentration = np.maximum(np.square(np.square(targets)).sum(axis=1), even)
    is_unequal = own > shared * (1 + _UNEQUAL * np.sqrt(2 * (concentration - even)))
    # A column of two values, or mostly of one, has the variance that its mean implies.
    excess = np.square(np.square(columns)).sum(axis=1) - even
    is_unequal &= (np.square(cubes[0]) < excess / 2)[:, None]
    welch = _t_as_z(t_squared / np.maximum(own, 1), np.minimum(1 / concentration, n_free))
    return np.sign(correlations) * np.where(is_unequal, np.minimum(z, welch), z)


def _variance_factors(columns: np.ndarray, targets: np.ndarray, r: np.ndarray) -> np.ndarray:
    """The sandwich variance of each correlation `r`, over the usual one of no correlation.

    Either of the two may be the cause, so the residuals of each are tried. A strong effect of a
    rare flag is then not taken for unequal variance.
    """
    n_rows, x2, t2 = columns.shape[1], np.square(columns), np.square(targets)
    w = t2 / np.maximum(1 - t2 - 1 / n_rows, 0.1)  # Allows for each row's leverage.
    of_columns = x2 @ w.T - 2 * r * (columns @ (w * targets).T) + r**2 * (w * t2).sum(axis=1)
    fourth = np.einsum("ij,ij->i", x2, x2)[:, None]
    of_targets = x2 @ t2.T - 2 * r * ((x2 * columns) @ targets.T) + r**2 * fourth
    return np.minimum(of_columns, of_targets) * (n_rows - 2)


def _mean_z(values: np.ndarray) -> np.ndarray:
    """The one-sample t test of each row."""
    sums, count = values.sum(axis=1), values.shape[1]
    squared_error = np.maximum(count * np.square(values).sum(axis=1) - np.square(sums), 1e-300)
    t_squared = np.minimum(np.square(sums), 1e12 * squared_error) / squared_error * (count - 1)
    return np.sign(sums) * _t_as_z(t_squared, count - 1)


def _t_as_z(t_squared: np.ndarray, n_free: np.ndarray | int) -> np.ndarray:
    """Wallace's normal deviate for Student's t."""
    return np.sqrt(np.maximum(n_free - 0.5, 0) * np.log1p(t_squared / np.maximum(n_free, 1)))
