"""Lets a package offer names without importing their modules until they are used."""

import importlib
import sys
from collections.abc import Callable, Mapping
from typing import Any


def attributes(package: str, module_of: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's ``__getattr__``, which imports each name from its submodule on first use."""

    def load(name: str) -> Any:
        if name not in module_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(importlib.import_module(f"{package}.{module_of[name]}"), name)
        setattr(sys.modules[package], name, value)  # Inner loops look these names up.
        return value

    return load
