"""A linear forecast of what adding, dropping, swapping or editing a term would do to the error.

With J the Jacobian of the current parameters, a new parameter with derivative u lowers the squared
error by (r'u)^2 / u'u, once J is projected out of u. Removing a part shifts the scores by some u,
and costs what the remaining parameters cannot make up for.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from evofeatures._gp.auto.polish.constants import Fitter, Point
from evofeatures._gp.auto.polish.edits import Change, Site
from evofeatures._gp.auto.polish.jacobian import BLOCK, Parameters, record_block
from evofeatures._model.sample import Draft
from evofeatures._trees.expression import Expression

_DAMPING = 2e-6
_DISTRUST = 0.01  # The share of a removal that no refit is expected to make up for.
_NOVELTY = 3e-5  # The least share of a new direction that must lie outside J.


class Forecast:
    """Every figure is a change in the mean deviance."""

    @classmethod
    def of(
        cls,
        fitter: Fitter,
        draft: Draft,
        point: Point,
        library: Sequence[Expression],
        sites: Sequence[tuple[int, Site]],
    ) -> Self | None:
        """`sites` come with their terms' places. None if the formula's derivatives overflow."""
        try:
            with np.errstate(all="ignore"):
                return cls(fitter, draft, point, library, sites)
        except np.linalg.LinAlgError:
            return None

    def __init__(
        self,
        fitter: Fitter,
        draft: Draft,
        point: Point,
        library: Sequence[Expression],
        sites: Sequence[tuple[int, Site]],
    ) -> None:
        rows, count = fitter.rows, len(library)
        self._n_rows, self._values = rows.n_rows, rows.values(library)[:, : rows.width]
        self._formula = formula = fitter.parameters(draft)
        system = fitter.linearise(draft, formula, point.quadratic)
        roots, residuals = system.weighing[:, : rows.width]
        self._values -= (self._values @ (roots**2 / (roots @ roots + 1e-30)))[:, None]
        self._values *= roots
        edited = _SiteDirections(formula, sites)
        overlaps = np.zeros((len(formula.values) + 1, count + len(sites)))
        norms, noises = np.zeros(count + len(sites)), np.zeros(count)
        for start in range(0, rows.width, BLOCK):
            length = min(BLOCK, rows.width - start)
            block = (start, length, system.weighing, system.centers, fitter.tape)
            record_block(formula, rows.columns, *block)
            jacobian = fitter.tape.jacobian[: len(overlaps), :length]
            added = self._values[:, start : start + length]
            inner = edited.on(fitter.tape.values[:, :length], fitter.tape.adjoints[:, :length])
            overlaps[:, :count] += jacobian @ added.T
            overlaps[:, count:] += jacobian @ inner.T
            squares = added * added
            norms += np.append(squares.sum(axis=1), np.einsum("ij,ij->i", inner, inner))
            noises += squares @ jacobian[-1] ** 2
        factor = np.linalg.cholesky(system.curvature + np.diag(_DAMPING * system.scales))
        whitening = solve_triangular(factor, np.eye(len(factor)), lower=True, check_finite=False)
        within = whitening @ overlaps[:-1]
        outside = np.maximum(norms - (within**2).sum(axis=0), 0)
        alignment = np.nan_to_num(overlaps[-1] - (whitening @ system.descent) @ within, posinf=0)
        damped = np.nan_to_num(outside + _NOVELTY * norms + 1e-60, nan=np.inf)
        self._covariance, self._reliance = whitening.T @ whitening, whitening.T @ within
        self._within, self._outside = np.nan_to_num(within[:, :count]), damped[:count]
        self._alignment, self.variances = alignment[:count], norms[:count] / rows.n_rows
        typical_noise = (roots * residuals) @ (roots * residuals) / (roots @ roots + 1e-30)
        # How much noisier than most are the rows on which each candidate rests.
        self.inflation = np.fmax(noises / (norms[:count] * typical_noise + 1e-60), 1.0)
        self.typical = edited.typical
        lost = edited.lost(self._reliance[:, count:] ** 2 / self._covariance.diagonal()[:, None])
        gained = -(alignment**2 / damped)[count:]
        removed = (outside - 2 * alignment + _DISTRUST * norms)[count:] + lost
        self.at_sites = np.where(edited.changes < Change.FREEZE, gained, removed) / rows.n_rows

    def additions(self) -> tuple[np.ndarray, np.ndarray]:
        """For each candidate, its change and its slope, after those that were `assume`d."""
        slopes = self._alignment / self._outside
        return -slopes * self._alignment / self._n_rows, slopes

    def assume(self, candidate: int) -> None:
        """Forecast further `additions` as if this one were made."""
        with np.errstate(all="ignore"):
            shared = (
                self._values @ self._values[candidate] - self._within[:, candidate] @ self._within
            )
            root = np.sqrt(self._outside[candidate])
            along = np.nan_to_num(shared / root, posinf=0, neginf=0)
            self._alignment = self._alignment - along * self._alignment[candidate] / root
            self._outside = np.maximum(self._outside - along**2, 1e-3 * self._outside)
        self._alignment[candidate] = 0.0
        self._within = np.vstack([self._within, along])

    def without(self, term: int) -> tuple[float, np.ndarray, np.ndarray]:
        """The change from dropping a term, and `additions` in its place. Call before `assume`."""
        formula = self._formula
        owners = formula.roots.searchsorted(formula.constants, side="right") - 1
        own = np.append(1 + term, 1 + len(formula.roots) + np.flatnonzero(owners == term))
        reliance = self._reliance[own, : len(self._outside)]
        with np.errstate(all="ignore"):
            covariance = self._covariance[own][:, own]
            precision = np.linalg.inv(covariance + np.diag(1e-9 * covariance.diagonal() + 1e-300))
            slope, freed = formula.values[1 + term], precision @ reliance
            loss = slope * slope * precision[0, 0]
            alignment = self._alignment + slope * freed[0]
            slopes = np.nan_to_num(alignment / (self._outside + (reliance * freed).sum(axis=0)))
            return loss / self._n_rows, (loss - slopes * alignment) / self._n_rows, slopes


class _SiteDirections:
    """How the scores would move under each edit inside a term."""

    def __init__(self, formula: Parameters, sites: Sequence[tuple[int, Site]]) -> None:
        table = np.array([(formula.roots[term], *site[:3]) for term, site in sites], int)
        roots, self.changes, positions, parents = table.reshape(-1, 4).T
        self._formula, self._nodes, self._parents = formula, roots + positions, roots + parents
        self._of = [np.flatnonzero(self.changes == change) for change in Change]
        self._sources = np.where(self.changes == Change.HOIST, self._parents, self._nodes)
        self.typical = np.zeros(0, np.float32)

    def on(self, values: np.ndarray, adjoints: np.ndarray) -> np.ndarray:
        """For one block of rows. The first block gives each node's `typical` value."""
        moves, directions = values[self._nodes], adjoints[self._sources]
        if len(self.typical) < len(moves):
            influence = directions**2
            means = (influence * moves).sum(axis=1) / (influence.sum(axis=1) + 1e-30)
            self.typical = np.nan_to_num(means, posinf=0, neginf=0)
        shift, _, power, freeze, hoist = self._of
        moves[shift] = 1.0
        moves[power] *= np.log(moves[power])
        moves[freeze] = self.typical[freeze, None] - moves[freeze]
        moves[hoist] -= values[self._parents[hoist]]
        return directions * moves

    def lost(self, reliance: np.ndarray) -> np.ndarray:
        """For each removal, the part of the repair that needed a constant that it removes."""
        homes, sizes = self._formula.constants[:, None], self._formula.nodes["size"]

        def below(nodes: np.ndarray) -> np.ndarray:
            return (nodes <= homes) & (homes < nodes + sizes[nodes])

        is_lost = below(self._sources) & ~(below(self._nodes) & (self.changes == Change.HOIST))
        return (reliance[1 + len(self._formula.roots) :] * is_lost).sum(axis=0)
