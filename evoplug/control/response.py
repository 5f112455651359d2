"""What an engineer first asks of a plant: gains, time constants, dead times and static curves."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from evoplug.control.linear import interval_of, small_system, usual_outputs
from evoplug.control.reading import as_row, dynamic_equations, read_inputs
from evoplug.control.steady import (
    ON_THE_CIRCLE,
    Complexes,
    OperatingPoint,
    operating_point,
    poles_of,
    state_near,
)
from evoplug.equations import Equations
from evoplug.errors import suggest
from evoplug.numerics.arrays import Floats

Ranges = Mapping[str, tuple[float, float]]

MOST_SHOWN = 4  # Inputs, and outputs.
_CURVE_POINTS = 13
_FREQUENCIES = 160
_SETTLING = 5  # Time constants.
_FEWEST_ROWS, _MOST_ROWS, _ROWS_IF_UNSETTLED = 20, 5000, 100
_NOTICED = 0.05  # Of the pulse response's peak. Before that the plant counts as not responding.
_AT_THE_ORIGIN = 1e-3
_ROUNDING = 1e-9
_AMONG_MEMBERS = 1e-3  # The share of the response that merging their poles may change.

_BEHAVIOURS = {
    "stable": "It is stable there.",
    "unstable": "It is unstable there: it rests at that steady state only if nothing moves it.",
    "integrating": "It integrates, so it has no steady state of its own, and no finite gain.",
    "none": "It has no steady state there, so it cannot be linearised.",
}


class Mode(NamedTuple):
    """A real pole, or a pair. The time constant is negative if it grows."""

    pole: complex
    time_constant: float
    period: float | None


class StaticCurve(NamedTuple):
    """The outputs at rest for each of one input's `values`; NaN where they do not rest."""

    values: Floats
    outputs: Floats
    behaviours: list[str]


