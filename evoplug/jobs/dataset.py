"""Joins the columns that a fit uses across files, and says which rows they cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from evoplug.jobs.categories import as_numbers, describe_levels, levels_in, read_columns
from evoplug.jobs.columns import (
    Roles,
    category_names,
    default_inputs,
    lack_of_variation,
    listed_inputs,
)
from evoplug.jobs.costly import costly_input
from evoplug.jobs.flagged import without_flags
from evoplug.models import Density, Model, supports
from evoplug.models.features import TakesCategories
from evoplug.models.settings import takes_missing_inputs
from evoplug.numerics.arrays import Bools, Floats, Indices
from evoplug.series.running import Series
from evoplug.series.signals.filling import filled, input_rules
from evoplug.series.signals.model import SignalModel
from evoplug.series.spacing import Sampling
from evoplug.tables import Table, TableError, Times, find_times
from evoplug.tables.sampling import require_even, sampled

_COLUMNS_NAMED = 5
_MANY_ROWS = 0.1


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows of all files. `times` are their times, if they follow a time column.

    An input holds floats, or is a pandas category.

    A series has `stretches` of unbroken rows, their `sampling` if there are times, and the rows'
    `grid_times` if they need a grid. `groups` number the rows that the user has said belong
    together. `measured` are values that the user has said are no flags. Only a series may have
    `other_targets` beside the first.
    """

    inputs: pd.DataFrame
    target: pd.Series | None
    time_column: str | None = None
    times: Floats | None = None
    notes: Sequence[str] = ()
    is_dated: bool = False
    stretches: Sequence[slice] = ()
    sampling: Sampling | None = None
    group_column: str | None = None
    groups: Indices | None = None
    measured: Sequence[float] = ()
    other_targets: pd.DataFrame | None = None
    grid_times: Floats | None = None

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def columns(self) -> pd.DataFrame:
        return pd.concat([self.inputs, self.target, self.other_targets], axis=1)

    @property
    def targets(self) -> pd.DataFrame:
        return pd.concat([self.target, self.other_targets], axis=1)

    @property
    def numeric_inputs(self) -> pd.DataFrame:
        return self.inputs.select_dtypes("number")

    @property
    def coded_inputs(self) -> pd.DataFrame:
        """With a number for each level."""
        return as_numbers(self.inputs)

    def take(self, rows: Bools) -> "Dataset":
        return replace(
            self,
            inputs=self.inputs[rows],
            target=None if self.target is None else self.target[rows],
            other_targets=None if self.other_targets is None else self.other_targets[rows],
            times=None if self.times is None else self.times[rows],
            groups=None if self.groups is None else self.groups[rows],
            stretches=(),
            grid_times=None,
        )

    @property
    def series(self) -> Series:
        """With a number for each level."""
        values = self.targets.to_numpy(float), self.coded_inputs.to_numpy(float)
        return Series(*values, self.stretches, self.grid_times)

    def series_for(self, model: object) -> Series:
        """With the inputs' short holes filled, if the dynamic `model` will fill them."""
        series = self.series
        return filled(series, input_rules(series)) if isinstance(model, SignalModel) else series

    def complete_rows(self, model: object) -> Bools:
        """Those of a series that have all that a dynamic `model` needs."""
        series = self.series_for(model)
        is_missing = np.isnan(series.outputs)
        lacks_target = is_missing.any(axis=1) if series.times is None else is_missing.all(axis=1)
        return np.asarray(~lacks_target & ~np.isnan(series.inputs).any(axis=1))

    def usable_by(self, model: Model) -> "Dataset":
        """Without the rows whose gaps `model` cannot take."""
        usable = predictable_rows(model, self.inputs)
        if self.target is not None:
            usable = usable & self.target.notna().to_numpy()
        if usable.all():
            return self._noting_gaps()
        gaps = self.describe_gaps(~usable)
        if not usable.any():
            raise TableError(f"Every row lacks a value that the model needs. {gaps}")
        left_out = f"Left out {(~usable).sum():,} of {len(self):,} rows, for missing values. {gaps}"
        return replace(self.take(usable), notes=[*self.notes, left_out])._noting_gaps()

    def _noting_gaps(self) -> "Dataset":
        if self.target is None or not (count := self.inputs.isna().any(axis=1).sum()):
            return self
        kept = f"{count:,} of {len(self):,} rows lack an input, and are used all the same."
        return replace(self, notes=[*self.notes, kept])

    def describe_gaps(self, lost: Bools) -> str:
        """Names the columns that are missing in the `lost` rows, the costliest first."""
        gaps = self.columns[lost].isna()
        counts = gaps.sum().sort_values(ascending=False, kind="stable")
        counts = counts[counts > 0]
        named = [f"{name!r} lacks {count:,}" for name, count in counts[:_COLUMNS_NAMED].items()]
        others = f", and {len(counts) - len(named):,} more lack some" * (len(counts) > len(named))
        words = f"{', '.join(named)}{others}."
        costly = [name for name in self.inputs if gaps[name].sum() > _MANY_ROWS * len(self)]
        if costly:
            option = "--columns" if self.target is None else "--inputs"
            words += f" To keep those rows, leave {max(costly, key=counts.get)!r} out of {option}."
        return words


