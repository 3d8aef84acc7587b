"""Turns rows of text cells into frames of typed columns."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pandas as pd

from evofeatures._tables.files.spelling import Spelling
from evofeatures._tables.files.structure import Numbered, Structure
from evofeatures._tables.names import listed, match_names

BLOCK_CELLS = 1_000_000
_LEAST_BLOCK_ROWS = 32
_CHUNK_CELLS = 2000


@dataclass(frozen=True, kw_only=True)
class Expected:
    """What the caller knows of the columns. Their names are matched loosely."""

    names: Collection[str] = ()
    texts: Collection[str] = ()  # Columns to keep as text, even if they look like numbers.
    # A fitted model needs only `names`, and knows for itself whether NA is a label.
    for_model: bool = False


def row_blocks(table: Structure, spelling: Spelling, expected: Expected) -> Iterator[pd.DataFrame]:
    sample = list(zip(*table.sample, strict=True))
    spelling.learn(sample)
    names = {
        column: name or f"column {column + 1}"
        for column, name in enumerate(table.names)
        if name or any(map(str.strip, sample[column]))
    }
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise ValueError(f"Two columns are named {repeated[0]!r}. Rename or drop one.")
    found = match_names({*expected.names, *expected.texts}, list(names.values()))
    texts = {found[name] for name in expected.texts if name in found}
    if expected.for_model and len(found) >= len(expected.names):
        texts |= set(names.values()) - set(found.values())
    as_text = {c: name for c, name in names.items() if name in texts or spelling.is_text(sample[c])}
    as_number = {column: name for column, name in names.items() if column not in as_text}
    size = max(BLOCK_CELLS // len(table.names), _LEAST_BLOCK_ROWS)
    for first in table.rows:
        rows = chain([first], islice(table.rows, size - 1))
        frame = _typed_block(rows, as_number, as_text, spelling, expected.for_model)
        yield frame[list(names.values())]


def _typed_block(
    rows: Iterator[Numbered],
    as_number: dict[int, str],
    as_text: dict[int, str],
    spelling: Spelling,
    verbatim: bool,
) -> pd.DataFrame:
    """A stray word among numbers is kept, for the column's reader to judge."""
    names, width = list(as_number.values()), len(as_number)
    index: list[int] = []
    parts, strays = [], defaultdict[str, dict[int, str]](dict)
    texts: dict[int, list[str]] = {column: [] for column in as_text}

    def locate(position: int) -> str:
        return f"Row {index[start + position // width]}, column {names[position % width]!r}"

    # Cells are converted while they are still in the processor's cache, which is much faster.
    while chunk := list(islice(rows, _CHUNK_CELLS // (width + len(as_text)) + 1)):
        start = len(index)
        index += [number for number, _ in chunk]
        values, words = spelling.numbers([row[c] for _, row in chunk for c in as_number], locate)
        parts.append(values)
        for position, word in words.items():
            strays[names[position % width]][start + position // width] = word
        for column, cells in texts.items():
            cells += [row[column] for _, row in chunk]
    matrix = np.concatenate(parts).reshape(len(index), width)
    others = {as_text[column]: spelling.texts(cells, verbatim) for column, cells in texts.items()}
    others |= {name: _with_words(matrix[:, names.index(name)], strays[name]) for name in strays}
    numbers = pd.DataFrame(matrix, index, names, copy=False).drop(columns=list(strays))
    return pd.concat([numbers, pd.DataFrame(others, index)], axis=1)


def _with_words(values: np.ndarray, words: dict[int, str]) -> np.ndarray:
    mixed = values.astype(object)
    mixed[list(words)] = list(words.values())
    return mixed


def transposed(table: Structure, spelling: Spelling, expected: Expected) -> pd.DataFrame:
    """Each row is a feature, named by its first cell. Columns of annotations are left out."""
    sample = list(zip(*table.sample, strict=True))
    spelling.learn(sample)
    first = next((column for column, cells in enumerate(sample) if any(cells)), 0)
    rest = [column for column in range(first + 1, len(sample)) if table.names[column]]
    kept = [column for column in rest if not spelling.is_text(sample[column])] or rest
    if notes := [table.names[column] for column in sorted(set(rest) - set(kept))]:
        warnings.warn(f"Skipped columns of annotations: {listed(notes)}.", stacklevel=2)
    if not kept:
        raise ValueError("With --transpose, the file needs a column for each sample.")
    samples = [table.names[column] for column in kept]
    columns, seen = {}, Counter[str]()

    def locate(position: int) -> str:
        return f"Row {number}, column {samples[position]!r}"

    for number, row in table.rows:
        name = unique_name(row[first].strip() or f"row {number}", seen)
        cells = [row[column] for column in kept]
        if name not in expected.texts:
            values, words = spelling.numbers(cells, locate)
            columns[name] = _with_words(values, words) if words else values
        if name in expected.texts or (words and spelling.is_text(cells)):
            columns[name] = spelling.texts(cells, expected.for_model)
    warn_of_repeats(seen)
    return pd.DataFrame(columns, pd.Index(samples, name="sample"))


def unique_name(name: str, seen: Counter[str]) -> str:
    """Several probes often measure one gene, so repeated feature names are numbered."""
    seen[name] += 1
    return name if seen[name] == 1 else unique_name(f"{name} ({seen[name]})", seen)


def warn_of_repeats(seen: Counter[str]) -> None:
    if repeated := [name for name, count in seen.items() if count > 1]:
        message = f"Repeated feature names got (2), (3)... in file order: {listed(repeated, 5)}."
        warnings.warn(message, stacklevel=2)
