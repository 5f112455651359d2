"""A file's rows as text, each of its own length, and the kind of thing in each cell."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from evoplug.tables.cells import ANY_NUMBER, CLOCK, DATE, TEXT, is_missing, matches, plain
from evoplug.tables.options import ReadOptions, require_width
from evoplug.tables.units import QUANTITY

Mask = NDArray[np.bool_]
_OTHER_VALUE = rf"{DATE}|{CLOCK}|[-+]?inf(?:inity)?"
_BATCH_ROWS = 10_000
_SETTING_WEIGHT = 0.1


class Record(NamedTuple):
    """One row of a file, and the line on which it starts."""

    line: int
    cells: Sequence[str]


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows that are not blank. Their `cells` lie end to end, and each row has `widths` of them.

    A row `is_apart` if more blank rows or comments precede it than is usual in the file.
    """

    cells: pd.Series
    widths: NDArray[Any]
    lines: NDArray[Any]
    is_apart: Mask
    options: ReadOptions

    @classmethod
    def of(cls, records: Iterable[Record], options: ReadOptions) -> "Rows":
        kept = (
            (count, record.line, record.cells)
            for count, record in enumerate(records)
            if "".join(record.cells).strip()
        )
        parts = []
        facts = [np.empty((0, 3), int)]
        # In batches, since Python's strings take ten times the memory of Arrow's.
        while batch := list(islice(kept, _BATCH_ROWS)):
            facts.append(np.array([(count, line, len(cells)) for count, line, cells in batch]))
            require_width(facts[-1][:, 2].max())
            parts.append(pa.array([c for *_, cells in batch for c in cells], pa.large_string()))
        counts, lines, widths = np.concatenate(facts).T
        steps = np.diff(counts, prepend=counts[:1])
        cells = pd.Series(pa.chunked_array(parts, pa.large_string()).combine_chunks(), dtype=TEXT)
        return cls(cells, widths, lines, steps > steps[1:].min(initial=len(steps)), options)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, row: int) -> list[str]:
        cells = self._arrow[self.starts[row] : self.starts[row] + self.widths[row]]
        return [cell.strip() for cell in cells.to_pylist()]

    def filled(self, row: int) -> list[str]:
        return [cell for cell in self[row] if cell]

    @cached_property
    def _arrow(self) -> pa.Array:
        return pa.array(self.cells)

    @cached_property
    def starts(self) -> NDArray[Any]:
        return np.asarray(self.widths.cumsum() - self.widths)

    @cached_property
    def positions(self) -> NDArray[Any]:
        """Each cell's column."""
        return np.asarray(np.arange(len(self.cells)) - self.starts.repeat(self.widths))

    @cached_property
    def _kinds(self) -> tuple[Mask, Mask, Mask]:
        cells = plain(self.cells)
        values = matches(cells, ANY_NUMBER).copy()
        values[~values] = matches(cells[~values], _OTHER_VALUE)
        words = ~values & ~is_missing(cells, self.options.missing)
        # 10m is a value among its like, and a name above plain numbers.
        quantities = np.zeros_like(words)
        quantities[words] = matches(cells[words], QUANTITY)
        quantities &= (self.in_columns(quantities) > self.in_columns(values) + 1)[self.positions]
        return values | quantities, words & ~quantities, np.asarray(cells != "", bool)

    @property
    def values(self) -> Mask:
        """The cells that are numbers or times."""
        return self._kinds[0]

    @property
    def words(self) -> Mask:
        """The cells that are neither values nor missing."""
        return self._kinds[1]

    @cached_property
    def leads(self) -> NDArray[Any]:
        """The first cell of each row that is not empty."""
        places = np.where(self._kinds[2], self.positions, self.widths.repeat(self.widths) - 1)
        return np.asarray(self.starts + np.minimum.reduceat(places, self.starts))

    @cached_property
    def reaches(self) -> NDArray[Any]:
        """Each row's width without the empty cells at its end."""
        return np.maximum.reduceat((self.positions + 1) * self._kinds[2], self.starts)

    def in_rows(self, cells: Mask) -> NDArray[Any]:
        """How many of these cells each row has."""
        return np.add.reduceat(cells, self.starts, dtype=int)

    def in_columns(self, cells: Mask) -> NDArray[Any]:
        return np.bincount(self.positions[cells], minlength=self.widths.max())

    def cells_of(self, rows: NDArray[Any]) -> Mask:
        return np.isin(np.arange(len(self)), rows).repeat(self.widths)

    def typical(self, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """Rows that are surely data: the later half of the run of like rows with most values.

        Rows that each begin with a word of their own count for little, as settings are so written.
        """
        values = self.in_rows(self.values)
        rows = np.arange(len(self))[start:stop]
        is_labelled = self.words[self.starts]
        breaks = (values == 0) & (self.in_rows(self.words) > 0)
        runs = (breaks | np.diff(is_labelled, prepend=False)).cumsum()
        rows = rows[values[rows] > 0]
        if not len(rows):
            return rows
        weights = values[rows].astype(float)
        labels = self.cells.take(self.starts[rows])
        weights[is_labelled[rows] & ~labels.duplicated().to_numpy()] *= _SETTING_WEIGHT
        totals = np.bincount(runs[rows], weights)
        rows = rows[runs[rows] == len(totals) - 1 - totals[::-1].argmax()]
        return np.asarray(rows[len(rows) // 2 :])

    def column(self, rows: NDArray[Any], positions: NDArray[Any] | int) -> pd.Series:
        """The cell at a position in each of `rows`; empty if it has none, or that is negative."""
        is_there = (positions >= 0) & (positions < self.widths[rows])
        places = pa.array(self.starts[rows] + positions, mask=~is_there)
        return pd.Series(self._arrow.take(places).fill_null(""), dtype=TEXT)
