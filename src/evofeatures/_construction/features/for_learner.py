"""Features for the user's own learner. docs/constructing.md describes the search."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from evofeatures._additive.settings import AutoSettings
from evofeatures._construction.features.batches import by_slopes, by_steps
from evofeatures._construction.features.feature import N_COMPONENTS, Feature, guarded, joined
from evofeatures._construction.features.learner import CrossValidation, Learner, Trial
from evofeatures._construction.features.proposals import Proposals
from evofeatures._construction.features.steps import step_gains
from evofeatures._construction.features.training import Training
from evofeatures._core.seeds import derive
from evofeatures._core.stored import stored
from evofeatures._gp.features import mean_rates
from evofeatures._model.assemble import Scored, pareto_front
from evofeatures._model.describe import term_texts
from evofeatures._search.job import FormulaJob, FormulaResult
from evofeatures._search.loop import Record, StopReason, advance
from evofeatures._search.progress import Progress

SCORE_KIND = "share of the squared error that the learner explains on inner folds (optimistic)"
_ROUNDS, _PATIENCE = 5, 2  # The search ends after so many rounds, or so many in a row that fail.
# Leads in standard errors: of a round's trial over the last, and of the result over no features.
_ROUND_Z, _FINAL_Z = 0.5, 1.5
_LEAST_DROP = 0.003  # The share of the error that a trial, and each feature, must be worth.
_LEAST_ROWS = 30  # With fewer, folds confirm nothing, and some learners cannot be fitted.
_MOST_OUTPUTS = 6  # Of more classes, those with the largest residuals guide a round.


@stored("learner-search")
class State(NamedTuple):
    """All that a warm start needs."""

    accepted: tuple[Trial, ...] = ()  # The columns alone, and then each improvement.
    offered: tuple[Feature, ...] = ()  # The default fit's terms.
    rejected: tuple[Feature, ...] = ()
    n_failures: int = 0  # Of the latest rounds.
    history: tuple[Record, ...] = ()


def run_for_learner(
    job: FormulaJob, settings: AutoSettings, learner: Learner, warm: Any
) -> FormulaResult:
    training = Training(job)
    search = _Search(training, settings, learner, warm if isinstance(warm, State) else State())
    history, max_iter = list(search.state.history), job.max_iter or _ROUNDS

    def state() -> State:
        return search.state._replace(history=tuple(history))

    def step() -> Record | None:
        return search.step(len(history))

    def accepted() -> Iterator[list[str]]:
        for trial in search.state.accepted[::-1]:
            yield [term_texts(own.formula, job.encoding)[0] for own in trial.features]

    with Progress("Evolving", max_iter + 1 - len(history), job.verbose) as progress:
        stop_reason = advance(step, history, max_iter, job.budget, progress, state, accepted)
    return job.budget.finish(lambda: _result(training, state(), stop_reason))


def _result(training: Training, state: State, stop_reason: StopReason) -> FormulaResult:
    """The front: the columns alone, and each accepted set that is significantly better."""
    rows, features = [], list[Feature]()
    for trial in state.accepted:
        # A learner that stays worse than a constant has only been made to overfit less.
        is_significant = trial.error < 1 and _beats(trial, state.accepted[0], _FINAL_Z, training)
        if is_significant or not trial.features:
            order = np.argsort(trial.importances, kind="stable")[::-1].tolist()
            features = [guarded(trial.features[at], training.job.features) for at in order]
            gains = [max(trial.importances[at], 1e-12) for at in order]
            rows.append(Scored(joined(features, gains), 1 - trial.error))
    chosen = rows[-1] if rows else Scored(joined([], []), 0.0)
    front, history = pareto_front(rows, chosen), list(state.history)
    result = FormulaResult(front, front.index(chosen), SCORE_KIND, history, stop_reason, state)
    return result._replace(held_out=training.cross_fitted(features))


class _Search:
    """Iteration 0 tries the columns alone. Each later one proposes features, and tries the best."""

    def __init__(
        self, training: Training, settings: AutoSettings, learner: Learner, state: State
    ) -> None:
        self._training, self._job = training, training.job
        self._try = CrossValidation(learner, training).trial
        self._proposals = Proposals(training, settings)
        self._initial = self._proposals.initial_features()
        self.state = state

    def step(self, number: int) -> Record | None:
        state, training = self.state, self._training
        if len(training.rows) < _LEAST_ROWS or not np.ptp(training.folds):
            return None
        if number == 0:
            alone = self._try([])
            self.state = State((alone,), self._proposals.default_terms())
            return self._record(mean_rates([]))
        current = state.accepted[-1]
        if state.n_failures >= _PATIENCE or current.error < 1e-12:
            return None
        largest = np.argsort(-current.residuals.var(axis=1), kind="stable")[:_MOST_OUTPUTS]
        residuals = current.residuals[largest]
        pool, rates = self._candidates(current, residuals, number)
        batches = [by(pool, current.features, residuals, training) for by in (by_steps, by_slopes)]
        if number == 1:  # These predict the target itself, so no residual shows their worth.
            batches += [self._initial, self._proposals.combinations]
        best = self._best_trial(batches, current)
        if _beats(best, current, _ROUND_Z, training):
            self.state = state._replace(accepted=(*state.accepted, best), n_failures=0)
        else:
            rejected = (*state.rejected, *(feature for batch in batches for feature in batch))
            self.state = state._replace(rejected=rejected, n_failures=state.n_failures + 1)
        return self._record(rates)

    def _candidates(
        self, current: Trial, residuals: np.ndarray, number: int
    ) -> tuple[list[Feature], Record]:
        """This round's pool of new features, and the success rates of its evolution."""
        proposals, weighted = self._proposals, residuals * self._training.weights

        def measure(values: np.ndarray) -> np.ndarray:
            self._job.budget.check()
            return step_gains(values, weighted)

        nested = [own.arithmetic for own in current.features if own.arithmetic is not None]
        operands = [*proposals.operands(weighted), *nested]
        residual, seed = residuals[(number - 1) % len(residuals)], derive(self._job.seed, number)
        evolved, rates = proposals.evolved(operands, residual, measure, seed)
        pool = [
            *self._initial,
            *proposals.arithmetic(operands, measure),
            *proposals.of_levels,
            *proposals.combinations,
            *self.state.offered,
            *evolved,
        ]
        excluded = {*current.features, *self.state.rejected}
        room = (self._job.max_size or math.inf) - sum(own.size for own in current.features)
        pool = [own for own in dict.fromkeys(pool) if own not in excluded]
        return [own for own in pool if room == math.inf or own.size <= room], rates

    def _best_trial(self, batches: list[list[Feature]], current: Trial) -> Trial:
        """Tries each batch, then those that help together, then the best without idle features."""
        sets = dict.fromkeys(self._extended(current, batch) for batch in batches)
        trials = [self._try(own) for own in sets if own != current.features]
        helpful = sorted((own for own in trials if own.error < current.error), key=_error)
        if len(helpful) > 1:
            used = (feature for trial in helpful for feature in _used(trial))
            helpful.append(self._try(self._extended(current, used)))
        best, most = (
            min(helpful, key=_error, default=current),
            self._job.n_components or N_COMPONENTS,
        )
        if best is current or len(kept := _used(best)[:most]) == len(best.features):
            return best
        pruned = self._try(kept)
        is_pruning_worse = _beats(best, pruned, _ROUND_Z, self._training)
        return best if is_pruning_worse and len(best.features) <= most else pruned

    def _extended(self, current: Trial, batch: Iterable[Feature]) -> tuple[Feature, ...]:
        """The accepted features, and those of the batch for which `max_size` has room."""
        features, max_size = current.features, self._job.max_size
        for feature in batch:
            wider = (*features, feature)
            if feature not in features and sum(own.size for own in wider) <= (max_size or math.inf):
                features = wider
        return features

    def _record(self, rates: Record) -> Record:
        current = self.state.accepted[-1]
        return {"best_fitness": current.error, "size": len(current.features), **rates}


def _beats(trial: Trial, other: Trial, z: float, training: Training) -> bool:
    """Whether `trial` beats `other` by `z` standard errors, paired over rows or groups."""
    drops = other.errors - trial.errors
    drops = drops if training.groups is None else np.bincount(training.groups, drops)
    least = z * drops.std() * math.sqrt(len(drops)), _LEAST_DROP * other.errors.sum()
    return bool(drops.sum() > max(least))


def _error(trial: Trial) -> float:
    return trial.error


def _used(trial: Trial) -> list[Feature]:
    """The features that the learner would miss, the most important first."""
    order = np.argsort(trial.importances, kind="stable")[::-1].tolist()
    return [trial.features[at] for at in order if trial.importances[at] > _LEAST_DROP * trial.error]
