"""The data sets of a benchmark: finding them, reading them and naming their content."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evofeatures._tables.frames import Table, as_table, column_names
from evofeatures._tables.read import read_training_table

DataLike = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | Mapping[str, Any]
_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Table
    y: np.ndarray

    @property
    def columns(self) -> list[str]:
        return names_or_positions(self.X)

    @cached_property
    def digest(self) -> str:
        """A hash of the cells and column names, whatever the file's name, place or format."""
        digest = hashlib.sha256(repr(self.columns).encode())
        for values in (self.X, self.y):
            table = pd.DataFrame(values.reshape(len(values), -1) if values.ndim > 2 else values)
            digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
        return digest.hexdigest()


def as_rows(X: Any) -> Table:
    """Convert `X` to a table, unless it has more than two axes, as a stack of images has."""
    return X if isinstance(X, np.ndarray) and X.ndim > 2 else as_table(X)


def names_or_positions(X: Table) -> list[str]:
    """The table's column names, or `x0`, `x1`, ... if it has none."""
    return list(column_names(X) or (f"x{index}" for index in range(X.shape[1])))


def find_datasets(data: DataLike) -> dict[str, Any]:
    """Each data set's name and source, which is a file or an `(X, y)` pair."""
    if isinstance(data, Mapping):
        sources = {str(name): source for name, source in data.items()}
    else:
        sources = {}
        for path in _table_files([data] if isinstance(data, str | os.PathLike) else data):
            name = Path(path.name.removesuffix(".gz")).stem
            if sources.setdefault(name, path) != path:
                raise ValueError(f"{sources[name]} and {path} would both be data set {name!r}.")
    if not sources:
        raise ValueError(f"There are no tables ({', '.join(_TABLE_SUFFIXES)}) in {data}.")
    return sources


def read_dataset(source: Any, target: str, fill_missing: float | None) -> Dataset:
    if isinstance(source, str | os.PathLike):
        source = read_training_table(source, target)
    X, y = as_rows(source[0]), np.asarray(source[1])
    if len(X) != len(y):
        raise ValueError(f"X needs a row per target; got shapes {X.shape} and {y.shape}.")
    if fill_missing is not None and isinstance(X, pd.DataFrame):
        X = X.fillna(dict.fromkeys(X.select_dtypes("number"), fill_missing))
    elif fill_missing is not None:
        X = np.where(pd.isna(X), fill_missing, X)
    return Dataset(X, y)


def _table_files(places: Iterable[str | os.PathLike[str]]) -> Iterable[Path]:
    for place in map(Path, places):
        if place.is_dir():
            yield from sorted(filter(_is_table, place.iterdir()))
        elif place.exists():
            yield place
        else:
            raise ValueError(f"There is no file or folder {str(place)!r}.")


def _is_table(path: Path) -> bool:
    hidden = path.name.startswith((".", "~$"))
    return not hidden and path.name.lower().removesuffix(".gz").endswith(_TABLE_SUFFIXES)
