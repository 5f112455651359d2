"""How a toolbox's `select` takes part in a generation."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from deap import tools

from evoplug.deap_programs.parts import OnGenomes, Pairs, Replace
from evoplug.engine.individual import Individual
from evoplug.engine.parallel.global_random import seeding
from evoplug.engine.parts.mating import Brood, select_evenly
from evoplug.engine.parts.protocols import Mating, Select, Survival
from evoplug.engine.parts.selection import Selector, innermost, is_deaps_own, select_best
from evoplug.engine.parts.survival import Comma, Plus

# Asked for a whole population, these would return it unchanged.
_TRUNCATING = (tools.selBest, tools.selNSGA2, tools.selNSGA3, tools.selSPEA2)
_PROBED = 24  # Random picks take each of so many once in two billion times.


def mating_and_survival(
    select: Selector,
    select_parents: Selector | None,
    survival: Survival | str | None,
    lambda_: int | None,
    individual: Callable[[], Any],
) -> tuple[Mating, Survival | str]:
    """`select` picks the survivors if it truncates or a setting says so, or else the parents."""
    picks_survivors = bool(lambda_ or select_parents) or _truncates(select, individual)
    if select_parents and not is_deaps_own(select_parents):
        select_parents = AfterRanking(select, select_parents)
    if not is_deaps_own(select):
        select = OnGenomes(select, alone=survival is None and not picks_survivors)
    if not picks_survivors:
        return Pairs(select), survival or Replace()
    if survival in (None, "plus"):
        survival = PlusWithCopies(select) if lambda_ else Plus(select)
    elif survival == "comma":
        survival = Comma(selector=select)
    elif isinstance(survival, Plus | Comma) and survival.selector is select_best:
        survival = replace(survival, selector=select)
    else:
        select_parents = select_parents or select
    assert survival is not None
    if lambda_:
        return Brood(lambda_, select_parents or tools.selRandom), survival
    return Pairs(select_parents or select_evenly), survival


def _truncates(select: Selector, individual: Callable[[], Any]) -> bool:
    function = innermost(select)
    if isinstance(function, tools.selNSGA3WithMemory):
        return True
    if is_deaps_own(select):
        return function in _TRUNCATING
    rng = np.random.default_rng(0)

    def returns_everyone() -> bool:
        pool = [copy.deepcopy(individual()) for _ in range(_PROBED)]
        for member in pool:
            member.fitness.values = rng.uniform(1, 2, len(member.fitness.weights)).tolist()
        try:
            return set(map(id, select(list(pool), _PROBED))) == set(map(id, pool))
        except Exception:  # It may need real evaluations. If it truncates, the run will warn.
            return False

    return seeding(returns_everyone, rng)()


@dataclass(frozen=True)
class AfterRanking:
    """Calls `rank` on everyone first, for what it writes on them, such as crowding distances."""

    rank: Selector
    select: Selector

    def __call__(self, individuals: Sequence[Any], k: int) -> list[Any]:
        self.rank([individual.genome for individual in individuals], len(individuals))
        return OnGenomes(self.select, alone=False)(individuals, k)


class PlusWithCopies(Plus):
    """As in `eaMuPlusLambda`, a parent that was copied enters the selection twice."""

    def survive(
        self,
        population: Sequence[Individual],
        offspring: Sequence[Individual],
        places: Sequence[int],
        select: Select,
        rng: np.random.Generator,
    ) -> list[Individual]:
        pool = [*population, *offspring]
        return [pool[position] for position in select(pool, len(population))]
