"""Exact derivatives of a short block of a simulation, by one pass backwards through it.

A block has some results: each row's whitened outputs, and then the carried values at its end,
which are the states and the disturbances' levels. A sum's adjoint is the derivative of every result
by that sum, with a lane for each. A weight's derivative is then its signal times its sum's adjoint,
added over the rows. So the work grows as the number of weights, and not as its square.
"""

import math
from typing import NamedTuple

import numpy as np

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Floats, Ints
from evoplug_state_space.kernels.disturbance import DECAY, GAIN, WEIGHT
from evoplug_state_space.kernels.lanes import LANES, load, multiply_add, store
from evoplug_state_space.kernels.simulation import Wiring
from evoplug_state_space.kernels.units import CURVE, PRODUCT, bend, plain_unit

SOURCE, FEATURE = range(2)  # The columns of `Tape.factors`.


class Tape(NamedTuple):
    """Room for the pass through a block of up to `length` rows.

    `adjoints` has `stride` rows for each sum, then each level, then each unit's value. Of these,
    row 0 is for the block's beginning. `features` holds each row's signals and curves' terms.
    Signal `c` is read by the sums whose adjoints begin at ``readers[offsets[c]:offsets[c + 1]]``,
    with those `weights`. `factors` has each free number's first adjoint, and its feature.
    """

    length: int
    stride: int
    adjoints: Floats
    features: Floats
    offsets: Ints
    readers: Ints
    weights: Floats
    factors: Ints
    seeds: Floats


