"""Opens a file of any supported format. Text and workbooks become rows of text cells."""

import contextlib
import csv
import datetime
import gzip
import io
import re
import shutil
import sys
import tempfile
import warnings
import zlib
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import Any, Literal

from evofeatures._core.extras import import_extra
from evofeatures._core.files import StrPath
from evofeatures._tables.files.spelling import looks_like_number
from evofeatures._tables.names import listed, loose, match_names

Row = list[str]

_HEAD_BYTES = 1 << 22
# Telling one legacy code page from another is unreliable on tables, which have few words.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]
_SEPARATORS = "\t;|, "  # In order of preference: commas and spaces are common inside cells.
_NO_SEPARATOR = "\x1f"
_QUOTED = re.compile(r'"[^"]*"')


@contextlib.contextmanager
def open_bytes(path: StrPath) -> Iterator[Any]:
    """A seekable, decompressed stream of the file, or of stdin for "-"."""
    with contextlib.ExitStack() as stack:
        file: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(open(path, "rb"))
        if not file.seekable():
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
            file.seek(0)
        if _peek(file, 2) == b"\x1f\x8b":
            file = stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb"))
        try:
            yield file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{path} is truncated or damaged: {error}.") from None


def file_format(file: Any) -> Literal["parquet", "workbook", "text"]:
    magic = _peek(file, 5)
    if magic == b"PAR1\x15":
        return "parquet"
    return "workbook" if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) else "text"


def text_rows(
    file: Any, sep: str | None, encoding: str | None, known: Collection[str]
) -> tuple[Iterator[Row], str]:
    """The rows of a delimited file, and its separator. `known` are names that the header holds."""
    encoding = encoding or _detect_encoding(file)
    try:
        text = io.TextIOWrapper(file, encoding, newline="")
    except LookupError:
        raise ValueError(f"Unknown encoding {encoding!r}.") from None
    lines = _decoded(text, encoding)
    head = list(islice(lines, 100))
    if head:
        head[0] = head[0].removeprefix("\ufeff")
    if "\0" in "".join(head[:1]):
        raise ValueError("This is not a table: expected CSV, TSV, Parquet or a workbook.")
    sep = {"tab": "\t", "\\t": "\t", "space": " "}.get(sep or "", sep) or _sniff(head, known)
    if len(sep) != 1:
        raise ValueError(f"--sep takes one character, 'tab' or 'space'; got {sep!r}.")
    return _split(chain(head, lines), sep), sep


def workbook_rows(
    file: Any, sheet: str | None, known: Collection[str]
) -> tuple[Iterator[Row], bool]:
    """The rows of one sheet, and whether it stores fractions as numbers rather than as text."""
    calamine = import_extra("python_calamine", "files", "Reading a workbook")
    try:
        book = calamine.CalamineWorkbook.from_filelike(file)
        name = _choose_sheet(book, sheet, known)
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except calamine.CalamineError as error:
        raise ValueError(f"This workbook or archive cannot be read: {error}.") from None
    has_fractions = any(isinstance(cell, float) and cell % 1 for row in rows for cell in row)
    return (list(map(_cell_text, row)) for row in rows), has_fractions


def _peek(file: Any, size: int) -> bytes:
    start = file.read(size)
    file.seek(0)
    return bytes(start)


