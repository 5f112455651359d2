"""A fitted hidden-state model as equations. It mirrors `kernels/simulation.py` and `Ensemble`."""

import math
from collections.abc import Sequence

import numpy as np

from evoplug.equations import (
    Equations,
    Expression,
    Hidden,
    Past,
    Value,
    apply,
    or_else,
    ranked_mean,
    scaled,
    symbol,
    total,
    unscaled,
    weighted_sum,
    where,
)
from evoplug.numerics.arrays import Floats
from evoplug_state_space.fitting import WILD
from evoplug_state_space.kernels.units import CURVE_REACH, FRICTION_WIDTH, KINDS
from evoplug_state_space.model.ensemble import Ensemble
from evoplug_state_space.model.filtering import STARTING_ROWS
from evoplug_state_space.network import Network


def ensemble_equations(
    ensemble: Ensemble, output_names: Sequence[str], input_names: Sequence[str], history: int
) -> Equations:
    inputs = list(map(symbol, input_names))
    measured = list(map(symbol, output_names))
    targets = scaled(measured, ensemble.output_scaling)
    longest = np.max([member.network.delays for member in ensemble.filters], axis=0).tolist()
    pasts = list(map(Past, input_names, longest, inputs))
    updates = {state: value for past in pasts for state, value in past.updates().items()}
    initial: dict[Expression, float] = {}
    if is_short := history <= max(longest):  # Inputs before the first are then taken to equal it.
        initial = dict.fromkeys(updates, math.nan)
        updates = {s: or_else(v, past[0]) for past in pasts for s, v in past.updates().items()}
    hidden = []
    each = []
    for number, member in enumerate(ensemble.filters, 1):
        network = member.network
        delayed = [past[delay] for past, delay in zip(pasts, network.delays.tolist(), strict=True)]
        delayed = list(map(or_else, delayed, inputs)) if is_short else delayed
        states = [symbol(f"member {number} state {k + 1}") for k in range(network.n_states)]
        signals: list[Value] = [1.0, *scaled(delayed, ensemble.input_scaling), *states]
        signals += _units(network, signals)
        outputs = [
            weighted_sum(weights[: len(signals)], signals).named(f"member {number} output")
            for weights in network.weights[network.outputs]
        ]
        errors = [or_else(y - output, 0.0) for y, output in zip(targets, outputs, strict=True)]
        for state, weights in zip(states, network.weights[network.updates], strict=True):
            updates[state] = weighted_sum(weights, [*signals, *errors])
        misfits = [error / noise for error, noise in zip(errors, member.noise, strict=True)]
        skipped = member.skipped(history)
        hidden.append(Hidden(states, misfits, network.starts, STARTING_ROWS, skipped))
        each.append(outputs)
    combined = unscaled(list(map(_combined, zip(*each, strict=True))), ensemble.output_scaling)
    named = dict(zip(output_names, combined, strict=True))
    return Equations(
        inputs, named, updates, measured,
        initial=initial, history=history, hidden=hidden, n_members=len(each),
    )  # fmt: skip


def _units(network: Network, signals: Sequence[Value]) -> list[Expression]:
    units: list[Expression] = []
    for unit, weights in enumerate(network.weights[network.sums]):
        kind = KINDS[network.kinds[unit]]
        z = weighted_sum(weights[: len(signals)], signals)
        value = z * units[-1] if kind == "product" else _unit(kind, z, network.shape_of(unit))
        units.append(value.named(kind))
    return units


def _unit(kind: str, z: Expression, shape: Floats) -> Expression:
    if kind == "curve":
        knots, spacing = np.linspace(-CURVE_REACH, CURVE_REACH, len(shape) - 1, retstep=True)
        return weighted_sum(shape, [z, *(_hypot(z - knot, float(spacing)) for knot in knots)])
    return {
        "smooth": _hypot(z, 1.0) - 1,
        "saturating": z / _hypot(z, 1.0),
        "friction": z / _hypot(z, FRICTION_WIDTH),
        "abs": abs(z),
        "cubic": z * z * z,
        "factor": z,
    }[kind]


def _hypot(z: Expression, width: float) -> Expression:
    return apply("sqrt", z * z + width**2)


def _combined(outputs: Sequence[Expression]) -> Expression:
    """The mean of the middle half of the members that have not diverged."""
    is_tame = [abs(output) < WILD for output in outputs]
    values = [where(*pair, math.inf) for pair in zip(is_tame, outputs, strict=True)]
    if len(values) == 1:
        return values[0]
    count = total(is_tame).named("members left")
    trimmed = apply("floor", (count + 1) / 4)
    return ranked_mean(values, trimmed, count - trimmed).named("trimmed mean")
