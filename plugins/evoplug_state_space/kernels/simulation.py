"""Runs a network over rows, and records every signal."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evoplug.jit import kernel
from evoplug.numerics.arrays import Floats, Ints
from evoplug_state_space.kernels.units import CURVE, PRODUCT, curve, plain_unit

FIRST, STOP, SLOT, FOLD = range(4)  # The columns of `Rows.segments`.
CARRY_ON = -1  # In place of a slot: the segment goes on from the one before it.


class Wiring(NamedTuple):
    """A network's structure. Its numbers are one vector: weights, shapes and then first states.

    Sum `r` has the connections from ``offsets[r]`` to ``offsets[r + 1]``, which read the signals
    in `columns`. The sums are those of the units, the outputs and the next states. The signals are
    1, the inputs, the states, the units and the outputs' errors. Unit `k` has the numbers from
    ``shape_offsets[k]`` to ``shape_offsets[k + 1]`` as its shape.
    """

    offsets: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    kinds: Ints
    shape_offsets: Ints
    n_states: int


class Rows(NamedTuple):
    """Rows x signals, with NaN for a target that is unknown, cut into consecutive segments.

    A segment starts from the first state in its slot, and is held out with its fold.
    """

    inputs: Floats
    targets: Floats
    segments: Ints


@kernel
def simulate(wiring: Wiring, values: Floats, rows: Rows, trace: Floats) -> None:
    """Fill `trace`, which has a spare last row, with the signals, the units' sums and the outputs.

    An error is 0 where its target is unknown.
    """
    offsets, columns, kinds, shape_offsets, n_states = wiring
    inputs, targets, segments = rows
    n_units = len(kinds)
    n_outputs = targets.shape[1]
    states_at = 1 + inputs.shape[1]
    units_at = states_at + n_states
    errors_at = units_at + n_units
    sums_at = errors_at + n_outputs
    for segment in range(len(segments)):
        slot = segments[segment, SLOT]
        if slot != CARRY_ON:
            for state in range(n_states):
                first_state = values[shape_offsets[n_units] + slot * n_states + state]
                trace[segments[segment, FIRST], states_at + state] = first_state
        for signed_row in range(segments[segment, FIRST], segments[segment, STOP]):
            now = np.uint32(signed_row)  # An unsigned index needs no test for wrapping round.
            trace[now, 0] = 1.0
            for signal in range(inputs.shape[1]):
                trace[now, 1 + signal] = inputs[now, signal]
            for place in range(n_units + n_outputs + n_states):
                total = 0.0
                for link in range(offsets[place], offsets[place + 1]):
                    total += values[np.uint32(link)] * trace[now, columns[np.uint32(link)]]
                if place >= n_units + n_outputs:
                    trace[now + 1, states_at + place - n_units - n_outputs] = total
                    continue
                trace[now, sums_at + place] = total
                if place >= n_units:
                    target = targets[now, place - n_units]
                    value = 0.0 if math.isnan(target) else target - total
                elif kinds[place] == CURVE:
                    value = curve(values, shape_offsets[place], shape_offsets[place + 1], total)
                elif kinds[place] == PRODUCT:
                    value = total * trace[now, units_at + place - 1]
                else:
                    value = plain_unit(kinds[place], total)[0]
                trace[now, units_at + place] = value
