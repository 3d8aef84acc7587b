"""The one way to compile a kernel: its flags and its on-disk cache.

Rules for a kernel:

- It releases the GIL, cannot allocate and has no bounds checks. Closures, `with` blocks and array
  expressions do not compile. An intrinsic uses only `numba.extending` and `cgutils`.
- A `kernel` that another calls is linked into it. Make a large one with several callers a
  `shared_kernel`.
- Import from other modules with `from evofeatures... import`. A kernel's cache file is named after
  the source reached that way, so an edited callee cannot leave a stale kernel.
- Run it with `Threads.share` or `Threads.share_by_ticket`, in short calls so that Ctrl-C is prompt.
  Numba's own `parallel=True` is not safe under fork or under several Python threads.
- `seeds.py` names its random streams, and `lanes.py` gives it SIMD vectors.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba

from evofeatures._core.kernel_cache import cache_folder, can_write, fingerprint
from evofeatures._core.numba_versions import uses_own_compiler

Function = TypeVar("Function", bound=Callable[..., Any])

_FLAGS = {"nopython": True, "nogil": True, "error_model": "numpy", "fastmath": False}
_PRIVATE_FLAGS = {
    "no_cfunc_wrapper": True,
    # Without reference counts, threads that share an array do not contend for its counter. The
    # price is that a kernel cannot allocate: its caller owns every output and scratch array.
    "_nrt": False,
}


def kernel(function: Function) -> Function:
    """Compile `function` with exact floating-point semantics."""
    return _compile(function)


def shared_kernel(function: Function) -> Function:
    """A large `kernel` that several others call. It is compiled once, and not into each."""
    return _compile(function, is_shared=True)


def summing_kernel(function: Function) -> Function:
    """Compile `function` so that its sums may be reordered and vectorised. NaN checks hold."""
    return _compile(function, fastmath={"contract", "reassoc"})


def inlined(function: Function) -> Function:
    """Compile a small helper into the body of each kernel that calls it."""
    return _compile(function, forceinline=True)


def _compile(function: Function, is_shared: bool = False, **flags: Any) -> Function:
    if not uses_own_compiler():
        return _stock_jit(function, _FLAGS | flags)
    from evofeatures._core.compiler.dispatcher import Kernel, SharedKernel

    return (SharedKernel if is_shared else Kernel)(function, _FLAGS | _PRIVATE_FLAGS | flags)


def _stock_jit(function: Function, flags: dict[str, Any]) -> Function:
    """Compile with Numba's documented options alone.

    Its cache misses edits to a callee, so each version of the source gets a folder of its own.
    """
    source = fingerprint(Path(function.__code__.co_filename))
    is_cached, users_folder = can_write(), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder() / f"numba-{numba.__version__}-{source}")
    try:
        return numba.jit(function, cache=is_cached, **flags)
    finally:
        numba.config.CACHE_DIR = users_folder
