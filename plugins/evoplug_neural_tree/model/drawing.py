"""A picture of a tree."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from evoplug.formatting import printable
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.genome.units import Unit
from evoplug_neural_tree.kernels.labels import BIAS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POSITIVE, _NEGATIVE, _UNIT, _INPUT = "#1f6fb2", "#c8552b", "#e8eef4", "#fdf3dc"
_LONGEST_NAME = 28


def draw(tree: NeuralTree, names: Sequence[str], target: str, ax: "Axes | None" = None) -> "Axes":
    """The root is on the left, and each input has a line to itself. Biases are left out."""
    labels, depths, weights = (array.tolist() for array in (tree.labels, tree.depths, tree.weights))
    leaves = [node for node, label in enumerate(labels) if label > BIAS]
    if ax is None:
        from matplotlib import pyplot

        size = 2.5 + 1.5 * tree.depth, 0.6 + 0.26 * len(leaves)
        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    points = 72 * ax.bbox.height / ax.figure.dpi / len(leaves)
    box: dict[str, Any]
    style: dict[str, Any] = {
        "fontsize": min(9.0, 0.55 * points),
        "va": "center",
        "parse_math": False,
    }
    lines = {leaf: float(line) for line, leaf in enumerate(leaves)}
    for node in reversed(range(len(labels))):
        if labels[node] > BIAS:
            box = {"boxstyle": "round,pad=0.2", "fc": _INPUT, "ec": "none"}
            ax.text(
                depths[node],
                lines[node],
                printable(names[labels[node]][:_LONGEST_NAME]),
                bbox=box,
                **style,
            )
        elif labels[node] < BIAS:
            unit = Unit.of_label(labels[node])
            children = tree.children(node)
            x = depths[node]
            lines[node] = (lines[children[0]] + lines[children[-1]]) / 2
            for child in children:
                weight = weights[child]
                y = lines[child]
                colour = _POSITIVE if weight > 0 else _NEGATIVE
                width = 0.5 + 1.5 * min(abs(weight), 1.0)
                path = [x, x + 0.3, x + 0.3, x + 1], [lines[node], lines[node], y, y]
                ax.plot(*path, color=colour, linewidth=width, alpha=0.7)
                if weight != 1:
                    blank = {"pad": 0.5, "fc": "white", "ec": "none"}
                    ax.text(x + 0.6, y, f"{weight:.3g}", ha="center", bbox=blank, **style)
            sign = "Σ" if unit.combination == "sum" else "Π"
            text = sign if unit.activation == "identity" else f"{unit.activation} {sign}"
            text = text if node else f"{printable(target[:_LONGEST_NAME])} = {text}"
            box = {"boxstyle": "round,pad=0.25", "fc": _UNIT, "ec": "#5b6b7a", "lw": 0.6}
            ax.text(x, lines[node], text, ha="center" if node else "right", bbox=box, **style)
    ax.set(xlim=(-0.9, tree.depth + 0.9), ylim=(len(leaves) - 0.4, -0.6))
    ax.set_axis_off()
    return ax
