"""A job as the fit sees it: a standardised loss, all rows, and the rows to search."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evofeatures._additive import settings as limits
from evofeatures._additive.columns import Columns
from evofeatures._additive.model import Context, Model
from evofeatures._additive.settings import AdditiveSettings
from evofeatures._additive.steps.gaps import weighted_for_gaps
from evofeatures._losses.base import Loss
from evofeatures._losses.classes import LogLoss
from evofeatures._search.job import FormulaJob
from evofeatures._tables.order import canonical_order, systematic_sample
from evofeatures._trees.nodes import NODES_PER_WEIGHT
from evofeatures._trees.primitives import UNPROTECTED


class Problem:
    """Scores in the user's units are `center + scale` times those of `loss`."""

    def __init__(self, job: FormulaJob, settings: AdditiveSettings) -> None:
        self.job, self.settings, self.columns = job, settings, Columns(job)
        exposure = None if job.exposure is None else job.features[:, job.exposure]
        loss = job.loss.on(job.target, job.weights, exposure)
        trials = job.n_observations and job.n_observations / len(loss)
        if trials and isinstance(loss, LogLoss):
            loss = replace(loss, counts=trials * (loss.weights @ loss.target))
        clipped = loss.clipped_at_piles() if getattr(settings, "clip_piled_ends", False) else loss
        self.piled_ends = clipped.bounds
        self.loss, self.center, self.scale = loss.standardised()
        self.clipped_loss = (
            clipped.standardised()[0] if clipped.bounds != loss.bounds else self.loss
        )
        self.null_scores = self.loss.null_scores()
        self.null_deviance = self.loss.deviance(np.tile(self.null_scores, (len(loss), 1)))
        operators = frozenset(job.operators or limits.OPERATORS)
        operators |= {UNPROTECTED[name] for name in operators & UNPROTECTED.keys()}
        most_nodes = max((job.max_size or 10**6) - NODES_PER_WEIGHT - 1, 1)
        self.whole = Context(
            self.columns,
            job.groups,
            settings,
            operators,
            job.threads,
            job.budget,
            most_nodes,
            loss.n_outputs,
            trials if loss.is_likelihood else None,
        )
        if self.columns.count <= limits.SHORTLIST and len(loss) > limits.SEARCH_ROWS:
            numbers = self.columns.numbers
            job.threads.share(lambda _, k, __: self.columns.input(numbers[k]), len(numbers), 1)
        rows, weights = self._search_rows()
        self.search_rows, self.is_sampled = rows, len(rows) < len(loss)
        groups = None if job.groups is None else job.groups[rows]
        self.searched = replace(self.whole, columns=self.columns.take(rows), groups=groups)
        self._searched_loss = self.clipped_loss.take(rows, weights)

    def null_models(self, context: Context) -> list[Model]:
        loss, nulls = self._loss_on(context), self.null_scores
        scores = np.tile(nulls, (len(loss), 1))
        return [Model(context, loss.given(scores, k), float(nulls[k])) for k in range(len(nulls))]

    def renew_loss(self, model: Model, models: Sequence[Model], output: int) -> None:
        """Give one output's model its loss, with the other outputs' `models` as they now are."""
        loss = self._loss_on(model.context)
        if len(models) > 1:
            model.set_loss(loss.given(_scores(models), output))
        elif not loss.is_likelihood and (loss := weighted_for_gaps(loss, model)) is not model.loss:
            model.set_loss(loss)

    def unexplained(self, models: Sequence[Model]) -> float:
        """As a share of the null deviance."""
        deviance = self._loss_on(models[0].context).deviance(_scores(models))
        return deviance / self.null_deviance if self.null_deviance > 0 else 0.0

    def explained_deviance(self, models: Sequence[Model]) -> float:
        """Summed over the models' rows."""
        return (1 - self.unexplained(models)) * self.null_deviance * len(models[0].loss)

    def explained(self, scores: np.ndarray) -> float:
        """The share of the null deviance that scores on all rows explain."""
        null = self.null_deviance
        return 1 - self.loss.deviance(scores) / null if null > 0 else 1.0

    def _loss_on(self, context: Context) -> Loss:
        return self.clipped_loss if context is self.whole else self._searched_loss

    def _search_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """In their canonical order. A sample of a long table favours a rare class or event."""
        job, loss = self.job, self.loss
        order = canonical_order(job.features, job.target, job.weights)
        if len(order) <= limits.SEARCH_ROWS:
            return order, loss.weights[order]
        strata = loss.strata()[order]
        sizes = 1 / np.sqrt(np.bincount(strata))[strata]
        places, chances = systematic_sample(sizes, limits.SEARCH_ROWS - 1)
        return order[places], loss.weights[order[places]] / chances


def _scores(models: Sequence[Model]) -> np.ndarray:
    return np.column_stack([model.scores for model in models])
