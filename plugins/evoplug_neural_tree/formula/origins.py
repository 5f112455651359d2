"""Inputs that are far from zero, such as times, are measured from a round number."""

import math
from collections.abc import Sequence

from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.formula.kernels.codes import ABS, GROUP
from evoplug_neural_tree.formula.language.expression import Factor, Sum, Term


def origins_of(X: Floats, far: float) -> list[float]:
    """For a column that is `far` standard deviations from 0, a round number just below; else 0."""
    origins = []
    for values in X.T:
        spread = float(values.std())
        is_far = 0 < far * spread < abs(values.mean()) and values.min() < values.max()
        step = 10.0 ** math.floor(math.log10(spread)) if is_far else 0.0
        origins.append(step and float(f"{step * math.floor(values.min() / step):.15g}"))
    return origins


def about(terms: Sum, origins: Sequence[float]) -> Sum:
    """With each input less its origin."""

    def moved(factor: Factor) -> Factor:
        if factor.code == ABS and (shift := _shift_in(factor.terms, origins)):
            return factor._replace(terms=shift)
        if factor.code < 0 or not origins[factor.code]:
            return factor._replace(terms=about(factor.terms, origins))
        return Factor(GROUP, _less(factor.code, origins[factor.code]), factor.exponent)

    return tuple(term._replace(factors=tuple(map(moved, term.factors))) for term in terms)


def _less(column: int, origin: float) -> Sum:
    return Term((Factor(column),), 1.0, True), Term((), -origin, True)


def _shift_in(line: Sum, origins: Sequence[float]) -> Sum:
    """For ``abs((x - origin) - c)``, x less one number. Empty for any other argument."""
    match sorted(line):
        case [Term((), offset), Term((Factor(column, (), 1.0),), 1.0 | -1.0 as sign, True)]:
            if origins[column]:
                return _less(column, float(f"{origins[column] - sign * offset:.15g}"))
    return ()
