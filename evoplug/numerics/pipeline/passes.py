"""The decorator, and the steps by which it compiles a function."""

import gc
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from inspect import iscode
from typing import Any

import numba
from numba.core import compiler, compiler_machinery, ir, typed_passes, types, untyped_passes
from numba.core.types.misc import StringLiteral, unliteral

from evoplug.numerics.pipeline.inference import Inference
from evoplug.numerics.pipeline.linking import Entry, Kernel, Part
from evoplug.numerics.pipeline.lowering import DirectLower

_register = compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)


def jit(function: Callable[..., Any], forceinline: bool = False, **options: Any) -> Any:
    """As `numba.njit`."""
    # Inlining is not passed as an option, or numba would compile its own library for each choice.
    to_part = partial(_PartCompiler, forceinline)
    parts = numba.njit(pipeline_class=to_part, no_cpython_wrapper=True, **options)(function)
    entry = numba.njit(pipeline_class=partial(_Linker, parts), **options)(function)

    def call_template(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return parts.get_call_template(tuple(map(_general, arguments)), keywords)

    # Compiled callers get the parts.
    entry.get_call_template = call_template
    entry.get_overload = parts.get_overload
    entry._compiling_counter = parts._compiling_counter  # By which numba recognises recursion.
    return entry


def _general(kind: Any) -> Any:
    """One type for constants and all signed integers, so that a part is compiled once for them."""
    kind = unliteral(kind)
    return types.int64 if kind in types.signed_domain else kind


@_register
class _Rewrites(typed_passes.NopythonRewrites):  # type: ignore[misc]
    """Runs only where there is arithmetic on whole arrays to fuse, or a field's name to look up."""

    _name = "evoplug_rewrites"

    def run_pass(self, state: Any) -> Any:
        kinds = state.typemap
        is_needed = any(isinstance(kind, StringLiteral) for kind in kinds.values()) or any(
            isinstance(statement.value, ir.Expr)
            and statement.value.op in ("unary", "binop")
            and isinstance(kinds[statement.target.name], types.Array)
            for block in state.func_ir.blocks.values()
            for statement in block.find_insts(ir.Assign)
        )
        return is_needed and super().run_pass(state)


@_register
class _PartLowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "evoplug_part_lowering"
    lowering_class = DirectLower

    def run_pass(self, state: Any) -> Any:
        state.flags.no_compile = True
        state.flags.forceinline = state.pipeline.is_inlined
        library = Part if state.pipeline.is_inlined else Kernel
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        super().run_pass(state)
        state.library.symbol = state.cr.fndesc.mangled_name
        state.library.environments[state.cr.env.env_name] = state.cr.env
        return True


class _PartCompiler(compiler.CompilerBase):  # type: ignore[misc]
    def __init__(self, is_inlined: bool, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.is_inlined = is_inlined

    def define_pipelines(self) -> list[Any]:
        identity = self.state.func_id
        # numba numbers its symbols from 1, and cached code from other processes meets these.
        identity.unique_id = secrets.randbits(63)
        swaps: dict[Any, Any] = {
            typed_passes.NopythonTypeInference: Inference,
            typed_passes.NopythonRewrites: _Rewrites,
            typed_passes.NativeLowering: _PartLowering,
        }
        if not any(map(iscode, identity.code.co_consts)) and "array" not in identity.code.co_names:
            # It inlines inner functions, and the lists that `np.array` is given.
            swaps[untyped_passes.InlineClosureLikes] = None
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        steps = [(swaps.get(step, step), description) for step, description in manager.passes]
        manager.passes = [(step, description) for step, description in steps if step]
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        part = super().compile_extra(function)
        key = [0].copy  # numba looks a callee up by its entry point, which must be a built-in.
        part.target_context.insert_user_function(key, part.fndesc, [part.library])
        return part._replace(entry_point=key)


class _Linker(compiler.CompilerBase):  # type: ignore[misc]
    """Stands in for numba's compiler, and lets Python call a function's part."""

    def __init__(self, parts: Any, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.parts = parts

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        with _collector_paused():
            return self._linked(function)

    def _linked(self, function: Callable[..., Any]) -> Any:
        state = self.state
        self.parts.compile(state.args)
        part = self.parts.overloads[tuple(state.args)]
        context = state.targetctx
        library = Entry(context.codegen(), function.__qualname__)
        library.enable_object_caching()
        library.add_linking_library(part.library)
        described = library, part.fndesc, part.environment
        with context.push_code_library(library):
            context.create_cpython_wrapper(*described, part.call_helper, state.flags.release_gil)
        entry_point = context.get_executable(*described)
        return part._replace(
            target_context=context,
            library=library,
            entry_point=entry_point,
            metadata={},
            reload_init=[*part.reload_init, *library.loaders()],
        )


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
