"""Ridge-penalised linear scores under any loss: numbers, counts, classes or survival."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, sparse

from evofeatures._losses.additive import SquaredError
from evofeatures._losses.base import Loss
from evofeatures._losses.classes import LogLoss

_INTERCEPT_PENALTY = 1e-9  # Holds the intercept of Cox's model, which has no effect, at zero.
_MOST_STEPS = 100
_BLOCK_CELLS = 1 << 18


class Linear(NamedTuple):
    """The coefficients of a fitted linear model."""

    intercepts: np.ndarray  # One for each output.
    slopes: np.ndarray  # (columns, outputs)

    def scores(self, design: np.ndarray) -> np.ndarray:
        return self.intercepts + design @ self.slopes


def held_out_deviance(loss: Loss, scores: np.ndarray, train: np.ndarray) -> float:
    """The summed deviance of the rows outside `train`.

    It is that of all rows less that of `train`, since Cox's risk sets involve every row.
    """
    seen = loss.take(train).deviance(scores[train]) * loss.weights[train].sum()
    return loss.deviance(scores) * loss.weights.sum() - seen


def weighted_gram(design: np.ndarray | sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    """`design.T @ diag(weights) @ design`. A sparse design is made dense a few rows at a time."""
    if isinstance(design, np.ndarray):
        return (design.T * weights) @ design
    n_rows, n_columns = design.shape
    gram, step = np.zeros((n_columns, n_columns)), max(_BLOCK_CELLS // n_columns, 256)
    for start in range(0, n_rows, step):
        block = design[start : start + step].toarray()
        block *= np.sqrt(weights[start : start + step, None])
        gram += block.T @ block
    return gram


def fit_linear(
    design: np.ndarray | sparse.csr_array,
    loss: Loss,
    penalties: np.ndarray | float,
    offset: np.ndarray | None = None,
) -> Linear:
    """Minimise the summed deviance plus each column's penalty times its squared slopes.

    `penalties` may also be the matrix of that quadratic form. An `offset` is added to the scores of
    one output. The columns of `design`, and a target of numbers, should be of about unit size.
    """
    n_rows, shape = design.shape[0], (design.shape[1] + 1, loss.n_outputs)
    if isinstance(design, np.ndarray):
        design = np.column_stack([np.ones(n_rows), design])
    else:
        design = sparse.hstack([sparse.csr_array(np.ones((n_rows, 1))), design], "csr")
    if np.ndim(penalties) < 2:
        penalties = np.diag(np.broadcast_to(penalties, shape[0] - 1))
    penalties = linalg.block_diag(_INTERCEPT_PENALTY, penalties)
    curvature = loss.weights * (0.2 / loss.n_outputs**0.5 if isinstance(loss, LogLoss) else 1.0)
    curvature = curvature if offset is None else loss.quadratic(offset).curvature
    hessian = weighted_gram(design, curvature) + penalties
    if isinstance(loss, SquaredError) and offset is None:
        point = linalg.lstsq(hessian, design.T @ (loss.weights * loss.target))[0][:, None]
        return Linear(point[0], point[1:])
    start_scores = 0.0 if offset is None else offset[:, None]
    # Precondition by the Hessian's Cholesky factor, so that a few steps suffice.
    basis = np.linalg.inv(np.linalg.cholesky(hessian)).T

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        point = basis @ flat.reshape(shape)
        scores, penalty_gradient = start_scores + design @ point, penalties @ point
        slope = 2 * basis.T @ (penalty_gradient - design.T @ loss.gradients(scores))
        penalty = float((penalty_gradient * point).sum())
        return n_rows * loss.deviance(scores) + penalty, slope.ravel()

    options = {"maxiter": _MOST_STEPS, "gtol": 1e-3}
    start = np.zeros(shape).ravel()
    found = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", options=options)
    point = basis @ found.x.reshape(shape)
    return Linear(point[0] * loss.has_intercept, point[1:])
