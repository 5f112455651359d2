"""Turns the cells that a reader found into typed columns."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evoplug.tables import cells as text
from evoplug.tables.dates import serial_dates
from evoplug.tables.layout import Layout, list_lines
from evoplug.tables.options import ReadOptions, TableError, require_cells, require_width
from evoplug.tables.rows import Rows
from evoplug.tables.table import Column, Table, list_names, tidy_name
from evoplug.tables.units import are_quantities, shared_unit, without_units

_SAMPLE_CELLS = 5_000


class Grid(NamedTuple):
    """A reader's result. Each of the `columns` is numeric or text, and all have a row per line."""

    headings: Sequence[str]
    columns: Sequence[pd.Series]
    lines: NDArray[Any]
    notes: Sequence[str] = ()
    decimal: str = "."
    units: Sequence[str] = ()

    def without_blank_rows(self, notes: Sequence[str]) -> "Grid":
        blank = np.ones(len(self.lines), bool)
        for column in sorted(self.columns, key=is_numeric, reverse=True):
            blank &= is_empty(column)
            if not blank.any():
                return self
        columns = [column[~blank].reset_index(drop=True) for column in self.columns]
        notes = [*notes, *_describe_blanks(self.lines[blank])]
        return self._replace(columns=columns, lines=self.lines[~blank], notes=notes)


def grid_of(rows: Rows, layout: Layout) -> Grid:
    """The blocks one below another, with columns matched by name."""
    body = np.concatenate([block.rows for block in layout.blocks])
    places: dict[tuple[str, int], dict[int, int]] = {}  # By name and repeat, then by header.
    headers: dict[tuple[str, ...], int] = {}
    headings = []
    units = []
    for block in layout.blocks:
        if tuple(block.names) in headers:
            continue
        header = headers[tuple(block.names)] = len(headers)
        width = max(len(block.names), rows.reaches[block.rows].max())
        repeats: dict[str, int] = {}
        for position, name in enumerate([*block.names, *[""] * width][:width]):
            repeats[name.casefold()] = repeats.get(name.casefold(), 0) + 1
            key = name.casefold(), repeats[name.casefold()]
            if key not in places:
                headings.append(re.sub(r"^#+(?=[^\W\d]\S)", "", name) if position == 0 else name)
                units.append("".join(block.units[position : position + 1]))
            places.setdefault(key, {})[header] = position
    require_width(len(places))
    if len(headers) > 1:
        require_cells(len(body), len(places), "Give each block a file of its own.")
    kinds = np.concatenate([np.full(len(b.rows), headers[tuple(b.names)]) for b in layout.blocks])
    columns = [
        rows.column(body, np.array([place.get(at, -1) for at in range(len(headers))])[kinds])
        for place in places.values()
    ]
    notes = [] if any(headings) else ["No line names the columns, so they are numbered from 1."]
    after_blanks = body[1:][rows.is_apart[body[1:]] & (np.diff(body) == 1)]
    notes += [*layout.notes, *_describe_blanks(rows.lines[after_blanks] - 1)]
    return Grid(headings, columns, rows.lines[body], notes, units=units)


def _describe_blanks(lines: NDArray[Any]) -> list[str]:
    return [f"Skipped blank or comment {list_lines(lines)}."] if len(lines) else []


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def find_decimal(
    columns: Sequence[pd.Series], lines: NDArray[Any], options: ReadOptions, points_are_likely: bool
) -> str:
    """The decimal mark of the columns that are mostly numbers."""
    if options.decimal:
        return options.decimal
    cells = text.plain(pd.concat(columns, ignore_index=True))
    numbers = text.matches(cells, text.ANY_NUMBER).copy()
    quantities = np.zeros_like(numbers)
    quantities[~numbers] = are_quantities(cells[~numbers])
    if quantities.any():
        cells = cells.mask(quantities, without_units(cells[quantities]))
    numbers = (numbers | quantities).reshape(len(columns), -1)
    filled = ~text.is_missing(cells, options.missing).reshape(numbers.shape)
    evidence = (numbers & filled & (2 * numbers.sum(axis=1) >= filled.sum(axis=1))[:, None]).ravel()
    return text.decimal_mark(
        cells[evidence], np.tile(lines, len(columns))[evidence], points_are_likely
    )


