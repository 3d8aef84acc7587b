"""`assess`: nested cross-validation, which repeats a whole search inside each outer fold."""

import dataclasses
import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor

from evofeatures._core.routing import keywords_for
from evofeatures._core.seeds import derive, generator, run_seed
from evofeatures._estimators.base import TableEstimator
from evofeatures._estimators.fitting import row_weights
from evofeatures._estimators.regressor import EvolutionaryRegressor
from evofeatures._estimators.searching import is_integer
from evofeatures._estimators.survival import EvolutionarySurvival
from evofeatures._evaluation import fitted
from evofeatures._evaluation.assessment import Assessment
from evofeatures._evaluation.baselines import CHANCE
from evofeatures._evaluation.choose_folds import OVERRULE, FoldChoice, choose_folds
from evofeatures._evaluation.datasets import names_or_positions
from evofeatures._evaluation.executors import Crash, execute
from evofeatures._evaluation.outer_folds import OuterFolds, codes, on_kept_rows
from evofeatures._evaluation.problem import Problem, Rows
from evofeatures._evaluation.run_fold import (
    EVOLUTION,
    Fold,
    FoldResult,
    Study,
    fit_search,
    run_fold,
)
from evofeatures._evaluation.structure.columns import read_columns, target_scores
from evofeatures._evaluation.summarise import summarise
from evofeatures._losses.by_name import LOSS_OF_TASK, LossChoice
from evofeatures._search.progress import Progress
from evofeatures._tables.copies import table_copy_groups
from evofeatures._tables.frames import Table, as_table, check_same_rows, take_rows
from evofeatures._tables.leaks import find_leaks
from evofeatures._tables.survival import as_structured
from evofeatures._tables.target import Target, Task, read_target

_FOLDS, _SEARCHES, _SHUFFLES, _ALL_ROWS = range(4)  # Independent random streams.
_REGRESSION_SCORINGS = ("r2", "neg_mean", "neg_median", "neg_root", "neg_max", "explained")


def assess(
    estimator: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    groups: Any = None,
    *,
    sample_weight: Any = None,
    time: Any = None,
    auto_folds: bool = True,
    row_info: Any = None,
    n_repeats: int = 1,
    scoring: Any = None,
    learner: Any = None,
    baselines: bool | Mapping[str, Any] = True,
    selection_bias: bool = False,
    n_permutations: int = 0,
    random_state: Any = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    verbose: int | None = None,
) -> Assessment:
    """Cross-validate a whole search, and compare it with simple baselines on the same folds.

    The search runs afresh on each fold's training rows, and its result is scored on rows that it
    never saw. Returns an `Assessment`: print it for the verdict.

    Parameters
    ----------
    estimator : a predictor, selector, constructor or pipeline. It is not changed. If it came from
        `pick`, each fold's result is cut to the same size.
    X, y : the raw table and its target. Rows with no target are left out.
    cv : a number of folds, a splitter, or (train, test) pairs.
    groups : a label per row. Rows that share one are never on both sides of a split. Nor are
        exact copies of a row.
    sample_weight : a weight per row, for every fit and every score.
    time : a number or date per row. Each fold then trains on the past and tests on what follows.
    auto_folds : whether to look in the table for whichever of `groups` and `time` is not given: an
        identifier that repeats, and a date over which the target drifts. With neither, the folds
        are shuffled, and stratified for classes. A splitter or splits are used as given.
    row_info : more columns about the rows, such as a sample sheet, for `auto_folds` to look in.
        No model sees them.
    n_repeats : how many times to draw the folds.
    scoring : a scikit-learn scoring. The default is the estimator's own, else R2, accuracy,
        concordance, or under another loss the share of its deviance that is explained.
    learner : what to fit on a selector's or constructor's output. The default is the learner that
        a selector or a constructor searched with, and otherwise a linear model.
    baselines : False compares with chance alone. A dict from name to estimator gives your own.
    selection_bias : whether to give also the score that selecting on all rows would have claimed.
    n_permutations : how many times to repeat everything on a permuted target, for a p-value.
    random_state : sets the folds and each fold's search. The default is the estimator's, else 0.
    n_jobs : the number of worker processes; None runs in this process.
    scheduler : the address of a Dask scheduler to run the folds on instead.
    verbose : None shows a progress bar on long runs in a terminal or notebook; 0 never; 1 always.
    """
    if not is_integer(n_permutations) or n_permutations < 0:
        raise ValueError(f"n_permutations must be an integer of 0 or more; got {n_permutations!r}.")
    _check_baselines(baselines)
    table = as_table(X)
    if len(table) != len(y):
        raise ValueError(f"X has {len(table):,} rows, but y has {len(y):,}.")
    check_same_rows(table, y)
    target = read_target(y, task_of(estimator, learner, scoring))
    if selection_bias and fitted.predicts(estimator):
        raise ValueError(
            "selection_bias is for a selector or a constructor, with its learner apart."
        )
    kept = target.rows
    if dropped := len(table) - len(kept):
        warnings.warn(
            f"Left out {dropped:,} of {len(table):,} rows, which have no target.", stacklevel=2
        )
    rows = Rows(
        take_rows(table, kept) if dropped else table,
        _as_given_target(target),
        _weights(estimator, sample_weight, len(table), kept),
        codes("groups", groups, kept, len(table)),
    )
    seed = _seed(estimator, random_state)
    asked = OuterFolds(
        on_kept_rows(cv, kept, len(table)),
        n_repeats,
        rows.groups,
        codes("time", time, kept, len(table)),
        target.task != "regression",
        derive(seed, _FOLDS),
        table_copy_groups(rows.X, target.values),
    )
    problem = _problem(estimator, target.task, rows)
    columns = read_columns(rows.X, _row_info(row_info, len(table), kept))
    scores = target_scores(target, problem.exposures(rows.X))
    choice = choose_folds(asked, columns, scores, auto_folds)
    outer = choice.folds
    study = Study(
        _for_folds(estimator, problem),
        learner,
        rows,
        [outer.permutation(rows.y, generator(seed, _SHUFFLES, i)) for i in range(n_permutations)],
        problem,
        _scoring(estimator, scoring, problem),
        baselines,
        getattr(fitted.steps(estimator)[-1], "_picked_size", None),
    )
    folds = [
        Fold(run, number, derive(seed, _SEARCHES, run, number), train, test)
        for run in range(1 + n_permutations)
        for number, (train, test) in enumerate(outer.split(rows.X, study.rows_of_run(run).y))
    ]
    if choice.drift and problem.is_classes:
        folds = _with_two_classes(folds, study, choice)
    if selection_bias:
        with warnings.catch_warnings():
            fitted.silence_fold_warnings()
            whole = fit_search(study, rows, derive(seed, _ALL_ROWS))
        study = dataclasses.replace(study, fitted_on_all_rows=whole)
    results = _run_folds(study, folds, n_jobs, scheduler, verbose)
    for name, cause in {k: v for result in results for k, v in result.failures.items()}.items():
        warnings.warn(f"The baseline {name!r} is left out, since it failed: {cause}", stacklevel=2)
    result = summarise(study, outer, folds, results, kept)
    leaks = _leaks(estimator, rows.X, target, choice, problem)
    return dataclasses.replace(
        result,
        folds=outer.kind,
        folds_reason=choice.reason,
        leaks={name: share for name, share in leaks.items() if result.selection_frequency[name]},
        n_copies=0 if outer.copies is None else len(kept) - len(np.unique(outer.copies)),
        was_fitted=any(hasattr(step, "stop_reason_") for step in fitted.steps(estimator)),
    )


