"""Finds the header and the first row of data among titles, details and units."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evoplug.tables.cells import ANY_NUMBER, CLOCK, DATE, as_text, is_missing, matches, plain
from evoplug.tables.options import ReadOptions, TableError

SAMPLE_ROWS = 400
_VALUE = rf"{ANY_NUMBER}|{DATE}|{CLOCK}|[-+]?inf(?:inity)?"
_UNIT = re.compile(
    r"[\[(].*[\])]|[-\u2013]+|(?:[Dd]eg|°) ?[CF]?|%\w*"
    r"|(?![nN]/[aA])(?:[^\W_]{1,4}\^?\d?/)+\w{1,3}\^?\d?"
    r"|[µμmckMGh]?(?:s|m[23²³]?|g|V|A|W|Wh|Hz|Pa|bar|Nm?|J|[Ll]|K)|sec|min|h|rpm|pp[mb]|psi|dB|rad"
    r"|[Vv]olts?|[Aa]mps?|[Ss]econds|TS|RN|Avg|Smp|Tot|Min|Max|hh:mm\S*|yyyy\S*"
)
_FAULT = re.compile(r"err(or)?|fault|bad|over(load|flow)?|ovl|missing|#\S+[!?]|\?+", re.IGNORECASE)


class Record(NamedTuple):
    """One row of a file, and the line on which it starts."""

    line: int
    cells: Sequence[str]


class Layout(NamedTuple):
    """The record that names the columns, if one does, and the position of the first with data."""

    header: Record | None
    first: int


class Kinds(NamedTuple):
    """Which cells of some records are values (numbers or dates), and which are words."""

    values: NDArray[np.bool_]
    words: NDArray[np.bool_]

    @classmethod
    def of(cls, records: Sequence[Record], options: ReadOptions) -> "Kinds":
        width = max(len(record.cells) for record in records)
        padded = [[*cells, *[""] * (width - len(cells))] for _, cells in records]
        cells = plain(as_text([cell for row in padded for cell in row]))
        values = matches(cells, _VALUE).reshape(-1, width)
        return cls(values, ~values & ~is_missing(cells, options.missing).reshape(-1, width))

    @property
    def typical_rows(self) -> NDArray[Any]:
        """The later half of the rows with values, which lies past any preamble."""
        rows = np.flatnonzero(self.values.any(axis=1))
        return rows[len(rows) // 2 :]


def find_layout(records: Sequence[Record], options: ReadOptions) -> Layout:
    """From a file's first records that are not blank."""
    kinds = Kinds.of(records, options)
    typical = kinds.typical_rows
    measured = kinds.values[typical].sum(axis=0) >= np.maximum(kinds.words[typical].sum(axis=0), 1)
    values, words = (cells[:, measured].sum(axis=1) for cells in kinds)
    if options.header_line is not None:
        return _stated_layout(records, options.header_line, values)
    if not measured.any():
        return Layout(records[0], 1)
    # The first row that is as full of values as most is surely data.
    surely_data = int((values >= np.quantile(values[typical], 0.5, method="higher")).argmax())
    above = np.arange(surely_data)
    headings = above[(words[above] > values[above]) & (words[above] > measured.sum() / 2)]
    if not len(headings):
        return _layout_without_headings(records, surely_data, kinds, measured)
    block = [int(headings[-1])]
    while block[-1] - 1 in headings and _adjoin(*records[block[-1] - 1 : block[-1] + 1]):
        block.append(block[-1] - 1)
    # Names are the fullest row, and the lowest such: group names lie above them, and units below.
    names = [row for row in block if _could_be_names(records[row])] or block[-1:]
    width = max(len(records[row].cells) for row in typical)
    header = max(names, key=lambda row: len(set(records[row].cells[:width]) - {""}))
    return Layout(records[header], _past_units(records, header + 1, values))


def _stated_layout(records: Sequence[Record], line: int, values: NDArray[Any]) -> Layout:
    if line == 0:
        return Layout(None, int((values > 0).argmax()))
    for row, record in enumerate(records):
        if record.line == line:
            return Layout(record, _past_units(records, row + 1, values))
    raise TableError(
        f"--header-line is {line}, but that line is empty or not among the first {SAMPLE_ROWS}."
    )


def _layout_without_headings(
    records: Sequence[Record], surely_data: int, kinds: Kinds, measured: NDArray[np.bool_]
) -> Layout:
    """No row is mostly words, but names may be few, or be numbers such as wavelengths."""
    values, words = (cells[:, measured].sum(axis=1) for cells in kinds)
    first = int((values > 0).argmax())
    filled = [len(_filled(record)) for record in records[: surely_data + 1]]
    if named := [row for row in range(first) if filled[row] >= max(2, filled[-1] / 2)]:
        return Layout(records[named[-1]], _past_units(records, named[-1] + 1, values))
    cells = _filled(records[first])
    # pandas heads unnamed columns 0, 1, 2, and its index with nothing.
    is_like_pandas = len(cells) > 2 or (not records[first].cells[0] and filled[-1] > len(cells))
    counts_columns = is_like_pandas and cells == list(map(str, range(len(cells))))
    if words[first] or counts_columns:
        line = records[first].line
        raise TableError(
            f"Line {line} ({', '.join(cells)[:60]}) could be the columns' names or data. Pass "
            f"--header-line {line} if it names them, or --header-line 0 if no line does."
        )
    return Layout(None, first)


def _filled(record: Record) -> list[str]:
    return [cell.strip() for cell in record.cells if cell.strip()]


def _adjoin(upper: Record, lower: Record) -> bool:
    return lower.line == upper.line + 1 + "".join(upper.cells).count("\n")


def _could_be_names(record: Record) -> bool:
    """Not if it is units, a sensor's fault, or a lone reading such as "about 5"."""
    cells = _filled(record)
    is_reading = len(cells) == 1 and re.search(r"(^|[\s<>~])-?\d[\d.,]*(\s|$)", cells[0])
    return not (is_reading or _is_units(record) or all(map(_FAULT.fullmatch, cells)))


def _is_units(record: Record) -> bool:
    cells = _filled(record)
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)


def _past_units(records: Sequence[Record], row: int, values: NDArray[Any]) -> int:
    while row < len(records) and not values[row] and _is_units(records[row]):
        row += 1
    return row


def describe_layout(records: Sequence[Record], layout: Layout) -> list[str]:
    notes = [] if layout.header else ["No line names the columns, so they are numbered from 1."]
    if skipped := [record for record in records[: layout.first] if record != layout.header]:
        start = " ".join(_filled(skipped[0]))
        notes.append(
            f"Skipped {list_lines([record.line for record in skipped])} ({start!r:.50}) as titles "
            f"or units. If the wrong line was taken for the names, pass --header-line."
        )
    return notes


def list_lines(lines: Sequence[int] | NDArray[Any]) -> str:
    more = f" and {len(lines) - 3:,} more" if len(lines) > 3 else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:3]))}{more}"
