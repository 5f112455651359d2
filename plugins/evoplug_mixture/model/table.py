"""A user's rows made ready for fitting: standardised, without repeats, and with variance floors."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evoplug.estimators import checked_weights
from evoplug.numerics.arrays import Bools, Floats, Indices
from evoplug.numerics.scaling import Scaling, is_constant
from evoplug.observations import observations
from evoplug_mixture.genome.em import column_moments
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.genome.rows import unobserved

_ATOM_EXCESS = 4  # How many times its neighbours' weight makes a tied value an atom.
_WIDEST_ATOM = 0.1  # Standard deviations. A wider floor would blur the column's other values.
_WIDEST_INPUT = 0.3  # Standard deviations. An input's levels stay apart, each with its own line.
_CONSTANT_WIDTH = 1e-6  # Of its value. A constant column has no density, so this is nominal.
_LARGEST_SCALE = 1e140  # Its square, or that of its inverse, is still a float with room to spare.
_LEAST_DETAIL = 1e-5  # Standard deviations. Ten times the narrowest component that EM allows.


@dataclass(frozen=True, eq=False)
class Table:
    """Distinct rows in sorted order, as ``(value - centre) / scale``.

    `positions` and `weights` are as `evoplug.observations.observations` gives them.
    """

    values: Floats
    weights: Floats
    positions: Indices
    centre: Floats
    scale: Floats
    constant: Bools
    floor: Floats
    n_targets: int

    @classmethod
    def prepare(
        cls, parts: list[NDArray[Any]], sample_weight: ArrayLike | None, names: Sequence[object]
    ) -> "Table":
        """From one float array, or from inputs and targets. Errors call columns by `names`."""
        X = parts[0] if len(parts) == 1 else np.hstack(parts)
        weights = checked_weights(sample_weight, len(X))
        positions, weights = observations(X, weights)
        if len(positions) < 2:
            raise ValueError(
                f"A mixture needs at least 2 distinct rows with a value and a weight, but the data "
                f"has {len(positions)} sample(s) of that kind. Give more rows."
            )
        values = X.take(positions, axis=0).astype(np.float64, copy=False)
        if len(empty := unobserved(values)):
            raise ValueError(f"Column {names[empty[0]]!r} has no observed value. Drop it.")
        centre, variances = column_moments(values, weights)
        dtypes = [part.dtype for part in parts for _ in range(part.shape[1])]
        scale = np.sqrt(variances)
        constant = np.zeros(len(scale), bool)
        widths = np.empty(len(scale))
        uneven = None if (weights == 1).all() else weights
        for place, (name, column) in enumerate(zip(names, values.T, strict=True)):
            ordered = np.sort(column)
            ordered = ordered[: ordered.searchsorted(np.nan)]
            constant[place] = is_constant(ordered[0], ordered[-1], dtypes[place])
            if constant[place]:
                scale[place] = _CONSTANT_WIDTH * (abs(centre[place]) or 1)
            if not 1 / _LARGEST_SCALE < scale[place] < _LARGEST_SCALE:
                raise ValueError("A column's spread is beyond 1e-140 to 1e140. Change its unit.")
            for cells in (column, ordered):  # As `scaling` does, but in place.
                cells -= centre[place]
                cells /= np.inf if constant[place] else scale[place]
            _warn_of_wild_values(ordered, name)
            widths[place] = _least_width(*_levels(column, ordered, uneven), len(ordered))
        n_targets = X.shape[1] - parts[0].shape[1]
        if n_targets:
            widths[:-n_targets] = np.minimum(widths[:-n_targets], _WIDEST_INPUT)
        floor = widths**2
        return cls(values, weights, positions, centre, scale, constant, floor, n_targets)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def scaling(self) -> Scaling:
        """The map from a user's rows to `values`."""
        return Scaling(self.centre, np.where(self.constant, 0.0, self.scale), 0.0)

    def in_users_units(self, mixture: Mixture) -> Mixture:
        """A mixture of these rows as one of the originals, heaviest component first."""
        heaviest_first = np.argsort(-mixture.weights, kind="stable")
        return mixture.take(heaviest_first).rescaled(self.scale, self.centre)


def _warn_of_wild_values(ordered: Floats, name: object) -> None:
    last = len(ordered) - 1
    low, high = np.interp((0.1 * last, 0.9 * last), np.arange(last + 1.0), ordered)
    if 0 < high - low < _LEAST_DETAIL:
        warnings.warn(
            f"Column {name!r} has values so far from the rest that the others' "
            f"detail is lost. If they are flags for missing values, replace them with NaN.",
            stacklevel=5,
        )


def _levels(column: Floats, ordered: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """A column's distinct values and their shares of the weight. `ordered` are those observed."""
    if weights is None:  # Then no row has to be traced through the sorting.
        is_edge = np.ones(len(ordered) + 1, bool)
        np.not_equal(ordered[1:], ordered[:-1], out=is_edge[1:-1])
        (edges,) = is_edge.nonzero()
        return ordered.take(edges[:-1]), (edges[1:] - edges[:-1]) / len(ordered)
    observed = ~np.isnan(column)
    levels, level_of = np.unique(column[observed], return_inverse=True)
    return levels, np.bincount(level_of, weights[observed]) / weights[observed].sum()


def _weighted_median(values: Floats, weights: Floats) -> float:
    """As `np.quantile` with the method "inverted_cdf", at a fraction of its cost."""
    reached = (weights[values.argsort()] if (weights != weights[0]).any() else weights).cumsum()
    middle = (reached / reached[-1]).searchsorted(0.5)
    return float(np.partition(values, middle)[middle])


def _least_width(levels: Floats, mass: Floats, n_observed: int) -> float:
    """The least standard deviation at which a standardised column's ties attract no spike.

    That is half the typical step between its values, at which a comb of components is flat. A
    value with far more weight than its neighbours is spread over its share of the weight too.
    """
    if len(levels) == 1:
        return 1.0
    bounded = np.concatenate(([-np.inf], levels, [np.inf]))
    gaps = bounded[1:] - bounded[:-1]
    steps = np.minimum(gaps[1:], gaps[:-1])
    step = _weighted_median(steps, mass)
    # Without ties, only a handful of values leaves any doubt whether they were rounded.
    step *= min(1, 4 * (1 - len(levels) / n_observed) + (3 / len(levels)) ** 2)
    padded = np.concatenate(([0.0], mass, [0.0]))
    beside = np.maximum(padded[2:], padded[:-2])
    atom = (mass - _ATOM_EXCESS * beside).max()
    return float(max(step / 2, min(atom, _WIDEST_ATOM)))
