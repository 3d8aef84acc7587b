"""The result of `assess`, and its forms as text, HTML and plain data."""

import html
import math
import textwrap
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from evofeatures._evaluation.formatting import number, span
from evofeatures._evaluation.verdict import sentences

_SHOWN_COLUMNS = 10


@dataclass(frozen=True, repr=False, eq=False)
class Assessment:
    """The result of `assess`: how a search does on held-out rows. Print it for the verdict.

    Attributes
    ----------
    task : "regression", "classification" or "survival".
    scoring : the name of the score. Higher is better.
    test_score : the mean held-out score over the folds.
    interval : its 95% confidence interval.
    folds : how the rows were split: "shuffled", "grouped", "forward", "grouped forward" or "given".
    folds_reason : why, in words.
    leaks : each used column that alone explains nearly all of the target, with that share.
    search_score : the mean score that the search gave its own result, which is not an accuracy.
    optimism : `search_score - test_score`, or NaN where the two are different kinds of score.
    comparison : a row per baseline, with its `score`, the search's `lead` over it, the `low` and
        `high` ends of that lead's 95% interval, and the `outcome`.
    stability : Nogueira's index of the columns used: 1 if all folds agree, about 0 for chance.
    selection_frequency : for each column, the share of folds that used it.
    term_frequency : for each term of a formula, the share of folds that found it. Its fitted
        constants are written as #.
    p_value : the p-value of the permutation test, or None if there was none.
    fold_scores : a row per fold and a column per model.
    predictions : the held-out `predicted` and `actual` value of each `row` in each `fold`,
        with the `probability` of the second of two classes, any `weight`, and any `event`.
    loss : the loss that the model and its baselines were fitted by.
    biased_score : the score on the same folds after one selection on all rows, if it was asked for.
    picked_size : the size that each fold's result was cut to, if the estimator came from `pick`.
    n_copies : how many rows repeat another, and so were kept on its side of every split.
    was_fitted : whether the estimator was already fitted. No fold used that fit.
    score_by_size : for a `FeatureSelector`, the held-out `score`, with the `low` and `high` ends of
        its interval, at each limit on the number of markers.
    locked_score : the held-out score of a selector's locked model, if `test_score` is that of a
        learner on its columns; otherwise NaN.
    diagnostics : for two classes, the `value`, `low` and `high` of the AUC, the
        sensitivity to the class `case`, and the specificity.
    auc : for two classes, the mean held-out AUC of the search and of each baseline.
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
    folds: str = "shuffled"
    folds_reason: str = ""
    leaks: dict[str, float] = field(default_factory=dict)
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
        """`biased_score - test_score`: how much selecting on all rows inflates the score."""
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
        paragraphs = [
            textwrap.fill(sentence, 96, break_on_hyphens=False) for sentence in sentences(self)
        ]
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


def most_chosen(result: Assessment, count: int) -> pd.Series:
    """The selection frequency of the `count` columns that most folds used."""
    used = result.selection_frequency[result.selection_frequency > 0]
    return used.sort_values(ascending=False, kind="stable").head(count)


def score_table(result: Assessment) -> pd.DataFrame:
    """The comparison as text, evolution first."""
    rows = [["evolution", number(result.test_score), "", "", ""]]
    for name, score, lead, low, high, outcome in result.comparison.itertuples():
        rows.append([name, number(score), number(lead, "+"), span(low, high, "+"), outcome])
    table = pd.DataFrame(
        rows, columns=["model", result.scoring, "lead", "95% interval", "evolution is"]
    )
    if result.auc and result.scoring != "roc_auc":
        table["AUC"] = [number(result.auc[n]) if n in result.auc else "" for n in table["model"]]
    return table


def to_plain_data(result: Assessment) -> dict[str, Any]:
    """The assessment as data for JSON, without the predictions."""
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
