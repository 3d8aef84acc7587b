"""Finds the table among a file's rows: below titles, above totals and notes."""

import re
import warnings
from collections import deque
from collections.abc import Collection, Iterator
from itertools import chain, islice, takewhile
from typing import NamedTuple

from evofeatures._tables.cells import is_missing_mark
from evofeatures._tables.files.sources import Row
from evofeatures._tables.files.spelling import looks_like_number
from evofeatures._tables.names import loose

Numbered = tuple[int, Row]  # A row and its number in the file, from 1.

_HEAD_CELLS = 200_000
_MOST_HEAD_ROWS = 1000
_MOST_TITLE_ROWS = 100
_MOST_FOOTER_ROWS = 10
_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|mean)\W*", re.IGNORECASE)


class Structure(NamedTuple):
    names: Row  # One per cell of a row; empty for a column with no name.
    sample: list[Row]  # The first data rows.
    rows: Iterator[Numbered]  # All the data rows, each as long as `names`.


def find_table(
    rows: Iterator[Row], header_row: int | None, known: Collection[str], transposed: bool
) -> Structure:
    """`header_row` counts from 1, and 0 means none. `known` are names that the header holds."""
    numbered = ((number, row) for number, row in enumerate(rows, 1) if any(map(str.strip, row)))
    head = _take_head(numbered, header_row or 0)
    if not head:
        raise ValueError("The file is empty.")
    if header_row is None:
        header_row = _find_header(head, known)
    elif header_row and header_row not in dict(head):
        raise ValueError(f"--header-row is {header_row}, but that row is empty or absent.")
    body = [(number, row) for number, row in head if number > header_row]
    if not body:
        raise ValueError("The table has a header but no rows.")
    if header_row:
        names = _header_names(dict(head)[header_row], [row for _, row in body])
        body = body if transposed else _skip_units_row(body)  # There, words may be the labels.
    else:
        names = [f"x{column}" for column in range(max(_extent(row) for _, row in body))]
    width = len(names)
    sample = [_fit_width(row[:width], 0, width) for _, row in body]
    data = _without_footer(chain(body, numbered), width)
    return Structure(names, sample, ((n, _fit_width(row, n, width)) for n, row in data))


def _take_head(numbered: Iterator[Numbered], beyond: int) -> list[Numbered]:
    head, cells = [], 0
    for number, row in numbered:
        head.append((number, row))
        cells += len(row) * (number > beyond)
        enough = cells > _HEAD_CELLS or len(head) >= _MOST_HEAD_ROWS + beyond
        if enough and len(head) >= 8 + beyond:
            break
    return head


