"""The kinds of unit in a tree."""

from dataclasses import dataclass

import evoplug as ep
from evoplug.errors import require_choice
from evoplug_neural_tree.kernels.labels import (
    ACTIVATIONS,
    BIAS,
    COMBINATIONS,
    PRODUCT_BIT,
    activation_code,
)


@dataclass(frozen=True)
class Unit:
    """A neuron type: how its weighted children combine, and the activation applied to that.

    Parameters
    ----------
    combination
        ``"sum"`` gives ``w0 + sum(w * y)``, and ``"product"`` gives ``w0 * prod(w * y)``.
    activation
        ``"sigmoid"``, ``"tanh"``, ``"identity"``, ``"ramp"``, ``"hinge"``, ``"bump"``, or the name
        of a plugin's `Activation`.

    Examples
    --------
    >>> Unit("sum", "sigmoid") == SIGMA, Unit("product", "sigmoid") == PI
    (True, True)
    """

    combination: str
    activation: str = "sigmoid"

    def __post_init__(self) -> None:
        require_choice("combination", self.combination, COMBINATIONS)
        if self.activation not in ACTIVATIONS:
            require_choice("activation", self.activation, _every_activation())
            from evoplug_neural_tree.kernels.plugin_activations import (
                link,  # Here, as it loads numba.
            )

            link(self.activation)

    @property
    def label(self) -> int:
        code = COMBINATIONS.index(self.combination) * PRODUCT_BIT
        return BIAS - 1 - code - activation_code(self.activation)

    @classmethod
    def of_label(cls, label: int) -> "Unit":
        code = BIAS - 1 - int(label)
        combination = COMBINATIONS[bool(code & PRODUCT_BIT)]
        activation = code & ~PRODUCT_BIT
        for name in ACTIVATIONS if activation < PRODUCT_BIT else _every_activation():
            if activation_code(name) == activation:
                return cls(combination, name)
        raise ValueError(f"No known unit has the label {label}. Is its plugin installed?")

    def __str__(self) -> str:
        return f"{self.activation}({self.combination})"


def _every_activation() -> list[str]:
    return [*ACTIVATIONS, *ep.registry.names("activation")]


SIGMA = Unit("sum")
PI = Unit("product")
LINEAR = Unit("sum", "identity")
MONOMIAL = Unit("product", "identity")
