"""The neural tree genome."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evoplug.errors import require_count
from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.genome.units import LINEAR, Unit
from evoplug_neural_tree.kernels.labels import BIAS


@dataclass(frozen=True, slots=True, eq=False, init=False)
class NeuralTree:
    """Nodes in prefix order, as three arrays that the tree takes over and makes read-only.

    Each unit is followed by its bias leaf and then by its other children, and a tree's size counts
    them all. ``labels[i]`` is an input's column (0 or more), the bias (-1), or a `Unit`'s `label`
    (below -1). ``depths[i]`` counts the edges above node i, and ``weights[i]`` is on the edge to
    its parent. The root has no such edge, and ``weights[0]`` is 0.
    """

    labels: Ints
    depths: Ints
    weights: Floats

    def __init__(self, labels: ArrayLike, depths: ArrayLike, weights: ArrayLike) -> None:
        _set_labels(self, read_only(labels, np.int32))
        _set_depths(self, read_only(depths, np.int32))
        _set_weights(self, read_only(weights, np.float64))

    @classmethod
    def build(
        cls, unit: Unit, bias: float, *children: "tuple[float, int | NeuralTree]"
    ) -> "NeuralTree":
        """A unit over ``(weight, child)`` pairs, each child an input's column or another tree."""
        parts: list[tuple[Any, Any, Any]] = [([unit.label, BIAS], [0, 1], [0.0, bias])]
        for weight, child in children:
            if isinstance(child, NeuralTree):
                parts.append((child.labels, child.depths + 1, np.append(weight, child.weights[1:])))
            else:
                require_count("The column in a (weight, column) pair", child, least=0)
                parts.append(([child], [1], [weight]))
        return NeuralTree(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def joining(cls, trees: "Sequence[NeuralTree]") -> "NeuralTree":
        """The sum of `trees`, which lets a kernel evaluate them all at once."""
        return cls.build(LINEAR, 0.0, *((1.0, tree) for tree in trees))

    def rebuilt(self, labels: ArrayLike, depths: ArrayLike, weights: ArrayLike) -> "NeuralTree":
        """A tree of these nodes, with whatever else a subclass carries."""
        return NeuralTree(labels, depths, weights)

    def subtree(self, node: int) -> "NeuralTree":
        """The tree under the unit at `node`."""
        below = np.append(self.depths[node + 1 :] > self.depths[node], False)
        part = slice(node, node + 1 + int(below.argmin()))
        weights = np.append(0.0, self.weights[part][1:])
        return NeuralTree(self.labels[part], self.depths[part] - self.depths[node], weights)

    def __len__(self) -> int:
        """The number of nodes, bias leaves included."""
        return len(self.labels)

    @property
    def depth(self) -> int:
        """The number of edges on the longest path."""
        return self.depths.item(self.depths.argmax())  # Several times faster than max().

    @property
    def squared_weights(self) -> float:
        """The sum of the squared weights."""
        return float(self.weights.dot(self.weights))

    def arrays(self) -> tuple[Ints, Ints, Floats]:
        """For a kernel, with a copy of the weights: a read-only form would be compiled as well."""
        return self.labels, self.depths, self.weights.copy()

    def children(self, node: int) -> list[int]:
        """The positions of a node's children, without its bias leaf."""
        depths = self.depths[node:].tolist()
        nodes = []
        for offset in range(1, len(depths)):
            if depths[offset] <= depths[0]:
                break
            if depths[offset] == depths[0] + 1:
                nodes.append(node + offset)
        return nodes[1:]

    def predict(self, X: ArrayLike) -> Floats:
        """The root's output for each row of `X`."""
        from evoplug_neural_tree.kernels import evaluation  # Here, as it loads numba.

        return np.asarray(evaluation.predict(self.arrays(), X)[0])

    def format(self, input_names: Sequence[str] | None = None) -> str:
        """An indented listing: a line for each node, led by the weight on the edge above it."""
        lines = []
        for label, depth, weight in zip(self.labels, self.depths, self.weights, strict=True):
            if label >= 0:
                name = f"x{label}" if input_names is None else input_names[label]
            else:
                name = "1" if label == BIAS else str(Unit.of_label(label))
            lines.append("|   " * (depth - 1) + f"|-- {weight:+.4g} * {name}" if depth else name)
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.format()

    def __repr__(self) -> str:
        return f"<NeuralTree of {len(self)} nodes, depth {self.depth}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NeuralTree) and self._content() == other._content()

    def __hash__(self) -> int:
        return hash(self._content())

    def _content(self) -> tuple[bytes, ...]:
        return self.labels.tobytes(), self.depths.tobytes(), self.weights.tobytes()

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, because copying and pickling make arrays writable again.
        return NeuralTree, (self.labels, self.depths, self.weights)


# The slots' own setters get past `frozen`, and are faster than `object.__setattr__`.
_set_labels, _set_depths, _set_weights = (
    vars(NeuralTree)[name].__set__ for name in ("labels", "depths", "weights")
)


def assembled(labels: Ints, depths: Ints, weights: Floats) -> NeuralTree:
    """A tree of arrays that are already as `read_only` gives them."""
    tree = object.__new__(NeuralTree)
    _set_labels(tree, labels)
    _set_depths(tree, depths)
    _set_weights(tree, weights)
    return tree


def read_only(values: ArrayLike, dtype: type) -> NDArray[Any]:
    """`values` in the one form that kernels are compiled for."""
    array: NDArray[Any] = np.ascontiguousarray(values, dtype)
    array.setflags(False)  # type: ignore[call-arg]  # The keyword `write` would double the cost.
    return array
