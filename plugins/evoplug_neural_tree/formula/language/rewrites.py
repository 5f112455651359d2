"""Other forms of a formula, which are equal to it or nearly so, and may be shorter."""

import math
from collections.abc import Container, Iterator
from itertools import combinations

from evoplug_neural_tree.formula.kernels.codes import (
    ABS,
    ASIN,
    COS,
    COSH,
    EXP,
    GROUP,
    LOG,
    SIN,
    TANH,
)
from evoplug_neural_tree.formula.language.algebra import exponents_of, product_of, raised
from evoplug_neural_tree.formula.language.expression import (
    Factor,
    Program,
    Sum,
    Term,
    factors_in,
    scaled,
)

_HUGE_EXPONENT = 4.0
_TINY_EXPONENT = 0.2


def rewrites(program: Program, functions: Container[int]) -> Iterator[Sum]:
    """Constants that are nearly alike count as equal, so each form needs refitting."""
    for node in program.sum_nodes:
        terms = program.parts[node].terms
        for other in (*_factorings(terms), *_squares(terms), *_over_one_divisor(terms)):
            yield program.with_sum(node, other)
    for node in program.term_nodes:
        for terms in _expansions(program.parts[node]):
            yield program.replacing(node, *terms)
    for node in program.sum_nodes[1:]:
        for factors in _identities(program.parts[node]):
            codes = {factor.code for factor in factors_in((Term(factors),))}
            if all(code >= GROUP or code in functions for code in codes):
                yield program.replacing(node, *factors)
    yield from _with_shared_arguments(program)


def _expansions(term: Term) -> Iterator[Sum]:
    for place, factor in enumerate(term.factors):
        if factor.code != GROUP:
            continue
        rest = Term((*term.factors[:place], *term.factors[place + 1 :]), term.coefficient)
        if factor.exponent in (1, 2):
            parts = [rest]
            for _ in range(int(factor.exponent)):
                parts = [product_of(part, inner) for part in parts for inner in factor.terms]
            yield tuple(parts)


def _identities(factor: Factor) -> Iterator[tuple[Factor, ...]]:
    code, terms, exponent = factor
    if code in (SIN, COS) and exponent == 2:
        yield (
            _constant(0.5),
            _one_plus(1.0 if code == COS else -1.0, Factor(COS, scaled(terms, 2.0))),
        )
        yield (_one_plus(-1.0, Factor(SIN + COS - code, terms, 2.0)),)
    if code == COS:
        yield (_one_plus(-2.0, Factor(SIN, scaled(terms, 0.5), 2.0)).to(exponent),)
    if code in (SIN, COS) and len(terms) == 1 and [f[::2] for f in terms[0].factors] == [(ASIN, 1)]:
        sine = Factor(GROUP, terms[0].factors[0].terms)
        if code == COS:  # Of twice the angle.
            yield (_one_plus(-2.0, sine.to(2.0)).to(exponent),)
        yield (
            sine.to(exponent) if code == SIN else _one_plus(-1.0, sine.to(2.0)).to(exponent / 2),
        )
    if code == LOG and len(terms) == 1 and terms[0].coefficient > 0:
        logs = [
            Term((Factor(LOG, (Term((f.to(1.0),), 1.0, True),)),), f.exponent)
            for f in terms[0].factors
        ]
        yield (Factor(GROUP, (Term((), math.log(terms[0].coefficient)), *logs), exponent),)
    if code == TANH:
        logistic = _one_plus(1.0, Factor(EXP, scaled(terms, 2.0))).to(-1.0)
        yield (_one_plus(-2.0, logistic).to(exponent),)
    if code == EXP:
        for place, term in enumerate(terms):
            if [inner[::2] for inner in term.factors] == [(LOG, 1)]:
                power = Factor(GROUP, term.factors[0].terms, exponent * term.coefficient)
                yield power, Factor(EXP, (*terms[:place], *terms[place + 1 :]), exponent)
    if code == GROUP and len(terms) == 1 and exponent % 1:
        halves = tuple([inner.to(inner.exponent / 2) for inner in terms[0].factors])
        root = Term(halves, math.sqrt(abs(terms[0].coefficient)))
        yield (Factor(ABS, (root,), 2 * exponent),)
    if code == GROUP and len(terms) == 2:
        yield from _of_two_terms(*terms, exponent)


