"""Writes files so that a failure never damages the one that was there."""

import contextlib
import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextlib.contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` only if the block ends without error."""
    target = Path(path).resolve()  # Write through a symbolic link, not over it.
    temporary = _temporary_beside(target)
    try:
        if _is_stream(Path(path)):
            with open(path, "wb") as stream:
                yield stream
            return
        with open(temporary, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
    except OSError as error:
        # Report the user's path: the error names the temporary file or, on a full disk, none.
        if error.filename == str(temporary) or (error.errno in _FULL and not error.filename):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def write_atomically(path: StrPath, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def check_writable(path: StrPath) -> None:
    """Fail now, rather than after a long search, if `path` cannot be written."""
    if Path(path).is_dir():
        raise ValueError(f"Cannot write {path}: it is a folder.")
    if _is_stream(Path(path)):
        return
    try:
        # Not a TemporaryFile: on Windows, that retries almost for ever in a read-only folder.
        temporary = _temporary_beside(Path(path).resolve())
        temporary.touch(exist_ok=False)
        temporary.unlink()
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}.") from None


def _temporary_beside(target: Path) -> Path:
    return target.parent / f".{uuid.uuid4().hex}.part"


def _is_stream(path: Path) -> bool:
    """A pipe or a device such as /dev/stdout, which must be written to and never replaced."""
    return path.exists() and not path.is_file()
