"""A curve fitted to rows by weighted least squares, with each constant shared or per batch."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import least_squares

from evofeatures._laws.equations.curve import Curve
from evofeatures._laws.forms.compiled import Measurements

OUTSIDE = 1e30  # Stands for a residual that has no value, so that the solver steps back.
_TOLERANCE, _MOST_STEPS = 1e-14, 400
_SINGULAR = 1e-11  # The share of the largest singular value below which a direction is unknown.


@dataclass(frozen=True)
class Fit:
    """A curve with values for its constants, on weighted rows.

    The free parameters are one for each shared constant and one per batch for each other, in the
    order of the constants.
    """

    curve: Curve
    rows: Measurements
    values: np.ndarray  # A row for each constant, and a column for each batch.
    is_shared: np.ndarray  # By constant.

    @classmethod
    def at(cls, curve: Curve, rows: Measurements, constants: np.ndarray) -> Self:
        """A fit with the same `constants` in every batch."""
        values = np.repeat(np.reshape(constants, (-1, 1)), rows.n_batches, axis=1)
        return cls(curve, rows, values.astype(float), np.ones(len(values), bool))

    @functools.cached_property
    def places(self) -> np.ndarray:
        """For each of `values`, its place among the parameters."""
        is_new = np.ones(self.values.shape, bool)
        is_new[self.is_shared, 1:] = False
        return is_new.cumsum().reshape(is_new.shape) - 1

    @property
    def n_free(self) -> int:
        return int(self.places.max(initial=-1)) + 1

    @functools.cached_property
    def fitted(self) -> np.ndarray:
        rows = self.rows
        value = self.curve.evaluate(rows.columns, self.values[:, rows.batch_codes])[0]
        return np.broadcast_to(value, len(rows))

    @property
    def residuals(self) -> np.ndarray:
        """The residuals, times the square roots of the weights."""
        with np.errstate(invalid="ignore", over="ignore"):
            return (self.rows.target - self.fitted) * self.rows.root_weights

    @property
    def error(self) -> float:
        """One minus the weighted R2. Infinite if the curve has no value on some row."""
        with np.errstate(over="ignore"):
            error = float(self.residuals @ self.residuals) / self.rows.squares
        return error if error < math.inf else math.inf

    @functools.cached_property
    def gradients(self) -> np.ndarray:
        """The curve's derivatives: a row for each observation, and a column for each parameter.

        Where the curve is only a limit, as `1/(1 + k/x)` is at x = 0, they are taken as zero.
        """
        rows, batches = self.rows, self.rows.batch_codes
        by = range(len(self.values))
        result = np.zeros((len(rows), self.n_free))
        for k, own in self.curve.evaluate(rows.columns, self.values[:, batches], by)[1].items():
            result[np.arange(len(rows)), self.places[k, batches]] = own
        return np.where(np.isfinite(result), result, 0.0)

    @property
    def jacobian(self) -> np.ndarray:
        return self.gradients * self.rows.root_weights[:, None]

    @functools.cached_property
    def dof(self) -> int:
        """The residual degrees of freedom: the rows used, less the rank of the Jacobian."""
        return self.rows.n_used - self.covariance_root(1.0)[0].shape[1]

    def weighted(self, root_weights: np.ndarray) -> Self:
        return replace(self, rows=replace(self.rows, root_weights=root_weights))

    def optimised(self, tolerance: float = _TOLERANCE) -> "Fit":
        """The fit at the nearest local minimum within the bounds."""
        if not (self.n_free and self.error < math.inf):
            return self
        start, ends = np.zeros(self.n_free), np.zeros((2, self.n_free))
        start[self.places], ends[:, self.places] = self.values, self.curve.limits[:, :, None]
        # The solver's tolerances are absolute, so it works on changes to the fit of about 1.
        spread = math.sqrt(self.rows.squares)
        sensitivity = np.abs(self.jacobian).max(axis=0) / spread
        units = np.where(
            sensitivity > 0, 1 / np.maximum(sensitivity, 1 / OUTSIDE**2), np.abs(start) + 1.0
        )
        units = np.where(start == 0, units, np.minimum(units, np.abs(start) / _SINGULAR))

        @functools.lru_cache(1)
        def moved(point: bytes) -> "Fit":
            return replace(self, values=(np.frombuffer(point) * units)[self.places])

        def residuals(point: np.ndarray) -> np.ndarray:
            return finite_residuals(moved(point.tobytes()).residuals / spread)

        def jacobian(point: np.ndarray) -> np.ndarray:
            return -moved(point.tobytes()).jacobian * (units / spread)

        is_plain = not self.curve.bounds and len(self.rows) >= self.n_free
        with np.errstate(all="ignore"):
            point = least_squares(
                residuals,
                start.clip(*ends) / units,
                jacobian,
                tuple(ends / units),
                method="lm" if is_plain else "trf",
                x_scale="jac",
                max_nfev=_MOST_STEPS,
                **dict.fromkeys(("ftol", "xtol"), tolerance),
                gtol=_TOLERANCE,
            ).x
        return min(self, moved(point.tobytes()), key=lambda fit: fit.error)

    def covariance_root(self, stds: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """A factor R of the parameters' covariance R @ R.T, and which parameters are identifiable.

        `stds` is the standard deviation of each weighted residual. R leaves out the directions that
        do not change the fit, so it gives the curve's standard error even if a parameter has none.
        """
        jacobian = self.jacobian
        scales = np.abs(jacobian).max(axis=0)
        scales[scales == 0] = 1.0
        left, singular, right = np.linalg.svd(jacobian / scales, full_matrices=False)
        is_known = singular > _SINGULAR * singular.max(initial=0.0)
        left, singular, right = left[:, is_known], singular[is_known], right[is_known]
        mixing = np.transpose(np.linalg.qr(left * np.reshape(stds, (-1, 1)), mode="r"))
        root = (right.T / singular) @ mixing / scales[:, None]
        return root, np.sum(right**2, axis=0) > 1 - _SINGULAR


def finite_residuals(residuals: np.ndarray) -> np.ndarray:
    """The residuals, with `OUTSIDE` in place of any that is NaN or huge."""
    return np.where(np.abs(residuals) < OUTSIDE, residuals, OUTSIDE)
