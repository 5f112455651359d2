"""The exact sampler's algorithm."""

import evoplug as ep


def tempered(rungs: int = 2, warmup: int = 400) -> ep.Algorithm:
    """Exact population MCMC, for a `PosteriorProblem`. Its refiner makes most of the moves.

    It has `rungs` temperatures, and adapts for `warmup` generations.

    Examples
    --------
    >>> algorithm = tempered(rungs=4)  # For ep.sample_posterior.
    """
    step = ep.Step.metropolis(
        operators=["tree.swap", "tree.graft_cut"],
        refiner="posterior.wander",
        mating=ep.Disjoint(reach=1),
    )
    ladder = ep.Ladder(rungs, exchange_rate=0.2)
    return ep.Algorithm(rungs, [step], exact=True, warmup=warmup, ladder=ladder)
