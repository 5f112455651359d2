"""A run's history: an immutable value of bounded size, read as a DEAP `Logbook`."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from deap import tools

MAX_ROWS = 10_000
_PAGE = 32


class Tally(NamedTuple):
    """One operator's rate, and what its uses achieved since the row before."""

    rate: float
    uses: int
    accepted: int
    benefit: float


class Row(NamedTuple):
    """One generation. `evaluations`, `nans` and `best` cover the whole run so far."""

    gen: int
    evaluations: int
    nans: int
    best: float
    max: float
    median: float
    operators: tuple[Tally, ...]


# A history is written far more often than read, and plain tuples cost a tenth as much to make.
PlainTally = tuple[float, int, int, float]
PlainRow = tuple[int, int, int, float, float, float, Sequence[PlainTally]]


@dataclass(slots=True)
class History:
    """A row for every `stride` generations, and one for the latest.

    The stride doubles whenever the rows pass `MAX_ROWS`, and merged rows add up their counts.
    Rows are kept in pages, so that adding one copies little.
    """

    operator_names: tuple[str, ...]
    stride: int = 1
    pages: tuple[tuple[PlainRow, ...], ...] = ()
    recent: tuple[PlainRow, ...] = ()

    @classmethod
    def of_one_row(cls, operator_names: tuple[str, ...]) -> "History":
        """An empty history that is never thinned, to catch the next row."""
        return cls(operator_names, stride=sys.maxsize)

    def __iter__(self) -> Iterator[Row]:
        return map(_named, chain(*self.pages, self.recent))

    @property
    def last(self) -> Row:
        return _named(self.recent[-1])

    def adding(self, row: PlainRow) -> "History":
        """A history that ends with `row`."""
        pages = self.pages
        recent = self.recent
        if row[0] > MAX_ROWS * self.stride:
            thinned = History(self.operator_names, 2 * self.stride)
            for kept in chain(*pages, recent, [row]):
                thinned = thinned.adding(kept)
            return thinned
        if self.stride > 1 and recent and recent[-1][0] % self.stride:
            gen, evaluations, nans, best, top, median, tallies = row
            tallies = tuple(map(_merged, recent[-1][-1], tallies))
            row = gen, evaluations, nans, best, top, median, tallies
            recent = recent[:-1]
        elif len(recent) == _PAGE:
            pages = (*pages, recent)
            recent = ()
        return History(self.operator_names, self.stride, pages, recent + (row,))  # noqa: RUF005 (faster)

    def logbook(self) -> tools.Logbook:
        """A new `Logbook`, with a chapter for each operator."""
        logbook = tools.Logbook()
        logbook.header = [*Row._fields[:-1], *self.operator_names]
        for row in self:
            columns = row._asdict()
            for name, tally in zip(self.operator_names, columns.pop("operators"), strict=True):
                logbook.chapters[name].record(gen=row.gen, **tally._asdict())
            logbook.record(**columns)
        for chapter in logbook.chapters.values():
            chapter.header = Tally._fields
        return logbook


def _named(row: PlainRow) -> Row:
    return Row(*row[:-1], tuple(map(Tally._make, row[-1])))


def _merged(earlier: PlainTally, later: PlainTally) -> PlainTally:
    if not later[1] and later[0] == earlier[0]:  # Unused, and at the same rate.
        return earlier
    return later[0], later[1] + earlier[1], later[2] + earlier[2], later[3] + earlier[3]
