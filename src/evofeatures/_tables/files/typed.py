"""Reads the formats that store their columns' types, such as Parquet, ARFF and Stata's."""

import io
import shutil
import tempfile
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evofeatures._core.extras import import_extra
from evofeatures._tables.limits import check_cells
from evofeatures._tables.names import listed, match_names
from evofeatures._tables.roles import is_named_as_id

_BLOCK_CELLS = 1_000_000
_PROGRAMS = {"stata": "Stata", "sas7bdat": "SAS", "xport": "SAS", "spss": "SPSS"}
_XPORT_ZERO = 16.0**-65  # What pandas makes of a zero in that format.


def parquet_frames(file: Any, keys: Collection[str], is_streamed: bool) -> Iterator[pd.DataFrame]:
    """Yield the table in blocks. Whole numbers in the columns `keys` stay exact beside a null."""
    types = import_extra("pyarrow", "files", "Reading Parquet").types
    parquet = import_extra("pyarrow.parquet", "files", "Reading Parquet").ParquetFile(file)
    schema, start = parquet.schema_arrow, 0
    check_cells(0 if is_streamed else parquet.metadata.num_rows * len(schema))
    if unread := [f.name for f in schema if types.is_nested(f.type) or "binary" in str(f.type)]:
        warnings.warn(f"Skipped columns of lists or bytes: {listed(unread)}.", stacklevel=2)
    exact = {*match_names(keys, schema.names).values(), *filter(is_named_as_id, schema.names)}
    # pandas stores an evenly spaced index as its start and step, not as a column.
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = [index for index in indexes if isinstance(index, dict) and index["name"]]
    size = max(_BLOCK_CELLS // max(len(schema), 1), 1000)
    for batch in parquet.iter_batches(size, columns=[n for n in schema.names if n not in unread]):
        frame, rows = batch.to_pandas(), start + np.arange(len(batch))
        frame = frame.reset_index(drop=bool(ranges) or not any(frame.index.names))
        frame = frame.rename(columns=str)
        for name in exact.intersection(frame.columns):
            if types.is_integer(batch[name].type):
                frame[name] = pd.array(batch[name].to_pylist())
        for index in ranges:
            frame.insert(0, str(index["name"]), index["start"] + index["step"] * rows, True)
        start += len(batch)
        yield frame.set_axis(rows + 1)


def pandas_frame(file: Any, kind: str, encoding: str | None) -> pd.DataFrame:
    """A Stata, SAS, SPSS or Feather file. A value that has a label is read as that label."""
    name = _PROGRAMS.get(kind, "Feather")
    if kind in ("spss", "feather"):
        import_extra("pyreadstat" if kind == "spss" else "pyarrow", "files", f"Reading {name}")
    try:
        frame = _read_with_pandas(file, kind, encoding)
    except Exception as error:  # Each reader raises kinds of its own.
        cause = " ".join(str(error).split())[:200].rstrip(".") or "it ends early"
        raise ValueError(f"This {name} file cannot be read: {cause}. Save it as CSV.") from None
    check_cells(frame.size)
    for column in frame.select_dtypes("category") if kind != "feather" else ():
        # Only some values may have labels, as with "refused" among ages.
        frame[column] = frame[column].astype(object).infer_objects()
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    return frame.set_axis(np.arange(len(frame)) + 1)


def _read_with_pandas(file: Any, kind: str, encoding: str | None) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:  # Not every reader takes a stream.
        with (path := Path(folder, "table")).open("wb") as copy:
            shutil.copyfileobj(file, copy)
        if kind == "xport":
            frame = pd.read_sas(path, format="xport", encoding=encoding or "latin-1")
            return frame.replace(_XPORT_ZERO, 0.0)
        if kind == "sas7bdat":
            return pd.read_sas(path, format="sas7bdat", encoding=encoding or "infer")
        return {"stata": pd.read_stata, "spss": pd.read_spss, "feather": pd.read_feather}[kind](
            path
        )


def arff_frame(file: Any, encoding: str | None) -> pd.DataFrame:
    """Read a Weka ARFF file. A nominal attribute becomes a category."""
    from scipy.io import arff

    try:
        data, about = arff.loadarff(io.StringIO(file.read().decode(encoding or "utf-8-sig"), None))
    except Exception as error:  # SciPy raises a dozen kinds.
        cause = str(error).rstrip(".") or "it ends early"
        raise ValueError(f"This ARFF file cannot be read: {cause}. Save it as CSV.") from None
    frame = pd.DataFrame(data, np.arange(len(data)) + 1)
    for name, kind in zip(about.names(), about.types(), strict=True):
        if kind == "relational":
            raise ValueError(f"The ARFF attribute {name!r} holds tables. Save it as flat CSV.")
        if kind == "nominal":
            labels = frame[name].map(bytes.decode)
            frame[name] = labels.mask(labels == "?").astype("category")
    return frame
