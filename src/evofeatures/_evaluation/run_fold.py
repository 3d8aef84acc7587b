"""One outer fold of an assessment: the whole search on its training rows, then the baselines."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from evofeatures._core.routing import fit_routed, score_routed
from evofeatures._evaluation import baselines, figures, fitted, panels
from evofeatures._evaluation.describe import seeded
from evofeatures._evaluation.encoder import safe_unit
from evofeatures._evaluation.measure import fit_uninterrupted
from evofeatures._evaluation.problem import Problem, Rows
from evofeatures._losses.by_name import LossChoice
from evofeatures._model.formula import Formula
from evofeatures._tables.encoding import Encoding

EVOLUTION = "evolution"
_LOSS_OF_SCORING = {"neg_mean_poisson_deviance": "poisson", "neg_mean_gamma_deviance": "gamma"}


@dataclass(frozen=True, eq=False)
class Study:
    """What all folds share. Run 0 has the true target, and each later run a permutation of it."""

    estimator: Any
    learner: Any
    rows: Rows
    permutations: list[np.ndarray]
    problem: Problem
    scoring: Any
    baselines: bool | Mapping[str, Any]
    picked_size: int | None = None  # Each fold then gives its front's row nearest this size.
    fitted_on_all_rows: Any = None  # The search as fitted on every row, for the biased score.

    def rows_of_run(self, run: int) -> Rows:
        if run == 0:
            return self.rows
        return self.rows.with_targets_of(self.permutations[run - 1], self.problem.exposure)

    def score(self, model: Any, rows: Rows) -> float:
        scorer = self.problem.scorer(self.scoring)
        return score_routed(scorer, model, rows.X, rows.y, rows.weights)


class Fold(NamedTuple):
    """One fold of one run. Run 0 has the true target."""

    run: int
    number: int
    seed: int
    train: np.ndarray
    test: np.ndarray


class FoldData(NamedTuple):
    train: Rows
    test: Rows
    task: str
    seed: int


class FoldResult(NamedTuple):
    """What one fold measured. `scores` is by model, with the search's under EVOLUTION."""

    scores: dict[str, float]
    search_score: float
    search_is_comparable: bool
    used: np.ndarray | None
    predictions: dict[str, np.ndarray]  # Columns, for the test rows.
    formula: tuple[Formula, Encoding] | None
    biased_score: float
    failures: dict[str, str]  # Why a baseline has no score.
    by_size: dict[int, float]  # A selector's scores, by its number of markers.
    locked_score: float  # Of a selector's locked model, if a learner was scored in its place.
    aucs: dict[str, float]  # For two classes, each model's AUC.


def run_fold(study: Study, fold: Fold) -> FoldResult:
    """Fit and score the search on one fold, and for the true target the baselines too."""
    rows, unit = study.rows_of_run(fold.run), 1.0
    if study.scoring == "r2" and study.problem.task == "regression":  # R2 is the same in any unit.
        unit = float(safe_unit(rows.y[fold.train]))
        rows = rows._replace(y=rows.y / unit)
    data = FoldData(rows.take(fold.train), rows.take(fold.test), study.problem.task, fold.seed)
    with threadpool_limits(1), warnings.catch_warnings():
        fitted.silence_fold_warnings()
        search = fit_search(study, data.train, fold.seed)
        predictor, test, learner = _predictor(study, search, data)
        scores = {EVOLUTION: _score_evolution(study, predictor, test)}
        used, biased_score = fitted.used_columns(search), math.nan
        failures: dict[str, str] = {}
        by_size, locked_score, aucs = {}, math.nan, {}
        if fold.run == 0:
            models = _baselines(study, data, learner, search)
            others, failures = _score_baselines(study, data, models)
            scores |= others
            if study.fitted_on_all_rows is not None:
                biased_score = study.score(
                    *_with_learner(study, study.fitted_on_all_rows, data)[:2]
                )
            by_size = {
                size: study.score(*_predictor(study, other, data)[:2])
                for size, other in panels.panels_by_size(search)
            }
            if learner is not None and hasattr(search, "formula_"):
                locked_score = _score_locked(study, search, data.test)
            if study.problem.is_classes:
                aucs = {n: _auc(m, data.test) for n, m in models.items() if n not in failures}
                aucs[EVOLUTION] = _auc(predictor, test)
        own_score, kind = fitted.search_score(search)
        kind = None if predictor is search and fitted.is_panel(search) else kind
        has_other_kind = kind != study.scoring and (is_classifier(search) or kind is None)
        if has_other_kind and predictor is search and not math.isnan(own_score):
            # The training rows show its optimism instead.
            own_score, kind = study.score(search, data.train), study.scoring
        predictions = _predictions(predictor, test, unit)
    is_comparable, formula = kind == study.scoring, fitted.formula_of(search)
    return FoldResult(
        scores,
        own_score,
        is_comparable,
        used,
        predictions,
        formula,
        biased_score,
        failures,
        by_size,
        locked_score,
        aucs,
    )


