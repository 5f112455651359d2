"""Operators that add, remove and change nonlinear units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evoplug.errors import require_choice
from evoplug.numerics.arrays import Floats, Indices
from evoplug_state_space.kernels import units
from evoplug_state_space.kernels.units import CURVE, CURVE_REACH, FACTOR, KINDS, PRODUCT
from evoplug_state_space.network import Network, covariance_root
from evoplug_state_space.search.mutation import Mutation
from evoplug_state_space.search.problem import MAX_UNITS, SimulationProblem
from evoplug_state_space.search.screening import most_promising

UNIT_KINDS = tuple(name for name in KINDS if name != "factor")
LAYER_KINDS = ("smooth", "saturating")
_OFFERED_WEIGHTS = 48  # New outgoing weights that are screened at once.
_FEWEST_OFFERS = 3
_KNOTS = (7, 13, 25)
_SOURCES = ("output", "rate", "unit", "state", "any", "any")  # Of a new unit's sum.
_SAMPLE = 512  # Rows from which a signal's size and shape are judged.


class Offer(NamedTuple):
    """A unit's incoming weights, with a row for each of its sums, and where it may act."""

    incoming: Floats
    reads_states: bool
    drives_states: bool


@dataclass(frozen=True)
class AddUnit(Mutation):
    """Offers several units of one `kind`, and adds the one that promises most.

    A unit may read only an input, as in a Hammerstein model, or act only on the outputs, as in a
    Wiener model. A curve begins as a smooth bend, and its shape is then fitted.
    """

    kind: str = "smooth"

    def __post_init__(self) -> None:
        require_choice("kind", self.kind, UNIT_KINDS)

    @property
    def name(self) -> str:
        return f"state.add_{self.kind}"

    def mutated(
        self, network: Network, problem: SimulationProblem, rng: np.random.Generator
    ) -> Network | None:
        if network.n_units >= MAX_UNITS:
            return None
        kind = KINDS.index(self.kind)
        signals = sampled_trace(network, problem)
        count = max(_FEWEST_OFFERS, _OFFERED_WEIGHTS // (network.n_states + network.n_outputs))
        offers = [_offer(network, kind, signals, rng) for _ in range(count)]
        trial = _with_offers(network, kind, offers)
        size = len(offers[0].incoming)
        masks = []
        for place, offer in enumerate(offers):
            mask = np.zeros_like(trial.free)
            column = network.units.stop + size * (place + 1) - 1
            mask[trial.outputs, column] = True
            mask[trial.updates, column] = offer.drives_states
            masks.append(mask)
        if (best := most_promising(trial, masks, problem)) is None:
            return None
        offer = offers[best]
        child = _with_offers(network, kind, [offer])
        new = slice(network.n_units, child.n_units)
        child.free[new, : child.inputs.stop] = offer.incoming[:, : child.inputs.stop] != 0
        child.free[new, 0] = True
        if offer.reads_states:
            child.free[new, child.inputs] = True
            child.free[new, child.states] = ~child.integrators | offer.incoming[
                :, child.states
            ].any(0)
        child.free[child.outputs, child.units.stop - 1] = True
        child.free[child.updates, child.units.stop - 1] = offer.drives_states
        if kind == CURVE:
            return _reshaped(child, child.n_units - 1, sampled_trace(child, problem), _KNOTS[0])
        return child


@dataclass(frozen=True)
class AddLayer(Mutation):
    """Adds a few units of these `kinds` at once, with random sums and every connection.

    Together they can take a shape, such as hysteresis, of which no single unit shows much.
    """

    kinds: tuple[str, ...] = LAYER_KINDS
    name = "state.add_layer"

    def __post_init__(self) -> None:
        for kind in self.kinds:
            require_choice("A kind in a layer", kind, LAYER_KINDS)

    def mutated(
        self, network: Network, problem: SimulationProblem, rng: np.random.Generator
    ) -> Network | None:
        linear = sampled_trace(network, problem)[:, : network.states.stop]
        kinds = [KINDS.index(kind) for kind in rng.choice(self.kinds, rng.integers(2, 5))]
        child = network.with_units(kinds, [np.empty(0)] * len(kinds))
        is_read = np.append(np.ones(network.inputs.stop, bool), ~network.integrators)
        # Correlated states would otherwise give every unit nearly the same sum.
        whitening = np.linalg.inv(covariance_root(linear[:, is_read][:, 1:]))
        for unit in range(network.n_units, child.n_units):
            slopes = rng.normal(0, len(whitening) ** -0.5, len(whitening)) @ whitening
            child.weights[unit, np.flatnonzero(is_read)] = [rng.normal(0, 0.5), *slopes]
            child.free[unit, np.flatnonzero(is_read)] = True
        child.free[child.n_units :, network.units.stop : child.units.stop] = True
        return child


@dataclass(frozen=True)
class RemoveUnit(Mutation):
    """Replaces a unit by the linear function of the other signals that is nearest to it."""

    name = "state.remove_unit"

    def mutated(
        self, network: Network, problem: SimulationProblem, rng: np.random.Generator
    ) -> Network | None:
        if not network.n_units:
            return None
        unit = int(rng.choice(np.flatnonzero(network.kinds != FACTOR)))
        removed = np.arange(unit - (network.kinds[unit] == PRODUCT), unit + 1)
        signals = sampled_trace(network, problem)
        without = absorbed(network, network.units.start + removed, signals)
        return without.without_units(removed)


@dataclass(frozen=True)
class ChangeUnit(Mutation):
    """Gives a unit another of these `kinds`, or a curve other knots, keeping near its values."""

    kinds: tuple[str, ...] = UNIT_KINDS
    name = "state.change_unit"

    def mutated(
        self, network: Network, problem: SimulationProblem, rng: np.random.Generator
    ) -> Network | None:
        if not len(choices := np.flatnonzero(network.kinds < FACTOR)):
            return None
        unit = int(rng.choice(choices))
        signals = sampled_trace(network, problem)
        if "curve" in self.kinds and rng.random() < 0.5:
            now = network.shape_sizes[unit] - 1
            return _reshaped(network, unit, signals, rng.choice([n for n in _KNOTS if n != now]))
        others = [k for k in range(CURVE) if k != network.kinds[unit] and KINDS[k] in self.kinds]
        if not others:
            return None
        kind = int(rng.choice(others))
        changed = _with_kind(network, unit, kind, np.empty(0))
        z = signals[:, network.errors.stop + unit]
        column = network.units.start + unit
        X = np.column_stack([np.ones(len(z)), unit_values(kind, np.empty(0), z)])
        # The old unit is a multiple of the new one, and a rest that the linear weights take over.
        gain = np.linalg.lstsq(np.column_stack([X, z]), signals[:, column])[0][1]
        signals[:, column] -= gain * X[:, 1]
        weights = absorbed(changed, np.array([column]), signals).weights
        weights[:, column] = gain * network.weights[:, column]
        return replace(changed, weights=weights)


def unit_values(kind: int, shape: Floats, z: Floats) -> Floats:
    """What a unit gives for these sums."""
    values = np.empty(len(z))
    units.evaluate(kind, np.array(shape), np.array(z), values)
    return values


def absorbed(network: Network, columns: Indices, signals: Floats) -> Network:
    """The network with each sum's other free weights standing in for these signals."""
    weights = network.weights.copy()
    for row in np.flatnonzero(weights[:, columns].any(axis=1)):
        others = network.free[row].copy()
        others[columns] = False
        lost = signals[:, columns] @ weights[row, columns]
        weights[row, others] += np.linalg.lstsq(signals[:, others.nonzero()[0]], lost, 1e-4)[0]
    weights[:, columns] = 0.0
    return replace(network, weights=weights)


def sampled_trace(network: Network, problem: SimulationProblem) -> Floats:
    trace = network.run(problem.windows.rows(network.delays))
    return np.nan_to_num(trace[:: 1 + len(trace) // _SAMPLE], posinf=0, neginf=0).clip(-1e6, 1e6)


def _offer(network: Network, kind: int, signals: Floats, rng: np.random.Generator) -> Offer:
    linear = signals[:, : network.states.stop]
    chance = rng.random()
    place = "input" if chance < 0.15 else "output" if chance < 0.35 else "inside"
    sums = []
    for _ in range(1 + (kind == PRODUCT)):
        weights = _direction(network, linear, place == "input", rng)
        z = np.sort(linear @ weights)
        mean = z.sum() / len(z)
        # Corners and steps belong at a sum's mean or its zero as often as anywhere else.
        centres = mean, z[len(z) // 2], z[rng.integers(len(z))], rng.uniform(z[0], z[-1])
        gain = rng.lognormal(0.3, 0.6) if kind in (units.SMOOTH, units.SATURATING) else 1.0
        weights[0] -= mean if kind in (units.CUBIC, PRODUCT) else centres[rng.integers(4)]
        spread = np.linalg.norm(z - mean) / len(z) ** 0.5
        sums.append(weights * gain / (spread or 1.0))
    return Offer(np.array(sums), place != "input", place != "output")


def _direction(
    network: Network, linear: Floats, of_inputs: bool, rng: np.random.Generator
) -> Floats:
    """Weights on 1, the inputs and the states: a signal that a nonlinearity may well depend on."""
    weights = np.zeros(linear.shape[1])
    source = "input" if of_inputs else _SOURCES[rng.integers(len(_SOURCES))]
    output = network.weights[network.outputs, : len(weights)][rng.integers(network.n_outputs)]
    if source == "input":
        weights[1 + rng.integers(network.n_inputs)] = 1.0
    elif source == "output":
        weights += output
    elif source == "rate":
        weights += output[network.states] @ network.weights[network.updates, : len(weights)]
        weights[network.states] -= output[network.states]
        weights[network.states][network.integrators] = 0.0
    elif source == "unit" and network.n_units:
        weights += network.weights[rng.integers(network.n_units), : len(weights)]
    elif source == "state":
        weights[network.states.start + rng.integers(network.n_states)] = 1.0
    if not weights[1:].any():
        weights[network.states] = rng.normal(size=network.n_states) * ~network.integrators
    return weights


def _with_offers(network: Network, kind: int, offers: Sequence[Offer]) -> Network:
    kinds = {PRODUCT: [FACTOR, PRODUCT], CURVE: [units.SMOOTH]}.get(kind, [kind]) * len(offers)
    grown = network.with_units(kinds, [np.empty(0)] * len(kinds))
    incoming = np.vstack([offer.incoming for offer in offers])
    grown.weights[network.n_units : grown.n_units, : incoming.shape[1]] = incoming
    return grown


def _reshaped(network: Network, unit: int, signals: Floats, n_knots: int) -> Network:
    """The network with this unit as a curve of the same values, whose knots span its sums."""
    z = signals[:, network.errors.stop + unit]
    low, high = np.quantile(z, [0.005, 0.995])
    gain = 2 * CURVE_REACH / ((high - low) or 1.0)
    z = gain * (z - (low + high) / 2)
    terms = [unit_values(CURVE, shape, z) for shape in np.eye(n_knots + 1)]
    X = np.column_stack([np.ones(len(z)), *terms])
    column = network.units.start + unit
    size = signals[:, column].std() or 1.0
    ridge = 1e-6 * np.eye(n_knots + 2)
    shape = np.linalg.solve(X.T @ X + ridge, X.T @ signals[:, column] / size)
    weights = network.weights.copy()
    weights[unit, 0] -= (low + high) / 2
    weights[unit] *= gain
    weights[:, column] *= size
    weights[:, 0] += shape[0] * weights[:, column]
    return replace(_with_kind(network, unit, CURVE, shape[1:]), weights=weights)


def _with_kind(network: Network, unit: int, kind: int, shape: Floats) -> Network:
    shapes = [shape if own == unit else network.shape_of(own) for own in range(network.n_units)]
    kinds = network.kinds.copy()
    kinds[unit] = kind
    sizes = np.array(list(map(len, shapes)), np.int32)
    return replace(network, kinds=kinds, shape_sizes=sizes, shapes=np.concatenate(shapes))
