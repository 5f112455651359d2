"""Reads the signals that a model is to be fitted to, and learns their `Layout`."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import starmap, zip_longest
from typing import Any, Self

import numpy as np

from evoplug.flags import FlagSetting, FlagWarning
from evoplug.series.indexes import sampling_of
from evoplug.series.lags import MAX_REGRESSORS, Lags
from evoplug.series.records import SAMPLING, Record, Signals, each_recording, require_alike
from evoplug.series.running import Series
from evoplug.series.screening import FlagScreen, without_lone_errors
from evoplug.series.signals.features import feature_names, is_level, learnt_encoding, read_inputs
from evoplug.series.signals.filling import METHODS, Rule, input_rules
from evoplug.series.signals.grid import Grid
from evoplug.series.signals.layout import Layout, joined
from evoplug.series.signals.recordings import Recording
from evoplug.series.signals.timing import ResamplingWarning, Timeline, judged, timeline
from evoplug.series.spacing import REACH, Sampling

_CALLER = 4
_SIGNALS_NAMED = 5
_OTHER_METHODS = {"hold": "nearest", "mean": "linear"}
_OUTPUT_LAGS = (8, 9, 10)  # Neighbours on a grid share samples, so one step would tell nothing.
_ROWS_TRIED = 5000
_ROWS_A_SLOPE = 5
_CLEARLY_LOWER = 0.95


@dataclass(frozen=True, eq=False, kw_only=True)
class Training(Record):
    """An even record of numbers to fit, and the `layout` by which it was read."""

    layout: Layout

    @classmethod
    def of(
        cls, y: Any, u: Any, flags: FlagSetting, *,
        drops_lone_errors: bool = False, keeps_skips: bool = False,
    ) -> Self:  # fmt: skip
        """Flags are gaps, categories are encoded, short holes filled and uneven times gridded.

        `keeps_skips` is as in `Layout`, and counts only if there is no input.
        """
        pairs, is_several = each_recording(y, u)
        layout, recordings = _read(pairs)
        sampling = _sampling(recordings)
        layout = replace(layout, sampling=sampling, keeps_skips=keeps_skips and not layout.columns)
        record = joined(recordings, [_timeline(own, layout) for own in recordings], is_several)
        names = layout.output_names + layout.input_names
        screen, values = FlagScreen.fit(record.values, names, flags)
        record = replace(record, values=values)
        if drops_lone_errors:
            record = _without_lone_errors(record, names)
        layout = replace(layout, screen=screen, rules=_rules(record, layout))
        if record.times is None:
            return cls(**vars(layout.filled(record)), layout=layout)
        layout = replace(layout, rules=_best_rules(record, layout))
        grid = Grid.of(record, layout.rules_at(record.times))
        layout = replace(layout, scatter=grid.scatter(record).tolist())
        if not (sampling and sampling.is_even) and not recordings[0].is_in_steps:
            warnings.warn(describe_grid(layout), ResamplingWarning, stacklevel=_CALLER - 1)
        return cls(**vars(grid.record), layout=layout)

    @property
    def sampling(self) -> Sampling | None:
        return self.layout.sampling

    def names(self) -> tuple[list[str], list[str]]:
        return self.layout.output_names, self.layout.input_names


def describe_grid(layout: Layout) -> str:
    """The step, and each signal's method."""
    assert layout.sampling is not None
    signals = list(zip(layout.output_names + layout.input_names, layout.rules, strict=True))
    parts = []
    for method, words in METHODS.items():
        if names := [repr(name) for name, rule in signals if rule.method == method]:
            others = f" and {len(names) - _SIGNALS_NAMED} more" * (len(names) > _SIGNALS_NAMED)
            parts.append(f"{', '.join(names[:_SIGNALS_NAMED])}{others} {words}")
    return (
        f"The times are uneven, so the signals were put on an even grid with a step of "
        f"{layout.sampling}: {'; '.join(parts)}. A gap of over {layout.sampling.reach:.0f} steps "
        f"stays a gap. Predictions come back at the rows' own times."
    )


def _read(pairs: Sequence[tuple[Any, Any]]) -> tuple[Layout, list[Recording]]:
    outputs = [Signals.read(y, "y") for y, _ in pairs]
    given = [u for _, u in pairs if u is not None and getattr(u, "shape", ())[1:] != (0,)]
    encoding = learnt_encoding(given)
    inputs = [read_inputs(u, encoding) for u in given]
    require_alike(outputs, inputs)
    y_names = outputs[0].names or Signals.numbered("y", outputs[0].values.shape[1])
    width = len(encoding.levels) if encoding else sum(own.values.shape[1] for own in inputs[:1])
    columns = (inputs and inputs[0].names) or Signals.numbered("u", width)
    u_names = feature_names(encoding, columns) if encoding else columns
    if len({*y_names, *u_names}) < len(y_names + u_names):
        raise ValueError(f"The signals {y_names + u_names} repeat a name. Rename one.")
    has_names = tuple(bool(own and own[0].names) for own in (outputs, inputs))
    layout = Layout(y_names, u_names, has_names)
    if encoding:
        layout = replace(layout, encoding=encoding, encoded_columns=columns)
    return layout, list(starmap(Recording.of, zip_longest(outputs, inputs)))


