"""What a fit learns of a user's signals, so that new ones are read in the same way."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from evoplug.categories import Encoding
from evoplug.flags import FlagSetting
from evoplug.models.feedback import ages_since
from evoplug.numerics.arrays import Floats
from evoplug.saving import Fields
from evoplug.series.indexes import sampling_of
from evoplug.series.records import Record, Signals, each_recording
from evoplug.series.running import Series
from evoplug.series.screening import FlagScreen
from evoplug.series.signals.features import holds_features, read_inputs
from evoplug.series.signals.filling import METHODS, Rule, filled
from evoplug.series.signals.recordings import Recording
from evoplug.series.signals.timing import (
    ResamplingWarning,
    Timeline,
    is_same_step,
    judged,
    timeline,
)
from evoplug.series.spacing import Sampling

_CALLER = 5
_ROWS_TO_TELL_A_STEP = 3  # Two may lie on either side of a weekend or a gap.


@dataclass(frozen=True, eq=False)
class Layout:
    """The signals that a model runs on, and how a user's become them.

    Attributes
    ----------
    output_names, input_names
        Those of the signals. A category is one input for each level, or one for two levels.
    has_names
        Whether pandas named the outputs, and the inputs.
    encoding, encoded_columns
        The categories and the user's columns of inputs, if there is any category.
    rules
        How each output, and then each input, is read between its samples.
    scatter
        How far each output's samples lay from their grid, if they were put on one.
    keeps_skips
        Whether a skip in even times becomes rows of NaN, and not a break.
    """

    output_names: list[str]
    input_names: list[str]
    has_names: tuple[bool, ...] = (False, False)
    screen: FlagScreen | None = None
    sampling: Sampling | None = None
    encoding: Encoding | None = None
    encoded_columns: Sequence[str] = ()
    rules: Sequence[Rule] = ()
    scatter: Sequence[float] = ()
    keeps_skips: bool = False

    def __post_init__(self) -> None:
        if not self.rules:
            usual = [Rule("linear")] * len(self.output_names) + [Rule()] * len(self.input_names)
            object.__setattr__(self, "rules", usual)

    @property
    def columns(self) -> list[str]:
        """The names of the inputs as the user gives them."""
        return list(self.encoded_columns or self.input_names)

    @property
    def sources(self) -> list[int]:
        """For each of `input_names`, the place of its column among the `columns`."""
        if self.encoding is None:
            return list(range(len(self.input_names)))
        return [feature.column for feature in self.encoding.features]

    @property
    def input_rules(self) -> Sequence[Rule]:
        return self.rules[len(self.output_names) :]

    def rules_at(self, times: Floats) -> Sequence[Rule]:
        """The `rules`, but that a model which keeps skips has no output made up for them."""
        is_even = self.sampling is not None and self.sampling.is_even
        if not (self.keeps_skips and is_even and (times == np.rint(times)).all()):
            return self.rules
        return [Rule("linear", 1.0)] * len(self.rules)

    def features(self, u: Any) -> Floats:
        """Rows x `input_names` for a user's inputs, with NaN where one is missing."""
        return self._inputs(u).values

    def recording(self, y: Any, u: Any, flags: FlagSetting, role: str = "y") -> Recording:
        """With a gap for each flag. Signals that are not those of the fit are refused."""
        outputs = Signals.read(y, role)
        has_inputs = u is not None and getattr(u, "shape", ())[1:] != (0,)
        if has_inputs != bool(self.input_names):
            cure = "so leave u out" if has_inputs else "so pass u"
            hint = " The outputs come first: fit(y, u) and predict(y, u)." * (u is None)
            raise ValueError(f"The model has {len(self.columns)} input(s), {cure}.{hint}")
        names = self.output_names
        outputs.require_like("y", len(names), names if self.has_names[0] else None)
        inputs = None if u is None else self._inputs(u)
        if self.screen is not None:
            outputs = replace(outputs, values=self.screen.apply(outputs.values, names, flags))
            if inputs is not None:
                values = self.screen.apply(inputs.values, self.input_names, flags, len(names))
                inputs = replace(inputs, values=values)
        return Recording.of(outputs, inputs)

    def record(self, y: Any, u: Any, flags: FlagSetting) -> Record:
        """Every recording's rows as they were given, with the inputs' short holes filled."""
        pairs, is_several = each_recording(y, u)
        recordings = [self.recording(*pair, flags) for pair in pairs]
        lines = list(map(self.timeline, recordings))
        return self.filled(joined(recordings, lines, is_several))

    def filled(self, record: Record) -> Record:
        series = Series.of_record(record)
        if (whole := filled(series, self.input_rules)) is series:
            return record
        return replace(record, values=np.asfortranarray(np.hstack([whole.outputs, whole.inputs])))

    def timeline(self, recording: Recording) -> Timeline:
        """Even times at another rate than the model's are refused."""
        steps = recording.steps()
        if recording.is_in_steps:
            return Timeline(np.append(True, np.isnan(steps)), np.asarray(recording.index, float))
        if (usual := sampling_of(recording.index)) is None:
            return Timeline(np.append(True, np.isnan(steps))[: len(recording.values)], None)
        own = judged(steps, recording.measured, usual)
        return timeline(steps, own, self._grid_for(own, len(steps) + 1), self.keeps_skips)

    def _grid_for(self, own: Sampling, n_rows: int) -> Sampling:
        grid = self.sampling or own
        is_same = is_same_step(own.step, grid.step, n_rows) or n_rows < _ROWS_TO_TELL_A_STEP
        message = None
        if grid.in_seconds != own.in_seconds and not is_same:
            message = (
                f"The model's step is {grid}, and these times are of another kind, so it cannot be "
                f"checked. Their step of {own} is taken for the model's."
            )
            grid = own
        elif own.is_even and grid.is_even and not is_same:
            raise ValueError(
                f"These rows have a time step of {own}, but the model's is {grid}, so its lags "
                f"would mean other times. Resample them or, if only the unit differs, pass arrays."
            )
        elif not own.is_even and (grid.is_even or self.sampling is None):
            message = f"The times are uneven, so they are put on a grid with a step of {grid}."
        elif not is_same_step(own.step, grid.step, n_rows**0.5 / 8):
            message = f"Rows that are about {own} apart are put on the model's grid of {grid}."
        if message:
            warnings.warn(message, ResamplingWarning, stacklevel=_CALLER)
        return grid

    def _inputs(self, u: Any) -> Signals:
        if not self.input_names and np.ndim(u) == 2:
            return Signals(np.empty((len(u), 0)), None, u)
        encoding = self.encoding
        if encoding is not None and holds_features(u, encoding):
            return Signals.read(u, "u")
        names = Signals.names_of(u)
        if (
            self.has_names[1]
            and names
            and len(names) == len(self.columns)
            and names != self.columns
        ):
            raise ValueError(f"u has the columns {names}, not {self.columns} in that order.")
        inputs = read_inputs(u, encoding)
        inputs.require_like("u", len(self.input_names), None)
        return inputs

    def fields(self) -> dict[str, Any]:
        """How a dynamic model reads its signals, for a codec. Earlier files have fewer fields.

        - `output_names`, `input_names`, `has_names`: the signals, and whether pandas named the
          outputs and the inputs.
        - `sampling`: null, or `step`, `in_seconds`, `calendar`, `is_even` and `reach`.
        - `encoding`, `encoded_columns`: the categories, and the user's columns.
        - `rules`: a `method` and a `reach` for each signal's holes.
        - `scatter`, `keeps_skips`: each output's scatter about its grid, and whether skipped rows
          stay as missing ones.
        - `flags`, `signal_ranges`: a pair (signal, value) for each flag met, and the signals'
          ranges.
        """
        return {
            "output_names": self.output_names,
            "input_names": self.input_names,
            "has_names": list(self.has_names),
            "sampling": self.sampling and asdict(self.sampling),
            "encoding": self.encoding and self.encoding.stored(),
            "encoded_columns": list(self.encoded_columns),
            "rules": [rule._asdict() for rule in self.rules],
            "scatter": list(self.scatter),
            "keeps_skips": self.keeps_skips,
            **(self.screen.fields() if self.screen else {}),
        }

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        fields = Fields({**cls([], []).fields(), **fields.values})
        outputs = fields.list("output_names", str)
        inputs = fields.list("input_names", str)
        sampling = fields.get("sampling", dict, None)
        columns = fields.list("encoded_columns", str)
        stored = fields.get("encoding", dict, None)
        encoding = None if stored is None else Encoding.from_stored(stored, len(columns))
        if len(encoding.features if encoding else columns or inputs) != len(inputs):
            raise ValueError("the categories do not give the model's inputs")
        rules = [
            Rule(own.get("method", str), own.get("reach", float))
            for own in map(Fields, fields.list("rules", dict))
        ]
        are_known = all(rule.method in METHODS and rule.reach >= 1 for rule in rules)
        if not are_known or len(rules) not in (0, len(outputs + inputs)):
            raise ValueError("the signals do not each have a known rule for their holes")
        scatter = fields.list("scatter", float)
        if len(scatter) not in (0, len(outputs)):
            raise ValueError("the outputs do not each have a scatter")
        return cls(
            outputs,
            inputs,
            tuple(fields.list("has_names", bool, length=2)),
            FlagScreen.from_fields(fields, outputs + inputs) if "flags" in fields.values else None,
            None if sampling is None else Sampling.from_fields(Fields(sampling)),
            encoding,
            columns,
            rules,
            scatter,
            fields.get("keeps_skips", bool),
        )


def joined(recordings: Sequence[Recording], lines: Sequence[Timeline], is_several: bool) -> Record:
    """The recordings end to end. If any needs a grid, all have times."""
    for recording in recordings:
        recording.require_one_length()
    values = np.asfortranarray(np.vstack([recording.values for recording in recordings]))
    ages = ages_since(np.concatenate([line.opens for line in lines]))
    times = rows = None
    if any(line.times is not None for line in lines):
        times = np.concatenate(
            [np.arange(len(opens), dtype=float) if own is None else own for opens, own in lines]
        )
    if any(recording.y_rows is not None for recording in recordings):
        firsts = np.cumsum([0] + [len(recording.values) for recording in recordings])
        rows = np.concatenate(
            [
                first + (np.arange(len(own.y)) if own.y_rows is None else own.y_rows)
                for own, first in zip(recordings, firsts, strict=False)
            ]
        )
    outputs = [recording.y for recording in recordings]
    inputs = [own.u for own in recordings if own.u is not None and own.u.values.shape[1]]
    return Record(values, ages, outputs, inputs, is_several, times, rows)
