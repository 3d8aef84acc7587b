"""How each family of methods scores subsets, where the user leaves the choice open."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

from evofeatures._core.seeds import derive, generator
from evofeatures._selection.dataset import sample_rows
from evofeatures._selection.job import FOLD_STREAM, LEARNER_STREAM, SCREEN_STREAM, SelectionJob
from evofeatures._selection.objectives.base import Guided, Objective
from evofeatures._selection.objectives.choose import Wrapping, make_wrapping
from evofeatures._selection.objectives.compiled import Neighbours
from evofeatures._selection.objectives.filters import FILTERS, make_filter
from evofeatures._selection.objectives.folds import leave_one_out, list_folds, shuffled_folds
from evofeatures._selection.objectives.function import FunctionObjective
from evofeatures._selection.objectives.high_dimensional import (
    MAX_PAIRED_ROWS,
    MOST_PARTICLES,
    Binarised,
    PairedRows,
    WithMargin,
)
from evofeatures._selection.objectives.metrics import make_metric
from evofeatures._selection.statistics import Statistics

_SAMPLED_ROWS = 3000


class ObjectivePlan(NamedTuple):
    objective: Objective
    wrapping: Wrapping | None  # None if no scikit-learn estimator is wrapped.


def usual(job: SelectionJob, stats: Statistics, settings: Any) -> ObjectivePlan:
    """The user's choice, or else ten-fold 5-NN on standardised columns."""
    if not job.asked.fits_learner:
        return _without_learner(job, stats, settings)
    wrapping = usual_wrapping(job)
    return ObjectivePlan(wrapping(job.data), wrapping)


def on_a_sample(job: SelectionJob, stats: Statistics, settings: Any) -> ObjectivePlan:
    """`usual`, for a method that only reports the score: a learner gets a sample of the rows."""
    data = job.data
    if data.n_rows <= _SAMPLED_ROWS or not job.asked.fits_learner:
        return usual(job, stats, settings)
    rows = sample_rows(data, _SAMPLED_ROWS, generator(job.seed, SCREEN_STREAM))
    return usual(job.with_rows(rows), stats, settings)


def usual_wrapping(job: SelectionJob) -> Wrapping:
    if job.asked.cv is None:
        folds = shuffled_folds(job.data, generator(job.seed, FOLD_STREAM))
    else:
        folds = list_folds(job.asked.cv, job.data)
    return make_wrapping(job.asked, job.data, folds, derive(job.seed, LEARNER_STREAM))


def consistency(job: SelectionJob, stats: Statistics, settings: Any) -> ObjectivePlan:
    """FOCUS's consistency filter. Any other objective is refused."""
    if job.asked.objective not in (None, "consistency") or job.asked.estimator is not None:
        raise ValueError(
            "FOCUS has its own objective, 'consistency', and takes no other and no estimator. "
            "Use 'sffs' or 'auto'."
        )
    replace(job.asked, objective="consistency").check(job.data)
    return _filter("consistency", stats, settings)


def nearest_row(job: SelectionJob, stats: Statistics, settings: Any) -> ObjectivePlan:
    """Leave-one-out 1-NN on min-max scaled columns, from cached distances where they fit."""
    if not job.asked.fits_learner:
        return _without_learner(job, stats, settings)
    wrapping = _nearest_row_wrapping(job)
    if (weights := _error_weights(job, wrapping)) is None:
        return ObjectivePlan(wrapping(job.data), wrapping)
    return ObjectivePlan(PairedRows(stats, weights, manhattan=False), wrapping)


