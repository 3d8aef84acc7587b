"""A constant, a linear model and boosting under any of our losses, with or without an exposure.

They are scikit-learn's wherever it has the loss. An exposure becomes a rate with a weight.
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_selection import f_regression
from sklearn.linear_model import HuberRegressor, RidgeCV, TweedieRegressor
from sklearn.preprocessing import StandardScaler

from evofeatures._evaluation.problem import bind_loss
from evofeatures._linear.folds import stratified_order
from evofeatures._linear.glm import fit_linear
from evofeatures._losses.base import Loss
from evofeatures._losses.by_name import LossChoice
from evofeatures._losses.multiplicative import Tweedie

_ROUNDS, _TREES_PER_ROUND, _HELD_OUT_EVERY = 30, 10, 6
_BOOSTED_BY_SCIKIT_LEARN = ("squared_error", "poisson", "gamma", "quantile")


class ConstantModel(BaseEstimator):
    """Predicts the best constant under a loss, times any exposure.

    `exposure` is a column of the encoded X. A subclass learns scores from the other columns.
    """

    def __init__(self, loss: LossChoice, exposure: int | None = None) -> None:
        self.loss = loss
        self.exposure = exposure

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> Self:
        features, exposure = self._split_exposure(X)
        loss, self.center_, self.scale_ = bind_loss(
            self.loss, y, sample_weight, exposure
        ).standardised()
        self.link_, self.start_ = loss.link, float(loss.null_scores()[0])
        self._learn(features, loss)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        features, exposure = self._split_exposure(X)
        scores = self.center_ + self.scale_ * self._scores(features)
        return (np.exp(scores) if self.link_ == "log" else scores) * (
            1.0 if exposure is None else exposure
        )

    def _split_exposure(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        if self.exposure is None:
            return np.asarray(X), None
        return np.delete(X, self.exposure, axis=1), X[:, self.exposure]

    def _learn(self, features: np.ndarray, loss: Loss) -> None:
        pass

    def _scores(self, features: np.ndarray) -> np.ndarray:
        return np.full(len(features), self.start_)


class LinearModel(ConstantModel):
    """A linear model whose ridge penalty is the leave-one-out best for the first Newton step.

    With `n_features`, it keeps only so many, by the F test on that first step.
    """

    def __init__(
        self, loss: LossChoice, exposure: int | None = None, n_features: int | None = None
    ) -> None:
        super().__init__(loss, exposure)
        self.n_features = n_features

    def _learn(self, features: np.ndarray, loss: Loss) -> None:
        steps, curvature = _newton_step(loss, super()._scores(features))
        strengths = np.nan_to_num(f_regression(features, steps * curvature)[0])
        self.kept_ = np.sort(np.argsort(-strengths, kind="stable")[: self.n_features])
        self.scaler_ = StandardScaler().fit(features[:, self.kept_])
        design = self.scaler_.transform(features[:, self.kept_])
        penalties = curvature.mean() * np.logspace(-3, 4, 15)
        penalty = RidgeCV(penalties).fit(design, steps, sample_weight=curvature).alpha_
        if (model := self._from_scikit_learn(loss, penalty)) is None:
            self.coefficients_ = _fit_ridge(design, loss, penalty)
        else:
            model.fit(design, loss.target, sample_weight=loss.weights)
            self.coefficients_ = np.append(model.intercept_, model.coef_)

    def _from_scikit_learn(self, loss: Loss, penalty: float) -> Any:
        """scikit-learn's linear model for this loss, or None.

        It has none for Cox, and its linear program for quantiles takes minutes on many rows.
        """
        if self.loss.name == "huber":
            return HuberRegressor(alpha=penalty, max_iter=1000)
        if not isinstance(loss, Tweedie):
            return None
        alpha = penalty / len(loss)
        return TweedieRegressor(power=loss.power, alpha=alpha, link="log", max_iter=1000)

    def _scores(self, features: np.ndarray) -> np.ndarray:
        design = self.scaler_.transform(features[:, self.kept_])
        return self.coefficients_[0] + design @ self.coefficients_[1:]


class BoostingModel(ConstantModel):
    """Gradient boosting of `trees`, with early stopping on held-out rows.

    Under a loss that scikit-learn lacks, they are fitted in rounds, each to a Newton step.
    """

    def __init__(
        self, loss: LossChoice, exposure: int | None, trees: HistGradientBoostingRegressor
    ) -> None:
        super().__init__(loss, exposure)
        self.trees = trees

    def _learn(self, features: np.ndarray, loss: Loss) -> None:
        if self.loss.name not in _BOOSTED_BY_SCIKIT_LEARN:
            self._boost_newton_steps(features, loss)
            return
        self.trees_ = clone(self.trees).set_params(
            loss=self.loss.name,
            quantile=getattr(loss, "quantile", None),
            max_iter=_ROUNDS * _TREES_PER_ROUND,
            early_stopping=True,
            validation_fraction=1 / _HELD_OUT_EVERY,
        )
        self.trees_.fit(features, loss.target, sample_weight=loss.weights)

    def _boost_newton_steps(self, features: np.ndarray, loss: Loss) -> None:
        order = stratified_order(loss.strata(), np.random.default_rng(0))
        is_held_out = np.zeros(len(loss), bool)
        is_held_out[order[::-_HELD_OUT_EVERY]] = True
        own, check = loss.take(~is_held_out), loss.take(is_held_out)
        scores = super()._scores(features)
        self.rounds_: list[tuple[float, Any]] = []
        for _ in range(_ROUNDS):
            steps, curvature = _newton_step(own, scores[~is_held_out])
            trees = clone(self.trees).set_params(max_iter=_TREES_PER_ROUND)
            trees.fit(features[~is_held_out], steps, sample_weight=curvature / curvature.mean())
            move = trees.predict(features)
            share = _line_search(check.deviance, scores[is_held_out], move[is_held_out])
            if not share:
                break
            scores = scores + share * move
            self.rounds_.append((share, trees))

    def _scores(self, features: np.ndarray) -> np.ndarray:
        if hasattr(self, "trees_"):
            predicted = self.trees_.predict(features)
            return np.log(predicted) if self.link_ == "log" else predicted
        moves = (share * trees.predict(features) for share, trees in self.rounds_)
        return sum(moves, super()._scores(features))


def _fit_ridge(design: np.ndarray, loss: Loss, penalty: float) -> np.ndarray:
    """Fit a ridge model under `loss`, and return the intercept and then the slopes.

    The slopes lie in the span of the rows, so a wide table is solved in that smaller space.
    """
    basis = np.linalg.qr(design.T)[0]
    fit = fit_linear(design @ basis, loss, penalty)
    return np.append(fit.intercepts, basis @ fit.slopes)


def _newton_step(loss: Loss, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Newton step for each row's score, and its weight, as in IRLS."""
    _, gradient, curvature = loss.quadratic(scores)
    curvature = curvature + 1e-6 * curvature.mean() + 1e-300
    return gradient / curvature, curvature


def _line_search(cost: Callable[[np.ndarray], float], point: np.ndarray, move: np.ndarray) -> float:
    """The first of 1, 1/2 and 1/4 of `move` that lowers the cost, or else 0."""
    enough = (now := cost(point)) - 1e-6 * abs(now)
    return next((0.5**n for n in range(3) if cost(point + 0.5**n * move) < enough), 0.0)
