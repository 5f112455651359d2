"""Functions of expressions that models often need, above all to combine a committee's members."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from evoplug.equations.expressions import (
    Expression,
    Value,
    apply,
    as_expression,
    weighted_sum,
    where,
)
from evoplug.flags import in_both_precisions
from evoplug.numerics.arrays import Floats
from evoplug.numerics.scaling import Scaling


def is_missing(value: Value) -> Expression:
    """Whether the value is NaN.

    Examples
    --------
    >>> is_missing(np.nan)
    <Expression constant 1.0>
    """
    return apply("is_missing", value)


def is_finite(value: Value) -> Expression:
    """Whether the value is neither NaN nor infinite.

    Examples
    --------
    >>> is_finite(np.inf)
    <Expression constant 0.0>
    """
    return apply("abs", value) < math.inf


def or_else(value: Value, fallback: Value) -> Expression:
    """The value, or the fallback where it is missing."""
    return where(is_missing(value), fallback, value)


def minimum(first: Value, second: Value) -> Expression:
    """The smaller of `first` and `second`, or NaN if either is.

    Examples
    --------
    >>> minimum(1, 2)
    <Expression constant 1.0>
    """
    return apply("minimum", first, second)


def maximum(first: Value, second: Value) -> Expression:
    """The larger of `first` and `second`, or NaN if either is.

    Examples
    --------
    >>> maximum(1, 2)
    <Expression constant 2.0>
    """
    return apply("maximum", first, second)


def clip(value: Value, low: Value, high: Value) -> Expression:
    """The nearest value from `low` to `high`.

    Examples
    --------
    >>> clip(5, 0, 1)
    <Expression constant 1.0>
    """
    return minimum(maximum(value, low), high)


def total(values: Iterable[Value]) -> Expression:
    """The sum of the `values`, as one node.

    Examples
    --------
    >>> total([1, 2])
    <Expression constant 3.0>
    """
    terms = list(values)
    return weighted_sum([1.0] * len(terms), terms)


def mean(values: Sequence[Value]) -> Expression:
    """The plain average of the `values`.

    Examples
    --------
    >>> mean([1, 2])
    <Expression constant 1.5>
    """
    return total(values) / len(values)


def any_of(conditions: Iterable[Expression]) -> Expression:
    """Whether at least one of the `conditions` holds.

    Examples
    --------
    >>> any_of([as_expression(2) > 3, as_expression(2) > 1])
    <Expression constant 1.0>
    """
    return _in_pairs("or", [as_expression(0.0), *conditions])


def ranked_mean(values: Sequence[Value], first: Value, stop: Value) -> Expression:
    """``mean(sorted(values)[first:stop])``: a median, or a trimmed mean. NaN if any value is.

    To leave a value out, make it infinite, and lower `stop`.

    Examples
    --------
    >>> round(Equations([], {'y': ranked_mean([9, 1, 4], 1, 2)}).predict([[]]).item(), 3)
    4.0
    """
    return Expression("ranked_mean", tuple(map(as_expression, (first, stop, *values))))


def softmax(scores: Sequence[Value]) -> list[Expression]:
    """Weights that add up to 1, in proportion to the exponentials of the `scores`.

    Examples
    --------
    >>> softmax([7, 7])[0]
    <Expression constant 0.5>
    """
    peak = _in_pairs("maximum", list(map(as_expression, scores))).named("highest score")
    heights = [apply("exp", score - peak) for score in scores]
    whole = total(heights)
    return [height / whole for height in heights]


def product(values: Iterable[Value]) -> Expression:
    """The values multiplied together, or 1 if there are none.

    Examples
    --------
    >>> product([2, 3])
    <Expression constant 6.0>
    """
    return reduce(Expression.__mul__, values, as_expression(1.0))


def normal_log_density(deviations: Sequence[Value], covariance: Floats) -> Expression:
    """The log density of those `deviations` from a normal's mean that are not missing.

    `covariance` has a row for each, and a last one as for `normal_expectation`. Both functions are
    for rows with gaps: they are slow, have no derivative, and are NaN in CasADi.

    Examples
    --------
    >>> density = normal_log_density([0, np.nan], np.eye(3))
    >>> round(Equations([], {'y': density}).predict([[]]).item(), 3)
    -0.919
    """
    return _of_normal("normal_log_density", deviations, covariance)


def normal_expectation(deviations: Sequence[Value], covariance: Floats) -> Expression:
    """One more variable's mean, given the `deviations`. It has the last row of `covariance`.

    Examples
    --------
    >>> expected = normal_expectation([2], np.array([[1, 0.5], [0.5, 1]]))
    >>> round(Equations([], {'y': expected}).predict([[]]).item(), 3)
    1.0
    """
    return _of_normal("normal_expectation", deviations, covariance)


def scaled(values: Sequence[Value], scaling: Scaling) -> list[Expression]:
    """What ``scaling.apply`` gives for the `values`, to the last bit, as a limit may need.

    Examples
    --------
    >>> from evoplug.numerics.scaling import Scaling
    >>> scaled([5], Scaling(np.ones(1), np.full(1, 2), 0))[0]
    <Expression constant 2.0>
    """
    columns = zip(map(as_expression, values), scaling.centre, scaling.unit, strict=True)
    return [
        (value - centre) / unit + scaling.middle if unit > 0 else as_expression(scaling.middle)
        for value, centre, unit in columns
    ]


def unscaled(values: Sequence[Value], scaling: Scaling) -> list[Expression]:
    """What ``scaling.invert`` gives for the `values`.

    Examples
    --------
    >>> from evoplug.numerics.scaling import Scaling
    >>> unscaled([2], Scaling(np.ones(1), np.full(1, 2), 0))[0]
    <Expression constant 5.0>
    """
    return [
        weighted_sum([unit], [as_expression(value) - scaling.middle], centre)
        for value, centre, unit in zip(values, scaling.centre, scaling.unit, strict=True)
    ]


def is_flag(values: Sequence[Expression], flags: Floats) -> list[Expression]:
    """Whether each of the `values` is a logger's flag. `flags` has rows of (column, value).

    Examples
    --------
    >>> is_flag([as_expression(-999)], np.array([[0, -999.0]]))
    [<Expression constant 1.0>]
    """
    columns, marks = flags.T
    return [
        any_of(value == mark for mark in in_both_precisions(marks[columns == column].tolist()))
        for column, value in enumerate(values)
    ]


def _of_normal(operation: str, deviations: Sequence[Value], covariance: Floats) -> Expression:
    triangle = covariance[np.tril_indices(len(deviations) + 1)]
    return Expression(operation, tuple(map(as_expression, deviations)), tuple(triangle.tolist()))


def _in_pairs(operation: str, values: list[Expression]) -> Expression:
    """A balanced tree, so that exported code is not deeply nested."""
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    return apply(operation, *(_in_pairs(operation, own) for own in (values[:half], values[half:])))
