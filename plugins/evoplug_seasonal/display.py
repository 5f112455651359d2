"""A fitted model in words and in pictures."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from evoplug.formatting import printable
from evoplug.models import Picture
from evoplug.models.queries import description_of
from evoplug.numerics.arrays import Floats
from evoplug.plots.canvas import BLUE, GREY, labelled
from evoplug_seasonal.combination import Combination
from evoplug_seasonal.forecaster import Forecaster, decomposed
from evoplug_seasonal.remainder import LAGS
from evoplug_seasonal.transform import NAMES

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def latest_patterns(forecaster: Forecaster, y: Floats, u: Floats) -> list[Floats]:
    """Each season's effect on the cycle after the last row, in the output's unit at its level."""
    transform = forecaster.transform
    z = transform.forward(y) - u @ forecaster.effects
    known = np.flatnonzero(~np.isnan(z))
    if not len(known) or known[-1] - known[0] < forecaster.history:
        return [np.zeros(season.period) for season in forecaster.seasons]
    parts, adjusted = decomposed(z[known[0] : known[-1] + 1], forecaster.seasons)
    level = adjusted[-1:]
    patterns = []
    for part in parts:
        steps = np.arange(1, part.season.period + 1)
        effects = part.ahead(np.full(len(steps), len(adjusted) - 1), steps)
        patterns.append(transform.backward(level + effects) - transform.backward(level))
    return patterns


def described(name: str, forecaster: Forecaster, input_names: Sequence[str]) -> str:
    transform = forecaster.transform
    lines = [f"Trend and seasons, in the {NAMES[transform.power]} of {printable(name)}:"]
    for season in forecaster.seasons:
        memory = f"about the last {1 / season.gain:.1f}" if season.gain else "all"
        lines.append(f"    A season of {season.period:,} rows, from {memory} cycles.")
    if not forecaster.seasons:
        lines.append("    No season.")
    for input_name, effect in zip(input_names, transform.unit * forecaster.effects, strict=True):
        lines.append(f"    Each unit of {printable(input_name)} adds {effect:.4g}.")
    lines.append("    The trend is the middle of these forecasts, by weight:")
    combination = forecaster.combination
    for place in np.argsort(-combination.weights, kind="stable"):
        lines.append(f"        {combination.weights[place]:.2f}  {combination.methods[place]}")
    if (remainder := forecaster.remainder) is not None:
        lines.append(
            f"    Up to {remainder.reach} step(s) ahead this takes their place. It reads the last "
            f"{LAGS} departures from the trend, the latest first:"
        )
        lines.append(description_of(remainder.regressor))
    return "\n".join(lines)


def pictures(name: str, forecaster: Forecaster, patterns: Sequence[Floats]) -> list[Picture]:
    shown = [
        Picture(
            f"season_{len(pattern)}",
            f"The season of {len(pattern):,} rows, at the latest level.",
            partial(_plot_pattern, name, pattern),
        )
        for pattern in patterns
    ]
    draw = partial(_plot_weights, forecaster.combination)
    return [*shown, Picture("methods", "Each method's weight in the trend.", draw)]


def _plot_pattern(name: str, pattern: Floats, ax: "Axes | None" = None) -> "Axes":
    ax = labelled(ax, "rows after the last training row", f"effect on {name}")
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.stairs(pattern, np.arange(len(pattern) + 1) + 0.5, color=BLUE, fill=True)
    return ax


def _plot_weights(combination: Combination, ax: "Axes | None" = None) -> "Axes":
    ax = labelled(ax, "weight", "")
    names = [str(method).split(",")[0] for method in combination.methods]
    ax.barh(names[::-1], combination.weights[::-1], color=BLUE)
    return ax
