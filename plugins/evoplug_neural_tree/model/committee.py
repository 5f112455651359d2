"""What a fit leaves for one target: its trees, and what is known of their errors.

Everything here is in scaled units.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from evoplug.numerics.arrays import Bools, Floats, Ints
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.kernels import evaluation
from evoplug_neural_tree.kernels.aggregation import trimmed_means
from evoplug_neural_tree.kernels.derivatives import weight_variances
from evoplug_neural_tree.kernels.evaluation import in_blocks
from evoplug_neural_tree.kernels.least_squares import LEAST_NOISE
from evoplug_neural_tree.kernels.warping import Warps
from evoplug_neural_tree.model.floor import Floor
from evoplug_neural_tree.model.links import Link
from evoplug_neural_tree.model.noise import Noise
from evoplug_neural_tree.model.steps import Steps

ROWS_AT_ONCE = 4096
ONE_IN = 16
SCATTER_WEIGHT = 3.0  # A bend of so many times the members' scatter is followed halfway.
MEAN_OVER_MEDIAN = 1.18  # Of a normal's deviations.

Damping = Literal["median", "mean", "none"]
"""How the members' scatter outside the training range is measured, if it is to straighten them."""


class FittedTree(NamedTuple):
    """A tree whose `free` weights have the covariance ``root @ root.T``, for an upper triangle."""

    tree: NeuralTree
    free: Ints
    root: Floats

    @classmethod
    def certain(cls, tree: NeuralTree) -> "FittedTree":
        return cls(tree, np.empty(0, np.int32), np.empty((0, 0)))

    def raised(self, offset: float) -> "FittedTree":
        """With `offset` added to the bias of its root, which must be a plain sum."""
        weights = self.tree.weights.copy()
        weights[1] += offset
        return self._replace(tree=NeuralTree(self.tree.labels, self.tree.depths, weights))

    def variances(self, blocks: Floats, n_rows: int) -> Floats:
        """The variance of its output that the weights' uncertainty causes, to first order."""
        tree = self.tree
        variances = np.zeros(n_rows)
        if len(self.free):
            weight_variances(*tree.arrays(), self.free, self.root, blocks, variances)
        return np.fmin(variances, np.inf)  # A derivative that overflowed leaves NaN.


