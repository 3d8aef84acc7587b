"""Writes tables as CSV that a spreadsheet opens safely."""

import csv
import io
import re
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from evofeatures._tables.numbers import NUMBER

_SPREADSHEET_FORMULA = re.compile(r"[=+\-@\t\r].", re.DOTALL)


def csv_text(frame: pd.DataFrame, sep: str = ",", with_header: bool = True) -> str:
    """Without the index. Numbers have every digit, and text is never a live formula."""
    columns = [_cells(frame.iloc[:, at]) for at in range(frame.shape[1])]
    text = io.StringIO()
    # A line ends in \r\n for the writer, which otherwise leaves a \r in a cell unquoted.
    has_return = any("\r" in "".join(cells) for cells in columns)
    writer = csv.writer(text, delimiter=sep, lineterminator="\r\n" if has_return else "\n")
    if with_header:
        writer.writerow(map(_inert, frame.columns))
    writer.writerows(zip(*columns, strict=True))
    return text.getvalue()


def _cells(column: pd.Series) -> list[str]:
    if column.dtype.kind == "f" and len(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
        size = np.abs(values)
        # JSON spells these as `repr` does, ten times as fast.
        texts = msgspec.json.encode(values.tolist())[1:-1].decode() + ","
        cells = texts.replace(".0,", ",").split(",")[:-1]
        for at in np.flatnonzero(~((size >= 1e-4) & (size < 1e15) | (size == 0))).tolist():
            cells[at] = "" if np.isnan(values[at]) else repr(float(values[at])).removesuffix(".0")
        return cells
    codes, distinct = pd.factorize(column)
    labels = distinct.astype(str).tolist() if column.dtype.kind in "Mm" else distinct.tolist()
    return np.array([*map(_inert, labels), ""], dtype=object)[codes].tolist()


def _inert(cell: Any) -> str:
    """A spreadsheet would run a text such as =A1; after an apostrophe, it stays text."""
    runs = isinstance(cell, str) and _SPREADSHEET_FORMULA.match(cell) and not NUMBER.fullmatch(cell)
    return f"'{cell}" if runs else str(cell)
