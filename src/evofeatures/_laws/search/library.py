"""A library of short expressions, and the screen for those that best explain a fit's residuals."""

import functools
import itertools
import math
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from evofeatures._laws.forms.algebra import GROUP, ONE, Factor, Free, Product, call
from evofeatures._laws.forms.compiled import Measurements
from evofeatures._laws.forms.dimensions import Dimensions

Factors = tuple[Factor, ...]
_Entries = Iterator[tuple[Factors, np.ndarray]]
_MULTIPLES = (1.0, 0.5, 2.0, math.pi, 2 * math.pi, 4 * math.pi)  # Of an angle.
_FLOAT32 = 3e-6  # The share of a square that a projection cannot resolve.


class Family(IntEnum):
    """A kind of entry. The best of each is tried, so that one kind cannot crowd out the rest."""

    POWERS = 0
    WAVES = 1
    BRACKETS = 2
    CURVES = 3


class Match(NamedTuple):
    """A library entry, with the gain and the coefficient that adding it would give."""

    gain: float  # In the weighted sum of squares.
    entry: int
    slope: float


class Library:
    """About `size` products of powers, and as many other factors, with their values on `rows`."""

    def __init__(self, rows: Measurements, size: int, dimensions: Dimensions | None) -> None:
        self.rows, self.dimensions = rows, dimensions
        powers = _exponents(len(rows.columns), size)
        simple = powers[np.isin(powers, (-1, 0, 1)).all(axis=1)][: size // 16]
        self._suggested: list[Factors] = []
        if dimensions:
            pairs = itertools.zip_longest(dimensions.like_target[:4], dimensions.pure_numbers[:8])
            self._suggested = [as_factors(own) for pair in pairs for own in pair if own is not None]
            pure = dimensions.pure_numbers[: size // 4]
            powers = _distinct(powers[: size // 2], pure, dimensions.like_target[: size // 8])
            simple = _distinct(pure[: size // 32], simple[: size // 32])
        with np.errstate(all="ignore"):
            arguments = list(_products(rows, simple))
            families = [
                itertools.chain([((), np.ones(len(rows)))], _products(rows, powers)),
                _waves(rows, arguments, size),
                _brackets(rows, arguments[: size // 32]),
                _curves(rows, arguments, size),
            ]
            self.entries: list[Factors] = []
            self.starts, blocks, scales = [0], [], []
            for family in families:
                while batch := list(itertools.islice(family, 256)):
                    values = np.array([own for _, own in batch], float)
                    scale = np.abs(values).max(axis=1)
                    is_kept = np.isfinite(scale) & (scale > 0)
                    self.entries += itertools.compress((own for own, _ in batch), is_kept)
                    blocks.append(_flushed(values[is_kept] / scale[is_kept, None]))
                    scales.append(scale[is_kept])
                self.starts.append(len(self.entries))
        self.values, self.scales = np.concatenate(blocks), np.concatenate(scales)
        self.squares = self.values**2

    def family(self, entry: int) -> Family:
        return Family(int(np.searchsorted(self.starts, entry, side="right")) - 1)

    def shortest(self, count: int) -> list[Factors]:
        """The shortest products of powers, from the constant on. Those the units suggest come
        early.
        """
        plain = self.entries[: min(self.starts[1], count)]
        return list(dict.fromkeys([(), *self._suggested[: count // 3], *plain]))[:count]

    def unscaled_values(self, entry: int) -> np.ndarray:
        """An entry's values at their true scale. In `values` each is divided by its largest."""
        return self.values[entry].astype(float) * self.scales[entry]

    @functools.cached_property
    def logs(self) -> np.ndarray:
        """The logs of the absolute values of the waves and brackets."""
        return np.log(np.abs(self.values[self.starts[1] : self.starts[3]]) + np.float32(1e-12))

    def matches(
        self,
        direction: np.ndarray,
        residuals: np.ndarray,
        basis: np.ndarray,
        counts: tuple[int, ...],
    ) -> list[Match]:
        """The `counts` best entries of each family to add to a fit, each times `direction`.

        `basis` spans the fit's Jacobian, so the gains allow for refitting its numbers.
        """
        norms = weighted_norms(self.squares, direction)
        gains, slopes = screen(self.values, norms, direction, residuals, basis)
        found = []
        for (start, stop), count in zip(itertools.pairwise(self.starts), counts, strict=True):
            own = gains[start:stop]
            for _ in range(min(count, len(own))):
                j = int((own >= own.max() * (1 - 1e-4)).argmax())  # Of equals, the shortest.
                if own[j] > 0:
                    slope = float(slopes[start + j] / self.scales[start + j])
                    found.append(Match(float(own[j]), start + j, slope))
                own[j] = 0.0
        return found


def orthonormal(vectors: np.ndarray) -> np.ndarray:
    """Orthonormal rows that span the same space as the rows of `vectors`.

    It works from their small Gram matrix, which is faster than the SVD of `scipy.linalg.orth`.
    """
    vectors = vectors / (np.abs(vectors).max(axis=1, keepdims=True) + 1e-300)
    eigenvalues, eigenvectors = np.linalg.eigh(vectors @ vectors.T)
    is_kept = eigenvalues > 1e-13 * eigenvalues.max(initial=0.0)
    return (eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])).T @ vectors


def weighted_norms(squares: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The `norms` that `screen` takes, from the squares of its `values`."""
    return squares @ _flushed((direction / (np.abs(direction).max() + 1e-300)) ** 2)


def screen(
    values: np.ndarray,
    norms: np.ndarray,
    direction: np.ndarray,
    residuals: np.ndarray,
    basis: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `values` times `direction`: the fall in the sum of squares, and the slope.

    This is one step of forward selection, for `residuals` beside the orthonormal `basis`.
    """
    residuals = residuals - (basis @ residuals) @ basis
    reach, size = np.abs(direction).max() + 1e-300, np.linalg.norm(residuals) + 1e-300
    overlaps = values @ _flushed(np.vstack([residuals / size, basis]) * (direction / reach)).T
    left = norms - np.einsum("ij,ij->i", overlaps[:, 1:], overlaps[:, 1:])
    slopes = overlaps[:, 0] / (np.maximum(left, 0) + _FLOAT32 * norms + 1e-25).astype(float)
    return slopes * overlaps[:, 0] * size**2, slopes * size / reach


def _flushed(values: np.ndarray) -> np.ndarray:
    """Converts to float32 with tiny values as zero, since subnormal products are slow."""
    return np.where(np.abs(values) < 1e-9, 0, values).astype(np.float32)


def _distinct(*blocks: np.ndarray) -> np.ndarray:
    rows = np.concatenate(blocks)
    return rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]


@functools.cache
def _exponents(n_columns: int, size: int) -> np.ndarray:
    """Up to `size` vectors of exponents for the columns, shortest first.

    A class, such as "two columns, one of them squared", is taken whole or not at all.
    """
    lengths = {1.0: 1.0, 2.0: 1.7, 3.0: 2.6, 0.5: 2.8, 4.0: 3.0}
    classes = [
        sizes
        for count in range(1, min(n_columns, 6) + 1)
        for sizes in itertools.combinations_with_replacement(lengths, count)
        if sum(map(lengths.__getitem__, sizes)) < 8
    ]
    found: list[np.ndarray] = []
    for sizes in sorted(classes, key=lambda own: sum(map(lengths.__getitem__, own))):
        orders = sorted(set(itertools.permutations(sizes)))
        if len(found) + math.comb(n_columns, len(sizes)) * len(orders) * 2 ** len(sizes) > size:
            continue
        signs = np.array(list(itertools.product((1, -1), repeat=len(sizes))))
        for columns in itertools.combinations(range(n_columns), len(sizes)):
            block = np.zeros((len(orders) * len(signs), n_columns))
            block[:, columns] = np.concatenate([signs * order for order in orders])
            found += list(block)
    return np.array(found)


def as_factors(powers: np.ndarray) -> Factors:
    return tuple((j, power) for j, power in enumerate(powers.tolist()) if power)


def _products(rows: Measurements, powers: np.ndarray) -> _Entries:
    """The products with these exponents that have a value on every row, and no pole between."""
    has_zero = (rows.columns.min(axis=1) <= 0) & (rows.columns.max(axis=1) >= 0)
    is_signed = ~np.array(rows.is_positive)
    powers = powers[~((powers < 0) & has_zero | (powers % 1 != 0) & is_signed).any(axis=1)]
    powers = powers[powers.any(axis=1)]
    logs = np.log(np.abs(rows.bases))
    for block in np.array_split(powers, len(powers) // 256 + 1):
        values = np.exp(block @ logs)
        if is_signed.any():
            values *= 1 - 2 * ((block % 2) @ (rows.columns < 0) % 2)
        yield from zip(map(as_factors, block), values, strict=True)


def _column(j: int, coefficient: float = 1.0) -> Product:
    return coefficient, ((j, 1.0),)


def _pairs(rows: Measurements) -> Iterator[tuple[tuple[Product, Product], np.ndarray]]:
    """Sums and differences of columns that are of about one size."""
    for (j, x), (k, z) in itertools.combinations(enumerate(rows.columns), 2):
        if abs(rows.centers[j] - rows.centers[k]) < 4:
            yield from (((_column(j), _column(k, sign)), x + sign * z) for sign in (-1.0, 1.0))


def _waves(rows: Measurements, arguments: list[tuple[Factors, np.ndarray]], size: int) -> _Entries:
    """Sines and cosines of simple multiples of the arguments, and of each column at many rates."""
    angles = [
        (((k, factors),), k * x)
        for place, (factors, x) in enumerate(arguments)
        for k in _MULTIPLES[: 6 if place < size // 40 else 3]
    ]
    for products, angle in [*angles, *_pairs(rows)]:
        if 0.1 < angle.std() < len(rows) / 12 and abs(angle.mean()) < 1e3:
            angle = angle.astype(np.float32)
            yield (call("sin", *products),), np.sin(angle)
            yield (call("cos", *products),), np.cos(angle)
    # A periodogram of each column, at four frequencies to a cycle.
    for j, x in enumerate(rows.columns):
        most = min(len(np.unique(x)), size // 4 // len(rows.columns) ** 2)
        for k in (np.arange(3, most) * math.pi / 2 / np.ptp(x)).tolist():
            angle = (k * (x - x.mean())).astype(np.float32)
            for shift in (0.0, math.pi / 2):
                phase = Free((shift - k * x.mean() + math.pi) % (2 * math.pi) - math.pi)
                yield (call("sin", (phase, ()), _column(j, Free(k))),), np.sin(angle + shift)


def _brackets(rows: Measurements, arguments: list[tuple[Factors, np.ndarray]]) -> _Entries:
    """Sums and differences of two columns, logarithms, and factors such as `1/(1 + x)`."""
    for products, x in _pairs(rows):
        yield (call(GROUP, *products),), x
        yield (call(GROUP, *products, power=2.0),), x * x
        if x.min() * x.max() > 0:
            yield (call(GROUP, *products, power=-1.0),), 1 / x
    for factors, x in arguments:
        if x.min() > 0 and factors[0][1] > 0:
            yield (call("ln", (1.0, factors)),), np.log(x)
        if 0.02 < np.median(np.abs(x)) < 50 and (factors[0][1] > 0 or len(factors) == 1):
            for sign, power in itertools.product((1.0, -1.0), (1.0, 2.0)):
                inner = (sign, tuple((j, p * power) for j, p in factors))
                values = 1 + sign * x**power
                exponent = -1.0 if values.min() * values.max() > 0 else 1.0
                yield (call(GROUP, ONE, inner, power=exponent),), values**exponent


def _curves(rows: Measurements, arguments: list[tuple[Factors, np.ndarray]], size: int) -> _Entries:
    """Decays, saturations, steps and peaks, at scales and places that the rows suggest."""
    for factors, x in arguments[: size // 40]:
        is_plain, spread = len(factors) == 1, np.std(x)
        for rate in (-1, 1, -3, -0.3, 3, -10, -30) if is_plain else (-1, -3):
            yield (call("exp", (Free(rate / spread), factors)),), np.exp(rate / spread * x)
        for rate in (1, 0.2, 5, 30) if is_plain and x.min() >= 0 else ():
            k = rate / x.mean()
            yield (call(GROUP, ONE, (Free(k), factors), power=-1.0),), 1 / (1 + k * x)
    n_places = max(min(size // 100 // len(rows.columns), len(rows) // 2), 3)
    for j, x in enumerate(rows.columns):
        if not np.ptp(x) > 0:  # A rare flag can be constant on a sample of the rows.
            continue
        places = np.unique(np.quantile(x, (np.arange(n_places) + 0.5) / n_places)).tolist()
        for place, share in itertools.product(places, (0.3, 0.1, 0.03)):
            rate = 1 / (share * float(np.ptp(x)))
            z, away = rate * (x - place), (call(GROUP, (Free(-place), ()), _column(j), power=2.0),)
            step = call("exp", (Free(rate * place), ()), _column(j, Free(-rate)))
            yield (call("exp", (Free(-rate * rate), away)),), np.exp(-z * z)
            yield (call(GROUP, ONE, (Free(rate * rate), away), power=-1.0),), 1 / (1 + z * z)
            yield (call(GROUP, ONE, (1.0, (step,)), power=-1.0),), 1 / (1 + np.exp(-z))
