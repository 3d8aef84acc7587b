"""What a fitted estimator shows in a notebook, and in the report: its formula or its columns."""

import functools
import re
from collections.abc import Sequence
from html import escape
from typing import Any

from sklearn.base import BaseEstimator

from evofeatures._estimators import summary
from evofeatures._estimators.notes import Note
from evofeatures._export.mathml import to_mathml
from evofeatures._model.describe import DIGITS, expression_text, printed_terms
from evofeatures._trees.printing import PRODUCT

_MOST_COLUMNS = 100
_RECURRENCE = (
    "A term is found in a fold if the search there gave one of its shape, whatever its constants. "
    "One that few folds find has stand-ins, such as another curve of the same column, or owes its "
    "place to luck."
)
STYLE = """
.evo-formula { overflow-x: auto; }
.evo-formula table { border-collapse: collapse; }
.evo-formula th, .evo-formula td { text-align: left; padding: 5px 14px 5px 0; white-space: nowrap; }
.evo-formula math { font-family: "Cambria Math", "STIX Two Math", "Latin Modern Math",
                                 "DejaVu Math TeX Gyre", math; }
.evo-formula caption { text-align: left; font-weight: 600; padding-top: 10px; }
.evo-formula meter { width: 60px; }
.evo-formula .sign { display: inline-block; width: 1.2em; }
.evo-formula h4 { margin: 12px 0 0; }
.evo-formula .levels { display: flex; flex-wrap: wrap; gap: 0 36px; margin-bottom: 10px; }
.evo-formula .levels td { white-space: normal; max-width: 420px; }
.evo-formula div td, .evo-formula div th { padding: 2px 14px 2px 0; }
.evo-formula p { font-size: 13px; opacity: 0.8; }
.evo-columns span { display: inline-block; margin: 2px 0; padding: 1px 9px; border-radius: 4px;
                    background: #0072b222; }
"""


class ShowsResult(BaseEstimator):
    """Puts a fitted estimator's result above scikit-learn's own HTML diagram."""

    @property
    def _repr_html_(self) -> Any:
        diagram = super()._repr_html_  # Raises AttributeError if the user has turned HTML off.
        return lambda: _result_html(self) + diagram()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)
        if "text/html" in bundle:
            bundle["text/html"] = _result_html(self) + bundle["text/html"]
        return bundle


def formula_html(
    model: Any,
    target: str | None = None,
    recurrence: Sequence[float] | None = None,
    folds_tables: bool = False,
) -> str:
    """The summary, typeset: a row for each term, then the tables and the notes.

    `recurrence` has, for each term, the share of an assessment's folds that found it. With
    `folds_tables`, the tables and the notes open on a click.
    """
    formula = model._formula
    legend = [*summary.legend(model, target).sentences] if formula.outputs else []
    legend += [_RECURRENCE] * bool(recurrence)
    if formula.outputs:
        parts = []
        for score in summary.scores(model, target):
            tables = "".join(map(note_html, score.tables))
            parts += [_score_html(score, model, recurrence), f'<div class="levels">{tables}</div>']
    else:
        leaf = functools.partial(expression_text, encoding=model._encoding, digits=DIGITS)
        pairs = zip(formula.terms, printed_terms(formula, DIGITS), strict=True)
        rows = [
            [
                f"f{index}",
                to_mathml(printed, leaf, model._encoding),
                _meter(term.importance),
                *_folds(recurrence, index),
            ]
            for index, (term, printed) in enumerate(pairs)
        ]
        parts = [_table(["name", "feature", "importance", *_folds(recurrence)], rows)]
    legend.append("Constants are rounded: export the model to compute with it.")
    parts.insert(1, note_html(Note("", legend)))
    parts += map(note_html, summary.notes(model))
    if folds_tables:
        title = "The formula's tables, every level of each group, and the guards"
        shown = [part for part in parts if part.startswith("<table")]
        shown.insert(1, parts[1])
        rest = "".join(part for part in parts if part not in shown)
        parts = [*shown, f"<details><summary>{title}</summary>{rest}</details>"]
    return f'<div class="evo-formula">{"".join(parts)}</div>'


def _score_html(score: summary.Score, model: Any, recurrence: Sequence[float] | None) -> str:
    """One output's formula as an HTML table, with a row for each term."""
    leaf = functools.partial(summary.page_leaf, encoding=model._encoding)
    factor = summary.multiplied_quantity(model)
    header = ["term", "importance", *[f"multiplies the {factor} by"] * bool(factor)]
    header += _folds(recurrence)
    rows = []
    for index, (addend, importance, multiplier) in enumerate(score.lines):
        sign = "&minus;" if addend.is_subtracted else "+" if index else ""
        markup = to_mathml(addend.expression, leaf, model._encoding, PRODUCT)
        term = f'<span class="sign">{sign}</span>{markup}'
        share = "" if importance is None else _meter(importance)
        times = [escape(_with_times(multiplier))] * bool(factor)
        found = [""] * bool(recurrence) if addend.term is None else _folds(recurrence, addend.term)
        rows.append([term, share, *times, *found])
    title = f"{score.name} = {score.opening}the sum of these terms{score.closing}"
    return _table(header, rows, title)


def _folds(recurrence: Sequence[float] | None, term: int | None = None) -> list[str]:
    """The "found in folds" cell of a term, or else its heading. Empty with no assessment."""
    if not recurrence:
        return []
    return ["found in folds" if term is None else f"{recurrence[term]:.0%}"]


def _with_times(multiplier: str) -> str:
    """Replace the `x` of `x1.25` by a multiplication sign."""
    return re.sub(r"(?:^|(?<= to ))x(?=\d)", "\N{MULTIPLICATION SIGN}", multiplier)


def note_html(note: Note) -> str:
    """A `Note` as HTML."""
    title = f"<h4>{escape(note.title)}</h4>" if note.title else ""
    sentences = "".join(f"<p>{escape(sentence)}</p>" for sentence in note.sentences)
    rows = list(map(list, note.rows))
    for at, name in enumerate(note.header):
        for row in rows if at and name in ("multiplier", "95% interval") else ():
            row[at] = _with_times(row[at])
    rows = [list(map(escape, row)) for row in rows]
    return f"<div>{title}{sentences}{_table(note.header, rows) if rows else ''}</div>"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], title: str = "") -> str:
    """An HTML table. The cells of `rows` are already markup, and are not escaped."""
    caption = f"<caption>{escape(title)}</caption>" if title else ""
    head = "".join(f"<th>{escape(name)}</th>" for name in header)
    body = "".join(f"<tr><td>{'</td><td>'.join(cells)}</td></tr>" for cells in rows)
    return f"<table>{caption}<tr>{head}</tr>{body}</table>"


def _meter(share: float) -> str:
    return f'<meter value="{share:.3f}"></meter> {escape(summary.share_text(share))}'


def _result_html(model: Any) -> str:
    if not model.__sklearn_is_fitted__():
        return ""
    result = _columns_html(model) if hasattr(model, "get_support") else formula_html(model)
    return f"<style>{STYLE}</style>{result}"


def _columns_html(selector: Any) -> str:
    names = selector.get_feature_names_out()
    shown = " ".join(f"<span>{escape(name)}</span>" for name in names[:_MOST_COLUMNS])
    more = " &hellip;" if len(names) > _MOST_COLUMNS else ""
    count = f"{len(names):,} of {selector.n_features_in_:,} columns"
    evidence = note_html(selector._evidence) if len(names) <= _MOST_COLUMNS else ""
    return f'<div class="evo-columns">{count}: {shown}{more}</div>{evidence}'
