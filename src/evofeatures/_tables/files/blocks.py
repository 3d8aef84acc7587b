"""Reads a file of any format as frames of typed columns, a block of rows at a time."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from evofeatures._core.files import StrPath
from evofeatures._tables.cells import is_missing_mark
from evofeatures._tables.files import sources
from evofeatures._tables.files.spelling import Spelling, looks_like_number
from evofeatures._tables.files.structure import Structure, find_table
from evofeatures._tables.names import listed, match_names

BLOCK_CELLS = 1_000_000
_LEAST_BLOCK_ROWS = 32


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What the user says about a file; None is inferred. docs/tables.md describes each."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    date_order: Any = None
    missing: Collection[str] | None = None
    transpose: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal takes . or , and got {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise ValueError(f"--date-order takes dmy, mdy or ymd; got {self.date_order!r}.")
        if (self.header_row or 0) < 0:
            raise ValueError("--header-row counts from 1, and 0 means that there is no header.")


@dataclass(frozen=True, kw_only=True)
class Expected:
    """What the caller knows of the columns. Their names are matched loosely."""

    names: Collection[str] = ()
    texts: Collection[str] = ()  # Columns to keep as text, even if they look like numbers.
    # A fitted model needs only `names`, and knows for itself whether NA is a label.
    for_model: bool = False


def read_blocks(path: StrPath, layout: Layout, expected: Expected) -> Iterator[pd.DataFrame]:
    """Frames indexed by row number in the file or, when transposed, by sample name."""
    known = () if layout.transpose else expected.names
    with sources.open_bytes(path) as file:
        kind = sources.file_format(file)
        if kind == "parquet":
            yield from _parquet_blocks(file, layout)
            return
        spelling = Spelling(layout.decimal, frozenset(layout.missing or ()))
        if kind == "workbook":
            rows, has_fractions = sources.workbook_rows(file, layout.sheet, known)
            spelling.decimal = "." if has_fractions else layout.decimal
        else:
            rows, sep = sources.text_rows(file, layout.sep, layout.encoding, known)
            # Semicolons come from the locales that write 1.234 for 1234.
            spelling.doubted = ".," if sep == ";" else ","
        table = find_table(rows, layout.header_row, known)
        spelling.learn(list(zip(*table.sample, strict=True)))
        if layout.transpose:
            yield _transposed(table, spelling, expected)
        else:
            yield from _row_blocks(table, spelling, expected)


class _Typist:
    """Types one file's columns. A column that is text in one block stays text in the next."""

    def __init__(self, spelling: Spelling, expected: Expected, names: Sequence[str]) -> None:
        self._spelling = spelling
        found = match_names({*expected.names, *expected.texts}, names)
        self._texts = {found[name] for name in expected.texts if name in found}
        self._verbatim = expected.for_model
        if expected.for_model and len(found) >= len(expected.names):
            self._texts |= set(names) - set(found.values())

    def column(self, name: str, cells: Sequence[str], rows: Sequence[object]) -> np.ndarray:
        if name not in self._texts:
            if (numbers := self._spelling.numbers(cells, name, rows)) is not None:
                return numbers
            self._texts.add(name)
        return self._spelling.texts(cells, self._verbatim)


def _row_blocks(table: Structure, spelling: Spelling, expected: Expected) -> Iterator[pd.DataFrame]:
    names = {
        column: name or f"column {column + 1}"
        for column, name in enumerate(table.names)
        if name or any(row[column].strip() for row in table.sample)
    }
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise ValueError(f"Two columns are named {repeated[0]!r}. Rename or drop one.")
    typist = _Typist(spelling, expected, list(names.values()))
    size = max(BLOCK_CELLS // len(table.names), _LEAST_BLOCK_ROWS)
    while block := list(islice(table.rows, size)):
        numbers, rows = zip(*block, strict=True)
        cells = list(zip(*rows, strict=True))
        columns = {name: typist.column(name, cells[i], numbers) for i, name in names.items()}
        yield pd.DataFrame(columns, pd.Index(numbers))


def _transposed(table: Structure, spelling: Spelling, expected: Expected) -> pd.DataFrame:
    """Each row is a feature, named by its first cell. Columns of annotations are left out."""
    has_words = [
        sum(_is_word(row[column]) for row in table.sample) > len(table.sample) / 2
        for column in range(len(table.names))
    ]
    first = min(next(c for c, cell in enumerate([*row, "end"]) if cell) for row in table.sample)
    rest = [column for column in range(first + 1, len(table.names)) if table.names[column]]
    kept = [column for column in rest if not has_words[column]] or rest
    if notes := [table.names[column] for column in sorted(set(rest) - set(kept))]:
        warnings.warn(f"Skipped columns of annotations: {listed(notes)}.", stacklevel=2)
    if not kept:
        raise ValueError("With --transpose, the file needs a column for each sample.")
    samples = [table.names[column] for column in kept]
    typist = _Typist(spelling, expected, list(expected.texts))
    columns, seen = {}, Counter[str]()
    for number, row in table.rows:
        name = _unique_name(row[first].strip() or f"row {number}", seen)
        columns[name] = typist.column(name, [row[column] for column in kept], samples)
    _warn_of_repeats(seen)
    return pd.DataFrame(columns, pd.Index(samples, name="sample"))


def _parquet_blocks(file: Any, layout: Layout) -> Iterator[pd.DataFrame]:
    parquet = sources.import_extra("pyarrow.parquet", "Reading Parquet").ParquetFile(file)
    if parquet.metadata.num_rows == 0:
        raise ValueError("The table has a header but no rows.")
    size = max(BLOCK_CELLS // parquet.metadata.num_columns, 1000)
    start = 1
    for batch in [parquet.read()] if layout.transpose else parquet.iter_batches(size):
        frame = batch.to_pandas()
        frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
        frame.index += start
        start += len(frame)
        if layout.missing:
            marks = [*layout.missing, *pd.to_numeric(list(layout.missing), errors="coerce")]
            frame = frame.mask(frame.isin(marks))
        if layout.transpose:
            seen = Counter[str]()
            names = [_unique_name(str(name), seen) for name in frame.iloc[:, 0]]
            _warn_of_repeats(seen)
            frame = (
                frame.iloc[:, 1:].select_dtypes("number").set_axis(names).T.rename_axis("sample")
            )
        yield frame


def _is_word(cell: str) -> bool:
    return bool(cell.strip()) and not (is_missing_mark(cell.strip()) or looks_like_number(cell))


def _unique_name(name: str, seen: Counter[str]) -> str:
    """Several probes often measure one gene, so repeated feature names are numbered."""
    seen[name] += 1
    return name if seen[name] == 1 else _unique_name(f"{name} ({seen[name]})", seen)


def _warn_of_repeats(seen: Counter[str]) -> None:
    if repeated := [name for name, count in seen.items() if count > 1]:
        message = f"Repeated feature names got (2), (3)... in file order: {listed(repeated, 5)}."
        warnings.warn(message, stacklevel=2)
