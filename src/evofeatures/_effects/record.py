"""What a model keeps of its training rows for its effect table: weights and intervals by level."""

import itertools
from collections.abc import Sequence

import msgspec
import numpy as np

from evofeatures._effects.design import terms_of
from evofeatures._effects.intervals import Covariance
from evofeatures._effects.levels import Points, TermLevels, choose_points, default_points
from evofeatures._effects.observations import Observations
from evofeatures._model.formula import Formula
from evofeatures._model.predict import scores
from evofeatures._trees.numbers import round_to

# In rows times terms. A short table costs as much as one of `_LEAST_ROWS`.
_QUICK_CELLS, _LEAST_ROWS = 600_000, 10_000
Margins = tuple[float | None, ...]  # Half the width of each interval; None where there is none.


class TermRecord(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The training weight and the interval half-width of each level of one term."""

    points: Points = Points()
    base: int = 0  # The level that the others are compared with.
    weights: tuple[float, ...] = ()  # For each level, the rows' weight times their exposure.
    margins: Margins = ()
    group_margins: Margins = ()  # For the shorter list of a term with very many levels.


class OutputRecord(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The records of one output's terms, and the interval of its base score."""

    terms: tuple[TermRecord, ...]
    margin: float | None = None  # Of the score of a row that has every base level.
    class_weights: tuple[float, ...] = ()  # Of two classes, the rows' weight in each.


Record = tuple[OutputRecord, ...]


def levels_of(formula: Formula, record: Record, output: int) -> list[tuple[TermLevels, TermRecord]]:
    """Each of an output's terms, with what is known of it."""
    terms = [formula.terms[j] for j in terms_of(formula, output)]
    known = record[output].terms if record else [TermRecord(default_points(t)) for t in terms]
    pairs = zip(terms, known, strict=True)
    return [(TermLevels(formula, term, own.points), own) for term, own in pairs]


def flag_terms(formula: Formula, record: Record) -> set[int]:
    """The places of the terms that were 0 or 1 on every training row."""
    return {
        place
        for output, own in enumerate(record)
        for place, term in zip(terms_of(formula, output), own.terms, strict=True)
        if term.points.is_flag
    }


def make_record(formula: Formula, rows: Observations, like: Record = ()) -> Record:
    """Compute each level's weight and interval. Reuses `like`'s points and bases where it can."""
    _, center, scale = rows.standardised
    with np.errstate(all="ignore"):
        totals = (scores(formula, rows.features) - center) / scale
        return tuple(
            _output_record(formula, rows, totals, output, like[output].terms if like else ())
            for output in range(len(formula.outputs))
        )


def record_of_points(formula: Formula, features: np.ndarray) -> Record:
    """For a formula with no record: points that span these rows, with no weights or intervals."""
    terms = [TermRecord(choose_points(formula, term, features)) for term in formula.terms]
    return tuple(
        OutputRecord(tuple(terms[j] for j in terms_of(formula, output)))
        for output in range(len(formula.outputs))
    )


def front_records(
    formulas: Sequence[Formula], chosen: int, rows: Observations, is_hurried: bool, for_all: bool
) -> tuple[Record, ...]:
    """Records for the chosen formula and, if `for_all`, its neighbours while that is quick.

    The other formulas get an empty record.
    """
    records: list[Record] = [()] * len(formulas)
    spent = 0
    for row in sorted(range(len(formulas)) if for_all else [chosen], key=lambda x: abs(x - chosen)):
        spent += max(len(rows), _LEAST_ROWS) * (len(formulas[row].terms) + 1)
        if spent <= _QUICK_CELLS or (row == chosen and not is_hurried):
            records[row] = make_record(formulas[row], rows)
    return tuple(records)


def check_record(formula: Formula, record: Record) -> None:
    """Raise ValueError if a record that was read from a file is not of this formula."""
    counts = [len(terms_of(formula, output)) for output in range(len(formula.outputs))]
    if record and (
        counts != [len(own.terms) for own in record] or len(record[0].class_weights) not in (0, 2)
    ):
        raise ValueError("the record of the effects does not match the terms")
    for output in range(len(record)):
        for levels, own in levels_of(formula, record, output):
            is_plain = not levels.term.lookup and levels.sides[0].kind == "points"
            if not (
                0 <= own.base < len(levels) == len(own.weights) == len(own.margins)
                and len(own.group_margins) in (0, levels.merged_codes.max() + 1)
                and bool(own.points.values) == is_plain
                and all(a < b for a, b in itertools.pairwise(own.points.values))
                and (not own.points.is_of_column or (is_plain and len(levels.term.inputs) == 1))
            ):
                raise ValueError("the record of an effect does not match its levels")


def _output_record(
    formula: Formula,
    rows: Observations,
    totals: np.ndarray,
    output: int,
    like: Sequence[TermRecord],
) -> OutputRecord:
    """Record one output. A term's base is its heaviest level, unless `like` has a usable one."""
    terms = [formula.terms[j] for j in terms_of(formula, output)]
    points = [own.points for own in like] or [
        choose_points(formula, t, rows.features) for t in terms
    ]
    levels = [TermLevels(formula, *pair) for pair in zip(terms, points, strict=True)]
    places = [own.locate(rows.features).astype(np.int32) for own in levels]
    weights = [
        np.bincount(at, rows.masses, len(own)) for own, at in zip(levels, places, strict=True)
    ]
    bases = [int(own.argmax()) for own in weights]
    for j, before in enumerate(like):
        bases[j] = before.base if weights[j][before.base] else bases[j]
    covariance = Covariance(levels, places, rows, totals, output)
    records = []
    for j, (own, base) in enumerate(zip(levels, bases, strict=True)):
        margins, of_groups = covariance.level_margins(j, base)
        amounts = tuple(round_to(x, 10) for x in np.nan_to_num(weights[j]).tolist())
        records.append(
            TermRecord(own.points, base, amounts, _rounded(margins), _rounded(of_groups))
        )
    has_two_classes = rows.choice.name == "log_loss" and len(formula.outputs) == 1
    counts = np.bincount(rows.target, rows.weights).tolist() if has_two_classes else []
    (margin,) = _rounded(covariance.base_margin(bases))
    return OutputRecord(tuple(records), margin, tuple(round_to(x, 10) for x in counts))


def _rounded(margins: np.ndarray) -> Margins:
    return tuple(round_to(x, 4) if np.isfinite(x) else None for x in margins.tolist())
