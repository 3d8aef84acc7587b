"""Rounds a formula for printing, and finds how many digits each term needs."""

import itertools

import numpy as np
from msgspec.structs import replace

from evofeatures._model.formula import Axis, Effect, Formula, Input, Output, Program, Table, Term
from evofeatures._model.predict import scores, term_values
from evofeatures._trees.numbers import shorten

DIGITS = 4  # The fewest that a constant is shown with.
_MOST_DIGITS = 10
_CUT_DIGITS = 7  # A cut that moved would put some rows in another band.
_TOLERANCE = 0.002  # How far a rounded line may be off, in standard deviations of the score.


def rounded(formula: Formula, digits: int | None) -> Formula:
    """The formula with each number rounded to `digits`, or to as many as its line needs."""
    if digits is None:
        return formula
    own = [max(digits, term.digits) for term in formula.terms]
    of_input: dict[int, int] = {}
    for term, count in zip(formula.terms, own, strict=True):
        of_input |= {index: max(count, of_input.get(index, 0)) for index in term.inputs}
    return replace(
        formula,
        inputs=tuple(_input(x, of_input.get(j, digits)) for j, x in enumerate(formula.inputs)),
        terms=tuple(map(_term, formula.terms, own)),
        outputs=tuple(_output(formula, output, own, digits) for output in formula.outputs),
    )


def with_needed_digits(formula: Formula, features: np.ndarray) -> Formula:
    """Records the digits at which each line, rounded, agrees with the formula on these rows."""
    with np.errstate(all="ignore"):
        totals, exact = scores(formula, features), term_values(formula, features)
        # The standard deviation, without squaring numbers that may be huge.
        centred = totals - totals[0]
        sizes = np.abs(centred).max(axis=0)
        spreads = np.nan_to_num(sizes * (centred / sizes).std(axis=0))
        # A constant has no spread to go by. Under the log link, an error is a share already.
        is_log = formula.link == "log"
        spreads = np.where(spreads > 0, spreads, 1.0 if is_log else 1e-3 * np.abs(totals[0]))
        tolerances = _TOLERANCE * (np.minimum(spreads, 1) if is_log else spreads)
        needed = np.full(len(formula.terms), DIGITS)
        for digits in range(DIGITS, _MOST_DIGITS):
            short = rounded(formula, digits)
            values, is_off = term_values(short, features), np.zeros(len(needed), bool)
            for before, after, most in zip(formula.outputs, short.outputs, tolerances, strict=True):
                errors = values * after.weights - exact * before.weights
                is_off |= np.abs(errors).max(axis=0) > most
            needed += is_off & (needed == digits)
            if (needed <= digits).all():
                break
    terms = (replace(t, digits=n) for t, n in zip(formula.terms, needed.tolist(), strict=True))
    outputs = map(_with_intercept_digits, formula.outputs, tolerances.tolist())
    return replace(formula, terms=tuple(terms), outputs=tuple(outputs))


def _with_intercept_digits(output: Output, tolerance: float) -> Output:
    intercept = output.intercept
    counts = range(DIGITS, _MOST_DIGITS)
    enough = (n for n in counts if abs(shorten(intercept, n) - intercept) <= tolerance)
    return replace(output, digits=next(enough, _MOST_DIGITS))


def _input(source: Input, digits: int) -> Input:
    center = shorten(source.center, digits, min(source.scale, abs(source.center)))
    if source.scale != 1:  # Then the scale says what counts as small.
        center = shorten(source.center, digits, source.scale)
    return replace(source, center=center, scale=shorten(source.scale, digits))


def _term(term: Term, digits: int) -> Term:
    """The term with its constants, knots and effects rounded to `digits`."""

    def program(tokens: Program) -> Program:
        return tuple(shorten(x, digits) if isinstance(x, float) else x for x in tokens)

    def effects(own: tuple[Effect, ...]) -> tuple[Effect, ...]:
        return tuple(Effect(effect.levels, shorten(effect.value, digits)) for effect in own)

    def table(own: Table) -> Table:
        return Table(effects(own.effects), shorten(own.otherwise, digits), own.kind)

    if lookup := term.lookup:
        axes = (
            replace(x, program=program(x.program), knots=_knots(x, digits)) for x in lookup.axes
        )
        values = (shorten(value, digits) for value in lookup.values)
        return replace(term, lookup=replace(lookup, axes=tuple(axes), values=tuple(values)))
    return replace(
        term,
        program=program(term.program),
        table=term.table and table(term.table),
        exceptions=effects(term.exceptions),
        offsets=tuple(map(table, term.offsets)),
    )


def _knots(axis: Axis, digits: int) -> tuple[float, ...]:
    """Round the knots. Close ones keep the digits that tell them apart."""
    digits = max(digits, _CUT_DIGITS) if axis.is_stepped else digits
    nearest = min((b - a for a, b in itertools.pairwise(axis.knots)), default=np.inf)
    return tuple(shorten(knot, digits, min(abs(knot), 10 * nearest)) for knot in axis.knots)


def _output(formula: Formula, output: Output, term_digits: list[int], digits: int) -> Output:
    if output.digits:
        intercept = shorten(output.intercept, max(digits, output.digits))
    else:
        intercept = shorten(output.intercept, digits, _guarded_scale(formula, output))
    weights = tuple(map(shorten, output.weights, term_digits))
    return replace(output, intercept=intercept, weights=weights)


def _guarded_scale(formula: Formula, output: Output) -> float:
    """How much a score varies, going by its guards, where no digits were recorded."""
    pairs = zip(output.weights, formula.terms, strict=True)
    widest = max((abs(w) * (float(t.high) - float(t.low)) for w, t in pairs if w), default=0.0)
    size, width = abs(output.intercept), float(output.high) - float(output.low)
    scales = [size, widest, width, *[1.0] * (formula.link == "log")]
    return max(min(filter(None, scales), default=0.0), size * 1e-6)