def fit_search(study: Study, rows: Rows, seed: int) -> Any:
    """Fit a copy of the estimator to `rows`, and pick the size that the user's model has."""
    # A seed per fold: folds that start from one population would look more stable than they are.
    search = fit_uninterrupted(
        seeded(study.estimator, seed), rows.X, rows.y, rows.groups, rows.weights
    )
    if study.picked_size is None:
        return search
    last = fitted.steps(search)[-1]
    sizes = last.pareto_front_["size"].to_numpy()
    # The largest row within the size would be far smaller whenever its twin has one node more.
    picked = last.pick(int(np.abs(np.log(sizes.clip(1) / study.picked_size)).argmin()))
    if isinstance(search, Pipeline):
        return search.set_params(**{search.steps[-1][0]: picked})
    return picked


def _predictor(study: Study, search: Any, data: FoldData) -> tuple[Any, Rows, Any]:
    """What predicts, the test rows as it takes them, and the learner that it needed, if any."""
    if fitted.predicts(search) or (study.learner is None and fitted.is_panel(search)):
        return search, data.test, None
    return _with_learner(study, search, data)


def _with_learner(study: Study, search: Any, data: FoldData) -> tuple[Any, Rows, Any]:
    """Fit a learner to a selector's or constructor's output. Returns what `_predictor` does."""
    learner = study.learner
    learner = seeded(
        fitted.learner_after(search, data.task) if learner is None else learner, data.seed
    )
    of_training = fitted.output if search is study.fitted_on_all_rows else fitted.training_output
    train = data.train._replace(X=of_training(search, data.train.X))
    test = data.test._replace(X=fitted.output(search, data.test.X))
    if np.shape(train.X)[1] == 0:  # Nothing was selected.
        return fit_on(baselines.chance_model(study.problem), data.train), data.test, learner
    return fit_on(baselines.on_raw_table(learner), train), test, learner


def fit_on(model: Any, rows: Rows) -> Any:
    return fit_routed(model, rows.X, rows.y, sample_weight=rows.weights, groups=rows.groups)


def _score_evolution(study: Study, predictor: Any, test: Rows) -> float:
    loss = _LOSS_OF_SCORING.get(study.scoring) if isinstance(study.scoring, str) else None
    if loss and predictor.predict(test.X).min() <= 0:
        raise ValueError(
            f"The score {study.scoring!r} needs predictions above 0, and the model gave one that "
            f"is not. Fit it by the loss {loss!r}."
        )
    return study.score(predictor, test)


def _score_locked(study: Study, selector: Any, test: Rows) -> float:
    """The score of a selector's locked model, or NaN if the scoring does not suit it."""
    try:
        return study.score(selector, test)
    except ValueError:  # A scoring that suits the learner, such as a deviance, may not suit it.
        return math.nan


def _auc(model: Any, test: Rows) -> float:
    """The test AUC, or NaN unless the model gives the probabilities of two classes."""
    if len(getattr(model, "classes_", ())) != 2 or not hasattr(model, "predict_proba"):
        return math.nan
    roc = figures.Roc(test.y == model.classes_[1], model.predict_proba(test.X)[:, 1])
    with np.errstate(invalid="ignore"):
        return roc(np.ones(len(test.y)) if test.weights is None else test.weights)


def _baselines(study: Study, data: FoldData, learner: Any, search: Any) -> dict[str, Any]:
    """The unfitted baselines by name. Chance is always one of them."""
    problem, used, models = study.problem, fitted.used_columns(search), {}
    if isinstance(study.baselines, Mapping):
        models = {name: baselines.on_raw_table(model) for name, model in study.baselines.items()}
    elif study.baselines:
        if isinstance(study.scoring, str) and study.scoring in _LOSS_OF_SCORING:
            problem = problem._replace(loss=LossChoice(_LOSS_OF_SCORING[study.scoring]))
        balanced = study.scoring == "balanced_accuracy"
        models = baselines.baseline_models(problem, data.train, balanced, learner, used)
        models = panels.panel_baselines(search, problem.task) | models
    return models | {baselines.CHANCE: baselines.chance_model(problem)}


def _score_baselines(
    study: Study, data: FoldData, models: dict[str, Any]
) -> tuple[dict[str, float], dict[str, str]]:
    """Fit and score each baseline, and return the scores and the causes of any failures.

    One that fails scores NaN, so that the rest of the assessment is not lost.
    """
    scores, failures = {}, {}
    for name, model in models.items():
        try:
            with warnings.catch_warnings(action="ignore"):  # The user can do nothing about them.
                scores[name] = study.score(fit_on(model, data.train), data.test)
        except (ValueError, np.linalg.LinAlgError) as error:
            scores[name], failures[name] = math.nan, str(error).partition("\n")[0]
    return scores, failures


def _predictions(predictor: Any, test: Rows, unit: float) -> dict[str, np.ndarray]:
    """The columns of `Assessment.predictions` that a model gives, in the target's own unit."""
    predicted = predictor.predict(test.X)
    columns = {"predicted": predicted if unit == 1 else predicted * unit}
    if hasattr(predictor, "predict_proba"):
        shares, classes = predictor.predict_proba(test.X), predictor.classes_.tolist()
        if len(classes) == 2:
            return columns | {"probability": shares[:, 1]}
        columns |= {f"probability_{name}": p for name, p in zip(classes, shares.T, strict=True)}
    return columns
