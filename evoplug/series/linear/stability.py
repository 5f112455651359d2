"""Recognises a plant that integrates or is unstable, from linear models of each output."""

import math
from typing import Literal, NamedTuple

import numpy as np

from evoplug.models import Horizon
from evoplug.numerics.arrays import Floats, Ints
from evoplug.series.lags import MAX_STEPS
from evoplug.series.linear.fitting import Structure
from evoplug.series.linear.tuning import Tuner

# A pole's distance from 1 is measured in units of one over the record's length, which is about how
# well a random walk's can be estimated.
_NEAR_ONE = 10.0  # A record shows too few of such a plant's transients to average over them.
_AT_ONE = 4.0  # An input makes the estimate sharper. Simulated integrators' were mostly within 3.
_CLEARLY_STABLE = 60.0  # For least squares, whose poles measurement noise draws inward.
_SCREENING_ORDER = 8
_RUNS = 20  # Into which a record is cut, if its errors never die away.
_SHORTEST_RUN = 3
_SLACK = 1.1  # Times the least error. Higher orders have poles that are mere chance.
_SLACK_IN_FREE_RUN = 1.7  # Where errors drift, a few runs differ so much by chance.
_GROWTH_OF_ERRORS = 2.0  # From short runs to a free run, if no model can simulate the plant.


class Behaviour(NamedTuple):
    """How an output responds. If errors grow, `longest_run` is how many steps are worth fitting.

    An "integrating" output has a `longest_run` only if its changes do not settle either.
    `forgets` is whether a disturbance dies away in a small part of the record.
    """

    kind: Literal["stable", "integrating", "unstable"]
    longest_run: int | None = None
    forgets: bool = False


def behaviours(values: Floats, ages: Ints, n_outputs: int) -> list[Behaviour]:
    """Each output's. `values` and `ages` are as in a `Record`."""
    inputs = list(range(n_outputs, values.shape[1]))
    # Such plants are measured under feedback, where an input at lag 0 may be effect and not cause.
    causal = [1] * len(inputs)
    return [
        _behaviour(Tuner(values[:, [output, *inputs]], ages, 1, causal))
        for output in range(n_outputs)
    ]


def _behaviour(tuner: Tuner) -> Behaviour:
    rows = len(tuner.places)
    order = min(_SCREENING_ORDER, tuner.highest_order)
    radius = _radius(tuner, Structure.plain(order, [1] * tuner.n_inputs))
    if rows < _RUNS * _SHORTEST_RUN or (1 - radius) * rows > _CLEARLY_STABLE:
        return Behaviour("stable", forgets=True)
    steps = _longest_run(tuner, radius)
    near = tuner.simplest(tuner.best(steps), steps, _SLACK)
    radius = _radius(tuner, near)
    if (1 - radius) * rows > _AT_ONE:
        return Behaviour("stable", forgets=(1 - radius) * rows > _NEAR_ONE)
    if (radius - 1) * tuner.longest_stretch > _NEAR_ONE:
        in_free_run = tuner.error(tuner.best("free"), "free")
        if in_free_run > _GROWTH_OF_ERRORS * tuner.error(near, steps):
            return Behaviour("unstable", _longest_run(tuner, radius))
        return Behaviour("stable", forgets=True)
    exact = tuner.simplest(tuner.best(steps, (0,)), steps, _SLACK)
    slacks: dict[Horizon, float] = {steps: _SLACK, "free": _SLACK_IN_FREE_RUN}
    if any(tuner.error(exact, h) >= slack * tuner.error(near, h) for h, slack in slacks.items()):
        return Behaviour("stable")
    settles = (1 - _radius(tuner, exact)) * rows > _NEAR_ONE
    return Behaviour("integrating", None if settles else steps)


def _radius(tuner: Tuner, structure: Structure) -> float:
    """The size of the largest pole, apart from that of an exact integrator."""
    lags, line = tuner.model(structure)
    poles = line.poles(lags.loops)
    if structure.integrating:
        poles = np.delete(poles, np.abs(poles - 1).argmin())
    return float(np.abs(poles).max(initial=0))


def _longest_run(tuner: Tuner, radius: float) -> int:
    """As many steps as multiply an error by e, within a small part of the record."""
    steps = min(len(tuner.places) / _RUNS, MAX_STEPS, 1 / math.log(max(radius, 1 + 1e-9)))
    return max(round(steps), _SHORTEST_RUN)
