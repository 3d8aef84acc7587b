"""The report on one fitted model: a single HTML file that needs no network."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any, NamedTuple

import evofeatures
from evofeatures._core.files import StrPath, write_atomically
from evofeatures._estimators import display
from evofeatures._evaluation import fitted, verdict
from evofeatures._evaluation.verdict import Assessment
from evofeatures._report import assessment_plots, model_plots
from evofeatures._report.figures import axes, off_screen, require_plots
from evofeatures._report.response import Response

_MOST_BARS, _MOST_EFFECTS = 15, 12
_LARGE, _SMALL = (5.2, 3.1), (2.7, 2.1)


class _Picture(NamedTuple):
    title: str
    caption: str
    source: str


def write_report(
    model: Any, X: Any, y: Any, path: StrPath, assessment: Assessment | None = None
) -> None:
    """Write an HTML page on a fitted `model` and the table that it was fitted to.

    With the result of `assess`, the page also has the verdict, and its errors are held-out ones.
    """
    write_atomically(path, render(model, X, y, assessment))


def render(model: Any, X: Any, y: Any, assessment: Assessment | None) -> str:
    require_plots()
    import jinja2

    response, search = Response(model, X, y), fitted.steps(model)[0]
    shares = response.importance()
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
        formula=display.formula_html(search) if hasattr(search, "_formula") else None,
        predicts=hasattr(search, "predict"),
        formula_style=display.STYLE,
        size=getattr(search, "model_size_", None),
        ignored=getattr(search, "ignored_features_", {}),
        assessment=assessment,
        verdict=verdict,
        pictures=_pictures(search, response, shares, assessment),
        effects=[
            _picture(name, "", partial(model_plots.draw_effect, response, name), _SMALL)
            for name in shares.index[:_MOST_EFFECTS]
        ],
    )


def _pictures(
    search: Any, response: Response, shares: Any, assessment: Assessment | None
) -> dict[str, _Picture]:
    if assessment is None:
        pair = response.y, response.predictions()
        rows = "On the rows given, which flatters the model if it was fitted to them."
    else:
        pair = assessment.predictions["actual"], assessment.predictions["predicted"]
        rows = "On held-out rows, each predicted by a search that never saw it."
    errors = assessment_plots.residuals if response.classes is None else assessment_plots.confusion
    plans = {
        "importance": (
            "Importance",
            "How much this model relies on each column.",
            partial(model_plots.draw_importance, shares.head(_MOST_BARS)),
        ),
        "errors": (errors.__name__.capitalize(), rows, partial(errors, *pair)),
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
    if hasattr(search, "history_"):
        plans["convergence"] = (
            "Convergence",
            "If the curve is still moving at the end, a longer search would change the result.",
            partial(model_plots.convergence, search),
        )
    return {name: _picture(*plan, _LARGE) for name, plan in plans.items()}


def _picture(title: str, caption: str, draw: Callable[..., Any], size: Any) -> _Picture:
    import matplotlib

    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "evofeatures", "font.size": 9}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        # The browser draws the text, with fonts that Matplotlib may lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        ax, svg = axes(off_screen(size)), io.BytesIO()
        draw(ax=ax)
        ax.figure.savefig(svg, format="svg", metadata={"Date": None})  # type: ignore[union-attr]
    encoded = base64.b64encode(svg.getvalue()).decode()
    return _Picture(title, caption, f"data:image/svg+xml;base64,{encoded}")
