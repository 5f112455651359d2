"""Reads delimited text, with pandas."""

import csv
import io
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evoplug.tables.cells import ANY_NUMBER, TEXT, as_text, matches, plain
from evoplug.tables.decoding import decode
from evoplug.tables.dialect import (
    WIDE_SPACES,
    Dialect,
    find_dialect,
    records_of,
    split,
    uncomment,
)
from evoplug.tables.grid import Grid, find_decimal, is_empty, is_numeric, without_blank_rows
from evoplug.tables.layout import SAMPLE_ROWS, Kinds, Layout, Record, describe_layout, find_layout
from evoplug.tables.options import ReadOptions, TableError, require_width

HEAD_BYTES = 2**18
_LINES_FOR_LAYOUT = 30
_MOST_HEADS = 16  # Times HEAD_BYTES that are read to find those lines.
# Before 3.1, pandas drops digits unless asked not to. From then on it warns if asked.
_PANDAS_VERSION = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS_VERSION < (3, 1) else {}
_LINE_END = re.compile(r"\r*\n|\r")
_BINARY = re.compile(r"[\x01-\x08\x0e-\x19]")
_QUICK_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "NAN", "nan", "NULL", "null", "None"]


def read_delimited(path: Path, head: bytes, rest: IO[bytes], options: ReadOptions) -> Grid:
    """Read a file of which `head` is the start, and `rest` what follows."""
    while len(head) < _MOST_HEADS * HEAD_BYTES and head.count(b"\n") < _LINES_FOR_LAYOUT:
        if not (more := rest.read(HEAD_BYTES)):
            break
        head += more
    following = rest.read(2)
    text, encoding = decode(head, options.encoding, is_whole=not following)
    if len(_BINARY.findall(text[:4096])) > 2 + len(text[:4096]) / 50:
        raise TableError("It is not text, an Excel workbook or Parquet. Save it as one of those.")
    lines = _lines_of(text)
    lines = (lines[:-1] or lines) if following else lines
    file = _Text(lines[: 5 * SAMPLE_ROWS], options)
    if following:
        # pandas would count the lines of doubled carriage returns differently.
        if path.is_file() and "\r\r" not in text and (grid := file.read_quickly(path, encoding)):
            return grid
        whole = head + following + rest.read()
        if options.encoding or head.isascii():
            lines = _lines_of(decode(whole, options.encoding)[0])
        else:  # The head has shown the encoding, and one damaged cell must not respell the names.
            lines = _lines_of(whole.decode(encoding, "replace"))
    return file.read_as_text(lines)


def _lines_of(text: str) -> list[str]:
    # A byte-order mark can be anywhere in files that were joined, and NULs pad fixed-width cells.
    text = text.replace("\ufeff", "").replace("\0", "")
    return _LINE_END.split(text) if "\r" in text else text.split("\n")


