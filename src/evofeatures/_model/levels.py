"""Names the levels in a formula: a category's labels, months, missing cells and special codes."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from evofeatures._model.formula import Formula, Level, Table
from evofeatures._tables.encoding import (
    MISSING_LEVEL,
    UNSEEN_LEVEL,
    Encoding,
    quote_level,
    quote_name,
)
from evofeatures._trees.numbers import format_number

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_CALENDAR: dict[str, dict[float, str]] = {
    "month": dict(enumerate(MONTHS, 1)),
    "weekday": dict(enumerate(WEEKDAYS, 1)),
    "hour": {hour: str(hour) for hour in range(24)},
}
_TRUTHS: dict[float, str] = {0: "false", 1: "true"}
INDICATORS = ("equals", "missing")
MISSING, ANY_OTHER = "missing", "any other"
_MOST_UNENCODED = 3  # More base and rare levels than this are left to "any other".
_LAST_DAY = 700_000  # Further from 1970, a date has no ordinary year.
_MOST_LISTED, _LISTED_OF_MANY = 20, 8


class Group(NamedTuple):
    """The levels that share an effect."""

    levels: tuple[Level, ...]
    value: float


def groups(table: Table) -> list[Group]:
    """The table's levels, grouped by equal effect. Those equal to `otherwise` are left out."""
    by_value: dict[float, list[Level]] = {}
    for effect in table.effects:
        if effect.value != table.otherwise:
            by_value.setdefault(effect.value, []).extend(effect.levels)
    return [Group(tuple(levels), value) for value, levels in by_value.items()]


def table_feature(table: Table, encoding: Encoding | None = None) -> int:
    """An encoded feature of the column, or of the part of a date, that the table looks up."""
    if encoding is None:
        return table.effects[0].levels[0].feature
    return subject_feature([effect.levels for effect in table.effects], encoding)


def subject_feature(level_groups: Sequence[Sequence[Level]], encoding: Encoding) -> int:
    """The first feature that the groups name, passing over any flag of missing cells."""
    named = (level.feature for group in level_groups for level in group)
    others = (feature for feature in named if encoding.features[feature].kind != "missing")
    return next(others, level_groups[0][0].feature)


def subject(feature: int, encoding: Encoding) -> str:
    """The name of the variable that a feature's levels belong to: `cut`, or `month(sold)`."""
    own = encoding.features[feature]
    if own.kind in INDICATORS:
        return quote_name(encoding.names[own.column])
    return encoding.label(feature)


def is_missing_level(level: Level, encoding: Encoding) -> bool:
    """Whether the level stands for a missing cell."""
    kind = encoding.features[level.feature].kind
    return (kind, level.value) in (("missing", 1), ("level", MISSING_LEVEL))


def missing_level(column: int, encoding: Encoding) -> Level | None:
    """The level of a column's missing cells, or None if the encoding has none."""
    for index in encoding.indices_of(column):
        if (kind := encoding.features[index].kind) in ("missing", "level"):
            return Level(index, MISSING_LEVEL if kind == "level" else 1.0)
    return None


def label_of(level: Level, encoding: Encoding) -> float | str | None:
    """The label of the rows, if the level is one of a category's labels."""
    feature = encoding.features[level.feature]
    if feature.kind == "level" and level.value >= 0:
        return encoding.categories[encoding.names[feature.column]][int(level.value)]
    return feature.value if feature.kind == "equals" and level.value == 1 else None


def cells_and_values(
    group: Iterable[Level], encoding: Encoding
) -> tuple[dict[int, list[float | str | None]], dict[int, list[float]]]:
    """Split a group into labels by column, with None for missing, and other values by feature."""
    cells: dict[int, list[float | str | None]] = {}
    values: dict[int, list[float]] = {}
    for level in group:
        if (label := label_of(level, encoding)) is not None or is_missing_level(level, encoding):
            cells.setdefault(encoding.features[level.feature].column, []).append(label)
        else:
            values.setdefault(level.feature, []).append(level.value)
    return cells, values


def needed_labels(formulas: Iterable[Formula], encoding: Encoding) -> dict[int, set[float | str]]:
    """By column, the labels that the formulas tell apart from an unseen one."""
    needed: dict[int, set[float | str]] = defaultdict(set)
    for formula in formulas:
        read = [formula.inputs[index] for term in formula.terms for index in term.inputs]
        named = [Level(x.feature, 1.0 if x.level is None else x.level) for x in read]
        by_code = {x.feature for x in read if x.level is None}
        for level in (*named, *(level for term in formula.terms for level in term.levels())):
            feature = encoding.features[level.feature]
            if feature.kind == "equals":
                needed[feature.column].add(feature.value)
            elif feature.kind == "level" and (
                level.feature in by_code or level.value == UNSEEN_LEVEL
            ):
                needed[feature.column].update(encoding.categories[encoding.names[feature.column]])
            elif (label := label_of(level, encoding)) is not None:
                needed[feature.column].add(label)
    return dict(needed)


