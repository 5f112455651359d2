"""The rows that formulas are fitted to, and the score of a formula on them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from evoplug.numerics.arrays import Bools, Floats, Indices
from evoplug_neural_tree.formula.kernels.codes import ABSOLUTE, NOISE_KINDS
from evoplug_neural_tree.formula.kernels.fitting import fit
from evoplug_neural_tree.formula.language.evaluating import as_blocks, values_of
from evoplug_neural_tree.formula.language.expression import Program

EXACT = 1e-11  # An error below this share of the target's spread is rounding.
STEPS = 30  # Of a close fit.
TOLERANCE = 1e-3
_PROBES = 300
_NOISE_COSTS = (0.0, 3.0, 3.0)  # Nats, so that noise is absolute unless the data say otherwise.
# A formula with a pole among the inputs must more than halve the error of those without one.
_POLE_COST = 15.0
_POLE_COST_FOR_A_ROW = math.log(2)


def on_noise_scale(y: Floats, noise: int, floor: float) -> Floats:
    return y if noise == ABSOLUTE else np.arcsinh(y / floor)


def typical_sizes(table: Floats) -> Floats:
    """Each column's median size, zeros aside."""
    sizes = [np.abs(column[column != 0]) for column in table.T]
    return np.array([np.median(column) if len(column) else 1.0 for column in sizes])


class Assessment(NamedTuple):
    """`error` is a share of the target's spread, on the scale of the likeliest kind of `noise`."""

    score: float
    noise: int
    error: float
    has_pole: bool


class Fitted(NamedTuple):
    """`variances` are the values', for a noise of 1. `passes` are over a block."""

    values: Floats
    variances: Floats
    squares: float
    passes: int


