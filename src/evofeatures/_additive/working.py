"""The weighted least squares that stands for the loss near some scores, and the one criterion."""

import math
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from evofeatures._additive.bases import Basis, gram_block
from evofeatures._additive.settings import LEAST_UNEXPLAINED, Price
from evofeatures._core.threads import Threads
from evofeatures._losses.base import Loss, Quadratic

_THREADED_ROWS = 50_000  # With fewer, handing a block to a thread takes as long as computing it.
_ROUNDING = 1e-12  # The share of the null deviance below which sums of squares are only rounding.


class Gram:
    """The products of centred bases under one curvature, each computed when it is first needed."""

    def __init__(self, curvature: np.ndarray, threads: Threads) -> None:
        self.curvature, self.total = curvature, float(curvature.sum()) or 1.0
        self._threads, self._ones = threads, np.ones(len(curvature))
        self._masses: WeakKeyDictionary[Basis, np.ndarray] = WeakKeyDictionary()
        self._blocks: WeakKeyDictionary[Basis, WeakKeyDictionary] = WeakKeyDictionary()

    def sums(self, basis: Basis, values: np.ndarray) -> np.ndarray:
        return basis.sums(values[None], self._ones)[0]

    def mass(self, basis: Basis) -> np.ndarray:
        """The curvature that lies on each column of the basis."""
        if basis not in self._masses:
            self._masses[basis] = self.sums(basis, self.curvature)
        return self._masses[basis]

    def blocks(self, basis: Basis, others: Sequence[Basis]) -> list[np.ndarray]:
        """For each of `others`, a matrix with a row for each column of `basis`."""
        known = self._blocks.setdefault(basis, WeakKeyDictionary())
        missing = [other for other in others if other not in known]
        found: list[Any] = [None] * len(missing)

        def work(_: int, start: int, stop: int) -> None:
            for k in range(start, stop):
                found[k] = gram_block(basis, missing[k], self.curvature)

        if len(self.curvature) >= _THREADED_ROWS:
            self._threads.share(work, len(missing), 1)
        else:
            work(0, 0, len(missing))
        for other, block in zip(missing, found, strict=True):
            known[other] = block - np.outer(self.mass(basis) / self.total, self.mass(other))
            self._blocks.setdefault(other, WeakKeyDictionary())[basis] = known[other].T
        return [known[other] for other in others]


class Criterion:
    """The cost of a model in nats: minus its log evidence, plus its prices.

    A model is described by `unexplained`, the penalised sum of squares of the working problem. The
    scale of the noise is integrated out, unless the loss is a likelihood and so has none.
    """

    def __init__(
        self,
        loss: Loss,
        quadratic: Quadratic,
        null_deviance: float,
        dispersion: float,
        parsimony: float,
    ) -> None:
        deviance, gradient, curvature = quadratic
        self.dispersion, self._parsimony = dispersion, parsimony
        self._has_scale = not loss.is_likelihood
        null, now = null_deviance * len(loss), deviance * len(loss)
        self._floor = _ROUNDING * null + 1e-300
        self.unexplained = float(gradient @ (gradient / (curvature + 1e-300)))
        self._n_independent = self.unexplained / dispersion if dispersion else float(len(loss))
        # Where little is explained, the complexity penalty is a share of that little.
        self._complexity_unit = max(min(max(now, LEAST_UNEXPLAINED * null), null - now), 0.0)
        if self._has_scale:
            self.dispersion = dispersion + self._floor / len(loss)

    def misfit(self, unexplained: Any) -> Any:
        if not self._has_scale:
            return unexplained / (2 * self.dispersion)
        return (self._n_independent - 1) / 2 * np.log(np.maximum(unexplained, 0) + self._floor)

    def cost(self, unexplained: Any, log_determinant: Any, price: Price) -> Any:
        complexity = self._parsimony * price.complexity * self._complexity_unit
        misfit = self.misfit(unexplained + complexity)
        return misfit + log_determinant / 2 + self._parsimony * price.nats

    def worth(self, price: Price) -> float:
        """The rise in the sum of squares that is as bad as a price."""
        return self._parsimony * (
            2 * self.dispersion * price.nats + price.complexity * self._complexity_unit
        )


def dispersion_of(loss: Loss, quadratic: Quadratic, groups: np.ndarray | None) -> float:
    """The variance of the gradient's sum, as a multiple of what the curvature implies.

    This sandwich estimate allows at once for noise, overdispersion, unequal weights and groups.
    """
    _, gradient, curvature = quadratic
    variance = float(gradient @ gradient)
    if groups is not None:
        by_group = np.bincount(groups, gradient)
        variance = max(variance, float(by_group @ by_group))
    if loss.is_likelihood:  # It has no noise of its own to estimate.
        implied = float(gradient @ (gradient / loss.weights))
        return variance / implied if variance > 0 and implied > 0 else 1.0
    return variance / (float(curvature.sum()) or math.inf)


class Working:
    """The working response at some scores, to which the solved effects add up to `solved`."""

    def __init__(
        self,
        gram: Gram,
        criterion: Criterion,
        gradient: np.ndarray,
        solved: np.ndarray,
        other_penalty: float,
    ) -> None:
        self.gram, self.criterion, self.gradient = gram, criterion, gradient
        curvature = gram.curvature
        centred = solved - curvature @ solved / gram.total
        fitted = curvature * centred
        self._response = gradient - curvature * (gradient.sum() / gram.total) + fitted
        # The sum of squares that is left with no solved effect at all.
        self.total = (
            criterion.unexplained + other_penalty + float(centred @ (2 * gradient + fitted))
        )
        self._sums: WeakKeyDictionary[Basis, np.ndarray] = WeakKeyDictionary()

    def sums(self, basis: Basis) -> np.ndarray:
        """The weighted product of the response with each column of the basis."""
        if basis not in self._sums:
            self._sums[basis] = self.gram.sums(basis, self._response)
        return self._sums[basis]
