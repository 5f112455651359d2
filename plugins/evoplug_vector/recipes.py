"""Algorithms for any problem over a `Box`."""

import evoplug as ep
from evoplug_vector.operators import Differential
from evoplug_vector.strategies.cma import Cma
from evoplug_vector.strategies.lines import LineSearches
from evoplug_vector.strategies.shade import Shade

_MOST_COORDINATES_FOR_MATRICES = 500


def cma_es(sigma: float = 0.2, size: int | None = None, growth: float = 2.0) -> ep.Algorithm:
    """CMA-ES, for up to 2,000 coordinates. `sigma`, `size` and `growth` are as for `Cma`."""
    return ep.Algorithm(size or 10, [ep.Step.strategies([Cma(sigma, size, growth)])])


def shade(size: int = 50, evaluations: int | None = None) -> ep.Algorithm:
    """`Shade` with `size` members. Given the run's `evaluations`, they shrink to 4.

    Examples
    --------
    >>> problem = FunctionProblem(lambda x: (x - 1) @ (x - 1), Box(-5, 5, size=2))
    >>> ep.run(problem, shade(), seed=0, evaluations=2000).best.genome.round(1)
    array([1., 1.])
    """
    return ep.Algorithm(size, [ep.Step.strategies([Shade(size, evaluations=evaluations)])])


def portfolio(coordinates: int) -> ep.Algorithm:
    """`Cma`, `Shade` and `LineSearches`, which share the budget by how often each finds a new best.

    Above 500 `coordinates` it is `Shade` alone.

    Examples
    --------
    >>> problem = FunctionProblem(lambda x: (x - 1) @ (x - 1), Box(-5, 5, size=2))
    >>> ep.run(problem, portfolio(2), seed=0, evaluations=2000).best.genome.round(1)
    array([1., 1.])
    """
    size = min(10 + 2 * coordinates, 100)
    weights: dict[ep.Strategy, float] = {Cma(): 8, Shade(size): 1, LineSearches(): 4}
    if coordinates > _MOST_COORDINATES_FOR_MATRICES:
        weights = {Shade(size): 1}
    shares = ep.registry.create("scheduler", "budget_shares", weights=tuple(weights.values()))
    return ep.Algorithm(size, [ep.Step.strategies(list(weights), "plus", shares)])


def differential_evolution(size: int = 50) -> ep.Algorithm:
    """`size` members, which step toward one of the best and along the difference of two others.

    A step changes one coordinate or nine tenths of them, at rates that follow their success.
    """
    step = ep.Step(
        mating="vector.guided",
        operators=[Differential(crossover=0.0), Differential(crossover=0.9)],
        acceptance="greedy",
        survival="in_place",
        scheduler=ep.registry.create("scheduler", "igel_kreutz", reward="success"),
    )
    return ep.Algorithm(size, [step])


def nsga2(size: int = 100) -> ep.Algorithm:
    """For several objectives: `size` members, selected by rank and crowding as in NSGA-II.

    They vary by crossover, and by one-coordinate and differential moves.
    """
    step = ep.Step(
        mating=ep.Brood(size),
        operators=["vector.sbx", "vector.nudge", Differential(crossover=0.3)],
        survival="plus",
    )
    return ep.Algorithm(size, [step])


def ensemble_sampler(size: int = 50, warmup: int = 1000) -> ep.Algorithm:
    """`size` chains that sample ``exp(score)`` exactly after `warmup` generations.

    They make `Stretch` and `Nudge` moves. Use at least two for each coordinate.

    Examples
    --------
    >>> sampler = ensemble_sampler(size=8, warmup=100)
    >>> normal = FunctionProblem(lambda x: -x @ x / 2, Box(-9, 9, 1), goal="max", add_prior=True)
    >>> posterior = ep.sample_posterior(normal, sampler, statistics={"x": sum}, seed=0)
    >>> round(posterior["x"].std())
    1
    """
    step = ep.Step.metropolis(["vector.stretch", "vector.nudge"])
    return ep.Algorithm(size, [step], exact=True, warmup=warmup)


def tempered_sampler(rungs: int = 8, warmup: int = 1000) -> ep.Algorithm:
    """A chain at each of `rungs` temperatures, for a target whose modes are far apart.

    They make `Gaussian` and `Nudge` moves. Steps and temperatures are tuned for `warmup`
    generations.

    Examples
    --------
    >>> sampler = tempered_sampler(rungs=3, warmup=100)
    >>> normal = FunctionProblem(lambda x: -x @ x / 2, Box(-9, 9, 1), goal="max", add_prior=True)
    >>> posterior = ep.sample_posterior(normal, sampler, statistics={"x": sum}, seed=0)
    >>> round(posterior["x"].std())
    1
    """
    rates = ep.registry.create("scheduler", "fixed", weights=(4, 1))
    step = ep.Step.metropolis(["vector.gaussian", "vector.nudge"], scheduler=rates)
    return ep.Algorithm(rungs, [step], exact=True, warmup=warmup, ladder=ep.Ladder(rungs))
