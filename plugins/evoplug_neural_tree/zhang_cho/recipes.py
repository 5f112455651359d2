"""Zhang and Cho's (2001) three algorithms.

They optimise: their populations are not samples from the posterior.
"""

import evoplug as ep

_RECOMBINATION = ("tree.crossover", "tree.subtree_mutation")


def emcmc(size: int = 50, offspring: int | None = None) -> ep.Algorithm:
    """Evolutionary MCMC, for a `TreeProblem` over a `TreePrior`. `offspring` is twice `size`.

    Two thirds come from ``tree.crossover`` and a third from ``tree.subtree_mutation``. They are
    judged by the Metropolis rule without its Hastings term, and refined by ``tree.sweep``.
    """
    step = ep.Step(
        mating=ep.Brood(offspring),
        operators=_RECOMBINATION,
        acceptance="metropolis_no_hastings",
        refiner="tree.sweep",
        survival=ep.Comma(),
        scheduler=ep.registry.create("scheduler", "fixed", weights=(2, 1)),
    )
    return ep.Algorithm(size, [step])


def mcmc() -> ep.Algorithm:
    """One Metropolis chain, for a `TreeProblem` over a `TreePrior`.

    It is `emcmc` with one parent, and ``tree.insert``, ``tree.delete`` and ``tree.node_mutation``.
    """
    step = ep.Step(
        mating=ep.Disjoint(),
        operators=["tree.insert", "tree.delete", "tree.node_mutation"],
        acceptance="metropolis_no_hastings",
        refiner="tree.sweep",
        survival=ep.InPlace(),
    )
    return ep.Algorithm(1, [step])


def ea(size: int = 50, offspring: int | None = None) -> ep.Algorithm:
    """The plain EA, for a `TreeProblem` over a `TreeSpace`, whose score ranks by error alone.

    `size` parents make so many `offspring`, by default twice as many, by the operators of `emcmc`.
    All are accepted, and refined by ``tree.hill_climb``.
    """
    step = ep.Step(
        mating=ep.Brood(offspring),
        operators=_RECOMBINATION,
        acceptance="always",
        refiner="tree.hill_climb",
        survival=ep.Comma(),
        scheduler=ep.registry.create("scheduler", "fixed", weights=(2, 1)),
    )
    return ep.Algorithm(size, [step])
