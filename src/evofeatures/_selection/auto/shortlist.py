"""The default method's first stage: the rows and units to search, and the panel among them."""

from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from evofeatures._core.settings import Count
from evofeatures._selection.job import SelectionJob
from evofeatures._selection.panel.robust import winsorised
from evofeatures._selection.panel.study import USUAL_LEVEL, PanelStudy
from evofeatures._selection.searches.base import NonNegative, SearchSettings

_MOST_FEATURES = 1000
_NEAR_COPY = 0.99  # A correlation.


class AutoSelectionSettings(SearchSettings, frozen=True, kw_only=True):
    parsimony: NonNegative = 1.0  # Multiplies the penalty for each column.
    ranking_length: Count = 80  # How many of the best-ranked columns evolution may use.
    max_rows: Count = 3000  # For evolution, and for the user's own estimator.
    patience: Count = 20
    evolve: bool = True


@dataclass(frozen=True, kw_only=True)
class ShortlistedJob(SelectionJob):
    """A job on the shortlisted rows and units. The panel's markers are its first units."""

    panel_size: int
    nonlinear: np.ndarray  # The panel's units that passed as a curve or as one of a pair.
    is_supported: np.ndarray  # Whether a significance test supports each unit.
    starts_from_panel: bool  # If not, backward elimination proposes subsets too.
    evolves: bool
    n_candidates: int  # The number of units before narrowing.
    varies_within_groups: bool  # Whether the target differs between rows of one group.


def make_shortlist(job: SelectionJob, settings: AutoSelectionSettings) -> ShortlistedJob:
    """Narrow the job to a sample of the rows, and to the panel and the strongest other units."""
    study, data = job.study, job.study.data
    # Only the panel's tests know of false discoveries, censoring and covariates.
    needs_tests = job.fdr is not None or data.survival is not None or job.has_covariates
    is_function = callable(job.asked.objective)
    evolves = settings.evolve and (is_function or not needs_tests)
    # On wide data some subset always scores well by chance, so no ranking by score is trusted.
    starts_from_panel = not evolves or study.is_wide

    panel = study.units(study.panel)
    by_strength = np.lexsort((study.adjusted.p_values, -study.resampled.strengths))
    units = pd.unique(np.append(panel, data.unit_of[by_strength]))
    units = units[units < data.n_units]
    if not is_function:
        n_fitting = (np.cumsum(np.bincount(data.unit_of)[units]) <= _MOST_FEATURES).sum()
        count = settings.ranking_length if starts_from_panel else n_fitting
        units = units[: max(count, len(panel))]

    narrowed = job.with_rows(study.rows)
    data = narrowed.data.with_units(units)
    if job.asked.estimator is None:  # The user's own sees the columns as they are.
        data = replace(data, columns=winsorised(data.columns), target=study.data.target)
    narrowed = replace(narrowed, data=data, space=job.space.with_units(units))
    return ShortlistedJob(
        **{field.name: getattr(narrowed, field.name) for field in fields(narrowed)},
        panel_size=len(panel),
        nonlinear=np.flatnonzero([pick.partner is not None for pick in study.panel]),
        is_supported=_supported(study, units, len(panel)),
        starts_from_panel=starts_from_panel,
        evolves=evolves,
        n_candidates=job.space.n_units,
        varies_within_groups=study.adjusted.design.varies_within,
    )


def _supported(study: PanelStudy, units: np.ndarray, panel_size: int) -> np.ndarray:
    """The panel's markers, and units that are significant alone and copy none of those markers."""
    adjusted, markers = study.adjusted, [pick.feature for pick in study.panel]
    likeness = np.abs(adjusted.columns @ adjusted.columns[markers].T).max(axis=1, initial=0)
    passes = (adjusted.q_values <= USUAL_LEVEL) & (likeness < _NEAR_COPY)
    return np.isin(units, study.data.unit_of[passes]) | (np.arange(len(units)) < panel_size)
