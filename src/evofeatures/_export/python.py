"""A formula as the source of a module that needs only NumPy."""

import inspect
import re
import textwrap
from collections.abc import Sequence
from typing import Any

from evofeatures._export import runtime
from evofeatures._model import levels
from evofeatures._model.describe import term_features, term_names
from evofeatures._model.formula import (
    Axis,
    Effect,
    Formula,
    Input,
    Label,
    Level,
    Lookup,
    Output,
    Term,
)
from evofeatures._model.survival import Baseline
from evofeatures._model.wide import batch_codes, with_whole_powers_multiplied
from evofeatures._tables import date_text
from evofeatures._tables.cells import MISSING_MARKS
from evofeatures._tables.encoding import MISSING_LEVEL, UNSEEN_LEVEL, Encoding
from evofeatures._tables.numbers import numbers_among
from evofeatures._trees.definitions import Rules, translate
from evofeatures._trees.expression import Expression, Var, from_postfix
from evofeatures._trees.primitives import BY_NAME, PARAMETERS
from evofeatures._trees.ranges import input_range

_WIDTH = 100
_FIRST_ENTRY = "(0, 0, 0.0)"  # The position of every row on an axis that has no number.
_HEADER = '''"""A model exported by evofeatures. It needs only NumPy and Python 3.11 or newer.

`table` is a pandas or polars frame, a dict of columns, a list of dicts, or an array whose columns
are COLUMNS in order. Missing cells and unseen categories are handled as in the fitted model.
"""

import datetime
import functools
import re
import unicodedata
import zoneinfo
from typing import Any

import numpy as np

COLUMNS = {columns!a}
_MISSING_MARKS = {marks!a}
_MISSING_VALUES = {missing!a}
Position = tuple  # Two entries of an axis, and how far a row is between them.'''
_DECISION = '''def predict(table):
    """The class with the highest score, for each row of `table`."""
    return np.array(CLASSES)[scores(table).argmax(axis=1)]


def predict_proba(table):
    """A probability for each of CLASSES, for each row of `table`."""
    totals = scores(table)
    odds = np.exp(totals - totals.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)'''
_SURVIVAL = '''def predict_survival(table, times):
    """The chance that no event has happened by each of `times`: a column for each."""
    if np.max(times) > {follow_up!r}:
        raise ValueError("No training row was followed past {follow_up:g}.")
    steps = np.searchsorted(_TIMES, np.atleast_1d(times), side="right")
    log_hazards = np.array([-np.inf, *_LOG_HAZARDS])[steps]
    return np.exp(-np.exp(np.minimum(predict(table)[:, None] + log_hazards, 700)))


# The log of the cumulative hazard at a risk score of 0, which steps up at each time.
_TIMES = {times}
_LOG_HAZARDS = {log_hazards}'''
_READERS = {
    "number": "_numbers",
    "boolean": "_numbers",
    "code": "_codes",
    "time": "_hours",
    "duration": "_durations",
}
_TEMPLATES = {
    **{symbol: f"({{}} {symbol} {{}})" for symbol in "+-*/"},
    **{name: f"np.{name}({{}})" for name in ("sin", "cos", "abs", "sqrt", "log", "square")},
    **{name: f"np.{name}({{}})" for name in ("exp", "tanh")},
    "asin": "np.arcsin({})",
    "atan": "np.arctan({})",
    "**": "np.power({}, {})",
    "number": "{!r}",
    "neg": "(-{})",
    "if_less": "np.where({} < {}, {}, {})",
    "max": "np.maximum({}, {})",
    "min": "np.minimum({}, {})",
}
_RULES: Rules = {name: template.format for name, template in _TEMPLATES.items()}


def to_python(
    formula: Formula,
    encoding: Encoding,
    classes: Sequence[Label] = (),
    baseline: Baseline | None = None,
) -> str:
    """The module has `transform(table)` and, if the formula has an output, `predict(table)`.

    With `classes` it also has `CLASSES`, `scores(table)` and `predict_proba(table)`; and with a
    `baseline`, `predict_survival(table, times)`.
    """
    formula = with_whole_powers_multiplied(formula)
    functions = [_transform(formula, encoding)]
    if classes:
        functions += [_scores(formula, classes), _DECISION]
    elif formula.outputs:
        functions.append(_predict(formula, encoding))
    if baseline:
        times, log_hazards = map(_numbers, (baseline.times, baseline.log_hazards))
        functions.append(
            _SURVIVAL.format(times=times, log_hazards=log_hazards, follow_up=baseline.follow_up)
        )
    operators = {token for term in formula.terms for own in term.programs for token in own}
    functions += [_operator(name, formula) for name in BY_NAME if name in operators]
    functions += _helpers("".join(functions))
    if any(function.startswith("def _dates(") for function in functions):
        functions.append(_date_reader())
    missing = encoding.notation.missing
    codes = numbers_among(missing)
    header = _HEADER.format(
        columns=encoding.names, marks=sorted(MISSING_MARKS), missing=[*missing, *codes]
    )
    header += f"\nCLASSES = {tuple(classes)!a}" if classes else ""
    return "\n\n\n".join([header, *functions]) + "\n"


