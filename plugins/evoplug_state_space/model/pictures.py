"""What a fitted model shows in a report: its chain, its poles and its units' shapes."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from evoplug.models import Picture
from evoplug.plots.canvas import AS_TEXT, BLUE, GREY, INK, add_legend, label, labelled
from evoplug_state_space.model.description import BLOCKS
from evoplug_state_space.model.structure import Structure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SHAPES = 6
_CHAIN_INCHES = (9.2, 1.2)


def pictures(
    structure: Structure, input_names: Sequence[str], output_names: Sequence[str]
) -> list[Picture]:
    shown = []
    if structure.chain in BLOCKS:
        names = [label(", ".join(names)) for names in (input_names, output_names)]
        draw = partial(plot_chain, [names[0], *BLOCKS[structure.chain], names[1]])
        shown.append(Picture("chain", f"The {structure.chain} chain.", draw, _CHAIN_INCHES))
    caption = "The poles. One near the circle is slow to decay, and one off the axis oscillates."
    shown.append(Picture("poles", caption, partial(plot_poles, structure)))
    if any(unit.kind != "product" for unit in structure.units):
        caption = "The shapes of the units that matter most, over their range in training."
        shown.append(Picture("units", caption, partial(plot_units, structure)))
    return shown


def plot_chain(labels: Sequence[str], ax: "Axes | None" = None) -> "Axes":
    """The first and last labels are signals, and the others are blocks."""
    ax = labelled(ax, "", "")
    ax.set(xlim=(-0.5, len(labels) - 0.5), ylim=(-1, 1))
    ax.set_axis_off()
    before = None
    for place, text in enumerate(labels):
        edge = BLUE if 0 < place < len(labels) - 1 else "none"
        box = {"boxstyle": "round,pad=0.6", "facecolor": "none", "edgecolor": edge}
        block = ax.text(place, 0, text, ha="center", va="center", color=INK, bbox=box, **AS_TEXT)
        if before is not None:
            arrow = {"arrowstyle": "->", "color": GREY, "shrinkA": 7, "shrinkB": 7}
            ax.annotate("", (0, 0.5), (1, 0.5), block, before, arrow)
        before = block
    return ax


def plot_poles(structure: Structure, ax: "Axes | None" = None) -> "Axes":
    ax = labelled(ax, "real part", "imaginary part")
    circle = np.exp(1j * np.linspace(0, 2 * np.pi, 181))
    ax.plot(circle.real, circle.imag, color=GREY, linewidth=0.8)
    ax.plot(structure.poles.real, structure.poles.imag, "x", color=BLUE)
    ax.set_aspect("equal")
    return ax


def plot_units(structure: Structure, ax: "Axes | None" = None) -> "Axes":
    ax = labelled(ax, "the unit's input, from least to greatest", "its value, scaled")
    numbered = [pair for pair in enumerate(structure.units, 1) if pair[1].kind != "product"]
    for number, unit in sorted(numbered, key=lambda pair: -pair[1].effect)[:_MOST_SHAPES]:
        values = unit.shape[1]
        scaled = (values - values.min()) / (np.ptp(values) or 1.0)
        ax.plot(np.linspace(0, 1, len(values)), scaled, label=f"{number}. {unit.kind}")
    add_legend(ax)
    return ax
