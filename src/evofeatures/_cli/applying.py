"""Streams a file through a model. Import it inside the command: it is heavy."""

import contextlib
import dataclasses
import gzip
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from evofeatures._cli import options
from evofeatures._cli.compiling import compile_notice
from evofeatures._core.extras import import_extra
from evofeatures._core.files import replacing
from evofeatures._model.formula import Formula
from evofeatures._model.surprises import used_columns
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.layout import FileLayout
from evofeatures._tables.read_new import read_new_rows
from evofeatures._tables.write import csv_text


class Request(NamedTuple):
    """What to read, how, and where to write."""

    source: str
    layout: options.FileOptions
    keep: list[str] | None
    resize: str | None
    output: Path | None
    labels: str | None = None


def needed_columns(estimator: str, formula: Formula, encoding: Encoding) -> list[str] | None:
    """The columns that new rows must have: a selector's own, or None for all that were fitted."""
    return formula_columns(formula, encoding) if estimator == "FeatureSelector" else None


def formula_columns(formula: Formula, encoding: Encoding) -> list[str]:
    """The names of the columns that the formula reads."""
    return [encoding.names[column] for column in sorted(used_columns(formula, encoding))]


def apply_to_table(
    encoding: Encoding,
    compute: Callable[[pd.DataFrame], pd.DataFrame],
    request: Request,
    needed: list[str] | None = None,
    used: Collection[str] = (),
) -> None:
    """Read the table in blocks, and write the result of `compute` for each.

    The table must have the `needed` columns: by default, all that the fit used. If `used` names
    those that `compute` reads, the others need only be present.
    """
    if request.resize:
        raise ValueError("--resize is for a model of images.")
    if needed is None:
        needed = [name for name in encoding.names if name not in encoding.ignored]
    layout = FileLayout(**dataclasses.asdict(request.layout))
    keep = list(dict.fromkeys(request.keep or ()))

    def results() -> Iterator[pd.DataFrame]:
        blocks = read_new_rows(request.source, layout, encoding, needed, keep, request.labels, used)
        for rows, kept, _ in blocks:
            result = compute(
                rows if encoding.named else rows.set_axis(range(rows.shape[1]), axis=1)
            )
            kept = kept.drop(columns=result.columns.intersection(needed), errors="ignore")
            if len(doubled := kept.columns.intersection(result.columns)):
                raise ValueError(
                    f"--keep {doubled[0]}: the output has its own column of that name. Rename it "
                    "in the table."
                )
            yield pd.concat([kept, result.reset_index(drop=True)], axis=1)

    _write(results(), request.output)


def apply_to_images(model: Any, compute: Callable[[Any], pd.DataFrame], request: Request) -> None:
    """Read the images in blocks, and write the result of `compute` for each."""
    from evofeatures._cli import images

    options.refuse_given("is for tables, and this is a model of images", request.layout)
    if request.keep or request.labels:
        option = "--keep" if request.keep else "--labels"
        raise ValueError(f"{option} is for tables, and this is a model of images.")
    _write(images.results(model, compute, request.source, request.resize), request.output)


def _write(frames: Iterable[pd.DataFrame], path: Path | None) -> None:
    """Write blocks in the format of the file's name. The file appears only once it is complete."""
    path = None if str(path) == "-" else path
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]] if path else []
    if suffixes[-1:] in ([".xlsx"], [".xls"]):
        raise ValueError("The output can be CSV, TSV or Parquet. Spreadsheets open a .csv file.")
    with compile_notice(), contextlib.ExitStack() as stack:
        file: Any = stack.enter_context(replacing(path)) if path else sys.stdout.buffer
        if suffixes[-1:] == [".parquet"]:
            _write_parquet(frames, file)
            return
        if suffixes[-1:] == [".gz"]:
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file))
        for index, frame in enumerate(frames):
            file.write(csv_text(frame, "\t" if ".tsv" in suffixes else ",", index == 0).encode())
        file.flush()


def _write_parquet(frames: Iterable[pd.DataFrame], file: Any) -> None:
    arrow, parquet = (
        import_extra(name, "files", "Writing Parquet") for name in ("pyarrow", "pyarrow.parquet")
    )
    with contextlib.ExitStack() as stack:
        writer = None
        for frame in frames:
            frame = frame.astype(dict.fromkeys(frame.columns[frame.dtypes == "object"], "string"))
            block = arrow.Table.from_pandas(frame, writer and writer.schema, preserve_index=False)
            writer = writer or stack.enter_context(parquet.ParquetWriter(file, block.schema))
            writer.write_table(block)
