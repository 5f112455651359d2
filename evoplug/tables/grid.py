"""Turns the cells that a reader found into typed columns."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evoplug.tables import cells as text
from evoplug.tables.layout import list_lines
from evoplug.tables.options import ReadOptions, TableError
from evoplug.tables.table import Column, Table, tidy_name

_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|avg|mean|min|max|count):?", re.I)
_FOOTER_ROWS = 10
_SAMPLE_CELLS = 5_000


class Grid(NamedTuple):
    """A reader's result. Each of the `columns` is numeric or text, and all have a row per line."""

    headings: Sequence[str]
    columns: Sequence[pd.Series]
    lines: NDArray[Any]
    notes: Sequence[str] = ()
    decimal: str = "."

    def take(self, rows: slice | NDArray[np.bool_], *notes: str) -> "Grid":
        columns = [column[rows].reset_index(drop=True) for column in self.columns]
        return self._replace(columns=columns, lines=self.lines[rows], notes=[*self.notes, *notes])


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def find_decimal(
    columns: Sequence[pd.Series], lines: NDArray[Any], options: ReadOptions, points_are_likely: bool
) -> str:
    """The decimal mark of the columns that are mostly numbers."""
    if options.decimal:
        return options.decimal
    cells = text.plain(pd.concat(columns, ignore_index=True))
    numbers = text.matches(cells, text.ANY_NUMBER).reshape(len(columns), -1)
    filled = ~text.is_missing(cells, options.missing).reshape(numbers.shape)
    evidence = (numbers & filled & (2 * numbers.sum(axis=1) >= filled.sum(axis=1))[:, None]).ravel()
    return text.decimal_mark(
        cells[evidence], np.tile(lines, len(columns))[evidence], points_are_likely
    )


def without_blank_rows(grid: Grid) -> Grid:
    blank = np.ones(len(grid.lines), bool)
    for column in sorted(grid.columns, key=is_numeric, reverse=True):
        blank &= is_empty(column)
        if not blank.any():
            return grid
    last = len(blank) - int(blank[::-1].argmin())
    if not blank[:last].any():
        return grid.take(slice(last))
    skipped = list_lines(grid.lines[:last][blank[:last]])
    return grid.take(~blank, f"Skipped blank or comment {skipped}.")


def to_table(source: str, grid: Grid, options: ReadOptions) -> Table:
    grid = _without_footer(grid)
    if not len(grid.lines):
        raise TableError("It has no rows of data.")
    headings = [*map(tidy_name, grid.headings), *[""] * len(grid.columns)]
    kept = [
        (heading, cells)
        for heading, cells in zip(headings, grid.columns, strict=False)
        if heading or not is_empty(cells).all()
    ]
    flags = _numeric_flags(options.missing)
    columns = [
        _typed(heading or str(position), bool(heading), cells, grid.decimal, options, flags)
        for position, (heading, cells) in enumerate(kept, 1)
    ]
    return Table(source, columns, grid.lines, grid.notes, options)


def is_empty(column: pd.Series) -> NDArray[np.bool_]:
    return np.asarray(column.isna() if is_numeric(column) else column.str.strip() == "", bool)


def _without_footer(grid: Grid) -> Grid:
    """Drop totals and closing remarks, whose label stands where other rows have a value."""
    if len(grid.columns) < 2 or all(map(is_numeric, grid.columns)):
        return grid
    end = len(grid.lines)
    while end > max(1, len(grid.lines) - _FOOTER_ROWS):
        cells = [column.iloc[end - 1] for column in grid.columns]
        filled = [str(cell).strip() for cell in cells if not pd.isna(cell) and str(cell).strip()]
        is_remark = filled == [str(cells[0]).strip()] and bool(
            re.search(r"\b[A-Za-z]{3}", filled[0])
        )
        if is_remark:
            first = text.plain(text.as_text(filled))
            is_remark = not (text.matches(first, text.DATE) | text.is_missing(first, ())).any()
        label = filled[0] if filled else ""
        if not (is_remark or (_SUMMARY.fullmatch(label) and _occurs_once(label, grid))):
            break
        end -= 1
    if end == len(grid.lines):
        return grid
    return grid.take(slice(end), f"Skipped {list_lines(grid.lines[end:])} as totals or remarks.")


def _occurs_once(label: str, grid: Grid) -> bool:
    words = (column for column in grid.columns if not is_numeric(column))
    return max(int((column.str.strip() == label).sum()) for column in words) == 1


def _numeric_flags(flags: Sequence[str]) -> list[float]:
    numbers = []
    for flag in flags:
        with suppress(ValueError):
            numbers.append(float(flag))
    return numbers


def _typed(
    name: str,
    headed: bool,
    cells: pd.Series,
    decimal: str,
    options: ReadOptions,
    flags: list[float],
) -> Column:
    values = cells.to_numpy(np.float64) if is_numeric(cells) else text.bare_numbers(cells, decimal)
    if values is not None:
        strays = np.isinf(values)
    else:
        filled = np.flatnonzero(cells != "")
        words = text.plain(cells.take(filled[:: max(1, len(filled) // _SAMPLE_CELLS)]))
        words = words[~text.is_missing(words, options.missing)]
        if not _holds_numbers(words):
            return Column(name, headed, _kind_of_words(words), cells)
        whole = text.plain(cells)
        if words.isin(["true", "false"]).all():
            whole = whole.replace({"true": "1", "false": "0"})
        missing = text.is_missing(whole, options.missing)
        values = np.where(missing, np.nan, text.to_numbers(whole, decimal))
        strays = ~missing & ~np.isfinite(values)
    if flags or strays.any():
        flagged = np.isin(values, flags)
        if is_numeric(cells) and cells.dtype.itemsize == 4:
            flagged |= np.isin(values, np.array(flags, np.float32))
        values = np.where(flagged | strays, np.nan, values)
        strays = strays & ~flagged
    return Column(name, headed, "number", cells, values, np.flatnonzero(strays).tolist())


def _holds_numbers(cells: pd.Series) -> bool:
    """Whether numbers outnumber the different words, as when a dead sensor repeats one word."""
    if cells.isin(["true", "false"]).all():
        return True
    numbers = text.matches(cells, text.ANY_NUMBER)
    return bool(numbers.sum() >= max(cells[~numbers].nunique(), len(cells) / 20))


def _kind_of_words(cells: pd.Series) -> Any:
    dotted = text.matches(cells, r"[0-2]?\d\.[0-5]\d\.[0-5]\d").all()
    if dotted and text.matches(cells, r"\d+\.(?:00|1[3-9]|[2-5]\d)\.\d+").any():
        return "clock"  # Such as 18.00.00, which no date could be.
    for kind, pattern in (("date", text.DATE), ("clock", text.CLOCK)):
        if text.matches(cells, pattern).mean() >= 0.5:
            return kind
    return "text"
