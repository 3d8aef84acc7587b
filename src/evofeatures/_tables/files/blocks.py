"""Reads a file of any format as frames of typed columns, a block of rows at a time."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from evofeatures._core.extras import import_extra
from evofeatures._core.files import StrPath
from evofeatures._tables.files import sources
from evofeatures._tables.files.columns import (
    BLOCK_CELLS,
    Expected,
    row_blocks,
    transposed,
    unique_name,
    warn_of_repeats,
)
from evofeatures._tables.files.spelling import Spelling
from evofeatures._tables.files.structure import find_table


@dataclass(frozen=True, kw_only=True)
class FileLayout:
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


def read_blocks(path: StrPath, layout: FileLayout, expected: Expected) -> Iterator[pd.DataFrame]:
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
        table = find_table(rows, layout.header_row, known, layout.transpose)
        if layout.transpose:
            yield transposed(table, spelling, expected)
        else:
            yield from row_blocks(table, spelling, expected)


def _parquet_blocks(file: Any, layout: FileLayout) -> Iterator[pd.DataFrame]:
    parquet = import_extra("pyarrow.parquet", "files", "Reading Parquet").ParquetFile(file)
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
            names = [unique_name(str(name), seen) for name in frame.iloc[:, 0]]
            warn_of_repeats(seen)
            frame = (
                frame.iloc[:, 1:].select_dtypes("number").set_axis(names).T.rename_axis("sample")
            )
        yield frame
