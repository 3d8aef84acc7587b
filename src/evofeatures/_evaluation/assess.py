"""`assess`: repeats a whole search inside outer folds, to learn how good its results are."""

import math
import warnings
from typing import Any

from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import get_scorer

from evofeatures._core.seeds import derive, generator, run_seed
from evofeatures._estimators.base import TableEstimator
from evofeatures._estimators.searching import is_integer
from evofeatures._evaluation import fitted
from evofeatures._evaluation.conclude import conclude
from evofeatures._evaluation.executors import Crash, execute
from evofeatures._evaluation.outer_fold import EVOLUTION, Fold, FoldResult, Study, run_fold
from evofeatures._evaluation.outer_folds import OuterFolds, codes, on_kept_rows
from evofeatures._evaluation.verdict import Assessment
from evofeatures._search.progress import Progress
from evofeatures._tables.frames import as_table, take_rows
from evofeatures._tables.target import read_target

_FOLDS, _SEARCHES, _SHUFFLES = range(3)  # Independent random streams.
_REGRESSION_SCORINGS = ("r2", "neg_mean", "neg_median", "neg_root", "neg_max", "explained")


def assess(
    estimator: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    groups: Any = None,
    *,
    time: Any = None,
    n_repeats: int = 1,
    scoring: Any = None,
    learner: Any = None,
    baselines: bool = True,
    n_permutations: int = 0,
    random_state: Any = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    verbose: int | None = None,
) -> Assessment:
    """Run the whole search in each outer fold, and score it on rows that it never saw.

    Parameters
    ----------
    estimator : a regressor, classifier, selector, constructor or pipeline. It is not changed.
    X, y : the raw table and its target. Rows with no target are left out.
    cv : a number of shuffled folds (stratified for classes), a splitter, or (train, test) pairs.
    groups : a label per row. Rows that share one are never on both sides of a split.
    time : a number or date per row. Each fold then trains on the past and tests on what follows.
    n_repeats : how many times to draw the folds.
    scoring : a scikit-learn scoring. The default is the estimator's own, else R2 or accuracy.
    learner : what to fit on a selector's or constructor's output. The default is the learner that
        a selector searched with, and a linear model after a constructor.
    baselines : False compares with chance alone.
    n_permutations : how many times to repeat everything on a shuffled target, for a p-value.
    random_state : sets the folds and each fold's search. The default is the estimator's, else 0.
    n_jobs : the number of worker processes; None runs in this process.
    scheduler : the address of a Dask scheduler to run the folds on instead.
    verbose : None shows a progress bar on long runs in a terminal or notebook; 0 never; 1 always.
    """
    if not is_integer(n_permutations) or n_permutations < 0:
        raise ValueError(f"n_permutations must be an integer of 0 or more; got {n_permutations!r}.")
    table = as_table(X)
    if len(table) != len(y):
        raise ValueError(f"X has {len(table):,} rows, but y has {len(y):,}.")
    target = read_target(y, task_of(estimator, learner, scoring))
    kept, classification = target.rows, target.classes is not None
    if dropped := len(table) - len(kept):
        warnings.warn(
            f"Left out {dropped:,} of {len(table):,} rows, which have no target.", stacklevel=2
        )
    seed = _seed(estimator, random_state)
    outer = OuterFolds(
        on_kept_rows(cv, kept, len(table)),
        n_repeats,
        codes("groups", groups, kept, len(table)),
        codes("time", time, kept, len(table)),
        classification,
        derive(seed, _FOLDS),
    )
    truth = target.values if target.classes is None else target.classes[target.values]
    shuffled = [outer.shuffle(truth, generator(seed, _SHUFFLES, i)) for i in range(n_permutations)]
    study = Study(
        _for_folds(estimator, target.task),
        learner,
        take_rows(table, kept) if dropped else table,
        [truth, *shuffled],
        outer.groups,
        classification,
        _scoring(estimator, scoring, classification),
        baselines,
    )
    folds = [
        Fold(index, number, derive(seed, _SEARCHES, index, number), train, test)
        for index, values in enumerate(study.targets)
        for number, (train, test) in enumerate(outer.split(study.X, values))
    ]
    results = _run_folds(study, folds, n_jobs, scheduler, verbose)
    return conclude(study, folds, results, kept)


def task_of(estimator: Any, learner: Any = None, scoring: Any = None) -> str:
    """The task as far as the estimators say; "auto" leaves it to the target."""
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise ValueError(f"{estimator!r} is not an instance of an estimator.")
    for model in (estimator, learner, getattr(estimator, "estimator", None)):
        if hasattr(model, "predict") and (is_classifier(model) or is_regressor(model)):
            return "classification" if is_classifier(model) else "regression"
    last = fitted.steps(estimator)[-1]
    scoring = scoring or getattr(last, "scoring", None)
    is_for_quantities = isinstance(scoring, str) and scoring.startswith(_REGRESSION_SCORINGS)
    return "regression" if is_for_quantities else getattr(last, "task", "auto")


def _seed(estimator: Any, random_state: Any) -> int:
    own = getattr(fitted.steps(estimator)[0], "random_state", None)
    return run_seed(random_state if random_state is not None else own if is_integer(own) else 0)


def _scoring(estimator: Any, scoring: Any, classification: bool) -> Any:
    own = getattr(fitted.steps(estimator)[0], "scoring", None)
    chosen = scoring or own or ("accuracy" if classification else "r2")
    get_scorer(chosen)  # Refuses an unknown name before any search runs.
    return chosen


def _for_folds(estimator: Any, task: str) -> Any:
    """A copy that is silent, and cannot infer another task from the rows of one fold."""
    copy = clone(estimator)
    for step in fitted.steps(copy):
        if isinstance(step, TableEstimator):
            step.set_params(verbose=0)
            if getattr(step, "task", None) == "auto":
                step.set_params(task=task)
    return copy


def _run_folds(
    study: Study, folds: list[Fold], n_jobs: int | None, scheduler: str | None, verbose: int | None
) -> list[FoldResult]:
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
            results[fold.target, fold.number] = result
            progress.advance()
    return [results[fold.target, fold.number] for fold in folds]