def predictable_rows(model: Model, inputs: pd.DataFrame) -> Bools:
    known = inputs.notna().to_numpy()
    if not takes_missing_inputs(model):
        return np.asarray(known.all(axis=1))
    return np.asarray(known.any(axis=1) | (not supports(model, Density)))


def takes_categories(model: object) -> bool:
    return supports(model, TakesCategories) and bool(model.takes_categories)


def gather(tables: Sequence[Table], roles: Roles, model: object = None) -> Dataset:
    """The first file decides the columns, and the others must have them. Inputs may be none.

    Text columns are inputs only if the `model` takes categories.
    """
    times = _certain_times(tables[0], roles, roles.time)
    no_input = times and Times(tables[0], times.stamps)
    return _joined(tables, roles, _in_each(tables, times), no_input, model)


def require_inputs(data: Dataset, source: str) -> None:
    if not len(data.inputs.columns):
        option = "--columns" if data.target is None else "--inputs, or pass --lags auto"
        raise TableError(
            f"{source} has no column to use besides the target and the time. Name some "
            f"with {option}. {' '.join(data.notes)}"
        )


def gather_series(
    tables: Sequence[Table], roles: Roles, test_share: float, model: object = None
) -> Dataset:
    """As `gather`, with each file and each group a recording. Disorder is refused."""
    times = find_times(tables[0], roles.time, _no_times(roles))
    clocks = _in_each(tables, times)
    # A time that is ignored is still no signal to take lags of.
    data = _joined(tables, roles, clocks, times or _certain_times(tables[0], roles, None), model)
    has_grid = isinstance(model, SignalModel)
    keeps_skips = isinstance(model, SignalModel) and model.keeps_skipped_rows and data.inputs.empty
    measured = data.targets.notna().to_numpy() | (not has_grid)
    found = sampled(tables, clocks, measured, roles.group_column, keeps_skips=keeps_skips)
    if not has_grid:
        require_even(times, found.sampling)
    data = replace(data, stretches=found.rows, sampling=found.sampling, grid_times=found.times)
    notes = [*data.notes, *found.notes]
    inputs = pd.DataFrame(data.series_for(model).inputs, columns=data.inputs.columns)
    is_free_to_choose = roles.inputs is None and data.target is not None
    if is_free_to_choose and (name := costly_input(inputs, data.target, test_share)):
        notes.append(
            f"{name!r} is not used. It lacks {data.inputs[name].isna().sum():,} of {len(data):,} "
            f"rows and shows no effect, and in validation on the training rows a model did clearly "
            f"better with those rows than with it. To use it, name it in --inputs."
        )
        data = replace(data, inputs=data.inputs.drop(columns=name))
    complete = data.complete_rows(model)
    if count := (complete & data.coded_inputs.isna().any(axis=1).to_numpy()).sum():
        notes.append(f"{count:,} of {len(data):,} rows lack an input, which nearby rows fill in.")
    # On a grid, a row may be there for an input alone.
    gaps = ~complete & (measured.any(axis=1) | (found.times is None))
    if gaps.any():
        lost = f"{gaps.sum():,} of {len(data):,} rows lack a value, and are gaps."
        notes.append(f"{lost} {data.describe_gaps(gaps)}")
    return replace(data, notes=notes)


