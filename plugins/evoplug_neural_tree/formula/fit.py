"""From one target's rows to its front of formulas.

A formula is a sum of terms. A term is a coefficient times factors, and a factor is an input, or a
function of another sum, raised to a power. An input that is very far from zero, such as a Unix
time, is measured from a round number. `functions` may also name a plugin's activation. The budget
for each target is 4,000,000 passes over 100 rows by default.

1. **Operators** add a term, multiply by a bracket or a function, bring in a sine of up to about 200
   periods, drop or alter a part, or regroup. Each looks at 10 inputs at random, and differences of
   inputs are tried only among the first 40.
2. **Fitting** is by Levenberg-Marquardt on up to 1,000 rows, with the exponents free. Those are
   then rounded to whole numbers and halves where that costs little, and idle terms are dropped.
3. **The score** is the log likelihood, less the information that it takes to state the formula and
   its constants. It approximates the log of the formula's posterior probability.
4. **Noise** is absolute, relative, or absolute for small targets and relative for large ones,
   whichever scores best. Under the last two, predictions are medians.
5. **An outlier** is a row that is missed by far more than the noise, and than the rows near it. Up
   to an eighth of the rows can be. If the best formula shows some, the search starts again without
   them. Intervals allow for them, and for the constants' errors.
6. **A pole** within the inputs' ranges rules a formula out, unless it more than halves the error.
   So ``tan(x)`` can be found, but noise does not produce a pole.
7. **The search ends** when the best formula is exact, or has long stood unbeaten and neighbouring
   rows' residuals are unrelated.
8. **Finishing** shortens the best few formulas. A constant becomes a small fraction, perhaps times
   a power of π or under a root, if that is likelier than an arbitrary value so near it. The others
   keep as few digits as leave the fit as good, and their standard errors take the form as known.
   The highest score on up to 10,000 rows is chosen, and refitted on all rows.

For a free run, the search itself predicts one step ahead. Its formulas are then refitted and chosen
on the free run over the first 3,000 rows. Those constants are not made simple, and their standard
errors are still those of one step.

In `units`, unnamed columns are `x0`, `x1`, ... and `y`. Hz, N, Pa, J, W, C, V, F, ohm, S, Wb, T and
H are read as their SI base units, and rad and sr as 1. Any other name is a base unit of its own.
The argument of every function but `abs` has no unit.

In the text of `formulas`:

- A column's name, in quotes if it has spaces, is that input. Any other name is a constant to fit,
  and can stand in one place only.
- A decimal such as 0.3 is a constant to fit, from that value. An exponent that is a simple
  fraction, such as 1.5, stays fixed. A whole number, or `pi`, is exactly that.
- ``+ - * / ** ^``, `sqrt`, `tan` and the default `functions` are as usual.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

import evoplug as ep
from evoplug.estimators import AlgorithmSetting, chosen_algorithm
from evoplug.numerics.arrays import Floats
from evoplug.numerics.scaling import Table
from evoplug.observations import observations
from evoplug_neural_tree.formula import finishing
from evoplug_neural_tree.formula.finishing import Scored
from evoplug_neural_tree.formula.given import fitted_as_given
from evoplug_neural_tree.formula.kernels.codes import ABSOLUTE
from evoplug_neural_tree.formula.language.algebra import simplified
from evoplug_neural_tree.formula.language.expression import FUNCTIONS, Program, Sum, Term, codes_of
from evoplug_neural_tree.formula.language.parsing import parse
from evoplug_neural_tree.formula.language.units import Dimensions
from evoplug_neural_tree.formula.model import FittedFormula, FormulaFront
from evoplug_neural_tree.formula.origins import about, origins_of
from evoplug_neural_tree.formula.search.data import EXACT, FormulaData, typical_sizes
from evoplug_neural_tree.formula.search.problem import Formula, FormulaProblem
from evoplug_neural_tree.formula.search.recipe import Progress, by_fronts, formula_search
from evoplug_neural_tree.formula.search.settling import HasSettled

EVALUATIONS = 4_000_000
MOST_INPUTS = 1000
_FAR_FROM_ZERO = 1000  # Standard deviations, at which any power of an input is a line.
_ROWS_SEARCHED = 1000
_ROWS_COMPARED = 10_000  # On which formulas are snapped and chosen. The choice is fitted to all.
_KEPT_FOR_FINISHING = 0.1  # Of the time.
_CONTENDERS = 8
_WITHIN_REACH = 30.0  # Nats behind the best, which snapping and shortening may make up.


@dataclass(frozen=True)
class FormulaOptions:
    """The user's settings for one search. `running` is passed on to `ep.run`."""

    names: Sequence[str] = ()
    functions: Sequence[str] = tuple(FUNCTIONS)
    dimensions: Dimensions | None = None
    given: Sequence[str] = ()
    evaluations: float = EVALUATIONS
    seconds: float | None = None
    seed: int = 0
    running: Mapping[str, Any] = field(default_factory=dict)
    algorithm: AlgorithmSetting = None


