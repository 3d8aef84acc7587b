"""Compiles a kernel and the helpers that it calls as one unit.

Left to itself, Numba gives every function a Python wrapper, optimises it and makes its machine
code, and then does both again inside each caller, at every level of calls. Here a helper is only
translated to LLVM's form. The kernel that Python calls links its helpers and optimises them once.
"""

import functools
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from numba.core import (
    codegen,
    compiler,
    compiler_machinery,
    itanium_mangler,
    typed_passes,
    untyped_passes,
)

from evofeatures._core.compiler.cache import digest
from evofeatures._core.compiler.lowering import LeanLower

# For closures, `with` blocks, `literal_unroll` and array expressions, which kernels do without.
_NEEDLESS_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
)


class Pipeline(compiler.Compiler):
    """Numba's pipeline without the passes that kernels do not need, and with `LeanLower`."""

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.func_id.unique_id = state.func_id.func.fingerprint
        state.targetctx.mangler = _symbol
        state.typingctx = _caching_context(state.typingctx)
        kind = _HelperCode if state.flags.no_compile else _KernelCode
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_LeanLowering if step is typed_passes.NativeLowering else step, label)
            for step, label in pipeline.passes
            if step not in _NEEDLESS_PASSES
        ]
        pipeline.finalize()
        return [pipeline]


class _CachingTypingContext:
    """Caches type resolution, which Numba repeats for each `+` and subscript on every pass."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._resolve = functools.cache(lambda *call: context.resolve_function_type(*call, {}))
        self.resolve_getattr = functools.cache(context.resolve_getattr)
        self.resolve_setitem = functools.cache(context.resolve_setitem)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords:
            return self._context.resolve_function_type(function, arguments, keywords)
        return self._resolve(function, tuple(arguments))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


_caching_context = functools.cache(_CachingTypingContext)


def _symbol(name: str, arguments: Any, *, abi_tags: Any = (), uid: Any = None) -> str:
    """A symbol's name, free of Numba's counters, so that code cached by two processes can link."""
    return itanium_mangler.mangle(name, (), uid=digest(tuple(arguments), abi_tags, uid))


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _LeanLowering(typed_passes.NativeLowering):
    _name = "evofeatures_lowering"
    lowering_class = LeanLower


class SharedCall(NamedTuple):
    """Stands in a caller's list of libraries for a kernel that has machine code of its own."""

    module: str
    name: str
    signature: tuple[Any, ...]

    def _ensure_finalized(self) -> None:
        pass


class _HelperCode(codegen.JITCodeLibrary):
    """Unoptimised code, and the libraries that it calls."""

    def _optimize_functions(self, ll_module: Any) -> None:
        pass

    def finalize(self) -> None:
        self._finalized = True


class _KernelCode(_HelperCode):
    """A kernel that Python calls. It links its helpers in, and optimises them together."""

    def finalize(self) -> None:
        module, called = self._final_module, _all_called(self)
        self.shared_calls = [library for library in called if isinstance(library, SharedCall)]
        own = {function.name for function in module.functions if not function.is_declaration}
        for library in called:
            if not isinstance(library, SharedCall):
                module.link_in(library._get_module_for_linking(), preserve=True)
        # What no other code can see, LLVM may drop, or strip of the arguments that it never reads.
        for function in module.functions:
            if not function.is_declaration and function.name not in own:
                function.linkage = llvm.Linkage.internal
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_unrolling = False  # Kernels unroll by hand where it pays.
        passes = llvm.create_pass_builder(self._codegen._tm, tuning)
        passes.getModulePassManager().run(module, passes)
        self._finalize_final_module()


def _all_called(library: Any) -> list[Any]:
    """Every library that `library` reaches, callers first, as the linker drops unused code."""
    ordered: dict[Any, None] = {}

    def visit(caller: Any) -> None:
        for callee in caller._linking_libraries if isinstance(caller, _HelperCode) else ():
            if callee not in ordered:
                visit(callee)
                ordered[callee] = None

    visit(library)
    return list(reversed(ordered))
