"""Chooses the columns that a fit uses, and joins them across files."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evoplug.models import Model
from evoplug.models.settings import takes_missing_inputs
from evoplug.tables import Column, Table, TableError, Times, find_times
from evoplug.tables.sampling import joined_stretches
from evoplug.tables.table import name_key
from evoplug.tables.times import has_a_times_name

_COUNTER_NAME = re.compile(
    r"#|n°|unnamed:0|(row|line|rec|record|sample|scan)?(no\.?|nr\.?|num|number|id|idx|index|#)?"
)


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows of all files. `times` are their times, if they follow a time column.

    A series has `stretches` of evenly spaced rows, and their `step` if there are times.
    """

    inputs: pd.DataFrame
    target: pd.Series | None
    time_column: str | None
    times: NDArray[np.float64] | None
    notes: Sequence[str] = ()
    is_dated: bool = False
    stretches: Sequence[slice] = ()
    step: float | None = None

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def columns(self) -> pd.DataFrame:
        return pd.concat([self.inputs, self.target], axis=1)

    def take(self, rows: NDArray[np.bool_]) -> "Dataset":
        target = None if self.target is None else self.target[rows]
        times = None if self.times is None else self.times[rows]
        return replace(self, inputs=self.inputs[rows], target=target, times=times, stretches=())

    def usable_by(self, model: Model) -> "Dataset":
        """Without the rows whose gaps `model` cannot take."""
        usable = predictable_rows(model, self.inputs)
        if self.target is not None:
            usable = usable & self.target.notna().to_numpy()
        if not usable.any():
            raise TableError("Every row lacks a value that the model needs. Choose other columns.")
        if usable.all():
            return self
        left_out = f"Left out {(~usable).sum():,} of {len(self):,} rows, for missing values."
        return replace(self.take(usable), notes=[*self.notes, left_out])


def predictable_rows(model: Model, inputs: pd.DataFrame) -> NDArray[np.bool_]:
    known = inputs.notna().to_numpy()
    return np.asarray(known.any(axis=1) if takes_missing_inputs(model) else known.all(axis=1))


def gather(
    tables: Sequence[Table], target: str | None, inputs: str | None, time: str | None
) -> Dataset:
    """From the options' text. The first file decides the columns, and the others must have them."""
    first = tables[0]
    targets = [] if target is None else [first.column(target).name]
    times = _followed_times(first, time, targets)
    names, notes = choose_inputs(first, inputs, targets, times)
    if not names:
        option = "--inputs, or pass --lags auto" if targets else "--columns"
        raise TableError(
            f"{first.source} has no numeric column to use besides the target and the time. Name "
            f"some with {option}. {' '.join(notes)}"
        )
    return _joined(tables, names, targets, _in_each(tables, times), notes)


def gather_series(
    tables: Sequence[Table], target: str, inputs: str | None, time: str | None
) -> Dataset:
    """As `gather`, with each file a recording. There need be no input, and disorder is refused."""
    first = tables[0]
    targets = [tables[0].column(target).name]
    times = find_times(first, time, unlike=targets)
    # A time that is ignored is still no signal to take lags of.
    names, notes = choose_inputs(first, inputs, targets, times or find_times(first, None, targets))
    clocks = _in_each(tables, times)
    stretches, step, breaks = joined_stretches(tables, clocks)
    data = _joined(tables, names, targets, clocks, notes + breaks)
    if gaps := int(data.columns.isna().any(axis=1).sum()):
        data = replace(data, notes=[*data.notes, f"{gaps:,} row(s) lack a value, and are gaps."])
    return replace(data, stretches=stretches, step=step)


def has_inputs(table: Table, target: str, inputs: str | None, time: str | None) -> bool:
    targets = [table.column(target).name]
    return bool(choose_inputs(table, inputs, targets, _followed_times(table, time, targets))[0])


def _followed_times(table: Table, time: str | None, targets: Sequence[str]) -> Times | None:
    times = find_times(table, time, unlike=targets)
    return times if times and (time is not None or times.is_dated or times.is_ordered) else None


def _in_each(tables: Sequence[Table], times: Times | None) -> list[Times | None]:
    return [times, *(times and find_times(table, times.columns[0].name) for table in tables[1:])]


def _joined(
    tables: Sequence[Table], names: list[str], targets: list[str],
    clocks: Sequence[Times | None], notes: list[str],
) -> Dataset:  # fmt: skip
    frame = pd.concat([table.numbers([*names, *targets]) for table in tables], ignore_index=True)
    for name in frame.columns[frame.isna().all()]:
        raise TableError(f"Column {name!r} has no values. Choose other columns.")
    data = Dataset(frame[names], frame[targets[0]] if targets else None, None, None, notes)
    if (times := clocks[0]) is None:
        return data
    values = np.concatenate([clock.values for clock in clocks if clock])
    return replace(data, time_column=times.columns[0].name, times=values, is_dated=times.is_dated)


def choose_inputs(
    table: Table, listed: str | None, targets: Sequence[str], times: Times | None
) -> tuple[list[str], list[str]]:
    """The inputs' names as the table spells them, and notes on the columns that are left out."""
    if listed is not None:
        names = [column.name for column in table.select(_split_names(listed, table))]
        for name in set(names) & set(targets):
            raise TableError(f"{name!r} is the target, so it cannot be an input. Leave it out.")
        return list(dict.fromkeys(names)), []
    has_headings = any(column.has_heading for column in table.columns)
    names = []
    left_out = []
    for column in table.columns:
        if column.name not in targets:
            if reason := _reason_to_leave_out(column, has_headings, times):
                left_out.append(f"{column.name!r} ({reason})")
            else:
                names.append(column.name)
    return names, [f"Columns not used: {', '.join(left_out)}."] if left_out else []


def _reason_to_leave_out(column: Column, has_headings: bool, times: Times | None) -> str | None:
    if times is not None and column in times.columns:
        return "the time"
    if column.values is None:
        return "not numbers"
    if has_headings and not column.has_heading:
        return "no name"
    known = column.values[~np.isnan(column.values)]
    if not column.strays and (known == known[:1]).all():
        return "constant" if len(known) else "empty"
    # By name too, since a dose or a position may rise just as evenly.
    steps = np.diff(known) if len(known) > 1 else np.zeros(1)
    if _COUNTER_NAME.fullmatch(name_key(column.name)) and (steps == 1).mean() > 0.9:
        return "a row number"
    if times is not None and has_a_times_name(column) and (steps > 0).all():
        return "another time"
    return None


def _split_names(listed: str, table: Table) -> list[str]:
    """Names between commas. One that holds a comma may be quoted, or be the only name."""
    if any(name_key(listed) == name_key(column.name) for column in table.columns):
        return [listed]
    names = next(csv.reader([" ".join(listed.splitlines())], skipinitialspace=True), [])
    return [name for name in names if name.strip()]