@dataclass(frozen=True, eq=False)
class FormulaData:
    """Rows in random order, with weights of about 1 for an ordinary row.

    Noise that grows with the target stops shrinking below its kind's entry in `floors`.
    The entry of absolute noise is the target's typical size. `places` say where the rows came from.
    """

    X: Floats
    y: Floats
    weights: Floats
    floors: Floats
    places: Indices

    @classmethod
    def of(cls, X: Floats, y: Floats, weights: Floats, places: Indices | None = None) -> Self:
        sizes = np.abs(y[y != 0]) if y.any() else np.ones(1)
        median = float(np.median(sizes))
        has_one_sign = y.min() > 0 or y.max() < 0
        least = sizes.min() / 10 if has_one_sign else np.quantile(sizes, 0.05)
        floors = np.array([median, median, max(least, 1e-100 * median)])
        return cls(X, y, weights, floors, np.arange(len(y)) if places is None else places)

    def first(self, n_rows: int) -> Self:
        return self if n_rows >= len(self.y) else self.only(slice(n_rows))

    def only(self, rows: slice | Bools) -> Self:
        return self.of(self.X[rows], self.y[rows], self.weights[rows], self.places[rows])

    @cached_property
    def targets(self) -> Floats:
        return np.array([on_noise_scale(self.y, kind, self.floors[kind]) for kind in NOISE_KINDS])

    @cached_property
    def blocks(self) -> Floats:
        return as_blocks(self.X, self.targets, self.weights)

    @cached_property
    def lowest(self) -> Floats:
        return np.asarray(self.X.min(axis=0))

    @cached_property
    def positive(self) -> frozenset[int]:
        """The inputs that are never negative."""
        return frozenset(np.flatnonzero(self.lowest >= 0).tolist())

    @cached_property
    def input_cost(self) -> float:
        """The nats that it takes to name an input."""
        return 0.7 + math.log(self.X.shape[1])

    @cached_property
    def spreads(self) -> list[float]:
        """The target's, on the scale of each kind of noise."""
        least = 1e-3 * np.abs(self.targets).mean(axis=1) + 1e-300
        return list(map(float, np.maximum(self.targets.std(axis=1), least)))

    @cached_property
    def baselines(self) -> list[float]:
        """The log likelihood of a constant under each kind of noise, less that under the first."""
        stretches = [0.0, *(np.log(np.hypot(self.y, floor)).sum() for floor in self.floors[1:])]
        return [
            float(len(self.y) * math.log(self.spreads[0] / spread) - stretch - cost)
            for spread, stretch, cost in zip(self.spreads, stretches, _NOISE_COSTS, strict=True)
        ]

    @cached_property
    def _probes(self) -> Floats:
        """Rows that combine the inputs' values anew, with many at the ends of their ranges."""
        rng = np.random.default_rng(0)
        shape = _PROBES, self.X.shape[1]
        mixed = np.take_along_axis(self.X, rng.integers(len(self.X), size=shape), axis=0)
        ends = np.where(rng.random(shape) < 0.5, self.lowest, self.X.max(axis=0))
        return as_blocks(np.where(rng.random(shape) < rng.random((_PROBES, 1)), ends, mixed))

    def assess(self, program: Program) -> Assessment:
        """The score approximates the log of the formula's posterior probability.

        It is the log likelihood, less the nats that state the structure, and those that state each
        constant as finely as the data determine it.
        """
        n_rows = len(self.y)
        cost, constants = program.description(self.input_cost)
        spare = n_rows - constants
        residuals = self.residuals(program)
        squares = np.einsum("kr,kr,r->k", residuals, residuals, self.weights)
        if spare < 1 or not squares.sum() < math.inf:
            return Assessment(-math.inf, ABSOLUTE, math.inf, False)
        errors = [
            max(math.sqrt(total / spare) / spread, EXACT)
            for total, spread in zip(squares.tolist(), self.spreads, strict=True)
        ]
        fits = [base - spare * math.log(e) for base, e in zip(self.baselines, errors, strict=True)]
        noise = ABSOLUTE if errors[ABSOLUTE] == max(errors) == EXACT else fits.index(max(fits))
        score = fits[noise] - cost - constants * (0.5 * math.log(n_rows) + 1)
        has_pole = self._has_pole(program)
        if has_pole:
            score -= _POLE_COST + _POLE_COST_FOR_A_ROW * n_rows
        return Assessment(score, noise, errors[noise], has_pole)

    def rmse(self, predictions: Floats) -> float:
        with np.errstate(all="ignore"):
            shares = (predictions - self.y) / self.floors[ABSOLUTE]
            mean = np.average(shares**2, weights=self.weights)
        return float(self.floors[ABSOLUTE] * np.sqrt(mean))

    def predictions(self, program: Program) -> Floats:
        return values_of(program, self.blocks)[0, : len(self.y)]

    def residuals(self, program: Program) -> Floats:
        """A line for each kind of noise, on its scale."""
        predictions = self.predictions(program)
        with np.errstate(all="ignore"):
            scaled = np.array([predictions, *np.arcsinh(predictions / self.floors[1:, None])])
            return np.asarray(self.targets - scaled)

    def _has_pole(self, program: Program) -> bool:
        """Whether it is undefined within the inputs' ranges, or a divisor changes sign there."""
        divisors = [node for node in program.factor_nodes if program.parts[node].exponent < 0]
        lines = values_of(program, self._probes, [0, *divisors])
        if not np.isfinite(lines[0]).all():
            return True
        return bool(divisors and ((lines.min(axis=1) <= 0) & (lines.max(axis=1) >= 0))[1:].any())

    def adjustable(self, program: Program, blocks: Floats) -> Bools:
        """Which values a fit may move: constants, and the exponents of what is never negative."""
        is_free = program.is_constant.copy()
        nodes = program.factor_nodes
        is_free[nodes] = values_of(program, blocks[:1], nodes).min(axis=1) >= 0
        for node in nodes:
            if (code := program.links[node][0]) >= 0:
                is_free[node] = code in self.positive
        return is_free

    def fit(
        self, program: Program, noise: int, steps: int, tolerance: float,
        is_free: Bools | None = None, blocks: Floats | None = None, start: Floats | None = None,
    ) -> Fitted:  # fmt: skip
        """Least squares on the program's constants, or on what `is_free`, over some `blocks`."""
        values = (program.values if start is None else start).copy()
        variances = np.empty(len(values))
        squares, passes = fit(
            program.nodes, values, program.is_constant if is_free is None else is_free,
            self.blocks if blocks is None else blocks, noise, self.floors[noise],
            steps, tolerance, variances,
        )  # fmt: skip
        return Fitted(values, variances, squares, passes)

    def refitted(self, program: Program, noise: int, is_free: Bools | None = None) -> Program:
        """With its constants fitted closely, to all the rows."""
        fitted = self.fit(program, noise, STEPS, TOLERANCE, is_free)
        return Program(program.with_values(fitted.values.tolist()))
