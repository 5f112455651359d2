"""Functions for kernels, in forms that the compiler can vectorise."""

import math
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from evoplug.numerics.arrays import Floats
from evoplug.numerics.compiling import helper, summing

_ROUNDER = 1.5 * 2.0**52 + 1023  # Adding it leaves round(x) + the exponent bias in the low bits.
_LOG2 = math.log(2)
LOG2_E = 1 / _LOG2
_MANTISSA_BITS = 52


@intrinsic  # type: ignore[untyped-decorator]
def _shift_in_llvm(_typing_context: Any, _value: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], context.get_value_type(numba.int64))
        return builder.bitcast(builder.shl(bits, bits.type(_MANTISSA_BITS)), arguments[0].type)

    return numba.float64(numba.float64), generate


def _shift_in_python(value: float) -> Any:
    return (np.array(value).view(np.int64) << _MANTISSA_BITS).view(np.float64)


_low_bits_as_exponent = _shift_in_python if numba.config.DISABLE_JIT else _shift_in_llvm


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
def dot(a: Floats, i: int, b: Floats, j: int, length: int) -> float:
    """The product of the first `length` entries of rows ``a[i]`` and ``b[j]``, without BLAS."""
    total = 0.0
    for k in range(length):
        total += a[i, k] * b[j, k]
    return total
