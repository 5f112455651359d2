"""The costly calls of a run, scoring and refining, made here or on workers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import MethodType
from typing import Any

import numpy as np

from evoplug.engine.algorithm import Algorithm, bare
from evoplug.engine.blame import blame
from evoplug.engine.columns import ScoredColumns
from evoplug.engine.individual import Individual
from evoplug.engine.parallel.backends import Jobs
from evoplug.engine.parallel.global_random import SeededBatches
from evoplug.engine.parallel.workers import Workers
from evoplug.engine.parts.protocols import Problem, Refined
from evoplug.engine.scoring import miscounted
from evoplug.errors import CompositionError

Refine = Callable[..., Sequence[Refined]]
"""Takes individuals and their seeds, and the `state` of a refiner with memory."""
Seeded = Sequence[tuple[Any, int]]

_BATCHES = (list, ScoredColumns)


@dataclass(frozen=True)
class _Tools:
    """What a worker needs. `refiners` are by their steps' suffixes."""

    problem: Problem
    refiners_problem: Problem
    score: Callable[..., Any]
    refiners: dict[str, Callable[..., Any]]
    scoring: SeededBatches = field(default_factory=SeededBatches)
    refining: SeededBatches = field(default_factory=SeededBatches)


class Batches:
    """One run's `score` and `refiner`s. Each item's result is the same for any `n_jobs`."""

    def __init__(
        self, problem: Problem, algorithm: Algorithm, rng: np.random.Generator, n_jobs: Jobs
    ) -> None:
        registered = {
            p.suffix: getattr(algorithm.toolbox, "refine" + p.suffix, None) for p in algorithm.parts
        }
        refiners = {suffix: bare(refine) for suffix, refine in registered.items() if refine}
        self._tools = _Tools(
            problem, algorithm.as_scored(problem), bare(algorithm.toolbox.score), refiners
        )
        self._rng = rng
        self.workers = Workers(self._tools, n_jobs, prefers_threads(problem))
        self.score: Callable[[Sequence[Any]], list[Any]]
        if uses_global_random(problem):
            self.score = self._score_with_seeds
        elif n_jobs == 1:
            self.score = MethodType(_score, self._tools)  # Python calls it faster than a partial.
        else:
            self.score = partial(self.workers.map_batches, _score)

    def score_part(self, genomes: Sequence[Any], part: slice) -> list[Any]:
        """The scores that `score` would give to this part of a batch. It draws just as much."""
        if uses_global_random(self._tools.problem):
            return self._score_with_seeds(genomes, part)
        return list(self.score(genomes[part])) if genomes[part] else []

    def refiner(self, suffix: str) -> Refine | None:
        if suffix not in self._tools.refiners:
            return None
        seeded = uses_global_random(self._tools.problem)
        plain_job = partial(_refine_seeded if seeded else _refine, suffix)

        def refine(
            individuals: Sequence[Individual], seeds: Sequence[int], **state: Any
        ) -> Sequence[Refined]:
            job = partial(plain_job, **state) if state else plain_job
            return self.workers.map_batches(job, list(zip(individuals, seeds, strict=True)))

        return refine

    def _score_with_seeds(self, genomes: Sequence[Any], part: slice = slice(None)) -> list[Any]:
        seeds = self._rng.bit_generator.random_raw(len(genomes)).tolist()
        return self.workers.map_batches(_score_seeded, list(zip(genomes, seeds, strict=True))[part])


def prefers_threads(problem: Problem) -> bool:
    return bool(getattr(problem, "prefers_threads", False))


def uses_global_random(problem: Problem) -> bool:
    return bool(getattr(problem, "uses_global_random", False))


def _score(tools: _Tools, genomes: Sequence[Any]) -> Any:
    try:
        scores = tools.score(genomes, tools.problem)
        is_batch = type(scores) in _BATCHES or type(scores := _listed(scores)) is list
    except Exception as error:
        blame(error, genomes)
        raise
    if not is_batch or len(scores) != len(genomes):
        raise miscounted(genomes, scores)
    return scores


def _listed(scores: Any) -> Any:
    if isinstance(scores, np.ndarray):
        return scores.tolist()
    return list(scores) if isinstance(scores, Iterable) else scores


def _refine(suffix: str, tools: _Tools, seeded: Seeded, **state: Any) -> list[Refined]:
    refine = tools.refiners[suffix]
    problem = tools.refiners_problem
    individuals, seeds = map(list, zip(*seeded, strict=True))
    try:
        refined = refine(individuals, problem, seeds, **state)
    except Exception as error:
        genomes = [individual.genome for individual in individuals]
        blame(error, genomes)
        raise
    if len(refined) != len(individuals) or not isinstance(refined[0], tuple):
        raise CompositionError(
            f"A refiner must return one ep.Refined for each of the {len(individuals)} "
            f"individuals, but {refine!r} returned {refined!r:.80}."
        )
    return list(refined)


def _score_seeded(tools: _Tools, seeded: Seeded) -> list[Any]:
    return tools.scoring(MethodType(_score, tools), seeded)


def _refine_seeded(suffix: str, tools: _Tools, seeded: Seeded, **state: Any) -> list[Refined]:
    job = partial(_refine, suffix, tools, **state)
    return tools.refining(job, [(pair, pair[1]) for pair in seeded])
