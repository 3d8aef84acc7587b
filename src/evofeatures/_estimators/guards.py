"""Describes a formula's guards: the bounds that values are clipped to, and fills for gaps."""

import math

import numpy as np
from msgspec.structs import replace

from evofeatures._estimators.notes import Note
from evofeatures._model.describe import DIGITS, brief_text, printed_curves
from evofeatures._model.formula import Formula, Input, Level, Term
from evofeatures._model.levels import INDICATORS, level_text
from evofeatures._model.surprises import filled_features
from evofeatures._tables.dates import WAVES
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.expression import Var, from_postfix
from evofeatures._trees.numbers import format_number, round_to
from evofeatures._trees.primitives import LIMIT
from evofeatures._trees.ranges import Range, expression_range, input_range

_MOST_LISTED = 20
_LONGEST_TERM = 60
_FAR_EXPONENT = 100  # A guard on a score beyond this only keeps its exponential finite.
_LAST_DAY = 700_000  # Further from 1970, a date has no ordinary year.


def guard_note(formula: Formula, encoding: Encoding) -> Note:
    """The "Guards" part of a summary."""
    formula = replace(
        formula, inputs=tuple(_with_flag_bounds(own, encoding) for own in formula.inputs)
    )
    used = (formula.inputs[index] for term in formula.terms for index in sorted(term.inputs))
    sources = {source.feature: source for source in used if source.level is None}
    fills = [
        f"{encoding.label(index)} = {_fill_text(index, encoding)}"
        for index in sorted(filled_features(formula, encoding))
    ]
    spans = []
    for index, source in sorted(sources.items()):
        feature = encoding.features[index]
        is_open = feature.kind in ("value", "days") and encoding.roles[feature.column] != "boolean"
        if is_open and _column_guard_matters(index, formula):
            ends = _ends(source.low, source.high, feature.kind == "days")
            spans.append(f"{encoding.label(index)} {' to '.join(ends)}")
    sentences = [f"A missing cell counts as: {_listed(fills)}."] if fills else []
    if spans:
        told = "" if formula.has_near_guards else " far bounds, and a row that they cut is reported"
        sentences.append(f"Columns are held within{told}: {_listed(spans)}.")
    if any(term.lookup and term.lookup.bounds for term in formula.terms):
        sentences.append("A curve is held too, and reported, far beyond the values at its points.")
    sentences += _output_sentences(formula)
    if any(encoding.features[index].kind == "days" for index in sources):
        sentences.append("days() counts the days since 1970-01-01.")
    if any(encoding.features[index].kind in WAVES for index in sources):
        sentences.append("year_cos() is 1 at New Year and -1 in July; year_sin() is 1 in April.")
    if any(encoding.roles[encoding.sources[index]] == "time" for index in sources):
        sentences.append("A time of day counts in hours: 08:30 is 8.5.")
    rows = _term_limits(formula, encoding)
    if len(rows) > _MOST_LISTED or any(len(name) > _LONGEST_TERM for name, *_ in rows):
        return Note("Guards", [*sentences, "Terms have bounds too, which the exports show."])
    if not rows:
        return Note("Guards", sentences)
    where = "near" if formula.has_near_guards else "beyond"
    sentences.append(f"These are held {where} their range in training, before their weights:")
    return Note("Guards", sentences, ("term", "at least", "at most"), rows)


def _with_flag_bounds(source: Input, encoding: Encoding) -> Input:
    """The input, with the bounds of a flag narrowed to 0 and 1."""
    feature = encoding.features[source.feature]
    is_flag = feature.kind in INDICATORS or encoding.roles[feature.column] == "boolean"
    return (
        replace(source, low=max(source.low, 0.0), high=min(source.high, 1.0)) if is_flag else source
    )