def _transform(formula: Formula, encoding: Encoding) -> str:
    """The source of the module's `transform`, which computes each term from the raw table."""
    used = sorted({index for term in formula.terms for index in term.inputs})
    features = [feature for term in formula.terms for feature in term_features(formula, term)]
    columns = sorted(set(encoding.sources[features].tolist()))
    lines = ['"""The constructed features: a row for each row of `table`."""']
    lines += [f"c{column} = {_cells(column, encoding)}" for column in columns]
    lines += [
        f"x{index} = {_input(formula.inputs[index], encoding, formula.limit)}" for index in used
    ]
    if formula.batch is not None:
        column = encoding.features[formula.batch].column
        labels = encoding.categories[encoding.names[column]]
        known = [encoding.folded_label(column, labels[int(code)]) for code in batch_codes(formula)]
        lines.append(_call("_check_batches", f"c{column}", _listed(known)))
    rows = f"len(c{columns[0]})" if columns else "_row_count(table)"
    lines.append(f"features = np.empty(({rows}, {len(formula.terms)}))")
    for index, name in enumerate(term_names(formula, encoding)):
        lines += [f"# {name!a}", f"features[:, {index}] = {_term(formula.terms[index], encoding)}"]
    return _function("transform(table)", [*lines, "return features"])


def _cells(column: int, encoding: Encoding) -> str:
    """Code that reads one column of the user's table."""
    name, role, notation = encoding.names[column], encoding.roles[column], encoding.notation
    cells = f"_column(table, {name!a})"
    cells = f"_without_missing_values({cells})" if notation.missing else cells
    if role == "number" and (name in notation.symbols or notation.decimal == ","):
        return f"_amounts({cells}, {notation.decimal or '.'!a}, {notation.symbols.get(name, '')!a})"
    if role == "category":
        marks = [encoding.folded_label(column, mark) for mark in encoding.marks_as_labels(column)]
        return f"_labels(_texts({cells}), {marks!a}, {encoding.facts(column).ignores_case})"
    if role in ("date", "instant"):
        order, zone = encoding.date_orders.get(name), encoding.zone(name)
        return f"_dates({cells}, {order!a}, {zone!a}, {notation.first_year})"
    return f"{_READERS[role]}({cells})"


def _term(term: Term, encoding: Encoding) -> str:
    if term.lookup:
        return _lookup(term.lookup, encoding)
    value = f"np.clip({_tree(from_postfix(term.program))}, {term.low!r}, {term.high!r})"
    if term.table:
        effects = _by_level(levels.groups(term.table), repr(term.table.otherwise), encoding)
        value = effects + f" * {value}" * term.has_curve
    for table in term.offsets:
        offset = _by_level(levels.groups(table), repr(table.otherwise), encoding)
        value = f"({value} {'-' if table.operator == 'sub' else '+'} {offset})"
    return _by_level(term.exceptions, value, encoding)


def _by_level(effects: Sequence[Effect | levels.Group], otherwise: str, encoding: Encoding) -> str:
    if not effects:
        return otherwise
    groups = _groups([effect.levels for effect in effects], encoding)
    return _call("_by_group", groups, _listed([effect.value for effect in effects]), otherwise)


def _lookup(lookup: Lookup, encoding: Encoding) -> str:
    width = lookup.axes[-1].n_entries
    rows = [list(lookup.values[at : at + width]) for at in range(0, len(lookup.values), width)]
    positions = [_FIRST_ENTRY, *(_position(axis, encoding) for axis in lookup.axes)]
    found = _call("_look_up", _listed(rows), *positions[-2:])
    return _call("np.clip", found, *map(repr, lookup.bounds)) if lookup.bounds else found


def _position(axis: Axis, encoding: Encoding) -> str:
    position = _FIRST_ENTRY
    if axis.program:
        number = _tree(from_postfix(axis.program))
        position = f"{'_curve' if axis.is_curve else '_bands'}({number}, {list(axis.knots)})"
    if not axis.groups:
        return position
    entries = list(range(axis.first_group, axis.n_entries))
    return _call("_grouped", position, _groups(axis.groups, encoding), _listed(entries))


def _groups(groups: Sequence[Sequence[Level]], encoding: Encoding) -> str:
    """Code for each row's first matching group, or else the number of groups."""
    numbers: dict[str, dict[Any, int]] = {}
    for number, group in enumerate(groups):
        cells, values = levels.cells_and_values(group, encoding)
        keys = {f"c{at}": [encoding.folded_label(at, x) for x in own] for at, own in cells.items()}
        keys |= {_feature(at, encoding): list(own) for at, own in values.items()}
        for subject, own in keys.items():
            for key in own:
                numbers.setdefault(subject, {}).setdefault(key, number)
    finds = [_call("_find", x, _listed(own), str(len(groups))) for x, own in numbers.items()]
    return finds[0] if len(finds) == 1 else f"np.minimum.reduce([{', '.join(finds)}])"


