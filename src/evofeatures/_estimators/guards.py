"""Says in a few sentences what a fitted formula does that its printed form leaves out."""

import math

from evofeatures._model.describe import term_names
from evofeatures._model.formula import Formula, Term
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.expression import from_postfix, variables
from evofeatures._trees.numbers import format_number, round_to
from evofeatures._trees.primitives import LIMIT
from evofeatures._trees.ranges import Range, expression_range, input_range

_MOST_LISTED = 20
_MOST_TERMS_LISTED = 4


def guard_sentences(formula: Formula, encoding: Encoding) -> list[str]:
    used = sorted(set().union(*(variables(from_postfix(t.program)) for t in formula.terms)))
    sources = {formula.inputs[index].feature: formula.inputs[index] for index in used}
    spans, fills = [], []
    for index, source in sorted(sources.items()):
        feature, label = encoding.features[index], encoding.label(index)
        if feature.kind in ("equals", "missing"):
            continue
        if feature.kind in ("value", "days") and encoding.roles[feature.column] != "boolean":
            spans.append(f"{label} {_span(source.low, source.high)}")
        fill = _rounded(float(feature.value), source.high - source.low)
        fills.append(f"{label} {format_number(fill, None)}")
    names = term_names(formula, encoding)
    cut = [
        f"{name} {_span(term.low, term.high)}"
        for name, term in zip(names, formula.terms, strict=True)
        if _can_cut(term, formula)
    ]
    sentences = []
    if spans:
        sentences.append(f"Columns are held within: {_listed(spans)}.")
    if fills:
        sentences.append(f"A missing cell counts as: {_listed(fills)}.")
    if len(cut) > _MOST_TERMS_LISTED or any(len(text) > 80 for text in cut):
        sentences.append("Each term is held within or near its range in training.")
    elif cut:
        sentences.append(f"Terms are held within: {_listed(cut)}.")
    sentences += _output_sentences(formula)
    if any(encoding.features[index].kind == "days" for index in sources):
        sentences.append("days() counts the days since 1970-01-01.")
    return sentences


def _output_sentences(formula: Formula) -> list[str]:
    if len(formula.outputs) != 1:
        return ["Each score is held near its range in training."] * bool(formula.outputs)
    low, high = formula.outputs[0].low, formula.outputs[0].high
    if not formula.terms or min(-low, high) >= 1e300:
        return []
    if formula.link == "log":
        what = "prediction" if formula.exposure is None else "prediction per unit of exposure"
        low, high = (round_to(math.exp(end), 3) for end in (low, high))
        return [f"The {what} is held within {low:g} to {high:g}."]
    return [f"The sum is held within {_span(low, high)}."]


def _can_cut(term: Term, formula: Formula) -> bool:
    """Whether the term can pass its own guard, with its columns within theirs."""
    reach: Range = expression_range(
        from_postfix(term.program), lambda v: input_range(formula.inputs[v.index])
    )
    slack = 1e-9 * (term.high - term.low)
    is_wide = min(-term.low, term.high) >= LIMIT
    return not is_wide and (reach.low < term.low - slack or reach.high > term.high + slack)


def _span(low: float, high: float) -> str:
    return " to ".join(format_number(_rounded(end, high - low), None) for end in (low, high))


def _rounded(value: float, width: float) -> float:
    """Four digits, or more where a narrow range lies far from zero."""
    return round_to(value, 4, min(abs(value), width) or None)


def _listed(items: list[str]) -> str:
    more = len(items) - _MOST_LISTED
    return "; ".join(items[:_MOST_LISTED]) + (f"; and {more} more" if more > 0 else "")
