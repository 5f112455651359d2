"""The derivatives of a whole simulation by its numbers, summed into normal equations."""

import numpy as np
from numpy.typing import NDArray

from evoplug.jit import helper, kernel, summing
from evoplug.numerics.arrays import Floats, Ints
from evoplug.numerics.linear_algebra import TILE, add_gram
from evoplug_state_space.kernels.adjoints import carry_back, differentiate, tape_for
from evoplug_state_space.kernels.disturbance import whiten
from evoplug_state_space.kernels.lanes import LANES
from evoplug_state_space.kernels.simulation import CARRY_ON, FIRST, FOLD, SLOT, STOP, Rows, Wiring

Singles = NDArray[np.float32]

_GATHERED = 128  # At least so many residuals, before their products are taken.
_VECTOR = 8  # They are padded to a multiple of this, so that no loop has a scalar tail.
_NEGLIGIBLE = 1e-80  # Fading derivatives are set to 0 before they become slow, subnormal numbers.


@kernel
def normal_equations(
    wiring: Wiring, values: Floats, places: Ints, n_free: int, rows: Rows, trace: Floats,
    scales: Floats, whitening: Floats, grams: Floats, kept: Singles,
) -> None:  # fmt: skip
    """Fill each fold's matrix in `grams` with the products of ``[J, r]``, whitened and scaled.

    `trace` is the simulation at `values`. J has a column for each of the `n_free` weights and
    shapes, which `places` gives, or -1 for a fixed one. Then it has one for each first state.
    If there is only one matrix, all folds are added to it. Unless `kept` is empty, it gets J's
    transpose, in which all slots share the rows for a first state.
    """
    n_states = wiring.n_states
    n_outputs = rows.targets.shape[1]
    n_carried = n_states + n_outputs
    updates_at = len(wiring.kinds) + n_outputs
    size = n_free + n_states
    tape = tape_for(wiring, values, places, n_free, rows.inputs.shape[1], n_outputs)
    residuals = np.zeros(len(whitening) * n_outputs)
    for output in range(n_outputs):
        whiten(whitening, output, trace, len(tape.offsets) - 1 - n_outputs, residuals)
    slopes = np.zeros((size, n_carried))
    width = _GATHERED + tape.length * n_outputs + n_carried + LANES
    # An odd number of cache lines in a row keeps the rows from evicting each other.
    table = np.zeros((-(-(size + 1) // TILE) * TILE, (width // _VECTOR + 1 | 1) * _VECTOR))
    products = np.zeros((len(table), len(table)))
    grams[:] = 0.0
    slot = 0
    for segment in range(len(rows.segments)):
        if rows.segments[segment, SLOT] != CARRY_ON:
            slot = rows.segments[segment, SLOT]
            slopes[:] = 0.0
            for state in range(n_states):
                slopes[n_free + state, state] = 1.0
        products[:] = 0.0
        stop = rows.segments[segment, STOP]
        filled = 0
        for first in range(rows.segments[segment, FIRST], stop, tape.length):
            last = min(first + tape.length, stop)
            for skipped in range(0, (last - first) * n_outputs + n_carried, LANES):
                carry_back(
                    wiring, values, rows.targets, trace, scales, whitening, first, last, skipped,
                    tape,
                )  # fmt: skip
                differentiate(tape, last - first, updates_at, slopes, table, filled + skipped)
            for now in range(first, last):
                for output in range(n_outputs):
                    table[size, filled] = scales[output] * residuals[now * n_outputs + output]
                    filled += 1
            _hand_on(table, filled, slopes)
            if filled >= _GATHERED or last == stop:
                for row in range(size + 1):
                    for column in range(_VECTOR):
                        table[row, np.uint32(filled + column)] = 0.0
                for row in range(len(kept)):
                    for column in range(filled):
                        place = np.uint64(last * n_outputs - filled + column)
                        kept[row, place] = table[row, column]
                add_gram(table, -(-filled // _VECTOR) * _VECTOR, products)
                filled = 0
        gram = grams[rows.segments[segment, FOLD] % len(grams)]
        for i in range(size + 1):
            row = _position(i, n_free, size, slot, len(gram))
            for j in range(i + 1):
                column = _position(j, n_free, size, slot, len(gram))
                gram[row, column] += products[i, j]
                gram[column, row] = gram[row, column]


@summing
def multiply(kept: Singles, n_free: int, rows: Rows, residuals: Floats, products: Floats) -> None:
    """Fill `products` with the residuals times the derivatives that `normal_equations` kept."""
    n_outputs = rows.targets.shape[1]
    products[:] = 0.0
    slot = 0
    for segment in range(len(rows.segments)):
        if rows.segments[segment, SLOT] != CARRY_ON:
            slot = rows.segments[segment, SLOT]
        first = rows.segments[segment, FIRST] * n_outputs
        own = residuals[first : rows.segments[segment, STOP] * n_outputs]
        for row in range(len(kept)):
            slopes = kept[row, first:]
            total = 0.0
            for place in range(len(own)):
                total += slopes[place] * own[place]
            products[_position(row, n_free, len(kept), slot, 0)] += total


@helper
def _hand_on(table: Floats, column: int, slopes: Floats) -> None:
    """Take the carried values' derivatives, which begin at this column, for the next block."""
    for number in range(len(slopes)):
        for carried in range(slopes.shape[1]):
            slope = table[number, np.uint32(column + carried)]
            slopes[number, carried] = 0.0 if abs(slope) < _NEGLIGIBLE else slope


@helper
def _position(local: int, n_free: int, size: int, slot: int, width: int) -> int:
    """Where a segment's own column stands among those of all segments."""
    if local == size:
        return width - 1
    return local if local < n_free else local + slot * (size - n_free)
