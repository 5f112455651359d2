"""Running averages, each of which reads only the rows up to its own."""

import numpy as np
from scipy.signal import lfilter

from evoplug.numerics.arrays import Floats


def running_sum(values: Floats, gain: float) -> Floats:
    """Down the first axis. Each row weighs ``1 - gain`` times the next."""
    return np.asarray(lfilter([1.0], [1.0, gain - 1], values, axis=0))


def running_mean(values: Floats, gain: float) -> Floats:
    """Simple exponential smoothing that needs no first level. A gain of 0 gives the plain mean."""
    return running_sum(values, gain) / running_sum(np.ones(len(values)), gain)


def mean_age(length: int, gain: float) -> Floats:
    """By how many rows a `running_mean` lags behind a line."""
    times = np.arange(float(length))
    return times - running_mean(times, gain)


def running_slope(values: Floats, gain: float = 0.0) -> Floats:
    """That of the least-squares line, with the weights of `running_mean`."""
    times = np.arange(float(len(values)))

    def covariance(other: Floats) -> Floats:
        means = running_mean(times, gain) * running_mean(other, gain)
        return running_mean(times * other, gain) - means

    return covariance(values - values[0]) / np.where(times > 0, covariance(times), 1.0)


def bridged(values: Floats) -> Floats:
    """With a line across each gap. A row is known only once its gap has closed."""
    known = np.flatnonzero(~np.isnan(values))
    if len(known) in (0, len(values)):
        return values
    return np.asarray(np.interp(np.arange(len(values)), known, values[known]))
