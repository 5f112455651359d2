"""What a user may say about a file, and the error for one that cannot be read."""

from collections.abc import Sequence
from dataclasses import dataclass

from evoplug.errors import EvoplugError, require_choice, require_count

MAX_COLUMNS = 5_000
MAX_SENSORS = 1_000
MAX_CELLS = 50_000_000  # Of a table that is pivoted or joined, and so can outgrow its file.
SPACES = r"\s+"
SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": SPACES}


class TableError(EvoplugError, ValueError):
    """A file cannot be read without guessing, or does not hold what is asked of it.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("log.csv").write_text("flow\\n1.5\\n2")
    >>> read_table("log.csv").numbers(["flwo"])
    Traceback (most recent call last):
    evoplug...TableError: log.csv has no column 'flwo'. Did you mean 'flow'?
    """


@dataclass(frozen=True)
class ReadOptions:
    """Each is the command line's option of that name. None means that the file decides.

    Parameters
    ----------
    missing, measured
        Values or words that mark a gap, and numbers that are no logger's flag.
    separator, decimal
        "comma", "semicolon", "tab", "pipe" or "space"; and "." or ",".
    header_line
        The line with the columns' names, or 0 if there is none.
    encoding, sheet, date_order
        The text's encoding, a workbook's sheet, and "dmy", "mdy" or "ymd".
    pivot, held
        In long format, the column that names the sensors, and those logged only on change.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("log.csv").write_text("flow\\n1,234")
    >>> read_table("log.csv", ReadOptions(separator="semicolon", decimal=",")).numbers(["flow"])
        flow
    0  1.234
    """

    missing: Sequence[str] = ()
    separator: str | None = None
    decimal: str | None = None
    header_line: int | None = None
    encoding: str | None = None
    sheet: str | None = None
    date_order: str | None = None
    measured: Sequence[float] = ()
    pivot: str | None = None
    held: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            require_choice("--separator", self.separator, [*SEPARATORS, *"\t;,|"])
        if self.decimal is not None:
            require_choice("--decimal", self.decimal, ".,")
        if self.date_order is not None:
            require_choice("--date-order", self.date_order, ("dmy", "mdy", "ymd"))
        if self.header_line is not None:
            require_count("--header-line", self.header_line, least=0)
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except LookupError:
                raise TableError(
                    f"--encoding {self.encoding!r} is not known. Use a name such as cp1251."
                ) from None


def require_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise TableError(
            f"It has at least {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Each row "
            f"should be one observation: transpose the table, or drop columns."
        )


def require_cells(n_rows: int, n_columns: int, cure: str) -> None:
    if n_rows * n_columns > MAX_CELLS:
        raise TableError(
            f"Its {n_rows:,} rows and {n_columns:,} columns would make {n_rows * n_columns:,} "
            f"cells, and the limit is {MAX_CELLS:,}. {cure}"
        )
