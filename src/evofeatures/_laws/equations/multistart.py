"""Finds a curve's constants without starting values, by local fits from many random starts.

The linear constants are solved for by least squares at each value of the nonlinear ones (variable
projection). The nonlinear ones start at the sizes that dimensional analysis suggests, so the units
of the columns do not matter.
"""

import contextlib
import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import leastsq

from evofeatures._laws.equations.balance import balance, exponent_constants
from evofeatures._laws.equations.curve import Curve
from evofeatures._laws.equations.fit import Fit, finite_residuals
from evofeatures._laws.forms.compiled import Measurements
from evofeatures._laws.forms.length import ROUNDING
from evofeatures._search.loop import Budget

_ROWS, _STEPS = 256, 40  # Of a local fit.
_GROUPS, _GROUP_SIZE = 16, 40  # Of the starts in a round. A group has the same exponents.
_LOCAL_FITS, _MOST_ROUNDS = 10, 16
_SAME = 1e-4  # Errors that differ by a smaller share belong to one minimum.


def best_fit(
    curve: Curve, rows: Measurements, random: np.random.Generator, budget: Budget
) -> Fit | None:
    """The best of many local fits, with every constant shared by the batches.

    None if no start gave the curve a value on every row.
    """
    problem = _VariableProjection(curve, rows.head(_ROWS))
    minima: list[tuple[float, np.ndarray]] = []  # Each one's error and constants.
    n_idle, patience = 0, len(curve.nonlinear) + 1
    with np.errstate(all="ignore"):
        for _ in range(_MOST_ROUNDS):
            starts = _random_starts(curve, problem.rows, random)
            if minima:  # Half of the starts keep most of the best constants so far.
                is_kept = random.random(starts.shape) > 1 / max(len(curve.nonlinear) - 1, 1)
                is_kept[:, ::2] = False
                starts = np.where(is_kept, minima[0][1][:, None], starts)
            least = minima[0][0] if minima else math.inf
            minima += map(problem.minimum, problem.most_promising(starts))
            minima.sort(key=lambda minimum: minimum[0])
            n_idle = n_idle + 1 if minima and minima[0][0] + ROUNDING > (1 - _SAME) * least else 0
            if n_idle >= patience or (minima and (budget.remaining() < 0 or not curve.nonlinear)):
                break
        fits = (Fit.at(curve, rows, own) for own in problem.finalists(minima))
        fits = (fit.optimised() for fit in fits if fit.error < math.inf)
        best = list(fits)
    least = min((fit.error for fit in best), default=math.inf)
    return next((fit for fit in best if fit.error <= least * (1 + _SAME**2) + ROUNDING), None)


def nearest_fit(curve: Curve, rows: Measurements, start: np.ndarray) -> Fit:
    """The local fit from `start`, with every constant shared by the batches."""
    with np.errstate(all="ignore"):
        return Fit.at(curve, rows, _VariableProjection(curve, rows.head(_ROWS)).minimum(start)[1])


def _random_starts(curve: Curve, rows: Measurements, random: np.random.Generator) -> np.ndarray:
    """Random starting values: a row for each constant, and a column for each start.

    A constant's size follows by dimensional analysis from random cells of the table, or from
    differences of two cells. Half of the values are then multiplied by a log-normal factor.
    """
    shape = len(curve.names), _GROUPS, _GROUP_SIZE
    signs = random.choice([1.0, 1.0, -1.0], shape)
    starts = signs * np.exp(2 * random.normal(size=shape) * random.integers(2, size=shape))
    exponents = exponent_constants(curve)
    starts[exponents] = (signs * np.exp(random.normal(size=shape)))[exponents, :, :1]
    starts = _within(starts, curve, random, exponents)
    table = np.vstack([rows.columns, rows.target]).T
    cells, others = table[random.integers(len(table), size=(2, *shape))]
    sizes = np.abs(cells - others * random.integers(2, size=cells.shape))
    logs = np.log(np.where(sizes > 0, sizes, np.abs(table).max(axis=0)))
    scaling = balance(curve, starts[:, 0, 0])
    for group in range(_GROUPS):
        scaling = balance(curve, starts[:, group, 0]) if exponents else scaling
        scales = np.einsum("kj,ksj->ks", scaling.powers, logs[:, group]) + scaling.offsets[:, None]
        scales[exponents] = 0.0
        starts[:, group] *= np.exp(scales)
    return _within(starts, curve, random, list(curve.bounds)).reshape(
        shape[0], _GROUPS * _GROUP_SIZE
    )


def _within(
    starts: np.ndarray, curve: Curve, random: np.random.Generator, constants: list[int]
) -> np.ndarray:
    """Moves starts into their bounds: to a random place between two, or reflected at one."""
    for k in set(constants) & set(curve.bounds):
        own, (low, high) = starts[k], curve.bounds[k]
        if math.isfinite(high - low):
            inside = low + (high - low) * random.random(own.shape) ** random.choice([1, 4])
        else:
            inside = low + np.abs(own) if math.isfinite(low) else high - np.abs(own)
        starts[k] = np.where((low <= own) & (own <= high), own, inside)
    return starts