@kernel
def tape_for(
    wiring: Wiring, values: Floats, places: Ints, n_free: int, n_inputs: int, n_outputs: int
) -> Tape:
    """`places` gives each value's position among the free ones, or -1."""
    n_units = len(wiring.kinds)
    n_sums = len(wiring.offsets) - 1
    n_signals = 1 + n_inputs + n_sums
    n_links = len(wiring.columns)
    n_carried = wiring.n_states + n_outputs
    # Handing on a carried value takes as long as a row does, so blocks must not be tiny.
    width = -(-(n_carried + n_outputs * (1 + n_carried // 5)) // LANES) * LANES
    length = (width - n_carried) // n_outputs
    stride = (length + 1) | 1  # An even one would map many rows to the same lines of the cache.
    offsets = np.zeros(n_signals + 1, np.int32)
    readers = np.zeros(n_links, np.int32)
    weights = np.zeros(n_links)
    factors = np.zeros((n_free, 2), np.int32)
    count = 0
    for signal in range(n_signals):
        for place in range(n_sums):
            for link in range(wiring.offsets[place], wiring.offsets[place + 1]):
                if wiring.columns[link] == signal:
                    readers[count] = place * stride
                    weights[count] = values[link]
                    count += 1
                    if places[link] >= 0:
                        factors[places[link], SOURCE] = place * stride
                        factors[places[link], FEATURE] = signal
        offsets[signal + 1] = count
    for unit in range(n_units):
        for term in range(wiring.shape_offsets[unit], wiring.shape_offsets[unit + 1]):
            if places[term] >= 0:
                factors[places[term], SOURCE] = (n_sums + n_outputs + unit) * stride
                factors[places[term], FEATURE] = n_signals + term - n_links
    seeds = np.zeros((LANES + 1, LANES))  # A row for each lane, and last one of zeros.
    for lane in range(LANES):
        seeds[lane, lane] = 1.0
    adjoints = np.zeros(((n_sums + n_outputs + n_units) * stride, LANES))
    features = np.zeros((length, n_signals + wiring.shape_offsets[n_units] - n_links))
    return Tape(length, stride, adjoints, features, offsets, readers, weights, factors, seeds)


@kernel
def carry_back(
    wiring: Wiring, values: Floats, targets: Floats, trace: Floats, scales: Floats,
    whitening: Floats, first: int, last: int, skipped: int, tape: Tape,
) -> None:  # fmt: skip
    """Fill the tape from rows `first` to `last`, for the `LANES` results after `skipped` others."""
    _, columns, kinds, shape_offsets, n_states = wiring
    _, stride, adjoints, features, offsets, _, _, _, seeds = tape
    n_units = len(kinds)
    n_outputs = targets.shape[1]
    n_signals = len(offsets) - 1
    errors_at = n_signals - n_outputs
    units_at = errors_at - n_units
    updates_at = n_units + n_outputs
    levels_at = updates_at + n_states
    zero = load(seeds, LANES)
    for carried in range(n_states + n_outputs):
        seed = _seed(seeds, (last - first) * n_outputs + carried - skipped)
        store(adjoints, ((updates_at + carried) * stride + last - first) * LANES, seed)
    for at in range(last - first, 0, -1):
        now = first + at - 1
        for signal in range(errors_at + n_outputs):
            features[at - 1, signal] = trace[now, signal]
        for output in range(n_outputs):
            scale = whitening[now, output, WEIGHT] * scales[output]
            gain = whitening[now, output, GAIN]
            level = (levels_at + output) * stride + at
            seed = _seed(seeds, (at - 1) * n_outputs + output - skipped)
            total = multiply_add(multiply_add(zero, scale, seed), gain, load(adjoints, level))
            earlier = multiply_add(zero, whitening[now, output, DECAY], load(adjoints, level))
            store(adjoints, (level - 1) * LANES, multiply_add(earlier, -1.0, total))
            if not math.isnan(targets[now, output]):
                total = _pulled(tape, errors_at + output, at, -1.0, total)
            store(adjoints, ((n_units + output) * stride + at) * LANES, total)
        for unit in range(n_units - 1, -1, -1):
            total = _pulled(tape, units_at + unit, at, 1.0, zero)
            value = (levels_at + n_outputs + unit) * stride + at
            z = trace[now, n_signals + unit]
            if unit + 1 < n_units and kinds[unit + 1] == PRODUCT:
                other = trace[now, n_signals + unit + 1]
                total = multiply_add(total, other, load(adjoints, value + stride))
            store(adjoints, value * LANES, total)
            if kinds[unit] == CURVE:
                shape = shape_offsets[unit]
                n_knots = shape_offsets[unit + 1] - shape - 1
                terms_at = n_signals + shape - len(columns)
                features[at - 1, terms_at] = z
                slope = values[shape]
                for knot in range(n_knots):
                    term, steepness = bend(z, knot, n_knots)
                    features[at - 1, terms_at + 1 + knot] = term
                    slope += values[shape + 1 + knot] * steepness
            elif kinds[unit] == PRODUCT:
                slope = trace[now, units_at + unit - 1]
            else:
                slope = plain_unit(kinds[unit], z)[1]
            total = multiply_add(zero, slope, load(adjoints, value))
            store(adjoints, (unit * stride + at) * LANES, total)
        for state in range(n_states):
            total = _pulled(tape, units_at - n_states + state, at, 1.0, zero)
            store(adjoints, ((updates_at + state) * stride + at - 1) * LANES, total)


@kernel
def differentiate(
    tape: Tape, n_rows: int, updates_at: int, slopes: Floats, table: Floats, column: int
) -> None:
    """Put the results' derivatives in `table` from this column on, with a row for each number.

    `slopes` is numbers x carried values, and has their derivatives at the block's beginning.
    """
    adjoints = tape.adjoints
    for number in range(len(slopes)):
        total = load(tape.seeds, LANES)
        for carried in range(slopes.shape[1]):
            adjoint = load(adjoints, (updates_at + carried) * tape.stride)
            total = multiply_add(total, slopes[number, carried], adjoint)
        if number < len(tape.factors):
            source = tape.factors[number, SOURCE] + 1
            feature = np.uint32(tape.factors[number, FEATURE])
            for row in range(n_rows):
                total = multiply_add(
                    total, tape.features[row, feature], load(adjoints, source + row)
                )
        store(table, number * table.shape[1] + column, total)


@helper
def _seed(seeds: Floats, lane: int) -> Floats:
    """1 in this lane, if there is such a one, and 0 in the others."""
    return load(seeds, lane if 0 <= lane < LANES else LANES)


@helper
def _pulled(tape: Tape, signal: int, at: int, sign: float, total: Floats) -> Floats:
    """The total, and a signal's adjoint times the sign."""
    for signed_link in range(tape.offsets[signal], tape.offsets[signal + 1]):
        link = np.uint32(signed_link)  # An unsigned index needs no test for wrapping round.
        adjoint = load(tape.adjoints, tape.readers[link] + at)
        total = multiply_add(total, sign * tape.weights[link], adjoint)
    return total
