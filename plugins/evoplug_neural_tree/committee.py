"""What a fit leaves for one target: trees that vote, and what is known of their errors.

Everything here is in scaled units.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evoplug.narx import carried_on
from evoplug_neural_tree import evaluation
from evoplug_neural_tree.derivatives import weight_variances
from evoplug_neural_tree.evaluation import LANES, in_blocks
from evoplug_neural_tree.least_squares import LEAST_NOISE
from evoplug_neural_tree.noise import Noise
from evoplug_neural_tree.simulation import free_run
from evoplug_neural_tree.tree import Floats, Ints, NeuralTree
from evoplug_neural_tree.voting import tally
from evoplug_neural_tree.warping import Warps

ROWS_AT_ONCE = 4096
_JURY = 4
_ONE_IN = 16
_STEPS_AT_ONCE = 2**18  # A fraction of a second, since a kernel does not see Ctrl-C.
_NOTHING = np.empty((0, 0))


class Voter(NamedTuple):
    """A tree whose `free` weights have the covariance ``root @ root.T``, for an upper triangle."""

    tree: NeuralTree
    free: Ints
    root: Floats

    @classmethod
    def certain(cls, tree: NeuralTree) -> "Voter":
        return cls(tree, np.empty(0, np.int32), _NOTHING)

    def variances(self, blocks: Floats) -> Floats:
        """The variance of its output that the weights' uncertainty causes, to first order."""
        tree, found = self.tree, np.zeros(len(blocks) * LANES)
        if len(self.free):
            weight_variances(*tree.arrays(), self.free, self.root, blocks, found)
        return found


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
        return NeuralTree.joining(trees), _starts(trees)

    def votes(self, X: Floats) -> Floats:
        """Rows x members."""
        forest, roots = self.forest
        return np.ascontiguousarray(evaluation.predict(forest, self.warps.appended(X), roots).T)

    def variances(self, X: Floats) -> Floats:
        """Rows x members: see `Voter.variances`."""
        blocks = in_blocks(self.warps.appended(X))
        return np.column_stack([voter.variances(blocks)[: len(X)] for voter in self.voters])

    def jury(self, first: int) -> "Panel":
        """A few members from the `first` on. One alone could run wild where the panel does not."""
        count = len(self.voters)
        places = range(first, first + min(_JURY, count))
        return replace(self, voters=[self.voters[place % count] for place in places])

    def verdicts(self, X: Floats, votes: Floats) -> Floats:
        found, near = np.empty(len(X)), X.clip(*self.box)
        tally(votes, _NOTHING, found)
        if len(outside := np.flatnonzero((near != X).any(axis=1))):
            line = ((X[outside] - near[outside]) * self.slopes).sum(axis=1)
            cautious = np.empty(len(outside))
            tally(votes[outside], self.votes(near[outside]) + line[:, None], cautious)
            found[outside] = cautious
        return found

    def predict(self, X: Floats) -> Floats:
        return self.verdicts(X, self.votes(X))

    def doubts(self, X: Floats, votes: Floats, verdicts: Floats) -> Floats:
        """The variance of the verdict: the members' scatter, and their weights' uncertainty.

        The worst member in sixteen is left out, since one that runs wild says little.
        """
        with np.errstate(over="ignore"):
            each = (votes - verdicts[:, None]) ** 2 + self.variances(X)
        kept = len(self.voters) - len(self.voters) // _ONE_IN
        return np.asarray(np.sort(each, axis=1)[:, :kept].mean(axis=1))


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


def _starts(trees: Sequence[NeuralTree]) -> Ints:
    """Where each tree's root is once they are joined."""
    return np.cumsum([2, *map(len, trees[:-1])], dtype=np.int32)


class Simulator:
    """Runs the panels of all outputs together, or one member of each."""

    def __init__(self, panels: Sequence[Panel]) -> None:
        forests, roots = zip(*(panel.forest for panel in panels), strict=True)
        self.forest = NeuralTree.joining(forests)
        self.roots = _starts(forests)[:, None] + np.array(roots)
        self.warps, self.box = panels[0].warps, panels[0].box
        self.slopes = np.array([panel.slopes for panel in panels])

    def run(self, X: Floats, loops: Ints, shocks: Floats | None) -> Floats:
        """Rows x outputs."""
        tree, found = self.forest, np.empty((len(X), len(self.roots)))
        for first in range(0, len(X), _STEPS_AT_ONCE):
            rows = slice(first, first + _STEPS_AT_ONCE)
            piece = carried_on(X[rows], loops, found[:first]) if first else X[rows]
            outputs = np.empty((len(self.roots), len(piece)))
            free_run(
                *tree.arrays(), self.roots,
                in_blocks(piece), np.arange(len(piece), dtype=np.int32), loops,
                self.warps.table, self.box, self.slopes,
                _NOTHING if shocks is None else np.ascontiguousarray(shocks[rows].T), outputs,
            )  # fmt: skip
            found[rows] = outputs.T
        return found
