"""The figure that compares an experiment's variants."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.typing import ColorType
from numpy.typing import NDArray

from evoplug.experiments.reading import Experiment
from evoplug.experiments.runs import Run

_LOG_SCALE_FROM = 100  # The ratio of the largest value to the smallest.


def draw(experiment: Experiment, groups: Mapping[str, Sequence[Run]], measure: str) -> Figure:
    """The right panel names the variants, and so serves as the left one's legend."""
    longest = max(map(len, groups))
    figure = Figure((10 + 0.08 * longest, 3.6 + 0.2 * len(groups)), layout="constrained")
    progress, results = figure.subplots(1, 2, width_ratios=[3, 2])
    palette = colormaps["tab10" if len(groups) <= 10 else "tab20"]
    for position, runs in enumerate(groups.values()):
        colour = palette(position)
        finals = [run.result for run in runs]
        results.plot(finals, [position] * len(runs), "o", color=colour, alpha=0.6)
        results.plot(np.median(finals), position, "|", color="black", markersize=16)
        if experiment.reference is None:
            _draw_progress(progress, runs, colour)
        else:
            typical = sorted(runs, key=lambda run: run.result)[len(runs) // 2]
            progress.plot(*typical.points.T[:2], ".", color=colour)
    if experiment.reference is None:
        progress.set(xlabel="Evaluations", ylabel=measure, title="Median and quartiles")
        every_run = [run for runs in groups.values() for run in runs]
        _choose_scale(progress, "y", np.concatenate([run.points[:, 1] for run in every_run]))
        _choose_scale(results, "x", np.array([run.result for run in every_run]))
    else:
        progress.set(xlabel="Objective 1", ylabel="Objective 2", title="The median run's front")
    results.set(xlabel=measure, title="Each seed, and the median", ylim=(len(groups) - 0.5, -0.5))
    # A dollar sign in the user's text would otherwise start a formula.
    results.set_yticks(range(len(groups)), list(groups), parse_math=False, usetex=False)
    figure.suptitle(experiment.title, parse_math=False, usetex=False)
    return figure


def _draw_progress(axes: Axes, runs: Sequence[Run], colour: ColorType) -> None:
    """A run that has stopped keeps its last value."""
    first = max(run.points[0, 0] for run in runs)
    last = max(run.points[-1, 0] for run in runs)
    spent = np.linspace(first, last, 300)
    curves = [run.points[run.points[:, 0].searchsorted(spent, "right") - 1, 1] for run in runs]
    low, high = np.quantile(curves, [0.25, 0.75], axis=0, method="inverted_cdf")
    axes.fill_between(spent, low, high, color=colour, alpha=0.2, linewidth=0)
    axes.plot(spent, np.median(curves, axis=0), color=colour)


def _choose_scale(axes: Axes, axis: str, values: NDArray[np.float64]) -> None:
    """Logarithmic for values that span decades, with a linear stretch if some are exactly 0."""
    positive = values[np.isfinite(values) & (values > 0)]
    if values.min() >= 0 and positive.size and positive.max() > _LOG_SCALE_FROM * positive.min():
        set_scale = getattr(axes, f"set_{axis}scale")
        if values.min() > 0:
            set_scale("log")
        else:
            set_scale("symlog", linthresh=max(positive.min(), 1e-100))
