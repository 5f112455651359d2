"""A mixture regressor's conditional mean as equations."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg

from evoplug.equations import (
    Equations,
    Expression,
    any_of,
    is_missing,
    maximum,
    normal_expectation,
    normal_log_density,
    or_else,
    softmax,
    symbol,
    total,
    weighted_sum,
    where,
)
from evoplug.equations.encoding import known, levels_of, without_flags
from evoplug.models import input_names
from evoplug.numerics.arrays import Floats
from evoplug_mixture.genome.mixture import Mixture

Component = tuple[Expression, list[Expression]]
"""The log density of a row's inputs, and the mean of each target given them."""


def regressor_equations(model: Any) -> Equations:
    """Those of a fitted `MixtureRegressor`."""
    inputs = list(map(symbol, input_names(model)))
    features = without_flags(inputs, model.column_flags_)
    if model.encoding_:
        features = known(model.encoding_, features)
    varying = np.flatnonzero(~model.constant_inputs_).tolist()
    targets = range(len(features), len(features) + len(model.target_names_))
    mixture = model.mixture_.marginal([*varying, *targets])
    means = _conditional_means(mixture, [features[column] for column in varying])
    if (extrapolation := model.extrapolation_) is not None:
        # The limit of a target that is not `bounded` is always below its mean.
        limits = zip(means, extrapolation.least / 2, extrapolation.bounded, strict=True)
        means = [maximum(mean, limit) if bounded else mean for mean, limit, bounded in limits]
    outputs = dict(zip(model.target_names_, means, strict=True))
    return Equations(inputs, outputs, levels=levels_of(model.encoding_), takes_gaps=True)


def _conditional_means(mixture: Mixture, given: Sequence[Expression]) -> list[Expression]:
    log_priors = np.log(np.maximum(mixture.weights, np.finfo(float).tiny))
    complete = []
    partial = []
    for centre, covariance in zip(mixture.means, mixture.covariances, strict=True):
        deviations = [value - middle for value, middle in zip(given, centre, strict=False)]
        levels = centre[len(given) :]
        if covariance.ndim == 1:
            complete.append(_diagonal(deviations, levels, covariance))
        else:
            complete.append(_whitened(deviations, levels, covariance))
            partial.append(_with_gaps(deviations, levels, covariance))
    means = _mixed(log_priors, complete)
    if not partial:
        return means
    has_gap = any_of(map(is_missing, given)).named("has gap")
    return [where(has_gap, *pair) for pair in zip(_mixed(log_priors, partial), means, strict=True)]


def _diagonal(deviations: list[Expression], levels: Floats, variances: Floats) -> Component:
    logs = [
        or_else(weighted_sum([-0.5 / variance], [d * d], -math.log(variance) / 2), 0.0)
        for d, variance in zip(deviations, variances, strict=False)
    ]
    return total(logs), [weighted_sum([], [], level) for level in levels]


def _whitened(deviations: list[Expression], levels: Floats, covariance: Floats) -> Component:
    size = len(deviations)
    factor = np.linalg.cholesky(covariance)
    inverse = linalg.solve_triangular(factor, np.eye(len(factor)), lower=True)[:size, :size]
    scores = [weighted_sum(row, deviations).named("z") for row in inverse]
    height = -np.log(factor.diagonal()[:size]).sum()
    lines = zip(factor[size:, :size], levels, strict=True)
    means = [weighted_sum(slopes, scores, level).named("mean") for slopes, level in lines]
    return weighted_sum([-0.5] * size, [score * score for score in scores], height), means


def _with_gaps(deviations: list[Expression], levels: Floats, covariance: Floats) -> Component:
    size = len(deviations)
    places = ([*range(size), size + target] for target in range(len(levels)))
    blocks = [covariance[np.ix_(own, own)] for own in places]
    means = [
        normal_expectation(deviations, block) + level
        for block, level in zip(blocks, levels, strict=True)
    ]
    return normal_log_density(deviations, blocks[0]), means


def _mixed(log_priors: Floats, components: Sequence[Component]) -> list[Expression]:
    logs, means = zip(*components, strict=True)
    if len(components) == 1:
        return list(means[0])
    scores = [(log + prior).named("score") for log, prior in zip(logs, log_priors, strict=True)]
    weights = softmax(scores)
    return [
        total(weight * mean for weight, mean in zip(weights, own, strict=True))
        for own in zip(*means, strict=True)
    ]
