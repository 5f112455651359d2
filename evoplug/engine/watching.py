"""Notices when a genome is changed in place."""

import array
from typing import Any

import numpy as np

_DEEPEST = 4
_ATOMS = frozenset({bool, int, float, str, np.bool_, np.int64, np.float64})


class _Attributes(dict[str, Any]):
    """An object's public attributes. One that is set only later is taken for a cache."""

    def __eq__(self, later: Any) -> bool:
        return isinstance(later, dict) and all(
            value == later.get(name) for name, value in self.items()
        )


def snapshot(value: Any, depth: int = 0) -> Any:
    """A record of the content of `value`. ``earlier == later`` holds unless it was changed."""
    if type(value) in _ATOMS:
        return [value]  # A list compares by identity first, so NaN equals itself.
    if isinstance(value, np.ndarray | array.array):
        return value.tobytes()
    if isinstance(value, set | bytearray):
        return value.copy()
    if depth == _DEEPEST:
        return None
    if isinstance(value, list | tuple):
        if _ATOMS.issuperset(map(type, value)):
            return list(value)
        return [snapshot(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {key: snapshot(item, depth + 1) for key, item in value.items()}
    is_frozen = getattr(getattr(value, "__dataclass_params__", None), "frozen", False)
    if depth or is_frozen:  # It may be shared with the problem, and hold that one's caches.
        return id(value)
    names = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
    attributes = {name: getattr(value, name, None) for name in names if name[0] != "_"}
    return _Attributes(
        {name: snapshot(item, 1) for name, item in attributes.items() if item is not None}
    )
