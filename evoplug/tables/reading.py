"""Chooses a reader by a file's first bytes, since its extension is often wrong."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from evoplug.atomic import FilePath
from evoplug.tables import delimited
from evoplug.tables.cells import as_text
from evoplug.tables.grid import Grid, find_decimal, is_numeric, to_table
from evoplug.tables.long_format import widened
from evoplug.tables.options import ReadOptions, TableError, require_width
from evoplug.tables.table import Table

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as plain .xlsx or CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it",
    b"%PDF": "a PDF. Export the table as CSV",
}


def read_table(
    path: FilePath, options: ReadOptions | None = None, wanted: Sequence[str] = ()
) -> Table:
    """Read delimited text, an Excel workbook or Parquet. What would need a guess is refused.

    Parameters
    ----------
    path
        The file, whose first bytes tell its format.
    options
        Whatever the file cannot show by itself.
    wanted
        Names of columns that will be asked for. A table with a row for each sensor and time gets
        a column for each sensor if these name a sensor, and not if they name its columns.

    Notes
    -----
    What is refused raises a `TableError`. Blocks under a repeated header are joined by name. UTF-16
    and UTF-32 need their byte-order mark. In a workbook, formulas need stored values, and a cell
    that is merged down over rows of data counts in each. A period such as `start/end` is dated by
    its start, and two-digit years run from 1945 to 2044.

    A table may have 5,000 columns, and a workbook may unpack to 1 GiB. Long format may have 1,000
    sensors and 50 million cells.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("log.csv").write_text("Rig 4\\nYear;Flow\\n2001;1,5\\n2002;-200\\n2003;2")
    >>> read_table("log.csv", ReadOptions(missing=["-200"])).numbers(["flow"])
       flow
    0   1.5
    1   NaN
    2   2.0
    """
    options = options or ReadOptions()
    try:
        return widened(to_table(str(path), _read_grid(Path(path), options), options), wanted)
    except TableError as error:
        raise TableError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error


def _read_grid(path: Path, options: ReadOptions) -> Grid:
    with path.open("rb") as stream:
        head = stream.read(delimited.HEAD_BYTES)
        if not head:
            raise TableError("It is empty.")
        if head.startswith(b"PK\x03\x04"):
            from evoplug.tables.workbook import read_workbook  # openpyxl is slow to import.

            return read_workbook(head + stream.read(), options)
        if head.startswith(b"PAR1\x15"):
            return _read_parquet(head + stream.read(), options)
        for signature, advice in _OTHER_FORMATS.items():
            if head.startswith(signature):
                raise TableError(f"It is {advice}.")
        return delimited.read_delimited(path, head, stream, options)


def _read_parquet(data: bytes, options: ReadOptions) -> Grid:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        require_width(len(file.schema_arrow))
        table = file.read()
        columns = list(map(_parquet_column, table.columns))
    except (pa.ArrowException, OSError) as error:
        raise TableError(f"It is not readable Parquet ({error}). Export it again.") from error
    headings = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    units = ["s" * pa.types.is_duration(kind) for kind in table.schema.types]
    grid = Grid(headings, columns, np.arange(1, len(table) + 1), units=units)
    if not (words := [column for column in columns if not is_numeric(column)]):
        return grid
    return grid._replace(decimal=find_decimal(words, grid.lines, options, points_are_likely=True))


def _parquet_column(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_decimal(column.type):  # A direct cast can miss the nearest float.
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_boolean(column.type):
        column = column.cast(pa.float64())
    elif pa.types.is_duration(column.type):
        return column.to_pandas().dt.total_seconds()
    cells = column.to_pandas()
    return cells if is_numeric(cells) else as_text(cells.astype(str).where(cells.notna(), ""))
