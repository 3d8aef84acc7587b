"""Keeps a running search in a file, from which another process can finish it."""

import hashlib
import time
import warnings
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np

from evofeatures._core.files import check_writable, write_atomically
from evofeatures._core.stored import pack, unpack
from evofeatures._search.loop import Budget, StateMaker

VERSION = 3
_MAGIC = b"evofeatures-checkpoint\n"
_LEAST_INTERVAL = 1.0  # Seconds between writes.
_MOST_OVERHEAD = 0.05  # The share of the search's time that writing may take.


class Problem(NamedTuple):
    """What a fit was given. A checkpoint or a warm start is valid only for the same problem."""

    data: str  # A digest.
    settings: dict[str, str]  # The repr of each parameter that is not at its default.


class WarmStart(NamedTuple):
    """Where a search begins. With no `state`, it starts afresh."""

    problem: Problem
    seed: int
    state: Any = None


class _Envelope(msgspec.Struct):
    """The part of the file that is the same in every version."""

    version: int
    checksum: str
    content: bytes


class Content(msgspec.Struct):
    """What a checkpoint file holds: the problem, the seed and the search's state."""

    problem: Problem
    seed: int
    state: Any  # With `arrays`, what `pack` gives.
    arrays: list[Any]


class OtherData(Exception):
    """A checkpoint was not written for the rows of this fit."""


class Migration(Protocol):
    """Reads a checkpoint of an earlier version for one fit."""

    def settings(self, stored: dict[str, str]) -> dict[str, str]:
        """The stored settings, as this release would have written them."""

    def state(self, content: Content, version: int) -> Any:
        """The warm state for today's search. Raises `OtherData`."""


def digest(data: Iterable[Any]) -> str:
    """A hash of some arrays and plain values."""
    running = hashlib.sha256()
    for part in data:
        is_array = isinstance(part, np.ndarray)
        running.update(repr(part.shape if is_array else part).encode())
        if is_array:
            running.update(np.ascontiguousarray(part).data)
    return running.hexdigest()


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint file, and whether the fit should resume from it."""

    path: Path
    resume: bool

    def check(self) -> None:
        check_writable(self.path)
        if self.path.exists() and not self.resume:
            raise ValueError(
                f"The checkpoint {self.path} exists. Pass --resume to continue from it, or delete "
                "it to start again."
            )

    def attach(self, start: WarmStart, budget: Budget, migration: Migration) -> WarmStart:
        """Make `budget` write checkpoints. Returns the saved start if there is one, or `start`."""
        self.check()
        if self.path.exists():
            start = self._read(start.problem, migration)
        due = 0.0

        def keep(state: StateMaker) -> None:
            nonlocal due
            if (began := time.perf_counter()) >= due:
                self._write(start._replace(state=state()))
                seconds = time.perf_counter() - began
                due = began + max(_LEAST_INTERVAL, seconds / _MOST_OVERHEAD)

        budget.keep = keep
        return start

    def _write(self, point: WarmStart) -> None:
        content = msgspec.msgpack.encode(Content(point.problem, point.seed, *pack(point.state)))
        content = zlib.compress(content, level=1)  # Tables of hashes are mostly zeros.
        envelope = _Envelope(VERSION, hashlib.sha256(content).hexdigest(), content)
        try:
            write_atomically(self.path, _MAGIC + msgspec.msgpack.encode(envelope))
        except OSError as error:  # The search is worth more than its checkpoint.
            message = f"Cannot update the checkpoint {self.path}: {error.strerror}."
            warnings.warn(f"{message} The search goes on.", stacklevel=1)

    def _read(self, problem: Problem, migration: Migration) -> WarmStart:
        """Load the saved search. Raises ValueError if it had other settings or data."""
        envelope = self._verified()
        content = msgspec.msgpack.decode(zlib.decompress(envelope.content), type=Content)
        theirs, ours = content.problem.settings, problem.settings
        if is_earlier := envelope.version < VERSION:
            theirs = migration.settings(theirs)
        if changed := sorted({name for name, _ in theirs.items() ^ ours.items()}):
            was = ", ".join(f"{name} was {theirs.get(name, 'the default')}" for name in changed)
            raise ValueError(f"The checkpoint {self.path} is from other settings: {was}.")
        if is_earlier:
            try:
                return WarmStart(problem, content.seed, migration.state(content, envelope.version))
            except OtherData:
                raise ValueError(
                    f"The checkpoint {self.path} is from other data, or from a table that "
                    f"evofeatures 0.{envelope.version} read in another way."
                ) from None
        if content.problem.data != problem.data:
            raise ValueError(f"The checkpoint {self.path} is from other data.")
        return WarmStart(problem, content.seed, unpack(content.state, content.arrays))

    def _verified(self) -> _Envelope:
        """Read the file, and check its signature, version and checksum."""
        damaged = ValueError(f"The checkpoint {self.path} is truncated or damaged.")
        with self.path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise ValueError(f"{self.path} is not an evofeatures checkpoint.")
            try:
                envelope = msgspec.msgpack.decode(file.read(), type=_Envelope)
            except (msgspec.DecodeError, UnicodeDecodeError):
                raise damaged from None
        if envelope.version > VERSION:
            raise ValueError(
                f"The checkpoint {self.path} has format version {envelope.version}, newer than the "
                f"version {VERSION} that this release reads. Upgrade evofeatures."
            )
        if hashlib.sha256(envelope.content).hexdigest() != envelope.checksum:
            raise damaged
        return envelope
