"""Finds rows of subtotals, totals and averages, and checks them against the rows above."""

import re
import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd

from evofeatures._tables.files.rows import Rows
from evofeatures._tables.names import loose

_SUM = r"(?:sub[- ]?|grand )?totals?|totale|totaal|sum|(?:zwischen)?summe|gesamt\w*|ergebnis"
_MEAN = r"average|avg|mean|mittelwert"
_WORD = re.compile(rf"total|totaal|sum|gesamt|ergebnis|{_MEAN}".encode())
_BARE_SUM = re.compile(rf"(?:{_SUM})\W*", re.IGNORECASE)
_SUM_LABEL = re.compile(rf"(?:\S+ ){{0,3}}(?:{_SUM})\W*|(?:{_SUM}):? .{{1,40}}", re.IGNORECASE)
_MEAN_LABEL = re.compile(rf"(?:\S+ ){{0,3}}(?:{_MEAN})\W*", re.IGNORECASE)
_TOLERANCE = 0.005  # For cells that were rounded.
_CHECKED_COLUMNS = 3  # At each end of a row.
_LAST_ROWS = 10


class SummaryRowFinder:
    """Finds them in a file's blocks, in order. A row with one of the known `labels` is data."""

    def __init__(self, labels: Collection[str], is_new_data: bool) -> None:
        self._labels, self._is_new_data = set(map(loose, labels)), is_new_data
        self._columns: list[str] | None = None
        # For each checked column, the sum of the data in earlier blocks: all, and since a subtotal.
        self._so_far = self._since_subtotal = np.zeros(1)
        self.skipped: list[int] = []

    def find(self, rows: Rows, frame: pd.DataFrame, declared: Collection[int]) -> np.ndarray:
        """Which rows are summaries. The `declared` columns hold labels, as the user has said."""
        is_first = self._columns is None
        if self._columns is None:
            self._columns = _number_columns(frame)
        values = _numbers(frame, self._columns)
        # A later block is searched only if its last or its largest rows give cause.
        likely = [*range(len(rows))[-_LAST_ROWS:], *values.argmax(axis=1).tolist()]
        is_likely = any(_WORD.search(rows.line(at).lower()) for at in likely)
        sums, means = np.zeros((2, len(rows)), bool)
        if is_first or is_likely or self.skipped:
            self._mark_labels(rows, declared, sums, means)
        is_unlabelled = not sums.any() and (is_first or bool(self.skipped))
        if is_unlabelled:
            sums = rows.starts_empty()
        with np.errstate(all="ignore"):
            means = _proven_means(values, means, sums)
            proven = self._proven_sums(values, sums, means, is_unlabelled)
        if sums[-1] and sums.sum() == 1 and not is_unlabelled:
            proven[-1] |= self._is_plainly_a_total(rows[-1:].cells()[0])
        self.skipped += rows.numbers[proven | means].tolist()
        return proven | means

    def warn(self) -> None:
        if self.skipped:
            more = f", and {len(self.skipped) - 1:,} more such rows" * (len(self.skipped) > 1)
            message = f"Skipped row {self.skipped[0]}, which holds totals or averages{more}."
            warnings.warn(message, stacklevel=2)

    def _mark_labels(
        self, rows: Rows, declared: Collection[int], sums: np.ndarray, means: np.ndarray
    ) -> None:
        """Flag in `sums` and `means` the rows with a label such as Total or Average."""
        text, has_word = rows.data.lower(), np.zeros(len(rows), bool)
        letters = bytes(filter(text.__contains__, range(ord("a"), ord("z") + 1)))
        # Most words lack a letter, which is far quicker to search for.
        for word in (each for each in _WORD.pattern.split(b"|") if not each.strip(letters)):
            starts = [match.start() for match in re.finditer(word, text)]
            has_word[np.searchsorted(rows.edges, starts, "right") - 1] = True
        if not has_word.any():
            return
        found = pd.DataFrame(rows[has_word].cells()).iloc[:, :50]
        for _, cells in found.drop(columns=list(declared), errors="ignore").items():
            texts = [c for c in cells.dropna().unique() if _WORD.search(c[:80].lower().encode())]
            texts = [text for text in texts if loose(text) not in self._labels]
            for flags, label in ((sums, _SUM_LABEL), (means, _MEAN_LABEL)):
                labels = [text for text in texts if label.fullmatch(text.strip())]
                flags[has_word] |= cells.isin(labels).to_numpy()
        means &= ~sums

    def _proven_sums(
        self, values: np.ndarray, sums: np.ndarray, means: np.ndarray, is_unlabelled: bool
    ) -> np.ndarray:
        """Which `sums` do add up: the group above or below for a subtotal, or all rows above."""
        at, proven = np.flatnonzero(sums), np.zeros_like(sums)
        totals, counts = _groups(values, at, ~(sums | means))
        averages = totals[:, :-1] / np.maximum(counts[:-1], 1)
        so_far = self._so_far[:, None] + totals.cumsum(axis=1)
        totals[:, 0] += self._since_subtotal
        own, adds_up = values[:, at], np.zeros(len(at), bool)
        for group in (totals[:, :-1], totals[:, 1:], so_far[:, :-1]):
            # Beside the amounts, such a row may average the rates.
            is_sum, is_mean = _agree(own, group), _agree(own, averages)
            is_enough = 3 * (is_sum | is_mean).sum(axis=0) >= np.count_nonzero(own, axis=0)
            if is_unlabelled:  # Then it is only a row with an empty first cell, and must show more.
                is_enough = (is_sum | (own == 0)).all(axis=0) & (counts[:-1] > 4) & (len(at) > 1)
            adds_up |= is_sum.any(axis=0) & is_enough
        # A category that is called Total may add up here and there by chance.
        if 2 * adds_up.sum() >= len(at) and (adds_up & (counts[:-1] + counts[1:] > 1)).any():
            is_total_of_totals = np.append(False, counts[1:-1] == 0)
            proven[at] = adds_up | (is_total_of_totals & (not is_unlabelled))
        # The rows that proved to be data count in the next block's sums.
        kept = values[:, sums & ~proven].sum(axis=1)
        self._so_far = so_far[:, -1] + kept
        self._since_subtotal = totals[:, -1] if proven.any() else totals.sum(axis=1) + kept
        return proven

    def _is_plainly_a_total(self, row: list[str]) -> bool:
        """Whether a last row is a total by its label alone: it may sum rows that were removed."""
        label = next(filter(None, map(str.strip, row)))
        return is_total_label(label) and (not self._is_new_data or "" in row)


