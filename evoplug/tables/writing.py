"""Writes CSV in which a user's text stays text when a spreadsheet opens it."""

from collections.abc import Sequence
from typing import IO

import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from evoplug.tables.cells import ANY_NUMBER, as_text, matches
from evoplug.tables.grid import is_numeric


def write_csv(columns: Sequence[tuple[str, ArrayLike]], stream: IO[bytes]) -> None:
    """Write named `columns` to a `stream` as UTF-8, with every digit, and an empty cell for NaN.

    Examples
    --------
    >>> with open("flow.csv", "wb") as stream:
    ...     write_csv([("flow", [1.5, 2.0])], stream)
    >>> from pathlib import Path
    >>> Path("flow.csv").read_text().split()
    ['flow', '1.5', '2']
    """
    cells = [pd.Series(values).reset_index(drop=True) for _, values in columns]
    frame = pd.concat([_spelt(c) if is_numeric(c) else _inert(as_text(c)) for c in cells], axis=1)
    header = _inert(as_text([name for name, _ in columns])).tolist()
    frame.to_csv(stream, header=header, index=False, lineterminator="\n", mode="wb")


def _spelt(numbers: pd.Series) -> pd.Series:
    """Arrow spells fractions far faster than pandas does, but whole numbers as 1.7e+12."""
    if numbers.dtype != float or not (numbers % 1).any():
        return numbers
    return pa.array(numbers).cast(pa.string()).to_pandas()


def _inert(cells: pd.Series) -> pd.Series:
    """Put an apostrophe before what would start a formula. The readers take it off a name."""
    cells = cells.str.replace("\r", " ")
    is_formula = cells.str.match(r"\s*[-=+@]") & ~matches(cells.str.lower(), ANY_NUMBER)
    return cells.where(~is_formula, "'" + cells)