class _Text:
    """A file's layout, as its first lines show it, and two ways to read the rest."""

    def __init__(self, head: Sequence[str], options: ReadOptions) -> None:
        if not any(line.strip() for line in head):
            raise TableError("It is empty.")
        self.head = head
        self.options = options
        try:
            self.dialect = find_dialect(head, options)
            records = records_of(head, self.dialect, options.header_line)
        except csv.Error as error:
            raise TableError(f"It is not a table ({error}). Check its quotation marks.") from None
        if not records:
            raise TableError("It has no rows of data.")
        require_width(max(len(record.cells) for record in records))
        layout = find_layout(records, options)
        self.body = records[layout.first :]
        if not self.body:
            raise TableError("It has no rows of data.")
        self.start = self.body[0].line
        header = layout.header or self._commented_header()
        self.notes = describe_layout(records, Layout(header, layout.first))
        self.headings = header.cells if header else []
        self.width = max(len(self.headings), *(len(record.cells) for record in self.body))
        self.n_named = len(self.headings) if header else self.dialect.width

    def _commented_header(self) -> Record | None:
        """The comment above the data if it has a name for each column, as NumPy writes it."""
        if self.start == 1 or self.options.header_line == 0:
            return None
        line = self.head[self.start - 2]
        record = Record(self.start - 1, split(uncomment(line), self.dialect.separator))
        width = self.dialect.width
        is_prose = re.search(r"[:=]|```", line) or (width == 1 and " " in uncomment(line).strip())
        if is_prose or len(record.cells) != width or not self.dialect.is_comment(line):
            return None
        return record if Kinds.of([record], self.options).words.all() else None

    def read_quickly(self, path: Path, encoding: str) -> Grid | None:
        """Let pandas convert the numbers, on all its threads. None if any cell needs more care."""
        odd_quotes = any(line.count('"') % 2 for line in self.head[: self.start - 1])
        if odd_quotes or self.dialect.separator == WIDE_SPACES:
            return None
        flags = [*_QUICK_MISSING, *(f for f in self.options.missing if not re.search(r"\d", f))]
        try:
            sample = self.read_as_text(self.head[: self.body[-1].line][: self.start + 100])
            frame = self._parse(
                path.absolute(),
                self.dialect,
                encoding=encoding,
                skipinitialspace=any(f"{self.dialect.separator} " in line for line in self.head),
                compression=None,
                skiprows=self.start - 1,
                decimal=sample.decimal,
                # In one column only an empty cell is NaN, so that a row of NaN is a blank line.
                na_values={at: flags if at else [""] for at in range(self.width)},
                **_EXACT_FLOATS,
            )
        except (TableError, UnicodeError, pd.errors.ParserError):
            return None
        columns = [frame[at] for at in frame]
        for at, column in enumerate(columns):
            if not is_numeric(column):
                if pd.api.types.infer_dtype(column) != "string":
                    return None
                columns[at] = as_text(column)
                if matches(plain(sample.columns[at]), ANY_NUMBER).mean() > 0.5:
                    return None
        first = columns[0]
        if _is_free_text(first) and first.str.match("[#%/]").any():
            return None  # These may be comments.
        if self.width == 1 and is_numeric(first) and first.hasnans:
            return None
        lines = self._lines([column for column in columns if _is_free_text(column)], len(frame))
        grid = Grid(self.headings, columns, lines, self.notes, sample.decimal)
        return self._checked(without_blank_rows(grid))

    def read_as_text(self, lines: Sequence[str]) -> Grid:
        dialect = self.dialect
        body = ["" if dialect.is_comment(line) else line for line in lines[self.start - 1 :]]
        if dialect.separator == WIDE_SPACES:
            body = [re.sub(WIDE_SPACES, "\t", line.strip()) for line in body]
            dialect = dialect._replace(separator="\t")
        if self.width == 1:  # How pandas and R tell a missing value from a blank line.
            body = ["NA" if line == '""' else line for line in body]
        try:
            source = io.BytesIO("\n".join(body).encode())
            frame = self._parse(
                source, dialect, dtype=TEXT, skipinitialspace=not dialect.is_aligned
            )
        except pd.errors.ParserError as error:
            if line := re.search(r"fields in line (\d+)", str(error)):
                raise self._too_long(self.start - 1 + int(line[1])) from None
            row = re.search(r"row (\d+)", str(error))
            raise _open_quote(self.start + (int(row[1]) if row else 0)) from None
        columns = [frame[at].fillna("") for at in frame]
        is_quoted = any('"' in line for line in body)
        starts = self._lines(columns if is_quoted else [], len(frame))
        grid = Grid(self.headings, columns, starts, self.notes)
        grid = self._checked(without_blank_rows(grid))
        points_are_likely = dialect.separator != ";"
        decimal = find_decimal(grid.columns, grid.lines, self.options, points_are_likely)
        return grid._replace(decimal=decimal)

    def _parse(self, source: Any, dialect: Dialect, **settings: Any) -> pd.DataFrame:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            return pd.read_csv(
                source,
                sep=dialect.separator,
                header=None,
                names=list(range(self.width)),
                skip_blank_lines=False,
                keep_default_na=False,
                **settings,
            )

    def _lines(self, texts: Sequence[pd.Series], n_rows: int) -> NDArray[Any]:
        """The line on which each row starts, given the columns whose cells could span lines."""
        lines = np.arange(self.start, self.start + n_rows)
        for column in texts:
            if column.str.contains("\n", regex=False).any():
                breaks = column.str.count("\n").to_numpy(int)
                separators = column.str.count(re.escape(self.dialect.separator)).to_numpy(int)
                swallows_rows = (breaks > 0) & (separators >= breaks * (self.dialect.width - 1))
                if swallows_rows.any():
                    raise _open_quote(lines[swallows_rows.argmax()])
                lines = lines + breaks.cumsum() - breaks
        return lines

    def _checked(self, grid: Grid) -> Grid:
        """Refuse rows whose values cannot be told which column they belong to."""
        for column in grid.columns[self.n_named :]:
            if (extra := ~is_empty(column)).any():
                raise self._too_long(grid.lines[extra.argmax()])
        if self.dialect.is_aligned and (short := is_empty(grid.columns[self.n_named - 1])).any():
            raise TableError(
                f"Line {grid.lines[short.argmax()]} has fewer than {self.n_named} values, and "
                f"spaces do not show which is missing. Write NA in its place."
            )
        return grid

    def _too_long(self, line: int) -> TableError:
        return TableError(
            f"Line {line} has more values than the {self.n_named} columns. Name every column, put "
            f"quotes round a value that holds the separator, or pass --separator."
        )


def _is_free_text(column: pd.Series) -> bool:
    """Cells all of one length, as time stamps are, need no search for comments or line breaks."""
    if is_numeric(column):
        return False
    lengths = pc.min_max(pc.binary_length(pa.array(column))).as_py()
    return bool(lengths["min"] < lengths["max"])


def _open_quote(line: int) -> TableError:
    return TableError(f"A quotation mark on line {line} is not closed. Close it, or remove it.")
