"""Difference equations: formulas that are run on their own outputs, and fitted so."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtbtrs
from scipy.optimize import least_squares

from evoplug.models import Feedback
from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.formula.finishing import conventional, roundings
from evoplug_neural_tree.formula.kernels.codes import ABSOLUTE, GROUP, PLANES, TARGETS
from evoplug_neural_tree.formula.kernels.free_run import free_run
from evoplug_neural_tree.formula.language.algebra import simplified
from evoplug_neural_tree.formula.language.evaluating import as_blocks, derivatives_of, values_of
from evoplug_neural_tree.formula.language.expression import Factor, Program, Sum, Term, loosened
from evoplug_neural_tree.formula.language.printing import is_readable
from evoplug_neural_tree.formula.model import FittedFormula, FormulaFront
from evoplug_neural_tree.formula.search.data import FormulaData

_MOST_ROWS = 3000
_MOST_REFITTED = 8
_MOST_SUMMARIES = 4  # Every second one, from the longest.
_STEPS = 15
_WORST_MISS = 10.0  # Of the target's spread. A run that blows up counts as missing by this.
_ROUNDING_LOSS = 0.005  # Of the squared error.
_SHORT_RUN = 16  # Rows, after which a formula that blows up is at first restarted.
_NUDGE = 1e-6  # Of the target's spread, for the slope by an earlier output.
_ROOT = np.zeros(1, np.int32)


def _as_steps(X: Floats) -> Floats:
    """Paths x rows x inputs as a block for each row."""
    n_paths, n_rows, n_inputs = X.shape
    blocks = np.zeros((n_rows, 2 * n_inputs - TARGETS, n_paths))
    blocks[:, :n_inputs] = inputs = X.transpose(1, 2, 0)
    np.log2(np.abs(inputs), out=blocks[:, n_inputs : 2 * n_inputs], where=inputs != 0)
    return blocks


def simulate(formulas: Sequence[Sum], X: Floats, loops: Ints, shocks: Floats | None) -> Floats:
    """Each array is paths x rows x columns, and there is a formula for each output."""
    n_paths, n_rows, _ = X.shape
    outputs = np.zeros((n_rows, len(formulas), n_paths))
    if shocks is not None:
        outputs += shocks.transpose(1, 2, 0)
    program = Program((Term(tuple(Factor(GROUP, terms) for terms in formulas)),))
    roots = np.array(program.children(1), np.int32)
    ages = np.arange(n_rows, dtype=np.int32)
    work = np.empty((PLANES, len(program), n_paths))
    loops = np.array(loops, np.int32)
    free_run(program.nodes, program.values, roots, _as_steps(X), ages, loops, work, outputs)
    return outputs.transpose(2, 0, 1)


class _Run(NamedTuple):
    """A formula, and its misses in free run as shares of the target's spread."""

    terms: Sum
    misses: Floats

    @property
    def squares(self) -> float:
        return float(self.misses @ self.misses)


