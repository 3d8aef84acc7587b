"""Cuts the table out of a file's rows: below its header and units, above its notes."""

import re
import warnings
from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain, pairwise, takewhile
from typing import NamedTuple

import numpy as np

from evofeatures._tables.cells import is_missing_mark
from evofeatures._tables.files import header
from evofeatures._tables.files.header import (
    COMMENT,
    GEO_MARK,
    RULE,
    TITLE_ROWS,
    extent,
    has_number,
    shape,
)
from evofeatures._tables.files.rows import Cells, Rows, numbered_rows
from evofeatures._tables.limits import MAX_COLUMNS
from evofeatures._tables.names import match_names
from evofeatures._tables.numbers import looks_like_number

NO_ROWS = "The table has a header but no rows."
_FOOTER_ROWS = 10
_QUANTITY = re.compile(r"(?<![\w^])(?!10[*^]|1/[^\W\d])\d")  # Unlike m2, 1/s and 10^3/uL.
_TITLE_ROWS_BETWEEN = 6  # Between two tables.


class Structure(NamedTuple):
    """A file's table: its column names, its separator and its rows of data."""

    names: Cells  # One per cell of a row; empty for a column with no name.
    sep: str
    blocks: Iterator[Rows]  # The data rows. None has a cell beyond the names.
    empty_rows: list[int]  # The rows so far that have cells, all of them empty.


class _Head(NamedTuple):
    names: Cells
    lines: list[bytes]  # The header as it is written.
    titles: set[str]  # The shape of the first cell of each row above it.


