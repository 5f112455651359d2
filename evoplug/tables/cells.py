"""What a cell's text means: a number, a date, a missing value or a word."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evoplug.tables.options import TableError

TEXT = "string[pyarrow]"
# "None" and "unknown" are gaps among numbers, but may be levels among words.
_GAPS = ("", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", "\\n")
_DOTS_AND_DASHES = ("..", "...", "--", "---", "----")
MISSING_TEXT = (*_GAPS, "unavailable")
MISSING = (*MISSING_TEXT, *_DOTS_AND_DASHES, "none", "unknown", "undefined", "no data")
UNCALCULATED = "#uncalculated!"  # Stands for a workbook's formula that has no stored value.
_TIME_OF_DAY = r"\d{1,2}:\d\d(?::\d\d(?:[.,:]\d+)?)?(?: ?[ap]\.?m\.?)?"
CLOCK = rf"{_TIME_OF_DAY}|(?:\d+(?: days?,? |d |\.))?\d+:\d\d:\d\d(?:[.,]\d+)?|\d+:\d\d(?:[.,]\d+)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +"
ZONE_NAME = r"[a-z]{1,3}[sde]t"
_DAY = (
    rf"\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d{{4}}[-/m][01]\d|[01]?\d/\d{{4}}"
    rf"|\d{{4}}[- ]?(?:q[1-4]|w[0-5]\d|m[01]\d|{_MONTH}(?:[- ]\d\d?)?)|q[1-4][- ]\d{{4}}"
    rf"|(?:\d\d?[-./ ]*)?{_MONTH}[-/ ]*(?:\d\d?,? )?\d{{2,4}}"
)
_ZONE = rf" ?(?:z|utc|gmt|{ZONE_NAME})?(?:[-+]\d\d:?(?:\d\d)?)?"
DATE = (
    rf"(?:{WEEKDAY})?(?:(?:{_DAY})(?:(?:[t_]|,? +)(?:{_TIME_OF_DAY}|\d\d[-.]\d\d[-.]\d\d){_ZONE})?"
    rf"|{_MONTH} +\d\d? {_TIME_OF_DAY}{_ZONE} \d{{4}})|\d{{8}}[t:_]\d{{4}}(?:\d\d)?z?"
)
PERIOD = rf"({DATE})(?:/| - | to )(?:{DATE})(?: \(.*\))?"  # It is dated by its start.


def _number(mark: str, grouping: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping} '][0-9]{{3}})+)"
    return rf"[-+]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[ed][-+]?[0-9]+)?"


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
ANY_NUMBER = "|".join(NUMBER.values())


def plain(cells: pd.Series) -> pd.Series:
    """Cells in lower case, with no padding, typographic signs or accountants' negatives."""
    if cells.str.contains(r"[^\x00-\x7f]").any():
        cells = cells.str.normalize("NFKC").astype(TEXT)
        cells = cells.str.replace("[\u2212\u2013]", "-", regex=True).str.replace("\u2019", "'")
    cells = cells.str.strip().str.lower()
    for negative in (r"^\(([0-9][0-9., ']*)\)$", r"^([0-9][0-9., ']*)-$"):
        if (cells.str.endswith(")") | cells.str.endswith("-")).any():
            cells = cells.str.replace(negative, r"-\1", regex=True)
    return cells


def as_text(cells: Iterable[Any]) -> pd.Series:
    return pd.Series(cells, dtype=TEXT).fillna("")


def matches(cells: pd.Series, pattern: str) -> NDArray[np.bool_]:
    if cells.empty:  # Arrow would still compile the pattern, which takes most of a short call.
        return np.zeros(0, bool)
    return np.asarray(cells.str.fullmatch(f"(?:{pattern})"), bool)


def is_missing(
    cells: pd.Series, flags: Iterable[str], usual: Iterable[str] = MISSING
) -> NDArray[np.bool_]:
    """Which `plain` cells mark a missing value."""
    return np.asarray(cells.isin([*usual, *plain(as_text(list(flags)))]), bool)


def to_numbers(cells: pd.Series, decimal: str) -> NDArray[np.float64]:
    """`plain` cells as numbers, with NaN for those that are not."""
    numbers = cells.where(matches(cells, NUMBER[decimal]), "nan")
    grouping = "," if decimal == "." else "."
    for old, new in ((grouping, ""), (" ", ""), ("'", ""), ("+", ""), (",", "."), ("d", "e")):
        numbers = numbers.str.replace(old, new, regex=False)
    return np.array(numbers.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan))


def bare_numbers(cells: pd.Series, decimal: str) -> NDArray[np.float64] | None:
    """A short cut for a column of nothing but unadorned numbers and empty cells."""
    column = pa.array(cells)
    pattern = rf"^(-?[0-9]+([{decimal}][0-9]+)?([eE][-+]?[0-9]+)?)?$"
    if not all(
        pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in (column[:9], column)
    ):
        return None
    column = pc.if_else(pc.equal(column, ""), "nan", pc.replace_substring(column, ",", "."))
    return np.asarray(column.cast(pa.float64()))


def decimal_mark(cells: pd.Series, lines: NDArray[Any], points_are_likely: bool) -> str:
    """The mark that `plain` cells show: 1,5 and 1.234,5 have a comma, but 1,234 does not say."""
    point, comma = (matches(cells, NUMBER[mark]) for mark in ".,")
    has_point, has_comma = (np.asarray(cells.str.contains(re.escape(m)), bool) for m in ".,")
    # Several grouping marks count for less, since an IP address has them too.
    for with_point, with_comma in ((has_point, has_comma), (has_comma, has_point)):
        points = (point & ~comma & with_point).sum()
        commas = (comma & ~point & with_comma).sum()
        if points or commas:
            return "." if points >= commas else ","
    doubtful = point & comma & (has_comma if points_are_likely else has_comma | has_point)
    if doubtful.any():
        first = int(doubtful.argmax())
        raise TableError(
            f"The mark in {cells.iloc[first]!r} on line {lines[first]} could start decimals or "
            f"separate thousands, and no other number shows which. Name the decimal mark with "
            f"--decimal . or --decimal ,"
        )
    return "."
