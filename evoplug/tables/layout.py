"""Finds the blocks of data, and their headers, among titles, settings, units and totals."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evoplug.tables.cells import DATE, as_text, matches, plain, to_numbers
from evoplug.tables.options import TableError
from evoplug.tables.rows import Mask, Rows
from evoplug.tables.units import UNIT, is_units

SUMMARY = (
    r"(grand |sub)?(totals?|sum|summe|gesamt|average|avg|mean|mittelwert|median|min(imum)?"
    r"|max(imum)?|count|std\.?( ?dev)?|standard deviation)\.?:?"
)
_FAULT = re.compile(r"err(or)?|fault|bad|over(load|flow)?|ovl|missing|#\S+[!?]|\?+", re.IGNORECASE)
_READING = re.compile(r"(^|[\s<>~])-?\d[\d.,]*(\s|$)")
_FEWEST_ROWS = 3  # Of a table. Fewer are settings under their names.
_SMALL_TABLE = 0.1  # Of the data's rows.


class Block(NamedTuple):
    """Some `rows` of data, and the row that is their `header`, if one is."""

    header: int | None
    names: Sequence[str]
    units: Sequence[str]
    rows: NDArray[Any]


class Layout(NamedTuple):
    """The blocks that make up the table, and notes on all that is left out."""

    blocks: list[Block]
    notes: list[str]


def find_layout(rows: Rows) -> Layout:
    """Blocks whose headers share names are one table. A second table needs ``--header-line``."""
    if not len(rows):
        raise TableError("It has no rows of data.")
    line = rows.options.header_line
    if line and line not in rows.lines:
        raise TableError(f"--header-line is {line}, but no row starts on that line.")
    finder = _Finder(rows, int(np.searchsorted(rows.lines, line)) if line else None)
    blocks = [block for block in finder.blocks() if len(block.rows)]
    if not blocks:
        raise TableError("It has no rows of data.")
    return Layout(blocks, finder.describe(blocks))


class _Finder:
    """Judges each row by the `measured` columns, which are those where the data has values."""

    def __init__(self, rows: Rows, stated: int | None) -> None:
        self.rows = rows
        self.stated = stated
        self.all_values = rows.in_rows(rows.values)
        self.all_words = rows.in_rows(rows.words)
        self.typical = rows.typical(*self._stated_range())
        sample = rows.cells_of(self.typical)
        values, words = (rows.in_columns(kind & sample) for kind in (rows.values, rows.words))
        self.measured = values >= np.maximum(words, 1)
        is_measured = self.measured[rows.positions]
        self.values = rows.in_rows(rows.values & is_measured)
        self.words = rows.in_rows(rows.words & is_measured)
        # A label is a row's first word, where the data has none or before a colon.
        has_word = rows.words[rows.leads]
        self.leads = plain(rows.cells.take(rows.leads)).where(has_word, "")
        self.is_summary = matches(self.leads, SUMMARY)
        self.is_setting = matches(self.leads, ".*[:=]").copy()
        self.is_labelled = has_word & (self.measured | (words == 0))[rows.positions[rows.leads]]
        if 2 * self.is_setting[self.typical].sum() > len(self.typical):  # The data is so labelled.
            self.is_setting[:] = False
        usual = np.median(self.values[self.typical]) if len(self.typical) else 1
        is_plain = (self.words == 0) & ~self.is_labelled & ~self.is_setting
        self.is_full = is_plain & (self.values >= usual)

    def _stated_range(self) -> tuple[int, int | None]:
        """From the stated header to whatever may be the next."""
        if self.stated is None:
            return 0, None
        start = self.stated + 1
        is_late = (self.all_values[start:] > 0).cumsum() >= _FEWEST_ROWS
        ends = np.flatnonzero(
            is_late & (self.all_values[start:] == 0) & (self.all_words[start:] > 1)
        )
        return start, start + int(ends[0]) if len(ends) else None

    def blocks(self) -> list[Block]:
        rows = self.rows
        if not self.measured.any():
            header = None if rows.options.header_line == 0 else self.stated or 0
            body = np.arange(0 if header is None else header + 1, len(rows))
            return [Block(header, [] if header is None else rows[header], [], body)]
        groups = [] if rows.options.header_line == 0 else self._heading_groups()
        groups = [group for group in groups if not self._are_settings(group)]
        above = sum(group[0] < self.typical[0] for group in groups)
        if not above:
            return [self._block_without_headings(groups[0][0] if groups else len(rows))]
        stops = [*(group[0] for group in groups[1:]), len(rows)]
        headers = [self._header(group) for group in groups]
        own = headers[0 if self.stated is not None else above - 1]
        names = _keys(rows[own])
        return [
            self._block(header, group, stop, _keys(rows[header]) == names)
            for header, group, stop in zip(headers, groups, stops, strict=True)
            if header == own or _are_alike(_keys(rows[header]), names)
        ]

    def _are_settings(self, group: list[int]) -> bool:
        """Words that are too few to name the columns, and have no data straight below them."""
        is_narrow = self.rows.reaches[group].max() < self.rows.reaches[self.typical].min()
        is_labelled = self.is_labelled[group[-1] + 1 : group[-1] + 2].any()
        return bool(is_narrow and is_labelled and group[0] != self.stated)

    def _heading_groups(self) -> list[list[int]]:
        """Each run of rows that may head a block: names, and any group names and units."""
        rows = self.rows
        covers = (self.words > self.values) & (2 * self.words > self.measured.sum())
        covers &= (self.values == 0) | rows.words[rows.leads]
        candidates = covers | (self.all_values == 0) & (self.all_words > 1)
        groups = [] if self.stated is None else [[self.stated]]
        start = groups[0][0] + 1 if groups else 0
        full_above = np.append(0, self.is_full[start:].cumsum())
        seen = [_keys(rows[group[0]]) for group in groups]
        for row in (start + np.flatnonzero(candidates[start:])).tolist():
            cells = rows.filled(row)
            keys = _keys(cells)
            is_new = len(keys) > 1 and _could_be_names(cells)
            if groups and groups[-1][-1] == row - 1 and not rows.is_apart[row]:
                if is_new or is_units(cells) or (covers[row] and _could_be_names(cells)):
                    groups[-1].append(row)
                    seen.append(keys)
                continue
            if not full_above[row - start] and self.stated is None:
                opens = covers[row] and (not groups or _could_be_names(cells) or is_units(cells))
            else:  # Among data, a row of words may be a row of strays.
                is_clear = covers[row] and (self.is_labelled[row] or self.words[row] > 2)
                opens = is_new and (is_clear or rows.is_apart[row])
                opens = opens or any(_are_alike(keys, names) for names in seen[-9:])
            if opens:
                groups.append([row])
                seen.append(keys)
        return groups

    def _header(self, group: list[int]) -> int:
        """The fullest row, and the lowest such: group names lie above it, and units below."""
        if group[0] == self.stated:
            return group[0]
        rows = self.rows
        width = rows.widths[self.typical].max()

        def merit(row: int) -> tuple[bool, float]:
            cells = set(rows[row][:width]) - {""}
            doubts = sum(bool(UNIT.fullmatch(cell)) or cell[0].isdigit() for cell in cells)
            doubts += max(rows.reaches[row] - width, 0)  # Spaces divide a sentence too.
            return not is_units(rows.filled(row)), len(cells) - min(doubts, width) / (width + 1)

        header = max(reversed(group), key=merit)
        above = group[0] - 1
        # Above a row of nothing but units, the names may be numbers.
        if above >= 0 and self.is_labelled[above] and rows.reaches[above] == rows.reaches[header]:
            return above if all(map(UNIT.fullmatch, rows.filled(header))) else header
        return header

    def _block(self, header: int, group: list[int], stop: int, is_usual: bool = True) -> Block:
        rows = self.rows
        first = group[-1] + 1
        below = [row for row in group if row > header]
        while first < stop and self._is_subheading(first):
            below.append(first)
            first += 1
        units = next((rows[row] for row in below if is_units(rows.filled(row))), [])
        above = [header - 1] if header and not self.all_values[header - 1] else []
        others = [rows[row] for row in above + below]
        return Block(
            header, _distinct(rows[header], others), units, self._data(first, stop, is_usual)
        )

    def _is_subheading(self, row: int) -> bool:
        """Units, or a detail of each column, such as its greatest value or its date."""
        rows = self.rows
        if self.is_setting[row] or (self.is_summary[row] and self.is_labelled[row]):
            return True
        if self.is_labelled[row] and self.values[row]:
            own, usual = (
                matches(plain(as_text(rows[r][1:])), DATE) for r in (row, self.typical[0])
            )
            return bool(own.all() and not usual.any())
        return not self.values[row] and bool(self.all_words[row]) and is_units(rows.filled(row))

    def _block_without_headings(self, stop: int) -> Block:
        """No row is mostly words, but names may be few, or be numbers such as wavelengths."""
        rows = self.rows
        has_values = (self.values > 0) & ~self.is_setting
        first = int((has_values & (self.words == 0)).argmax())
        while first and has_values[first - 1] and rows.reaches[first - 1] >= rows.reaches[first]:
            first -= 1
        if rows.options.header_line == 0:
            return Block(None, [], [], self._data(first, stop))
        least = max(2, len(rows.filled(self.typical[0])) / 2)
        for row in reversed(range(first)):
            if (
                not self.values[row]
                and len(rows.filled(row)) >= least
                and not self._are_settings([row])
            ):
                return self._block(row, [row], stop)
        cells = rows.filled(first)
        # pandas heads unnamed columns 0, 1, 2, and its index with nothing.
        is_like_pandas = len(cells) > 2 or (not rows[first][0] and self.measured[0])
        if self.words[first] or (is_like_pandas and cells == list(map(str, range(len(cells))))):
            line = rows.lines[first]
            raise TableError(
                f"Line {line} ({', '.join(cells)[:60]}) could be the columns' names or data. Pass "
                f"--header-line {line} if it names them, or --header-line 0 if no line does."
            )
        # Rows of gaps or faults are data too.
        while first and not self.all_values[first - 1] and _lacks_readings(rows, first - 1):
            first -= 1
        return Block(None, [], [], self._data(first, stop))

    def _data(self, first: int, stop: int, is_usual: bool = True) -> NDArray[Any]:
        """These rows, less any remarks among them and any totals or settings at their end."""
        span = slice(first, stop)
        is_labelled = self.is_labelled[span] & is_usual
        is_aside = is_labelled | self.is_setting[span] | self.is_summary[span]
        sure = np.flatnonzero((self.all_values[span] > 0) & ~is_aside)
        end = first + int(sure[-1]) + 1 if len(sure) else first
        while end < stop and not self._ends_data(end, first, stop):
            end += 1
        is_remark = is_labelled & (self.rows.reaches[span] == 1) & (self.measured.sum() > 1)
        return first + np.flatnonzero(~is_remark[: end - first])

    def _ends_data(self, row: int, first: int, stop: int) -> bool:
        if not self.all_words[row] or row == first:
            return False
        if self.is_summary[row]:
            return bool(self.is_labelled[row]) or self._sums_up(row, first, stop)
        if self.is_setting[row]:
            return True
        if self.rows.reaches[self.typical].max() == 1:  # A lone word may be a stray.
            return bool(self.rows.is_apart[row]) and " " in self.leads.iloc[row]
        if self.is_labelled[row] and (self.rows.is_apart[row] or stop < len(self.rows)):
            return not self.is_full[row] and not _lacks_readings(self.rows, row)
        is_prose = self.is_labelled[row] or self.rows.is_apart[row] or self.rows.widths[row] == 1
        return bool(self.rows.reaches[row] == 1 and (is_prose or ": " in self.leads.iloc[row]))

    def _sums_up(self, row: int, first: int, stop: int) -> bool:
        """Where rows have names, Max may be one. It is a total only if its numbers show it."""
        label = self.leads.iloc[row]
        if (self.leads.iloc[first:stop] == label).sum() > 1:
            return False
        if not label.startswith(("min", "max")):
            return True
        extreme = np.fmax if label.startswith("max") else np.fmin
        agree = []
        for position in np.flatnonzero(self.measured).tolist():
            cells = plain(self.rows.column(np.arange(first, row + 1), position))
            numbers = np.fmax(*(to_numbers(cells, mark) for mark in ".,"))
            if not np.isnan(numbers[-1]):
                agree.append(numbers[-1] == extreme.reduce(numbers[:-1]))
        is_one_of_several = self.is_summary[row + 1 : row + 2].any()
        return all(agree) and bool(len(agree) > 1 or is_one_of_several or self.rows.is_apart[row])

    def describe(self, blocks: Sequence[Block]) -> list[str]:
        rows = self.rows
        first = blocks[0]
        skipped = np.ones(len(rows), bool)
        for block in blocks:
            skipped[block.rows] = False
        n_rows = int((~skipped).sum())
        skipped[[block.header for block in blocks if block.header is not None]] = False
        is_numbers = ~rows.words[rows.leads] & (self.all_values > self.all_words)
        is_data = skipped & (is_numbers | self.is_full & ~self.is_summary)
        if rows.options.header_line is None:
            self._require_one_table(is_data, first, n_rows)
        is_above = np.arange(len(rows)) < first.rows[0]
        cure = " If the wrong line was taken for the names, pass --header-line."
        notes = [
            f"Skipped {list_lines(rows.lines[part])} "
            f"({' '.join(rows.filled(int(part.argmax())))!r:.50}) as {what}"
            for part, what in (
                (skipped & ~is_data & is_above, f"titles, settings or units.{cure}"),
                (skipped & ~is_data & ~is_above, "totals, settings or remarks."),
                (is_data, "values outside the table. To read them, pass --header-line."),
            )
            if part.any()
        ]
        if len(blocks) > 1:
            again = list_lines(rows.lines[[block.header or 0 for block in blocks[1:]]])
            notes.append(f"The header comes again on {again}. The blocks are joined by name.")
        return notes

    def _require_one_table(self, is_data: Mask, block: Block, n_rows: int) -> None:
        rows = self.rows
        edges = np.flatnonzero(np.diff(is_data, prepend=False, append=False)).reshape(-1, 2)
        for start, stop in edges[np.diff(edges)[:, 0] >= _FEWEST_ROWS]:
            is_as_wide = rows.reaches[start] == rows.reaches[self.typical[0]]
            if (is_as_wide and self.is_full[start]) or stop - start > _SMALL_TABLE * n_rows:
                own = 0 if block.header is None else rows.lines[block.header]
                raise TableError(
                    f"It holds more than one table: lines {rows.lines[start]} to "
                    f"{rows.lines[stop - 1]} are not part of the one from line "
                    f"{rows.lines[block.rows[0]]}. Choose one by the line with its names, as in "
                    f"--header-line {own}, or give each a file of its own."
                )


def _keys(cells: Sequence[str]) -> set[str]:
    return {cell.casefold() for cell in cells if cell}


def _are_alike(names: set[str], others: set[str]) -> bool:
    """Whether two headers are of one table, to which columns may have been added."""
    shared = len(names & others)
    return names == others or (shared > 1 and 2 * shared >= min(len(names), len(others)))


def _lacks_readings(rows: Rows, row: int) -> bool:
    words = rows.words[rows.starts[row] :][: rows.widths[row]]
    return all(
        _FAULT.fullmatch(cell) for cell, is_word in zip(rows[row], words, strict=True) if is_word
    )


def _could_be_names(cells: Sequence[str]) -> bool:
    """Not if they are a sensor's faults, or a lone reading such as "about 5"."""
    is_reading = len(cells) == 1 and _READING.search(cells[0])
    return not (is_reading or all(map(_FAULT.fullmatch, cells)))


def _distinct(names: Sequence[str], others: Sequence[Sequence[str]]) -> list[str]:
    """Tell like names apart by another row of headings, whose cells span the blanks after them."""
    counts = Counter(filter(None, names))
    for cells in others if len(counts) < counts.total() else ():
        span = ""
        longer = []
        for name, cell in zip(names, [*cells, *[""] * len(names)], strict=False):
            span = cell or span
            longer.append(f"{span} {name}".strip() if counts[name] > 1 else name)
        if len(set(longer) - {""}) == counts.total():
            return longer
    return list(names)


def list_lines(lines: Sequence[int] | NDArray[Any]) -> str:
    more = f" and {len(lines) - 3:,} more" if len(lines) > 3 else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:3]))}{more}"
