"""Keeps what is no measurement out of a record: loggers' flags, and lone absurd cells."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evoplug.flags import Flag, FlagSetting, FlagWarning, describe_flags, find_flags, flagged_cells
from evoplug.numerics.arrays import Floats

_LEVELS = 50  # Of the training range, which stand in for the training rows beside new values.
_MOST_LONE_CELLS = 3
_LONE_GAP = 30.0  # Times as far from the middle as the rest of the signal goes.
_RESPONSE = 5.0  # Times as far as nine tenths of the signal go.


@dataclass(frozen=True, eq=False)
class FlagScreen:
    """What a fit learnt of flags: the `known` ones, and each signal's range if that is known.

    The signals are the outputs and then the inputs.
    """

    known: Sequence[Flag]
    ranges: Sequence[Sequence[float]]

    @classmethod
    def fit(
        cls, values: Floats, names: Sequence[str], setting: FlagSetting
    ) -> tuple["FlagScreen", Floats]:
        """The screen, and the record with a gap for each flag."""
        flags = find_flags(values.T, names, setting)
        if flags:
            message = f"{describe_flags(flags)} Pass flags=[] if these are measurements."
            warnings.warn(message, FlagWarning, stacklevel=3)
            values = np.where(flagged_cells(values, flags), np.nan, values)
        lows = np.fmin.reduce(values, initial=np.inf).tolist()
        highs = np.fmax.reduce(values, initial=-np.inf).tolist()
        ranges = [[low, high] if low <= high else [] for low, high in zip(lows, highs, strict=True)]
        return cls(flags, ranges), values

    def apply(
        self, values: Floats, names: Sequence[str], setting: FlagSetting, first: int = 0
    ) -> Floats:
        """New values of the signals from `first` on, with a gap for each flag."""
        if isinstance(setting, str):
            flags = self._recognised(values, names, first)
        else:
            flags = find_flags(values.T, names, setting)
        if not flags:
            return values
        message = f"{'; '.join(map(str, flags))}. That is a logger's flag, and counts as a gap."
        warnings.warn(message, FlagWarning, stacklevel=4)
        return np.where(flagged_cells(values, flags), np.nan, values)

    def _recognised(self, values: Floats, names: Sequence[str], first: int) -> list[Flag]:
        """A value within the training range is a measurement, and others are judged beside it."""
        known = [flag.value for flag in self.known]
        flags = []
        for column, (name, cells) in enumerate(zip(names, values.T, strict=True)):
            ends = self.ranges[first + column]
            outside = cells[(cells < ends[0]) | (cells > ends[1])] if ends else cells
            if not len(outside):
                continue
            own = find_flags([outside], [name], known) if known else []
            rest = outside[~np.isin(outside, [flag.value for flag in own])] if own else outside
            levels = np.linspace(ends[0], ends[1], _LEVELS + 2)[1:-1] if ends else rest[:0]
            own += find_flags([np.append(levels, rest)], [name])
            flags += [flag._replace(column=column) for flag in own]
        return flags


def without_lone_errors(values: Floats, n_outputs: int) -> Floats:
    """With a gap for a few cells that would outweigh all the rest in least squares.

    It serves the choice of lags and the baseline, and never decides what a user's model is given.
    A pulse that the other side of the plant shows too is an event, and stays.
    """
    if len(values) <= 10 * _MOST_LONE_CELLS or np.isnan(values).all(axis=0).any():
        return values
    sample = values[:: 1 + len(values) // 2000]
    middle = np.nan_to_num(np.sort(sample, axis=0)[(~np.isnan(sample)).sum(axis=0) // 2].diagonal())
    reach = np.fmax(np.fmax.reduce(values) - middle, middle - np.fmin.reduce(values))
    usual = np.sort(np.nan_to_num(np.abs(sample - middle)), axis=0)[len(sample) * 9 // 10]
    if (reach <= _LONE_GAP * usual).all():
        return values
    distances = np.nan_to_num(np.abs(values - middle))
    rest = np.sort(distances, axis=0)[-_MOST_LONE_CELLS - 1]
    is_lone = distances > _LONE_GAP * np.where(rest > 0, rest, np.inf)
    is_output = np.arange(values.shape[1]) < n_outputs
    for side in (is_output, ~is_output):
        if (reach > _RESPONSE * usual)[~side].any():
            is_lone[:, side] = False
    return np.where(is_lone, np.nan, values) if is_lone.any() else values
