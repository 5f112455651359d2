"""Turns a logger's flags in the columns that a command uses into gaps."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from evoplug.flags import Flag, find_flags, flagged_cells
from evoplug.models import Model, supports

Ranges = Mapping[str, tuple[float, float]]

_CURES = (
    "If it marks missing values, pass --missing='{value}'. If it is a measurement, pass "
    "--measured='{value}'."
)
_POINTS_OF_A_RANGE = 50


def flags_in(
    frame: pd.DataFrame, measured: Sequence[float], ranges: Ranges | None = None
) -> list[Flag]:
    """The `measured` values are no flags. A file may be too short to show a column's usual
    values, so its training range counts as well, if `ranges` has it.
    """
    values = frame.to_numpy(np.float64)
    names = list(map(str, frame.columns))
    stated = find_flags(values.T, names, list(measured))
    columns = list(np.where(flagged_cells(values, stated), np.nan, values).T)
    for place, name in enumerate(names):
        if ranges and name in ranges:
            known = np.linspace(*ranges[name], _POINTS_OF_A_RANGE + 2)[1:-1]
            columns[place] = np.append(columns[place], np.unique(known))
    return find_flags(columns, names, cures=_CURES)


def without_flags(
    frame: pd.DataFrame, measured: Sequence[float], ranges: Ranges | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """The frame with a gap for each flag, and a note that names them."""
    numbers = frame.select_dtypes("number")
    if not (flags := flags_in(numbers, measured, ranges)):
        return frame, []
    note = (
        f"Taken for a logger's flags, and so for missing values: {'; '.join(map(str, flags))}. If "
        f"a value is a measurement, name it with --measured."
    )
    sound = frame.copy()
    sound[numbers.columns] = numbers.mask(flagged_cells(numbers.to_numpy(np.float64), flags))
    return sound, [note]


def leave_flags_to_the_command(model: Model) -> None:
    """Or the model would judge them again, with other advice. Flags that it was told of stay."""
    for path, value in model.get_params().items() if supports(model, Model) else ():
        if path.rpartition("__")[2] == "flags" and isinstance(value, str):
            model.set_params(**{path: []})
