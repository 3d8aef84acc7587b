"""Where the commands' words go: results to stdout or a file, notes to stderr."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any


def note(message: str) -> None:
    """Print a message to stderr."""
    print(message, file=sys.stderr)


def print_json(result: Any) -> None:
    """Print plain data, dataclasses and NumPy values as JSON. NaN becomes null."""
    import msgspec

    text = msgspec.json.encode(result, enc_hook=lambda value: value.tolist())
    emit(msgspec.json.format(text).decode() + "\n")


def print_columns(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns that are never wrapped or cut, so that they can be searched."""
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def emit(text: str, path: Path | None = None) -> None:
    """Write UTF-8 to `path`, atomically, or else to stdout."""
    from evofeatures._core.files import write_atomically

    if path is None or str(path) == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    else:
        write_atomically(path, text)