def _sample(cells: pd.Series, flags: Sequence[str]) -> pd.Series:
    """Some `plain` cells from all over a column, none of them missing."""
    filled = np.flatnonzero(cells != "")
    words = text.plain(cells.take(filled[:: max(1, len(filled) // _SAMPLE_CELLS)]))
    return words[~text.is_missing(words, flags)]


def to_table(source: str, grid: Grid, options: ReadOptions) -> Table:
    if not len(grid.lines):
        raise TableError("It has no rows of data.")
    blanks = [""] * len(grid.columns)
    labelled = zip([*grid.headings, *blanks], [*grid.units, *blanks], grid.columns, strict=False)
    kept = [
        (tidy_name(heading), unit, cells)
        for heading, unit, cells in labelled
        if heading.strip() or not is_empty(cells).all()
    ]
    columns = []
    notes = list(grid.notes)
    for position, (heading, unit, cells) in enumerate(kept, 1):
        column = typed(heading or str(position), cells, grid.decimal, options)
        column = replace(column, has_heading=bool(heading), unit=column.unit or unit)
        if (dates := serial_dates(column)) is not None:
            column = replace(column, kind="date", cells=dates)
            notes.append(f"Read {column.name!r} as a spreadsheet's dates, in days from 1900.")
        columns.append(column)
    return Table(
        source, columns, grid.lines, [*notes, *describe_units(columns)], options, grid.decimal
    )


def describe_units(columns: Sequence[Column]) -> list[str]:
    named = [f"{column.name!r} in {column.unit}" for column in columns if column.has_unit_in_cells]
    return [f"Read the numbers without their units: {list_names(named)}."] if named else []


def is_empty(column: pd.Series) -> NDArray[np.bool_]:
    return np.asarray(column.isna() if is_numeric(column) else column.str.strip() == "", bool)


def _numeric_flags(flags: Sequence[str]) -> list[float]:
    numbers = []
    for flag in flags:
        with suppress(ValueError):
            numbers.append(float(flag))
    return numbers


def typed(name: str, cells: pd.Series, decimal: str, options: ReadOptions) -> Column:
    """A column of numbers, dates, clock times or text, as most of its cells are."""
    values = cells.to_numpy(np.float64) if is_numeric(cells) else text.bare_numbers(cells, decimal)
    unit = ""
    if values is not None:
        strays = np.isinf(values)
    else:
        words = _sample(cells, options.missing)
        numbers = text.matches(words, text.ANY_NUMBER)
        kind: Any = "text" if 2 * numbers.sum() > len(words) else _kind_of_words(words)
        others = words[~numbers]
        may_have_units = kind == "text" and 2 * are_quantities(others).sum() > len(words)
        if not (may_have_units or _holds_numbers(words, others)):
            return Column(name, True, kind, cells)
        whole = text.plain(cells)
        missing = text.is_missing(whole, options.missing)
        powers: Any = 0
        if may_have_units:
            if not (quantities := shared_unit(cells, missing)):
                return Column(name, True, kind, cells)
            whole, unit, powers = quantities
        elif words.isin(["true", "false"]).all():
            whole = whole.replace({"true": "1", "false": "0"})
        values = np.where(missing, np.nan, text.to_numbers(whole, decimal) * 10.0**powers)
        strays = ~missing & ~np.isfinite(values)
    flags = _numeric_flags(options.missing)
    if flags or strays.any():
        flagged = np.isin(values, flags)
        if is_numeric(cells) and cells.dtype.itemsize == 4:
            flagged |= np.isin(values, np.array(flags, np.float32))
        values = np.where(flagged | strays, np.nan, values)
        strays = strays & ~flagged
    return Column(
        name, True, "number", cells, values, np.flatnonzero(strays).tolist(), unit, bool(unit)
    )


def _holds_numbers(cells: pd.Series, others: pd.Series) -> bool:
    """Whether numbers outnumber the different words, as when a dead sensor repeats one word."""
    if cells.isin(["true", "false"]).all() or (cells == text.UNCALCULATED).any():
        return True
    return bool(len(cells) - len(others) >= max(others.nunique(), len(cells) / 20))


def _kind_of_words(cells: pd.Series) -> Any:
    if not len(cells):
        return "text"
    dotted = text.matches(cells, r"[0-2]?\d\.[0-5]\d\.[0-5]\d").all()
    if dotted and text.matches(cells, r"\d+\.(?:00|1[3-9]|[2-5]\d)\.\d+").any():
        return "clock"  # Such as 18.00.00, which no date could be.
    for kind, pattern in (("date", text.DATE), ("clock", text.CLOCK), ("date", text.PERIOD)):
        if text.matches(cells, pattern).mean() >= 0.5:
            return kind
    return "text"
