"""Tells a text file's columns of numbers from its columns of text, and reads each as such."""

import warnings
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice, zip_longest

import numpy as np
import pandas as pd

from evofeatures._tables import cells, roles
from evofeatures._tables.files.rows import Rows
from evofeatures._tables.files.structure import Structure
from evofeatures._tables.layout import ANY, ANY_FIRST, Expected, kept_column
from evofeatures._tables.names import listed, match_names, unique_names
from evofeatures._tables.numbers import (
    FEW_LABELS,
    NUMBER,
    NumberFormat,
    differ_as_numbers,
    evidence_of_labels,
    looks_like_number,
)
from evofeatures._tables.totals import SummaryRowFinder, is_total_label

_SAMPLE_ROWS = 1000
_SAMPLE_CELLS = 100_000
_THREADS = 2
_NARROW = 50


def row_blocks(
    table: Structure, number_format: NumberFormat, expected: Expected
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """For each block of rows: its typed columns, and the columns to keep as they were typed."""
    # Once it has freed so large an array, glibc reuses each block's buffers instead of mapping new
    # pages for them. That saves a tenth of the time, and the array itself is never touched.
    np.empty(31 << 20, np.uint8)
    first = next(table.blocks)
    reader = _Reader(first, len(table.names), number_format, expected.for_model)
    names = {
        column: name or f"column {column + 1}"
        for column, name in enumerate(table.names)
        if name or reader.sample[column]
    }
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise ValueError(f"Two columns are named {repeated[0]!r}. Rename or drop one.")
    columns = {name: column for column, name in names.items()}
    kept = [columns[kept_column(name, columns)] for name in expected.keep]
    found = match_names({*expected.names, *expected.texts, *expected.keys}, list(columns))
    texts, keys = ({found.get(n) for n in given} for given in (expected.texts, expected.keys))
    keys.update(
        list(columns)[: len(columns) if ANY in expected.keys else ANY_FIRST in expected.keys]
    )
    unread = set[str]()
    if expected.for_model and found and found.keys() >= set(expected.names):
        unread = {found[name] for name in expected.unread}
        names = dict(sorted((columns[name], name) for name in set(found.values()) - unread))
    as_text = {
        column
        for column, name in names.items()
        if name in texts
        or reader.is_text(reader.sample[column])
        or (not expected.for_model and _may_be_labels(name, reader.sample[column], name in keys))
    }
    declared = [columns[found[name]] for name in expected.categorical if name in found]
    summaries = SummaryRowFinder(expected.labels, expected.for_model)
    for rows, frame in reader.frames(chain([first], table.blocks), names, as_text):
        last = rows.numbers[-1]
        if (is_summary := summaries.find(rows, frame, declared)).all():
            continue
        if is_summary.any():  # Read again, as a label may have stood among numbers.
            ((rows, frame),) = reader.frames([rows[~is_summary]], names, as_text)
        copied = pd.DataFrame(index=rows.numbers)
        if kept:
            copied = rows.frame(reader.width, sorted(set(kept)), dtype=str, na_filter=False)
            copied = copied[kept].set_axis(
                [table.names[c] or f"column {c + 1}" for c in kept], axis=1
            )
        yield frame.reindex(columns=[*frame, *unread]) if unread else frame, copied
    summaries.warn()
    empty_rows = [number for number in table.empty_rows if first.numbers[0] < number < last]
    if empty_rows and expected.for_model:
        message = (
            f"Skipped rows with only empty cells, from row {empty_rows[0]} on: they get no output."
        )
        warnings.warn(message, stacklevel=2)


def transposed(table: Structure, number_format: NumberFormat, expected: Expected) -> pd.DataFrame:
    """Read a file with a feature in each row, named by its first cell. Skip text annotations."""
    first, *later = table.blocks
    reader = _Reader(first, len(table.names), number_format, expected.for_model)
    key = next((column for column, sample in enumerate(reader.sample) if sample), 0)
    rest = [column for column in range(key + 1, reader.width) if table.names[column]]
    kept = [column for column in rest if not reader.is_text(reader.sample[column])] or rest
    if notes := [table.names[column] for column in sorted(set(rest) - set(kept))]:
        warnings.warn(f"Skipped columns of annotations: {listed(notes)}.", stacklevel=2)
    if not kept:
        raise ValueError("With --transpose, the file needs a column for each sample.")
    samples = pd.Index([table.names[column] for column in kept], name="sample")
    rows = sum(later, first)
    if len(rows) > 2 and is_total_label(rows[-1:].cells()[0][key]):
        warnings.warn(f"Skipped row {rows.numbers[-1]}, which holds totals.", stacklevel=2)
        rows = rows[:-1]
    ends = rows.frame(reader.width, [key, kept[-1]], dtype=str, na_filter=False)
    names = unique_names([text.strip() or f"row {n}" for n, text in ends[key].items()])
    labels = set(match_names({*expected.texts, *expected.keys}, names).values())
    # Rows that may not be plain numbers are few, and are read one by one.
    is_plain = np.array(
        [
            bool(NUMBER.fullmatch(cell.replace(",", "", 1))) or reader.is_missing(cell)
            for cell in ends[kept[-1]]
        ]
    )
    is_plain &= [name not in labels for name in names]
    by_row, parts = pd.Series(names, rows.numbers), []
    if is_plain.any():
        counts = Counter(samples)
        headings = {
            column: name if counts[name] == 1 else f"{name} (column {column + 1})"
            for column, name in zip(kept, samples, strict=True)
        }
        ((_, matrix),) = reader.frames([rows[is_plain]], headings, set())
        parts.append(matrix.set_axis(by_row[is_plain].tolist()).T.set_axis(samples).infer_objects())
    others = {}
    for name, row in zip(by_row[~is_plain], rows[~is_plain].cells(), strict=True):
        column = pd.Series([row[c] if c < len(row) else "" for c in kept], samples, name=name)
        is_text = name in labels or reader.is_text(
            [cell for cell in map(str.strip, column) if cell]
        )
        others[name] = (
            reader.texts(column) if is_text else cells.numbers_and_words(column, number_format)
        )
    return pd.concat([*parts, pd.DataFrame(others, samples)], axis=1)[names]


def _may_be_labels(name: str, sample: Sequence[str], is_key: bool) -> bool:
    """Whether a column of numbers must be seen whole, as text, before it is taken for numbers."""
    distinct = set(sample)
    if is_key or roles.is_named_as_id(name):
        return len(distinct) <= FEW_LABELS or differ_as_numbers(distinct)
    return evidence_of_labels(distinct, len(sample)) is not None


class _Reader:
    """Learns from a file's first rows how it writes numbers and gaps, then reads any rows."""

    def __init__(
        self, first: Rows, width: int, number_format: NumberFormat, verbatim: bool
    ) -> None:
        """If `verbatim`, marks such as NA stay in text columns."""
        self.width, self._number_format, self._verbatim = width, number_format, verbatim
        top = first[: min(max(_SAMPLE_CELLS // width, 8), _SAMPLE_ROWS)].cells()
        columns = list(zip_longest(*top, [""] * width, fillvalue=""))[:width]
        self.sample = [list(filter(None, map(str.strip, column))) for column in columns]
        self._marks: set[str] = set()  # What stands for missing among the numbers.
        self._forced: set[int] = set()  # Columns of text that pandas would take for another type.
        numbers: list[str] = []
        for sample in self.sample[: max(30_000 // len(top), 100)]:
            if not self.is_text(sample):
                distinct = set(sample)
                self._marks.update(filter(cells.is_missing_mark, distinct))
                numbers += distinct
        number_format.learn(numbers)

    def is_missing(self, text: str) -> bool:
        return not text or text in self._number_format.missing or cells.is_missing_mark(text)

    def is_text(self, sample: Sequence[str]) -> bool:
        """Whether most of a column's cells that are not missing are words."""
        lead = 0  # Of words over numbers.
        left = len(sample)
        for text, count in Counter(sample).items():
            if NUMBER.fullmatch(text) or looks_like_number(text):
                lead -= count
            elif not self.is_missing(text):
                lead += count
            if abs(lead) > (left := left - count):
                break
        return lead > 0

    def frames(
        self, blocks: Iterable[Rows], names: dict[int, str], as_text: set[int]
    ) -> Iterator[tuple[Rows, pd.DataFrame]]:
        """Each block with its typed columns. The next blocks are parsed meanwhile."""
        with ThreadPoolExecutor(_THREADS) as pool:
            started = (
                (rows, self._decimal, pool.submit(self._parse, rows, names, as_text, self._decimal))
                for rows in blocks
            )
            ahead = deque(islice(started, _THREADS))
            while ahead:
                rows, decimal, parsing = ahead.popleft()
                ahead.extend(islice(started, 1))
                frame = parsing.result()
                if decimal != self._decimal:  # An earlier block has since proved the mark.
                    frame = self._parse(rows, names, as_text, self._decimal)
                yield rows, self._typed(frame, rows, names, as_text)

    @property
    def _decimal(self) -> str:
        """The decimal mark for pandas. If "." is ambiguous, a dummy that keeps such cells text."""
        return self._number_format.decimal or (
            "\x01" if "." in self._number_format.ambiguous_marks else "."
        )

    def _parse(
        self, rows: Rows, names: dict[int, str], as_text: set[int], decimal: str
    ) -> pd.DataFrame:
        gaps, forced = ["", *self._number_format.missing], self._forced
        marks = [*gaps, *self._marks]
        missing = {c: gaps if c in as_text else marks for c in names} if as_text else marks
        options = {"decimal": decimal, "na_values": missing}
        # Text that pandas finds for itself is read twice as fast as text that it is told of.
        frame = rows.frame(self.width, list(names), dtype=dict.fromkeys(forced, str), **options)
        if again := [c for c in sorted(as_text - forced) if not _is_text_type(frame[c])]:
            frame[again] = rows.frame(self.width, again, dtype=str, **options)
            self._forced = forced.union(again)
        return frame.set_axis(list(names.values()), axis=1)

    def _typed(
        self, frame: pd.DataFrame, rows: Rows, names: dict[int, str], as_text: set[int]
    ) -> pd.DataFrame:
        """Convert the columns that pandas left as text. A word among numbers is kept as it is."""
        is_parsed = np.array([dtype.kind in "iuf" for dtype in frame.dtypes])
        columns, others = list(names), {}
        for at in np.flatnonzero(~is_parsed).tolist():
            column = frame.iloc[:, at]
            if columns[at] not in as_text:
                others[column.name] = cells.numbers_and_words(column, self._number_format)
            else:
                others[column.name] = (self.texts if rows.is_padded else self._marks_as_missing)(
                    column
                )
        if others and len(names) <= _NARROW:
            parts = {n: others[n] if n in others else c.to_numpy(float) for n, c in frame.items()}
            return pd.DataFrame(parts, frame.index, copy=False)
        # Every later step on a wide frame is slow unless its numbers are one array.
        matrix = (frame.loc[:, is_parsed] if others else frame).to_numpy(np.float64)
        numbers = pd.DataFrame(matrix, frame.index, frame.columns[is_parsed], copy=False)
        return numbers.join(pd.DataFrame(others, frame.index))[frame.columns] if others else numbers

    def texts(self, column: pd.Series) -> pd.Series:
        column = column.str.strip(" ")
        return self._marks_as_missing(column.mask(column.isin(["", *self._number_format.missing])))

    def _marks_as_missing(self, column: pd.Series) -> pd.Series:
        if self._verbatim or not self._marks or not column.isin(self._marks).any():
            return column
        return column.mask(column.isin(self._marks - _marks_that_are_labels(set(column.dropna()))))


def _is_text_type(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) == "string"


def _marks_that_are_labels(labels: set[str]) -> set[str]:
    """NA among two-letter codes, and - beside +, are labels even where they also mean missing."""
    if len(labels) > 1 and all(len(label) == 2 and label.isupper() for label in labels):
        return {"NA"}
    return {"-"} if "+" in labels else set()