def _of_two_terms(first: Term, second: Term, exponent: float) -> Iterator[tuple[Factor, ...]]:
    """The functions that a power of ``first + second`` can be, or can tend to."""
    lead = Factor(GROUP, (first,), exponent)
    inverse = tuple([factor.to(-factor.exponent) for factor in first.factors])
    ratio = second.times(1 / first.coefficient, *inverse)
    if abs(exponent) > _HUGE_EXPONENT:
        yield lead, Factor(EXP, (ratio.times(exponent),))
    sizes = [abs(factor.exponent) for factor in ratio.factors]
    if ratio.coefficient < 0 and 0 < max(sizes, default=0) < _TINY_EXPONENT:
        small = max(sizes)
        factors = tuple([factor.to(factor.exponent / small) for factor in ratio.factors])
        argument = Term(factors, raised(-ratio.coefficient, 1 / small))
        yield lead, Factor(GROUP, (Term((Factor(LOG, (argument,)),), -small),), exponent)
    if [f.code for f in first.factors] == [f.code for f in second.factors] == [EXP]:
        yield (
            Factor(
                GROUP,
                (Term((Factor(COSH, first.factors[0].terms),), 2 * first.coefficient),),
                exponent,
            ),
        )


def _constant(value: float) -> Factor:
    return Factor(GROUP, (Term((), value),))


def _one_plus(multiple: float, factor: Factor) -> Factor:
    return Factor(GROUP, (Term(), Term((factor,), multiple)))


def _factorings(terms: Sum) -> Iterator[Sum]:
    subsets: dict[tuple[int, ...], Factor] = {}
    for factor in dict.fromkeys([factor for term in terms for factor in term.factors]):
        places = tuple([place for place, term in enumerate(terms) if factor in term.factors])
        if len(places) > 1:
            subsets.setdefault(places, factor)
    for places, factor in subsets.items():
        inner = tuple([terms[place].times(1.0, factor.to(-factor.exponent)) for place in places])
        others = [term for place, term in enumerate(terms) if place not in places]
        yield (*others, Term((factor, Factor(GROUP, inner))))


def _over_one_divisor(terms: Sum) -> Iterator[Sum]:
    """``a + b/(c + d)`` as ``(a*c + a*d + b)/(c + d)``."""
    brackets = [f for term in terms for f in term.factors if f[::2] == (GROUP, -1)]
    for divisor in dict.fromkeys(brackets if len(terms) > 1 else ()):
        above = [term.times(1.0, divisor.to(1.0)) for term in terms if divisor in term.factors]
        others = [term for term in terms if divisor not in term.factors]
        above += [product_of(term, part) for term in others for part in divisor.terms]
        yield (Term((Factor(GROUP, tuple(above)), divisor)),)


def _squares(terms: Sum) -> Iterator[Sum]:
    """``a*m + b*m*r + c*m*r**2`` as ``a*m*(1 + k*r)**2``."""
    exponents = list(map(exponents_of, terms))
    for first, last in combinations(range(len(terms)), 2):
        start = exponents[first]
        end = exponents[last]
        ratio = {base: (end.get(base, 0.0) - start.get(base, 0.0)) / 2 for base in start | end}
        halfway = {base: start.get(base, 0.0) + step for base, step in ratio.items()}
        halfway = {base: exponent for base, exponent in halfway.items() if exponent}
        if halfway in exponents and terms[first].coefficient * terms[last].coefficient > 0:
            middle = exponents.index(halfway)
            slope = terms[middle].coefficient / terms[first].coefficient / 2
            step = Term(tuple([Factor(*base, power) for base, power in ratio.items()]), slope)
            square = terms[first].times(1.0, Factor(GROUP, (Term(), step), 2.0))
            used = (first, middle, last)
            yield (*[term for place, term in enumerate(terms) if place not in used], square)


def _with_shared_arguments(program: Program) -> Iterator[Sum]:
    """One function's argument in place of another's of the same form, so that they may merge."""
    for first, second in combinations(program.sum_nodes[1:], 2):
        one = program.parts[first]
        other = program.parts[second]
        is_alike = [t.factors for t in one.terms] == [t.factors for t in other.terms]
        if is_alike and one.code == other.code and one.terms != other.terms:
            shared = program.with_sum(second, one.terms)
            yield shared
            regrouped = Program(shared)
            for node in regrouped.sum_nodes:
                for terms in _factorings(regrouped.parts[node].terms):
                    yield regrouped.with_sum(node, terms)