class Record:
    """One output's rows in time order. Other outputs' lags are taken as measured."""

    def __init__(
        self, X: Floats, y: Floats, weights: Floats, feedback: Feedback, output: int
    ) -> None:
        first = int(np.argmax(weights > 0))
        rows = slice(first, first + _MOST_ROWS)
        self.steps = _as_steps(X[None, rows])
        self.X = self.steps[:, : X.shape[1], 0]  # As the last run left it.
        self.measured = X[rows]
        self.y = y[rows]
        self.spread = float(y.std()) or 1.0
        self.roots = np.sqrt(weights[rows] / weights[rows].mean())
        self.loops = np.array(feedback.loops[feedback.loops[:, 2] == output] * [1, 1, 0], np.int32)
        ages = np.minimum(feedback.ages[rows], np.arange(len(self.y)))
        self.ages = np.array(ages % feedback.horizon if feedback.horizon else ages, np.int32)

    def misses(self, program: Program, ages: Ints) -> Floats:
        outputs = np.zeros((len(self.y), 1, 1))
        work = np.empty((PLANES, len(program), 1))
        self.steps[:] = _as_steps(self.measured[None])
        free_run(program.nodes, program.values, _ROOT, self.steps, ages, self.loops, work, outputs)
        with np.errstate(all="ignore"):
            shares = np.nan_to_num((outputs.ravel() - self.y) / self.spread, nan=_WORST_MISS)
        return np.asarray(shares.clip(-_WORST_MISS, _WORST_MISS))

    def slopes(self, program: Program, ages: Ints) -> Floats:
        """Rows x constants, of the run that `misses` last made.

        A constant moves an output directly and through the earlier outputs, which is a banded
        triangular system of equations.
        """
        n_rows = len(self.y)
        blocks = as_blocks(self.X)
        direct = derivatives_of(program, program.is_constant, blocks, ABSOLUTE, 1.0)[:, :n_rows]
        outputs = values_of(program, blocks)[0, :n_rows]
        loops = [
            (c, lag) for c, lag, _ in self.loops.tolist() if c in program.inputs and lag < n_rows
        ]
        bands = np.zeros((1 + max((lag for _, lag in loops), default=0), n_rows))
        nudge = _NUDGE * self.spread
        for column, lag in loops:
            nudged = self.X.copy()
            nudged[:, column] += nudge
            gains = (values_of(program, as_blocks(nudged))[0, :n_rows] - outputs) / nudge
            bands[lag, :-lag] -= np.where(lag <= ages, gains, 0.0)[lag:]
        return np.asarray(dtbtrs(bands, direct.T, uplo="L", diag="U")[0] / self.spread)

    def refitted(self, terms: Sum) -> _Run:
        program = Program(terms)
        if program.is_constant.any():
            if np.abs(self.misses(program, self.ages)).max() == _WORST_MISS:
                program = self._fitted(program, self.ages % _SHORT_RUN)
            program = self._fitted(program, self.ages)
        best = self._run(program)
        rounded = map(self._run, roundings(program, self.spread))
        return next((r for r in rounded if r.squares <= (1 + _ROUNDING_LOSS) * best.squares), best)

    def described(self, run: _Run, data: FormulaData, score: float) -> FittedFormula:
        rmse = self.spread * math.sqrt(run.squares / len(self.y))
        return replace(FittedFormula.of(run.terms, data), rmse=rmse, score=score)

    def _run(self, program: Program) -> _Run:
        return _Run(program.terms, self.roots * self.misses(program, self.ages))

    def _fitted(self, start: Program, ages: Ints) -> Program:
        is_free = start.is_constant
        units = start.values[is_free]
        program = copy.copy(start)
        program.values = start.values.copy()
        is_tame = np.ones(len(self.y), np.bool_)

        def residuals(multiples: Floats) -> Floats:
            program.values[is_free] = units * multiples
            misses = self.misses(program, ages)
            is_tame[:] = np.abs(misses) < _WORST_MISS
            return np.asarray(self.roots * misses)

        def jacobian(_: Floats) -> Floats:  # SciPy asks at the point that it last tried.
            slopes = self.slopes(program, ages) * units * self.roots[:, None]
            return np.where(is_tame[:, None] & (np.abs(slopes) < 1e100), slopes, 0.0)

        with np.errstate(all="ignore"):
            multiples = least_squares(
                residuals, np.ones(len(units)), jacobian, x_scale="jac", ftol=1e-3, max_nfev=_STEPS
            ).x
        program.values[is_free] = units * multiples
        return Program(start.with_values(program.values.tolist()))


def summary_in_free_run(
    summary: FormulaFront, record: Record, data: FormulaData, names: Sequence[str]
) -> FormulaFront:
    """With constants for the free run. Of those that can still be read, the closest is chosen."""
    starts = summary.front[:1] + summary.front[:0:-2][:_MOST_SUMMARIES]
    runs = [record.refitted(formula.terms) for formula in starts]
    runs = runs[:1] + [run for run in runs[1:] if is_readable(run.terms, names)]
    fitted = [record.described(run, data, -run.squares) for run in runs]
    return FormulaFront.of(fitted, data.X, ())


def refitted_in_free_run(formulas: FormulaFront, record: Record, data: FormulaData) -> FormulaFront:
    """The front of formulas that predict one step, with constants and a choice for the free run.

    Noise in the measured outputs biases a one-step fit, and lends it terms that only filter that
    noise. So the choice is made anew, and loses each term that the free run does not need.
    """
    if formulas.chosen.is_exact(record.spread):
        return formulas
    starts = formulas.front[: formulas.best + 2][-_MOST_REFITTED:]
    runs = [record.refitted(conventional(loosened(formula.terms))) for formula in starts]
    closest = min(runs, key=lambda run: run.squares).misses
    persistence = max(float(closest[1:] @ closest[:-1] / (closest @ closest + 1e-300)), 0.0)
    observations = max(len(closest) * (1 - persistence) / (1 + persistence), min(len(closest), 50))

    def score(run: _Run) -> float:
        cost, constants = Program(run.terms).description(data.input_cost)
        log_error = 0.5 * math.log(run.squares / len(closest) + 1e-300)
        return -observations * log_error - cost - constants * (0.5 * math.log(observations) + 1)

    best = max(runs, key=score)
    while True:
        program = Program(best.terms)
        smaller = [simplified(program.replacing(node)) for node in program.term_nodes]
        trials = [record.refitted(conventional(terms)) for terms in smaller if terms]
        runs += trials
        if not trials or score(challenger := max(trials, key=score)) <= score(best):
            break
        best = challenger
    fitted = [record.described(run, data, score(run)) for run in runs]
    return FormulaFront.of(fitted, data.X, formulas.given)
