"""Several fitted networks, each of which runs on its own. Their trajectories are then combined."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from evoplug.identification import Estimate
from evoplug.numerics.arrays import Floats
from evoplug.numerics.scaling import Scaling
from evoplug.series.running import Series
from evoplug_state_space.model.filtering import NUDGE, ROWS_TO_START, Filter

# Times the members' median distance from their average. It would be 1.5 for independent members,
# but these share their data. It was set by the coverage on simulated plants.
_SPREAD_OF_A_DISTANCE = 2.2
_WILD = 1000.0  # Standard deviations beyond the measured outputs, at which a run has diverged.


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The `filters` work in scaled units, and the methods in the data's own."""

    filters: Sequence[Filter]
    output_scaling: Scaling
    input_scaling: Scaling

    def history(self, series: Series) -> int:
        """How many rows it takes to tell the state. Few, if the series is often broken."""
        dead_time = max(member.dead_time for member in self.filters)
        is_gap = np.isnan(np.hstack([series.outputs, series.inputs])).any(axis=1)
        breaks = [*np.flatnonzero(is_gap), *(stretch.start for stretch in series.stretches)]
        lengths = np.diff(np.unique([*breaks, len(series.outputs)]))
        usual = int(lengths @ lengths / lengths.sum())  # Of the unbroken run that a row is in.
        wanted = max(ROWS_TO_START, dead_time + ROWS_TO_START // 2)
        return max(min(wanted, usual // 4), 1)

    def run(self, y: Floats, u: Floats, history: int) -> Estimate:
        y = self.output_scaling.apply(y)
        u = self.input_scaling.apply(u)
        runs = [member.runs(y, u, history) for member in self.filters]
        paths = np.array([next(own) for own in runs])
        values, disagreement = self._combined(paths)
        distances = np.abs(self.output_scaling.apply(values)) - np.nanmax(np.abs(y))
        is_tame = np.logical_and.accumulate(distances < _WILD * max(np.abs(u).max(), 1.0))

        @cache
        def spread() -> Floats:
            return np.hypot(disagreement, _doubt(paths, runs) * self.output_scaling.unit)

        return Estimate(np.where(is_tame, values, np.inf), spread)

    def ahead(self, series: Series, history: int, steps: int) -> Estimate:
        values, spread = np.full((2, *series.outputs.shape), np.nan)
        for run in series.free_runs(history):
            rows = slice(run.start + history + steps - 1, run.stop)
            if rows.start < rows.stop:
                y = self.output_scaling.apply(series.outputs[run])
                u = self.input_scaling.apply(series.inputs[run])
                paths = np.array([member.ahead(y, u, history, steps) for member in self.filters])
                values[rows], spread[rows] = self._combined(paths)
        return Estimate(values, spread)

    def _combined(self, paths: Floats) -> tuple[Floats, Floats]:
        """The mean of the middle half of the members that have not diverged, and its spread."""
        ranked = np.sort(paths, axis=0)
        counts = np.isfinite(ranked).sum(axis=0)
        trimmed = (counts + 1) // 4
        ranks = np.arange(len(paths))[:, None, None]
        is_kept = (trimmed <= ranks) & (ranks < counts - trimmed)
        n_kept = is_kept.sum(axis=0).clip(1)
        mean = np.where(is_kept, ranked, 0.0).sum(axis=0) / n_kept
        spread = _SPREAD_OF_A_DISTANCE * _median(np.abs(paths - mean))
        values = np.where(counts > 0, self.output_scaling.invert(mean), np.inf)
        return values, spread * self.output_scaling.unit


def _doubt(paths: Floats, nudged_paths: Sequence[Iterator[Floats]]) -> Floats:
    """The standard deviation that doubt about the weights gives to the median member's run."""
    doubts = np.zeros_like(paths)
    with np.errstate(invalid="ignore"):
        for doubt, path, others in zip(doubts, paths, nudged_paths, strict=True):
            for count, other in enumerate(others, 1):
                doubt += ((other - path) ** 2 - doubt) / count
    return _median(np.sqrt(doubts) / NUDGE)


def _median(sizes: Floats) -> Floats:
    """Among the members for which it is finite, or else 0."""
    counts = np.isfinite(sizes).sum(axis=0)
    middle = np.stack([(counts - 1) // 2, counts // 2]).clip(0)
    return np.where(counts > 0, np.take_along_axis(np.sort(sizes, 0), middle, 0).mean(axis=0), 0.0)
