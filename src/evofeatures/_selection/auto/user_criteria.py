"""The criteria for an estimator, a filter or a function that the user gave."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from evofeatures._core.threads import Threads
from evofeatures._measures.row_losses import BRIER
from evofeatures._selection.auto.criterion import SURROGATE_FOLDS, Criterion
from evofeatures._selection.auto.shortlist import AutoSelectionSettings, ShortlistedJob
from evofeatures._selection.dataset import SelectionData
from evofeatures._selection.objectives import compiled, plans
from evofeatures._selection.objectives.base import Guided, Objective
from evofeatures._selection.objectives.choose import Wrapping
from evofeatures._selection.objectives.folds import list_folds
from evofeatures._selection.objectives.metrics import make_metric
from evofeatures._selection.statistics import Statistics


class _Delegating(Criterion):
    """Takes its losses from another objective."""

    def _delegate_to(self, objective: Objective) -> None:
        self._objective, self.is_compiled = objective, objective.is_compiled
        self.ceiling, self.scale = objective.ceiling, objective.scale

    def losses(self, masks: np.ndarray, threads: Threads) -> np.ndarray:
        losses = self._objective.losses(masks, threads)
        self.failure = self._objective.failure
        return losses

    def score(self, loss: float, mask: np.ndarray) -> float:
        return self._objective.score(loss, mask)


class LearnerCriterion(_Delegating):
    """Cross-validates the user's estimator, or a built-in one, on the rows of `sampled`."""

    def __init__(
        self,
        job: ShortlistedJob,
        stats: Statistics,
        settings: AutoSelectionSettings,
        sampled: ShortlistedJob,
    ) -> None:
        super().__init__(job, stats, settings)
        self.data, self.wrapping = sampled.data, plans.usual_wrapping(sampled)
        objective = self._smoothed(self.wrapping, self.data)
        if isinstance(self.wrapping.compiled_learner(self.data), compiled.Neighbours):
            objective = Guided(objective, self.wrapping(self.data))
        self._delegate_to(objective)

    def _make_surrogate(self, start: np.ndarray) -> Objective:
        data = self._surrogate_data(self.data.n_rows)
        n_splits = len(self.wrapping.folds.listed or range(SURROGATE_FOLDS))
        folds = self._surrogate_folds(data, min(max(n_splits, 2), SURROGATE_FOLDS))
        return self._smoothed(replace(self.wrapping, folds=folds), data)

    def block_losses(self, mask: np.ndarray) -> np.ndarray:
        return np.array([own.losses(mask[None], Threads())[0] for own in self._block_objectives])

    @functools.cached_property
    def _block_objectives(self) -> list[Objective]:
        data, rows = self.data, np.arange(self.data.n_rows)
        folds = (list_folds([(np.setdiff1d(rows, block), block)], data) for block in self._blocks)
        # R2 would divide each block's error by the spread of its own few targets.
        scoring = (
            "neg_mean_squared_error" if self.wrapping.scoring == "r2" else self.wrapping.scoring
        )
        wrapping = replace(self.wrapping, scoring=scoring)
        return [self._smoothed(replace(wrapping, folds=own), data) for own in folds]

    def _smoothed(self, wrapping: Wrapping, data: SelectionData) -> Objective:
        """The wrapper's objective; for kNN with no scorer named, the Brier score of its votes.

        That moves with every neighbour, where accuracy moves only with the majority.
        """
        learner = wrapping.compiled_learner(data)
        if not isinstance(learner, compiled.Neighbours) or self.job.asked.scoring is not None:
            return wrapping(data)
        metric = make_metric(wrapping.scoring, data, wrapping.folds)
        metric = metric if data.classes is None else metric._replace(kind=BRIER)
        learner = replace(learner, count_ties=True)
        return compiled.CompiledWrapper(data, wrapping.folds, learner, metric, wrapping.scaling)


class DirectCriterion(_Delegating):
    """Scores by a filter or the user's function. It holds out no rows, and needs no surrogate."""

    can_hold_out = True

    def __init__(
        self,
        job: ShortlistedJob,
        stats: Statistics,
        settings: AutoSelectionSettings,
        objective: Objective,
    ) -> None:
        super().__init__(job, stats, settings)
        self._delegate_to(objective)

    def _make_surrogate(self, start: np.ndarray) -> Objective:
        return self

    def confirms(self, challenger: np.ndarray, incumbent: np.ndarray) -> bool:
        return True

    def penalised(self, losses: Any, masks: np.ndarray, n_rows: int | None = None) -> Any:
        if callable(self.job.asked.objective):  # Any penalty is the function's own affair.
            return losses
        return super().penalised(losses, masks, n_rows)
