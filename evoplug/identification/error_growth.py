"""How large a dynamic model's errors are at each number of steps ahead, which sizes intervals."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from evoplug.errors import require_between
from evoplug.models import DivergenceError, DynamicModel
from evoplug.numerics.arrays import Floats
from evoplug.saving import Fields
from evoplug.series.running import Series, predict_ahead

COVERAGES = np.array([0, 0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99])
_NEAR_STEPS = (1, 2, 4, 12)  # Every row is predicted from so far back.
_FAR_EDGES = (12, 48, 192, 768, 3072)  # Between these, the errors of a few free runs are pooled.
_RUNS = 12
_MOST_ROWS = 4000
_STARTING_ROWS = 50
_FEWEST_ERRORS = 8
_CLEAR_GROWTH = 1.5  # Between the last two entries, for errors to be taken to go on growing.


@dataclass(frozen=True, eq=False)
class ErrorGrowth:
    """`sizes` is steps x `COVERAGES` x outputs: what that share of absolute errors stays below.

    `one_step` is rows x outputs: the signed errors one step ahead, in order of time. `widening` is
    the factor that the far steps already have, and that the spread of a run should have too.

    Examples
    --------
    >>> y = np.random.default_rng(0).normal(size=100)
    >>> growth = ep.identify(y, kinds=["arx"]).error_growth_
    >>> round(float(growth.one_step.std()))
    1
    """

    steps: Floats
    sizes: Floats
    one_step: Floats
    widening: float = 1.0

    @classmethod
    def measure(cls, model: DynamicModel, series: Series) -> Self:
        """From the model's errors on the series, or from the outputs' spread if it has none."""
        near = dict(_near_errors(model, series))
        table = _table([*near.items(), *_far_errors(model, series)])
        table = table or {1.0: _quantiles(series.outputs - np.nanmean(series.outputs, axis=0))}
        one_step = near.get(1, series.outputs[:0])
        one_step = one_step[np.isfinite(one_step).all(axis=1)]
        return cls(np.array(list(table), np.float64), np.array(list(table.values())), one_step)

    def with_runs(self, model: DynamicModel, series: Series, widening: float) -> Self:
        """With the far steps measured anew by this model's runs, and widened."""
        if not (far := _table(_far_errors(model, series))):
            return self
        is_near = self.steps <= _NEAR_STEPS[-1]
        sizes = np.concatenate([self.sizes[is_near], widening * np.array(list(far.values()))])
        steps = np.append(self.steps[is_near], list(far))
        return replace(self, steps=steps, sizes=sizes, widening=widening)

    def half_widths(self, steps: Floats, coverage: float) -> Floats:
        """A row for each of `steps`, and a column for each output."""
        require_between("coverage", coverage, 0, 0.99)
        columns = []
        for own in self.sizes.transpose(2, 0, 1):
            sizes = np.array([np.interp(coverage, COVERAGES, row) for row in own])
            beyond = np.maximum(steps / self.steps[-1], 1) ** self._exponent(own.mean(axis=1))
            columns.append(np.interp(np.log(steps), np.log(self.steps), sizes) * beyond)
        return np.column_stack(columns)

    def _exponent(self, sizes: Floats) -> float:
        """How errors grow beyond the table: not at all, or at most in step with time."""
        if len(sizes) < 2 or not sizes[-1] > _CLEAR_GROWTH * sizes[-2] > 0:
            return 0.0
        return min(math.log(sizes[-1] / sizes[-2]) / math.log(self.steps[-1] / self.steps[-2]), 1)

    @classmethod
    def from_fields(cls, fields: Fields, n_outputs: int) -> Self:
        steps = fields.array("steps", float, None)
        sizes = fields.array("sizes", float, len(steps), len(COVERAGES), n_outputs)
        if not (len(steps) and (np.diff(steps, prepend=0) > 0).all() and (sizes >= 0).all()):
            raise ValueError("the table of errors is out of order")
        fields = Fields({"one_step": np.empty((0, n_outputs)), "widening": 1.0, **fields.values})
        one_step = fields.array("one_step", float, None, n_outputs)
        return cls(steps, sizes, one_step, fields.get("widening", float))


def _table(errors_by_steps: Iterable[tuple[float, Floats]]) -> dict[float, Floats]:
    return {
        steps: _quantiles(errors)
        for steps, errors in errors_by_steps
        if np.isfinite(errors).sum(axis=0).min() >= _FEWEST_ERRORS
    }


def _quantiles(errors: Floats) -> Floats:
    return np.column_stack([np.quantile(np.abs(e[np.isfinite(e)]), COVERAGES) for e in errors.T])


def _near_errors(model: DynamicModel, series: Series) -> Iterator[tuple[float, Floats]]:
    in_use = series.in_use & ~np.isnan(series.outputs).all(axis=1)
    latest = series.within(in_use & (in_use[::-1].cumsum()[::-1] <= _MOST_ROWS))
    for steps in _NEAR_STEPS:
        with suppress(DivergenceError):
            yield steps, latest.outputs - predict_ahead(model, latest, steps).values


def _far_errors(model: DynamicModel, series: Series) -> Iterator[tuple[float, Floats]]:
    history = model.history_
    starts = [(row, run) for run in series.free_runs(history) for row in _origins(run, history)]
    errors = np.full((_RUNS, _FAR_EDGES[-1], series.outputs.shape[1]), np.nan)
    places = np.unique(np.arange(_RUNS) * len(starts) // _RUNS)[: len(starts)]
    for own, place in zip(errors, places, strict=False):
        row, run = starts[place]
        first = max(run.start, row - max(history, _STARTING_ROWS))
        count = min(run.stop - row, len(own))
        if not np.isnan(series.outputs[row - history : row]).any():
            with suppress(DivergenceError):
                y = series.y(slice(first, row))
                path = model.forecast(y, count, series.u(slice(first, row + count)))
                own[:count] = series.outputs[row : row + count] - np.reshape(path, (count, -1))
    reached = np.isfinite(errors).any(axis=2).sum(axis=0)
    for near, far in pairwise(_FAR_EDGES):
        # A range that few runs reach would describe only the record's last rows.
        if reached[near:far].sum() >= _RUNS * near / 2:
            middle = np.average(np.arange(near, far) + 1, weights=reached[near:far])
            yield float(middle), errors[:, near:far].reshape(-1, errors.shape[2])


def _origins(run: slice, history: int) -> range:
    return range(run.start + history, run.stop, _FAR_EDGES[0])
