"""The first stage of the default method: narrows the columns and rows, and picks the seeds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from evofeatures._core.seeds import derive, generator
from evofeatures._core.settings import Count
from evofeatures._core.stored import stored
from evofeatures._search.loop import Budget, OutOfTime
from evofeatures._selection.auto import rankings
from evofeatures._selection.auto.near_copies import without_near_copies
from evofeatures._selection.auto.separation import rank_by_separation
from evofeatures._selection.evaluator import Archive, Evaluator
from evofeatures._selection.job import SCREEN_STREAM, SelectionJob
from evofeatures._selection.objectives.plans import usual_wrapping
from evofeatures._selection.panel.robust import tamed
from evofeatures._selection.panel.study import LARGEST_PANEL, USUAL_LEVEL, PanelStudy
from evofeatures._selection.searches.base import NonNegative, SearchSettings
from evofeatures._selection.space import Space

_MOST_SCREENED_ROWS = 20_000
_LONGEST_RANKING = 500
_SEARCH_SHARE = 0.6  # Of `max_time`: no ranking starts with less than this left.


class AutoSelectionSettings(SearchSettings, frozen=True, kw_only=True):
    parsimony: NonNegative = 1.0
    ranking_length: Count = 80
    max_rows: Count = 3000
    patience: Count = 20
    evolve: bool = True


@stored("shortlist")
@dataclass(frozen=True)
class Shortlist:
    units: np.ndarray
    rows: np.ndarray
    rankings: list[np.ndarray]  # Positions in `units`, best first.
    significant: np.ndarray  # Whether each of `units` passed some ranking's test.
    panel_size: int  # If not 0, the start of the first ranking stands unless clearly beaten.
    n_candidates: int  # The number of units before narrowing.
    objective: str | None
    cut_short: str | None = None  # Why some rankings were left out.
    is_final: bool = False  # Whether that start is the result, with no search.
    n_independent: float = 0.0  # Rows or groups. A checkpoint of version 1 has 0, for rows.

    @property
    def has_panel(self) -> bool:
        return self.is_final or self.panel_size > 0

    def narrow(self, job: SelectionJob) -> SelectionJob:
        job = job.with_rows(self.rows)
        data = job.data.with_units(self.units)
        if job.asked.estimator is None:  # The user's own sees the columns as they are.
            target = tamed(data.target[None])[0] if data.classes is None else data.target
            data = replace(data, columns=tamed(data.columns), target=target)
        return replace(
            job,
            data=data,
            space=job.space.with_units(self.units),
            asked=replace(job.asked, objective=self.objective),
        )

    def seeds(self, space: Space) -> np.ndarray:
        """The first few units of each ranking, for a range of sizes."""
        masks = [
            self.prefix(ranking, size, space)
            for size in np.unique(np.geomspace(1, _LONGEST_RANKING, 28).round()).astype(int)
            for ranking in self.rankings
        ]
        return np.array(list({mask.tobytes(): mask for mask in masks}.values()))

    @staticmethod
    def prefix(ranking: np.ndarray, size: int, space: Space) -> np.ndarray:
        priority = np.zeros(space.n_units)
        priority[ranking[:size]] = np.arange(len(ranking[:size]), 0, -1)
        return space.best_of(priority > 0, priority)

    def with_best_learner(self, job: SelectionJob) -> Self:
        """For regression, ridge or kNN, whichever does better on the seeds."""
        if job.data.classes is not None or job.asked.objective or job.asked.estimator is not None:
            return self
        lowest, budget = {}, Budget(job.budget.remaining() / 2)
        for name in ("ridge", "knn"):
            narrowed = replace(self, objective=name).narrow(job)
            seeds = self.seeds(narrowed.space)
            seeds = seeds[narrowed.space.sizes(seeds) <= LARGEST_PANEL] if len(seeds) > 1 else seeds
            # R2 on the default folds has a kernel, whatever scorer and splitter the search uses.
            plain = replace(narrowed.asked, scoring=None, cv=None)
            data = replace(narrowed.data, weights=None)
            objective = usual_wrapping(replace(narrowed, asked=plain, data=data))(data)
            evaluate = Evaluator(objective, narrowed.space, Archive(), job.threads, budget)
            try:
                lowest[name] = evaluate(seeds).min(initial=np.inf)
            except OutOfTime:
                return replace(self, objective="ridge", cut_short=self.cut_short or "max_time")
        return replace(self, objective=min(lowest, key=lambda name: lowest[name]))


def make_shortlist(job: SelectionJob, settings: AutoSelectionSettings) -> Shortlist:
    data, space, rng = job.data, job.space, generator(job.seed, SCREEN_STREAM)
    counted = np.arange(data.n_rows) if data.weights is None else np.flatnonzero(data.weights)
    shuffled = rng.permutation(counted)
    rows = np.sort(shuffled[: max(settings.max_rows, 2)])
    many, few = data.with_rows(np.sort(shuffled[:_MOST_SCREENED_ROWS])), data.with_rows(rows)
    length = max(settings.ranking_length, min(space.capacity, _LONGEST_RANKING) * space.is_capped)
    study = job.study
    is_final = job.fdr is not None or not settings.evolve
    has_panel = is_final or _panel_stands(job)
    is_final |= has_panel and not study.panel
    found = [_joint_ranking(study, length)]
    strengths = data.best_per_unit(-study.adjusted.p_values)
    others: list[Callable[[], rankings.Ranking]] = [
        lambda: rankings.by_relief(few, length, rng, job.threads, job.budget),
        lambda: rankings.by_pairs(few, length, strengths),
        lambda: rankings.by_trees(few, length, derive(job.seed, SCREEN_STREAM)),
    ] * (not is_final)
    if not has_panel:
        found.insert(0, rank_by_separation(many, length)[0])
        others.insert(0, lambda: rankings.by_least_squares(many, length))
    cut_short = None
    try:
        for rank in others:
            if job.budget.remaining() < (job.budget.max_time or 0) * _SEARCH_SHARE:
                cut_short = "max_time"
                break
            found.append(rank())
    except KeyboardInterrupt:  # The first ranking is already a fair result.
        job.budget.interrupt()
        cut_short = "interrupted"
    found = without_near_copies(found, study, len(study.panel) * has_panel)
    units = np.unique(np.concatenate([ranking.units for ranking in found]))
    shortlist = Shortlist(
        units=units,
        rows=rows,
        rankings=[np.searchsorted(units, ranking.units) for ranking in found if len(ranking.units)],
        significant=np.isin(units, np.concatenate([ranking.significant for ranking in found])),
        panel_size=len(study.panel) * has_panel,
        n_candidates=space.n_units,
        objective=job.asked.objective,
        cut_short=cut_short,
        is_final=is_final,
        n_independent=min(study.adjusted.design.n_independent, len(rows)),
    )
    if cut_short != "interrupted":
        try:
            return shortlist.with_best_learner(job)
        except KeyboardInterrupt:
            job.budget.interrupt()
    return replace(shortlist, cut_short="interrupted")


def _panel_stands(job: SelectionJob) -> bool:
    """Whether the joint panel is the result unless the search clearly beats it.

    On wide data some subset always scores well by chance. And the search's learners know nothing
    of censoring, nor of adjusting for a covariate.
    """
    if job.data.survival is not None or job.has_covariates:
        return True
    return job.study.is_wide and (job.data.classes is not None or job.asked.estimator is None)


def _joint_ranking(study: PanelStudy, length: int) -> rankings.Ranking:
    """The joint panel, then the other units by their strength in the resamples."""
    data, adjusted = study.data, study.adjusted
    by_strength = np.lexsort((adjusted.p_values, -study.resampled.strengths))
    units = pd.unique(np.append(study.units(study.panel), data.unit_of[by_strength]))
    passing = study.units([pick for pick in study.panel if pick.q_value <= USUAL_LEVEL])
    return rankings.Ranking(units[units < data.n_units][: max(length, len(study.panel))], passing)
