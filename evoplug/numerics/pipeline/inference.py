"""Type inference that works out each operation's type once.

numba asks anew for every statement in every round, and each time tries dozens of rules.
"""

import operator
from typing import Any

from numba.core import compiler_machinery, typed_passes, types
from numba.core.types.misc import unliteral

from evoplug.numerics.pipeline.built_ins import signature_of

_known: dict[tuple[Any, ...], Any] = {}


class _Remembering:
    """Stands in for numba's typing context while one function is typed."""

    def __init__(self, context: Any) -> None:
        self._context = context
        # What numba's library compiles depends on the caller's options, so it is not shared.
        self._known_here: dict[tuple[Any, ...], Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords:
            return self._context.resolve_function_type(function, arguments, keywords)
        known = self._known_here
        if _is_basic(function, arguments):
            known = _known
            arguments = tuple(map(unliteral, arguments))
        key = function, *arguments
        if known.get(key) is None:
            direct = signature_of(self._context, function, arguments)
            known[key] = direct or self._context.resolve_function_type(function, arguments, {})
        return known[key]

    def resolve_setitem(self, *arguments: Any) -> Any:
        if not _is_basic(operator.setitem, arguments):
            return self._context.resolve_setitem(*arguments)
        key = operator.setitem, *map(unliteral, arguments)
        if _known.get(key) is None:
            _known[key] = self._context.resolve_setitem(*key[1:])
        return _known[key]


def _is_basic(function: Any, arguments: Any) -> bool:
    """Whether it is arithmetic, indexing or counting, whose type no constant's value changes."""
    function = getattr(function, "typing_key", function)
    if function in (operator.getitem, operator.setitem, len):
        return bool(arguments) and type(arguments[0]) is types.Array
    is_operator = getattr(function, "__module__", None) in ("_operator", "math")
    return (is_operator or function in (range, bool, abs)) and all(
        isinstance(kind, types.Number | types.Boolean) for kind in arguments
    )


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class Inference(typed_passes.NopythonTypeInference):  # type: ignore[misc]
    _name = "evoplug_inference"

    def run_pass(self, state: Any) -> Any:
        context = state.typingctx
        state.typingctx = _Remembering(context)
        try:
            return super().run_pass(state)
        finally:
            state.typingctx = context
