"""Applies the cut points of PSO-DFS to new rows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from evofeatures._tables.encoding import Encoding
from evofeatures._tables.frames import Table


def as_bits(table: Table, encoding: Encoding, cuts: Iterable[tuple[int, float]]) -> Table:
    """A copy of `table` in which each number that has a cut is 1 if above it, and otherwise 0.

    `cuts` pairs an encoded feature with its cut. A missing cell is filled as it was in the fit.
    """
    values = encoding.transform(table)
    bits = table.copy(deep=False) if isinstance(table, pd.DataFrame) else table.copy()
    for index, cut in cuts:
        if (feature := encoding.features[index]).kind == "value":
            above = (values[:, index] > cut).astype(np.int64)
            if isinstance(bits, pd.DataFrame):
                bits.isetitem(feature.column, above)
            else:
                bits[:, feature.column] = above
    return bits
