"""The loop's body: mate, propose, score, accept, refine, survive, update rates."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from deap import base

from evoplug.engine.algorithm import Parts, bare, operator_alias, score
from evoplug.engine.batches import Refine, uses_global_random
from evoplug.engine.global_random import seeding
from evoplug.engine.history import Tally
from evoplug.engine.individual import Individual
from evoplug.engine.parts.protocols import Outcome, Problem, Proposal
from evoplug.engine.parts.selection import SeededSelector
from evoplug.engine.scoring import Scorer
from evoplug.errors import CompositionError

Groups = Sequence[Sequence[int]]


@dataclass(slots=True)
class Litter:
    """A step's offspring, in step with the position of each one's parent and of its outcome."""

    offspring: list[Individual]
    places: list[int]
    owners: list[int]


@dataclass(slots=True)
class StepReport:
    population: Sequence[Individual]
    scheduler_state: Any
    tallies: list[Tally]
    scored: list[Individual]


class BoundStep:
    """A step tied to one run: its problem, its generator and what the toolbox held at the start."""

    def __init__(
        self,
        parts: Parts,
        toolbox: base.Toolbox,
        problem: Problem,
        rng: np.random.Generator,
        refine: Refine | None,
    ) -> None:
        def registered(alias: str) -> Any:
            return bare(getattr(toolbox, alias + parts.suffix, None))

        def selector(alias: str) -> Callable[..., list[int]]:
            function = registered(alias)
            return SeededSelector(function, rng) if function else _no_selector

        self.parts = parts
        self.problem = problem
        self.rng = rng
        self.names = list(parts.operators)
        self.arities = [operator.arity for operator in parts.operators.values()]
        self.proposers = [bare(getattr(toolbox, operator_alias(name))) for name in self.names]
        self.select_parents = selector("select_parents")
        self.select = selector("select")
        self.group = registered("group")
        self.survive = registered("survive")
        self.accept = registered("accept")
        self.refine = refine
        self.rates = registered("rates")
        self.update_rates = registered("update_rates")
        self.choose = registered("choose")
        self.accept_at = registered("accept_at") or getattr(self.accept, "at", None)
        # A refiner reports the problem's scores, which a replaced scoring function overrules.
        self.rescores = bare(toolbox.score) is not score
        self.propose = seeding(self._propose, rng) if uses_global_random(problem) else self._propose

    def __call__(
        self,
        population: Sequence[Individual],
        scheduler_state: Any,
        generation: int,
        scorer: Scorer,
    ) -> StepReport:
        rates = self.checked_rates(scheduler_state)
        plan = self._draw_operators(
            scheduler_state, rates, self.parts.mating.count(len(population))
        )
        arities = [self.arities[operator] for operator in plan]
        groups = self.group(population, arities, self.select_parents, self.rng)
        proposals, genomes = self.propose(population, plan, groups)
        children = scorer(genomes)
        litter, outcomes = self._accept(population, plan, groups, proposals, children, generation)
        if self.refine and litter.offspring:
            self._refine(self.refine, litter, outcomes, scorer)
            children += litter.offspring
        survivors = self.survive(population, litter.offspring, litter.places, self.select, self.rng)
        if len(survivors) != len(population):
            raise CompositionError(
                f"Survival must keep the population at {len(population)}, "
                f"but {self.survive!r} returned {len(survivors)} individuals."
            )
        self._credit(outcomes, litter, population, groups)
        next_state = self.update_rates(scheduler_state, outcomes)
        return StepReport(survivors, next_state, _tally(rates, outcomes), children)

    def checked_rates(self, scheduler_state: Any) -> list[float]:
        rates = list(map(float, self.rates(scheduler_state)))
        if len(rates) != len(self.names) or not (min(rates) >= 0 and abs(sum(rates) - 1) < 1e-6):
            raise CompositionError(
                f"A scheduler must give one rate for each of {self.names}, none negative and "
                f"summing to 1, but {self.parts.scheduler!r} gave {rates}."
            )
        return rates

    def _draw_operators(self, scheduler_state: Any, rates: list[float], count: int) -> list[int]:
        if self.choose:
            return list(self.choose(scheduler_state, count, self.rng))
        if len(rates) == 1:
            return [0] * count
        edges = list(accumulate(rates))
        total = edges[-1]
        return [bisect_right(edges, total * draw) for draw in self.rng.random(count).tolist()]

    def _propose(
        self, population: Sequence[Individual], plan: list[int], groups: Groups
    ) -> tuple[list[Proposal | None], list[Any]]:
        """Each group's proposal, and all the children that are to be scored."""
        proposers = self.proposers
        problem = self.problem
        rng = self.rng
        keeps_siblings = self.parts.mating.keeps_siblings
        genome_at = [individual.genome for individual in population].__getitem__
        proposals: list[Proposal | None] = []
        genomes: list[Any] = []
        for operator, group in zip(plan, groups, strict=False):
            proposal = proposers[operator](tuple(map(genome_at, group)), problem, rng)
            proposals.append(proposal)
            if proposal is None:
                continue
            if not (
                isinstance(proposal, Proposal)
                and isinstance(proposal.children, (tuple, list))
                and 0 < len(proposal.children) <= len(group)
            ):
                raise CompositionError(
                    f"Operator {self.names[operator]!r} must return None or "
                    f"ep.Proposal((child, ...)) with at most one child for each parent, "
                    f"but returned {proposal!r:.120}."
                )
            if keeps_siblings:
                genomes += proposal.children
            else:
                genomes.append(proposal.children[0])
        return proposals, genomes

    def _accept(
        self,
        population: Sequence[Individual],
        plan: list[int],
        groups: Groups,
        proposals: list[Proposal | None],
        children: list[Individual],
        generation: int,
    ) -> tuple[Litter, list[Outcome]]:
        """The offspring: children where a proposal is accepted, and otherwise their parents."""
        accept = self.accept_at(generation) if self.accept_at else self.accept
        keeps_siblings = self.parts.mating.keeps_siblings
        rng = self.rng
        offspring: list[Individual] = []
        places: list[int] = []
        owners: list[int] = []
        outcomes: list[Outcome] = []
        start = 0
        for operator, group, proposal in zip(plan, groups, proposals, strict=False):
            count = 0
            accepted = False
            if proposal is not None:
                count = len(proposal.children) if keeps_siblings else 1
                delta = children[start].score - population[group[0]].score
                if count > 1:
                    for sibling in range(1, count):
                        delta += children[start + sibling].score - population[group[sibling]].score
                accepted = bool(accept(delta, proposal.log_ratio, rng))
            for member, place in enumerate(group):
                replaced = accepted and member < count
                offspring.append(children[start + member] if replaced else population[place])
                places.append(place)
                owners.append(len(outcomes))
                if not keeps_siblings:
                    break
            outcomes.append(Outcome(operator, accepted, 0.0, 0.0, count))
            start += count
        return Litter(offspring, places, owners), outcomes

    def _refine(
        self, refine: Refine, litter: Litter, outcomes: list[Outcome], scorer: Scorer
    ) -> None:
        # A seed for each offspring, so that no result depends on how the batch is divided.
        draws = self.rng.bit_generator.random_raw(len(litter.offspring)).tolist()
        refined = refine(litter.offspring, [draw >> 1 for draw in draws])
        genomes, scores, costs = zip(*refined, strict=True)
        litter.offspring = scorer(genomes) if self.rescores else scorer.individuals(genomes, scores)
        scorer.evaluations += int(sum(costs))
        for owner, cost in zip(litter.owners, costs, strict=True):
            outcomes[owner].evaluations += cost + self.rescores

    def _credit(
        self,
        outcomes: list[Outcome],
        litter: Litter,
        population: Sequence[Individual],
        groups: Groups,
    ) -> None:
        """Fill in the gains of accepted proposals."""
        scores = [individual.score for individual in population]
        leader = max(scores)
        for child, place, owner in zip(litter.offspring, litter.places, litter.owners, strict=True):
            if child.score > scores[place] and (outcome := outcomes[owner]).accepted:
                benefit = child.score - max(map(scores.__getitem__, groups[owner]))
                if outcome.benefit < benefit < math.inf:
                    outcome.benefit = benefit
                    if child.score > leader:
                        outcome.lead = child.score - leader


def _tally(rates: list[float], outcomes: list[Outcome]) -> list[Tally]:
    uses = [0] * len(rates)
    accepted = [0] * len(rates)
    benefits = [0.0] * len(rates)
    for outcome in outcomes:
        uses[outcome.operator] += 1
        if outcome.accepted:
            accepted[outcome.operator] += 1
            benefits[outcome.operator] += outcome.benefit
    return list(map(Tally, rates, uses, accepted, benefits))


def _no_selector(individuals: Sequence[Individual], k: int) -> list[int]:
    raise CompositionError(
        "A mating or survival that calls select() must have a selector attribute, "
        "such as selector = deap.tools.selBest."
    )
