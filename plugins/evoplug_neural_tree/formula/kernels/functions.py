"""Functions, their slopes and powers, over a line of values."""

import math

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Floats
from evoplug.numerics.fast_math import LOG2_E, exp2
from evoplug_neural_tree.formula.kernels.codes import (
    ABS,
    ASIN,
    ATAN,
    COS,
    COSH,
    EXP,
    GROUP,
    LOG,
    SIN,
    TANH,
)
from evoplug_neural_tree.kernels.plugin_activations import FUNCTION, SLOPE, address, call

_ROUNDER = 1.5 * 2.0**52  # Adding and subtracting it rounds to a whole number.
_PI_REMAINDER = 1.2246467991473532e-16  # What the nearest float lacks of pi.
_SINE_SERIES = tuple((-1.0) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1))
_WIDEST_POWER = 1000.0  # Of 2, which `exp2` can take.
_MOST_MULTIPLIED = 6  # Whole powers up to this are quicker by multiplying.


@helper
def _power_of_two(power: float) -> float:
    """It is 0 or infinite beyond the range of `exp2`."""
    value = exp2(power)
    value = 0.0 if power < -_WIDEST_POWER else value
    return math.inf if power > _WIDEST_POWER else value


@kernel
def sine(angles: Floats, half_turns: float, result: Floats) -> None:
    """``sin(angles + half_turns * pi)``, in a form that vectorises where `math.sin` does not."""
    for row in range(len(result)):
        whole = (angles[row] * (1 / math.pi) + half_turns + _ROUNDER) - _ROUNDER
        turns = whole - half_turns
        rest = (angles[row] - turns * math.pi) - turns * _PI_REMAINDER
        total = 0.0
        for coefficient in _SINE_SERIES:
            total = total * (rest * rest) + coefficient
        is_odd = abs(whole - 2 * ((0.5 * whole + _ROUNDER) - _ROUNDER))
        result[row] = total * rest * (1 - 2 * is_odd)


@helper
def apply(code: int, arguments: Floats, result: Floats) -> None:
    if code == GROUP:
        for row in range(len(result)):
            result[row] = arguments[row]
    elif code == EXP:
        for row in range(len(result)):
            result[row] = _power_of_two(arguments[row] * LOG2_E)
    elif code in (SIN, COS):
        sine(arguments, 0.5 * (code == COS), result)
    else:
        for row in range(len(result)):
            result[row] = _value(code, arguments[row])


@helper
def _value(code: int, argument: float) -> float:
    if code == LOG:
        return math.log(argument) if argument > 0 else math.nan
    if code == TANH:
        return math.tanh(argument)
    if code == ABS:
        return abs(argument)
    if code == ASIN:
        return math.asin(argument) if abs(argument) <= 1 else math.nan
    if code == ATAN:
        return math.atan(argument)
    if code == COSH:
        return math.cosh(argument)
    function = address(-code, FUNCTION)
    return call(function, argument) if function else math.nan


@helper
def slopes(code: int, arguments: Floats, values: Floats, result: Floats) -> None:
    """`values` are those of the function at `arguments`."""
    if code in (SIN, COS):
        sine(arguments, 0.5 + 0.5 * (code == COS), result)
    elif code in (GROUP, EXP):
        for row in range(len(result)):
            result[row] = values[row] if code == EXP else 1.0
    else:
        for row in range(len(result)):
            result[row] = _slope(code, arguments[row], values[row])


@helper
def _slope(code: int, argument: float, value: float) -> float:
    if code == LOG:
        return 1 / argument
    if code == TANH:
        return 1 - value * value
    if code == ABS:
        return math.copysign(1.0, argument)
    if code == ASIN:
        return 1 / math.sqrt(max(1 - argument * argument, 1e-12))
    if code == ATAN:
        return 1 / (1 + argument * argument)
    if code == COSH:
        return math.sinh(argument)
    slope = address(-code, SLOPE)
    return call(slope, argument) if slope else math.nan


@helper
def needs_logarithm(exponent: float) -> bool:
    return abs(exponent) != 0.5 and (exponent % 1 != 0 or abs(exponent) > _MOST_MULTIPLIED)


@helper
def logarithms(bases: Floats, result: Floats) -> None:
    """To base 2, of the sizes. That of 0 is given as 0, which suits the derivative of a power."""
    for row in range(len(result)):
        result[row] = math.log2(abs(bases[row])) if bases[row] != 0 else 0.0


@helper
def power(bases: Floats, logs: Floats, exponent: float, result: Floats) -> None:
    """`logs` are read only if the exponent `needs_logarithm`."""
    if needs_logarithm(exponent):
        at_zero = 0.0 if exponent > 0 else math.inf
        sign = 1 - 2 * (exponent % 2) if exponent % 1 == 0 else math.nan
        for row in range(len(result)):
            value = _power_of_two(exponent * logs[row])
            value = sign * value if bases[row] < 0 else value
            result[row] = at_zero if bases[row] == 0 else value
        return
    if abs(exponent) == 0.5:
        for row in range(len(result)):
            result[row] = math.sqrt(bases[row]) if bases[row] >= 0 else math.nan
    else:
        for row in range(len(result)):
            result[row] = 1.0
        for _ in range(int(abs(exponent))):
            multiply(result, bases)
    if exponent < 0:
        for row in range(len(result)):
            result[row] = 1 / result[row]


@helper
def multiply(product: Floats, factor: Floats) -> None:
    for row in range(len(product)):
        product[row] *= factor[row]


@helper
def add_multiple(total: Floats, multiple: float, line: Floats) -> None:
    for row in range(len(total)):
        total[row] += multiple * line[row]
