"""One benchmark run: fit on the training rows, then measure everything worth keeping."""

import json
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import is_classifier
from threadpoolctl import threadpool_limits

from evofeatures._core.routing import fit_routed
from evofeatures._evaluation.datasets import Dataset
from evofeatures._evaluation.describe import seeded
from evofeatures._evaluation.store import RunResult
from evofeatures._tables.frames import take_rows

_CURVE_POINTS = 12


@dataclass(frozen=True)
class Trial:
    """What a worker needs for one run. `downstream` is None unless `estimator` only transforms."""

    key: str
    estimator: Any
    downstream: Any
    seed: int
    train: np.ndarray
    test: np.ndarray
    curves: bool
    score_front: bool


def measure(dataset: Dataset, trial: Trial) -> RunResult:
    """Do one run. An exception becomes a failed result; only Ctrl-C is raised."""
    try:
        with threadpool_limits(1):
            return _Run(dataset, trial).outcome()
    except (Exception, SystemExit) as error:
        return RunResult(error=f"{type(error).__name__}: {error}")


def fit_uninterrupted(
    estimator: Any, X: Any, y: Any, groups: Any = None, weights: Any = None
) -> Any:
    """Fit, and raise KeyboardInterrupt if an estimator caught Ctrl-C and stopped early."""
    fit_routed(estimator, X, y, sample_weight=weights, groups=groups)
    for part in (estimator, *estimator.get_params().values()):
        if getattr(part, "stop_reason_", None) == "interrupted":
            raise KeyboardInterrupt
    return estimator


def score_predictions(y: Any, predicted: Any, classification: bool) -> dict[str, float]:
    """The benchmark's metrics by name: R2 and RMSE, or three kinds of accuracy."""
    if not classification:
        return {
            "r2": float(metrics.r2_score(y, predicted)),
            "rmse": float(metrics.root_mean_squared_error(y, predicted)),
        }
    confusion = metrics.confusion_matrix(y, predicted)
    members, right = confusion.sum(axis=1), np.diag(confusion)
    wrong_about_class = members + confusion.sum(axis=0) - 2 * right
    return {
        "accuracy": float(right.sum() / len(y)),
        "balanced_accuracy": float(np.mean(right[members > 0] / members[members > 0])),
        "ovr_accuracy": float(1 - wrong_about_class.mean() / len(y)),
    }


class _Run:
    def __init__(self, dataset: Dataset, trial: Trial) -> None:
        self.trial = trial
        self.columns = dataset.columns
        self.X, self.y = take_rows(dataset.X, trial.train), dataset.y[trial.train]
        self.X_test, self.y_test = take_rows(dataset.X, trial.test), dataset.y[trial.test]
        self.classification = is_classifier(
            trial.estimator if trial.downstream is None else trial.downstream
        )

    def outcome(self) -> RunResult:
        model = seeded(self.trial.estimator, self.trial.seed)
        cpu, wall = time.process_time(), time.perf_counter()
        fit_uninterrupted(model, self.X, self.y)
        times = {
            "cpu_seconds": round(time.process_time() - cpu, 4),
            "wall_seconds": round(time.perf_counter() - wall, 4),
        }
        measures: dict[str, Any] = self._scores(model) | times
        for name in ("model_size", "search_score", "n_iter"):
            if np.isscalar(value := getattr(model, f"{name}_", None)):
                measures[name] = float(value)  # type: ignore[arg-type]
        selected = None
        if hasattr(model, "get_support"):
            selected = [self.columns[index] for index in model.get_support(indices=True)]
            measures |= {"n_selected": len(selected), "n_columns": len(self.columns)}
        return RunResult(
            measures=measures,
            selected=selected,
            history=self._history(model),
            pareto_front=self._front(model),
        )

    def _scores(
        self, model: Any, reported: tuple[str, ...] = ("test", "train")
    ) -> dict[str, float]:
        parts = {"test": (self.X_test, self.y_test), "train": (self.X, self.y)}
        if self.trial.downstream is not None:
            parts = {part: (model.transform(X), y) for part, (X, y) in parts.items()}
            model = fit_uninterrupted(
                seeded(self.trial.downstream, self.trial.seed), *parts["train"]
            )
        return {
            f"{name}_{part}": score
            for part, (X, y) in parts.items()
            if part in reported
            for name, score in score_predictions(y, model.predict(X), self.classification).items()
        }

    def _history(self, model: Any) -> dict[str, list[Any]] | None:
        history = pd.DataFrame(getattr(model, "history_", None)).select_dtypes("number")
        columns = {str(name): values.to_numpy(float) for name, values in history.items()}
        if self.trial.curves and columns and hasattr(model, "warm_start"):
            columns |= self._test_curves(len(history))
        # Six digits are plenty for a curve, and halve the size of a record.
        return {name: [float(f"{v:.6g}") for v in vs] for name, vs in columns.items()} or None

    def _test_curves(self, length: int) -> dict[str, np.ndarray]:
        """Replay the search by warm starts, so that the timed fit never pauses for test rows."""
        replay = seeded(self.trial.estimator, self.trial.seed).set_params(warm_start=True)
        curves: dict[str, np.ndarray] = defaultdict(lambda: np.full(length, np.nan))
        for iteration in np.unique(np.geomspace(1, max(length - 1, 1), _CURVE_POINTS).round()):
            fit_uninterrupted(replay.set_params(max_iter=int(iteration)), self.X, self.y)
            for name, score in self._scores(replay, reported=("test",)).items():
                curves[name][min(int(iteration), length - 1)] = score
        return curves

    def _front(self, model: Any) -> list[dict[str, Any]] | None:
        if getattr(model, "pareto_front_", None) is None:
            return None
        front = pd.DataFrame(model.pareto_front_).drop(columns="formula", errors="ignore")
        rows = json.loads(front.to_json(orient="records", double_precision=15))
        if self.trial.score_front:
            for label, row in zip(front.index, rows, strict=True):
                row |= self._scores(model.pick(label), reported=("test",))
        return rows
