"""What the estimator shows in a report."""

from collections.abc import Callable

from evoplug.models import Picture
from evoplug_neural_tree.genome.tree import NeuralTree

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
