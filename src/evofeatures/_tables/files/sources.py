"""Opens a file of any supported format. Text and workbooks become UTF-8."""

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
import zipfile
import zlib
from collections.abc import Collection, Iterator
from typing import Any, Literal

from evofeatures._core.extras import import_extra
from evofeatures._core.files import StrPath
from evofeatures._tables.limits import MAX_LINE_BYTES, check_workbook
from evofeatures._tables.names import listed, loose, match_names

BLOCK_BYTES = 4 << 20
# Telling one legacy code page from another is unreliable on tables, which have few words.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]
_OTHER_FORMAT = re.compile(
    r'(?P<NUL>\0)|^(?P<JSON>[\s[]*{\s*")|^\s*(?i:(?P<markup><(!d|\?x|html)))'
)
_NOT_A_TABLE = "This is not a table: expected CSV or TSV (also gzipped), ARFF, Parquet or xlsx."


@contextlib.contextmanager
def open_bytes(path: StrPath) -> Iterator[Any]:
    """A seekable, decompressed stream of the file, or of stdin for "-"."""
    with contextlib.ExitStack() as stack:
        file: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(open(path, "rb"))
        if not file.seekable():
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
        if _peek(file, 2) == b"\x1f\x8b":
            file = stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb"))
        try:
            yield file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{path} is truncated or damaged: {error}.") from None


def file_format(file: Any) -> Literal["parquet", "workbook", "arff", "text"]:
    head = _peek(file, 1 << 16)
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "workbook"
    lines = filter(None, map(bytes.strip, head.removeprefix(b"\xef\xbb\xbf").splitlines()))
    first = next((line for line in lines if not line.startswith(b"%")), b"")
    return "arff" if first.lower().startswith(b"@relation") else "text"


def text_blocks(file: Any, encoding: str | None) -> Iterator[bytes]:
    """Whole lines, a block at a time. Wide lines make larger blocks."""
    encoding = encoding or _encoding_of(file)
    try:
        text = io.TextIOWrapper(file, encoding, newline="")
        chunk = text.read(BLOCK_BYTES).removeprefix("\ufeff")
        if sign := _OTHER_FORMAT.search(chunk[:1000]):
            line = chunk.count("\n", 0, sign.end()) + 1
            raise ValueError(f"{_NOT_A_TABLE} Line {line} holds {sign.lastgroup}.")
        while chunk:
            if len(rest := text.readline(MAX_LINE_BYTES)) == MAX_LINE_BYTES:
                raise ValueError(f"A line is over the limit of {MAX_LINE_BYTES >> 20} MB.")
            yield (chunk + rest).encode()
            chunk = text.read(BLOCK_BYTES * (8 if len(rest) > 5000 else 1))
        text.detach()
    except LookupError:
        raise ValueError(f"Unknown encoding {encoding!r}.") from None
    except UnicodeError:
        message = f"This file is not all {encoding} text. Pass --encoding, such as cp1252."
        raise ValueError(message) from None


def workbook_text(file: Any, sheet: str | None, known: Collection[str]) -> tuple[bytes, bool]:
    """One sheet as CSV, and whether it stores fractions as numbers rather than text."""
    calamine = import_extra("python_calamine", "files", "Reading a workbook")
    try:
        if _peek(file, 2) == b"PK":
            check_workbook(zipfile.ZipFile(file))
        file.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(file)
        shown = [
            s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible
        ]
        name = _choose_sheet(book, shown or book.sheet_names, sheet, known)
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"This workbook or archive cannot be read: {error}.") from None
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell_text, row) for row in rows)
    has_fractions = any(isinstance(cell, float) and cell % 1 for row in rows for cell in row)
    return text.getvalue().encode(), has_fractions


def _peek(file: Any, size: int) -> bytes:
    file.seek(0)
    start = file.read(size)
    file.seek(0)
    return bytes(start)


def _encoding_of(file: Any) -> str:
    from charset_normalizer import from_bytes

    head = _peek(file, BLOCK_BYTES)
    if len(head) == BLOCK_BYTES:
        head = head[: head.rfind(b"\n") // 2 * 2]  # Not in the middle of a character.
    found = from_bytes(head, cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False)
    # Its ranking is by words, and takes a lone € in UTF-8 for three letters of Windows-1252.
    best = min(found, key=lambda m: m.encoding != "utf_8" or b"\0" in head, default=None)
    if best is None:
        raise ValueError(f"{_NOT_A_TABLE} If it is text, pass --encoding.")
    if best.encoding == "cp1252":
        warnings.warn("Read as Windows-1252; pass --encoding if that is wrong.", stacklevel=2)
    return best.encoding


def _choose_sheet(book: Any, shown: list[str], sheet: str | None, known: Collection[str]) -> str:
    if sheet is not None:
        if not (match := match_names([sheet], book.sheet_names)):
            raise ValueError(f"The workbook has no sheet {sheet!r}. It has {listed(shown)}.")
        return match[sheet]

    def fitness(name: str) -> tuple[int, int]:
        rows = book.get_sheet_by_name(name).to_python(nrows=50)
        texts = {loose(str(cell)) for row in rows for cell in row}
        return len(texts & set(map(loose, known))), min(sum(len(row) > 1 for row in rows), 3)

    scores = list(map(fitness, shown))
    best = shown[scores.index(max(scores))]
    if scores.count(max(scores)) > 1:
        warnings.warn(f"Read the sheet {best!r}; pass --sheet for another.", stacklevel=2)
    return best


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return repr(cell.total_seconds()) if isinstance(cell, datetime.timedelta) else str(cell)
