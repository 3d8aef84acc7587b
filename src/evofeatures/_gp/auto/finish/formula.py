"""Turns a draft into a guarded formula in the user's units, with its levels in tables."""

import itertools
import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evofeatures._gp.auto.problem import Problem
from evofeatures._gp.auto.terms.shapes import split_levels
from evofeatures._gp.auto.terms.tidy import tidy
from evofeatures._gp.auto.terms.variables import Category, Variables, is_foldable
from evofeatures._measures.moments import moments
from evofeatures._model.assemble import features_only
from evofeatures._model.formula import Effect, Formula, Input, Level, Output, Table, Term
from evofeatures._model.predict import look_up, scores, term_values
from evofeatures._model.sample import Draft
from evofeatures._model.scaling import finite, guard_range
from evofeatures._trees.expression import Expression, Var, substitute, to_postfix, variables
from evofeatures._trees.numbers import round_outward, round_to
from evofeatures._trees.primitives import BY_NAME, LIMIT
from evofeatures._trees.simplify import simplify

_DIGITS = 13  # Restores a round number that arithmetic has blurred.
_FOLDED_DIGITS = 5
_CONSTANT = 1e-12  # A term whose spread is within this share of its mean joins the intercept.
_SHORT_REACH = 1.0  # In standard deviations.
_VISIBLE = 1e-5  # In the units of the standardised scores.
_LARGEST_EXPONENT = math.floor(math.log(sys.float_info.max))


class _Addend(NamedTuple):
    weight: float
    curve: Expression
    table: Table | None = None


def finish(
    draft: Draft, problem: Problem, reach: float, is_never_negative: bool = False
) -> Formula:
    """A formula of one output over the problem's variables, its most important term first.

    A term or the output may pass its range on the training rows by `reach` standard deviations.
    """
    known, loss, extent = problem.variables, problem.loss, problem.extent
    addends = list(_addends(draft, known, problem.scale))
    intercept = float(finite(problem.center + problem.scale * draft.intercept))
    intercept = round_to(intercept, _DIGITS, max(abs(intercept), abs(problem.center)))
    inputs, addends, intercept = _unscaled(known.inputs, addends, intercept, extent)
    addends = [addend._replace(curve=_shifted_once(addend.curve, inputs)) for addend in addends]
    curves = _curves(inputs, addends, extent)
    values = curves.copy()
    for row, addend in zip(values, addends, strict=True):
        row *= look_up(addend.table, extent) if addend.table else 1.0
    means, spreads = moments(values[:, : len(loss)].T, loss.weights)
    # A fixed term may vary only on rows that the sample of a long table left out.
    rare = np.ptp(values, axis=1) / math.sqrt(len(problem.whole)) * (len(extent) > len(loss))
    spreads = np.where(spreads > _CONSTANT * np.abs(means), spreads, rare)
    own_spreads = moments(curves[:, : len(loss)].T, loss.weights)[1]
    guards = list(map(_term_guard, curves, own_spreads.tolist(), itertools.repeat(reach)))
    weights = finite(np.array([addend.weight for addend in addends]))
    effects = np.abs(weights) * spreads / (problem.scale or 1.0)
    kept = [j for j in np.argsort(-effects, kind="stable").tolist() if effects[j] > 0]
    shares = (effects / (effects.sum() or 1.0)).tolist()
    terms = [
        Term(
            to_postfix(addends[j].curve),
            guards[j][0],
            guards[j][1],
            shares[j],
            addends[j].table,
            float(means[j]),
        )
        for j in kept
    ]
    intercept += float(weights @ (means * (effects == 0)))
    head = Output(
        intercept * loss.has_intercept + 0.0, tuple(weights[kept].tolist()), -math.inf, math.inf
    )
    formula = replace(features_only([(term, inputs) for term in terms]), outputs=(head,))
    head = _guarded(head, scores(formula, extent)[:, 0], problem, reach, is_never_negative)
    return replace(formula, outputs=(head,), link=loss.link, is_sized_as_printed=True)


def over_table(formula: Formula, problem: Problem) -> Formula:
    """A formula over the problem's variables, as one over the whole encoded table."""
    features = problem.variables.features.tolist()

    def moved(table: Table) -> Table:
        effects = (
            Effect(tuple(Level(features[x.feature], x.value) for x in each.levels), each.value)
            for each in table.effects
        )
        return replace(table, effects=tuple(effects))

    return replace(
        formula,
        inputs=tuple(replace(x, feature=features[x.feature]) for x in formula.inputs),
        terms=tuple(replace(t, table=t.table and moved(t.table)) for t in formula.terms),
        exposure=problem.job.exposure,
    )


def _addends(draft: Draft, known: Variables, scale: float) -> Iterator[_Addend]:
    """Terms that differ only in their levels become one, with a table."""
    effects: dict[tuple[int, Expression], np.ndarray] = {}
    weights: dict[Expression, float] = defaultdict(float)
    for term, slope in zip(draft.expressions, draft.slopes.tolist(), strict=True):
        levels, curve = split_levels(term)
        if levels:
            empty = np.zeros(len(known.categories[levels.index].levels) + 1)
            effects.setdefault((levels.index, curve), empty)[list(levels.codes)] += scale * slope
        else:
            weights[curve] += scale * slope
    for (first, curve), by_code in effects.items():
        if table := _table(known.categories[first], by_code):
            yield _Addend(1.0, curve, table)
    yield from (_Addend(round_to(weight, _DIGITS), curve) for curve, weight in weights.items())


