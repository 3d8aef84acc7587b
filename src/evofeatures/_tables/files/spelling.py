"""How one file spells its numbers and its missing values, and its cells as typed columns."""

import contextlib
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from evofeatures._tables.cells import MISSING_MARKS, NUMBER, is_missing_mark


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '\u2019\xa0\u202f]\d{{3}})+"
    mark = re.escape(decimal)
    return re.compile(rf"[-+\u2212]?(?:(?:{grouped}|\d+)(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?")


_SPELT_WITH = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_SPACERS = dict.fromkeys(map(ord, " '\u2019\xa0\u202f"))
_TO_PLAIN = {
    ".": {**_SPACERS, ord(","): None, 0x2212: "-"},
    ",": {**_SPACERS, ord("."): None, ord(","): ".", 0x2212: "-"},
}
_AS_NAN = dict.fromkeys(["", *MISSING_MARKS, *map(str.upper, MISSING_MARKS), "None"], "nan")
_SAMPLE_CELLS = 30_000


def looks_like_number(cell: str) -> bool:
    cell = cell.strip()
    return bool(_SPELT_WITH["."].fullmatch(cell) or _SPELT_WITH[","].fullmatch(cell))


@dataclass
class Spelling:
    """`decimal` is None until a cell proves it. A cell that it would change is then refused."""

    decimal: str | None
    missing: frozenset[str]  # What the user says means missing, in every column.
    doubted: str = ","  # The marks that, in 1,234 or 1.234, do not speak for themselves.
    marks: set[str] = field(default_factory=set)  # What stands for missing among the numbers.

    def learn(self, sample: Sequence[Sequence[str]]) -> None:
        """Take the decimal mark and the marks for missing from columns of cells."""
        votes = {".": 0, ",": 0}
        for cells in sample[: max(_SAMPLE_CELLS // len(sample[0]), 100)]:
            texts = set(map(str.strip, cells)) - {""}
            marks = set(filter(is_missing_mark, texts))
            numbers = list(filter(looks_like_number, texts))
            if 2 * len(numbers) > len(texts - marks):
                self.marks |= marks
                for mark, other in (".,", ",."):
                    votes[mark] += sum(not _SPELT_WITH[other].fullmatch(n) for n in numbers)
        if self.decimal is None and any(votes.values()):
            self.decimal = max(votes, key=votes.__getitem__)

    def is_text(self, cells: Sequence[str]) -> bool:
        """Whether most of a column's cells that are not missing are words."""
        if self._plain_numbers(cells) is not None:
            return False
        texts = [text for text in map(str.strip, cells) if not self._is_missing(text)]
        return 2 * sum(map(looks_like_number, texts)) < len(texts)

    def numbers(
        self, cells: Sequence[str], locate: Callable[[int], str]
    ) -> tuple[np.ndarray, dict[int, str]]:
        """The cells as float64, and by position any that are words. `locate` names a position."""
        if (plain := self._plain_numbers(cells)) is not None:
            return plain, {}
        if self.decimal is None:
            self.learn([cells])
        parsed = {cell: self._number(cell.strip()) for cell in set(cells)}
        values = [parsed[cell] for cell in cells]
        words = {at: value for at, value in enumerate(values) if isinstance(value, str)}
        for position, word in words.items():
            if looks_like_number(word):
                raise ValueError(f"{locate(position)}: {word!r} {self._doubt()}")
            values[position] = math.nan
        return np.array(values, dtype=np.float64), words

    def texts(self, cells: Sequence[str], verbatim: bool) -> np.ndarray:
        """A column as text, None where missing. If `verbatim`, marks such as NA are kept."""
        distinct = {cell: cell.strip(" ") for cell in set(cells)}
        gaps = self.missing | {""}
        if not verbatim:
            gaps |= self.marks - _marks_among_their_like(set(distinct.values()) - {""})
        meaning = {cell: None if text in gaps else text for cell, text in distinct.items()}
        return np.array([meaning[cell] for cell in cells], dtype=object)

    def _plain_numbers(self, cells: Sequence[str]) -> np.ndarray | None:
        """The quick way, for cells that need no decision one by one."""
        if not cells:
            return np.empty(0)
        joined = "\n".join(cells)
        is_foreign = self.decimal == "," or (self.decimal is None and "." in self.doubted)
        if "_" in joined or (is_foreign and "." in joined) or joined.count("\n") >= len(cells):
            return None
        if self.missing and not self.missing.isdisjoint(map(str.strip, cells)):
            return None
        if self.decimal == ",":
            cells = joined.replace(",", ".").split("\n")
        for texts in (cells, map(_AS_NAN.get, cells, cells)):
            with contextlib.suppress(ValueError):
                return np.fromiter(map(float, texts), np.float64, len(cells))
        return None

    def _is_missing(self, text: str) -> bool:
        return not text or text in self.missing or is_missing_mark(text)

    def _number(self, text: str) -> float | str:
        if self._is_missing(text):
            return math.nan
        decimal = self.decimal or "."
        if self.decimal is None and any(mark in text for mark in self.doubted):
            return text
        if _SPELT_WITH[decimal].fullmatch(text):
            return float(text.translate(_TO_PLAIN[decimal]))
        return float(text) if "." not in text and NUMBER.fullmatch(text) else text

    def _doubt(self) -> str:
        if self.decimal is None:
            return "is ambiguous: its mark may be decimal or for thousands. Pass --decimal . or ,"
        return (
            f"does not fit this file's decimal mark {self.decimal!r}. Correct the cell, or pass "
            "--decimal, or --categorical or --ignore with the column."
        )


def _marks_among_their_like(labels: set[str]) -> set[str]:
    """NA among two-letter codes, and - beside +, are labels even where they also mean missing."""
    if len(labels) > 1 and all(len(label) == 2 and label.isupper() for label in labels):
        return {"NA"}
    return {"-"} if "+" in labels else set()
