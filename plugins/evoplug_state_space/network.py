"""The genome: a linear state-space model with nonlinear units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evoplug.numerics.arrays import Bools, Floats, Indices, Ints
from evoplug.saving import Fields
from evoplug_state_space.kernels.simulation import Rows, Wiring, simulate
from evoplug_state_space.kernels.units import CURVE, FACTOR, KINDS, PRODUCT

MAX_STATES = 64
MAX_DELAY = 1000


@dataclass(frozen=True, eq=False)
class Network:
    """``weights @ [1, inputs, states, units, errors]`` gives the units' sums, outputs, next states.

    Everything is in scaled units, and a row's errors are its measured outputs less the predicted.
    Only a filter reads them.

    Attributes
    ----------
    free
        Which weights are fitted. The others are 0, or are exact, like an integrator's 1.
    kinds
        Each unit's position in `KINDS`. A product multiplies its sum by the factor before it.
    shape_sizes, shapes
        How many numbers shape each unit, which is 0 unless it is a curve, and all those numbers.
    delays
        Each input's dead time, in rows.
    starts
        Slots x states: the state at the beginning of each stretch that is being fitted.

    Examples
    --------
    >>> from scipy.signal import lfilter
    >>> u = np.random.default_rng(0).normal(size=(100, 1))
    >>> y = lfilter([0, 0.8], [1, -0.6], u, axis=0)
    >>> problem = SimulationProblem(Data(y, u, [slice(0, 100)]), n_states=1)
    >>> problem.leaders[0].n_states
    1
    """

    weights: Floats
    free: Bools
    kinds: Ints
    shape_sizes: Ints
    shapes: Floats
    delays: Ints
    starts: Floats

    @classmethod
    def linear(cls, A: Floats, B: Floats, C: Floats, D: Floats, delays: Ints, slots: int) -> Self:
        """With every weight free but the zeros of `A`. It has no offsets, and starts at rest."""
        weights = np.block([[D, C], [B, A]])
        weights = np.pad(weights, [(0, 0), (1, len(C))])
        free = np.zeros(weights.shape, bool)
        free[:, : -len(C)] = True
        free[len(C) :, 1 + B.shape[1] : -len(C)] = (A != 0) | np.eye(len(A), dtype=bool)
        none = np.empty(0, np.int32)
        return cls(weights, free, none, none, np.empty(0), delays, np.zeros((slots, len(A))))

    @property
    def n_inputs(self) -> int:
        return len(self.delays)

    @property
    def n_states(self) -> int:
        return int(self.starts.shape[1])

    @property
    def n_units(self) -> int:
        return len(self.kinds)

    @property
    def n_outputs(self) -> int:
        return len(self.weights) - self.n_units - self.n_states

    @property
    def n_parameters(self) -> int:
        return int(np.count_nonzero(self.free)) + len(self.shapes)

    # The columns of `weights`, which are also the first columns of a trace.
    @property
    def inputs(self) -> slice:
        return slice(1, 1 + self.n_inputs)

    @property
    def states(self) -> slice:
        return slice(self.inputs.stop, self.inputs.stop + self.n_states)

    @property
    def units(self) -> slice:
        return slice(self.states.stop, self.states.stop + self.n_units)

    @property
    def errors(self) -> slice:
        return slice(self.units.stop, self.weights.shape[1])

    # The rows of `weights`. A trace ends with the first two kinds.
    @property
    def sums(self) -> slice:
        return slice(0, self.n_units)

    @property
    def outputs(self) -> slice:
        return slice(self.n_units, len(self.weights) - self.n_states)

    @property
    def updates(self) -> slice:
        return slice(self.outputs.stop, len(self.weights))

    @property
    def integrators(self) -> Bools:
        """Which states keep their whole value from one row to the next."""
        own = self.updates, self.states
        return np.asarray((self.weights[own].diagonal() == 1) & ~self.free[own].diagonal())

    @property
    def links(self) -> Bools:
        return np.asarray(self.free | (self.weights != 0))

    def shape_of(self, unit: int) -> Floats:
        first = self.shape_sizes[:unit].sum()
        return self.shapes[first : first + self.shape_sizes[unit]]

    def compiled(self) -> tuple[Wiring, Floats]:
        """The structure and the numbers, as the kernels take them."""
        links = self.links
        offsets = np.zeros(len(links) + 1, np.uint32)
        offsets[1:] = links.sum(axis=1).cumsum()
        shape_offsets = np.full(self.n_units + 1, offsets[-1], np.int32)
        shape_offsets[1:] += self.shape_sizes.cumsum(dtype=np.int32)
        columns = links.nonzero()[1].astype(np.uint32)
        wiring = Wiring(offsets, columns, self.kinds, shape_offsets, self.n_states)
        return wiring, np.concatenate([self.weights[links], self.shapes, self.starts.ravel()])

    def with_values(self, values: Floats) -> Self:
        """The same structure, with numbers in the order of `compiled`."""
        links = self.links
        shapes_at = np.count_nonzero(links)
        starts_at = shapes_at + len(self.shapes)
        weights = np.zeros(links.shape)
        weights[links] = values[:shapes_at]
        starts = values[starts_at:].reshape(self.starts.shape).copy()
        shapes = values[shapes_at:starts_at].copy()
        return replace(self, weights=weights, shapes=shapes, starts=starts)

    def empty_trace(self, n_rows: int) -> Floats:
        return np.empty((n_rows + 1, self.weights.shape[1] + self.outputs.stop))

    def run(self, rows: Rows) -> Floats:
        """Rows x signals: the columns of `weights`, then the units' sums and the outputs."""
        trace = self.empty_trace(len(rows.inputs))
        simulate(*self.compiled(), rows, trace)
        return trace[:-1]

    def with_states(self, count: int) -> Self:
        """With more states after the others, as yet unconnected."""
        grown = self._with_blanks(self.updates.stop, self.states.stop, count)
        return replace(grown, starts=np.hstack([self.starts, np.zeros((len(self.starts), count))]))

    def with_units(self, kinds: Sequence[int], shapes: Sequence[Floats]) -> Self:
        """With more units after the others, as yet unconnected."""
        return replace(
            self._with_blanks(self.sums.stop, self.units.stop, len(kinds)),
            kinds=np.append(self.kinds, kinds).astype(np.int32),
            shape_sizes=np.append(self.shape_sizes, list(map(len, shapes))).astype(np.int32),
            shapes=np.concatenate([self.shapes, *shapes]),
        )

    def without_states(self, states: Indices) -> Self:
        smaller = self._without(self.updates.start + states, self.states.start + states)
        return replace(smaller, starts=np.delete(self.starts, states, axis=1))

    def without_units(self, units: Indices) -> Self:
        kept = np.ones(self.n_units, bool)
        kept[units] = False
        return replace(
            self._without(units, self.units.start + units),
            kinds=self.kinds[kept],
            shape_sizes=self.shape_sizes[kept],
            shapes=self.shapes[kept.repeat(self.shape_sizes)],
        )

    def in_basis(self, basis: Floats, origin: Floats) -> Self:
        """The same model in the states z for which ``x = origin + basis @ z``. `free` is kept."""
        inverse = np.linalg.inv(basis)
        weights = self.weights.copy()
        weights[:, 0] += weights[:, self.states] @ origin
        weights[self.updates, 0] -= origin
        weights[:, self.states] = weights[:, self.states] @ basis
        weights[self.updates] = inverse @ weights[self.updates]
        return replace(self, weights=weights, starts=(self.starts - origin) @ inverse.T)

    def _with_blanks(self, row: int, column: int, count: int) -> Self:
        def grown(matrix: NDArray[Any]) -> NDArray[Any]:
            return np.insert(np.insert(matrix, [row] * count, 0, 0), [column] * count, 0, 1)

        return replace(self, weights=grown(self.weights), free=grown(self.free))

    def _without(self, rows: Indices, columns: Indices) -> Self:
        def shrunk(matrix: NDArray[Any]) -> NDArray[Any]:
            return np.ascontiguousarray(np.delete(np.delete(matrix, rows, 0), columns, 1))

        return replace(self, weights=shrunk(self.weights), free=shrunk(self.free))

    def is_valid(self) -> bool:
        """Whether the arrays fit each other, so that the kernels stay within them."""
        is_curve = self.kinds == CURVE
        return bool(
            self.n_outputs > 0
            and self.starts.size > 0
            and self.weights.shape == self.free.shape
            and self.weights.shape[1] == self.units.stop + self.n_outputs
            and np.isin(self.kinds, range(len(KINDS))).all()
            and self.shape_sizes.shape == self.kinds.shape
            and np.where(is_curve, self.shape_sizes > 2, self.shape_sizes == 0).all()
            and self.shape_sizes.sum() == len(self.shapes)
            and np.array_equal(
                np.append(self.kinds == PRODUCT, 0), np.append(0, self.kinds == FACTOR)
            )
            and ((self.delays >= 0) & (self.delays <= MAX_DELAY)).all()
            and not self.links[self.sums, self.units.start :].any()
            and not self.links[self.outputs, self.errors].any()
        )

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        """The inverse of ``vars(network)``, for arrays that may come from any file."""
        network = cls(
            fields.array("weights", float, None, None),
            fields.array("free", bool, None, None),
            fields.array("kinds", np.int32, None).copy(),
            fields.array("shape_sizes", np.int32, None),
            fields.array("shapes", float, None),
            fields.array("delays", np.int32, None),
            fields.array("starts", float, None, None),
        )
        if not network.is_valid():
            raise ValueError("a network's arrays do not fit each other")
        return network


def delayed(inputs: Floats, delays: Ints, ages: Ints | None = None) -> Floats:
    """Each input as it was its delay ago, or else at the beginning of its stretch."""
    if not delays.any():
        return np.ascontiguousarray(inputs)
    rows = np.arange(len(inputs))[:, None]
    sources = rows - np.minimum(delays, rows if ages is None else ages[:, None])
    return np.ascontiguousarray(np.take_along_axis(inputs, sources, axis=0))


def one_run(inputs: Floats, targets: Floats) -> Rows:
    """Rows that start from the first slot. Those beyond `targets` are unmeasured."""
    padded = np.full((len(inputs), targets.shape[1]), np.nan)
    padded[: len(targets)] = targets
    return Rows(np.array(inputs, order="C"), padded, np.array([[0, len(inputs), 0, 0]], np.int32))


def covariance_root(rows: Floats) -> Floats:
    """An invertible R for which R R' is about the covariance of the columns."""
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(rows.T, bias=True)))
    return np.asarray(directions * np.sqrt(variances.clip(1e-10 * variances[-1] + 1e-30)))
