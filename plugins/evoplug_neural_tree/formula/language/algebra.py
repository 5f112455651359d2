"""Rewrites that leave a formula's values as they are."""

import math
from collections.abc import Container

from evoplug_neural_tree.formula.kernels.codes import ABS, COS, EXP, GROUP, SIN
from evoplug_neural_tree.formula.language.evaluating import function_value
from evoplug_neural_tree.formula.language.expression import (
    Factor,
    Sum,
    Term,
    exponent_cost,
    scaled,
)

Base = tuple[int, Sum]
_USE_COST = 2.0  # Of one more factor, when forms are compared.
_LARGEST_POWER = 700.0  # Of e, that a float holds.


def raised(base: float, exponent: float) -> float:
    """NaN where there is no finite real power."""
    try:
        return math.pow(base, exponent)
    except (ValueError, OverflowError):
        return math.nan


def simplified(terms: Sum, positive: Container[int] = (), keeps_ties: bool = False) -> Sum:
    """In a standard order, with constants folded, and like terms and factors merged.

    `positive` holds the inputs that are never negative. With `keeps_ties`, ``k*(a - b)`` keeps its
    bracket if k is a fitted constant, which opening it would turn into two.
    """
    merged: dict[tuple[Factor, ...], Term] = {}
    for given in terms:
        term = _simplified_term(given, positive, keeps_ties)
        parts: Sum = (term,)
        if len(term.factors) == 1 and term.factors[0][::2] == (GROUP, 1):
            inner = term.factors[0].terms
            if not keeps_ties or term.is_exact or sum([t.is_exact for t in inner]) <= 1:
                parts = tuple([product_of(term._replace(factors=()), t) for t in inner])
        for part in parts:
            if like := merged.get(part.factors):
                total = like.coefficient + part.coefficient
                merged[part.factors] = Term(part.factors, total, like.is_exact and part.is_exact)
            else:
                merged[part.factors] = part
    return tuple(sorted([term for term in merged.values() if term.coefficient != 0]))


def product_of(first: Term, second: Term) -> Term:
    coefficient = first.coefficient * second.coefficient
    return Term(first.factors + second.factors, coefficient, first.is_exact and second.is_exact)


def _simplified_term(term: Term, positive: Container[int], keeps_ties: bool) -> Term:
    coefficient = term.coefficient
    is_exact = term.is_exact
    exponents: dict[Base, float] = {}
    in_exponential: Sum = ()
    pending = list(term.factors)
    while pending:
        code, inner, exponent = pending.pop()
        if exponent == 0:
            continue
        if code == EXP:
            in_exponential += scaled(inner, exponent)
            continue
        if code < 0:
            inner = simplified(inner, positive, keeps_ties)
            if not inner or (len(inner) == 1 and not inner[0].factors):
                value = inner[0].coefficient if inner else 0.0
                value = value if code == GROUP else function_value(code, value)
                coefficient *= raised(value, exponent)
                is_exact &= all(part.is_exact for part in inner)
                continue
            if code == GROUP and len(inner) == 1 and _can_open(inner[0], exponent, positive):
                coefficient *= raised(inner[0].coefficient, exponent)
                is_exact &= inner[0].is_exact
                pending += [factor.to(factor.exponent * exponent) for factor in inner[0].factors]
                continue
        exponents[code, inner] = exponents.get((code, inner), 0.0) + exponent
    factors = [Factor(*base, exponent) for base, exponent in exponents.items() if exponent]
    if in_exponential := in_exponential and simplified(in_exponential, positive, keeps_ties):
        first = in_exponential[0]
        if not first.factors and abs(first.coefficient) < _LARGEST_POWER:
            coefficient *= math.exp(first.coefficient)
            is_exact &= first.is_exact
            in_exponential = in_exponential[1:]
        if in_exponential:
            factors.append(Factor(EXP, in_exponential))
    return Term(tuple(sorted(factors)), coefficient, is_exact)


def _can_open(term: Term, exponent: float, positive: Container[int]) -> bool:
    """Whether a power of the product is the product of its factors' powers."""
    unsure = [f.exponent for f in term.factors if not _is_positive(f.code, positive)]
    # A lone odd power is positive wherever its root is defined.
    has_sign = not unsure or (len(unsure) == 1 and unsure[0] % 2 != 0)
    return exponent % 1 == 0 or (term.coefficient > 0 and has_sign)


def _is_positive(code: int, positive: Container[int]) -> bool:
    return code in positive or code in (EXP, ABS)


def balanced(terms: Sum, positive: Container[int], has_both_waves: bool) -> Sum:
    """With powers moved into or out of brackets where that is shorter, and phases near 0.

    The largest coefficient in each bracket becomes 1 in size. The result needs `simplified`.
    """
    result = []
    for given in terms:
        term = given
        for place, factor in enumerate(given.factors):
            if not factor.terms:
                continue
            inner = factor._replace(terms=balanced(factor.terms, positive, has_both_waves))
            sign = 1.0
            if factor.code in (SIN, COS):
                inner, sign = _with_least_phase(inner, has_both_waves)
            factors = (*term.factors[:place], inner, *term.factors[place + 1 :])
            term = Term(factors, sign * term.coefficient, term.is_exact)
            if factor.code == GROUP:
                term = _with_balanced_group(term, place, positive)
        result.append(term)
    return tuple(result)


def _with_least_phase(wave: Factor, has_both_waves: bool) -> tuple[Factor, float]:
    phase = wave.terms[0]
    if phase.factors or wave.exponent % 1 or not math.isfinite(phase.coefficient):
        return wave, 1.0
    step = 1 if has_both_waves else 2
    quarters = step * round(phase.coefficient / (step * math.pi / 2))
    terms = (Term((), phase.coefficient - quarters * math.pi / 2), *wave.terms[1:])
    quarters += wave.code == COS
    sign = -1.0 if quarters % 4 >= 2 and wave.exponent % 2 else 1.0
    return Factor(COS if quarters % 2 else SIN, terms, wave.exponent), sign


def exponents_of(term: Term) -> dict[Base, float]:
    exponents: dict[Base, float] = {}
    for code, inner, exponent in term.factors:
        exponents[code, inner] = exponents.get((code, inner), 0.0) + exponent
    return exponents


def _cost(exponents: list[float]) -> float:
    return sum([_USE_COST + exponent_cost(exponent) for exponent in exponents if exponent])


def _with_balanced_group(term: Term, place: int, positive: Container[int]) -> Term:
    _, inner, power = term.factors[place]
    outside = exponents_of(term)
    inside = list(map(exponents_of, inner))
    moved = []
    for base in dict.fromkeys([base for exponents in inside for base in exponents]):
        if power % 1 and not _is_positive(base[0], positive):
            continue
        present = [exponents.get(base, 0.0) for exponents in inside]
        outer = outside.get(base, 0.0)
        shifts = dict.fromkeys([0.0, *present, -outer / power])
        costs = [_cost([outer + power * s, *[e - s for e in present]]) for s in shifts]
        if shift := list(shifts)[costs.index(min(costs))]:
            moved.append(Factor(*base, shift))
    size = max([abs(part.coefficient) for part in inner]) or 1.0
    size = 1.0 if any(part.is_exact for part in inner) else size
    divisors = [factor.to(-factor.exponent) for factor in moved]
    group = Factor(GROUP, tuple([part.times(1 / size, *divisors) for part in inner]), power)
    factors = (*term.factors[:place], group, *term.factors[place + 1 :])
    factors += tuple([factor.to(factor.exponent * power) for factor in moved])
    return Term(factors, term.coefficient * raised(size, power), term.is_exact and size == 1)
