"""Difference equations: formulas that are run on their own outputs, and fitted so."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from evoplug.models import Feedback
from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.formula.finishing import conventional
from evoplug_neural_tree.formula.kernels.codes import GROUP, PLANES, TARGETS
from evoplug_neural_tree.formula.kernels.free_run import free_run
from evoplug_neural_tree.formula.language.algebra import simplified
from evoplug_neural_tree.formula.language.expression import Factor, Program, Sum, Term, loosened
from evoplug_neural_tree.formula.model import FittedFormula, FormulaFront
from evoplug_neural_tree.formula.search.data import FormulaData

_MOST_ROWS = 3000
_MOST_REFITTED = 8
_STEPS = 12
_WORST_MISS = 10.0  # Of the target's spread. A run that blows up counts as missing by this.
_DIGITS = 6


def _as_steps(X: Floats) -> Floats:
    """Paths x rows x inputs as a block for each row."""
    n_paths, n_rows, n_inputs = X.shape
    blocks = np.zeros((n_rows, 2 * n_inputs - TARGETS, n_paths))
    blocks[:, :n_inputs] = inputs = X.transpose(1, 2, 0)
    np.log2(np.abs(inputs), out=blocks[:, n_inputs : 2 * n_inputs], where=inputs != 0)
    return blocks


def _joined(formulas: Sequence[Sum]) -> tuple[Program, Ints]:
    program = Program((Term(tuple(Factor(GROUP, terms) for terms in formulas)),))
    return program, np.array(program.children(1), np.int32)


def simulate(formulas: Sequence[Sum], X: Floats, loops: Ints, shocks: Floats | None) -> Floats:
    """Each array is paths x rows x columns, and there is a formula for each output."""
    n_paths, n_rows, _ = X.shape
    outputs = np.zeros((n_rows, len(formulas), n_paths))
    if shocks is not None:
        outputs += shocks.transpose(1, 2, 0)
    program, roots = _joined(formulas)
    ages = np.arange(n_rows, dtype=np.int32)
    work = np.empty((PLANES, len(program), n_paths))
    loops = np.array(loops, np.int32)
    free_run(program.nodes, program.values, roots, _as_steps(X), ages, loops, work, outputs)
    return outputs.transpose(2, 0, 1)


class _Run(NamedTuple):
    """A formula, and its misses in free run as shares of the target's spread."""

    terms: Sum
    misses: Floats


class _Record:
    """One output's rows in time order. Other outputs' lags are taken as measured."""

    def __init__(
        self, X: Floats, y: Floats, weights: Floats, feedback: Feedback, output: int
    ) -> None:
        rows = slice(_MOST_ROWS)
        self.blocks = _as_steps(X[None, rows])
        self.y = y[rows]
        self.spread = float(y.std()) or 1.0
        self.roots = np.sqrt(weights[rows] / weights[rows].mean())
        self.loops = np.array(feedback.loops[feedback.loops[:, 2] == output] * [1, 1, 0], np.int32)
        ages = feedback.ages[rows]
        self.ages = np.array(ages % feedback.horizon if feedback.horizon else ages, np.int32)

    def refitted(self, terms: Sum) -> _Run:
        program, roots = _joined([terms])
        is_free = program.is_constant.copy()
        is_free[1] = False
        start = program.values[is_free]
        values = program.values.copy()
        work = np.empty((PLANES, len(program), 1))

        def misses(multiples: Floats) -> Floats:
            values[is_free] = start * multiples
            outputs = np.zeros((len(self.y), 1, 1))
            free_run(
                program.nodes, values, roots, self.blocks, self.ages, self.loops, work, outputs
            )
            shares = np.nan_to_num(
                (outputs.ravel() - self.y).clip(-1e300, 1e300) / self.spread, nan=_WORST_MISS
            )
            return np.asarray(self.roots * shares.clip(-_WORST_MISS, _WORST_MISS))

        multiples = np.ones(len(start))
        with np.errstate(all="ignore"):
            if len(start):
                multiples = least_squares(misses, multiples, ftol=1e-4, max_nfev=_STEPS).x
            final = misses(multiples)
        values[is_free] = [float(f"{value:.{_DIGITS}g}") for value in values[is_free]]
        return _Run(program.with_values(values.tolist())[0].factors[0].terms, final)


def refitted_in_free_run(
    formulas: FormulaFront, X: Floats, y: Floats, weights: Floats, feedback: Feedback, output: int
) -> FormulaFront:
    """The front of formulas that predict one step, with constants and a choice for the free run.

    Noise in the measured outputs biases a one-step fit, and lends it terms that only filter that
    noise. So the choice is made anew, and loses each term that the free run does not need.
    """
    if formulas.chosen.is_exact(float(y.std())):
        return formulas
    record = _Record(X, y, weights, feedback, output)
    data = FormulaData.of(X[weights > 0], y[weights > 0], weights[weights > 0] / weights.mean())
    starts = formulas.front[: formulas.best + 2][-_MOST_REFITTED:]
    runs = [record.refitted(conventional(loosened(formula.terms))) for formula in starts]
    closest = min(runs, key=lambda run: float(run.misses @ run.misses)).misses
    persistence = max(float(closest[1:] @ closest[:-1] / (closest @ closest + 1e-300)), 0.0)
    observations = max(len(closest) * (1 - persistence) / (1 + persistence), min(len(closest), 50))

    def score(run: _Run) -> float:
        cost, constants = Program(run.terms).description(data.input_cost)
        log_error = 0.5 * math.log(np.mean(run.misses**2) + 1e-300)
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
    fitted = [
        replace(
            FittedFormula.of(run.terms, data),
            rmse=record.spread * math.sqrt(np.mean(run.misses**2)),
            score=score(run),
        )
        for run in runs
    ]
    return FormulaFront.of(fitted, data.X, formulas.given)
