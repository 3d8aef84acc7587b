"""95% confidence intervals for a formula's effects, conditional on its terms, knots and groups.

A variance is the larger of two estimates. The model-based one, times the dispersion, holds where a
level has few events. The cluster-robust sandwich holds where noise varies or is shared. The squared
shrinkage bias is added, since the fit is penalised.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse, special

from evofeatures._effects.design import design_of, margin_constraints
from evofeatures._effects.levels import TermLevels
from evofeatures._effects.observations import Observations
from evofeatures._linear.glm import weighted_gram
from evofeatures._losses.base import Loss
from evofeatures._tables.order import systematic_sample

_MOST_ROWS = 60_000  # A larger table is replaced by an importance sample.
_MOST_VALUES = 2000  # A formula with more has no intervals.
_ZERO_EIGENVALUE, _CONSTRAINT_WEIGHT = 1e-11, 1e2
# For these, `Loss.quadratic` gives a curvature that suits a step, but is not the second derivative.
_INEXACT_CURVATURE = ("cox", "huber")
_STEP = 1e-4


class Covariance:
    """The covariance of one output's intercept and values. `places` has each row's levels."""

    def __init__(
        self,
        levels: Sequence[TermLevels],
        places: Sequence[np.ndarray],
        rows: Observations,
        totals: np.ndarray,
        output: int,
    ) -> None:
        self._levels, self._scale = levels, rows.standardised[2]
        self._starts = np.cumsum([1, *(own.loadings.shape[1] for own in levels)])
        loss, scores = rows.loss_of(output, totals), totals[:, output]
        _, gradient, curvature = quadratic = loss.quadratic(scores)
        self._has_intercept, self._quantile = loss.has_intercept, np.nan
        self._dispersion, self._is_exact = rows.dispersion(loss, quadratic), _is_exact(loss)
        self._masses = [
            np.bincount(at, curvature, len(own)) for own, at in zip(levels, places, strict=True)
        ]
        self._covariances, self._null = [], np.empty((self._starts[-1], 0))
        self._shrinkage = np.zeros(self._starts[-1])  # A Newton step to the unpenalised values.
        if self._starts[-1] > _MOST_VALUES or not np.isfinite(self._dispersion):
            return
        some, counts = _importance_sample(places, gradient, rows.groups is None and _is_exact(loss))
        features = rows.features[some]
        blocks = [design_of(own.formula, own.term, features) for own in levels]
        design = sparse.hstack([sparse.csr_array(np.ones((len(features), 1))), *blocks], "csr")
        information = weighted_gram(design, curvature[some] * counts)
        sizes = np.sqrt(np.diag(information))
        self._sizes = sizes = np.where(sizes > 0, sizes, 1.0)
        if not _is_exact(loss):
            # Cox's loss has no intercept. A stand-in for one centres the sandwich's columns.
            stand_in = np.outer(information[0], information[0]) / information[0, 0]
            information = _second_derivatives(loss, scores, design)
            information += stand_in * (not loss.has_intercept)
        if not np.isfinite(information).all():
            return
        inverse, rank = self._invert(information / np.outer(sizes, sizes))
        if isinstance(some, slice):  # With rows enough to sample, little is shrunken.
            self._shrinkage = inverse @ (gradient @ design / sizes)
        if rows.trials_per_row:
            self._covariances, self._quantile = [self._dispersion * inverse], special.ndtri(0.975)
            return
        if rows.groups is None:
            n_units, meat = len(rows), weighted_gram(design, gradient[some] ** 2 * counts)
        else:
            sums = sparse.csr_array((gradient, (rows.groups, np.arange(len(rows))))) @ design
            n_units, meat = sums.shape[0], weighted_gram(sums, np.ones(sums.shape[0]))
        if (degrees_of_freedom := min(len(rows) - rank, n_units - 1)) > 0:
            correction = len(rows) / (len(rows) - rank)
            self._dispersion *= correction
            own = rows.dispersion(loss, quadratic, by_group=False) * correction * inverse
            sandwich = inverse @ (meat / np.outer(sizes, sizes)) @ inverse
            self._covariances = [own, sandwich * correction * n_units / (n_units - 1)]
            self._quantile = special.stdtrit(degrees_of_freedom, 0.975)

    def level_margins(self, term: int, base: int) -> tuple[np.ndarray, np.ndarray]:
        """Interval half-widths for each level against the base, then for any merged levels."""
        levels, masses = self._levels[term], self._masses[term]
        loadings, codes = levels.loadings, levels.merged_codes
        # Levels of one group have one row of loadings, and there may be thousands of them.
        _, firsts = np.unique(codes, return_index=True)
        contrasts = loadings[firsts].toarray() - loadings[[base]].toarray()
        of_groups = self._variances(contrasts, slice(*self._starts[term : term + 2]))
        variances = of_groups[codes]
        if len(levels.sides) == 1:
            # A level that shares an effect has only its own rows as evidence for it.
            side = levels.sides[0]
            own = np.where(
                masses > 0, 1 / masses - 1 / np.bincount(side.entries, masses)[side.entries], np.nan
            )
            own[: side.n_numeric] = 0.0
            variances = variances + self._dispersion * (own + own[base])
        variances[base] = 0.0
        is_shorter = len(firsts) < len(levels)
        return self._margins(variances), self._margins(of_groups if is_shorter else np.empty(0))

    def base_margin(self, bases: Sequence[int]) -> np.ndarray:
        """The interval's half-width for the score of a row that has every base level."""
        parts = (own.loadings[[j]].toarray() for own, j in zip(self._levels, bases, strict=True))
        variance = self._variances(np.hstack([np.ones((1, 1)), *parts]), slice(None))
        return self._margins(variance if self._has_intercept else variance * np.nan)

    def _invert(self, information: np.ndarray) -> tuple[np.ndarray, int]:
        """The pseudo-inverse under the interactions' constraints, and the number of free values."""
        terms, penalty = [own.term for own in self._levels], np.zeros(information.shape)
        n_constraints = 0
        for j, (own, masses) in enumerate(zip(self._levels, self._masses, strict=True)):
            at = slice(*self._starts[j : j + 2])
            fixed = margin_constraints(own.formula, own.term, terms, masses @ own.loadings)
            fixed /= self._sizes[at]
            fixed /= np.maximum(np.linalg.norm(fixed, axis=1, keepdims=True), 1e-300)
            penalty[at, at], n_constraints = (
                _CONSTRAINT_WEIGHT * fixed.T @ fixed,
                n_constraints + len(fixed),
            )
        sizes, directions = np.linalg.eigh(information + penalty)
        is_seen = sizes > (_ZERO_EIGENVALUE if self._is_exact else _STEP**2)
        self._null, seen = directions[:, ~is_seen], directions[:, is_seen]
        return (seen / sizes[is_seen]) @ seen.T, int(is_seen.sum()) - n_constraints

    def _variances(self, contrasts: np.ndarray, at: slice) -> np.ndarray:
        """The variance of each contrast; NaN for one that is not estimable."""
        if not self._covariances:
            return np.full(len(contrasts), np.nan)
        contrasts = contrasts / self._sizes[at]
        found = [((contrasts @ own[at, at]) * contrasts).sum(axis=1) for own in self._covariances]
        unknown = np.linalg.norm(contrasts @ self._null[at], axis=1)
        is_estimable = unknown <= 1e-3 * np.linalg.norm(contrasts, axis=1)
        return np.where(
            is_estimable, np.max(found, axis=0) + (contrasts @ self._shrinkage[at]) ** 2, np.nan
        )

    def _margins(self, variances: np.ndarray) -> np.ndarray:
        return self._quantile * np.sqrt(np.maximum(variances, 0)) * self._scale