def _call(name: str, *arguments: str) -> str:
    """Code for a call: on one line if it is short, and else with an argument to a line."""
    if len(line := f"{name}({', '.join(arguments)})") <= _WIDTH - 30:
        return line
    lines = "".join(f"\n{argument}," for argument in arguments).replace("\n", "\n    ")
    return f"{name}({lines}\n)"


def _listed(items: list[Any] | dict[Any, Any]) -> str:
    """A literal in lines of a readable length."""
    is_dict = isinstance(items, dict)
    lines = [""]
    for item in items:
        text = f"{item!a}: {items[item]!a}, " if is_dict else f"{item!a}, "
        if lines[-1] and len(lines[-1] + text) > _WIDTH - 20:
            lines.append(" ")
        lines[-1] += text
    body = "\n".join(line.rstrip() for line in lines).removesuffix(",")
    return f"{{{body}}}" if is_dict else f"[{body}]"


def _predict(formula: Formula, encoding: Encoding) -> str:
    result = "np.exp(score)" if formula.link == "log" else "score"
    if formula.exposure is not None:
        result = f"_exposure({_cells(encoding.sources[formula.exposure], encoding)}) * {result}"
    lines = [
        '"""A prediction for each row of `table`."""',
        "features = transform(table)",
        *_output(formula.outputs[0], "score ="),
        f"return {result}",
    ]
    return _function("predict(table)", lines)


def _scores(formula: Formula, classes: Sequence[Label]) -> str:
    lines = [
        '"""A score for each of CLASSES, for each row of `table`."""',
        "features = transform(table)",
        "totals = np.zeros((len(features), len(CLASSES)))",
    ]
    for code, output in enumerate(formula.outputs, len(classes) - len(formula.outputs)):
        lines += _output(output, f"totals[:, {code}] =")
    return _function("scores(table)", [*lines, "return totals"])


def _output(output: Output, destination: str) -> list[str]:
    return [
        f"total = np.full(len(features), {output.intercept!r})",
        *(f"total += {w!r} * features[:, {i}]" for i, w in enumerate(output.weights) if w),
        f"{destination} np.clip(total, {output.low!r}, {output.high!r})",
    ]


def _input(source: Input, encoding: Encoding, limit: float) -> str:
    if source.level is None:
        raw = _feature(source.feature, encoding)
    else:
        raw = f"(1.0 - {_groups([[Level(source.feature, source.level)]], encoding)})"
    scaled = f"np.clip({raw}, {source.low!r}, {source.high!r})"
    scaled = f"({scaled} - {source.center!r})" if source.center else scaled
    scaled += f" / {source.scale!r}" if source.scale != 1 else ""
    return _clamp(scaled, limit) if input_range(source).passes_limit else scaled


def _feature(index: int, encoding: Encoding) -> str:
    feature = encoding.features[index]
    column, cells = feature.column, f"c{feature.column}"
    if feature.kind == "level":
        labels = enumerate(encoding.categories[encoding.names[column]])
        codes = {encoding.folded_label(column, label): float(code) for code, label in labels}
        return _call("_find", cells, _listed({**codes, None: MISSING_LEVEL}), repr(UNSEEN_LEVEL))
    if feature.kind in levels.INDICATORS:
        label = encoding.folded_label(column, feature.value if feature.kind == "equals" else None)
        return f"_find({cells}, {{{label!a}: 1.0}}, 0.0)"
    values = cells if feature.kind == "value" else f"_date_part({cells}, {feature.kind!r})"
    return f"_fill({values}, {feature.value!r})"


def _tree(node: Expression) -> str:
    if isinstance(node, tuple):
        return f"_{node[0]}({', '.join(map(_tree, node[1:]))})"
    return f"x{node.index}" if isinstance(node, Var) else repr(node)


def _operator(name: str, formula: Formula) -> str:
    parameters = PARAMETERS[: BY_NAME[name].arity]
    result = translate(name, parameters, _RULES, is_wide=formula.is_wide)
    result = _clamp(result, formula.limit) if BY_NAME[name].can_grow else result
    return _function(f"_{name}({', '.join(parameters)})", [f"return {result}"])


def _helpers(code: str) -> list[str]:
    """The source of the runtime's functions that `code` calls, directly or not."""
    sources = {
        name: inspect.getsource(function).rstrip()
        for name, function in vars(runtime).items()
        if inspect.isfunction(function)
    }
    needed: set[str] = set()
    while calls := set(re.findall(r"\b(_\w+)\(", code)) & sources.keys() - needed:
        needed |= calls
        code = "".join(sources[name] for name in calls)
    return [source for name, source in sources.items() if name in needed]


def _date_reader() -> str:
    """The source of `_tables/date_text.py`, without its imports and in ASCII."""
    source = inspect.getsource(date_text).partition("import re\n")[2].strip()
    return source.encode("ascii", "backslashreplace").decode()


def _numbers(values: Sequence[float]) -> str:
    return textwrap.fill(repr(values), _WIDTH, subsequent_indent="    ", break_on_hyphens=False)


def _clamp(code: str, limit: float) -> str:
    return f"np.clip({code}, -{limit:g}, {limit:g})"


def _function(signature: str, lines: list[str]) -> str:
    return "\n".join([f"def {signature}:", *lines]).replace("\n", "\n    ")
