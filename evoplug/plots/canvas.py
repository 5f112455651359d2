"""What the plots share: their axes, their colours, and labels in which a name stays text."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from evoplug.formatting import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, BLUE, ORANGE, GREY = "#1c2733", "#1f6fb2", "#c8552b", "#8794a1"
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_LONGEST_LABEL = 40
_MOST_POINTS = 1000


def labelled(ax: "Axes | None", x: str, y: str) -> "Axes":
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    ax.set_xlabel(label(x), **AS_TEXT)
    ax.set_ylabel(label(y), **AS_TEXT)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label(name: object) -> str:
    text = printable(str(name))
    return text if len(text) <= _LONGEST_LABEL else f"{text[:24]}…{text[-15:]}"


def add_legend(ax: "Axes") -> None:
    """Above the axes, where it hides no data."""
    columns = 4 if ax.bbox.width > 5 * ax.figure.dpi else 2
    ax.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False, borderaxespad=0.1
    )


def add_points(ax: "Axes", x: NDArray[Any], y: NDArray[Any], colour: str = BLUE) -> None:
    """A scatter of no more points than can be told apart, always with the extreme ones."""
    shown = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(shown) > _MOST_POINTS:
        ends = [shown[end(axis[shown])] for axis in (x, y, y - x) for end in (np.argmin, np.argmax)]
        shown = np.union1d(np.random.default_rng(0).choice(shown, _MOST_POINTS, False), ends)
    ax.plot(x[shown], y[shown], "o", color=colour, markersize=3.5, alpha=0.5, markeredgewidth=0)
