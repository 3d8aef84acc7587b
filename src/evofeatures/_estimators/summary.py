"""A model's summary: its formula with a term to a line, its tables, and its guards."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from evofeatures._effects.record import flag_terms
from evofeatures._estimators.arguments import column_directions
from evofeatures._estimators.effect_notes import lookup_note, table_note
from evofeatures._estimators.guards import guard_note
from evofeatures._estimators.law import law_notes
from evofeatures._estimators.multipliers import term_multiplier, times, two_levels
from evofeatures._estimators.notes import Note
from evofeatures._losses.by_name import loss_title
from evofeatures._model import describe
from evofeatures._model.describe import DIGITS, Addend
from evofeatures._model.formula import Formula, Output, Table, scored_classes
from evofeatures._model.reading import rounded
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.numbers import format_number, round_to
from evofeatures._trees.printing import PRODUCT, SUM, TEXT, Printed, render

_LONGEST_ALIGNED = 64
_MOST_LISTED = 15  # The lines of a constructed feature's table.
_STATISTICS = {"huber": "a robust mean", "quantile": "the {quantile:g} quantile"}


class Line(NamedTuple):
    """One term or the intercept, with its importance and the words for its multiplier."""

    addend: Addend
    importance: float | None
    multiplier: str


class Score(NamedTuple):
    """One output: `name = opening` + the sum of `lines` + `closing`."""

    name: str
    opening: str
    closing: str
    lines: list[Line]
    tables: list[Note]


def summary(model: Any, target: str | None = None) -> str:
    """The whole summary as text. The legend follows the first formula, ahead of the tables."""
    if model._formula.outputs:
        parts = []
        for score in scores(model, target):
            parts += [_score_text(score, model._encoding), *(own.text() for own in score.tables)]
        parts.insert(1, legend(model, target).text())
    else:
        parts = [own.text() for own in _feature_notes(model._formula, model._encoding)]
    return "\n\n".join([*parts, *(note.text() for note in notes(model))])


def _feature_notes(formula: Formula, encoding: Encoding) -> list[Note]:
    """A constructor's features a line each, and then their curves and tables."""
    if not formula.terms:
        return [Note("", ["No feature was constructed: none was found that helps."])]
    formula, rows, tables = rounded(formula, DIGITS), [], []
    for at, printed in enumerate(describe.printed_terms(formula)):
        term = formula.terms[at]
        text = describe.brief_text(printed, encoding, DIGITS)
        rows.append((f"f{at}", share_text(term.importance), text))
        own = [lookup_note(printed, encoding, None)] if term.lookup else []
        for note in [*own, *_table_notes(term.tables, encoding)]:
            if (count := len(note.rows)) > _MOST_LISTED:
                note = Note(
                    note.title, [f"{count:,} values, which the model and its exports list."]
                )
            tables.append(note._replace(title=f"f{at}: {note.title}"))
    return [Note("", (), ("feature", "importance", "expression"), rows), *tables]


def _table_notes(tables: Sequence[Table], encoding: Encoding) -> list[Note]:
    return [
        table_note(describe.brief_leaf(own, encoding), own, encoding, 1, None) for own in tables
    ]


def scores(model: Any, target: str | None = None) -> list[Score]:
    """The lines and tables of each of the formula's outputs, with rounded constants."""
    formula, labels = rounded(model._formula, DIGITS), model._labels
    names = [f"score({label!r})" for label in scored_classes(labels)]
    if not labels:
        names = ["risk" if model._loss.name == "cox" else target or model._target_name]
    pairs = zip(names, formula.outputs, strict=True)
    flags = flag_terms(formula, model._record)
    return [
        _score(*pair, formula, model._encoding, multiplied_quantity(model), flags) for pair in pairs
    ]


def page_leaf(node: Any, encoding: Encoding) -> str:
    """The text of a leaf of an expression in the summary.

    The table of a category with two levels stands in its line. Any other is listed below.
    """
    if isinstance(node, Table) and (pair := two_levels(node, encoding)):
        listed = ", ".join(f"{name}: {format_number(value, DIGITS)}" for name, value in pair)
        return f"{describe.brief_leaf(node, encoding)[:-1]}, {listed})"
    return describe.brief_leaf(node, encoding)


def multiplied_quantity(model: Any) -> str:
    """What a term's exponential multiplies: "hazard", "odds", "prediction", or "" for nothing."""
    if model._loss.name == "cox":
        return "hazard"
    if len(model._labels) == 2:
        return "odds"
    return "prediction" if model._formula.link == "log" else ""


def legend(model: Any, target: str | None = None) -> Note:
    """The note on what the formula predicts, how to read it, and its constraints."""
    return Note("", _purpose(model, target or model._target_name) + _constraints(model))


def notes(model: Any) -> list[Note]:
    """The notes that follow the formula and its tables: any law, and the guards."""
    found = [*law_notes(model), guard_note(model._formula, model._encoding)]
    return [note for note in found if note.sentences or note.rows]


