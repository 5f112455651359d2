"""Algorithms for any problem over a `Box`."""

import evoplug as ep
from evoplug_vector.operators import Differential
from evoplug_vector.strategies.cma import Cma
from evoplug_vector.strategies.lines import LineSearches
from evoplug_vector.strategies.shade import Shade

_MOST_COORDINATES_FOR_MATRICES = 500


def cma_es(sigma: float = 0.2, size: int | None = None, growth: float = 2.0) -> ep.Algorithm:
    """CMA-ES, which restarts with `growth` times the offspring. The settings are those of `Cma`."""
    return ep.Algorithm(size or 10, [ep.Step.strategies([Cma(sigma, size, growth)])])


def shade(size: int = 50, evaluations: int | None = None) -> ep.Algorithm:
    """Success-history differential evolution. Given the run's `evaluations`, it shrinks."""
    return ep.Algorithm(size, [ep.Step.strategies([Shade(size, evaluations=evaluations)])])


def portfolio(coordinates: int) -> ep.Algorithm:
    """Strategies that compete for the budget, by how often each improves on the best so far."""
    size = min(10 + 2 * coordinates, 100)
    weights: dict[ep.Strategy, float] = {Cma(): 8, Shade(size): 1, LineSearches(): 4}
    if coordinates > _MOST_COORDINATES_FOR_MATRICES:
        weights = {Shade(size): 1}
    shares = ep.registry.create("scheduler", "budget_shares", weights=tuple(weights.values()))
    return ep.Algorithm(size, [ep.Step.strategies(list(weights), "plus", shares)])


def differential_evolution(size: int = 50) -> ep.Algorithm:
    """An optimiser that learns from its successes whether to move coordinates alone or together."""
    step = ep.Step(
        mating="vector.guided",
        operators=[Differential(crossover=0.0), Differential(crossover=0.9)],
        acceptance="greedy",
        survival="in_place",
        scheduler=ep.registry.create("scheduler", "igel_kreutz", reward="success"),
    )
    return ep.Algorithm(size, [step])


def nsga2(size: int = 100) -> ep.Algorithm:
    """For several objectives, where `Plus` selects by rank and crowding as NSGA-II does."""
    step = ep.Step(
        mating=ep.Brood(size),
        operators=["vector.sbx", "vector.nudge", Differential(crossover=0.3)],
        survival="plus",
    )
    return ep.Algorithm(size, [step])


def ensemble_sampler(size: int = 50, warmup: int = 1000) -> ep.Algorithm:
    """Walkers that sample ``exp(score)`` exactly. Use at least two for each coordinate."""
    step = ep.Step.metropolis(["vector.stretch", "vector.nudge"])
    return ep.Algorithm(size, [step], exact=True, warmup=warmup)


def tempered_sampler(rungs: int = 8, warmup: int = 1000) -> ep.Algorithm:
    """A chain at each of several temperatures, for a target whose modes are far apart."""
    rates = ep.registry.create("scheduler", "fixed", weights=(4, 1))
    step = ep.Step.metropolis(["vector.gaussian", "vector.nudge"], scheduler=rates)
    return ep.Algorithm(rungs, [step], exact=True, warmup=warmup, ladder=ep.Ladder(rungs))
