"""A dynamic model's state after some measured rows."""

import numpy as np

from evoplug.equations.description import Equations, Hidden, Search
from evoplug.equations.estimation import most_probable
from evoplug.numerics.arrays import Floats


def state_after(equations: Equations, y: Floats, u: Floats) -> Floats:
    """`y` and `u` are rows x signals. Rows before a missing input are not used."""
    history = equations.history
    if len(y) < history:
        raise ValueError(
            f"The model needs {history} measured outputs to start from, but got {len(y)}."
        )
    for name, values in (("y", y), ("u", u)):
        if (is_missing := np.isnan(values[len(y) - history :]).any(axis=1)).any():
            raise ValueError(
                f"{name} is missing in row {len(y) - history + is_missing.argmax()}, but the last "
                f"{history} rows must be complete. Fill it, or start elsewhere."
            )
    rows = np.hstack([u, y])[np.flatnonzero(np.isnan(u).any(axis=1)).max(initial=-1) + 1 :]
    states = equations.initial_state[None]
    firsts = [max(len(rows) - hidden.rows, hidden.skip) for hidden in equations.hidden]
    done = 0
    for group in np.argsort(firsts, kind="stable").tolist():
        equations.corrected.run(states, rows[None, done : firsts[group]])
        done = firsts[group]
        _fit(equations.hidden[group], equations.searches[group], states[0], rows[done:])
    equations.corrected.run(states, rows[None, done:])
    return np.asarray(states[0])


def _fit(hidden: Hidden, search: Search, state: Floats, rows: Floats) -> None:
    size = len(hidden.states)

    def misfits_of(trials: Floats) -> Floats:
        states = np.tile(state[search.places], (len(trials), 1))
        states[:, :size] = trials
        misfits = search.program.run(states, np.broadcast_to(rows, (len(trials), *rows.shape)))
        return misfits.reshape(len(trials), -1)

    state[search.places[:size]] = most_probable(misfits_of, np.asarray(hidden.guesses, np.float64))
