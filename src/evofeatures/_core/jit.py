"""The one way to compile a kernel: its flags and its on-disk cache."""

from collections.abc import Callable
from typing import Any, TypeVar

from evofeatures._core.compiler.dispatcher import Kernel, SharedKernel

Function = TypeVar("Function", bound=Callable[..., Any])

_FLAGS = {
    "nopython": True,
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


def shared_kernel(function: Function) -> Function:
    """A large `kernel` that several others call. It is compiled once, and not into each."""
    return SharedKernel(function, {"fastmath": False} | _FLAGS)


def summing_kernel(function: Function) -> Function:
    """Compile `function` so that its sums may be reordered and vectorised. NaN checks hold."""
    return _compile(function, fastmath={"contract", "reassoc"})


def inlined(function: Function) -> Function:
    """Compile a small helper into the body of each kernel that calls it."""
    return _compile(function, forceinline=True, fastmath=False)


def _compile(function: Function, **flags: Any) -> Function:
    return Kernel(function, flags | _FLAGS)
