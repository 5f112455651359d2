"""A scored genome, in the shape that DEAP's tools expect."""

from dataclasses import dataclass
from typing import Any, Self

from deap import base


class Fitness(base.Fitness):  # type: ignore[misc]
    """One score to maximise. An importable class, because `creator`'s do not survive pickling."""

    weights = (1.0,)

    def __init__(self, values: tuple[float, ...] = ()) -> None:
        self.wvalues = values  # DEAP's own constructor costs more than the rest of a selection.


@dataclass(slots=True, eq=False)  # Not frozen, which would triple the cost of making one.
class Individual:
    """A genome and its score, which is never NaN. Neither may be modified."""

    genome: Any
    score: float

    @property
    def fitness(self) -> Fitness:
        return Fitness((self.score,))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self
