"""How a benchmark divides a data set into training and test rows."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from sklearn.model_selection import train_test_split

from evofeatures._linear.folds import Split, shuffled_splits

SRBENCH_TRAINING_CAP = 10_000
_TEST_SHARES = {"srbench": 0.25, "80:20": 0.2}

ProtocolLike = str | int | os.PathLike[str] | Mapping[str, Mapping[str, Sequence[int]]]


class _GivenSplit(msgspec.Struct):
    train: list[int]
    test: list[int]


class Protocol:
    """`"srbench"`, `"80:20"`, a number of folds, or given splits as a mapping or JSON file."""

    def __init__(self, protocol: ProtocolLike) -> None:
        self._given: dict[str, _GivenSplit] | None = None
        self.name = "given" if isinstance(protocol, Mapping) else str(protocol)
        if self.name.isdigit():
            if int(self.name) < 2:
                raise ValueError(f"k-fold needs 2 folds or more; got {protocol}.")
        elif self.name not in _TEST_SHARES:
            self._given, self.name = _read_given(protocol), "given"

    @property
    def n_splits(self) -> int:
        return int(self.name) if self.name.isdigit() else 1

    def check_covers(self, datasets: Sequence[str]) -> None:
        if self._given is not None and (missing := set(datasets) - set(self._given)):
            raise ValueError(
                f"The given splits have no entry for {', '.join(sorted(missing))}. "
                f"They cover {', '.join(self._given)}."
            )

    def splits(self, dataset: str, y: Any, seed: int, classification: bool) -> list[Split]:
        """The (train, test) rows of each split. Only k-fold is stratified, as in the papers."""
        rows = np.arange(len(y))
        if self._given is not None:
            return [_checked(dataset, self._given[dataset], len(y))]
        if self.name.isdigit():
            return shuffled_splits(len(y), self.n_splits, seed, y if classification else None)
        train, test = train_test_split(rows, test_size=_TEST_SHARES[self.name], random_state=seed)
        return [(train[:SRBENCH_TRAINING_CAP] if self.name == "srbench" else train, test)]


def _read_given(source: Any) -> dict[str, _GivenSplit]:
    if isinstance(source, Mapping):
        content = msgspec.json.encode(dict(source), enc_hook=lambda rows: np.asarray(rows).tolist())
    elif Path(str(source)).is_file():
        content = Path(source).read_bytes()
    else:
        raise ValueError(
            f"Unknown protocol {str(source)!r}: give srbench, 80:20, a number of folds, "
            "or a JSON file of splits."
        )
    try:
        return msgspec.json.decode(content, type=dict[str, _GivenSplit])
    except msgspec.DecodeError as error:
        raise ValueError(
            f'Given splits must read {{"NAME": {{"train": [rows], "test": [rows]}}}}: {error}.'
        ) from None


def _checked(dataset: str, split: _GivenSplit, n_rows: int) -> Split:
    rows = split.train + split.test
    if not (split.train and split.test) or min(rows) < 0 or max(rows) >= n_rows:
        raise ValueError(f"The split of {dataset} needs train and test rows in 0-{n_rows - 1}.")
    if shared := set(split.train) & set(split.test):
        raise ValueError(f"The split of {dataset} has row {min(shared)} in both train and test.")
    return np.array(split.train), np.array(split.test)