def nearest_row_and_margin(job: SelectionJob, stats: Statistics, settings: Any) -> ObjectivePlan:
    """`nearest_row` mixed with the margin between the classes, as PSO-LSSU has it."""
    _refuse_filters(job, "mixes a learner's score with a filter of its own")
    if job.data.n_rows > MAX_PAIRED_ROWS:
        raise ValueError(
            f"This method keeps the distance between every two rows, so it takes at most "
            f"{MAX_PAIRED_ROWS:,}; got {job.data.n_rows:,}. Use 'auto'."
        )
    if not job.asked.fits_learner:
        return _with_margin(_without_learner(job, stats, settings), stats, settings)
    wrapping = _nearest_row_wrapping(job)
    if (weights := _error_weights(job, wrapping)) is None:
        return _with_margin(ObjectivePlan(wrapping(job.data), wrapping), stats, settings)
    wrapping.estimator.set_params(p=1)
    mixed = PairedRows(stats, weights, True, settings.margin_weight, MOST_PARTICLES)
    return ObjectivePlan(Guided(mixed, PairedRows(stats, weights, manhattan=True)), wrapping)


def binarised(job: SelectionJob, stats: Statistics, settings: Any) -> ObjectivePlan:
    """Leave-one-out 1-NN on columns that are cut into bits, as PSO-DFS has it."""
    _refuse_filters(job, "chooses cut points for a learner")
    if callable(job.asked.objective):
        raise ValueError(
            "This method chooses cut points for a learner, which a function of the columns' names "
            "cannot score. Use another method, such as 'bpso'."
        )
    wrapping = _nearest_row_wrapping(job)
    return ObjectivePlan(Binarised(stats, replace(wrapping, scaling="none")), wrapping)


def _nearest_row_wrapping(job: SelectionJob) -> Wrapping:
    asked, data = job.asked, job.data
    if asked.scoring is None and data.classes is not None:
        asked = replace(asked, scoring="balanced_accuracy")
    wrapping = usual_wrapping(replace(job, asked=asked))
    if asked.estimator is not None:
        return wrapping
    wrapping = replace(wrapping, scaling="minmax")
    if asked.objective in (None, "knn"):
        wrapping.estimator.set_params(n_neighbors=1)
        if asked.cv is None and data.groups is None and wrapping.compiled_learner(data):
            return replace(wrapping, folds=leave_one_out(data.n_rows))
    return wrapping


def _error_weights(job: SelectionJob, wrapping: Wrapping) -> Any:
    """Each row's share of the error, if `PairedRows` can stand in for the wrapper; else None."""
    data = job.data
    is_own = job.asked.estimator is None and isinstance(wrapping.compiled_learner(data), Neighbours)
    if (
        is_own
        and wrapping.folds.pooled
        and data.classes is not None
        and data.n_rows <= MAX_PAIRED_ROWS
    ):
        return make_metric(wrapping.scoring, data, wrapping.folds).weights[0]
    return None


def _with_margin(plan: ObjectivePlan, stats: Statistics, settings: Any) -> ObjectivePlan:
    searched = WithMargin(plan.objective, stats, settings.margin_weight)
    return plan._replace(objective=Guided(searched, plan.objective))


def _without_learner(job: SelectionJob, stats: Statistics, settings: Any) -> ObjectivePlan:
    if callable(job.asked.objective):
        return ObjectivePlan(FunctionObjective(job.asked.objective, job.space, job.names), None)
    return _filter(job.asked.objective, stats, settings)


def _filter(name: Any, stats: Statistics, settings: Any) -> ObjectivePlan:
    if stats.discrete.levels.max() == 1:
        warnings.warn(
            "No column has a cut point that is informative on its own, so the filter cannot tell "
            "subsets apart. Set method_params={'bins': 3} to cut every column at its quantiles.",
            stacklevel=2,
        )
    return ObjectivePlan(make_filter(name, stats, settings.relevance_weight, settings.purity), None)


def _refuse_filters(job: SelectionJob, reason: str) -> None:
    if job.asked.objective in FILTERS:
        raise ValueError(
            f"This method {reason}, so it cannot take the filter {job.asked.objective!r}. "
            "Use a wrapper such as 'knn', or another method such as 'bpso'."
        )
