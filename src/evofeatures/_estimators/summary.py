"""The page that a reviewer reads: the formula a term to a line, its tables, and its guards."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from evofeatures._estimators.guards import guard_sentences
from evofeatures._estimators.law import law_notes
from evofeatures._estimators.notes import Note
from evofeatures._estimators.steering import column_directions
from evofeatures._model import describe, levels
from evofeatures._model.describe import DIGITS, Addend
from evofeatures._model.formula import Formula, Level, Output, Table, scored_classes
from evofeatures._tables.encoding import Encoding, quote_level
from evofeatures._trees.expression import Var
from evofeatures._trees.numbers import format_number, round_to
from evofeatures._trees.printing import PRODUCT, SUM, TEXT, Printed, render

# Each takes a fitted estimator, and gives None if it has nothing to say of it.
_EXTRA_NOTES: tuple[Callable[[Any], Note | None], ...] = ()
_LONGEST_ALIGNED = 64
_STATISTICS = {"huber": "a robust mean", "quantile": "the {quantile:g} quantile"}


class Line(NamedTuple):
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
    parts = [_formula_page(model, target), *(note.text() for note in notes(model, target))]
    return "\n\n".join(parts)


def _formula_page(model: Any, target: str | None = None) -> str:
    """The formula and its tables; for a constructor, its features."""
    formula, encoding = model._formula, model._encoding
    if not formula.outputs:
        texts = describe.term_texts(formula, encoding, DIGITS)
        shares = (f"{term.importance:.0%}" for term in formula.terms)
        rows = [(f"f{i}", *row) for i, row in enumerate(zip(shares, texts, strict=True))]
        return Note("", (), ("feature", "importance", "expression"), rows).text()
    parts = []
    for score in scores(model, target):
        parts += [_score_text(score, encoding), *(table.text() for table in score.tables)]
    return "\n\n".join(parts)


def scores(model: Any, target: str | None = None) -> list[Score]:
    formula, labels = model._formula, model._labels
    names = [f"score({label!r})" for label in scored_classes(labels)]
    if not labels:
        names = ["risk" if model._loss.name == "cox" else target or model._target_name]
    pairs = zip(names, formula.outputs, strict=True)
    return [_score(*pair, formula, model._encoding, multiplied(model)) for pair in pairs]


def multiplied(model: Any) -> str:
    """What the exponential of a term multiplies, if anything."""
    if model._loss.name == "cox":
        return "hazard"
    if len(model._labels) == 2:
        return "odds"
    return "prediction" if model._formula.link == "log" else ""


def notes(model: Any, target: str | None = None) -> list[Note]:
    """What stands beside the formula."""
    formula, encoding = model._formula, model._encoding
    sentences = _purpose(model, target or model._target_name) if formula.outputs else []
    found = [
        Note("", sentences + _constraints(model)),
        *law_notes(model),
        *(extra(model) for extra in _EXTRA_NOTES),
        Note("Guards", guard_sentences(formula, encoding)),
    ]
    return [note for note in found if note and (note.sentences or note.rows)]


def _purpose(model: Any, target: str) -> list[str]:
    loss, labels, formula = model._loss, model._labels, model._formula
    if len(labels) == 2:
        sentences = [
            f"{target} is {labels[1]!r} where the score is above 0, and else {labels[0]!r}. "
            f"The score is the log of the odds of {labels[1]!r}."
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
        name = loss.name.replace("_", " ")
        sentences = [f"Predicts {statistic} of {target}, by the {name} loss{power}. {loss.reason}"]
    if formula.exposure is not None:
        exposure = model._encoding.label(formula.exposure)
        sentences.append(f"The prediction is proportional to the column {exposure}, the exposure.")
    if formula.terms:
        what = multiplied(model)
        factor = f", and what it multiplies the {what} by" if what else ""
        sentences.append(f"Beside each term is its share of the model{factor}.")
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


def _score(name: str, output: Output, formula: Formula, encoding: Encoding, factor: str) -> Score:
    terms = describe.printed_terms(formula, DIGITS)
    lines, tables = [], []
    for addend in sorted(describe.addends(output, terms), key=lambda a: _rank(a, formula)):
        if addend.term is None:
            lines.append(
                Line(addend, None, f"base {_times(output.intercept)[1:].strip()}" if factor else "")
            )
            continue
        term, weight = formula.terms[addend.term], output.weights[addend.term]
        printed = terms[addend.term]
        multiplier = _multiplier(weight, printed, encoding) if factor and not term.table else ""
        if term.table:
            title = describe.brief_text(printed, encoding, DIGITS)
            is_switched = printed is not term.table and _is_flag(printed, encoding)
            is_factor = bool(factor) and weight == 1 and (printed is term.table or is_switched)
            tables.append(_table_note(title, term.table, encoding, is_factor))
            if is_factor:
                values = [term.table.otherwise, *(effect.value for effect in term.table.effects)]
                multiplier = f"{_times(min(values))} to {_times(max(values))}"
                multiplier += " if so" * is_switched
        lines.append(Line(addend, term.importance, multiplier))
    wrapped = describe.through_link(formula, output, Printed("\0", SUM))
    opening, _, closing = describe.brief_text(wrapped, encoding, DIGITS).rpartition("\0")
    return Score(name, opening, closing, lines, tables)


def _rank(addend: Addend, formula: Formula) -> float:
    return -math.inf if addend.term is None else -formula.terms[addend.term].importance


def _score_text(score: Score, encoding: Encoding) -> str:
    texts = [
        TEXT.signs[addend.is_subtracted]
        + render(
            addend.expression, TEXT, lambda n: describe.brief_leaf(n, encoding), DIGITS, PRODUCT
        )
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


def _multiplier(weight: float, term: Any, encoding: Encoding) -> str:
    if _is_flag(term, encoding):
        return f"{_times(weight)} if so"
    match term:
        case ("ln" | "log", Var()):
            return f"{_times(weight * math.log(2))} per doubling"
        case Var() | ("sub", Var(), float()):
            where = ""
        case ("max", Var(), float(knot)) | ("max", ("sub", Var(), float(knot)), 0.0):
            where = f" above {format_number(knot, DIGITS)}"
        case ("max", ("sub", float(knot), Var()), 0.0):
            where = f" below {format_number(knot, DIGITS)}"
        case ("min", Var(), float(knot)):
            where = f" up to {format_number(knot, DIGITS)}"
        case _:
            where = " of the term"
    # A unit of the term whose multiplier is neither huge nor too near 1 to read.
    unit = 1.0 if 0.005 <= abs(weight) <= 2 else 10.0 ** math.floor(math.log10(0.5 / abs(weight)))
    return f"{_times(weight * unit)} per {'unit' if unit == 1 else f'{unit:g} units'}{where}"


def _is_flag(term: Any, encoding: Encoding) -> bool:
    """Whether the term is 0 or 1, but for any table."""
    if isinstance(term, Var):
        feature = encoding.features[term.index]
        return feature.kind in ("equals", "missing") or encoding.roles[feature.column] == "boolean"
    if not isinstance(term, tuple):
        return isinstance(term, Table)
    return term[0] == "gt" or (term[0] == "mul" and all(_is_flag(t, encoding) for t in term[1:]))


def _times(exponent: float) -> str:
    if abs(exponent) > 700:
        return f"x exp({exponent:.3g})"
    return f"x{round_to(math.exp(exponent), 3 + (0 < exponent < 0.1)):g}"


def _table_note(title: str, table: Table, encoding: Encoding, is_factor: bool) -> Note:
    feature = levels.table_feature(table)
    order = encoding.orders.get(encoding.names[encoding.sources[feature]], ())
    is_calendar = encoding.features[feature].kind not in ("equals", "missing")

    def place(level: Level) -> float:
        value = encoding.features[level.feature].value
        return level.value if is_calendar else order.index(value) if value in order else math.inf

    effects = {level: group.value for group in levels.groups(table) for level in group.levels}
    names: dict[float, list[str]] = {}
    for level in sorted(levels.known_levels(feature, encoding), key=place):
        value = effects.get(level, table.otherwise)
        names.setdefault(value, []).append(levels.level_text(level, encoding))
    if not is_calendar:
        base = levels.unencoded_levels(feature, encoding)
        named = list(map(quote_level, base)) if len(base) <= 3 else []
        names.setdefault(table.otherwise, []).extend([*named, "any other"])
    values = list(names) if is_calendar or order else sorted(names, reverse=True)
    rows = [
        (
            f"{'' if value < 0 else ' '}{format_number(value, DIGITS)}",
            *[_times(value)] * is_factor,
            ", ".join(names[value]),
        )
        for value in values
    ]
    return Note(title, (), (" effect", *["multiplier"] * is_factor, "levels"), rows)
