"""Reads numbers as people write them: 1.234,5 or $1,200.50 or 58.1%."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)", re.IGNORECASE)
CURRENCIES = "$€£¥₹"
_SPACERS = " '\u2019\xa0\u202f"
_PERCENT_NAME = re.compile(r"%|pct|percent", re.IGNORECASE)


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{_SPACERS}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    digits = rf"(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    return re.compile(rf"([-+\u2212({CURRENCIES}\s]{{0,24}})({digits})([)%{CURRENCIES}\s]{{0,4}})")


_SPELT_WITH = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("", "", _SPACERS + ","),
    ",": str.maketrans(",", ".", _SPACERS + "."),
}


def read_number(text: str, decimal: str) -> tuple[float, str] | None:
    """The value, and its currency or percent sign if any. 58.1% is 58.1."""
    if (match := _SPELT_WITH[decimal].fullmatch(text)) is None:
        return None
    before, digits, after = match.groups()
    meaning = _sign_and_symbol(before, after)
    if meaning is None or (before == "(" and after == ")" and digits.isdigit()):
        return None  # A bare (1) is more often a label than an accountant's -1.
    if decimal == "," and digits.count(",") > 1:
        return None
    return meaning[0] * float(digits.translate(_TO_PLAIN[decimal])), meaning[1]


@functools.lru_cache(256)
def _sign_and_symbol(before: str, after: str) -> tuple[int, str] | None:
    around = "".join(f"{before}0{after}".split())
    symbol = "".join(sign for sign in around if sign in CURRENCIES + "%")
    signs = {"0": 1, "+0": 1, "-0": -1, "\u22120": -1, "(0)": -1}
    sign = signs.get(around.replace(symbol, ""))
    return (sign, symbol) if sign and len(symbol) <= 1 else None


def looks_like_number(cell: str) -> bool:
    cell = cell.strip()
    return bool(read_number(cell, ".") or read_number(cell, ","))


def differ_as_numbers(labels: Iterable[str]) -> bool:
    """Whether labels would lose something as numbers: 1.1 beside 1.10, 01234, or 17 digits."""
    # pandas writes 3 as 3.0 when a column has a gap.
    texts = {label.removesuffix(".0") for label in labels if NUMBER.fullmatch(label)}
    whole = (text for text in texts if text.isdigit())
    if any((text[0] == "0" and text != "0") or float(text) >= 2**53 for text in whole):
        return True
    return len(set(map(float, texts))) < len(texts)


@dataclass
class Spelling:
    """How a table writes its numbers. A cell that an unproven mark would change is refused."""

    decimal: str | None = None
    assumed: str | None = None  # The decimal mark until a cell proves one: that of a fitted model.
    separator: str | None = None
    missing: tuple[str, ...] = ()  # What the user says means missing, in every column.
    symbols: dict[str, str] = field(default_factory=dict)  # As in `Notation`; filled by `read`.

    @property
    def doubted(self) -> str:
        """The marks that, in 1,234 or 1.234, do not speak for themselves."""
        # Semicolons come from the locales that write 1.234 for 1234.
        return ".," if self.separator == ";" or self.assumed == "," else ","

    def learn(self, cells: Iterable[str]) -> None:
        """Take the decimal mark from the cells that only one of the two can spell."""
        if self.decimal is not None:
            return
        votes = {".": 0, ",": 0}
        for cell in cells:
            if cell.isdigit():
                continue
            point, comma = (pattern.fullmatch(cell) for pattern in _SPELT_WITH.values())
            if bool(point) != bool(comma):
                votes["." if point else ","] += 1
        if any(votes.values()):
            self.decimal = max(votes, key=votes.__getitem__)

    def read(self, text: str, column: str) -> float | str | None:
        """The value; or what is wrong with it; or None for a word."""
        decimal = self.decimal or self.assumed or "."
        is_doubted = not (self.decimal or self.assumed) and any(
            mark in text for mark in self.doubted
        )
        if not is_doubted and (decimal == "." or "." not in text) and NUMBER.fullmatch(text):
            return float(text)
        if (number := read_number(text, decimal)) is None or is_doubted:
            if not looks_like_number(text):
                return None
            if self.decimal or self.assumed:
                return (
                    f"does not fit this file's decimal mark {decimal!r}. Correct the cell, or pass"
                    " --decimal, or --categorical or --ignore with the column."
                )
            # The currencies other than the euro are written with a decimal point.
            if number is None or number[1] in "€%" or "." in self.doubted:
                return (
                    "is ambiguous: its mark may be decimal or for thousands. Pass --decimal . or ,"
                )
        value, symbol = number
        if symbol and (usual := self.symbols.get(column)) and usual != symbol:
            return f"is in {symbol}, but this column is in {usual}. Convert it."
        if symbol or not NUMBER.fullmatch(text.replace(decimal, ".")):
            self.symbols[column] = symbol or self.symbols.get(column, "")
        return value


def symbol_mismatch(column: str, fitted: str, found: str) -> str | None:
    """Why new cells with the sign `found` cannot stand for training cells with `fitted`."""
    if found and fitted and found != fitted:
        return f"Column {column!r} is in {found}, but the model was fitted on {fitted}. Convert it."
    if found == "%" and not fitted and not _PERCENT_NAME.search(column):
        return (
            f"Column {column!r} has percent signs, but the model was fitted without, so 58% could "
            "be 58 or 0.58. Write the numbers as in training."
        )
    return None
