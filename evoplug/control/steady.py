"""Where a dynamic model comes to rest for constant inputs, and its derivatives there."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from evoplug.equations import Equations
from evoplug.equations.starting import state_after
from evoplug.numerics.arrays import Bools, Floats, Indices

MAX_STATES = 5000
ON_THE_CIRCLE = 1e-7  # Rounding moves a double pole about so far.
_RUN_LENGTHS = (50, 150, 600, 2400)
_SETTLED = 1e-4  # Of the run's whole movement, over its last tenth.
_NEWTON_STEPS = 40
_SKIPS = 4
_DOUBLINGS = 40
_FAR = 10.0  # Times the largest state.
_AT_REST = 1e-12  # Of the size of the terms in a state's update.
_CANCELLED = 1e-9  # Likewise.

Behaviour = Literal["stable", "unstable", "integrating", "none"]
Complexes = NDArray[np.complex128]


@dataclass(frozen=True, eq=False)
class OperatingPoint:
    """The `state` and the outputs `y` that the inputs `u` lead to.

    The `behaviour` is "none" if no steady state was found. A model that is "integrating" has none
    either, unless it `is_at_rest`. `jacobian` is (next state, outputs) x (state, inputs).
    """

    u: Floats
    y: Floats
    state: Floats
    jacobian: Floats
    behaviour: Behaviour
    is_at_rest: bool

    def matrices(self) -> tuple[Floats, Floats, Floats, Floats]:
        """A, B, C and D, without the states that no output depends on."""
        size = len(self.state)
        kept = np.flatnonzero(_observed(self.jacobian, size))
        rows, outputs = self.jacobian[kept], self.jacobian[size:]
        return rows[:, kept], rows[:, size:], outputs[:, kept], outputs[:, size:]


def state_near(equations: Equations, y: Floats, u: Floats) -> Floats:
    """The state after the outputs and the inputs have long held these values."""
    if len(equations.updates) > MAX_STATES:
        raise ValueError(
            f"The model has {len(equations.updates):,} states, and up to {MAX_STATES:,} can be "
            f"linearised. Fit it with shorter lags or fewer members."
        )
    repeats = max(equations.history, 1), 1
    return state_after(equations, np.tile(y, repeats), np.tile(u, repeats))


def operating_point(equations: Equations, u: Floats, start: Floats) -> OperatingPoint:
    """The steady state that a run from `start` reaches, or else one that is unstable."""
    with np.errstate(all="ignore"):
        state = _settled(equations, u, start)
        point = _solved(equations, u, state)
        # A member that drifts or grows is outvoted in the end, however long that takes.
        for _ in range(_SKIPS if equations.n_members > 1 and point.behaviour != "stable" else 0):
            state = _run(equations, u, _skipped_ahead(equations, u, state), _RUN_LENGTHS[1])[0]
            if (later := _solved(equations, u, state)).behaviour == "stable":
                return later
        if point.behaviour in ("none", "unstable"):
            # A run that is far out after a blow-up must not hide the equilibrium that it left.
            other = _solved(equations, u, start)
            return other if other.behaviour != "none" else point
    return point


def poles_of(A: Floats) -> Complexes:
    """The eigenvalues, found loop by loop, so that those of delays and integrators are exact."""
    blocks = [A[np.ix_(loop, loop)] for loop in _loops(A)]
    return np.concatenate([np.empty(0, np.complex128), *map(np.linalg.eigvals, blocks)])


def _loops(A: Floats) -> list[Indices]:
    """The groups of states that all depend on one another."""
    count, labels = csgraph.connected_components(sparse.csr_array(A), connection="strong")
    return [np.flatnonzero(labels == loop) for loop in range(count)]


def _run(equations: Equations, u: Floats, state: Floats, length: int) -> tuple[Floats, Floats]:
    """The last state, and the outputs."""
    states = state[None].copy()
    outputs = equations.free.run(states, np.tile(u, (1, length, 1)))
    return states[0], outputs[0]


def _settled(equations: Equations, u: Floats, state: Floats) -> Floats:
    """After a run that is about long enough for the outputs to stop moving."""
    outputs = np.empty((0, len(equations.outputs)))
    for length in _RUN_LENGTHS:
        state, run = _run(equations, u, state, length)
        outputs = np.vstack([outputs, run])
        recent = np.ptp(outputs[-len(outputs) // 10 :], axis=0)
        if not (recent > _SETTLED * np.ptp(outputs, axis=0)).any():
            break
    return state


def _skipped_ahead(equations: Equations, u: Floats, state: Floats) -> Floats:
    """Where the linearised model would be once its slowest motion has carried it far."""
    results, jacobian = equations.free.linearized(state, u)
    moved = _observed(jacobian, len(state))
    power = jacobian[np.ix_(moved.nonzero()[0], moved.nonzero()[0])]
    change = (results[: len(state)] - state)[moved]
    far = _FAR * np.abs(state[moved]).max(initial=0)
    for _ in range(_DOUBLINGS):
        if not np.abs(change).max(initial=0) < far:
            break
        change = change + power @ change
        power = power @ power
    skipped = state.copy()
    skipped[moved] += change
    return skipped


def _solved(equations: Equations, u: Floats, start: Floats) -> OperatingPoint:
    """By Newton's method, on the states that the outputs depend on."""
    size = len(start)
    state = start.copy()
    for _ in range(_NEWTON_STEPS):
        results, jacobian = equations.free.linearized(state, u)
        moved = _observed(jacobian, size)
        matters = np.append(moved, np.ones(len(results) - size, bool))
        if not (np.isfinite(results[matters]).all() and np.isfinite(jacobian[matters]).all()):
            break
        places = np.flatnonzero(moved)
        changes = (results[:size] - state)[moved]
        terms = np.abs(jacobian[places]) @ np.nan_to_num(np.abs(np.append(state, u)))
        sizes = terms + np.abs(state[moved]) + np.abs(state[moved]).max(initial=0) / 100
        poles = poles_of(A := jacobian[np.ix_(places, places)])
        if len(u) and (np.abs(poles - 1) < ON_THE_CIRCLE).any():
            _hold_constants(jacobian, places, changes, sizes)
            poles = poles_of(A := jacobian[np.ix_(places, places)])
        is_at_rest = bool((np.abs(changes) <= _AT_REST * sizes).all())
        is_unstable = (np.abs(poles) > 1 + ON_THE_CIRCLE).any()
        if (np.abs(poles - 1) < ON_THE_CIRCLE).any():
            behaviour: Behaviour = "none" if is_unstable and not is_at_rest else "integrating"
            return OperatingPoint(u, results[size:], state, jacobian, behaviour, is_at_rest)
        if is_at_rest:
            behaviour = "unstable" if (np.abs(poles) > 1 - ON_THE_CIRCLE).any() else "stable"
            return OperatingPoint(u, results[size:], state, jacobian, behaviour, True)
        try:
            state[moved] += np.linalg.solve(np.eye(len(A)) - A, changes)
        except np.linalg.LinAlgError:
            break
    return OperatingPoint(u, np.full(len(results) - size, np.nan), start, jacobian, "none", False)


