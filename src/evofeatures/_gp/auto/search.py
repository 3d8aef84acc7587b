"""Sets up the default method's rounds for a job, and plays them through the one loop."""

import dataclasses
import math
from typing import NamedTuple

from evofeatures._core.stored import stored
from evofeatures._gp.auto import settings as defaults
from evofeatures._gp.auto.inputs import auto_inputs
from evofeatures._gp.auto.polish import Fit, Polisher
from evofeatures._gp.auto.rounds import EMPTY, RATES, Rounds, Standing
from evofeatures._gp.auto.rows import make_rows, piled_ends
from evofeatures._gp.auto.settings import AutoSettings
from evofeatures._gp.auto.tariff import EXACT, Limits, tariff_for
from evofeatures._gp.job import FormulaJob
from evofeatures._model.sample import Sample
from evofeatures._search.loop import Record, StopReason, advance
from evofeatures._search.progress import Progress

SEARCH_ROWS = 20_000
_ONE_COLUMN = 5  # Nodes in a + b*x.


@stored("rounds-state")
class State(NamedTuple):
    """All that a warm start needs."""

    standing: Standing
    archive: dict[int, Fit]
    history: list[Record]


class Search(NamedTuple):
    whole_sample: Sample  # `rounds.sample` may be only a part of it.
    final_sample: Sample  # That part, with the whole's ranges for the guards.
    rounds: Rounds
    state: State
    stop_reason: StopReason


def search(job: FormulaJob, settings: AutoSettings, warm: State | None, term_size: int) -> Search:
    whole_sample, final_sample, rounds = _set_up(job, settings, term_size)
    standing, archive, history = warm or (None, {}, [])
    rounds.polisher.archive, history = dict(archive), list(history)

    def step() -> Record | None:
        nonlocal standing
        rates = dict.fromkeys(RATES, math.nan)
        if standing is None:
            standing = rounds.begin(EMPTY)
        elif standing.best.error < EXACT and standing.best.draft.size <= _ONE_COLUMN:
            return None
        else:
            standing, rates = rounds.play(standing)
        best = standing.best
        return {"best_fitness": math.exp(best.cost), "size": best.draft.size, **rates}

    def state() -> State:
        assert standing is not None
        return State(standing, dict(rounds.polisher.archive), history)

    max_iter = job.max_iter or defaults.default_rounds(len(rounds.sample))
    with Progress("Evolving", max_iter + 1 - len(history), job.verbose) as progress:
        stop_reason = advance(step, history, max_iter, job.budget, progress, state)
    return Search(whole_sample, final_sample, rounds, state(), stop_reason)


def _set_up(
    job: FormulaJob, settings: AutoSettings, term_size: int
) -> tuple[Sample, Sample, Rounds]:
    part = job.part(SEARCH_ROWS)
    scaled_by = (job.features[part.rows], part.weights) if part else (job.features, job.weights)
    whole, own = job.prepare(auto_inputs(*scaled_by))
    if settings.clip_piled_ends:
        whole = dataclasses.replace(whole, ends=piled_ends(whole.target))
    final, sample = map(whole.take, (part, part.without_extremes())) if part else (whole, whole)
    limits = Limits(
        job.max_size or defaults.SIZE_LIMIT,
        job.n_components or defaults.TERM_LIMIT,
        term_size,
        job.operators or defaults.OPERATORS,
    )
    tariff = tariff_for(sample.weights, job.features.shape[1], settings.parsimony)
    polisher = Polisher(make_rows(sample), tariff, limits, job.budget)
    population_size = job.population_size or defaults.POPULATION
    rounds = Rounds(sample, polisher, settings, population_size, own, job.seed, job.threads)
    return whole, final, rounds
