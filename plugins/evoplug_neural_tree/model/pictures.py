"""What the estimator shows in a report."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from evoplug.models import Picture
from evoplug_neural_tree.genome.tree import NeuralTree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 13
_POINTS_IN_AN_INCH = 72
_LINE_LENGTH = 70  # Characters of a typeset formula.
_CAPTION = "The tree, in scaled units. Blue weights are positive and orange negative."
# In inches.
_ROOM_FOR_NAMES = 3.2
_LEVEL_WIDTH = 1.5
_PAGE_WIDTH = 11
_MARGINS = 0.6
_LINE_HEIGHT = 0.27


def tree_picture(tree: NeuralTree, draw: Callable[..., object]) -> Picture:
    """With a column for each level, and a line for each leaf."""
    leaves = int((tree.labels >= 0).sum())
    width = min(_ROOM_FOR_NAMES + _LEVEL_WIDTH * tree.depth, _PAGE_WIDTH)
    return Picture("tree", _CAPTION, draw, (width, _MARGINS + _LINE_HEIGHT * leaves))


def formula_picture(name: str, terms: Sequence[str]) -> list[Picture]:
    """The sum of LaTeX `terms` as outlines, which need no font. None if it cannot be typeset."""
    from matplotlib import font_manager
    from matplotlib.textpath import TextPath

    def outline(latex: str) -> "TextPath":
        return TextPath((0, 0), f"${latex}$".replace(r"\frac", r"\dfrac"), _POINTS, prop=font)

    font = font_manager.FontProperties(family="DejaVu Sans", math_fontfamily="dejavusans")
    letters = font_manager.get_font(font_manager.findfont(font)).get_charmap()
    first, *others = terms or ["0"]
    lines = [f"{name} = {first}"]
    if not all(ord(letter) in letters for letter in "".join([*lines, *others])):
        return []
    for term in others:
        signed = term if term.startswith("-") else f"+{term}"
        if _printed_length(lines[-1] + signed) > _LINE_LENGTH:
            lines.append("{}")
        lines[-1] += signed
    try:
        paths = list(map(outline, lines))
    except ValueError:  # Matplotlib lacks a few of the escapes that odd names need.
        return []
    # From the vertices, since the curves' own extents are slow to find.
    boxes = [(path.vertices.min(axis=0), path.vertices.max(axis=0)) for path in paths]
    width = max(high[0] for _, high in boxes) + _POINTS
    height = sum(high[1] - low[1] + _POINTS for low, high in boxes)

    def draw(ax: "Axes") -> None:
        from matplotlib.patches import PathPatch
        from matplotlib.transforms import Affine2D

        top = height - _POINTS / 2
        for path, (low, high) in zip(paths, boxes, strict=True):
            placed = path.transformed(Affine2D().translate(0, top - high[1]))
            ax.add_artist(PathPatch(placed, facecolor="#1c2733", linewidth=0))
            top -= high[1] - low[1] + _POINTS
        ax.set(xlim=(0, width), ylim=(0, height), aspect="equal", anchor="W")
        ax.set_axis_off()

    size = min(width / _POINTS_IN_AN_INCH, _PAGE_WIDTH), height / _POINTS_IN_AN_INCH + 0.1
    return [Picture("formula", "The formula, to four digits.", draw, size)]


def _printed_length(latex: str) -> int:
    return len(re.sub(r"\\[a-z]+|\\,|[{}]", "", latex))
