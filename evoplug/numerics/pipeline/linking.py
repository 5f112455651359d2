"""Makes machine code once for each kernel, however many others call it.

numba optimises a function and makes its machine code, and does both again inside every caller, so a
helper five calls deep is compiled five times. Here a function first becomes a part, which is LLVM's
intermediate code and no more. Helpers are inlined into kernels, and kernels call each other.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

# Otherwise LLVM uses half of each register on Intel's processors with AVX-512.
_WIDEST_VECTORS = '"prefer-vector-width"="512"'
# The kernels whose machine code is in this process, by symbol, with what that code points at.
_loaded: dict[str, Any] = {}


class Part(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A function's intermediate code, with that of its helpers."""

    def __init__(self, generator: Any, name: str) -> None:
        super().__init__(generator, name)
        self.kernels: dict[Kernel, None] = {}  # All that it reaches, callees first.
        self.environments: dict[str, Any] = {}  # Through which compiled code reaches Python.
        self._helpers: dict[Part, None] = {}

    def add_linking_library(self, library: Any) -> None:
        if library is rtsys.library:  # It is in every process already.
            return
        if not isinstance(library, Part):
            super().add_linking_library(library)
            return
        library._ensure_finalized()
        self.kernels |= library.kernels
        self.environments |= library.environments
        if isinstance(library, Kernel):
            self.kernels[library] = None
        else:
            self._helpers[library] = None

    def _own_module(self) -> Any:
        return super()._get_module_for_linking()

    def _get_module_for_linking(self) -> Any:
        """For a caller that numba compiles in its own way, and that needs all of the code."""
        module = self._own_module().clone()
        for kernel in reversed(self.kernels):
            module.link_in(kernel._own_module(), preserve=True)
        return module

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration:
                set.add(function.attributes, _WIDEST_VECTORS)  # Its own `add` knows no such name.
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Inline the helpers, and drop the reference counting that then cancels out."""
        for helper in self._helpers:
            self._final_module.link_in(helper._own_module(), preserve=True)
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                # LLVM may change how it is called, so later code must not find it by its name.
                function.linkage = llvm.Linkage.private
        passes = llvm.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(self._final_module, self.codegen._pass_builder())

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def _verify_declare_only_symbols(self) -> None:
        pass

    def _optimize_fully(self) -> None:
        passes, builder = self.codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class Kernel(Part):
    """A part that gets machine code of its own."""

    symbol: str

    def load(self) -> None:
        if self.symbol not in _loaded:
            self.enable_object_caching()
            self._optimize_fully()
            codegen.JITCodeLibrary._finalize_final_module(self)
            _loaded[self.symbol] = self.environments


class Entry(Part):
    """Machine code that Python can call."""

    _get_module_for_linking = Part._own_module

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        if self._helpers:  # Otherwise it only passes arguments on.
            self._optimize_fully()

    def _finalize_final_module(self) -> None:
        for kernel in self.kernels:
            kernel.load()
            self._dynamic_globals += kernel._dynamic_globals
        codegen.JITCodeLibrary._finalize_final_module(self)
        _connect(self.environments)

    def loaders(self) -> list[Callable[[], None]]:
        """What a process must call before it uses this code from the disk cache."""
        return [
            partial(_reload, kernel.symbol, kernel._get_compiled_object(), kernel.environments)
            for kernel in self.kernels
        ]

    def get_asm_str(self) -> str:
        return "".join([super().get_asm_str(), *(kernel.get_asm_str() for kernel in self.kernels)])


def _reload(symbol: str, machine_code: bytes, environments: dict[str, Any]) -> None:
    if symbol not in _loaded:
        engine = cpu_target.target_context.codegen()._engine._ee
        engine.add_object_file(llvm.ObjectFileRef.from_data(machine_code))
        _connect(environments)
        _loaded[symbol] = environments


def _connect(environments: dict[str, Any]) -> None:
    for name, environment in environments.items():
        cpu_target.target_context.codegen().set_env(name, environment)