def shuffled_rows(X: Table, y: Table, weights: Floats, seed: int) -> FormulaData:
    """With repeats merged, in an order that does not depend on the one given."""
    positions, counts = observations(np.column_stack([X, y]), weights)
    order = np.random.default_rng(seed).permutation(len(positions))
    rows = positions[order]
    return FormulaData.of(
        np.asarray(X[rows], float), np.asarray(y[rows], float), counts[order], rows
    )


class FormulaSearch:
    """It searches a sample of the rows, in units of each column's typical size.

    `starts` join the user's formulas in the first population.
    """

    def __init__(
        self, everything: FormulaData, options: FormulaOptions, starts: Sequence[Sum] = ()
    ) -> None:
        if (n_inputs := everything.X.shape[1]) > MOST_INPUTS:
            raise ValueError(
                f"{n_inputs:,} inputs are above the limit of {MOST_INPUTS:,}. Use fewer columns."
            )
        self.options = options
        self.everything = everything
        self.compared = everything.first(_ROWS_COMPARED)
        self.sample = everything.first(_ROWS_SEARCHED)
        # A shift would have a unit, which constants lack.
        self.origins = origins_of(self.sample.X, math.inf if options.dimensions else _FAR_FROM_ZERO)
        self.x_units = typical_sizes(self.sample.X - self.origins)
        self.y_unit = float(self.sample.floors[ABSOLUTE])
        self.algorithm = chosen_algorithm(options.algorithm, formula_search())
        self.given = list(map(self._as_given, options.given))
        self.starts = [*starts, *(formula.terms for formula in self.given)]

    @cached_property
    def problem(self) -> FormulaProblem:
        sample = self.sample
        X = (sample.X - self.origins) / self.x_units
        data = FormulaData.of(X, sample.y / self.y_unit, sample.weights)
        starts = [simplified(about(terms, [-o for o in self.origins])) for terms in self.starts]
        starts = [finishing.rescaled(terms, self.x_units, 1 / self.y_unit) for terms in starts]
        functions = codes_of(self.options.functions)
        return FormulaProblem(data, self.x_units, functions, self.options.dimensions, tuple(starts))

    def run(self, *hooks: Any) -> ep.Result:
        options = self.options
        return ep.run(
            self.problem,
            self.algorithm,
            seed=options.seed,
            evaluations=options.evaluations,
            seconds=options.seconds and (1 - _KEPT_FOR_FINISHING) * options.seconds,
            hooks=[HasSettled(self.problem), *hooks],
            **options.running,
        )

    def in_data_units(self, formula: Formula) -> Sum:
        terms = finishing.rescaled(formula.terms, 1 / self.x_units, self.y_unit)
        return about(finishing.conventional(terms), self.origins)

    def front(self, result: ep.Result) -> FormulaFront:
        """The run's formulas in the data's units, shortened, snapped and chosen among."""
        problem = self.algorithm.as_scored(self.problem)
        formulas = []
        for formula, score in _finalists(result, problem):
            forms = [self.in_data_units(formula)]
            if any(self.origins):  # The law may not need them.
                forms.append(finishing.without_origins(forms[0], formula.noise, self.compared))
            for form in forms:
                terms, cost = finishing.snapped(form, formula.noise, self.compared)
                fitted = FittedFormula.of(terms, self.compared, cost)
                formulas.append(replace(fitted, score=score) if problem.has_own_score else fitted)
        if not problem.has_own_score:
            units = self.options.dimensions
            formulas += [f for f in self.given if not units or units.allows(f.terms)]
        formulas = [formula for formula in formulas if formula.score > -math.inf]
        formulas = formulas or [FittedFormula.of(_mean_of(self.compared), self.compared)]
        rough = FormulaFront.of(formulas, self.compared.X, self.given)
        front = [
            self._rounded(self._fitted_to_all(f), self.everything)
            if f is rough.chosen
            else self._rounded(f, self.compared)
            for f in rough.front
        ]
        return replace(rough, front=tuple(front))

    def _as_given(self, text: str) -> FittedFormula:
        terms = parse(text, self.options.names, self.everything.positive)
        terms = fitted_as_given(terms, self.sample)
        formula = FittedFormula.of(_refitted(terms, self.compared), self.compared)
        if formula.score == -math.inf:
            raise ValueError(
                f"The formula {text!r:.80} is undefined on some rows, or has as many constants as "
                f"there are rows. Give decimals from which its constants can start."
            )
        return self._rounded(formula, self.compared)

    def _fitted_to_all(self, formula: FittedFormula) -> FittedFormula:
        if self.everything is self.compared:
            return formula
        return replace(formula, terms=_refitted(formula.terms, self.everything, formula.noise))

    def _rounded(self, formula: FittedFormula, data: FormulaData) -> FittedFormula:
        terms = finishing.with_fewest_digits(formula.terms, formula.noise, data)
        return replace(FittedFormula.of(terms, data), score=formula.score)


