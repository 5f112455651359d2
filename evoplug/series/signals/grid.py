"""Puts a record on an even grid, and brings predictions back to its own times."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evoplug.models import DivergenceError
from evoplug.models.feedback import ages_since
from evoplug.numerics.arrays import Floats, Indices
from evoplug.series.lags import MAX_STEPS
from evoplug.series.records import Record
from evoplug.series.running import Series
from evoplug.series.signals.filling import TINY, Rule
from evoplug.series.spacing import REACH

MAX_GRID_ROWS = 10_000_000
MAX_GRID_CELLS = 200_000_000

Ahead = Callable[[Record, int], Floats]
"""Gives each row of an even record from so many steps before it."""

_PHASES = 4
_HORIZONS_AN_OCTAVE = 4


def require_small_grid(n_rows: float, n_signals: int) -> None:
    if not (n_rows <= MAX_GRID_ROWS and n_rows * n_signals <= MAX_GRID_CELLS):
        raise ValueError(
            f"An even grid for these times would have {n_rows:,.0f} rows of {n_signals} signal(s), "
            f"and may have {MAX_GRID_ROWS:,} rows and {MAX_GRID_CELLS:,} cells. Check the times' "
            f"unit, or give a shorter record."
        )


@dataclass(frozen=True, eq=False)
class Grid:
    """An even `record`, and where the rows that it came from lie on it.

    Times are counted in the grid's rows. `places` are the given rows' times, and `read` that of
    the last output which each grid row depends on.
    """

    record: Record
    places: Floats
    read: Floats

    @classmethod
    def of(cls, given: Record, rules: Sequence[Rule], shift: float = 0.0) -> Self:
        """Each stretch's grid is in step with its outputs' clock, less `shift` steps."""
        series = Series.of_record(given)
        assert series.times is not None
        is_measured = np.asarray(~np.isnan(series.outputs).all(axis=1))
        places = np.empty(len(series.times))
        edges = [0]
        for rows in series.stretches:
            times = series.times[rows] - series.times[rows.start]
            phase = np.angle(np.exp(2j * np.pi * times[is_measured[rows]]).sum()) / (2 * np.pi)
            places[rows] = edges[-1] + times + (shift - phase.round(6)) % 1
            edges.append(int(np.ceil(places[rows.stop - 1] - TINY)) + 1)
        require_small_grid(edges[-1], len(rules))
        values = np.empty((edges[-1], len(rules)), order="F")
        read = np.arange(edges[-1], dtype=np.float64)
        for rows, first, stop in zip(series.stretches, edges, edges[1:], strict=False):
            grid = np.arange(first, stop, dtype=np.float64)
            for signal, rule in enumerate(rules):
                own = given.values[rows, signal]
                found, latest = rule.on_grid(places[rows], own, grid)
                if signal < given.n_outputs:
                    sampled = places[rows][~np.isnan(own)]
                    found[grid < sampled.min(initial=np.inf) - 0.5] = np.nan
                    found[grid > sampled.max(initial=-np.inf) + TINY] = np.nan
                    read[first:stop] = np.maximum(read[first:stop], latest)
                values[first:stop, signal] = found
        ages = ages_since(np.isin(np.arange(edges[-1]), edges))
        even = replace(given, values=values, ages=ages, times=None)
        return cls(even, places, np.maximum.accumulate(read))

    def scatter(self, given: Record) -> Floats:
        """How far each output's samples lie from the grid's, which a model never sees."""
        rows = np.arange(len(self.read))
        gridded = self.record.values[:, : given.n_outputs].T
        smooth = np.column_stack([np.interp(self.places, rows, own) for own in gridded])
        squares = (given.values[:, : given.n_outputs] - smooth) ** 2
        counts = np.maximum(np.isfinite(squares).sum(axis=0), 1)
        return np.asarray(np.sqrt(np.nansum(squares, axis=0) / counts))

    def origins(self, earlier: Indices) -> Indices:
        """The last grid row that reads nothing after each `earlier` row; -1 where that is -1."""
        origins = self.read.searchsorted(self.places[earlier] + TINY) - 1
        return np.where(earlier < 0, -1, origins)

    def predicted(self, ahead: Ahead, origins: Indices, trailing: tuple[int, ...] = ()) -> Floats:
        """Each given row, between two grid rows that are predicted from its origin.

        `trailing` is the shape that `ahead` adds to rows x outputs.
        """
        below = np.floor(self.places + TINY).astype(np.intp)
        share = np.where(self.places - below > TINY, self.places - below, 0.0)
        rows = np.array([below, below + (share > 0)])
        is_reached = (origins >= below - self.record.ages[below]) & (rows[1] - origins <= MAX_STEPS)
        horizons = np.where(is_reached, _rounded_up(rows - origins), -1)
        outputs = self.record.values[:, : self.record.n_outputs]
        found = np.full((*rows.shape, outputs.shape[1], *trailing), np.nan)
        for horizon in np.unique(horizons[horizons >= 0]).tolist():
            try:
                known = outputs.reshape(outputs.shape + (1,) * len(trailing))
                values = ahead(self.record, horizon) if horizon else known
            except DivergenceError as error:
                row = min(int(self.places.searchsorted(error.step)), len(self.places) - 1)
                raise DivergenceError(row) from None
            found[horizons == horizon] = values[rows[horizons == horizon]]
        return blended(found[0], found[1], share)


def predicted_at_own_times(
    ahead: Ahead, given: Record, rules: Sequence[Rule], steps: int
) -> Floats:
    """Each row from outputs that were measured at least `steps` times before it.

    A grid row between two samples holds part of the later one, so a prediction must start further
    back. Of a few shifted grids, each row takes the one that lets it start latest.
    """
    assert given.times is not None
    earlier = _earlier_rows(given, rules, steps)
    n_phases = 1 if (given.times == np.rint(given.times)).all() else _PHASES
    values = np.full((len(earlier), given.n_outputs), np.nan)
    least = np.full(len(earlier), np.inf)
    for phase in range(n_phases):
        grid = Grid.of(given, rules, phase / n_phases)
        origins = grid.origins(earlier)
        distances = grid.places - origins
        found = grid.predicted(ahead, np.where(distances < least, origins, -1))
        is_better = ~np.isnan(found).all(axis=1)
        values[is_better] = found[is_better]
        least[is_better] = distances[is_better]
    return values


def ends_at_own_times(
    ahead: Ahead, ends: Ahead, given: Record, rules: Sequence[Rule], steps: int
) -> Floats:
    """Intervals around `predicted_at_own_times`. They are dear, so one grid gives their widths."""
    grid = Grid.of(given, rules)
    origins = grid.origins(_earlier_rows(given, rules, steps))
    offsets = grid.predicted(ends, origins, (2,)) - grid.predicted(ahead, origins)[..., None]
    centre = predicted_at_own_times(ahead, given, rules, steps)
    if len(known := np.flatnonzero(~np.isnan(offsets).any(axis=(1, 2)))):
        # Another grid may reach a row sooner after a gap.
        offsets = offsets[known[np.minimum(known.searchsorted(range(len(centre))), len(known) - 1)]]
    return np.asarray(centre[..., None] + offsets)


def blended(lower: Floats, upper: Floats, shares: Floats) -> Floats:
    """Each row that share of the way from `lower` to `upper`."""
    shares = shares.reshape(-1, *(1,) * (lower.ndim - 1))
    with np.errstate(invalid="ignore"):
        return np.where(shares > 0, (1 - shares) * lower + shares * upper, lower)


def _earlier_rows(given: Record, rules: Sequence[Rule], steps: int) -> Indices:
    """For each row, the one with outputs `steps` such rows before; -1 beyond a gap."""
    assert given.times is not None
    rows = np.arange(len(given.times))
    measured = np.flatnonzero(~np.isnan(given.values[:, : given.n_outputs]).all(axis=1))
    if not len(measured):
        return np.full(len(rows), -1)
    starts = rows - given.ages
    is_new = (np.diff(given.times, prepend=-np.inf) > TINY) | (given.ages == 0)
    before = measured.searchsorted(np.maximum.accumulate(rows * is_new)) - steps
    earlier = measured[np.maximum(before, 0)]
    is_near = given.times - given.times[earlier] <= steps * max(rules[0].reach, REACH) + TINY
    return np.where((before >= 0) & (earlier >= starts) & is_near, earlier, -1)


def _rounded_up(horizons: Indices) -> Indices:
    """Each horizon costs a pass over the record, so long ones are shared."""
    units = 2 ** np.log2(np.maximum(horizons // _HORIZONS_AN_OCTAVE, 1)).astype(np.intp)
    return np.asarray(np.minimum(-(-horizons // units) * units, MAX_STEPS))
