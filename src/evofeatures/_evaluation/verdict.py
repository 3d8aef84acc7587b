"""The result of `assess`, and what it means in plain words."""

import html
import math
import textwrap
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from evofeatures._evaluation.baselines import CHANCE
from evofeatures._losses.by_name import loss_title

# Nogueira, Sechidis and Brown's scale: below the first is poor, above the second excellent.
_POOR_STABILITY, _EXCELLENT_STABILITY = 0.4, 0.75
_SHOWN_COLUMNS = 10
COVARIATES = "covariates only"


@dataclass(frozen=True, repr=False, eq=False)
class Assessment:
    """How a search does on rows that it never saw. Print it for the verdict.

    Attributes
    ----------
    task : "regression", "classification" or "survival".
    scoring : the name of the score. Higher is better.
    test_score : the mean held-out score over the folds.
    interval : its 95% interval.
    search_score : the mean score that the search gave its own result, which is not an accuracy.
    optimism : `search_score - test_score`, or NaN where the two are different kinds of score.
    comparison : a row per baseline, with its `score`, evolution's `lead` over it, the `low` and
        `high` ends of that lead's 95% interval, and the `outcome`.
    stability : Nogueira's index of the columns used: 1 if all folds agree, about 0 for chance.
    selection_frequency : for each column, the share of folds that used it.
    term_frequency : for each term of a formula, the share of folds that found it. Its fitted
        constants are written as #.
    p_value : of the permutation test, or None if there was none.
    fold_scores : a row per fold and a column per model.
    predictions : the held-out `predicted` and `actual` value of each `row` in each `fold`,
        with the `probability` of the second of two classes, any `weight`, and any `event`.
    loss : the loss that the model and its baselines were fitted by.
    biased_score : the score on the same folds after one selection on all rows, if it was asked for.
    picked_size : the size that each fold's result was cut to, if the estimator came from `pick`.
    n_copies : how many rows repeat another, and so were kept on its side of every split.
    was_fitted : whether the estimator was already fitted. No fold used that fit.
    score_by_size : for our selector, the `score`, `low` and `high` with at most so many markers.
    locked_score : that of its locked model, if `test_score` is a learner's; otherwise NaN.
    diagnostics : for a selector and two classes, the `value`, `low` and `high` of the AUC, the
        sensitivity to the class `case`, and the specificity.
    auc : likewise, the mean held-out AUC of evolution and of each baseline.
    """

    task: str
    scoring: str
    test_score: float
    interval: tuple[float, float]
    search_score: float
    optimism: float
    comparison: pd.DataFrame
    stability: float
    selection_frequency: pd.Series
    p_value: float | None
    fold_scores: pd.DataFrame
    predictions: pd.DataFrame
    loss: str = ""
    biased_score: float = math.nan
    picked_size: int | None = None
    n_copies: int = 0
    was_fitted: bool = False
    term_frequency: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    score_by_size: pd.DataFrame = field(default_factory=pd.DataFrame)
    locked_score: float = math.nan
    case: Any = None
    diagnostics: pd.DataFrame = field(default_factory=pd.DataFrame)
    auc: dict[str, float] = field(default_factory=dict)

    @property
    def selection_bias(self) -> float:
        """How much too high `biased_score` is."""
        return self.biased_score - self.test_score

    @property
    def baselines(self) -> dict[str, float]:
        """Each baseline's mean held-out score on the same folds."""
        return self.comparison["score"].to_dict()

    @property
    def verdict(self) -> str:
        """What the figures mean, in a paragraph."""
        return " ".join(sentences(self))

    def __repr__(self) -> str:
        paragraphs = [textwrap.fill(sentence, 96) for sentence in sentences(self)]
        parts = ["\n".join(paragraphs), score_table(self).to_string(index=False)]
        if len(sizes := self.score_by_size) > 1:
            scores = ", ".join(f"{size}: {number(score)}" for size, score in sizes["score"].items())
            parts.append(
                textwrap.fill(f"Held-out {self.scoring} by number of markers. {scores}.", 96)
            )
        if len(chosen := most_chosen(self, _SHOWN_COLUMNS)):
            shares = ", ".join(f"{name} {share:.0%}" for name, share in chosen.items())
            parts.append(textwrap.fill(f"Used most often: {shares}.", 96))
        if len(terms := self.term_frequency[self.term_frequency > 0.5].head(_SHOWN_COLUMNS)):
            lines = (f"  {share:4.0%}  {shape}" for shape, share in terms.items())
            parts.append("\n".join(["Terms that most folds found:", *lines]))
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        paragraphs = "".join(f"<p>{html.escape(sentence)}</p>" for sentence in sentences(self))
        return paragraphs + score_table(self).to_html(index=False, border=0)


