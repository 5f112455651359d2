"""A fitted formula in the data's own units: its predictions, intervals and standard errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import special
from scipy.optimize import brentq

from evoplug.numerics.arrays import Bools, Floats
from evoplug_neural_tree.formula.kernels.codes import ABSOLUTE
from evoplug_neural_tree.formula.language.evaluating import as_blocks, derivatives_of, values_of
from evoplug_neural_tree.formula.language.expression import Program, Sum
from evoplug_neural_tree.formula.search.data import EXACT, FormulaData, on_noise_scale

_UNDETERMINED = 1e-13  # Of the largest eigenvalue. Constants may trade off along such a direction.
_ROWS_SHUFFLED = 1000
_GAIN_ON_THE_FRONT = 0.999  # A larger formula has at most this share of a smaller one's error.
_LEAST_VARIANCE = 1e-300


class Constant(NamedTuple):
    value: float
    standard_error: float


@dataclass(frozen=True, eq=False)
class FittedFormula:
    """`noise` is the kind of noise, and `deviation` its size on that kind's scale.

    `root` times its transpose is the covariance of the fitted constants, and `spare` the rows less
    those constants. `score` approximates the log posterior probability, but for a constant.
    A share of the rows may be outliers, which `rmse` leaves out, with a deviation of their own.
    """

    terms: Sum
    noise: int
    floor: float
    deviation: float
    spare: int
    root: Floats
    rmse: float
    score: float
    outlier_share: float = 0.0
    outlier_deviation: float = 0.0

    @classmethod
    def of(cls, terms: Sum, data: FormulaData, extra_cost: float = 0.0) -> Self:
        """With the constants as they are."""
        program = Program(terms)
        score, noise, error, _ = data.assess(program)
        floor = float(data.floors[noise])
        deviation = error * data.spreads[noise]
        rmse = data.rmse(data.predictions(program))
        slopes = derivatives_of(program, program.is_constant, data.blocks, noise, floor)
        with np.errstate(all="ignore"):
            root = deviation * _inverse_root(slopes.T)
        spare = max(len(data.y) - len(root), 1)
        return cls(terms, noise, floor, deviation, spare, root, rmse, score - extra_cost)

    @cached_property
    def program(self) -> Program:
        return Program(self.terms)

    @property
    def nodes(self) -> int:
        """Its sums, terms and factors."""
        return len(self.program)

    @property
    def constants(self) -> list[Constant]:
        """Those that are fitted."""
        values = self.program.values[self.program.is_constant].tolist()
        return list(map(Constant, values, np.hypot.reduce(self.root, axis=1, initial=0).tolist()))

    def notes(self) -> list[str]:
        """The constants' errors and the noise, for a reader."""
        errors = ", ".join(f"{abs(value):.6g} +- {error:.2g}" for value, error in self.constants)
        noise = f"{self.deviation:.3g}"
        if self.noise != ABSOLUTE:
            least = self.deviation * self.floor
            noise = f"{100 * self.deviation:.3g}% of the value, and at least {least:.3g}"
        lines = [f"Fitted constants, with standard errors: {errors}."] * bool(errors)
        lines.append(f"The noise's standard deviation is {noise}.")
        if self.outlier_share:
            lines.append(
                f"That leaves out {100 * self.outlier_share:.2g}% of the rows, as outliers."
            )
        return lines

    def with_outliers(self, outliers: FormulaData, share: float) -> Self:
        scaled = (self.predict(outliers.X), outliers.y)
        predicted, measured = (on_noise_scale(y, self.noise, self.floor) for y in scaled)
        deviation = np.hypot.reduce(measured - predicted) / math.sqrt(len(measured))
        deviation = float(np.fmax(np.nan_to_num(deviation, posinf=0), self.deviation))
        return replace(self, outlier_share=share, outlier_deviation=deviation)

    def is_exact(self, spread: float) -> bool:
        return self.rmse <= 10 * EXACT * spread

    def predict(self, X: Floats) -> Floats:
        """NaN or infinite where the formula is."""
        return values_of(self.program, as_blocks(X))[0, : len(X)]

    def interval(self, X: Floats, coverage: float) -> Floats:
        """Its two ends as rows. They allow for the noise, and for the constants' errors."""
        centre, spread = self._distribution(X)
        reach = self._reach(coverage) * spread
        ends = np.array([centre - reach, centre + reach])
        with np.errstate(over="ignore"):
            return ends if self.noise == ABSOLUTE else self.floor * np.sinh(ends)

    def log_density(self, X: Floats, y: Floats) -> Floats:
        centre, spread = self._distribution(X)
        misses = on_noise_scale(y, self.noise, self.floor) - centre
        stretch = 1.0 if self.noise == ABSOLUTE else np.hypot(y, self.floor)
        peak = -special.betaln(0.5, self.spare / 2) - 0.5 * math.log(self.spare)
        logs = [
            math.log(share)
            - (self.spare + 1) / 2 * np.log1p((misses / (width * spread)) ** 2 / self.spare)
            - math.log(width)
            for share, width in self._parts
        ]
        return np.asarray(peak + np.logaddexp.reduce(logs) - np.log(spread * stretch))

    @property
    def _parts(self) -> list[tuple[float, float]]:
        """The noise is a mixture of Student's t: each one's share, and its width in deviations."""
        share = self.outlier_share
        return [(1 - share, 1.0)] + [(share, self.outlier_deviation / self.deviation)] * (share > 0)

    def _reach(self, coverage: float) -> float:
        """Half the width of a central interval, in deviations."""
        plain = float(special.stdtrit(self.spare, (1 + coverage) / 2))
        if not (self.outlier_share and plain > 0):
            return plain
        shares, widths = np.transpose(self._parts)

        def excess(log_reach: float) -> float:
            tails = special.stdtr(self.spare, -math.exp(log_reach) / widths)
            return float(2 * shares @ tails - (1 - coverage))

        return math.exp(brentq(excess, math.log(plain / 2), math.log(2 * plain * widths[1])))

    def _distribution(self, X: Floats) -> tuple[Floats, Floats]:
        """The centre and the spread of a new measurement, on the noise's scale."""
        program = self.program
        slopes = derivatives_of(program, program.is_constant, as_blocks(X), self.noise, self.floor)
        with np.errstate(all="ignore"):
            shifts = self.root.T @ slopes[:, : len(X)]
            spread = np.hypot.reduce(shifts, axis=0, initial=self.deviation)
        return on_noise_scale(self.predict(X), self.noise, self.floor), spread


