"""The objects that the kernel decorators return, which compile a function when it is called."""

import contextlib
import functools
import gc
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numba.core import compiler, registry, types
from numba.core.typing.templates import AbstractTemplate

from evofeatures._core.compiler.cache import KernelCache
from evofeatures._core.compiler.pipeline import Pipeline, SharedCall
from evofeatures._core.kernel_cache import fingerprint


class Kernel(registry.CPUDispatcher):
    """A compiled function: cached on disk if Python calls it, linked in if a kernel does."""

    def __init__(self, py_func: Any, targetoptions: dict[str, Any], **_: Any) -> None:
        super().__init__(py_func, targetoptions=targetoptions, pipeline_class=Pipeline)
        # Read now: the file may be replaced, by an upgrade, while this process runs.
        sources = Path(py_func.__code__.co_filename), Path(__file__)
        py_func.fingerprint = "".join(map(fingerprint, sources))
        self._cache = KernelCache(py_func)
        self._as_callee: dict[tuple[Any, ...], Any] = {}

    def compile(self, sig: Any) -> Any:
        with _collector_paused():
            return super().compile(sig)

    def was_never_compiled(self) -> bool:
        """Whether this machine's cache lacks the kernel, for all types of arguments."""
        return self._cache.is_empty(self.targetctx.codegen())

    @functools.cached_property
    def _numba_type_(self) -> Any:
        def generic(_: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            args = tuple(map(_widened, args))
            if args not in self._as_callee and not keywords:
                done, library = self._compile_for_caller(args)
                self.targetctx.insert_user_function(self, done.fndesc, [library])
                self._as_callee[args] = done.signature
            return self._as_callee.get(args)

        members = {"key": self, "generic": generic, "_no_unliteral": False}
        return types.Function(type(self.__name__, (AbstractTemplate,), members))

    def _compile_for_caller(self, args: tuple[Any, ...]) -> tuple[Any, Any]:
        flags = compiler.Flags()
        self.targetdescr.options.parse_as_flags(flags, self.targetoptions)
        flags.no_cpython_wrapper = flags.no_compile = True
        contexts = self.typingctx, self.targetctx
        done = compiler.compile_extra(
            *contexts, self.py_func, args, None, flags, {}, pipeline_class=Pipeline
        )
        return done, done.library


class SharedKernel(Kernel):
    """A kernel that other kernels call as one copy of machine code, without linking it in."""

    def _compile_for_caller(self, args: tuple[Any, ...]) -> tuple[Any, Any]:
        self.compile(args)
        return self.overloads[args], SharedCall(self.py_func.__module__, self.__name__, args)


def _widened(kind: Any) -> Any:
    """Map literals and signed integers to their widest type, so one signature serves them all."""
    kind = types.unliteral(kind)
    return types.int64 if kind in types.signed_domain else kind


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause garbage collection, which would scan all of SciPy many times while compiling."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