def outcome(low: float, high: float) -> str:
    """From the interval of evolution's lead over a baseline."""
    return "better" if low > 0 else "worse" if high < 0 else "no better"


def beats_baselines(result: Assessment) -> bool:
    return bool((result.comparison["outcome"] == "better").all())


def sentences(result: Assessment) -> list[str]:
    found = [
        _against_baselines(result),
        _held_out(result),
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


def most_chosen(result: Assessment, count: int) -> pd.Series:
    used = result.selection_frequency[result.selection_frequency > 0]
    return used.sort_values(ascending=False, kind="stable").head(count)


def score_table(result: Assessment) -> pd.DataFrame:
    """The comparison as text, evolution first."""
    rows = [["evolution", number(result.test_score), "", "", ""]]
    for name, score, lead, low, high, judged in result.comparison.itertuples():
        rows.append([name, number(score), number(lead, "+"), _span(low, high, "+"), judged])
    table = pd.DataFrame(
        rows, columns=["model", result.scoring, "lead", "95% interval", "evolution is"]
    )
    if result.auc and result.scoring != "roc_auc":
        table["AUC"] = [number(result.auc[n]) if n in result.auc else "" for n in table["model"]]
    return table


def to_plain_data(result: Assessment) -> dict[str, Any]:
    tables = {
        "baselines": result.baselines,
        "comparison": result.comparison.to_dict("index"),
        "selection_frequency": most_chosen(result, len(result.selection_frequency)).to_dict(),
        "term_frequency": result.term_frequency.to_dict(),
        "fold_scores": result.fold_scores.to_dict("list"),
        "score_by_size": result.score_by_size.reset_index().to_dict("records"),
        "diagnostics": result.diagnostics.to_dict("index"),
    }
    figures = {name: value for name, value in vars(result).items() if name != "predictions"}
    return {"verdict": result.verdict, **figures, "selection_bias": result.selection_bias, **tables}


def number(value: float, sign: str = "") -> str:
    return format(value, sign + (".3f" if value == 0 or 1e-3 <= abs(value) < 1e3 else ".2g"))


def with_interval(value: float, low: float, high: float) -> str:
    span = _span(low, high)
    return number(value) + (f" (95% interval {span})" if span else "")


def _span(low: float, high: float, sign: str = "") -> str:
    return "" if math.isnan(low) else f"{number(low, sign)} to {number(high, sign)}"


def _against_baselines(result: Assessment) -> str:
    outcomes = result.comparison["outcome"]
    if len(result.fold_scores) < 2:
        return "One split cannot show whether evolution beats a baseline: use more folds."
    others = outcomes.drop(CHANCE)
    clauses = "; it is ".join(
        f"{judged} than {_listed(list(others.index[others == judged]))}"
        for judged in ("worse", "no better", "better")
        if (others == judged).any()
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
    span = _span(*result.interval)
    is_deviance = result.scoring == f"d2_{result.loss}"
    meaning = f", the share of {loss_title(result.loss)} deviance explained," if is_deviance else ""
    return (
        f"Held-out {result.scoring}{meaning} is {number(result.test_score)}"
        + (f" (95% interval {span})" if span else "")
        + f"; chance is {number(result.baselines[CHANCE])}."
    )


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
    score, *lead, judged = result.comparison.loc[COVARIATES]
    doubt = "" if judged == "better" else ": these folds do not show that they help"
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
    return f"Against shuffled targets, p = {result.p_value:.2g}."


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
