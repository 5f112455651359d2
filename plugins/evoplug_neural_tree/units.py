"""The kinds of node, and the integer labels that stand for them in a tree.

A label of 0 or more is an input's column, `BIAS` is the constant 1, and lower labels are units.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import evoplug as ep
from evoplug.errors import require_choice

BIAS = -1

# Saved labels depend on these positions, so new entries go at the end.
COMBINATIONS = ("sum", "product")
ACTIVATIONS = ("sigmoid", "tanh", "identity", "ramp", "hinge", "bump")
SUM, PRODUCT = range(2)
SIGMOID, TANH, IDENTITY, RAMP, HINGE, BUMP = range(6)
PRODUCT_BIT = 16
RAMP_ROUNDING, HINGE_ROUNDING = 1.0, 0.01  # Both are (z + sqrt(z² + rounding)) / 2.


@dataclass(frozen=True)
class Activation:
    """A plugin's activation: it and its `slope`, as functions of a float that numba can compile.

    Formulas call it `symbol`, which in SymPy means the function of that name if there is one.
    """

    function: Callable[[float], float]
    slope: Callable[[float], float]
    symbol: str


@dataclass(frozen=True)
class Unit:
    """A neuron type: how its weighted children combine, and the activation applied to that."""

    combination: str
    activation: str = "sigmoid"

    def __post_init__(self) -> None:
        require_choice("combination", self.combination, COMBINATIONS)
        if self.activation not in ACTIVATIONS:
            require_choice("activation", self.activation, _every_activation())
            from evoplug_neural_tree.foreign import link  # Here, as it loads numba.

            link(self.activation)

    @property
    def label(self) -> int:
        code = COMBINATIONS.index(self.combination) * PRODUCT_BIT
        return BIAS - 1 - code - activation_code(self.activation)

    @classmethod
    def of_label(cls, label: int) -> "Unit":
        code = BIAS - 1 - int(label)
        combination, activation = COMBINATIONS[bool(code & PRODUCT_BIT)], code & ~PRODUCT_BIT
        for name in ACTIVATIONS if activation < PRODUCT_BIT else _every_activation():
            if activation_code(name) == activation:
                return cls(combination, name)
        raise ValueError(f"No known unit has the label {label}. Is its plugin installed?")

    def __str__(self) -> str:
        return f"{self.activation}({self.combination})"


def activation_code(name: str) -> int:
    """A plugin's code comes from its name, so that it is the same whatever else is installed."""
    if name in ACTIVATIONS:
        return ACTIVATIONS.index(name)
    return 2 * PRODUCT_BIT * (1 + zlib.crc32(name.encode()) % 2**25)


def _every_activation() -> list[str]:
    return [*ACTIVATIONS, *ep.registry.names("activation")]


SIGMA = Unit("sum")
PI = Unit("product")
LINEAR = Unit("sum", "identity")
MONOMIAL = Unit("product", "identity")
