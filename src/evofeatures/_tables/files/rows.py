"""A text file's rows, numbered as a spreadsheet would and not yet split into cells."""

import csv
import functools
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evofeatures._tables.limits import MAX_EMPTY_ROWS, MAX_LINE_BYTES

Cells = list[str]

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))

_WINDOW_BYTES = 1 << 17  # So much stays in the processor's cache between passes.
# Since pandas 3.1, numbers are read to the last bit without being asked.
_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_EXACT: dict[str, Any] = {} if _IS_EXACT else {"float_precision": "round_trip"}


@dataclass
class Rows:
    """Rows as spans of one buffer. An object for each row would take as long as parsing it."""

    data: bytes  # UTF-8. Every row ends in a line break, and a quoted one stays inside its row.
    edges: np.ndarray  # Where each row starts, and the last one ends.
    numbers: np.ndarray  # From 1.
    sep: str  # A space stands for any run of spaces and tabs.

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, which: slice | np.ndarray) -> "Rows":
        if isinstance(which, slice):
            start, stop, _ = which.indices(len(self))
            edges = self.edges[start : max(start, stop) + 1]
            data, edges = self.data[edges[0] : edges[-1]], edges - edges[0]
        else:
            sizes = np.diff(self.edges)
            data = self._bytes[np.repeat(which, sizes)].tobytes()
            edges = np.append(0, np.cumsum(sizes[which]))
        return Rows(data, edges, self.numbers[which], self.sep)

    def __add__(self, later: "Rows") -> "Rows":
        edges = np.append(self.edges, later.edges[1:] + len(self.data))
        return Rows(self.data + later.data, edges, np.append(self.numbers, later.numbers), self.sep)

    def line(self, index: int) -> bytes:
        return self.data[self.edges[index] : self.edges[index + 1]]

    def cells(self) -> list[Cells]:
        return list(_reader(map(self.line, range(len(self))), self.sep))

    def widths(self) -> np.ndarray:
        """Quickly, how many cells each row has. A separator inside quotes is counted too."""
        if self.sep != " ":
            return self._count(self._bytes == ord(self.sep)) + 1
        is_blank = self._bytes <= ord(" ")
        return self._count(np.append(is_blank[:-1] < is_blank[1:], False))

    @functools.cached_property
    def is_padded(self) -> bool:
        """Whether a space may start or end some cell."""
        for start in range(0, len(self.data), _WINDOW_BYTES) if b" " in self.data else ():
            window = self._bytes[start : start + _WINDOW_BYTES + 1]
            is_space = window == ord(" ")
            is_edge = (window == ord(self.sep)) | (window <= ord('"'))  # Line breaks too.
            if (is_space[1:] & is_edge[:-1]).any() or (is_space[:-1] & is_edge[1:]).any():
                return True
        return False

    def frame(self, width: int, columns: list[int], **options: Any) -> pd.DataFrame:
        """Those of the `width` columns, named by position. `options` go to `pandas.read_csv`."""
        frame = pd.read_csv(  # Under equal names, pandas would take quadratic time.
            io.BytesIO(f"{self.sep.join(map(str, range(width)))}\n".encode() + self.data),
            sep=r"\s+" if self.sep == " " else self.sep,
            header=0,
            names=range(width),
            usecols=columns,
            index_col=False,
            skipinitialspace=self.is_padded,
            keep_default_na=False,
            low_memory=False,
            **_EXACT | options,
        )
        if len(frame) != len(self):
            first, last = self.numbers[[0, -1]]
            raise ValueError(f"A quote is out of place in rows {first} to {last}.")
        return frame.set_axis(self.numbers)

    def starts_empty(self) -> np.ndarray:
        """Which rows have nothing in their first cell."""
        return self._bytes[self.edges[:-1]] == ord(self.sep)

    def equal(self, line: bytes) -> np.ndarray:
        """Which rows are exactly `line`."""
        is_equal = (np.diff(self.edges) == len(line)) & (self._bytes[self.edges[:-1]] == line[0])
        is_equal[is_equal] = [self.line(int(at)) == line for at in np.flatnonzero(is_equal)]
        return is_equal

    @property
    def _bytes(self) -> np.ndarray:
        return np.frombuffer(self.data, np.uint8)

    def _count(self, is_hit: np.ndarray) -> np.ndarray:
        """The hits in each row. Where no row has 256 of them, a sum in bytes is much quicker."""
        counts = np.add.reduceat(is_hit.view(np.uint8), self.edges[:-1], dtype=np.uint8)
        if counts.sum() != np.count_nonzero(is_hit):
            counts = np.add.reduceat(is_hit, self.edges[:-1], dtype=np.int32)
        return counts.astype(np.int64)


