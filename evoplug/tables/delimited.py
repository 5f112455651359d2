"""Reads delimited text, with pandas where it is large and clean."""

import codecs
import csv
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evoplug.tables.cells import ANY_NUMBER, as_text, matches, plain
from evoplug.tables.dialect import WIDE_SPACES, find_dialect, records_of, split, uncomment
from evoplug.tables.grid import Grid, find_decimal, grid_of, is_empty, is_numeric
from evoplug.tables.layout import SUMMARY, Layout, find_layout
from evoplug.tables.options import ReadOptions, TableError
from evoplug.tables.rows import Record, Rows
from evoplug.tables.units import QUANTITY, is_units

HEAD_BYTES = 2**18
_HEAD_LINES = 2_000
_FEW_LINES = 200
_COMMENTED_HEADINGS = 3  # Names may have units or a blank comment below them.
_LINES_FOR_LAYOUT = 30
_MOST_HEADS = 16  # Times HEAD_BYTES that are read to find those lines.
# Before 3.1, pandas drops digits unless asked not to. From then on it warns if asked.
_PANDAS_VERSION = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS_VERSION < (3, 1) else {}
# UTF-32's marks come first, as one starts with UTF-16's.
_MARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
_UNMARKED = ("utf-8", "cp1252")
_LINE_END = re.compile(r"\r*\n|\r")
_BINARY = re.compile(r"[\x01-\x08\x0e-\x19]")
_QUICK_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "NAN", "nan", "NULL", "null"]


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
    file = _Text(lines[:_HEAD_LINES], options)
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


def decode(data: bytes, stated: str | None, is_whole: bool = True) -> tuple[str, str]:
    """The text and its encoding. The start of a file may end within a character."""

    def text_in(encoding: str, errors: str = "strict") -> str:
        return codecs.getincrementaldecoder(encoding)(errors).decode(data, is_whole)

    marked = next((name for name in _MARKED if data.startswith("\ufeff".encode(name))), None)
    if stated is None:
        if marked:
            return text_in(marked, "replace"), marked
        for encoding in _UNMARKED:
            with suppress(UnicodeError):
                return text_in(encoding), encoding
        return text_in("latin-1"), "latin-1"  # Every byte is a character in it.
    advice = "Name the encoding that it was saved in, or leave the option out."
    if marked and codecs.lookup(stated).name.removesuffix("-sig") not in (marked, marked[:6]):
        raise TableError(f"Its first bytes mark it as {marked}, not --encoding {stated}. {advice}")
    try:
        return text_in(stated), stated
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(stated, "replace").count("\n") + 1
        raise TableError(f"Line {line} is not text in --encoding {stated}. {advice}") from None
    except UnicodeError as error:
        raise TableError(f"It is not text in --encoding {stated} ({error}). {advice}") from None


def _lines_of(text: str) -> list[str]:
    # A byte-order mark can be anywhere in files that were joined, and NULs pad fixed-width cells.
    text = text.replace("\ufeff", "").replace("\0", "")
    return _LINE_END.split(text) if "\r" in text else text.split("\n")


