"""The report on one fitted model: a single HTML file that needs no network."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

import pandas as pd

import evofeatures
from evofeatures._core.files import StrPath, write_atomically
from evofeatures._effects.table import CONDITIONAL, NO_RECORD
from evofeatures._estimators import display
from evofeatures._evaluation import fitted, verdict
from evofeatures._evaluation.assessment import Assessment, score_table
from evofeatures._evaluation.terms import term_shapes
from evofeatures._report import (
    assessment_plots,
    effect_plots,
    law_plots,
    model_plots,
    observed,
    panel,
)
from evofeatures._report.figures import axes, off_screen, require_plots
from evofeatures._report.response import Response
from evofeatures._report.sections import Plot, Section

# Each gives None if it has nothing to say of a model. They follow the verdict, in this order.
_SECTIONS: tuple[Callable[[Response, Assessment | None], Section | None], ...] = (
    law_plots.section,
    panel.section,
    observed.section,
)
_MOST_BARS, _MOST_EFFECTS = 15, 20
_LARGE, _SMALL = (5.2, 3.1), (3.4, 2.4)


def write_report(
    model: Any,
    X: Any,
    y: Any,
    path: StrPath,
    assessment: Assessment | None = None,
    *,
    sample_weight: Any = None,
) -> None:
    """Write an HTML report on a fitted `model`, and the table that it was fitted to, to `path`.

    With the result of `assess`, the page also has the verdict, and its errors are held-out ones.
    """
    write_atomically(path, render(model, X, y, assessment, sample_weight))


def render(
    model: Any, X: Any, y: Any, assessment: Assessment | None, sample_weight: Any = None
) -> str:
    """The report as HTML."""
    require_plots()
    import jinja2

    response = Response(model, X, y, sample_weight)
    search, shares = response.search, response.importance()
    if mismatch := _mismatch(search, assessment):
        warnings.warn(mismatch, stacklevel=3)
        assessment = None
    has_formula = hasattr(search, "_formula")
    cards = effect_plots.cards(response)
    source = files("evofeatures._report").joinpath("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    return template.render(
        version=evofeatures.__version__,
        estimator=type(search).__name__,
        method=getattr(search, "method", None),
        target=response.target_name,
        n_rows=len(response.y),
        n_columns=search.n_features_in_,
        used=list(shares.index),
        formula=has_formula
        and display.formula_html(
            search, response.target_name, _recurrence(search, assessment), bool(cards)
        ),
        cards=cards,
        n_terms=len(search._formula.terms) if cards else 0,
        on_intervals=CONDITIONAL if cards and search._record else NO_RECORD,
        totals=response.totals(),
        predicts=fitted.predicts(search),
        formula_style=display.STYLE,
        size=getattr(search, "model_size_", None),
        ignored=getattr(search, "ignored_features_", {}),
        assessment=assessment,
        mismatch=mismatch,
        own_score=response.own_score(),
        verdict=verdict,
        score_table=score_table,
        sections=list(filter(None, (section(response, assessment) for section in _SECTIONS))),
        plots={plot.id: plot for plot in _plots(search, shares, assessment)},
        effects={
            name: _picture(partial(model_plots.draw_effect, response, name), _SMALL)
            for name in shares.index[:_MOST_EFFECTS]
        },
        task=response.task,
        n_classes=0 if response.classes is None else len(response.classes),
        cautions=search._result.cautions if hasattr(search, "_result") else (),
        is_panel=fitted.is_panel(model),
        locked=fitted.is_panel(model)
        and display.formula_html(model._locked(), response.target_name),
        small=_SMALL,
        picture=_picture,
        note_html=display.note_html,
    )


def _mismatch(search: Any, assessment: Assessment | None) -> str | None:
    """Why the assessment's scores are not this model's, if they are not."""
    if assessment is None:
        return None
    size, loss = getattr(search, "_picked_size", None), getattr(search, "loss_", None)
    if size != assessment.picked_size:
        other, own = (
            f"size {n}" if n else "the search's own choice" for n in (assessment.picked_size, size)
        )
        difference = f"is of {other}, and this model is {'of ' * bool(size)}{own}"
    elif loss and assessment.loss and loss != assessment.loss and search.loss != "auto":
        difference = f"has the loss {assessment.loss!r}, and this model {loss!r}"
    else:
        return None
    return f"The assessment is left out: it {difference}. Pass this model to `assess`."


def _recurrence(search: Any, assessment: Assessment | None) -> list[float] | None:
    """For each term, the share of folds that found one of its shape."""
    if assessment is None or assessment.term_frequency.empty:
        return None
    shapes = term_shapes(search._formula, search._encoding)
    return [assessment.term_frequency.get(shape, 0.0) for shape in shapes]


def _plots(search: Any, shares: pd.Series, assessment: Assessment | None) -> list[Plot]:
    """The plots of importance, of the assessment and of the search, as far as they apply."""
    plans: dict[str, tuple[str, str, Callable[..., Any]]] = {
        "importance": (
            "Importance",
            "How much this model relies on each column.",
            partial(model_plots.draw_importance, shares.head(_MOST_BARS)),
        )
    }
    if assessment is not None:
        plans["baselines"] = (
            "Against the baselines",
            "A dot per fold and a bar at their mean. The band is evolution's 95% interval.",
            partial(assessment_plots.baselines, assessment),
        )
        plans["frequency"] = (
            "Selection frequency",
            "A column that few folds use may owe its place to luck.",
            partial(assessment_plots.selection_frequency, assessment),
        )
    if hasattr(search, "pareto_front_"):
        kinds = search.pareto_front_.get("score_kind", ["score"])
        plans["front"] = (
            "Size against score",
            f"As the search saw it: {', '.join(dict.fromkeys(kinds))}.",
            partial(model_plots.pareto_front, search),
        )
    if len(getattr(search, "history_", ())):
        plans["convergence"] = (
            "Convergence",
            "If the curve is still moving at the end, a longer search would change the result.",
            partial(model_plots.convergence, search),
        )
    return [Plot(name, *plan) for name, plan in plans.items()]


def _picture(draw: Callable[..., Any], size: tuple[float, float] = _LARGE) -> str:
    """Draw a plot, and return it as a data URI of an SVG image."""
    import matplotlib

    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "evofeatures", "font.size": 9}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        # The browser draws the text, with fonts that Matplotlib may lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        ax, svg = axes(off_screen(size)), io.BytesIO()
        draw(ax=ax)
        ax.figure.savefig(svg, format="svg", metadata={"Date": None})  # type: ignore[union-attr]
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
