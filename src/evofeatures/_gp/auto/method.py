"""Runs the default regressor: search, distil if that helps, and gather the front."""

import math
import time
from collections.abc import Iterator

from evofeatures._core.seeds import generator
from evofeatures._gp.auto.constants import BLOCK, lay_out, linearise, new_tape
from evofeatures._gp.auto.distil import distil
from evofeatures._gp.auto.polish import Fit, Polisher
from evofeatures._gp.auto.rows import make_rows
from evofeatures._gp.auto.search import SEARCH_ROWS, Search, State, search
from evofeatures._gp.auto.settings import AutoSettings
from evofeatures._gp.job import FormulaJob, FormulaResult
from evofeatures._model.assemble import Scored, assemble, pareto_front, trusted_reach
from evofeatures._model.readable import make_readable
from evofeatures._model.sample import Draft
from evofeatures._search.loop import Budget, OutOfTime
from evofeatures._trees.nodes import MAX_NODES

SCORE_KIND = "R2 on the training rows (optimistic)"
_FRONT_STEP = 0.8
_REFIT_STEPS, _REFIT_SHARE = 3, 0.15  # Of `max_time`.
_REFINING_SECONDS = 0.5  # The teacher cannot pause, so it does not start with less than this left.


def run_auto(job: FormulaJob, settings: AutoSettings, warm: State | None) -> FormulaResult:
    budget = job.budget
    is_sampled = len(job.target) > SEARCH_ROWS
    budget.reserve = _REFIT_SHARE * (budget.max_time or 0.0) * is_sampled
    found = search(job, settings, warm, MAX_NODES)
    budget.reserve, fit = 0.0, found.state.standing.best
    if not budget.cut_short and budget.remaining() < _REFINING_SECONDS:
        budget.cut_short = "max_time"
    try:
        if not budget.cut_short:
            found.rounds.regrow(fit.draft)  # Fills the archive with the small formulas on the way.
        if is_sampled and budget.cut_short != "interrupted":
            fit = _refit_on_more_rows(found, budget)
        elif settings.distil and not budget.cut_short:
            fit = distil(found.rounds, found.state.standing) or fit
    except OutOfTime:
        budget.cut_short = "max_time"
    except KeyboardInterrupt:
        budget.interrupt()
    return budget.finish(lambda: _outcome(fit, found, budget))


def _outcome(fit: Fit, found: Search, budget: Budget) -> FormulaResult:
    chosen = finish(fit.draft, found)
    smaller = (finish(d, found) for d in _steps(found.rounds.polisher.archive, fit.draft.size))
    front = pareto_front([row for row in smaller if row.score < chosen.score], chosen)
    stop_reason, state = budget.cut_short or found.stop_reason, found.state
    return FormulaResult(front, front.index(chosen), SCORE_KIND, state.history, stop_reason, state)


def finish(draft: Draft, found: Search) -> Scored:
    """The draft as a guarded, readable formula."""
    sample, reach = found.final_sample, trusted_reach(math.exp(found.state.standing.best.cost))
    formula = make_readable(assemble(draft, sample, reach), sample)
    return Scored(formula, 1.0 - sample.error(formula))


def _refit_on_more_rows(found: Search, budget: Budget) -> Fit:
    """Fit the constants on every row, or on as many as the time that is left allows."""
    polisher, best, whole = found.rounds.polisher, found.state.standing.best, found.whole_sample
    started = time.perf_counter()
    linearise(lay_out(best.draft), make_rows(found.rounds.sample), new_tape(best.draft.size, BLOCK))
    seconds_per_row = (_REFIT_STEPS + 2) * (time.perf_counter() - started) / SEARCH_ROWS
    n_rows = int(min(budget.remaining() / seconds_per_row, len(whole)))
    if n_rows < len(whole):
        budget.cut_short = "max_time"
    if n_rows <= SEARCH_ROWS:
        return best
    rows = make_rows(whole.at_most(n_rows, generator(found.rounds.seed)))
    return Polisher(rows, polisher.tariff, polisher.limits, budget).fit(best.draft, _REFIT_STEPS)


def _steps(archive: dict[int, Fit], full_size: int) -> Iterator[Draft]:
    """The most accurate formula under each of a falling series of size limits."""
    limit = _FRONT_STEP * full_size
    while within := [fit for size, fit in archive.items() if size <= limit]:
        draft = min(within, key=lambda fit: fit.error).draft
        yield draft
        limit = _FRONT_STEP * draft.size
