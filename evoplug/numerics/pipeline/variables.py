"""Keeps a compiled function's variables as plain values where it can.

numba gives them places on the stack, clears each after its last use, and counts the references of
every array. LLVM then has to remove nearly all of that.
"""

from collections import Counter
from typing import Any

from llvmlite import ir as llvm_ir
from numba.core import analysis, errors, ir, lowering
from numba.core.unsafe.eh import exception_check

from evoplug.numerics.pipeline.borrowing import owners_and_borrowers


class _Builder(llvm_ir.IRBuilder):  # type: ignore[misc]
    def extract_value(self, aggregate: Any, index: Any, name: str = "") -> Any:
        """Gives back what was put in, where that is in sight."""
        while isinstance(aggregate, llvm_ir.InsertValue) and isinstance(index, int):
            if list(aggregate.indices) == [index]:
                return aggregate.value
            if aggregate.indices[0] == index:
                break
            aggregate = aggregate.aggregate
        return super().extract_value(aggregate, index, name)


class ValueLower(lowering.Lower):  # type: ignore[misc]
    """Not for generators, whose variables outlive a call."""

    context: Any

    def init(self) -> None:
        blocks = self.func_ir.blocks
        models = self.context.data_model_manager
        self.owners, self.borrowers = owners_and_borrowers(blocks, self.fndesc.typemap, models)
        self.catches = any(
            isinstance(statement.value, ir.Global) and statement.value.value is exception_check
            for block in blocks.values()
            for statement in block.find_insts(ir.Assign)
        )
        # An exception leaves a block halfway, and so may skip an assignment.
        self.set_once = set() if self.catches else _set_once(blocks)
        self.values: dict[str, Any] = {}
        names = self.fndesc.typemap.keys() - self.owners - self.borrowers
        self._uncounted = set(map(self.typeof, names))
        self._counting = self.context
        self._borrowing = self.context.subtarget(enable_nrt=False)
        # numba's own, narrower form of `set_once` and `values`.
        self._singly_assigned_vars: set[str] = set()
        self._blk_local_varmap: dict[str, Any] = {}

    def setup_function(self, fndesc: Any) -> None:
        super().setup_function(fndesc)
        self.builder = _Builder(self.entry_block)

    def lower_block(self, block: Any) -> None:
        self._cur_ir_block = block
        if self.catches:
            self.pre_block(block)
        for statement in block.body:
            self.loc = statement.loc
            try:
                self.lower_inst(statement)
            except errors.NumbaError as error:
                error.add_context(f'lowering "{statement}" at {self.loc}')
                raise
        self.post_block(block)

    def lower_inst(self, statement: Any) -> None:
        if isinstance(statement, ir.Assign):
            name = statement.target.name
            self.context = self._borrowing if name in self.borrowers else self._counting
            value = self.lower_assign(self.typeof(name), statement)
            self.context = self._counting
            self.storevar(value, name)
        elif not isinstance(statement, ir.Del) or statement.value in self.owners:
            super().lower_inst(statement)

    def incref(self, kind: Any, value: Any) -> None:
        if kind not in self._uncounted:
            super().incref(kind, value)

    def loadvar(self, name: str) -> Any:
        return self.values[name] if name in self.values else self.builder.load(self.getvar(name))

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self.owners:
            self.decref(self.typeof(name), self.builder.load(self.getvar(name)))
        if name in self.owners or name not in self.set_once:
            self.builder.store(value, self.getvar(name))
        if name in self.set_once:
            self.values[name] = value


def _set_once(blocks: Any) -> set[str]:
    """The variables with one assignment, which is ahead of each use on every path and in order."""
    targets = [
        (statement.target.name, label)
        for label, block in blocks.items()
        for statement in block.find_insts(ir.Assign)
    ]
    times = Counter(name for name, _ in targets)
    homes = {name: label for name, label in targets if times[name] == 1}
    dominators = analysis.compute_cfg_from_blocks(blocks).dominators()
    for label, names in analysis.compute_use_defs(blocks).usemap.items():
        for name in names & homes.keys():
            if not (homes[name] < label and homes[name] in dominators.get(label, ())):
                del homes[name]
    return set(homes)
