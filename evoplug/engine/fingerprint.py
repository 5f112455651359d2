"""A digest of an object's content that is the same in every process, as a pickle is not."""

import dataclasses
import hashlib
import os
import random
from array import array
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from enum import Enum
from functools import cached_property, partial
from numbers import Number
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_DEEPEST = 100
_SCALARS = (str, float, int, bytes, Number, range, Enum, date)


def fingerprint(value: Any, deep: bool = False) -> str:
    """A digest of `value`: its data, settings and the names of its functions and classes.

    `deep` adds private containers, which may be caches, and the code and globals of functions.
    A renamed class can keep its old name as `fingerprint_name`.

    Examples
    --------
    >>> ep.fingerprint(ep.Brood(20)) == ep.fingerprint(ep.Brood(21))
    False
    """
    return _hash(_Reader(deep).describe(value).encode(errors="replace"))


def _name_of(owner: type | ModuleType) -> str:
    """A renamed class keeps checkpoints valid by giving its old name as `fingerprint_name`."""
    return str(vars(owner).get("fingerprint_name", owner.__name__))


def _hash(data: Any) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


class _Reader:
    def __init__(self, deep: bool) -> None:
        self.deep = deep
        self.depth = 0
        self.seen: dict[int, tuple[object, str]] = {}  # Holding an object keeps its id its own.

    def describe(self, value: Any) -> str:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, _SCALARS):
            return repr(value)
        if isinstance(value, type | ModuleType):
            return _name_of(value)
        if id(value) not in self.seen:
            self.seen[id(value)] = value, "cycle"
            self.depth += 1
            parts = self._parts(value) if self.depth < _DEEPEST else []
            text = ",".join([_name_of(type(value)), *map(self.describe, parts)])
            self.depth -= 1
            self.seen[id(value)] = value, _hash(text.encode(errors="replace"))
        return self.seen[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        if isinstance(value, list | tuple | array | deque | bytearray):
            return list(value)
        if isinstance(value, Mapping):
            return list(value.items())
        if isinstance(value, set | frozenset):  # Their order changes from process to process.
            return sorted(map(self.describe, value))
        if isinstance(value, partial):
            return [value.func, value.args, sorted(value.keywords.items())]
        if isinstance(value, MethodType):
            return [value.__self__, value.__func__ if self.deep else value.__name__]
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, CodeType):
            return [value.co_names, value.co_consts]
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject:
                return [value.tolist()]
            raw = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
            return [value.dtype.str, value.shape, _hash(raw)]
        if isinstance(value, random.Random):  # `random.gauss` is a method of the global one.
            return []
        if isinstance(value, os.PathLike):
            return [os.fspath(value)]
        if hasattr(type(value), "__array__"):
            with suppress(Exception):  # It may live on another device.
                return [np.asarray(value)]
        if callable(value) and hasattr(
            value, "__name__"
        ):  # A built-in, a ufunc or a compiled function.
            return [value.__name__]
        return list(self._attributes(value).items())

    def _function_parts(self, function: FunctionType) -> list[Any]:
        parts: list[Any] = [function.__name__, function.__defaults__, function.__kwdefaults__]
        for cell in function.__closure__ or ():
            try:
                parts.append(cell.cell_contents)
            except ValueError:  # The variable has no value yet.
                parts.append(None)
        if self.deep or function.__name__ == "<lambda>":
            parts.append(function.__code__)
        if self.deep:
            for name in _names(function.__code__):
                used = function.__globals__.get(name)
                if not callable(used) or getattr(used, "__module__", None) == function.__module__:
                    parts.append(used)
        return parts

    def _attributes(self, value: Any) -> dict[str, Any]:
        cls = type(value)
        if dataclasses.is_dataclass(cls):
            # Without defaults, so that a new option does not make old checkpoints foreign.
            names = [f.name for f in dataclasses.fields(cls) if not _is_default(value, f)]
        else:
            slots = [name for base in cls.__mro__ for name in getattr(base, "__slots__", ())]
            names = sorted({*getattr(value, "__dict__", ()), *slots} - {"__dict__", "__weakref__"})
        return {
            name: getattr(value, name, None)
            for name in names
            if (self.deep or name[0] != "_" or isinstance(getattr(value, name, None), _SCALARS))
            and not isinstance(getattr(cls, name, None), cached_property)
        }


def _is_default(value: Any, field: dataclasses.Field[Any]) -> bool:
    setting = getattr(value, field.name, None)
    plain = isinstance(setting, str | Number)
    return setting is field.default or (plain and bool(setting == field.default))


def _names(code: CodeType) -> list[str]:
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for part in inner for name in _names(part))]
