"""What the estimator shows in a report."""

import re
from collections.abc import Callable, Sequence
from itertools import count
from typing import TYPE_CHECKING

from evoplug.models import Picture
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.model.expressions import Latex

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 13
_POINTS_IN_AN_INCH = 72
_LINE_LENGTH = 70  # Characters of a typeset formula.
_MOST_FORMULAS = 8
_UNSET = "\\^~#$%&{}"  # Matplotlib lacks the escapes of these.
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


def formula_picture(
    targets: Sequence[str], inputs: Sequence[str], write: Callable[[Sequence[str]], list[str]]
) -> list[Picture]:
    """The formulas as outlines, which need no font. `write` gives their LaTeX in any names.

    A name that Matplotlib cannot typeset gets a stand-in, which the caption explains.
    """
    from matplotlib import font_manager
    from matplotlib.textpath import TextPath

    def outline(latex: str) -> "TextPath":
        return TextPath((0, 0), f"${latex}$".replace(r"\frac", r"\dfrac"), _POINTS, prop=font)

    font = font_manager.FontProperties(family="DejaVu Sans", math_fontfamily="dejavusans")
    letters = font_manager.get_font(font_manager.findfont(font)).get_charmap()
    names = [*inputs, *targets]
    stand_ins = (name for number in count(1) if (name := f"column {number}") not in names)
    shown = [
        name if all(ord(c) in letters and c not in _UNSET for c in name) else next(stand_ins)
        for name in names
    ]
    lines = []
    formulas = write(shown[: len(inputs)])[:_MOST_FORMULAS]
    for target, formula in zip(shown[len(inputs) :], formulas, strict=False):
        first, *others = _terms_of(formula)
        lines.append(f"{Latex([], None).name(target)} = {first}")
        for term in others:
            if _printed_length(lines[-1] + term) > _LINE_LENGTH:
                lines.append("{}")
            lines[-1] += term
    legend = [
        f" {new.capitalize()} is {old}."
        for old, new in zip(names, shown, strict=True)
        if new != old and any(f"{{{new}}}" in line for line in lines)
    ]
    try:
        paths = list(map(outline, lines))
    except ValueError:  # A plugin's function may have any symbol.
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
    return [Picture("formula", "".join(["The formula, to four digits.", *legend]), draw, size)]


def _terms_of(latex: str) -> list[str]:
    """Those of the outermost sum, with their signs."""
    terms = [""]
    depth = 0
    for token in re.findall(r"\\left|\\right|\\.| [+-] |.", latex):
        depth += (token in ("{", r"\left")) - (token in ("}", r"\right"))
        if depth == 0 and token in (" + ", " - "):
            terms.append("")
        terms[-1] += token
    return terms


def _printed_length(latex: str) -> int:
    return len(re.sub(r"\\[a-z]+|\\,|[{}]", "", latex))
