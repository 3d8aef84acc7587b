"""How a table of effects names its column and its levels."""

from typing import NamedTuple

from evofeatures._model.formula import Level, Table
from evofeatures._tables.encoding import Encoding, quote_level, quote_name

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_CALENDAR: dict[str, tuple[str, ...]] = {"month": MONTHS, "weekday": WEEKDAYS}
INDICATORS = ("equals", "missing")
_MOST_UNENCODED = 3  # More base and rare levels than this are left to "any other".


class Group(NamedTuple):
    """The levels that share an effect."""

    levels: tuple[Level, ...]
    value: float


def groups(table: Table) -> list[Group]:
    """One for each distinct effect but `otherwise`."""
    by_value: dict[float, tuple[Level, ...]] = {}
    for effect in table.effects:
        if effect.value != table.otherwise:
            by_value[effect.value] = by_value.get(effect.value, ()) + effect.levels
    return [Group(levels, value) for value, levels in by_value.items()]


def table_feature(table: Table) -> int:
    """An encoded feature of the column, or of the part of a date, that the table looks up."""
    return table.effects[0].levels[0].feature


def subject(feature: int, encoding: Encoding) -> str:
    """What a feature's levels are levels of: `cut`, or `month(sold)`."""
    own = encoding.features[feature]
    if own.kind in INDICATORS:
        return quote_name(encoding.names[own.column])
    return encoding.label(feature)


def level_text(level: Level, encoding: Encoding) -> str:
    """`'Fair'`, `3`, `Jan` or `missing`."""
    feature = encoding.features[level.feature]
    if feature.kind in INDICATORS:
        return "missing" if feature.kind == "missing" else quote_level(feature.value)
    names = dict(enumerate(_CALENDAR.get(feature.kind, ()), 1))
    return names.get(level.value) or quote_level(level.value)  # type: ignore[call-overload]


def known_levels(feature: int, encoding: Encoding) -> list[Level]:
    """Every level of the feature's subject that a table can name."""
    own = encoding.features[feature]
    if own.kind in INDICATORS:
        start, stop = encoding.sources.searchsorted([own.column, own.column + 1])
        return [Level(i) for i in range(start, stop) if encoding.features[i].kind in INDICATORS]
    values = range(24) if own.kind == "hour" else range(1, len(_CALENDAR.get(own.kind, ())) + 1)
    return [Level(feature, float(value)) for value in values]


def unencoded_levels(feature: int, encoding: Encoding) -> tuple[float | str, ...]:
    """The training levels that have no indicator: the base level, and rare ones."""
    return encoding.other_levels.get(encoding.names[encoding.features[feature].column], ())


def names_by_effect(table: Table, encoding: Encoding) -> dict[float, list[str]]:
    """Every level under its effect: in the levels' order if they have one, or else by effect."""
    feature = table_feature(table)
    effects = {level: group.value for group in groups(table) for level in group.levels}
    listed = [
        (level_text(level, encoding), effects.get(level, table.otherwise))
        for level in known_levels(feature, encoding)
    ]
    is_ordered = True
    if encoding.features[feature].kind in INDICATORS:
        base = unencoded_levels(feature, encoding)
        if len(base) <= _MOST_UNENCODED:
            listed += [(quote_level(level), table.otherwise) for level in base]
        order = encoding.orders.get(encoding.names[encoding.sources[feature]], ())
        ranks = {quote_level(level): rank for rank, level in enumerate(order)}
        listed.sort(key=lambda pair: (ranks.get(pair[0], len(ranks)), _naturally(pair[0])))
        listed.append(("any other", table.otherwise))
        is_ordered = bool(order)
    names: dict[float, list[str]] = {}
    for name, value in listed:
        names.setdefault(value, []).append(name)
    return names if is_ordered else dict(sorted(names.items(), reverse=True))


def _naturally(name: str) -> tuple[bool, int, str]:
    """Sorts 9 before 10, and `missing` last."""
    return name == "missing", len(name) * name.isdigit(), name
