"""The joint posterior of some effects under a working problem, and what it says of one more."""

import functools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from evofeatures._additive.bases import Basis
from evofeatures._additive.effect import Effect, Key
from evofeatures._additive.settings import COLLINEAR, FREE_INFLATION, Price
from evofeatures._additive.working import Criterion, Working

# A prior's variance is one of these multiples of the variance of the least-squares estimate.
_VARIANCE_RATIOS = 2.0 ** np.arange(-3, 44)
_NEGLIGIBLE = 0.02  # The data says next to nothing of a direction with so few degrees of freedom.


class Posterior:
    """`precision` and `sums` are in the coordinates u of the effects, end to end."""

    def __init__(
        self, working: Working, effects: dict[Key, Effect], precision: np.ndarray, sums: np.ndarray
    ) -> None:
        self.working, self.effects = working, effects
        self.precision, self.sums = precision, sums

    @classmethod
    def of(cls, working: Working, effects: dict[Key, Effect]) -> "Posterior":
        listed, places = list(effects.values()), _places(effects.values())
        size = sum(effect.root.shape[1] for effect in listed)
        precision, sums = np.eye(size), np.zeros(size)
        for count, (effect, own) in enumerate(zip(listed, places, strict=True), 1):
            row = effect.root.T @ _crossed(working, effect.basis, listed[:count])
            precision[own, : own.stop] += row
            precision[: own.start, own] = row[:, : own.start].T
            sums[own] = working.sums(effect.basis) @ effect.root
        return cls(working, effects, precision, sums)

    def without(self, keys: Collection[Key]) -> "Posterior":
        kept = {key: effect for key, effect in self.effects.items() if key not in keys}
        if len(kept) == len(self.effects):
            return self
        sizes = [effect.root.shape[1] for effect in self.effects.values()]
        mask = np.repeat([key in kept for key in self.effects], sizes)
        return Posterior(self.working, kept, self.precision[mask][:, mask], self.sums[mask])

    def plus(self, key: Key, effect: Effect) -> "Posterior":
        effects, start = {**self.effects, key: effect}, len(self.sums)
        row = effect.root.T @ _crossed(self.working, effect.basis, list(effects.values()))
        precision = np.eye(row.shape[1])
        precision[:start, :start], precision[:start, start:] = self.precision, row[:, :start].T
        precision[start:] += row
        sums = np.append(self.sums, self.working.sums(effect.basis) @ effect.root)
        return Posterior(self.working, effects, precision, sums)

    @functools.cached_property
    def _factor(self) -> np.ndarray:
        """The lower Cholesky factor. Rounding can hide the prior beside very precise data."""
        for jitter in (0.0, 1e-13, 1e-10, 1e-7):
            raised = (
                self.precision + np.diag(jitter * self.precision.diagonal()) if jitter else None
            )
            factor, failure = lapack.dpotrf(self.precision if raised is None else raised, lower=1)
            if not failure:
                break
        return factor

    def _whiten(self, values: np.ndarray, transposed: bool = False) -> np.ndarray:
        if not len(values):
            return values
        return lapack.dtrtrs(self._factor, values, lower=1, trans=int(transposed))[0]

    @functools.cached_property
    def _whitened_sums(self) -> np.ndarray:
        return self._whiten(self.sums)

    @functools.cached_property
    def standing(self) -> "Standing":
        price = functools.reduce(Price.plus, (e.price for e in self.effects.values()), Price())
        unexplained = self.working.total - float(self._whitened_sums @ self._whitened_sums)
        logs = 2 * float(np.log(self._factor.diagonal()).sum()) if len(self.sums) else 0.0
        return Standing(unexplained, logs, price)

    @property
    def cost(self) -> float:
        return float(self.working.criterion.cost(*self.standing))

    def means(self) -> dict[Key, np.ndarray]:
        joined = self._whiten(self._whitened_sums, transposed=True)
        places = _places(self.effects.values())
        return {key: joined[own] for key, own in zip(self.effects, places, strict=True)}

    def losses(self) -> dict[Key, float]:
        """How far the sum of squares would rise without each effect, the others being refitted."""
        inverse, means = self._whiten(np.eye(len(self.sums))), self.means()
        return {
            key: float(u @ np.linalg.solve(inverse[:, own].T @ inverse[:, own], u))
            for (key, u), own in zip(means.items(), _places(self.effects.values()), strict=True)
        }

    def likelihood(self, basis: Basis) -> "Likelihood":
        """What the data says of a basis' coefficients, with these effects integrated out."""
        working = self.working
        crossed = _crossed(working, basis, list(self.effects.values()))
        (own,), shared = working.gram.blocks(basis, [basis]), self._whiten(crossed.T)
        sums = working.sums(basis) - self._whitened_sums @ shared
        return Likelihood(working.criterion, self.standing, own, own - shared.T @ shared, sums)


class Standing(NamedTuple):
    """The arguments of `Criterion.cost` for a model."""

    unexplained: float
    log_determinant: float
    price: Price


