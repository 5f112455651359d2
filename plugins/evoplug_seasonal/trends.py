"""The methods that forecast a series once its seasons are out. statsmodels estimates them.

Each `ahead` gives the value so many `steps` after each of the `origins`, from the rows up to it.
"""

import math
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.signal import lfilter

from evoplug.numerics.arrays import Floats, Indices
from evoplug_seasonal.averages import mean_age, running_mean, running_slope

MOST_LAGS = 30
_USUAL_LAGS = 4
_ROWS_A_LAG = 8
_FEWEST_ROWS = 5
_ROUNDING = 1e-10  # Of a variance.


@dataclass(frozen=True)
class Smoothing:
    """Simple exponential smoothing of the level, which `drifts` with the overall slope or stays.

    The mean of the two is the Theta method.
    """

    gain: float
    drifts: bool

    @classmethod
    def fit(cls, a: Floats, drifts: bool) -> Self:
        level = a - drifts * running_slope(a)[-1] * np.arange(len(a))
        return cls(_estimated(level, [0.5])[0], drifts)

    def ahead(self, a: Floats, origins: Indices, steps: Indices) -> Floats:
        level = running_mean(a, self.gain)[origins]
        if not self.drifts:
            return level
        return level + running_slope(a)[origins] * (steps + mean_age(len(a), self.gain)[origins])

    def __str__(self) -> str:
        return f"smoothed level{' with drift' * self.drifts}, gain {self.gain:.2f}"


@dataclass(frozen=True)
class DampedTrend:
    """Holt's smoothing of a level and a slope, of which `damping` is left after each step."""

    gain: float
    slope_gain: float
    damping: float

    @classmethod
    def fit(cls, a: Floats) -> Self:
        return cls(*_estimated(a, [0.5, 0.05, 0.9], **_DAMPED))

    def ahead(self, a: Floats, origins: Indices, steps: Indices) -> Floats:
        # The library's recursion as two filters, so that a saved model runs without it.
        gain, slope_gain, damping = self.gain, self.slope_gain, self.damping
        poles = [1, gain + damping * slope_gain - 1 - damping, damping * (1 - gain)]
        level = lfilter([gain, damping * (slope_gain - gain)], poles, a - a[0])[origins]
        slope = lfilter([slope_gain, -slope_gain], poles, a - a[0])[origins]
        return np.asarray(a[0] + level + slope * damping * (1 - damping**steps) / (1 - damping))

    def __str__(self) -> str:
        gains = f"gains {self.gain:.2f} and {self.slope_gain:.2f}"
        return f"damped trend, {gains}, damping {self.damping:.2f}"


_DAMPED = {
    "trend": "add",
    "damped_trend": True,
    "initialization_method": "known",
    "initial_level": 0.0,
    "initial_trend": 0.0,
}


@dataclass(frozen=True, eq=False)
class Autoregression:
    """Departures from something are a weighted sum of earlier ones, with these `slopes`.

    They are of the values `about` their "mean" or their "line", or of the "changes" about theirs.
    """

    slopes: Floats
    about: str

    @classmethod
    def fit(cls, a: Floats, about: str) -> Self:
        """By Burg's method, which keeps it stable. It has a few lags, and more if BIC asks."""
        from statsmodels.tsa.stattools import levinson_durbin_pacf, pacf_burg

        x = np.diff(a) if about == "changes" else a
        if about == "line":
            x = a - running_slope(a)[-1] * np.arange(len(a))
        most = min(len(x) // _ROWS_A_LAG or 1, MOST_LAGS)
        if len(x) < _FEWEST_ROWS or x.var() <= _ROUNDING * a.var() or not x.std():
            return cls(np.zeros(1), about)
        with np.errstate(all="ignore"):
            partial = np.nan_to_num(pacf_burg((x - x.mean()) / x.std(), most)[0]).clip(-1, 1)
        left = np.cumprod(1 - partial[1:] ** 2).clip(_ROUNDING)
        bic = len(x) * np.log(left) + math.log(len(x)) * np.arange(most)
        order = min(max(int(bic.argmin()) + 1, _USUAL_LAGS), int(left.argmin()) + 1)
        return cls(np.asarray(levinson_durbin_pacf(partial[: order + 1])[0]), about)

    def ahead(self, a: Floats, origins: Indices, steps: Indices) -> Floats:
        feedback = np.append(1, -self.slopes)
        if self.about == "changes":
            feedback = np.convolve(feedback, [1, -1])
            centre = a[origins]
            slope = (centre - a[0]) / origins.clip(1)
        else:
            slope = running_slope(a)[origins] * (self.about == "line")
            centre = running_mean(a, 0.0)[origins] + slope * origins / 2
        response = lfilter([1.0], feedback, np.arange(steps.max(initial=1)) == 0)
        response = np.append(np.zeros(len(feedback)), response)
        lags = np.arange(len(feedback) - 1)[:, None]
        departures = a[(origins - lags).clip(0)] - (centre - slope * np.minimum(lags, origins))
        values = centre + slope * steps
        for delay in range(len(lags)):
            # What the known rows add to the row `delay + 1` after the origin, and then its echoes.
            push = -feedback[delay + 1 :] @ departures[: len(lags) - delay]
            values = values + push * response[len(feedback) + steps - 1 - delay]
        return np.asarray(values)

    def __str__(self) -> str:
        subject = "of the changes" if self.about == "changes" else f"about the {self.about}"
        return f"autoregression {subject}, order {len(self.slopes)}"


Method = Smoothing | DampedTrend | Autoregression
ABOUT = ("changes", "mean", "line")


def fitted_methods(a: Floats) -> list[Method]:
    """All of them, for a series without gaps."""
    smoothers = [Smoothing.fit(a, drifts) for drifts in (False, True)]
    return [*smoothers, DampedTrend.fit(a), *(Autoregression.fit(a, about) for about in ABOUT)]


def _estimated(a: Floats, usual: list[float], **form: Any) -> list[float]:
    """The most likely smoothing parameters, or the `usual` ones if the rows cannot tell."""
    from statsmodels.tsa.exponential_smoothing.ets import ETSModel

    if len(a) < _FEWEST_ROWS or a.std() < _ROUNDING:
        return usual
    scaled = (a - a[0]) / a.std()
    start = usual if form else [*usual, 0.0]  # Its own start needs ten rows.
    form = form or {"initialization_method": "estimated"}
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        found = ETSModel(scaled, **form).fit(start, disp=False, return_params=True)[: len(usual)]
    return list(map(float, found)) if np.isfinite(found).all() else usual
