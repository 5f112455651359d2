"""What the steps of an exact run share: each chain's target, the exchanges, and the warm-up."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from evoplug.engine.algorithm import Algorithm
from evoplug.engine.history import Tally
from evoplug.engine.individual import Individual
from evoplug.engine.parts.protocols import Problem
from evoplug.engine.state import Tuning
from evoplug.errors import CompositionError


def log_prior_of(problem: Problem) -> Callable[[Any], float] | None:
    """The part of a genome's score that is never tempered. The rest is its log likelihood."""
    return getattr(problem, "log_prior", None) or getattr(problem.representation, "log_prior", None)


def first_tuning(algorithm: Algorithm) -> Tuning:
    betas = algorithm.first_betas
    scales = {
        name: (1.0,) * len(betas)
        for parts in algorithm.parts
        for name, operator in parts.operators.items()
        if getattr(operator, "target_acceptance", None) is not None
    }
    return Tuning(betas, scales, {})


class Tempering:
    """One run's chains. Between `begin` and `finish`, `tuning` is the generation's working copy."""

    def __init__(self, problem: Problem, algorithm: Algorithm, rng: np.random.Generator) -> None:
        self._ladder = algorithm.ladder
        self._warmup = algorithm.warmup
        self._rng = rng
        self.first = first_tuning(algorithm)
        self.width = algorithm.size // len(self.first.betas)
        self.tempered = len(self.first.betas) > 1
        log_prior = log_prior_of(problem)
        if self.tempered and log_prior is None:
            raise CompositionError(
                "A Ladder tempers only the likelihood, so it must know the prior's share of each "
                "score. Give the problem or its representation a log_prior(genome)."
            )
        prior: Any = log_prior
        self._log_prior = lru_cache(4 * algorithm.size)(lambda member: float(prior(member.genome)))
        self.begin(self.first, 0)

    def begin(self, tuning: Tuning | None, generation: int) -> None:
        assert tuning is not None
        self.warming_up = generation <= self._warmup
        self.gain = (generation + 1) ** -0.6
        if self.warming_up:
            tuning = Tuning(tuning.betas, dict(tuning.scales), dict(tuning.refiners))
        self.tuning = tuning

    def beta(self, place: int) -> float:
        return self.tuning.betas[place // self.width]

    def log_target(self, member: Individual, place: int) -> float:
        """The log density of `member` for the chain at `place`. No heat lifts a score of -inf."""
        score: float = member.score
        if place < self.width or score == -math.inf:
            return score
        beta = self.beta(place)
        return beta * score + (1 - beta) * self._log_prior(member)

    def finish(self, population: Sequence[Individual]) -> tuple[list[Individual], list[Tally]]:
        """Offer exchanges across the even gaps, and then the odd.

        Taking turns carries a state steadily along the ladder, where random gaps would diffuse it.
        """
        members = list(population)
        width = self.width
        betas = self.tuning.betas
        if not (self.tempered and self._ladder):
            return members, []
        gaps = len(betas) - 1
        draws = self._rng.random(gaps * width).tolist()
        chances = [0.0] * gaps
        accepted = [0] * gaps
        likelihoods = [member.score - self._log_prior(member) for member in members]
        for gap in (*range(0, gaps, 2), *range(1, gaps, 2)):
            for cold in range(gap * width, (gap + 1) * width):
                hot = cold + width
                log_odds = (betas[gap] - betas[gap + 1]) * (likelihoods[hot] - likelihoods[cold])
                chance = 0.0 if math.isnan(log_odds) else math.exp(min(log_odds, 0.0))
                chances[gap] += chance / width
                if draws[cold] < chance:
                    members[cold], members[hot] = members[hot], members[cold]
                    likelihoods[cold], likelihoods[hot] = likelihoods[hot], likelihoods[cold]
                    accepted[gap] += 1
        if self.warming_up:
            self.tuning = self.tuning._replace(betas=self._ladder.tuned(betas, chances, self.gain))
        return members, [Tally(1.0, width, count, float(count)) for count in accepted]
