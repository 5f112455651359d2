"""What a plugin needs to write compiled kernels. Importing this module loads numba."""

from evoplug.numerics.compiling import helper, kernel, summing, summing_apart
from evoplug.numerics.fast_math import LOG2_E, dot, exp2, sigmoid
from evoplug.numerics.random_draws import normal, uniform

__all__ = [
    "LOG2_E",
    "dot",
    "exp2",
    "helper",
    "kernel",
    "normal",
    "sigmoid",
    "summing",
    "summing_apart",
    "uniform",
]