def find_table(
    blocks: Iterator[bytes],
    sep: str | None,
    header_row: int | None,
    known: Collection[str],
    has_units: bool,
) -> Structure:
    """Locate the header and the data rows. `known` are names that the header holds.

    `header_row` counts from 1, and 0 means that there is none.
    """
    lines = next(blocks, b"").splitlines(keepends=True)
    if lines and re.match(rb"(?:[^\0]\0){3}|(?:\0[^\0]){3}", lines[0]):
        raise ValueError(
            "Line 1 holds NUL. For UTF-16 text, pass --encoding utf-16-le or utf-16-be."
        )
    if header_row is None and sep is None:
        header.uncomment(lines, known)
    skipped = header.lines_to_skip(lines, known) if header_row is None else 0
    start = header_row - 1 if header_row else skipped
    sep = sep or header.sniff_separator(lines[start : start + TITLE_ROWS], known)
    empty_rows: list[int] = []
    later = numbered_rows(chain([b"".join(lines[skipped:])], blocks), sep, skipped + 1, empty_rows)
    if (rows := next(later, None)) is None:
        raise ValueError("The file is empty.")
    if len(rows) < TITLE_ROWS:
        rows = sum(filter(None, [next(later, None)]), rows)
    if (width := rows[:TITLE_ROWS].widths().max()) > MAX_COLUMNS:
        raise ValueError(f"A row has {width:,} cells, over the limit of {MAX_COLUMNS:,} columns.")
    lines = list(map(rows.line, range(min(len(rows), TITLE_ROWS))))
    is_rule = [RULE.fullmatch(line[:200].decode(errors="ignore")) for line in lines]
    if any(is_rule) and not all(is_rule) and not header_row:
        rows = rows[np.array([not rule for rule in is_rule] + [True] * (len(rows) - len(is_rule)))]
    first_rows = rows[: max(min(200_000 // width, TITLE_ROWS), 8)].cells()
    if header_row is None:
        at, start = header.find_header(first_rows, known)
    elif header_row and header_row not in rows.numbers:
        raise ValueError(f"--header-row is {header_row}, but that row is empty or absent.")
    else:
        at = int(np.searchsorted(rows.numbers, header_row)) if header_row else None
        start = header.first_data_row(first_rows) if at is None else at + 1
    joined, headings = None, [] if at is None else [at]
    if at is not None and has_units:
        # A row that the user names is the first of the header.
        for upper in [at] if header_row or at == 0 else [at - 1, at]:
            if stacked := _stacked_header(rows[upper : upper + 6]):
                joined, start = stacked[0], upper + stacked[1]
                headings = list(range(upper, start))
                break
    body = rows[start:]
    top = [row for row in body[:20].cells() if not COMMENT.match(row[0])] or body[:20].cells()
    if not top:
        raise ValueError(NO_ROWS)
    if at is None:
        names = [f"x{column}" for column in range(max(map(extent, top)))]
    else:
        names = joined or header.column_names(rows[at : at + 1].cells()[0], top)
        body = _without_units(body) if has_units else body
    if not names:
        raise ValueError("The header has no names. Pass --header-row.")
    # With a name too many, nothing says whether the first or the last is the odd one.
    is_narrow = len(top) > 2 and max(map(len, top)) < len(names) > body.widths().max()
    first_known, last_known = (match_names(known, [names[at]]) for at in (0, -1))
    if is_narrow and not first_known and (sep == " " or last_known):
        raise ValueError(
            f"Row {rows.numbers[at]} has {len(names)} names, but no row has a cell under the "
            f"last, {names[-1][:60]!r}. Correct the header, or pass --sep or --header-row."
        )
    titles = {shape(row[0]) for row in first_rows[: at or 0]}
    head = _Head(names, [rows.line(each) for each in headings if len(names) > 1], titles)
    if (first := next(data := _data_rows(body, later, head), None)) is None:
        raise ValueError(NO_ROWS)
    return Structure(names, sep, chain([first], data), empty_rows)


def _stacked_header(rows: Rows) -> tuple[Cells, int] | None:
    """If `rows` start with a header of several rows: its names, and how many rows it takes."""
    if len(rows) < 3 or rows.numbers[1] != rows.numbers[0] + 1:
        return None
    upper, lower, *below = rows.cells()
    if not (names := header.joined_names(upper, lower, next(filter(has_number, below), []))):
        return None
    if not names[0] and extent(below[0]) == 1:  # pandas gives its index's name a row.
        return [below[0][0].strip(), *names[1:]], 3
    return names, 2


def _without_units(body: Rows) -> Rows:
    """Drop up to three first rows that have words, and no number, above a row's numbers."""
    top = body[:4].cells()
    count = next((at for at, row in enumerate(top) if has_number(row)), 0) or 1
    if len(top) <= count or not all(_is_units(row, top[count]) for row in top[:count]):
        return body
    for number, row in zip(body.numbers, top[:count], strict=False):
        _warn(f"Skipped row {number}, which holds units: {', '.join(filter(None, row))[:60]}.")
    return body[count:]


def _is_units(row: Cells, data: Cells) -> bool:
    above = [a.strip() for a, b in zip(row, data, strict=False) if looks_like_number(b)]
    words = [cell for cell in above if cell and not is_missing_mark(cell)]
    is_dashed = len(above) > 1 and set(above) - set(words) == {"-"}
    is_bare = sum(map(bool, row)) == sum(map(bool, above))  # It has no key or label.
    is_wordy = len(words) >= max(2, len(above) // 3) or (words and (is_dashed or is_bare))
    is_units = len(row) > 1 and (is_wordy or (is_dashed and is_bare))
    return bool(is_units) and not any(map(_QUANTITY.search, words))


def _data_rows(rows: Rows, later: Iterator[Rows], head: _Head) -> Iterator[Rows]:
    """Yield the blocks of data, without repeated headers, comments, notes or a later table."""
    short, repeats, names = list[int](), list[int](), head.names
    for following in chain(later, [None]):
        if following is not None and len(following) <= _FOOTER_ROWS:
            rows += following
            continue
        rows, has_ended = _without_repeats(rows, head, repeats)
        is_odd = rows.widths() != len(names)
        if end := _next_table(rows, is_odd, names):
            rows, has_ended = rows[:end], True
        if has_ended or following is None:
            rows = _without_footer(rows, len(names))
        if (nul := rows.data.find(b"\0")) >= 0:
            number = rows.numbers[np.searchsorted(rows.edges, nul, "right") - 1]
            raise ValueError(f"Row {number} holds NUL, which no table of text does.")
        rows = _checked(rows, is_odd[: len(rows)], len(names), short)
        if len(rows):
            yield rows
        if has_ended or following is None:
            break
        rows = following
    if repeats:
        _warn(f"Skipped repeats of the header: {len(repeats):,}, from row {repeats[0]} on.")
    if len(rows) and short == [rows.numbers[-1]] and len(rows[-1:].cells()[0]) > 1:
        raise ValueError(
            f"The last row, {short[0]}, is short: is the file cut off? Complete or delete the row."
        )
    if short:
        _warn(f"Short rows, whose last cells count as missing: {len(short):,}, from {short[0]} on.")


def _without_repeats(rows: Rows, head: _Head, repeats: list[int]) -> tuple[Rows, bool]:
    """Drop repeats of the header, as in joined files or printed pages, and add to `repeats`.

    Under a title of its own, the header starts another table. The flag says that this one ended.
    """
    is_repeat = np.zeros(len(rows), bool)
    for line in head.lines:
        is_repeat |= rows.equal(line)
    for at in np.flatnonzero(is_repeat).tolist():
        above = rows[max(at - _TITLE_ROWS_BETWEEN - 1, 0) : at].cells()
        titles = list(takewhile(partial(_is_title, data=above[0]), above[:0:-1])) if above else []
        start = at - len(titles)
        if any(shape(row[0]) not in head.titles and not COMMENT.match(row[0]) for row in titles):
            _warn(f"Skipped another table, from row {rows.numbers[start]}: see --header-row.")
            return rows[:start][~is_repeat[:start]], True
        is_repeat[start:at] = True
        repeats.append(rows.numbers[at])
    return rows[~is_repeat] if is_repeat.any() else rows, False


def _is_title(row: Cells, data: Cells) -> bool:
    is_key = shape(row[0]) == shape(data[0]) or has_number(row[:1])
    is_words = extent(row) == 1 or (len(row) < len(data) and not has_number(row))
    return not is_key and (is_words or bool(COMMENT.match(row[0])))


def _next_table(rows: Rows, is_odd: np.ndarray, names: Cells) -> int | None:
    """The index at which a second table starts, with other names after a gap or title; or None."""
    breaks = np.flatnonzero(is_odd[1:] | (np.diff(rows.numbers) > 1))[:20] + 1
    for end in breaks.tolist():
        above, *below = rows[end - 1 : end + _TITLE_ROWS_BETWEEN].cells()
        for row, after in pairwise(below):
            if has_number(row) or COMMENT.match(row[0]):
                break
            words = [b.strip() for a, b in zip(above, row, strict=False) if looks_like_number(a)]
            is_header = words and all(word and not is_missing_mark(word) for word in words)
            if (
                is_header
                and 1 < extent(row) == extent(after)
                and has_number(after)
                and set(words) - set(names)
            ):
                _warn(f"Skipped another table, from row {rows.numbers[end]}: see --header-row.")
                return end
    return None


def _checked(rows: Rows, is_odd: np.ndarray, width: int, short: list[int]) -> Rows:
    """Drop comments, refuse rows whose cells cannot be placed, and add to the `short` rows."""
    comments, odd = [], rows[is_odd] if is_odd.any() else rows[:0]
    for at, (number, row) in enumerate(zip(odd.numbers.tolist(), odd.cells(), strict=True)):
        if rows.sep == " " and (line := odd.line(at).rstrip(b"\r\n")).count(b" ") == width - 1:
            row += [""] * (len(line) - len(line.rstrip(b" ")))  # Empty last cells.
        if len(row) != width and COMMENT.match(row[0]):
            comments.append(number)
        elif (len(row) > width and extent(row) > width) or (len(row) < width and rows.sep == " "):
            raise ValueError(
                f"Row {number} has {extent(row)} cells, the last being "
                f"{row[extent(row) - 1][:60]!r}, but the header has {width}. Put quotes around a "
                "value that holds the separator, or pass --sep or --header-row."
            )
        elif len(row) < width:
            short.append(number)
    if comments and comments[-1] - rows.numbers[0] >= len(comments):
        _warn(f"Skipped comments among the rows: {len(comments):,}, up to row {comments[-1]}.")
    return rows[~np.isin(rows.numbers, comments)] if comments else rows


def _without_footer(rows: Rows, width: int) -> Rows:
    """Drop the last rows if they are notes."""
    start = max(len(rows) - _FOOTER_ROWS - 1, 0)
    tail, numbers = rows[start:].cells(), rows.numbers[start:]
    for index in range(1, len(tail)):
        first = tail[index]
        after_gap = numbers[index] > numbers[index - 1] + 1
        set_apart = after_gap or len(first) == 1 or COMMENT.match(first[0])
        if set_apart and all(_is_note(row, width, tail[0]) for row in tail[index:]):
            if not GEO_MARK.match(first[0]):
                _warn(f"Skipped the notes from row {numbers[index]} on: {first[0][:60]!r}.")
            del tail[index:]
            break
    return rows[: start + len(tail)]


def _is_note(row: Cells, width: int, data: Cells) -> bool:
    if COMMENT.match(row[0]) and not COMMENT.match(data[0]):
        return len(row) != width or not has_number(row)
    # A row that has only its key, spelt like the key above, is data.
    is_key = shape(row[0]) == shape(data[0]) or has_number(row[:1])
    is_word_below_numbers = width == 2 and len(row) == 1 and has_number(data[:1])
    return (
        (width > 2 or is_word_below_numbers)
        and not is_key
        and (extent(row) == 1 or len(row) < width / 2)
    )


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)
