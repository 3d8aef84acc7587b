"""Finds the header among titles, comments and other tables, and the separator that it uses."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from itertools import takewhile
from statistics import median_high, mode

from evofeatures._tables.cells import is_missing_mark
from evofeatures._tables.dates import hours, looks_like_date
from evofeatures._tables.files.rows import Cells
from evofeatures._tables.names import loose, match_names
from evofeatures._tables.numbers import NUMBER, looks_like_number

TITLE_ROWS = 100
# Not a key such as #1001 or #N/A, nor a column that is called #.
COMMENT = re.compile(r"\s*(?:[#%](?![\w,;\t]| \d+[,;\t])|!(?: |[A-Za-z]+_))")
RULE = re.compile(r"(?=.*(?:[-=_#*]{4}|[-:]--(?: +| ?[+|] ?)[-:]--|--:\|))[-=_#*+|:,;\s]*")
GEO_MARK = re.compile(r"![a-z_]+_table_(begin|end)")
_SEARCHED_LINES = 20_000
_LEAST_NUMERIC_ROWS = 5
_PLAIN_NUMBERS = re.compile(rb"\s*[-+.]?\d[-+\d.eE\s,;|]*")
_SEPARATORS = "\t;|, "  # In order of preference: commas and spaces are common inside cells.
_NO_SEPARATOR = "\x1f"
_ANY_SEPARATOR = re.compile(r"[\t;|,]")
_QUOTED = re.compile(r'(?<![^\s;|,])"(?:[^"]|"")*+(?:"|\Z)')
_LEADER = re.compile(r"\W+|.*:")  # Such as the # or "Data:" in front of a header's names.


def uncomment(lines: list[bytes], known: Collection[str]) -> None:
    """Rewrite a header such as NumPy's `# a, b` in the form of the plain numbers below it."""
    top = list(takewhile(lambda line: line.startswith(b"#"), lines[:TITLE_ROWS]))
    row = b"".join(lines[len(top) :][:1]).decode().strip()
    sep = next((sep for sep in _SEPARATORS if sep in row), " ")
    cells = row.split(sep.strip() or None) or [""]
    # Above whole numbers, "# rooms" may be the name of a count.
    if "." in cells[0] and all(NUMBER.fullmatch(cell.strip()) for cell in cells):
        rows = [re.findall(r"[^\s,;]+", line.decode().lstrip("#")) for line in top]
        fits = [at for at, row in enumerate(rows) if len(set(row)) == len(row) == len(cells)]
        named = [at for at in fits if match_names(known, rows[at])]
        for at in (named if known else [at for at in fits if at >= len(top) - 2])[-1:]:
            lines[at] = sep.join(rows[at]).encode() + b"\n"


def lines_to_skip(lines: list[bytes], known: Collection[str]) -> int:
    """The lines above the top of the table, where there are too many to take for its titles."""
    for index, line in enumerate(lines[:_SEARCHED_LINES]):
        if line.startswith(b"!") and GEO_MARK.match(line[:80].decode(errors="ignore")):
            return index + 1
    texts = (line[:5000].decode(errors="ignore") for line in lines[:_SEARCHED_LINES])
    wanted, comments = {loose(name) for name in list(known)[:100]}, 0
    for index, text in enumerate(texts):
        comments += comments == index and bool(COMMENT.match(text) or not text.strip())
        if not wanted and comments <= index:
            break
        if any(map(loose(text).__contains__, wanted)):
            words = re.split(r'[\t;|,"]', text) + text.split()
            if wanted & set(map(loose, words)) and index < TITLE_ROWS // 2:
                return 0
            if wanted & set(map(loose, words)) and not has_number(_ANY_SEPARATOR.split(text)):
                return index
    if preamble := _long_preamble(lines[:_SEARCHED_LINES]):
        return preamble
    is_geo = comments and lines[comments - 1].startswith(b"!")  # Its notes span the table.
    return comments if is_geo else max(comments - 3, 0)


