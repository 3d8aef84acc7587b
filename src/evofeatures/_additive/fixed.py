"""The user's own terms: those that must stay, and those to start from."""

import math
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace

from evofeatures._additive.bases import Given
from evofeatures._additive.columns import Columns
from evofeatures._additive.effect import GIVEN, Effect
from evofeatures._additive.forms.monotone import axis_direction
from evofeatures._additive.rescale import rescaled
from evofeatures._additive.search import Search
from evofeatures._additive.settings import FLAT, Price
from evofeatures._model.formula import UNIT, Axis, Lookup, Term
from evofeatures._model.parse import FormulaReader, Request
from evofeatures._search.job import FormulaJob
from evofeatures._trees.expression import Expression, Var, from_postfix, subtrees, to_postfix
from evofeatures._trees.primitives import LIMIT, TINY

_STEPS = 25


def read_own_terms(
    job: FormulaJob, columns: Columns
) -> tuple[dict[str, Request], list[Expression]]:
    """The fixed terms by their text, and the numbers that the initial features read."""
    if not (job.fixed_features or job.initial_features):
        return {}, []
    reader = FormulaReader(
        job.encoding, list(map(columns.input, range(len(job.encoding.features))))
    )
    fixed = {text: reader.read_request(text) for text in job.fixed_features}
    initial = {text: reader.read_request(text) for text in job.initial_features}
    columns.adopt(reader.inputs)
    for text, request in fixed.items():
        if _fault(request.term, columns):
            fixed[text] = request = request._replace(term=_in_other_units(request.term, columns))
        if fault := _fault(request.term, columns):
            raise ValueError(f"The fixed feature {text!r} {fault}")
    offered: list[Expression] = []
    for text, request in initial.items():
        if fault := _fault(request.term, columns):
            warnings.warn(f"{text!r} {fault}", stacklevel=2)
        else:
            offered += map(from_postfix, request.term.programs)
    return fixed, offered


def add_fixed(search: Search, fixed: dict[str, Request]) -> None:
    """A term with values keeps its knots and groups. Without, the fit finds those too."""
    model, columns = search.model, search.model.columns
    fixed = _in_shape(search, fixed)
    if given := [request.term for request in fixed.values() if _is_given(request)]:
        basis = Given(given, columns)
        root = np.eye(basis.size) * np.sqrt(FLAT / model.gram.total)
        effect = Effect("given", (), basis, root, Price(), is_fixed=True)
        model.posterior = model.posterior.plus(GIVEN, effect)
        search.refit(_STEPS)
    open_terms = [request.term for request in fixed.values() if not _is_given(request)]
    for term in open_terms * 2:
        features = _features(term, columns)
        key, axes = ("line", columns.line_of(features)), term.lookup.axes if term.lookup else ()
        if len(axes) == 2:
            if found := search.forms.pair_axes(_feature(axis, columns) for axis in axes):
                search.revise(key, partial(search.forms.of_pair, found), is_fixed=True)
        elif axes and len(axes[0].program) > 1:
            subject = from_postfix(axes[0].program)
            search.revise(
                key, partial(search.forms.of_number, subject, is_given=True), is_fixed=True
            )
        else:
            search.revise_column(features[0], is_fixed=True)
        search.refit()


def check_directions(search: Search, fixed: dict[str, Request]) -> None:
    """Refuse a fixed term unless its fitted values can be shown to keep to the constraints."""
    model, columns = search.model, search.model.columns
    fitted: Iterator[tuple] = iter(())
    if (effect := model.effects.get(GIVEN)) and isinstance(effect.basis, Given):
        fitted = iter(effect.basis.values(effect.coefficients(model.weights[GIVEN])))
    for text, request in _in_shape(search, fixed).items():
        features = _features(request.term, columns)
        values = next(fitted)[1] if _is_given(request) else None
        if not any(map(columns.direction, features)):
            continue
        if values is None:
            holds = ("line", columns.line_of(features)) in model.effects
        else:
            holds = _keeps_directions(request.term, values, columns)
        if not holds:
            raise ValueError(
                f"The fixed feature {text!r} goes against monotonic_cst when it is fitted to these "
                "rows, or cannot be shown to keep to it. Drop the term or the constraint."
            )


