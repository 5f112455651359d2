"""A table once it is read: columns found by name, and the line that each row came from."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evoplug.errors import suggest
from evoplug.tables.cells import MISSING, MISSING_TEXT, UNCALCULATED, as_text, is_missing, plain
from evoplug.tables.options import ReadOptions, TableError


def tidy_name(name: str) -> str:
    """`name` on one line, without padding or the apostrophe that keeps it from being a formula."""
    return re.sub(r"^'(?=[-=+@])", "", " ".join(unicodedata.normalize("NFC", name).split()))


def name_key(name: str) -> str:
    """What two spellings of one name have in common."""
    # An ASCII locale hands over an accented argument as escaped bytes.
    name = name.encode(errors="surrogateescape").decode(errors="replace")
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", tidy_name(name)).casefold())


def list_names(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


@dataclass(frozen=True, eq=False)
class Column:
    """One column, with its `name`, or its position unless it `has_heading`.

    Attributes
    ----------
    kind, cells
        "number", "date", "clock" or "text", and the cells as they were read.
    values, strays
        Its numbers, which are NaN where missing and at the rows in `strays`, whose cells are not
        numbers.
    unit, has_unit_in_cells
        Any unit, and whether the cells carry it.
    is_held
        Whether it is a sensor in long format that was logged only on change, and so is filled
        forward.
    lines
        Each cell's line in the file, where that is not its row's.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("log.csv").write_text("flow,mode\\n1.5,heat\\n2,cool")
    >>> {column.name: column.kind for column in read_table("log.csv").columns}
    {'flow': 'number', 'mode': 'text'}
    """

    name: str
    has_heading: bool
    kind: Literal["number", "date", "clock", "text"]
    cells: pd.Series
    values: NDArray[np.float64] | None = None
    strays: Sequence[int] = ()
    unit: str = ""
    has_unit_in_cells: bool = False
    is_held: bool = False
    lines: NDArray[Any] | None = None  # Where they are not the table's.


@dataclass(frozen=True, eq=False)
class Table:
    """The `columns` that `read_table` found in the file `source`, under these `options`.

    `lines` gives each row's line in the file, and `notes` say what was skipped. `decimal` is the
    decimal mark, and the table `is_pivoted` if the file was in long format.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("log.csv").write_text("flow,mode\\n1.5,heat\\n2,cool")
    >>> read_table("log.csv").numbers(["flow"])
       flow
    0   1.5
    1   2.0
    """

    source: str
    columns: Sequence[Column]
    lines: NDArray[Any]
    notes: Sequence[str]
    options: ReadOptions
    decimal: str = "."
    is_pivoted: bool = False

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def skips_lines(self) -> NDArray[np.bool_]:
        """Marks each step to the next row that passes more lines than is usual for the file."""
        spacing = np.diff(np.arange(len(self)) if self.is_pivoted else self.lines)
        return np.asarray(spacing > spacing.min(initial=len(self)))

    def select(self, names: Sequence[str]) -> list[Column]:
        """The columns with these names, whatever their case or padding."""
        by_key: dict[str, list[Column]] = {}
        for column in self.columns:
            by_key.setdefault(name_key(column.name), []).append(column)
        if absent := [name for name in names if name_key(name) not in by_key]:
            raise TableError(
                f"{self.source} has no column {' or '.join(map(repr, absent[:20]))}. "
                f"{suggest(absent[0], [column.name for column in self.columns])[:600]}"
            )
        return [self._only(name, by_key[name_key(name)]) for name in names]

    def has(self, name: str) -> bool:
        return any(name_key(column.name) == name_key(name) for column in self.columns)

    def column(self, name: str) -> Column:
        return self.select([name])[0]

    def numbers(self, names: Sequence[str]) -> pd.DataFrame:
        """These columns as floats, headed by `names`. Anything but a number or a gap is refused."""
        return pd.DataFrame(dict(zip(names, map(self.values_of, self.select(names)), strict=True)))

    def values_of(self, column: Column) -> NDArray[np.float64]:
        """As `numbers`, for one column."""
        if column.values is None:
            row = int((~self.missing(column)).argmax())
            raise TableError(
                f"{self.source}: column {column.name!r} does not hold numbers: line "
                f"{self.lines[row]} has {column.cells.iloc[row]!r:.60}. Convert it, or choose "
                f"other columns."
            )
        if len(column.strays):
            raise TableError(f"{self.source}: {self.describe_strays(column)}")
        return column.values

    def text(self, name: str) -> pd.Series:
        """A column's cells as text without padding, and NA where they are missing."""
        column = self.column(name)
        return as_text(column.cells.astype(str)).str.strip().mask(self.missing(column))

    def labels(self, name: str) -> pd.Series:
        """A column's cells as names of groups, the same for 7 and 7.0. A gap is refused."""
        column = self.column(name)
        missing = self.missing(column).copy()
        missing[list(column.strays)] = False
        if missing.any():
            raise TableError(
                f"{self.source}: line {self.lines[missing.argmax()]} has no {column.name!r}, so "
                f"its group is not known. Fill it in."
            )
        written = column.cells.astype(str).str.strip().astype(object)
        if column.values is None:
            return written
        return written.where(np.isnan(column.values), column.values)

    def missing(self, column: Column) -> NDArray[np.bool_]:
        """The rows in which `column` has no usable value."""
        if column.values is not None:
            return np.isnan(column.values)
        usual = MISSING_TEXT if column.kind == "text" else MISSING
        return is_missing(plain(as_text(column.cells)), self.options.missing, usual)

    def line_of(self, column: Column, row: int) -> int:
        return int((self.lines if column.lines is None else column.lines)[row])

    def describe_strays(self, column: Column) -> str:
        row = column.strays[0]
        cell = str(column.cells.iloc[row]).strip()
        line = self.line_of(column, row)
        if cell == UNCALCULATED:
            return (
                f"Column {column.name!r} has a formula with no stored value on line {line}. Open "
                f"the workbook in a spreadsheet program, recalculate it and save it."
            )
        others = len(column.strays) - 1
        more = f", and {others:,} more of its cells are not numbers either" if others else ""
        unit = f" in {column.unit}" * column.has_unit_in_cells
        return (
            f"Column {column.name!r} holds numbers{unit}, but line {line} has {cell!r:.60}{more}. "
            f"Correct it or, if it marks a missing value, name it with --missing."
        )

    def _only(self, name: str, alike: list[Column]) -> Column:
        exact = alike if len(alike) == 1 else [c for c in alike if c.name == tidy_name(name)]
        if len(exact) != 1:
            raise TableError(
                f"{self.source} has {len(alike)} columns that could be {name!r}: "
                f"{', '.join(repr(column.name) for column in alike[:5])}. Rename them."
            )
        return exact[0]
