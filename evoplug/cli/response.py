"""Prints and draws a dynamic model's response, for ``evoplug show``."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evoplug.atomic import replacing
from evoplug.cli.console import note, say, say_table
from evoplug.jobs.card import ModelCard
from evoplug.models import Model

if TYPE_CHECKING:
    from evoplug.control.response import Response

_IMAGES = (".png", ".svg", ".pdf")
_PICTURES_ABREAST = 3


def examined(
    model: Model, card: ModelCard, at: Sequence[str], is_needed: bool
) -> "Response | None":
    """None if the model has no response to show, which is an error if one `is_needed`."""
    from evoplug.plots.response import response_of

    values = {}
    for pair in at:
        name, sign, value = pair.rpartition("=")
        if not sign:
            raise ValueError(f"--at takes INPUT=VALUE, such as flow=0.5, but is {pair!r}.")
        values[name] = value
    try:
        response = response_of(model, card.input_ranges(), values)
    except ValueError as error:
        if is_needed:
            raise
        note(f"The response is not shown. {error}")
        return None
    if response is None and is_needed:
        raise ValueError("--at and --plot are for a dynamic model with inputs. Leave them out.")
    return response


def say_response(response: "Response") -> None:
    from evoplug.plots.response import figures, samples

    say(f"\n{response.summary()}")
    for title, (header, rows) in (figures(response) | samples(response)).items():
        if rows:
            say(f"\n{title}:\n")
            say_table(header, rows)


def as_fields(response: "Response") -> dict[str, Any]:
    """For JSON. Gains and dead times are outputs x inputs, and a pole is its two parts."""
    point = response.point
    names = response.equations.input_names
    fields: dict[str, Any] = {
        "inputs": dict(zip(names, point.u.tolist(), strict=True)),
        "steady_state": point.y.tolist() if point.is_at_rest else None,
        "behaviour": point.behaviour,
        "sampling_interval": response.interval,
        "time_unit": response.unit,
        "static_curves": {
            names[column]: {"values": values.tolist(), "outputs": y.tolist(), "behaviours": kinds}
            for column, (values, y, kinds) in response.curves.items()
        },
    }
    if response.is_linearised:
        fields["gains"] = response.gains.tolist()
        fields["dead_times"] = response.dead_times.tolist()
        fields["poles"] = [[mode.pole.real, mode.pole.imag] for mode in response.modes]
        fields["time_constants"] = [mode.time_constant for mode in response.modes]
    return fields


def save_plot(response: "Response", path: Path) -> None:
    from matplotlib.figure import Figure

    from evoplug.plots.response import pictures

    if path.suffix.lower() not in _IMAGES:
        raise ValueError(f"--plot takes a name that ends in {', '.join(_IMAGES)}, not {path}.")
    if not (shown := list(pictures(response))):
        raise ValueError(f"There is nothing to draw. {response.summary()}")
    columns = min(len(shown), _PICTURES_ABREAST)
    rows = math.ceil(len(shown) / columns)
    width, height = shown[0].size
    figure = Figure((columns * width, rows * height), layout="constrained")
    for place, picture in enumerate(shown, 1):
        ax = figure.add_subplot(rows, columns, place)
        picture.draw(ax=ax)
        ax.set_title(picture.name, parse_math=False)
    with replacing(path) as stream:
        figure.savefig(stream, format=path.suffix.lower()[1:])
    note(f"Saved {path}.")
