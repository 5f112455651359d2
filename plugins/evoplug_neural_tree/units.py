"""The kinds of node, and the integer labels that stand for them in a tree.

A label of 0 or more is an input's column, `BIAS` is the constant 1, and lower labels are units.
"""

from dataclasses import dataclass

from evoplug.errors import require_choice

BIAS = -1

# Saved labels depend on these positions, so new entries go at the end.
COMBINATIONS = ("sum", "product")
ACTIVATIONS = ("sigmoid", "tanh", "identity")
SUM, PRODUCT = range(2)
SIGMOID, TANH, IDENTITY = range(3)
ACTIVATION_CODES = 16


@dataclass(frozen=True)
class Unit:
    """A neuron type: how its weighted children combine, and the activation applied to that."""

    combination: str
    activation: str = "sigmoid"

    def __post_init__(self) -> None:
        require_choice("combination", self.combination, COMBINATIONS)
        require_choice("activation", self.activation, ACTIVATIONS)

    @property
    def label(self) -> int:
        code = COMBINATIONS.index(self.combination) * ACTIVATION_CODES
        return BIAS - 1 - code - ACTIVATIONS.index(self.activation)

    @classmethod
    def of_label(cls, label: int) -> "Unit":
        combination, activation = divmod(BIAS - 1 - label, ACTIVATION_CODES)
        return cls(COMBINATIONS[combination], ACTIVATIONS[activation])

    def __str__(self) -> str:
        return f"{self.activation}({self.combination})"


SIGMA = Unit("sum")
PI = Unit("product")
