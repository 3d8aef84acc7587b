"""Fits the user's own form, and ranks it against the best that the search has found."""

import msgspec
import numpy as np

from evofeatures._core.seeds import generator
from evofeatures._laws import formula as formulas
from evofeatures._laws.conclude import (
    RIVAL_MARGIN,
    Conclusion,
    is_allowed,
    judge,
    on_every_row,
    scored,
)
from evofeatures._laws.equations.batches import separate_fit, with_shared_constants
from evofeatures._laws.equations.fit import Fit
from evofeatures._laws.equations.multistart import best_fit
from evofeatures._laws.experiment import Experiment
from evofeatures._laws.forms.compiled import Measurements
from evofeatures._laws.forms.length import EXACT, CodeLength
from evofeatures._laws.forms.naming import named
from evofeatures._laws.record import equation, record
from evofeatures._laws.residuals.scatter import reweighted
from evofeatures._laws.residuals.verdict import Finding
from evofeatures._laws.search.across_batches import best_across_batches, searched_rows
from evofeatures._laws.search.driver import LawSearch
from evofeatures._laws.search.finalists import Finalists

_STARTS_STREAM = 2**31 + 6  # Apart from the rounds' streams.
_FINALISTS = 4


def fit_own_form(experiment: Experiment) -> tuple[Fit, Fit]:
    """Fits the user's form twice: with their weights, and with weights learnt from the residuals.

    The first is reported, since it is what any other program would give. The second is tested.
    """
    job, rows, curve = experiment.job, experiment.tested_rows, experiment.curve
    assert curve
    if len(rows) < len(curve.names):
        raise ValueError(f"The form has {len(curve.names)} constants, but only {len(rows)} rows.")
    random = generator(job.seed, _STARTS_STREAM)

    def search(some: Measurements) -> Fit | None:
        return best_fit(curve, some, random, job.budget)

    if not (fit := search(searched_rows(rows))):
        raise ValueError(
            "No constants were found for which the form has a value on every row. Look for a "
            "division by zero, or the log or root of a negative number, and check any bounds."
        )
    if rows.n_batches > 1:
        fit = separate_fit(curve, rows, [fit.values[:, 0]], search)
    weighted = with_shared_constants(reweighted(fit) if experiment.scatter == "auto" else fit)
    if np.array_equal(weighted.rows.root_weights, rows.root_weights):
        return weighted, weighted
    return fit if rows.n_batches == 1 else weighted.weighted(
        rows.root_weights
    ).optimised(), weighted


def conclude_own_form(
    fit: Fit, weighted: Fit, search: LawSearch, experiment: Experiment
) -> Conclusion:
    """Gives the verdict on the user's form, and ranks it against the search's best."""
    finding, rows = judge(weighted, experiment, is_short=True), weighted.rows
    code, remarks, rivals, rank = CodeLength(len(rows), len(rows.columns)), [], [], 1

    def cost(own: Fit) -> float:
        """A form that was not searched for pays only for its constants."""
        return code.per_constant * own.n_free + code.residual_length(own.error, own.n_free)

    if found := _best_found(search, experiment, rows.root_weights):
        other, lead = found[0], cost(weighted) - found[1]
        rank += bool(lead > 0 and not _is_alike(weighted, other))
        remarks.append(_ranking(weighted, other, rank, experiment))
        rivals = [other] * (
            cost(other) < cost(weighted) + RIVAL_MARGIN and not _is_alike(weighted, other)
        )
        gain = cost(weighted) - code.per_constant * weighted.n_free
        gain -= code.residual_length(other.error, weighted.n_free)  # From the fit alone.
        if min(lead, gain) > RIVAL_MARGIN and finding.verdict != "approximation":
            cause = "An approximation: another form fits clearly better."
            finding = Finding("approximation", [cause], is_refuted=True)
    is_plain, fit = fit is weighted, on_every_row(fit, experiment)
    weighted = fit if is_plain else on_every_row(weighted, experiment)
    if not (fit.error < np.inf and (formula := formulas.of_fit(fit, experiment))):
        raise ValueError(
            "The fitted form has no value on some row, or a part of it is beyond 1e150 or under "
            "1e-150. Check it for a division by zero, or give its constants bounds."
        )
    if not is_allowed(formula, experiment.job):
        raise ValueError("The form does not keep to max_size, n_components or operators.")
    law = record(fit, finding, experiment, remarks, rivals, weighted)
    law = msgspec.structs.replace(law, rank=rank)
    chosen = scored(formula, experiment, len(experiment.job.target))
    others = [
        scored(own, experiment) for rival in rivals if (own := formulas.of_fit(rival, experiment))
    ]
    return Conclusion(chosen, others, law, finding.is_refuted, fit, code.per_constant * fit.n_free)


def _best_found(
    search: LawSearch, experiment: Experiment, root_weights: np.ndarray
) -> tuple[Fit, float] | None:
    """The search's best form under these weights, and its description length."""
    if not search.pools:
        return None
    if experiment.batch_feature is not None:
        ranked = best_across_batches(search, experiment, root_weights)
        return (ranked[0].fit, ranked[0].cost) if ranked else None
    finalists = Finalists(search, experiment.job.budget, root_weights)
    for found, cost in finalists.best(_FINALISTS):
        curve, constants = named(found.form, finalists.fitter.rows, experiment.names)
        return Fit.at(curve, finalists.fitter.rows, constants), cost
    return None


def _ratio(own: Fit, other: Fit) -> float:
    """The other fit's sum of squares, as a multiple of that of the user's form."""
    return (other.error + EXACT) / (own.error + EXACT)


def _is_alike(own: Fit, other: Fit) -> bool:
    return round(_ratio(own, other), 3) == 1


def _ranking(own: Fit, other: Fit, rank: int, experiment: Experiment) -> str:
    """A sentence that compares the user's form with the search's best."""
    text = equation(other, experiment).text(experiment.names, has_values=True)
    if _is_alike(own, other):
        return f"Your form ranks first. The search's best form fits just as it does: {text}."
    return (
        f"Your form ranks {'first' if rank == 1 else 'second'}. The search's best form, {text}, "
        f"leaves {_ratio(own, other):.3g} times its sum of squares, with {other.n_free} "
        f"constant{'s' * (other.n_free != 1)} against {own.n_free}."
    )
