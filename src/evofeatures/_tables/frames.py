"""Brings whatever a user passes as X to one of two forms: a numeric array or a pandas frame."""

import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Table: TypeAlias = np.ndarray | pd.DataFrame

# The key, in the `attrs` of a frame that was read from a file, of how its cells were written.
SOURCE = "evofeatures"
# Sparse input is made dense. This many cells take 2 GB.
MAX_SPARSE_CELLS = 250_000_000


def as_table(X: Any) -> Table:
    """Check X's shape. The result may share X's memory, and is only ever read."""
    if (polars := sys.modules.get("polars")) and isinstance(X, polars.DataFrame):
        X = pd.DataFrame({column.name: as_series(column) for column in X})
    elif (arrow := sys.modules.get("pyarrow")) and isinstance(X, arrow.Table):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame) or 0 in X.shape:
        return _from_array_like(X)
    if X.columns.has_duplicates:
        repeated = X.columns[X.columns.duplicated()][0]
        raise ValueError(f"Two columns are named {repeated!r}. Rename or drop one.")
    return X


def as_series(column: Any) -> pd.Series:
    """A pandas or polars column, or a flat array, as a pandas Series."""
    polars = sys.modules.get("polars")
    if not (polars and isinstance(column, polars.Series)):
        return pd.Series(column, copy=False)
    series = pd.Series(column.to_numpy(), name=column.name)  # `to_pandas` would need pyarrow.
    if column.dtype == polars.Enum:
        return series.astype(pd.CategoricalDtype(column.dtype.categories.to_list(), ordered=True))
    if column.dtype == polars.Categorical:
        return series.astype("category")
    zone = getattr(column.dtype, "time_zone", None)
    return series.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else series


def check_same_rows(first: Any, second: Any, names: tuple[str, str] = ("X", "y")) -> None:
    """Refuse pandas objects whose indexes say that they hold the same rows in another order."""
    if not all(isinstance(each, pd.Series | pd.DataFrame) for each in (first, second)):
        return
    ours, theirs = first.index, second.index
    if len(ours) != len(theirs) or ours.equals(theirs) or not (ours.is_unique and theirs.is_unique):
        return
    if (places := ours.get_indexer(theirs)).min() >= 0:
        one, other = names
        raise ValueError(
            f"{other} has the index of {one} in another order, in "
            f"{np.count_nonzero(places != np.arange(len(ours))):,} of {len(ours):,} rows. Pass "
            f"{other}.loc[{one}.index] to pair the rows by index, or "
            f"{other}.reset_index(drop=True) and the same for {one} to pair them by position."
        )


def column_names(table: Table) -> tuple[str, ...] | None:
    """A frame's column names, or None unless all of them are strings."""
    if isinstance(table, pd.DataFrame):
        names = table.columns.tolist()
        if all(isinstance(name, str) for name in names):
            return tuple(map(str, names))
    return None


def take_rows(table: Table, rows: np.ndarray | slice) -> Table:
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def some_cells(column: pd.Series, count: int) -> pd.Series:
    """About `count` cells, in ten runs spread over the column, which need no copy."""
    if len(column) <= count:
        return column
    starts = np.linspace(0, len(column) - count // 10, 10).astype(int)
    return pd.concat([column.iloc[start : start + count // 10] for start in starts])


def take_column(table: Table, column: int) -> pd.Series:
    if isinstance(table, pd.DataFrame):
        series = table.iloc[:, column]
        return series if isinstance(series.name, str) else series.rename(f"x{column}")
    return pd.Series(table[:, column], name=f"x{column}", copy=False)


def has_number_type(table: Table) -> np.ndarray:
    """Which columns are stored as integers or floats, and so can be handled in bulk."""
    if isinstance(table, np.ndarray):
        return np.ones(table.shape[1], bool)
    return np.array([dtype.kind in "iuf" for dtype in table.dtypes])


def take_numbers(table: Table, columns: np.ndarray) -> np.ndarray:
    """Numeric columns, in ascending order, as float64 with NaN for missing. May be a view."""
    adjacent = columns[-1] - columns[0] + 1 == len(columns)
    chosen = slice(columns[0], columns[-1] + 1) if adjacent else columns
    if isinstance(table, np.ndarray):
        return np.asarray(table[:, chosen], dtype=np.float64)
    return table.iloc[:, chosen].to_numpy(dtype=np.float64)


def slices(count: int, size: int) -> Sequence[slice]:
    """Slices that cover `count` items, `size` at a time."""
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, count, size)]


def _from_array_like(X: Any) -> Table:
    """Convert a list, or a sparse, masked or plain array, to a numeric array or a frame."""
    from scipy.sparse import issparse
    from sklearn.utils import check_array

    if issparse(X):
        if np.prod(X.shape, dtype=float) > MAX_SPARSE_CELLS:
            raise ValueError(
                f"Sparse input is made dense, and {X.shape} is over the limit of "
                f"{MAX_SPARSE_CELLS:,} cells. Drop rare columns or sample the rows first."
            )
        X = X.toarray()
    elif isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    elif isinstance(X, pd.DataFrame):
        X = X.to_numpy()
    array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    if array.dtype.kind in "biuf":
        return array
    # From the original, since NumPy turns the numbers in a list of mixed rows into text.
    return pd.DataFrame(X if isinstance(X, list) else array).infer_objects()
