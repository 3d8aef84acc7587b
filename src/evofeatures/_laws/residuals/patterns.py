"""Lack-of-fit tests: whether residuals follow a pattern."""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import fdtrc, ndtri
from scipy.stats import rankdata

from evofeatures._laws.forms.compiled import CompiledForm
from evofeatures._laws.forms.length import EXACT
from evofeatures._laws.search.library import orthonormal

SIGNIFICANCE = 1e-3  # The level of each test: the chance that it finds a pattern in pure noise.
_MOST_NEIGHBOURS = 2000


class Pattern(NamedTuple):
    share: float  # A lower bound on the share of the residuals' variance that it explains.
    is_significant: bool


@dataclass(frozen=True)
class PatternTest:
    """Tests for a smooth trend in the columns or the fitted values, and for autocorrelation.

    The autocorrelation is between nearest neighbours in all columns, and along each column alone.
    """

    columns: np.ndarray

    def __call__(self, residuals: np.ndarray, fitted: np.ndarray) -> Pattern:
        """Tests weighted `residuals`. Any rows beyond those of `columns` are ignored."""
        count = self.columns.shape[1]
        residuals, fitted = residuals[:count], fitted[:count]
        residuals = residuals / (np.abs(residuals).max() + 1e-300)
        degree = min(8, len(residuals) // 4)
        along = orthonormal(np.polynomial.legendre.legvander(ranks(fitted), degree).T)
        tests = [trend(self.basis, residuals), trend(along, residuals)]
        nearest = self._nearest
        own = residuals[: len(nearest)]
        correlation = float(own @ own[nearest] / (own @ own + 1e-300))
        # Neighbours are often each other's, and then count twice.
        tests.append(
            Pattern(correlation, correlation > -ndtri(SIGNIFICANCE) * math.sqrt(1.7 / len(own)))
        )
        # A fine ripple in one column is lost on neighbours that are near in all of them.
        ripple = max(float(own[order[1:]] @ own[order[:-1]]) for order in self._orders)
        ripple /= float(own @ own) + 1e-300
        least = -ndtri(SIGNIFICANCE / len(self.columns)) * math.sqrt(1.5 / len(own))
        tests.append(Pattern(ripple, ripple > least))
        real = [test.share for test in tests if test.is_significant]
        return Pattern(min(max(real, default=0.0), 1.0), bool(real))

    def of_fit(self, compiled: CompiledForm) -> Pattern:
        """Fits the form to its rows, and tests what is left. An exact fit has no pattern."""
        if compiled.fit() < EXACT:
            return Pattern(0.0, False)
        fitted = compiled.predict()
        return self((compiled.rows.target - fitted) * compiled.rows.root_weights, fitted)

    @functools.cached_property
    def _ranks(self) -> np.ndarray:
        return np.array([ranks(column) for column in self.columns])

    @functools.cached_property
    def _orders(self) -> np.ndarray:
        return self.columns[:, :_MOST_NEIGHBOURS].argsort(axis=1, kind="stable")

    @functools.cached_property
    def basis(self) -> np.ndarray:
        """An orthonormal basis of low-degree polynomials in the columns' ranks."""
        places, room = self._ranks, min(self.columns.shape[1] // 3, 130)
        degrees = range(1, 12 if len(places) == 1 else 5)
        curves = [(degree, np.cos(degree * np.arccos(x))) for degree in degrees for x in places]
        for degree in (2, 3):
            choices = itertools.combinations_with_replacement(range(len(places)), degree)
            mixed = (list(own) for own in choices if own[0] != own[-1])
            curves += [(degree, places[own].prod(axis=0)) for own in itertools.islice(mixed, room)]
        curves.sort(key=lambda curve: curve[0])
        return orthonormal(np.array([np.ones(places.shape[1]), *(x for _, x in curves[:room])]))

    @functools.cached_property
    def _nearest(self) -> np.ndarray:
        """Each row's nearest neighbour, by ranks."""
        points = self._ranks[:, :_MOST_NEIGHBOURS].T
        pairs = KDTree(points).query(points, k=2)[1]
        return np.where(pairs[:, 0] == np.arange(len(pairs)), pairs[:, 1], pairs[:, 0])


def ranks(values: np.ndarray) -> np.ndarray:
    """The ranks, scaled to lie between -1 and 1."""
    return (2 * rankdata(values) - 1) / len(values) - 1


def trend(basis: np.ndarray, residuals: np.ndarray, alpha: float = SIGNIFICANCE) -> Pattern:
    """The F test of a regression on an orthonormal `basis`, with its adjusted R2 as the share."""
    used, left = len(basis), len(residuals) - len(basis)
    if not used:
        return Pattern(0.0, False)
    share = min(
        float(np.sum((basis @ residuals) ** 2) / (residuals @ residuals + 1e-300)), 1 - 1e-12
    )
    ratio = share / used / ((1 - share) / max(left, 1))
    return Pattern(
        1 - (1 - share) * len(residuals) / max(left, 1), fdtrc(used, left, ratio) < alpha
    )
