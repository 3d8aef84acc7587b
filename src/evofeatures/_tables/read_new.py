"""Reads new rows for a fitted model: columns are matched by name and read by their learnt role."""

import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import pandas as pd

from evofeatures._core.files import StrPath
from evofeatures._tables import cells, dates
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.files.blocks import FileLayout, read_blocks
from evofeatures._tables.files.columns import Expected
from evofeatures._tables.names import find_column, listed, loose, match_names


class Block(NamedTuple):
    table: pd.DataFrame  # The columns of the fit, in order; those not needed are empty.
    kept: pd.DataFrame  # Columns to copy to the output.


def read_new_rows(
    path: StrPath,
    layout: FileLayout,
    encoding: Encoding,
    needed: Collection[str],
    keep: Collection[str] = (),
) -> Iterator[Block]:
    """Blocks of rows in bounded memory. The file must have the `needed` columns."""
    roles = dict(zip(encoding.names, encoding.roles, strict=True))
    levels = defaultdict(list)
    for feature in encoding.features:
        if isinstance(feature.value, str):
            levels[encoding.names[feature.column]].append(feature.value)
    texts = [name for name in needed if roles[name] == "category"]
    orders = dict.fromkeys(name for name in needed if roles[name] in ("date", "instant"))
    found = None
    for block in read_blocks(path, layout, Expected(names=needed, texts=texts, for_model=True)):
        found = found or _match_columns(block.columns.tolist(), encoding, needed, keep)
        table = block[list(found.values())].set_axis(list(found), axis=1)
        for name in orders:
            assumed = encoding.date_orders.get(name)
            order = layout.date_order or orders[name] or dates.date_order(table[name], assumed)
            table[name], orders[name] = dates.as_date_series(table[name], order), order
        for name in texts:
            table[name] = _respell_labels(table[name], levels[name])
        kept = block[[find_column(name, block.columns) for name in keep]]
        if layout.transpose:
            kept = kept.reset_index()
        yield Block(table.reindex(columns=encoding.names), kept.reset_index(drop=True))


def _match_columns(
    available: list[str], encoding: Encoding, needed: Collection[str], keep: Collection[str]
) -> dict[str, str]:
    found = match_names(needed, available)
    others = [name for name in available if name not in keep]
    if not encoding.named and not found and len(others) == len(encoding.names):
        by_position = dict(zip(encoding.names, others, strict=True))
        return {name: by_position[name] for name in needed}
    if absent := [name for name in needed if name not in found]:
        unmatched = sorted(set(available) - set(found.values()))
        instead = f" Its other columns are {listed(unmatched)}." if unmatched else ""
        raise ValueError(f"The table lacks {listed(absent)}, which the model needs.{instead}")
    return found


def _respell_labels(column: pd.Series, levels: list[str]) -> pd.Series:
    """Another Unicode form of a known label is that label. A near miss gets a warning."""
    nearest = {loose(level).rstrip("."): level for level in levels}
    same = {}
    for text in sorted(set(cells.distinct_texts(column)[1]) - set(levels)):
        level = nearest.get(loose(text).rstrip("."))
        if level and unicodedata.normalize("NFC", level) == unicodedata.normalize("NFC", text):
            same[text] = level
        elif level:
            message = f"Column {column.name!r}: {text!r} counts as unseen, not as {level!r}."
            warnings.warn(message, stacklevel=2)
    return column.astype(object).replace(same) if same else column
