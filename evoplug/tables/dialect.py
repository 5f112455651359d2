"""How a text file's lines divide into cells."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evoplug.tables.layout import SAMPLE_ROWS, Kinds, Record
from evoplug.tables.options import MAX_COLUMNS, SEPARATORS, SPACES, ReadOptions, require_width

WIDE_SPACES = r" {2,}"
# A separator that no line holds, for a single column.
NO_SEPARATOR = "\x1f"
_BEST_SCORE = 1.75  # All cells are values, the header agrees, and no row is ragged.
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
    rows = [line for line in rows if not _CERTAIN_ASIDE.match(line)][:SAMPLE_ROWS] or rows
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


def _score(rows: Sequence[str], separator: str, options: ReadOptions) -> tuple[float, Dialect]:
    if separator == NO_SEPARATOR:
        rows = [row[:_LONGEST_CELL] for row in rows]
    elif not any(map(re.compile(separator.replace("|", r"\|")).search, rows)):
        return -1, Dialect(separator, 1)
    records = [Record(0, split(row, separator)) for row in rows]
    widths = np.array([len(record.cells) for record in records])
    kinds = Kinds.of(records, options)
    typical = kinds.typical_rows
    if not len(typical):
        return 0.1 * (widths[-1] == widths[0] > 1), Dialect(separator, int(widths[-1]))
    width = int(np.quantile(widths[typical], 0.5, method="higher"))
    if width < 2 and separator != NO_SEPARATOR:
        return -1, Dialect(separator, 1)
    values, words = (cells[typical].sum() for cells in kinds)
    above = np.flatnonzero((kinds.words.sum(axis=1) > kinds.values.sum(axis=1))[: typical[0] + 1])
    if separator == NO_SEPARATOR:
        # Most lines must be values, under a name that no separator divides.
        values, words = (cells[len(rows) // 2 :].sum() for cells in kinds)
        agrees = bool(len(above)) and values > words and not re.search("[,;\t]", rows[above[-1]])
    else:
        agrees = bool(len(above)) and abs(widths[above[-1]] - width) <= _slack(rows, separator)
    share = values / max(values + words, 1)
    regular = (widths[typical] == width).mean()
    return share + 0.5 * agrees + 0.25 * regular, Dialect(separator, width)


def _slack(rows: Sequence[str], separator: str) -> int:
    """Rows may end with a separator that the header lacks."""
    return int(rows[len(rows) // 2].rstrip(" ").endswith(separator))


def records_of(lines: Sequence[str], dialect: Dialect, kept_line: int | None) -> list[Record]:
    """The first rows that are neither blank nor comments. A quoted cell may span lines."""
    shown = [
        line if not dialect.is_comment(line) else uncomment(line) if number == kept_line else ""
        for number, line in enumerate(lines, 1)
    ]
    if dialect.is_aligned:
        records = [Record(n, split(line, dialect.separator)) for n, line in enumerate(shown, 1)]
    else:
        ended = (f"{line}\n" for line in shown)
        reader = csv.reader(ended, delimiter=dialect.separator, skipinitialspace=True)
        records = []
        start = 1
        for cells in reader:
            records.append(Record(start, cells))
            start = reader.line_num + 1
    return [record for record in records if "".join(record.cells).strip()][:SAMPLE_ROWS]


def uncomment(line: str) -> str:
    return line.lstrip().lstrip("#%/ \t")
