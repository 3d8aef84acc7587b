"""The tables below a formula: a category's effects, a curve's points, and a pair's grid."""

from typing import Any

from evofeatures._estimators.multipliers import Change, times
from evofeatures._estimators.notes import Note
from evofeatures._model import describe, levels
from evofeatures._model.describe import DIGITS, PrintedLookup
from evofeatures._model.formula import Axis, Table
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.expression import Var
from evofeatures._trees.numbers import format_number

_LONGEST_HEADING = 24


def table_note(
    title: str, table: Table, encoding: Encoding, weight: float, change: Change | None
) -> Note:
    """The table of a category's effects, with a row for each group of levels.

    With a `change`, it also has each group's multiplier for that change, at the term's `weight`.
    """
    rows = [
        (
            _signed(value),
            *([times(weight * value * change.size)] if change else []),
            ", ".join(levels.abbreviated(names)),
        )
        for value, names in levels.names_by_effect(table, encoding).items()
    ]
    if change and change.words.startswith("per"):
        title += f", with multipliers {change.words}"
    return Note(title, (), (f" {table.kind}", *["multiplier"] * bool(change), "levels"), rows)


def lookup_note(node: PrintedLookup, encoding: Encoding, weight: float | None) -> Note:
    """The table of a curve's points, or of a pair's grid.

    With a `weight`, the values of one axis are also given as multipliers.
    """
    title = describe.brief_leaf(node, encoding)
    subjects = describe.axis_subjects(node, encoding, DIGITS)
    legend: list[str] = []
    names = [
        _entry_names(axis, number, encoding, legend)
        for axis, number in zip(node.lookup.axes, node.numbers, strict=True)
    ]
    if len(names) == 2:
        header = [f"{subjects[0]} \\ {subjects[1]}", *(f" {x}" for x in names[1].values())]
        columns = [list(map(_signed, node.rows()[entry])) for entry in names[1]]
    else:
        header, columns = [subjects[0], " effect"], [list(map(_signed, node.lookup.values))]
        if weight is not None:
            header.append("multiplier")
            columns.append([times(weight * value) for value in node.lookup.values])
    rows = [(name, *(own[entry] for own in columns)) for entry, name in names[0].items()]
    return Note(title, legend, header, rows)


def _entry_names(axis: Axis, number: Any, encoding: Encoding, legend: list[str]) -> dict[int, str]:
    """The name of each knot or group of an axis, by its index, in the order to show them.

    A group with a long name is numbered instead, and its levels are appended to `legend`.
    """
    is_date = isinstance(number, Var) and encoding.features[number.index].kind == "days"
    show = levels.date_text if is_date else lambda knot: format_number(knot, DIGITS)
    names = dict(enumerate(describe.knot_names(axis, show)))
    for entry, own in enumerate(describe.group_names(axis, number, encoding), axis.first_group):
        names[entry] = ", ".join(levels.abbreviated(own))
        if len(own) > 1 and len(names[entry]) > _LONGEST_HEADING:
            legend.append(f"group {len(legend) + 1}: {names[entry]}")
            names[entry] = f"group {len(legend)}"
    return names if axis.program else names | {0: _rest_name(axis, encoding)}


def _rest_name(axis: Axis, encoding: Encoding) -> str:
    """The name of the entry for levels in no group: "any other", after the level if it is alone."""
    feature = levels.subject_feature(axis.groups, encoding)
    rest = set(levels.known_levels(feature, encoding)).difference(*axis.groups)
    names = levels.level_names(rest, [feature], encoding) if len(rest) == 1 else []
    return ", ".join([*names, levels.ANY_OTHER])


def _signed(value: float) -> str:
    return f"{'' if value < 0 else ' '}{format_number(value, DIGITS)}"