class _Text:
    """A file's dialect, as its first lines show it, and two ways to read the whole."""

    def __init__(self, head: Sequence[str], options: ReadOptions) -> None:
        if not any(line.strip() for line in head):
            raise TableError("It is empty.")
        self.head = head
        self.options = options
        try:
            self.dialect = find_dialect(head, options)
        except csv.Error as error:
            raise TableError(f"It is not a table ({error}). Check its quotation marks.") from None

    def read_as_text(self, lines: Sequence[str]) -> Grid:
        rows = Rows.of(records_of(lines, self.dialect, self.options.header_line), self.options)
        return self._grid(rows, find_layout(rows))

    def _grid(self, rows: Rows, layout: Layout) -> Grid:
        first = layout.blocks[0]
        if first.header is None:
            names = self._commented_header(rows.lines[first.rows[0]])
            layout = layout._replace(blocks=[first._replace(names=names)])
        for block in layout.blocks:
            self._require_places(rows, block.rows, len(block.names) or self.dialect.width)
        grid = grid_of(rows, layout)
        points_are_likely = self.dialect.separator != ";"
        decimal = find_decimal(grid.columns, grid.lines, self.options, points_are_likely)
        return grid._replace(decimal=decimal)

    def _commented_header(self, start: int) -> list[str]:
        """A comment above the data that has a name for each column, as NumPy writes it."""
        width = self.dialect.width
        above = [] if self.options.header_line == 0 else self.head[: start - 1]
        for line in reversed(above[-_COMMENTED_HEADINGS:]):
            names = split(uncomment(line), self.dialect.separator)
            is_prose = re.search(r"[:=]|```", line) or (
                width == 1 and " " in uncomment(line).strip()
            )
            if not is_prose and len(names) == width and self.dialect.is_comment(line):
                row = Rows.of([Record(0, names)], self.options)
                if len(row) and row.words.all() and not (is_units(names) and len(above) > 1):
                    return names
            if "".join(names).strip() and not is_units(names):
                break
        return []

    def _require_places(self, rows: Rows, body: np.ndarray, n_named: int) -> None:
        """Refuse rows whose values cannot be told which column they belong to."""
        lines = rows.lines[body]
        reaches = rows.reaches[body]
        if (extra := reaches > n_named).any():
            raise TableError(
                f"Line {lines[extra.argmax()]} has more values than the {n_named} columns. Name "
                f"every column, put quotes round a value that holds the separator, or pass "
                f"--separator or --header-line."
            )
        if self.dialect.is_aligned and (short := reaches < n_named).any():
            raise TableError(
                f"Line {lines[short.argmax()]} has fewer than {n_named} values, and spaces do not "
                f"show which is missing. Write NA in its place."
            )

    def read_quickly(self, path: Path, encoding: str) -> Grid | None:
        """Let pandas convert the numbers, on all its threads. None if any row needs more care."""
        # Where the rows are already as they will be later, a few of them show the layout.
        counts = {line.count(self.dialect.separator) for line in self.head[_FEW_LINES // 2 :]}
        head = self.head[:_FEW_LINES] if len(counts) == 1 else self.head
        try:
            rows = Rows.of(records_of(head, self.dialect, self.options.header_line), self.options)
            layout = find_layout(rows)
            sample = self._grid(rows, layout)
            body = layout.blocks[0].rows
            start = sample.lines[0]
            odd_quotes = any(line.count('"') % 2 for line in self.head[: start - 1])
            if (
                odd_quotes
                or self.dialect.separator == WIDE_SPACES
                or len(body) < len(rows) - body[0]
            ):
                return None
            width = max(len(sample.columns), rows.widths[body].max())
            frame = self._parse(path, encoding, start, width, sample.decimal)
        except (TableError, UnicodeError, pd.errors.ParserError):
            return None
        columns = [frame[at] for at in frame]
        if not all(is_empty(column).all() for column in columns[len(sample.columns) :]):
            return None
        columns = columns[: len(sample.columns)]
        for at, column in enumerate(columns):
            if not is_numeric(column):
                if pd.api.types.infer_dtype(column) != "string":
                    return None
                columns[at] = as_text(column)
                if _needs_care(columns[at], sample.columns[at], is_first=at == 0):
                    return None
        if self._has_odd_rows(columns):
            return None
        lines = np.arange(start, start + len(frame))
        return sample._replace(columns=columns, lines=lines).without_blank_rows(layout.notes)

    def _has_odd_rows(self, columns: Sequence[pd.Series]) -> bool:
        """Rows that may be short or blank, where that matters, or a header or remark in words."""
        if (len(columns) == 1 or self.dialect.is_aligned) and is_empty(columns[-1]).any():
            return True
        numeric = [column for column in columns if is_numeric(column)]
        return not any(column.notna().iloc[-1] for column in numeric)

    def _parse(
        self, path: Path, encoding: str, start: int, width: int, decimal: str
    ) -> pd.DataFrame:
        flags = [*_QUICK_MISSING, *(f for f in self.options.missing if not re.search(r"\d", f))]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            return pd.read_csv(
                path.absolute(),
                sep=self.dialect.separator,
                header=None,
                names=list(range(width)),
                skip_blank_lines=False,
                keep_default_na=False,
                encoding=encoding,
                skipinitialspace=any(f"{self.dialect.separator} " in line for line in self.head),
                compression=None,
                skiprows=start - 1,
                decimal=decimal,
                # In one column only an empty cell is NaN, so that a row of NaN is a blank line.
                na_values={at: flags if at else [""] for at in range(width)},
                **_EXACT_FLOATS,
            )


def _needs_care(column: pd.Series, sample: pd.Series, is_first: bool) -> bool:
    """Whether a column of text may hold numbers, a total's label, comments or line breaks."""
    sample = plain(sample[sample != ""])
    if not len(sample) or matches(sample, f"{ANY_NUMBER}|{QUANTITY}").mean() > 0.5:
        return True
    if matches(plain(column.tail(10)), f"{SUMMARY}|.*:").any():
        return True
    lengths = pc.min_max(pc.binary_length(pa.array(column))).as_py()
    if lengths["min"] == lengths["max"]:  # As time stamps are, which saves a search.
        return False
    has_breaks = column.str.contains("\n", regex=False).any()
    return bool(has_breaks or (is_first and column.str.match("[#%/]").any()))