def is_total_label(text: str) -> bool:
    return _BARE_SUM.fullmatch(text.strip()) is not None


def without_unlabelled_total(table: pd.DataFrame) -> pd.DataFrame:
    """Drop a last row that has no label but adds up every column of numbers that it fills."""
    numbers = (column for _, column in table.iloc[:, :50].items() if column.dtype.kind in "iuf")
    columns = (column.to_numpy(float, na_value=np.nan) for column in numbers)
    filled = [values for values in columns if values[-1] != 0 and not np.isnan(values[-1])]

    def is_sum(values: np.ndarray) -> bool:
        terms = np.nan_to_num(values[:-1])
        # In a sparse column, a match may be chance.
        return bool(abs(terms.sum() / values[-1] - 1) <= 1e-6 and np.count_nonzero(terms) >= 5)

    with np.errstate(all="ignore"):
        if len(table) < 10 or len(filled) < 2 or not all(map(is_sum, filled)):
            return table
    warnings.warn(f"Skipped row {table.index[-1]}, which holds totals.", stacklevel=2)
    return table.iloc[:-1]


def _proven_means(values: np.ndarray, means: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Which `means` do average the rows above. "Average" is also a common grade, so most must."""
    at, proven = np.flatnonzero(means), np.zeros_like(means)
    if len(at) == 0:
        return proven
    is_data = ~(sums | means)
    totals, counts = _groups(values, at, is_data)
    filled = np.maximum(_groups(values != 0, at, is_data)[0], 1)
    own, matches = values[:, at], np.zeros(len(at), bool)
    for gather in (np.asarray, lambda groups: np.cumsum(groups, axis=-1)):
        total, n_rows, n_filled = (gather(each)[..., :-1] for each in (totals, counts, filled))
        # A spreadsheet's average leaves out the empty cells, which are zeros here.
        agrees = _agree(own, total / np.maximum(n_rows, 1)) | _agree(own, total / n_filled)
        matches |= (3 * agrees.sum(axis=0) > 2 * np.count_nonzero(own, axis=0)) & (n_rows > 2)
    proven[at] = matches & (2 * matches.sum() > len(at))
    return proven


def _groups(values: np.ndarray, ends: np.ndarray, is_data: np.ndarray) -> tuple[np.ndarray, ...]:
    """The sums and the count of the data rows above each of `ends`, and below the last."""
    data = values if is_data.all() else values * is_data
    starts = np.append(0, ends)
    totals = np.add.reduceat(data, starts, axis=1, dtype=float)
    return totals, np.add.reduceat(is_data, starts, dtype=int)


def _agree(cells: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return (cells != 0) & (np.abs(cells - expected) <= _TOLERANCE * np.abs(cells))


def _number_columns(frame: pd.DataFrame) -> list[str]:
    """A column of objects holds numbers beside a word, such as Total below the years."""
    first = frame.iloc[:20, :100]
    names = [n for n, c in first.items() if any(isinstance(x, float) and x == x for x in c)]
    return list(map(str, names[:_CHECKED_COLUMNS] + names[_CHECKED_COLUMNS:][-_CHECKED_COLUMNS:]))


def _numbers(frame: pd.DataFrame, names: list[str]) -> np.ndarray:
    """A row for each named column, with zero for a gap or a word."""
    values = np.empty((len(names), len(frame)))
    for row, name in zip(values, names, strict=True):
        cells = frame[name].to_numpy()
        row[:] = cells if cells.dtype == float else pd.to_numeric(cells, errors="coerce")
    values[~np.isfinite(values)] = 0.0
    return values
