"""Opens a file of any supported format. Text and workbooks become UTF-8."""

import bz2
import contextlib
import csv
import datetime
import gzip
import io
import lzma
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
from evofeatures._tables.limits import MAX_DETECTED_BYTES, MAX_LINE_BYTES, check_workbook
from evofeatures._tables.names import listed, loose, match_names

BLOCK_BYTES = 4 << 20
# Telling one legacy code page from another is unreliable on tables, which have few words.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
Format = Literal[
    "parquet", "feather", "stata", "sas7bdat", "xport", "spss", "arff", "workbook", "text"
]
_DECOMPRESSORS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_SIGNATURES: dict[Format, bytes] = {
    "parquet": rb"PAR1\x15",
    "feather": rb"ARROW1\0",
    "stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIBRARY",
    "spss": rb"\$FL[23]@",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
}
_UNREAD_FORMATS = {
    "JSON": rb'(?:\xef\xbb\xbf)?[\s[]*{\s*"',
    "markup, such as HTML": rb"(?:\xef\xbb\xbf)?\s*(?i:<(?:!d|\?x|html))",
    "R data": rb"RD[XAB]\d\n|[XB]\n\0\0\0[\x02\x03]",
    "SAS transport, version 8": rb"HEADER RECORD\*{7}LIBV8",
    "MATLAB data": rb"MATLAB \d.\d MAT",
    "HDF5": rb"\x89HDF",
    "a NumPy array": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an SQLite database": rb"SQLite format 3",
    "a PDF document": rb"%PDF-\d",
    "an image": rb"\x89PNG|\xff\xd8\xff",
    "a Zstandard archive": rb"\x28\xb5\x2f\xfd",
    "binary data": rb"(?!\xff\xfe|\xfe\xff)(?s:.{0,200}?)\0[\x01-\x08]",
}


@contextlib.contextmanager
def open_bytes(path: StrPath) -> Iterator[Any]:
    """A seekable, decompressed stream of the file, or of stdin for "-"."""
    with contextlib.ExitStack() as stack:
        file: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(open(path, "rb"))
        if not file.seekable():
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
        try:
            for signature, decompress in _DECOMPRESSORS.items():
                if re.match(signature, _peek(file, 10)):
                    file = stack.enter_context(decompress(file))
            if _peek(file, 4) == b"PK\x03\x04" and zipfile.is_zipfile(file):
                archive = zipfile.ZipFile(file)
                # macOS adds a folder of its own. A workbook has many parts, under xl/ and others.
                parts = [n for n in archive.namelist() if not re.search(r"^(__MACOSX|xl)/|/$", n)]
                if len(parts) == 1:
                    file = stack.enter_context(archive.open(parts[0]))
            yield file
        except (
            EOFError,
            zlib.error,
            gzip.BadGzipFile,
            lzma.LZMAError,
            zipfile.BadZipFile,
        ) as error:
            raise ValueError(f"{path} is truncated or damaged: {error}.") from None


def file_format(file: Any) -> Format:
    """Detect the format from the first bytes. Raises for a known format that we cannot read."""
    head = _peek(file, 1 << 16)
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, head):
            return kind
    for name, signature in _UNREAD_FORMATS.items():
        if re.match(signature, head):
            raise ValueError(
                f"This file is not a table that can be read, but {name}. Save it as CSV."
            )
    lines = filter(None, map(bytes.strip, head.removeprefix(b"\xef\xbb\xbf").splitlines()))
    first = next((line for line in lines if not line.startswith(b"%")), b"")
    return "arff" if first.lower().startswith(b"@relation") else "text"


def text_blocks(file: Any, encoding: str | None) -> Iterator[bytes]:
    """Whole lines, a block at a time. Wide lines make larger blocks."""
    encoding = encoding or _encoding_of(file)
    try:
        text = io.TextIOWrapper(file, encoding, newline="")
        chunk = text.read(BLOCK_BYTES).removeprefix("\ufeff")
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
        chosen = book.get_sheet_by_name(name, load_merged_cells=True)
        rows = chosen.to_python(skip_empty_area=False)
        with contextlib.suppress(calamine.MergedCellsNotSupported):  # As in an .ods file.
            _fill_merged_cells(rows, chosen.merged_cell_ranges)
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
    """Detect a text file's character encoding. A very long file is taken to be UTF-8."""
    from charset_normalizer import from_bytes

    file.seek(MAX_DETECTED_BYTES)
    is_too_long = bool(file.read(1))
    file.seek(0)
    if is_too_long:
        return "utf-8"
    content = _peek(file, MAX_DETECTED_BYTES)
    # Given no chunk of words to judge, it takes the first encoding that fits the whole file.
    best = from_bytes(
        content, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if best is None:
        raise ValueError("This file is not UTF-8, UTF-16 or Windows-1252 text. Pass --encoding.")
    if best.encoding == "cp1252":
        warnings.warn("Read as Windows-1252; pass --encoding if that is wrong.", stacklevel=2)
    return best.encoding


def _fill_merged_cells(rows: list[list[Any]], ranges: list[Any]) -> None:
    """A cell that spans rows belongs to each. One that spans columns stays in the first."""
    for (top, left), (bottom, _) in ranges:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]


def _choose_sheet(book: Any, shown: list[str], sheet: str | None, known: Collection[str]) -> str:
    """The sheet that the user named, or else the one with the most `known` column names."""
    if sheet is not None:
        if not (match := match_names([sheet], book.sheet_names)):
            raise ValueError(f"The workbook has no sheet {sheet!r}. It has {listed(shown)}.")
        return match[sheet]

    def fitness(name: str) -> tuple[int, int]:
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=50)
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
