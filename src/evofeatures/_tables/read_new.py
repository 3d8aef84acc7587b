"""Reads new rows for a fitted model: columns are matched by name and read by their learnt role."""

from collections.abc import Collection, Iterator

import pandas as pd

from evofeatures._core.files import StrPath
from evofeatures._tables import cells, dates
from evofeatures._tables.blocks import Block, read_blocks
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.files.sources import open_bytes
from evofeatures._tables.frames import SOURCE
from evofeatures._tables.layout import ANY, ANY_FIRST, Expected, FileLayout
from evofeatures._tables.names import listed, match_names
from evofeatures._tables.numbers import NumberFormat
from evofeatures._tables.read import read_table
from evofeatures._tables.sample_sheet import aligned


def read_new_rows(
    path: StrPath,
    layout: FileLayout,
    encoding: Encoding,
    needed: Collection[str],
    keep: Collection[str] = (),
    labels: StrPath | None = None,
    used: Collection[str] = (),
) -> Iterator[Block]:
    """Blocks of rows in bounded memory. The file must have the `needed` columns.

    Each block's table has the columns of the fit, in order; those not needed are empty. A needed
    column that the file lacks may come from the sample sheet `labels`. If some are named as `used`,
    the cells of the rest are not read.
    """
    roles = dict(zip(encoding.names, encoding.roles, strict=True))
    read = used or needed
    texts = [name for name in read if roles[name] in ("category", "code")]
    orders = dict.fromkeys(name for name in read if roles[name] in ("date", "instant"))
    sheet = None if labels is None else read_table(labels, keys=[ANY], fitted=encoding)
    key = [ANY_FIRST] if labels and not layout.transpose else []
    expected = Expected(
        names=needed,
        unread=set(needed) - set(read),
        texts=texts,
        keep=[*key, *keep],
        notation=encoding.notation,
        labels=encoding.text_labels,
        for_model=True,
    )
    found, first_year = None, layout.first_year or encoding.notation.first_year
    with open_bytes(path) as file:
        for block, kept, number_format in read_blocks(file, layout, expected):
            if sheet is not None:
                names = kept.iloc[:, 0] if key else block.index.to_series()
                block, kept = _completed(block, names, sheet, needed), kept.iloc[:, len(key) :]
            if found is None:
                found = _match_columns(block.columns.tolist(), encoding, needed, kept.columns)
                found = {name: found[name] for name in read}
            table = block[list(found.values())].set_axis(list(found), axis=1)
            symbols = {
                n: number_format.symbols[c] for n, c in found.items() if c in number_format.symbols
            }
            encoding.notation.check_symbols(symbols)
            for name in orders:
                assumed = encoding.date_orders.get(name)
                order = layout.date_order or orders[name] or dates.date_order(table[name], assumed)
                zone, orders[name] = encoding.zone(name), order
                table[name] = dates.as_date_series(table[name], order, zone, first_year)
            for name in texts:
                if roles[name] == "code":
                    table[name] = _parsed_codes(table[name], number_format)
            kept = kept.reset_index(drop=not layout.transpose)
            table = table.reindex(columns=encoding.names)
            table.attrs[SOURCE] = {"symbols": symbols}
            yield Block(table, kept, number_format)


def _completed(
    block: pd.DataFrame, names: pd.Series, sheet: pd.DataFrame, needed: Collection[str]
) -> pd.DataFrame:
    """Add the needed columns that the block lacks, from the sample sheet."""
    absent = set(needed) - match_names(needed, block.columns.tolist()).keys()
    taken = list(match_names(absent, sheet.columns.tolist()).values())
    return pd.concat([block, aligned(sheet, names, is_whole=False)[taken]], axis=1)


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


def _parsed_codes(column: pd.Series, number_format: NumberFormat) -> pd.Series:
    """Parse a column of codes by the file's number format, in which 0,5 may be 0.5."""
    texts = (text for text in cells.distinct_texts(column)[1] if not text.isdigit())
    same = {
        text: value for text in texts if isinstance(value := number_format.read(text, ""), float)
    }
    if not same:
        return column
    respelt = column.to_numpy(object, copy=True)  # In pandas 2, `replace` warns of downcasting.
    differs = column.isin(list(same)).to_numpy()
    respelt[differs] = [same[text] for text in respelt[differs]]
    return pd.Series(respelt, column.index, object, column.name)
