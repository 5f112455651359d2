"""Chooses the columns that a fit uses.

The first file decides the columns, and the others must have them, in any order. Every column is an
input but the target and these, though ``--inputs`` can name any that holds numbers or levels:

- Dates, or many numbers mixed with words. Any text, if the model takes no categories.
- Identifiers: text whose values hardly repeat.
- A column that is constant or empty in all the files together.
- The time. It holds dates or clock times; or it has a name such as `time` or `year`, and runs once
  through the table in even steps. An hour that starts again each day is an input, and so is a
  curing time.
- Another time, which has such a name and keeps step with the time, as `Elapsed (s)` does.
- A row number. It counts in ones under a name such as `No.`, `id` or `record`; or it comes first,
  has no name and holds distinct whole numbers, as pandas' index does.
- In a series of up to 12 inputs, one that is not worth its long gaps. It lacks over a quarter of
  the rows, shows no effect at any dead time up to 100, and in validation on the training rows a
  quadratic model does clearly better with those rows than with it.
- The column of ``--group``.

Spaces round a level do not count. Its case does, as in `mS` and `MS`, and a note names levels that
differ only so.

A model that takes no missing inputs loses those rows, and a note names the columns to blame. The
counts in the result are of the rows that were really fitted and scored. In a series those are the
complete rows that served as a target or as a lagged value.

A logger's flag is named once, and is missing for any kind of model. `inspect` names it, but counts
it as a value. A saved model remembers the values of ``--measured``.

In a column with one level, such as `holiday`, a blank means its absence. A column of a few remarks
is used only if ``--inputs`` names it.
"""

import csv
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from evoplug.jobs.categories import REMARKS, holds_words, why_no_category
from evoplug.numerics.arrays import Floats
from evoplug.tables import Column, Table, TableError, Times
from evoplug.tables.table import name_key
from evoplug.tables.times import has_a_times_name

_COUNTER_NAME = re.compile(
    r"#|n°|unnamed:0|rownames?"
    r"|(row|line|rec|record|sample|scan)?(no\.?|nr\.?|num|number|id|idx|index|#)?"
)
_COUNTING_SHARE = 0.9  # Of a counter's steps. A logger may lose some rows.
_SAME_CLOCK = 0.9999  # The correlation between one time and the same in other units.


class Roles(NamedTuple):
    """The options that name columns, as they were given."""

    target: str | None
    inputs: Sequence[str] | None
    time: str | None
    group: str | None
    other_targets: Sequence[str] = ()
    categories: Sequence[str] = ()

    @property
    def targets(self) -> list[str]:
        return [] if self.target is None else [self.target, *self.other_targets]

    @property
    def group_column(self) -> str | None:
        return None if self.group is None or self.group.lower() == "none" else self.group


def listed_inputs(table: Table, lists: Sequence[str], targets: Sequence[str]) -> list[str]:
    """The names in ``--inputs``, as the table spells them."""
    wanted = [name for listed in lists for name in _split_names(listed, table)]
    names = [column.name for column in table.select(wanted)]
    for target in filter(names.__contains__, targets):
        raise TableError(f"{target!r} is the target, so it cannot be an input. Leave it out.")
    return list(dict.fromkeys(names))


def category_names(
    tables: Sequence[Table], inputs: Sequence[str], stated: Collection[str]
) -> list[str]:
    """The `inputs` that are `stated` to be categories, or that hold words."""
    names = []
    for name in inputs:
        if name in stated:
            names.append(name)
        elif holds_words(tables[0].column(name)):
            reason = why_no_category(tables, name)
            if reason not in (None, "constant", "empty", REMARKS):
                raise TableError(f"Column {name!r} holds {reason}. Leave it out of --inputs.")
            names.append(name)
    return names


def default_inputs(
    tables: Sequence[Table], roles: Roles, times: Times | None, stated: Collection[str] | None
) -> tuple[list[str], dict[str, str]]:
    """The first table's columns that can be inputs, and why each other one cannot.

    `stated` are the columns that the user has called categories, or None if the model takes none.
    """
    first = tables[0]
    targets = [first.column(name).name for name in roles.targets]
    group = roles.group_column and first.column(roles.group_column)
    names = []
    reasons = {}
    for column in first.columns:
        if column.name in targets:
            continue
        reason = "the groups" if column is group else _reason_against(column, tables, times)
        if stated is not None and reason not in ("the groups", "the time"):
            if column.name in stated:
                reason = None
            elif holds_words(column):
                reason = why_no_category(tables, column.name)
        if reason:
            reasons[column.name] = reason
        else:
            names.append(column.name)
    return names, reasons


def lack_of_variation(values: Floats) -> str | None:
    known = values[~np.isnan(values)]
    return None if (known != known[:1]).any() else "constant" if len(known) else "empty"


def _reason_against(column: Column, tables: Sequence[Table], times: Times | None) -> str | None:
    if times is not None and column in times.columns:
        return "the time"
    if column.values is None:
        return "not numbers"
    # A setting may be constant in each file, and differ between them.
    if not column.strays and (reason := lack_of_variation(_in_all(tables, column.name))):
        return reason
    known = column.values[~np.isnan(column.values)]
    if len(known) > 1 and _numbers_the_rows(column, known, tables[0]):
        return "a row number"
    if times is not None and has_a_times_name(column) and _keeps_time(column.values, times.values):
        return "another time"
    return None


def _in_all(tables: Sequence[Table], name: str) -> Floats:
    alike = [c for table in tables for c in table.columns if name_key(c.name) == name_key(name)]
    return np.concatenate([column.values for column in alike if column.values is not None])


def _numbers_the_rows(column: Column, known: Floats, table: Table) -> bool:
    """By its name too, since a dose or a position may rise just as evenly."""
    if column is table.columns[0] and not column.has_heading:
        # pandas and R write their row labels so, and keep them through sorting and filtering.
        is_headed = any(other.has_heading for other in table.columns)
        return is_headed and not (known % 1).any() and len(np.unique(known)) == len(known)
    is_counting = (np.diff(known) == 1).mean() > _COUNTING_SHARE
    return bool(is_counting and _COUNTER_NAME.fullmatch(name_key(column.name)))


def _keeps_time(values: Floats, times: Floats) -> bool:
    both = np.array([values, times])
    both = both[:, ~np.isnan(both).any(axis=0)]
    if any(map(lack_of_variation, both)):
        return False
    return bool(np.corrcoef(both)[0, 1] > _SAME_CLOCK)


def _split_names(listed: str, table: Table) -> list[str]:
    """Names between commas. One that holds a comma may be quoted, or be the only name."""
    if any(name_key(listed) == name_key(column.name) for column in table.columns):
        return [listed]
    names = next(csv.reader([" ".join(listed.splitlines())], skipinitialspace=True), [])
    return [name for name in names if name.strip()]
