"""What a fit leaves for one target: trees that vote, and what is known of their errors.

Everything here is in scaled units.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evoplug_neural_tree import evaluation
from evoplug_neural_tree.derivatives import weight_variances
from evoplug_neural_tree.evaluation import in_blocks
from evoplug_neural_tree.least_squares import LEAST_NOISE
from evoplug_neural_tree.noise import Noise
from evoplug_neural_tree.tree import Floats, Ints, NeuralTree
from evoplug_neural_tree.voting import restrain, tally
from evoplug_neural_tree.warping import Warps

ROWS_AT_ONCE = 4096
_JURY = 4
_ONE_IN = 16


class Voter(NamedTuple):
    """A tree whose `free` weights have the covariance ``root @ root.T``, for an upper triangle."""

    tree: NeuralTree
    free: Ints
    root: Floats

    @classmethod
    def certain(cls, tree: NeuralTree) -> "Voter":
        return cls(tree, np.empty(0, np.int32), np.empty((0, 0)))

    def variances(self, blocks: Floats, n_rows: int) -> Floats:
        """The variance of its output that the weights' uncertainty causes, to first order."""
        tree, found = self.tree, np.zeros(n_rows)
        if len(self.free):
            weight_variances(*tree.arrays(), self.free, self.root, blocks, found)
        return np.fmin(found, np.inf)  # A derivative that overflowed leaves NaN.


@dataclass(frozen=True, eq=False)
class Panel:
    """`box` has the inputs' lowest and highest training values, and `slopes` the linear model's."""

    voters: Sequence[Voter]
    box: Floats
    slopes: Floats
    warps: Warps

    @cached_property
    def forest(self) -> tuple[NeuralTree, Ints]:
        """All the trees as one, and the nodes of their roots."""
        trees = [voter.tree for voter in self.voters]
        return NeuralTree.joining(trees), starts_of(trees)

    def votes(self, X: Floats) -> Floats:
        """Rows x members."""
        forest, roots = self.forest
        return evaluation.predict(forest, self.warps.appended(X), roots).T

    def variances(self, X: Floats) -> Floats:
        """Rows x members: see `Voter.variances`."""
        blocks = in_blocks(self.warps.appended(X))
        return np.array([voter.variances(blocks, len(X)) for voter in self.voters]).T

    @cached_property
    def _juries(self) -> dict[int, "Panel"]:
        return {}

    def jury(self, first: int) -> "Panel":
        """A few members from the `first` on. One alone could run wild where the panel does not."""
        count = len(self.voters)
        if first not in self._juries:
            voters = [self.voters[(first + place) % count] for place in range(min(_JURY, count))]
            self._juries[first] = replace(self, voters=voters)
        return self._juries[first]

    def verdicts(self, X: Floats, votes: Floats) -> Floats:
        if len(self.voters) == 1:
            return votes[:, 0]
        found, (low, high) = _consensus(votes), self.box
        if len(outside := np.flatnonzero(((low > X) | (high < X)).any(axis=1))):
            far, bent = X[outside], found[outside]
            near = far.clip(low, high)
            straight = self.votes(near) + ((far - near) * self.slopes).sum(axis=1, keepdims=True)
            restrain(_by_member(votes[outside]), _by_member(straight), _consensus(straight), bent)
            found[outside] = bent
        return found

    def predict(self, X: Floats) -> Floats:
        return self.verdicts(X, self.votes(X))

    def doubts(self, X: Floats, votes: Floats, verdicts: Floats) -> Floats:
        """The variance of the verdict: the members' scatter, and their weights' uncertainty.

        The worst member in sixteen is left out, since one that runs wild says little.
        """
        with np.errstate(over="ignore"):
            each = np.add((votes - verdicts[:, None]) ** 2, self.variances(X), order="C")
        each.sort(axis=1)
        kept = len(self.voters) - len(self.voters) // _ONE_IN
        return np.asarray(np.einsum("ij->i", each[:, :kept]) / kept)


def _by_member(votes: Floats) -> Floats:
    return np.ascontiguousarray(votes.T)


def _consensus(votes: Floats) -> Floats:
    found = np.empty(len(votes))
    tally(_by_member(votes), found)
    return found


class FrontPoint(NamedTuple):
    """A tree with a lower training `error` (root mean square) than any smaller one found."""

    voter: Voter
    error: float


@dataclass(frozen=True, eq=False)
class Committee:
    """`best` is a position in `front`. `bags` are the seeds of the rows that each member saw.

    `optimism` is how many times larger errors should be on new rows than on the training rows.
    """

    panel: Panel
    noise: Noise
    front: Sequence[FrontPoint]
    best: int
    bags: Sequence[int]
    relevance: Floats
    optimism: float

    def distribution(self, X: Floats) -> tuple[Floats, Floats]:
        """The centre and the scale of each row's Student's t."""
        votes = self.panel.votes(X)
        centres = self.panel.verdicts(X, votes)
        doubts = self.panel.doubts(X, votes, centres)
        return centres, self.noise.scales(X, centres, doubts)

    def predict(self, X: Floats) -> Floats:
        return self.panel.predict(X)

    def interval(self, X: Floats, coverage: float) -> Floats:
        """The low ends, and the high ones."""
        centres, scales = self.distribution(X)
        return centres + np.outer([-1, 1], scales * self.noise.half_width(coverage))

    def log_density(self, X: Floats, y: Floats) -> Floats:
        centres, scales = self.distribution(X)
        return self.noise.log_density(y - centres, scales)

    def alone(self, place: int) -> "Committee":
        """Only that tree of the front, whose noise is wider by as much as its error is."""
        voter, error = self.front[place]
        present = self.front[self.best if len(self.panel.voters) == 1 else -1].error
        noise = self.noise.widened((error + LEAST_NOISE) / (present + LEAST_NOISE))
        panel = replace(self.panel, voters=[voter])
        return Committee(panel, noise, self.front, place, self.bags[:1], self.relevance, 1.0)

    def notes(self, names: Sequence[str]) -> list[str]:
        """What a reader of the best tree's formula should also know."""
        count = len(self.panel.voters)
        return [f"This is the best single tree. Predictions come from {count} trees."] * (count > 1)


def front_of(points: Sequence[FrontPoint]) -> list[FrontPoint]:
    front: list[FrontPoint] = []
    for point in sorted(points, key=lambda point: (len(point.voter.tree), point.error)):
        if not front or point.error < front[-1].error:
            front.append(point)
    return front


def starts_of(trees: Sequence[NeuralTree]) -> Ints:
    """Where each tree's root is once they are joined."""
    return np.cumsum([2, *map(len, trees[:-1])], dtype=np.int32)
