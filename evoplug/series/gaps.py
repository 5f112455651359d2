"""Where a series breaks, and which rows a free run can cross."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoplug.numerics.arrays import Bools, Floats
from evoplug.series.spacing import DAY, JITTER, business_steps, usual_step

_MOST_REPEATS = 0.4


class Gaps(NamedTuple):
    """The `steps` from each time to the next, the usual `step` (or 0), and which steps break."""

    steps: Floats
    step: float
    breaks: Bools


def find_gaps(
    steps: Floats,
    dates: pd.DatetimeIndex | None = None,
    calendar: Any = None,
    known_breaks: Bools | None = None,
) -> Gaps:
    """A step breaks the series if it is unknown, or is not the usual one.

    If the `dates` follow a `calendar` of business days, a weekend takes no time. `known_breaks`,
    such as those between recordings, do not count toward the usual step.
    """
    if dates is not None and (days := business_steps(dates, calendar)) is not None:
        steps = DAY * days
    known_breaks = np.zeros(len(steps), bool) if known_breaks is None else known_breaks
    step = usual_step(steps[~known_breaks])
    is_usual = np.abs(steps / (step or 1.0) - 1) <= JITTER
    return Gaps(steps, step, known_breaks | ~is_usual)


def are_too_many(repeats: Bools) -> bool:
    """Whether so many steps repeat a time that the rows are of several sensors or recordings."""
    return bool(repeats.sum() > _MOST_REPEATS * len(repeats))


def stretches_from(starts: Sequence[int], length: int) -> list[slice]:
    """The rows from each start to the next, and from the last one to the end."""
    return [slice(*ends) for ends in pairwise([*starts, length])]


def free_runs(
    outputs: Floats, inputs: Floats, stretches: Sequence[slice], history: int
) -> Iterator[slice]:
    """Rows with no break and no missing input, of which the first `history` are measured."""
    blocked = np.asarray(np.isnan(inputs).any(axis=1))
    gaps_before = np.append(0, np.isnan(outputs).any(axis=1).cumsum())
    can_start = gaps_before[history:] == gaps_before[: max(len(gaps_before) - history, 0)]
    for stretch in stretches:
        edges = np.flatnonzero(np.diff(blocked[stretch], prepend=True, append=True))
        for first, stop in (edges + stretch.start).reshape(-1, 2).tolist():
            if (starts := can_start[first : max(stop - history, 0)]).any():
                yield slice(first + int(starts.argmax()), stop)
