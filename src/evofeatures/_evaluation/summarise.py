"""Sums up the outer folds as an `Assessment`."""

import math
from typing import Any

import numpy as np
import pandas as pd

from evofeatures._core.seeds import generator
from evofeatures._evaluation import figures, panels, uncertainty
from evofeatures._evaluation.assessment import Assessment
from evofeatures._evaluation.baselines import CHANCE
from evofeatures._evaluation.datasets import names_or_positions
from evofeatures._evaluation.outer_folds import OuterFolds
from evofeatures._evaluation.problem import Rows
from evofeatures._evaluation.run_fold import EVOLUTION, Fold, FoldResult, Study
from evofeatures._evaluation.terms import term_frequency
from evofeatures._model.classes import case_class
from evofeatures._tables.copies import merge_groups

_AT_MOST_ONE = (
    "r2",
    "d2_",
    "concordance",
    "roc_auc",
    "average_precision",
    "f1",
    "precision",
    "recall",
)


def summarise(
    study: Study, outer: OuterFolds, folds: list[Fold], results: list[FoldResult], kept: np.ndarray
) -> Assessment:
    """Combine the folds' results into scores, intervals, comparisons and stability.

    `kept` holds the position, in the user's table, of each row of the study.
    """
    scores = pd.Series([result.scores[EVOLUTION] for result in results])
    by_target = scores.groupby([fold.run for fold in folds]).mean().to_numpy()
    test_score, by_chance = float(by_target[0]), by_target[1:]
    n_as_good = np.count_nonzero(by_chance >= test_score - 1e-12 * abs(test_score))

    folds = [fold for fold in folds if fold.run == 0]
    results = results[: len(folds)]
    fold_scores = pd.DataFrame([result.scores for result in results]).rename_axis("fold")
    failed = {name for result in results for name in result.failures} - {CHANCE}
    fold_scores = fold_scores.drop(columns=list(failed))
    search_score = float(np.mean([result.search_score for result in results]))
    is_comparable = all(result.search_is_comparable for result in results)
    names = names_or_positions(study.rows.X)
    masks = np.array([np.ones(len(names), bool) if r.used is None else r.used for r in results])
    scoring = study.scoring if isinstance(study.scoring, str) else "score"
    predictions = _predictions(study.rows, folds, results, kept)
    aucs = pd.DataFrame([result.aucs for result in results]).mean().dropna()
    tested = np.unique(np.concatenate([fold.test for fold in folds]))
    owners = outer.groups_with_one_target(study.rows.y)
    n_tested = len(tested if owners is None else np.unique(owners[tested]))
    rows = study.rows._replace(groups=merge_groups(outer.groups, outer.copies))
    by_ratio = outer.time is not None and scoring.startswith(("r2", "d2_"))
    return Assessment(
        task=study.problem.task,
        scoring=scoring,
        test_score=test_score,
        interval=_interval(fold_scores[EVOLUTION].to_numpy(), folds, scoring, n_tested),
        search_score=search_score,
        optimism=search_score - test_score if is_comparable else math.nan,
        comparison=_comparison(fold_scores, _test_to_train(folds), by_ratio),
        stability=uncertainty.nogueira_stability(masks),
        selection_frequency=pd.Series(masks.mean(axis=0), names, name="selection_frequency"),
        p_value=(1 + int(n_as_good)) / (1 + len(by_chance)) if len(by_chance) else None,
        fold_scores=fold_scores,
        predictions=predictions,
        loss=study.problem.loss.name,
        biased_score=float(np.mean([result.biased_score for result in results])),
        picked_size=study.picked_size,
        term_frequency=term_frequency([result.formula for result in results if result.formula]),
        score_by_size=panels.score_by_size(
            [r.by_size for r in results], lambda own: _interval(own, folds, scoring, n_tested)
        ),
        locked_score=_locked_score(results),
        **_two_classes(rows, folds, predictions, aucs) if EVOLUTION in aucs else {},
    )