def task_of(estimator: Any, learner: Any = None, scoring: Any = None) -> str:
    """The task that the estimators or the scoring imply, or "auto" to leave it to the target."""
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise ValueError(f"{estimator!r} is not an instance of an estimator.")
    for model in (estimator, learner, getattr(estimator, "estimator", None)):
        if isinstance(fitted.steps(model)[-1], EvolutionarySurvival):
            return "survival"
        if fitted.predicts(model) and (is_classifier(model) or is_regressor(model)):
            return "classification" if is_classifier(model) else "regression"
    last = fitted.steps(estimator)[-1]
    scoring = scoring or getattr(last, "scoring", None)
    is_for_quantities = isinstance(scoring, str) and scoring.startswith(_REGRESSION_SCORINGS)
    return "regression" if is_for_quantities else getattr(last, "task", "auto")


def _seed(estimator: Any, random_state: Any) -> int:
    own = getattr(fitted.steps(estimator)[0], "random_state", None)
    return run_seed(random_state if random_state is not None else own if is_integer(own) else 0)


def _row_info(row_info: Any, n_rows: int, kept: np.ndarray) -> pd.DataFrame | None:
    if row_info is None:
        return None
    frame = pd.DataFrame(row_info if isinstance(row_info, pd.Series) else as_table(row_info))
    if len(frame) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but row_info has {len(frame):,}.")
    return frame.iloc[kept]


def _with_two_classes(folds: list[Fold], study: Study, choice: FoldChoice) -> list[Fold]:
    """Drop the early folds whose training rows hold one class. Raise if too few folds remain."""
    usable = [f for f in folds if len(np.unique(study.rows_of_run(f.run).y[f.train])) > 1]
    if sum(fold.run == 0 for fold in usable) < min(2, choice.folds.cv):
        order = repr(choice.drift.name) if choice.drift and choice.drift.name else "the row order"
        raise ValueError(
            f"The classes follow one another in {order}, so the past holds only one, and anything "
            f"else that changed over time would tell them apart. {OVERRULE}"
        )
    return usable


