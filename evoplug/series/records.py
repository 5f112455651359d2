"""A user's outputs and inputs as one table of signals, with its breaks marked."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evoplug.estimators import require_numbers
from evoplug.models.feedback import ages_since
from evoplug.numerics.arrays import Floats, Indices, Ints
from evoplug.series.indexes import sampling_of, stretch_openings
from evoplug.series.spacing import Sampling

_PANDAS = (pd.Series, pd.DataFrame)
SAMPLING = "evoplug.sampling"
"""The key in a recording's `attrs` that states its `Sampling`, in place of an index of times."""
IN_STEPS = "time in steps"
"""The name of an index whose times are already counted in the steps of a model's grid."""


@dataclass(frozen=True, eq=False)
class Signals:
    """One recording of outputs, or of inputs. `names` is None unless pandas gave some."""

    values: Floats
    names: list[str] | None
    source: Any

    @classmethod
    def read(cls, given: Any, role: str) -> "Signals":
        require_numbers(**{role: given})
        try:
            if isinstance(given, _PANDAS):
                values = given.to_numpy(np.float64, na_value=np.nan)
            else:
                values = np.asarray(given, np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{role} must hold only numbers, but: {error}.") from None
        if values.ndim not in (1, 2) or 0 in values.shape[1:]:
            raise ValueError(
                f"{role} must be a series, or a table with a row for each time, but has shape "
                f"{values.shape}. Pass several recordings as a list."
            )
        values = values[:, None] if values.ndim == 1 else values
        if np.isinf(values).any():
            row = np.isinf(values).any(axis=1).argmax()
            raise ValueError(f"{role} is infinite in row {row}. Mark a gap with NaN instead.")
        return cls(values, cls.names_of(given), given)

    @staticmethod
    def names_of(given: Any) -> list[str] | None:
        labels = getattr(given, "columns", [getattr(given, "name", None)])
        return list(labels) if all(isinstance(name, str) for name in labels) else None

    @staticmethod
    def numbered(stem: str, count: int) -> list[str]:
        return [stem] if count == 1 else [f"{stem}{place}" for place in range(count)]

    def __len__(self) -> int:
        return len(self.values)

    @property
    def index(self) -> pd.Index | None:
        return self.source.index if isinstance(self.source, _PANDAS) else None

    def require_like(self, role: str, count: int, names: list[str] | None) -> None:
        if self.values.shape[1] != count:
            raise ValueError(
                f"{role} has {self.values.shape[1]} column(s), but the model has {count}. Pass the "
                f"same columns each time."
            )
        if names and self.names and self.names != names:
            raise ValueError(f"{role} has the columns {self.names}, not {names} in that order.")

    def squeezed(self, ends: Floats) -> Floats:
        """Rows x outputs x 2, without the outputs' axis if these signals had none."""
        return ends[:, 0] if np.ndim(self.source) == 1 else ends

    def shaped(self, values: Floats, index: pd.Index | None) -> Any:
        """Rows x outputs in the form in which these signals were given."""
        is_flat = np.ndim(self.source) == 1
        if index is None:
            return values[:, 0] if is_flat else values
        if is_flat:
            return pd.Series(values[:, 0], index, name=getattr(self.source, "name", None))
        return pd.DataFrame(values, index, getattr(self.source, "columns", None))


@dataclass(frozen=True, eq=False)
class Record:
    """Recordings end to end: the outputs and then the inputs, and each row's age in its stretch.

    Rows that still need a grid have `times`, in its steps. If inputs have times of their own,
    `output_rows` are the rows that the outputs were given for.

    Attributes
    ----------
    values, ages
        Rows x signals, and how many rows of its stretch come before each.
    outputs, inputs, is_several
        Each recording's signals, and whether they were given as a list.
    """

    values: Floats
    ages: Ints
    outputs: list[Signals]
    inputs: list[Signals]
    is_several: bool
    times: Floats | None = None
    output_rows: Indices | None = None

    @classmethod
    def read(cls, y: Any, u: Any) -> "Record":
        """Join any form of outputs `y` and inputs `u`, which may be None."""
        pairs, is_several = each_recording(y, u)
        outputs = [Signals.read(own, "y") for own, _ in pairs]
        inputs = [] if u is None else [Signals.read(own, "u") for _, own in pairs]
        require_alike(outputs, inputs)
        widths = [signals[0].values.shape[1] for signals in (outputs, inputs) if signals]
        values = np.empty((sum(map(len, outputs)), sum(widths)), order="F")
        opens = np.empty(len(values), bool)
        first = 0
        for place, output in enumerate(outputs):
            both = [output, *inputs[place : place + 1]]
            if len(both[-1]) != len(output):
                raise ValueError(
                    f"y has {len(output)} rows and u has {len(both[-1])}. They must have the same "
                    f"length, one row for each time."
                )
            rows = slice(first, first + len(output))
            first = rows.stop
            np.concatenate([part.values for part in both], axis=1, out=values[rows])
            opens[rows] = stretch_openings(shared_index(*both), len(output))
        return cls(values, ages_since(opens), outputs, inputs, is_several)

    @property
    def n_outputs(self) -> int:
        return int(self.outputs[0].values.shape[1])

    @property
    def sampling(self) -> Sampling | None:
        """The one that is stated, or else that of the longest recording with an index."""
        stated: Sampling | None = getattr(self.outputs[0].source, "attrs", {}).get(SAMPLING)
        indexes = [own.index for own in self.outputs + self.inputs if own.index is not None]
        return stated or sampling_of(max(indexes, key=len, default=None))

    def names(self) -> tuple[list[str], list[str]]:
        """The outputs' and the inputs' names: pandas', or else y and u, numbered if several."""
        outputs = _names(self.outputs, "y")
        inputs = _names(self.inputs, "u")
        if len({*outputs, *inputs}) < len(outputs + inputs):
            raise ValueError(f"The signals {outputs + inputs} repeat a name. Rename one.")
        return outputs, inputs

    def split(self, values: NDArray[Any], plain: bool = False) -> Any:
        """Values for every row, divided as the recordings were, and unless `plain` so shaped."""
        values = values if self.output_rows is None else values[self.output_rows]
        edges = accumulate(map(len, self.outputs), initial=0)
        parts = [values[first:last] for first, last in pairwise(edges)]
        if not plain:
            parts = [y.shaped(part, y.index) for y, part in zip(self.outputs, parts, strict=True)]
        return parts if self.is_several else parts[0]


def each_recording(y: Any, u: Any) -> tuple[list[tuple[Any, Any]], bool]:
    """Each recording's outputs and inputs, and whether they were given as lists."""
    if not holds_recordings(y):
        return [(y, u)], False
    if u is not None and not (holds_recordings(u) and len(u) == len(y)):
        raise ValueError(f"y is a list of {len(y)} recordings, so u must be such a list too.")
    return list(zip(y, [None] * len(y) if u is None else u, strict=True)), True


def require_alike(outputs: list[Signals], inputs: list[Signals]) -> None:
    for role, signals in (("y", outputs), ("u", inputs)):
        for later in signals[1:]:
            later.require_like(role, signals[0].values.shape[1], signals[0].names)


def begin_alike(*signals: Signals) -> bool:
    """Whether any shorter index is the beginning of the longer one."""
    indexes = sorted((part.index for part in signals if part.index is not None), key=len)
    return len(indexes) < 2 or bool(indexes[0].equals(indexes[1][: len(indexes[0])]))


def shared_index(*signals: Signals) -> pd.Index | None:
    """The longest of the indexes, with which the others must begin."""
    if not begin_alike(*signals):
        raise ValueError(
            "y and u have different indexes, so their rows may not be of the same times. Align "
            "them, or pass arrays."
        )
    return max((part.index for part in signals if part.index is not None), key=len, default=None)


def _names(recordings: list[Signals], stem: str) -> list[str]:
    if not recordings:
        return []
    return recordings[0].names or Signals.numbered(stem, recordings[0].values.shape[1])


def holds_recordings(given: Any) -> bool:
    return isinstance(given, list | tuple) and len(given) > 0 and np.ndim(given[0]) > 0
