"""Benchmark results on disk: a folder with one gzipped JSON file per finished run."""

import gzip
import os
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from evofeatures._core.files import write_atomically

FORMAT = 1
_SUFFIX = ".json.gz"


class RunResult(msgspec.Struct, omit_defaults=True):
    """What a run measured, or why it failed. JSON holds a number that is not finite as null."""

    error: str | None = None
    measures: dict[str, float | None] = {}
    selected: list[str] | None = None
    history: dict[str, list[float | None]] | None = None
    pareto_front: list[dict[str, Any]] | None = None


class Record(msgspec.Struct):
    """One run. `dataset` and `method` are labels, which are no part of its key."""

    format: int
    dataset: str
    method: str
    seed: int
    fold: int
    protocol: str
    settings: str
    version: str
    outcome: RunResult


class _Header(msgspec.Struct):
    format: int


class Store:
    """A folder of runs, each in a file that is named by its key."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)

    def get(self, key: str) -> Record | None:
        """Read a run. None if it is missing, or if its file is damaged and it must be run again."""
        path = self.folder / (key + _SUFFIX)
        try:
            content = gzip.decompress(path.read_bytes())
            found = msgspec.json.decode(content, type=_Header).format
            if found == FORMAT:
                return msgspec.json.decode(content, type=Record)
        except (FileNotFoundError, EOFError, gzip.BadGzipFile, zlib.error, msgspec.DecodeError):
            return None
        raise ValueError(
            f"{path} has format {found}, not {FORMAT}: upgrade evofeatures to read it."
        )

    def put(self, key: str, record: Record) -> None:
        content = gzip.compress(msgspec.json.encode(record), compresslevel=6, mtime=0)
        write_atomically(self.folder / (key + _SUFFIX), content)


def load(store: str | os.PathLike[str]) -> pd.DataFrame:
    """Read every run in the folder `store`, as the table that `run` returns."""
    folder = Store(store)
    keys = [path.name.removesuffix(_SUFFIX) for path in folder.folder.glob("*" + _SUFFIX)]
    records = [record for key in sorted(keys) if (record := folder.get(key))]
    if not records:
        raise ValueError(f"There are no benchmark results in {os.fspath(store)!r}.")
    return to_frame(records).sort_values(["dataset", "method", "seed", "fold"], ignore_index=True)


def to_frame(records: Iterable[Record]) -> pd.DataFrame:
    """One row per run: its labels, then its measures, then the bulky details."""
    rows = [msgspec.structs.asdict(r) | msgspec.structs.asdict(r.outcome) for r in records]
    frame = pd.DataFrame(rows).drop(columns=["format", "outcome"])
    measures = pd.DataFrame(frame.pop("measures").tolist(), dtype=float)
    labels = ["dataset", "method", "seed", "fold"]
    return pd.concat([frame[labels], measures, frame.drop(columns=labels)], axis=1)
