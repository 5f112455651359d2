"""The loop's body: mate, propose, score, accept, refine, survive, update rates.

With one offspring, a generation takes microseconds. So plain loops stand where comprehensions,
`zip` or `enumerate` might, each of which costs more to start than a turn of the loop.
"""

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

Bred = tuple[Offspring, Sequence[Individual]]
"""The offspring, and all that may enter the hall of fame."""
Tallies = tuple[PlainTally, ...]
Report = tuple[Sequence[Individual], Any, Mapping[str, Any], Tallies, Sequence[Individual]]
"""The population, the scheduler's and the parts' states, the tallies, and all that was scored."""

_SEQUENCES = (tuple, list)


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
        self.credit = credit
        self.adapts = True  # Whether the scheduler and the parts with memory learn at present.
        self._keeps_siblings = parts.mating.keeps_siblings
        self._size = self._count = 0  # Of the last population, and of its proposals.
        self._rates: Any = None  # The last that were checked. The next two follow from them.
        self._unused: list[PlainTally] = []
        self._operator_at: Callable[[float], int]
        self._bind_operators(algorithm.toolbox)

    def _bind_operators(self, toolbox: Any) -> None:
        self.arities = [operator.arity for operator in self.parts.operators.values()]
        self._shares = [1.0 if self.refine else min(self.arities) / n for n in self.arities]
        self.proposers = [
            self.memory.bound(name, bare(getattr(toolbox, operator_alias(name))))
            for name in self.names
        ]
        self.propose = self._seeded(self._propose)

    def _seeded(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return seeding(function, self.rng) if uses_global_random(self.problem) else function

    def run(
        self,
        population: Sequence[Individual],
        scheduler_state: Any,
        part_states: Mapping[str, Any],
        generation: int,
        scorer: Scorer,
    ) -> Report:
        self.memory.states = part_states
        if (rates := tuple(self.rates(scheduler_state))) != self._rates:
            self._set_rates(rates)
        offspring, scored = self._breed(population, scheduler_state, generation, scorer)
        members, places, owners, outcomes = offspring
        survivors = self.survive(population, members, places, self.select, self.rng)
        if len(survivors) != len(population):
            self._check_new_size(len(population), len(survivors))
        if self.adapts:
            scheduler_state = self.update_rates(scheduler_state, outcomes)
            if self.memory.parts:
                result = StepResult(generation, survivors, members, outcomes)
                part_states = self.memory.next_states(result, owners)
        return survivors, scheduler_state, part_states, tally(self._unused, outcomes), scored

    def _breed(
        self,
        population: Sequence[Individual],
        scheduler_state: Any,
        generation: int,
        scorer: Scorer,
    ) -> Bred:
        if len(population) != self._size:
            self._set_size(len(population))
        plan = self._draw_operators(scheduler_state, self._count)
        arities = []
        for operator in plan:
            arities.append(self.arities[operator])
        groups = self.group(population, arities, self.select_parents, self.rng)
        uses, genomes = self.propose(population, plan, groups)
        rule = self.rule_at(generation) if self.rule_at else self.rule
        bred = self._judge(population, uses, genomes, rule, scorer)
        self.credit(bred[0], population, uses, self._shares)
        return bred

    def _set_size(self, size: int) -> None:
        if size < max(self.arities):
            raise CompositionError(
                f"The population has shrunk to {size}, but one of the operators "
                f"{self.names} needs {max(self.arities)} parents. Keep at least that many."
            )
        self._count = self.parts.mating.count(size)
        self._size = size

    def _judge(
        self,
        population: Sequence[Individual],
        uses: list[Use],
        genomes: list[Any],
        rule: Acceptance,
        scorer: Scorer,
    ) -> Bred:
        """Score, accept and refine."""
        scored = scorer.evaluate(genomes)
        accept = self.with_rule_state(rule) if self.memory.parts else rule.__call__
        offspring = self._accept(population, uses, scored, accept)
        if self.refine and offspring[0]:
            offspring = self._refine(self.refine, offspring, scorer)
            scored += offspring[0]
        return offspring, scored

    def _check_new_size(self, old: int, new: int) -> None:
        if not resizes(self.parts.survival):
            raise CompositionError(
                f"Survival must keep the population at {old}, but {self.survive!r} returned {new} "
                f"individuals. If that is meant, give the survival resizes = True."
            )
        require_count(f"The population left by {self.survive!r:.80}", new, most=MAX_POPULATION)

    def checked_rates(self, given: Sequence[float]) -> Sequence[float]:
        rates = tuple(map(float, given))
        if len(rates) != len(self.names) or not (min(rates) >= 0 and abs(sum(rates) - 1) < 1e-6):
            raise CompositionError(
                f"A scheduler must give one rate for each of {self.names}, none negative and "
                f"summing to 1, but {self.parts.scheduler!r} gave {list(rates)}."
            )
        return rates

    def _set_rates(self, given: tuple[float, ...]) -> None:
        rates = self.checked_rates(given)
        self._rates = given
        self._unused = [(rate, 0, 0, 0.0) for rate in rates]
        edges = list(accumulate(rates))
        self._operator_at = partial(bisect_right, [edge / edges[-1] for edge in edges])

    def _draw_operators(self, scheduler_state: Any, count: int) -> list[int]:
        if self.choose and self.adapts:
            return list(self.choose(scheduler_state, count, self.rng))
        if len(self.names) == 1:
            return [0] * count
        draws = self.rng.random(count).tolist() if count > 1 else [self.rng.random()]
        return list(map(self._operator_at, draws))

    def _propose(
        self, population: Sequence[Individual], plan: list[int], groups: Groups
    ) -> tuple[list[Use], list[Any]]:
        """Each group's proposal, and all the children that are to be scored."""
        keeps_siblings = self._keeps_siblings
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
            children = proposal.children if isinstance(proposal, Proposal) else ()
            if not (isinstance(children, _SEQUENCES) and 0 < len(children) <= len(parents)):
                raise CompositionError(
                    f"Operator {self.names[operator]!r} must return None or "
                    f"ep.Proposal((child, ...)) with at most one child for each parent, "
                    f"but returned {proposal!r:.120}."
                )
            if keeps_siblings:
                genomes += children
            else:
                genomes.append(children[0])
        return uses, genomes

    def _accept(
        self,
        population: Sequence[Individual],
        uses: list[Use],
        children: list[Individual],
        accept: Acceptance,
    ) -> Offspring:
        """The offspring: children where a proposal is accepted, and otherwise their parents."""
        keeps_siblings = self._keeps_siblings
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
                sibling = 1
                while sibling < count:
                    delta += children[start + sibling].score - population[group[sibling]].score
                    sibling += 1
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
        return offspring, places, owners, outcomes

    def _refine(self, refine: Refine, offspring: Offspring, scorer: Scorer) -> Offspring:
        members, places, owners, outcomes = offspring
        genomes, scores, costs = zip(*refine(members, self._seeds(len(members))), strict=True)
        members = self._as_individuals(genomes, scores, scorer)
        scorer.evaluations += int(sum(costs))
        for owner, cost in zip(owners, costs, strict=True):
            outcomes[owner].evaluations += cost + self.rescores
        return members, places, owners, outcomes

    def _seeds(self, count: int) -> list[int]:
        """One for each individual, so that no result depends on how a batch is divided."""
        return [draw >> 1 for draw in self.rng.bit_generator.random_raw(count).tolist()]

    def _as_individuals(
        self, genomes: Sequence[Any], scores: Sequence[Any], scorer: Scorer
    ) -> list[Individual]:
        if self.rescores or not genomes:
            return scorer.evaluate(genomes)
        return scorer.individuals(genomes, scores)


def _no_selector(individuals: Sequence[Individual], k: int) -> list[int]:
    raise CompositionError(
        "A mating or survival that calls select() must have a selector attribute, "
        "such as selector = deap.tools.selBest."
    )
