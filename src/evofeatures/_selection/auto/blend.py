"""The default method's learner: ridge regression and histogram boosting, blended out of fold.

Trees find curves and interactions. Ridge finds many weak effects, and the small differences
between the columns of a spectrum. A lookup table stands in for both where it does better.
Classes are predicted as probabilities, and scored by their squared error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from evofeatures._linear.folds import Split
from evofeatures._measures.moments import standardised
from evofeatures._selection.auto.lookup import as_outputs, cell_means
from evofeatures._selection.dataset import SelectionData, scaled

_RIDGE_PENALTIES = np.array([1e-9, 1e-7, 1e-5, 1e-3, 1e-2, 1e-1, 1.0])  # For each training row.
_LEAST_INVERTED_PENALTY = 1e-7  # With less, rounding would spoil the updates of an inverse.
# Few, quick trees: they only rank columns and compare subsets.
_N_ROUNDS, _LEARNING_RATE, _N_LEAVES, _N_BINS = 20, 0.3, 12, 32
_MOST_TREES, _MOST_BOOSTED_CLASSES = 100, 30
_ROWS_IN_A_CELL = 3
_SHUFFLED_CELLS, _FEWEST_SHUFFLED_ROWS, _BATCH_CELLS = 20_000, 250, 2**18


@dataclass(frozen=True)
class BlendFit:
    """One subset's models. Predictions are out of fold, (tested rows, outputs), less the mean."""

    mask: np.ndarray
    units: np.ndarray  # The unit of each column of `inputs`.
    inputs: np.ndarray  # (tested rows, columns)
    trees: list[Any]  # For each split; None where none were fitted.
    penalty: float
    linear: np.ndarray
    boosted: np.ndarray
    linear_weight: float
    boosted_weight: float
    blended: np.ndarray


