"""What a page is made of: sections, templates, and images that carry their own bytes."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from evoplug.formatting import format_value, printable
from evoplug.models.extras import HALF_PAGE

Size = tuple[float, float]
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
class Image:
    """`image` is a data address. A wide picture is drawn again for a phone, or else scrolls."""

    caption: str
    image: str
    inches: float
    for_phone: str | None = None

    @classmethod
    def of(cls, caption: str, draw: Callable[..., object], size: Size = HALF_PAGE) -> "Image":
        phone = _drawn(draw, PHONE) if size == WIDE else None
        return cls(caption, _drawn(draw, size), size[0], phone)

    @property
    def is_wide(self) -> bool:
        return self.inches > HALF_PAGE[0]


@dataclass(frozen=True)
class Section:
    """`listing` is fixed-width, and scrolls unless it `wraps`. `table` is a header and rows."""

    title: str
    text: str = ""
    pictures: Sequence[Image] = ()
    listing: str = ""
    wraps: bool = False
    table: tuple[Sequence[str], Sequence[Sequence[object]]] | None = None


def templates_of(package: str) -> jinja2.Environment:
    """Those in the package's folder `templates`. Whatever they are given stays text."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["format_value"] = format_value
    return templates


def _drawn(draw: Callable[..., object], size: Size) -> str:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(size, layout="constrained")
        stream = io.BytesIO()
        draw(ax=figure.add_subplot())
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(stream, format="svg", metadata=unsigned)
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