def sniff_separator(lines: list[bytes], known: Collection[str]) -> str:
    """Infer the separator from the likely header and two rows below it, ignoring titles."""
    text = b"\n".join(map(bytes.rstrip, lines)).decode()
    text = _QUOTED.sub(lambda cell: _mask(cell[0][1:-1]), text)
    rows = [row.strip(" ") for row in text.split("\n") if row.strip(_SEPARATORS)]
    rows = [row for row in rows if not RULE.fullmatch(row[:200])] or [""]
    start, is_delimited = _likely_header(rows, wanted := {loose(_mask(name)) for name in known})
    shown = [sep for sep in _SEPARATORS if sep in rows[start] and not (is_delimited and sep == " ")]
    # Those that set a known name apart come first.
    shown.sort(key=lambda sep: is_delimited and not wanted & {*map(loose, rows[start].split(sep))})
    below = [row for row in rows[start + 1 :] if not COMMENT.match(row)] or rows[start:]
    below = below if "\t" in shown else [row.replace("\t", " ") for row in below]
    # Each separator stands once in a row: short rows and decimal commas would upset the counts.
    outlines = filter(None, ("".join(sep for sep in shown if sep in row) for row in below))
    if not (shared := next(outlines, "")):
        return "".join(shown).strip(" ")[:1] or _NO_SEPARATOR
    sniffer, second = csv.Sniffer(), next((o for o in outlines if set(o) & set(shared)), shared)
    sniffer.preferred = shown
    return sniffer.sniff(f"x{shared}x\nx{second}x", shared).delimiter


def find_header(rows: list[Cells], known: Collection[str]) -> tuple[int | None, int]:
    """The header, and the row after it. With no header, None and the first row of data.

    The header has the most known names; failing that, it is the first row that spans the table.
    """
    is_wide, typical = _spanning(rows), median_high(map(_span, rows))
    if (index := _with_known_names(rows, is_wide, known)) is not None:
        return index, index + 1
    index, *below = (index for index in range(len(rows)) if is_wide[index])
    # A row of group names, or a title with commas, is followed by a fuller row of words.
    for later in takewhile(lambda i: not has_number(rows[i]) or COMMENT.match(rows[i][0]), below):
        row = rows[index]
        unnamed = not row[0] or len(row) + 1 == len(rows[later])
        is_note = row[0].startswith(("#", "%", "sep=")) or len(row) > len(rows[later]) == typical
        if is_note or _distinct(rows[later]) > _distinct(row) + unnamed:
            index = later
    row, start = rows[index], _start_of_numeric_rows(rows)
    if any(has_number(each) and not COMMENT.match(each[0]) for each in rows[index + 1 : start]):
        # Settings such as "Scans,8" may be as wide as the readings below them.
        above = rows[start - 1]
        if is_wide[start - 1] and not has_number(above) and not all(map(is_missing_mark, above)):
            return start - 1, start
        if has_number(row):
            return None, start
    counts_columns = row == [str(column) for column in range(len(row))]
    is_data = _is_data(row, rows[index + 1 :]) and not counts_columns and not set(known) & set(row)
    is_remark = COMMENT.match(row[0]) and len(row) > max(map(len, rows[index + 1 :]), default=0) + 1
    is_top = all(COMMENT.match(above[0]) for above in rows[:index])
    return (None, first_data_row(rows)) if is_data or (is_top and is_remark) else (index, index + 1)


def first_data_row(rows: list[Cells]) -> int:
    """Where a table with no header starts, below any preamble."""
    is_wide = _spanning(rows)
    start = next((i for i, row in enumerate(rows) if is_wide[i] and not COMMENT.match(row[0])), 0)
    while start and len(row := rows[start - 1]) == len(rows[start]) and has_number(row):
        if _is_setting(row):
            break
        start -= 1
    return start