class Fit(NamedTuple):
    """A prior whose variance has been fitted, and the model with it, before the prior's price."""

    root: np.ndarray
    coefficients: np.ndarray  # Their posterior mean.
    unexplained: float
    log_determinant: float


class Likelihood(NamedTuple):
    criterion: Criterion
    rest: Standing  # The model without the basis.
    gram: np.ndarray  # The basis' own products.
    precision: np.ndarray  # What is left of those beside the other effects.
    sums: np.ndarray

    def cost(self, fit: Fit, price: Price) -> float:
        total = self.rest.price.plus(price)
        return float(self.criterion.cost(fit.unexplained, fit.log_determinant, total))

    def collinearity(self, fit: Fit) -> Price:
        """By the effect's variance inflation factor beside the other effects."""
        whole = float(fit.coefficients @ self.gram @ fit.coefficients)
        own = max(float(fit.coefficients @ self.precision @ fit.coefficients), 1e-6 * whole)
        excess = whole / (FREE_INFLATION * own) if whole > 0 else 0.0
        return Price().plus(COLLINEAR, math.log(max(excess, 1.0)))

    def fit_each(self, shapes: np.ndarray) -> list[Fit]:
        """Each column of `shapes` as the coefficients, times one unknown weight."""
        precisions = np.maximum(((self.precision @ shapes) * shapes).sum(axis=0), 0)
        sums, sizes = self.sums @ shapes, ((self.gram @ shapes) * shapes).sum(axis=0)
        variances, unexplained, logs = best_variances(
            self.criterion, self.rest, precisions[:, None], sums[:, None], variance_grid(sizes)
        )
        weights = variances * sums / (1 + variances * precisions)
        roots, means = (shapes * np.sqrt(variances)).T[:, :, None], (shapes * weights).T
        return list(map(Fit, roots, means, unexplained.tolist(), logs.tolist()))

    def fit(self, root: np.ndarray, is_scaled: bool = False) -> Fit:
        """The prior with this root, times the scale of greatest evidence unless it `is_scaled`."""
        precisions, rotation = np.linalg.eigh(root.T @ self.precision @ root)
        precisions, root = np.maximum(precisions, 0), root @ rotation
        sums, size = self.sums @ root, ((self.gram @ root) * root).sum()
        tried = np.ones((1, 1)) if is_scaled else variance_grid(np.array([size]))
        (variance,), (unexplained,), (logs,) = best_variances(
            self.criterion, self.rest, precisions[None], sums[None], tried
        )
        means = root @ (variance * sums / (1 + variance * precisions))
        is_kept = (variance * precisions > _NEGLIGIBLE) | (precisions == precisions.max())
        return Fit(root[:, is_kept] * np.sqrt(variance), means, unexplained, logs)

    def fit_after(self, first: Fit, root: np.ndarray) -> Fit:
        """Like `fit`, for a prior that is added to that of `first`, which has one direction."""
        direction = first.root[:, 0]
        shared = self.precision @ direction
        share = 1 / (1 + max(direction @ shared, 0))
        rest = Standing(first.unexplained, first.log_determinant, self.rest.price)
        left = self._replace(
            rest=rest,
            precision=self.precision - np.outer(shared * share, shared),
            sums=self.sums - shared * share * (direction @ self.sums),
        )
        second = left.fit(root)
        refitted = direction * share * (direction @ self.sums - shared @ second.coefficients)
        both = np.hstack([first.root, second.root])
        return second._replace(root=both, coefficients=refitted + second.coefficients)


def variance_grid(sizes: np.ndarray) -> np.ndarray:
    """A row of variances to try for each prior, from its precision apart from any other effect."""
    return _VARIANCE_RATIOS / np.where(sizes > 1e-200, sizes, np.inf)[:, None]


def best_variances(
    criterion: Criterion,
    rest: Standing,
    precisions: np.ndarray,
    sums: np.ndarray,
    variances: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Empirical Bayes for priors with independent directions, a prior in each row.

    Gives the best of each prior's `variances`, and the sum of squares and the log determinant of
    the model with it.
    """
    inflations = 1 + variances[:, :, None] * precisions[:, None]
    unexplained = rest.unexplained - variances * (sums[:, None] ** 2 / inflations).sum(axis=2)
    logs = rest.log_determinant + np.log(inflations).sum(axis=2)
    best = np.arange(len(logs)), (criterion.misfit(unexplained) + logs / 2).argmin(axis=1)
    return variances[best], unexplained[best], logs[best]


def _places(effects: Collection[Effect]) -> list[slice]:
    ends = np.cumsum([0, *(effect.root.shape[1] for effect in effects)]).tolist()
    return list(map(slice, ends, ends[1:]))


def _crossed(working: Working, basis: Basis, effects: Sequence[Effect]) -> np.ndarray:
    """The products of the basis' columns with the effects' coordinates."""
    blocks = working.gram.blocks(basis, [effect.basis for effect in effects])
    parts = [block @ effect.root for block, effect in zip(blocks, effects, strict=True)]
    return np.concatenate(parts, axis=1) if parts else np.zeros((basis.size, 0))
