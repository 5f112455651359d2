"""How a text file's lines divide into cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from evoplug.tables.options import (
    MAX_COLUMNS,
    SEPARATORS,
    SPACES,
    ReadOptions,
    TableError,
    require_width,
)
from evoplug.tables.rows import Record, Rows

WIDE_SPACES = r" {2,}"
# A separator that no line holds, for a single column.
NO_SEPARATOR = "\x1f"
_BEST_SCORE = 1.75  # All cells are values, the header agrees, and no row is ragged.
_FIRST_ROWS = 300
_LAST_ROWS = 100  # These lie past any settings.
_LONGEST_CELL = 1_000
_ASIDE = re.compile(r"\s*(#|%|//|```|sep=.\s*$|\x1a)")
_CERTAIN_ASIDE = re.compile(r"\s*(#+\s(?![\t,;])|% |// |```|sep=.\s*$)")
_CELL_BETWEEN_SPACES = re.compile(r'"([^"]*)"|(\S+)')


class Dialect(NamedTuple):
    """A separator, and how many cells it finds in a typical row."""

    separator: str
    width: int

    @property
    def is_aligned(self) -> bool:
        return self.separator in (SPACES, WIDE_SPACES)

    def swallows_rows(self, cell: str) -> bool:
        """Whether a quoted cell holds what look like whole rows."""
        breaks = cell.count("\n")
        return breaks > 0 and cell.count(self.separator) >= breaks * (self.width - 1)

    def is_comment(self, line: str) -> bool:
        """A row can start with # too, as the heading # and the error #N/A do."""
        if not _ASIDE.match(line):
            return False
        if _CERTAIN_ASIDE.match(line) and not (self.separator == "\t" and line[1:2] == "\t"):
            return True
        if re.match(r"\s*#(N/A|[A-Z]+[/!?])", line):
            return False
        return self.width == 1 or self.width != len(split(line, self.separator))


def split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return [quoted or bare for quoted, bare in _CELL_BETWEEN_SPACES.findall(line)]
    if separator == WIDE_SPACES:
        return re.split(WIDE_SPACES, line.strip())
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def find_dialect(lines: Sequence[str], options: ReadOptions) -> Dialect:
    """The separator that gives the most numbers and dates, and as many names as values."""
    rows = [line for line in lines if line.strip()]
    rows = [line for line in rows if not _CERTAIN_ASIDE.match(line)] or rows
    rows = rows[:_FIRST_ROWS] + rows[_FIRST_ROWS:][-_LAST_ROWS:]
    candidates = [*SEPARATORS.values(), WIDE_SPACES, NO_SEPARATOR]
    if options.separator:
        stated = SEPARATORS.get(options.separator, options.separator)
        candidates = [stated, WIDE_SPACES] if stated == SPACES else [stated]
    # A rough count first, so that a hopeless file is refused before any cell is looked at.
    widest = max(max(len(row.split()), *(row.count(m) + 1 for m in "\t;,|")) for row in rows)
    if widest > 3 * MAX_COLUMNS:
        require_width(widest)
    top = -np.inf
    best = Dialect(candidates[0], 1)
    for separator in candidates:
        if top < _BEST_SCORE:
            score, dialect = _score(rows, separator, options)
            if score > top:
                top = score
                best = dialect
    require_width(best.width)
    return best


def _score(lines: Sequence[str], separator: str, options: ReadOptions) -> tuple[float, Dialect]:
    if separator == NO_SEPARATOR:
        lines = [line[:_LONGEST_CELL] for line in lines]
    elif not any(map(re.compile(separator.replace("|", r"\|")).search, lines)):
        return -1, Dialect(separator, 1)
    rows = Rows.of((Record(n, split(line, separator)) for n, line in enumerate(lines)), options)
    if not len(rows):
        return -1, Dialect(separator, 1)
    widths = rows.widths
    typical = rows.typical()
    if not len(typical):
        return 0.1 * (widths[-1] == widths[0] > 1), Dialect(separator, int(widths[-1]))
    width = int(np.quantile(widths[typical], 0.5, method="higher"))
    if width < 2 and separator != NO_SEPARATOR:
        return -1, Dialect(separator, 1)
    values, words = rows.in_rows(rows.values), rows.in_rows(rows.words)
    # A wrong separator may find values in a few settings, so all later rows are counted.
    later = np.union1d(typical, np.arange(len(rows) // 2, len(rows)))
    share = values[later].sum() / max((values + words)[later].sum(), 1)
    above = np.flatnonzero((words > values)[: typical[0] + 1])
    if not len(above):
        agrees = False
    elif separator == NO_SEPARATOR:
        # Most lines must be values, under a name that no separator divides.
        agrees = share > 0.5 and not re.search("[,;\t]", rows[above[-1]][0])
    else:  # Rows may end with a separator that the header lacks.
        slack = lines[rows.lines[typical[0]]].rstrip(" ").endswith(separator)
        spare = widths[above[-1]] - width  # Between marks, a heading may have no cells.
        agrees = spare >= -slack and (spare <= slack or separator not in (SPACES, WIDE_SPACES))
    regular = (widths[later] == width).mean()
    return share + 0.5 * agrees + 0.25 * regular, Dialect(separator, width)


def records_of(lines: Sequence[str], dialect: Dialect, kept_line: int | None) -> Iterator[Record]:
    """Every row, with comments as blank ones. A quoted cell may span lines."""
    shown = (
        line if not dialect.is_comment(line) else uncomment(line) if number == kept_line else ""
        for number, line in enumerate(lines, 1)
    )
    if dialect.width == 1:  # How pandas and R tell a missing value from a blank line.
        shown = ("NA" if line == '""' else line for line in shown)
    if dialect.is_aligned:
        yield from (Record(n, split(line, dialect.separator)) for n, line in enumerate(shown, 1))
        return
    # Only a quotation that is never closed reaches the line that is added.
    ended = (f"{line}\n" for line in chain(shown, [""]))
    reader = csv.reader(ended, delimiter=dialect.separator, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            if reader.line_num > start and (
                reader.line_num > len(lines) or any(map(dialect.swallows_rows, cells))
            ):
                raise _open_quote(start)
            yield Record(start, cells)
            start = reader.line_num + 1
    except csv.Error:
        raise _open_quote(start) from None


def _open_quote(line: int) -> TableError:
    return TableError(f"A quotation mark on line {line} is not closed. Close it, or remove it.")


def uncomment(line: str) -> str:
    return line.lstrip().lstrip("#%/ \t")
