"""Turns a user's rows into the scaled data that the searches work on."""

from dataclasses import dataclass, replace

import numpy as np

from evoplug.models import Feedback
from evoplug.narx import ages_since
from evoplug.numerics.arrays import Bools, Floats, Indices
from evoplug.numerics.scaling import Scaling, Table
from evoplug.observations import is_series, observations
from evoplug_neural_tree.kernels.warping import Warps
from evoplug_neural_tree.model.floor import Floor
from evoplug_neural_tree.model.training_data import NO_LOOPS, TrainingData


@dataclass(frozen=True)
class Examples:
    """Rows in the user's units. `positions` says where each stood in the user's table."""

    X: Table
    Y: Table
    weights: Floats
    feedback: Feedback | None
    positions: Indices

    def without(self, is_gap: Bools) -> "Examples":
        """A free run starts anew after each row that is left out."""
        if not is_gap.any():
            return self
        kept = np.flatnonzero(~is_gap)
        feedback = self.feedback
        if feedback is not None:
            ages = np.minimum(feedback.ages[kept], ages_since(np.diff(kept, prepend=-2) != 1))
            feedback = feedback._replace(ages=ages.astype(np.int32))
        return Examples(
            self.X[kept], self.Y[kept], self.weights[kept], feedback, self.positions[kept]
        )


@dataclass(frozen=True)
class Units:
    """All that lies between a user's columns and those that trees read and give."""

    x_scaling: Scaling
    y_scaling: Scaling
    warps: Warps


@dataclass(frozen=True)
class Prepared:
    """`positions` are those of the data's rows in the user's table. Each target has a floor."""

    data: TrainingData
    units: Units
    positions: Indices
    floors: list[Floor | None]


def standardised(examples: Examples, earlier: Units | None = None) -> Prepared:
    """With means of 0 and variances of 1, or in the `earlier` units of a warm start."""
    if examples.feedback is None:
        rows = _as_observations(examples)
    else:
        rows = replace(examples, weights=examples.weights / examples.weights.mean())
    x_scaling = Scaling.to_standard(rows.X, rows.weights)
    y_scaling = Scaling.to_standard(rows.Y, rows.weights)
    feedback = rows.feedback
    if feedback is not None:
        for column, _, output in feedback.loops.tolist():  # What is fed back must need no change.
            x_scaling.centre[column] = y_scaling.centre[output]
            x_scaling.unit[column] = y_scaling.unit[output]
        if feedback.horizon == 1:
            feedback = feedback._replace(loops=NO_LOOPS)
    if earlier:
        x_scaling = earlier.x_scaling.or_else(x_scaling)
        y_scaling = earlier.y_scaling.or_else(y_scaling)
    if feedback is not None and feedback.line is not None:
        feedback = feedback._replace(line=_scaled_line(feedback.line, x_scaling, y_scaling))
    data = TrainingData(x_scaling.apply(rows.X), y_scaling.apply(rows.Y), rows.weights, feedback)
    if earlier:
        data = replace(data, warps=earlier.warps)
    elif not len(data.loops):  # A free run's derivatives do not pass through warps.
        data = replace(data, warps=Warps.fit(data.X))
    units = Units(x_scaling, y_scaling, data.warps)
    return Prepared(data, units, rows.positions, _floors(examples, y_scaling))


def _scaled_line(line: Floats, x_scaling: Scaling, y_scaling: Scaling) -> Floats:
    slopes = line[:-1] * x_scaling.unit[:, None] * y_scaling.gain
    return np.vstack([slopes, y_scaling.apply(x_scaling.centre @ line[:-1] + line[-1])])


def in_unit_range(examples: Examples) -> Prepared:
    """As Zhang and Cho scale them, for sigmoids to reach."""
    units = Units(Scaling.to_range(examples.X), Scaling.to_range(examples.Y), Warps.none())
    X = units.x_scaling.apply(examples.X)
    data = TrainingData(X, units.y_scaling.apply(examples.Y), examples.weights)
    return Prepared(data, units, examples.positions, _floors(examples, units.y_scaling))


def _as_observations(examples: Examples) -> Examples:
    """With repeats merged, and sorted unless they form a series."""
    table = np.hstack([examples.X, examples.Y])
    kept, weights = observations(table, examples.weights)
    feedback = None
    if is_series(table[kept], kept):
        order = kept.argsort(kind="stable")
        kept = kept[order]
        weights = weights[order]
        feedback = Feedback(NO_LOOPS, np.zeros(len(kept), np.int32))
    del table
    return Examples(examples.X[kept], examples.Y[kept], weights, feedback, examples.positions[kept])


def _floors(examples: Examples, scaling: Scaling) -> list[Floor | None]:
    """A dynamic model has none, since what it predicts must be what it feeds back."""
    zeros = scaling.apply(np.zeros(len(scaling.unit)))
    return [
        Floor.of(y, float(zero)) if examples.feedback is None and unit else None
        for y, zero, unit in zip(examples.Y.T, zeros, scaling.unit, strict=True)
    ]
