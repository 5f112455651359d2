"""Turns what a problem returns into individuals that can be ranked, and counts the work."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from evoplug.engine.individual import Individual
from evoplug.engine.protocols import Problem
from evoplug.errors import ScoreError


@dataclass(slots=True)
class Scorer:
    """Scores genomes for one generation, adding to the run's counts of evaluations and NaNs."""

    score: Callable[[Sequence[Any], Problem], Any]
    problem: Problem
    evaluations: int = 0
    nans: int = 0

    def __call__(self, genomes: Sequence[Any]) -> list[Individual]:
        if not genomes:
            return []
        self.evaluations += len(genomes)
        return self.individuals(genomes, self.score(genomes, self.problem))

    def individuals(self, genomes: Sequence[Any], scores: Any) -> list[Individual]:
        """Pair genomes with their scores. NaN becomes ``-inf``, as DEAP would rank it first."""
        try:
            values = list(map(float, scores))
        except (TypeError, ValueError):
            values = []
        if len(values) != len(genomes):
            raise ScoreError(
                f"Scoring must give a list with one number for each of the {len(genomes)} "
                f"genomes, but gave {scores!r:.80}."
            )
        if math.isnan(sum(values)):
            self.nans += sum(map(math.isnan, values))
            values = [-math.inf if math.isnan(value) else value for value in values]
        return list(map(Individual, genomes, values))