def _no_times(roles: Roles) -> list[str]:
    return [name for name in (*roles.targets, roles.group_column) if name is not None]


def _certain_times(table: Table, roles: Roles, name: str | None) -> Times | None:
    times = find_times(table, name, _no_times(roles))
    return times if times and (name is not None or times.is_certain) else None


def _in_each(tables: Sequence[Table], times: Times | None) -> list[Times | None]:
    return [times, *(times and find_times(table, times.columns[0].name) for table in tables[1:])]


def _joined(
    tables: Sequence[Table], roles: Roles, clocks: Sequence[Times | None], no_input: Times | None,
    model: object,
) -> Dataset:  # fmt: skip
    data = _values(tables, roles, no_input, model)
    if roles.group_column is not None:
        labels = pd.concat([table.labels(roles.group_column) for table in tables])
        name = tables[0].column(roles.group_column).name
        data = replace(data, group_column=name, groups=pd.factorize(labels)[0])
    elif roles.group is not None:
        data = replace(data, groups=np.arange(len(data)))
    if (times := clocks[0]) is None:
        return data
    values = np.concatenate([clock.values for clock in clocks if clock])
    return replace(data, time_column=times.columns[0].name, times=values, is_dated=times.is_dated)


def _values(tables: Sequence[Table], roles: Roles, times: Times | None, model: object) -> Dataset:
    first = tables[0]
    targets = [first.column(name).name for name in roles.targets]
    if len(set(targets)) < len(targets):
        raise TableError("--target names one column twice. Name each once.")
    reasons: dict[str, str] = {}
    stated = listed_inputs(first, roles.categories, targets) if takes_categories(model) else None
    if roles.categories and stated is None:
        raise TableError("This kind of model takes no categories. Leave --categories out.")
    if roles.inputs is None:
        names, reasons = default_inputs(tables, roles, times, stated)
    else:
        names = listed_inputs(first, roles.inputs, targets)
    used = [*names, *targets]
    if idle_categories := [name for name in stated or () if name not in names]:
        raise TableError(f"{idle_categories[0]!r} is no input. Leave it out of --categories.")
    categories = [] if stated is None else category_names(tables, names, stated)
    frame = read_columns(tables, used, categories)
    frame, notes = without_flags(frame, first.options.measured)
    if notes and roles.inputs is None:  # Flags may have been all that varied.
        numeric = [name for name in names if name not in categories]
        idle = {name: lack_of_variation(frame[name].to_numpy()) for name in numeric}
        reasons |= {name: reason for name, reason in idle.items() if reason}
        names = [name for name in names if not idle.get(name)]
    for name in used:
        if name not in reasons and frame[name].isna().all():
            raise TableError(f"Column {name!r} has no values. Choose others. {' '.join(notes)}")
    if reasons:
        left_out = ", ".join(f"{name!r} ({reason})" for name, reason in reasons.items())
        notes.insert(0, f"Columns not used: {left_out}.")
    notes += describe_levels(levels_in(frame))
    values = frame[targets[0]] if targets else None
    data = Dataset(frame[names], values, notes=notes, measured=first.options.measured)
    return replace(data, other_targets=frame[targets[1:]]) if len(targets) > 1 else data
