"""A scored genome, in the shape that DEAP's tools expect."""

from dataclasses import dataclass
from typing import Any, Self

from deap import base


class Scores(tuple[float, ...]):
    """A score with several objectives, all maximised. Like DEAP's, it sorts by the first.

    ``a - b`` is the summed gain if one dominates the other, and otherwise 0. That lets acceptance
    rules and schedulers work unchanged.
    """

    __slots__ = ()

    def __sub__(self, other: "Scores") -> float:
        gains = [a - b for a, b in zip(self, other, strict=True) if a != b]
        return 0.0 if not gains or min(gains) < 0 < max(gains) else sum(gains)


class Fitness(base.Fitness):  # type: ignore[misc]
    """Scores to maximise. An importable class, because `creator`'s do not survive pickling."""

    def __init__(self, values: tuple[float, ...] = ()) -> None:
        self.wvalues = values  # DEAP's own constructor costs more than the rest of a selection.

    @property
    def weights(self) -> tuple[float, ...]:
        return (1.0,) * len(self.wvalues)


@dataclass(slots=True, eq=False)  # Not frozen, which would triple the cost of making one.
class Individual:
    """A genome and its score, a float or `Scores` that is never NaN. Neither may be modified."""

    genome: Any
    score: Any

    @property
    def fitness(self) -> Fitness:
        return Fitness(as_tuple(self.score))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


@dataclass(slots=True, eq=False)
class Chain(Individual):
    """What an exact refiner is given. Its target is ``prior * likelihood ** beta``.

    `score` is not tempered. `tuning` is what the refiner last returned in a `Tuned` for this place
    in the population, or None. It stays with the temperature when genomes are exchanged.
    """

    beta: float = 1.0
    warming_up: bool = False
    tuning: Any = None


@dataclass(slots=True, eq=False)
class Candidate(Individual):
    """What a refiner is given in a step that refines first: a child that has no score yet.

    It would replace `parent`. The acceptance rule will reject a final score below `bar`, which is
    ``-inf`` if the rule cannot tell in advance. The refiner may use that to give up early.
    """

    parent: Individual
    bar: float


def as_tuple(score: Any) -> tuple[float, ...]:
    return score if isinstance(score, tuple) else (score,)
