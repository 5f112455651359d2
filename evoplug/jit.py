"""Compiled building blocks for plugin kernels. Importing this module loads numba."""

import hashlib
import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

__all__ = ["LOG2_E", "dot", "exp2", "helper", "kernel", "normal", "sigmoid", "summing", "uniform"]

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
    sources = [path.read_bytes() for path in (Path(__file__), *sorted(folder.glob("*.py")))]
    return hashlib.sha256(b"".join([numba.__version__.encode(), *sources])).hexdigest()[:12]


class _Labelled:
    """A kernel's cache files, in which code carries the types and processor it was made for.

    numba numbers the files without a lock, so processes that compile at once can leave its index
    pointing at each other's code. Here that is a miss, which the next compilation mends.
    """

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def save(self, key: object, code: object) -> None:
        self._files.save(key, (key, code))

    def load(self, key: object) -> object:
        label, code = self._files.load(key) or (None, None)
        return code if label == key else None


_ROUNDER = 1.5 * 2.0**52 + 1023  # Adding it leaves round(x) + the exponent bias in the low bits.
_LOG2 = math.log(2)
LOG2_E = 1 / _LOG2


@intrinsic  # type: ignore[untyped-decorator]
def _low_bits_as_exponent(_typing_context: Any, _value: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], context.get_value_type(numba.int64))
        return builder.bitcast(builder.shl(bits, bits.type(52)), arguments[0].type)

    return numba.float64(numba.float64), generate


@helper
def _exp2_fraction(power: float) -> tuple[float, float]:
    """Numerator and denominator of 2**power, in a form that vectorises where `math.exp` does not.

    2**power = 2**n * 2**f with n whole, and 2**f is its [5/5] Pade approximant.
    """
    rounded = power + _ROUNDER
    f = power - (rounded - _ROUNDER)
    square = f * f
    even = (30 / _LOG2 * square + 3360 / _LOG2**3) * square + 30240 / _LOG2**5
    odd = (square + 420 / _LOG2**2) * square + 15120 / _LOG2**4
    return (even + f * odd) * _low_bits_as_exponent(rounded), even - f * odd


@helper
def exp2(power: float) -> float:
    """2**power to a relative error under 2e-15. The caller must keep it within +-1000."""
    numerator, denominator = _exp2_fraction(power)
    return numerator / denominator


@helper
def sigmoid(x: float) -> float:
    """1 / (1 + exp(-x)) to an absolute error under 1e-15. NaN gives NaN."""
    x = 690.0 if x > 690.0 else x
    power = x * LOG2_E  # Between the two bounds, so that each compiles to one instruction.
    numerator, denominator = _exp2_fraction(-995.0 if power < -995.0 else power)
    return numerator / (numerator + denominator)


@summing
def dot(a: NDArray[np.float64], i: int, b: NDArray[np.float64], j: int, length: int) -> float:
    """The product of the first `length` entries of rows ``a[i]`` and ``b[j]``, without BLAS."""
    total = 0.0
    for k in range(length):
        total += a[i, k] * b[j, k]
    return total


@helper
def uniform(seed: np.uint64, position: int) -> float:
    """The draw at `position` in the SplitMix64 stream of `seed`, strictly between 0 and 1.

    It keeps no state, so a long job can be cut into calls without changing its draws.
    """
    bits = np.uint64(seed) + np.uint64(position + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits = bits ^ (bits >> np.uint64(31))
    return (float(bits >> np.uint64(12)) + 0.5) * 2.0**-52


@helper
def normal(seed: np.uint64, position: int) -> float:
    """A standard normal draw, made from the uniform ones at `position` and `position + 1`."""
    radius = math.sqrt(-2.0 * math.log(uniform(seed, position)))
    return radius * math.cos(2.0 * math.pi * uniform(seed, position + 1))
