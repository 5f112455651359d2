"""A batch of results kept in columns, so that only the rows that are wanted become objects."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evoplug.engine.individual import Individual, Scored, WithExtras


@dataclass(frozen=True, slots=True)
class ScoredColumns(Sequence[Scored]):
    """A `Scored` for each of a batch of feasible genomes, with one finite score each."""

    scores: NDArray[np.float64]
    extras: Mapping[str, Any]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[number] for number in range(len(self))[row]]
        return Scored(self.scores.item(row), 0.0, self.extras_of(row))

    def extras_of(self, row: int) -> dict[str, Any]:
        return {name: owned(column[row]) for name, column in self.extras.items()}


class Batch(Sequence[Individual]):
    """Individuals with one plain score each, which are made only when they are asked for.

    `genomes`, `scores` and each of `extras` is a column: an array with a row for each individual,
    or a list if the rows are not arrays of one shape. None may be modified.

    Examples
    --------
    >>> batch = ep.Batch(np.eye(2), np.array([-1.0, -2.0]), extras={})
    >>> batch[1].score
    -2.0
    """

    def __init__(
        self, genomes: Any, scores: NDArray[np.float64], extras: Mapping[str, Any]
    ) -> None:
        self.genomes = genomes
        self.scores = scores
        self.extras = extras
        self._made: dict[int, Individual] = {}

    @classmethod
    def of(cls, individuals: Sequence[Individual]) -> "Batch":
        """An infeasible score becomes ``-inf``, and a side result that only some have, None."""
        if isinstance(individuals, Batch):
            return individuals
        names = dict.fromkeys(name for individual in individuals for name in individual.extras)
        return cls(
            _column([individual.genome for individual in individuals]),
            np.array([individual.score for individual in individuals], np.float64),
            {name: _column([one.extras.get(name) for one in individuals]) for name in names},
        )

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[number] for number in range(len(self))[row]]
        row = range(len(self))[row]
        if (made := self._made.get(row)) is None:
            extras = {name: owned(column[row]) for name, column in self.extras.items()}
            made = WithExtras(owned(self.genomes[row]), self.scores.item(row), extras)
            self._made[row] = made
        return made

    def __add__(self, other: "Batch") -> "Batch":
        if not len(self) or not len(other):
            return self if len(self) else other
        if self.extras.keys() != other.extras.keys():
            return Batch.of([*self, *other])
        extras = {name: _joined(column, other.extras[name]) for name, column in self.extras.items()}
        scores = np.concatenate([self.scores, other.scores])
        return Batch(_joined(self.genomes, other.genomes), scores, extras)

    def take(self, rows: NDArray[np.intp]) -> "Batch":
        """The individuals at these positions."""
        extras = {name: _taken(column, rows) for name, column in self.extras.items()}
        return Batch(_taken(self.genomes, rows), self.scores[rows], extras)

    def above(self, bar: float) -> list[Individual]:
        return [self[row] for row in np.flatnonzero(self.scores > float(bar)).tolist()]


def above(individuals: Iterable[Individual], bar: Any) -> list[Individual]:
    """Those that score higher than `bar`."""
    if type(individuals) is Batch:
        return individuals.above(bar)
    higher = []
    for individual in individuals:
        if individual.score > bar:
            higher.append(individual)
    return higher


def best_of(individuals: Sequence[Individual]) -> Individual:
    """The first of those with the highest score."""
    if type(individuals) is Batch:
        best: Individual = individuals[int(individuals.scores.argmax())]
        return best
    return max(individuals, key=lambda individual: individual.score)


def owned(value: Any) -> Any:
    """A copy if it is a view of an array, which would keep its whole batch in memory."""
    return value.copy() if type(value) is np.ndarray and value.base is not None else value


def _column(rows: list[Any]) -> Any:
    are_arrays = all(type(row) is np.ndarray or isinstance(row, np.number) for row in rows)
    is_table = are_arrays and len({(row.shape, row.dtype) for row in rows}) == 1
    return np.array(rows) if is_table else rows


def _taken(column: Any, rows: NDArray[np.intp]) -> Any:
    if type(column) is np.ndarray:
        return column.take(rows, axis=0)
    return [column[row] for row in rows.tolist()]


def _joined(first: Any, second: Any) -> Any:
    are_tables = type(first) is np.ndarray and type(second) is np.ndarray
    if are_tables and (first.shape[1:], first.dtype) == (second.shape[1:], second.dtype):
        return np.concatenate([first, second])
    return [*first, *second]
