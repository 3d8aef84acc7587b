"""The CPU time of one evaluation, with no cache, on random masks of half the columns.

knn: ten-fold 5-NN against `cross_val_score`.
objectives: 100 evaluations of each filter and wrapper.
Each kNN time is the best of seven. Run it with OMP_NUM_THREADS=1.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import load, parser, show
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from evofeatures._core.threads import Threads
from evofeatures._search.loop import Budget
from evofeatures._selection.dataset import SelectionData
from evofeatures._selection.job import SelectionJob
from evofeatures._selection.objectives import plans
from evofeatures._selection.objectives.base import Objective
from evofeatures._selection.objectives.choose import OBJECTIVES, Scoring
from evofeatures._selection.searches.base import SearchSettings
from evofeatures._selection.space import Space
from evofeatures._selection.statistics import Statistics

FOLDS = StratifiedKFold(10, shuffle=True, random_state=0)


def objective_for(X: np.ndarray, y: np.ndarray, asked: Scoring) -> Objective:
    data = SelectionData.plain(X, y)
    job = SelectionJob(data, Space.plain(X.shape[1]), asked, 0, Threads(), Budget())
    return plans.usual(job, Statistics(data), SearchSettings()).objective


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def by_scikit_learn(X: np.ndarray, y: np.ndarray, masks: np.ndarray) -> list[float]:
    return [
        cross_val_score(KNeighborsClassifier(), X[:, mask], y, cv=FOLDS).mean() for mask in masks
    ]


def knn(folder: Path) -> pd.DataFrame:
    rows = {}
    for name, count in (("colon", 3000), ("musk1", 600), ("madelon", 12)):
        X, y = load(folder, name)
        masks = np.random.default_rng(0).random((count, X.shape[1])) < 0.5
        objective = objective_for(X, y, Scoring(estimator=KNeighborsClassifier(), cv=FOLDS))
        with Threads(1) as one:
            gap = np.abs(1 - objective.losses(masks, one)[:3] - by_scikit_learn(X, y, masks[:3]))
            timings = [
                (
                    seconds(partial(by_scikit_learn, X, y, masks[:3])) / 3,
                    seconds(partial(objective.losses, masks, one)) / count,
                )
                for _ in range(7)
            ]
        theirs, ours = np.min(timings, axis=0)
        rows[f"{name}, {X.shape[0]} x {X.shape[1]}"] = {
            "cross_val_score, ms": 1e3 * theirs,
            "ours, ms": 1e3 * ours,
            "times faster": theirs / ours,
            "largest difference in accuracy": gap.max(),
        }
    return pd.DataFrame(rows).T.rename_axis("set")


def objectives(folder: Path) -> pd.DataFrame:
    columns = {}
    for name in ("wine", "ionosphere", "wbcd"):
        X, y = load(folder, name)
        masks = np.random.default_rng(0).random((100, X.shape[1])) < 0.5
        times = {}
        for objective in OBJECTIVES:
            objective_for(X, y, Scoring(objective)).losses(masks[:1], Threads())  # Compiles.
            losses = objective_for(X, y, Scoring(objective)).losses
            times[objective] = 1e3 * seconds(partial(losses, masks, Threads()))
        columns[f"{name}, ms"] = times
    return pd.DataFrame(columns).rename_axis("objective")


if __name__ == "__main__":
    studies = {study.__name__: study for study in (knn, objectives)}
    options = parser(__doc__)
    options.add_argument("study", choices=studies)
    arguments = options.parse_args()
    show(arguments.study, studies[arguments.study](arguments.data), 3)
