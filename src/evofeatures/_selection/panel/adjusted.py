"""The columns and the target, less all that the covariates and fixed columns explain."""

import functools

import numpy as np
from scipy import stats

from evofeatures._linear.glm import fit_linear
from evofeatures._selection.dataset import SelectionData, scaled
from evofeatures._selection.panel.curves import covariate_curves
from evofeatures._selection.panel.loss import loss_of
from evofeatures._selection.panel.robust import robust_scores, winsorised
from evofeatures._selection.panel.rows import MANY_COLUMNS, RowDesign, unit_rows

FIXED_PENALTY = 0.1  # Only enough to keep a separating covariate's slope finite.
_BLOCK_CELLS = 2**19
_MOST_OUTPUTS, _PROFILED_COLUMNS = 50, 500
_NOTHING_LEFT, _SEPARATED = 1e-3, 0.25
MOST_BATCHES = 12  # A covariate of numbers with no more values than this may be a batch.


class Adjusted:
    """The residuals of the columns and the target, with each column's p-value and q-value.

    `columns` is (features, rows) and `targets` (outputs, rows). Each row has length 1, or 0.
    `roots` are the square roots of the weights.

    The targets are the loss's gradient at the fit of the fixed features alone. A column's product
    with them is then the score test of adding it, whatever the loss.
    """

    def __init__(self, data: SelectionData) -> None:
        loss = loss_of(data).standardised()[0]
        self.is_classes = data.classes is not None
        self.roots = np.sqrt(loss.weights)
        fixed = data.columns[data.unit_of == data.n_units]
        plain = scaled(winsorised(fixed), "standard")
        # A copy of a covariate is scored as any column is, so those scores must be taken out too.
        shapes = [plain, robust_scores(fixed), covariate_curves(fixed), *map(_levels, fixed)]
        if data.fixed_levels is not None:
            shapes += [codes == np.unique(codes)[:, None] for codes in data.fixed_levels]
        spanned = np.vstack([np.ones(data.n_rows), *shapes])
        spanned *= self.roots
        self.n_fitted = int(np.linalg.matrix_rank(spanned, rtol=1e-6)) - 1
        scores = np.tile(loss.null_scores(), (data.n_rows, 1))
        self.unadjusted = self._targets(loss.gradients(scores), data)
        strata = loss.strata()
        if data.classes is None and data.survival is None:
            strata = stats.rankdata(data.target) * 4 // (data.n_rows + 1)
        self.design = RowDesign(self.unadjusted, strata, loss.weights, data.groups)
        self._basis = self.design.basis(spanned)
        if len(fixed):
            scores = fit_linear(plain.T, loss, FIXED_PENALTY).scores(plain.T)
        gradient = loss.gradients(scores)
        if self.is_classes:  # Of a class that is told apart in every row, only rounding is left.
            gradient = gradient * (np.abs(gradient) > _SEPARATED * loss.weights[:, None]).any(
                axis=0
            )
        self.targets = self._adjust(self._targets(gradient, data))
        self.columns = np.empty(data.columns.shape, np.float32)
        for part in self._blocks():
            self.columns[part] = self.adjust(robust_scores(data.columns[part]))
        self.is_candidate = (data.unit_of < data.n_units) & self.columns.any(axis=1)
        if len(sampled := np.flatnonzero(self.is_candidate)[:_PROFILED_COLUMNS]) >= MANY_COLUMNS:
            noise = unit_rows(self.design.residuals(self.columns[sampled], self.targets), 1e-4)
            if (variances := np.square(noise).mean(axis=0)).any():
                self.design.variances = variances / variances.mean()

    def adjust(self, values: np.ndarray) -> np.ndarray:
        """Weight, adjust and normalise other (features, rows), as `columns` were."""
        return self._adjust(values * self.roots)

    @functools.cached_property
    def p_values(self) -> np.ndarray:
        """Each feature's p-value on its own, given the fixed ones."""
        parts = (self.columns[part] for part in self._blocks())
        found = [self.design.p_values(part, self.targets, self.n_fitted) for part in parts]
        return np.where(self.is_candidate, np.concatenate(found), 1.0)

    @functools.cached_property
    def q_values(self) -> np.ndarray:
        """The p-values, adjusted for the false discovery rate by Benjamini and Hochberg's rule."""
        q_values = np.ones(len(self.columns))
        if self.is_candidate.any():
            q_values[self.is_candidate] = stats.false_discovery_control(
                self.p_values[self.is_candidate]
            )
        return q_values

    @functools.cached_property
    def products(self) -> np.ndarray:
        """The correlation of each feature with each target, as (features, outputs)."""
        return (self.columns @ self.targets.T.astype(np.float32)).astype(np.float64)

    def _adjust(self, weighted: np.ndarray) -> np.ndarray:
        least = _NOTHING_LEFT * np.linalg.norm(weighted, axis=1)
        return unit_rows(weighted - (weighted @ self._basis.T) @ self._basis, least)

    def _targets(self, gradient: np.ndarray, data: SelectionData) -> np.ndarray:
        """The gradient of each output at length 1, so that a rare class counts as any other."""
        if gradient.shape[1] > _MOST_OUTPUTS:
            gradient = gradient[
                :, np.argsort(-np.bincount(data.target), kind="stable")[:_MOST_OUTPUTS]
            ]
        return unit_rows(gradient.T / self.roots, 1e-9)

    def _blocks(self) -> list[slice]:
        step = max(_BLOCK_CELLS // len(self.roots), 1)
        return [slice(start, start + step) for start in range(0, len(self.columns), step)]


def _levels(column: np.ndarray) -> np.ndarray:
    """An indicator of each value, if there are few: batch 2 need not lie between 1 and 3."""
    values = np.unique(column)
    is_batch = 2 < len(values) <= min(MOST_BATCHES, len(column) / 5)
    return column == values[: len(values) * is_batch, None]
