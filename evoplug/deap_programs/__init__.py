"""Runs a DEAP program's own toolbox on the engine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import base, gp, tools

from evoplug.deap_programs.individuals import DeapProblem, DeapSpace
from evoplug.deap_programs.nodes import primitive_sets
from evoplug.deap_programs.parts import Copy, Mate, Mutate, OnGenomes, Pairs, Replace
from evoplug.engine.algorithm import Algorithm, bare
from evoplug.engine.parallel.global_random import seeding
from evoplug.engine.parts.mating import select_evenly
from evoplug.engine.parts.protocols import Acceptance, Operator, Scheduler, Survival
from evoplug.engine.parts.selection import innermost, is_deaps_own
from evoplug.engine.parts.slots import Step
from evoplug.engine.parts.survival import Plus
from evoplug.errors import CompositionError, require_between
from evoplug.plugins.registry import registry

__all__ = ["from_deap"]

# Asked for a whole population, these would return it unchanged.
_TRUNCATING = (tools.selBest, tools.selNSGA2, tools.selNSGA3, tools.selSPEA2)


def from_deap(
    toolbox: base.Toolbox,
    size: int = 100,
    *,
    cxpb: float = 0.5,
    mutpb: float = 0.2,
    acceptance: Acceptance | str = "always",
    survival: Survival | str | None = None,
    scheduler: Scheduler | str | None = None,
    psets: Sequence[gp.PrimitiveSetTyped] = (),
) -> tuple[DeapProblem, Algorithm]:
    """A problem and an algorithm for `run`, from `individual`, `evaluate`, `select`, and `mate`
    or `mutate` or both.

    The algorithm is DEAP's `eaSimple`. If `select` truncates, as `selBest` and `selNSGA2` do, it
    picks survivors from parents and offspring instead. Genomes are the toolbox's individuals,
    with their fitness set. A score is the weighted fitness, so a minimised value is negated.

    Parameters
    ----------
    size, cxpb, mutpb
        The population's size, and the chances that an individual is mated and is mutated.
    acceptance, survival, scheduler
        As in `Step`. A scheduler takes over the rates of "mate", "mutate" and "copy".
    psets
        For a checkpoint of trees, any primitive sets that are not arguments in the toolbox.
    """
    require_between("cxpb", cxpb, 0, 1)
    require_between("mutpb", mutpb, 0, 1)
    individual, evaluate, select = (
        _required(toolbox, alias) for alias in ("individual", "evaluate", "select")
    )
    example = seeding(individual, np.random.default_rng(0))()
    _check_individual(example)
    space = DeapSpace(individual, example, [*psets, *primitive_sets(vars(toolbox).values())])
    operators, weights = _operators(toolbox, cxpb, mutpb)
    truncates = innermost(select) in _TRUNCATING or isinstance(
        innermost(select), tools.selNSGA3WithMemory
    )
    if not truncates and not is_deaps_own(select):
        select = OnGenomes(select, alone=survival is None)
    if truncates and survival is None:
        mating = Pairs(select_evenly)
        survival = Plus(select)
    else:
        mating = Pairs(select)
        survival = survival or Replace()
    scheduler = scheduler or registry.create("scheduler", "fixed", weights=weights)
    step = Step(mating, operators, acceptance, survival, scheduler=scheduler)
    return DeapProblem(space, evaluate, tuple(example.fitness.weights)), Algorithm(size, [step])


def _required(toolbox: base.Toolbox, alias: str) -> Any:
    if not callable(function := getattr(toolbox, alias, None)):
        raise CompositionError(
            f"from_deap needs a toolbox with {alias!r}. Add toolbox.register({alias!r}, ...)."
        )
    return bare(function)


def _check_individual(example: Any) -> None:
    fitness = getattr(example, "fitness", None)
    if not isinstance(fitness, base.Fitness):
        raise CompositionError(
            f"toolbox.individual() gave {example!r:.60}, which has no fitness. Make it an instance "
            f"of a class such as creator.create('Individual', list, fitness=creator.FitnessMax)."
        )
    if isinstance(fitness, base.ConstrainedFitness):
        raise CompositionError(
            "A ConstrainedFitness cannot be ranked by its values alone. Use a plain Fitness, "
            "and a penalty such as tools.DeltaPenalty."
        )


def _operators(
    toolbox: base.Toolbox, cxpb: float, mutpb: float
) -> tuple[list[Operator], list[float]]:
    """The operators, with the weights that give `varAnd`'s offspring."""
    mate, mutate = (bare(getattr(toolbox, alias, None)) for alias in ("mate", "mutate"))
    cxpb = cxpb if mate else 0.0
    mutpb = mutpb if mutate else 0.0
    if not cxpb and not mutpb:
        raise CompositionError(
            "Nothing would vary the individuals. Register 'mate' or 'mutate', and keep its "
            "cxpb or mutpb above 0."
        )
    clone = _required(toolbox, "clone")
    weighted: list[tuple[Operator, float]] = [
        (Mate(clone, mate, mutate, mutpb), cxpb / 2),  # One use serves two individuals.
        (Mutate(clone, mutate), (1 - cxpb) * mutpb),
        (Copy(), (1 - cxpb) * (1 - mutpb)),
    ]
    return [part for part, weight in weighted if weight], [w for _, w in weighted if w]
