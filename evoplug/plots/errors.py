"""Plots of predictions against measurements."""

from collections.abc import Sequence

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from evoplug.plots.canvas import BLUE, GREY, INK, ORANGE, add_legend, add_points, labelled
from evoplug.series.residuals import Correlation


def plot_predictions(
    measured: ArrayLike,
    predicted: ArrayLike,
    interval: ArrayLike | None = None,
    *,
    times: ArrayLike | None = None,
    linear: ArrayLike | None = None,
    name: str = "y",
    time_name: str = "row",
    joined: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """`measured` and `predicted` in row order, with the `interval` (rows x 2), on `ax`.

    `linear` is a baseline's predictions, and `times` the rows' places. `name` and `time_name` label
    the axes. A line runs through the measured values if they are `joined`.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from evoplug.datasets import laser
    >>> y = laser()[:400]
    >>> model, test = ep.Narx(Ridge(), y_lags=8).fit(y[:300]), y[300:]
    >>> ax = plot_predictions(test, model.predict(test), model.predict_interval(test), name="light")
    >>> ax.figure.savefig("laser.png")
    >>> ax.get_ylabel()
    'light'
    """
    ax = labelled(ax, time_name, name)
    y = np.asarray(measured, float)
    x = np.arange(1, len(y) + 1) if times is None else np.asarray(times)
    style = "." if not joined else ".-" if len(y) < 150 else "-"
    ax.plot(x, y, style, color=INK, linewidth=0.9, markersize=4, label="measured")
    ax.plot(x, predicted, color=BLUE, linewidth=1.3, label="model")
    # A wild interval or baseline must not flatten what was measured.
    bottom, top = ax.get_ylim()
    reach = bottom - (top - bottom) / 2, top + (top - bottom) / 2
    if interval is not None:
        low, high = np.asarray(interval, float).clip(*reach).T
        ax.fill_between(x, low, high, color=BLUE, alpha=0.2, linewidth=0, label="interval")
    ax.set_ylim(*np.clip(ax.get_ylim(), *reach))
    if linear is not None:
        ax.plot(x, linear, "--", color=ORANGE, linewidth=0.8, label="linear", zorder=1)
    if x.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    ax.margins(x=0.01)
    add_legend(ax)
    return ax


def plot_parity(
    measured: ArrayLike, predicted: ArrayLike, *, name: str = "y", ax: Axes | None = None
) -> Axes:
    """`measured` against `predicted` values of `name` on `ax`, with the line on which they agree.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> plot_parity([1, 2], [1.1, 1.9], name="level", ax=Figure().add_subplot()).get_ylabel()
    'measured level'
    """
    ax = labelled(ax, f"predicted {name}", f"measured {name}")
    x = np.asarray(predicted, float)
    add_points(ax, x, np.asarray(measured, float))
    ax.axline((np.nanmean(x),) * 2, slope=1, color=GREY, linewidth=1)
    return ax


def plot_residuals(
    measured: ArrayLike, predicted: ArrayLike, *, name: str = "y", ax: Axes | None = None
) -> Axes:
    """The errors, `measured` less `predicted`, against the predictions of `name`, on `ax`.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> plot_residuals([1, 2], [1.1, 1.9], ax=Figure().add_subplot()).get_xlabel()
    'predicted y'
    """
    ax = labelled(ax, f"predicted {name}", "measured less predicted")
    x = np.asarray(predicted)
    add_points(ax, x, np.asarray(measured, float) - x)
    ax.axhline(0, color=GREY, linewidth=1)
    return ax


def plot_horizons(
    errors: Sequence[Sequence[float]], *, name: str = "y", ax: Axes | None = None
) -> Axes:
    """The `errors` of one of `Validation.error_curves`, for the output `name`, on `ax`.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from evoplug.datasets import laser
    >>> y = laser()[:400]
    >>> model, test = ep.Narx(Ridge(), y_lags=8).fit(y[:300]), y[300:]
    >>> plot_horizons(model.validate(test).error_curves[0].errors)
    <Axes: xlabel='steps ahead', ylabel='RMSE of y'>
    """
    ax = labelled(ax, "steps ahead", f"RMSE of {name}")
    steps, model, linear, naive, mean = np.array(errors, float).T
    ax.plot(steps, model, "o-", color=BLUE, linewidth=1.3, markersize=4, label="model", zorder=3)
    ax.plot(steps, linear, "--", color=ORANGE, linewidth=0.9, label="linear")
    ax.plot(steps, naive, ":", color=INK, linewidth=0.9, label="naive")
    ax.plot(steps, mean, color=GREY, linewidth=1, label="mean")
    ax.set_xscale("log")
    ax.set_xticks(steps, [f"{step:g}" for step in steps])
    ax.xaxis.set_minor_locator(NullLocator())
    # A predictor that runs away must not flatten the others.
    ax.set_ylim(0, min(ax.get_ylim()[1], 2 * max(naive.max(), mean.max())) or 1)
    add_legend(ax)
    return ax


def plot_correlation(test: Correlation, *, ax: Axes | None = None) -> Axes:
    """A residual `test` of a `Validation`, with the band that chance explains, on `ax`.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from evoplug.datasets import laser
    >>> y = laser()[:400]
    >>> model, test = ep.Narx(Ridge(), y_lags=8).fit(y[:300]), y[300:]
    >>> plot_correlation(model.validate(test).autocorrelations[0])
    <Axes: xlabel='lag', ylabel='correlation with ...'>
    """
    ax = labelled(ax, "lag", f"correlation with {test.other}")
    ax.axhspan(-test.bound, test.bound, color=GREY, alpha=0.2, linewidth=0)
    colours = [ORANGE if abs(value) > test.bound else BLUE for value in test.values]
    ax.bar(test.lags, test.values, width=0.5, color=colours)
    ax.axhline(0, color=GREY, linewidth=1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.use_sticky_edges = False
    return ax
