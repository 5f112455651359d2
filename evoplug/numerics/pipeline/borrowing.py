"""Finds the variables of a compiled function whose references need no counting."""

from typing import Any

from numba.core import ir, types
from numba.core.types.containers import BaseTuple

_OF_TUPLES = {"getattr", "exhaust_iter"}
_VIEWS = {"getitem", "static_getitem", "build_tuple", "null", "undef"}


def owners_and_borrowers(blocks: Any, typemap: Any, models: Any) -> tuple[set[str], set[str]]:
    """Borrowers are arguments and views of them, whose memory the caller keeps alive."""
    kinds = {kind for kind in set(typemap.values()) if models[kind].contains_nrt_meminfo()}
    counted = {name for name, kind in typemap.items() if kind in kinds}
    owning = {name for name in counted if not _holds_only_arrays(typemap[name], models)}
    sources = []
    for block in blocks.values():
        for statement in block.find_insts(ir.Assign):
            if (name := statement.target.name) in counted:
                viewed = _viewed(statement.value, typemap, counted)
                if viewed is None:
                    owning.add(name)
                else:
                    sources.append((name, viewed))
    while heirs := {name for name, viewed in sources if viewed & owning} - owning:
        owning |= heirs
    return owning, counted - owning


def _holds_only_arrays(kind: Any, models: Any) -> bool:
    if isinstance(kind, BaseTuple):
        return all(_holds_only_arrays(item, models) for item in kind)
    return isinstance(kind, types.Array) or not models[kind].contains_nrt_meminfo()


def _viewed(value: Any, typemap: Any, counted: set[str]) -> set[str] | None:
    """The variables whose memory a value shares, or None if it may have new memory."""
    if isinstance(value, ir.Arg):
        return set()
    if isinstance(value, ir.Var):
        return {value.name}
    if not isinstance(value, ir.Expr):
        return None
    if value.op in _OF_TUPLES and isinstance(typemap[value.value.name], BaseTuple):
        return {value.value.name}
    if value.op not in _VIEWS or (value.op == "getitem" and value.index.name in counted):
        return None  # An array of indices makes a copy.
    return {variable.name for variable in value.list_vars()}