def joined_names(upper: Cells, lower: Cells, below: Cells) -> Cells | None:
    """The names of a header of two rows, such as "2019 Tonnes". None if one row is enough.

    A name in the `upper` row also stands over the empty cells on its right.
    """
    width = max(extent(upper), extent(lower))
    upper, lower = ([cell.strip() for cell in row + [""] * width][:width] for row in (upper, lower))
    groups = upper[:1]
    for name in upper[1:]:
        groups.append(name or groups[-1])
    over_numbers = [
        name for name, cell in zip(lower, below, strict=False) if looks_like_number(cell)
    ]
    are_years = all(re.fullmatch(r"(19|20)\d\d|", name) for name in over_numbers)
    are_words = not has_number(lower) and not any(map(is_missing_mark, lower))
    if not (any(over_numbers) and (are_years or are_words)) or _distinct(upper) < 2:
        return None
    if COMMENT.match(upper[0]):
        return None
    named = [group for group in groups if group]
    has_repeats = _distinct(lower) < sum(map(bool, lower))
    has_gaps = any(above and not name for above, name in zip(upper, lower, strict=True))
    if len(set(named)) == len(named) or not (has_repeats or has_gaps):
        return None
    counts = Counter(lower)
    names = [
        f"{group} {name}".strip() if name and counts[name] > 1 else name or above
        for group, above, name in zip(groups, upper, lower, strict=True)
    ]
    return names if _distinct(names) == sum(map(bool, names)) else None


def column_names(header: Cells, body: list[Cells]) -> Cells:
    """A name for each cell of a row; empty for a column that has none."""
    names, width = [name.strip() for name in header[: extent(header)]], mode(map(len, body))
    if len(names) > width:  # Spaces have set a unit such as (kg) apart from its name.
        names = re.sub(r"\0(?=[(\[])", " ", "\0".join(names)).split("\0")
    if len(names) > width and _LEADER.fullmatch(names[-width - 1]):
        return names[-width:]
    # R writes no header cell above its row names, which are distinct and never fractions.
    firsts = [
        row[0] for row in body if len(row) == width and not re.fullmatch(r"-?\d*\.\d\S*", row[0])
    ]
    is_named = len(set(firsts)) == len(firsts) > max(len(body) / 2, 1)
    is_named &= any(row[-1] for row in body)
    return ["", *names] if is_named and 1 < len(names) == len(header) == width - 1 else names


def has_number(row: Cells) -> bool:
    return any(map(looks_like_number, row))


def extent(row: Cells) -> int:
    """The length of a row without its trailing empty cells."""
    return next((end for end in range(len(row), 0, -1) if row[end - 1].strip()), 0)


def shape(cell: str) -> str:
    """A cell with each run of digits as 0, so that keys such as P7 and P12 compare equal."""
    return re.sub(r"\d+", "0", cell.strip())


def _long_preamble(lines: list[bytes]) -> int:
    """How many lines to skip where plain numbers start below many lines of another form."""
    start = 0
    for index, line in enumerate(lines[: 10 * TITLE_ROWS]):
        if not _PLAIN_NUMBERS.fullmatch(line):
            start = index + 1
        elif index == start + _LEAST_NUMERIC_ROWS:
            sep = next((s.encode() for s in _SEPARATORS.strip(" ") if s.encode() in line), None)
            above, width = lines[: max(start - _LEAST_NUMERIC_ROWS, 0)], len(line.split(sep))
            n_alike = sum(
                len(x.split(sep)) == width or bool(_PLAIN_NUMBERS.match(x)) for x in above
            )
            return len(above) if width > 1 and len(above) > max(5 * n_alike, 10) else 0
    return 0


def _start_of_numeric_rows(rows: list[Cells]) -> int:
    """Where a run of rows begins that each start with a number or a date; 0 if none does."""
    start = 0
    for index, row in enumerate(rows):
        if not (looks_like_number(row[0]) or looks_like_date(row[0].strip())):
            start = index + 1
        elif index == start + _LEAST_NUMERIC_ROWS:
            return start
    return 0


