"""A member's tree as plain lists, in which a move plans its edits."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from evoplug_neural_tree.auto.member import Draft, Member
from evoplug_neural_tree.auto.problem import EvidenceProblem
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.genome.units import MONOMIAL
from evoplug_neural_tree.kernels.labels import BIAS
from evoplug_neural_tree.kernels.node_info import DIRECT, FIXED

Item = TypeVar("Item")
Branch = list[tuple[int, int, float]]
"""The label, depth and weight of each node, in prefix order."""

PRODUCT_LABEL = MONOMIAL.label
_DRAWS = 512


class TreeEditor:
    """Indices are those of the parent's tree, however many edits are planned."""

    def __init__(self, member: Member, problem: EvidenceProblem, rng: np.random.Generator) -> None:
        tree = member.tree
        self.member = member
        self.problem = problem
        self.rng = rng
        self.labels: list[int] = tree.labels.tolist()
        self.depths: list[int] = tree.depths.tolist()
        self.weights: list[float] = tree.weights.tolist()
        self.above, self.ends, self._roles, self.arities = member.node_info.tolist()
        self.top = int(problem.n_outputs > 1)
        units = [node for node, label in enumerate(self.labels) if label < BIAS][self.top :]
        self.sums = [node for node in units if self.labels[node] != PRODUCT_LABEL]
        self.hidden = [node for node in units if self.depths[node] > self.top]
        self.outputs = [node for node in units if self.depths[node] == self.top]
        self._draws: list[float] = []
        self._edits: list[tuple[int, int, Branch]] = []

    def uniform(self) -> float:
        if not self._draws:  # One at a time from the generator would cost more than the move.
            self._draws = self.rng.random(_DRAWS).tolist()
        return self._draws.pop()

    def pick(self, items: Sequence[Item]) -> Item:
        return items[int(self.uniform() * len(items))]

    def column(self, plain: bool = False) -> int:
        """A column, with a leaning toward those that the tree reads most; warped unless `plain`."""
        column = self.pick(self.labels)
        if column <= BIAS or self.uniform() < 0.5:
            column = self.pick(range(self.problem.n_inputs))
        if not plain:
            return self.problem.even_columns[column]
        extra = column - self.problem.n_inputs
        return column if extra < 0 else self.problem.data.warps.sources[extra]

    def host(self) -> int:
        """A sum to add to: mostly the one that holds an output's linear terms."""
        if self.uniform() < 0.2:
            return self.pick(self.sums)
        mains = [node for node in self.sums if self._roles[node + 1] == DIRECT]
        return self.pick([node for node in mains for _ in range(self.arities[node])])

    def is_factor(self, node: int) -> bool:
        return bool(self._roles[node] == FIXED and self.depths[node] > self.top)

    def copy(self, node: int, depth: int, weight: float) -> Branch:
        """A subtree, with its top at `depth` under `weight`."""
        shift = depth - self.depths[node]
        inner = range(node + 1, self.ends[node])
        rest = [(self.labels[n], self.depths[n] + shift, self.weights[n]) for n in inner]
        return [(self.labels[node], depth, weight), *rest]

    def append(self, unit: int, branch: Branch) -> None:
        self._edits.append((self.ends[unit], self.ends[unit], branch))

    def replace(self, node: int, branch: Branch) -> None:
        self._edits.append((node, self.ends[node], branch))

    def draft(self, wake: int = 0) -> Draft | None:
        """The tree after the edits; None if there are none, or if it would be too deep."""
        if not self._edits:
            return None
        nodes = list(zip(self.labels, self.depths, self.weights, strict=True))
        # From the end, and where units end together the outer one's first, so positions hold.
        for start, stop, branch in sorted(
            self._edits, key=lambda e: (-e[0], [n[1] for n in e[2][:1]])
        ):
            nodes[start:stop] = branch
        tree = NeuralTree(*zip(*nodes, strict=True))
        fits = tree.depth <= self.problem.max_depth + self.top
        return Draft(self.member, tree, wake) if fits else None


def unit(label: int, depth: int, weight: float, bias: float, children: Branch) -> Branch:
    return [(label, depth, weight), (BIAS, depth + 1, bias), *children]
