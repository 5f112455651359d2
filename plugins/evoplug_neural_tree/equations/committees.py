"""A committee's prediction as an expression, in scaled units. It mirrors `model/committee.py`."""

import math
from collections.abc import Sequence

import numpy as np

from evoplug.equations import (
    Expression,
    any_of,
    apply,
    as_expression,
    clip,
    is_finite,
    mean,
    minimum,
    or_else,
    ranked_mean,
    total,
    weighted_sum,
    where,
)
from evoplug_neural_tree.equations.trees import tree_value
from evoplug_neural_tree.kernels.least_squares import LEAST_NOISE
from evoplug_neural_tree.model.committee import (
    MEAN_OVER_MEDIAN,
    ONE_IN,
    SCATTER_WEIGHT,
    Committee,
    Ensemble,
)
from evoplug_neural_tree.model.draws import Draws
from evoplug_neural_tree.model.floor import NOISY, SURE_INSIDE, SURE_OUTSIDE
from evoplug_neural_tree.model.links import LARGEST_EXPONENT, LogLink
from evoplug_neural_tree.model.noise import LARGEST_LOG, REACH, Noise
from evoplug_neural_tree.model.simulate import FEWEST_LEFT
from evoplug_neural_tree.model.steps import LEAF, Steps

Row = Sequence[Expression]


def member_outputs(ensemble: Ensemble, row: Row, name: str = "member") -> list[Expression]:
    warps = [
        weighted_sum([height], [apply("asinh", gain * row[int(source)] + shift)], level)
        for source, gain, shift, height, level in ensemble.warps.table.tolist()
    ]
    return [tree_value(own.tree, [*row, *warps]).named(name) for own in ensemble.fitted_trees]


def prediction(committee: Committee, row: Row) -> Expression:
    """What `Committee.predict` gives."""
    ensemble = committee.ensemble
    outputs = member_outputs(ensemble, row)
    bounds = zip(row, *ensemble.box, strict=True)
    is_outside = any_of((x < low) | (x > high) for x, low, high in bounds).named("is outside")
    centre = mean(outputs) if isinstance(committee, Draws) else _trimmed_mean(outputs)
    if len(outputs) > 1 and ensemble.damping != "none" and not isinstance(committee, Draws):
        centre = where(is_outside, _damped(ensemble, row, outputs, centre), centre)
    centre = centre.named("centre")
    steps = committee.steps
    value = corrected = centre + _sum_of_leaves(steps, row) if steps else centre
    if isinstance(link := committee.link, LogLink):
        exponent = minimum(link.gain * corrected + link.level, LARGEST_EXPONENT)
        value = apply("exp", exponent) + link.origin
    floor = committee.floor
    if floor is None or len(outputs) == 1:
        return value
    if isinstance(link, LogLink) and link.origin >= floor.zero:
        return value
    if floor.leak == 1 and committee.front[-1].error > NOISY:
        return where(value < floor.zero, floor.zero, value)
    noise = committee.noise
    squares = [(output - centre) * (output - centre) for output in outputs]
    variance = ranked_mean(squares, 0, len(squares) - len(squares) // ONE_IN).named("variance")
    scale = _noise_scale(noise, row, centre, ensemble.rough_factor * variance)
    scale *= steps.error_ratio if steps else 1.0
    sure = noise.quantile(np.array([SURE_OUTSIDE, SURE_INSIDE]), np.ones(2)) - noise.location
    zero = float(link.apply(np.array([floor.zero]))[0])
    holds = ~(zero - corrected >= where(is_outside, *sure) * scale + noise.location)
    is_low = (value < floor.zero).named("is below zero")
    return where(is_low, where(holds, floor.zero, value), value)


def combined_runs(outputs: Row, low: float, high: float) -> Expression:
    """What the free run makes of the members' outputs, of which those beyond the bounds ran off."""
    if len(outputs) == 1:
        return outputs[0]
    is_left = [(output > low) & (output < high) for output in outputs]
    count = total(is_left).named("members left")
    are_too_few = (count < FEWEST_LEFT * len(outputs)).named("are too few")
    values = [
        where(left | are_too_few, or_else(output, math.inf if place % 2 else -math.inf), math.inf)
        for place, (left, output) in enumerate(zip(is_left, outputs, strict=True))
    ]
    count = where(are_too_few, len(outputs), count)
    trimmed = apply("floor", count / 4)
    return ranked_mean(values, trimmed, count - trimmed).named("trimmed mean")


def _sum_of_leaves(steps: Steps, row: Row) -> Expression:
    values = list(map(as_expression, steps.numbers.tolist()))
    for node, (column, left, right) in reversed(list(enumerate(steps.splits.tolist()))):
        if column != LEAF:
            values[node] = where(row[column] <= values[node], values[left], values[right])
    return total(values[root] for root in steps.roots.tolist()).named("correction")


def _trimmed_mean(outputs: Row) -> Expression:
    if len(outputs) < 4:
        return mean(outputs)
    trimmed = len(outputs) // 4
    return ranked_mean(outputs, trimmed, len(outputs) - trimmed).named("trimmed mean")


def _damped(ensemble: Ensemble, row: Row, outputs: Row, centre: Expression) -> Expression:
    near = [clip(*parts).named("nearest") for parts in zip(row, *ensemble.box, strict=True)]
    rise = weighted_sum(ensemble.slopes, [x - edge for x, edge in zip(row, near, strict=True)])
    lines = [at_edge + rise for at_edge in member_outputs(ensemble, near, "at edge")]
    straight = _trimmed_mean(lines)
    bend = (centre - straight).named("bend")
    deviations = [abs(own - line - bend) for own, line in zip(outputs, lines, strict=True)]
    if ensemble.damping == "mean":
        scatter = mean(deviations)
    else:
        middle = len(outputs) // 2
        scatter = MEAN_OVER_MEDIAN * ranked_mean(deviations, middle, middle + 1)
    ratio = SCATTER_WEIGHT * scatter.named("scatter") / bend
    kept = bend / (1 + ratio * ratio)
    return straight + where(is_finite(kept), kept, 0.0)


def _noise_scale(noise: Noise, row: Row, centre: Expression, variance: Expression) -> Expression:
    bounded = [clip(value, -REACH, REACH) for value in (centre, *row)]
    logs = weighted_sum(noise.coefficients, [1.0, *bounded, *((x * x - 1) * 0.5 for x in bounded)])
    own = apply("exp", 2 * clip(logs, math.log(LEAST_NOISE), LARGEST_LOG))
    return (noise.stretch * apply("sqrt", own + variance)).named("noise scale")
