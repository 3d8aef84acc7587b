"""Writes a law as a `Formula`, which can be run, saved and exported, and clips no input."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from evofeatures._laws.equations.fit import Fit
from evofeatures._laws.experiment import Experiment
from evofeatures._laws.forms.algebra import is_free, mapped
from evofeatures._laws.forms.compiled import CompiledForm, Measurements
from evofeatures._laws.forms.length import Candidate
from evofeatures._laws.forms.writing import Writer
from evofeatures._laws.residuals.verdict import MOST_UNEXPLAINED
from evofeatures._model.assemble import features_only, trusted_reach
from evofeatures._model.check import MAX_TERMS
from evofeatures._model.formula import UNIT, Effect, Formula, Input, Level, Output, Table, Term
from evofeatures._model.law import PI
from evofeatures._model.predict import predict, term_values
from evofeatures._model.scaling import guard_range
from evofeatures._trees.expression import Expression, Var, to_postfix
from evofeatures._trees.numbers import round_to
from evofeatures._trees.primitives import WIDE_LIMIT

_UNBOUNDED = 1e300
_CHECKED_ROWS = 2000
_DIGITS, _EXACT_DIGITS = range(3, 17), 10
_LAST_DIGITS = 1e-26  # The share of the variance that rounding to 14 digits may cost.


class Addend(NamedTuple):
    """One term of the formula's sum. `table` holds its factor for each batch, if they differ."""

    weight: float
    expression: Expression  # Over the experiment's columns, and then a flag for each batch.
    table: Table | None = None


def of_form(found: Candidate, rows: Measurements, experiment: Experiment) -> Formula | None:
    """The formula of a searched form, rounded until the squared error grows by a tenth of a row's.

    A form that leaves much unexplained is no law, so its result is held near the target's range.
    None if it cannot be run within the operators' limits.
    """

    def error(digits: int) -> float:
        fitted = CompiledForm(
            mapped(found.form, functools.partial(_rounded, digits)), rows
        ).predict()
        return float(np.sum(((rows.target - fitted) * rows.root_weights) ** 2)) / rows.squares

    digits = _fewest_digits(error, found.error * (1 + 0.1 / len(rows)))
    form = mapped(found.form, functools.partial(_rounded, digits))
    addends = [Addend(c, Writer().product(1.0, factors)) for c, factors in form]
    formula = _formula(addends, experiment, CompiledForm(form, rows.head(_CHECKED_ROWS)).predict())
    if not formula or found.error < MOST_UNEXPLAINED:
        return formula
    low, high = map(float, guard_range(rows.target, trusted_reach(found.error) * rows.target.std()))
    low = max(low, 0.0) if experiment.job.is_never_negative else low
    head = msgspec.structs.replace(formula.outputs[0], low=low, high=high)
    return msgspec.structs.replace(formula, outputs=(head,))


def of_fit(fit: Fit, experiment: Experiment) -> Formula | None:
    """The formula of a fitted curve, with the digits that keep its sum of squares to 8 figures.

    A term whose factor differs between batches has a table of factors. A term that differs in
    another way is written once for each batch, times that batch's flag.
    """

    def rounded(digits: int) -> Fit:
        values = [[round_to(value, digits) for value in own] for own in fit.values.tolist()]
        return replace(fit, values=np.reshape(values, fit.values.shape))

    digits = _fewest_digits(lambda own: rounded(own).error, fit.error * (1 + 1e-8))
    short = rounded(digits)
    addends: list[Addend] = []
    levels = _levels(experiment)
    for sign, term in _terms(fit.curve.expression):
        factor, rest = _factored(term, fit)
        weights = sign * short.curve.evaluate(fit.rows.columns, short.values, part=factor)[0]
        weights = [
            round_to(w, _DIGITS.stop - 2)
            for w in np.broadcast_to(weights, fit.rows.n_batches).tolist()
        ]
        parts = [_with_numbers(rest, fit, constants) for constants in short.values.T.tolist()]
        if len(set(parts)) > 1:
            flags = map(Var, itertools.count(fit.curve.n_columns))
            addends += map(Addend, weights, map(_times, flags, parts))
        elif len(set(weights)) > 1:
            effects = (Effect((level,), w) for level, w in zip(levels, weights, strict=True))
            addends.append(Addend(1.0, parts[0], Table(tuple(effects))))
        else:
            addends.append(Addend(weights[0], parts[0]))
    return _formula(addends, experiment, short.fitted[:_CHECKED_ROWS])


def _levels(experiment: Experiment) -> list[Level]:
    return [Level(experiment.batch_feature or 0, code) for code in experiment.batch_levels]