def _locked_score(results: list[FoldResult]) -> float:
    """The locked model's mean score, or NaN if no fold scored it apart from the main score."""
    locked = np.array([result.locked_score for result in results])
    scores = [result.scores[EVOLUTION] for result in results]
    return (
        math.nan
        if np.isnan(locked).all()
        else float(np.where(np.isnan(locked), scores, locked).mean())
    )


def _two_classes(
    rows: Rows, folds: list[Fold], predictions: pd.DataFrame, aucs: pd.Series
) -> dict[str, Any]:
    """The assessment's fields for two classes: the AUC, sensitivity and specificity.

    The intervals allow for the rows that were tested, but not for the variance of training.
    """
    labels = np.unique(rows.y).tolist()
    if len(labels) != 2 or "probability" not in predictions:
        return {}
    case, tested = labels[case_class(labels)], np.concatenate([fold.test for fold in folds])
    is_case, is_positive = (
        (predictions[name] == case).to_numpy() for name in ("actual", "predicted")
    )
    found = figures.two_class_figures(
        is_case, is_positive, figures.case_risks(predictions, case == labels[1])
    )
    weights = np.ones(len(tested)) if rows.weights is None else rows.weights[tested]
    groups = tested if rows.groups is None else rows.groups[tested]
    table = figures.with_intervals(found, weights, groups, generator(0))
    # Pooled ranks only approach the mean over folds, which is what the baselines have.
    value, low, high = table.loc[figures.AUC]
    table.loc[figures.AUC] = np.clip(np.array([value, low, high]) + aucs[EVOLUTION] - value, 0, 1)
    return {"case": case, "diagnostics": table, "auc": aucs.to_dict()}


def _test_to_train(folds: list[Fold]) -> float:
    return sum(len(fold.test) for fold in folds) / sum(len(fold.train) for fold in folds)


def _interval(
    scores: np.ndarray, folds: list[Fold], scoring: str, n_tested: int
) -> tuple[float, float]:
    """The 95% interval of the mean of the folds' scores, cut off at the best possible score.

    `n_tested` counts the independent targets: the rows, or the groups that have one each.
    """
    low, high = uncertainty.corrected_interval(scores, _test_to_train(folds))
    if scoring in ("accuracy", "balanced_accuracy"):
        return uncertainty.widen_for_accuracy((low, high), scores.mean(), n_tested)
    ceiling = 1 if scoring.startswith(_AT_MOST_ONE) else 0 if scoring[:4] == "neg_" else math.inf
    return low, float(np.minimum(high, ceiling))


def _comparison(fold_scores: pd.DataFrame, test_to_train: float, by_ratio: bool) -> pd.DataFrame:
    """Tabulate the search's lead over each baseline, with its interval and the outcome."""
    rows = {}
    for name, scores in fold_scores.drop(columns=EVOLUTION).items():
        leads = (fold_scores[EVOLUTION] - scores).to_numpy()
        low, high = uncertainty.corrected_interval(leads, test_to_train)
        if by_ratio:
            errors = 1 - fold_scores[EVOLUTION].to_numpy(), 1 - scores.to_numpy()
            low, high = uncertainty.lead_from_ratios(*errors, test_to_train)
        outcome = "better" if low > 0 else "worse" if high < 0 else "no better"
        rows[name] = (scores.mean(), leads.mean(), low, high, outcome)
    columns = ["score", "lead", "low", "high", "outcome"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("baseline")


def _predictions(
    rows: Rows, folds: list[Fold], results: list[FoldResult], kept: np.ndarray
) -> pd.DataFrame:
    y = rows.y
    known = {"actual": y["time"], "event": y["event"]} if y.dtype.names else {"actual": y}
    if rows.weights is not None:
        known["weight"] = rows.weights
    parts = [
        {"row": kept[fold.test], "fold": fold.number}
        | {name: values[fold.test] for name, values in known.items()}
        | result.predictions
        for fold, result in zip(folds, results, strict=True)
    ]
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)
