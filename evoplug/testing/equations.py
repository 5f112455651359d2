"""Checks that a model's equations give what its own methods do."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evoplug.equations import Equations, EquationsError, equations_of
from evoplug.equations.starting import state_after
from evoplug.numerics.arrays import Floats
from evoplug.testing.support import ConformanceError, require

_TOLERANCE = 1e-9  # Of the largest value.


def check_equations(model: Any, *data: Any) -> None:
    """A fitted model's equations agree with `predict`, and with `simulate` or `forecast`.

    Parameters
    ----------
    model
        A regressor or a dynamic model that has an `equations` method.
    data
        Numbers with no gap: `X` for a regressor, or `y` and any `u` for a dynamic model.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> X = np.linspace(0, 1, 9)[:, None]
    >>> check_equations(Ridge().fit(X, X[:, 0]), 10 * X)
    """
    try:
        equations = equations_of(model)
        require(isinstance(equations, Equations), model, "must return Equations from equations().")
        if equations.is_dynamic:
            _check_dynamics(model, equations, *data)
        else:
            found = equations.predict(np.asarray(data[0], np.float64))
            _require_same(model, found, model.predict(data[0]), "predict gives")
    except EquationsError as error:
        raise ConformanceError(f"{type(model).__name__} has no sound equations: {error}") from error


def _check_dynamics(model: Any, equations: Equations, y: Any, u: Any = None) -> None:
    history = max(model.history_, 1)
    require(equations.history <= history, model, "has equations that need more than history_ rows.")
    outputs = np.asarray(y, np.float64).reshape(len(y), -1)
    inputs = np.empty((len(y), 0)) if u is None else np.asarray(u, np.float64).reshape(len(y), -1)
    start = state_after(equations, outputs[:history], inputs[:history])
    run = equations.free.run(start[None].copy(), inputs[None, history:])[0]
    _require_same(model, run, model.forecast(y[:history], len(run), u), "it simulates")
    states = start[None].copy()
    rows = np.hstack([inputs, outputs])[None]
    predictions = []
    for row in range(history, len(y)):
        before = states.copy()
        predictions.append(equations.corrected.run(states, rows[:, row : row + 1])[0, 0])
        if program := equations.after_measurement:
            predictions[-1] = program.run(before, inputs[None, row : row + 1])[0, 0]
    expected = np.asarray(model.predict(y, u))[history:]
    _require_same(model, np.array(predictions), expected, "predict gives after each measurement")


def _require_same(model: Any, found: Floats, expected: ArrayLike, what: str) -> None:
    wanted = np.asarray(expected, np.float64).reshape(len(found), -1)
    require(found.shape == wanted.shape, model, "must have an equation for each output.")
    size = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    require(
        np.allclose(found, wanted, rtol=0, atol=_TOLERANCE * size, equal_nan=True),
        model,
        f"has equations that differ from what {what}, by up to {np.abs(found - wanted).max():.3g}.",
    )