@dataclass(frozen=True)
class _VariableProjection:
    """The residuals as a function of the nonlinear constants alone."""

    curve: Curve
    rows: Measurements

    @functools.cached_property
    def _root_weights(self) -> np.ndarray:
        return self.rows.root_weights / math.sqrt(self.rows.squares)

    def solved(self, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Solves for the linear constants at each column of `starts`.

        Returns all the constants, the residuals, and the linear constants' design matrix.
        """
        curve, rows, linear = self.curve, self.rows, self.curve.linear
        constants = starts.clip(*curve.limits[:, :, None])
        constants[linear] = 0.0
        rest, slopes = curve.evaluate(rows.columns, constants[:, :, None], linear)
        residuals = np.empty((starts.shape[1], len(rows)))
        residuals[:] = (rows.target - rest) * self._root_weights
        basis = np.empty((starts.shape[1], len(linear), len(rows)))
        for place, k in enumerate(linear):
            basis[:, place] = slopes[k] * self._root_weights
        if linear:
            scales = np.abs(basis).max(axis=2, keepdims=True)
            residuals[~np.isfinite(scales).all(axis=(1, 2))] = np.nan
            scales[scales == 0] = 1.0
            basis = np.nan_to_num(basis / scales, copy=False)
            weights = _regression(basis, residuals[:, :, None]) / scales
            constants[linear] = weights[:, :, 0].T.clip(*curve.limits[:, linear, None])
            residuals -= ((constants[linear].T[:, :, None] * scales).transpose(0, 2, 1) @ basis)[
                :, 0
            ]
        return constants, residuals, basis

    def most_promising(self, starts: np.ndarray) -> np.ndarray:
        """The starts to fit, as rows: the best few, then some at geometrically spaced ranks."""
        errors = np.sum(self.solved(starts)[1] ** 2, axis=1)
        order = errors.argsort(kind="stable")[: np.count_nonzero(np.isfinite(errors))]
        ranks = np.geomspace(1, max(len(order) / 4, 1), _LOCAL_FITS).astype(int) - 1
        ranks = np.maximum(ranks, np.arange(_LOCAL_FITS))
        return starts.T[order[ranks[ranks < len(order)]]]

    def minimum(self, start: np.ndarray) -> tuple[float, np.ndarray]:
        """A local minimum's error and constants, by Levenberg-Marquardt with Kaufman's Jacobian."""
        curve, moving = self.curve, self.curve.nonlinear
        units = np.where(start[moving] == 0, 1.0, start[moving])

        @functools.lru_cache(1)
        def at(point: bytes) -> list[np.ndarray]:
            constants = start.copy()
            constants[moving] = np.frombuffer(point) * units
            constants, residuals, basis = self.solved(constants[:, None])
            return [constants[:, 0], finite_residuals(residuals[0]), basis]

        def jacobian(point: np.ndarray) -> np.ndarray:
            constants, _, basis = at(point.tobytes())
            slopes = curve.evaluate(self.rows.columns, constants, moving)[1]
            result = np.array([-slopes[k] * self._root_weights for k in moving]).T * units
            result = np.where(np.isfinite(result), result, 0.0)
            return result - basis[0].T @ _regression(basis, result[None])[0]

        point = np.ones(len(moving))
        if 0 < len(moving) <= len(self.rows):
            with contextlib.suppress(np.linalg.LinAlgError):
                point, *_ = leastsq(
                    lambda own: at(own.tobytes())[1],
                    point,
                    Dfun=jacobian,
                    full_output=True,  # Else it warns of each start that has not converged.
                    ftol=_SAME**2,
                    maxfev=_STEPS,
                    factor=1.0,
                )
        constants, residuals, _ = at(point.tobytes())
        return float(residuals @ residuals), constants

    def finalists(self, minima: list[tuple[float, np.ndarray]]) -> list[np.ndarray]:
        """The constants at the three best distinct minima.

        Among minima with the same error it prefers the fewest negative constants, and then the
        smallest, so that a phase is not off by whole turns.
        """
        groups: list[list[tuple[float, np.ndarray]]] = []
        for minimum in minima:
            if not groups or minimum[0] > groups[-1][0][0] * (1 + _SAME) + ROUNDING:
                groups.append([])
            groups[-1].append(minimum)
        moving = self.curve.nonlinear

        def preference(minimum: tuple[float, np.ndarray]) -> tuple:
            own = minimum[1]
            return np.sum(own[moving] < 0), np.sum(own < 0), np.sum(np.log(np.abs(own[moving])))

        return [self._positive(*min(group, key=preference)) for group in groups[:3]]

    def _positive(self, error: float, constants: np.ndarray) -> np.ndarray:
        """Drops each minus sign that makes no difference, as that of a width which is squared."""
        for k in np.flatnonzero(constants < 0):
            flipped = np.where(np.arange(len(constants)) == k, -constants, constants)
            other, residuals, _ = self.solved(flipped[:, None])
            if np.sum(residuals**2) <= error * (1 + _SAME) + ROUNDING:
                constants = other[:, 0]
        return constants


def _regression(basis: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Least squares for a stack of problems. A tiny ridge keeps a singular one solvable."""
    gram = basis @ basis.transpose(0, 2, 1)
    ridge = 1e-14 * basis.shape[2] * np.eye(basis.shape[1])
    return np.linalg.solve(gram + ridge, basis @ targets)
