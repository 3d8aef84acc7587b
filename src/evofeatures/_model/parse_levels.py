"""Reads the levels that a formula names, and its lists of `key: value` entries."""

import functools
import math
import re
from collections.abc import Sequence

from evofeatures._core.settings import unknown_name
from evofeatures._model import levels
from evofeatures._model.describe import OTHERWISE
from evofeatures._model.formula import Effect, Level, Table
from evofeatures._tables.encoding import Encoding, quote_level, quote_name
from evofeatures._tables.labels import respellings
from evofeatures._tables.names import match_names

NAME = r"(?:`(?:[^`]|``)*`|[^\W\d]\w*)"
QUOTED = r"'(?:[^']|'')*'"
LEVEL = rf"(?:{QUOTED}|[-+.\w]+)"
PART = r"(?:missing|days|month|weekday|hour|year_sin|year_cos)"
SUBJECT = rf"(?:{PART}\({NAME}\)|{NAME})"
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PUNCTUATION = re.compile(rf"{QUOTED}|`[^`]*`|[(),:|]")

Entry = tuple[list[str], str]  # Its keys, and the text of its value.


def split(text: str, separator: str) -> list[str]:
    """Split at each separator that is outside quotes and brackets."""
    parts, start, depth = [], 0, 0
    for match in _PUNCTUATION.finditer(text):
        depth += (match[0] == "(") - (match[0] == ")")
        if depth < 0:
            return [text.strip()]
        if depth == 0 and match[0] == separator:
            parts.append(text[start : match.start()].strip())
            start = match.end()
    return [*parts, text[start:].strip()]


def read_entries(texts: Sequence[str]) -> list[Entry]:
    """Split each `'a'|'b': 0.5` into its keys and its value."""
    pairs = [split(text, ":") for text in texts]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError("entries are written as in effect(column, 'a'|'b': 0.5, otherwise: 0)")
    return [(split(keys, "|"), value) for keys, value in pairs]


def is_number(text: str) -> bool:
    return bool(re.fullmatch(rf"[-+]?{NUMBER}", text)) and math.isfinite(float(text))


def read_value(text: str) -> float:
    if not is_number(text):
        raise ValueError(f"{text[:30]!r} is not a finite number")
    return float(text)


