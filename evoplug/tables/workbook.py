"""Reads Excel workbooks, with openpyxl."""

import io
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import openpyxl

from evoplug.errors import suggest
from evoplug.tables.cells import as_text
from evoplug.tables.grid import Grid, find_decimal
from evoplug.tables.layout import (
    SAMPLE_ROWS,
    Kinds,
    Record,
    describe_layout,
    find_layout,
    list_lines,
)
from evoplug.tables.options import ReadOptions, TableError, require_width
from evoplug.tables.table import name_key

MAX_UNPACKED_BYTES = 2**30
_Row = tuple[int, Sequence[Any]]


def read_workbook(data: bytes, options: ReadOptions) -> Grid:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about styles and extensions.
            title, rows = _read_sheet(data, options)
    except (TableError, MemoryError):
        raise
    except Exception as error:  # A damaged part can raise almost anything.
        raise TableError(
            f"It is not a readable .xlsx workbook ({error}). Unpack it if it is a zip file, or "
            f"save it again as .xlsx or CSV."
        ) from error
    records = _records(rows[:SAMPLE_ROWS])
    layout = find_layout(records, options) if records else None
    if layout is None or not (body := rows[layout.first :]):
        raise TableError(f"Sheet {title!r} has no rows of data.")
    headings = layout.header.cells if layout.header else []
    width = max(len(headings), *(len(cells) for _, cells in body))
    stored = [[cells[at] if at < len(cells) else None for _, cells in body] for at in range(width)]
    lines = np.array([line for line, _ in body])
    # Only numbers that were typed as text have a decimal mark.
    typed = [
        as_text([c if isinstance(c, str) else "0" * (c is not None) for c in cells])
        for cells in stored
    ]
    decimal = find_decimal(typed, lines, options, points_are_likely=True)
    columns = [as_text([_spell(cell, decimal) for cell in cells]) for cells in stored]
    notes = [f"Read the sheet {title!r}.", *describe_layout(records, layout)]
    if len(blank := np.setdiff1d(np.arange(lines[0], lines[-1]), lines)):
        notes.append(f"Skipped blank {list_lines(blank)}.")
    return Grid(headings, columns, lines, notes, decimal)


def _read_sheet(data: bytes, options: ReadOptions) -> tuple[str, list[_Row]]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if (size := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED_BYTES:
            raise TableError(
                f"It unpacks to {size:,} bytes, and the limit is {MAX_UNPACKED_BYTES:,}. Save the "
                f"sheet as CSV or Parquet."
            )
    sheets = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
    sheet = _choose(sheets, options)
    return sheet.title, list(_rows(sheet))


def _choose(sheets: Sequence[Any], options: ReadOptions) -> Any:
    if options.sheet is not None:
        for sheet in sheets:
            if name_key(sheet.title) == name_key(options.sheet):
                return sheet
        titles = [sheet.title for sheet in sheets]
        raise TableError(f"It has no sheet {options.sheet!r}. {suggest(options.sheet, titles)}")
    tables = [sheet for sheet in sheets if len(sheets) > 1 and _holds_data(sheet, options)]
    if len(tables) > 1:
        titles = [repr(sheet.title) for sheet in tables]
        raise TableError(f"The sheets {', '.join(titles)} all hold data. Choose one with --sheet.")
    return (tables or sheets)[0]


def _holds_data(sheet: Any, options: ReadOptions) -> bool:
    records = _records(list(islice(_rows(sheet), SAMPLE_ROWS)))
    return bool(records) and Kinds.of(records, options).values.any(axis=1).sum() > 3


def _rows(sheet: Any) -> Iterator[_Row]:
    """The rows that are not blank, with their numbers."""
    sheet.reset_dimensions()  # Some programs state a size that is too small.
    for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = list(row)
        while cells and (cells[-1] is None or not str(cells[-1]).strip()):
            cells.pop()
        require_width(len(cells))
        if cells:
            yield line, cells


def _records(rows: Sequence[_Row]) -> list[Record]:
    return [Record(line, [_spell(cell, ".") for cell in cells]) for line, cells in rows]


def _spell(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).replace(".", decimal)
    return "" if cell is None else str(cell)
