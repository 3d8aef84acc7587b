"""How a fitted model's output responds to each column of the table."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

from evofeatures._estimators.fitting import row_weights
from evofeatures._evaluation import fitted
from evofeatures._evaluation.assess import task_of
from evofeatures._evaluation.baselines import on_raw_table
from evofeatures._evaluation.datasets import names_or_positions
from evofeatures._evaluation.formatting import amount
from evofeatures._losses.by_name import LossChoice
from evofeatures._losses.totals import MEAN_LOSSES
from evofeatures._model.predict import scores
from evofeatures._tables import dates, roles
from evofeatures._tables.dirt import DataWarning
from evofeatures._tables.encoding import read_column
from evofeatures._tables.frames import as_table
from evofeatures._tables.target import read_target

_GRID_POINTS, _MOST_LEVELS = 50, 12
_MOST_ROWS, _MOST_CELLS = 400, 200_000


class Response:
    """A fitted model with its data. A selector or constructor is given its usual learner."""

    def __init__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> None:
        check_is_fitted(model)
        table = as_table(X)
        if len(table) != len(y):
            raise ValueError(f"X has {len(table):,} rows, but y has {len(y):,}.")
        target = read_target(y, getattr(model, "_task", None) or task_of(model))
        self.search, self.task, self.classes = fitted.steps(model)[0], target.task, target.classes
        self.y: Any = target.values if self.classes is None else self.classes[target.values]
        self.target_name = str(getattr(y, "name", None) or "target")
        if self.task == "survival":
            self.y = pd.DataFrame({"time": self.y[:, 0], "event": self.y[:, 1] > 0})
            self.target_name = "survival"
        self.X, self._rows = pd.DataFrame(table).iloc[target.rows], target.rows
        self.weights = None
        if sample_weight is not None:
            self.weights = row_weights(sample_weight, len(y), target.rows)
        self.names = names_or_positions(table)
        mask = fitted.used_columns(model)
        self.used = self.names if mask is None else np.array(self.names, object)[mask].tolist()
        self.predictor, self.measure = model, self.target_name
        self.exposure: pd.Series | None = None  # By each row's position in the table given.
        self._fitted: np.ndarray | None = None
        self._formula = getattr(model, "_formula", None) if fitted.predicts(model) else None
        if not fitted.predicts(model):
            self._attach_learner(model)
        n_rows = min(len(self.X), _MOST_ROWS, max(_MOST_CELLS // max(self.X.shape[1], 1), 20))
        self._sample = self.X.sample(n_rows, random_state=0)
        if self._formula and self._formula.exposure is not None:
            self._take_rates(self._formula.exposure)

    def predictions(self) -> pd.DataFrame:
        """Predict the rows given, in the form of an assessment's `predictions`."""
        rows = pd.DataFrame({"row": self._rows, "predicted": self.predictor.predict(self.X)})
        if self.task == "survival":
            rows = rows.assign(actual=self.y["time"], event=self.y["event"])
        else:
            rows["actual"] = self.y
        if hasattr(self.predictor, "predict_proba"):
            names = [f"probability_{label}" for label in self.predictor.classes_.tolist()]
            shares = pd.DataFrame(self._output(self.X), columns=names)
            rows = rows.join(shares.iloc[:, 1].rename("probability") if len(names) == 2 else shares)
        return rows if self.weights is None else rows.assign(weight=self.weights)

    def own_score(self) -> str | None:
        """A formula's score on the rows given, in words such as "has an R2 of 0.9"; else None."""
        model = self.predictor
        if self._formula is None or not getattr(model, "_loss", LossChoice()).is_available:
            return None
        with _ignoring_data_warnings():
            if self.classes is not None and len(self.classes) == 2:
                is_second = self.y == model.classes_[1]
                area = roc_auc_score(is_second, self.fitted(), sample_weight=self.weights)
                accuracy = model.score(self.X, self.y, self.weights)
                return f"has an accuracy of {accuracy:.3f} and an AUC of {area:.3f}"
            if self.task != "regression":
                name = "a concordance" if self.task == "survival" else "an accuracy"
                return f"has {name} of {model.score(self.X, self.y, self.weights):.3f}"
            weights = np.ones(len(self.y)) if self.weights is None else self.weights
            exposure = None if self.exposure is None else self.exposure.to_numpy()
            loss = model._loss.on(self.y, weights, exposure)
            share = loss.explained(scores(self._formula, model._encode(self.X))[:, 0])
        if loss.name == "squared_error":
            return f"has an R2 of {share:.3f}"
        return f"explains {share:.3f} of the deviance" if np.isfinite(share) else None

    def totals(self) -> str | None:
        """A sentence on the observed and the fitted total, if the model predicts a mean."""
        has_mean = self._formula and self.search._loss.name in MEAN_LOSSES
        if not has_mean or (self.classes is not None and len(self.classes) > 2):
            return None
        masses, observed, fitted, what = (
            self.masses(),
            self.outcomes(),
            self.fitted(),
            self.target_name,
        )
        if self.classes is not None:
            rarer = int(masses @ fitted < masses.sum() / 2)
            label = self.predictor.classes_.tolist()[rarer]
            observed, fitted, what = self.y == label, fitted if rarer else 1 - fitted, repr(label)
        found, given = amount(masses @ observed), amount(masses @ fitted)
        return f"The total of {what} is {found}, and the formula gives {given}."

    def outcomes(self) -> np.ndarray:
        """The target, per unit of any exposure."""
        return self.y if self.exposure is None else self.y / self.exposure.to_numpy()

    def fitted(self) -> np.ndarray:
        """The model's predictions of `outcomes`, or the probability of the last class."""
        if self._fitted is None:
            self._fitted = self._output(self.X)[:, -1]
        return self._fitted if self.exposure is None else self._fitted / self.exposure.to_numpy()

    def masses(self) -> np.ndarray:
        """Each row's weight times its exposure: its weight in a mean of `outcomes`."""
        masses = np.ones(len(self.y)) if self.weights is None else self.weights
        return masses if self.exposure is None else masses * self.exposure.to_numpy()

    def importance(self) -> pd.Series:
        """Permutation importance: each used column's share of the output's change if shuffled."""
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

        There is a column for the prediction, the relative hazard, or each class's probability.
        """
        cells = self._column(self.X, name)
        values = self.values(name).dropna()
        if values.dtype.kind in "fM":
            ranks = np.linspace(0.01, 0.99, _GRID_POINTS) * (len(values) - 1)
            grid = values.sort_values().iloc[ranks.round().astype(int)].drop_duplicates()
        else:
            common = values.value_counts().index[:_MOST_LEVELS]
            grid = values[values.isin(common)].drop_duplicates().sort_values(key=self._order(name))
            grid = grid.astype(str)
        settings = cells.iloc[grid.index.repeat(len(self._sample))]
        stacked = pd.concat([self._sample] * len(grid))
        outputs = self._output(self._replace(stacked, name, settings))
        means = outputs.reshape(len(grid), len(self._sample), -1).mean(axis=1)
        if self.task == "survival":
            means = np.exp(np.minimum(means - self._output(self._sample).mean(), 700))
        columns = [self.target_name] if self.classes is None else self.predictor.classes_
        return pd.DataFrame(means, grid.to_numpy(), columns)

    def values(self, name: str) -> pd.Series:
        """A column as floats, dates or text, whatever way its cells are written."""
        cells = self._column(self.X, name).reset_index(drop=True)
        role = roles.infer_role(cells)
        if role in ("boolean", "category", "code"):
            return cells.astype(object)
        order = dates.date_order(cells) if role in ("date", "instant") else None
        return pd.Series(read_column(cells, role, order))

    def _order(self, name: str) -> Callable[[pd.Series], pd.Series]:
        """Sorts the levels of an ordered category by that order, and others by name."""
        encoding = getattr(self.search, "_encoding", None)
        order = encoding.orders.get(name, ()) if encoding else ()
        ranks = {level: rank for rank, level in enumerate(order)}
        return lambda levels: levels.map(ranks) if ranks else levels.astype(str)

    def _take_rates(self, feature: int) -> None:
        """Read the exposure, and set it to 1 in the sample, so that its outputs are rates."""
        name = self.names[self.search._encoding.sources[feature]]
        with _ignoring_data_warnings():
            self.exposure = pd.Series(self.search._encode(self.X)[:, feature], self._rows)
        self._sample = self._replace(self._sample, name, pd.Series(np.ones(len(self._sample))))
        self.measure = f"{self.target_name} per {name}"

    def _attach_learner(self, transformer: Any) -> None:
        """Make a predictor of a selector or constructor: its locked model, or a fitted learner."""
        learner = on_raw_table(fitted.learner_after(transformer, self.task))
        if hasattr(transformer, "get_support"):  # Thousands of unused columns would only cost time.
            transformer.transform(self.X.head(1))  # Refuses a table with other columns.
            whole = self.X
            self.X, self.names = fitted.output(transformer, self.X), self.used
            if fitted.is_panel(transformer):
                self.predictor, self.X = transformer._locked_on(whole)
                self.names = self.X.columns.tolist()
            else:
                self.predictor = learner.fit(self.X, self.y)
        else:
            learner.fit(transformer.transform(self.X), self.y)
            self.predictor = make_pipeline(transformer, learner)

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
        """The model's output as a matrix: a prediction, or a column for each class."""
        with _ignoring_data_warnings():
            if hasattr(self.predictor, "predict_proba"):
                return self.predictor.predict_proba(table)
            predicted = self.predictor.predict(table)[:, None]
        return predicted if self.classes is None else 1.0 * (predicted == self.predictor.classes_)


def _ignoring_data_warnings() -> Any:
    """Ignore DataWarning: rows that are made up for a plot would raise it needlessly."""
    return warnings.catch_warnings(action="ignore", category=DataWarning)
