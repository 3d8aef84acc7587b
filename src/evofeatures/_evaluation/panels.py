"""What an assessment adds for our selector: its own baselines, and its score at each size."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from evofeatures._estimators.selector import FeatureSelector
from evofeatures._evaluation import fitted
from evofeatures._evaluation.baselines import COVARIATES
from evofeatures._evaluation.lasso import Lasso, LassoClassifier

_SIZES = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100)


def panel_baselines(search: Any, task: str) -> dict[str, Any]:
    """A selector's extra baselines: the lasso under its cap, and any covariates alone."""
    selector = fitted.steps(search)[0]
    if not isinstance(selector, FeatureSelector):
        return {}
    kind, covariates = (
        LassoClassifier if task == "classification" else Lasso,
        selector._result.covariates,
    )
    models = {"lasso": kind(task, covariates, selector.max_features)}
    return models | ({COVARIATES: kind(task, covariates, 0)} if covariates else {})


def panels_by_size(search: Any) -> Iterator[tuple[int, Any]]:
    """Yield (number of markers, picked selector) for a selector's front, at some round sizes."""
    if isinstance(search, FeatureSelector):
        result = search._result
        sizes = np.array([len(panel.columns) - len(result.covariates) for panel in result.front])
        rows = sizes.searchsorted([*_SIZES, sizes[result.chosen]], "right") - 1
        for row in np.unique(rows[rows >= 0]).tolist():
            yield int(sizes[row]), search.pick(row)


def score_by_size(
    by_fold: list[dict[int, float]], interval: Callable[[np.ndarray], tuple[float, float]]
) -> pd.DataFrame:
    """Tabulate the mean held-out score, and its interval, by the number of markers.

    At each size, every fold gives its largest panel of no more markers.
    """
    scores = pd.DataFrame(by_fold).T.sort_index()
    largest = scores.index.max() if len(scores) else 0
    sizes = sorted({*(size for size in _SIZES if size < largest), largest} - {0})
    rows = {
        size: (own.mean(), *interval(own.to_numpy()))
        for size, own in scores.ffill().reindex(sizes, method="ffill").dropna().iterrows()
    }
    table = pd.DataFrame.from_dict(rows, "index", columns=["score", "low", "high"])
    return table.rename_axis("markers")