def _leaks(
    estimator: Any, table: Table, target: Target, choice: FoldChoice, problem: Problem
) -> dict[str, float]:
    """Find the columns that leak the target, except the exposure and those that set the folds."""
    names = names_or_positions(table)
    is_ours = isinstance(fitted.steps(estimator)[0], TableEstimator)
    if isinstance(table, pd.DataFrame) and not is_ours:
        # Another library's estimator reads the columns that ours leave out by their names.
        table = table.set_axis(range(len(names)), axis=1)
    harmless = [*(choice.units.names if choice.units else ()), choice.drift and choice.drift.name]
    harmless += [] if problem.exposure is None else [names[problem.exposure]]
    found = find_leaks(table, target) if len(names) > 1 else {}
    own_names = dict(zip(names_or_positions(table), names, strict=True))
    named = {own_names[name]: share for name, share in found.items()}
    return {name: share for name, share in named.items() if name not in harmless}


def _check_baselines(baselines: Any) -> None:
    if not isinstance(baselines, Mapping):
        if not (baselines is None or isinstance(baselines, int | np.bool_)):
            raise ValueError(
                f"baselines must be True, False or a dict of estimators; got {baselines!r}."
            )
        return
    for name, model in baselines.items():
        if not isinstance(name, str) or name in (EVOLUTION, CHANCE):
            raise ValueError(f"A baseline needs a name of its own; got {name!r}.")
        if isinstance(model, type) or not (
            hasattr(model, "get_params") and hasattr(model, "predict")
        ):
            raise ValueError(f"The baseline {name!r} is not an instance of a predicting estimator.")


def _as_given_target(target: Target) -> np.ndarray:
    """The target as estimators take it: numbers, labels, or records of event and time."""
    if target.task == "survival":
        return as_structured(target.values)
    return target.values if target.classes is None else target.classes[target.values]


def _weights(
    estimator: Any, sample_weight: Any, n_rows: int, kept: np.ndarray
) -> np.ndarray | None:
    if sample_weight is None:
        return None
    last = fitted.steps(estimator)[-1]
    if fitted.predicts(estimator) and not keywords_for(last, "sample_weight"):
        raise ValueError(f"{type(last).__name__} takes no sample_weight, so it cannot be weighted.")
    return row_weights(sample_weight, n_rows, kept)


def _problem(estimator: Any, task: Task, rows: Rows) -> Problem:
    """The task, loss and exposure that all folds share.

    A fitted regressor keeps its loss. Otherwise it is that of a fit to these rows.
    """
    last = fitted.steps(estimator)[-1]
    if not isinstance(last, EvolutionaryRegressor):
        return Problem(task, LossChoice(LOSS_OF_TASK[task]))
    probe = clone(last)
    if last.loss == "auto" and hasattr(last, "loss_"):
        probe.set_params(**last._loss.arguments)
    loss, exposure = probe._loss_and_exposure(*rows)
    return Problem(task, loss, exposure)


def _scoring(estimator: Any, scoring: Any, problem: Problem) -> Any:
    """The scoring to use: the one given, else the estimator's own, else the problem's."""
    own = getattr(fitted.steps(estimator)[0], "scoring", None)
    chosen = scoring or own or problem.own_scoring
    problem.scorer(chosen)  # Refuses an unknown name before any search runs.
    return chosen


def _for_folds(estimator: Any, problem: Problem) -> Any:
    """A copy that is silent, and cannot infer another task or loss from the rows of one fold."""
    copy = clone(estimator)
    for step in fitted.steps(copy):
        if isinstance(step, TableEstimator):
            step.set_params(verbose=0)
            if getattr(step, "task", None) == "auto":
                step.set_params(task=problem.task)
    # Squared error's score suits any fold's choice, and "auto" keeps its floor at zero.
    last = fitted.steps(copy)[-1]
    if isinstance(last, EvolutionaryRegressor) and problem.loss.name != "squared_error":
        last.set_params(**problem.loss.arguments)
    return copy


def _run_folds(
    study: Study, folds: list[Fold], n_jobs: int | None, scheduler: str | None, verbose: int | None
) -> list[FoldResult]:
    """Run every fold, perhaps in parallel, and return the results in the order of `folds`."""
    results = {}
    with Progress("Assessing", len(folds), verbose) as progress:
        for fold, result in execute(run_fold, [(study, f) for f in folds], n_jobs, scheduler):
            if isinstance(result, Crash):
                raise ChildProcessError(f"Fold {fold.number + 1} crashed: {result.cause}")
            if not math.isfinite(result.scores[EVOLUTION]):
                raise ValueError(
                    f"The score {study.scoring!r} is undefined on fold {fold.number + 1}, which "
                    f"has {len(fold.test):,} test rows. Use fewer folds or another scoring."
                )
            results[fold.run, fold.number] = result
            progress.advance()
    return [results[fold.run, fold.number] for fold in folds]
