"""The two series of Zhang and Cho (2001), and their one-step prediction tasks.

The laser is set A of the Santa Fe competition (Hübner, Weiss, Abraham and Tang). The yearly
sunspot numbers are version 1 from the Sunspot Index Data Center.
"""

from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from evoplug.numerics.arrays import Floats

__all__ = ["Task", "laser", "laser_task", "sunspot_task", "sunspots"]


class Task(NamedTuple):
    """Predict each value from those before it: `X_train`, `y_train`, `X_test` and `y_test`.

    Column j of the inputs holds lag j + 1.

    Examples
    --------
    >>> X_train, y_train, X_test, y_test = laser_task()
    >>> X_train.shape, y_test.shape
    ((497, 3), (500,))
    """

    X_train: Floats
    y_train: Floats
    X_test: Floats
    y_test: Floats


def laser() -> Floats:
    """The intensity of a far-infrared NH3 laser: 10,093 integers from 0 to 255.

    Examples
    --------
    >>> laser().shape
    (10093,)
    """
    return _last_column("laser.csv")


def sunspots() -> Floats:
    """Yearly mean sunspot numbers from 1700 to 1999.

    Examples
    --------
    >>> sunspots().shape
    (300,)
    """
    return _last_column("sunspots.csv")


def laser_task(scaled: bool = False) -> Task:
    """Three lags; the first 500 points train and the next 500 test.

    `scaled` is as for `sunspot_task`.
    """
    return _task(laser()[:1000], lags=3, split=500, scaled=scaled)


def sunspot_task(scaled: bool = False) -> Task:
    """Four lags; 1700 to 1920 train and 1921 to 1999 test.

    `scaled` maps the whole series to [0.01, 0.99] as the paper does, which lets the test period's
    range into training. Use it only to reproduce the paper.

    Examples
    --------
    >>> sunspot_task().X_test.shape
    (79, 4)
    """
    return _task(sunspots(), lags=4, split=221, scaled=scaled)


def _last_column(name: str) -> Floats:
    with files("evoplug").joinpath("data", name).open(encoding="utf-8") as file:
        return np.loadtxt(file, delimiter=",", skiprows=1, usecols=-1)


def _task(series: Floats, lags: int, split: int, scaled: bool) -> Task:
    if scaled:
        series = 0.01 + 0.98 * (series - series.min()) / np.ptp(series)
    X = sliding_window_view(series[:-1], lags)[:, ::-1].copy()
    y = series[lags:]
    return Task(X[: split - lags], y[: split - lags], X[split - lags :], y[split - lags :])
