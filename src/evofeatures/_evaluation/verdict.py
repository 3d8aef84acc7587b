"""Says in plain sentences what an assessment found."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from evofeatures._evaluation.baselines import CHANCE, COVARIATES
from evofeatures._evaluation.formatting import number, with_interval
from evofeatures._losses.by_name import loss_title
from evofeatures._tables.leaks import describe_leaks

if TYPE_CHECKING:
    from evofeatures._evaluation.assessment import Assessment

# Nogueira, Sechidis and Brown's scale: below the first is poor, above the second excellent.
_POOR_STABILITY, _EXCELLENT_STABILITY = 0.4, 0.75


def beats_baselines(result: Assessment) -> bool:
    """Whether the search is significantly better than every baseline, with no leak."""
    return not result.leaks and bool((result.comparison["outcome"] == "better").all())


def sentences(result: Assessment) -> list[str]:
    """The verdict, a finding to a sentence, with the most important first."""
    found = [
        describe_leaks(result.leaks) if result.leaks else None,
        _against_baselines(result),
        _held_out(result),
        result.folds_reason,
        _diagnostics(result),
        _beyond_covariates(result),
        _locked(result),
        _what_was_scored(result),
        _optimism(result),
        _selection_bias(result),
        _stability(result),
        _permutations(result),
        _copies(result),
    ]
    return [sentence for sentence in found if sentence]


def _against_baselines(result: Assessment) -> str:
    outcomes = result.comparison["outcome"]
    if len(result.fold_scores) < 2:
        return "One split cannot show whether evolution beats a baseline: use more folds."
    others = outcomes.drop(CHANCE)
    clauses = "; it is ".join(
        f"{outcome} than {_listed(list(others.index[others == outcome]))}"
        for outcome in ("worse", "no better", "better")
        if (others == outcome).any()
    )
    # With few folds the permutation test is the more powerful of the two.
    if outcomes[CHANCE] != "better" and (result.p_value is None or result.p_value > 0.05):
        warning = "Evolution is no better than chance on these folds: do not rely on its result."
        if (
            result.auc
            and result.scoring == "accuracy"
            and result.diagnostics.loc["AUC", "low"] > 0.5
        ):
            warning = (
                "In accuracy, evolution is no better than always naming the commoner class, though "
                "its AUC is above chance: compare by the scoring 'roc_auc'."
            )
        return f"{warning} It is {clauses}." if clauses else warning
    return f"Evolution is {clauses or 'better than chance'}."


def _held_out(result: Assessment) -> str:
    is_deviance = result.scoring == f"d2_{result.loss}"
    meaning = f", the share of {loss_title(result.loss)} deviance explained," if is_deviance else ""
    score, chance = with_interval(result.test_score, *result.interval), result.baselines[CHANCE]
    return f"Held-out {result.scoring}{meaning} is {score}; chance is {number(chance)}."


def _diagnostics(result: Assessment) -> str | None:
    if result.diagnostics.empty:
        return None
    figures = {name: with_interval(*row) for name, *row in result.diagnostics.itertuples()}
    area = "" if result.scoring == "roc_auc" else f"The AUC is {figures['AUC']}. "
    return (
        f"{area}With {result.case!r} as positive, sensitivity is {figures['sensitivity']} and "
        f"specificity {figures['specificity']}."
    )


def _beyond_covariates(result: Assessment) -> str | None:
    if COVARIATES not in result.comparison.index:
        return None
    score, *lead, outcome = result.comparison.loc[COVARIATES]
    doubt = "" if outcome == "better" else ": these folds do not show that they help"
    added = with_interval(*lead)
    return f"The covariates alone score {number(score)}, so the markers add {added}{doubt}."


def _locked(result: Assessment) -> str | None:
    if math.isnan(result.locked_score):
        return None
    return (
        "That is the score of a learner on the selected columns. The selector's own locked model, "
        f"which `predict` uses, scores {number(result.locked_score)}."
    )


def _what_was_scored(result: Assessment) -> str | None:
    if not result.was_fitted:
        return None
    cut = f" and cut to about the picked size of {result.picked_size}" if result.picked_size else ""
    return (
        f"The search was run again in each fold{cut}, so this scores the procedure. To try the "
        "fitted model itself on new rows, use `score`."
    )


def _selection_bias(result: Assessment) -> str | None:
    if math.isnan(result.biased_score):
        return None
    return (
        "Selecting on all rows and then cross-validating would have claimed "
        f"{number(result.biased_score)}: a selection bias of {number(result.selection_bias, '+')}."
    )


def _copies(result: Assessment) -> str | None:
    if not result.n_copies:
        return None
    return (
        f"{result.n_copies:,} rows repeat another, and no split tests on a row that it trains on."
    )


def _optimism(result: Assessment) -> str | None:
    if math.isnan(result.optimism):
        return None
    seen = f"The search gave itself {number(result.search_score)}"
    if result.optimism <= 0 or number(result.search_score) == number(result.test_score):
        return f"{seen}, which was not optimistic here."
    return f"{seen}, which is {number(result.optimism)} too high: quote the held-out score."


def _stability(result: Assessment) -> str | None:
    if math.isnan(result.stability):
        return None
    shares = result.selection_frequency
    facts = (
        f"(stability {result.stability:.2f}): of the {(shares > 0).sum():,} that any fold used, "
        f"every fold used {(shares == 1).sum():,}."
    )
    if result.stability < _POOR_STABILITY:
        return f"The choice of columns is unstable {facts}"
    degree = "fairly stable" if result.stability <= _EXCELLENT_STABILITY else "stable"
    return f"The choice of columns is {degree} {facts}"


def _permutations(result: Assessment) -> str | None:
    if result.p_value is None:
        return None
    how = "targets shifted in time" if "forward" in result.folds else "shuffled targets"
    return f"Against {how}, p = {result.p_value:.2g}."


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
