"""The ways to choose a panel that `panels.py` compares. A peer gives its columns' positions."""

from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from simulations import Study
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import LogisticRegression, lars_path
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import scale

from evofeatures import FeatureSelector


def is_numbers(study: Study) -> bool:
    return study.y.dtype.kind == "f"


def ours(study: Study, seed: int, **params: Any) -> FeatureSelector:
    task = "regression" if is_numbers(study) else "classification"
    selector = FeatureSelector(task=task, covariates=study.covariates, random_state=seed, **params)
    return selector.fit(study.X, study.y, groups=study.groups)


def lasso(study: Study, count: int) -> np.ndarray:
    """At the least penalty that keeps at most `count` columns."""
    X = scale(study.X)
    if is_numbers(study):
        path = lars_path(X, study.y - study.y.mean(), method="lasso", max_iter=3 * count)[2].T
        return np.flatnonzero([slopes for slopes in path if np.count_nonzero(slopes) <= count][-1])
    low, high, kept = 1 / len(X), 300 / len(X), np.empty(0, int)
    for _ in range(10):
        middle = (low * high) ** 0.5
        one = LogisticRegression(
            C=middle, l1_ratio=1, solver="liblinear", intercept_scaling=20, tol=1e-3, random_state=0
        )
        fits = OneVsRestClassifier(one).fit(X, study.y).estimators_
        used = np.flatnonzero(np.vstack([fit.coef_ for fit in fits]).any(axis=0))
        low, high, kept = (middle, high, used) if len(used) <= count else (low, middle, kept)
        if len(kept) == count:
            break
    return kept


def best_subset(study: Study, count: int) -> np.ndarray:
    import abess

    kind = abess.LogisticRegression if len(set(study.y)) == 2 else abess.MultinomialRegression
    kind = abess.LinearRegression if is_numbers(study) else kind
    fixed = study.covariates or []
    y = study.y if is_numbers(study) else np.unique(study.y, return_inverse=True)[1]
    varying = np.flatnonzero(study.X.std(axis=0) > 0)
    model = kind(support_size=[count + len(fixed)], always_select=fixed or None)
    slopes = model.fit(scale(study.X[:, varying]), y).coef_
    return varying[slopes.reshape(len(varying), -1).any(axis=1)]


def f_test(study: Study, count: int) -> np.ndarray:
    return np.argsort(_p_values(study), kind="stable")[:count]


def benjamini_hochberg(study: Study, level: float) -> np.ndarray:
    return np.flatnonzero(stats.false_discovery_control(_p_values(study)) <= level)


def _p_values(study: Study) -> np.ndarray:
    test = f_regression if is_numbers(study) else f_classif
    return np.nan_to_num(test(study.X, study.y)[1], nan=1.0)


# Each is a function of a study and a seed.
METHODS: dict[str, Any] = {
    "auto": ours,
    "auto, 10": partial(ours, max_features=10),
    "auto, fdr 0.1": partial(ours, fdr=0.1),
    "auto, not evolved": partial(ours, method_params={"evolve": False}),
    "lasso, 10": lambda study, _: lasso(study, 10),
    "abess, 10": lambda study, _: best_subset(study, 10),
    "F test, 10": lambda study, _: f_test(study, 10),
    "Benjamini-Hochberg, 0.1": lambda study, _: benjamini_hochberg(study, 0.1),
}
