"""Reads numbers as people write them: 1.234,5 or $1,200.50 or 58.1%."""

import functools
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)", re.IGNORECASE)
FEW_LABELS = 100
_DECISIVE_VOTES = 2000
# A currency is one of Unicode's signs, a dollar of some country, or a common code.
_CURRENCY = (
    r"(?:US|NZ|HK|[RACS])?\$|[¢-¥฿\u20a0-\u20bf\uffe5]|kr\.?|zł|Kč"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|BRL|MXN|ZAR"
)
_SYMBOL = re.compile(f"{_CURRENCY}|%")
_ACCOUNTING_ZERO = re.compile(rf"({_CURRENCY})\s*-|-\s*({_CURRENCY})")
_WITH_POINT = {*"$£¥₹₩", "US$", "USD", "GBP", "JPY", "INR"}
THOUSANDS_SPACES = " '\u2019\xa0\u202f"
_PERCENT_NAME = re.compile(r"%|pct|percent", re.IGNORECASE)


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = (
        rf"[1-9]\d{{0,2}}(?:[{thousands}{THOUSANDS_SPACES}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    )
    digits = rf"(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+|D[-+]\d+)?"
    before, after = rf"(?:[-+\u2212(\s]|{_CURRENCY}){{0,24}}", rf"(?:[)%\s]|{_CURRENCY}){{0,4}}"
    return re.compile(f"({before})({digits})({after})")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("D", "e", THOUSANDS_SPACES + ","),
    ",": str.maketrans(",D", ".e", THOUSANDS_SPACES + "."),
}


def read_number(text: str, decimal: str) -> tuple[float, str] | None:
    """The value, and its currency or percent sign if any. 58.1% is 58.1."""
    if (match := _PATTERNS[decimal].fullmatch(text)) is None:
        zero = _ACCOUNTING_ZERO.fullmatch(text)
        return (0.0, zero[1] or zero[2]) if zero else None
    before, digits, after = match.groups()
    meaning = _sign_and_symbol(before, after)
    if meaning is None or (before == "(" and after == ")" and digits.isdigit()):
        return None  # A bare (1) is more often a label than an accountant's -1.
    if decimal == "," and digits.count(",") > 1:
        return None
    return meaning[0] * float(digits.translate(_TO_PLAIN[decimal])), meaning[1]


def numbers_among(texts: Iterable[str]) -> list[float]:
    """The values of the texts that are numbers."""
    return [number[0] for text in texts if (number := read_number(text, "."))]


@functools.lru_cache(256)
def _sign_and_symbol(before: str, after: str) -> tuple[int, str] | None:
    around = "".join(f"{before}0{after}".split())
    symbols = _SYMBOL.findall(around)
    signs = {"0": 1, "+0": 1, "-0": -1, "\u22120": -1, "(0)": -1}
    sign = signs.get(_SYMBOL.sub("", around))
    return (sign, "".join(symbols)) if sign and len(symbols) <= 1 else None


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


def evidence_of_labels(distinct: Collection[str], n_cells: int) -> str | None:
    """Why a few repeated numbers seem to be labels, such as versions or postcodes; or None."""
    if len(distinct) > FEW_LABELS or 2 * len(distinct) >= n_cells:
        return None
    texts = set(distinct)
    twins = sorted(t for t in texts if "." in t and t[-1] != "0" and t + "0" in texts)
    # 1.10 follows 1.9 among versions, but 2.50 beside 2.5 is only careless typing.
    if twins and all(twin.endswith((".1", ".2")) for twin in twins):
        return f"both {twins[0]} and {twins[0]}0"
    for text in sorted(filter(str.isdecimal, texts)):
        if text[0] == "0" and text[1:] in texts and len(text) > 1 and len(texts) <= 10:
            return f"both {text} and {text[1:]}"
        if len(text) > 4 and differ_as_numbers([text]):
            return text
    return None


@dataclass
class NumberFormat:
    """How a table writes its numbers. A cell that depends on an unknown decimal mark is refused."""

    decimal: str | None = None
    assumed: str | None = None  # The decimal mark until a cell proves one: that of a fitted model.
    separator: str | None = None
    missing: tuple[str, ...] = ()  # What the user says means missing, in every column.
    symbols: dict[str, str] = field(default_factory=dict)  # As in `Notation`; filled by `read`.

    @property
    def ambiguous_marks(self) -> str:
        """The marks that could be either decimal or for thousands, in 1,234 or 1.234."""
        # Semicolons come from the locales that write 1.234 for 1234.
        return ".," if self.separator == ";" or self.assumed == "," else ","

    def learn(self, cells: Iterable[str]) -> None:
        """Infer the decimal mark by a vote of the cells that are valid with only one of the two."""
        if self.decimal is not None:
            return
        votes = {".": 0, ",": 0}
        for cell in cells:
            if cell.isdigit():
                continue
            point, comma = (pattern.fullmatch(cell) for pattern in _PATTERNS.values())
            if bool(point) != bool(comma):
                votes["." if point else ","] += 1
                if max(votes.values()) > _DECISIVE_VOTES:
                    break
        if any(votes.values()):
            self.decimal = max(votes, key=votes.__getitem__)

    def read(self, text: str, column: str) -> float | str | None:
        """A cell's value; an error message if it is a malformed number; None for a word."""
        decimal = self.decimal or self.assumed or "."
        is_ambiguous = not (self.decimal or self.assumed) and any(
            mark in text for mark in self.ambiguous_marks
        )
        if not is_ambiguous and (decimal == "." or "." not in text) and NUMBER.fullmatch(text):
            return float(text)
        if (number := read_number(text, decimal)) is None or is_ambiguous:
            if not looks_like_number(text):
                return None
            if self.decimal or self.assumed:
                return (
                    f"does not fit this file's decimal mark {decimal!r}. Correct the cell, or pass"
                    " --decimal, or --categorical or --ignore with the column."
                )
            # Dollars, pounds, yen and rupees are written with a decimal point.
            if number is None or number[1] not in _WITH_POINT or "." in self.ambiguous_marks:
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
    """An error message if new cells' currency or percent sign conflicts with that of training."""
    if found and fitted and found != fitted:
        return f"Column {column!r} is in {found}, but the model was fitted on {fitted}. Convert it."
    if found == "%" and not fitted and not _PERCENT_NAME.search(column):
        return (
            f"Column {column!r} has percent signs, but the model was fitted without, so 58% could "
            "be 58 or 0.58. Write the numbers as in training."
        )
    return None