def _find_header(head: list[Numbered], known: Collection[str]) -> int:
    """The row with the most known names; failing that, the first that spans the table."""
    rows = [row for _, row in head[:_MOST_TITLE_ROWS]]
    # An index column has no name, so a row's first cell always counts.
    spans = [1 + sum(map(bool, map(str.strip, row[1:]))) for row in rows]
    typical = sorted(spans)[len(spans) // 2]
    is_wide = [span >= 0.75 * typical or span >= max(typical - 1, 2) for span in spans]
    if (index := _with_known_names(rows, is_wide, known)) is not None:
        return head[index][0]
    index, *below = (index for index in range(len(rows)) if is_wide[index])
    # A row of group names, or a title with commas, is followed by a fuller row of words.
    for later in takewhile(lambda later: not _has_number(rows[later]), below):
        row = rows[index]
        unnamed = not row[0] or len(row) + 1 == len(rows[later])
        if row[0].startswith(("#", "sep=")) or _distinct(rows[later]) > _distinct(row) + unnamed:
            index = later
    row = rows[index]
    counts_columns = row == [str(column) for column in range(len(row))]
    is_data = all(map(looks_like_number, row)) and not counts_columns
    return 0 if is_data and index == 0 and not set(known) & set(row) else head[index][0]


def _with_known_names(rows: list[Row], is_wide: list[bool], known: Collection[str]) -> int | None:
    if not known:
        return None
    wanted = set(map(loose, known))
    words = ({cell for cell in row if not looks_like_number(cell)} for row in rows)
    hits = [len(wanted.intersection(map(loose, row))) for row in words]
    if not any(hits):
        return None
    ranks = list(zip(hits, is_wide, strict=True))
    best = first = ranks.index(max(ranks))
    # A note such as "Target: price" names a column too, but the header is nearer to the numbers.
    for index in range(first + 1, len(rows)):
        if _has_number(rows[index]):
            return best
        best = index if ranks[index] == ranks[first] and index < first + 3 else best
    return first


def _has_number(row: Row) -> bool:
    return any(map(looks_like_number, row))


def _distinct(row: Row) -> int:
    return len(set(map(str.strip, row)) - {""})


def _extent(row: Row) -> int:
    """The length of a row without its trailing empty cells."""
    end = len(row)
    while end and not row[end - 1].strip():
        end -= 1
    return end


def _header_names(header: Row, body: list[Row]) -> Row:
    names = [name.strip() for name in header[: _extent(header)]]
    # R writes no header cell above its row names.
    one_longer = all(len(row) == len(header) + 1 for row in body) and len(names) == len(header) > 1
    if (
        one_longer
        and any(row[-1] for row in body)
        and _distinct([r[0] for r in body]) == len(body) > 1
    ):
        return ["", *names]
    return names


def _skip_units_row(body: list[Numbered]) -> list[Numbered]:
    """Drop a first row that has words, and no number, wherever the next row has a number."""
    if len(body) < 2:
        return body
    (number, first), (_, second) = body[:2]
    above = [a.strip() for a, b in zip(first, second, strict=False) if looks_like_number(b)]
    words = [cell for cell in above if cell and not is_missing_mark(cell)]
    if len(words) < max(2, len(above) // 3) or any(
        re.search(r"(?<![^\W\d]|\^)\d", w) for w in words
    ):
        return body
    warnings.warn(f"Skipped row {number}, which holds units: {', '.join(words[:4])}.", stacklevel=2)
    return body[1:]


def _fit_width(row: Row, number: int, width: int) -> Row:
    if len(row) == width:
        return row
    if _extent(row) > width:
        last = row[_extent(row) - 1][:60]
        raise ValueError(
            f"Row {number} has {_extent(row)} cells, the last being {last!r}, "
            f"but the header has {width}. Put quotes around a value that holds the separator, "
            "or pass --sep or --header-row."
        )
    return row[:width] + [""] * (width - len(row))


def _without_footer(rows: Iterator[Numbered], width: int) -> Iterator[Numbered]:
    """Hold back the last rows, and drop those that are notes or totals."""
    tail = deque(islice(rows, _MOST_FOOTER_ROWS))
    for following in rows:
        yield tail.popleft()
        tail.append(following)
    kept = list(tail)
    for index in range(1, len(kept) if width > 2 else 0):
        (previous, _), (number, row) = kept[index - 1 : index + 1]
        set_apart = number > previous + 1 or row[0].startswith("#") or len(row) == 1
        if set_apart and all(_is_note(later, width) for _, later in kept[index:]):
            warnings.warn(f"Skipped the notes from row {number} on: {row[0][:60]!r}.", stacklevel=2)
            del kept[index:]
            break
    while len(kept) > 2 and (label := _summary_label(kept)):
        warnings.warn(f"Skipped row {kept.pop()[0]}, which holds totals: {label!r}.", stacklevel=2)
    if len(kept) > 1 and len(kept[-1][1]) < width <= min(len(row) for _, row in kept[:-1]):
        warnings.warn(f"The last row, {kept[-1][0]}, is short: is the file cut off?", stacklevel=2)
    yield from kept


def _is_note(row: Row, width: int) -> bool:
    is_short = _extent(row) == 1 or (len(row) < width / 2)
    return row[0].startswith("#") or (is_short and not looks_like_number(row[0]))


def _summary_label(rows: list[Numbered]) -> str | None:
    """The label of a last row such as "Total", unless the rows above have that label too."""
    column, label = next((i, cell.strip()) for i, cell in enumerate(rows[-1][1]) if cell.strip())
    above = {row[column].strip() for _, row in rows[:-1] if len(row) > column}
    return label if _SUMMARY.fullmatch(label) and label not in above else None
