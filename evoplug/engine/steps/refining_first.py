"""A step that refines each child before it is judged."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from evoplug.engine.individual import Candidate, Individual
from evoplug.engine.parts.protocols import Acceptance
from evoplug.engine.parts.slots import threshold_of
from evoplug.engine.scoring import Scorer
from evoplug.engine.steps.bound import BoundStep, Bred
from evoplug.engine.steps.credit import Use


class RefiningFirstStep(BoundStep):
    def _judge(
        self,
        population: Sequence[Individual],
        uses: list[Use],
        genomes: list[Any],
        rule: Acceptance,
        scorer: Scorer,
    ) -> Bred:
        """Refine every child, and judge those proposals on which the refiner did not give up."""
        draw_bar = self.with_rule_state(threshold_of(rule))
        kept = None if self.parts.mating.keeps_siblings else 1
        thresholds: dict[int, float] = {}
        candidates: list[Candidate] = []
        sources: list[int] = []
        for number, (_, group, proposal) in enumerate(uses):
            if proposal is None:
                continue
            siblings = proposal.children[:kept]
            bar = -math.inf
            if draw_bar:
                thresholds[number] = draw_bar(proposal.log_ratio, self.rng)
                # Otherwise a sibling, or another objective or scale, could make up for a low score.
                if len(siblings) == scorer.objectives == 1 and not self.rescores:
                    bar = max(bar, population[group[0]].score + thresholds[number])
            for genome, place in zip(siblings, group, strict=False):
                candidates.append(Candidate(genome, -math.inf, population[place], bar))
                sources.append(number)
        refined = self.refine(candidates, self._seeds(len(candidates))) if candidates else []
        results = list(zip(sources, refined, strict=True))
        given_up = {number for number, result in results if result[0] is None}
        viable = [result for number, result in results if number not in given_up]
        children = self._as_individuals([r[0] for r in viable], [r[1] for r in viable], scorer)
        judged = [(*use[:2], None) if n in given_up else use for n, use in enumerate(uses)]
        accept = self.with_rule_state(rule)
        if draw_bar:
            accept = partial(_reaches, (t for n, t in thresholds.items() if n not in given_up))
        offspring = self._accept(population, judged, children, accept)
        members, _, _, outcomes = offspring
        for outcome in outcomes:
            outcome.evaluations *= self.rescores  # No child was scored before it was refined.
        for number, (_, _, cost) in results:
            outcomes[number].evaluations += cost
            scorer.evaluations += int(cost)
        return offspring, members


def _reaches(
    thresholds: Iterator[float], delta: float, log_ratio: float, rng: np.random.Generator
) -> bool:
    return delta >= next(thresholds)
