"""What is known of a file before it is read: by the user, and by the command that reads it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from evofeatures._tables.encoding import Notation
from evofeatures._tables.names import find_column

# Among the names in `Expected`, these stand for every column and for the first.
ANY, ANY_FIRST = "\0any", "\0first"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True, kw_only=True)
class FileLayout:
    """What the user says about a file; None is inferred. docs/tables.md describes each."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    date_order: Any = None
    first_year: int | None = None
    missing: Collection[str] | None = None
    transpose: bool = False

    def __post_init__(self) -> None:
        if (sep := self.separator) and (len(sep) != 1 or sep in '"\r\n' or not sep.isascii()):
            raise ValueError(f"--sep takes one ASCII character, 'tab' or 'space'; got {sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal takes . or , and got {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise ValueError(f"--date-order takes dmy, mdy or ymd; got {self.date_order!r}.")
        if self.first_year is not None and not 1000 <= self.first_year <= 9900:
            raise ValueError(f"--first-year takes a year such as 1930; got {self.first_year}.")
        if (self.header_row or 0) < 0:
            raise ValueError("--header-row counts from 1, and 0 means that there is no header.")

    @property
    def separator(self) -> str | None:
        return _SEPARATOR_NAMES.get(self.sep or "", self.sep)


@dataclass(frozen=True, kw_only=True)
class Expected:
    """What the caller knows of the columns. Their names are matched loosely."""

    names: Collection[str] = ()  # These help to find the header.
    texts: Collection[str] = ()  # Columns to leave as text, even if they look like numbers.
    keys: Collection[str] = ()  # Columns to leave as text if they may be labels.
    keep: Collection[str] = ()  # Columns to return unparsed, beside the table.
    unread: Collection[str] = ()  # Of `names`, those whose cells may be left empty, to save time.
    notation: Notation = field(default_factory=Notation)  # That of a fitted model.
    labels: Collection[str] = ()  # A fitted model's labels. "Average" may be one.
    categorical: Collection[str] = ()  # Columns that the user declared categorical.
    # A fitted model needs only `names`, and knows for itself whether NA is a label.
    for_model: bool = False


def kept_column(name: str, columns: Iterable[str]) -> str:
    """The column that a name in `Expected.keep` refers to."""
    return next(iter(columns)) if name == ANY_FIRST else find_column(name, columns)
