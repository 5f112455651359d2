"""Runs a dynamic model one sample at a time, or over many plans at once."""

import math
from typing import Any

import numpy as np

from evoplug.control.reading import as_row, dynamic_equations, read_inputs, read_outputs
from evoplug.equations import Equations
from evoplug.equations.starting import state_after
from evoplug.models import DivergenceError
from evoplug.numerics.arrays import Floats


class Stepper:
    """A dynamic model that keeps its own state, and takes one sample at a time.

    Left alone it gives the rows of ``model.simulate``. Given every measurement, it gives those of
    ``model.predict``. The two differ for some models, so a first step without `y_now` is that of
    ``simulate``. Outputs are floats if `y_start` is a plain series, and otherwise arrays.

    Rows are taken as evenly spaced. NaN marks a missing measurement; a missing input is refused.

    Parameters
    ----------
    model
        Any fitted dynamic model that has equations, or the equations themselves.
    y_start, u_start
        The latest measured rows, at least ``model.history_`` of them, and their inputs.

    Examples
    --------
    >>> from scipy.signal import lfilter
    >>> from sklearn.linear_model import LinearRegression
    >>> u = np.random.default_rng(0).normal(size=50)
    >>> y = lfilter([0, 2], [1, -0.5], u)  # y[t] = 0.5 y[t-1] + 2 u[t-1]
    >>> model = ep.Narx(LinearRegression(), 1, 1).fit(y, u)
    >>> stepper = Stepper(model, [0.0], [1.0])
    >>> round(stepper.step(0.0), 3), round(stepper.step(0.0), 3)
    (2.0, 1.0)
    >>> stepper.correct(8.0)  # What was measured in place of 1.
    >>> round(stepper.step(0.0), 3)
    4.0
    """

    def __init__(self, model: Any, y_start: Any, u_start: Any = None) -> None:
        equations = dynamic_equations(model)
        y = read_outputs(equations, y_start, "y_start")
        u = read_inputs(equations, u_start, "u_start", len(y))
        if len(u) != len(y):
            raise ValueError(
                f"y_start has {len(y)} rows and u_start has {len(u)}. Give the same rows of both."
            )
        self._equations = equations
        self._is_flat = np.ndim(y_start) == 1
        self._states = state_after(equations, y, u)[None]
        self._before = self._states.copy()
        self._given = np.zeros((1, 1, u.shape[1] + y.shape[1]))  # The inputs, and the measured.
        self._inputs = self._given[:, :, : u.shape[1]]
        self._outputs = np.empty((1, 1, y.shape[1]))
        self._advance = equations.corrected.runner()
        self._predict: Any = None
        self._was_measured = False
        self._steps = 0

    @property
    def state(self) -> Floats:
        """A copy of the state, as the function from ``to_casadi()`` takes it. It can be set."""
        return np.array(self._states[0])

    @state.setter
    def state(self, state: Any) -> None:
        self._states[0] = np.reshape(state, self._states.shape[1])
        self._was_measured = False

    def step(self, u_now: Any = None, y_now: Any = None) -> Any:
        """The outputs of the next row, whose inputs are `u_now`.

        That is a number, a sequence, or values by name. If the row's measured outputs are known
        already, pass them as `y_now`, and they `correct` the state after the result is found.
        """
        self._given[0, 0] = self._read_inputs(u_now) + self._read_measured(y_now)
        if not self._steps:
            self._note_measurement()
        self._before[:] = self._states
        self._advance(self._states, self._given, self._outputs)
        if self._was_measured and self._predict:
            self._predict(self._before, self._inputs, self._outputs)
        self._note_measurement()
        self._steps += 1
        outputs = self._outputs[0, 0].tolist()
        if not math.isfinite(sum(outputs)):
            raise DivergenceError(self._steps)
        return outputs[0] if self._is_flat else np.array(outputs)

    def correct(self, y_now: Any) -> None:
        """Take in the measured outputs of the row just stepped. NaN marks one that is missing."""
        if not self._steps:
            raise ValueError("A measurement corrects the last step, so call step() first.")
        self._given[0, 0, self._inputs.size :] = self._read_measured(y_now)
        self._states[:] = self._before
        self._advance(self._states, self._given, self._outputs)
        self._note_measurement()

    def _note_measurement(self) -> None:
        self._was_measured = not math.isnan(sum(self._given[0, 0].tolist()))
        if self._was_measured and not self._predict:
            program = self._equations.after_measurement
            self._predict = program and program.runner()

    def _read_inputs(self, given: Any) -> list[float]:
        equations = self._equations
        values = None if equations.levels else _plain_numbers(given, len(equations.inputs))
        if values is None:
            row = as_row(given, equations.input_names, "u_now")
            values = read_inputs(equations, row, "u_now")[0].tolist()
        if not math.isfinite(sum(values)):
            raise ValueError(f"u_now is {values}, but every input must be known and finite.")
        return values

    def _read_measured(self, given: Any) -> list[float]:
        names = self._equations.outputs
        if given is None:
            return [math.nan] * len(names)
        values = _plain_numbers(given, len(names))
        if values is None:
            row = as_row(given, list(names), "y_now")
            values = read_outputs(self._equations, row, "y_now")[0].tolist()
        if any(map(math.isinf, values)):
            raise ValueError(f"y_now is {values}. Mark a missing measurement with NaN instead.")
        return values


def run_plans(equations: Equations, y_start: Any, plans: Any) -> Floats:
    """Plans x rows x outputs. Each plan begins with the inputs of the rows of `y_start`."""
    y = read_outputs(equations, y_start, "y_start")
    each = [read_inputs(equations, plan, "A plan") for plan in plans]
    if len(lengths := {len(plan) for plan in each}) != 1 or min(lengths) < len(y):
        raise ValueError(
            f"The plans have {sorted(lengths)} rows, but must all have one length, and begin with "
            f"the inputs of y_start's {len(y)} rows."
        )
    pasts, futures = np.split(np.array(each), [len(y)], axis=1)
    if not (is_known := np.isfinite(futures).all(axis=(1, 2))).all():
        raise ValueError(f"Plan {is_known.argmin()} has an input that is missing or infinite.")
    distinct = {past.tobytes(): past for past in pasts}
    starts = {key: state_after(equations, y, past) for key, past in distinct.items()}
    runs = equations.free.run(np.array([starts[past.tobytes()] for past in pasts]), futures)
    runs[np.logical_or.accumulate(~np.isfinite(runs), axis=1)] = np.inf
    return np.concatenate([np.broadcast_to(y, (len(runs), *y.shape)), runs], axis=1)


def _plain_numbers(given: Any, count: int) -> list[float] | None:
    """The usual forms of a sample, which are read without any cost; otherwise None."""
    values = given.tolist() if type(given) is np.ndarray else given
    values = [] if values is None else values if type(values) in (list, tuple) else [values]
    if len(values) == count and all(isinstance(value, float | int) for value in values):
        return list(values)
    return None
