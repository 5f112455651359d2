"""Writes the commonest statements of a kernel in a few of LLVM's instructions.

These are loops over ranges, items of C-ordered arrays, and arithmetic. numba's general code for
each is dozens of instructions, and writing and simplifying those was most of the cost of compiling.
Each `_direct_` method gives None for a case that it leaves to numba.
"""

import operator
from functools import cache, reduce
from typing import Any, NamedTuple

from llvmlite import ir as llvm_ir
from numba.core import cgutils, ir, types
from numba.core.types.containers import BaseTuple
from numba.core.types.iterators import RangeIteratorType, RangeType

from evoplug.numerics.pipeline import built_ins
from evoplug.numerics.pipeline.variables import ValueLower

_NO_OVERFLOW = ["nsw"]
_MULTIPLIED_POWERS = range(2, 6)


class _Loop(NamedTuple):
    """A loop over a range whose step is a constant."""

    counter: Any
    stop: Any
    step: Any
    is_natural: bool


class DirectLower(ValueLower):
    def init(self) -> None:
        super().init()
        # These go by the ids of LLVM's objects, since its constants are equal by value.
        self._loops: dict[int, _Loop] = {}
        self._naturals: set[int] = set()  # Values that are never negative.
        self._hints: dict[int, Any] = {}  # For the block that heads a loop.
        kinds = self.fndesc.typemap
        iterators = {name for name in kinds if isinstance(kinds[name], RangeIteratorType)}
        # A `_Loop` has no iterator to hand to a call, such as that for a comprehension's length.
        self._follows_iterators = iterators <= self.set_once and not any(
            argument.name in iterators
            for block in self.func_ir.blocks.values()
            for call in block.find_exprs("call")
            for argument in call.args
        )

    def lower_inst(self, statement: Any) -> None:
        if isinstance(statement, ir.Jump):
            target = self.blkmap[statement.target]
            jump = self.builder.branch(target)
            if id(target) in self._hints:
                jump.set_metadata("llvm.loop", self._hints[id(target)])
            return
        if isinstance(statement, ir.SetItem | ir.StaticSetItem):
            array = statement.target
            index = getattr(statement, "index_var", statement.index)
            if self._is_item(array, index):
                dtype = self.typeof(array.name).dtype
                item = self._cast_var(statement.value, dtype)
                self.context.pack_value(self.builder, dtype, item, self._address(array, index))
                return
        super().lower_inst(statement)

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        direct = getattr(self, f"_direct_{expression.op}", None)
        value = direct(kind, expression) if direct else None
        return super().lower_expr(kind, expression) if value is None else value

    def _direct_getitem(self, kind: Any, expression: Any) -> Any:
        array = expression.value
        index = expression.index if expression.op == "getitem" else expression.index_var
        if not self._is_item(array, index):
            return None
        dtype = self.typeof(array.name).dtype
        item = self.context.unpack_value(self.builder, dtype, self._address(array, index))
        return self.context.cast(self.builder, item, dtype, kind)

    _direct_static_getitem = _direct_getitem

    def _is_item(self, array: Any, index: Any) -> bool:
        kind = self.typeof(array.name)
        if type(kind) is not types.Array or kind.layout != "C" or not kind.aligned:
            return False
        if index is None or self.context.enable_boundscheck:
            return False
        indices = self.typeof(index.name)
        indices = indices if isinstance(indices, BaseTuple) else (indices,)
        return (
            isinstance(kind.dtype, types.Number | types.Boolean)
            and len(indices) == kind.ndim > 0
            and all(isinstance(each, types.Integer) for each in indices)
        )

    def _address(self, array: Any, index: Any) -> Any:
        builder = self.builder
        shape = self._field(array, "shape")
        kinds = self.typeof(index.name)
        value = self.loadvar(index.name)
        indices = [(value, kinds)]
        if isinstance(kinds, BaseTuple):
            indices = [(builder.extract_value(value, k), kind) for k, kind in enumerate(kinds)]
        offset = None
        for axis, (value, kind) in enumerate(indices):
            length = builder.extract_value(shape, axis)
            place = self.context.cast(builder, value, kind, types.intp)
            if kind.signed and not self._is_natural(value):
                is_negative = builder.icmp_signed("<", place, place.type(0))
                place = builder.select(is_negative, builder.add(place, length), place)
            if offset is not None:
                start = builder.mul(offset, length, flags=_NO_OVERFLOW)
                place = builder.add(start, place, flags=_NO_OVERFLOW)
            offset = place
        return builder.gep(self._field(array, "data"), [offset], inbounds=True)

    def _is_natural(self, value: Any) -> bool:
        if isinstance(value, llvm_ir.Constant):
            return isinstance(value.constant, int) and value.constant >= 0
        return id(value) in self._naturals

    def _field(self, array: Any, name: str) -> Any:
        place = self.context.data_model_manager[self.typeof(array.name)].get_field_position(name)
        return self.builder.extract_value(self.loadvar(array.name), place)

    def _direct_getattr(self, kind: Any, expression: Any) -> Any:
        if expression.attr == "shape" and type(self.typeof(expression.value.name)) is types.Array:
            return self._field(expression.value, "shape")
        return None

    def _direct_call(self, kind: Any, call: Any) -> Any:
        callee = self.typeof(call.func.name)
        function = getattr(callee, "typing_key", None)
        signature = self.fndesc.calltypes[call]
        if built_ins.signature_of(self.context.typing_context, callee, signature.args):
            arguments = self.fold_call_args(callee, signature, call.args, call.vararg, call.kws)
            value = built_ins.write(self.context, self.builder, function, signature, arguments)
            return self.context.cast(self.builder, value, signature.return_type, kind)
        if call.vararg or kind != signature.return_type:
            return None
        if function is bool and signature.args == (types.boolean,):
            return self._cast_var(call.args[0], kind)
        if function is len:
            sized = self.typeof(call.args[0].name)  # The signature does not show an optional one.
            if type(sized) is types.Array and sized.ndim:
                return self.builder.extract_value(self._field(call.args[0], "shape"), 0)
        if function is range:
            bounds = [self._cast_var(bound, kind.dtype) for bound in call.args]
            integer = bounds[0].type
            if len(bounds) == 1:
                bounds.insert(0, integer(0))
            return self._packed(kind, [*bounds, integer(1)][:3])
        return None

    def _packed(self, kind: Any, fields: list[Any]) -> Any:
        whole = self.context.get_constant_undef(kind)
        for place, field in enumerate(fields):
            whole = self.builder.insert_value(whole, field, place)
        return whole

    def _direct_getiter(self, kind: Any, expression: Any) -> Any:
        name = expression.value.name
        if not (self._follows_iterators and isinstance(self.typeof(name), RangeType)):
            return None
        start, stop, step = cgutils.unpack_tuple(self.builder, self.loadvar(name), 3)
        if not isinstance(step, llvm_ir.Constant) or not step.constant:
            return None
        counter = cgutils.alloca_once_value(self.builder, start)
        iterator = self.context.get_constant_undef(kind)  # Only its id is used.
        is_natural = step.constant > 0 and self._is_natural(start)
        self._loops[id(iterator)] = _Loop(counter, stop, step, is_natural)
        return iterator

    def _direct_iternext(self, kind: Any, expression: Any) -> Any:
        loop = self._loops.get(id(self.values.get(expression.value.name)))
        if loop is None:
            return None
        builder = self.builder
        value = builder.load(loop.counter)
        builder.store(builder.add(value, loop.step, flags=_NO_OVERFLOW), loop.counter)
        if loop.is_natural:
            self._naturals.add(id(value))
        self._hints[id(builder.block)] = self._no_unrolling()
        goes_on = builder.icmp_signed("<" if loop.step.constant > 0 else ">", value, loop.stop)
        return self._packed(kind, [value, goes_on])

    def _no_unrolling(self) -> Any:
        """Copies of a loop of unknown length take long to compile, and run no faster."""
        module = self.module
        hint = llvm_ir.MDValue(module, [], name=str(len(module.metadata)))
        hint.operands = hint, module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        return hint

    def _direct_pair_first(self, kind: Any, expression: Any) -> Any:
        if isinstance(kind, types.Integer):
            return self.builder.extract_value(self.loadvar(expression.value.name), 0)
        return None

    def _direct_pair_second(self, kind: Any, expression: Any) -> Any:
        return self.builder.extract_value(self.loadvar(expression.value.name), 1)

    def _direct_binop(self, kind: Any, expression: Any) -> Any:
        signature = self.fndesc.calltypes[expression]
        if not all(isinstance(operand, types.Number) for operand in signature.args):
            return None
        function = expression.fn if expression.op == "binop" else expression.immutable_fn
        if function is operator.pow:
            exponent = getattr(self.typeof(expression.rhs.name), "literal_value", 0)
            if exponent not in _MULTIPLIED_POWERS or kind != signature.return_type:
                return None
            if isinstance(kind, types.Complex):
                return None
            multiply = self.builder.fmul if isinstance(kind, types.Float) else self.builder.mul
            return reduce(
                multiply, [self._cast_var(expression.lhs, signature.return_type)] * exponent
            )
        operation = _operation(self.context.typing_context, function, signature.args)
        operands = list(map(self._cast_var, (expression.lhs, expression.rhs), signature.args))
        result = self.context.get_function(*operation)(self.builder, operands)
        return self.context.cast(self.builder, result, signature.return_type, kind)

    _direct_inplace_binop = _direct_binop


@cache
def _operation(typing_context: Any, function: Any, operands: Any) -> tuple[Any, Any]:
    operation = typing_context.resolve_value_type(function)
    return operation, operation.get_call_type(typing_context, operands, {})
