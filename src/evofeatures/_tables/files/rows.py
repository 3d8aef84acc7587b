"""A text file's rows, numbered as a spreadsheet would and not yet split into cells."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress, pairwise, repeat
from typing import Any

import numpy as np
import pandas as pd

Cells = list[str]

# Since pandas 3.1, numbers are read to the last bit without being asked.
_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_EXACT: dict[str, Any] = {} if _IS_EXACT else {"float_precision": "round_trip"}


@dataclass
class Rows:
    numbers: np.ndarray  # From 1.
    lines: list[bytes]  # A quoted line break stays inside its row.
    sep: str  # A space stands for any run of spaces and tabs.

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, which: slice | np.ndarray) -> "Rows":
        lines = self.lines[which] if isinstance(which, slice) else list(compress(self.lines, which))
        return Rows(self.numbers[which], lines, self.sep)

    def __add__(self, later: "Rows") -> "Rows":
        return Rows(np.append(self.numbers, later.numbers), self.lines + later.lines, self.sep)

    def cells(self) -> list[Cells]:
        return list(_reader(self.lines, self.sep))

    def widths(self) -> np.ndarray:
        """Quickly, how many cells each row has. A separator inside quotes is counted too."""
        if self.sep == " ":
            return np.fromiter(map(len, map(bytes.split, self.lines)), int, len(self))
        counts = map(bytes.count, self.lines, repeat(self.sep.encode()))
        return np.fromiter(counts, int, len(self)) + 1

    def frame(self, width: int, columns: list[int], **options: Any) -> pd.DataFrame:
        """Those of the `width` columns, named by position. `options` go to `pandas.read_csv`."""
        header = self.sep.join(["x"] * width).encode() + b"\n"
        frame = pd.read_csv(
            io.BytesIO(b"".join([header, *self.lines])),
            sep=r"\s+" if self.sep == " " else self.sep,
            header=0,
            names=range(width),
            usecols=columns,
            index_col=False,
            skipinitialspace=True,
            keep_default_na=False,
            low_memory=False,
            **_EXACT | options,
        )
        if len(frame) != len(self):
            raise ValueError(
                f"A quote is out of place in rows {self.numbers[0]} to {self.numbers[-1]}."
            )
        return frame.set_axis(self.numbers)


def numbered_rows(blocks: Iterable[list[bytes]], sep: str, number: int) -> Iterator[Rows]:
    """The rows that are not empty, from blocks of lines of which the first has this `number`."""
    padding, unfinished = repeat(f'{sep} "\t\r\n'.encode()), list[bytes]()
    for lines in blocks:
        quoted = compress(lines, map(bytes.__contains__, lines, repeat(ord('"'))))
        if unfinished or any(line.count(b'"') % 2 for line in quoted):
            lines, unfinished = _join_quoted_breaks(unfinished + lines, sep, number)
        rows = Rows(number + np.arange(len(lines)), lines, sep)
        number += len(lines)
        if not all(map(bytes.lstrip, lines, padding)):
            rows = rows[np.array([bool(line.lstrip(next(padding))) for line in lines])]
        if len(rows):
            yield rows
    if unfinished:
        raise _open_quote(number)


def _join_quoted_breaks(
    lines: list[bytes], sep: str, first: int
) -> tuple[list[bytes], list[bytes]]:
    """The whole rows, and the lines of a last one whose quote is still open."""
    reader, ends = _reader([*lines, b"\n"], sep), [0]
    try:
        ends.extend(reader.line_num for _ in reader)
    except csv.Error:  # Raised for a cell of over 128 kB.
        raise _open_quote(first + len(ends) - 1) from None
    return [b"".join(lines[start:end]) for start, end in pairwise(ends[:-1])], lines[ends[-2] :]


def _reader(lines: list[bytes], sep: str) -> Any:
    texts: Iterable[str] = map(bytes.decode, lines)
    if sep == " ":
        texts = (text.replace("\t", " ").strip(" \r\n") for text in texts)
    return csv.reader(texts, delimiter=sep, skipinitialspace=True)


def _open_quote(number: int) -> ValueError:
    return ValueError(f"Row {number} opens a quote that is never closed, or has a huge cell.")
