"""Structure moves that keep what the parent has learnt.

A move that adds offers several branches of weight 0, and the refiner keeps the most promising.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

import evoplug as ep
from evoplug_neural_tree.evaluation import LANES
from evoplug_neural_tree.learner.member import Draft, Member
from evoplug_neural_tree.learner.problem import EvidenceProblem
from evoplug_neural_tree.learner.sketch import PRODUCT_LABEL, Sketch, unit
from evoplug_neural_tree.units import BIAS, LINEAR, Unit

_LINEAR, _TANH = LINEAR.label, Unit("sum", "tanh").label
_UNITS_OFFERED, _TERMS_OFFERED = 12, 36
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
        draft = self.edit(Sketch(parents[0], problem, rng))
        return None if draft is None else ep.Proposal((draft,))

    def edit(self, sketch: Sketch) -> Draft | None:
        raise NotImplementedError


class AddInputs(_Move):
    """Connect inputs to sums that lack them."""

    def edit(self, sketch: Sketch) -> Draft | None:
        width, even = sketch.problem.n_columns, sketch.problem.even_columns
        present = set(zip(sketch.above, sketch.labels, strict=True))
        shuffled = sketch.rng.permutation(len(sketch.sums) * width)[:200].tolist()
        pairs = [(sketch.sums[pair // width], pair % width) for pair in shuffled]
        wanted = [(n, c) for n, c in pairs if even[c] == c or sketch.labels[n] == _LINEAR]
        for host, column in [pair for pair in wanted if pair not in present][:_TERMS_OFFERED]:
            sketch.append(host, [(column, sketch.depths[host] + 1, 0.0)])
        return sketch.draft(wake=6)


@dataclass(frozen=True)
class AddUnit(_Move):
    """Add a unit over a few inputs, which turns at one of the training rows."""

    activation: str = "tanh"

    def __post_init__(self) -> None:
        Unit("sum", self.activation)

    @property
    def name(self) -> str:
        return f"grow.{self.activation}"

    def edit(self, sketch: Sketch) -> Draft | None:
        label, host = Unit("sum", self.activation).label, sketch.host()
        rows = sketch.problem.bag_rows(sketch.member.bag)
        depth = sketch.depths[host] + 1
        for _ in range(_UNITS_OFFERED):
            columns = {sketch.column() for _ in range(sketch.pick((1, 1, 2, 2, 3, 4)))}
            steepness = 0.7 * 4 ** sketch.uniform() / math.sqrt(len(columns))
            leaves = [
                (column, depth + 1, steepness * sketch.pick((-1, 1)) * (0.5 + sketch.uniform()))
                for column in columns
            ]
            block, lane = divmod(sketch.pick(range(len(rows.ages))), LANES)
            bias = -sum(gain * rows.blocks.item(block, column, lane) for column, _, gain in leaves)
            sketch.append(host, unit(label, depth, 0.0, bias, leaves))
        return sketch.draft(wake=1)


class AddProducts(_Move):
    """Add products of two or three inputs."""

    def edit(self, sketch: Sketch) -> Draft | None:
        host = sketch.host()
        depth, plain = sketch.depths[host] + 1, sketch.uniform() < _PLAIN_PRODUCTS
        offers = {
            tuple(sorted(sketch.column(plain) for _ in range(sketch.pick((2, 2, 3)))))
            for _ in range(_TERMS_OFFERED)
        }
        offers.update(sketch.problem.promising_pairs)
        for columns in offers:
            leaves = [(column, depth + 1, 1.0) for column in columns]
            sketch.append(host, unit(PRODUCT_LABEL, depth, 0.0, 1.0, leaves))
        return sketch.draft(wake=3)


class Multiply(_Move):
    """Add a copy of a small branch, multiplied by an input."""

    def edit(self, sketch: Sketch) -> Draft | None:
        small = [node for node in sketch.hidden if sketch.ends[node] - node <= _LARGEST_COPY]
        terms = [node for node in small if not sketch.is_factor(node)]
        plain = sketch.uniform() < _PLAIN_PRODUCTS
        offers = {
            (sketch.pick(terms), sketch.column(plain)) for _ in range(_UNITS_OFFERED) if terms
        }
        for node, column in offers:
            depth = sketch.depths[node]
            if sketch.labels[node] == PRODUCT_LABEL:
                product = sketch.copy(node, depth, 0.0)
            else:
                product = unit(PRODUCT_LABEL, depth, 0.0, 1.0, sketch.copy(node, depth + 1, 1.0))
            sketch.append(sketch.above[node], [*product, (column, depth + 1, 1.0)])
        return sketch.draft(wake=1)


class Gate(_Move):
    """Multiply a branch by 1 plus multiples of inputs."""

    def edit(self, sketch: Sketch) -> Draft | None:
        if not sketch.hidden:
            return None
        node = sketch.pick(sketch.hidden)
        depth, columns = sketch.depths[node], sketch.rng.permutation(sketch.problem.n_inputs)
        even = sketch.problem.even_columns
        leaves = [(even[column], depth + 2, 0.0) for column in columns[:_TERMS_OFFERED].tolist()]
        gate = unit(_LINEAR, depth + 1, 1.0, 1.0, leaves)
        if sketch.labels[node] != PRODUCT_LABEL:
            factors = sketch.copy(node, depth + 1, 1.0) + gate
            sketch.replace(node, unit(PRODUCT_LABEL, depth, sketch.weights[node], 1.0, factors))
        elif sketch.arities[node] < _MOST_FACTORS:
            sketch.append(node, gate)
        return sketch.draft(wake=2)


class Wrap(_Move):
    """Put a tanh above a node, working near its linear range, or give a factor an offset."""

    def edit(self, sketch: Sketch) -> Draft | None:
        nodes = enumerate(zip(sketch.labels, sketch.depths, strict=True))
        node = sketch.pick(
            [n for n, (label, depth) in nodes if label != BIAS and depth > sketch.top]
        )
        depth, is_leaf = sketch.depths[node], sketch.labels[node] > BIAS
        label, gain = _TANH, 0.5 if is_leaf else 0.8
        if sketch.is_factor(node):
            label, gain = _LINEAR if is_leaf and sketch.uniform() < 0.6 else _TANH, 1.0
        inner = sketch.copy(node, depth + 1, gain)
        sketch.replace(node, unit(label, depth, sketch.weights[node] / gain, 0.0, inner))
        return sketch.draft()


@dataclass(frozen=True)
class Limit(_Move):
    """Pass an output through a floor, a ceiling or both, at the edge of its range."""

    activations: tuple[str, ...] = ("hinge", "ramp", "tanh")
    name: ClassVar[str] = "grow.limit"

    def edit(self, sketch: Sketch) -> Draft | None:
        output, side = sketch.pick(range(len(sketch.outputs))), sketch.pick((-1.0, 1.0))
        node, activation = sketch.outputs[output], sketch.pick(self.activations)
        edge = max(float((side * sketch.problem.data.extremes[:, output]).max()), 0.1)
        if activation == "tanh":
            level, height, bias, gain = 0.0, 1.5 * edge, 0.0, 1 / (1.5 * edge)
        else:
            level, height, bias, gain = side * edge, -side, edge, -side
        label, depth = Unit("sum", activation).label, sketch.top
        limit = unit(label, depth + 1, height, bias, sketch.copy(node, depth + 2, gain))
        sketch.replace(node, unit(_LINEAR, depth, sketch.weights[node], level, limit))
        return sketch.draft()


class Simplify(_Move):
    """Take a factor out of a product, or put one of a unit's children in its place."""

    def edit(self, sketch: Sketch) -> Draft | None:
        plain = (PRODUCT_LABEL, _LINEAR)
        units = [n for n in sketch.hidden if sketch.arities[n] == 1 or sketch.labels[n] in plain]
        if not units:
            return None
        node = sketch.pick(units)
        child = sketch.pick(sketch.member.tree.children(node))
        if sketch.labels[node] == PRODUCT_LABEL and sketch.arities[node] > 2:
            sketch.replace(child, [])
        else:
            gain = 1.0 if sketch.is_factor(node) else sketch.weights[node] * sketch.weights[child]
            sketch.replace(node, sketch.copy(child, sketch.depths[node], gain))
        return sketch.draft()


class Prune(_Move):
    """Drop some of the branches that the evidence supports least."""

    def propose(
        self, parents: Sequence[Member], problem: EvidenceProblem, rng: np.random.Generator
    ) -> ep.Proposal:
        most = 1 + int(8 * rng.random() ** 2)
        return ep.Proposal((Draft(parents[0], parents[0].tree, prune=most),))
