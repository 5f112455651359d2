"""`LANES` numbers that a kernel keeps in vector registers, so that a long sum needs no stores.

numba's own vectoriser works on arrays, and writes a partial sum back after every term. The tables
here are C-contiguous, and no index is checked.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic, models, register_model

from evoplug.numerics.arrays import Floats

LANES = 32  # Eight AVX2 registers: enough separate sums to hide the latency of an addition.
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(numba.types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_Lanes)
class _Registers(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, kind: Any, table: Any, place: Any) -> Any:
    data = context.make_array(kind)(context, builder, table).data
    return builder.bitcast(builder.gep(data, [place]), _VECTOR.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def _load_in_llvm(_typing_context: Any, table: Any, _row: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        place = builder.mul(arguments[1], arguments[1].type(LANES))
        return builder.load(_address(context, builder, table, arguments[0], place), align=8)

    return _Lanes()(table, numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _store_in_llvm(_typing_context: Any, table: Any, _place: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, table, *arguments[:2]), align=8)
        return context.get_dummy_value()

    return numba.void(table, numba.int64, lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_add_in_llvm(_typing_context: Any, total: Any, _factor: Any, lanes: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        blank = _VECTOR(ir.Undefined)
        first = builder.insert_element(blank, arguments[1], ir.IntType(32)(0))
        factors = builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), LANES)(None))
        product = builder.fmul(factors, arguments[2], flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract"])

    return total(total, numba.float64, lanes), generate


def _load_in_python(table: Floats, row: int) -> Floats:
    """A row of a table that has `LANES` columns."""
    return table[row, :].copy()


def _store_in_python(table: Floats, place: int, lanes: Floats) -> None:
    """`place` counts the cells row by row."""
    table.flat[place : place + LANES] = lanes


def _multiply_add_in_python(total: Floats, factor: float, lanes: Floats) -> Floats:
    return total + factor * lanes


load = _load_in_python if numba.config.DISABLE_JIT else _load_in_llvm
store = _store_in_python if numba.config.DISABLE_JIT else _store_in_llvm
multiply_add = _multiply_add_in_python if numba.config.DISABLE_JIT else _multiply_add_in_llvm
