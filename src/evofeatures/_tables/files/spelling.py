"""How one file spells its numbers and its missing values, and its cells as typed columns."""

import math
import re
from collections.abc import Sequence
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
_SAMPLE_COLUMNS = 2000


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
        for cells in sample[:_SAMPLE_COLUMNS]:
            texts = {cell.strip() for cell in cells} - {""}
            marks = set(filter(is_missing_mark, texts))
            numbers = list(filter(looks_like_number, texts))
            if 2 * len(numbers) > len(texts - marks):
                self.marks |= marks
                for mark, other in (".,", ",."):
                    votes[mark] += sum(not _SPELT_WITH[other].fullmatch(n) for n in numbers)
        if self.decimal is None and any(votes.values()):
            self.decimal = max(votes, key=votes.__getitem__)

    def numbers(self, cells: Sequence[str], name: str, rows: Sequence[object]) -> np.ndarray | None:
        """A column as float64; as objects if some cells are words; None if most of them are."""
        if (plain := self._plain_numbers(cells)) is not None:
            return plain
        if self.decimal is None:
            self.learn([cells])
        parsed = {cell: self._number(cell.strip()) for cell in set(cells)}
        values = [parsed[cell] for cell in cells]
        numeric = sum(isinstance(value, float) and not math.isnan(value) for value in values)
        words = sum(isinstance(value, str) for value in values)
        if words > numeric and not all(map(looks_like_number, filter(_is_word, parsed.values()))):
            return None
        for row, value in zip(rows, values, strict=True):
            if isinstance(value, str) and looks_like_number(value):
                raise ValueError(f"Row {row}, column {name!r}: {value!r} {self._doubt()}")
        return np.array(values, dtype=object if words else np.float64)

    def texts(self, cells: Sequence[str], verbatim: bool) -> np.ndarray:
        """A column as text, None where missing. If `verbatim`, marks such as NA are kept."""
        distinct = {cell: cell.strip(" ") for cell in set(cells)}
        gaps = self.missing | {""}
        if not verbatim:
            gaps |= self.marks - _marks_among_their_like(set(distinct.values()) - {""})
        meaning = {cell: None if text in gaps else text for cell, text in distinct.items()}
        return np.array([meaning[cell] for cell in cells], dtype=object)

    def _plain_numbers(self, cells: Sequence[str]) -> np.ndarray | None:
        """The quick way, for a column that needs no decision cell by cell."""
        joined = "\n".join(cells)
        is_foreign = self.decimal == "," or (self.decimal is None and "." in self.doubted)
        if "_" in joined or (is_foreign and "." in joined) or joined.count("\n") >= len(cells):
            return None
        if self.missing and not self.missing.isdisjoint(map(str.strip, cells)):
            return None
        if self.decimal == ",":
            cells = joined.replace(",", ".").split("\n")
        try:
            return np.fromiter(map(float, map(_AS_NAN.get, cells, cells)), np.float64, len(cells))
        except ValueError:
            return None

    def _number(self, text: str) -> float | str:
        if not text or text in self.missing or is_missing_mark(text):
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


def _is_word(value: float | str) -> bool:
    return isinstance(value, str)


def _marks_among_their_like(labels: set[str]) -> set[str]:
    """NA among two-letter codes, and - beside +, are labels even where they also mean missing."""
    if len(labels) > 1 and all(len(label) == 2 and label.isupper() for label in labels):
        return {"NA"}
    return {"-"} if "+" in labels else set()