def _in_shape(search: Search, fixed: dict[str, Request]) -> dict[str, Request]:
    """With bands, a fixed number that is more than a flag asks for bands at cuts of the fit's."""
    if search.model.context.settings.shape != "bands":
        return fixed
    columns, banded = search.model.columns, dict(fixed)
    for text, request in fixed.items():
        term = request.term
        if term.lookup:
            is_sloped = request.has_values and any(axis.is_curve for axis in term.lookup.axes)
        else:
            values = columns.values([from_postfix(term.program)])
            is_sloped = bool(term.inputs) and not np.isin(values, (0, 1)).all()
        if is_sloped and (term.lookup or term.table):
            raise ValueError(
                f"The fixed feature {text!r} has slopes, and the shape 'bands' has only steps. "
                "Write it with bands(...), or name just its column."
            )
        if is_sloped:
            program = term.program if len(_features(term, columns)) > 1 else (min(term.inputs),)
            lookup = Lookup((Axis(program, is_stepped=True),), ())
            banded[text] = Request(Term(UNIT, 1.0, 1.0, 0.0, lookup=lookup), has_values=False)
    return banded


def _is_given(request: Request) -> bool:
    """False for a curve or a table whose knots or groups are left to the fit."""
    return request.has_values or (request.term.has_curve and not request.term.lookup)


def _keeps_directions(term: Term, values: np.ndarray, columns: Columns) -> bool:
    if term.table:
        named = {x: v for e, v in zip(term.table.effects, values, strict=False) for x in e.levels}
        feature = next(iter(named)).feature
        if term.has_curve:
            return False
        by_code = {level.value: value for level, value in named.items()}
        steps = np.diff([by_code.get(c, values[-1]) for c in columns.levels(feature) if c >= 0])
        return bool((steps * columns.direction(feature) >= 0).all())
    steps = values[:1]
    if term.lookup:
        axis, *others = term.lookup.axes
        if not axis.program or any(o.program or axis_direction(o, columns) for o in others):
            return False
        steps = np.diff(values.reshape(axis.n_entries, -1)[: axis.first_group], axis=0)
    expression = from_postfix(term.programs[0])
    if term.exceptions and isinstance(expression, tuple) and isinstance(expression[1], float):
        expression = expression[2] if expression[0] == "mul" else expression
    way = columns.direction_along(expression)
    return way is not None and bool((steps * way >= -1e-9 * np.ptp(values)).all())


def _in_other_units(term: Term, columns: Columns) -> Term:
    def scaled(variable: Var) -> tuple[Expression, float]:
        source = columns.input(variable.index)
        largest = np.abs(columns.features[:, source.feature] - source.center).max() / source.scale
        power = math.floor(math.log10(largest)) if largest and source.level is None else 0
        return columns.variable_for(
            replace(source, scale=source.scale * float(f"1e{power}"))
        ), power

    if term.lookup or term.exceptions:
        return term
    expression = rescaled(from_postfix(term.program), scaled)
    return term if expression is None else replace(term, program=to_postfix(expression))


def _fault(term: Term, columns: Columns) -> str | None:
    """Why the term would not compute what it says on every training row."""
    for expression in map(from_postfix, term.programs):
        own = (
            columns.take(np.arange(len(columns))[columns.is_ordinary(expression)])
            if (term.exceptions or term.lookup)
            else columns
        )
        nodes = [node for node in subtrees(expression) if isinstance(node, tuple)]
        poles = [node[-1] for node in nodes if node[0] in ("div", "log", "ln")]
        if poles and np.abs(own.values(poles)).min() < TINY:
            cause = f"divides by, or takes the log of, values within {TINY} of zero."
            return f"{cause} Shift or rescale its columns."
        if nodes and np.abs(own.values(nodes)).max() >= LIMIT / 10:
            return f"reaches values near {LIMIT:g}, where they are capped. Rescale its columns."
    return None


def _features(term: Term, columns: Columns) -> tuple[int, ...]:
    numbers = {columns.input(index).feature for index in term.inputs}
    named = {level.feature for level in term.levels()}
    return tuple(sorted(numbers | set(filter(columns.is_category, named)) or named))


def _feature(axis: Axis, columns: Columns) -> int:
    if not axis.program:
        return axis.groups[0][0].feature
    if len(axis.program) > 1:
        raise ValueError("A fixed pair without values takes two columns, as in curve(age, by=sex).")
    return columns.features_of(from_postfix(axis.program))[0]
