"""Scores each run's Pareto front against the fronts of all runs on its data set."""

from typing import Any

import numpy as np
import pandas as pd

from evofeatures._core.settings import unknown_name
from evofeatures._selection.orders import hypervolume

RATIO = "hypervolume_ratio"
_MARGIN = 0.1  # Of the range of the scores, so that the worst point still adds some area.


def add_hypervolume_ratio(results: pd.DataFrame, score: str = "score") -> pd.DataFrame:
    """Add the metric `hypervolume_ratio`, which rates each run's Pareto front from 0 to 1.

    It is the area that the front dominates, divided by that of all the fronts on its data set
    together. The axes are a front's `size` and `score`: the search's own, or after a run with
    `score_front` a test score such as `"accuracy_test"`. A failed run has 0, and a method with no
    front NaN.

    The area starts at a score of 0, or if none is positive, a tenth of their range below the worst.
    It ends at the number of columns, or just past the largest model if that is more.
    """
    fronts = results.get("pareto_front", pd.Series(None, results.index, object))
    has_front = np.array([isinstance(front, list) for front in fronts])
    if not has_front.any():
        raise ValueError("No run has a Pareto front: the methods need a `pareto_front_`.")
    ratios = np.where(results["method"].isin(results["method"][has_front]), 0.0, np.nan)
    for dataset in results["dataset"][has_front].unique():
        own = has_front & (results["dataset"] == dataset).to_numpy()
        ratios[own] = _ratios(results[own], score)
    return results.assign(**{RATIO: ratios})


def _ratios(runs: pd.DataFrame, score: str) -> list[float]:
    """The hypervolume ratio of each of one data set's runs."""
    rows = [row for front in runs["pareto_front"] for row in front]
    _check_comparable(rows, score)
    points = np.array([(row["size"], row[score]) for row in rows], float)
    sizes, scores = points.T
    # Areas reach to all of a selector's columns, or else to just past the largest model.
    widest = np.fmax(runs["n_columns"].max() if "n_columns" in runs else 0, sizes.max() + 1)
    best, worst = np.nanmax(scores), np.nanmin(scores)
    floor = 0.0 if best > 0 else worst - (_MARGIN * (best - worst) or 1.0)
    points = np.column_stack(
        [sizes / widest, np.nan_to_num((best - scores) / (best - floor), nan=1)]
    )
    fronts = np.split(points, runs["pareto_front"].map(len).cumsum().to_numpy()[:-1])
    pooled = hypervolume(points)
    return [hypervolume(front) / pooled for front in fronts]


def _check_comparable(rows: list[dict[str, Any]], score: str) -> None:
    """Raise ValueError unless every row of every front has `score`, of one kind."""
    shared = set.intersection(*map(set, rows))
    if score not in shared - {"features", "score_kind"}:
        valid = sorted(name for name in shared if name == "score" or name.endswith("_test"))
        error = unknown_name("score of a front", score, valid)
        raise ValueError(f"{error} Test scores need a run with score_front (--score-front).")
    kinds = sorted({str(row.get("score_kind")) for row in rows})
    if score == "score" and len(kinds) > 1:
        raise ValueError(
            f"Fronts scored by {kinds[0]!r} and by {kinds[1]!r} cannot be pooled. Run with "
            "score_front (--score-front), and compare a test score such as 'accuracy_test'."
        )
