"""Factors that laws often have, and that no product of powers comes near."""

from collections.abc import Container
from functools import cache
from itertools import combinations

import numpy as np

from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.formula.kernels.codes import ABS, COS, GROUP, LOG, SIN
from evoplug_neural_tree.formula.language.expression import Factor, Sum, Term

_MOST_INPUTS = 40
_LIKE_SIZE = 30.0  # Inputs whose sizes differ by more are hardly of one kind.
_ANGLE_SIZES = (0.3, 200.0)  # An input whose largest size is outside these is hardly in radians.


def families_of(X: Floats, x_units: Floats, functions: Container[int]) -> list[list[Factor]]:
    """Differences and sums of inputs, waves, logarithms, and shifted inputs.

    A family is tried together, since a law that has one of its members often has another.
    """
    columns = range(min(X.shape[1], _MOST_INPUTS))
    inputs = [(Factor(column),) for column in columns]
    units = x_units.tolist()
    lowest = X.min(axis=0)
    sizes = np.abs(X).max(axis=0) * x_units
    pairs = [
        (a, b)
        for a, b in combinations(columns, 2)
        if 1 / _LIKE_SIZE < units[a] / units[b] < _LIKE_SIZE
    ]

    @cache  # Wide tables have thousands of pairs, which share their terms.
    def term(column: int, weight: float) -> Term:
        return Term(inputs[column], weight)

    def line(*weights: tuple[int, float]) -> Sum:
        return tuple([term(*weighted) for weighted in weights])

    differences = [Factor(GROUP, line((a, 1.0), (b, -units[b] / units[a]))) for a, b in pairs]
    sums = [Factor(GROUP, line((a, 1.0), (b, units[b] / units[a]))) for a, b in pairs]
    angles = [column for column in columns if _ANGLE_SIZES[0] < sizes[column] < _ANGLE_SIZES[1]]
    arguments = [line((column, units[column])) for column in angles]
    waves = [Factor(code, argument) for argument in arguments for code in (SIN, COS)]
    arguments = [
        line((a, units[a]), (b, -units[b])) for a, b in pairs if a in angles and b in angles
    ]
    beats = [Factor(code, argument) for argument in arguments for code in (SIN, COS)]
    logs = [Factor(LOG, line((column, units[column]))) for column in columns if lowest[column] > 0]
    logs += [
        Factor(LOG, (Term((Factor(a), Factor(b, (), -1.0)), units[a] / units[b]),))
        for a, b in pairs
        if min(lowest[a], lowest[b]) > 0
    ]
    shifts = [Factor(ABS, line((column, 1.0))) for column in columns if lowest[column] < 0]
    quartiles = np.quantile(X[:, columns], [0.25, 0.5, 0.75], axis=0).T
    for column in columns:
        offsets = [1.0, 1 / units[column], *(-quartiles[column]).tolist()]
        shifts += [Factor(GROUP, (Term((), c), *line((column, 1.0)))) for c in offsets]
        shifts.append(Factor(GROUP, (Term(), Term((Factor(column, (), 2.0),)))))
    families = [differences, differences + sums, waves, waves + beats, logs, shifts]
    return [[f for f in family if f.code == GROUP or f.code in functions] for family in families]
