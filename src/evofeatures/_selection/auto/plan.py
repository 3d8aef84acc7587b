"""Chooses the criterion by which the default method scores subsets."""

from evofeatures._core.seeds import generator
from evofeatures._selection.auto.blend_criterion import BlendCriterion
from evofeatures._selection.auto.shortlist import AutoSelectionSettings, ShortlistedJob
from evofeatures._selection.auto.user_criteria import DirectCriterion, LearnerCriterion
from evofeatures._selection.dataset import sample_rows
from evofeatures._selection.job import SCREEN_STREAM
from evofeatures._selection.objectives import plans
from evofeatures._selection.statistics import Statistics


def criterion_plan(
    job: ShortlistedJob, stats: Statistics, settings: AutoSelectionSettings
) -> plans.ObjectivePlan:
    if job.asked.estimator is None and job.asked.objective is None:
        return plans.ObjectivePlan(BlendCriterion(job, stats, settings), None)
    if not job.asked.fits_learner:
        own = plans.usual(job, stats, settings)
        return plans.ObjectivePlan(DirectCriterion(job, stats, settings, own.objective), None)
    rng = generator(job.seed, SCREEN_STREAM)
    sampled = job.with_rows(sample_rows(job.data, max(settings.max_rows, 2), rng))
    criterion = LearnerCriterion(job, stats, settings, sampled)
    return plans.ObjectivePlan(criterion, criterion.wrapping)
