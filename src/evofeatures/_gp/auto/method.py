"""Runs the default method: search, distil if that helps, and gather the front."""

import dataclasses
import math
import time
from collections.abc import Iterator
from typing import NamedTuple

from evofeatures._core.seeds import generator
from evofeatures._gp.auto import settings as defaults
from evofeatures._gp.auto.distil import distil
from evofeatures._gp.auto.inputs import auto_inputs
from evofeatures._gp.auto.polish import Fit, Polisher
from evofeatures._gp.auto.rounds import EMPTY, Rounds, Standing
from evofeatures._gp.auto.rows import make_rows, piled_ends
from evofeatures._gp.auto.settings import AutoSettings
from evofeatures._gp.auto.tariff import EXACT, Limits, tariff_for
from evofeatures._gp.job import Job, Outcome
from evofeatures._model.assemble import Scored, assemble, pareto_front, trusted_reach
from evofeatures._model.readable import make_readable
from evofeatures._model.sample import Draft, Sample
from evofeatures._search.loop import OutOfTime, Record, StopReason, advance
from evofeatures._search.progress import Progress
from evofeatures._trees.nodes import MAX_NODES

SCORE_KIND = "R2 on the training rows (optimistic)"
_SEARCH_ROWS = 20_000
_SAMPLE_STREAM = 2**31 + 1

_FRONT_STEP = 0.8

Warm = tuple[Standing, dict[int, Fit], list[Record]]


class Search(NamedTuple):
    rounds: Rounds
    standing: Standing
    history: list[Record]
    stop_reason: StopReason
    warm: Warm


def run_auto(job: Job, settings: AutoSettings, warm: Warm | None) -> Outcome:
    started = time.perf_counter()
    sample, found = search(job, settings, warm, MAX_NODES)
    rounds, standing = found.rounds, found.standing
    fit = standing.best
    try:
        has_time = job.budget.remaining() > time.perf_counter() - started
        if has_time and not job.budget.cut_short:
            rounds.regrow(fit.draft)  # Fills the archive with the small formulas on the way.
            if len(sample) > len(rounds.sample):
                fit = Polisher(
                    make_rows(sample), rounds.polisher.tariff, rounds.polisher.limits, job.budget
                ).fit(fit.draft, max_steps=3)
            elif settings.distil:
                fit = distil(rounds, standing) or fit
        elif not job.budget.cut_short:
            job.budget.cut_short = "max_time"
    except OutOfTime:
        job.budget.cut_short = "max_time"
    except KeyboardInterrupt:
        job.budget.interrupt()
    error = math.exp(standing.best.cost)
    chosen = finish(fit.draft, rounds.sample, error)
    smaller = (
        finish(d, rounds.sample, error) for d in _steps(rounds.polisher.archive, fit.draft.size)
    )
    front = pareto_front([row for row in smaller if row.score < chosen.score], chosen)
    stop_reason = job.budget.cut_short or found.stop_reason
    return Outcome(front, front.index(chosen), SCORE_KIND, found.history, stop_reason, found.warm)


def _steps(archive: dict[int, Fit], full_size: int) -> Iterator[Draft]:
    """The most accurate formula under each of a falling series of size limits."""
    limit = _FRONT_STEP * full_size
    while within := [fit for size, fit in archive.items() if size <= limit]:
        draft = min(within, key=lambda fit: fit.error).draft
        yield draft
        limit = _FRONT_STEP * draft.size


def finish(draft: Draft, sample: Sample, error: float) -> Scored:
    """The draft as a guarded, readable formula. `error` estimates the error on new rows."""
    formula = make_readable(assemble(draft, sample, trusted_reach(error)), sample)
    return Scored(formula, 1.0 - sample.error(formula))


def search(
    job: Job, settings: AutoSettings, warm: Warm | None, term_size: int
) -> tuple[Sample, Search]:
    """The whole sample, and the search on as much of it as a search needs."""
    whole, own_features = job.prepare(auto_inputs(job.features, job.weights))
    if settings.clip_piled_ends:
        whole = dataclasses.replace(whole, ends=piled_ends(whole.target))
    sample = whole
    if len(whole) > _SEARCH_ROWS:
        sample = whole.take(
            generator(job.seed, _SAMPLE_STREAM).choice(len(whole), _SEARCH_ROWS, replace=False)
        )
    limits = Limits(
        job.max_size or defaults.MAX_SIZE,
        job.n_components or defaults.MAX_TERMS,
        term_size,
        job.operators or defaults.OPERATORS,
    )
    tariff = tariff_for(sample.weights, job.features.shape[1], settings.parsimony)
    polisher = Polisher(make_rows(sample), tariff, limits, job.budget)
    population_size = job.population_size or defaults.POPULATION
    rounds = Rounds(
        sample, polisher, settings, population_size, own_features, job.seed, job.threads
    )
    standing, archive, history = warm or (None, {}, [])
    polisher.archive, history = dict(archive), list(history)

    def step() -> Record | None:
        nonlocal standing
        if standing is None:
            standing, rates = (
                rounds.begin(EMPTY),
                {"macro_success": math.nan, "micro_success": math.nan},
            )
        elif _is_settled(standing):
            return None
        else:
            standing, rates = rounds.play(standing)
        return {
            "best_fitness": math.exp(standing.best.cost),
            "size": standing.best.draft.size,
            **rates,
        }

    max_iter = job.max_iter or defaults.default_rounds(len(sample))
    with Progress("Evolving", max_iter + 1 - len(history), job.verbose) as progress:
        stop_reason = advance(step, history, max_iter, job.budget, progress)
    assert standing is not None
    warm = (standing, dict(polisher.archive), history)
    return whole, Search(rounds, standing, history, stop_reason, warm)


def _is_settled(standing: Standing) -> bool:
    """Nothing is more exact than exact, nor shorter than a single column."""
    return standing.best.error < EXACT and standing.best.draft.size <= 5