def _term_limits(formula: Formula, encoding: Encoding) -> list[tuple[str, ...]]:
    """Each curve's name and bounds. A bound that the curve cannot reach is left blank."""
    rows = []
    for term, curve in zip(formula.terms, printed_curves(formula, DIGITS), strict=True):
        reach, slack = _unclipped_range(term, formula.inputs), 1e-9 * (term.high - term.low)
        cuts_low, cuts_high = reach.low < term.low - slack, reach.high > term.high + slack
        if min(-term.low, term.high) < LIMIT and (cuts_low or cuts_high) and not term.lookup:
            is_date = isinstance(curve, Var) and encoding.features[curve.index].kind == "days"
            low, high = _ends(term.low, term.high, is_date)
            rows.append((brief_text(curve, encoding, DIGITS), low * cuts_low, high * cuts_high))
    return list(dict.fromkeys(rows))


def _output_sentences(formula: Formula) -> list[str]:
    """Say which bounds the prediction or scores are clipped to, if they matter."""
    if len(formula.outputs) != 1:
        is_held = any(min(-output.low, output.high) < LIMIT for output in formula.outputs)
        where = "near" if formula.has_near_guards else "far outside"
        return [f"Each score is held {where} its range in training."] * is_held
    low, high = formula.outputs[0].low, formula.outputs[0].high
    if not formula.terms or (low, high) == (-LIMIT, LIMIT) or min(-low, high) >= 1e300:
        return []
    if formula.link == "log":
        if min(-low, high) >= _FAR_EXPONENT:
            return []
        what = "prediction" if formula.exposure is None else "prediction per unit of exposure"
        low, high = (round_to(math.exp(end), 3) for end in (low, high))
        return [f"The {what} is held within {low:g} to {high:g}."]
    return [f"The sum is held within {' to '.join(_ends(low, high))}."]


def _column_guard_matters(feature: int, formula: Formula) -> bool:
    """Whether a column's bounds can change any term's value. If not, they are not listed."""
    own = [x for x in formula.inputs if x.feature == feature]
    if all(min(-x.low, x.high) >= LIMIT for x in own):
        return False
    readers = (t for t in formula.terms if any(formula.inputs[i] in own for i in t.inputs))
    if any(term.lookup or min(-term.low, term.high) >= LIMIT for term in readers):
        return True
    freed = tuple(
        replace(own, low=-math.inf, high=math.inf) if own.feature == feature else own
        for own in formula.inputs
    )

    def held(term: Term, inputs: tuple[Input, ...]) -> list[float]:
        return [min(max(end, term.low), term.high) for end in _unclipped_range(term, inputs)]

    return any(held(term, freed) != held(term, formula.inputs) for term in formula.terms)


def _unclipped_range(term: Term, inputs: tuple[Input, ...]) -> Range:
    """The range of a term before it is clipped, with its columns within their own bounds."""
    return expression_range(from_postfix(term.program), lambda v: input_range(inputs[v.index]))


def _fill_text(index: int, encoding: Encoding) -> str:
    """The value that stands in for a feature's missing cells, as text."""
    feature = encoding.features[index]
    if feature.kind == "days":
        return _date(float(feature.value))
    value = round_to(float(feature.value), 7 if feature.kind == "value" else 3)
    return level_text(Level(index, value), encoding)


def _ends(low: float, high: float, is_date: bool = False) -> list[str]:
    if is_date and max(-low, high) < _LAST_DAY:
        return [_date(low), _date(high)]
    return [format_number(_rounded(end, high - low), None) for end in (low, high)]


def _date(days: float) -> str:
    return str(np.datetime64(math.floor(days), "D"))


def _rounded(value: float, width: float) -> float:
    """Round to three digits, or to more where a narrow range lies far from zero."""
    return round_to(value, 3, min(abs(value), width) or None)


def _listed(items: list[str]) -> str:
    more = len(items) - _MOST_LISTED
    return "; ".join(items[:_MOST_LISTED]) + (f"; and {more} more" if more > 0 else "")
