"""Lines one recording's outputs up with its inputs, and reads their times."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from evoplug.numerics.arrays import Bools, Floats, Indices
from evoplug.series.indexes import as_times, sampling_of, steps_of
from evoplug.series.records import IN_STEPS, Signals, begin_alike, shared_index


@dataclass(frozen=True, eq=False)
class Recording:
    """`values` has a row for each time of the outputs `y` or the inputs `u`, in that `index`.

    If they have times of their own, `y_rows` and `u_rows` say where those stand in it.
    """

    y: Signals
    u: Signals | None
    values: Floats
    index: pd.Index | None
    y_rows: Indices | None = None
    u_rows: Indices | None = None

    @classmethod
    def of(cls, y: Signals, u: Signals | None) -> Self:
        """Whichever is shorter ends in NaN."""
        if u is None:
            return cls(y, u, y.values, y.index)
        width = y.values.shape[1]
        if begin_alike(y, u) or (index := _all_times(y.index, u.index)) is None:
            values = np.full((max(len(y), len(u)), width + u.values.shape[1]), np.nan, order="F")
            values[: len(y), :width] = y.values
            values[: len(u), width:] = u.values
            return cls(y, u, values, shared_index(y, u))
        y_rows, u_rows = (index.get_indexer(as_times(own.index)) for own in (y, u))
        tables = (
            pd.DataFrame(y.values).groupby(y_rows).mean(),
            pd.DataFrame(u.values).groupby(u_rows).last(),
        )
        values = np.hstack([table.reindex(range(len(index))) for table in tables])
        return cls(y, u, values, index, y_rows, u_rows)

    @property
    def measured(self) -> Bools:
        return ~np.isnan(self.values[:, : self.y.values.shape[1]])

    @property
    def is_in_steps(self) -> bool:
        return self.index is not None and self.index.name == IN_STEPS

    def steps(self) -> Floats:
        """From each row to the next, as `steps_of` gives them."""
        return steps_of(self.index, len(self.values))

    def require_one_length(self) -> None:
        if self.u is not None and self.y_rows is None and len(self.u) != len(self.y):
            raise ValueError(
                f"y has {len(self.y)} rows and u has {len(self.u)}. They must have the same "
                f"length, one row for each time."
            )


def _all_times(y: pd.Index | None, u: pd.Index | None) -> pd.Index | None:
    """None unless both are times of one kind. Row numbers that differ are more likely a slip."""
    if y is None or u is None or max(y.nlevels, u.nlevels) > 1:
        return None
    if all(own.dtype.kind in "iu" and getattr(sampling_of(own), "step", 1) == 1 for own in (y, u)):
        return None
    first, second = (None if isinstance(own, pd.PeriodIndex) else as_times(own) for own in (y, u))
    if first is None or second is None or first.hasnans or second.hasnans:
        return None
    for own in (first, second):
        steps_of(own, len(own))  # Refuses disorder, which joining would hide.
    try:
        is_apart = first[0] > second[-1] or second[0] > first[-1]
    except TypeError:
        return None
    return None if is_apart and len(first) > 1 else first.unique().union(second.unique())
