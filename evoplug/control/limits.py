"""The limits that healthy errors pass at a stated rate, even one too small to be counted."""

import math

import numpy as np
from scipy import special, stats

from evoplug.numerics.arrays import Bools, Floats

_COUNTED = 40  # So many errors beyond a limit tell its rate to within a sixth.
_WINDOWS = (8, 32, 128)
_FEWEST_WINDOWS = 8
_LASTING_SHARE = 0.2  # Of the rate. Such alarms come in bursts, so their share is harder to keep.
_LARGEST_SCORE = 3.0  # One spike must not raise an alarm for a whole window.
_TAILS = (
    *(stats.t(freedom) for freedom in (2.5, 3, 4, 6, 10)),
    *(stats.gennorm(power) for power in (1, 1.4, 3, 6, 20)),
)


def is_large(errors: Floats, healthy: Floats, rate: float) -> Bools:
    """Whether each error is one that only the share `rate` of healthy ones would match in size.

    The limit is counted out as far as there are errors to count. Beyond that it follows the tail of
    the distribution that fits them best, which is the normal unless BIC favours another.
    """
    sizes = np.abs(healthy)
    counted = max(rate, min(_COUNTED / len(sizes), 0.25))
    limit = np.quantile(sizes, 1 - counted, method="median_unbiased")
    if rate < counted and limit > 0:
        usual = np.quantile(sizes, 0.75)
        scaled = sizes / (usual or limit)
        stretches = np.geomspace(0.8, 1.25, 9)[:, None]

        def evidence(tail: stats.rv_continuous) -> float:
            gains = stretches * tail.isf(0.125)
            return float((tail.logpdf(scaled * gains) + np.log(gains)).sum(axis=1).max())

        tail = max(_TAILS, key=evidence)
        if evidence(tail) - math.log(len(sizes)) / 2 < evidence(stats.norm):
            tail = stats.norm
        limit *= tail.isf(rate / 2) / tail.isf(counted / 2)
    return np.asarray(np.abs(errors) > limit)


def is_large_or_lasting(errors: Floats, healthy: Floats, rate: float) -> Bools:
    """Also whether the errors up to each row lean one way, or are wider, for longer than is usual.

    Windows are judged by the healthy errors' own, which allows for errors that always persist.
    """
    windows = [length for length in _WINDOWS if len(healthy) >= _FEWEST_WINDOWS * length]
    flags = is_large(errors, healthy, rate * (1 - _LASTING_SHARE * bool(windows)))
    known = np.flatnonzero(np.isfinite(errors))
    scores = _normal_scores(errors[known], healthy)
    usual = _normal_scores(healthy, healthy)
    for length in (length for length in windows if length <= len(known)):
        share = _LASTING_SHARE * rate / (2 * len(windows))
        count = len(healthy) / length
        leans = [np.abs(_moving_means(own, length)) for own in (scores, usual)]
        # The cube root of a mean square is close to normal (Wilson and Hilferty).
        widths = [np.cbrt(_moving_means(own**2, length)) for own in (scores, usual)]
        lean_limit = _limit(leans[1], 0.0, count, share / 2)
        width_limit = _limit(widths[1], float(widths[1].mean()), count, share)
        flags[known[length - 1 :]] |= (leans[0] > lean_limit) | (widths[0] > width_limit)
    return flags


def least_log_density(healthy: Floats, n_columns: int, rate: float) -> float:
    """Below the rows that can be counted, it falls as a normal's does."""
    counted = max(rate, min(_COUNTED / len(healthy), 0.25))
    fall = special.chdtri(n_columns, rate) - special.chdtri(n_columns, counted)
    return float(np.quantile(healthy, counted, method="median_unbiased") - fall / 2)


def _normal_scores(errors: Floats, healthy: Floats) -> Floats:
    ranked = np.sort(healthy)
    ranks = (ranked.searchsorted(errors, "left") + ranked.searchsorted(errors, "right") + 1) / 2
    return np.asarray(
        special.ndtri(ranks / (len(ranked) + 1)).clip(-_LARGEST_SCORE, _LARGEST_SCORE)
    )


def _moving_means(values: Floats, length: int) -> Floats:
    sums = np.append(0.0, values.cumsum())
    return np.asarray((sums[length:] - sums[:-length]) / length)


def _limit(healthy: Floats, centre: float, count: float, rate: float) -> float:
    """Student's, as the spread is known from only `count` windows; and beyond any that was seen."""
    spread = math.sqrt(np.mean((healthy - centre) ** 2) * (1 + 1 / count))
    limit = centre - special.stdtrit(count - 1, rate) * spread
    return float(max(limit, np.quantile(healthy, 1 - rate)))