def _table(category: Category, by_code: np.ndarray) -> Table | None:
    largest = float(np.abs(by_code).max())
    *values, otherwise = (round_to(value, _DIGITS, largest) for value in by_code.tolist())
    members: dict[float, list[Level]] = defaultdict(list)
    for level, value in zip(category.levels, values, strict=True):
        members[value].append(level)
    order = list(members) if category.is_ordered else sorted(members)
    effects = tuple(Effect(tuple(members[value]), value) for value in order if value != otherwise)
    return Table(effects, otherwise) if effects else None


def _unscaled(
    inputs: tuple[Input, ...], addends: list[_Addend], intercept: float, rows: np.ndarray
) -> tuple[list[Input], list[_Addend], float]:
    """Move inputs' scales into weights and constants, in each term that then keeps its value."""
    every, result = list(inputs), []
    for addend in addends:
        scaled: dict[Var, Expression] = {Var(j): Var(j) for j in variables(addend.curve)}
        n_before = len(every)
        for j in (j for j in sorted(variables(addend.curve)) if is_foldable(inputs[j].scale)):
            scaled[Var(j)] = ("mul", 1 / inputs[j].scale, Var(len(every)))
            every.append(replace(inputs[j], scale=1.0))
        if len(every) > n_before:
            rewritten = substitute(addend.curve, scaled.__getitem__)
            parts, offset = tidy(rewritten, BY_NAME, False, shortens_hinges=not addend.table)
            if len(parts) == 1 and not (offset and addend.table):
                factor, curve = parts[0][0], simplify(_sharpened(parts[0][1]))
                before, after = _curves(every, [addend, _Addend(1.0, curve)], rows)
                if np.abs(factor * after + offset - before).max() <= 1e-9 * np.abs(before).max():
                    intercept += addend.weight * offset
                    addend = _times(addend._replace(curve=curve), factor)
        result.append(addend)
    return every, result, intercept


def _shifted_once(node: Expression, inputs: list[Input]) -> Expression:
    """`x - 1 + 1` is `x`: a shift of a centred input becomes a new input, added to `inputs`."""
    match node:
        case ("add", Var(j), float(shift)) if inputs[j].center and inputs[j].scale == 1:
            center = inputs[j].center
            inputs.append(replace(inputs[j], center=round_to(center - shift, 15, center)))
            return Var(len(inputs) - 1)
        case (name, *parts):
            return (name, *(_shifted_once(part, inputs) for part in parts))
    return node


def _times(addend: _Addend, factor: float) -> _Addend:
    if not (table := addend.table):
        return addend._replace(weight=_product(addend.weight, factor))
    effects = tuple(Effect(e.levels, _product(e.value, factor)) for e in table.effects)
    return addend._replace(table=Table(effects, _product(table.otherwise, factor)))


def _product(weight: float, factor: float) -> float:
    """The root of a scale is not round, but must not undo the rounding of the weight."""
    needed = next((d for d in range(1, _DIGITS) if round_to(weight, d) == weight), _DIGITS)
    return round_to(weight * factor, max(needed + 1, _FOLDED_DIGITS))


def _sharpened(node: Expression) -> Expression:
    if isinstance(node, tuple):
        return (node[0], *map(_sharpened, node[1:]))
    return min(max(round_to(node, _DIGITS), -LIMIT), LIMIT) if isinstance(node, float) else node


def _curves(inputs: list[Input], addends: list[_Addend], rows: np.ndarray) -> np.ndarray:
    terms = [(Term(to_postfix(addend.curve), -LIMIT, LIMIT, 0.0), inputs) for addend in addends]
    return term_values(features_only(terms), rows).T


def _term_guard(values: np.ndarray, spread: float, reach: float) -> tuple[float, float]:
    """A noisy model gains nothing by following an age or an income a little way below zero."""
    low, high = map(float, guard_range(values, reach * spread))
    if reach <= _SHORT_REACH and values.min() >= 0:
        low = max(low, 0.0)
    return round_outward(low, high)


def _guarded(
    head: Output, fitted: np.ndarray, problem: Problem, reach: float, is_never_negative: bool
) -> Output:
    """A guard on a class's or a risk's score would only flatten its ranking of the rows."""
    loss, center, scale = problem.whole, problem.center, problem.scale
    if loss.is_likelihood:
        return replace(head, low=-LIMIT, high=LIMIT)
    fitted = (fitted - center) / (scale or 1.0)
    seen = (
        fitted if loss.link == "log" else np.append(fitted, [loss.target.min(), loss.target.max()])
    )
    bounds = np.clip(guard_range(seen, reach), *loss.bounds)
    low, high = (round_to(float(finite(center + scale * b)), 14, scale) for b in bounds.tolist())
    # A bound of the target's own, such as 0 or 100, stays exactly where it is.
    ends = zip((low, high), round_outward(low, high), bounds, loss.bounds, strict=True)
    low, high = (exact if bound == own else short for exact, short, bound, own in ends)
    if loss.link == "log":
        high = min(high, _LARGEST_EXPONENT)
    elif is_never_negative and low < 0:
        low, bounds[0] = 0.0, -center / (scale or 1.0)
    shown = bool(fitted.min() < bounds[0] - _VISIBLE), bool(fitted.max() > bounds[1] + _VISIBLE)
    return Output(head.intercept, head.weights, min(low, high), high, *shown)
