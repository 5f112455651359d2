"""Runs a DEAP program's own toolbox on the engine."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from deap import base, gp

from evoplug.deap_programs.generating import GenerateUpdate
from evoplug.deap_programs.individuals import DeapProblem, DeapSpace
from evoplug.deap_programs.nodes import primitive_sets
from evoplug.deap_programs.parts import Copy, Mate, Mutate, Mutation
from evoplug.deap_programs.refusals import check_individual, check_loop, function_of, no_variation
from evoplug.deap_programs.selecting import mating_and_survival
from evoplug.engine.algorithm import Algorithm
from evoplug.engine.parallel.global_random import seeding
from evoplug.engine.parts.protocols import Acceptance, Operator, Scheduler, Survival
from evoplug.engine.parts.selection import Selector, innermost
from evoplug.engine.parts.slots import Step
from evoplug.errors import CompositionError, require_between, require_count
from evoplug.plugins.registry import registry

__all__ = ["from_deap"]

_SIZE = 100


def from_deap(
    toolbox: base.Toolbox,
    size: int | None = None,
    *,
    cxpb: float = 0.5,
    mutpb: float | Mapping[str, float] = 0.2,
    lambda_: int | None = None,
    population: Sequence[Any] = (),
    select_parents: Selector | None = None,
    acceptance: Acceptance | str = "always",
    survival: Survival | str | None = None,
    scheduler: Scheduler | str | None = None,
    psets: Sequence[gp.PrimitiveSetTyped] = (),
) -> tuple[DeapProblem, Algorithm]:
    """A problem and an algorithm for `run`, from `individual`, `evaluate`, `select`, and `mate`
    or `mutate` or both; or from `generate`, `update` and `evaluate`.

    The algorithm is DEAP's `eaSimple`, or `eaGenerateUpdate`. If `select` truncates, as `selBest`
    and `selNSGA2` do, it picks survivors from parents and offspring instead. Genomes are the
    toolbox's individuals, with their fitness set. A score is the weighted fitness, so a minimised
    value is negated.

    Parameters
    ----------
    toolbox
        Its `clone` is used, and its `map` and `population` are not. `evaluate` may return a bare
        number for one weight, or a `Scored`; an infeasible individual's fitness is infinitely bad.
        An operator may work in place and return nothing.
    size
        The population's size: by default that of `population`, or 100.
    cxpb, mutpb
        The chances that an individual is mated and is mutated. For several mutations, `mutpb` has
        a chance for each one's alias.
    lambda_
        The number of offspring, for `eaMuPlusLambda`, or with ``survival="comma"`` for
        `eaMuCommaLambda`.
    population
        Individuals to start from. They are copied, and evaluated again.
    select_parents
        A selector of parents, such as `selTournamentDCD`. `select` then picks the survivors.
    acceptance, survival, scheduler
        As in `Step`. A scheduler takes over the rates of "mate", each mutation and "copy".
    psets
        For a checkpoint of trees, any primitive sets that are not arguments in the toolbox.

    Notes
    -----
    Only individuals that were varied are evaluated. Both children of a mating are accepted or
    rejected together, and under a scheduler they are still mutated with chance `mutpb`. If
    `select` picks survivors, it does so for a given `survival` too.

    A selector of your own is given the program's individuals and must return some of them. What
    it writes on them stays. To see whether it truncates, it is called once on 24 new individuals
    with made-up fitness. Before a `select_parents` of your own, `select` is called on everyone,
    so that crowding distances are there. A `Fitness` with its own comparisons or `dominates` is
    obeyed by selectors, acceptance rules and ``result.best``.

    `generate` and `update` must be methods of one object, such as a `deap.cma.Strategy`. The run
    works on copies of it, and keeps its attributes in ``state.part_states["generate"]``. It sets
    the number of offspring, so `size` is not used, and generation 0 is one extra individual.

    Each evaluation gets its own seed for `random` and `numpy.random`. An `evaluate` is assumed to
    leave each alone until a draw is noticed, and that batch is then evaluated again. Dask's
    own threads would draw too, so meanwhile its modules are given a private `random`.
    """
    check_loop(toolbox)
    evaluate = function_of(toolbox, "evaluate")
    initial = [function_of(toolbox, "clone")(individual) for individual in population]
    if hasattr(toolbox, "generate") and hasattr(toolbox, "update"):
        if initial or lambda_ or select_parents or survival or scheduler or acceptance != "always":
            raise CompositionError(
                "'generate' and 'update' decide the population themselves. Give such settings to "
                "their own object, and leave them out of from_deap."
            )
        strategy = GenerateUpdate(function_of(toolbox, "generate"), function_of(toolbox, "update"))
        problem = _problem(toolbox, strategy.individual, evaluate, psets)
        return problem, Algorithm(1, [Step.strategies([strategy])])
    size = (len(initial) or _SIZE) if size is None else size
    if initial and not hasattr(toolbox, "individual") and len(initial) == size:
        individual: Any = partial(function_of(toolbox, "clone"), initial[0])  # Only as an example.
    else:
        individual = function_of(toolbox, "individual")
    operators, weights = _operators(toolbox, cxpb, mutpb, lambda_)
    select = function_of(toolbox, "select")
    problem = _problem(toolbox, individual, evaluate, psets, select)
    for given in initial:
        check_individual(given)
    mating, survival = mating_and_survival(select, select_parents, survival, lambda_, individual)
    scheduler = scheduler or registry.create("scheduler", "fixed", weights=weights)
    step = Step(mating, operators, acceptance, survival, scheduler=scheduler)
    return problem, Algorithm(size, [step], initial=initial)


def _problem(
    toolbox: base.Toolbox,
    individual: Any,
    evaluate: Any,
    psets: Sequence[gp.PrimitiveSetTyped],
    select: Selector | None = None,
) -> DeapProblem:
    example = seeding(individual, np.random.default_rng(0))()
    check_individual(example, select)
    space = DeapSpace(individual, example, [*psets, *primitive_sets(vars(toolbox).values())])
    return DeapProblem(space, evaluate, tuple(example.fitness.weights))


def _operators(
    toolbox: base.Toolbox, cxpb: float, mutpb: float | Mapping[str, float], lambda_: int | None
) -> tuple[list[Operator], list[float]]:
    """The operators, with the weights that give the offspring of `varAnd`, or else of `varOr`."""
    require_between("cxpb", cxpb, 0, 1)
    mutations = _mutations(toolbox, mutpb)
    cxpb = cxpb if hasattr(toolbox, "mate") else 0.0
    if not cxpb and not any(mutation.chance for mutation in mutations):
        raise no_variation()
    clone = function_of(toolbox, "clone")
    mate = function_of(toolbox, "mate") if cxpb else None
    weighted: list[tuple[Operator, float]]
    if lambda_ is None:
        # One use of a mating serves two individuals.
        weighted = [(Mate.followed_by(clone, mate, mutations), cxpb / 2)]
        unvaried = 1 - cxpb
        for number, first in enumerate(mutations, 1):
            mutate = Mutate(clone, first.function, first.alias, tuple(mutations[number:]))
            weighted.append((mutate, unvaried * first.chance))
            unvaried *= 1 - first.chance
    else:
        require_count("lambda_", lambda_)
        weighted = [(Mate.followed_by(clone, mate, []), cxpb)]
        weighted += [(Mutate(clone, m.function, m.alias), m.chance) for m in mutations]
        total = round(sum(weight for _, weight in weighted), 12)
        require_between("With lambda_, the sum of cxpb and mutpb", total, 0, 1)
        unvaried = 1 - total
    weighted.append((Copy(), unvaried))
    return [part for part, weight in weighted if weight], [w for _, w in weighted if w]


def _mutations(toolbox: base.Toolbox, mutpb: float | Mapping[str, float]) -> list[Mutation]:
    chances = dict(mutpb) if isinstance(mutpb, Mapping) else {"mutate": mutpb}
    for chance in chances.values():
        require_between("mutpb", chance, 0, 1)
    if not isinstance(mutpb, Mapping):
        _warn_of_other_mutations(toolbox)
        chances = chances if hasattr(toolbox, "mutate") else {}
    return [
        Mutation(alias, function_of(toolbox, alias, "mutate"), chance)
        for alias, chance in chances.items()
    ]


def _warn_of_other_mutations(toolbox: base.Toolbox) -> None:
    """DEAP's own loops would ignore them too, but a program's loop may not."""
    bound = [
        value
        for function in vars(toolbox).values()
        for value in (*getattr(function, "args", ()), *getattr(function, "keywords", {}).values())
    ]
    others = [
        alias
        for alias, function in vars(toolbox).items()
        if alias != "mutate"
        and not any(function is value for value in bound)
        and any(n.startswith("mut") for n in (alias, getattr(innermost(function), "__name__", "")))
    ]
    if others:
        warnings.warn(
            f"The toolbox's {others} look like mutations, but from_deap calls only 'mutate'. Give "
            f"each one that it should call a chance, as in mutpb={{{others[0]!r}: 0.1, ...}}.",
            stacklevel=4,
        )
