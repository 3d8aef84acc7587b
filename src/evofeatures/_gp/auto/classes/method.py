"""Runs the default classifier: search per class, fit the classes together, and gather the front."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from evofeatures._gp.auto.classes.distil import distil
from evofeatures._gp.auto.classes.joint import Joint
from evofeatures._gp.auto.classes.search import Search, State, search
from evofeatures._gp.auto.settings import SearchSettings
from evofeatures._gp.job import FormulaJob, FormulaResult
from evofeatures._model.assemble import Scored, assemble, pareto_front, trusted_reach
from evofeatures._model.check import MAX_TERMS
from evofeatures._model.classes import join_outputs, probabilities
from evofeatures._model.describe import model_size
from evofeatures._model.formula import Formula, Output
from evofeatures._model.predict import predict
from evofeatures._model.readable import make_readable
from evofeatures._model.sample import Draft
from evofeatures._search.loop import OutOfTime
from evofeatures._trees.primitives import LIMIT

SCORE_KIND = "share of the log loss explained on the training rows (optimistic)"
_FRONT_STEP = 0.7
_REFINING_SECONDS = 0.5
_RESERVED_SHARE = 0.1  # Of `max_time`, for putting the formulas in the user's units.


def run_auto_classes(
    job: FormulaJob, settings: SearchSettings, warm: State | None
) -> FormulaResult:
    budget = job.budget
    budget.reserve = _RESERVED_SHARE * (budget.max_time or 0.0)
    found = search(job, settings, warm)
    drafts = [standing.best.draft for standing in found.state.standings]
    if not budget.cut_short and budget.remaining() < _REFINING_SECONDS:
        budget.cut_short = "max_time"
    try:
        if not budget.cut_short:
            joint = Joint(found.rows, drafts, found.searches)
            joint.refit(sweeps=2)
            drafts = joint.drafts
            if settings.distil and (student := distil(joint, found.searches)):
                drafts = student.drafts
    except OutOfTime:
        budget.cut_short = "max_time"
    except KeyboardInterrupt:
        budget.interrupt()
    budget.reserve = 0.0
    return budget.finish(lambda: _outcome(drafts, found, job))


def _outcome(drafts: Sequence[Draft], found: Search, job: FormulaJob) -> FormulaResult:
    chosen, smaller = _finish(drafts, found, job), []
    for step in _steps(found, max(draft.size for draft in drafts)):
        if job.budget.remaining() < 0 or job.budget.cut_short == "interrupted":
            break
        row = _finish(step, found, job)
        if row.score < chosen.score and model_size(row.formula) < model_size(chosen.formula):
            smaller.append(row)
    front, state = pareto_front(smaller, chosen), found.state
    stop_reason = job.budget.cut_short or found.stop_reason
    return FormulaResult(front, front.index(chosen), SCORE_KIND, state.history, stop_reason, state)


def _finish(drafts: Sequence[Draft], found: Search, job: FormulaJob) -> Scored:
    """The drafts as one guarded, readable formula over the table's own columns."""
    rows, n_terms = found.rows, job.n_components or MAX_TERMS
    whole = Joint(rows, drafts, found.searches)
    joint = whole.within(n_terms, job.max_size)
    ignorance = rows.deviance(rows.priors)
    reach = trusted_reach(rows.deviance(joint.probabilities()) / ignorance)
    singles = []
    for output, draft in enumerate(joint.drafts):
        sample = joint.sample(output)
        single = _unclipped(assemble(draft, sample, reach))
        # Rounding each class to its own number of digits would pull their shared terms apart.
        is_tied = sum(len(d.expressions) for d in joint.drafts) > n_terms
        singles.append(single if is_tied else make_readable(single, sample))
    formula = join_outputs(singles)
    score = 1 - rows.deviance(probabilities(predict(formula, rows.features))) / ignorance
    inputs = tuple(replace(x, feature=int(found.columns[x.feature])) for x in formula.inputs)
    return Scored(replace(formula, inputs=inputs), score)


def _unclipped(formula: Formula) -> Formula:
    """The terms keep their guards. One on a score would only flatten its ranking of the rows."""
    head = formula.outputs[0]
    return replace(formula, outputs=(Output(head.intercept, head.weights, -LIMIT, LIMIT),))


def _steps(found: Search, full_size: int) -> Iterator[list[Draft]]:
    """Each class's most accurate formula under each of a falling series of size limits."""
    limit = _FRONT_STEP * full_size
    while True:
        within = [[f for size, f in a.items() if size <= limit] for a in found.state.archives]
        if not all(within):
            return
        drafts = [min(fits, key=lambda fit: fit.error).draft for fits in within]
        yield drafts
        limit = max(_FRONT_STEP * (largest := max(draft.size for draft in drafts)), largest > 1)
