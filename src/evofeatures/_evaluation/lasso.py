"""The lasso for numbers, classes or survival, with covariates that it leaves unpenalised.

scikit-learn's has no such columns, and no Cox model.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from scipy import optimize
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evofeatures._core.seeds import generator
from evofeatures._evaluation.encoder import Encoder
from evofeatures._evaluation.problem import bind_loss
from evofeatures._linear.folds import assign_folds
from evofeatures._linear.glm import fit_linear, held_out_deviance
from evofeatures._losses.base import Loss
from evofeatures._losses.by_name import LOSS_OF_TASK, LossChoice
from evofeatures._model import classes

_PENALTY_RATIOS = 0.85 ** np.arange(30)  # Of the least penalty that keeps no column.
_COVARIATE_RIDGE = 0.1  # Keeps the slope of a covariate finite if it separates the classes.
_N_FOLDS, _ROWS_FOR_ONE_FOLD, _PATIENCE = 5, 2000, 3


class Lasso(BaseEstimator):
    """A lasso for a raw table. Cross-validation sets the penalty, within `max_features` columns.

    With `max_features=0` it is the model of the `covariates` alone, which are positions.
    """

    def __init__(
        self, task: str, covariates: Sequence[int] = (), max_features: int | None = None
    ) -> None:
        self.task = task
        self.covariates = covariates
        self.max_features = max_features

    def fit(self, X: Any, y: np.ndarray, sample_weight: Any = None, groups: Any = None) -> Self:
        encoder = Encoder(is_classes=self.task == "classification")
        self.encoder_ = make_pipeline(encoder, StandardScaler())
        design, sources = self.encoder_.fit_transform(X, y), encoder.sources_
        is_unpenalised = np.isin(sources, self.covariates)
        loss = bind_loss(LossChoice(LOSS_OF_TASK[self.task]), y, sample_weight, None)
        loss, self.center_, self.scale_ = loss.standardised()
        whole = LassoPath(design, loss, is_unpenalised)
        self.coefficients_ = whole.coefficients
        penalties = whole.greatest_penalty() * _PENALTY_RATIOS
        if self.max_features == 0:
            return self
        folds = assign_folds(loss.strata(), _N_FOLDS, generator(0), groups)
        trains = [folds != fold for fold in np.unique(folds)]
        trains = trains[: 1 if len(y) > _ROWS_FOR_ONE_FOLD else None]
        paths = [
            LassoPath(design[rows], loss.take(rows), is_unpenalised).along(penalties)
            for rows in trains
        ]
        deviances: list[float] = []
        for coefficients, *of_folds in zip(whole.along(penalties), *paths, strict=True):
            kept = np.unique(sources[coefficients[1:].any(axis=1) & ~is_unpenalised])
            if len(kept) > (self.max_features or np.inf):
                break
            scores = (own[0] + design @ own[1:] for own in of_folds)
            deviances.append(sum(map(held_out_deviance, [loss] * len(trains), scores, trains)))
            if (n_since_best := len(deviances) - 1 - int(np.argmin(deviances))) == 0:
                self.coefficients_ = coefficients
            elif n_since_best >= _PATIENCE:
                break
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X)[:, 0]

    def _scores(self, X: Any) -> np.ndarray:
        design = self.encoder_.transform(X)
        return self.center_ + self.scale_ * (
            self.coefficients_[0] + design @ self.coefficients_[1:]
        )


class LassoClassifier(ClassifierMixin, Lasso):
    def fit(self, X: Any, y: np.ndarray, sample_weight: Any = None, groups: Any = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        return super().fit(X, codes, sample_weight, groups)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[classes.winners(self._scores(X))]

    def predict_proba(self, X: Any) -> np.ndarray:
        return classes.probabilities(self._scores(X))


class LassoPath:
    """Fits the lasso at a falling sequence of penalties.

    It minimises half the mean deviance, plus a penalty times the L1 norm of the slopes.

    `coefficients` has a row of intercepts, then a row of slopes for each column.
    """

    def __init__(self, design: np.ndarray, loss: Loss, is_unpenalised: np.ndarray) -> None:
        self._design, self._loss = np.column_stack([np.ones(len(design)), design]), loss
        self._is_unpenalised = np.append(True, is_unpenalised)
        self.coefficients = np.zeros((len(self._is_unpenalised), loss.n_outputs))
        self.coefficients[self._is_unpenalised] = np.vstack(
            fit_linear(design[:, is_unpenalised], loss, _COVARIATE_RIDGE)
        )

    def greatest_penalty(self) -> float:
        """The least penalty at which every penalised slope is 0."""
        return float(self._gradient_sizes()[~self._is_unpenalised].max(initial=0)) * (1 + 1e-6)

    def along(self, penalties: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the coefficients at each penalty, by warm starts and an active set of columns."""
        is_active = self._is_unpenalised.copy()
        for penalty in penalties:
            is_solved = False
            while (
                is_new := (self._gradient_sizes() > penalty) & ~is_active
            ).any() or not is_solved:
                is_active |= is_new
                self._solve(np.flatnonzero(is_active), penalty)
                is_solved = True
            yield self.coefficients.copy()

    def _gradient_sizes(self) -> np.ndarray:
        gradients = self._loss.gradients(self._design @ self.coefficients)
        return np.abs(self._design.T @ gradients).max(axis=1) / len(gradients)

    def _solve(self, active: np.ndarray, penalty: float) -> None:
        """Fit the `active` columns by L-BFGS-B.

        A slope is the difference of two parts of 0 or more, so the cost is smooth.
        """
        design, loss, start = self._design[:, active], self._loss, self.coefficients[active]
        l1_weights = penalty * ~self._is_unpenalised[active, None]
        ridge = (
            _COVARIATE_RIDGE / len(loss) * (self._is_unpenalised[active] & (active > 0))[:, None]
        )

        def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
            up, down = flat.reshape(2, *start.shape)
            scores, shrinkage = design @ (up - down), ridge * (up - down)
            slope = shrinkage - design.T @ loss.gradients(scores) / len(loss)
            penalties = (l1_weights * (up + down) + shrinkage * (up - down) / 2).sum()
            return loss.deviance(scores) / 2 + penalties, np.ravel(
                [l1_weights + slope, l1_weights - slope]
            )

        parts, bounds = np.maximum([start, -start], 0).ravel(), optimize.Bounds(0, np.inf)
        options = {"maxiter": 100, "gtol": 1e-4}
        found = optimize.minimize(
            cost, parts, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        self.coefficients[active] = np.subtract(*found.x.reshape(2, *start.shape))
