"""A run's history: an immutable value of bounded size, read as a DEAP `Logbook`."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from deap import tools

MAX_ROWS = 10_000
_PAGE = 64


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

    def absorbing(self, earlier: "Row") -> "Row":
        """This row with the counts of an earlier one added."""
        tallies = [
            Tally(a.rate, a.uses + b.uses, a.accepted + b.accepted, a.benefit + b.benefit)
            for a, b in zip(self.operators, earlier.operators, strict=True)
        ]
        return Row(*self[:-1], tuple(tallies))


@dataclass(slots=True)
class History:
    """A row for every `stride` generations, and one for the latest.

    The stride doubles whenever the rows pass `MAX_ROWS`, and merged rows add up their counts.
    Rows are kept in pages, so that adding one copies little.
    """

    operator_names: tuple[str, ...]
    stride: int = 1
    pages: tuple[tuple[Row, ...], ...] = ()
    recent: tuple[Row, ...] = ()

    @classmethod
    def of_one_row(cls, operator_names: tuple[str, ...]) -> "History":
        """An empty history that is never thinned, to catch the next row."""
        return cls(operator_names, stride=sys.maxsize)

    def __iter__(self) -> Iterator[Row]:
        return chain(*self.pages, self.recent)

    def adding(self, row: Row) -> "History":
        """A history that ends with `row`."""
        if row.gen > MAX_ROWS * self.stride:
            thinned = History(self.operator_names, 2 * self.stride)
            for kept in (*self, row):
                thinned = thinned.adding(kept)
            return thinned
        pages = self.pages
        recent = self.recent
        if recent and recent[-1].gen % self.stride:
            recent, row = recent[:-1], row.absorbing(recent[-1])
        elif len(recent) == _PAGE:
            pages = (*pages, recent)
            recent = ()
        return History(self.operator_names, self.stride, pages, (*recent, row))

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