def _times(flag: Var, node: Expression) -> Expression:
    """`flag*node`, with the flag as the first factor, where it takes the place of a 1."""
    if isinstance(node, tuple) and node[0] in ("mul", "div"):
        return (node[0], _times(flag, node[1]), node[2])
    return flag if node == 1.0 else ("mul", flag, node)


def _fewest_digits(error: Callable[[int], float], allowed: float) -> int:
    return next((own for own in _DIGITS if error(own) <= allowed + _LAST_DIGITS), _DIGITS.stop)


def _rounded(digits: int, number: float) -> float:
    """Rounds to `digits`, or to more if a fitted number would become whole and so look exact."""
    if not is_free(number):
        return round_to(number, max(digits + 2, _EXACT_DIGITS))
    rounded = (round_to(number, own) for own in _DIGITS if digits <= own < _DIGITS.stop - 2)
    return next((own for own in rounded if own % 1 or abs(own) >= 1000), round_to(number, digits))


def _terms(node: Expression, sign: float = 1.0) -> Iterator[tuple[float, Expression]]:
    """Each term of the outermost sum, with its sign."""
    match node:
        case ("add" | "sub" as name, a, b):
            yield from _terms(a, sign)
            yield from _terms(b, sign if name == "add" else -sign)
        case _:
            yield sign, node


def _factored(node: Expression, fit: Fit) -> tuple[Expression, Expression]:
    """Splits a product into its factors that read no column, and the rest."""
    if not fit.curve.reads_columns(node):
        return node, 1.0
    match node:
        case ("neg", a):
            factor, rest = _factored(a, fit)
            return ("neg", factor), rest
        case ("mul" | "div" as name, a, b):
            (first, left), (second, right) = _factored(a, fit), _factored(b, fit)
            is_plain = right == 1.0 or (left == 1.0 and name == "mul")
            rest = (left if right == 1.0 else right) if is_plain else (name, left, right)
            return (name, first, second), rest
    return 1.0, node


def _with_numbers(node: Expression, fit: Fit, constants: Sequence[float]) -> Expression:
    """The expression with these values in place of its named constants."""
    if isinstance(node, tuple):
        name, *parts = node[0], *(_with_numbers(part, fit, constants) for part in node[1:])
        return -parts[0] if name == "neg" and isinstance(parts[0], float) else (name, *parts)
    if isinstance(node, Var) and not fit.curve.reads_columns(node):
        return math.pi if node == PI else constants[node.index - fit.curve.n_columns]
    return node


def _formula(addends: list[Addend], experiment: Experiment, wanted: np.ndarray) -> Formula | None:
    """The sum of the addends. None unless it predicts `wanted` on the experiment's first rows."""
    table = experiment.table
    features = table.job.features[table.order[: len(wanted)]]
    inputs = [Input(j, 0.0, 1.0, -WIDE_LIMIT, WIDE_LIMIT) for j in table.features]
    inputs += [Input(item.feature, 0.0, 1.0, 0.0, 1.0, item.value) for item in _levels(experiment)]
    intercept = sum(item.weight for item in addends if item.expression == 1.0 and not item.table)
    addends = [item for item in addends if item.expression != 1.0 or item.table]
    if len(addends) > MAX_TERMS or not all(abs(item.weight) <= WIDE_LIMIT for item in addends):
        return None
    terms = [
        Term(UNIT, 1.0, 1.0, 0.0, item.table)
        if item.expression == 1.0
        else Term(to_postfix(item.expression), -WIDE_LIMIT, WIDE_LIMIT, 0.0, item.table)
        for item in addends
    ]
    try:
        values = term_values(Formula(tuple(inputs), tuple(terms), (), is_wide=True), features)
    except ValueError:  # A constant is beyond what a program may hold.
        return None
    weights = np.array([item.weight for item in addends], float)
    effects = (values * weights).std(axis=0) + np.finfo(float).tiny
    shares, order = (effects / effects.sum()).tolist(), (-effects).argsort(kind="stable").tolist()
    means = values.mean(axis=0).tolist()
    used = features_only(
        [
            (msgspec.structs.replace(terms[j], importance=shares[j], mean=means[j]), inputs)
            for j in order
        ]
    )
    head = Output(float(intercept), tuple(weights[order].tolist()), -_UNBOUNDED, _UNBOUNDED)
    batch = experiment.batch_feature if any(used.levels()) else None
    formula = Formula(
        used.inputs, used.terms, (head,), is_sized_as_printed=True, is_wide=True, batch=batch
    )
    gaps = np.abs(predict(formula, features)[:, 0] - wanted)
    return formula if (gaps <= 1e-6 * (np.abs(wanted) + wanted.std())).all() else None
