"""A scored genome, in the shape that DEAP's tools expect."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

from deap import base


@dataclass(slots=True)
class Scored:
    """What an evaluation gives when one number, or one for each objective, is not all.

    A refiner may give one too, whose `extras` replace the individual's.

    Parameters
    ----------
    value
        The score, or a tuple with one for each objective.
    violation
        How far the genome breaks its constraints: a number, or one for each. Those above 0 are
        added up, and make the genome infeasible.
    extras
        Side results by name, which become the individual's `extras`.
    """

    value: Any
    violation: Any = 0.0
    extras: Mapping[str, Any] | None = None


class Infeasible(float):
    """The score of a genome that breaks a constraint. As a plain number it is ``-inf``.

    It ranks below every feasible score, and above a failed one. Of two, the smaller `violation`
    wins, and then the higher `value`, which is the score that the genome would otherwise have.

    NumPy, the logbook and a run's `target` see ``-inf``. An acceptance rule's `delta` is infinite
    between a feasible and an infeasible genome, and otherwise the change in whatever decides. So
    only ``"always"`` accepts a move out of the feasible set.

    Examples
    --------
    >>> ep.Infeasible(9.0, violation=2.0) < ep.Infeasible(1.0, violation=0.5) < -1e9
    True
    """

    __slots__ = ("value", "violation")
    value: float
    violation: float

    def __new__(cls, value: float, violation: float) -> Self:
        score = super().__new__(cls, -math.inf)
        score.value = value
        score.violation = violation
        return score

    def __reduce__(self) -> tuple[Any, ...]:
        return Infeasible, (self.value, self.violation)

    def __repr__(self) -> str:
        return f"Infeasible(value={self.value!r}, violation={self.violation!r})"

    def __sub__(self, other: float) -> float:
        """The gain in whatever decides between the two."""
        if not isinstance(other, Infeasible):
            return math.inf if other == -math.inf else -math.inf
        if self.violation != other.violation:
            return other.violation - self.violation
        return self.value - other.value if self.value != other.value else 0.0

    def __rsub__(self, other: float) -> float:
        return -(self - other)

    def __lt__(self, other: float) -> bool:
        return self - other < 0

    def __le__(self, other: float) -> bool:
        return self - other <= 0

    def __gt__(self, other: float) -> bool:
        return self - other > 0

    def __ge__(self, other: float) -> bool:
        return self - other >= 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Infeasible) and self - other == 0

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((self.value, self.violation))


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

    if not TYPE_CHECKING:  # Not a field, so that individuals without any cost no more to make.
        extras = MappingProxyType({})
    else:

        @property
        def extras(self) -> Mapping[str, Any]:
            return {}

    @property
    def fitness(self) -> Fitness:
        """For DEAP's tools. A score with an order of its own brings its own."""
        return getattr(self.score, "fitness", None) or Fitness(as_tuple(self.score))

    @property
    def violation(self) -> float:
        """How far the genome breaks its constraints; 0 if it is feasible."""
        return getattr(as_tuple(self.score)[0], "violation", 0.0)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


@dataclass(slots=True, eq=False)
class WithExtras(Individual):
    """An individual whose evaluation gave side results."""

    extras: Mapping[str, Any] = field()


@dataclass(slots=True, eq=False)
class Chain(Individual):
    """What an exact refiner is given. Its `genome` samples ``prior * likelihood ** beta``.

    `score` is not tempered. While `warming_up`, the refiner may do anything, even optimise.
    `tuning` is what the refiner last returned in a `Tuned` for this place in the population, or
    None. It stays with the temperature when genomes are exchanged.

    Examples
    --------
    >>> ep.Chain(np.zeros(2), score=-1.0).beta
    1.0
    """

    beta: float = 1.0
    warming_up: bool = False
    tuning: Any = None


@dataclass(slots=True, eq=False)
class Candidate(Individual):
    """What a refiner is given in a step that refines first: a `genome` that has no `score` yet.

    It would replace `parent`. The acceptance rule will reject a final score below `bar`, and the
    refiner may use that to give up early. ``"greedy"``, ``"metropolis"`` and ``"annealing"`` can
    tell it in advance. For other rules, siblings, several objectives or a replaced score it is
    ``-inf``.

    Examples
    --------
    >>> class GiveUp:  # A refiner that never expects to reach the bar.
    ...     def refine(self, candidates, problem, seeds):
    ...         return [ep.Refined(None, -np.inf, evaluations=1) for _ in candidates]
    >>> step = ep.Step("brood", ["vector.nudge"], "greedy", refiner=GiveUp(), refine_first=True)
    >>> problem = ep.registry.create("problem", "vector.sphere", size=3)
    >>> ep.run(problem, ep.Algorithm(4, [step]), seed=0, generations=5).state.improved_at
    0
    """

    parent: Individual
    bar: float


def as_tuple(score: Any) -> tuple[float, ...]:
    return score if isinstance(score, tuple) else (score,)


def unconstrained(score: Any) -> tuple[float, ...]:
    """Each objective's score, as it would be if no constraint were broken."""
    return tuple(getattr(number, "value", number) for number in as_tuple(score))
