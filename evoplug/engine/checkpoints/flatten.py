"""Turns named tuples and dataclasses into plain values and back, without running their code."""

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from evoplug.engine.columns import Batch
from evoplug.engine.individual import Individual, Infeasible


def flatten(
    value: Any, classes: dict[str, type], individuals: dict[Individual, int] | None = None
) -> Any:
    """`value` with each record as a tagged dict. The records' classes are added to `classes`.

    An individual becomes its position in `individuals`, to which it is added if it is new.
    """
    kind = type(value)
    if kind is list or kind is tuple:
        return kind([flatten(item, classes, individuals) for item in value])
    if kind is dict:
        return {key: flatten(item, classes, individuals) for key, item in value.items()}
    if kind is Infeasible:
        return {"(infeasible)": [value.value, value.violation]}
    if kind is Batch:
        return {"(batch)": flatten(list(value), classes, individuals)}
    if individuals is not None and isinstance(value, Individual):
        return {"(individual)": individuals.setdefault(value, len(individuals))}
    if not _is_record(kind):
        return value
    classes[kind.__name__] = kind
    fields = {name: flatten(getattr(value, name), classes, individuals) for name in _fields(kind)}
    return {"(record)": kind.__name__, **fields}


def rebuild(plain: Any, classes: Mapping[str, type], individuals: Sequence[Individual] = ()) -> Any:
    """The inverse of `flatten`. It makes instances of nothing but `classes`."""
    kind = type(plain)
    if kind is list or kind is tuple:
        return kind([rebuild(item, classes, individuals) for item in plain])
    if kind is not dict:
        return plain
    if "(infeasible)" in plain:
        return Infeasible(*map(float, plain["(infeasible)"]))
    if "(batch)" in plain:
        return Batch.of(rebuild(plain["(batch)"], classes, individuals))
    if "(individual)" in plain:
        return individuals[plain["(individual)"]]
    if "(record)" not in plain:
        return {key: rebuild(item, classes, individuals) for key, item in plain.items()}
    cls = classes[plain["(record)"]]
    fields = {name: rebuild(plain[name], classes, individuals) for name in _fields(cls)}
    if issubclass(cls, tuple):
        return tuple.__new__(cls, fields.values())
    record: object = object.__new__(cls)
    for name, item in fields.items():
        object.__setattr__(record, name, item)
    return record


def classes_beside(owner: object) -> dict[str, type]:
    """The record classes that the module of `owner`'s class defines or imports."""
    members = getattr(sys.modules.get(type(owner).__module__), "__dict__", {}).values()
    return {cls.__name__: cls for cls in members if isinstance(cls, type) and _is_record(cls)}


def _is_record(cls: type) -> bool:
    return dataclasses.is_dataclass(cls) or (issubclass(cls, tuple) and hasattr(cls, "_fields"))


def _fields(cls: Any) -> list[str]:
    if not dataclasses.is_dataclass(cls):
        return list(cls._fields)
    return [field.name for field in dataclasses.fields(cls)]
