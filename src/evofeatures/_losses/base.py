"""The interface of a loss: a link, a deviance, and the weighted least squares that lower it."""

import functools
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

Link = Literal["identity", "log"]
_NEWTON_STEPS = 50
_BLOCK_ROWS = 12_000


class Quadratic(NamedTuple):
    """A second-order approximation of the deviance at some scores.

    `gradient` is that of the log-likelihood, which is minus half the deviance: under squared error,
    the residual. Moving the scores by d changes the deviance by mean(curvature*d² - 2*gradient*d).
    So a Newton step fits the working response `gradient / curvature` with the weights `curvature`.
    Both arrays include the rows' weights.
    """

    deviance: float
    gradient: np.ndarray
    curvature: np.ndarray


@dataclass(frozen=True)
class Loss:
    """A loss on some rows. A score is a prediction before the link, and for each output.

    A subclass implements `quadratic`. One with several outputs overrides `given` and `deviance`.
    """

    target: np.ndarray
    weights: np.ndarray  # With a mean of 1.

    name: ClassVar[str]
    link: ClassVar[Link] = "identity"
    is_likelihood: ClassVar[bool] = False  # Whether the deviance is -2 log L, with no free scale.
    has_intercept: ClassVar[bool] = True  # False if shifting every score changes nothing.

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def bounds(self) -> tuple[float, float]:
        """The scores that a model is clipped to, which the deviance allows for."""
        return -np.inf, np.inf

    def check(self) -> None:
        """Raise ValueError, naming the cause, if this loss does not accept the target."""

    def quadratic(self, scores: np.ndarray) -> Quadratic:
        """The deviance, gradient and curvature at one output's scores."""
        raise NotImplementedError

    def deviance(self, scores: np.ndarray) -> float:
        """The weighted mean over the rows. `scores` is a vector, or has a column per output."""
        return self.quadratic(scores.reshape(len(self))).deviance

    def given(self, scores: np.ndarray, output: int) -> "Loss":
        """The loss as a function of one output, with the other columns of `scores` held fixed."""
        return self

    def gradients(self, scores: np.ndarray) -> np.ndarray:
        """The `gradient` of every output at once. `scores` has a column for each."""
        return self.quadratic(scores[:, 0]).gradient[:, None]

    def clipped_at_piles(self) -> Self:
        """This loss with predictions clipped at any end of the range that many targets share."""
        return self

    def best_shift(self, scores: np.ndarray) -> float:
        """The constant to add to one output's scores that gives the least deviance."""
        shift = 0.0
        for _ in range(_NEWTON_STEPS * self.has_intercept):
            deviance, gradient, curvature = self.quadratic(scores + shift)
            step = gradient.sum() / (curvature.sum() or 1.0)
            shift += step
            if step**2 * curvature.mean() <= 1e-16 * deviance or abs(step) <= 1e-12 * abs(shift):
                break
        return float(shift)

    def null_scores(self) -> np.ndarray:
        """The best constant for each output."""
        return np.array([self.best_shift(np.zeros(len(self)))])

    def null_deviance(self) -> float:
        return self.deviance(np.tile(self.null_scores(), (len(self), 1)))

    def explained(self, scores: np.ndarray) -> float:
        """The share of the best constant's deviance that these scores explain."""
        null = self.null_deviance()
        return 1.0 - self.deviance(scores) / null if null > 0 else 1.0

    def take(self, rows: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """The same loss on some of the rows, with their own weights or the given ones."""
        weights = self.weights[rows] if weights is None else weights
        return replace(self, target=self.target[rows], weights=weights / weights.mean())

    def standardised(self) -> tuple[Self, float, float]:
        """The loss on a target of about unit size, a center and a scale.

        A score of this loss is `center + scale` times a score of that one.
        """
        return self, 0.0, 1.0

    def strata(self) -> np.ndarray:
        """A code for each row. A sample of the rows, or a fold, should keep some of each code."""
        return np.zeros(len(self), np.int64)


@dataclass(frozen=True)
class RowLoss(Loss):
    """A loss that is a sum over the rows. A subclass implements `by_row`."""

    def by_row(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's unweighted deviance, gradient, and expected curvature."""
        raise NotImplementedError

    def quadratic(self, scores: np.ndarray) -> Quadratic:
        if len(self) > _BLOCK_ROWS:
            return self._by_blocks(scores)
        deviances, gradient, curvature = self.by_row(scores)
        # The curvature can vanish on a confident mistake, and Newton's step would then be huge.
        # This floor keeps a row's predicted decrease within its own deviance.
        curvature = np.maximum(
            curvature, gradient * gradient / (deviances + 1e-9 * curvature + 1e-30)
        )
        weights = self.weights
        return Quadratic(
            float(deviances @ weights) / len(self), gradient * weights, curvature * weights
        )

    def block(self, rows: slice) -> Self:
        """A view of some rows. Unlike `take`, it leaves their weights as they are."""
        return replace(self, target=self.target[rows], weights=self.weights[rows])

    def _by_blocks(self, scores: np.ndarray) -> Quadratic:
        """`quadratic` for a long table, whose temporary arrays would not fit in the cache."""
        total, gradient, curvature = 0.0, np.empty(len(self)), np.empty(len(self))
        for rows, block in self._blocks:
            deviance, gradient[rows], curvature[rows] = block.quadratic(scores[rows])
            total += deviance * len(block)
        return Quadratic(total / len(self), gradient, curvature)

    @functools.cached_property
    def _blocks(self) -> list[tuple[slice, Self]]:
        parts = (slice(start, start + _BLOCK_ROWS) for start in range(0, len(self), _BLOCK_ROWS))
        return [(rows, self.block(rows)) for rows in parts]
