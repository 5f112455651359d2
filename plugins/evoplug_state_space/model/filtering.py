"""A network that follows measured outputs: it finds its state from them, and predicts ahead."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from evoplug.equations import most_probable
from evoplug.numerics.arrays import Floats
from evoplug_state_space.fitting import WILD, LeastSquares
from evoplug_state_space.kernels.simulation import FIRST, SLOT, Rows
from evoplug_state_space.network import Network, covariance_root, delayed, one_run

_GUESSES = 16  # States from the training run, of which the nearest starts an estimate.
NUDGE = 1e-6  # So slight that a run changes in proportion.
ROWS_TO_START = 20  # A longer `y_start` is used if it is given.
STARTING_ROWS = 100  # Of `y_start`, beyond the dead time. The filter has forgotten earlier ones.
_FAR_APART = 5.0  # Times the one-step error. A free run's that is nearer gives much the same start.
_TRIAL_STARTS = 12
_TRIAL_ROWS = 3000
_GAIN_STEPS = 12
_WORTH_A_GAIN = 0.98  # Of the error without one.
_WRONG_STATE = 0.01
_TOLERANCE = 1e-3
_ROWS_AT_ONCE = 50_000
_MOST_CORRELATION = 0.999  # Keeps the errors' own model clearly stable.


@dataclass(frozen=True, eq=False)
class Filter:
    """A fitted network whose errors correct its states, with two more states for each output.

    Those two carry the part of the error that lingers. All states are uncorrelated and of unit size
    in training, and the network's `starts` are examples of them. `noise` is the size of the errors
    by which a first state is judged: those of one step, or of a free run if that starts better.
    The `nudged` networks differ from it by `NUDGE` times what the data leave in doubt.
    """

    network: Network
    noise: Floats
    nudged: Sequence[Network] = ()

    @classmethod
    def fit(cls, squares: LeastSquares, nudged: Sequence[Network] = ()) -> Self:
        """Choose the gains that predict best one step ahead. The plant's model stays as it is."""
        free_run = squares
        states = squares.trace[:, squares.network.states]
        basis = covariance_root(states), states.mean(axis=0)
        plant = squares.network.in_basis(*basis)
        network = _with_error_states(plant, squares.trace[:, plant.errors], squares.error_sizes)
        if start := LeastSquares.of(network, squares.rows):
            # Free first states could be tuned to hide a filter that is unstable.
            fitted = start.with_fixed_starts().fit(_GAIN_STEPS, _TOLERANCE).network
            corrected = LeastSquares.of(fitted, squares.rows)
            squares = corrected if corrected and _is_clear_gain(corrected, start) else start
            network = squares.network
        rows = np.linspace(0, len(squares.trace) - 1, _GUESSES).astype(int)
        guesses = np.zeros((_GUESSES, network.n_states))
        guesses[1:, : plant.n_states] = squares.trace[rows[1:], plant.states]
        fixed = replace(network, free=np.zeros_like(network.free), starts=guesses)
        others = []
        for other in nudged:
            change = replace(plant, weights=other.in_basis(*basis).weights - plant.weights)
            weights = fixed.weights + change.with_states(2 * plant.n_outputs).weights
            others.append(replace(fixed, weights=weights, shapes=other.shapes))
        by_steps = cls(fixed, squares.error_sizes, others)
        if not (free_run.loss.noise > _FAR_APART * by_steps.noise).any():
            return by_steps
        # One-step errors so small may lead a start to trace the model's slips with a wrong state.
        by_runs = replace(by_steps, noise=np.maximum(by_steps.noise, free_run.loss.noise))
        return min(
            by_steps, by_runs, key=lambda member: member._error_from_short_starts(squares.rows)
        )

    @property
    def dead_time(self) -> int:
        return int(self.network.delays.max())

    def skipped(self, history: int) -> int:
        """How many first rows are left out, since the inputs that they answer are unknown."""
        return min(self.dead_time, history - 1)

    def runs(self, y: Floats, u: Floats, history: int) -> Iterator[Floats]:
        """The outputs after `y` to the end of `u`: its own, and then each nudged network's.

        They are infinite where the run has diverged.
        """
        skipped = self.skipped(history if len(y) >= history else len(y) // 2)
        first = max(len(y) - STARTING_ROWS, skipped)
        inputs = delayed(u, self.network.delays)[first:]
        y = y[first:]
        rows = one_run(inputs, y)
        started = self._started(y, inputs)
        yield _outputs(started, started.run(rows))[len(y) :]
        # Each would have found another first state, and an integrator never forgets the difference.
        size = started.n_states
        starts = started.starts + NUDGE * np.eye(size + 1, size, -1)
        misfits = self._misfits(started, y, inputs, starts)
        slopes = np.nan_to_num((misfits[1:] - misfits[0]) / NUDGE).clip(-(WILD**2), WILD**2)
        gains = np.linalg.pinv(np.hstack([slopes, np.eye(size)]))[: slopes.shape[1]]
        for network in self.nudged:
            change = (self._misfits(network, y, inputs, started.starts) - misfits[0]) @ gains
            yield _outputs(network, replace(network, starts=started.starts - change).run(rows))[
                len(y) :
            ]

    def ahead(self, y: Floats, u: Floats, history: int, steps: int) -> Floats:
        """The rows from ``history + steps - 1`` on, each from the outputs `steps` rows before."""
        first = self.skipped(history)
        inputs = delayed(u, self.network.delays)[first:]
        y = y[first:]
        history -= first
        network = self._started(y[:history], inputs)
        trace = network.run(one_run(inputs, y))
        if steps == 1:
            return _outputs(network, trace[history:])
        origins = np.arange(history, len(y) - steps + 1)
        pieces = [np.empty((0, y.shape[1]))]
        for first in range(0, len(origins), count := max(_ROWS_AT_ONCE // steps, 1)):
            own = origins[first : first + count]
            rows = _side_by_side(inputs[own[:, None] + np.arange(steps)], y[:0])
            runs = replace(network, starts=trace[own, network.states]).run(rows)
            pieces.append(_outputs(network, runs[steps - 1 :: steps]))
        return np.vstack(pieces)

    def _error_from_short_starts(self, rows: Rows) -> float:
        """The sum of squares in some free runs, each of which finds its state from a few rows."""
        edges = [*rows.segments[rows.segments[:, SLOT] >= 0, FIRST], len(rows.inputs)]
        total = 0.0
        for first in np.arange(_TRIAL_STARTS) * len(rows.inputs) // _TRIAL_STARTS:
            stop = min(edges[np.searchsorted(edges, first, "right")], first + _TRIAL_ROWS)
            inputs, y = rows.inputs[first:stop], rows.targets[first:stop]
            network = self._started(y[:ROWS_TO_START], inputs)
            outputs = _outputs(network, network.run(one_run(inputs, y[:ROWS_TO_START])))
            total += np.nansum((outputs - y)[ROWS_TO_START:] ** 2)
        return total

    def _started(self, y: Floats, inputs: Floats) -> Network:
        """The network at its most probable first state, given these first outputs."""
        misfits_of = partial(self._misfits, self.network, y, inputs)
        return replace(self.network, starts=most_probable(misfits_of, self.network.starts)[None])

    def _misfits(self, network: Network, y: Floats, inputs: Floats, starts: Floats) -> Floats:
        """A row for each first state, of the errors over their noise."""
        rows = _side_by_side(np.tile(inputs[: len(y)], (len(starts), 1, 1)), y)
        trace = replace(network, starts=starts).run(rows)
        return np.reshape(trace[:, network.errors] / self.noise, (len(starts), -1))


def _is_clear_gain(corrected: LeastSquares, plain: LeastSquares) -> bool:
    """Whether fitted gains predict better on held-out rows, and recover from a wrong state."""
    ratio = np.exp(np.log(corrected.loss.noise / plain.loss.noise).mean())
    if not ratio * corrected.optimism() < _WORTH_A_GAIN:
        return False
    network = corrected.network
    trace = replace(network, starts=network.starts + _WRONG_STATE).run(corrected.rows)
    ends = corrected.rows.segments[corrected.rows.segments[:, SLOT] >= 0, FIRST] - 1
    changes = (trace[ends] - corrected.trace[ends])[:, network.errors]
    return bool(np.abs(changes).mean() < _WRONG_STATE)


def _outputs(network: Network, trace: Floats) -> Floats:
    outputs = trace[:, -network.n_outputs :]
    return np.where(np.abs(outputs) < WILD, outputs, np.inf)


def _side_by_side(inputs: Floats, y: Floats) -> Rows:
    """Runs x rows x inputs, as one run from each slot. Each begins with the measured `y`."""
    n_runs, length, n_inputs = inputs.shape
    targets = np.full((n_runs, length, y.shape[1]), np.nan)
    targets[:, : len(y)] = y
    slots = np.arange(n_runs)
    segments = np.column_stack([slots * length, (slots + 1) * length, slots, 0 * slots])
    flat = np.ascontiguousarray(inputs.reshape(-1, n_inputs))
    return Rows(flat, targets.reshape(-1, y.shape[1]), segments.astype(np.int32))


def _with_error_states(plant: Network, errors: Floats, sizes: Floats) -> Network:
    """The plant with a second-order autoregression of each output's error, and free gains."""
    network = plant.with_states(2 * plant.n_outputs)
    weights = network.weights
    free = np.zeros_like(network.free)
    free[plant.updates, network.errors] = True
    for output, (own, size) in enumerate(zip(errors.T, sizes, strict=True)):
        row = plant.updates.stop + 2 * output
        column = plant.states.stop + 2 * output
        coefficients = _autoregression(own / size)
        weights[network.outputs.start + output, column] = size
        weights[row : row + 2, column] = coefficients
        weights[row, column + 1] = 1.0
        weights[row : row + 2, network.errors.start + output] = coefficients / size
        free[row : row + 2, network.errors.start + output] = True
    return replace(network, free=free)


def _autoregression(errors: Floats) -> Floats:
    """The two coefficients by Yule and Walker's equations, which are always stable."""
    first, second = (errors[lag:] @ errors[:-lag] / len(errors) for lag in (1, 2))
    first = np.clip(first, -_MOST_CORRELATION, _MOST_CORRELATION)
    partial = np.clip((second - first**2) / (1 - first**2), -_MOST_CORRELATION, _MOST_CORRELATION)
    return np.array([first * (1 - partial), partial])
