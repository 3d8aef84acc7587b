"""Runs the default regressor: search, distil if that helps, and gather the front."""

import math
from collections.abc import Iterator

from evofeatures._gp.auto.distil import distil
from evofeatures._gp.auto.polish import Fit, Polisher
from evofeatures._gp.auto.rows import make_rows
from evofeatures._gp.auto.search import Search, State, search
from evofeatures._gp.auto.settings import AutoSettings
from evofeatures._gp.job import Job, Outcome
from evofeatures._model.assemble import Scored, assemble, pareto_front, trusted_reach
from evofeatures._model.readable import make_readable
from evofeatures._model.sample import Draft
from evofeatures._search.loop import OutOfTime
from evofeatures._trees.nodes import MAX_NODES

SCORE_KIND = "R2 on the training rows (optimistic)"
_FRONT_STEP = 0.8
_REFINING_SECONDS = 0.5  # The teacher cannot pause, so it does not start with less than this left.


def run_auto(job: Job, settings: AutoSettings, warm: State | None) -> Outcome:
    budget = job.budget
    found = search(job, settings, warm, MAX_NODES)
    fit = found.state.standing.best
    if not budget.cut_short and budget.remaining() < _REFINING_SECONDS:
        budget.cut_short = "max_time"
    try:
        fit = fit if budget.cut_short else _refine(found)
    except OutOfTime:
        budget.cut_short = "max_time"
    except KeyboardInterrupt:
        budget.interrupt()
    chosen = finish(fit.draft, found)
    smaller = (finish(d, found) for d in _steps(found.rounds.polisher.archive, fit.draft.size))
    front = pareto_front([row for row in smaller if row.score < chosen.score], chosen)
    stop_reason, state = budget.cut_short or found.stop_reason, found.state
    return Outcome(front, front.index(chosen), SCORE_KIND, state.history, stop_reason, state)


def finish(draft: Draft, found: Search) -> Scored:
    """The draft as a guarded, readable formula."""
    sample, reach = found.final_sample, trusted_reach(math.exp(found.state.standing.best.cost))
    formula = make_readable(assemble(draft, sample, reach), sample)
    return Scored(formula, 1.0 - sample.error(formula))


def _refine(found: Search) -> Fit:
    rounds, standing, polisher = found.rounds, found.state.standing, found.rounds.polisher
    rounds.regrow(standing.best.draft)  # Fills the archive with the small formulas on the way.
    if found.whole_sample is not rounds.sample:
        rows = make_rows(found.whole_sample)
        on_every_row = Polisher(rows, polisher.tariff, polisher.limits, polisher.budget)
        return on_every_row.fit(standing.best.draft, max_steps=3)
    return (distil(rounds, standing) if rounds.settings.distil else None) or standing.best


def _steps(archive: dict[int, Fit], full_size: int) -> Iterator[Draft]:
    """The most accurate formula under each of a falling series of size limits."""
    limit = _FRONT_STEP * full_size
    while within := [fit for size, fit in archive.items() if size <= limit]:
        draft = min(within, key=lambda fit: fit.error).draft
        yield draft
        limit = _FRONT_STEP * draft.size
