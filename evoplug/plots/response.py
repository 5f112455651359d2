"""A dynamic model's response about an operating point, as tables and as pictures."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from evoplug.control.response import MOST_SHOWN, Ranges, Response
from evoplug.models import DynamicModel, Picture, supports
from evoplug.plots.canvas import AS_TEXT, BLUE, GREY, ORANGE, label, labelled

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Table = tuple[list[str], list[list[Any]]]

_MOST_MODES = 12
_SAMPLES = 8  # Of a response, in a table.


def response_of(model: Any, ranges: Ranges, at: Mapping[str, Any] | None = None) -> Response | None:
    """None unless the model is dynamic and has inputs. It raises if the model has no equations."""
    if not supports(model, DynamicModel) or not model.input_names_:
        return None
    screen = getattr(getattr(model, "layout_", None), "screen", None)
    ends = screen.ranges[len(model.output_names_) :] if screen else []
    own = {name: (e[0], e[1]) for name, e in zip(model.input_names_, ends, strict=False) if e}
    return Response.of(model, own | dict(ranges), at)


def figures(response: Response) -> dict[str, Table]:
    """The gains and dead times, and the poles."""
    if not response.is_linearised:
        return {}
    equations = response.equations
    unit = response.unit
    channels = [
        [
            source,
            target,
            float(response.gains[row, column]),
            float(response.dead_times[row, column]),
        ]
        for row, target in enumerate(equations.outputs)
        for column, source in enumerate(equations.input_names)
        if column not in equations.levels
    ]
    modes = [
        [f"{pole.real:.5g}" + f" +- {pole.imag:.5g}j" * bool(pole.imag), lasting, period]
        for pole, lasting, period in response.modes[:_MOST_MODES]
    ]
    return {
        "Gains": (["input", "output", "gain", f"dead time ({unit})"], channels),
        "Poles": (["pole", f"time constant ({unit})", f"period ({unit})"], modes),
    }


def samples(response: Response) -> dict[str, Table]:
    """A few points of each picture."""
    tables = {}
    outputs = list(response.equations.outputs)
    for column in response.shown_inputs:
        name = response.equations.input_names[column]
        if response.is_linearised:
            steps = response.steps[:, :, column]
            rows = np.unique(np.geomspace(1, len(steps) - 1, _SAMPLES).round().astype(int))
            cells = np.column_stack([rows * response.interval, steps[rows]]).tolist()
            tables[f"Step response to {name}"] = [f"time ({response.unit})", *outputs], cells
            frequencies, sizes, phases = _bode(response, column)
            rows = np.linspace(0, len(frequencies) - 1, _SAMPLES).astype(int)
            parts = [f"{own} {part}" for part in ("gain", "phase (degrees)") for own in outputs]
            cells = np.column_stack([frequencies, sizes, phases])[rows].tolist()
            tables[f"Frequency response (Bode) to {name}"] = [_frequency(response), *parts], cells
        if curve := response.curves.get(column):
            points = zip(
                curve.values.tolist(), curve.outputs.tolist(), curve.behaviours, strict=True
            )
            cells = [[value, *own, kind] for value, own, kind in points]
            tables[f"Static curve of {name}"] = [name, *outputs, "steady state"], cells
    return tables


def pictures(response: Response) -> Iterator[Picture]:
    """For each pair of an input and an output, of the few that are shown."""
    for row, target in enumerate(list(response.equations.outputs)[:MOST_SHOWN]):
        for column in _inputs_for(response, row):
            source = response.equations.input_names[column]
            which = response, row, column
            if response.is_linearised:
                caption = f"Step response: the change in {target} after {source} rises by 1."
                yield Picture(
                    f"Step response to {label(source)}", caption, partial(_plot_step, *which)
                )
                caption = f"Bode plot from {source} to {target}: the gain, and the phase dashed."
                yield Picture(
                    f"Bode plot from {label(source)}", caption, partial(_plot_bode, *which)
                )
            if column in response.curves:
                caption = f"Static curve: where {target} rests. A cross marks an unstable rest."
                yield Picture("Static curve", caption, partial(_plot_static, *which))


def _inputs_for(response: Response, row: int) -> list[int]:
    """Those that an output follows most: as many as keep the pictures few."""
    count = max(MOST_SHOWN // len(response.equations.outputs), 1)
    columns = response.shown_inputs
    if not response.is_linearised:
        return columns[:count]
    moves = np.abs(response.steps[:, row]).max(axis=0)
    moves *= np.nan_to_num(np.ptp(response.spans, axis=1), nan=1)
    return sorted(sorted(columns, key=lambda column: -moves[column])[:count])


def _bode(response: Response, column: int) -> tuple[Any, Any, Any]:
    frequencies, values = response.spectrum
    own = values[:, :, column]
    return frequencies, np.abs(own), np.degrees(np.unwrap(np.angle(own), axis=0))


def _frequency(response: Response) -> str:
    return "frequency (Hz)" if response.unit == "s" else f"cycles per {response.unit[:-1]}"


def _plot_step(response: Response, row: int, column: int, ax: "Axes | None" = None) -> "Axes":
    ax = labelled(ax, f"time ({response.unit})", list(response.equations.outputs)[row])
    steps = response.steps[:, row, column]
    ax.plot(response.interval * np.arange(len(steps)), steps, color=BLUE)
    if response.point.behaviour == "stable":
        ax.axhline(response.gains[row, column], color=GREY, linewidth=0.8, linestyle=":")
    return ax


def _plot_bode(response: Response, row: int, column: int, ax: "Axes | None" = None) -> "Axes":
    ax = labelled(ax, _frequency(response), "gain (dB)")
    frequencies, sizes, phases = _bode(response, column)
    decibels = 20 * np.log10(np.where(sizes[:, row] > 0, sizes[:, row], np.nan))
    # Ticks by hand, since those of a logarithmic axis take longer to set than all the rest.
    decades = np.log10(frequencies)
    ticks = np.arange(np.ceil(decades[0]), decades[-1])
    ax.set_xticks(ticks, [f"{10**tick:g}" for tick in ticks])
    ax.plot(decades, decibels, color=BLUE)
    right = ax.twinx()
    right.plot(decades, phases[:, row], color=ORANGE, linestyle="--")
    right.set_ylabel(label("phase (degrees)"), **AS_TEXT)
    right.spines["top"].set_visible(False)
    return ax


def _plot_static(response: Response, row: int, column: int, ax: "Axes | None" = None) -> "Axes":
    equations = response.equations
    ax = labelled(ax, equations.input_names[column], list(equations.outputs)[row])
    values, outputs, behaviours = response.curves[column]
    is_unstable = np.isin(behaviours, ["unstable"])
    ax.plot(values, np.where(is_unstable, np.nan, outputs[:, row]), ".-", color=BLUE)
    ax.plot(values[is_unstable], outputs[is_unstable, row], "x", color=ORANGE)
    return ax
