"""Moves within a `Box`.

An optimising move clips its child to the box. That would bias a sampler, so a reversible move
proposes nothing when its child falls outside.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

import evoplug as ep
from evoplug.errors import require_between, require_positive
from evoplug_vector.space import Box, Vector

_LEAST_SCALE = 1e-300  # A deviation of 0 could never grow again.


class _VectorOperator:
    genome_type: ClassVar[type] = np.ndarray
    arity: ClassVar[int] = 1
    reversible: ClassVar[bool] = False


@dataclass(frozen=True)
class Gaussian(_VectorOperator):
    """Add normal noise to every coordinate, with `scale` times the box's width as its deviation.

    An exact algorithm tunes that deviation during warm-up.

    Examples
    --------
    >>> step = ep.Step.metropolis([Gaussian(scale=0.01)])
    """

    scale: float = 0.05
    name = "vector.gaussian"
    reversible = True
    target_acceptance = 0.3

    def __post_init__(self) -> None:
        require_positive("scale", self.scale)

    def propose(
        self, parents: Sequence[Vector], problem: Any, rng: np.random.Generator, scale: float = 1.0
    ) -> ep.Proposal | None:
        box: Box = problem.representation
        noise = rng.normal(0.0, scale * self.scale, len(box.lower))
        return _if_inside(parents[0] + noise * (box.upper - box.lower), box)


@dataclass(frozen=True)
class OneFifth(_VectorOperator):
    """Normal noise on every coordinate, whose deviation follows Rechenberg's one-fifth rule.

    The deviation is its state, and starts at `scale` times the box's width. It grows while over a
    fifth of the steps improve on their parents, by up to a factor of ``exp(rate)`` a generation,
    and shrinks while fewer do.

    Examples
    --------
    >>> step = ep.Step(ep.Brood(10), [OneFifth(scale=0.1)], survival="plus")
    >>> problem = FunctionProblem(lambda x: (x - 1) @ (x - 1), Box(-5, 5, size=2))
    >>> ep.run(problem, ep.Algorithm(20, [step]), seed=0, evaluations=2000).best.genome.round(1)
    array([1., 1.])
    """

    scale: float = 0.2
    rate: float = 0.4
    name: ClassVar[str] = "vector.one_fifth"

    def __post_init__(self) -> None:
        require_between("scale", self.scale, _LEAST_SCALE, 1)
        require_between("rate", self.rate, 0, 10)

    def init_state(self, problem: Any) -> float:
        return float(self.scale)

    def update_state(self, state: float, result: ep.StepResult) -> float:
        if not result.outcomes:
            return state
        success = sum(outcome.benefit > 0 for outcome in result.outcomes) / len(result.outcomes)
        scale = state * math.exp(self.rate * (success - 1 / 5) / (1 - 1 / 5))
        return min(max(scale, _LEAST_SCALE), 1.0)

    def propose(
        self, parents: Sequence[Vector], problem: Any, rng: np.random.Generator, state: float
    ) -> ep.Proposal:
        box: Box = problem.representation
        child = rng.normal(parents[0], state * (box.upper - box.lower))
        return ep.Proposal((child.clip(box.lower, box.upper),))


@dataclass(frozen=True)
class Nudge(_VectorOperator):
    """Move one coordinate, by a step of any size from the box's width to `decades` below it.

    Examples
    --------
    >>> step = ep.Step("brood", [Nudge(decades=6)])
    >>> problem = FunctionProblem(lambda x: (x - 1) @ (x - 1), Box(-5, 5, size=2))
    >>> ep.run(problem, ep.Algorithm(20, [step]), seed=0, evaluations=2000).best.genome.round(1)
    array([1., 1.])
    """

    decades: float = 3.0
    name = "vector.nudge"
    reversible = True

    def __post_init__(self) -> None:
        require_between("decades", self.decades, 0, 300)

    def propose(
        self, parents: Sequence[Vector], problem: Any, rng: np.random.Generator
    ) -> ep.Proposal | None:
        child = parents[0].copy()
        box = problem.representation
        place = _any_coordinate(child, rng)
        low = box.lower.item(place)
        high = box.upper.item(place)
        reach = (high - low) * 10 ** (-self.decades * rng.random())
        child[place] = moved = child.item(place) + reach * (2 * rng.random() - 1)
        return ep.Proposal((child,)) if low <= moved <= high else None


@dataclass(frozen=True)
class Stretch(_VectorOperator):
    """Scale the first parent's distance from the second by up to `reach`, either way.

    This is the stretch move of Goodman and Weare (2010), which needs no tuning to a target's
    scales or correlations. Its Hastings term is the change of volume, ``factor ** (size - 1)``.

    Examples
    --------
    >>> step = ep.Step.metropolis([Stretch(reach=1.5)])
    """

    reach: float = 2.0
    name = "vector.stretch"
    arity = 2
    reversible = True

    def __post_init__(self) -> None:
        require_between("reach", self.reach, 1.001, 1000)

    def propose(
        self, parents: Sequence[Vector], problem: Any, rng: np.random.Generator
    ) -> ep.Proposal | None:
        walker, anchor = parents
        factor = (1 + (self.reach - 1) * rng.random()) ** 2 / self.reach
        log_ratio = (len(walker) - 1) * math.log(factor)
        return _if_inside(anchor + factor * (walker - anchor), problem.representation, log_ratio)


@dataclass(frozen=True)
class Differential(_VectorOperator):
    """Step toward the second parent, and along the difference of the third and fourth.

    The step's length is uniform from `shortest` to 1. Each coordinate takes it with probability
    `crossover`, and one always does. Under `Guided` mating this is current-to-pbest/1/bin.

    Examples
    --------
    >>> step = ep.Step("vector.guided", [Differential(crossover=0.5)], "greedy", "in_place")
    >>> problem = FunctionProblem(lambda x: (x - 1) @ (x - 1), Box(-5, 5, size=2))
    >>> ep.run(problem, ep.Algorithm(20, [step]), seed=0, evaluations=2000).best.genome.round(1)
    array([1., 1.])
    """

    crossover: float = 0.9
    shortest: float = 0.4
    arity = 4

    def __post_init__(self) -> None:
        require_between("crossover", self.crossover, 0, 1)
        require_between("shortest", self.shortest, 0, 1)

    @property
    def name(self) -> str:
        return f"vector.differential {self.crossover:g}"

    def propose(
        self, parents: Sequence[Vector], problem: Any, rng: np.random.Generator
    ) -> ep.Proposal:
        target, guide, first, second = parents
        box = problem.representation
        length = self.shortest + (1 - self.shortest) * rng.random()
        if self.crossover == 0:  # On so few numbers, Python's arithmetic beats NumPy's.
            child = target.copy()
            i = _any_coordinate(target, rng)
            start = target.item(i)
            moved = start + length * (guide.item(i) - start + first.item(i) - second.item(i))
            child[i] = min(max(moved, box.lower.item(i)), box.upper.item(i))
            return ep.Proposal((child,))
        child = target + (guide - target + first - second) * length
        if self.crossover < 1:
            draws = rng.random(len(child))
            draws[draws.argmin()] = 0.0
            np.putmask(child, draws > self.crossover, target)
        return ep.Proposal((box.clip(child),))


@dataclass(frozen=True)
class SimulatedBinary(_VectorOperator):
    """Deb and Agrawal's crossover: half the coordinates land near one parent's or the other's.

    The higher `crowding` is, the nearer they land.

    Examples
    --------
    >>> step = ep.Step("brood", [SimulatedBinary(crowding=5), "vector.nudge"])
    >>> problem = FunctionProblem(lambda x: (x - 1) @ (x - 1), Box(-5, 5, size=2))
    >>> ep.run(problem, ep.Algorithm(20, [step]), seed=0, evaluations=2000).best.genome.round(1)
    array([1., 1.])
    """

    crowding: float = 15.0
    name = "vector.sbx"
    arity = 2

    def __post_init__(self) -> None:
        require_between("crowding", self.crowding, 0, 1e6)

    def propose(
        self, parents: Sequence[Vector], problem: Any, rng: np.random.Generator
    ) -> ep.Proposal:
        first, second = parents
        # The log of the published spread factor has a Laplace distribution.
        spread = np.exp(rng.laplace(0.0, 1 / (self.crowding + 1), len(first)))
        draws = rng.random(len(first)) - 0.25
        child = first + (second - first) * (0.5 + 0.5 * np.copysign(spread, draws))
        return ep.Proposal((problem.representation.clip(np.where(draws < 0.25, child, first)),))


@dataclass(frozen=True)
class IsoLine(_VectorOperator):
    """Normal noise on every coordinate, and a normal step along the line to the second parent.

    Their deviations are `scale` times the box's width and `line` times the parents' distance. It
    suits MAP-Elites, whose elites tend to be alike (Vassiliades and Mouret, 2018).

    Examples
    --------
    >>> step = ep.Step("brood", [IsoLine(line=0.1)])
    >>> problem = FunctionProblem(lambda x: (x - 1) @ (x - 1), Box(-5, 5, size=2))
    >>> ep.run(problem, ep.Algorithm(20, [step]), seed=0, evaluations=2000).best.genome.round(1)
    array([1., 1.])
    """

    scale: float = 0.01
    line: float = 0.2
    name = "vector.iso_line"
    arity = 2

    def __post_init__(self) -> None:
        require_between("scale", self.scale, 0, 10)
        require_between("line", self.line, 0, 10)

    def propose(
        self, parents: Sequence[Vector], problem: Any, rng: np.random.Generator
    ) -> ep.Proposal:
        return ep.Proposal(tuple(self.propose_many([[one] for one in parents], problem, rng)))

    def propose_many(
        self, parents: Sequence[Sequence[Vector]], problem: Any, rng: np.random.Generator
    ) -> Vector:
        box: Box = problem.representation
        first, second = map(np.asarray, parents)
        noise = self.scale * (box.upper - box.lower) * rng.standard_normal(first.shape)
        along = self.line * rng.standard_normal((len(first), 1))
        return box.clip(first + noise + along * (second - first))


def _any_coordinate(vector: Vector, rng: np.random.Generator) -> int:
    return int(rng.random() * len(vector))  # Several times faster than rng.integers.


def _if_inside(child: Vector, box: Box, log_ratio: float = 0.0) -> ep.Proposal | None:
    return ep.Proposal((child,), log_ratio) if box.holds(child) else None
