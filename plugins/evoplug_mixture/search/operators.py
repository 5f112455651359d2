"""Structural operators on mixtures. None is reversible, so they serve only to optimise.

A move that is impossible, or that would pass the space's size limit, proposes nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

import evoplug as ep
from evoplug.errors import require_between, require_count
from evoplug.numerics.arrays import Bools
from evoplug_mixture.genome import moves
from evoplug_mixture.genome.em import floored
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.genome.space import MixtureSpace
from evoplug_mixture.search.problem import MixtureProblem

_BOXES_TRIED = 10  # A random box often holds no mean.


@dataclass(frozen=True)
class _Mutation:
    genome_type: ClassVar[type] = Mixture
    arity: ClassVar[int] = 1
    reversible: ClassVar[bool] = False
    least_size: ClassVar[int] = 1

    def propose(
        self, parents: Sequence[Mixture], problem: MixtureProblem, rng: np.random.Generator
    ) -> ep.Proposal | None:
        space = problem.representation
        if len(parents[0]) < self.least_size:
            return None
        child = self.mutate(parents[0], space, rng)
        return ep.Proposal((child,)) if len(child) <= space.max_components else None

    def mutate(self, parent: Mixture, space: MixtureSpace, rng: np.random.Generator) -> Mixture:
        return parent


class Keep(_Mutation):
    """Change nothing, so that the refiner's EM step competes with the structural moves."""


class Insert(_Mutation):
    """Add a component on a row, with an even share of the weight and the average covariance."""

    def mutate(self, parent: Mixture, space: MixtureSpace, rng: np.random.Generator) -> Mixture:
        weight = np.array([1 / len(parent)])
        added = weight, space.draw_means(1, rng), parent.covariances.mean(axis=0)[None]
        return Mixture(*map(np.concatenate, zip(parent.arrays, added, strict=True)))


class Delete(_Mutation):
    """Remove a uniform component."""

    least_size = 2

    def mutate(self, parent: Mixture, space: MixtureSpace, rng: np.random.Generator) -> Mixture:
        return parent.take(np.arange(len(parent)) != rng.integers(len(parent)))


class Merge(_Mutation):
    """Merge a uniform component with its nearest neighbour."""

    least_size = 2

    def mutate(self, parent: Mixture, space: MixtureSpace, rng: np.random.Generator) -> Mixture:
        component = int(rng.integers(len(parent)))
        return moves.merge(parent, component, moves.nearest(parent, component))


class MergeCheapest(_Mutation):
    """Merge the pair whose merging changes the density least."""

    least_size = 2

    def mutate(self, parent: Mixture, space: MixtureSpace, rng: np.random.Generator) -> Mixture:
        return moves.condense(parent, len(parent) - 1)


@dataclass(frozen=True)
class Condense(_Mutation):
    """Merge the cheapest pairs until `share` of the components are gone, or else one.

    It stops at `size` components.
    """

    share: float = 0.18
    size: int = 1

    def __post_init__(self) -> None:
        require_between("share", self.share, 0, 0.5)
        require_count("size", self.size)

    def mutate(self, parent: Mixture, space: MixtureSpace, rng: np.random.Generator) -> Mixture:
        fewer = len(parent) - max(1, int(self.share * len(parent)))
        return moves.condense(parent, max(fewer, self.size))


@dataclass(frozen=True)
class Split(_Mutation):
    """Halve a component, with means 0.5 to 0.9 standard deviations either side of its own.

    The component is uniform, or drawn `by_weight`. The direction is random, or its `widest` axis
    when each column is measured in its own standard deviation.
    """

    by_weight: bool = False
    widest: bool = False

    def mutate(self, parent: Mixture, space: MixtureSpace, rng: np.random.Generator) -> Mixture:
        component = int(rng.choice(len(parent), p=parent.weights if self.by_weight else None))
        covariance = parent.covariances[component]
        d = parent.n_dimensions
        units = np.sqrt(space.trainer.moments[1] + space.trainer.floor)
        if parent.is_diagonal:
            axis = (covariance / units**2).argmax() if self.widest else rng.integers(d)
            direction = np.sqrt(covariance) * (np.arange(d) == axis)
        elif self.widest:
            values, vectors = np.linalg.eigh(covariance / np.outer(units, units))
            direction = units * vectors[:, -1] * np.sqrt(values[-1])
        else:
            turn = rng.standard_normal(d)
            direction = np.linalg.cholesky(covariance) @ turn / np.linalg.norm(turn)
        weights, means, spreads = moves.split(
            parent, component, rng.uniform(0.5, 0.9) * direction
        ).arrays
        return Mixture(weights, means, floored(spreads, space.trainer.floor))


@dataclass(frozen=True)
class SplitWidest(Split):
    """Halve a component drawn by weight along its widest axis."""

    by_weight: bool = True
    widest: bool = True


class MergeSplit(_Mutation):
    """Merge in one place and split in another, which moves a component and keeps the size."""

    least_size = 2

    def mutate(self, parent: Mixture, space: MixtureSpace, rng: np.random.Generator) -> Mixture:
        return SplitWidest().mutate(Merge().mutate(parent, space, rng), space, rng)


@dataclass(frozen=True)
class BoxCrossover:
    """The parents trade the components whose means lie in the box that two rows span.

    The box bounds only `columns` random columns, since one that bounds many is nearly always
    empty. None bounds them all, as the paper does.
    """

    columns: int | None = 2
    genome_type: ClassVar[type] = Mixture
    arity: ClassVar[int] = 2
    reversible: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.columns is not None:
            require_count("columns", self.columns)

    def propose(
        self, parents: Sequence[Mixture], problem: MixtureProblem, rng: np.random.Generator
    ) -> ep.Proposal | None:
        space = problem.representation
        first, second = parents
        for _ in range(_BOXES_TRIED):
            corners = space.draw_rows(2, rng)
            bounded = rng.permutation(np.flatnonzero(~np.isnan(corners.sum(axis=0))))
            bounded = bounded[: self.columns]
            low, high = np.sort(corners[:, bounded], axis=0)
            a, b = (
                ((low <= parent.means[:, bounded]) & (parent.means[:, bounded] <= high)).all(axis=1)
                for parent in parents
            )
            sizes = (~a).sum() + b.sum(), (~b).sum() + a.sum()
            if (a.any() or b.any()) and 0 < min(sizes) <= max(sizes) <= space.max_components:
                return ep.Proposal((_join(first, ~a, second, b), _join(second, ~b, first, a)))
        return None


def _join(host: Mixture, kept: Bools, donor: Mixture, given: Bools) -> Mixture:
    pairs = zip(host.arrays, donor.arrays, strict=True)
    return Mixture(*(np.concatenate([own[kept], other[given]]) for own, other in pairs))
