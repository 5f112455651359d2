"""numba's decorators, with a disk cache that stays valid. Importing this module loads numba."""

import hashlib
import inspect
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# No "nnan" or "ninf" fast-math flag, since those delete NaN checks.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "nogil": True}
_KNOWN_VERSIONS = range(62, 69)  # The releases 0.x of numba that `pipeline` was tested on.


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and cache it on disk where possible.

    Other kernels call the same machine code, so a long function with several callers compiles
    faster as a kernel than as a `helper`.

    Have it fill arrays that the caller passes in: numba turns a Ctrl-C that arrives while it
    returns a new array into a ``SystemError``.
    """
    # numba watches only the kernel's own file, so the cache entry's name covers its helpers too.
    function.__qualname__ += "_" + _source_digest(Path(inspect.getfile(function)).parent)
    compiled = _jit(function)
    # Caching is lost without a writable folder, and its checks if numba renames its private parts.
    # With NUMBA_DISABLE_JIT=1, `compiled` is the plain function.
    with suppress(RuntimeError, AttributeError, ImportError):
        compiled.enable_caching()
        _guard(compiled._cache)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that is inlined into kernels, and that Python does not call."""
    return cast(Function, _jit(function, forceinline=True))


def summing(function: Function) -> Function:
    """Compile a `function` as a `helper` whose additions may be reordered, so sums vectorise."""
    return cast(Function, _jit(function, forceinline=True, fastmath={"contract", "reassoc"}))


def summing_apart(function: Function) -> Function:
    """As `summing`, but not inlined, so that a long function is compiled once for all callers."""
    return cast(Function, _jit(function, fastmath={"contract", "reassoc"}))


def _jit(function: Callable[..., Any], **changes: Any) -> Any:
    options: dict[str, Any] = _OPTIONS | {"no_cfunc_wrapper": True} | changes
    major, minor = numba.version_info.short
    is_known = major == 0 and minor in _KNOWN_VERSIONS
    if numba.config.DISABLE_JIT or not is_known or inspect.isgeneratorfunction(function):
        return numba.njit(**options)(function)
    from evoplug.numerics.pipeline import passes  # Another version may lack what it imports.

    return passes.jit(function, **options)


@cache
def _source_digest(folder: Path) -> str:
    here = Path(__file__).parent
    folders = dict.fromkeys([here, here / "pipeline", folder])
    sources = [path.read_bytes() for place in folders for path in sorted(place.glob("*.py"))]
    return hashlib.sha256(b"".join([numba.__version__.encode(), *sources])).hexdigest()[:12]


def _guard(disk_cache: Any) -> None:
    """Make whatever is wrong with a kernel's cache a miss, which the next compilation mends."""
    disk_cache.load_overload = _none_on_error(disk_cache.load_overload)
    disk_cache.save_overload = _none_on_error(disk_cache.save_overload)
    disk_cache._cache_file = _CheckedFiles(disk_cache._cache_file)


def _none_on_error(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **keywords: Any) -> Any:
        with suppress(Exception):  # Unpickling a damaged file can raise nearly anything.
            return function(*arguments, **keywords)

    return call


class _CheckedFiles:
    """A kernel's cache files, in which code carries a checksum and the types it was made for.

    Damaged machine code would crash the process. And numba numbers the files without a lock, so
    processes that compile at once can leave its index pointing at each other's code.
    """

    def __init__(self, files: Any) -> None:
        from numba.core.serialize import dumps

        self._dumps = dumps
        self._save = files.save
        self._load = files.load
        self.flush = files.flush

    def save(self, key: object, code: object) -> None:
        content = self._dumps((key, code))
        entry = zlib.crc32(content), content
        try:
            self._save(key, entry)
        except Exception:  # numba reads its index first, so start a damaged one afresh.
            self.flush()
            self._save(key, entry)

    def load(self, key: object) -> object:
        checksum, content = self._load(key) or (None, b"")
        if checksum != zlib.crc32(content):
            return None
        label, code = pickle.loads(content)
        return code if label == key else None
