"""Reads Excel workbooks, with openpyxl."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.utils import column_index_from_string
from openpyxl.utils.datetime import to_excel

from evoplug.errors import suggest
from evoplug.tables.cells import UNCALCULATED
from evoplug.tables.grid import Grid, find_decimal, grid_of
from evoplug.tables.layout import find_layout
from evoplug.tables.options import ReadOptions, TableError, require_width
from evoplug.tables.rows import Record, Rows
from evoplug.tables.table import list_names, name_key

MAX_UNPACKED_BYTES = 2**30
_SAMPLE_ROWS = 400
_FORMULA = re.compile(rb"<(\w+:)?f[ >]")
_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):\1(\d+)"')
_Row = Sequence[Any]


def read_workbook(data: bytes, options: ReadOptions) -> Grid:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about styles and extensions.
            notes, stored = _read_sheet(data, options)
    except (TableError, MemoryError):
        raise
    except Exception as error:  # A damaged part can raise almost anything.
        raise TableError(
            f"It is not a readable .xlsx workbook ({error}). Unpack it if it is a zip file, or "
            f"save it again as .xlsx or CSV."
        ) from error
    rows = _spelt(stored, ".", options)
    if not len(rows):
        raise TableError(f"It has no rows of data. {' '.join(notes)}")
    layout = find_layout(rows)
    # Only numbers that were typed as text have a decimal mark.
    texts = [[c if isinstance(c, str) or c is None else "0" for c in cells] for cells in stored]
    typed = grid_of(_spelt(texts, ".", options), layout)
    decimal = find_decimal(typed.columns, typed.lines, options, points_are_likely=True)
    grid = grid_of(rows if decimal == "." else _spelt(stored, decimal, options), layout)
    return grid._replace(notes=[*notes, *grid.notes], decimal=decimal)


def _read_sheet(data: bytes, options: ReadOptions) -> tuple[list[str], list[_Row]]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if (size := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED_BYTES:
            raise TableError(
                f"It unpacks to {size:,} bytes, and the limit is {MAX_UNPACKED_BYTES:,}. Save the "
                f"sheet as CSV or Parquet."
            )
        parts = (archive.read(name) for name in archive.namelist() if "worksheets/" in name)
        has_formulas = any(map(_FORMULA.search, parts))
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    sheet = _choose(book.worksheets, options)
    notes = [f"Read the sheet {sheet.title!r}."]
    if hidden := [repr(s.title) for s in book if s.sheet_state != "visible" and s is not sheet]:
        notes.append(f"Passed over what is hidden: {list_names(hidden)}. --sheet can name it.")
    rows = list(_rows(sheet))
    if has_formulas:
        formulas = openpyxl.load_workbook(io.BytesIO(data), read_only=True)[sheet.title]
        _mark_uncalculated(rows, sheet, formulas)
    _mend_durations(rows)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        # openpyxl lists merged cells only if it holds every cell in memory.
        _fill_merged(rows, archive.read(sheet._worksheet_path))
    return notes, list(rows)


def _fill_merged(rows: list[list[Any]], xml: bytes) -> None:
    """A cell that is merged down over rows of data, as a batch's name is, counts in each."""
    reached: dict[int, int] = {}
    for letters, top, bottom in _MERGED_DOWN.findall(xml):
        at = column_index_from_string(letters.decode()) - 1
        first, *others = rows[int(top) - 1 : int(bottom)] or [[]]
        reached[at] = reached.get(at, 0) + len(others)
        if reached[at] > len(rows):
            raise ValueError("its merged cells overlap")
        for row in others if at < len(first) else ():
            if any(cell is not None and not isinstance(cell, str) for cell in row):
                row.extend([None] * (at + 1 - len(row)))
                row[at] = first[at]


def _mend_durations(rows: list[list[Any]]) -> None:
    """Below times of day, one that has run past 24 hours comes as a date in 1900."""
    clocks = set()
    for row in rows:
        for at, cell in enumerate(row):
            if isinstance(cell, time):
                clocks.add(at)
            elif at in clocks and isinstance(cell, datetime) and cell.year == 1900:
                row[at] = timedelta(days=to_excel(cell))


def _mark_uncalculated(rows: list[list[Any]], sheet: Any, formulas: Any) -> None:
    """Programs that write formulas store no value, or else 0 and a request to calculate."""
    formulas.reset_dimensions()
    cells = [
        (row, at, stored.value)
        for row, *pair in zip(rows, sheet.iter_rows(), formulas.iter_rows(), strict=True)
        for at, (stored, written) in enumerate(zip(*pair, strict=True))
        if written.data_type == "f" and (stored.value is not None or stored.data_type != "str")
    ]
    is_asked = getattr(sheet.parent.calculation, "fullCalcOnLoad", False)
    are_stand_ins = is_asked and not any(value for *_, value in cells)
    for row, at, value in cells:
        if value is None or are_stand_ins:
            row.extend([None] * (at + 1 - len(row)))
            row[at] = UNCALCULATED


def _choose(sheets: Sequence[Any], options: ReadOptions) -> Any:
    if options.sheet is not None:
        for sheet in sheets:
            if name_key(sheet.title) == name_key(options.sheet):
                return sheet
        titles = [sheet.title for sheet in sheets]
        raise TableError(f"It has no sheet {options.sheet!r}. {suggest(options.sheet, titles)}")
    sheets = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    tables = [sheet for sheet in sheets if len(sheets) > 1 and _holds_data(sheet, options)]
    # A sheet of settings has values too, but each follows a label.
    tables = [sheet for sheet in tables if _holds_data(sheet, options, unlabelled=True)] or tables
    if len(tables) > 1:
        titles = [repr(sheet.title) for sheet in tables]
        raise TableError(f"The sheets {', '.join(titles)} all hold data. Choose one with --sheet.")
    return (tables or sheets)[0]


def _holds_data(sheet: Any, options: ReadOptions, unlabelled: bool = False) -> bool:
    rows = _spelt(list(islice(filter(None, _rows(sheet)), _SAMPLE_ROWS)), ".", options)
    if not len(rows):
        return False
    values = rows.in_rows(rows.values)
    is_new_label = rows.words[rows.leads] & ~rows.cells.take(rows.leads).duplicated().to_numpy()
    return bool((values > (is_new_label & unlabelled)).sum() > 3)


def _rows(sheet: Any) -> Iterator[list[Any]]:
    """Every row, without the blank cells at its end."""
    sheet.reset_dimensions()  # Some programs state a size that is too small.
    for row in sheet.iter_rows(values_only=True):
        cells = list(row)
        while cells and (cells[-1] is None or not str(cells[-1]).strip()):
            cells.pop()
        require_width(len(cells))
        yield cells


def _spelt(rows: Sequence[_Row], decimal: str, options: ReadOptions) -> Rows:
    records = (Record(n, [_spell(c, decimal) for c in cells]) for n, cells in enumerate(rows, 1))
    return Rows.of(records, options)


def _spell(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).replace(".", decimal)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds(), 3), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return "" if cell is None else str(cell)
