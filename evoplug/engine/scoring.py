"""Turns what a problem returns into individuals that can be ranked, and counts the work."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evoplug.engine.columns import Batch, ScoredColumns, owned
from evoplug.engine.individual import Individual, Infeasible, Scored, Scores, WithExtras, as_tuple
from evoplug.errors import ScoreError


@dataclass(slots=True)
class Scorer:
    """Scores genomes for one generation, adding to the run's counts of evaluations and NaNs.

    `objectives` is 0 until the first scores tell. `record` is the problem's, if it has one.
    """

    score: Callable[..., Any]
    record: Callable[[list[Individual]], None] | None
    objectives: int = 0
    evaluations: int = 0
    nans: int = 0

    def evaluate(self, genomes: Sequence[Any]) -> list[Individual]:
        if not genomes:
            return []
        self.evaluations += len(genomes)
        return self.individuals(genomes, self.score(genomes))

    def lazily(self, column: Any) -> Sequence[Individual]:
        """As `evaluate`, on a list or an array of genomes. Results that come in columns stay so."""
        genomes = list(column)
        if not genomes or self.record or type(self) is not Scorer:
            return self.evaluate(list(map(owned, genomes)))
        self.evaluations += len(genomes)
        if type(scores := self.score(genomes)) is not ScoredColumns:
            return self.individuals(list(map(owned, genomes)), scores)
        self._expect({1})
        return Batch(
            column if type(column) is np.ndarray else genomes, scores.scores, scores.extras
        )

    def individuals(self, genomes: Sequence[Any], scores: Sequence[Any]) -> list[Individual]:
        """Pair genomes with their scores. NaN becomes ``-inf``, as DEAP would rank it first."""
        individuals: list[Individual] = []
        try:
            for genome in genomes:
                if not math.isfinite(score := float(scores[len(individuals)])):
                    break
                individuals.append(Individual(genome, score))
        except (TypeError, ValueError):
            pass
        if len(individuals) < len(genomes):
            individuals = self._from_any(genomes, scores)
        elif self.objectives != 1:
            self._expect({1})
        if self.record:
            self.record(individuals)
        return individuals

    def _from_any(self, genomes: Sequence[Any], scores: Sequence[Any]) -> list[Individual]:
        """The slower way, for NaN, several objectives, constraints and side results."""
        individuals = []
        widths = set()
        for genome, given in zip(genomes, scores, strict=True):
            score, violation, extras = given, 0.0, None
            try:
                if type(given) is Scored:
                    score, violation, extras = given.value, given.violation, given.extras
                if type(score) is float and not violation_of(violation) and score == score:
                    widths.add(1)
                else:
                    score = self._ranked(_numbers(score), violation_of(violation))
                    widths.add(len(as_tuple(score)))
            except (TypeError, ValueError):
                raise miscounted(genomes, scores) from None
            made = WithExtras(genome, score, extras) if extras else Individual(genome, score)
            individuals.append(made)
        self._expect(widths)
        return individuals

    def _ranked(self, numbers: list[float], violation: float) -> Any:
        if math.isnan(violation) or any(map(math.isnan, numbers)):
            numbers = [-math.inf] * len(numbers)  # No other objective may keep it on the front.
            self.nans += 1
        elif violation:
            numbers = [Infeasible(number, violation) for number in numbers]
        return Scores(numbers) if len(numbers) > 1 else numbers[0]

    def _expect(self, counts: set[int]) -> None:
        self.objectives = self.objectives or min(counts)
        if counts != {self.objectives}:
            raise ScoreError(
                f"Every genome must have the same number of objectives, but some have "
                f"{sorted(counts | {self.objectives})}. Mark a failure with NaN in a full tuple."
            )


class Paused(Exception):
    """A generation needs the scores of `genomes`, and has no evaluations left for them."""

    def __init__(self, genomes: Sequence[Any]) -> None:
        self.genomes = genomes


@dataclass(slots=True)
class PausingScorer(Scorer):
    """Scores until the run has made `limit` evaluations, and then raises `Paused`.

    A generation follows from its state alone, so one that was paused is run again from its start.
    `known` are the individuals that it has scored so far, which are handed out again in order.
    """

    limit: float = math.inf
    known: list[Individual] = field(default_factory=list)
    _handed_out: int = 0

    def evaluate(self, genomes: Sequence[Any]) -> list[Individual]:
        if not genomes:
            return []
        first = self._handed_out
        start = min(len(self.known) - first, len(genomes))
        stop = start + int(min(len(genomes) - start, max(self.limit - self.evaluations, 0)))
        scores = self.score(genomes, slice(start, stop))
        if stop > start:
            self.evaluations += stop - start
            self.known += self.individuals(genomes[start:stop], scores)
        if stop < len(genomes):
            raise Paused(genomes[stop:])
        self._handed_out += stop
        return self.known[first : first + stop]


def violation_of(given: Any) -> float:
    """The sum of the numbers above 0, or NaN."""
    if isinstance(given, float):
        return 0.0 if given <= 0 else float(given)
    return float(np.maximum(np.asarray(given, np.float64), 0).sum())


def _numbers(score: Any) -> list[float]:
    row = score if isinstance(score, tuple | list) or np.ndim(score) else [score]
    if not len(row):
        raise ValueError("no objective")
    return [number if type(number) is Infeasible else float(number) for number in row]


def miscounted(genomes: Sequence[Any], scores: object) -> ScoreError:
    return ScoreError(
        f"Scoring must give a list with one number for each of the {len(genomes)} "
        f"genomes, or one tuple of numbers for each, but gave {scores!r:.80}."
    )