def _detect_encoding(file: Any) -> str:
    from charset_normalizer import from_bytes

    head = _peek(file, _HEAD_BYTES)
    if len(head) == _HEAD_BYTES:
        head = head[: head.rfind(b"\n") // 2 * 2]  # Not in the middle of a character.
    if head.isascii() and b"\0" not in head:
        return "utf-8"
    matches = from_bytes(head, cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False)
    if (best := matches.best()) is None:
        raise ValueError("This is not a table of text in a known encoding. Pass --encoding.")
    if best.encoding == "cp1252":
        warnings.warn("Read as Windows-1252; pass --encoding if that is wrong.", stacklevel=2)
    return best.encoding


def _decoded(text: io.TextIOWrapper, encoding: str) -> Iterator[str]:
    try:
        with text:
            yield from text
    except UnicodeError:
        raise ValueError(
            f"This file is not all {encoding} text. Pass --encoding, such as cp1252."
        ) from None


def _sniff(head: list[str], known: Collection[str]) -> str:
    """Sniff the likely header line and the two after it: titles and notes would mislead."""
    lines = [line.strip(" \r\n") for line in head if line.strip(_SEPARATORS + "\r\n")]
    if not lines:
        return ","
    start, is_certain = _header_line(lines, known)
    header, *body = _QUOTED.sub("", "\n".join(lines[start:])).split("\n")
    # Only whether a line has each separator is shown, so that short rows do not matter.
    allowed = [sep for sep in _SEPARATORS if sep in header and not (sep == " " and is_certain)]
    sample = ["".join(sep for sep in allowed if sep in line) for line in (header, *body)]
    sniffer = csv.Sniffer()
    sniffer.preferred = allowed
    try:
        shown = [f"x{line}x" for line in sample if line][:3]
        return sniffer.sniff("\n".join(shown), delimiters="".join(allowed)).delimiter
    except csv.Error:
        return allowed[0] if allowed else _NO_SEPARATOR


def _header_line(lines: list[str], known: Collection[str]) -> tuple[int, bool]:
    """A line to sniff from, and whether it holds known names between the usual separators."""
    names = set(map(loose, known))
    rows = [[f.strip('" ') for f in re.split("[\t;|,]", line, maxsplit=200)] for line in lines]
    hits = [sum(loose(field) in names for field in row) for row in rows]
    if any(hits):
        return max(range(len(rows)), key=lambda i: (hits[i], len(rows[i]) > 1)), True
    if len(rows[0]) == 1 and all(map(looks_like_number, lines[1:])):
        return 0, True
    typical = sorted(map(len, rows))[len(rows) // 2]
    wide = [
        i for i, row in enumerate(rows) if 2 * len(row) >= max(typical, 3) and lines[i][0] != "#"
    ]
    wordy = [i for i in wide if 2 * i <= len(rows) and not any(map(looks_like_number, rows[i]))]
    return (wordy[-1:] or wide or [0])[0], False


def _split(lines: Iterator[str], sep: str) -> Iterator[Row]:
    # The end mark is read as a row of its own unless a quote was left open and swallowed it.
    end = "\x04"
    if sep == " ":
        lines = (line.rstrip(" \r\n") + "\n" for line in lines)
    reader = csv.reader(chain(lines, [end]), delimiter=sep, skipinitialspace=True)
    number = 1
    with contextlib.suppress(csv.Error):  # Raised for a cell of over 128 kB.
        for row in reader:
            if row == [end]:
                return
            if row and row[-1].endswith(end):
                break
            yield row
            number += 1
    raise ValueError(f"Row {number} opens a quote that is never closed, or has a huge cell.")


def _choose_sheet(book: Any, sheet: str | None, known: Collection[str]) -> str:
    names = book.sheet_names
    if sheet is not None:
        if not (match := match_names([sheet], names)):
            raise ValueError(f"The workbook has no sheet {sheet!r}. It has {listed(names)}.")
        return match[sheet]

    def fitness(name: str) -> tuple[int, int]:
        rows = book.get_sheet_by_name(name).to_python(nrows=50)
        texts = {loose(str(cell)) for row in rows for cell in row}
        return len(texts & set(map(loose, known))), min(sum(len(row) > 1 for row in rows), 3)

    scores = list(map(fitness, names))
    best = str(names[scores.index(max(scores))])
    if scores.count(max(scores)) > 1:
        warnings.warn(f"Read the sheet {best!r}; pass --sheet for another.", stacklevel=2)
    return best


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return repr(cell.total_seconds()) if isinstance(cell, datetime.timedelta) else str(cell)
