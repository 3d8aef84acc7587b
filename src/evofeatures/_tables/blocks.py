"""Reads a file of any format as frames of typed columns, a block of rows at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from evofeatures._tables import cells
from evofeatures._tables.column_types import row_blocks, transposed
from evofeatures._tables.files import sources, typed
from evofeatures._tables.files.structure import NO_ROWS, find_table
from evofeatures._tables.layout import Expected, FileLayout, kept_column
from evofeatures._tables.names import unique_names
from evofeatures._tables.numbers import NumberFormat


class Block(NamedTuple):
    """Consecutive rows of a file, with typed columns."""

    table: pd.DataFrame  # Indexed by row number in the file or, when transposed, by sample name.
    kept: pd.DataFrame  # The columns to copy to the output, as they were typed.
    number_format: NumberFormat  # As inferred from the rows so far.


def read_blocks(file: Any, layout: FileLayout, expected: Expected) -> Iterator[Block]:
    """Yield the table a block of rows at a time. `file` comes from `sources.open_bytes`."""
    missing = tuple(dict.fromkeys([*expected.notation.missing, *(layout.missing or ())]))
    number_format, kind = NumberFormat(layout.decimal, missing=missing), sources.file_format(file)
    if kind not in ("text", "workbook"):
        yield from _typed_blocks(file, kind, layout, expected, number_format)
        return
    known = () if layout.transpose else expected.names
    if kind == "workbook":
        text, has_fractions = sources.workbook_text(file, layout.sheet, known)
        table = find_table(iter([text]), ",", layout.header_row, known, not layout.transpose)
        number_format.decimal = "." if has_fractions else layout.decimal
    else:
        blocks = sources.text_blocks(file, layout.encoding)
        table = find_table(blocks, layout.separator, layout.header_row, known, not layout.transpose)
        number_format.separator = table.sep
    if (number_format.separator == ";") == (expected.notation.separator == ";"):
        number_format.assumed = expected.notation.decimal
    if layout.transpose:
        yield _with_kept(transposed(table, number_format, expected), expected, number_format)
    else:
        yield from (
            Block(*parts, number_format) for parts in row_blocks(table, number_format, expected)
        )


def _typed_blocks(
    file: Any, kind: str, layout: FileLayout, expected: Expected, number_format: NumberFormat
) -> Iterator[Block]:
    """Yield the blocks of a file that stores its columns' types, such as Parquet."""
    if kind == "arff":
        frames = iter([typed.arff_frame(file, layout.encoding)])
    elif kind != "parquet":
        frames = iter([typed.pandas_frame(file, kind, layout.encoding)])
    else:
        keys = [*expected.keep, *expected.texts, *expected.keys]
        frames = typed.parquet_frames(file, keys, expected.for_model and not layout.transpose)
    is_empty = True
    for frame in filter(len, frames):
        if layout.transpose:
            frame = pd.concat([frame, *frames])
            names = unique_names(list(map(str, frame.iloc[:, 0])))
            numbers = frame.iloc[:, 1:].select_dtypes("number", exclude="timedelta")
            frame = numbers.set_axis(names).T.rename_axis("sample")
        block, is_empty = _with_kept(frame, expected, number_format), False
        yield block._replace(table=cells.without_values(frame, number_format.missing))
    if is_empty:
        raise ValueError(NO_ROWS)


def _with_kept(table: pd.DataFrame, expected: Expected, number_format: NumberFormat) -> Block:
    return Block(
        table, table[[kept_column(name, table.columns) for name in expected.keep]], number_format
    )
