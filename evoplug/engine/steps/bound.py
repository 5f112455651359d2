"""The loop's body: mate, propose, score, accept, refine, survive, update rates."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from evoplug.engine.algorithm import Algorithm, bare
from evoplug.engine.batches import Refine, uses_global_random
from evoplug.engine.history import PlainTally
from evoplug.engine.individual import Individual
from evoplug.engine.parallel.global_random import seeding
from evoplug.engine.parts.mating import MAX_POPULATION
from evoplug.engine.parts.memory import Memory
from evoplug.engine.parts.protocols import Acceptance, Outcome, Problem, Proposal, StepResult
from evoplug.engine.parts.selection import SeededSelector
from evoplug.engine.parts.slots import Parts, operator_alias, resizes
from evoplug.engine.scoring import Scorer
from evoplug.engine.steps.credit import Groups, Offspring, Use, credit, tally
from evoplug.errors import CompositionError, require_count

Bred = tuple[Offspring, list[Outcome], Sequence[Individual]]
"""The offspring, the operators' outcomes, and all that may enter the hall of fame."""
Report = tuple[Sequence[Individual], Any, Mapping[str, Any], list[PlainTally], Sequence[Individual]]
"""The population, the scheduler's and the parts' states, the tallies, and all that was scored."""


class BoundStep:
    """A step tied to one run: its problem, its generator and what the toolbox held at the start."""

    def __init__(
        self,
        parts: Parts,
        algorithm: Algorithm,
        problem: Problem,
        rng: np.random.Generator,
        refine: Refine | None,
    ) -> None:
        def registered(alias: str) -> Any:
            return bare(getattr(algorithm.toolbox, alias + parts.suffix, None))

        def selector(alias: str) -> Callable[..., list[int]]:
            function = registered(alias)
            # Python calls a bound method faster than an object.
            return SeededSelector(function, rng).__call__ if function else _no_selector

        self.parts = parts
        self.problem = problem
        self.rng = rng
        self.memory = memory = Memory(parts)
        self.names = list(parts.operators)
        self.select_parents = selector("select_parents")
        self.select = selector("select")
        self.group = memory.bound("mating" + parts.suffix, registered("group"))
        self.survive = memory.bound("survival" + parts.suffix, registered("survive"))
        self.refine = memory.bound("refiner" + parts.suffix, refine)
        self.rule = registered("accept")
        self.rule_at = registered("accept_at") or getattr(self.rule, "at", None)
        self.with_rule_state = partial(memory.bound, "acceptance" + parts.suffix)
        self.rates = registered("rates")
        self.update_rates = registered("update_rates")
        self.choose = registered("choose")
        # A refiner reports the problem's scores, which a replaced scoring function overrules.
        self.rescores = algorithm.replaces_score
        self._rates: tuple[float, ...] = ()  # The last that passed the check.
        self._bind_operators(algorithm.toolbox)

    def _bind_operators(self, toolbox: Any) -> None:
        self.arities = [operator.arity for operator in self.parts.operators.values()]
        self._shares = [1.0 if self.refine else min(self.arities) / n for n in self.arities]
        self._most_parents = max(self.arities)
        self.proposers = [
            self.memory.bound(name, bare(getattr(toolbox, operator_alias(name))))
            for name in self.names
        ]
        self.propose = self._seeded(self._propose)

    def _seeded(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return seeding(function, self.rng) if uses_global_random(self.problem) else function

    @property
    def adapts(self) -> bool:
        """Whether the scheduler and the parts with memory learn in this generation."""
        return True

    def run(
        self,
        population: Sequence[Individual],
        scheduler_state: Any,
        part_states: Mapping[str, Any],
        generation: int,
        scorer: Scorer,
    ) -> Report:
        self.memory.states = part_states
        rates = self.checked_rates(scheduler_state)
        offspring, outcomes, scored = self._breed(
            population, scheduler_state, rates, generation, scorer
        )
        survivors = self.survive(
            population, offspring.members, offspring.parent_index, self.select, self.rng
        )
        if len(survivors) != len(population):
            self._check_new_size(len(population), len(survivors))
        if self.adapts:
            scheduler_state = self.update_rates(scheduler_state, outcomes)
            if self.memory.parts:
                result = StepResult(generation, survivors, offspring.members, outcomes)
                part_states = self.memory.next_states(result, offspring.outcome_index)
        return survivors, scheduler_state, part_states, tally(rates, outcomes), scored

    def _breed(
        self,
        population: Sequence[Individual],
        scheduler_state: Any,
        rates: Sequence[float],
        generation: int,
        scorer: Scorer,
    ) -> Bred:
        count = self.parts.mating.count(len(population))
        plan = self._draw_operators(scheduler_state, rates, count)
        arities = [self.arities[operator] for operator in plan]
        if len(population) < self._most_parents:
            raise CompositionError(
                f"The population has shrunk to {len(population)}, but one of the operators "
                f"{self.names} needs {self._most_parents} parents. Keep at least that many."
            )
        groups = self.group(population, arities, self.select_parents, self.rng)
        uses, genomes = self.propose(population, plan, groups)
        rule = self.rule_at(generation) if self.rule_at else self.rule
        bred = self._judge(population, uses, genomes, rule, scorer)
        self._credit(bred[1], bred[0], population, uses)
        return bred

    def _judge(
        self,
        population: Sequence[Individual],
        uses: list[Use],
        genomes: list[Any],
        rule: Acceptance,
        scorer: Scorer,
    ) -> Bred:
        """Score, accept and refine."""
        scored = scorer(genomes)
        accept = self.with_rule_state(rule) if self.memory.parts else rule
        offspring, outcomes = self._accept(population, uses, scored, accept)
        if self.refine and offspring.members:
            self._refine(self.refine, offspring, outcomes, scorer)
            scored += offspring.members
        return offspring, outcomes, scored

    def _check_new_size(self, old: int, new: int) -> None:
        if not resizes(self.parts.survival):
            raise CompositionError(
                f"Survival must keep the population at {old}, but {self.survive!r} returned {new} "
                f"individuals. If that is meant, give the survival resizes = True."
            )
        require_count(f"The population left by {self.survive!r:.80}", new, most=MAX_POPULATION)

    def checked_rates(self, scheduler_state: Any) -> Sequence[float]:
        given = tuple(self.rates(scheduler_state))
        if given and given == self._rates:
            return self._rates
        rates = tuple(map(float, given))
        if len(rates) != len(self.names) or not (min(rates) >= 0 and abs(sum(rates) - 1) < 1e-6):
            raise CompositionError(
                f"A scheduler must give one rate for each of {self.names}, none negative and "
                f"summing to 1, but {self.parts.scheduler!r} gave {list(rates)}."
            )
        self._rates = rates
        return rates

    def _draw_operators(
        self, scheduler_state: Any, rates: Sequence[float], count: int
    ) -> list[int]:
        if self.choose and self.adapts:
            return list(self.choose(scheduler_state, count, self.rng))
        if len(rates) == 1:
            return [0] * count
        edges = list(accumulate(rates))
        total = edges[-1]
        return [bisect_right(edges, total * draw) for draw in self.rng.random(count).tolist()]

    def _propose(
        self, population: Sequence[Individual], plan: list[int], groups: Groups
    ) -> tuple[list[Use], list[Any]]:
        """Each group's proposal, and all the children that are to be scored."""
        keeps_siblings = self.parts.mating.keeps_siblings
        uses: list[Use] = []
        genomes: list[Any] = []
        for operator, group in zip(plan, groups):  # noqa: B905 (a keyword doubles zip's cost)
            parents: tuple[Any, ...] = ()
            for place in group:
                parents += (population[place].genome,)
            proposal = self.proposers[operator](parents, self.problem, self.rng)
            uses.append((operator, group, proposal))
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
        return uses, genomes

    def _accept(
        self,
        population: Sequence[Individual],
        uses: list[Use],
        children: list[Individual],
        accept: Acceptance,
    ) -> tuple[Offspring, list[Outcome]]:
        """The offspring: children where a proposal is accepted, and otherwise their parents."""
        keeps_siblings = self.parts.mating.keeps_siblings
        rng = self.rng
        offspring: list[Individual] = []
        places: list[int] = []
        owners: list[int] = []
        outcomes: list[Outcome] = []
        start = 0
        for operator, group, proposal in uses:
            count = 0
            accepted = False
            if proposal is not None:
                count = len(proposal.children) if keeps_siblings else 1
                delta = children[start].score - population[group[0]].score
                if count > 1:
                    for sibling in range(1, count):
                        delta += children[start + sibling].score - population[group[sibling]].score
                accepted = bool(accept(delta, proposal.log_ratio, rng))
            end = start + count if accepted else start
            child = start
            for place in group:
                offspring.append(children[child] if child < end else population[place])
                places.append(place)
                owners.append(len(outcomes))
                if not keeps_siblings:
                    break
                child += 1
            outcomes.append(Outcome(operator, accepted, 0.0, 0.0, count))
            start += count
        return Offspring(offspring, places, owners), outcomes

    def _refine(
        self, refine: Refine, offspring: Offspring, outcomes: list[Outcome], scorer: Scorer
    ) -> None:
        refined = refine(offspring.members, self._seeds(len(offspring.members)))
        genomes, scores, costs = zip(*refined, strict=True)
        offspring.members = self._as_individuals(genomes, scores, scorer)
        scorer.evaluations += int(sum(costs))
        for owner, cost in zip(offspring.outcome_index, costs, strict=True):
            outcomes[owner].evaluations += cost + self.rescores

    def _seeds(self, count: int) -> list[int]:
        """One for each individual, so that no result depends on how a batch is divided."""
        return [draw >> 1 for draw in self.rng.bit_generator.random_raw(count).tolist()]

    def _as_individuals(
        self, genomes: Sequence[Any], scores: Sequence[Any], scorer: Scorer
    ) -> list[Individual]:
        if self.rescores or not genomes:
            return scorer(genomes)
        return scorer.individuals(genomes, scores)

    def _credit(
        self,
        outcomes: list[Outcome],
        offspring: Offspring,
        population: Sequence[Individual],
        uses: list[Use],
    ) -> None:
        credit(outcomes, offspring, population, uses, self._shares)


def _no_selector(individuals: Sequence[Individual], k: int) -> list[int]:
    raise CompositionError(
        "A mating or survival that calls select() must have a selector attribute, "
        "such as selector = deap.tools.selBest."
    )
