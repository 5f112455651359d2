"""What a page is made of: sections, and pictures that carry their own bytes."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure

Size = tuple[float, float]
HALF = (4.6, 3.0)
WIDE = (9.6, 3.2)
PHONE = (4.4, 3.0)

_STYLE: Any = {
    "font.size": 9.5,
    "font.family": "sans-serif",
    "axes.edgecolor": "#8794a1",
    "text.usetex": False,
    "svg.fonttype": "none",  # The browser sets the text, and has a font for any script.
    "svg.hashsalt": "evoplug",  # The same fit gives the same page.
    "svg.image_inline": True,
}


@dataclass(frozen=True)
class Picture:
    """`image` is a data address. A wide picture is drawn again for a phone, or else scrolls."""

    caption: str
    image: str
    inches: float
    for_phone: str | None = None

    @classmethod
    def of(cls, caption: str, draw: Callable[..., object], size: Size = HALF) -> "Picture":
        phone = _drawn(draw, PHONE) if size == WIDE else None
        return cls(caption, _drawn(draw, size), size[0], phone)

    @property
    def is_wide(self) -> bool:
        return self.inches > HALF[0]


@dataclass(frozen=True)
class Section:
    """`listing` is fixed-width, and scrolls unless it `wraps`. `table` is a header and rows."""

    title: str
    text: str = ""
    pictures: Sequence[Picture] = ()
    listing: str = ""
    wraps: bool = False
    table: tuple[Sequence[str], Sequence[Sequence[object]]] | None = None


def _drawn(draw: Callable[..., object], size: Size) -> str:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(size, layout="constrained")
        stream = io.BytesIO()
        draw(ax=figure.add_subplot())
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(stream, format="svg", metadata=unsigned)
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
