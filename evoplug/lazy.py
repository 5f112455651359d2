"""Lets a plugin package offer names without importing their modules during discovery."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any


def attributes(package: str, module_of: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's ``__getattr__``, which imports each name from its submodule on first use."""

    def load(name: str) -> Any:
        if name not in module_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.{module_of[name]}"), name)

    return load
