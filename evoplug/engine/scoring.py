"""Turns what a problem returns into individuals that can be ranked, and counts the work."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from evoplug.engine.individual import Individual, Scores
from evoplug.errors import ScoreError


@dataclass(slots=True)
class Scorer:
    """Scores genomes for one generation, adding to the run's counts of evaluations and NaNs.

    `objectives` is 0 until the first scores tell. `record` is the problem's, if it has one.
    """

    score: Callable[[Sequence[Any]], Any]
    record: Callable[[list[Individual]], None] | None
    objectives: int = 0
    evaluations: int = 0
    nans: int = 0

    def __call__(self, genomes: Sequence[Any]) -> list[Individual]:
        if not genomes:
            return []
        self.evaluations += len(genomes)
        return self.individuals(genomes, self.score(genomes))

    def individuals(self, genomes: Sequence[Any], scores: Sequence[Any]) -> list[Individual]:
        """Pair genomes with their scores. NaN becomes ``-inf``, as DEAP would rank it first."""
        values: list[Any]
        try:
            values = list(map(float, scores))
        except (TypeError, ValueError):
            values = self._from_tuples(genomes, scores)
        else:
            if self.objectives != 1:
                self._expect({1})
            if math.isnan(sum(values)):
                self.nans += sum(map(math.isnan, values))
                values = [-math.inf if math.isnan(value) else value for value in values]
        individuals = list(map(Individual, genomes, values))
        if self.record:
            self.record(individuals)
        return individuals

    def _from_tuples(self, genomes: Sequence[Any], scores: Sequence[Any]) -> list[Any]:
        try:
            rows = [Scores(map(float, row)) for row in scores]
        except (TypeError, ValueError):
            raise miscounted(genomes, scores) from None
        if not all(rows):
            raise miscounted(genomes, scores)
        self._expect(set(map(len, rows)))
        for position, row in enumerate(rows):
            if any(map(math.isnan, row)):  # Its other objectives must not keep it on the front.
                rows[position] = Scores([-math.inf] * len(row))
                self.nans += 1
        return rows if self.objectives > 1 else [row[0] for row in rows]

    def _expect(self, counts: set[int]) -> None:
        self.objectives = self.objectives or min(counts)
        if counts != {self.objectives}:
            raise ScoreError(
                f"Every genome must have the same number of objectives, but some have "
                f"{sorted(counts | {self.objectives})}. Mark a failure with NaN in a full tuple."
            )


def miscounted(genomes: Sequence[Any], scores: object) -> ScoreError:
    return ScoreError(
        f"Scoring must give a list with one number for each of the {len(genomes)} "
        f"genomes, or one tuple of numbers for each, but gave {scores!r:.80}."
    )