def _mean_of(data: FormulaData) -> Sum:
    mean = float(np.average(data.y, weights=data.weights))
    return (Term((), mean),) if mean else ()


def _refitted(terms: Sum, data: FormulaData, noise: int | None = None) -> Sum:
    program = Program(terms)
    noise = data.assess(program).noise if noise is None else noise
    return data.refitted(program, noise).terms


def _finalists(result: ep.Result, problem: FormulaProblem) -> list[Scored]:
    """The front of all rounds, and the formulas that could still come first, shortened."""
    state = result.state
    is_hurried = result.stopped_by in ("seconds", "interrupt")
    pool = [*state.population, state.best]
    for progress in state.part_states.values():
        pool += progress.archived if isinstance(progress, Progress) else []
    best = Scored(state.best.genome, state.best.score)
    if not is_hurried and EXACT < problem.data.assess(best.formula.program).error < math.inf:
        pool += [ep.Individual(*rival) for rival in finishing.reshaped(best, problem)]
    scored = [Scored(one.genome, one.score) for one in by_fronts(pool, len(pool))]
    scored = [one for one in scored if one.score > -math.inf]
    finalists: list[Scored] = []
    for one in sorted(scored, key=lambda one: (one.formula.size, -one.score)):
        if not finalists or one.score > finalists[-1].score:
            finalists.append(one)
    contenders = sorted(scored, key=lambda one: -one.score)[: 1 if is_hurried else _CONTENDERS]
    seen: set[bytes] = set()
    for one in contenders:
        if one.score > contenders[0].score - _WITHIN_REACH:
            finalists += [one, finishing.shortened(one, problem, seen)]
    return list({one.formula.program.form: one for one in finalists}.values())
