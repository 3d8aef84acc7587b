"""What a fitted estimator shows in a notebook, and in the report: its formula or its columns."""

import functools
from collections.abc import Callable
from html import escape
from typing import Any

from sklearn.base import BaseEstimator

from evofeatures._export.mathml import to_mathml
from evofeatures._model.describe import expression_text, printed_terms
from evofeatures._model.formula import Formula, scored_classes, split_outputs

_MOST_COLUMNS = 100
STYLE = """
.evo-formula { overflow-x: auto; }
.evo-formula table { border-collapse: collapse; }
.evo-formula th, .evo-formula td { text-align: left; padding: 5px 14px 5px 0; white-space: nowrap; }
.evo-formula math { font-family: "Cambria Math", "STIX Two Math", "Latin Modern Math",
                                 "DejaVu Math TeX Gyre", math; }
.evo-formula caption { text-align: left; font-weight: 600; padding-top: 10px; }
.evo-formula meter { width: 60px; }
.evo-formula p { font-size: 13px; opacity: 0.75; }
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


def formula_html(model: Any) -> str:
    """A row per constructed feature, with its importance and weight. A class has its own table."""
    formula, classes = model._formula, model._labels
    label = functools.partial(expression_text, encoding=model._encoding, digits=4)
    note = "The prediction is the first number plus each weight times its feature. "
    if not classes:
        tables, note = _table(formula, label), note if formula.outputs else ""
    else:
        pairs = zip(scored_classes(classes), split_outputs(formula), strict=True)
        tables = "".join(_table(one, label, f"Score of {name}") for name, one in pairs)
        rule = "A score above 0" if len(classes) == 2 else "The highest score"
        note = f"{note.replace('The prediction', 'A score')}{rule} names the class. "
    note += "Constants are rounded and range guards left out: export the model to compute with it."
    return f'<div class="evo-formula">{tables}<p>{note}</p></div>'


def _table(formula: Formula, label: Callable[[Any], str], title: str = "") -> str:
    head = formula.outputs[0] if formula.outputs else None
    rows = [["", to_mathml(head.intercept, label), ""]] if head else []
    for index, (term, tree) in enumerate(
        zip(formula.terms, printed_terms(formula, 4), strict=True)
    ):
        share = f'<meter value="{term.importance:.3f}"></meter> {term.importance:.0%}'
        first = _signed(head.weights[index], label) if head else f"f{index}"
        rows.append([share, first, to_mathml(tree, label)])
    header = f"<th>importance</th><th>{'weight' if head else 'name'}</th><th>feature</th>"
    body = "".join(f"<tr><td>{'</td><td>'.join(cells)}</td></tr>" for cells in rows)
    caption = f"<caption>{escape(title)}</caption>" if title else ""
    bounds = "".join(
        f"<p>The sum is held to at {'least' if name == 'max' else 'most'} {bound:g}.</p>"
        for name, bound in (head.shown_bounds if head else ())
    )
    return f"<table>{caption}<tr>{header}</tr>{body}</table>{bounds}"


def _signed(weight: float, label: Any) -> str:
    return f"{'&minus;' if weight < 0 else '+'} {to_mathml(abs(weight), label)}"


def _result_html(model: Any) -> str:
    if not model.__sklearn_is_fitted__():
        return ""
    result = formula_html(model) if hasattr(model, "_formula") else _columns_html(model)
    return f"<style>{STYLE}</style>{result}"


def _columns_html(selector: Any) -> str:
    names = selector.get_feature_names_out()
    shown = " ".join(f"<span>{escape(name)}</span>" for name in names[:_MOST_COLUMNS])
    more = " &hellip;" if len(names) > _MOST_COLUMNS else ""
    count = f"{len(names):,} of {selector.n_features_in_:,} columns"
    return f'<div class="evo-columns">{count}: {shown}{more}</div>'
