"""Reads a table from a file."""

from typing import Any

import pandas as pd

from evofeatures._core.files import StrPath
from evofeatures._tables.names import find_column


def read_table(path: StrPath, **layout: Any) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t" if ".tsv" in str(path) else ",")


def read_training_table(
    path: StrPath, target: str, **layout: Any
) -> tuple[pd.DataFrame, pd.Series]:
    table = read_table(path, **layout)
    y = table.pop(find_column(target, table.columns))
    return table, y
