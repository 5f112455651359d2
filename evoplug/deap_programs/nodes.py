"""The nodes of DEAP's trees as plain values, by way of their primitive sets."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from deap import gp

from evoplug.errors import CheckpointError


def primitive_sets(values: Iterable[Any]) -> Iterator[gp.PrimitiveSetTyped]:
    """Those among `values`, or among the arguments that are bound to them."""
    for value in values:
        if isinstance(value, gp.PrimitiveSetTyped):
            yield value
        elif isinstance(value, partial):
            yield from primitive_sets([*value.args, *value.keywords.values()])
        elif isinstance(value, list | tuple) and len(value) < 100:  # A longer one is data.
            yield from primitive_sets(value)


class Nodes:
    """A catalogue. DEAP's own way from text to a tree calls `eval`, so a file cannot use it."""

    def __init__(self, psets: Iterable[gp.PrimitiveSetTyped]) -> None:
        tables = [table for pset in psets for table in (pset.primitives, pset.terminals)]
        listed = chain.from_iterable(nodes for table in tables for nodes in table.values())
        self._by_label = {_label(node): node for node in listed}
        self._types = {_name(kind): kind for table in tables for kind in table}

    def encode(self, node: Any) -> str | tuple[Any, ...]:
        if isinstance(type(node), gp.MetaEphemeral):
            if (label := _label(type(node))) in self._by_label:
                return label, node.value
        elif (label := _label(node)) in self._by_label:
            return label
        elif type(node) is gp.Terminal and node.conv_fct is repr and self._types:
            return None, node.value, _name(node.ret)  # A constant that was parsed from text.
        raise CheckpointError(
            f"A tree holds {node.name!r}, whose primitive set is not an argument in the toolbox. "
            f"Pass it as from_deap(toolbox, psets=[pset])."
        )

    def decode(self, plain: Any) -> Any:
        if isinstance(plain, str):
            return self._by_label[plain]
        if plain[0] is None:
            return gp.Terminal(plain[1], False, self._types.get(plain[2], type(plain[1])))
        node: Any = object.__new__(self._by_label[plain[0]])  # Its constructor would draw a value.
        node.value = plain[1]
        return node


def _label(node: Any) -> str:
    if isinstance(node, gp.MetaEphemeral):
        return f"{node.name}? {_name(node.ret)}"
    if isinstance(node, gp.Primitive):
        return f"{node.name}({' '.join(map(_name, node.args))}) {_name(node.ret)}"
    return f"{node.format()} {_name(node.ret)}"


def _name(kind: Any) -> str:
    return str(getattr(kind, "__name__", kind))
