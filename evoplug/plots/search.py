"""Plots of a search's logbook, such as a result's `logbook` or an estimator's `logbook_`."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, PercentFormatter

from evoplug.plots.canvas import AS_TEXT, BLUE, GREY, add_legend, label, labelled

_MOST_GENERATIONS = 400


def plot_progress(logbook: Any, *, ax: Axes | None = None) -> Axes:
    """A `logbook`'s best score so far and its median, against the evaluations spent, on `ax`.

    Examples
    --------
    >>> problem = ep.registry.create("problem", "vector.sphere", size=3)
    >>> step = ep.Step("brood", ["vector.gaussian", "vector.nudge"], scheduler="igel_kreutz")
    >>> result = ep.run(problem, ep.Algorithm(5, [step]), seed=0, generations=20)
    >>> plot_progress(result.logbook)
    <Axes: xlabel='evaluations', ylabel='score (higher is better)'>
    """
    ax = labelled(ax, "evaluations", "score (higher is better)")
    rows = _thinned(logbook)
    spent = [row["evaluations"] for row in rows]
    ax.plot(spent, [row["best"] for row in rows], color=BLUE, label="best so far")
    ax.plot(spent, [row["median"] for row in rows], color=GREY, linewidth=1, label="median")
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    add_legend(ax)
    return ax


def plot_rates(logbook: Any, *, ax: Axes | None = None) -> Axes:
    """How likely each operator of a `logbook` was to be chosen in each generation, on `ax`.

    Examples
    --------
    >>> problem = ep.registry.create("problem", "vector.sphere", size=3)
    >>> step = ep.Step("brood", ["vector.gaussian", "vector.nudge"], scheduler="igel_kreutz")
    >>> result = ep.run(problem, ep.Algorithm(5, [step]), seed=0, generations=20)
    >>> [label.get_text() for label in plot_rates(result.logbook).get_yticklabels()]
    ['vector.gaussian', 'vector.nudge']
    """
    ax = labelled(ax, "generation", "")
    names = list(logbook.chapters)
    rates = np.array([[row["rate"] for row in _thinned(logbook.chapters[n])] for n in names])
    extent = logbook[0]["gen"] - 0.5, logbook[-1]["gen"] + 0.5, len(names) - 0.5, -0.5
    image = ax.imshow(rates, "Blues", vmin=0, aspect="auto", interpolation="none", extent=extent)
    ax.set_yticks(range(len(names)), list(map(label, names)), **AS_TEXT)
    ax.figure.colorbar(image, ax=ax, format=PercentFormatter(1, decimals=0))
    return ax


def _thinned(rows: Any) -> list[Any]:
    kept = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_GENERATIONS)).round().astype(int)
    return [rows[at] for at in kept]
