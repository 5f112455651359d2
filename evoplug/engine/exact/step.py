"""A step of an exact algorithm: the same loop, at each chain's own temperature."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from evoplug.engine.batches import Refine
from evoplug.engine.exact.tempering import Tempering
from evoplug.engine.individual import Chain, Individual
from evoplug.engine.parts.exactness import refuse
from evoplug.engine.parts.protocols import Acceptance, Tuned
from evoplug.engine.scoring import Scorer
from evoplug.engine.steps.bound import BoundStep, Report
from evoplug.engine.steps.credit import Groups, Offspring, Use

_EVEN_SHARE = 0.2  # Of a frozen bandit's rates, as it may have dropped an operator for a while.
_LEAST_SCALE = 1e-12
_MOST_SCALE = 1e6


class ExactStep(BoundStep):
    """Whatever adapts does so only while `tempering` is warming up."""

    def __init__(self, tempering: Tempering, *bound: Any) -> None:
        super().__init__(*bound)
        self.tempering = tempering
        self.credit = self._credit_movement
        self._goals = {
            number: operator.target_acceptance  # type: ignore[attr-defined]
            for number, (name, operator) in enumerate(self.parts.operators.items())
            if name in tempering.first.scales
        }
        self._scales: Iterator[float] = iter(())
        for number in self._goals:
            self.proposers[number] = partial(self._propose_scaled, self.proposers[number])

    def run(self, *arguments: Any) -> Report:
        if self.adapts != self.tempering.warming_up:
            self.adapts = self.tempering.warming_up
            self._rates = None  # The same rates may now be spread differently.
        return super().run(*arguments)

    def checked_rates(self, given: Sequence[float]) -> Sequence[float]:
        rates = super().checked_rates(given)
        if self.choose and not self.adapts:
            return [_EVEN_SHARE / len(rates) + (1 - _EVEN_SHARE) * rate for rate in rates]
        return rates

    def _propose(
        self, population: Sequence[Individual], plan: list[int], groups: Groups
    ) -> tuple[list[Use], list[Any]]:
        if self._goals:
            scales = self.tempering.tuning.scales
            width = self.tempering.width
            self._scales = (
                scales[self.names[operator]][group[0] // width]
                for operator, group in zip(plan, groups, strict=False)
                if operator in self._goals
            )
        return super()._propose(population, plan, groups)

    def _propose_scaled(self, propose: Callable[..., Any], *arguments: Any) -> Any:
        return propose(*arguments, scale=next(self._scales))

    def _accept(
        self,
        population: Sequence[Individual],
        uses: list[Use],
        children: list[Individual],
        accept: Acceptance,
    ) -> Offspring:
        if self.tempering.tempered:
            places = [
                place
                for _, group, proposal in uses
                if proposal is not None
                for place in group[: len(proposal.children)]
            ]
            population = self._heated(population, range(len(population)))
            children = self._heated(children, places)
        members, places, owners, outcomes = super()._accept(population, uses, children, accept)
        if len(set(places)) < len(places):
            refuse(
                f"the mating {self.parts.mating!r:.80}",
                "put one chain in overlapping groups",
                "Use 'disjoint'",
            )
        if self.tempering.tempered:
            members = [wrapper.genome for wrapper in members]
        return members, places, owners, outcomes

    def _heated(self, members: Sequence[Individual], places: Sequence[int]) -> list[Individual]:
        """Each member, wrapped in an individual whose score is its log density at its place."""
        return list(map(Individual, members, map(self.tempering.log_target, members, places)))

    def _refine(self, refine: Refine, offspring: Offspring, scorer: Scorer) -> Offspring:
        places = offspring[1]
        tempering = self.tempering
        suffix = self.parts.suffix
        warming_up = tempering.warming_up
        learnt = tempering.tuning.refiners

        def refine_chains(members: Sequence[Individual], seeds: Sequence[int]) -> list[Any]:
            keys = [f"{place}{suffix}" for place in places]
            chains = [
                Chain(member.genome, member.score, tempering.beta(at), warming_up, learnt.get(key))
                for member, at, key in zip(members, places, keys, strict=True)
            ]
            results: Sequence[Any] = refine(chains, seeds)
            for key, result in zip(keys, results, strict=True):
                if warming_up and isinstance(result, Tuned):
                    learnt[key] = result.tuning
            return [result[:3] for result in results]

        return super()._refine(refine_chains, offspring, scorer)

    def _credit_movement(
        self,
        offspring: Offspring,
        population: Sequence[Individual],
        uses: list[Use],
        shares: Sequence[float],
    ) -> None:
        """Reward movement, since a gain in score says nothing about mixing, and tune step sizes."""
        tempering = self.tempering
        for outcome, (_, group, _) in zip(offspring[3], uses, strict=True):
            outcome.benefit = outcome.lead = float(outcome.accepted)
            if tempering.warming_up and outcome.operator in self._goals:
                name = self.names[outcome.operator]
                rung = group[0] // tempering.width
                scales = list(tempering.tuning.scales[name])
                error = outcome.accepted - self._goals[outcome.operator]
                scale = scales[rung] * math.exp(2 * tempering.gain * error / tempering.width**0.5)
                scales[rung] = min(max(scale, _LEAST_SCALE), _MOST_SCALE)
                tempering.tuning.scales[name] = tuple(scales)
