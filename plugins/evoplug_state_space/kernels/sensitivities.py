"""Exact derivatives of a simulation by its numbers, summed into normal equations."""

import math

import numpy as np

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Floats, Ints
from evoplug.numerics.linear_algebra import TILE, add_gram
from evoplug_state_space.kernels.disturbance import DECAY, GAIN, WEIGHT
from evoplug_state_space.kernels.simulation import CARRY_ON, FIRST, FOLD, SLOT, STOP, Rows, Wiring
from evoplug_state_space.kernels.units import CURVE, PRODUCT, bend, plain_unit

_LANES = 120  # Residuals that are gathered before their products are taken.
_VECTOR = 4  # Derivatives are padded to a multiple of this, so that no loop has a scalar tail.
_NEGLIGIBLE = 1e-80  # Fading derivatives are set to 0 before they become slow, subnormal numbers.


@kernel
def normal_equations(
    wiring: Wiring, values: Floats, places: Ints, n_free: int, rows: Rows, trace: Floats,
    scales: Floats, whitening: Floats, grams: Floats,
) -> None:  # fmt: skip
    """Fill each fold's matrix in `grams` with the products of ``[J, r]``, whitened and scaled.

    `trace` is the simulation at `values`. J has a column for each of the `n_free` weights and
    shapes, which `places` gives, or -1 for a fixed one. Then it has one for each first state.
    If there is only one matrix, all folds are added to it.
    """
    n_states = wiring.n_states
    n_outputs = rows.targets.shape[1]
    states_at = 1 + rows.inputs.shape[1]
    errors_at = states_at + n_states + len(wiring.kinds)
    size = n_free + n_states
    # A row for each signal, then for each next state.
    slopes = np.zeros((errors_at + n_outputs + n_states, -(-size // _VECTOR) * _VECTOR))
    total = np.zeros(slopes.shape[1])
    levels = np.zeros((n_outputs, size + 1))  # What the whitening carries on, for J and then r.
    table = np.zeros((-(-(size + 1) // TILE) * TILE, max(_LANES, n_outputs)))
    products = np.zeros((len(table), len(table)))
    grams[:] = 0.0
    slot = 0
    for segment in range(len(rows.segments)):
        if rows.segments[segment, SLOT] != CARRY_ON:
            slot = rows.segments[segment, SLOT]
            slopes[:] = 0.0
            for state in range(n_states):
                slopes[states_at + state, n_free + state] = 1.0
        products[:] = 0.0
        rows_at_once = table.shape[1] // n_outputs
        stop = rows.segments[segment, STOP]
        for first in range(rows.segments[segment, FIRST], stop, rows_at_once):
            last = min(first + rows_at_once, stop)
            _differentiate(
                wiring, values, places, rows, trace, scales, whitening, first, last, slopes, levels,
                total, table,
            )  # fmt: skip
            add_gram(table, (last - first) * n_outputs, products)
            for state in range(states_at, states_at + n_states):
                for column in range(size):
                    if abs(slopes[state, column]) < _NEGLIGIBLE:
                        slopes[state, column] = 0.0
            for output in range(n_outputs):
                for column in range(size):
                    if abs(levels[output, column]) < _NEGLIGIBLE:
                        levels[output, column] = 0.0
        gram = grams[rows.segments[segment, FOLD] % len(grams)]
        for i in range(size + 1):
            row = _position(i, n_free, size, slot, len(gram))
            for j in range(i + 1):
                column = _position(j, n_free, size, slot, len(gram))
                gram[row, column] += products[i, j]
                gram[column, row] = gram[row, column]


@helper
def _position(local: int, n_free: int, size: int, slot: int, width: int) -> int:
    """Where a segment's own column stands among those of all segments."""
    if local == size:
        return width - 1
    return local if local < n_free else local + slot * (size - n_free)


@kernel
def _differentiate(
    wiring: Wiring, values: Floats, places: Ints, rows: Rows, trace: Floats, scales: Floats,
    whitening: Floats, first: int, last: int, slopes: Floats, levels: Floats, total: Floats,
    table: Floats,
) -> None:  # fmt: skip
    """Carry `slopes` from row `first` to `last`, and put a column in `table` for each residual."""
    offsets, columns, kinds, shape_offsets, n_states = wiring
    targets = rows.targets
    n_units = len(kinds)
    n_outputs = targets.shape[1]
    states_at = 1 + rows.inputs.shape[1]
    units_at = states_at + n_states
    sums_at = units_at + n_units + n_outputs
    width = len(total)
    size = levels.shape[1] - 1
    for now in range(first, last):
        for place in range(n_units + n_outputs + n_states):
            link = np.int64(offsets[place])
            end = np.int64(offsets[place + 1])
            for i in range(width):
                total[i] = 0.0
            for own in range(link, end):
                if places[own] >= 0:
                    total[places[own]] = trace[now, columns[own]]
            while link < end and columns[link] < states_at:
                link += 1
            while link + 2 < end:  # Three at a time, since the loop is bound by its stores.
                a, b, c = columns[link], columns[link + 1], columns[link + 2]
                x, y, z = values[link], values[link + 1], values[link + 2]
                for i in range(width):
                    total[i] += x * slopes[a, i] + y * slopes[b, i] + z * slopes[c, i]
                link += 3
            if link < end:
                a, b = columns[link], columns[end - 1]
                x, y = values[link], values[end - 1] if link + 1 < end else 0.0
                for i in range(width):
                    total[i] += x * slopes[a, i] + y * slopes[b, i]
            signal = np.uint32(units_at + place)
            slope = 1.0
            if place >= n_units + n_outputs:
                pass
            elif place >= n_units:
                output = place - n_units
                slope = 0.0 if math.isnan(targets[now, output]) else -1.0
                lane = np.uint32((now - first) * n_outputs + output)
                scale = whitening[now, output, WEIGHT] * scales[output]
                decay, gain = whitening[now, output, DECAY], whitening[now, output, GAIN]
                for i in range(size):
                    table[i, lane] = scale * (total[i] - levels[output, i])
                for i in range(size):
                    levels[output, i] = (decay - gain) * levels[output, i] + gain * total[i]
                surprise = trace[now, signal] - levels[output, size]
                table[size, lane] = scale * surprise
                levels[output, size] = decay * levels[output, size] + gain * surprise
            elif kinds[place] == CURVE:
                z = trace[now, sums_at + place]
                shape = shape_offsets[place]
                n_knots = shape_offsets[place + 1] - shape - 1
                slope = values[shape]
                for knot in range(n_knots):
                    slope += values[shape + 1 + knot] * bend(z, knot, n_knots)[1]
                for i in range(width):
                    total[i] *= slope
                slope = 1.0
                if places[shape] >= 0:  # A shape is free or fixed as a whole.
                    total[places[shape]] += z
                    for knot in range(n_knots):
                        total[places[shape] + 1 + knot] += bend(z, knot, n_knots)[0]
            elif kinds[place] == PRODUCT:
                z = trace[now, sums_at + place]
                factor = trace[now, signal - 1]
                for i in range(width):
                    total[i] = factor * total[i] + z * slopes[units_at + place - 1, i]
            else:
                slope = plain_unit(kinds[place], trace[now, sums_at + place])[1]
            for i in range(width):
                slopes[signal, i] = slope * total[i]
        for state in range(n_states):
            old, new = np.uint32(states_at + state), np.uint32(sums_at + state)
            for i in range(width):
                slopes[old, i] = slopes[new, i]
