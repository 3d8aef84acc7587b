"""Limits on the size of an input file. docs/tables.md lists them."""

import re
import zipfile

MAX_LINE_BYTES = 32 << 20
MAX_DETECTED_BYTES = 64 << 20  # A larger file is not held whole to find its encoding: it is UTF-8.
MAX_COLUMNS = 1_000_000
MAX_EMPTY_ROWS = 2_000_000  # In a run. A spreadsheet may write a million below its table.
MAX_CELLS = 500_000_000  # Of a table that is held whole, in 4 GB. New rows are streamed.
MAX_WORKBOOK_BYTES = 1 << 30  # Unpacked.
MAX_SHEET_CELLS = 50_000_000

_LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')


def check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise ValueError(
            f"The table is over the limit of {MAX_CELLS:,} cells. Fit on a sample of its rows: "
            "`predict` and `transform` take any number."
        )


def check_workbook(archive: zipfile.ZipFile) -> None:
    """Refuse a workbook that could exhaust memory. A sheet is read as a full rectangle."""
    if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
        raise ValueError("Unpacked, this workbook is over the limit of 1 GB. Save it as CSV.")
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and (
            end := _LAST_CELL.search(archive.open(name).read(4096))
        ):
            width = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(end[1])))
            if width * int(end[2]) > MAX_SHEET_CELLS:
                raise ValueError(
                    f"A sheet reaches the cell {(end[1] + end[2]).decode()}, over the limit of "
                    f"{MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )
