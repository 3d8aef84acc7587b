"""Reads which rows of a survival table ended in the event, and which were censored."""

import re
from typing import Any

import numpy as np
import pandas as pd

from evofeatures._tables import cells
from evofeatures._tables.labels import fold
from evofeatures._tables.names import listed
from evofeatures._tables.numbers import NUMBER

# These say only yes or no, so the column's name says to what.
_FLAGS = {
    **dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), 1.0),
    **dict.fromkeys(("0", "0.0", "false", "f", "no", "n"), 0.0),
}
_WORDS = {
    **dict.fromkeys(("event", "dead", "died", "death", "deceased"), 1.0),
    **dict.fromkeys(("censored", "alive", "living"), 0.0),
}
_CODE_AND_WORD = re.compile(r"([01]) ?[:=] ?(\D.*)")  # Such as 1:DECEASED.
_NO_EVENT_NAME = re.compile(r"censored|cnsr|alive|living|survived", re.IGNORECASE)
# Data sets differ on whether "cens" is 1 for a censored row or for an event.
_CENSORING_NAME = re.compile(r"(?:^|[\W_])cens(?:or|oring)?(?:$|[\W_])", re.IGNORECASE)
_ADVICE = (
    "Say which value is the event with --event-value (in Python, the event_value of "
    "evofeatures.survival_target)."
)


def read_events(column: pd.Series, event_value: Any = None, is_typed: bool = False) -> np.ndarray:
    """1 for an event, 0 for a censored row and NaN for a gap.

    A column `is_typed` if it came in scikit-survival's form, where true is the event.
    """
    if event_value is not None:
        return _named_events(column, event_value)
    name = str(column.name)
    is_ambiguous = _NO_EVENT_NAME.search(name) or (_CENSORING_NAME.search(name) and not is_typed)
    if is_ambiguous and any(text.lower() in _FLAGS for text in cells.distinct_texts(column)[1]):
        raise ValueError(f"In a column named {name!r}, 1 or yes may mean no event. {_ADVICE}")
    return cells.parse_cells(column, _event, f"is not an event, nor a censored row. {_ADVICE}")


def _event(text: str) -> float | None:
    text = text.lower()
    if match := _CODE_AND_WORD.fullmatch(text):
        return _WORDS.get(match[2], float(match[1]))
    return _FLAGS.get(text, _WORDS.get(text))


def _named_events(column: pd.Series, event_value: Any) -> np.ndarray:
    given = list(map(str, event_value if pd.api.types.is_list_like(event_value) else [event_value]))
    texts = cells.distinct_texts(column)[1]
    present = set(map(_key, texts))
    if absent := [value for value in given if _key(value) not in present]:
        raise ValueError(
            f"No row of {column.name!r} has the event value {absent[0]!r}. It has {listed(texts)}."
        )
    events = set(map(_key, given))
    return cells.parse_cells(column, lambda text: float(_key(text) in events), "")


def _key(text: str) -> float | str:
    text = fold(text.strip())
    return float(text) if NUMBER.fullmatch(text) else cells.BOOLEANS.get(text, text)