def _is_exact(loss: Loss) -> bool:
    return loss.name not in _INEXACT_CURVATURE


def _importance_sample(
    places: Sequence[np.ndarray], gradient: np.ndarray, may_sample: bool
) -> tuple[np.ndarray | slice, np.ndarray | float]:
    """Sample rows, favouring rare levels and large gradients. Returns them and their weights."""
    if len(gradient) <= _MOST_ROWS or not may_sample:
        return slice(None), 1.0
    sizes = np.full(len(gradient), 1 / len(gradient))
    for at in places:
        counts = np.bincount(at)
        sizes += 1 / (counts * np.count_nonzero(counts))[at]
    sizes = sizes / sizes.sum() + gradient**2 / (2 * (gradient @ gradient) or 1.0)
    some, chances = systematic_sample(sizes, _MOST_ROWS)
    return some, 1 / chances


def _second_derivatives(loss: Loss, scores: np.ndarray, design: sparse.csr_array) -> np.ndarray:
    """The Hessian of half the summed deviance, by central differences of its gradient."""
    columns, result = design.tocsc(), np.empty((design.shape[1],) * 2)
    for j in range(len(result)):
        column = columns[:, [j]].toarray()[:, 0]
        step = _STEP / (np.abs(column).max() or 1.0)
        before, after = (loss.quadratic(scores + sign * step * column).gradient for sign in (-1, 1))
        result[j] = (before - after) @ design / (2 * step)
    return (result + result.T) / 2