def _inverse_root(jacobian: Floats) -> Floats:
    """R for which R R' is the inverse of J'J."""
    size = jacobian.shape[1]
    scales = np.abs(jacobian).max(axis=0, initial=_LEAST_VARIANCE)
    if not size or not np.isfinite(scales).all():
        return np.zeros((size, size))
    jacobian /= scales
    curvatures, directions = np.linalg.eigh(jacobian.T @ jacobian)
    least = _UNDETERMINED * max(curvatures[-1], 1.0)
    root = directions / np.sqrt(np.maximum(curvatures, least)) / scales[:, None]
    return np.asarray(np.nan_to_num(root))


@dataclass(frozen=True, eq=False)
class FormulaFront:
    """One target's formulas by size, the place of the `best`, and the user's own as fitted.

    `relevance` is each input's share of the change that shuffling it makes to the predictions.
    """

    front: tuple[FittedFormula, ...]
    best: int
    relevance: Floats
    given: tuple[FittedFormula, ...] = ()

    @classmethod
    def of(
        cls, formulas: Sequence[FittedFormula], X: Floats, given: Sequence[FittedFormula]
    ) -> Self:
        """The likeliest formula, smaller ones with more error, larger with less."""
        chosen = max(formulas, key=lambda f: (f.score, -f.nodes))
        front: list[FittedFormula] = []
        for formula in sorted(formulas, key=lambda f: (f.nodes, f.rmse)):
            outdoes = formula.nodes < chosen.nodes and formula.rmse <= chosen.rmse
            gains = not front or formula.rmse < _GAIN_ON_THE_FRONT * front[-1].rmse
            if formula is chosen or (gains and not outdoes and formula.nodes != chosen.nodes):
                front.append(formula)
        return cls(tuple(front), front.index(chosen), _relevance(chosen, X), tuple(given))

    @property
    def chosen(self) -> FittedFormula:
        return self.front[self.best]

    def with_outliers(self, data: FormulaData, is_outlier: Bools) -> Self:
        """With those rows, which were not fitted, allowed for in intervals and densities."""
        if not is_outlier.any():
            return self
        outliers = data.only(is_outlier)
        share = float(np.average(is_outlier, weights=data.weights))
        front, given = (
            tuple(formula.with_outliers(outliers, share) for formula in formulas)
            for formulas in (self.front, self.given)
        )
        return replace(self, front=front, given=given)

    def with_given(self, place: int) -> Self:
        return replace(self, front=(self.given[place],), best=0)

    def within(self, nodes: int | None) -> Self:
        """With the largest formula of at most so many nodes as the chosen one."""
        if nodes is None:
            return self
        return replace(self, best=sum(formula.nodes <= nodes for formula in self.front) - 1)


def _relevance(formula: FittedFormula, X: Floats) -> Floats:
    rows = X[:_ROWS_SHUFFLED]
    predictions = formula.predict(rows)
    changes = np.zeros(rows.shape[1])
    for column in formula.program.inputs:
        shuffled = rows.copy()
        shuffled[:, column] = np.random.default_rng(0).permutation(rows[:, column])
        differences = np.abs(formula.predict(shuffled) - predictions)
        changes[column] = np.nan_to_num(differences, posinf=0).mean()
    return changes / (changes.sum() or 1.0)
