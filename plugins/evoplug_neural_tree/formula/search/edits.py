"""Moves that shrink a formula, or change a part that it has."""

import math
from dataclasses import dataclass
from itertools import islice

import numpy as np

from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.formula.kernels.codes import GROUP
from evoplug_neural_tree.formula.language.algebra import raised
from evoplug_neural_tree.formula.language.evaluating import values_of
from evoplug_neural_tree.formula.language.expression import (
    Factor,
    Program,
    Sum,
    Term,
    factors_in,
    scaled,
)
from evoplug_neural_tree.formula.language.rewrites import rewrites
from evoplug_neural_tree.formula.search.operators import (
    EXPONENTS,
    SHARE_WIDENED,
    AddTerm,
    Move,
    Multiply,
    Wave,
)
from evoplug_neural_tree.formula.search.problem import Formula, FormulaProblem
from evoplug_neural_tree.formula.search.shapes import reshapings
from evoplug_neural_tree.formula.search.suggestions import (
    any_of,
    widened,
)

_QUICK_STEPS = 5


@dataclass(frozen=True)
class Drop(Move):
    """Removes a term or a factor, or takes a function off its argument."""

    def changed(
        self, formula: Formula, problem: FormulaProblem, rng: np.random.Generator
    ) -> Formula | None:
        program = formula.program
        node = any_of(program.term_nodes + program.sum_nodes[1:], rng)
        if rng.random() < 0.25 and program.factor_nodes:
            node = any_of(program.factor_nodes, rng)
        part = program.parts[node]
        if type(part) is Factor and part.code < GROUP and rng.random() < 0.3:
            terms = program.replacing(node, part._replace(code=GROUP))
        else:
            terms = without(program, node, problem.data.blocks[:1])
        if not (terms := problem.tidied(terms)):
            return None
        if rng.random() < SHARE_WIDENED:
            program = Program(terms)
            node = any_of(program.term_nodes, rng)
            terms = program.replacing(node, widened(program.parts[node], problem, rng))
        return Formula(terms, formula.noise, rng.random() < 0.1)


def without(program: Program, node: int, blocks: Floats) -> Sum:
    """The formula less a term, or with a factor's median in its place."""
    part = program.parts[node]
    if type(part) is Term:
        return program.replacing(node)
    values = np.sort(values_of(program, blocks, [node])[0])
    typical = raised(values[len(values) // 2], part.exponent)
    constant = Term((), typical if 0 < abs(typical) < math.inf else 1.0)
    return program.replacing(node, Factor(GROUP, (constant,)))


@dataclass(frozen=True)
class Replace(Move):
    """Drops a part, refits, and grows another, since the formula between may not survive."""

    def changed(
        self, formula: Formula, problem: FormulaProblem, rng: np.random.Generator
    ) -> Formula | None:
        if not (smaller := Drop().changed(formula, problem, rng)):
            return None
        program = smaller.program
        blocks = problem.data.blocks[:1]
        fitted = problem.data.fit(program, formula.noise, _QUICK_STEPS, 0.5, blocks=blocks)
        if not (terms := problem.tidied(program.with_values(fitted.values.tolist()))):
            return None
        grow = any_of((AddTerm(), AddTerm(), Multiply(), Multiply(), Wave()), rng)
        return grow.changed(Formula(terms, formula.noise), problem, rng)


@dataclass(frozen=True)
class Alter(Move):
    """Changes an exponent, a function or an input, or frees all of a term's exponents."""

    def changed(
        self, formula: Formula, problem: FormulaProblem, rng: np.random.Generator
    ) -> Formula | None:
        program = formula.program
        kind = rng.random()
        if kind < 0.3 or not program.factor_nodes:
            node = any_of(program.term_nodes, rng)
            terms = program.replacing(node, widened(program.parts[node], problem, rng))
            return Formula(terms, formula.noise, rng.random() < 0.1)
        # A fitted exponent often stands in for something else.
        unrounded = [node for node in program.factor_nodes if program.is_constant[node]]
        node = any_of(program.factor_nodes + 2 * (program.sum_nodes[1:] + unrounded), rng)
        factor = program.parts[node]
        if kind < (0.6 if factor.terms else 0.45):
            changed = self._with_other_exponent(factor, rng)
        elif factor.code >= 0:
            changed = Factor(int(rng.integers(problem.n_inputs)), (), factor.exponent)
            if rng.random() < 0.5:
                shift = Term(
                    (), any_of((0.1, -0.1, 1.0), rng) * abs(problem.data.X[0, factor.code])
                )
                changed = Factor(GROUP, (shift, Term((Factor(factor.code),))), factor.exponent)
            elif problem.library and rng.random() < 0.6:
                family = any_of(problem.library, rng)
                related = [f for f in family if factor.to(1.0) in factors_in(f.terms)]
                changed = any_of(related or family, rng).to(round(factor.exponent) or 1.0)
        else:
            changed = factor._replace(code=any_of((GROUP, *problem.functions), rng))
        return Formula(program.replacing(node, changed), formula.noise, rng.random() < 0.1)

    def _with_other_exponent(self, factor: Factor, rng: np.random.Generator) -> Factor:
        if factor.code >= 0:
            return factor.to(round(factor.exponent) + any_of((1.0, -1.0), rng))
        exponent = any_of(EXPONENTS, rng)
        first, *others = factor.terms
        if factor.code != GROUP or rng.random() < 0.3:
            return factor.to(exponent)
        # To first order in the other terms, this keeps the bracket's shape.
        ratio = factor.exponent / exponent
        lead = Factor(GROUP, (first,), factor.exponent - exponent)
        bracket = Factor(GROUP, (first, *scaled(tuple(others), ratio)), exponent)
        return Factor(GROUP, (Term((lead, bracket)),))


@dataclass(frozen=True)
class Reshape(Move):
    """Puts another function of the same product in place of a factor, or of the whole sum."""

    def changed(
        self, formula: Formula, problem: FormulaProblem, rng: np.random.Generator
    ) -> Formula | None:
        program = formula.program
        node = any_of(program.sum_nodes, rng)
        forms = reshapings(program, node, problem.data.blocks[:1], problem.functions, rng)
        terms = next(islice(forms, int(rng.geometric(0.3)) - 1, None), None)
        if not (terms := terms and problem.tidied(terms)):
            return None
        return Formula(terms, formula.noise, rng.random() < 0.1)


@dataclass(frozen=True)
class Regroup(Move):
    """Takes a common factor out, multiplies brackets out, or recognises a square."""

    def changed(
        self, formula: Formula, problem: FormulaProblem, rng: np.random.Generator
    ) -> Formula | None:
        forms = list(rewrites(formula.program, problem.functions))
        if not (forms and (terms := problem.tidied(any_of(forms, rng)))):
            return None
        return Formula(terms, formula.noise, formula.needs_all_rows)
