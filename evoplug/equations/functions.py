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
    """Whether the value is NaN."""
    return apply("is_missing", value)


def is_finite(value: Value) -> Expression:
    """Whether the value is neither NaN nor infinite."""
    return apply("abs", value) < math.inf


def or_else(value: Value, fallback: Value) -> Expression:
    """The value, or the fallback where it is missing."""
    return where(is_missing(value), fallback, value)


def minimum(first: Value, second: Value) -> Expression:
    """The smaller value, or NaN if either is."""
    return apply("minimum", first, second)


def maximum(first: Value, second: Value) -> Expression:
    """The larger value, or NaN if either is."""
    return apply("maximum", first, second)


def clip(value: Value, low: Value, high: Value) -> Expression:
    """The nearest value from `low` to `high`."""
    return minimum(maximum(value, low), high)


def total(values: Iterable[Value]) -> Expression:
    """The sum, as one node."""
    terms = list(values)
    return weighted_sum([1.0] * len(terms), terms)


def mean(values: Sequence[Value]) -> Expression:
    """The plain average."""
    return total(values) / len(values)


def any_of(conditions: Iterable[Expression]) -> Expression:
    """Whether at least one condition holds."""
    return _in_pairs("or", [as_expression(0.0), *conditions])


def ranked_mean(values: Sequence[Value], first: Value, stop: Value) -> Expression:
    """``mean(sorted(values)[first:stop])``: a median, or a trimmed mean. NaN if any value is.

    To leave a value out, make it infinite, and lower `stop`.
    """
    return Expression("ranked_mean", tuple(map(as_expression, (first, stop, *values))))


def softmax(scores: Sequence[Value]) -> list[Expression]:
    """Weights in proportion to ``exp(score)``, which add up to 1."""
    peak = _in_pairs("maximum", list(map(as_expression, scores))).named("highest score")
    heights = [apply("exp", score - peak) for score in scores]
    whole = total(heights)
    return [height / whole for height in heights]


def product(values: Iterable[Value]) -> Expression:
    """The values multiplied together, or 1 if there are none."""
    return reduce(Expression.__mul__, values, as_expression(1.0))


def normal_log_density(deviations: Sequence[Value], covariance: Floats) -> Expression:
    """The log density of those `deviations` from a normal's mean that are not missing.

    `covariance` has a row for each, and a last one as for `normal_expectation`. Both functions are
    for rows with gaps: they are slow, have no derivative, and are NaN in CasADi.
    """
    return _of_normal("normal_log_density", deviations, covariance)


def normal_expectation(deviations: Sequence[Value], covariance: Floats) -> Expression:
    """The expected deviation of one more variable, which has the last row of `covariance`."""
    return _of_normal("normal_expectation", deviations, covariance)


def scaled(values: Sequence[Value], scaling: Scaling) -> list[Expression]:
    """What ``scaling.apply`` gives, to the last bit, since a model may compare it with a limit."""
    columns = zip(map(as_expression, values), scaling.centre, scaling.unit, strict=True)
    return [
        (value - centre) / unit + scaling.middle if unit > 0 else as_expression(scaling.middle)
        for value, centre, unit in columns
    ]


def unscaled(values: Sequence[Value], scaling: Scaling) -> list[Expression]:
    """What ``scaling.invert`` gives."""
    return [
        weighted_sum([unit], [as_expression(value) - scaling.middle], centre)
        for value, centre, unit in zip(values, scaling.centre, scaling.unit, strict=True)
    ]


def is_flag(values: Sequence[Expression], flags: Floats) -> list[Expression]:
    """Whether each value is a logger's flag. `flags` has rows of (column, value)."""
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
