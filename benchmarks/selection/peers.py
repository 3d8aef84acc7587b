"""Whole searches beside sklearn-genetic-opt and mafese, and ReliefF beside skrebate.

The peers are not dependencies: install them in an environment of their own. Each runs first, and
our genetic algorithm then gets at least as many evaluations of the same 5-NN on the same kind of
split. Our time includes reading the table; kernels are compiled beforehand.
"""

import math
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import load, parser, show
from sklearn.model_selection import ShuffleSplit, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier

from evofeatures import FeatureSelector

POPULATION = 30


class CountedNeighbours(KNeighborsClassifier):
    n_fits = 0

    def fit(self, X: Any, y: Any) -> Any:
        CountedNeighbours.n_fits += 1
        return super().fit(X, y)


def timed(fit: Callable[..., Any], *data: Any) -> tuple[Any, float]:
    started = time.process_time()
    return fit(*data), time.process_time() - started


def genetic_opt(X: np.ndarray, y: np.ndarray) -> tuple[Any, float]:
    from sklearn_genetic import GAFeatureSelectionCV

    cv = StratifiedKFold(10, shuffle=True, random_state=0)
    peer = GAFeatureSelectionCV(
        CountedNeighbours(), cv=cv, population_size=POPULATION, generations=4, verbose=False
    )
    return cv, timed(peer.fit, X, y)[1]


def mafese(X: np.ndarray, y: np.ndarray) -> tuple[Any, float]:
    from mafese import MhaSelector

    budget = {"epoch": 50, "pop_size": POPULATION}
    peer = MhaSelector(estimator=CountedNeighbours(), optimizer_paras=budget, seed=0, verbose=False)
    return ShuffleSplit(1, test_size=0.2, random_state=0), timed(peer.fit, X, y)[1]


def searches(folder: Path) -> pd.DataFrame:
    rows = []
    for name in ("colon", "musk1"):
        X, y = load(folder, name)
        y = np.unique(y, return_inverse=True)[1]
        for package, search in (("sklearn-genetic-opt", genetic_opt), ("mafese", mafese)):
            CountedNeighbours.n_fits = 0
            cv, theirs = search(X, y)
            count = CountedNeighbours.n_fits // cv.get_n_splits()
            selector = FeatureSelector(
                "ga", estimator=KNeighborsClassifier(), cv=cv, random_state=0
            )
            selector.set_params(max_iter=1).fit(X, y)
            selector.set_params(max_iter=math.ceil((count - POPULATION) / (POPULATION - 1)))
            ours = timed(selector.fit, X, y)[1]
            own_count = selector.history_["n_evaluations"].iloc[-1]
            rows.append(
                (
                    name,
                    f"{package} {version(package)}",
                    count,
                    own_count,
                    theirs,
                    ours,
                    theirs / ours,
                )
            )
    columns = [
        "set",
        "peer",
        "its evaluations",
        "ours",
        "its seconds",
        "our seconds",
        "times faster",
    ]
    return pd.DataFrame(rows, columns=columns).set_index("set")


def relief(folder: Path) -> pd.DataFrame:
    from skrebate import ReliefF

    rows = []
    for name in ("wbcd", "musk1", "apple_small"):
        X, y = load(folder, name)
        peer, theirs = timed(ReliefF(n_neighbors=10 if len(y) > 22 else 5).fit, X, y)
        selector = FeatureSelector("relieff", method_params={"n_neighbors": peer.n_neighbors})
        ours = timed(selector.fit(X, y).fit, X, y)[1]
        gap = np.abs(selector.scores_ - peer.feature_importances_).max()
        rows.append((name, theirs, ours, theirs / ours, f"{gap:.0e}"))
    columns = [
        "set",
        f"skrebate {version('skrebate')}, s",
        "ours, s",
        "times faster",
        "largest difference",
    ]
    return pd.DataFrame(rows, columns=columns).set_index("set")


if __name__ == "__main__":
    studies = {study.__name__: study for study in (searches, relief)}
    options = parser(__doc__)
    options.add_argument("study", choices=studies)
    arguments = options.parse_args()
    show(arguments.study, studies[arguments.study](arguments.data), 3)