@dataclass(frozen=True, eq=False)
class Response:
    """A dynamic model's behaviour about an operating point. Times are in `unit`.

    Gains and dead times are outputs x inputs. `spans` are the inputs' training ranges, or NaN.
    """

    equations: Equations
    point: OperatingPoint
    spans: Floats
    interval: float
    unit: str

    @classmethod
    def of(cls, model: Any, ranges: Ranges, at: Mapping[str, Any] | None = None) -> "Response":
        """With each input in the middle of its range, unless it has a value in `at`."""
        equations = dynamic_equations(model)
        names = equations.input_names
        for name in set(at or ()) - set(names):
            raise ValueError(f"The model has no input {name!r}. {suggest(name, names)}")
        spans = np.array([ranges.get(name, (np.nan,) * 2) for name in names], float).reshape(-1, 2)
        spans[list(equations.levels)] = np.nan
        values: dict[str, Any] = dict(zip(names, np.nan_to_num(spans.mean(axis=1)), strict=True))
        values |= {names[column]: own[0] for column, own in equations.levels.items() if own}
        u = read_inputs(equations, as_row(values | dict(at or {}), names, "--at"), "--at")[0]
        start = state_near(equations, usual_outputs(model, equations), u)
        sampling = getattr(model, "sampling_", None)
        unit = "rows" if sampling is None else "s" if sampling.in_seconds else "time units"
        return cls(equations, operating_point(equations, u, start), spans, interval_of(model), unit)

    @property
    def is_linearised(self) -> bool:
        return self.point.behaviour != "none"

    @cached_property
    def system(self) -> tuple[Floats, Floats, Floats, Floats]:
        """With the members' copies of each pole merged, since it is for reading."""
        tolerance = _AMONG_MEMBERS if self.equations.n_members > 1 else _ROUNDING
        return small_system(self.equations, self.point, tolerance)

    @cached_property
    def modes(self) -> list[Mode]:
        """The slowest first, without the poles at the origin, which are mere delays."""
        modes = []
        for pole in sorted(poles_of(self.system[0]).tolist(), key=abs, reverse=True):
            if pole.imag >= 0 and abs(pole) > _AT_THE_ORIGIN:
                rate = -math.log(abs(pole))
                angle = abs(np.angle(pole))
                lasting = self.interval / rate if abs(rate) > ON_THE_CIRCLE else math.inf
                period = 2 * math.pi * self.interval / angle if angle > 1e-6 else None
                modes.append(Mode(pole, lasting, period))
        return modes

    @cached_property
    def gains(self) -> Floats:
        """NaN if the model integrates."""
        A, B, C, D = self.system
        if self.point.behaviour == "integrating":
            return np.full(D.shape, np.nan)
        return np.asarray(C @ np.linalg.solve(np.eye(len(A)) - A, B) + D)

    @cached_property
    def steps(self) -> Floats:
        """Rows x outputs x inputs: the response to a unit step in the first row."""
        A, B, C, D = self.system
        rows = float(_ROWS_IF_UNSETTLED)
        if self.modes and self.point.behaviour != "integrating":
            rows = _SETTLING * abs(self.modes[0].time_constant) / self.interval
        pulses = [D]
        for _ in range(int(min(max(rows, _FEWEST_ROWS), _MOST_ROWS)) + len(A)):
            pulses.append(C @ B)
            B = A @ B
        return np.cumsum(pulses, axis=0)

    @cached_property
    def dead_times(self) -> Floats:
        """Beyond the one row that any sampled plant takes to respond. NaN if it never does."""
        pulses = np.abs(np.diff(self.steps, axis=0, prepend=0))
        growth = max([1.0, *(abs(mode.pole) for mode in self.modes)])
        pulses *= growth ** -np.arange(len(pulses))[:, None, None]
        first = (pulses > _NOTICED * pulses.max(axis=0)).argmax(axis=0)
        return np.where(pulses.any(axis=0), np.maximum(first - 1, 0) * self.interval, np.nan)

    @cached_property
    def spectrum(self) -> tuple[Floats, Complexes]:
        """Frequencies in cycles for each `unit`, and frequencies x outputs x inputs."""
        from scipy.linalg import schur, solve_triangular

        A, B, C, D = self.system
        cycles = np.geomspace(0.1 / len(self.steps), 0.499, _FREQUENCIES)
        values = np.tile(D.astype(np.complex128), (len(cycles), 1, 1))
        if len(A):
            T, Q = schur(A, "complex")
            B, C = Q.conj().T @ B, C @ Q
            for value, z in zip(values, np.exp(2j * np.pi * cycles), strict=True):
                value += C @ solve_triangular(z * np.eye(len(A)) - T, B)
        return cycles / self.interval, values

    @cached_property
    def shown_inputs(self) -> list[int]:
        """The numeric inputs that move the outputs most over their ranges."""
        columns = [c for c in range(len(self.spans)) if c not in self.equations.levels]
        if len(columns) <= MOST_SHOWN or not self.is_linearised:
            return columns[:MOST_SHOWN]
        moves = np.abs(self.steps).max(axis=0) * np.nan_to_num(np.ptp(self.spans, axis=1), nan=1)
        shares = (moves / (moves.max(axis=1, keepdims=True) + 1e-300)).max(axis=0)
        return sorted(sorted(columns, key=lambda column: -shares[column])[:MOST_SHOWN])

    @cached_property
    def curves(self) -> dict[int, StaticCurve]:
        """By input, with the other inputs held."""
        if self.point.behaviour == "integrating":
            return {}
        varied = [column for column in self.shown_inputs if np.ptp(self.spans[column]) > 0]
        return {column: self._curve(column) for column in varied}

    def summary(self) -> str:
        """Where the model is examined, how it behaves there, and where else it does not rest."""
        equations = self.equations
        inputs = []
        for column, (name, value) in enumerate(
            zip(equations.input_names, self.point.u, strict=True)
        ):
            levels = equations.levels.get(column)
            shown = f"{value:.4g}" if not levels or value < 0 else repr(levels[int(value)])
            inputs.append(f"{name} = {shown}")
        outputs = [f"{n} = {y:.4g}" for n, y in zip(equations.outputs, self.point.y, strict=True)]
        lines = [f"The model is examined at {', '.join(inputs)}."]
        if self.point.behaviour in ("stable", "unstable"):
            lines.append(f"Its steady state is {', '.join(outputs)}.")
        lines.append(_BEHAVIOURS[self.point.behaviour])
        for column, curve in self.curves.items():
            for kinds, words in (
                (["unstable"], "is unstable"),
                (["none", "integrating"], "has no steady state"),
            ):
                if (marks := np.isin(curve.behaviours, kinds)).any():
                    where = _stretches(curve.values, marks)
                    lines.append(f"It {words} with {equations.input_names[column]} {where}.")
        return " ".join(lines)

    def _curve(self, column: int) -> StaticCurve:
        values = np.linspace(self.spans[column, 0], self.spans[column, 1], _CURVE_POINTS)
        inputs = np.tile(self.point.u, (len(values), 1))
        inputs[:, column] = values
        points = [operating_point(self.equations, u, self.point.state) for u in inputs]
        outputs = [point.y if point.is_at_rest else np.nan * point.y for point in points]
        return StaticCurve(values, np.array(outputs), [point.behaviour for point in points])


def _stretches(values: Floats, marks: Any) -> str:
    edges = np.flatnonzero(np.diff(marks, prepend=False, append=False)).reshape(-1, 2)
    ends = ([f"{values[place]:.4g}" for place in (first, stop - 1)] for first, stop in edges)
    return " or ".join(f"at {a}" if a == b else f"from {a} to {b}" for a, b in ends)