def level_text(level: Level, encoding: Encoding) -> str:
    """`'Fair'`, `3`, `Jan` or `missing`."""
    if is_missing_level(level, encoding):
        return MISSING
    if (label := label_of(level, encoding)) is not None:
        return quote_level(label)
    if encoding.features[level.feature].kind == "level" and level.value == UNSEEN_LEVEL:
        return "unseen"
    return _named_values(level.feature, encoding).get(level.value) or quote_level(level.value)


def date_text(days: float) -> str:
    """A number of days since 1970 as a date, with any time of day."""
    if abs(days) > _LAST_DAY:
        return format_number(days, 4)
    moment = np.datetime64(math.floor(days * 86_400 + 0.5), "s")
    return str(moment).replace("T", " ").removesuffix(":00").removesuffix(" 00:00")


def flag_text(level: Level, encoding: Encoding) -> str:
    """The level with its column: `missing(age)`, or `cut = 'Fair'`."""
    if is_missing_level(level, encoding):
        return f"{MISSING}({quote_name(encoding.names[encoding.sources[level.feature]])})"
    return f"{subject(level.feature, encoding)} = {level_text(level, encoding)}"


def level_names(group: Iterable[Level], beside: Sequence[int], encoding: Encoding) -> list[str]:
    """Each level's text, with its column's name unless the features `beside` it imply that."""
    columns = set(encoding.sources[list(beside)].tolist())
    subjects = {subject(feature, encoding) for feature in beside}

    def is_plain(level: Level) -> bool:
        if is_missing_level(level, encoding):
            return columns == {encoding.features[level.feature].column}
        return subjects == {subject(level.feature, encoding)}

    return [(level_text if is_plain(level) else flag_text)(level, encoding) for level in group]


def abbreviated(names: Sequence[str]) -> list[str]:
    """Shorten a long list of levels to the first few and a count. Missing and "any other" stay."""
    labels = [name for name in names if name not in (MISSING, ANY_OTHER)]
    if len(labels) <= _MOST_LISTED:
        return list(names)
    others = [name for name in names if name in (MISSING, ANY_OTHER)]
    return [*labels[:_LISTED_OF_MANY], f"{len(labels) - _LISTED_OF_MANY:,} more", *others]


def has_levels(feature: int, encoding: Encoding) -> bool:
    """Whether the feature is categorical: a category, a boolean, a month, a weekday or an hour."""
    is_category = encoding.roles[encoding.features[feature].column] in ("category", "code")
    return is_category or bool(_named_values(feature, encoding))


def known_levels(feature: int, encoding: Encoding) -> list[Level]:
    """Every level of the feature's subject that training knew and a table can name."""
    own = encoding.features[feature]
    if own.kind in INDICATORS:
        indices = encoding.indices_of(own.column)
        return [Level(i) for i in indices if encoding.features[i].kind in INDICATORS]
    if own.kind != "level":
        return [Level(feature, float(value)) for value in _named_values(feature, encoding)]
    codes = range(len(encoding.categories[encoding.names[own.column]]))
    gap = [MISSING_LEVEL] * encoding.facts(own.column).has_gaps
    return [Level(feature, float(code)) for code in (*codes, *gap)]


def unencoded_levels(feature: int, encoding: Encoding) -> tuple[float | str, ...]:
    """The training levels that have no indicator: the base level, and rare ones."""
    return encoding.other_levels.get(encoding.names[encoding.features[feature].column], ())


def names_by_effect(table: Table, encoding: Encoding) -> dict[float, list[str]]:
    """Every level under its effect: in the levels' order if they have one, or else by effect."""
    feature = table_feature(table, encoding)
    effects = dict.fromkeys(known_levels(feature, encoding), table.otherwise)
    effects |= {level: effect.value for effect in table.effects for level in effect.levels}
    listed = list(zip(level_names(effects, [feature], encoding), effects.values(), strict=True))
    is_ordered = True
    if not _named_values(feature, encoding):
        base = unencoded_levels(feature, encoding)
        if len(base) <= _MOST_UNENCODED:
            listed += [(quote_level(level), table.otherwise) for level in base]
        order = encoding.orders.get(encoding.names[encoding.sources[feature]], ())
        ranks = {quote_level(level): rank for rank, level in enumerate(order)}
        listed.sort(key=lambda pair: (ranks.get(pair[0], len(ranks)), _natural_sort_key(pair[0])))
        listed.append((ANY_OTHER, table.otherwise))
        is_ordered = bool(order)
    names: dict[float, list[str]] = {}
    for name, value in listed:
        names.setdefault(value, []).append(name)
    return names if is_ordered else dict(sorted(names.items(), reverse=True))


def _named_values(feature: int, encoding: Encoding) -> dict[float, str]:
    """The values of a boolean, or of a part of a date that has levels."""
    own = encoding.features[feature]
    is_boolean = own.kind == "value" and encoding.roles[own.column] == "boolean"
    return _TRUTHS if is_boolean else _CALENDAR.get(own.kind, {})


def _natural_sort_key(name: str) -> tuple[bool, int, str]:
    """Sorts 9 before 10, and `missing` last."""
    return name == MISSING, len(name) * name.isdigit(), name
