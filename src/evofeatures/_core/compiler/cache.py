"""Compiled kernels on disk: a file for each, named after everything that its code depends on.

Numba's own cache is keyed by the install path and the time of one file, misses edits to a callee,
and shares an index between signatures that two processes can corrupt.
"""

import contextlib
import hashlib
import pickle
import sys
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize

from evofeatures._core.files import write_atomically
from evofeatures._core.kernel_cache import cache_folder

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(caching.NullCache):
    """One kernel's cache. If a file is missing, damaged or unwritable, the kernel is compiled."""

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
    """Hash the file's name with its content, so that one kernel's code never runs as another's."""
    return hashlib.sha256(path.name.encode() + payload).digest()


def digest(signature: Any, *more: Any) -> str:
    return hashlib.sha256(repr((_type_key(signature), more)).encode()).hexdigest()[:16]


def _type_key(kind: Any) -> Any:
    """A Numba type's name, plus a named tuple's module and fields, which its code depends on."""
    if isinstance(kind, tuple | numba.types.BaseTuple):
        module = getattr(getattr(kind, "instance_class", None), "__module__", "")
        return module, getattr(kind, "fields", ()), [_type_key(part) for part in kind]
    return str(kind)
