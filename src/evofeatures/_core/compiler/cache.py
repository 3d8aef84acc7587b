"""Compiled kernels on disk: a file for each, named after everything that its code depends on.

Numba's own cache is keyed by the install path and the time of one file, misses edits to a callee,
and shares an index between signatures that two processes can corrupt.
"""

import contextlib
import functools
import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, serialize

from evofeatures._core.files import check_writable, write_atomically

_PACKAGE = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(r"^from evofeatures\.([\w.]+) import", re.MULTILINE)
_MAKE_NO_CODE = ("_core.files",)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    return Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("evofeatures"))


def can_write() -> bool:
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        check_writable(cache_folder() / "kernel")
    except (OSError, ValueError):
        return False
    return True


class KernelCache(caching.NullCache):
    """A missing, damaged or unwritable file only means that the kernel is compiled."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        path = self._path(signature, context.codegen())
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if _checksum(path, payload) != checksum:
            return None
        shared_calls, parts = pickle.loads(payload)
        for module, name, arguments in shared_calls:  # Their symbols must be there to link to.
            getattr(sys.modules[module], name).compile(arguments)
        return compiler.CompileResult._rebuild(context, *parts)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # Such code holds addresses of this process.
            return
        path = self._path(signature, compiled.codegen)
        payload = serialize.dumps((compiled.library.shared_calls, compiled._reduce()))
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, _checksum(path, payload) + payload)

    def is_empty(self, codegen: Any) -> bool:
        return not any(cache_folder().glob(f"{self._stem(codegen)}-*.kernel"))

    def _path(self, signature: Any, codegen: Any) -> Path:
        return cache_folder() / f"{self._stem(codegen)}-{digest(signature)}.kernel"

    def _stem(self, codegen: Any) -> str:
        function = self._function
        tools = (numba.__version__, sys.implementation.cache_tag, codegen.magic_tuple())
        return f"{function.__name__}-{digest((), function.__module__, function.fingerprint, tools)}"


def _checksum(path: Path, payload: bytes) -> bytes:
    """With the name, so that one kernel's code is never run as another's."""
    return hashlib.sha256(path.name.encode() + payload).digest()


def digest(signature: Any, *more: Any) -> str:
    return hashlib.sha256(repr((_spelled(signature), more)).encode()).hexdigest()[:16]


def _spelled(kind: Any) -> Any:
    """A type's name leaves out a named tuple's module and fields, which its code depends on."""
    if isinstance(kind, tuple | numba.types.BaseTuple):
        module = getattr(getattr(kind, "instance_class", None), "__module__", "")
        return module, getattr(kind, "fields", ()), [_spelled(part) for part in kind]
    return str(kind)


def fingerprint(function: Callable[..., Any]) -> str:
    """Changes whenever the source that the function's machine code depends on does."""
    return _file_fingerprint(Path(function.__code__.co_filename))


@functools.cache
def _file_fingerprint(path: Path) -> str:
    """Hash a source file with every file of this package that it imports, directly or not."""
    source = path.read_text(encoding="utf-8")
    names = [name for name in _OWN_IMPORT.findall(source) if name not in _MAKE_NO_CODE]
    imported = (_PACKAGE / f"{name.replace('.', '/')}.py" for name in names)
    parts = [source, *(_file_fingerprint(file) for file in imported if file.exists())]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]