class LevelReader:
    """Finds columns and their levels by the names that `levels` gives them."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self._ignored = {quote_name(name): reason for name, reason in encoding.ignored.items()}
        # The features that a formula can use as amounts.
        self.amounts = {
            label: index
            for index, label in enumerate(encoding.labels)
            if encoding.features[index].kind != "level"
        }
        self._named = functools.cache(self._named_levels)

    def label(self, text: str) -> str:
        """A column or a part of one, as labels spell it. Any name may be in backticks."""
        if part := re.fullmatch(rf"({PART})\((.*)\)", text, re.DOTALL):
            return f"{part[1]}({self.label(part[2])})"
        name = text[1:-1].replace("``", "`") if text.startswith("`") else text
        if name not in self._names:
            name = match_names([name], self._encoding.names).get(name, name)
        return quote_name(name)

    def category(self, text: str) -> int | None:
        """A feature of the category, boolean or part of a date that the whole text names."""
        return self._categories.get(self.label(text)) if re.fullmatch(SUBJECT, text) else None

    def subject(self, text: str, takes_numbers: bool = False) -> int:
        """The feature of the variable that `text` names. Raises if that has no levels.

        With `takes_numbers`, a number counts: its levels are missing and its special codes.
        """
        label = self.label(text)
        if label in self._ignored:
            raise ValueError(f"the column {label} was left out: {self._ignored[label]}")
        if label in self._categories:
            return self._categories[label]
        if takes_numbers:
            for own in (label, f"missing({label})"):
                if own in self.amounts:
                    return self.amounts[own]
        if label in self.amounts:
            raise ValueError(f"{label} is a number, and has no levels")
        if f"days({label})" in self.amounts:
            raise ValueError(f"{label} is a date: use days({label}) or effect(month({label}))")
        if label in (f"missing({quote_name(name)})" for name in self._encoding.names):
            raise ValueError(f"too few training rows have a missing cell to fit {label}")
        raise unknown_name("column", label, {**self.amounts, **self._categories})

    def level(self, key: str, beside: Sequence[int]) -> Level | None:
        """What `levels.level_names` calls `key`. None for a training level with no indicator."""
        encoding = self._encoding
        if match := re.fullmatch(rf"({SUBJECT})\s*==?\s*({LEVEL})", key):
            return self.level(match[2], [self.subject(match[1], takes_numbers=True)])
        if match := re.fullmatch(rf"missing\(({NAME})\)", key):
            return self.level(levels.MISSING, [self.subject(match[1], takes_numbers=True)])
        if key == levels.MISSING and len(columns := set(encoding.sources[list(beside)])) == 1:
            if gap := levels.missing_level(column := int(columns.pop()), encoding):
                return gap
            name = quote_name(encoding.names[column])
            raise ValueError(f"too few training rows have a missing cell to fit missing({name})")
        if len({levels.subject(feature, encoding) for feature in beside}) != 1:
            raise ValueError(f"{key} needs its column, as in missing(age) or age = -999")
        feature = beside[0]
        known, own = self._named(feature), encoding.features[feature]
        if key not in known:
            if is_number(key) and own.kind not in (*levels.INDICATORS, "level"):
                return Level(feature, float(key))
            key = respellings([key], known, encoding.facts(own.column).ignores_case)[key]
        if key not in known:
            raise unknown_name(f"level of {levels.subject(feature, encoding)}", key, known)
        return known[key]

    def group(self, keys: Sequence[str], beside: Sequence[int]) -> tuple[Level, ...]:
        found = [self.level(key, beside) for key in keys]
        if None in found:
            raise ValueError(f"the level {keys[found.index(None)]} has no flag of its own")
        return tuple(filter(None, found))

    def others_of(self, feature: int) -> list[Level]:
        """Every level but the base level, whose flag is 1 minus the sum of theirs."""
        known = list(self._named(feature).values())
        if known.count(None) > 1:
            subject = levels.subject(feature, self._encoding)
            raise ValueError(f"that level of {subject} is too rare to have a flag")
        return list(filter(None, known))

    def table(self, feature: int, entries: Sequence[Entry]) -> Table:
        """The table that the entries describe. With none, each level has its own effect of zero."""
        known, name = self._named(feature), levels.subject(feature, self._encoding)
        listed = [(keys, read_value(value)) for keys, value in entries]
        listed = listed or [([key], 0.0) for key in known]
        keys = [key for own, _ in listed for key in own]
        found = {key: None if key == OTHERWISE else self.level(key, [feature]) for key in keys}
        named = set(filter(None, found.values()))
        if len(keys) > len(named) + list(found.values()).count(None):
            raise ValueError(f"the table of {name} lists a level twice")
        # A level with no indicator is told from the others only by being none of them.
        rest = {value for own, value in listed if not all(map(found.get, own))} or {0.0}
        if len(rest) > 1:
            raise ValueError(f"the base and rare levels of {name} take the effect of `otherwise`")
        effects = [
            Effect(own_levels, value)
            for own, value in listed
            if (own_levels := tuple(filter(None, map(found.get, own))))
        ]
        otherwise = rest.pop()
        unlisted = tuple(level for level in known.values() if level and level not in named)
        unlisted_effect = otherwise if OTHERWISE in found else 0.0
        if unlisted and (unlisted_effect != otherwise or not effects):
            effects.append(Effect(unlisted, unlisted_effect))
        if not effects:
            raise ValueError(f"the table of {name} names no level")
        return Table(tuple(effects), otherwise)

    @functools.cached_property
    def _names(self) -> set[str]:
        return set(self._encoding.names)

    @functools.cached_property
    def _categories(self) -> dict[str, int]:
        encoding = self._encoding
        features = reversed(range(len(encoding.features)))
        return {levels.subject(j, encoding): j for j in features if levels.has_levels(j, encoding)}

    def _named_levels(self, feature: int) -> dict[str, Level | None]:
        encoding = self._encoding
        named = {levels.level_text(v, encoding): v for v in levels.known_levels(feature, encoding)}
        return dict.fromkeys(map(quote_level, levels.unencoded_levels(feature, encoding))) | named