def _hold_constants(jacobian: Floats, places: Indices, changes: Floats, sizes: Floats) -> None:
    """Takes out of `jacobian` and `changes` the poles at 1 that nothing drives.

    Such a sum of states is a constant and no integrator. The response to the inputs stays the same.
    """
    for loop in _loops(jacobian[np.ix_(places, places)]):
        own = places[loop]
        block = np.ix_(own, own)
        directions, gaps, _ = np.linalg.svd(np.eye(len(own)) - jacobian[block])
        sums = directions[:, gaps < ON_THE_CIRCLE].T
        drives = np.delete(jacobian[own], own, axis=1)
        is_driven = np.abs(sums @ drives) > _CANCELLED * np.abs(sums) @ np.abs(drives)
        drifts = np.abs(sums @ changes[loop]) > _CANCELLED * np.abs(sums) @ sizes[loop]
        if not (is_driven.any() or drifts.any()):
            jacobian[block] -= sums.T @ sums
            changes[loop] -= sums.T @ sums @ changes[loop]


def _observed(jacobian: Floats, size: int) -> Bools:
    """The states from which a chain of derivatives leads to an output."""
    links = jacobian[:, :size] != 0
    observed = found = np.asarray(links[size:].any(axis=0))
    while found.any():
        found = links[:size][found].any(axis=0) & ~observed
        observed = observed | found
    return observed