class Blend:
    """Fits subsets on each of `splits`. `rows` lists their test rows, split after split."""

    def __init__(
        self,
        data: SelectionData,
        splits: list[Split],
        seed: int,
        boosts: bool,
        check_time: Callable[[], None],
    ) -> None:
        self._data, self._splits, self._seed, self._check_time = data, splits, seed, check_time
        self._boosts = boosts and data.n_outputs <= _MOST_BOOSTED_CLASSES
        self._targets = as_outputs(data)
        self._bounds = self._targets.min(), self._targets.max()
        self._weights = np.ones(data.n_rows) if data.weights is None else data.weights
        self._weights = self._weights / self._weights.mean()
        self._inputs, self._units = self._inputs_by_split()
        self.rows = np.concatenate([test for _, test in splits])
        ends = np.cumsum([0, *(len(test) for _, test in splits)])
        self._parts = [slice(start, stop) for start, stop in pairwise(ends)]
        means = [self._mean(self._targets, train) for train, _ in splits]
        self._means, self._truth = np.repeat(means, np.diff(ends), 0), self._targets[self.rows]
        self._null_loss = 1.0
        self._null_loss = float(self.row_losses(0.0).mean()) or 1.0

    def fit(self, mask: np.ndarray) -> BlendFit:
        """Cross-validate ridge and boosting on a subset; blend by non-negative least squares."""
        is_used = np.append(mask, True)[self._units]
        inputs, trees, boosted, by_penalty = [], [], [], []
        for columns, (train, test), part in zip(
            self._inputs, self._splits, self._parts, strict=True
        ):
            self._check_time()
            table = np.ascontiguousarray(columns[is_used].T)
            inputs.append(table[test])
            by_penalty.append(self._ridge_predictions(table, train, test))
            trees.append(self._fit_trees(table[train], train))
            boosted.append(self._tree_predictions(trees[-1], inputs[-1], part))
        ridges = np.concatenate(by_penalty, axis=1)
        best = int(self.row_losses(ridges).mean(axis=1).argmin())
        models = ridges[best], np.vstack(boosted)
        roots = np.sqrt(self._weights[self.rows])[:, None]
        design = [((self.predictions(own) - self._means) * roots).ravel() for own in models]
        weights = optimize.nnls(np.transpose(design), ((self._truth - self._means) * roots).ravel())
        candidates = [np.tensordot(weights[0], models, 1), *self._cell_means(is_used)]
        blended = min(candidates, key=lambda own: self.row_losses(own).mean())
        parts = self._units[is_used], np.vstack(inputs), trees, float(_RIDGE_PENALTIES[best])
        return BlendFit(mask, *parts, *models, weights[0][0], weights[0][1], blended)

    def predictions(self, change: Any, part: slice = slice(None)) -> np.ndarray:
        """The training mean plus `change`, within the range of the target."""
        return np.clip(self._means[part] + change, *self._bounds)

    def row_losses(self, change: Any, part: slice = slice(None)) -> np.ndarray:
        """Weighted squared errors, scaled so that those of a constant have a mean of 1."""
        errors = np.square(self.predictions(change, part) - self._truth[part]).sum(axis=-1)
        return errors * (self._weights[self.rows[part]] / self._null_loss)

    def normal_equations(self, fit: BlendFit) -> tuple[np.ndarray, np.ndarray]:
        """X'X + penalty and X'y of the fit's ridge on the tested rows, scaled as losses are."""
        weights = self._weights[self.rows] / self._weights[self.rows].sum()
        weighted = (fit.inputs - weights @ fit.inputs) * np.sqrt(weights)[:, None]
        truth = self._truth * np.sqrt(weights / self._null_loss)[:, None]
        ridge = max(fit.penalty, _LEAST_INVERTED_PENALTY) * np.eye(len(fit.units))
        return weighted.T @ weighted + ridge, weighted.T @ truth

    def tree_importances(self, fit: BlendFit, rng: np.random.Generator) -> np.ndarray:
        """For each unit, about how much the trees' held-out loss would rise without it.

        That is half of what it rises by when the unit's cells are taken from other rows.
        """
        units, rises, n_rows = np.flatnonzero(fit.mask), np.zeros(len(fit.mask)), 0
        most_rows = max(_SHUFFLED_CELLS // max(len(units), 1), _FEWEST_SHUFFLED_ROWS)
        for trees, whole in zip(fit.trees, self._parts, strict=True):
            part = slice(whole.start, min(whole.stop, whole.start + most_rows))
            inputs = fit.inputs[part]
            donors = fit.inputs[whole][rng.permutation(whole.stop - whole.start)[: len(inputs)]]
            before, n_rows = self.row_losses(fit.boosted[part], part).sum(), n_rows + len(inputs)
            step = max(_BATCH_CELLS // inputs.size, 1)
            for start in range(0, len(units) * (trees is not None), step):
                self._check_time()
                batch = units[start : start + step]
                shuffled = np.where((fit.units == batch[:, None])[:, None], donors, inputs)
                after = self.row_losses(self._tree_predictions(trees, shuffled, part), part)
                rises[batch] += after.sum(axis=1) - before
        return rises / n_rows / 2

    def _ridge_predictions(
        self, table: np.ndarray, train: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        """Ridge's predictions, as (penalties, test rows, outputs), by one eigendecomposition."""
        centred = table - self._mean(table, train)
        roots = np.sqrt(self._weights[train] / self._weights[train].sum())[:, None]
        weighted = centred[train] * roots
        values, vectors = np.linalg.eigh(weighted.T @ weighted)
        rotated = vectors.T @ (weighted.T @ (self._targets[train] * roots))
        shrunk = rotated / (np.maximum(values, 0) + _RIDGE_PENALTIES[:, None])[:, :, None]
        return centred[test] @ (vectors @ shrunk)

    def _cell_means(self, is_used: np.ndarray) -> list[np.ndarray]:
        """The predictions of a lookup table, if the columns have few enough combinations."""
        cells, most = np.zeros(self._data.n_rows, np.int64), self._data.n_rows // _ROWS_IN_A_CELL
        for column in self._inputs[0][is_used]:
            cells = pd.factorize(cells * len(cells) + pd.factorize(column)[0])[0]
            if cells.max() >= most:
                return []
        return [cell_means(cells, self._targets, self._weights, self._splits)]

    def _fit_trees(self, inputs: np.ndarray, train: np.ndarray) -> Any:
        data, is_numbers = self._data, self._data.classes is None
        target = self._targets[train, 0] if is_numbers else data.target[train]
        if not self._boosts or inputs.size == 0 or np.ptp(target) == 0:
            return None
        kind = HistGradientBoostingRegressor if is_numbers else HistGradientBoostingClassifier
        trees = kind(
            max_iter=min(_N_ROUNDS, -(-_MOST_TREES // self._targets.shape[1])),
            learning_rate=_LEARNING_RATE,
            max_leaf_nodes=_N_LEAVES,
            max_bins=_N_BINS,
            min_samples_leaf=int(np.clip(len(train) // 20, 2, 10)),
            l2_regularization=10.0 if is_numbers else 2.0,  # About ten more rows in each leaf.
            early_stopping=False,
            random_state=self._seed,
        )
        return trees.fit(inputs, target, None if data.weights is None else self._weights[train])

    def _tree_predictions(self, trees: Any, inputs: np.ndarray, part: slice) -> np.ndarray:
        """The trees' predictions less the training mean, for one `part` of the tested rows.

        `inputs` is (rows, columns), or a stack of such tables.
        """
        shape = (*inputs.shape[:-1], self._targets.shape[1])
        if trees is None:
            return np.zeros(shape)
        table = inputs.reshape(-1, inputs.shape[-1])
        if self._data.classes is None:
            return trees.predict(table).reshape(shape) - self._means[part]
        probabilities = np.zeros((len(table), self._data.n_outputs))
        probabilities[:, trees.classes_] = trees.predict_proba(table)
        return probabilities[:, -shape[-1] :].reshape(shape) - self._means[part]

    def _inputs_by_split(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Standardised (columns, rows) for each split, and each column's unit.

        A category's indicators become one column, its level's mean target in the training rows.
        One cut of a tree can then part any high levels from the low ones.
        """
        data, categories = self._data, {}
        for unit in np.flatnonzero(np.bincount(data.unit_of, data.one_hot) > 3):
            own = data.columns[(data.unit_of == unit) & data.one_hot]
            if own.sum(axis=0).max() <= 1:  # A group may hold several categories.
                categories[unit] = (np.arange(1, len(own) + 1) @ own).astype(np.int64)
        is_plain = ~(np.isin(data.unit_of, list(categories)) & data.one_hot)
        plain = scaled(data.columns[is_plain], "standard")
        units = np.append(data.unit_of[is_plain], list(categories)).astype(np.int64)
        if not categories:
            return [plain] * len(self._splits), units
        target, by_split = standardised(data.target * 1.0)[0], []
        for train, _ in self._splits:
            means = []
            for codes in categories.values():
                sums, counts = (
                    np.bincount(codes[train], values * self._weights[train], codes.max() + 1)
                    for values in (target[train], 1.0)
                )
                means.append((sums / (counts + 1))[codes])
            by_split.append(np.vstack([plain, scaled(np.array(means), "standard")]))
        return by_split, units

    def _mean(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self._weights[rows] @ table[rows] / self._weights[rows].sum()
