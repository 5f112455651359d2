"""The default learner's search, the exact sampler, and Zhang and Cho's (2001) three algorithms.

All but `tempered` optimise: their populations are not samples from the posterior.
"""

from collections.abc import Sequence

import evoplug as ep

ACTIVATIONS = ("tanh", "ramp", "hinge", "bump")
_RECOMBINATION = ("tree.crossover", "tree.subtree_mutation")


def evidence_search(size: int = 16, activations: Sequence[str] = ACTIVATIONS) -> ep.Algorithm:
    """Independent chains that share their operator rates, for an `EvidenceProblem`."""
    operators = ["grow.inputs", "grow.products", "grow.multiply", "grow.gate"]
    operators += [ep.registry.create("operator", "grow.unit", activation=a) for a in activations]
    operators += ["grow.wrap"] * ("tanh" in activations)
    if limits := tuple(each for each in activations if each in ("tanh", "ramp", "hinge")):
        operators.append(ep.registry.create("operator", "grow.limit", activations=limits))
    step = ep.Step(
        mating=ep.Disjoint(),
        operators=[*operators, "grow.simplify", "grow.prune"],
        refiner="grow.fit",
        survival=ep.InPlace(),
        scheduler="igel_kreutz",
    )
    return ep.Algorithm(size, [step])


def tempered(rungs: int = 2, warmup: int = 400) -> ep.Algorithm:
    """Exact population MCMC, for a `PosteriorProblem`. Its refiner makes most of the moves."""
    step = ep.Step.metropolis(
        operators=["tree.swap", "tree.graft_cut"],
        refiner="posterior.wander",
        mating=ep.Disjoint(reach=1),
    )
    ladder = ep.Ladder(rungs, exchange_rate=0.2)
    return ep.Algorithm(rungs, [step], exact=True, warmup=warmup, ladder=ladder)


def emcmc(size: int = 50, offspring: int | None = None) -> ep.Algorithm:
    """Evolutionary MCMC, for a `TreeProblem` over a `TreePrior`. `offspring` is twice `size`."""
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
    """One Metropolis chain, for a `TreeProblem` over a `TreePrior`."""
    step = ep.Step(
        mating=ep.Disjoint(),
        operators=["tree.insert", "tree.delete", "tree.node_mutation"],
        acceptance="metropolis_no_hastings",
        refiner="tree.sweep",
        survival=ep.InPlace(),
    )
    return ep.Algorithm(1, [step])


def ea(size: int = 50, offspring: int | None = None) -> ep.Algorithm:
    """The plain EA, for a `TreeProblem` over a `TreeSpace`, whose score ranks by error alone."""
    step = ep.Step(
        mating=ep.Brood(offspring),
        operators=_RECOMBINATION,
        acceptance="always",
        refiner="tree.hill_climb",
        survival=ep.Comma(),
        scheduler=ep.registry.create("scheduler", "fixed", weights=(2, 1)),
    )
    return ep.Algorithm(size, [step])
