"""Chooses the columns that a fit uses, and joins them across files."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import get_tags

from evoplug.tables import Column, Table, TableError, Times, find_times
from evoplug.tables.table import name_key


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows of all files. `times` are their times, if they follow a time column."""

    inputs: pd.DataFrame
    target: pd.Series | None
    time_column: str | None
    times: NDArray[np.float64] | None
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: NDArray[np.bool_]) -> "Dataset":
        target = None if self.target is None else self.target[rows]
        times = None if self.times is None else self.times[rows]
        return replace(self, inputs=self.inputs[rows], target=target, times=times)

    def usable_by(self, model: Any) -> "Dataset":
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


def predictable_rows(model: Any, inputs: pd.DataFrame) -> NDArray[np.bool_]:
    known = inputs.notna().to_numpy()
    takes_gaps = hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.allow_nan
    return np.asarray(known.any(axis=1) if takes_gaps else known.all(axis=1))


def gather(
    tables: Sequence[Table], target: str | None, inputs: str | None, time: str | None
) -> Dataset:
    """From the options' text. The first file decides the columns, and the others must have them."""
    first = tables[0]
    targets = [] if target is None else [first.column(target).name]
    times = find_times(first, time, unlike=targets)
    if times is not None and time is None and not (times.is_dated or times.is_ordered):
        times = None
    names, notes = choose_inputs(first, inputs, targets, times)
    if not names:
        option = "--inputs" if targets else "--columns"
        raise TableError(
            f"{first.source} has no numeric column to use besides the target and the time. Name "
            f"some with {option}. {' '.join(notes)}"
        )
    frame = pd.concat([table.numbers([*names, *targets]) for table in tables], ignore_index=True)
    for name in frame.columns[frame.isna().all()]:
        raise TableError(f"Column {name!r} has no values. Choose other columns.")
    data = Dataset(frame[names], frame[targets[0]] if targets else None, None, None, notes)
    if times is None:
        return data
    name = times.columns[0].name
    every = [times, *(find_times(table, name) for table in tables[1:])]
    return replace(data, time_column=name, times=np.concatenate([t.values for t in every if t]))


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
    names, left_out = [], []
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
    if column.strays or (known != known[:1]).any():
        return None
    return "constant" if len(known) else "empty"


def _split_names(listed: str, table: Table) -> list[str]:
    """Names between commas. One that holds a comma may be quoted, or be the only name."""
    if any(name_key(listed) == name_key(column.name) for column in table.columns):
        return [listed]
    names = next(csv.reader([" ".join(listed.splitlines())], skipinitialspace=True), [])
    return [name for name in names if name.strip()]
