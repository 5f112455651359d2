"""Moves that grow a formula. Their children are drafts, whose constants a refiner must fit.

The bare shares in these moves only spread the tries among their variants.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

import evoplug as ep
from evoplug_neural_tree.formula.kernels.codes import COS, EXP, GROUP, SIN
from evoplug_neural_tree.formula.language.evaluating import values_of
from evoplug_neural_tree.formula.language.expression import (
    Factor,
    Program,
    Sum,
    Term,
)
from evoplug_neural_tree.formula.search.problem import Formula, FormulaProblem
from evoplug_neural_tree.formula.search.shapes import best_shape, best_term
from evoplug_neural_tree.formula.search.suggestions import (
    Suggestion,
    any_of,
    suggest,
    tangent_space,
    widened,
)

EXPONENTS = (
    -1.0,
    -1.0,
    -1.0,
    1.0,
    1.0,
    0.5,
    -0.5,
    2.0,
    -2.0,
)  # Of brackets, as often as they come.
SHARE_WIDENED = 0.5  # Of new terms, whose fit may then bring in any input.


@dataclass(frozen=True)
class Move:
    """An operator that edits one formula."""

    genome_type: ClassVar[type] = Formula
    arity: ClassVar[int] = 1
    reversible: ClassVar[bool] = False

    def propose(
        self, parents: Sequence[Formula], problem: FormulaProblem, rng: np.random.Generator
    ) -> ep.Proposal | None:
        child = self.changed(parents[0], problem, rng)
        return _offer(child, problem, rng)

    def changed(
        self, formula: Formula, problem: FormulaProblem, rng: np.random.Generator
    ) -> Formula | None:
        raise NotImplementedError


def _offer(
    child: Formula | None, problem: FormulaProblem, rng: np.random.Generator
) -> ep.Proposal | None:
    if child and problem.dimensions:
        terms = problem.dimensions.repaired(child.terms, rng)
        child = Formula(terms, child.noise, child.needs_all_rows)
    if child is None or problem.log_prior(child) < 0 or not np.isfinite(child.program.values).all():
        return None
    return ep.Proposal((child,))


def _maybe_widened(term: Term, problem: FormulaProblem, rng: np.random.Generator) -> Term:
    return widened(term, problem, rng) if rng.random() < SHARE_WIDENED else term


def _term_site(
    formula: Formula, problem: FormulaProblem, rng: np.random.Generator
) -> tuple[Program, int]:
    """A term to multiply, which may be a whole sum in brackets, and the program that holds it."""
    program = formula.program
    node = any_of(program.term_nodes, rng)
    owner = program.links[node][1]
    siblings = program.parts[owner].terms
    if len(siblings) > 1 and rng.random() < 0.35:
        term = _maybe_widened(Term((Factor(GROUP, siblings),)), problem, rng)
        return Program(program.with_sum(owner, (term,))), owner + 1
    if rng.random() < SHARE_WIDENED:
        return Program(program.replacing(node, widened(program.parts[node], problem, rng))), node
    return program, node


def _with_factor(program: Program, node: int, factor: Factor, problem: FormulaProblem) -> Sum:
    """The term at `node` times `factor`, over that factor's typical size."""
    values = np.sort(values_of(Program((Term((factor,)),)), problem.data.blocks[:1])[0])
    low, middle, high = values[[len(values) // 5, len(values) // 2, -1 - len(values) // 5]].tolist()
    typical = middle if low * high > 0 else (high - low) / 2
    multiple = 1 / typical if 0 < abs(typical) < math.inf else 1.0
    return program.replacing(node, program.parts[node].times(multiple, factor))


@dataclass(frozen=True)
class AddTerm(Move):
    """Adds to one of the sums a product that would explain much of the residual."""

    def changed(
        self, formula: Formula, problem: FormulaProblem, rng: np.random.Generator
    ) -> Formula | None:
        program = formula.program
        node = any_of(program.sum_nodes, rng)
        if not (suggestion := suggest(formula, program, node, problem, rng)):
            return None
        # A full step could leave the domain of a function around the sum.
        step = any_of((1.0, 0.3, 0.01), rng) if node else 0.01
        term = Term(suggestion.factors, suggestion.coefficient)
        if suggestion.factors and rng.random() < 0.25:
            values = values_of(Program((term,)), suggestion.blocks)[0]
            term = best_term(suggestion.space, term, values, problem.functions, rng) or term
        term = _maybe_widened(term.times(step), problem, rng)
        terms = program.with_sum(node, (*program.parts[node].terms, term))
        return Formula(terms, formula.noise, suggestion.needs_all_rows)


@dataclass(frozen=True)
class Multiply(Move):
    """Multiplies a term by a power of ``1 + c*p``, or by a function of such a product p."""

    def changed(
        self, formula: Formula, problem: FormulaProblem, rng: np.random.Generator
    ) -> Formula | None:
        program, node = _term_site(formula, problem, rng)
        suggestion = suggest(formula, program, node, problem, rng)
        if not (suggestion and suggestion.factors and 0 < suggestion.size < math.inf):
            return None
        if not (factor := self._factor(suggestion, problem, rng)):
            return None
        terms = _with_factor(program, node, factor, problem)
        return Formula(terms, formula.noise, suggestion.needs_all_rows)

    def _factor(
        self, suggestion: Suggestion, problem: FormulaProblem, rng: np.random.Generator
    ) -> Factor | None:
        unit = _maybe_widened(Term(suggestion.factors, 1 / suggestion.size), problem, rng)
        slope = suggestion.coefficient * suggestion.size
        kind = rng.random()
        if kind < 0.1 and any(factor.code < 0 for factor in unit.factors):
            return Factor(GROUP, (Term(suggestion.factors),))
        if kind < 0.38:
            exponent = any_of(EXPONENTS, rng)
            start = max(-0.3, min(slope / exponent, 3.0))
            if rng.random() < 0.3:
                start = any_of((1.0, 1.0, 3.0, -0.1, -1.0), rng)
            return Factor(GROUP, (Term(), unit.times(start)), exponent)
        if kind < 0.48 and EXP in problem.functions:
            return Factor(EXP, (unit.times(max(-3.0, min(slope, 3.0))),))
        if rng.random() < 0.3:  # The test cannot tell a product from its reciprocal or its root.
            power = any_of((-1.0, -1.0, 2.0), rng)
            unit = Term(tuple([factor.to(power * factor.exponent) for factor in unit.factors]))
        values = values_of(Program((unit,)), suggestion.blocks)[0]
        return best_shape(suggestion.space, unit, values, problem.functions, rng)


@dataclass(frozen=True)
class Wave(Move):
    """Brings in a sine, whose frequency comes from a scan, since gradients do not find one."""

    def changed(
        self, formula: Formula, problem: FormulaProblem, rng: np.random.Generator
    ) -> Formula | None:
        if not (SIN in problem.functions or COS in problem.functions):
            return None
        is_added = rng.random() < 0.3
        program = formula.program
        node = any_of(program.sum_nodes, rng)
        carrier = Term()
        if not is_added:
            program, node = _term_site(formula, problem, rng)
        elif rng.random() < 0.5:
            carrier = Term((Factor(int(rng.integers(problem.n_inputs))),))
        if not (suggestion := suggest(formula, program, node, problem, rng, carrier)):
            return None
        kind = rng.random()
        wave = self._wave(suggestion, not is_added and kind < 0.25, problem, rng)
        if is_added:
            term = _maybe_widened(carrier.times(suggestion.coefficient, wave), problem, rng)
            others = program.parts[node].terms if node or kind < 0.7 else ()
            terms = program.with_sum(node, (*others, term))
        elif kind < 0.65:
            terms = _with_factor(program, node, wave, problem)
        else:
            exponent = any_of((1.0, 1.0, 1.0, *EXPONENTS), rng)
            depth = suggestion.coefficient if exponent == 1 else min(suggestion.coefficient, 0.6)
            term = _maybe_widened(Term((wave,), math.copysign(depth, exponent)), problem, rng)
            terms = _with_factor(program, node, Factor(GROUP, (Term(), term), exponent), problem)
        return Formula(terms, formula.noise, suggestion.needs_all_rows)

    def _wave(
        self, suggestion: Suggestion, is_squared: bool, problem: FormulaProblem,
        rng: np.random.Generator,
    ) -> Factor:  # fmt: skip
        frequency = suggestion.frequency
        phase = suggestion.phase
        if is_squared:  # 2 sin(z/2 + pi/4)**2 = 1 + sin(z)
            frequency /= 2
            phase = phase / 2 + math.pi / 4
        angle = Term(suggestion.factors, frequency)
        if rng.random() < 0.25:
            angle = widened(angle, problem, rng)
        code = SIN if SIN in problem.functions else COS
        return Factor(
            code, (Term((), phase - (code == COS) * math.pi / 2), angle), 1.0 + is_squared
        )


@dataclass(frozen=True)
class Wrap(Move):
    """Applies a function or a power to a sum, or to some of a term's factors."""

    def changed(
        self, formula: Formula, problem: FormulaProblem, rng: np.random.Generator
    ) -> Formula | None:
        program, node = _term_site(formula, problem, rng)
        term = program.parts[node]
        chance = any_of((1.0, 0.5), rng)
        inside = tuple([factor for factor in term.factors if rng.random() < chance])
        if not any(factor.exponent for factor in inside):
            return None
        blocks = problem.data.blocks[:1]
        values = values_of(Program((Term(inside),)), blocks)[0]
        largest = float(values[np.abs(values).argmax()])
        space = tangent_space(formula.noise, program, node, problem, blocks, rng.random() < 0.7)
        if space is None or not 0 < abs(largest) < math.inf:
            return None
        kind = rng.random()
        if kind < 0.2:  # A root or a reciprocal of its inverse, to which a constant is added.
            exponent = any_of((0.5, -1.0, -0.5, 2.0), rng)
            inverse = Factor(GROUP, (Term(inside, 1 / largest),), 1 / exponent)
            factor: Factor | None = Factor(GROUP, (Term((), 0.01), Term((inverse,))), exponent)
        else:
            factor = best_shape(space, Term(inside), values, problem.functions, rng, kind < 0.75)
        if factor is None:
            return None
        if kind < 0.75:
            outside = tuple([other for other in term.factors if other not in inside])
            size = float(np.sort(np.abs(values))[len(values) // 2])
            rest = Term(outside, term.coefficient * math.copysign(size, largest))
            program = Program(program.replacing(node, rest))
        return Formula(_with_factor(program, node, factor, problem), formula.noise)


@dataclass(frozen=True)
class Crossover:
    """Multiplies a term by one of the other parent's factors, or adds one of its terms to a sum."""

    genome_type: ClassVar[type] = Formula
    arity: ClassVar[int] = 2
    reversible: ClassVar[bool] = False

    def propose(
        self, parents: Sequence[Formula], problem: FormulaProblem, rng: np.random.Generator
    ) -> ep.Proposal | None:
        formula, donor = parents
        part = donor.program.parts[
            any_of(donor.program.sum_nodes[1:] * 2 + donor.program.term_nodes, rng)
        ]
        if type(part) is Term:
            program = formula.program
            node = any_of(program.sum_nodes, rng)
            terms = program.with_sum(node, (*program.parts[node].terms, part.times(0.1)))
        else:
            program, node = _term_site(formula, problem, rng)
            term = program.parts[node]
            if rng.random() < 0.5:
                inputs = tuple([factor for factor in term.factors if factor.code >= 0])
                program = Program(program.replacing(node, term._replace(factors=inputs)))
            terms = _with_factor(program, node, part, problem)
        return _offer(Formula(terms, formula.noise), problem, rng)
