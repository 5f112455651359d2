"""Keeps what is no measurement out of a record: loggers' flags, and lone absurd cells."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evoplug.errors import require_count
from evoplug.flags import (
    Flag,
    FlagSetting,
    FlagWarning,
    describe_left_out,
    find_flags,
    flagged_cells,
)
from evoplug.gross_errors import gross_errors
from evoplug.numerics.arrays import Floats
from evoplug.saving import Fields

_LEVELS = 50  # Of the training range, which stand in for the training rows beside new values.
_LEAST_LEAD = 30.0  # More than in a table, since a gap costs a series every row that lags it.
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
            warnings.warn(describe_left_out(flags), FlagWarning, stacklevel=4)
            values = np.where(flagged_cells(values, flags), np.nan, values)
        lows = np.fmin.reduce(values, initial=np.inf).tolist()
        highs = np.fmax.reduce(values, initial=-np.inf).tolist()
        ranges = [[low, high] if low <= high else [] for low, high in zip(lows, highs, strict=True)]
        return cls(flags, ranges), values

    def fields(self) -> dict[str, Any]:
        known = [[flag.column, flag.value] for flag in self.known]
        return {"flags": known, "signal_ranges": self.ranges}

    @classmethod
    def from_fields(cls, fields: Fields, names: Sequence[str]) -> "FlagScreen":
        known = []
        for column, value in fields.list("flags", list):
            require_count("a flag's column", column, least=0, most=len(names) - 1)
            known.append(Flag(column, names[column], float(value), 0))
        ranges = fields.list("signal_ranges", list, length=len(names))
        if any(len(ends) not in (0, 2) for ends in ranges):
            raise ValueError("a signal's range does not have two ends")
        return cls(known, [list(map(float, ends)) for ends in ranges])

    def apply(
        self, values: Floats, names: Sequence[str], setting: FlagSetting, first: int = 0
    ) -> Floats:
        """New values of the signals from `first` on, with a gap for each flag."""
        if isinstance(setting, str):
            flags = self._recognised(values, names, first)
        elif isinstance(setting, list | tuple) and not setting:  # A search would double the time.
            return values
        else:
            flags = find_flags(values.T, names, setting)
        if not flags:
            return values
        message = f"{'; '.join(map(str, flags))}. That is a logger's flag, and counts as a gap."
        warnings.warn(message, FlagWarning, stacklevel=5)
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
    """With a gap for each of a signal's `gross_errors`; `values` itself if there are none.

    A pulse that the other side of the plant shows too, in whichever row, is an event and stays.
    """
    is_lone = np.hstack([gross_errors(own[:, None], least_lead=_LEAST_LEAD) for own in values.T])
    if not is_lone.any() or np.isnan(values).all(axis=0).any():
        return values
    distances = np.abs(values - np.nanmedian(values, axis=0))
    has_pulse = np.nanmax(distances, axis=0) > _RESPONSE * np.nanquantile(distances, 0.9, axis=0)
    is_lone[:, :n_outputs] &= ~has_pulse[n_outputs:].any()
    is_lone[:, n_outputs:] &= ~has_pulse[:n_outputs].any()
    return np.where(is_lone, np.nan, values) if is_lone.any() else values
