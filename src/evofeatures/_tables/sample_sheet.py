"""Lines up a second file, such as `--labels`, with a table's rows by their sample names."""

import warnings

import numpy as np
import pandas as pd

from evofeatures._tables import cells
from evofeatures._tables.names import listed
from evofeatures._tables.numbers import NUMBER


def aligned(sheet: pd.DataFrame, names: pd.Series, *, is_whole: bool = True) -> pd.DataFrame:
    """The sheet's row for each of `names`. Unless `is_whole`, they are only some of the samples."""
    # A spreadsheet may have turned 007 into 7 in one file, but an exact match comes first.
    overlaps = {
        (name, exact): _keys(names, exact).dropna().isin(_keys(sheet[name], exact)).sum()
        for exact in (True, False)
        for name in sheet
    }
    key, exact = max(overlaps, key=overlaps.__getitem__)
    samples = _keys(names, exact)
    if overlaps[key, exact] == 0:
        examples = listed(list(map(str, names)), 3)
        hint = "" if names.index.name else " Pass --transpose if the samples are columns."
        raise ValueError(f"No column of the labels file holds the sample names {examples}.{hint}")
    sheet = sheet.set_axis(_keys(sheet[key], exact)).drop_duplicates()
    sheet = sheet[sheet.index.notna()]
    if sheet.index.has_duplicates:
        repeated = sheet[key][sheet.index.duplicated()].iloc[0]
        raise ValueError(f"The labels file lists the sample {repeated!r} twice.")
    told = []
    if unlisted := [str(name) for name in names[~samples.isin(sheet.index)]]:
        count = f"{len(unlisted):,} of {len(names):,} samples"
        told.append(f"The labels file does not list {listed(unlisted, 5)} ({count}).")
    if is_whole and (spare := sheet.index[~sheet.index.isin(samples)].tolist()):
        count = f"{len(spare):,} of the labels file's {len(sheet):,} rows"
        told.append(f"The table has no sample {listed(spare, 5)} ({count}).")
    if told:
        warnings.warn(" ".join(told), stacklevel=2)
    return sheet.reindex(samples).set_axis(names.index)


def _keys(names: pd.Series, exact: bool) -> pd.Index:
    """Sample names as text. Unless `exact`, numbers are normalised, so that 007 matches 7."""
    codes, texts = cells.distinct_texts(names)
    keys = [
        repr(float(text)) if not exact and len(text) < 16 and NUMBER.fullmatch(text) else text
        for text in texts
    ]
    return pd.Index(np.array([*keys, None], dtype=object)[codes])
