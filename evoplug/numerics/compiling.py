"""numba's decorators, with a disk cache that stays valid. Importing this module loads numba."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# No "nnan" or "ninf" fast-math flag, since those delete NaN checks.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and cache it on disk where possible.

    Have it fill arrays that the caller passes in: numba turns a Ctrl-C that arrives while it
    returns a new array into a ``SystemError``.
    """
    # numba watches only the kernel's own file, so the cache entry's name covers its helpers too.
    function.__qualname__ += "_" + _source_digest(Path(inspect.getfile(function)).parent)
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # No writable folder: compile in every process.
        compiled.enable_caching()
        compiled._cache._cache_file = _Labelled(compiled._cache._cache_file)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that is inlined into kernels, and that Python does not call."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


def summing(function: Function) -> Function:
    """A `helper` whose additions may be reordered, which lets a sum use vector instructions."""
    options = _OPTIONS | {"fastmath": {"contract", "reassoc"}}
    return cast(Function, numba.njit(forceinline=True, **options)(function))


@cache
def _source_digest(folder: Path) -> str:
    folders = dict.fromkeys([Path(__file__).parent, folder])
    sources = [path.read_bytes() for each in folders for path in sorted(each.glob("*.py"))]
    return hashlib.sha256(b"".join([numba.__version__.encode(), *sources])).hexdigest()[:12]


class _Labelled:
    """A kernel's cache files, in which code carries the types and processor it was made for.

    numba numbers the files without a lock, so processes that compile at once can leave its index
    pointing at each other's code. Here that is a miss, which the next compilation mends.
    """

    def __init__(self, files: Any) -> None:
        self._files = files
        self.flush = files.flush

    def save(self, key: object, code: object) -> None:
        self._files.save(key, (key, code))

    def load(self, key: object) -> object:
        label, code = self._files.load(key) or (None, None)
        return code if label == key else None