def numbered_rows(
    blocks: Iterable[bytes], sep: str, number: int, empty_rows: list[int]
) -> Iterator[Rows]:
    """Split blocks of whole lines into rows, numbered from `number`, and skip empty ones.

    Rows that have cells, all of them empty, are added to `empty_rows`.
    """
    is_padding, unfinished, last = _is_among(f'{sep} "\t\r\n\0\x1a'), b"", number
    for block in filter(None, blocks):
        rows, unfinished = _lines(unfinished + block, sep, number), b""
        if b'"' in rows.data and (rows._count(rows._bytes == ord('"')) % 2).any():
            rows, unfinished = _join_quoted_breaks(rows)
        number += len(rows)
        starts = [rows.edges[:-1], np.minimum(rows.edges[:-1] + 1, rows.edges[1:] - 1)]
        if is_padding[rows._bytes[starts]].all(axis=0).any():
            is_empty = rows._count(~is_padding[rows._bytes]) == 0
            empty_rows += rows.numbers[is_empty & (np.diff(rows.edges) > 2)][:1000].tolist()
            rows = rows[~is_empty] if is_empty.any() else rows
        if len(rows):
            last = rows.numbers[-1]
            yield rows
        elif number - last > MAX_EMPTY_ROWS:
            raise ValueError(f"Empty rows from row {last} on pass the limit of {MAX_EMPTY_ROWS:,}.")
    if unfinished:
        raise _open_quote(number)


def _lines(data: bytes, sep: str, number: int) -> Rows:
    data += b"\n" * (not data.endswith(b"\n"))
    codes = np.frombuffer(data, np.uint8)
    has_returns, ends = b"\r" in data, [np.zeros(1, int)]
    for start in range(0, len(data), _WINDOW_BYTES):
        window = codes[start : start + _WINDOW_BYTES + 1]
        is_end = window == ord("\n")
        if has_returns:
            is_end[:-1] |= (window[:-1] == ord("\r")) > is_end[1:]
        ends.append(np.flatnonzero(is_end[:_WINDOW_BYTES]) + (start + 1))
    edges = np.concatenate(ends)
    return Rows(data, edges, number + np.arange(len(edges) - 1), sep)


def _join_quoted_breaks(lines: Rows) -> tuple[Rows, bytes]:
    """The whole rows, and the text of a last one whose quote is still open."""
    reader, ends = _reader([*map(lines.line, range(len(lines))), b"\n"], lines.sep), [0]
    try:
        ends.extend(reader.line_num for _ in reader)
    except csv.Error:  # Raised for a cell over the limit of a line.
        raise _open_quote(lines.numbers[len(ends) - 1]) from None
    edges = lines.edges[ends[:-1]]
    whole = Rows(lines.data[: edges[-1]], edges, lines.numbers[: len(edges) - 1], lines.sep)
    return whole, lines.data[edges[-1] :]


def _is_among(characters: str) -> np.ndarray:
    return np.isin(np.arange(256), list(characters.encode()))


def _reader(lines: Iterable[bytes], sep: str) -> Any:
    texts: Iterable[str] = map(bytes.decode, lines)
    if sep == " ":
        texts = (text.replace("\t", " ").strip(" \r\n") for text in texts)
    return csv.reader(texts, delimiter=sep, skipinitialspace=True)


def _open_quote(number: int) -> ValueError:
    return ValueError(f"Row {number} opens a quote that is never closed, or has a huge cell.")
