"""The one way to compile a kernel: its flags and its on-disk cache."""

import contextlib
import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_OWN_IMPORT = re.compile(r"^from evofeatures\.([\w.]+) import", re.MULTILINE)
_FLAGS = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Without reference counts, threads that share an array do not contend for its counter. The
    # price is that a kernel cannot allocate: its caller owns every output and scratch array.
    "_nrt": False,
}


def kernel(function: Function) -> Function:
    """Compile `function` with exact floating-point semantics."""
    return _compile(function, fastmath=False)


def summing_kernel(function: Function) -> Function:
    """Compile `function` so that its sums may be reordered and vectorised. NaN checks hold."""
    return _compile(function, fastmath={"contract", "reassoc"})


def inlined(function: Function) -> Function:
    """Compile a small helper into the body of each kernel that calls it."""
    return numba.njit(function, forceinline=True, fastmath=False, **_FLAGS)


def _compile(function: Function, **flags: Any) -> Function:
    compiled = numba.njit(function, **flags, **_FLAGS)
    # Numba notices edits to a kernel's own file only, so the folder is named after all the source
    # that the kernel can reach.
    configured = numba.config.CACHE_DIR
    root = Path(configured or platformdirs.user_cache_dir("evofeatures"))
    numba.config.CACHE_DIR = str(root / _fingerprint(Path(function.__code__.co_filename)))
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in each process.
        compiled.enable_caching()
    numba.config.CACHE_DIR = configured
    return compiled


@functools.cache
def _fingerprint(path: Path) -> str:
    """Hash a source file with every file of this package that it imports, directly or not."""
    source = path.read_text(encoding="utf-8")
    imported = (_PACKAGE / f"{name.replace('.', '/')}.py" for name in _OWN_IMPORT.findall(source))
    parts = [source, *(_fingerprint(file) for file in imported if file.exists())]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]
