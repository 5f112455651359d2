"""Checks of how a part may be called, which would otherwise be a tenth of a short run."""

import inspect
from collections.abc import Callable
from types import FunctionType, MethodType
from weakref import WeakKeyDictionary

_KNOWN: WeakKeyDictionary[FunctionType, dict[bool, inspect.Signature]] = WeakKeyDictionary()


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    """`inspect.signature`, remembered for as long as a function or a method's class lives."""
    plain = function.__func__ if isinstance(function, MethodType) else function
    if not isinstance(plain, FunctionType):
        return inspect.signature(function)
    known = _KNOWN.setdefault(plain, {})
    if (is_bound := plain is not function) not in known:
        known[is_bound] = inspect.signature(function)
    return known[is_bound]
