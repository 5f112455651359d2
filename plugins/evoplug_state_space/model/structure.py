"""What a fitted network is, in an engineer's terms: poles, nonlinearities and a chain of blocks."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evoplug.numerics.arrays import Floats
from evoplug.saving import Fields
from evoplug_state_space.fitting import LeastSquares
from evoplug_state_space.kernels.simulation import FIRST, SLOT, Rows
from evoplug_state_space.kernels.units import FACTOR, KINDS
from evoplug_state_space.network import Network, one_run
from evoplug_state_space.search.unit_operators import unit_values

PLACES = ("input", "inside", "output", "loop")
_POINTS = 61
_MOST_ROWS = 4096
# Shares of a standard deviation, below which a dependence counts as none.
_STATIC = 0.1
_FEEDBACK = 0.1
_SAME_SIGNAL = 0.15
_MINOR = 0.1  # Of the effect of the unit that matters most.


class Unit(NamedTuple):
    """One nonlinearity.

    `place` is among `PLACES`. `effect` is the change in the outputs, in standard deviations, if its
    nonlinear part is taken away. `shape` is its sums and its values, over the range in training.
    """

    kind: str
    place: str
    effect: float
    shape: Floats


@dataclass(frozen=True, eq=False)
class Structure:
    """A network, and `A`, its state matrix when each unit is replaced by its nearest line."""

    network: Network
    A: Floats
    units: list[Unit]
    chain: str | None

    @property
    def poles(self) -> NDArray[np.complex128]:
        """The slowest first."""
        poles = np.linalg.eigvals(self.A).astype(np.complex128)
        return poles[np.lexsort((-poles.imag, -np.abs(poles)))]

    @classmethod
    def of(cls, squares: LeastSquares) -> Self:
        network = squares.network
        line = _Linearised(network, network.run(_one_stretch(squares)))
        real = np.flatnonzero(network.kinds != FACTOR)
        units = [line.unit(int(unit)) for unit in real]
        largest = max((unit.effect for unit in units), default=0.0)
        major = [(k, u) for k, u in zip(real, units, strict=True) if u.effect >= _MINOR * largest]
        return cls(network, line.A, units, _chain(major, line.sums))

    def encode(self) -> dict[str, Any]:
        units = [unit._asdict() for unit in self.units]
        return {"network": vars(self.network), "A": self.A, "units": units, "chain": self.chain}

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        network = Network.from_fields(Fields(fields.get("network", dict)))
        units = [
            Unit(
                unit.get("kind", str),
                PLACES[PLACES.index(unit.get("place", str))],
                unit.get("effect", float),
                unit.array("shape", float, 2, _POINTS),
            )
            for unit in map(Fields, fields.list("units", dict))
        ]
        A = fields.array("A", float, network.n_states, network.n_states)
        return cls(network, A, units, fields.get("chain", str, None))


class _Linearised:
    """A run of a network, seen as a linear system that the units' nonlinear parts drive."""

    def __init__(self, network: Network, trace: Floats) -> None:
        self.network = network
        self.trace = trace
        self.sums = trace[:, network.errors.stop :][:, network.sums]
        values = trace[:, network.units]
        self.slopes = np.zeros((network.n_units, network.n_states))
        self.rests = np.zeros_like(values)
        for unit in np.flatnonzero(network.kinds != FACTOR):
            own = [unit - 1, unit] if KINDS[network.kinds[unit]] == "product" else [unit]
            X = self.sums[:, own] - self.sums[:, own].mean(axis=0)
            gains = np.linalg.lstsq(X, values[:, unit])[0]
            self.slopes[unit] = gains @ network.weights[own, network.states]
            self.rests[:, unit] = values[:, unit] - values[:, unit].mean() - X @ gains
        through_units = network.weights[:, network.units] @ self.slopes
        self.by_state = network.weights[:, network.states] + through_units
        self.A = self.by_state[network.updates]

    def unit(self, unit: int) -> Unit:
        network = self.network
        z = self.sums[:, unit]
        echo, effect = self._response(unit)
        direct = np.outer(
            self.rests[:, unit], network.weights[network.outputs, network.units][:, unit]
        )
        inputs = self.trace[:, : network.inputs.stop]
        if _size(z - inputs @ np.linalg.lstsq(inputs, z)[0]) < _STATIC * z.std():
            place = "input"
        elif _size(effect) < _STATIC * _size(direct):
            place = "output"
        else:
            is_fed_back = _size(echo) * self._leverage(unit) > _FEEDBACK * self.rests[:, unit].std()
            place = "loop" if is_fed_back else "inside"
        sums = np.linspace(z.min(), z.max(), _POINTS)
        values = unit_values(int(network.kinds[unit]), network.shape_of(unit), sums)
        kind = KINDS[network.kinds[unit]]
        return Unit(kind, place, _size(effect + direct), np.array([sums, values]))

    def _leverage(self, unit: int) -> float:
        """How far the unit's value moves for a change in its sum."""
        return float(
            self.trace[:, self.network.units][:, unit].std() / (self.sums[:, unit].std() or 1)
        )

    def _response(self, unit: int) -> tuple[Floats, Floats]:
        """What the unit's nonlinear part adds, through the states, to its sum and the outputs."""
        network = self.network
        B = network.weights[network.updates, network.units][:, [unit]]
        C = np.vstack([self.by_state[unit], self.by_state[network.outputs]])
        system = Network.linear(self.A, B, C, 0 * C[:, :1], np.zeros(1, np.int32), 1)
        response = system.run(one_run(self.rests[:, [unit]], np.empty((0, len(C)))))[:, -len(C) :]
        response = np.nan_to_num(response).clip(-1e6, 1e6)
        return response[:, 0], response[:, 1:]


def _one_stretch(squares: LeastSquares) -> Rows:
    """The first rows of the longest stretch, which starts from the first slot."""
    inputs, targets, segments = squares.rows
    first = segments[segments[:, SLOT] == 0][0, FIRST]
    later = segments[(segments[:, SLOT] >= 0) & (segments[:, FIRST] > first), FIRST]
    stop = min([len(inputs), first + _MOST_ROWS, *later])
    return one_run(inputs[first:stop], targets[:0])


def _size(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _chain(units: list[tuple[Any, Unit]], sums: Floats) -> str | None:
    places = {unit.place for _, unit in units}
    if places == {"inside"}:
        inner = np.atleast_2d(np.corrcoef(sums[:, [number for number, _ in units]].T))
        is_one_signal = (inner**2 > 1 - _SAME_SIGNAL**2).all()
        has_product = any(unit.kind == "product" for _, unit in units)
        return "Wiener-Hammerstein" if is_one_signal and not has_product else None
    names = {
        frozenset[str](): "linear",
        frozenset({"input"}): "Hammerstein",
        frozenset({"output"}): "Wiener",
        frozenset({"input", "output"}): "Hammerstein-Wiener",
    }
    return names.get(frozenset(places))