def _sampling(recordings: Sequence[Recording]) -> Sampling | None:
    """The one that is stated, or else that of all the recordings that have times."""
    stated: Sampling | None = getattr(recordings[0].y.source, "attrs", {}).get(SAMPLING)
    indexed = [own for own in recordings if own.index is not None]
    if stated or not indexed:
        return stated
    if recordings[0].is_in_steps:
        return Sampling(1.0, is_even=False)
    timed = [(own, usual) for own in indexed if (usual := sampling_of(own.index))]
    if not timed:
        return None
    usual = max(timed, key=lambda pair: len(pair[0].values))[1]
    alike = [own for own, other in timed if other.in_seconds == usual.in_seconds]
    steps = np.concatenate([np.append(own.steps(), np.nan) for own in alike])[:-1]
    return judged(steps, np.vstack([own.measured for own in alike]), usual)


def _timeline(recording: Recording, layout: Layout) -> Timeline:
    """The recordings were judged together, so none is judged again."""
    sampling = layout.sampling
    usual = None if recording.is_in_steps else sampling_of(recording.index)
    if sampling is None or usual is None or usual.in_seconds != sampling.in_seconds:
        return layout.timeline(recording)
    return timeline(recording.steps(), sampling, sampling, layout.keeps_skips)


def _rules(record: Record, layout: Layout) -> list[Rule]:
    reach = layout.sampling.reach if layout.sampling else REACH
    rules = input_rules(Series.of_record(record), reach)
    if layout.encoding:
        pairs = zip(rules, is_level(layout.encoding), strict=True)
        rules = [rule._replace(method="hold") if level else rule for rule, level in pairs]
    return [Rule("linear", reach)] * record.n_outputs + rules


def _best_rules(record: Record, layout: Layout) -> Sequence[Rule]:
    """Samples cannot show whether an input changed when it was sampled, or on the way there.

    The outputs can, so the other method is taken if a linear model of them then fits better.
    """
    assert record.times is not None
    rows = slice(_ROWS_TRIED)
    part = replace(
        record, values=record.values[rows], ages=record.ages[rows], times=record.times[rows]
    )
    rules = layout.rules
    levels = is_level(layout.encoding) if layout.encoding else [False] * len(layout.input_names)
    may_change = [False] * record.n_outputs + [not level for level in levels]
    for method, other in _OTHER_METHODS.items():
        tried = [
            rule._replace(method=other) if is_free and rule.method == method else rule
            for rule, is_free in zip(rules, may_change, strict=True)
        ]
        if tried != rules and _misfit(part, tried) < _CLEARLY_LOWER * _misfit(part, rules):
            rules = tried
    return rules


def _misfit(record: Record, rules: Sequence[Rule]) -> float:
    """A linear model's share of unexplained variance, or NaN if the rows are too few to tell."""
    if len(rules) * (_OUTPUT_LAGS[-1] + 1) > MAX_REGRESSORS:
        return np.nan
    even = Grid.of(record, rules).record
    inputs = (tuple(range(_OUTPUT_LAGS[-1] + 1)),) * (len(rules) - record.n_outputs)
    lags = Lags((_OUTPUT_LAGS,) * record.n_outputs + inputs, record.n_outputs)
    X = lags.table(even.values, even.ages)
    known = ~np.isnan(X).any(axis=1) & ~np.isnan(even.values).any(axis=1)
    if known.sum() < _ROWS_A_SLOPE * X.shape[1]:
        return np.nan
    X, Y = X[known], even.values[known, : record.n_outputs]
    X = X - X.mean(axis=0)
    misses = Y - X @ np.linalg.lstsq(X, Y - Y.mean(axis=0))[0]
    return float(np.mean(misses.var(axis=0) / np.where(Y.var(axis=0) > 0, Y.var(axis=0), 1.0)))


def _without_lone_errors(record: Record, names: Sequence[str]) -> Record:
    for name, column in zip(names, record.values.T, strict=True):
        if np.isnan(column).all():
            raise ValueError(f"{name!r} has no value in any row. Leave it out.")
    values = without_lone_errors(record.values, record.n_outputs)
    for row, signal in np.argwhere(np.isnan(values) & ~np.isnan(record.values)):
        warnings.warn(
            f"{names[signal]!r} is {record.values[row, signal]:g} in row {row}, so far from all "
            f"its other values that it was taken for a gap.",
            FlagWarning,
            stacklevel=_CALLER + 1,
        )
    return replace(record, values=values)
