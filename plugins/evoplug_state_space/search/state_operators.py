"""Operators on a network's states, connections and dead times."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from evoplug.numerics.arrays import Bools, Floats
from evoplug_state_space.kernels.units import FACTOR
from evoplug_state_space.network import MAX_DELAY, Network
from evoplug_state_space.search.first_models import with_integrator
from evoplug_state_space.search.mutation import Mutation
from evoplug_state_space.search.problem import SimulationProblem
from evoplug_state_space.search.screening import most_promising, without_weakest
from evoplug_state_space.search.unit_operators import UNIT_KINDS, AddUnit, absorbed, sampled_trace

_OFFERS = 8
_SLOWEST = 20  # A new state's time constant is at most the rows over this.
_RESTART_KINDS = ("abs", "abs", "smooth", "saturating")


@dataclass(frozen=True)
class AddStates(Mutation):
    """Offers several real poles or complex pairs, and adds the one that promises most."""

    name = "state.add_states"

    def mutated(
        self, network: Network, problem: SimulationProblem, rng: np.random.Generator
    ) -> Network | None:
        size = int(rng.integers(1, 3))
        if network.n_states + size not in problem.orders:
            return None
        # Whatever drives the present states may drive the new ones.
        drivers = np.asarray(network.free[network.updates].any(axis=0))
        drivers[network.states] = False
        drivers[: network.inputs.stop] = True
        modes = [_mode(size, len(problem.windows), rng) for _ in range(_OFFERS)]
        drives = []
        for mode in modes:
            drive = np.zeros((size, len(drivers)))
            drive[0, rng.choice(np.flatnonzero(drivers)[1:])] = 1 - np.linalg.det(mode) ** 2
            drives.append(drive)
        trial = _with_modes(network, modes, drives)
        masks = [np.zeros_like(trial.free) for _ in modes]
        for place, mask in enumerate(masks):
            first = network.states.stop + place * size
            mask[: trial.outputs.stop, first : first + size] = _readers(network)[:, None]
        if (best := most_promising(trial, masks, problem)) is None:
            return None
        child = _with_modes(network, modes[best : best + 1], drives[best : best + 1])
        new = slice(network.states.stop, child.states.stop)
        child.free[-size:] = np.insert(drivers, [new.start] * size, True)
        child.free[: child.outputs.stop, new] = _readers(network)[:, None]
        squares = problem.least_squares(child)
        return squares.standardised() if squares else None


@dataclass(frozen=True)
class RemoveStates(Mutation):
    """Replaces a state, or a pair, by the nearest linear function of the other signals."""

    name = "state.remove_states"

    def mutated(
        self, network: Network, problem: SimulationProblem, rng: np.random.Generator
    ) -> Network | None:
        state = rng.integers(network.n_states)
        block = np.flatnonzero(network.links[network.updates, network.states][state])
        removed = block if len(block) == 2 and rng.random() < 0.7 else np.array([state])
        if network.n_states - len(removed) not in problem.orders:
            return None
        signals = sampled_trace(network, problem)
        return absorbed(network, network.states.start + removed, signals).without_states(removed)


@dataclass(frozen=True)
class Integrate(Mutation):
    """Makes the slowest direction of the state an exact integrator, which only outputs read."""

    name = "state.integrate"

    def mutated(
        self, network: Network, problem: SimulationProblem, rng: np.random.Generator
    ) -> Network | None:
        return with_integrator(network)


@dataclass(frozen=True)
class Connect(Mutation):
    """Frees the missing connections of whichever signal or sum promises most by them."""

    name = "state.connect"

    def mutated(
        self, network: Network, problem: SimulationProblem, rng: np.random.Generator
    ) -> Network | None:
        missing = ~network.links
        missing[:, network.errors] = missing[network.sums, network.units] = False
        missing[:, network.units][:, network.kinds == FACTOR] = False
        missing[network.updates, network.states][:, network.integrators] = False
        places = rng.permutation(np.argwhere(missing))[:_OFFERS]
        if not len(places):
            return None
        masks = [np.zeros_like(missing) for _ in places]
        for mask, (row, column) in zip(masks, places, strict=True):
            chosen = [(row, column), (row, slice(None)), (slice(None), column)][rng.integers(3)]
            mask[chosen] = missing[chosen]
        best = most_promising(network, masks, problem)
        return None if best is None else replace(network, free=network.free | masks[best])


@dataclass(frozen=True)
class Disconnect(Mutation):
    """Removes up to a quarter of the connections, those that matter least."""

    name = "state.disconnect"

    def mutated(
        self, network: Network, problem: SimulationProblem, rng: np.random.Generator
    ) -> Network | None:
        squares = problem.least_squares(network)
        count = int(rng.integers(1, 2 + network.n_parameters // 4))
        return without_weakest(squares, count, rng) if squares else None


@dataclass(frozen=True)
class ShiftDelay(Mutation):
    """Lengthens or shortens one input's dead time."""

    name = "state.shift_delay"

    def mutated(
        self, network: Network, problem: SimulationProblem, rng: np.random.Generator
    ) -> Network | None:
        delays = network.delays.copy()
        signal = rng.integers(len(delays))
        shift = rng.geometric(0.6) * (rng.choice([-1, 1]) if delays[signal] else 1)
        delays[signal] = np.clip(delays[signal] + shift, 0, MAX_DELAY)
        return replace(network, delays=delays)


