"""How a fitted model's output responds to each column of the table."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

from evofeatures._evaluation import fitted
from evofeatures._evaluation.assess import task_of
from evofeatures._evaluation.baselines import on_raw_table
from evofeatures._evaluation.datasets import names_or_positions
from evofeatures._tables import dates, roles
from evofeatures._tables.encoding import read_column
from evofeatures._tables.frames import as_table
from evofeatures._tables.target import read_target

_GRID_POINTS, _MOST_LEVELS = 20, 8
_MOST_ROWS, _MOST_CELLS = 400, 200_000


class Response:
    """A fitted model with its data. A selector or constructor is given its usual learner."""

    def __init__(self, model: Any, X: Any, y: Any) -> None:
        check_is_fitted(model)
        table = as_table(X)
        if len(table) != len(y):
            raise ValueError(f"X has {len(table):,} rows, but y has {len(y):,}.")
        target = read_target(y, task_of(model))
        self.classes = target.classes
        self.y = target.values if self.classes is None else self.classes[target.values]
        self.target_name = str(getattr(y, "name", None) or "target")
        self.X = pd.DataFrame(table).iloc[target.rows]
        self.names = names_or_positions(table)
        mask = fitted.used_columns(model)
        self.used = self.names if mask is None else np.array(self.names, object)[mask].tolist()
        self._predictor = model
        if not hasattr(model, "predict"):
            self._attach_learner(model)
        n_rows = min(len(self.X), _MOST_ROWS, max(_MOST_CELLS // self.X.shape[1], 20))
        self._sample = self.X.sample(n_rows, random_state=0)

    def predictions(self) -> np.ndarray:
        return self._predictor.predict(self.X)

    def importance(self) -> pd.Series:
        """Each used column's share of how far the output moves when that column is shuffled."""
        before, random = self._output(self._sample), np.random.default_rng(0)
        shuffles = [random.permutation(len(before)) for _ in range(5 if len(self.used) < 50 else 1)]
        stacked = pd.concat([self._sample] * len(shuffles))
        moves = pd.Series(0.0, self.used)
        for name in self.used:
            values = self._column(self._sample, name).iloc[np.concatenate(shuffles)]
            after = self._output(self._replace(stacked, name, values))
            moves[name] = np.abs(after - np.tile(before, (len(shuffles), 1))).mean()
        return (moves / (moves.sum() or 1)).sort_values(ascending=False, kind="stable")

    def effect(self, name: str) -> pd.DataFrame:
        """Partial dependence: the mean output with the column set to each of a grid of its values.

        There is a column for the prediction, or for the probability of each class.
        """
        cells = self._column(self.X, name)
        values = self.values(name).dropna()
        if values.dtype.kind in "fM":
            ranks = np.linspace(0.01, 0.99, _GRID_POINTS) * (len(values) - 1)
            grid = values.sort_values().iloc[ranks.round().astype(int)].drop_duplicates()
        else:
            common = values.value_counts().index[:_MOST_LEVELS]
            grid = values[values.isin(common)].drop_duplicates().astype(str).sort_values()
        settings = cells.iloc[grid.index.repeat(len(self._sample))]
        stacked = pd.concat([self._sample] * len(grid))
        outputs = self._output(self._replace(stacked, name, settings))
        means = outputs.reshape(len(grid), len(self._sample), -1).mean(axis=1)
        columns = [self.target_name] if self.classes is None else self._predictor.classes_
        return pd.DataFrame(means, grid.to_numpy(), columns)

    def values(self, name: str) -> pd.Series:
        """A column as floats, dates or text, whatever way its cells are written."""
        cells = self._column(self.X, name).reset_index(drop=True)
        role = roles.infer_role(cells)
        if role in ("boolean", "category", "code"):
            return cells.astype(object)
        order = dates.date_order(cells) if role in ("date", "instant") else None
        return pd.Series(read_column(cells, role, order))

    def _attach_learner(self, transformer: Any) -> None:
        learner = on_raw_table(fitted.learner_after(transformer, self.classes is not None))
        if hasattr(transformer, "get_support"):  # Thousands of unused columns would only cost time.
            transformer.transform(self.X.head(1))  # Refuses a table with other columns.
            self.X, self.names = fitted.output(transformer, self.X), self.used
            self._predictor = learner.fit(self.X, self.y)
        else:
            learner.fit(transformer.transform(self.X), self.y)
            self._predictor = make_pipeline(transformer, learner)

    def _column(self, table: pd.DataFrame, name: str) -> pd.Series:
        if name not in self.names:
            raise ValueError(f"The model does not use a column {name!r}.")
        return table.iloc[:, self.names.index(name)]

    def _replace(self, table: pd.DataFrame, name: str, values: pd.Series) -> pd.DataFrame:
        changed = table.copy(deep=False)
        with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
            changed.isetitem(self.names.index(name), values.array)
        return changed

    def _output(self, table: pd.DataFrame) -> np.ndarray:
        if hasattr(self._predictor, "predict_proba"):
            return self._predictor.predict_proba(table)
        predicted = self._predictor.predict(table)[:, None]
        return predicted if self.classes is None else 1.0 * (predicted == self._predictor.classes_)
