"""Sizes the intervals by the errors at each horizon, of forecasts from many origins."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from evoplug.identification.error_growth import COVERAGES
from evoplug.numerics.arrays import Floats, Indices
from evoplug_seasonal.combination import trials
from evoplug_seasonal.forecaster import Forecaster

STEPS = np.unique(np.geomspace(1, 2**20, 81).round())
_LONGEST_SHARE = 0.35  # Of the rows. Further ahead, too few forecasts are independent.
_MEMORY = 0.4  # Of the rows: so long ago, an error counts 1/e times.
_FITTED = 6  # The errors are of rows on which about so many numbers were estimated.
_LEAST_FREEDOM = 4.0
_GROWTH = (0.0, 1.0)  # The least and the greatest power of the steps, beyond those measured.
_USUAL_GROWTH = 0.6
_TRIALS_TO_TRUST = 20  # With so many independent errors, they count as much as the usual form.
_MOST_STRETCHES = 20
_ROUNDING = 1e-10  # So that an exact series is inside its intervals.


def error_sizes(forecaster: Forecaster, stretches: Sequence[tuple[Floats, int]]) -> Floats:
    """`STEPS` x `COVERAGES`, on the transformed scale. Each stretch has its first origin."""
    stretches = sorted(stretches, key=lambda own: own[1] - len(own[0]))[:_MOST_STRETCHES]
    longest = len(stretches[0][0]) - stretches[0][1]
    measured = STEPS[: STEPS.searchsorted(max(_LONGEST_SHARE * longest, 1), "right")].astype(
        np.intp
    )
    steps, errors, recency = np.hstack([_errors(forecaster, *own, measured) for own in stretches])
    measured = np.unique(steps)
    if not len(measured):
        spread = np.nanstd(np.concatenate([z for z, _ in stretches]))
        return np.outer(spread * np.sqrt(STEPS), stdtrit(_LEAST_FREEDOM, 0.5 + COVERAGES / 2))
    count = sum(int((~np.isnan(z[first:])).sum()) for z, first in stretches)
    sizes = []
    for step in measured:
        own, weights = np.abs(errors[steps == step]), recency[steps == step]
        independent = min(count / step, len(own))
        rms = math.sqrt(np.average(own**2, weights=weights))
        normal = rms * stdtrit(_LEAST_FREEDOM + independent, 0.5 + COVERAGES / 2)
        seen = np.quantile(own, COVERAGES, weights=weights, method="inverted_cdf") * (COVERAGES > 0)
        trust = independent / (independent + _TRIALS_TO_TRUST / (1 - COVERAGES) / 10)
        sizes.append((trust * seen + (1 - trust) * normal) * math.sqrt(1 + _FITTED / count))
    table = np.maximum.accumulate(np.maximum.accumulate(sizes, axis=0), axis=1)
    known = np.column_stack([np.interp(STEPS, measured, column) for column in table.T])
    beyond = np.maximum(STEPS / measured[-1], 1) ** _growth(measured, table.mean(axis=1), count)
    return np.asarray(known * beyond[:, None] + _ROUNDING * COVERAGES)


def _errors(forecaster: Forecaster, z: Floats, first: int, steps: Indices) -> Floats:
    """Rows of the steps, the errors and their weights."""
    origins, steps = trials(~np.isnan(z), first, steps)
    if not len(origins):
        return np.empty((3, 0))
    errors = z[origins + steps] - forecaster.of_transformed(z, origins, steps)
    return np.array([steps, errors, np.exp((origins + steps - len(z)) / (_MEMORY * len(z)))])


def _growth(steps: Indices, sizes: Floats, count: int) -> float:
    """The power of the steps with which the errors were growing, or on few rows usually do."""
    early = int(np.searchsorted(steps, steps[-1] / 4))
    if steps[early] == steps[-1] or not sizes[early] > 0:
        return _USUAL_GROWTH
    seen = math.log(sizes[-1] / sizes[early]) / math.log(steps[-1] / steps[early])
    trust = count / (count + 2 * _TRIALS_TO_TRUST)
    return float(trust * np.clip(seen, *_GROWTH) + (1 - trust) * _USUAL_GROWTH)
