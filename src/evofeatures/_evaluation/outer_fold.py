"""One outer fold of an assessment: the whole search on its training rows, then the baselines."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from threadpoolctl import threadpool_limits

from evofeatures._evaluation import baselines, fitted
from evofeatures._evaluation.describe import seeded
from evofeatures._evaluation.measure import fit_whole
from evofeatures._tables.frames import Table, take_rows

EVOLUTION = "evolution"


@dataclass(frozen=True, eq=False)
class Study:
    """What all folds share. `targets` holds the true target, then each shuffled one."""

    estimator: Any
    learner: Any
    X: Table
    targets: list[np.ndarray]
    groups: np.ndarray | None
    classification: bool
    scoring: Any
    with_baselines: bool


class Fold(NamedTuple):
    target: int
    number: int
    seed: int
    train: np.ndarray
    test: np.ndarray


class FoldResult(NamedTuple):
    scores: dict[str, float]
    search_score: float
    search_is_comparable: bool
    used: np.ndarray | None
    predicted: np.ndarray


def run_fold(study: Study, fold: Fold) -> FoldResult:
    y, scorer = study.targets[fold.target], get_scorer(study.scoring)
    unit = None
    if study.scoring == "r2" and not study.classification:  # R2 is the same in any unit.
        unit = baselines.safe_unit(y[fold.train])
        y = y / unit
    train = take_rows(study.X, fold.train), y[fold.train]
    test = take_rows(study.X, fold.test), y[fold.test]
    with threadpool_limits(1):
        search = _fit_search(study, fold, *train)
        predictor, X_test, learner = search, test[0], None
        if not hasattr(search, "predict"):
            learner = study.learner
            if learner is None:
                learner = fitted.learner_after(search, study.classification)
            learner = seeded(learner, fold.seed)
            predictor = baselines.on_raw_table(learner).fit(
                fitted.output(search, train[0]), train[1]
            )
            X_test = fitted.output(search, X_test)
        scores = {EVOLUTION: float(scorer(predictor, X_test, test[1]))}
        used = fitted.used_columns(search)
        if fold.target == 0:
            scores |= _score_baselines(study, train, test, learner, used)
        predicted = predictor.predict(X_test) if unit is None else predictor.predict(X_test) * unit
        own_score, kind = fitted.search_score(search)
        if kind != study.scoring and is_classifier(search) and not math.isnan(own_score):
            # Its own score is of another kind: the training rows show its optimism instead.
            own_score, kind = float(scorer(search, *train)), study.scoring
    return FoldResult(scores, own_score, kind == study.scoring, used, predicted)


def _fit_search(study: Study, fold: Fold, X: Table, y: np.ndarray) -> Any:
    # A seed per fold: folds that start from one population would look more stable than they are.
    search = seeded(study.estimator, fold.seed)
    with warnings.catch_warnings():
        # It would read as a remark on the user's own model, which a fold's model is not.
        warnings.filterwarnings("ignore", r"Found \d+ distinct")
        return fit_whole(search, X, y, None if study.groups is None else study.groups[fold.train])


def _score_baselines(
    study: Study, train: Any, test: Any, learner: Any, used: np.ndarray | None
) -> dict[str, float]:
    scorer = get_scorer(study.scoring)
    chance = baselines.chance_model(study.classification).fit(*train)
    scores = {}
    if study.with_baselines:
        encoder = baselines.Encoder().fit(train[0])
        X, X_test = encoder.transform(train[0]), encoder.transform(test[0])
        n_chosen = None if used is None else int(used[encoder.encoding_.sources].sum())
        balanced = study.scoring == "balanced_accuracy"
        models = baselines.baseline_models(
            study.classification, balanced, X.shape, learner, n_chosen
        )
        for name, model in models.items():
            scores[name] = float(scorer(baselines.fit_quietly(model, X, train[1]), X_test, test[1]))
    return scores | {baselines.CHANCE: float(scorer(chance, *test))}