def _purpose(model: Any, target: str) -> list[str]:
    """Sentences on what the formula predicts, and on how to read its lines."""
    loss, labels, formula = model._loss, model._labels, model._formula
    if len(labels) == 2:
        sentences = [
            f"{target} is {labels[1]!r} where the score is above 0, and else {labels[0]!r}. "
            f"The score is the log of the odds that it is {labels[1]!r}."
        ]
    elif labels:
        sentences = [
            f"{target} is the class with the highest score. A class's probability is "
            "proportional to exp(score)."
        ]
    elif loss.name == "cox":
        sentences = [
            "The risk is the log of the relative hazard in Cox's model: higher means an earlier "
            "event."
        ]
    else:
        statistic = _STATISTICS.get(loss.name, "the mean").format(**loss.parameters)
        power = f" of power {loss.parameters['power']:g}" if "power" in loss.parameters else ""
        name = loss_title(loss.name)
        what = f"{statistic} of {target}" if loss.as_stored().is_available else target
        sentences = [f"Predicts {what}, by the {name} loss{power}. {loss.reason}"]
    if formula.exposure is not None:
        exposure = model._encoding.label(formula.exposure)
        sentences.append(f"The prediction is proportional to the column {exposure}, the exposure.")
    if formula.terms:
        what = multiplied_quantity(model)
        factor = f", and what it multiplies the {what} by" if what else ""
        sentences.append(f"Beside each term is its share of the model's variation{factor}.")
    if any(axis.is_curve for term in formula.terms if term.lookup for axis in term.lookup.axes):
        sentences.append(
            "A curve is straight between its points, and goes on along its first and last segment."
        )
    if any(term.table and two_levels(term.table, model._encoding) for term in formula.terms):
        sentences.append("Where a line lists two levels, any other label has the effect 0.")
    if any(term.exceptions for term in formula.terms):
        sentences.append("In (term, missing: 1), the term is 1 where its cell is missing.")
    return [sentence.strip() for sentence in sentences]


def _constraints(model: Any) -> list[str]:
    encoding = model._encoding
    directions = column_directions(getattr(model, "monotonic_cst", None), encoding, None)
    what = "score" if model._labels else "risk" if model._loss.name == "cox" else "prediction"
    sentences = [
        f"Constraint: the {what} never {moves} as {' or '.join(names)} rises."
        for sign, moves in ((1, "falls"), (-1, "rises"))
        if (names := [encoding.names[c] for c, own in directions.items() if own == sign])
    ]
    if fixed := list(getattr(model, "fixed_features", None) or ()):
        sentences.append(f"Fixed terms: {'; '.join(fixed)}.")
    return sentences


def _score(
    name: str, output: Output, formula: Formula, encoding: Encoding, factor: str, flags: set[int]
) -> Score:
    """Lay out one output, the most important term first. `flags` are the terms that are 0 or 1."""
    curves, terms = describe.printed_curves(formula), describe.printed_terms(formula)
    lines, tables = [], []
    for addend in sorted(describe.addends(output, terms), key=lambda own: _sort_key(own, formula)):
        if addend.term is None:
            has_base = factor and _can_all_be_zero(formula, output)
            lines.append(Line(addend, None, f"base {times(output.intercept)[1:]}" * bool(has_base)))
            continue
        term, weight = formula.terms[addend.term], output.weights[addend.term]
        printed, multiplier, change = terms[addend.term], "", None
        if factor:
            multiplier, change = term_multiplier(
                term, curves[addend.term], weight, encoding, addend.term in flags
            )
        if term.lookup:
            tables.append(lookup_note(printed, encoding, weight if factor else None))
        elif term.table and not two_levels(term.table, encoding):
            title = describe.brief_text(printed, encoding, DIGITS)
            tables.append(table_note(title, term.table, encoding, weight, change))
        addend = addend._replace(expression=_with_one_constant(addend.expression))
        lines.append(Line(addend, term.importance, multiplier))
    wrapped = describe.through_link(formula, output, Printed("\0", SUM))
    opening, _, closing = describe.brief_text(wrapped, encoding, DIGITS).rpartition("\0")
    return Score(name, opening, closing, lines, tables)


def _with_one_constant(expression: Any) -> Any:
    """Merge a weight with its term's own factor: `14.47/age` for `0.0092*1573/age`."""
    match expression:
        case ("mul", float(weight), float(factor)):
            return round_to(weight * factor, 10)
        case ("mul" | "div" as operator, first, second):
            return operator, _with_one_constant(first), second
    return expression


def _can_all_be_zero(formula: Formula, output: Output) -> bool:
    """Whether every term can be 0, so that the intercept's exponential is a base prediction."""
    pairs = zip(formula.terms, output.weights, strict=True)
    spans = [t.span or (t.low, t.high) for t, weight in pairs if weight and not t.table]
    spans_zero = all(low <= 0 <= high for low, high in spans)
    return spans_zero and max(output.low, -700) <= output.intercept <= min(output.high, 700)


def _sort_key(addend: Addend, formula: Formula) -> float:
    """The sort key that puts the intercept first, and then the most important term."""
    return -math.inf if addend.term is None else -formula.terms[addend.term].importance


def _score_text(score: Score, encoding: Encoding) -> str:
    texts = [
        TEXT.signs[addend.is_subtracted]
        + render(addend.expression, TEXT, lambda n: page_leaf(n, encoding), DIGITS, PRODUCT)
        for addend, *_ in score.lines
    ]
    first = f"{score.name} = {score.opening}{texts[0].removeprefix('+ ')}"
    texts = [first, *(f"    {text}" for text in texts[1:])]
    width = max((len(text) for text in texts if len(text) <= _LONGEST_ALIGNED), default=0)
    lines = []
    for text, line in zip(texts, score.lines, strict=True):
        share = "" if line.importance is None else share_text(line.importance)
        remark = f"{share:>4}  {line.multiplier}".rstrip()
        lines.append(f"{text:{width}}  # {remark}" if remark else text)
    return "\n".join([*lines, score.closing] if score.closing else lines)


def share_text(share: float) -> str:
    return "<1%" if share < 0.005 else f"{share:.0%}"
