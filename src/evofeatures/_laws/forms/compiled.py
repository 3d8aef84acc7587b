"""The rows that forms are fitted to, and a form compiled to arrays for fitting on them."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from evofeatures._laws.forms.algebra import FUNCTIONS, GROUP, Form, Free, is_free, rewritten
from evofeatures._laws.forms.descent import NEAR_ZERO, Tape, descend, differentiate, evaluate

_CODES = {name: code for code, name in enumerate(FUNCTIONS)}
# Work is counted, not timed, so that a seed gives one result. A unit is about a microsecond.
_WORK_PER_FIT, _WORK_PER_NUMBER, _CELLS_PER_WORK = 150, 25, 300


@dataclass(frozen=True)
class Measurements:
    """Numeric columns, a target and weights, and optionally each row's batch."""

    columns: np.ndarray  # Shape (columns, observations).
    target: np.ndarray
    root_weights: np.ndarray  # The square roots of the rows' weights.
    is_positive: tuple[bool, ...]  # By column: whether it is never negative, in the whole table.
    batches: np.ndarray | None = None  # Each row's batch, numbered from 0.
    n_batches: int = 1

    def __len__(self) -> int:
        return len(self.target)

    @property
    def n_used(self) -> int:
        return int(np.count_nonzero(self.root_weights))

    def head(self, n_rows: int) -> Self:
        return self.take(slice(n_rows))

    def take(self, rows: np.ndarray | slice) -> Self:
        columns = np.ascontiguousarray(self.columns[:, rows])
        batches = None if self.batches is None else self.batches[rows]
        target, root_weights = self.target[rows], self.root_weights[rows]
        return replace(
            self, columns=columns, target=target, root_weights=root_weights, batches=batches
        )

    def batch(self, code: int) -> Self:
        """The rows of one batch, as a table of their own."""
        return replace(self.take(self.batch_codes == code), batches=None, n_batches=1)

    @property
    def batch_codes(self) -> np.ndarray:
        return np.zeros(len(self), int) if self.batches is None else self.batches

    @functools.cached_property
    def bases(self) -> np.ndarray:
        """The columns with a tiny number for zero, so that any power of them is finite."""
        return np.where(self.columns == 0, NEAR_ZERO, self.columns)

    @functools.cached_property
    def logs(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return np.log(self.bases)

    @functools.cached_property
    def centers(self) -> np.ndarray:
        return typical_logs(self.columns)

    @functools.cached_property
    def squares(self) -> float:
        """The total weighted sum of squares about the mean."""
        mean = np.average(self.target, weights=self.root_weights**2)
        return float(np.sum(((self.target - mean) * self.root_weights) ** 2)) or 1e-300


def typical_logs(columns: np.ndarray) -> np.ndarray:
    """The log of each column's geometric mean size, ignoring zeros."""
    is_used = columns != 0
    return np.log(np.where(is_used, np.abs(columns), 1.0)).sum(1) / np.maximum(is_used.sum(1), 1)


class CompiledForm:
    """A form as arrays for the kernels. Change `numbers` and `is_free`, then `fit` again.

    `numbers` holds the `n_products` coefficients, those of the outermost sum from `outer` on, and
    then the exponents. `work` is the cost of the last fit, in about microseconds.
    """

    def __init__(self, form: Form, rows: Measurements) -> None:
        self._form, self.rows, self.work = form, rows, 0
        n_columns = len(rows.columns)
        functions: list[int] = []
        first_products, first_factors = [0], [0]
        slots: list[int] = []
        coefficients: list[float] = []
        powers: list[float] = []

        def lay_out(name: str, products: Form) -> int:
            own = [lay_out(*b) if type(b) is tuple else b for _, fs in products for b, _ in fs]
            for coefficient, factors in products:
                coefficients.append(coefficient)
                powers.extend([power for _, power in factors])
                first_factors.append(len(powers))
            slots.extend(own)
            functions.append(_CODES[name])
            first_products.append(len(coefficients))
            return n_columns + len(functions) - 1

        n_slots = lay_out(GROUP, form) + 1
        numbers = coefficients + powers
        self.numbers = np.array(numbers, float)
        self.is_free = np.array(list(map(is_free, numbers)))
        self.n_products, self.outer = len(coefficients), first_products[-2]
        values, logs = np.empty((2, n_slots, len(rows)))
        values[:n_columns], logs[:n_columns] = rows.bases, rows.logs
        indices = (np.array(a, np.int64) for a in (functions, first_products, first_factors, slots))
        heights = len(functions), len(coefficients), np.count_nonzero(self.is_free) + 1
        blocks = (np.empty((height, len(rows))) for height in heights)
        self.tape = Tape(*indices, self.numbers, values, logs, *blocks)  # type: ignore[call-arg]
        self._centers = np.zeros(n_slots)
        self._centers[:n_columns] = rows.centers

    def fit(self, max_steps: int = 25, tolerance: float = 1e-3) -> float:
        """Fits the free numbers. Returns one minus the weighted R2, infinite outside the domain."""
        rows, (places, n_linear) = self.rows, self._places()
        scratch = np.empty((3, len(places) + 2, len(places) + 2))
        settings = self._centers, max_steps, tolerance, scratch
        squares, n_steps = descend(
            self.tape, places, n_linear, rows.target, rows.root_weights, *settings
        )
        n_numbers, n_free = len(self.numbers), len(self.tape.jacobian)
        cells = n_steps * len(rows) * (n_numbers + n_free * n_free // 20)
        self.work = _WORK_PER_FIT + _WORK_PER_NUMBER * n_numbers + cells // _CELLS_PER_WORK
        return squares / rows.squares if math.isfinite(self.numbers.sum()) else math.inf

    def set_exponent(self, place: int, power: float) -> None:
        """Sets an exponent, and rescales a free coefficient to keep the product's typical size."""
        factor = place - self.n_products
        owner = np.searchsorted(self.tape.first_factors, factor, side="right") - 1
        if self.is_free[owner]:
            center = self._centers[self.tape.slots[factor]]
            self.numbers[owner] *= np.exp((self.numbers[place] - power) * center)
        self.numbers[place] = power

    def predict(self) -> np.ndarray:
        evaluate(self.tape)
        return self.tape.adjoints[-1].copy()

    def linearise(self) -> tuple[np.ndarray, np.ndarray]:
        """The weighted residuals, and the weighted Jacobian with a row for each free number."""
        residuals = (self.rows.target - self.predict()) * self.rows.root_weights
        places = np.where(self.is_free, self.is_free.cumsum() - 1, -1)
        differentiate(self.tape, places, self.rows.root_weights, np.zeros(len(self._centers)))
        return residuals, self.tape.jacobian[: np.count_nonzero(self.is_free)]

    def standard_errors(self) -> np.ndarray:
        """Each number's standard error: 0 if it is exact, and huge if it is not identifiable."""
        errors, (root, norms) = np.zeros(len(self.numbers)), self._covariance_root()
        errors[self.is_free] = np.linalg.norm(root, axis=1) / norms
        return errors

    def exponent_covariance_root(self) -> np.ndarray:
        """A factor R of the free exponents' covariance R @ R.T."""
        root, norms = self._covariance_root()
        return (root / norms[:, None])[np.count_nonzero(self.is_free[: self.n_products]) :]

    def _covariance_root(self) -> tuple[np.ndarray, np.ndarray]:
        """R and `norms`: `R / norms[:, None]` is a factor of the free numbers' covariance."""
        residuals, jacobian = self.linearise()
        norms = np.abs(jacobian).max(axis=1) + 1e-300  # The squares of 1e-200 would vanish.
        if not (len(jacobian) and np.isfinite(norms).all()):
            return np.full((len(jacobian), 1), np.inf), np.ones(len(jacobian))
        _, singular, directions = np.linalg.svd(np.linalg.qr(jacobian.T / norms, mode="r"))
        variance = residuals @ residuals / max(self.rows.n_used - len(jacobian), 1)
        return math.sqrt(variance) * directions[: len(singular)].T / (singular + 1e-16), norms

    def form(self) -> Form:
        pairs = zip(self.numbers.tolist(), self.is_free.tolist(), strict=True)
        return self.with_numbers([Free(number) if free else number for number, free in pairs])

    def with_numbers(self, numbers: list[Any]) -> Form:
        """The form with these in place of `self.numbers`."""
        coefficients, powers = iter(numbers), iter(numbers[self.n_products :])

        def refill(_: int, name: str, products: Form) -> tuple[str, Form]:
            return name, tuple(
                (next(coefficients), tuple([(base, next(powers)) for base, _ in factors]))
                for _, factors in products
            )

        return rewritten(self._form, refill)

    def _places(self) -> tuple[np.ndarray, int]:
        """Each number's row of the Jacobian or -1, and how many are linear. Those come first."""
        free, places = self.is_free.tolist(), [-1] * len(self.numbers)
        linear = [k for k in range(self.outer, self.n_products) if free[k]]
        others = [k for k, on in enumerate(free) if on and not self.outer <= k < self.n_products]
        for place, k in enumerate(linear + others):
            places[k] = place
        return np.array(places), len(linear)
