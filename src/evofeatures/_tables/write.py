"""Writes tables as CSV that a spreadsheet opens safely."""

import csv
import io
import re
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from evofeatures._tables.numbers import NUMBER

_SPREADSHEET_FORMULA = re.compile(r"[=+\-@\t\r].", re.DOTALL)


def csv_text(frame: pd.DataFrame, sep: str = ",", with_header: bool = True) -> str:
    """The frame as CSV, without its index. Numbers keep every digit, and formulas are escaped."""
    columns = [_cells(frame.iloc[:, at]) for at in range(frame.shape[1])]
    header = [list(map(_escaped, frame.columns))] * with_header
    rows = chain(header, zip(*columns, strict=True))
    content = "".join(map("".join, [*header, *columns]))
    if not any(special in content for special in f'{sep}"\r\n') and columns and all(columns[0]):
        return "\n".join([*map(sep.join, rows), ""])  # Five times as fast as the writer.
    text = io.StringIO()
    # The writer quotes a \r in a cell only if lines end with one.
    ending = "\r\n" if "\r" in content else "\n"
    csv.writer(text, delimiter=sep, lineterminator=ending).writerows(rows)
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
    return np.array([*map(_escaped, labels), ""], dtype=object)[codes].tolist()


def _escaped(cell: Any) -> str:
    """Put an apostrophe before text such as =A1, which a spreadsheet would run as a formula."""
    runs = isinstance(cell, str) and _SPREADSHEET_FORMULA.match(cell) and not NUMBER.fullmatch(cell)
    return f"'{cell}" if runs else str(cell)