@dataclass(frozen=True, eq=False)
class Ensemble:
    """`box` has the inputs' lowest and highest training values, and `slopes` the linear model's."""

    fitted_trees: Sequence[FittedTree]
    box: Floats
    slopes: Floats
    warps: Warps
    damping: Damping = "median"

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

    def is_outside(self, X: Floats) -> Bools:
        low, high = self.box
        return np.asarray(((low > X) | (high < X)).any(axis=1))

    def aggregate(self, X: Floats, member_outputs: Floats) -> Floats:
        if len(self.fitted_trees) == 1:
            return member_outputs[:, 0]
        means = _trimmed_mean(member_outputs)
        if self.damping != "none" and len(outside := np.flatnonzero(self.is_outside(X))):
            means[outside] = self._damped(X[outside], member_outputs[outside], means[outside])
        return means

    def _damped(self, X: Floats, member_outputs: Floats, means: Floats) -> Floats:
        """A line from the nearest point in range, which bends only as far as the members agree."""
        near = X.clip(*self.box)
        lines = self.member_outputs(near) + ((X - near) * self.slopes).sum(axis=1, keepdims=True)
        straight = _trimmed_mean(lines)
        with np.errstate(all="ignore"):
            bends = means - straight
            deviations = np.abs(member_outputs - lines - bends[:, None])
            if self.damping == "mean":
                scatter = deviations.mean(axis=1)
            else:  # A few members that run wild must not overrule the many that found the law.
                medians = np.sort(deviations, axis=1)[:, len(self.fitted_trees) // 2]
                scatter = MEAN_OVER_MEDIAN * medians
            kept = bends / (1 + (SCATTER_WEIGHT * scatter / bends) ** 2)
        return np.asarray(straight + np.where(np.isfinite(kept), kept, 0.0))

    def predict(self, X: Floats) -> Floats:
        return self.aggregate(X, self.member_outputs(X))

    @property
    def rough_factor(self) -> float:
        """The variance over the members' scatter, if their weights' uncertainty is as large."""
        return 1.0 + any(len(fitted_tree.free) for fitted_tree in self.fitted_trees)

    def variance(
        self, X: Floats, member_outputs: Floats, aggregates: Floats, is_rough: bool = False
    ) -> Floats:
        """The variance of the aggregate: the members' scatter, and their weights' uncertainty.

        The worst member in sixteen is left out, since one that runs wild says little. A variance
        that `is_rough` needs no covariances, which would be most of an exported model.
        """
        with np.errstate(over="ignore"):
            squares = (member_outputs - aggregates[:, None]) ** 2
            doubts = (self.rough_factor - 1) * squares if is_rough else self.variances(X)
            totals = np.add(squares, doubts, order="C")
        totals.sort(axis=1)
        kept = len(self.fitted_trees) - len(self.fitted_trees) // ONE_IN
        return np.asarray(np.einsum("ij->i", totals[:, :kept]) / kept)


def _trimmed_mean(member_outputs: Floats) -> Floats:
    means = np.empty(len(member_outputs))
    trimmed_means(np.ascontiguousarray(member_outputs.T), means)
    return means


class FrontPoint(NamedTuple):
    """A tree with a lower training `error` (root mean square) than any smaller one found."""

    fitted_tree: FittedTree
    error: float


@dataclass(frozen=True, eq=False)
class Committee:
    """`best` is a position in `front`. `bags` are the seeds of the rows that each member saw.

    `optimism` is how many times larger errors should be on new rows than on the training rows.
    The trees and the noise are on the scale of `link`. The front's errors are on the target's.
    Any `steps` are added to what the members agree on, and narrow the noise.
    """

    ensemble: Ensemble
    noise: Noise
    front: Sequence[FrontPoint]
    best: int
    bags: Sequence[int]
    relevance: Floats
    optimism: float
    link: Link = field(default_factory=Link, kw_only=True)
    floor: Floor | None = field(default=None, kw_only=True)
    steps: Steps | None = field(default=None, kw_only=True)

    def usual_optimism(self, n_rows: int) -> float:
        """That of most rows, by which alarms are set: at most what the number of weights explains.

        `optimism` comes from single members, and includes their few large misses. The limit is
        Akaike's final prediction error.
        """
        share = np.median([len(own.free) for own in self.ensemble.fitted_trees]) / n_rows
        if self.steps or not 0 < share < 1:
            return self.optimism
        return min(self.optimism, float(np.sqrt((1 + share) / (1 - share))))

    def centres(self, X: Floats, member_outputs: Floats) -> Floats:
        return self.ensemble.aggregate(X, member_outputs)

    def corrected(self, X: Floats, centres: Floats) -> Floats:
        return centres + self.steps.predict(X) if self.steps else centres

    def distribution(self, X: Floats, is_rough: bool = False) -> tuple[Floats, Floats]:
        """The prediction and the noise's scale for each row, before the link is undone."""
        member_outputs = self.ensemble.member_outputs(X)
        centres = self.centres(X, member_outputs)
        model_variances = self.ensemble.variance(X, member_outputs, centres, is_rough)
        scales = self.noise.scales(X, centres, model_variances)
        return self.corrected(X, centres), scales * (self.steps.error_ratio if self.steps else 1.0)

    def predict(self, X: Floats) -> Floats:
        centres = self.centres(X, self.ensemble.member_outputs(X))
        means = self.link.invert(self.corrected(X, centres))
        is_formula = len(self.ensemble.fitted_trees) == 1
        if self.floor and not is_formula and len(low := np.flatnonzero(means < self.floor.zero)):
            means[low[self._floor_holds(X[low])]] = self.floor.zero
        return means

    def interval(self, X: Floats, coverage: float) -> Floats:
        """The low ends, and the high ones."""
        centres, scales = self.distribution(X)
        levels = np.array([[1 - coverage], [1 + coverage]]) / 2
        ends = centres + self.noise.quantile(levels, scales)
        if not self.floor:
            return self.link.invert(ends)
        holds, below = self._floor_at(X, centres, scales)
        cut = below > self.floor.leak
        levels = self.floor.levels(levels, below[cut])
        ends[:, cut] = centres[cut] + self.noise.quantile(levels, scales[cut])
        return np.maximum(self.link.invert(ends), np.where(holds, self.floor.zero, -np.inf))

    def log_density(self, X: Floats, y: Floats) -> Floats:
        centres, scales = self.distribution(X)
        logs = self.link.log_density(
            y, lambda values: self.noise.log_density(values - centres, scales)
        )
        if not self.floor:
            return logs
        return logs + self.floor.log_factors(y, self._floor_at(X, centres, scales)[1])

    def _floor_at(self, X: Floats, centres: Floats, scales: Floats) -> tuple[Bools, Floats]:
        """The rows at which the floor holds, and there the share of the noise that is below it."""
        assert self.floor
        zero = self.link.apply(np.array([self.floor.zero]))
        below = np.zeros(len(X))
        # Rows whose noise is clear of zero are spared the distribution function, which is slow.
        reach = self.noise.quantile(np.array([min(self.floor.leak, 0.5)]), scales)
        near = np.flatnonzero(centres + reach < zero)
        below[near] = self.noise.share_below(zero - centres[near], scales[near])
        holds = np.ones(len(X), np.bool_)
        if len(low := np.flatnonzero(centres + self.noise.location < zero)):
            holds[low] = self._floor_holds(X[low])
        return holds, np.where(holds, below, 0.0)

    def _floor_holds(self, X: Floats) -> Bools:
        assert self.floor
        centres, scales = self.distribution(X, is_rough=len(self.ensemble.fitted_trees) > 1)
        zero = self.link.apply(np.array([self.floor.zero]))
        below = self.noise.share_below(zero - centres, scales)
        return self.floor.holds(below, self.ensemble.is_outside(X), self.front[-1].error)

    def alone(self, place: int) -> "Committee":
        """Only that tree of the front, whose noise is wider by as much as its error is."""
        fitted_tree, error = self.front[place]
        present = self.front[self.best if len(self.ensemble.fitted_trees) == 1 else -1].error
        noise = self.noise.widened((error + LEAST_NOISE) / (present + LEAST_NOISE))
        ensemble = replace(self.ensemble, fitted_trees=[fitted_tree])
        parts = ensemble, noise, self.front, place, self.bags[:1], self.relevance, 1.0
        return Committee(*parts, link=self.link, floor=self.floor)

    def notes(self, names: Sequence[str]) -> list[str]:
        """What a reader of the best tree's formula should also know."""
        count = len(self.ensemble.fitted_trees)
        sources = f"{count} trees" + (", and a boosted correction" if self.steps else "")
        return [f"This is the best single tree. Predictions come from {sources}."] * (count > 1)


def front_of(points: Sequence[FrontPoint]) -> list[FrontPoint]:
    front: list[FrontPoint] = []
    for point in sorted(points, key=lambda point: (len(point.fitted_tree.tree), point.error)):
        if not front or point.error < front[-1].error:
            front.append(point)
    return front


def starts_of(trees: Sequence[NeuralTree]) -> Ints:
    """Where each tree's root is once they are joined."""
    return np.cumsum([2, *map(len, trees[:-1])], dtype=np.int32)
