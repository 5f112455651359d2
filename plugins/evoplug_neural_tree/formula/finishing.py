"""Turns a search's formulas into ones that a person would write."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.formula.kernels.codes import ABS, ASIN, ATAN, COS, COSH, GROUP, SIN, TANH
from evoplug_neural_tree.formula.language.algebra import raised, simplified
from evoplug_neural_tree.formula.language.constants import likeliest_simple
from evoplug_neural_tree.formula.language.expression import (
    Factor,
    Program,
    Sum,
    Term,
    is_fitted,
    scaled,
)
from evoplug_neural_tree.formula.language.rewrites import rewrites
from evoplug_neural_tree.formula.search.data import EXACT, STEPS, TOLERANCE, FormulaData
from evoplug_neural_tree.formula.search.edits import without
from evoplug_neural_tree.formula.search.problem import Formula, FormulaProblem
from evoplug_neural_tree.formula.search.refiner import pruned
from evoplug_neural_tree.formula.search.shapes import reshapings

_MOST_SHORTENINGS = 12
_MOST_RESHAPED = 4  # Sums.
_SHAPES = 12
# Nats by which a simple value must be likelier than an arbitrary one, since a false one misleads.
_SNAPPING_MARGIN = 0.5
_MARGIN_BESIDE_MEASURED = 2.5
_COST_OF_THE_PLAINEST = 2.0  # Of 1, 2 and a half, which need no such margin.
_FARTHEST_SNAP = 3.5  # Standard errors.
_VAGUEST_SNAP = 0.2  # A constant whose relative error is larger is near many simple values.
_ROUNDING_LOSS = 0.02  # Of the log likelihood, that dropping digits may cost.
_ODD = (SIN, TANH, ASIN, ATAN)
_EVEN = (COS, COSH, ABS)


class Scored(NamedTuple):
    formula: Formula
    score: float


def shortened(start: Scored, problem: FormulaProblem, seen: set[bytes]) -> Scored:
    """Takes each drop, rounding or regrouping that raises the score. It skips the forms `seen`."""
    best = start
    blocks = problem.data.blocks
    for _ in range(_MOST_SHORTENINGS):
        before = best
        for terms in _variants(before.formula.program, problem):
            program = Program(problem.tidied(terms))
            if program.form in seen or len(program) == 1:
                continue
            seen.add(program.form)
            noise = before.formula.noise
            if len(blocks) > 1 and _is_hopeless(program, before.formula, problem.data):
                continue
            formula = Formula(pruned(program.terms, problem, blocks, noise)[0], noise)
            if formula.terms and (score := problem.score([formula])[0]) > best.score:
                best = Scored(formula, score)
        if best is before:
            break
    return best


def _is_hopeless(program: Program, rival: Formula, data: FormulaData) -> bool:
    """Whether it has clearly more error than the rival on one block."""
    block = data.blocks[:1]
    rounding = block.shape[2] * (EXACT * data.spreads[rival.noise]) ** 2
    to_beat = max(data.fit(rival.program, rival.noise, 0, 1.0, blocks=block).squares, rounding)
    return not data.fit(program, rival.noise, 10, 1.0, blocks=block).squares < 1.5 * to_beat


def _variants(program: Program, problem: FormulaProblem) -> Iterator[Sum]:
    yield from rewrites(program, problem.functions)
    for node in range(1, len(program)):
        yield without(program, node, problem.data.blocks[:1])
        part = program.parts[node]
        if type(part) is Factor and part.code < GROUP:
            yield program.replacing(node, part._replace(code=GROUP))
        if type(part) is Factor and is_fitted(part.exponent):
            for other in program.parts[node + 1 :]:  # Equal powers can be gathered in one place.
                if type(other) is Factor and other.code == part.code and is_fitted(other.exponent):
                    yield program.replacing(
                        node, part.to(math.copysign(other.exponent, part.exponent))
                    )
            for parts in (1, 2, 3, 4):
                yield program.replacing(node, part.to(round(parts * part.exponent) / parts))


def reshaped(start: Scored, problem: FormulaProblem) -> list[Scored]:
    """Rivals with other functions, which noise may leave too alike for the search to rank."""
    program = start.formula.program
    noise = start.formula.noise
    blocks = problem.data.blocks
    rng = np.random.default_rng(0)
    rivals = []
    for node in 2 * program.sum_nodes[:_MOST_RESHAPED]:
        for terms in islice(reshapings(program, node, blocks[:1], problem.functions, rng), _SHAPES):
            rival = Program(problem.tidied(terms))
            if len(rival) > 1 and not _is_hopeless(rival, start.formula, problem.data):
                formula = Formula(pruned(rival.terms, problem, blocks, noise)[0], noise)
                rivals.append(Scored(formula, problem.score([formula])[0]))
    return rivals


def rescaled(terms: Sum, multiples: Floats, unit: float = 1.0) -> Sum:
    """`unit` times the formula, with each input multiplied by its entry in `multiples`."""
    result = []
    for term in terms:
        sizes = [raised(multiples[f.code], f.exponent) for f in term.factors if f.code >= 0]
        factors = [f._replace(terms=rescaled(f.terms, multiples)) for f in term.factors]
        result.append(
            Term(tuple(factors), term.coefficient * math.prod(sizes), term.is_exact and not sizes)
        )
    return scaled(tuple(result), unit)


def without_origins(terms: Sum, noise: int, data: FormulaData) -> Sum:
    """With each origin merged into the constant beside it, which is dropped if it is then idle."""
    problem = FormulaProblem(data, np.ones(data.X.shape[1]))
    return conventional(pruned(terms, problem, data.blocks, noise)[0]) or terms


def conventional(terms: Sum) -> Sum:
    """With a coefficient of exactly 1 in each bracket, and few minus signs."""
    result = []
    for term in terms:
        coefficient = term.coefficient
        factors = []
        for code, given, exponent in term.factors:
            inner = conventional(given)
            if code == GROUP and exponent == -1 and (divisor := _lone_divisor(inner)):
                inner = tuple([part.times(1.0, divisor) for part in inner])
                inner = simplified(inner)
                factors.append(divisor)
            if code in (GROUP, ABS) and inner:
                lead = _leading(inner)
                size = abs(lead.coefficient)
                inner = tuple(
                    Term(t.factors, t.coefficient / size, t is lead or (t.is_exact and size == 1))
                    for t in inner
                )
                coefficient *= raised(size, exponent)
            negatives = sum(part.coefficient < 0 for part in inner)
            is_odd = code in (GROUP, *_ODD) and exponent % 1 == 0
            is_tie = 2 * negatives == len(inner) and is_odd and exponent % 2 == 1
            if (is_odd or code in _EVEN) and (
                2 * negatives > len(inner) or (is_tie and coefficient < 0)
            ):
                inner = scaled(inner, -1.0)
                coefficient *= -1 if is_odd and exponent % 2 else 1
            factors.append(Factor(code, inner, exponent))
        is_exact = term.is_exact and abs(coefficient) == abs(term.coefficient)
        result.append(Term(tuple(factors), coefficient, is_exact))
    return tuple(result)


def _lone_divisor(terms: Sum) -> Factor | None:
    """The x of ``1 + c/x``, since people write ``x/(x + c)`` for its reciprocal."""
    if all(term.factors for term in terms):
        return None
    lone = [term.factors[0] for term in terms if len(term.factors) == 1]
    divisors = [factor for factor in lone if factor.code >= 0 and factor.exponent < 0]
    return divisors[0].to(-divisors[0].exponent) if len(divisors) == 1 else None


def _leading(terms: Sum) -> Term:
    """A lone input, as in ``x - 3.2``, unless it only corrects a 1; or else the constant."""
    lone = [t for t in terms if len(t.factors) == 1 and t.factors[0].code >= 0]
    lone = [term for term in lone if term.factors[0].exponent == 1]
    constants = [term for term in terms if not term.factors]
    exact = [term for term in terms if term.is_exact]
    return (exact or lone or constants or [max(terms, key=lambda term: term.coefficient > 0)])[0]


def snapped(terms: Sum, noise: int, data: FormulaData) -> tuple[Sum, float]:
    """With simple constants where those are likelier than others, and the nats that they cost.

    A law with one measured constant is likely to have more, so it needs stronger evidence.
    """
    exact, cost = _snapped(terms, noise, data, 0.0)
    if cost and Program(exact).is_constant.any():
        return _snapped(terms, noise, data, _MARGIN_BESIDE_MEASURED)
    return exact, cost


def _snapped(terms: Sum, noise: int, data: FormulaData, margin: float) -> tuple[Sum, float]:
    program = Program(terms)
    fitted = data.fit(program, noise, STEPS, TOLERANCE)
    program = Program(program.with_values(fitted.values.tolist()))
    spent = 0.0
    refused: set[int] = set()
    while fitted.squares < math.inf:
        variance = _noise_variance(program, fitted.squares, noise, data)
        offers = []
        for node in program.term_nodes:
            value = program.parts[node].coefficient
            error = max(math.sqrt(fitted.variances[node] * variance), EXACT * abs(value))
            if (
                program.is_constant[node]
                and node not in refused
                and error < _VAGUEST_SNAP * abs(value)
            ):
                simple, total = likeliest_simple(value, error)
                gain = math.log(abs(value) / error) - _SNAPPING_MARGIN - total
                gain -= margin * (simple.cost > _COST_OF_THE_PLAINEST)
                if gain > 0 and total - simple.cost < _FARTHEST_SNAP**2 / 2:
                    offers.append((gain, node, math.copysign(simple.value, value), simple.cost))
        if not offers:
            break
        _, node, value, cost = max(offers)
        trial = Program(program.replacing(node, Term(program.parts[node].factors, value, True)))
        refitted = data.fit(trial, noise, STEPS, TOLERANCE)
        if refitted.squares < fitted.squares + _FARTHEST_SNAP**2 * variance:
            program = Program(trial.with_values(refitted.values.tolist()))
            fitted = refitted
            spent += cost
        else:
            refused.add(node)
    return simplified(program.terms, data.positive, keeps_ties=True), spent


def _noise_variance(program: Program, squares: float, noise: int, data: FormulaData) -> float:
    spare = max(len(data.y) - int(program.is_constant.sum()), 1)
    return max(squares / spare, (EXACT * data.spreads[noise]) ** 2)


def with_fewest_digits(terms: Sum, noise: int, data: FormulaData, spare: float = 0.0) -> Sum:
    """Constants rounded to three or more digits: as few as leave the fit as good as it was.

    The squared error may grow by `spare` besides.
    """
    program = Program(terms)
    squares = data.fit(program, noise, 0, TOLERANCE).squares
    allowed = squares + spare + 2 * _ROUNDING_LOSS * _noise_variance(program, squares, noise, data)
    for trial in roundings(program, float(data.y.std())):
        if data.fit(trial, noise, 0, TOLERANCE).squares <= allowed:
            return trial.terms
    return terms


def roundings(program: Program, spread: float) -> Iterator[Program]:
    """With ever more digits in its fitted constants, for a target with this standard deviation."""
    # A constant term that dwarfs the spread needs digits that the others do not.
    extra = [0] * len(program)
    if program.terms and not program.terms[0].factors and spread:
        extra[1] = int(min(17, math.log10(1 + abs(program.terms[0].coefficient) / spread / 10)))
    entries = list(zip(program.values.tolist(), program.is_constant, extra, strict=True))
    for digits in range(3, 17):
        values = [float(f"{v:.{digits + more}g}") if is_free else v for v, is_free, more in entries]
        trial = Program(program.with_values(values))
        if np.array_equal(trial.is_constant, program.is_constant):
            yield trial