@dataclass(frozen=True)
class Restart(Mutation):
    """Begins again from random poles and one unit, of these `kinds`.

    It finds plants that no linear model comes near, such as one whose sensor loses the sign. The
    less of the outputs' variance a parent leaves unexplained, the more seldom it is tried.
    """

    kinds: tuple[str, ...] = UNIT_KINDS
    name = "state.restart"

    def mutated(
        self, network: Network, problem: SimulationProblem, rng: np.random.Generator
    ) -> Network | None:
        squares = problem.least_squares(network)
        if squares and rng.random() > 2 * np.mean(squares.error_sizes**2):
            return None
        order = max(int(rng.integers(2, 5)), problem.orders.start)
        order = min(order, problem.orders.stop - 1)
        sizes = [2] * (order // 2) + [1] * (order % 2)
        A = linalg.block_diag(*(_mode(size, len(problem.windows), rng) for size in sizes))
        B = rng.normal(size=(order, network.n_inputs))
        C = np.zeros((network.n_outputs, order))
        fresh = Network.linear(A, B, C, C @ B, network.delays, problem.windows.n_slots)
        if (squares := problem.least_squares(fresh)) is None:
            return None
        kinds = [kind for kind in _RESTART_KINDS if kind in self.kinds] or list(self.kinds)
        return AddUnit(rng.choice(kinds)).mutated(squares.standardised(), problem, rng)


@dataclass(frozen=True)
class Refit(Mutation):
    """Changes nothing, so that the refiner carries on."""

    name = "state.refit"

    def mutated(
        self, network: Network, problem: SimulationProblem, rng: np.random.Generator
    ) -> Network | None:
        return network


def _mode(size: int, n_rows: int, rng: np.random.Generator) -> Floats:
    """A real pole or a complex pair, whose rate is drawn evenly on a logarithmic scale."""
    rate = np.exp(rng.uniform(np.log(min(_SLOWEST / n_rows, 0.5)), np.log(2.5)))
    if size == 1:
        return np.array([[np.exp(-rate)]])
    radius = np.exp(-rate * np.exp(rng.uniform(np.log(0.03), 0)))
    cosine, sine = radius * np.cos(rate), radius * np.sin(rate)
    return np.array([[cosine, -sine], [sine, cosine]])


def _with_modes(network: Network, modes: list[Floats], drives: list[Floats]) -> Network:
    A = linalg.block_diag(*modes)
    grown = network.with_states(len(A))
    grown.weights[-len(A) :] = np.insert(np.vstack(drives), [network.states.stop] * len(A), A, 1)
    return grown


def _readers(network: Network) -> Bools:
    """Which units and outputs would read a new state: every output, and units that read one."""
    readers = network.free[: network.outputs.stop, network.states].any(axis=1)
    return np.asarray(readers | (np.arange(network.outputs.stop) >= network.n_units))
