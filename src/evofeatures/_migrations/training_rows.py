"""Reads a fit's target and times as checkpoint versions 1 and 2 did."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evofeatures._tables import cells, dates
from evofeatures._tables.frames import SOURCE, Table, as_table
from evofeatures._tables.target import Target, read_target


class FitArguments(NamedTuple):
    """What the user passed to `fit`, which today's checks have accepted."""

    X: Any
    y: Any
    sample_weight: Any
    groups: Any


def earlier_target(y: Any, task: str) -> Target:
    """The target with each spelling of a label as a class of its own, even a mark such as ?."""
    today = read_target(y, task)
    if today.classes is None or not isinstance(today.classes[0], str):
        return today
    column = pd.Series(np.ravel(np.asarray(y, dtype=object)), name="y")
    rows = np.flatnonzero(cells.distinct_texts(column)[0] >= 0)
    codes, classes = pd.factorize(column.to_numpy()[rows].astype(str), sort=True)
    return Target(codes.astype(np.int64), np.asarray(classes), today.task, rows)


def earlier_table(X: Any) -> Table:
    """The table with a file's times in UTC, where today's reader has dropped their offsets."""
    table = as_table(X)
    source = getattr(table, "attrs", {}).get(SOURCE, {})
    for name, joined in source.get("texts_with_offsets", {}).items():
        if isinstance(table, pd.DataFrame) and name in table:
            texts = pd.Series(joined.split("\0")[: len(table)], table.index, name=name)
            order, first_year = source["date_orders"][name], source["first_year"]
            table = table.copy(deep=False)
            table[name] = dates.as_date_series(texts, order, "UTC", first_year)
    return table
