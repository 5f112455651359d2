"""Structure moves that keep what the parent has learnt.

A move that adds offers several branches of weight 0, and the refiner keeps the most promising.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

import evoplug as ep
from evoplug_neural_tree.auto.editor import PRODUCT_LABEL, TreeEditor, unit
from evoplug_neural_tree.auto.member import Draft, Member
from evoplug_neural_tree.auto.problem import EvidenceProblem
from evoplug_neural_tree.genome.units import LINEAR, Unit
from evoplug_neural_tree.kernels.evaluation import LANES
from evoplug_neural_tree.kernels.labels import BIAS

_LINEAR = LINEAR.label
_TANH = Unit("sum", "tanh").label
_UNITS_OFFERED = 12
_TERMS_OFFERED = 36
_PLAIN_PRODUCTS = 0.15  # The share over unwarped inputs, which keeps polynomials in reach.
_MOST_FACTORS = 5
_LARGEST_COPY = 8


@dataclass(frozen=True)
class _Move:
    genome_type: ClassVar[type] = Member
    arity: ClassVar[int] = 1
    reversible: ClassVar[bool] = False

    def propose(
        self, parents: Sequence[Member], problem: EvidenceProblem, rng: np.random.Generator
    ) -> ep.Proposal | None:
        draft = self.edit(TreeEditor(parents[0], problem, rng))
        return None if draft is None else ep.Proposal((draft,))

    def edit(self, editor: TreeEditor) -> Draft | None:
        raise NotImplementedError


class AddInputs(_Move):
    """Connect inputs to sums that lack them."""

    def edit(self, editor: TreeEditor) -> Draft | None:
        width = editor.problem.n_columns
        even = editor.problem.even_columns
        present = set(zip(editor.above, editor.labels, strict=True))
        shuffled = editor.rng.permutation(len(editor.sums) * width)[:200].tolist()
        pairs = [(editor.sums[pair // width], pair % width) for pair in shuffled]
        wanted = [(n, c) for n, c in pairs if even[c] == c or editor.labels[n] == _LINEAR]
        for host, column in [pair for pair in wanted if pair not in present][:_TERMS_OFFERED]:
            editor.append(host, [(column, editor.depths[host] + 1, 0.0)])
        return editor.draft(wake=6)


@dataclass(frozen=True)
class AddUnit(_Move):
    """Add a unit over a few inputs, which turns at one of the training rows."""

    activation: str = "tanh"

    def __post_init__(self) -> None:
        Unit("sum", self.activation)

    @property
    def name(self) -> str:
        return f"grow.{self.activation}"

    def edit(self, editor: TreeEditor) -> Draft | None:
        label = Unit("sum", self.activation).label
        host = editor.host()
        rows = editor.problem.bag_rows(editor.member.bag)
        depth = editor.depths[host] + 1
        for _ in range(_UNITS_OFFERED):
            columns = {editor.column() for _ in range(editor.pick((1, 1, 2, 2, 3, 4)))}
            steepness = 0.7 * 4 ** editor.uniform() / math.sqrt(len(columns))
            leaves = [
                (column, depth + 1, steepness * editor.pick((-1, 1)) * (0.5 + editor.uniform()))
                for column in columns
            ]
            block, lane = divmod(editor.pick(range(len(rows.ages))), LANES)
            bias = -sum(gain * rows.blocks.item(block, column, lane) for column, _, gain in leaves)
            editor.append(host, unit(label, depth, 0.0, bias, leaves))
        return editor.draft(wake=1)


class AddProducts(_Move):
    """Add products of two or three inputs.

    With over 20 inputs it also offers the 12 pairs that best match what a linear model leaves.
    """

    def edit(self, editor: TreeEditor) -> Draft | None:
        host = editor.host()
        depth = editor.depths[host] + 1
        plain = editor.uniform() < _PLAIN_PRODUCTS
        offers = {
            tuple(sorted(editor.column(plain) for _ in range(editor.pick((2, 2, 3)))))
            for _ in range(_TERMS_OFFERED)
        }
        offers.update(editor.problem.promising_pairs)
        for columns in offers:
            leaves = [(column, depth + 1, 1.0) for column in columns]
            editor.append(host, unit(PRODUCT_LABEL, depth, 0.0, 1.0, leaves))
        return editor.draft(wake=3)


class Multiply(_Move):
    """Add a copy of a small branch, multiplied by an input."""

    def edit(self, editor: TreeEditor) -> Draft | None:
        small = [node for node in editor.hidden if editor.ends[node] - node <= _LARGEST_COPY]
        terms = [node for node in small if not editor.is_factor(node)]
        plain = editor.uniform() < _PLAIN_PRODUCTS
        offers = {
            (editor.pick(terms), editor.column(plain)) for _ in range(_UNITS_OFFERED) if terms
        }
        for node, column in offers:
            depth = editor.depths[node]
            if editor.labels[node] == PRODUCT_LABEL:
                product = editor.copy(node, depth, 0.0)
            else:
                product = unit(PRODUCT_LABEL, depth, 0.0, 1.0, editor.copy(node, depth + 1, 1.0))
            editor.append(editor.above[node], [*product, (column, depth + 1, 1.0)])
        return editor.draft(wake=1)


class Gate(_Move):
    """Multiply a branch by 1 plus multiples of inputs."""

    def edit(self, editor: TreeEditor) -> Draft | None:
        if not editor.hidden:
            return None
        node = editor.pick(editor.hidden)
        depth = editor.depths[node]
        columns = editor.rng.permutation(editor.problem.n_inputs)
        even = editor.problem.even_columns
        leaves = [(even[column], depth + 2, 0.0) for column in columns[:_TERMS_OFFERED].tolist()]
        gate = unit(_LINEAR, depth + 1, 1.0, 1.0, leaves)
        if editor.labels[node] != PRODUCT_LABEL:
            factors = editor.copy(node, depth + 1, 1.0) + gate
            editor.replace(node, unit(PRODUCT_LABEL, depth, editor.weights[node], 1.0, factors))
        elif editor.arities[node] < _MOST_FACTORS:
            editor.append(node, gate)
        return editor.draft(wake=2)


class Wrap(_Move):
    """Put a tanh above a node, working near its linear range, or give a factor an offset."""

    def edit(self, editor: TreeEditor) -> Draft | None:
        nodes = enumerate(zip(editor.labels, editor.depths, strict=True))
        node = editor.pick(
            [n for n, (label, depth) in nodes if label != BIAS and depth > editor.top]
        )
        depth = editor.depths[node]
        is_leaf = editor.labels[node] > BIAS
        label = _TANH
        gain = 0.5 if is_leaf else 0.8
        if editor.is_factor(node):
            label = _LINEAR if is_leaf and editor.uniform() < 0.6 else _TANH
            gain = 1.0
        inner = editor.copy(node, depth + 1, gain)
        editor.replace(node, unit(label, depth, editor.weights[node] / gain, 0.0, inner))
        return editor.draft()


@dataclass(frozen=True)
class Limit(_Move):
    """Pass an output through a floor, a ceiling or both, at the edge of its range."""

    activations: tuple[str, ...] = ("hinge", "ramp", "tanh")
    name: ClassVar[str] = "grow.limit"

    def edit(self, editor: TreeEditor) -> Draft | None:
        output = editor.pick(range(len(editor.outputs)))
        side = editor.pick((-1.0, 1.0))
        node = editor.outputs[output]
        activation = editor.pick(self.activations)
        edge = max(float((side * editor.problem.data.extremes[:, output]).max()), 0.1)
        if activation == "tanh":
            level = 0.0
            height = 1.5 * edge
            bias = 0.0
            gain = 1 / (1.5 * edge)
        else:
            level = side * edge
            height = -side
            bias = edge
            gain = -side
        label = Unit("sum", activation).label
        depth = editor.top
        limit = unit(label, depth + 1, height, bias, editor.copy(node, depth + 2, gain))
        editor.replace(node, unit(_LINEAR, depth, editor.weights[node], level, limit))
        return editor.draft()


class Simplify(_Move):
    """Take a factor out of a product, or put one of a unit's children in its place."""

    def edit(self, editor: TreeEditor) -> Draft | None:
        plain = (PRODUCT_LABEL, _LINEAR)
        units = [n for n in editor.hidden if editor.arities[n] == 1 or editor.labels[n] in plain]
        if not units:
            return None
        node = editor.pick(units)
        child = editor.pick(editor.member.tree.children(node))
        if editor.labels[node] == PRODUCT_LABEL and editor.arities[node] > 2:
            editor.replace(child, [])
        else:
            gain = 1.0 if editor.is_factor(node) else editor.weights[node] * editor.weights[child]
            editor.replace(node, editor.copy(child, editor.depths[node], gain))
        return editor.draft()


class Prune(_Move):
    """Drop some of the branches that the evidence supports least."""

    def propose(
        self, parents: Sequence[Member], problem: EvidenceProblem, rng: np.random.Generator
    ) -> ep.Proposal:
        most = 1 + int(8 * rng.random() ** 2)
        return ep.Proposal((Draft(parents[0], parents[0].tree, prune=most),))
