"""Gives a dynamic model's equations the user's own columns, and keeps them for repeated use."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from evoplug.control import DynamicTools
from evoplug.equations import Equations, EquationsError, Expression, symbol
from evoplug.equations.encoding import levels_of, with_gaps, without_flags
from evoplug.flags import FlagSetting
from evoplug.numerics.arrays import Floats
from evoplug.series.records import holds_recordings
from evoplug.series.signals.layout import Layout

# Not in the model itself, which must stay fit to pickle and to save.
_KEPT: "WeakKeyDictionary[Any, tuple[list[Any], Equations]]" = WeakKeyDictionary()


class SignalTools(DynamicTools):
    """A subclass supplies `plain_equations`."""

    def plain_equations(self) -> Equations:
        """The fitted model over the inputs in `input_names_`, in which categories are numbers."""
        raise EquationsError(
            f"{type(self).__name__} is in the way: it has no plain_equations() method."
        )

    def equations(self) -> Equations:
        """The fitted model as `evoplug.equations.Equations`, over the user's own inputs."""
        attributes = list(vars(self).values())  # A fit replaces some of them.
        earlier, equations = _KEPT.get(self, ([], None))
        if equations is None or list(map(id, earlier)) != list(map(id, attributes)):
            equations = _over_columns(self._layout, self._flags, self.plain_equations())
            _KEPT[self] = attributes, equations
        return equations

    @property
    def _layout(self) -> Layout:
        raise NotImplementedError

    @property
    def _flags(self) -> FlagSetting:
        raise NotImplementedError

    def _simulate_plans(self, y_start: Any, plans: Any) -> Floats:
        from evoplug.control.stepper import run_plans

        runs = run_plans(self.equations(), y_start, plans)
        return runs[..., 0] if np.ndim(y_start) == 1 else runs


def are_plans(y_start: Any, u: Any) -> bool:
    """Whether `u` is a batch of plans for one start: an array with three axes, or else a list."""
    return getattr(u, "ndim", 0) == 3 or (holds_recordings(u) and not holds_recordings(y_start))


def _over_columns(layout: Layout, setting: FlagSetting, plain: Equations) -> Equations:
    """A logger's flag counts as missing, if it was stated or was met in training."""
    encoding = layout.encoding
    known = [flag.value for flag in layout.screen.known] if layout.screen else []
    marks = sorted(set(known if isinstance(setting, str) else setting))
    if encoding is None and not marks:
        return plain

    def unflagged(signals: Sequence[Expression], first: int) -> list[Expression]:
        ranges = layout.screen.ranges[first:] if layout.screen and isinstance(setting, str) else []
        flags = [
            (column, mark)
            for column in range(len(signals))
            for mark in marks
            if not (ranges and ranges[column] and ranges[column][0] <= mark <= ranges[column][1])
        ]
        return without_flags(signals, np.reshape(flags, (-1, 2)))

    columns = list(map(symbol, layout.columns))
    inputs = unflagged(with_gaps(encoding, columns) if encoding else columns, len(plain.measured))
    read = plain.reading(columns, inputs, unflagged(plain.measured, 0))
    return replace(read, levels=levels_of(encoding))
