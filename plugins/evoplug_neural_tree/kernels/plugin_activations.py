"""Lets kernels call plugins' activations, through a table of addresses.

The kernels are then the same whatever is installed, so their disk cache stays valid.
"""

from contextlib import suppress
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.extending import intrinsic

import evoplug as ep
from evoplug.jit import helper
from evoplug_neural_tree.kernels.labels import Activation, activation_code

CODE, FUNCTION, SLOPE = range(3)
_MOST = 256
_SYMBOL = "evoplug_activation_table"
_table = np.zeros((_MOST + 1, 3), np.int64)  # A row of zeros ends it.
_linked: dict[str, tuple[Any, ...]] = {}  # Keeps the compiled code alive.
binding.add_symbol(_SYMBOL, _table.ctypes.data)


def link(name: str) -> Activation:
    """Compile the activation that a plugin registered as `name`, unless that has been done."""
    if name not in _linked:
        activation = ep.registry.create("activation", name)
        code = activation_code(name)
        if len(_linked) == _MOST or code in _table[:, CODE]:
            raise ep.PluginError(f"The activation {name!r} has no code of its own left. Rename it.")
        try:
            compile_one = numba.cfunc("float64(float64)", error_model="numpy")
            compiled = [compile_one(f) for f in (activation.function, activation.slope)]
        except Exception as error:
            raise ep.PluginError(
                f"The activation {name!r} must be an Activation of two Python functions that "
                f"numba can compile, but: {error}"
            ) from error
        _table[len(_linked)] = code, *(function.address for function in compiled)
        _linked[name] = activation, compiled
    linked: Activation = _linked[name][0]
    return linked


@intrinsic  # type: ignore[untyped-decorator]
def _entry(_typing_context: Any, _place: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        module = builder.module
        table = module.globals.get(_SYMBOL) or ir.GlobalVariable(module, ir.IntType(64), _SYMBOL)
        return builder.load(builder.gep(table, [arguments[0]]))

    return numba.int64(numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def call(_typing_context: Any, _address: Any, _value: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()]).as_pointer()
        return builder.call(builder.inttoptr(arguments[0], kind), [arguments[1]])

    return numba.float64(numba.int64, numba.float64), generate


@helper
def address(code: int, which: int) -> int:
    """Where the `FUNCTION` or the `SLOPE` of the activation with this code is, or else 0."""
    row = 0
    while _entry(row) != 0 and _entry(row) != code:
        row += 3
    entry: int = _entry(row + which)
    return entry


# A worker gets trees as bare labels, so it must know every installed activation already.
for _name in ep.registry.names("activation"):
    with suppress(ep.PluginError):  # It is raised again if that activation is used.
        link(_name)
