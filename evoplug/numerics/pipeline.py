"""Compiles with numba, but runs LLVM only once for each function that Python calls.

numba optimises a function and makes its machine code, and does both again inside every caller, so
a helper five calls deep is compiled five times. Here a function first becomes a part, which is
LLVM's intermediate code and no more. A call from Python links the parts that it reaches.

This leans on numba's internals, so `compiling` uses it only with versions that it was tested on.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import codegen, compiler, compiler_machinery, ir, typed_passes, types
from numba.core.types.containers import BaseTuple
from numba.core.types.misc import unliteral

# Otherwise LLVM uses half of each register on Intel's processors with AVX-512.
_WIDEST_VECTORS = '"prefer-vector-width"="512"'
_VIEWS = {"getitem", "static_getitem", "getattr", "exhaust_iter", "build_tuple", "cast"}


def jit(function: Callable[..., Any], forceinline: bool = False, **options: Any) -> Any:
    """As `numba.njit`."""
    # Inlining is not passed as an option, or numba would compile its own library for each choice.
    to_part = partial(_PartCompiler, forceinline)
    parts = numba.njit(pipeline_class=to_part, no_cpython_wrapper=True, **options)(function)
    whole = numba.njit(pipeline_class=partial(_Linker, parts), **options)(function)

    def call_template(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return parts.get_call_template(tuple(map(_general, arguments)), keywords)

    # Compiled callers get the parts.
    whole.get_call_template = call_template
    whole.get_overload = parts.get_overload
    whole._compiling_counter = parts._compiling_counter  # By which numba recognises recursion.
    return whole


def _general(kind: Any) -> Any:
    """One type for constants and all signed integers, so that a part is compiled once for them."""
    kind = unliteral(kind)
    return types.int64 if kind in types.signed_domain else kind


class _Part(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A function's intermediate code, with that of all it calls."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration:
                set.add(function.attributes, _WIDEST_VECTORS)  # Its own `add` knows no such name.
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout
        self._tidy(module)

    def _tidy(self, module: Any) -> None:
        """Inline the helpers, and drop the reference counting that then cancels out."""
        passes = llvm.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(module, self.codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Whole(_Part):
    """Machine code that Python can call."""

    _finalize_final_module = codegen.JITCodeLibrary._finalize_final_module

    def _optimize_final_module(self) -> None:
        module = self._final_module
        for function in module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal  # Lets LLVM drop unused arguments.
        self._tidy(module)
        passes, builder = self.codegen._module_pass_manager()
        passes.run(module, builder)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _PartLowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "evoplug_part_lowering"

    def run_pass(self, state: Any) -> Any:
        state.flags.no_compile = True
        state.flags.forceinline = state.pipeline.is_inlined
        state.library = _Part(state.targetctx.codegen(), state.func_id.func_qualname)
        if _only_borrows(state):
            state.targetctx = state.targetctx.subtarget(enable_nrt=False)
        return super().run_pass(state)


class _PartCompiler(compiler.CompilerBase):  # type: ignore[misc]
    def __init__(self, is_inlined: bool, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.is_inlined = is_inlined

    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_PartLowering if step is typed_passes.NativeLowering else step, description)
            for step, description in manager.passes
        ]
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        part = super().compile_extra(function)
        key = [0].copy  # numba looks a callee up by its entry point, which must be a built-in.
        part.target_context.insert_user_function(key, part.fndesc, [part.library])
        return part._replace(entry_point=key)


class _Linker(compiler.CompilerBase):  # type: ignore[misc]
    """Stands in for numba's compiler, and makes a whole of a function's part."""

    def __init__(self, parts: Any, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.parts = parts

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state = self.state
        with _collector_paused():
            self.parts.compile(state.args)
        part = self.parts.overloads[tuple(state.args)]
        context = state.targetctx
        library = _Whole(context.codegen(), function.__qualname__)
        library.enable_object_caching()
        library.add_linking_library(part.library)
        described = library, part.fndesc, part.environment
        with context.push_code_library(library):
            context.create_cpython_wrapper(*described, part.call_helper, state.flags.release_gil)
        entry_point = context.get_executable(*described)
        return part._replace(
            target_context=context, library=library, entry_point=entry_point, metadata={}
        )


def _only_borrows(state: Any) -> bool:
    """Whether all of a function's arrays are views of its arguments, which need no counting."""

    def is_counted(kind: Any) -> bool:
        return bool(state.targetctx.data_model_manager[kind].contains_nrt_meminfo())

    def is_plain(kind: Any) -> bool:
        if isinstance(kind, BaseTuple):
            return all(map(is_plain, kind))
        return isinstance(kind, types.Array) or not is_counted(kind)

    def may_allocate(statement: Any) -> bool:
        kinds = [state.typemap[variable.name] for variable in statement.list_vars()]
        n_counted = sum(map(is_counted, kinds))
        if not isinstance(statement, ir.Assign):  # Assigning one array to another may copy it.
            return n_counted > 1
        if not isinstance(statement.value, ir.Expr):
            return False
        if not is_counted(state.typemap[statement.target.name]):
            return False
        return statement.value.op not in _VIEWS or n_counted > 2  # Such as an array of indices.

    if is_counted(state.return_type) or not all(map(is_plain, state.args)):
        return False
    blocks = state.func_ir.blocks.values()
    return not any(may_allocate(statement) for block in blocks for statement in block.body)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """numba makes millions of objects, and searching them for cycles takes a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
