"""Gives every kernel to LLVM's AArch64 back end. Nothing is run there.

Run it as a processor with AVX2 and FMA: the kernels then take the branches that AArch64 takes.
"""

import sys

import llvmlite.binding as llvm

from evofeatures._cli.compile import compile as compile_kernels
from evofeatures._core import lanes
from evofeatures._core.compiler.dispatcher import Kernel

TRIPLE = "aarch64-unknown-linux-gnu"

assert lanes.HAS_FMA and not lanes.MANY_REGISTERS
compile_kernels(jobs=1)
llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
machine = llvm.Target.from_triple(TRIPLE).create_target_machine(features="+neon")
modules = [module for name, module in sys.modules.items() if name.startswith("evofeatures.")]
kernels = {v for module in modules for v in vars(module).values() if Kernel in type(v).__mro__}
compiled = [(kernel, result) for kernel in kernels for result in kernel.overloads.values()]
assert compiled
for kernel, result in compiled:
    code = result.library._get_module_for_linking().clone()
    assert "@llvm.x86." not in str(code), kernel
    code.triple, code.data_layout = TRIPLE, str(machine.target_data)
    code.verify()
    assert f"{result.fndesc.llvm_func_name}:" in machine.emit_assembly(code), kernel
print(f"{len(compiled)} kernels compile for {TRIPLE}.")
