"""What a fit leaves for one target: trees that vote, and what is known of their errors.

Everything here is in scaled units.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.kernels import evaluation
from evoplug_neural_tree.kernels.aggregation import damp_extrapolation, trimmed_means
from evoplug_neural_tree.kernels.derivatives import weight_variances
from evoplug_neural_tree.kernels.evaluation import in_blocks
from evoplug_neural_tree.kernels.least_squares import LEAST_NOISE
from evoplug_neural_tree.kernels.warping import Warps
from evoplug_neural_tree.model.noise import Noise

ROWS_AT_ONCE = 4096
_SUBSET_SIZE = 4
_ONE_IN = 16


class FittedTree(NamedTuple):
    """A tree whose `free` weights have the covariance ``root @ root.T``, for an upper triangle."""

    tree: NeuralTree
    free: Ints
    root: Floats

    @classmethod
    def certain(cls, tree: NeuralTree) -> "FittedTree":
        return cls(tree, np.empty(0, np.int32), np.empty((0, 0)))

    def variances(self, blocks: Floats, n_rows: int) -> Floats:
        """The variance of its output that the weights' uncertainty causes, to first order."""
        tree = self.tree
        found = np.zeros(n_rows)
        if len(self.free):
            weight_variances(*tree.arrays(), self.free, self.root, blocks, found)
        return np.fmin(found, np.inf)  # A derivative that overflowed leaves NaN.


@dataclass(frozen=True, eq=False)
class Ensemble:
    """`box` has the inputs' lowest and highest training values, and `slopes` the linear model's."""

    fitted_trees: Sequence[FittedTree]
    box: Floats
    slopes: Floats
    warps: Warps

    @cached_property
    def forest(self) -> tuple[NeuralTree, Ints]:
        """All the trees as one, and the nodes of their roots."""
        trees = [fitted_tree.tree for fitted_tree in self.fitted_trees]
        return NeuralTree.joining(trees), starts_of(trees)

    def member_outputs(self, X: Floats) -> Floats:
        """Rows x members."""
        forest, roots = self.forest
        return evaluation.predict(forest.arrays(), self.warps.appended(X), roots).T

    def variances(self, X: Floats) -> Floats:
        """Rows x members: see `FittedTree.variances`."""
        blocks = in_blocks(self.warps.appended(X))
        return np.array(
            [fitted_tree.variances(blocks, len(X)) for fitted_tree in self.fitted_trees]
        ).T

    @cached_property
    def _subsets(self) -> dict[int, "Ensemble"]:
        return {}

    def subset(self, first: int) -> "Ensemble":
        """A few members from the `first` on. One alone could run wild where the panel does not."""
        count = len(self.fitted_trees)
        if first not in self._subsets:
            fitted_trees = [
                self.fitted_trees[(first + place) % count]
                for place in range(min(_SUBSET_SIZE, count))
            ]
            self._subsets[first] = replace(self, fitted_trees=fitted_trees)
        return self._subsets[first]

    def aggregate(self, X: Floats, member_outputs: Floats) -> Floats:
        if len(self.fitted_trees) == 1:
            return member_outputs[:, 0]
        found = _trimmed_mean(member_outputs)
        low, high = self.box
        if len(outside := np.flatnonzero(((low > X) | (high < X)).any(axis=1))):
            far = X[outside]
            bent = found[outside]
            near = far.clip(low, high)
            straight = self.member_outputs(near) + ((far - near) * self.slopes).sum(
                axis=1, keepdims=True
            )
            damp_extrapolation(
                _by_member(member_outputs[outside]),
                _by_member(straight),
                _trimmed_mean(straight),
                bent,
            )
            found[outside] = bent
        return found

    def predict(self, X: Floats) -> Floats:
        return self.aggregate(X, self.member_outputs(X))

    def variance(self, X: Floats, member_outputs: Floats, aggregates: Floats) -> Floats:
        """The variance of the verdict: the members' scatter, and their weights' uncertainty.

        The worst member in sixteen is left out, since one that runs wild says little.
        """
        with np.errstate(over="ignore"):
            each = np.add((member_outputs - aggregates[:, None]) ** 2, self.variances(X), order="C")
        each.sort(axis=1)
        kept = len(self.fitted_trees) - len(self.fitted_trees) // _ONE_IN
        return np.asarray(np.einsum("ij->i", each[:, :kept]) / kept)


def _by_member(member_outputs: Floats) -> Floats:
    return np.ascontiguousarray(member_outputs.T)


def _trimmed_mean(member_outputs: Floats) -> Floats:
    found = np.empty(len(member_outputs))
    trimmed_means(_by_member(member_outputs), found)
    return found


class FrontPoint(NamedTuple):
    """A tree with a lower training `error` (root mean square) than any smaller one found."""

    fitted_tree: FittedTree
    error: float


@dataclass(frozen=True, eq=False)
class Committee:
    """`best` is a position in `front`. `bags` are the seeds of the rows that each member saw.

    `optimism` is how many times larger errors should be on new rows than on the training rows.
    """

    ensemble: Ensemble
    noise: Noise
    front: Sequence[FrontPoint]
    best: int
    bags: Sequence[int]
    relevance: Floats
    optimism: float

    def distribution(self, X: Floats) -> tuple[Floats, Floats]:
        """The centre and the scale of each row's Student's t."""
        member_outputs = self.ensemble.member_outputs(X)
        centres = self.ensemble.aggregate(X, member_outputs)
        model_variances = self.ensemble.variance(X, member_outputs, centres)
        return centres, self.noise.scales(X, centres, model_variances)

    def predict(self, X: Floats) -> Floats:
        return self.ensemble.predict(X)

    def interval(self, X: Floats, coverage: float) -> Floats:
        """The low ends, and the high ones."""
        centres, scales = self.distribution(X)
        return centres + np.outer([-1, 1], scales * self.noise.half_width(coverage))

    def log_density(self, X: Floats, y: Floats) -> Floats:
        centres, scales = self.distribution(X)
        return self.noise.log_density(y - centres, scales)

    def alone(self, place: int) -> "Committee":
        """Only that tree of the front, whose noise is wider by as much as its error is."""
        fitted_tree, error = self.front[place]
        present = self.front[self.best if len(self.ensemble.fitted_trees) == 1 else -1].error
        noise = self.noise.widened((error + LEAST_NOISE) / (present + LEAST_NOISE))
        ensemble = replace(self.ensemble, fitted_trees=[fitted_tree])
        return Committee(ensemble, noise, self.front, place, self.bags[:1], self.relevance, 1.0)

    def notes(self, names: Sequence[str]) -> list[str]:
        """What a reader of the best tree's formula should also know."""
        count = len(self.ensemble.fitted_trees)
        return [f"This is the best single tree. Predictions come from {count} trees."] * (count > 1)


def front_of(points: Sequence[FrontPoint]) -> list[FrontPoint]:
    front: list[FrontPoint] = []
    for point in sorted(points, key=lambda point: (len(point.fitted_tree.tree), point.error)):
        if not front or point.error < front[-1].error:
            front.append(point)
    return front


def starts_of(trees: Sequence[NeuralTree]) -> Ints:
    """Where each tree's root is once they are joined."""
    return np.cumsum([2, *map(len, trees[:-1])], dtype=np.int32)