def _is_setting(row: Cells) -> bool:
    """Whether a row is a line of metadata, such as "Scans: 8"."""
    return row[0].rstrip().endswith((":", "="))


def _span(row: Cells) -> int:
    """The number of filled cells. The first always counts, as an index column has no name."""
    return 1 + sum(map(bool, map(str.strip, row[1:])))


def _spanning(rows: list[Cells]) -> list[bool]:
    """Which rows span the table, unlike its titles and lines such as "Scans: 8"."""
    spans = list(map(_span, rows))
    typical, width = median_high(spans), median_high(map(len, rows))
    is_wide = [span >= 0.75 * typical or span >= max(typical - 1, 2) for span in spans]
    for at, row in enumerate(rows[: len(rows) // 2]):
        is_setting = _is_setting(row) and len(row) <= width
        is_sentence = extent(row) > width and sum(map(looks_like_number, row)) == 1
        is_sentence &= looks_like_number(row[extent(row) - 1])
        if is_setting or is_sentence or "\0" in row[-1]:
            is_wide[at] = False
        elif is_wide[at]:
            break
    return is_wide if any(is_wide) else [True] * len(rows)


def _is_data(row: Cells, below: list[Cells]) -> bool:
    """Whether a row has numbers, and beside them only times and labels like those below it."""
    row = [cell.strip() for cell in row[: extent(row)]]
    if not has_number(row):
        return False
    others = [other for other in below if len(other) >= len(row) and other[: len(row)] != row]
    return all(
        looks_like_number(cell)
        or looks_like_date(cell)
        or hours(cell) is not None
        or (column and (not cell or is_missing_mark(cell)) and row[0])
        or (cell and sum(shape(other[column]) == shape(cell) for other in others) > 1)
        for column, cell in enumerate(row)
    )


def _mask(text: str) -> str:
    return re.sub(r"[\s;|,]", "_", text) or "_"


def _likely_header(lines: list[str], known: set[str]) -> tuple[int, bool]:
    """The likely header's index, and whether it is known to have a separator other than space."""
    rows = [_ANY_SEPARATOR.split(line, maxsplit=200) for line in lines]
    hits = [sum(loose(cell) in known for cell in row) for row in rows]
    if any(hits):
        return max(range(len(rows)), key=lambda i: (hits[i], len(rows[i]) > 1)), True
    if len(rows[0]) == 1 and all(map(looks_like_number, lines[1:])):
        return 0, True
    least = max(median_high(map(len, rows)), 3) / 2
    plain = [i for i, line in enumerate(lines) if not COMMENT.match(line)] or [0]
    wide = [i for i in plain if len(rows[i]) >= least]
    wordy = [i for i in wide if 2 * i <= len(rows) and not has_number(rows[i])]
    is_mostly_spaced = 4 * len(wide) < len(plain)
    return (plain[len(plain) // 2 :] if is_mostly_spaced else wordy[-1:] or wide or plain)[0], False


def _with_known_names(rows: list[Cells], is_wide: list[bool], known: Collection[str]) -> int | None:
    """The index of the row that holds the most known names, or None if none holds any."""
    wanted = set(map(loose, known))
    hits = [
        len(wanted.intersection(loose(c) for c in row if c.strip("0123456789.-"))) if wanted else 0
        for row in rows
    ]
    if not any(hits):
        return None
    ranks = list(zip(hits, is_wide, strict=True))
    best = first = ranks.index(max(ranks))
    # A note such as "Target: price" names a column too, but the header is nearer to the numbers.
    for index in range(first + 1, len(rows)):
        if ranks[index] == ranks[first] and (index < first + 3 or COMMENT.match(rows[best][0])):
            best = index
        elif has_number(rows[index]) and not COMMENT.match(rows[index][0]):
            return best
    return first


def _distinct(row: Cells) -> int:
    return len(set(map(str.strip, row)) - {""})
